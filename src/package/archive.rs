//! Reproducible archives, without variable timestamps, owners or host system metadata.

use std::io::{Cursor, Write};
use std::{panic::resume_unwind, thread};

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use zip::write::SimpleFileOptions;

use crate::codegen::{GeneratedFile, GeneratedFiles};

/// 1985-10-26, the modification time that `npm pack` uses. Some tools mishandle zero.
const NPM_EPOCH: u64 = 499_162_500;

/// A low compression level, because `package` compresses a runtime of several megabytes on every
/// run.
const COMPRESSION: Compression = Compression::new(2);

fn get_file_mode(file: &GeneratedFile) -> u32 {
    if file.is_executable { 0o755 } else { 0o644 }
}

/// Builds a tarball for each of `packages`, each on its own thread because compression dominates
/// packaging time.
pub fn create_npm_tarballs<'a>(
    packages: impl Iterator<Item = &'a GeneratedFiles>,
) -> Result<Vec<GeneratedFile>> {
    thread::scope(|scope| {
        let threads: Vec<_> =
            packages.map(|files| scope.spawn(|| create_npm_tarball(files))).collect();
        threads
            .into_iter()
            .map(|item| item.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}

/// Builds a tarball in npm's layout, with every file under `package/`.
fn create_npm_tarball(files: &GeneratedFiles) -> Result<GeneratedFile> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), COMPRESSION));
    for (path, file) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(file.contents.len() as u64);
        header.set_mode(get_file_mode(file));
        header.set_mtime(NPM_EPOCH);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, format!("package/{path}"), &*file.contents)?;
    }
    Ok(GeneratedFile::new(tar.into_inner()?.finish()?))
}

pub fn create_zip(files: &GeneratedFiles) -> Result<GeneratedFile> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in files {
        let options = SimpleFileOptions::default()
            .last_modified_time(zip::DateTime::default())
            .compression_level(Some(COMPRESSION.level().into()))
            .system(zip::System::Unix)
            .unix_permissions(get_file_mode(file));
        zip.start_file(path, options)?;
        zip.write_all(&file.contents)?;
    }
    Ok(GeneratedFile::new(zip.finish()?.into_inner()))
}
