//! Converts a row of `describe_table` to an input's schema and the SQL that refers to it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::quote_identifier;
use crate::import::names::{MAX_ARGUMENT_NAME_LENGTH, NameAllocator, to_snake_case};
use crate::runtime::Json;
use crate::runtime::sql::query::Dialect;

static STRING_LITERAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("'((?:[^']|'')*)'").expect("the STRING_LITERAL regex is valid"));
/// `CHECK (column IN ('a', 'b'))`, which is SQLite's idiom for an enum.
static CHECK_IN_LIST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\bCHECK\s*\(\s*["`\[]?(\w+)["`\]]?\s+IN\s*\(((?:\s*'[^']*'\s*,?)+)\)\s*\)"#)
        .expect("the CHECK_IN_LIST regex is valid")
});

pub struct Column {
    /// The column name as a quoted SQL identifier.
    pub identifier: String,
    /// The name of the column's input and SQL parameter.
    pub argument: String,
    pub schema: Json,
    /// Whether `=` and `ORDER BY` compare the column's values exactly.
    pub is_comparable: bool,
    pub is_nullable: bool,
    /// Whether the database computes the column, so that no statement may set its value.
    pub is_generated: bool,
    /// Whether the database replaces an inserted NULL with the next key.
    pub is_auto_increment: bool,
    pub key_position: Option<u64>,
    pub default_sql: Option<String>,
}

pub fn read_columns(rows: &[Json], dialect: Dialect, reserved_arguments: &[&str]) -> Vec<Column> {
    let mut allocator = NameAllocator::new(MAX_ARGUMENT_NAME_LENGTH);
    for name in reserved_arguments {
        allocator.reserve_name(name);
    }
    let name_requests = rows.iter().map(|row| derive_argument_name(get_text(row, "name")));
    let arguments = allocator.allocate_names(name_requests.collect());
    let table_definition = rows.first().map_or("", |row| get_text(row, "table_definition"));
    let key_column_count = rows.iter().filter(|row| row["primary_key"].is_u64()).count();
    let read_column = |(row, argument): (&Json, String)| {
        let (name, declared_type) = (get_text(row, "name"), get_text(row, "type"));
        let (mut schema, is_comparable) =
            map_type(row["base_type"].as_str().unwrap_or(declared_type), dialect);
        let enum_values = find_enum_values(row, table_definition, dialect);
        let is_enum = enum_values.is_some() && schema["type"] == "string";
        match enum_values {
            Some(values) if is_enum => schema["enum"] = values,
            Some(values) if schema["type"] == "array" => {
                schema["items"] = json!({"type": "string", "enum": values});
            }
            _ => {}
        }
        schema["description"] = describe_column(row, &argument, &schema).into();
        let identifier = quote_identifier(name, dialect);
        let is_rowid = dialect == Dialect::Sqlite
            && key_column_count == 1
            && row["primary_key"].is_u64()
            && declared_type.eq_ignore_ascii_case("integer");
        Column {
            default_sql: find_default_sql(row, &identifier, dialect),
            identifier,
            argument,
            schema,
            is_comparable: is_comparable || is_enum,
            is_nullable: is_true(&row["nullable"]),
            is_generated: is_true(&row["generated"]),
            is_auto_increment: is_rowid || get_text(row, "extra").contains("auto_increment"),
            key_position: row["primary_key"].as_u64(),
        }
    };
    rows.iter().zip(arguments).map(read_column).collect()
}

fn get_text<'a>(row: &'a Json, field: &str) -> &'a str {
    row[field].as_str().unwrap_or_default()
}

/// Returns whether `value` is `true` or `1`, because only PostgreSQL has a boolean type.
fn is_true(value: &Json) -> bool {
    *value == true || *value == 1
}

/// Returns a name that is valid as an input and as `:name`, and whether it equals `column`.
fn derive_argument_name(column: &str) -> (String, bool) {
    let has_identifier_start = |name: &str| {
        name.starts_with(|character: char| character.is_ascii_alphabetic() || character == '_')
    };
    if has_identifier_start(column)
        && column.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    {
        return (column.to_owned(), true);
    }
    let name = to_snake_case(column);
    (
        if has_identifier_start(&name) { name } else { to_snake_case(&format!("column {name}")) },
        false,
    )
}

/// Returns the JSON Schema of a SQL type's values, and whether the type is comparable.
fn map_type(sql_type: &str, dialect: Dialect) -> (Json, bool) {
    let sql_type = sql_type.to_lowercase();
    if let Some(element_type) = sql_type.strip_suffix("[]") {
        return (json!({"type": "array", "items": map_type(element_type, dialect).0}), false);
    }
    let is_sqlite = dialect == Dialect::Sqlite;
    let (json_type, is_comparable) = match sql_type.split([' ', '(']).next().unwrap_or_default() {
        "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" | "year" => {
            ("integer", true)
        }
        "bit" if dialect == Dialect::Mysql => ("integer", true),
        "numeric" | "decimal" | "double" => ("number", true),
        // A single-precision value does not equal its decimal representation in a query result.
        "real" | "float" => ("number", is_sqlite),
        "bool" | "boolean" => ("boolean", true),
        "json" | "jsonb" => return (json!({"type": ["object", "array"]}), false),
        "bytea" | "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            let pattern = "^data:application/octet-stream;base64,";
            return (json!({"type": "string", "pattern": pattern}), false);
        }
        "date" => return (json!({"type": "string", "format": "date"}), true),
        "text" | "tinytext" | "mediumtext" | "char" | "character" | "varchar" | "citext"
        | "uuid" | "enum" | "set" | "time" | "timestamp" | "datetime" | "interval" | "inet"
        | "longtext" => ("string", true),
        "" => return (json!({"type": ["string", "integer"]}), true),
        _ if is_sqlite && sql_type.contains("int") => ("integer", true),
        _ => ("string", is_sqlite),
    };
    (json!({"type": json_type}), is_comparable)
}

fn find_enum_values(row: &Json, table_definition: &str, dialect: Dialect) -> Option<Json> {
    let literal_list = match dialect {
        Dialect::Postgres => {
            return row.get("enum_values").filter(|values| values.is_array()).cloned();
        }
        // MySQL's catalog escapes backslashes and control characters, and shows emoji as `?`.
        Dialect::Mysql => get_text(row, "type")
            .strip_prefix("enum(")
            .filter(|literal_list| !literal_list.contains(['\\', '?']))?,
        Dialect::Sqlite => {
            let mut check_constraints = CHECK_IN_LIST.captures_iter(table_definition);
            check_constraints
                .find(|captures| captures[1].eq_ignore_ascii_case(get_text(row, "name")))?
                .get(2)?
                .as_str()
        }
    };
    Some(
        STRING_LITERAL
            .captures_iter(literal_list)
            .map(|literal| literal[1].replace("''", "'"))
            .collect(),
    )
}

fn describe_column(row: &Json, argument: &str, schema: &Json) -> String {
    let (name, sql_type) = (get_text(row, "name"), get_text(row, "type"));
    let foreign_keys = row["constraints"].as_array().into_iter().flatten().filter_map(Json::as_str);
    let target = foreign_keys
        .filter_map(|constraint| {
            Some(constraint.strip_prefix("FOREIGN KEY")?.split_once(" REFERENCES ")?.1)
        })
        .chain(row["refers_to"].as_str())
        .next();
    let details = [
        (name != argument).then(|| format!("column {name}")),
        (!sql_type.is_empty() && schema.get("enum").is_none()).then(|| sql_type.to_owned()),
        target.map(|target| format!("references {target}")),
    ];
    let details = Vec::from_iter(details.into_iter().flatten()).join(", ");
    let subject = row["comment"].as_str().map_or(format!("The row's {argument}"), str::to_owned);
    if details.is_empty() { subject } else { format!("{subject} ({details})") }
}

/// Returns a SQL expression for the default value, because the `DEFAULT` keyword is invalid in a
/// conditional expression.
fn find_default_sql(row: &Json, identifier: &str, dialect: Dialect) -> Option<String> {
    // MariaDB reports the absence of a default as the text `NULL`.
    let default_expression =
        row["default"].as_str().filter(|default_expression| *default_expression != "NULL")?;
    Some(match dialect {
        // Without the cast, a default such as `CURRENT_DATE` would determine the parameter's type.
        Dialect::Postgres => format!("CAST({default_expression} AS {})", get_text(row, "type")),
        // MySQL's `DEFAULT(column)` accepts only a column whose default is a constant.
        Dialect::Mysql if get_text(row, "extra").contains("DEFAULT_GENERATED") => {
            let segments =
                default_expression.split("\\\\").map(|segment| segment.replace("\\'", "'"));
            Vec::from_iter(segments).join("\\")
        }
        Dialect::Mysql => format!("DEFAULT({identifier})"),
        // SQLite reads a default of `"text"` or `text` as a string.
        Dialect::Sqlite => {
            match default_expression.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
                Some(text) => format!("'{}'", text.replace("\"\"", "\"").replace('\'', "''")),
                None if is_unquoted_literal(default_expression) => {
                    format!("'{default_expression}'")
                }
                None => default_expression.to_owned(),
            }
        }
    })
}

fn is_unquoted_literal(default_expression: &str) -> bool {
    const KEYWORDS: [&str; 6] =
        ["null", "true", "false", "current_date", "current_time", "current_timestamp"];
    default_expression.starts_with(char::is_alphabetic)
        && default_expression
            .chars()
            .all(|character| character.is_alphanumeric() || character == '_')
        && !KEYWORDS.contains(&&*default_expression.to_lowercase())
}
