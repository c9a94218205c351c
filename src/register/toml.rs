//! Edits TOML in place.

use std::fmt;

use anyhow::{Result, anyhow, bail};
use toml_edit::{DocumentMut, Item, RawString, Table, Value};

use super::ConfigDocument;
use crate::runtime::Json;

pub struct TomlDocument {
    document: DocumentMut,
    /// Whether the file uses CRLF. toml_edit always prints LF, so CRLF is restored on output.
    uses_crlf: bool,
}

impl TomlDocument {
    pub fn parse(text: &str) -> Result<Self> {
        // The error's `Display` output quotes the source line, which may contain a secret.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let preceding_text =
                text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text);
            let line = preceding_text.split('\n').count();
            let column =
                preceding_text.chars().rev().take_while(|&character| character != '\n').count() + 1;
            anyhow!("line {line}, column {column} is not valid TOML: {}", error.message())
        })?;
        Ok(Self { document, uses_crlf: text.contains("\r\n") })
    }

    /// Returns the comments and blank lines after the last value.
    fn get_trailing_comments(&self) -> String {
        self.document.trailing().as_str().unwrap_or_default().to_owned()
    }

    /// Preserves the comments above the header of `removed_table`, which may describe the previous
    /// table or the file.
    fn preserve_header_comments(&mut self, removed_table: &Table) {
        let comments = get_header_comments(removed_table).trim_end();
        if comments.is_empty() {
            return;
        }
        let mut next_position = None;
        visit_tables(&mut self.document, &mut |table| {
            let later_position =
                table.position().filter(|_| table.position() > removed_table.position());
            next_position = next_position.into_iter().chain(later_position).min();
        });
        visit_tables(&mut self.document, &mut |table| {
            if next_position.is_some() && table.position() == next_position {
                let prefix = format!("{comments}\n{}", get_header_comments(table));
                table.decor_mut().set_prefix(prefix);
            }
        });
        if next_position.is_none() {
            let trailing_text = format!("{comments}\n{}", self.get_trailing_comments());
            self.document.set_trailing(trailing_text);
        }
    }
}

fn get_header_comments(table: &Table) -> &str {
    table.decor().prefix().and_then(RawString::as_str).unwrap_or_default()
}

/// Visits each table that has an explicit header.
fn visit_tables(table: &mut Table, visitor: &mut dyn FnMut(&mut Table)) {
    if !table.is_implicit() && !table.is_dotted() {
        visitor(table);
    }
    for (_, item) in table.iter_mut() {
        match item {
            Item::Table(nested_table) => visit_tables(nested_table, visitor),
            Item::ArrayOfTables(tables) => {
                tables.iter_mut().for_each(|nested_table| visit_tables(nested_table, visitor))
            }
            _ => {}
        }
    }
}

impl ConfigDocument for TomlDocument {
    fn get(&self, keys: &[String]) -> Result<Option<Json>> {
        let mut item = self.document.as_item();
        for (depth, key) in keys.iter().enumerate() {
            let Some(table) = item.as_table_like() else {
                bail!("`{}` must be a table", keys[..depth].join("."));
            };
            let Some(nested_item) = table.get(key) else { return Ok(None) };
            item = nested_item;
        }
        Ok(item.clone().into_value().ok().as_ref().map(to_json))
    }

    fn set(&mut self, keys: &[String], value: Option<&Json>) {
        let Some((last_key, parent_keys)) = keys.split_last() else { return };
        let trailing_text = self.get_trailing_comments();
        let mut parent = self.document.as_item_mut();
        for key in parent_keys {
            parent = &mut parent[key];
            if parent.is_none() {
                let mut table = Table::new();
                table.set_implicit(true);
                *parent = table.into();
            }
        }
        let needs_table_header = parent_keys.len() == 1 && parent.is_table();
        let Some(table) = parent.as_table_like_mut() else { return };
        match (value.map(json_to_toml), table.get_mut(last_key)) {
            (None, _) => {
                if let Some(Item::Table(removed_table)) = table.remove(last_key) {
                    self.preserve_header_comments(&removed_table);
                }
            }
            (Some(mut value), Some(Item::Value(existing_value))) => {
                *value.decor_mut() = existing_value.decor().clone();
                *existing_value = value;
            }
            (Some(Value::InlineTable(fields)), _) if needs_table_header => {
                // Appending the table keeps every comment under its original header.
                let mut entry = fields.into_table();
                entry.set_position(Some(isize::MAX));
                if trailing_text.contains('#') {
                    entry.decor_mut().set_prefix(format!("{}\n\n", trailing_text.trim_end()));
                }
                table.insert(last_key, entry.into());
                self.document.set_trailing("");
            }
            (Some(value), _) => drop(table.insert(last_key, value.into())),
        }
    }
}

impl fmt::Display for TomlDocument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.document.to_string();
        formatter.write_str(&if self.uses_crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        })
    }
}

/// Converts strings, arrays and tables. Other values become strings, and are never written back.
fn to_json(value: &Value) -> Json {
    match value {
        Value::String(text) => text.value().as_str().into(),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::InlineTable(table) => {
            table.iter().map(|(key, value)| (key, to_json(value))).collect()
        }
        other_value => other_value.to_string().trim().into(),
    }
}

fn json_to_toml(json: &Json) -> Value {
    match json {
        Json::Array(items) => items.iter().map(json_to_toml).collect(),
        Json::Object(object) => {
            object.iter().map(|(key, value)| (key, json_to_toml(value))).collect()
        }
        other_value => crate::runtime::to_plain_text(other_value).as_ref().into(),
    }
}
