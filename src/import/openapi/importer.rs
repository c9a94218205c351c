//! Converts each operation of a document to a description, an input schema and an action.

use std::path::{Path, PathBuf};

use url::Url;

use super::api::OpenApiImport;
use super::document::{Document, FileArena, ImportError};
use super::limits::{MAX_ARGUMENTS, MAX_OPERATIONS};
use super::loader::{get_title, load_tree};
use super::operation_nodes::OperationNodes;
use super::response_types::ResponseTypeWriter;
use super::schema::{OperationInput, SchemaRegistry};
use super::security::SecurityResolver;
use super::servers::ServerUrls;
use super::tree::{Node, NodeKind};
use super::{body, description, parameters, path, responses, servers};
use crate::diagnostic::Diagnostic;
use crate::import::collections::{IndexMap, IndexSet};
use crate::import::operation::{ImportedOperation, OperationEntry, Route, ToolHints};
use crate::runtime::manifest::Operation;

const METHODS: [&str; 9] =
    ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const ID_KEYS: [&str; 4] = ["operationId", "operationID", "operationid", "OperationId"];
/// The maximum description length, which is below the lowest client limit of 2,048 characters.
const MAX_DESCRIPTION_LENGTH: usize = 1_700;
const MAX_SUMMARY_LENGTH: usize = 300;
const MAX_PATH_LENGTH: usize = 4_096;

pub struct ImportOptions<'a> {
    pub file: &'a Path,
    /// The URL that the file was fetched from, against which relative server URLs are resolved.
    pub url: Option<&'a Url>,
    /// The directory that referenced files must be in. `None` forbids references to other files.
    pub root: Option<&'a Path>,
    pub overlays: &'a [PathBuf],
    /// The prefix of the generated environment variable names.
    pub variable_prefix: &'a str,
    pub source: &'a str,
    /// Whether to import the type of each response, which most commands do not need.
    pub includes_response_types: bool,
}

/// Imports the document in `options`. Returns `None` only after adding an error to `diagnostics`.
pub fn import_document(
    options: &ImportOptions<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<OpenApiImport> {
    let tree = load_tree(options.file, options.overlays, diagnostics)
        .map_err(|error| diagnostics.push(*error))
        .ok()?;
    let arena = FileArena::new(tree);
    let document = Document::new(&arena, options.root);
    let mut importer = Importer::new(&document, options);
    let operations = importer.import_operations(diagnostics);
    let definitions = importer.schemas.write_definitions();
    let response_types =
        importer.response_type_writer.take().map(ResponseTypeWriter::write_definitions);
    if let Some(exceeded_limit) = describe_exceeded_limit(&document, &operations) {
        diagnostics.push(Diagnostic::error(format!("{} {exceeded_limit}", options.file.display())));
        return None;
    }
    diagnostics.extend(importer.warn_unresolved_references());
    Some(OpenApiImport {
        title: get_title(document.root),
        server: importer.server_urls.default_url.as_ref().map(servers::format_base_url),
        base_path: importer.server_urls.base_path.clone(),
        schemes: importer.security_resolver.build_schemes(),
        scheme_warnings: importer.security_resolver.warn_unsupported_schemes(),
        files: document.list_files(),
        operations,
        definitions,
        response_types: response_types.unwrap_or_default(),
    })
}

/// Describes the limit that the document exceeds, if any.
fn describe_exceeded_limit(
    document: &Document<'_>,
    operations: &[OperationEntry],
) -> Option<String> {
    if operations.len() > MAX_OPERATIONS {
        return Some(format!("exceeds the limit of {} operations", MAX_OPERATIONS));
    }
    let limit_mb = document.root.tree.budget.total_bytes() / 1_000_000;
    let message = format!("exceeds the `$ref` expansion limit of {limit_mb} MB");
    document.is_budget_exhausted().then_some(message)
}

struct Importer<'a, 'd> {
    document: &'a Document<'d>,
    source: &'a str,
    schemas: SchemaRegistry<'a, 'd>,
    security_resolver: SecurityResolver<'a, 'd>,
    server_urls: ServerUrls,
    response_type_writer: Option<ResponseTypeWriter<'a, 'd>>,
    /// The nodes whose errors are already reported by a skipped operation's diagnostic.
    reported_nodes: IndexSet<Node<'d>>,
}

impl<'a, 'd> Importer<'a, 'd> {
    fn new(document: &'a Document<'d>, options: &ImportOptions<'a>) -> Self {
        Self {
            document,
            source: options.source,
            schemas: SchemaRegistry::new(document, options.source),
            security_resolver: SecurityResolver::new(document, options.variable_prefix),
            server_urls: ServerUrls::new(document, options.url),
            response_type_writer: options
                .includes_response_types
                .then(|| ResponseTypeWriter::new(document, options.source)),
            reported_nodes: IndexSet::default(),
        }
    }

    /// Imports the operations in document order. Callbacks and webhooks are excluded, since the API
    /// sends those requests.
    fn import_operations(&mut self, diagnostics: &mut Vec<Diagnostic>) -> Vec<OperationEntry> {
        let document = self.document;
        // If an operation is declared twice, the last declaration takes precedence.
        let mut entries: IndexMap<(&str, String), OperationEntry> = IndexMap::default();
        for (path, unresolved_item) in collect_path_items(document, diagnostics) {
            if document.is_budget_exhausted() || entries.len() > MAX_OPERATIONS {
                break;
            }
            let item = match document.resolve_node(unresolved_item) {
                Ok(_) if path.len() > MAX_PATH_LENGTH => Err(ImportError::new(
                    unresolved_item,
                    format!("the path length exceeds the limit of {MAX_PATH_LENGTH} bytes"),
                )),
                resolve_result => resolve_result,
            };
            let item = match item {
                Ok(item) => item,
                Err(error) => {
                    let subject =
                        format!("the path {}", description::truncate_description(path, 200));
                    diagnostics.push(build_skip_warning(&subject, &error));
                    continue;
                }
            };
            let sibling_methods = iter_methods(unresolved_item).filter(|_| unresolved_item != item);
            for (method, node) in iter_methods(item).chain(sibling_methods) {
                let operation = [node, document.resolve_node(node).unwrap_or(node)];
                let nodes = OperationNodes { operation, item: [unresolved_item, item] };
                entries.insert((path, method.clone()), self.build_entry(method, path, &nodes));
            }
        }
        entries.into_values().collect()
    }

    /// Returns a warning for each unresolved reference that did not cause an operation to be
    /// skipped.
    fn warn_unresolved_references(&self) -> impl Iterator<Item = Diagnostic> {
        let unreported_errors = self
            .schemas
            .unresolved_references
            .values()
            .filter(|error| !self.reported_nodes.contains(&error.node));
        unreported_errors.map(|error| {
            let warning = Diagnostic::warning(&error.reason);
            error.node.attach_location(
                warning.hint("the schema accepts any value until its `$ref` is fixed"),
            )
        })
    }

    fn build_entry(
        &mut self,
        method: String,
        path: &str,
        nodes: &OperationNodes<'d>,
    ) -> OperationEntry {
        let id = ID_KEYS.into_iter().find_map(|key| nodes.get_str(key));
        let id = id.map(|id| description::truncate_description(id, MAX_PATH_LENGTH));
        let route = Route { method, path: path.to_owned(), id, is_id_tool_name: false };
        let tags: Vec<_> =
            nodes.get("tags").into_iter().flat_map(Node::iter_strings).map(str::to_owned).collect();
        // The estimated size of the tool in bytes, excluding its arguments and description.
        let tag_bytes: usize = tags.iter().map(|tag| 32 + tag.len()).sum();
        self.document.consume_budget(1_000 + path.len() * 4 + tag_bytes);
        let imported_operation = self.import_operation(&route, nodes).map_err(|error| {
            self.reported_nodes.insert(error.node);
            build_skip_warning(&route.format_with_id(), &error)
        });
        self.schemas.release_operation_schemas(nodes.operation[0]);
        OperationEntry { route, tags, import_result: imported_operation }
    }

    fn import_operation(
        &mut self,
        route: &Route,
        nodes: &OperationNodes<'d>,
    ) -> Result<ImportedOperation, ImportError<'d>> {
        let (document, node) = (self.document, nodes.operation[0]);
        if document.resolve_node(node)?.kind() != NodeKind::Map {
            return Err(ImportError::new(node, "an operation must be a mapping"));
        }
        if http::Method::from_bytes(route.method.as_bytes()).is_err() {
            return Err(ImportError::new(
                node,
                format!("`{}` is not a valid HTTP method", route.method),
            ));
        }
        let mut declared_parameters = parameters::collect_parameters(
            document,
            [nodes.get_from_path_item("parameters"), nodes.get("parameters")],
        )?;
        let build_limit_error = || {
            ImportError::new(
                node,
                format!("the operation exceeds the limit of {MAX_ARGUMENTS} arguments"),
            )
        };
        if declared_parameters.len() > MAX_ARGUMENTS {
            return Err(build_limit_error());
        }
        let content = body::BodyContent::select_content(
            document,
            nodes,
            &route.method,
            &mut declared_parameters,
            &mut self.schemas,
        )?;
        let security = self
            .security_resolver
            .resolve_requirements(nodes.get("security"), &mut declared_parameters);
        let template = path::PathTemplate::parse(&route.path, &mut declared_parameters)
            .map_err(|reason| ImportError::new(node, reason))?;
        let mut input = OperationInput::default();
        let mut action = Operation {
            security,
            ..Operation::new(self.source.to_owned(), route.method.clone(), "")
        };
        let body = content
            .map(|content| {
                body::ImportedBody::plan_arguments(content, &declared_parameters, &mut self.schemas)
            })
            .transpose()?
            .flatten();
        let mut names = parameters::assign_argument_names(
            &mut declared_parameters,
            body.as_ref().is_some_and(body::ImportedBody::is_single_argument),
        );
        for parameter in &declared_parameters {
            let (argument, parameter) = parameter.import_argument(document, &mut self.schemas)?;
            input.arguments.push(argument);
            action.parameters.extend(parameter);
        }
        action.body = body
            .map(|body| Box::new(body.import_arguments(&mut names, &mut input, &mut self.schemas)));
        if input.arguments.len() > MAX_ARGUMENTS {
            return Err(build_limit_error());
        }
        action.path = template.render_path(&declared_parameters).into();
        action.server = self.server_urls.get_operation_url(document, nodes).map(Into::into);
        action.accept =
            responses::select_accept_header(document, nodes, &route.method).map(Into::into);
        action.response_headers = responses::collect_header_names(document, nodes);
        let description = build_description(route, nodes);
        document.consume_budget(description.len());
        Ok(ImportedOperation {
            description,
            input: self.schemas.build_input_schema(&input),
            action: action.into(),
            response_schema: self
                .response_type_writer
                .as_mut()
                .and_then(|writer| writer.write_response(nodes)),
            hints: ToolHints {
                destructive: (route.method == "DELETE").then_some(true),
                idempotent: matches!(&*route.method, "PUT" | "DELETE").then_some(true),
                ..ToolHints::default()
            },
        })
    }
}

/// Returns each path with its unresolved path item, including Azure's `x-ms-paths`.
fn collect_path_items<'d>(
    document: &Document<'d>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<(&'d str, Node<'d>)> {
    let mut items = Vec::new();
    for paths in ["paths", "x-ms-paths"].into_iter().filter_map(|key| document.root.get(key)) {
        match document.resolve_node(paths) {
            Ok(paths) => {
                items.extend(paths.iter_entries().filter(|(path, _)| !path.starts_with("x-")))
            }
            Err(error) => diagnostics.push(build_skip_warning("all paths", &error)),
        }
    }
    items
}

fn build_skip_warning(subject: &str, error: &ImportError<'_>) -> Diagnostic {
    error.node.attach_location(Diagnostic::warning(format!("skipped {subject}: {}", error.reason)))
}

fn iter_methods(item: Node<'_>) -> impl Iterator<Item = (String, Node<'_>)> {
    let is_method = |key: &str| METHODS.iter().any(|method| method.eq_ignore_ascii_case(key));
    let standard_methods = item
        .iter_entries()
        .filter(move |(key, _)| is_method(key))
        .map(|(key, node)| (key.to_uppercase(), node));
    standard_methods.chain(
        item.get_entries("additionalOperations").map(|(method, node)| (method.to_owned(), node)),
    )
}

/// Builds an operation's description. `summary` becomes the first line, which search results
/// display.
fn build_description<'d>(route: &Route, nodes: &OperationNodes<'d>) -> String {
    let read_texts = |get_node: &dyn Fn(&str) -> Option<Node<'d>>| {
        let read_text = |key, max_length| {
            Some(description::truncate_description(get_node(key)?.as_str()?, max_length))
                .filter(|text| !text.is_empty())
        };
        (read_text("summary", MAX_SUMMARY_LENGTH), read_text("description", MAX_DESCRIPTION_LENGTH))
    };
    let text = match read_texts(&|key| nodes.get(key)) {
        (Some(summary), Some(details))
            if !details.starts_with(summary.trim_end_matches(['.', '…'])) =>
        {
            format!("{summary}\n\n{details}")
        }
        (_, Some(text)) | (Some(text), None) => text,
        (None, None) => match read_texts(&|key| nodes.get_from_path_item(key)) {
            (Some(summary), _) | (_, Some(summary)) => format!("{route}: {summary}"),
            (None, None) => route.to_string(),
        },
    };
    let is_deprecated = nodes.get("deprecated").and_then(Node::as_bool) == Some(true);
    if is_deprecated && !text.starts_with("Deprecated") {
        format!("Deprecated. {text}")
    } else {
        text
    }
}
