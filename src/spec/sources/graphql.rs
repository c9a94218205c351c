//! The `graphql` source: an HTTP source whose queries and mutations become tools.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use url::Url;

use super::catalog::{self, ImportedApi};
use super::http;
use crate::files::write_atomically;
use crate::import::{fetch, graphql};
use crate::runtime::manifest::{HttpSource, Source};
use crate::spec::response_types::requires_response_types;
use crate::spec::{Key, Node, ParseContext, ValueType};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[KEYS, catalog::KEYS, http::KEYS]);

const KEYS: &[Key] = &[
    Key::new(
        "graphql",
        ValueType::String,
        "The schema: the path of SDL or introspection JSON, relative to the spec, or a URL whose schema is saved in the spec's directory.",
    )
    .required(),
    Key::new(
        "operations",
        ValueType::STRINGS,
        "Files or directories of named operations, each of which becomes a tool. By default, each root field becomes a tool.",
    ),
    Key::new("url", ValueType::String, "The GraphQL endpoint's URL. The default is the environment variable NAME_BASE_URL, then the URL in `graphql`."),
];

/// `node` is the source's mapping, already validated against [`VALUE_TYPE`].
pub fn read_source(context: &mut ParseContext, name: &str, node: &Node) -> Option<Source> {
    let mut source = http::read_http_settings(context, node);
    let schema_node = node.get("graphql")?;
    let schema_url = fetch::parse_url(schema_node.as_str()?);
    if !node.contains_key("url") {
        let endpoint = schema_url.as_ref().filter(|url| graphql::is_endpoint_url(url));
        let alternative_hint =
            endpoint.map(|url| format!(", in place of {url}")).unwrap_or_default();
        let description = format!("The GraphQL endpoint's URL{alternative_hint}");
        let prefix = http::get_variable_prefix(context, name);
        http::add_base_url_variable(context, &mut source, &prefix, description, endpoint.is_some());
        source.default_url = endpoint.map(|url| url.to_string().into());
    }
    let schema_file = match &schema_url {
        Some(url) => update_saved_schema(context, name, schema_node, url, &source)?,
        None => context.resolve_file(schema_node)?,
    };
    let operation_files = match node.get("operations") {
        Some(paths) => Some(list_operation_files(context, paths, &schema_file)?),
        None => None,
    };
    let options = graphql::ImportOptions {
        schema_file: &schema_file,
        operation_files: operation_files.as_deref(),
        source: name,
        includes_response_types: requires_response_types(context, node),
    };
    let mut diagnostics = Vec::new();
    let api = graphql::import_schema(&options, &mut diagnostics);
    diagnostics.into_iter().for_each(|diagnostic| context.add_diagnostic(diagnostic));
    let graphql::GraphQlImport { operations, definitions } = api?;
    if let Some(paths) = node.get("operations").filter(|_| operations.is_empty()) {
        let hint = "write a named query in a `.graphql` or `.gql` file, or remove `operations` to import each root field";
        context.report_error(&paths.span, "`operations` contains no operation", hint);
    }
    let api = ImportedApi { operations, definitions, methods: &["query", "mutation"] };
    catalog::add_catalog(context, name, node, api);
    Some(source.into())
}

/// Fetches `url` if `--refresh` is set, and returns the path of the saved schema.
fn update_saved_schema(
    context: &mut ParseContext,
    name: &str,
    node: &Node,
    url: &Url,
    source: &HttpSource,
) -> Option<PathBuf> {
    let path = graphql::get_saved_path(context.spec_directory(), name);
    context.files.push(path.clone());
    if context.options.should_refresh {
        let fetched_schema =
            graphql::fetch_schema(url, source, context.variables.values().cloned().collect());
        let text = fetched_schema.map_err(|error| context.add_diagnostic(*error)).ok()?;
        if !std::fs::read(&path).is_ok_and(|saved_bytes| saved_bytes == text.as_bytes())
            && let Err(error) = write_atomically(&path, text.as_bytes())
        {
            context.report_error(
                &node.span,
                format!("{error:#}"),
                "check the directory's permissions",
            );
            return None;
        }
    }
    if !path.is_file() {
        let hint = "run `mcpgen generate --refresh`";
        context.report_error(&node.span, "the GraphQL schema has not been fetched yet", hint);
        return None;
    }
    Some(path)
}

/// Lists the operation files under `paths`, except `schema_file`, which may be in the same
/// directory.
fn list_operation_files(
    context: &mut ParseContext,
    paths: &Node,
    schema_file: &Path,
) -> Option<Vec<PathBuf>> {
    let initial_error_count = context.error_count();
    let mut canonical_paths = IndexSet::from([schema_file.canonicalize().ok()]);
    let mut files = Vec::new();
    for item in paths.items() {
        let path = context.spec_directory().join(item.as_str()?);
        match graphql::list_document_files(&path) {
            Ok(listed_paths) => {
                context.files.extend(listed_paths.iter().cloned());
                files.extend(listed_paths.into_iter().filter(|file| {
                    file.is_file() && canonical_paths.insert(file.canonicalize().ok())
                }));
            }
            Err(error) => {
                let message = format!("cannot read {}: {error}", path.display());
                context.report_error(
                    &item.span,
                    message,
                    "the path is relative to the spec's directory",
                );
                context.files.push(path);
            }
        }
    }
    (context.error_count() == initial_error_count).then_some(files)
}
