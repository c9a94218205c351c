//! Parses sources. Each kind has a module with its `VALUE_TYPE` and a `read_source` function.
//!
//! `auth`, `catalog`, `token` and `tls` read the settings that several kinds share.

pub mod auth;
pub mod catalog;
mod database_url;
mod directory;
mod graphql;
pub mod http;
mod mcp;
mod mysql;
mod oauth2;
mod openapi;
pub mod postgres;
mod sqlite;
pub mod tls;
mod token;

use super::parser::{format_name_list, truncate_for_message};
use super::syntax::{NodeKind, Span, suggest_key};
use super::{Key, Node, ParseContext, ValueType};

const VALUE_TYPES: &[ValueType] = &[
    http::VALUE_TYPE,
    openapi::VALUE_TYPE,
    graphql::VALUE_TYPE,
    sqlite::VALUE_TYPE,
    postgres::VALUE_TYPE,
    mysql::VALUE_TYPE,
    directory::VALUE_TYPE,
    mcp::VALUE_TYPE,
];

pub const KEY: Key = Key::new(
    "sources",
    ValueType::Map(&ValueType::Union(VALUE_TYPES)),
    "The data sources of actions, by name: an HTTP API (`url`, `openapi` or `graphql`), a database (`sqlite`, `postgres` or `mysql`), a `directory` or another `mcp` server.",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Http,
    OpenApi,
    GraphQl,
    Sqlite,
    Postgres,
    Mysql,
    Directory,
    Mcp,
}

impl SourceKind {
    /// `OpenApi` and `GraphQl` precede `Http`, because those sources may also have `url`.
    const ALL: [Self; 8] = [
        Self::OpenApi,
        Self::GraphQl,
        Self::Mcp,
        Self::Http,
        Self::Sqlite,
        Self::Postgres,
        Self::Mysql,
        Self::Directory,
    ];

    /// Returns the kind's name in diagnostics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::OpenApi => "openapi",
            Self::GraphQl => "graphql",
            Self::Sqlite => "sqlite",
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
            Self::Directory => "directory",
            Self::Mcp => "mcp",
        }
    }

    /// Returns the key that identifies a source of this kind.
    pub fn key(self) -> &'static str {
        if self == Self::Http { "url" } else { self.name() }
    }

    fn from_node(source: &Node) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| source.contains_key(kind.key()))
    }
}

/// Reports each source of an unsupported kind, and replaces the source with an error node.
///
/// Runs before validation, which would report such a source as an HTTP source without `url`.
pub fn reject_unsupported_kinds(context: &mut ParseContext, root: &mut Node) {
    let sources = root.entries_mut().iter_mut().filter(|(key, _)| key == KEY.name);
    for (name, source) in sources.flat_map(|(_, sources)| sources.entries_mut()) {
        if context.is_error_limit_reached() {
            return;
        }
        let Some((kind, span)) = find_unsupported_kind(source) else { continue };
        let message =
            format!("source `{name}` has the unsupported type `{}`", truncate_for_message(kind));
        let keys = format_name_list(SourceKind::ALL.map(SourceKind::key));
        context.report_error(
            span,
            message,
            format!("declare a supported type with one of the keys {keys}"),
        );
        source.kind = NodeKind::Error;
    }
}

/// Finds an unsupported kind, written as `type: redis`, or as `redis: ...` if `source` has no kind
/// key (misspellings included).
fn find_unsupported_kind(source: &Node) -> Option<(&str, &Span)> {
    let groups: Vec<_> =
        VALUE_TYPES.iter().flat_map(|value_type| value_type.key_groups()).copied().collect();
    let resolve_key = |name: &str| suggest_key(name, &groups).map(|key| key.name);
    let is_kind = |name: &str| {
        SourceKind::ALL
            .iter()
            .any(|kind| kind.name() == name || resolve_key(name) == Some(kind.key()))
    };
    if let Some(node) = source.get("type").or(source.get("kind")) {
        return Some((node.as_str().filter(|name| !is_kind(name))?, &node.span));
    }
    if SourceKind::from_node(source).is_some() || source.entries().any(|(key, _)| is_kind(key)) {
        return None;
    }
    source
        .entries()
        .find(|(key, _)| resolve_key(key).is_none())
        .map(|(key, value)| (key, &value.key_span))
}

/// Records each source's kind, so that actions can resolve their `source`.
pub fn declare_sources(context: &mut ParseContext, root: &Node) {
    for (name, node) in root.get_entries(KEY.name) {
        if let Some(kind) = SourceKind::from_node(node) {
            context.source_kinds.insert(name.to_owned(), kind);
        } else {
            context.invalid_sources.insert(name.to_owned());
        }
    }
}

pub fn read_sources(context: &mut ParseContext, root: &Node) {
    for (name, node) in root.get_entries(KEY.name) {
        let Some(kind) = SourceKind::from_node(node) else { continue };
        if let Some(content_type) = http::get_content_type(node) {
            context.content_types.insert(name.to_owned(), content_type);
        }
        let source = match kind {
            SourceKind::Http => http::read_source(context, node),
            SourceKind::OpenApi => openapi::read_source(context, name, node),
            SourceKind::GraphQl => graphql::read_source(context, name, node),
            SourceKind::Sqlite => sqlite::read_source(context, node),
            SourceKind::Postgres => postgres::read_source(context, node),
            SourceKind::Mysql => mysql::read_source(context, node),
            SourceKind::Mcp => mcp::read_source(context, name, node),
            SourceKind::Directory => directory::read_source(context, node),
        };
        context.manifest.sources.extend(source.map(|source| (name.to_owned().into(), source)));
    }
}
