//! Tests crate generation and regeneration.

#[path = "../support/mod.rs"]
pub mod support;

mod architecture;
mod cargo_files;
mod edge_cases;
mod edges;
mod examples;
mod install;
mod manifest;
mod new;
mod ownership;
mod single_action;
mod source;
mod usage_errors;

use std::collections::BTreeMap;
use std::{fs, path::Path, time::SystemTime};

use support::Project;

/// A spec without sources, to which tests append tools.
const BASE_SPEC: &str = "\
mcpgen: 1
name: plain
version: 1.0.0
description: Says things.
serve: { transports: [stdio] }
tools:
  say_hello:
    description: Use this when you want a greeting.
    text: Hello.
";

/// A tool that requires the `http` and `tls` modules when appended to [`BASE_SPEC`].
const HTTP_TOOL: &str = "  get_status:
    description: Use this when you want the status.
    http: { method: GET, path: /status }
sources:
  api: { url: 'http://127.0.0.1' }
";

const RUST_TOOL: &str = "  count_words:
    description: Use this when you want words counted.
    rust: true
";

fn create_generated_project(spec: &str) -> Project {
    let project = Project::new(spec);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project
}

#[track_caller]
fn edit_file(project: &Project, path: &str, old_text: &str, new_text: &str) {
    let text = project.read(path);
    assert!(text.contains(old_text), "{path} lacks {old_text:?}:\n{text}");
    project.write(path, text.replacen(old_text, new_text, 1));
}

/// Returns the contents and modification time of every file under `root`.
fn snapshot_directory(root: &Path) -> BTreeMap<String, (Vec<u8>, SystemTime)> {
    let (mut files, mut directories) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let is_skipped =
                ["target", "node_modules"].iter().any(|name| entry.file_name() == *name);
            if metadata.is_dir() && !is_skipped {
                directories.push(path);
            } else if metadata.is_file() {
                let name = path.strip_prefix(root).unwrap().to_string_lossy().replace('\\', "/");
                files.insert(name, (fs::read(&path).unwrap(), metadata.modified().unwrap()));
            }
        }
    }
    files
}
