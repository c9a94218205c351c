//! Renders the spec by inserting each table's tools into the starter template.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::cli::new::render_starter;
use crate::cli::new_project::quote_yaml_scalar;
use crate::import::database::ToolDefinition;
use crate::import::names::{MAX_QUALIFIED_NAME_LENGTH, NameAllocator};
use crate::runtime::Json;
use crate::runtime::sql::query::Dialect;

const STARTER_TOOLS: [&str; 3] = ["list_tables", "describe_table", "run_query"];
const MIN_TOOL_NAME_LENGTH: usize = 16;

/// Returns the starter spec for `dialect`, with the database address read from `variable`.
pub fn adapt_starter(dialect: Dialect, server_name: &str, variable: &str) -> Result<String> {
    let (template, starter_variable) = match dialect {
        Dialect::Sqlite => ("sqlite", "SQLITE_PATH"),
        Dialect::Postgres => ("postgres", "DATABASE_URL"),
        Dialect::Mysql => ("mysql", "DATABASE_URL"),
    };
    Ok(render_starter(template, server_name)?.replace(starter_variable, variable))
}

pub fn insert_tools(starter: &str, server_name: &str, tools: &[ToolDefinition]) -> Result<String> {
    let (spec_prefix, tests) =
        starter.split_once("\ntests:\n").context("the starter spec has no `tests` key")?;
    let mut text = spec_prefix.to_owned();
    if tools.iter().any(|tool| tool.is_write) {
        text = text.replacen(", read-only.", ", and changes its rows.", 1);
    }
    let max_length = MAX_QUALIFIED_NAME_LENGTH.saturating_sub(server_name.len());
    let mut names = NameAllocator::new(max_length.max(MIN_TOOL_NAME_LENGTH));
    for name in STARTER_TOOLS {
        names.reserve_name(name);
    }
    for tool in tools {
        write_tool(&mut text, &names.allocate_name(&tool.name), tool)?;
    }
    Ok(format!("{text}\ntests:\n{tests}"))
}

fn write_tool(text: &mut String, name: &str, tool: &ToolDefinition) -> std::fmt::Result {
    let ToolDefinition {
        name: _,
        description,
        input,
        statement,
        is_write,
        not_found_condition,
        select_expression: optional_select_expression,
    } = tool;
    writeln!(text, "\n  {name}:\n    description: {}\n    input:", quote_string(description))?;
    for (argument, schema) in input {
        writeln!(text, "      {}: {}", quote_string(argument), format_flow_value(schema))?;
    }
    // YAML block scalars do not support escape sequences.
    if statement.contains(|character| character != '\n' && needs_escape(character)) {
        writeln!(text, "    sql:\n      statement: {}", quote_string(statement))?;
    } else {
        writeln!(
            text,
            "    sql:\n      statement: |\n        {}",
            statement.replace('\n', "\n        ")
        )?;
    }
    if *is_write {
        writeln!(text, "      write: true")?;
    }
    if let Some(condition) = not_found_condition {
        writeln!(
            text,
            "    fail: {{ when: \"{{{{ {condition} }}}}\", message: No row has this primary key. }}"
        )?;
    }
    optional_select_expression.iter().try_for_each(|select_expression| {
        writeln!(text, "    select: {}", quote_string(select_expression))
    })
}

fn format_flow_value(value: &Json) -> String {
    match value {
        Json::String(text) => quote_string(text),
        Json::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(format_flow_value)).join(", "))
        }
        Json::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{key}: {}", format_flow_value(value)));
            format!("{{ {} }}", Vec::from_iter(fields).join(", "))
        }
        Json::Null | Json::Bool(_) | Json::Number(_) => value.to_string(),
    }
}

/// Returns whether YAML forbids `character` or reads it as a line break.
fn needs_escape(character: char) -> bool {
    character.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(character)
}

fn quote_string(text: &str) -> String {
    let escape_character = |character: char| {
        if needs_escape(character) {
            format!("\\u{:04x}", u32::from(character))
        } else {
            character.into()
        }
    };
    quote_yaml_scalar(text).chars().map(escape_character).collect()
}
