//! The `file` action.

use super::SOURCE_KEY;
use crate::runtime::Limits;
use crate::runtime::manifest::{Action, EmbeddedFile, File};
use crate::spec::{Key, Node, ParseContext, SourceKind, TemplateScope, ValueType};

pub const KEY: Key = Key::new(
    "file",
    ValueType::Named("file", || ValueType::Object(&[KEYS])),
    "Reads a file or lists a directory in a `directory` source, or returns an embedded file.",
);

pub const SOURCE_KINDS: &[SourceKind] = &[SourceKind::Directory];

const KEYS: &[Key] = &[
    Key::new("path", ValueType::String, "The file to read, relative to the source's directory."),
    Key::new(
        "list",
        ValueType::Union(&[ValueType::String, ValueType::Boolean]),
        "The directory to list, relative to the source's directory; `true` or `.` lists the source's directory.",
    ),
    Key::new(
        "embed",
        ValueType::String,
        "A file to compile into the server, relative to the spec.",
    ),
    SOURCE_KEY,
];

pub fn read_file(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Option<Action> {
    let Some((key, value)) = context.get_exactly_one_entry(node, &["path", "list", "embed"]) else {
        context.mark_all_inputs_used();
        return None;
    };
    if key == "embed" {
        context.get_at_most_one_entry(node, &["embed", "source"]);
        return read_embedded_file(context, value);
    }
    let source = context.resolve_source(KEY.name, node, SOURCE_KINDS);
    if value.as_bool() == Some(false) {
        context.report_error(
            &value.span,
            "`list: false` has no effect",
            "to read a file, set `path`",
        );
    }
    let path =
        if value.as_bool().is_some() { ".".into() } else { context.read_template(value, scope)? };
    let text = &*path.source;
    if text.starts_with(['/', '~']) || text.split('/').any(|name| name == "..") {
        let hint = format!("make `{key}` relative to the source's `directory`, with no `..`");
        context.report_error(
            &value.span,
            format!("`{key}` value `{text}` is outside the source's directory"),
            hint,
        );
    }
    Some(File { source: source?.into(), path: path.into(), is_listing: key == "list" }.into())
}

fn read_embedded_file(context: &mut ParseContext, node: &Node) -> Option<Action> {
    let name = node.as_str()?;
    let alternative_hint = "to read the file at call time, use `path` with a `directory` source";
    if name.contains("{{") {
        context.mark_all_inputs_used();
        context.report_error(
            &node.span,
            "`embed` is read at build time, so it cannot be a template",
            alternative_hint,
        );
        return None;
    }
    let (path, max_bytes) = (context.resolve_file(node)?, Limits::new().max_read_bytes());
    if path.metadata().is_ok_and(|metadata| metadata.len() > max_bytes as u64) {
        context.report_error(
            &node.span,
            format!("embedded file `{name}` exceeds the limit of {max_bytes} bytes"),
            alternative_hint,
        );
        return None;
    }
    match std::fs::read(&path) {
        Ok(bytes) => {
            Some(EmbeddedFile { name: name.to_owned().into(), bytes: bytes.into() }.into())
        }
        Err(error) => {
            let message = format!("cannot read {}: {error}", path.display());
            context.report_error(&node.span, message, "check the file's permissions");
            None
        }
    }
}
