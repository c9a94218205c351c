//! Runs a spec's calls in this process, or in the compiled server if it has Rust handlers.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Error, Result};

use super::load::ProjectPaths;
use crate::project::{self, BuildProfile};
use crate::runtime::invoke::{self, InvokeRequest, InvokeResponse};
use crate::runtime::launch;
use crate::runtime::{Json, Manifest};
use crate::spec::Spec;

pub enum Runner {
    InProcess(Arc<Manifest>),
    Binary(PathBuf),
}

impl Runner {
    pub fn new(project_paths: &ProjectPaths, spec: Spec) -> Result<Self> {
        if spec.manifest.has_handlers() {
            return build_server(project_paths, &spec).map(Self::Binary);
        }
        Ok(Self::InProcess(Arc::new(spec.manifest)))
    }

    pub fn invoke_request(&self, request: InvokeRequest) -> Result<InvokeResponse> {
        match self {
            Self::InProcess(manifest) => {
                invoke::run_invocation(Arc::clone(manifest), launch::NO_HANDLERS, request)
                    .map_err(Error::from_boxed)
            }
            Self::Binary(binary) => invoke_binary(binary, &request)?.map_err(Error::msg),
        }
    }
}

fn invoke_binary(binary: &Path, request: &InvokeRequest) -> Result<Result<InvokeResponse, String>> {
    let mut child = Command::new(binary)
        .arg(invoke::INVOKE_FLAG)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot run {}", binary.display()))?;
    child
        .stdin
        .take()
        .with_context(|| format!("cannot open the stdin pipe of {}", binary.display()))?
        .write_all(&serde_json::to_vec(request)?)?;
    let output = child.wait_with_output()?;
    // The response is the last line of stdout. Earlier lines are handler output.
    let last_line = output.stdout.trim_ascii_end().rsplit(|&byte| byte == b'\n').next();
    serde_json::from_slice(last_line.unwrap_or_default()).with_context(|| {
        format!("{} exited without a valid response ({})", binary.display(), output.status)
    })
}

/// Regenerates and builds the crate, and returns the path of its binary.
pub fn build_server(project_paths: &ProjectPaths, spec: &Spec) -> Result<PathBuf> {
    super::generate::generate_project(project_paths, spec)?;
    project::build_binary(&project_paths.root, BuildProfile::Debug)
}

/// Returns the text of a tool result, resource or prompt, with a placeholder for binary content.
pub fn extract_text(result: &Json) -> String {
    let texts = iter_content_blocks(result).map(|block| {
        let mime_type = block["mimeType"].as_str().unwrap_or("binary data");
        block["text"]
            .as_str()
            .map_or_else(|| format!("[{mime_type}; --json shows the content]"), str::to_owned)
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Iterates over the content blocks of a tool result, resource or prompt, with embedded resources
/// unwrapped.
pub fn iter_content_blocks(result: &Json) -> impl Iterator<Item = &Json> {
    let block_lists = ["content", "contents", "messages"].map(|key| result[key].as_array());
    block_lists.into_iter().flatten().flatten().map(|entry| {
        let block = entry.get("content").unwrap_or(entry);
        block.get("resource").unwrap_or(block)
    })
}
