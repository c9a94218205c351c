//! Builds the `get_`, `list_`, `create_`, `update_` and `delete_` tools of one table.

use serde_json::json;

use super::column::{Column, read_columns};
use super::{Table, quote_identifier};
use crate::import::names::to_snake_case;
use crate::runtime::sql::query::Dialect;
use crate::runtime::{Json, JsonObject, Limits};

const DEFAULT_PAGE_SIZE: u32 = 50;
const RESERVED_ARGUMENTS: &[&str] = &["limit", "offset", "set_null"];
const NO_ROWS_CONDITION: &str = "result | length == 0";

#[derive(Default)]
pub struct ToolDefinition {
    /// The tool name, before deduplication and truncation.
    pub name: String,
    pub description: String,
    pub input: JsonObject,
    pub statement: String,
    pub is_write: bool,
    /// A condition that is true if no row has the given key.
    pub not_found_condition: Option<&'static str>,
    pub select_expression: Option<&'static str>,
}

struct ToolBuilder<'a> {
    table: &'a Table,
    dialect: Dialect,
    identifier: String,
    columns: &'a [Column],
    /// The primary key's columns, in key order.
    key: Vec<&'a Column>,
}

/// Builds a table's tools from `column_rows`, the result of `describe_table`.
pub fn build_tools(
    table: &Table,
    column_rows: &[Json],
    dialect: Dialect,
    includes_write_tools: bool,
) -> Vec<ToolDefinition> {
    let columns = read_columns(column_rows, dialect, RESERVED_ARGUMENTS);
    let mut key = Vec::from_iter(columns.iter().filter(|column| column.key_position.is_some()));
    key.sort_by_key(|column| column.key_position);
    // In MySQL the schema is the URL's database, whose name may differ between environments.
    let schema = table.schema.iter().filter(|_| dialect == Dialect::Postgres);
    let identifier =
        join_sql(schema.chain([&table.name]), ".", |name| quote_identifier(name, dialect));
    let builder = ToolBuilder { table, dialect, identifier, columns: &columns, key };
    let (has_key, includes_write_tools) =
        (!builder.key.is_empty(), includes_write_tools && !table.is_view());
    let tools = [
        has_key.then(|| builder.build_get_tool()),
        Some(builder.build_list_tool()),
        includes_write_tools.then(|| builder.build_create_tool()).flatten(),
        (includes_write_tools && has_key).then(|| builder.build_update_tool()).flatten(),
        (includes_write_tools && has_key).then(|| builder.build_delete_tool()),
    ];
    tools.into_iter().flatten().collect()
}

impl ToolBuilder<'_> {
    fn build_get_tool(&self) -> ToolDefinition {
        ToolDefinition {
            input: self.build_key_input(),
            statement: format!("{}\n{}", self.format_select_clause(), self.format_key_clause()),
            not_found_condition: Some(NO_ROWS_CONDITION),
            select_expression: Some("[0]"),
            ..self.create_base_tool("get", "to read one row of", " by its primary key")
        }
    }

    fn build_list_tool(&self) -> ToolDefinition {
        let filter_columns =
            Vec::from_iter(self.columns.iter().filter(|column| column.is_comparable));
        let mut input =
            JsonObject::from_iter(filter_columns.iter().map(|column| build_input(column, true)));
        let max_rows = Limits::new().max_rows();
        input.insert("limit".to_owned(), json!({"type": "integer", "minimum": 1, "maximum": max_rows, "default": DEFAULT_PAGE_SIZE, "description": "The page size"}));
        input.insert("offset".to_owned(), json!({"type": "integer", "minimum": 0, "default": 0, "description": "The number of rows to skip"}));
        let mut statement = self.format_select_clause();
        if !filter_columns.is_empty() {
            statement += "\nWHERE ";
            statement += &join_sql(
                &filter_columns,
                "\n  AND ",
                |Column { identifier, argument, .. }| {
                    format!("(:{argument} IS NULL OR {identifier} = :{argument})")
                },
            );
        }
        // Sorts by the primary key if there is one, because pages overlap unless the order is
        // deterministic.
        let sort_columns = if self.key.is_empty() { &filter_columns } else { &self.key };
        if !sort_columns.is_empty() {
            statement += &format!("\nORDER BY {}", join_identifiers(sort_columns.iter().copied()));
        }
        statement += "\nLIMIT :limit OFFSET :offset";
        let description_suffix = " that match every given filter. If `limit` rows are returned, add `limit` to `offset` for the next page";
        ToolDefinition {
            input,
            statement,
            ..self.create_base_tool("list", "to list the rows of", description_suffix)
        }
    }

    /// Builds the `create_` tool, or returns `None` if the database generates every column.
    fn build_create_tool(&self) -> Option<ToolDefinition> {
        let columns = Vec::from_iter(self.columns.iter().filter(|column| !column.is_generated));
        let is_optional = |column: &Column| {
            (column.is_nullable && column.key_position.is_none())
                || column.is_auto_increment
                || column.default_sql.is_some()
        };
        let values = join_sql(&columns, ",\n  ", |column| match &column.default_sql {
            Some(default_sql) => format!("COALESCE(:{}, {default_sql})", column.argument),
            None => format!(":{}", column.argument),
        });
        let names = join_identifiers(columns.iter().copied());
        let (table, returning_clause) = (&self.identifier, self.format_returning_clause());
        (!columns.is_empty()).then(|| ToolDefinition {
            input: columns.iter().map(|column| build_input(column, is_optional(column))).collect(),
            statement: format!(
                "INSERT INTO {table} ({names})\nVALUES (\n  {values}\n){returning_clause}"
            ),
            is_write: true,
            select_expression: (!returning_clause.is_empty()).then_some("[0]"),
            ..self.create_base_tool("create", "to insert a row into", "")
        })
    }

    /// Builds the `update_` tool, or returns `None` if no column is updatable.
    fn build_update_tool(&self) -> Option<ToolDefinition> {
        let is_assignable =
            |column: &&Column| !column.is_generated && column.key_position.is_none();
        let columns = Vec::from_iter(self.columns.iter().filter(is_assignable));
        let assignments = join_sql(&columns, ",\n  ", |column| {
            let Column { identifier, argument, .. } = column;
            let value = format!("COALESCE(:{argument}, {identifier})");
            if column.is_nullable {
                format!(
                    "{identifier} = CASE WHEN '{argument}' IN (:set_null) THEN NULL ELSE {value} END"
                )
            } else {
                format!("{identifier} = {value}")
            }
        });
        let statement = format!("UPDATE {} SET\n  {assignments}", self.identifier);
        let description_suffix = " by its primary key. An omitted or null argument keeps its value";
        let mut tool = self.build_keyed_write_tool(
            &statement,
            self.create_base_tool("update", "to change one row of", description_suffix),
        );
        tool.input.extend(columns.iter().map(|column| build_input(column, true)));
        let nullable_columns = columns.iter().filter(|column| column.is_nullable);
        let names = Vec::from_iter(nullable_columns.map(|column| &column.argument));
        if !names.is_empty() {
            let items = json!({"type": "string", "enum": names});
            let schema = json!({"type": "array", "items": items, "default": [], "description": "The columns to set to NULL"});
            tool.input.insert("set_null".to_owned(), schema);
        }
        (!columns.is_empty()).then_some(tool)
    }

    fn build_delete_tool(&self) -> ToolDefinition {
        let tool = self.create_base_tool("delete", "to delete one row of", " by its primary key");
        self.build_keyed_write_tool(&format!("DELETE FROM {}", self.identifier), tool)
    }

    /// Completes `tool` with `statement`, restricted to one primary key.
    fn build_keyed_write_tool(&self, statement: &str, tool: ToolDefinition) -> ToolDefinition {
        let returning_clause = self.format_returning_clause();
        let has_rows = !returning_clause.is_empty();
        ToolDefinition {
            input: self.build_key_input(),
            statement: format!("{statement}\n{}{returning_clause}", self.format_key_clause()),
            is_write: true,
            not_found_condition: Some(if has_rows {
                NO_ROWS_CONDITION
            } else {
                "result.rows_affected == 0"
            }),
            select_expression: has_rows.then_some("[0]"),
            ..tool
        }
    }

    fn create_base_tool(
        &self,
        verb: &str,
        purpose_phrase: &str,
        description_suffix: &str,
    ) -> ToolDefinition {
        let Table { name, comment, .. } = self.table;
        let noun = Some(to_snake_case(name)).filter(|noun| !noun.is_empty());
        let comment = comment.as_ref().map(|comment| format!(" {comment}")).unwrap_or_default();
        ToolDefinition {
            name: format!("{verb}_{}", noun.as_deref().unwrap_or("table")),
            description: format!(
                "Use this {purpose_phrase} `{name}`{description_suffix}.{comment}"
            ),
            ..ToolDefinition::default()
        }
    }

    fn build_key_input(&self) -> JsonObject {
        self.key.iter().map(|column| build_input(column, false)).collect()
    }

    fn format_select_clause(&self) -> String {
        format!("SELECT {}\nFROM {}", join_identifiers(self.columns), self.identifier)
    }

    fn format_key_clause(&self) -> String {
        let conditions = join_sql(&self.key, " AND ", |column| {
            format!("{} = :{}", column.identifier, column.argument)
        });
        format!("WHERE {conditions}")
    }

    /// Formats the `RETURNING` clause, or an empty string for MySQL, which does not support it.
    fn format_returning_clause(&self) -> String {
        match self.dialect {
            Dialect::Mysql => String::new(),
            Dialect::Postgres | Dialect::Sqlite => {
                format!("\nRETURNING {}", join_identifiers(self.columns))
            }
        }
    }
}

fn build_input(column: &Column, is_optional: bool) -> (String, Json) {
    let mut schema = column.schema.clone();
    if is_optional {
        schema["optional"] = true.into();
    }
    (column.argument.clone(), schema)
}

fn join_identifiers<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    join_sql(columns, ", ", |column| column.identifier.clone())
}

fn join_sql<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    format_item: impl Fn(T) -> String,
) -> String {
    Vec::from_iter(items.into_iter().map(format_item)).join(separator)
}
