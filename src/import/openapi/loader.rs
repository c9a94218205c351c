//! Reads a document's main file, checks its version and applies overlays.

use std::path::{Path, PathBuf};

use super::tree::{DocumentTree, Node};
use super::{description, limits, overlay};
use crate::diagnostic::Diagnostic;

/// Validates that `text` is an OpenAPI document and returns its title.
pub fn parse_title(file: &Path, text: String) -> Result<Option<String>, Box<Diagnostic>> {
    let tree = DocumentTree::parse_text(file, text)?;
    check_version(&tree).map(|()| get_title(tree.root()))
}

/// Validates that `file` is an OpenAPI document and returns its title.
pub fn read_title(file: &Path) -> Result<Option<String>, Box<Diagnostic>> {
    let tree = DocumentTree::read_file(file)?;
    check_version(&tree).map(|()| get_title(tree.root()))
}

pub fn get_title(root: Node<'_>) -> Option<String> {
    Some(description::truncate_description(root.get("info")?.get_str("title")?, 200))
}

pub fn load_tree(
    file: &Path,
    overlays: &[PathBuf],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<DocumentTree, Box<Diagnostic>> {
    let tree = DocumentTree::read_file(file)?;
    check_version(&tree)?;
    if overlays.is_empty() {
        return Ok(tree);
    }
    if tree.value_count() > limits::MAX_VALUES_WITH_OVERLAYS {
        let (file, max_values) = (file.display(), limits::MAX_VALUES_WITH_OVERLAYS);
        let message = format!("{file} exceeds the limit of {max_values} values for overlays");
        return Err(Diagnostic::error(message)
            .hint("apply the overlays with another tool first")
            .into());
    }
    let mut json = tree.root().to_json();
    drop(tree);
    for path in overlays {
        overlay::apply_overlay(&DocumentTree::read_file(path)?, &mut json, diagnostics);
    }
    DocumentTree::from_json(file, &json)
}

fn check_version(tree: &DocumentTree) -> Result<(), Box<Diagnostic>> {
    let (root, file) = (tree.root(), tree.path.display());
    let version =
        root.get("openapi").or(root.get("swagger")).filter(|version| version.as_str().is_some());
    let Some(version) = version else {
        let unsupported_formats = [
            ("swaggerVersion", "the file is Swagger 1; convert it to 2.0 or later"),
            ("asyncapi", "the file is AsyncAPI, which describes messages and not requests"),
            ("overlay", "the file is an overlay; list it under the source's `overlays`"),
            ("item", "the file may be a Postman collection; export the collection as OpenAPI"),
            ("mcpgen", "the file is an mcpgen spec; run `mcpgen generate`"),
        ];
        let default_hint = "expected a top-level `openapi: 3.1.0` or `swagger: \"2.0\"`";
        let unsupported_format =
            unsupported_formats.into_iter().find(|(key, _)| root.get(key).is_some());
        let error = Diagnostic::error(format!("{file} is not an OpenAPI document"));
        return Err(error.hint(unsupported_format.map_or(default_hint, |(_, hint)| hint)).into());
    };
    let version_text = version.as_str().unwrap_or_default().trim();
    if matches!(version_text.split('.').next(), Some("2" | "3")) {
        return Ok(());
    }
    let error =
        Diagnostic::error(format!("{file} has the unsupported OpenAPI version {version_text}"));
    Err(version
        .attach_location(error.hint("mcpgen supports Swagger 2.0, and OpenAPI 3.0, 3.1 and 3.2"))
        .into())
}
