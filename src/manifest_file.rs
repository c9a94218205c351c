//! The manifest file that `mcpgen package` writes and `mcpgen-runtime` serves.
//!
//! It is MessagePack with positional fields, because a packaged server decodes it on every start.
//! The format is internal: the manifest's first field is the mcpgen version, which must equal the
//! runtime's version. A CRC-32 follows, because a corrupt URL, template or schema would still
//! decode as a string.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::{Crc, CrcReader};
use serde::Deserialize;

use crate::runtime::{JsonObject, Manifest};

/// The file's name, in the directory of the runtime's executable.
pub const FILE_NAME: &str = "mcpgen.manifest";

const READ_BUFFER_BYTES: usize = 64 * 1024;
/// Bounds the decoder's recursion. Steps at a spec's nesting limit need about half this depth.
const MAX_NESTING_DEPTH: usize = 256;
/// The CRC-32 of any data that ends with its own little-endian CRC-32.
const CRC_RESIDUE: u32 = 0x2144_DF1C;

pub fn encode_manifest(manifest: &Manifest) -> Result<Vec<u8>> {
    Ok(append_checksum(rmp_serde::to_vec(manifest)?))
}

pub fn append_checksum(mut payload: Vec<u8>) -> Vec<u8> {
    let mut crc = Crc::new();
    crc.update(&payload);
    payload.extend(crc.sum().to_le_bytes());
    payload
}

pub fn read_manifest(path: &Path) -> Result<Manifest> {
    decode_manifest(File::open(path)?)
}

/// Decodes a manifest from MessagePack, or from the JSON of `--print-manifest`. `input` is
/// streamed, so that its contents are not in memory twice.
pub fn decode_manifest(input: impl Read) -> Result<Manifest> {
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, CrcReader::new(input));
    let is_json = reader.fill_buf()?.starts_with(b"{");
    let manifest = if is_json { decode_json(reader) } else { decode_message_pack(reader) };
    manifest.context("the file is corrupt or incompatible")
}

fn decode_message_pack(mut reader: BufReader<CrcReader<impl Read>>) -> Result<Manifest> {
    let mut deserializer = rmp_serde::Deserializer::new(&mut reader);
    deserializer.set_max_depth(MAX_NESTING_DEPTH);
    let manifest = Manifest::deserialize(&mut deserializer)?;
    reader.read_exact(&mut [0; size_of::<u32>()]).context("the manifest checksum is missing")?;
    ensure!(reader.fill_buf()?.is_empty(), "the manifest has trailing bytes after its checksum");
    ensure!(
        reader.get_ref().crc().sum() == CRC_RESIDUE,
        "the manifest checksum does not match the contents"
    );
    Ok(manifest)
}

/// Decodes a JSON manifest. JSON has no checksum, so each schema is validated as an object, as the
/// runtime requires.
fn decode_json(reader: impl Read) -> Result<Manifest> {
    let manifest: Manifest = serde_json::from_reader(reader)?;
    let tools = manifest.tools.iter().map(|tool| (&tool.name, &tool.input, tool.output.as_ref()));
    let resources = manifest.resources.iter().map(|item| (&item.name, &item.input, None));
    let prompts = manifest.prompts.iter().map(|item| (&item.name, &item.input, None));
    for (name, input, output) in tools.chain(resources).chain(prompts) {
        for schema in output.into_iter().chain([input]) {
            for text in schema.enforced.iter().chain([&schema.advertised]) {
                serde_json::from_str::<JsonObject>(text).with_context(|| {
                    format!("the input or output schema of `{name}` is not a JSON object")
                })?;
            }
        }
    }
    Ok(manifest)
}
