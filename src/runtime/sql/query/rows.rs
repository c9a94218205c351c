//! Serializes rows directly to JSON text, up to a call's limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;

use crate::runtime::{ActionOutput, CallError, Json, JsonObject, Limits, OutputValue};

/// The media type in the `data:` URL of a binary value.
pub const BYTES_MEDIA_TYPE: &str = "application/octet-stream";
pub const MAX_WARNINGS: usize = 10;

pub struct RowBuffer {
    json: Vec<u8>,
    /// Each column's name, as the `"name":` that precedes its values.
    keys: Vec<Vec<u8>>,
    row_count: usize,
    limits: Limits,
    /// The limit that was reached, such as `1000 rows`.
    reached_limit: Option<String>,
    has_invalid_utf8: bool,
    warnings: Vec<String>,
    insert_id: Option<u64>,
}

/// A column of a prepared statement.
pub struct ResultColumn {
    pub name: String,
    /// The JSON Schema `type` of the column's non-null values, if they all have the same type.
    pub json_type: Option<&'static str>,
}

/// The writer of one column value.
pub struct CellWriter<'a> {
    json: &'a mut Vec<u8>,
    has_invalid_utf8: &'a mut bool,
}

impl RowBuffer {
    pub fn new(limits: Limits) -> Self {
        let mut json = Vec::with_capacity(1024);
        json.push(b'[');
        Self {
            json,
            keys: Vec::new(),
            row_count: 0,
            limits,
            reached_limit: None,
            has_invalid_utf8: false,
            warnings: Vec::new(),
            insert_id: None,
        }
    }

    pub fn set_columns(&mut self, names: &[&str]) {
        let keys = deduplicate_names(names).map(|name| {
            let mut key = Vec::with_capacity(name.len() + 3);
            append_json(&mut key, &name);
            key.push(b':');
            key
        });
        self.keys = keys.collect();
    }

    pub fn is_full(&self) -> bool {
        self.reached_limit.is_some()
    }

    /// Adds a row unless a limit is reached. `write_cell` is called with each column's index.
    pub fn push_row(&mut self, mut write_cell: impl FnMut(usize, CellWriter<'_>)) {
        if self.is_full() {
            return;
        }
        if self.row_count == self.limits.max_rows() {
            self.reached_limit = Some(format!("{} rows", self.row_count));
            return;
        }
        let row_start = self.json.len();
        self.json.extend_from_slice(if self.row_count == 0 { b"{" } else { b",{" });
        for (column, key) in self.keys.iter().enumerate() {
            if column > 0 {
                self.json.push(b',');
            }
            self.json.extend_from_slice(key);
            write_cell(
                column,
                CellWriter { json: &mut self.json, has_invalid_utf8: &mut self.has_invalid_utf8 },
            );
            if self.json.len() > self.limits.max_read_bytes() {
                self.json.truncate(row_start);
                return self.mark_byte_limit_reached();
            }
        }
        self.json.push(b'}');
        self.row_count += 1;
    }

    pub fn add_warning(&mut self, warning: String) {
        match self.warnings.len() {
            ..MAX_WARNINGS => self.warnings.push(warning),
            MAX_WARNINGS => self.warnings.push("Further warnings are omitted.".to_owned()),
            _ => {}
        }
    }

    /// Sets the generated key of a write, for a database without `RETURNING`.
    pub fn set_insert_id(&mut self, insert_id: Option<u64>) {
        self.insert_id = insert_id;
    }

    /// Records that the next row would exceed `read_bytes`.
    pub fn mark_byte_limit_reached(&mut self) {
        self.reached_limit.get_or_insert_with(|| format!("{} bytes", self.limits.max_read_bytes()));
    }

    /// Builds the action output. `affected_row_count` is the number of rows that a write changed,
    /// or `None` for a read.
    pub fn into_output(
        mut self,
        affected_row_count: Option<u64>,
    ) -> Result<ActionOutput, CallError> {
        if let (Some(affected_row_count), true) = (affected_row_count, self.keys.is_empty()) {
            let mut summary = json!({"rows_affected": affected_row_count});
            if let Some(insert_id) = self.insert_id {
                summary["last_insert_id"] = insert_id.into();
            }
            return Ok(ActionOutput { notices: self.warnings, ..summary.into() });
        }
        let notice = match (self.reached_limit, affected_row_count, self.row_count) {
            (None, ..) => None,
            (Some(limit), None, 0) => {
                return Err(CallError::upstream(format!(
                    "The first row alone exceeds the limit of {limit}. Select fewer columns, or a substring of a long value."
                )));
            }
            (Some(limit), None, row_count) => Some(format!(
                "The query has more rows: it was stopped after the first {row_count}, at the limit of {limit}. Filter, aggregate or paginate to read the remaining rows."
            )),
            (Some(limit), Some(affected_row_count), row_count) => Some(format!(
                "The statement completed and affected {affected_row_count} rows. Only the first {row_count} are shown, at the limit of {limit}."
            )),
        };
        self.json.push(b']');
        let json = String::from_utf8(self.json).map_err(|_| {
            CallError::upstream("The database sent a string that is not valid UTF-8.")
        })?;
        let mut notices = self.warnings;
        notices.extend(notice);
        if self.has_invalid_utf8 {
            notices.push(
                "A column value is not valid UTF-8; its invalid bytes are shown as U+FFFD."
                    .to_owned(),
            );
        }
        Ok(ActionOutput { notices, ..OutputValue::JsonText(json.into()).into() })
    }
}

impl CellWriter<'_> {
    /// Appends text that is already JSON, such as `null` or a number's digits.
    pub fn write_raw(&mut self, json: &[u8]) {
        self.json.extend_from_slice(json);
    }

    pub fn write_value(&mut self, value: &(impl Serialize + ?Sized)) {
        append_json(self.json, value);
    }

    pub fn write_utf8(&mut self, bytes: &[u8]) {
        // Fast path for printable ASCII. The check does not short-circuit, so that it is
        // vectorized.
        let needs_escape =
            |byte: &u8| !(b' '..=b'~').contains(byte) | (*byte == b'"') | (*byte == b'\\');
        if bytes.iter().fold(false, |has_escape, byte| has_escape | needs_escape(byte)) {
            let text = self.decode_utf8(bytes);
            return self.write_value(&*text);
        }
        self.json.push(b'"');
        self.json.extend_from_slice(bytes);
        self.json.push(b'"');
    }

    /// Appends a stored JSON document, or a string if `bytes` is not valid JSON.
    pub fn write_json(&mut self, bytes: &[u8]) {
        let value = OutputValue::from_json_or_text(self.decode_utf8(bytes).into_owned());
        self.write_raw(value.into_json_text().as_bytes());
    }

    /// Appends a `data:` URL, which is the runtime's JSON representation of bytes.
    pub fn write_bytes(&mut self, bytes: &[u8]) {
        let payload = BASE64_STANDARD.encode(bytes);
        for fragment in ["\"data:", BYTES_MEDIA_TYPE, ";base64,", &payload, "\""] {
            self.write_raw(fragment.as_bytes());
        }
    }

    fn decode_utf8<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(bytes);
        *self.has_invalid_utf8 |= matches!(text, Cow::Owned(_));
        text
    }
}

/// Returns the JSON Schema of the result of [`RowBuffer::into_output`] for `columns`.
pub fn build_result_schema(columns: &[ResultColumn], is_write: bool) -> Json {
    if is_write && columns.is_empty() {
        return json!({"properties": {"rows_affected": {"type": "integer"}, "last_insert_id": {"type": "integer"}}});
    }
    let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
    let schemas = columns
        .iter()
        .map(|column| column.json_type.map_or(json!({}), |name| json!({"type": [name, "null"]})));
    let properties: JsonObject =
        deduplicate_names(&names).map(Cow::into_owned).zip(schemas).collect();
    json!({"items": {"properties": properties}})
}

/// Appends `_2`, `_3` and so on to duplicate `names`, so that every column has a unique key.
fn deduplicate_names<'a>(names: &[&'a str]) -> impl Iterator<Item = Cow<'a, str>> {
    let original_names: HashSet<&str> = names.iter().copied().collect();
    let mut last_suffixes = HashMap::new();
    names.iter().map(move |&name| {
        let suffix =
            last_suffixes.entry(name).and_modify(|last_suffix| *last_suffix += 1).or_insert(1);
        if *suffix == 1 {
            return name.into();
        }
        while original_names.contains(&*format!("{name}_{suffix}")) {
            *suffix += 1;
        }
        format!("{name}_{suffix}").into()
    })
}

fn append_json(output: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(output, value)
        .expect("serializing a string or a number to a buffer cannot fail");
}
