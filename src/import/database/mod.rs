//! Converts a table's description to tools that read and write its rows.
//!
//! The description is the output of a starter's `list_tables` and `describe_table`, so the catalog
//! queries exist only in `specs/`.

mod column;
mod tools;

pub use tools::{ToolDefinition, build_tools};

use serde::Deserialize;

use crate::runtime::sql::query::Dialect;

/// A row of `list_tables`.
#[derive(Deserialize)]
pub struct Table {
    pub schema: Option<String>,
    pub name: String,
    #[serde(rename = "type")]
    kind: String,
    comment: Option<String>,
}

impl Table {
    pub fn is_view(&self) -> bool {
        self.kind.ends_with("view")
    }

    pub fn format_qualified_name(&self) -> String {
        self.schema.as_ref().map_or(self.name.clone(), |schema| format!("{schema}.{}", self.name))
    }
}

fn quote_identifier(name: &str, dialect: Dialect) -> String {
    match dialect {
        Dialect::Mysql => format!("`{}`", name.replace('`', "``")),
        Dialect::Postgres | Dialect::Sqlite => format!("\"{}\"", name.replace('"', "\"\"")),
    }
}
