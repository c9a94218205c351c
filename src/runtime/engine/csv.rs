//! Implements `format: csv`, which encodes a JSON array of objects as RFC 4180 text with a header
//! row.

use std::borrow::Cow;
use std::collections::HashMap;

use super::json::text::{JsonType, decode_string, iter_elements, iter_members};

pub const FORMULA_NOTICE: &str = "[An apostrophe was added before each string that a spreadsheet would evaluate as a formula. \
     The apostrophe is not part of the data.]";

/// The leading rows of an array whose encoding is within a length limit.
#[derive(Default)]
pub struct CsvTable<'a> {
    /// The encoded keys, in order of first occurrence.
    header: Vec<Cow<'a, str>>,
    column_index_by_key: HashMap<Cow<'a, str>, usize>,
    /// The encoded cells of each row, with their column indexes.
    rows: Vec<Vec<(usize, Cow<'a, str>)>>,
    /// The total character count of all cells, excluding delimiters.
    total_cell_length: usize,
    pub total_row_count: usize,
    pub has_escaped_formula: bool,
}

impl<'a> CsvTable<'a> {
    /// Builds a table within `max_length`. Fails with a description of the type of `json` if it is
    /// not an array of objects.
    pub fn new(json: &'a str, max_length: usize) -> Result<Self, String> {
        if JsonType::from_json_text(json) != JsonType::Array {
            return Err(format!("a JSON {}", JsonType::from_json_text(json).name()));
        }
        let (mut table, mut is_full) = (Self::default(), false);
        for element in iter_elements(json) {
            if JsonType::from_json_text(element) != JsonType::Object {
                let (index, type_name) =
                    (table.total_row_count, JsonType::from_json_text(element).name());
                return Err(format!("an array whose element {index} is a JSON {type_name}"));
            }
            table.total_row_count += 1;
            is_full = is_full || !table.try_add_row(element, max_length);
        }
        Ok(table)
    }

    pub fn count_rows(&self) -> usize {
        self.rows.len()
    }

    /// Adds `object` as a row. Returns false if the table would exceed `max_length`, after which no
    /// row may be added.
    fn try_add_row(&mut self, object: &'a str, max_length: usize) -> bool {
        let (column_count, had_escaped_formula) = (self.header.len(), self.has_escaped_formula);
        let mut row = Vec::new();
        for (key, value) in iter_members(object) {
            let key = decode_string(key);
            let column = *self.column_index_by_key.entry(key.clone()).or_insert(self.header.len());
            if column == self.header.len() {
                let name = self.encode_text(key);
                self.total_cell_length += name.chars().count();
                self.header.push(name);
            }
            let cell = match JsonType::from_json_text(value) {
                JsonType::Null => "".into(),
                JsonType::String => self.encode_text(decode_string(value)),
                _ => quote_cell(value.into()),
            };
            self.total_cell_length += cell.chars().count();
            row.push((column, cell));
        }
        let delimiter_count = (self.rows.len() + 2) * self.header.len().max(1);
        if self.total_cell_length + delimiter_count > max_length {
            self.header.truncate(column_count);
            self.has_escaped_formula = had_escaped_formula;
            return false;
        }
        self.rows.push(row);
        true
    }

    fn encode_text(&mut self, text: Cow<'a, str>) -> Cow<'a, str> {
        if !is_formula(&text) {
            return quote_cell(text);
        }
        self.has_escaped_formula = true;
        quote_cell(format!("'{text}").into())
    }

    pub fn to_text(&self) -> String {
        let mut lines = vec![self.header.join(",")];
        for row in &self.rows {
            let mut cells = vec![""; self.header.len()];
            row.iter().for_each(|(column, cell)| cells[*column] = cell);
            // A row with one empty cell is written as `""`, because CSV parsers skip blank lines.
            lines.push(if cells == [""] { "\"\"".to_owned() } else { cells.join(",") });
        }
        lines.join("\n")
    }
}

/// Returns whether a spreadsheet would evaluate `text` as a formula. Signed numbers and phone
/// numbers are excluded, because they call no function.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start();
    let is_numeric = text.chars().all(|character| "0123456789+-.,() ".contains(character));
    text.starts_with(['=', '@', '+', '-']) && !is_numeric
}

/// Quotes `text` if necessary. An empty string is quoted to distinguish it from null.
fn quote_cell(text: Cow<'_, str>) -> Cow<'_, str> {
    let has_padding = text.trim().len() < text.len();
    if text.is_empty() || has_padding || text.contains([',', '"', '\n', '\r', ';', '\t']) {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}
