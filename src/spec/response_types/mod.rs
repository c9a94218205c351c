//! Determines when response types are imported, applies them, and removes the types that are unused
//! at run time.

mod route;
mod warnings;

use std::collections::HashSet;
use std::path::PathBuf;

pub use route::find_http_response_type;

use super::{Key, Node, ParseContext, ValueType};
use crate::runtime::manifest::{Action, ResultFormat, Schema};
use crate::runtime::response_type::TypeResolver;
use crate::runtime::{Manifest, find_referenced_definitions};
use crate::typecheck;

pub const OUTPUT_SCHEMAS_KEY: Key = Key::new(
    "output_schemas",
    ValueType::Boolean,
    "Whether each tool that uses this source advertises an `outputSchema`, which every response satisfies.",
);

/// The response types that a command requires.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ResponseTypeMode {
    /// Imports only the response types that the server reads.
    #[default]
    RuntimeOnly,
    /// The `RuntimeOnly` types, and the types that expressions read, to warn about missing fields.
    StaticCheck,
    /// The `StaticCheck` types, and the columns that each database reports for the spec's
    /// statements.
    LiveCheck { env_file: Option<PathBuf> },
    /// All response types, which the manifest retains.
    All,
}

/// Returns whether the spec at `root` has expressions, and the command checks them.
pub fn requires_type_check(context: &ParseContext, root: &Node) -> bool {
    let mode = &context.options.response_types;
    matches!(mode, ResponseTypeMode::StaticCheck | ResponseTypeMode::LiveCheck { .. })
        && ["tools", "resources", "prompts"].iter().any(|key| root.contains_key(key))
}

/// Returns whether the importer of the source at `node` must supply response types.
pub fn requires_response_types(context: &ParseContext, node: &Node) -> bool {
    context.checks_types
        || context.options.response_types == ResponseTypeMode::All
        || node.get("expose").and_then(Node::as_str) == Some("search")
        || has_output_schemas(node)
}

fn has_output_schemas(source: &Node) -> bool {
    source.get_bool(OUTPUT_SCHEMAS_KEY.name) == Some(true)
}

/// Adds output schemas and type-checks expressions, unless the spec has errors. Requires a fully
/// built manifest.
pub fn apply_response_types(context: &mut ParseContext, root: &Node) {
    if context.error_count() > 0 {
        return;
    }
    add_output_schemas(&mut context.manifest, root);
    if context.checks_types {
        warnings::check_expressions(context, root);
    }
}

fn add_output_schemas(manifest: &mut Manifest, root: &Node) {
    let sources = root.get_entries("sources").filter(|(_, node)| has_output_schemas(node));
    let sources: HashSet<_> = sources.map(|(name, _)| name).collect();
    if sources.is_empty() {
        return;
    }
    let resolver = TypeResolver::new(&manifest.response_types);
    for tool in &mut manifest.tools {
        let uses_source = (tool.pipeline.actions().filter_map(Action::source))
            .any(|source| sources.contains(&**source));
        if uses_source
            && !tool.unlisted
            && tool.output.is_none()
            && tool.format == ResultFormat::Json
        {
            let result = typecheck::analyze_tool(&resolver, tool).result;
            tool.output = Some(Schema::from(&typecheck::build_output_schema(&resolver, &result)));
            tool.format = ResultFormat::Structured;
        }
    }
}

/// Removes all response types except those of the tools that `describe_tool` describes.
pub fn remove_unused_types(manifest: &mut Manifest) {
    let is_described = |tool: &&crate::runtime::Tool| tool.unlisted && !tool.internal;
    let described_tools: HashSet<_> =
        manifest.tools.iter().filter(is_described).map(|tool| tool.name.to_string()).collect();
    let mut schemas = String::new();
    typecheck::visit_pipelines(manifest, &mut |pipeline, key_path, _| {
        if !matches!(&key_path[..], [section, name] if section == "tools" && described_tools.contains(name))
        {
            pipeline.returns = None;
        }
        schemas.extend(pipeline.returns.as_deref());
    });
    let referenced_definitions =
        find_referenced_definitions(&schemas, &manifest.response_types).into_iter();
    let names: HashSet<_> = referenced_definitions.map(|(name, _)| name.to_owned()).collect();
    manifest.response_types.retain(|(name, _)| names.contains(&**name));
}
