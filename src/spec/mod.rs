//! Parses `mcpgen.yaml` into declarations, with located diagnostics.
//!
//! Loading has three passes, and each continues after errors. `syntax` parses the text into a tree
//! with spans. It then validates the tree against the declared keys, which also generate `mcpgen
//! schema`, and replaces invalid values with error nodes. The other modules convert the tree to a
//! [`Manifest`] and check its semantics. In those modules, an accessor returns `None` for both an
//! absent key and a value whose error is already reported.

mod access;
mod actions;
mod credentials;
mod env;
mod input;
mod limits;
mod names;
mod package;
mod parser;
mod pipeline;
mod prompts;
mod resources;
mod response_types;
mod select;
mod serve;
mod server;
mod sources;
mod syntax;
mod template;
mod tests;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use crate::import::tool_names::ToolNames;
pub use names::check_server_name;
pub use package::{Package, is_npm_name};
pub use response_types::ResponseTypeMode;

use crate::diagnostic::Diagnostic;
use crate::runtime::{Manifest, read_text};
use parser::{Input, ParseContext};
use sources::SourceKind;
use syntax::{Key, Node, ValueType};
use template::TemplateScope;

const MAX_SPEC_BYTES: u64 = 16_000_000;

pub const FILE_NAME: &str = "mcpgen.yaml";

/// The contents of a valid spec.
pub struct Spec {
    pub manifest: Manifest,
    pub package: Package,
    /// The validated entries of `tests`.
    pub tests: Vec<serde_json::Value>,
    pub tool_names: ToolNames,
}

#[derive(Default)]
pub struct LoadOptions {
    /// The tool names previously assigned to operations, which are preserved.
    pub tool_names: ToolNames,
    /// Whether to refetch remote documents.
    pub should_refresh: bool,
    pub response_types: ResponseTypeMode,
    /// Whether to keep the operations of `expose: none` sources as internal tools, for the CLI.
    pub includes_internal_tools: bool,
}

impl LoadOptions {
    /// Returns whether internal tools are kept. A handler may call any internal tool.
    fn keeps_internal_tools(&self, manifest: &Manifest) -> bool {
        self.includes_internal_tools || manifest.has_handlers()
    }
}

pub struct LoadReport {
    /// The parsed spec, or `None` if any diagnostic is an error.
    pub spec: Option<Spec>,
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read or checked for existence, for `serve --watch`.
    pub files: Vec<PathBuf>,
}

pub fn load_spec(path: &Path, options: &LoadOptions) -> LoadReport {
    let text = match path.metadata() {
        Ok(file) if file.len() > MAX_SPEC_BYTES => Err(format!(
            "the file exceeds the spec size limit of {} MB; import a large API with `openapi`",
            MAX_SPEC_BYTES / 1_000_000
        )),
        _ => read_text(path).map_err(|error| error.to_string()),
    };
    match text {
        Ok(text) => load_spec_text(&text, path, options),
        Err(reason) => LoadReport {
            spec: None,
            diagnostics: vec![Diagnostic::error(format!(
                "cannot read {}: {reason}",
                path.display()
            ))],
            files: vec![path.to_owned()],
        },
    }
}

/// Loads `text` as if it were the file at `path`, which need not exist.
pub fn load_spec_text(text: &str, path: &Path, options: &LoadOptions) -> LoadReport {
    let text = Arc::new(syntax::normalize_text(text));
    let mut context = ParseContext::new(text.clone(), path, options);
    let package_and_tests = syntax::parse_yaml(&text, &mut context)
        .and_then(|root| server::read_server(&mut context, root));
    if !options.keeps_internal_tools(&context.manifest) {
        context.manifest.tools.retain(|tool| !tool.internal);
    }
    if options.response_types != ResponseTypeMode::All {
        response_types::remove_unused_types(&mut context.manifest);
    }
    context.into_report(package_and_tests)
}

/// Returns the JSON Schema of `mcpgen.yaml`.
pub fn build_json_schema() -> serde_json::Value {
    syntax::build_editor_schema(server::VALUE_TYPE)
}

/// Converts a spec's YAML to JSON without validation. Returns `None` if it cannot be parsed.
pub fn to_json(text: &str) -> Option<serde_json::Value> {
    let (text, options) = (Arc::new(syntax::normalize_text(text)), LoadOptions::default());
    let mut context = ParseContext::new(text.clone(), Path::new(FILE_NAME), &options);
    Some(syntax::parse_yaml(&text, &mut context)?.to_json())
}
