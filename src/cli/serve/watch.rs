//! Detects changes to a spec and the files that it uses.
//!
//! Polling also works for editors that save by renaming, and on mounted file systems.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{collections::BTreeMap, fs, thread};

use anyhow::Result;

use crate::cli::load::ProjectPaths;
use crate::spec::Spec;

const POLL_INTERVAL: Duration = Duration::from_millis(150);

type FileVersions = BTreeMap<PathBuf, Option<(SystemTime, u64)>>;

pub struct Watcher {
    project_paths: ProjectPaths,
    env_file: Option<PathBuf>,
    /// The paths of all files read while loading the spec.
    files: Vec<PathBuf>,
    loaded_versions: FileVersions,
}

impl Watcher {
    pub fn new(project_paths: ProjectPaths, env_file: Option<PathBuf>) -> Self {
        Self {
            files: vec![project_paths.spec_file.clone()],
            project_paths,
            env_file,
            loaded_versions: FileVersions::new(),
        }
    }

    pub fn load_spec(&mut self) -> Result<Spec> {
        // Read the metadata before the contents, so that a write in between is detected.
        let initial_versions = self.read_versions();
        let report = self.project_paths.load_report(Default::default());
        self.files.extend(
            report
                .iter()
                .flat_map(|report| &report.files)
                .filter(|file| !initial_versions.contains_key(*file))
                .cloned(),
        );
        self.loaded_versions = self.read_versions();
        self.loaded_versions.extend(initial_versions);
        self.project_paths.require_valid_spec(report?)
    }

    /// Calls `reload` after each file change that results in a valid spec.
    pub fn watch_files(mut self, mut reload: impl FnMut(&ProjectPaths, Spec) -> Result<()>) -> ! {
        let mut previous_versions = self.loaded_versions.clone();
        loop {
            thread::sleep(POLL_INTERVAL);
            // Waiting for one interval without changes avoids reading a partially written file.
            let current_versions = self.read_versions();
            if current_versions == previous_versions && current_versions != self.loaded_versions {
                match self.load_spec().and_then(|spec| reload(&self.project_paths, spec)) {
                    Ok(()) => eprintln!("Reloaded {}", self.project_paths.spec_file.display()),
                    Err(error) => {
                        eprintln!("error: {error:#}\nStill serving the last valid version.")
                    }
                }
            }
            previous_versions = current_versions;
        }
    }

    fn read_versions(&self) -> FileVersions {
        let handler_entries = fs::read_dir(self.project_paths.root.join("src/handlers"))
            .into_iter()
            .flatten()
            .flatten();
        let handler_files = handler_entries.map(|entry| entry.path()).filter(|path| {
            path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("mod.rs")
        });
        let files = self.files.iter().chain(&self.env_file).cloned().chain(handler_files);
        files.map(|file| (file.clone(), read_version(&file))).collect()
    }
}

fn read_version(file: &Path) -> Option<(SystemTime, u64)> {
    let metadata = fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
