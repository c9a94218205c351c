//! Stores imported operations for `operation` actions, and converts exposed operations to tools.

mod filter;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use crate::diagnostic::Diagnostic;
use crate::import::operation::{ImportedOperation, OperationEntry, Route};
use crate::import::search_tools::build_search_tools;
use crate::import::tool_names;
use crate::runtime::manifest::JsonText;
use crate::runtime::{CowStr, Tool, find_referenced_definitions};
use crate::spec::response_types::OUTPUT_SCHEMAS_KEY;
use crate::spec::{Key, Node, ParseContext, ValueType};

/// The keys of every source that has imported operations.
pub const KEYS: &[Key] = &[
    Key::new(
        "include",
        filter::VALUE_TYPE,
        "The operations to expose as tools. The default is all.",
    ),
    Key::new("exclude", filter::VALUE_TYPE, "The operations to exclude."),
    Key::new(
        "expose",
        ValueType::Enum(&["all", "search", "none"]),
        "`all` lists one tool per operation, `search` lists four tools that search and call operations, and `none` exposes operations only through `operation` actions.",
    ),
    OUTPUT_SCHEMAS_KEY,
];

/// The operations and definitions that an importer adds to a source's catalog.
pub struct ImportedApi {
    pub operations: Vec<OperationEntry>,
    /// The definitions that enforced schemas reference. Names must be unique across sources.
    pub definitions: Vec<(CowStr, JsonText)>,
    /// The protocol's methods, which a filter may name even if no operation has them.
    pub methods: &'static [&'static str],
}

pub struct Catalog {
    entries: Vec<CatalogEntry>,
    /// Entry indexes by id, tool name and route. Built lazily, because most specs need no lookup.
    index_by_id: OnceCell<HashMap<String, usize>>,
    /// The definitions that enforced schemas reference.
    pub definitions: Vec<(CowStr, JsonText)>,
    is_searchable: bool,
}

struct CatalogEntry {
    operation_entry: OperationEntry,
    /// The name of the operation's tool.
    name: String,
    is_exposed: bool,
    /// Whether the operation is hidden from clients only because of `expose: none`.
    is_internal: bool,
    /// Whether an `operation` action calls the operation.
    is_called: bool,
}

impl Catalog {
    /// Finds an entry's index by operation id, tool name, or method and path, in that order.
    pub fn find_index(&self, id: &str) -> Option<usize> {
        let index_by_id = self.index_by_id.get_or_init(|| {
            // `collect` keeps the last duplicate key, so iterate in reverse to prefer the first.
            let iter_entries = || self.entries.iter().enumerate().rev();
            let routes = iter_entries()
                .map(|(index, entry)| (entry.operation_entry.route.to_string(), index));
            let names = iter_entries().map(|(index, entry)| (entry.name.clone(), index));
            let ids = iter_entries().filter_map(|(index, entry)| {
                Some((entry.operation_entry.route.id.clone()?, index))
            });
            routes.chain(names).chain(ids).collect()
        });
        index_by_id.get(id).copied()
    }

    /// Returns each operation's id, or else its tool's name.
    pub fn iter_ids(&self) -> impl Iterator<Item = &str> {
        self.entries
            .iter()
            .map(|entry| entry.operation_entry.route.id.as_deref().unwrap_or(&entry.name))
    }

    /// Returns the route of each operation, with its response type.
    pub fn list_routes(&self) -> impl Iterator<Item = (&Route, Option<&JsonText>)> {
        self.entries.iter().map(|CatalogEntry { operation_entry, .. }| {
            (
                &operation_entry.route,
                operation_entry
                    .import_result
                    .as_ref()
                    .ok()
                    .and_then(|operation| operation.response_schema.as_ref()),
            )
        })
    }

    /// Returns the operation at `index` and marks it as called. `replaces_tool` hides its tool.
    pub fn use_operation(
        &mut self,
        index: usize,
        replaces_tool: bool,
    ) -> Result<ImportedOperation, Diagnostic> {
        let entry = &mut self.entries[index];
        entry.is_called = true;
        entry.is_exposed &= !replaces_tool;
        entry.operation_entry.import_result.clone()
    }

    /// Drops the definitions that only unused operations refer to.
    fn prune_definitions(&mut self, keeps_internal_tools: bool) {
        let used_entries = self.entries.iter().filter(|entry| {
            entry.is_exposed || entry.is_called || (entry.is_internal && keeps_internal_tools)
        });
        let schemas: String = used_entries
            .filter_map(|entry| {
                entry.operation_entry.import_result.as_ref().ok()?.input.enforced.as_deref()
            })
            .collect();
        let referenced_definitions =
            find_referenced_definitions(&schemas, &self.definitions).into_iter();
        let referenced_definitions: HashSet<_> =
            referenced_definitions.map(|(name, _)| name.to_owned()).collect();
        self.definitions.retain(|(name, _)| referenced_definitions.contains(&**name));
    }
}

impl CatalogEntry {
    fn into_tool(self, is_searchable: bool) -> Option<Tool> {
        let imported_operation = self
            .operation_entry
            .import_result
            .ok()
            .filter(|_| self.is_exposed || self.is_internal)?;
        let mut tool = Tool::new(self.name)
            .unlisted(is_searchable || self.is_internal)
            .internal(self.is_internal);
        tool.group = self
            .operation_entry
            .tags
            .into_iter()
            .find(|tag| !tag.trim().is_empty())
            .map(CowStr::from);
        imported_operation.hints.apply_to_tool(&mut tool);
        tool.pipeline.returns = imported_operation.response_schema;
        Some(
            tool.description(imported_operation.description)
                .input(imported_operation.input)
                .action(imported_operation.action),
        )
    }
}

/// Names and filters the operations of `source`, whose mapping `node` has the [`KEYS`].
pub fn add_catalog(context: &mut ParseContext, source: &str, node: &Node, api: ImportedApi) {
    let expose_mode = node.get("expose").and_then(Node::as_str).unwrap_or("all");
    let is_searchable = expose_mode == "search";
    let names = assign_tool_names(context, source, &api, is_searchable);
    let named_operations: Vec<_> =
        api.operations.iter().zip(names.iter().map(String::as_str)).collect();
    filter::check_patterns(context, node, &named_operations, api.methods);
    let mut entries = Vec::with_capacity(names.len());
    for (operation_entry, name) in api.operations.into_iter().zip(names) {
        let is_included = filter::is_included(node, (&operation_entry, &name));
        let (is_exposed, is_internal) =
            (is_included && expose_mode != "none", is_included && expose_mode == "none");
        if let (true, Err(diagnostic)) = (is_exposed, &operation_entry.import_result) {
            context.add_diagnostic(diagnostic.clone());
        }
        entries.push(CatalogEntry {
            operation_entry,
            name,
            is_exposed,
            is_internal,
            is_called: false,
        });
    }
    let catalog = Catalog {
        entries,
        index_by_id: OnceCell::new(),
        definitions: api.definitions,
        is_searchable,
    };
    context.catalogs.insert(source.to_owned(), catalog);
}

fn assign_tool_names(
    context: &mut ParseContext,
    source: &str,
    api: &ImportedApi,
    is_searchable: bool,
) -> Vec<String> {
    let search_tool_names: Vec<_> =
        build_search_tools().into_iter().filter(|_| is_searchable).map(|tool| tool.name).collect();
    let reserved_names = context
        .tool_names
        .values()
        .map(String::as_str)
        .chain(search_tool_names.iter().map(|name| &**name));
    let routes: Vec<_> =
        api.operations.iter().map(|operation_entry| &operation_entry.route).collect();
    let (names, mut assigned_names) = tool_names::assign_tool_names(
        &context.manifest.name,
        source,
        &routes,
        &context.options.tool_names,
        reserved_names,
    );
    context.tool_names.append(&mut assigned_names);
    names
}

/// Builds a tool for each internal operation, and each exposed operation that no tool replaces.
///
/// Drains the catalogs, and moves the referenced definitions to the server.
pub fn build_imported_tools(context: &mut ParseContext) -> Vec<Tool> {
    let mut tools = Vec::new();
    if context.catalogs.values().any(|catalog| catalog.is_searchable) {
        tools.extend(build_search_tools());
    }
    let keeps_internal_tools = context.options.keeps_internal_tools(&context.manifest);
    for (_, mut catalog) in context.catalogs.drain(..) {
        catalog.prune_definitions(keeps_internal_tools);
        context.manifest.definitions.append(&mut catalog.definitions);
        let entries = catalog.entries.into_iter();
        tools.extend(entries.filter_map(|entry| entry.into_tool(catalog.is_searchable)));
    }
    context
        .manifest
        .definitions
        .sort_by(|(left_name, _), (right_name, _)| left_name.cmp(right_name));
    tools
}
