//! A JSON or YAML file, parsed into a flat list of nodes that point into its text.
//!
//! Most of a large document is responses and examples that the importer never reads. A node takes
//! 10 bytes and no allocation, and records its offset for diagnostics.

mod arena;
mod json;
mod node;
mod yaml;

use std::path::{Path, PathBuf};
use std::{rc::Rc, sync::Arc};

pub use arena::NodeKind;
pub use node::Node;

use super::limits::MAX_DOCUMENT_BYTES;
use crate::diagnostic::{Diagnostic, SourceLocation};
use crate::import::budget::ExpansionBudget;
use crate::runtime::{Json, read_text};
use arena::NodeArena;

/// The reason and position at which parsing failed.
struct ParseError {
    reason: String,
    offset: usize,
    /// True for a syntax error, which lenient parsing may accept, and false for an exceeded limit.
    is_syntax_error: bool,
}

pub struct DocumentTree {
    pub path: PathBuf,
    /// The expansion budget, which the files of one document share.
    pub budget: Rc<ExpansionBudget>,
    text: Arc<String>,
    arena: NodeArena,
    /// False if `text` is not the file's contents, as after an overlay.
    has_source_locations: bool,
}

impl DocumentTree {
    pub fn read_file(path: &Path) -> Result<Self, Box<Diagnostic>> {
        let build_read_error = |reason: &dyn std::fmt::Display| {
            Box::new(Diagnostic::error(format!("cannot read {}: {reason}", path.display())))
        };
        let metadata = path.metadata().map_err(|error| build_read_error(&error))?;
        if !metadata.is_file() {
            return Err(build_read_error(&"the path is not a regular file"));
        }
        if metadata.len() > MAX_DOCUMENT_BYTES as u64 {
            return Err(build_read_error(&format!(
                "the file exceeds the size limit of {} MB",
                MAX_DOCUMENT_BYTES / 1_000_000
            )));
        }
        Self::parse_text(path, read_text(path).map_err(|error| build_read_error(&error))?)
    }

    pub fn parse_text(path: &Path, text: String) -> Result<Self, Box<Diagnostic>> {
        let trimmed_text = text.trim_start();
        if trimmed_text.starts_with('<') && !trimmed_text.starts_with("<<") {
            let error = Diagnostic::error(format!("{} is not an OpenAPI document", path.display()));
            let hint = "the content is an HTML or XML page; use the JSON or YAML document that the page displays";
            return Err(error.hint(hint).into());
        }
        let is_json = trimmed_text.starts_with(['{', '[']) || trimmed_text.starts_with("//");
        let error = match if is_json { json::parse_json(&text) } else { yaml::parse_yaml(&text) } {
            Ok(arena) => return Ok(Self::new(path, text, arena)),
            Err(error) => error,
        };
        let parse_lenient_tree =
            if is_json { Self::parse_lenient_json } else { Self::parse_lenient_yaml };
        if let Some(tree) = error.is_syntax_error.then(|| parse_lenient_tree(path, &text)).flatten()
        {
            return Ok(tree);
        }
        let message = format!("cannot parse {} as JSON or YAML: {}", path.display(), error.reason);
        let location = Self::new(path, text, NodeArena::default()).get_location(error.offset);
        Err(Diagnostic::error(message).with_location(location).into())
    }

    /// Parses JSON with comments or trailing commas, or YAML that starts with a brace.
    fn parse_lenient_json(path: &Path, text: &str) -> Option<Self> {
        if let Some(json) = json::parse_lenient_json(text) {
            return Self::from_json(path, &json).ok();
        }
        // A quoted first key indicates malformed JSON, which the YAML parser would misinterpret.
        let is_yaml = !text.trim_start()[1..].trim_start().starts_with('"');
        let arena = is_yaml.then(|| yaml::parse_yaml(text))?.ok()?;
        Some(Self::new(path, text.to_owned(), arena))
    }

    fn parse_lenient_yaml(path: &Path, text: &str) -> Option<Self> {
        let repaired_text = yaml::repair_syntax(text)?;
        let arena = yaml::parse_yaml(&repaired_text).ok()?;
        Some(Self::new(path, repaired_text, arena))
    }

    /// Builds a tree from `json`, with `path` as the file name in diagnostics.
    pub fn from_json(path: &Path, json: &Json) -> Result<Self, Box<Diagnostic>> {
        let text = json.to_string();
        let arena = json::parse_json(&text)
            .map_err(|error| Diagnostic::error(format!("{}: {}", path.display(), error.reason)))?;
        Ok(Self { has_source_locations: false, ..Self::new(path, text, arena) })
    }

    fn new(path: &Path, text: String, arena: NodeArena) -> Self {
        let budget = Rc::new(ExpansionBudget::new(text.len()));
        Self { path: path.to_owned(), budget, text: text.into(), arena, has_source_locations: true }
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: 0 }
    }

    pub fn byte_count(&self) -> usize {
        self.text.len()
    }

    /// Returns the number of nodes, including keys.
    pub fn value_count(&self) -> usize {
        self.arena.len()
    }

    /// Iterates over every map in the file, at any depth.
    pub fn iter_maps(&self) -> impl Iterator<Item = Node<'_>> {
        let nodes = (0..self.value_count()).map(|index| Node { tree: self, index });
        nodes.filter(|node| node.kind() == NodeKind::Map)
    }

    /// Returns the location of the token that starts at `offset`.
    fn get_location(&self, offset: usize) -> SourceLocation {
        let start_offset = self.text.floor_char_boundary(offset);
        let following_text =
            &self.text[start_offset..self.text.floor_char_boundary(start_offset + 200)];
        let token =
            following_text.split(['"', '\'', ' ', ',', '\r', '\n']).next().unwrap_or_default();
        let end_offset = start_offset + token.trim_end_matches(':').len();
        SourceLocation {
            file: self.path.clone(),
            text: self.text.clone(),
            span: start_offset..end_offset,
        }
    }
}
