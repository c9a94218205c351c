//! An executable to package. An executable for another platform cannot be run, so its target is
//! read from its header, and its version or manifest hash from an embedded marker string.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use memchr::memmem;

use super::target::{Cpu, Os, Target};
use crate::codegen::{GeneratedFile, GeneratedFiles};
use crate::manifest_file;

/// The prefix of the version marker in `src/bin/mcpgen-runtime.rs`.
const RUNTIME_STAMP_PREFIX: &str = "mcpgen-runtime-version:";
/// The prefix of the manifest hash marker in `templates/main.rs.j2`.
const MANIFEST_STAMP_PREFIX: &str = "mcpgen-manifest-sha256:";

pub struct Binary {
    pub target: Target,
    /// Whether the binary is statically linked, and therefore runs on any Linux distribution.
    pub is_static: bool,
    /// The file contents, leaked so that each package borrows the bytes instead of copying them.
    bytes: &'static [u8],
    /// The contents of the manifest file that a runtime serves.
    manifest_file: Option<&'static [u8]>,
    path: PathBuf,
}

impl Binary {
    /// Reads the executable at `path`. If `target` is `None`, it is detected from the file's
    /// header.
    pub fn read(path: &Path, target: Option<Target>) -> Result<Self> {
        let file = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read the binary {file}"))?;
        let elf_interpreter = read_elf_interpreter(&bytes);
        let is_static = elf_interpreter.is_none();
        let is_musl = elf_interpreter
            .is_none_or(|elf_interpreter| memmem::find(elf_interpreter, b"musl").is_some());
        let build_target = |(os, cpu)| Target { os, cpu, is_musl: is_musl && os == Os::Linux };
        let actual: Vec<_> =
            read_platforms(&bytes).unwrap_or_default().into_iter().map(build_target).collect();
        let Some(&detected_target) = actual.first() else {
            bail!("{file} is not an executable for Linux, macOS or Windows on x64 or ARM64");
        };
        let target = target.unwrap_or(detected_target);
        let is_compatible =
            |actual: &Target| *actual == target || is_static && actual.has_same_os_and_cpu(target);
        if !actual.iter().any(is_compatible) {
            let libc = if detected_target.os == Os::Linux && !is_musl { " with glibc" } else { "" };
            bail!("{file} was specified for {target}, but it is built for {detected_target}{libc}");
        }
        Ok(Self {
            target,
            is_static,
            bytes: bytes.leak(),
            manifest_file: None,
            path: path.to_owned(),
        })
    }

    pub fn with_manifest_file(self, contents: &'static [u8]) -> Self {
        Self { manifest_file: Some(contents), ..self }
    }

    pub fn is_for_linux(&self) -> bool {
        self.target.os == Os::Linux
    }

    pub(super) fn is_runtime(&self) -> bool {
        self.manifest_file.is_some()
    }

    /// Fails unless the binary is a build of the generated crate with the manifest hash `expected`.
    pub fn check_manifest_hash(&self, expected: &str) -> Result<()> {
        let file = self.path.display();
        let rebuild_hint = "Run `mcpgen generate`, and rebuild the binary.";
        match self.find_stamp(MANIFEST_STAMP_PREFIX) {
            Some(actual) if actual == expected => Ok(()),
            Some(actual) => bail!(
                "{file} was built from a different manifest: its hash is {actual:.12}, but the spec's is {expected:.12}\n{rebuild_hint}"
            ),
            None if self.find_stamp(RUNTIME_STAMP_PREFIX).is_some() => bail!(
                "{file} is mcpgen-runtime, not a build of the generated crate\nPass its directory with --runtime-dir instead of --binary."
            ),
            None => bail!(
                "{file} contains no manifest hash, so it is not a build of a crate that this mcpgen generated\n{rebuild_hint}"
            ),
        }
    }

    /// Fails unless the binary is the `mcpgen-runtime` of this mcpgen version.
    pub(super) fn check_runtime_version(&self) -> Result<()> {
        let (file, expected) = (self.path.display(), env!("CARGO_PKG_VERSION"));
        match self.find_stamp(RUNTIME_STAMP_PREFIX) {
            Some(actual) if actual == expected => Ok(()),
            Some(actual) => bail!(
                "{file} is mcpgen-runtime {actual}, but mcpgen is {expected}\nInstall mcpgen and mcpgen-runtime from the same release."
            ),
            None => bail!("{file} is not mcpgen-runtime: it contains no runtime version"),
        }
    }

    /// Finds the text between `prefix` and `;`. mcpgen's own executable contains only the prefixes.
    fn find_stamp(&self, prefix: &str) -> Option<&str> {
        let is_value_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b".+-".contains(byte);
        memmem::find_iter(self.bytes, prefix).find_map(|index| {
            let stamp_bytes = &self.bytes[index + prefix.len()..];
            let value_length = stamp_bytes.iter().position(|byte| !is_value_byte(byte))?;
            str::from_utf8(&stamp_bytes[..value_length])
                .ok()
                .filter(|_| value_length > 0 && stamp_bytes[value_length] == b';')
        })
    }

    /// Returns the unmodified executable as `directory/program[.exe]`, and a runtime's manifest in
    /// the same directory.
    pub(super) fn to_files(&self, directory: &str, program: &str) -> GeneratedFiles {
        let executable = (
            self.target.format_file_name(program),
            GeneratedFile::from_static(self.bytes).executable(),
        );
        let manifest = self.manifest_file.map(|contents| {
            (manifest_file::FILE_NAME.to_owned(), GeneratedFile::from_static(contents))
        });
        let files = manifest.into_iter().chain([executable]);
        files.map(|(name, file)| (format!("{directory}/{name}"), file)).collect()
    }
}

/// Sorts `binaries` by target, and fails if two have the same target.
pub fn sort_by_unique_target(binaries: &mut [Binary]) -> Result<()> {
    binaries.sort_by_key(|binary| binary.target);
    match binaries
        .array_windows()
        .find(|[first_binary, second_binary]| first_binary.target == second_binary.target)
    {
        Some([first_binary, second_binary]) => bail!(
            "target {} is given twice, as {} and {}; expected one executable per target",
            first_binary.target,
            first_binary.path.display(),
            second_binary.path.display()
        ),
        None => Ok(()),
    }
}

/// Selects the most portable binary for each combination of OS and CPU.
pub(super) fn select_portable_binaries(binaries: &[Binary]) -> Vec<&Binary> {
    let mut selected_binaries: Vec<_> = binaries.iter().collect();
    selected_binaries.sort_by_key(|item| {
        (item.target.os, item.target.cpu, !item.is_static, item.target.is_musl)
    });
    selected_binaries
        .dedup_by(|item, other_binary| item.target.has_same_os_and_cpu(other_binary.target));
    selected_binaries
}

fn read_little_endian(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    let field = bytes.get(offset..offset.checked_add(width)?)?;
    Some(field.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// Reads the platforms from an ELF, Mach-O or PE header. A universal Mach-O file has several.
fn read_platforms(bytes: &[u8]) -> Option<Vec<(Os, Cpu)>> {
    let read_field = |offset, width| read_little_endian(bytes, offset, width);
    let (os, cpu_codes, [x64_code, arm64_code]) = match bytes {
        [0x7f, b'E', b'L', b'F', 2, 1, ..] => (Os::Linux, vec![read_field(18, 2)?], [0x3e, 0xb7]),
        [0xcf, 0xfa, 0xed, 0xfe, ..] => {
            (Os::Mac, vec![read_field(4, 4)?], [0x0100_0007, 0x0100_000c])
        }
        // The universal Mach-O header is big-endian, so the CPU codes are byte-swapped.
        [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, slice_count, ..] => {
            let cpu_codes = (0..usize::from(*slice_count))
                .filter_map(|slice_index| read_field(8 + 20 * slice_index, 4));
            (Os::Mac, cpu_codes.collect(), [0x0700_0001, 0x0c00_0001])
        }
        [b'M', b'Z', ..] => {
            let header = bytes.get(read_field(0x3c, 4)?..)?.strip_prefix(b"PE\0\0")?;
            (Os::Windows, vec![read_little_endian(header, 0, 2)?], [0x8664, 0xaa64])
        }
        _ => return None,
    };
    let supported_cpus = [(x64_code, Cpu::X64), (arm64_code, Cpu::Arm64)].into_iter();
    Some(
        supported_cpus
            .filter(|(code, _)| cpu_codes.contains(code))
            .map(|(_, cpu)| (os, cpu))
            .collect(),
    )
}

/// Reads the dynamic loader's path from a 64-bit ELF file.
fn read_elf_interpreter(bytes: &[u8]) -> Option<&[u8]> {
    const PT_INTERP: usize = 3;
    let read_field = |offset, width| read_little_endian(bytes, offset, width);
    bytes.strip_prefix(b"\x7fELF")?;
    let headers = bytes.get(read_field(32, 8)?..)?.chunks(read_field(54, 2)?.max(1));
    let header = headers
        .take(read_field(56, 2)?)
        .find(|item| read_little_endian(item, 0, 4) == Some(PT_INTERP))?;
    bytes.get(read_little_endian(header, 8, 8)?..)?.get(..read_little_endian(header, 32, 8)?)
}
