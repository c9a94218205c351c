//! A directory that no path or symbolic link can escape. All methods perform blocking I/O.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};
use serde_json::json;

use super::content;
use crate::runtime::{ActionOutput, CallError, CallErrorKind, Json, Limits};

/// Maximum number of directory entries that resource enumeration visits.
const MAX_VISITED_ENTRIES: usize = 100_000;

pub struct ConfinedDirectory {
    root: PathBuf,
    directory_handle: Dir,
    allows_dotfiles: bool,
    limits: Limits,
}

impl ConfinedDirectory {
    pub fn open(root: PathBuf, allows_dotfiles: bool, limits: Limits) -> Result<Self, CallError> {
        let directory_handle =
            Dir::open_ambient_dir(&root, cap_std::ambient_authority()).map_err(|error| {
                CallError::setup(format!(
                    "Cannot open the directory {}: {error}. Ask the user to correct its path.",
                    root.display()
                ))
            })?;
        Ok(Self { root, directory_handle, allows_dotfiles, limits })
    }

    pub fn read_file(&self, path: &str) -> Result<ActionOutput, CallError> {
        let (canonical_path, metadata) = self.resolve_path(path)?;
        let max_bytes = self.limits.max_read_bytes() as u64;
        let check_metadata = |metadata: &Metadata, byte_count: u64| {
            let reason = if metadata.is_dir() {
                "is a directory, not a file".to_owned()
            } else if !metadata.is_file() {
                "is not a regular file".to_owned()
            } else if byte_count > max_bytes {
                format!("exceeds the limit of {max_bytes} bytes")
            } else {
                return Ok(());
            };
            Err(CallError::input(format!("`{path}` {reason}.")))
        };
        check_metadata(&metadata, metadata.len())?;
        let mut options = OpenOptions::new();
        // `O_NONBLOCK`, so that `open` cannot block if a FIFO replaced the file after the check.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(
            &mut options,
            rustix::fs::OFlags::NONBLOCK.bits().cast_signed(),
        );
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        let read_result =
            self.directory_handle.open_with(canonical_path, options.read(true)).and_then(|file| {
                (&file).take(max_bytes + 1).read_to_end(&mut bytes)?;
                file.metadata()
            });
        check_metadata(
            &read_result.map_err(|error| convert_io_error(path, &error))?,
            bytes.len() as u64,
        )?;
        Ok(content::decode_file(path, bytes))
    }

    /// Lists the readable files and subdirectories of `path`, sorted by name.
    pub fn list_directory(&self, path: &str) -> Result<ActionOutput, CallError> {
        let (canonical_path, metadata) = self.resolve_path(path)?;
        if !metadata.is_dir() {
            return Err(CallError::input(format!("`{path}` is a file, not a directory.")));
        }
        let (names, mut skipped_count) = self
            .read_entry_names(&canonical_path)
            .map_err(|error| convert_io_error(path, &error))?;
        let directory = self.normalize_path(path)?;
        let mut entries = names.into_iter().filter_map(|name| {
            let path = join_path(&directory, &name);
            let metadata = self.get_listed_metadata(&path, &mut skipped_count)?;
            let create_entry = |kind| json!({"name": name, "path": path, "type": kind});
            if metadata.is_dir() {
                return Some(create_entry("directory"));
            }
            let mut entry = create_entry("file");
            entry["size"] = metadata.len().into();
            metadata.is_file().then_some(entry)
        });
        let max_entries = self.limits.max_rows();
        let mut output = ActionOutput::from(entries.by_ref().take(max_entries).collect::<Json>());
        if entries.next().is_some() {
            output
                .notices
                .push(format!("The directory exceeds the limit of {max_entries} entries."));
        }
        output.notices.extend(describe_skipped_entries(skipped_count));
        Ok(output)
    }

    /// Returns the substring between `prefix` and `suffix` of each matching file path, in
    /// breadth-first order, and a notice for each reason that the list is incomplete.
    pub fn find_files(&self, prefix: &str, suffix: &str) -> (Vec<String>, Vec<String>) {
        let start_directory = prefix.rsplit_once('/').map_or("", |(directory, _)| directory);
        let mut queue = VecDeque::from([start_directory.to_owned()]);
        let (mut values, mut notices) = (Vec::new(), Vec::new());
        let (mut visited_count, mut skipped_count) = (0, 0);
        'search: while let Some(directory) = queue.pop_front() {
            let entries = self.resolve_path(&directory).and_then(|(canonical_path, _)| {
                self.read_entry_names(&canonical_path)
                    .map_err(|error| convert_io_error(&directory, &error))
            });
            let (names, undecodable_count) = match entries {
                Ok(entries) => entries,
                Err(error) if matches!(error.kind, CallErrorKind::NotFound) => continue,
                Err(error) => {
                    notices.push(error.message);
                    continue;
                }
            };
            skipped_count += undecodable_count;
            for path in names.iter().map(|name| join_path(&directory, name)) {
                visited_count += 1;
                if visited_count > MAX_VISITED_ENTRIES {
                    notices.push(format!(
                        "Only the first {MAX_VISITED_ENTRIES} directory entries were searched."
                    ));
                    break 'search;
                }
                let Some(path_suffix) = path.strip_prefix(prefix) else { continue };
                // Symbolic links to directories are not followed, since they can form a cycle.
                if self
                    .directory_handle
                    .symlink_metadata(&path)
                    .is_ok_and(|metadata| metadata.is_dir())
                {
                    queue.push_back(path);
                } else if let Some(value) = path_suffix.strip_suffix(suffix)
                    && self
                        .get_listed_metadata(&path, &mut skipped_count)
                        .is_some_and(|metadata| metadata.is_file())
                {
                    if values.len() == self.limits.max_rows() {
                        notices.push(format!(
                            "The number of matching files exceeds the limit of {}.",
                            values.len()
                        ));
                        break 'search;
                    }
                    values.push(value.to_owned());
                }
            }
        }
        notices.extend(describe_skipped_entries(skipped_count));
        (values, notices)
    }

    /// Returns `None` if listings omit `path`. An I/O error increments `skipped_count`; a link
    /// target that is hidden, missing or outside the root does not.
    fn get_listed_metadata(&self, path: &str, skipped_count: &mut usize) -> Option<Metadata> {
        let resolved_path = self.resolve_path(path).inspect_err(|error| {
            *skipped_count += usize::from(matches!(error.kind, CallErrorKind::Upstream));
        });
        resolved_path.ok().map(|(_, metadata)| metadata)
    }

    /// Returns the sorted visible names in `directory`, and the count of names that are not valid
    /// UTF-8.
    fn read_entry_names(&self, directory: &Path) -> io::Result<(Vec<String>, usize)> {
        let (mut names, mut undecodable_count) = (Vec::new(), 0);
        for entry in self.directory_handle.read_dir(directory)? {
            match entry?.file_name() {
                name if self.is_hidden(&name.to_string_lossy()) => {}
                name => match name.into_string() {
                    Ok(name) => names.push(name),
                    Err(_) => undecodable_count += 1,
                },
            }
        }
        names.sort_unstable();
        Ok((names, undecodable_count))
    }

    /// Normalizes `path` to `/`-separated names. `..` is rejected even if it stays within the root,
    /// so that input cannot escape a subdirectory that the path template sets.
    fn normalize_path(&self, path: &str) -> Result<String, CallError> {
        let requested_path = Path::new(path);
        let mut names = Vec::new();
        for component in
            requested_path.strip_prefix(&self.root).unwrap_or(requested_path).components()
        {
            match component {
                Component::CurDir => {}
                Component::Normal(name) => names.push(name.to_string_lossy()),
                _ => {
                    return Err(CallError::refused(format!(
                        "`{path}` is outside the directory that this server may read. Use a relative path without `..`."
                    )));
                }
            }
        }
        Ok(names.join("/"))
    }

    /// Resolves symbolic links and returns the canonical path and its metadata.
    fn resolve_path(&self, path: &str) -> Result<(PathBuf, Metadata), CallError> {
        let reject_hidden_path = |candidate: &Path| {
            if candidate.iter().any(|name| self.is_hidden(&name.to_string_lossy())) {
                let reason = "names that start with a dot are not served";
                return Err(CallError::refused(format!("`{path}` is hidden: {reason}.")));
            }
            Ok(())
        };
        let relative_path = Path::new(".").join(self.normalize_path(path)?);
        reject_hidden_path(&relative_path)?;
        let canonical_path = self.directory_handle.canonicalize(&relative_path);
        let canonical_path =
            canonical_path.or_else(|error| self.resolve_absolute_link(&relative_path).ok_or(error));
        let canonical_path = canonical_path.map_err(|error| convert_io_error(path, &error))?;
        reject_hidden_path(&canonical_path)?;
        let metadata = self
            .directory_handle
            .metadata(&canonical_path)
            .map_err(|error| convert_io_error(path, &error))?;
        Ok((canonical_path, metadata))
    }

    /// Resolves a link with an absolute target, which cap-std rejects even within the root. The
    /// returned path is still opened through cap-std.
    fn resolve_absolute_link(&self, relative_path: &Path) -> Option<PathBuf> {
        let (root, canonical_path) =
            (self.root.canonicalize().ok()?, self.root.join(relative_path).canonicalize());
        Some(Path::new(".").join(canonical_path.ok()?.strip_prefix(root).ok()?))
    }

    fn is_hidden(&self, name: &str) -> bool {
        !self.allows_dotfiles && name.starts_with('.') && name != "."
    }
}

fn describe_skipped_entries(skipped_count: usize) -> Option<String> {
    (skipped_count > 0).then(|| {
        format!(
            "Entries omitted because they cannot be read or their name is not valid UTF-8: {skipped_count}."
        )
    })
}

fn join_path(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

fn convert_io_error(path: &str, error: &io::Error) -> CallError {
    match (error.kind(), error.raw_os_error()) {
        (ErrorKind::NotFound | ErrorKind::NotADirectory, _) => {
            CallError::not_found(format!("The file or directory `{path}` does not exist."))
        }
        // No OS error code: cap-std's sandbox check failed.
        (ErrorKind::PermissionDenied, None) => CallError::refused(format!(
            "`{path}` is a symbolic link whose target is outside the directory that this server \
             may read."
        )),
        _ => CallError::upstream(format!("Cannot read `{path}`: {error}.")),
    }
}
