//! The `openapi` source: an HTTP source whose operations become tools.

use std::path::{Path, PathBuf};

use url::Url;

use super::catalog::{self, ImportedApi};
use super::http;
use crate::import::fetch;
use crate::import::openapi::{self, OpenApiImport};
use crate::runtime::manifest::{Action, HttpSource, Source};
use crate::spec::response_types::requires_response_types;
use crate::spec::{Key, Node, ParseContext, ValueType};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[KEYS, catalog::KEYS, http::KEYS]);

const METHODS: &[&str] =
    &["GET", "HEAD", "OPTIONS", "QUERY", "POST", "PUT", "PATCH", "DELETE", "TRACE"];

const KEYS: &[Key] = &[
    Key::new(
        "openapi",
        ValueType::String,
        "The OpenAPI document: a path relative to the spec, or a URL whose content is saved in the spec's directory.",
    )
    .required(),
    Key::new(
        "overlays",
        ValueType::STRINGS,
        "Overlay documents applied in order before the import.",
    ),
    Key::new(
        "root",
        ValueType::String,
        "The directory that file `$ref`s are restricted to. The default is the document's directory.",
    ),
    Key::new(
        "url",
        ValueType::String,
        "The base URL. Overrides the document's servers and NAME_BASE_URL.",
    ),
];

/// `node` is the source's mapping, already validated against [`VALUE_TYPE`].
pub fn read_source(context: &mut ParseContext, name: &str, node: &Node) -> Option<Source> {
    let mut source = http::read_http_settings(context, node);
    let prefix = http::get_variable_prefix(context, name);
    let mut api = import_document(context, name, node, &prefix, &source)?;
    if !node.contains_key("url") {
        add_base_url(context, &mut source, &api, &prefix);
    }
    source.default_url = api.server.take().map(Into::into);
    if node.contains_key("auth") {
        let operations =
            api.operations.iter_mut().filter_map(|entry| entry.import_result.as_mut().ok());
        for imported_operation in operations {
            if let Action::Operation(operation) = &mut imported_operation.action {
                operation.security.clear();
            }
        }
    } else {
        api.scheme_warnings.drain(..).for_each(|warning| context.add_diagnostic(warning));
        for scheme in api.schemes.drain(..) {
            scheme.variables.into_iter().for_each(|variable| context.add_variable(variable));
            source.schemes.push((scheme.name.into(), scheme.credential));
        }
    }
    if context.manifest.description.is_none() {
        context.manifest.description = api.title.take().map(Into::into);
    }
    context.manifest.response_types.append(&mut api.response_types);
    let api =
        ImportedApi { operations: api.operations, definitions: api.definitions, methods: METHODS };
    catalog::add_catalog(context, name, node, api);
    Some(source.into())
}

fn import_document(
    context: &mut ParseContext,
    name: &str,
    node: &Node,
    prefix: &str,
    source: &HttpSource,
) -> Option<OpenApiImport> {
    let document = node.get("openapi")?;
    let url = fetch::parse_url(document.as_str()?);
    let file = match &url {
        Some(_) => Some(find_saved_copy(context, name)),
        None => context.resolve_file(document),
    };
    let overlays: Vec<_> = node
        .get_items("overlays")
        .iter()
        .filter_map(|overlay| context.resolve_file(overlay))
        .collect();
    let file = file?;
    let root = match node.get("root").and_then(Node::as_str) {
        Some(root) => context.spec_directory().join(root).join("."),
        None => file.parent().unwrap_or(Path::new("")).join("."),
    };
    let mut options = openapi::ImportOptions {
        file: &file,
        url: url.as_ref(),
        root: url.is_none().then_some(&root),
        overlays: &overlays,
        variable_prefix: prefix,
        source: name,
        includes_response_types: requires_response_types(context, node),
    };
    let saved_copy;
    if let Some(url) = &url {
        saved_copy = update_saved_copy(context, document, url, &options, source)?;
        options.file = &saved_copy;
    }
    let mut diagnostics = Vec::new();
    let api = openapi::import_document(&options, &mut diagnostics);
    diagnostics.into_iter().for_each(|diagnostic| context.add_diagnostic(diagnostic));
    api.inspect(|api| context.files.extend(api.files.iter().cloned()))
}

/// Returns the path of the saved copy of a remote document, which may not exist.
fn find_saved_copy(context: &ParseContext, name: &str) -> PathBuf {
    let [json, yaml_path] = openapi::get_saved_paths(context.spec_directory(), name);
    if json.is_file() { json } else { yaml_path }
}

/// Fetches `url` if `--refresh` is set, and returns the path of the saved copy.
fn update_saved_copy(
    context: &mut ParseContext,
    node: &Node,
    url: &Url,
    options: &openapi::ImportOptions<'_>,
    source: &HttpSource,
) -> Option<PathBuf> {
    context.files.extend(openapi::get_saved_paths(context.spec_directory(), options.source));
    if context.options.should_refresh {
        let variables = context.variables.values().cloned().collect();
        let fetched_document = openapi::refresh_document(url, options, source, variables);
        let fetched_document =
            fetched_document.map_err(|error| context.add_diagnostic(*error)).ok()?;
        if let Err(error) = fetched_document.save_copy(context.spec_directory(), options.source) {
            let message = format!("cannot save the OpenAPI document: {error}");
            context.report_error(&node.span, message, "check the directory's permissions");
        }
    }
    let saved_copy =
        Some(find_saved_copy(context, options.source)).filter(|saved_copy| saved_copy.is_file());
    if saved_copy.is_none() {
        let hint = "run `mcpgen generate --refresh`";
        context.report_error(&node.span, "the OpenAPI document has not been fetched yet", hint);
    }
    saved_copy
}

fn add_base_url(
    context: &mut ParseContext,
    source: &mut HttpSource,
    api: &OpenApiImport,
    prefix: &str,
) {
    let description = match (&api.server, &api.base_path) {
        (Some(server), _) => format!("The API's base URL, in place of {server}"),
        (None, Some(path)) => format!("The API's base URL, such as https://HOST{path}"),
        (None, None) => "The API's base URL".to_owned(),
    };
    let mut usable_operations =
        api.operations.iter().filter_map(|entry| entry.import_result.as_ref().ok());
    let has_server = |action: &Action| matches!(action, Action::Operation(operation) if operation.server.is_some());
    let is_optional = api.server.is_some()
        || usable_operations.all(|imported_operation| has_server(&imported_operation.action));
    http::add_base_url_variable(context, source, prefix, description, is_optional);
}
