//! Replaces `:name` parameters with a database's placeholders, and expands lists in `IN (…)`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Dialect, Parameter, ParameterUsage, Query};
use crate::runtime::{CallError, Json};

/// SQLite's limit on placeholders, which is the lowest among the databases.
const MAX_PLACEHOLDERS: usize = 32_766;

/// A value that needs a placeholder.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub parameter: &'a Parameter,
    pub value: &'a Json,
    /// Whether `value` is one element of a list that was expanded in `IN (…)`.
    pub is_list_element: bool,
}

impl<'a> Query<'a> {
    /// Whether the rendered SQL depends on the length of a list.
    pub fn has_expanded_list(&self) -> bool {
        let mut pairs = self.statement.parameters.iter().zip(&self.values);
        pairs.any(|(parameter, value)| {
            value.is_array() && matches!(parameter.usage, ParameterUsage::InListItem(_))
        })
    }

    /// Returns the SQL. `write_placeholder` appends each argument's placeholder, in text order.
    pub fn render_sql(
        &self,
        mut write_placeholder: impl FnMut(&mut String, Argument<'a>),
    ) -> Result<String, CallError> {
        let text = &*self.statement.text;
        let (mut sql, mut copied_end_offset) = (String::with_capacity(text.len()), 0);
        // Set while every item of an `IN` has been an empty list: the operator's offset in `sql`,
        // and the end offset of those lists in `text`.
        let mut empty_prefix: Option<(usize, usize)> = None;
        let mut placeholder_count = self.values.len();
        for (parameter, &value) in self.statement.parameters.iter().zip(&self.values) {
            let (ParameterUsage::InListItem(item), Json::Array(elements)) =
                (&parameter.usage, value)
            else {
                sql += &text[copied_end_offset..parameter.range.start];
                write_placeholder(&mut sql, Argument { parameter, value, is_list_element: false });
                copied_end_offset = parameter.range.end;
                continue;
            };
            placeholder_count = placeholder_count + elements.len() - 1;
            validate_list(parameter, elements, placeholder_count)?;
            if !elements.is_empty() {
                sql += &text[copied_end_offset..parameter.range.start];
                for (index, value) in elements.iter().enumerate() {
                    sql += if index == 0 { "" } else { "," };
                    let argument = Argument { parameter, value, is_list_element: true };
                    write_placeholder(&mut sql, argument);
                }
                copied_end_offset = parameter.range.end;
                continue;
            }
            // An empty list is removed with one adjacent comma.
            let (start_offset, end_offset) = (item.delimited_range.start, item.delimited_range.end);
            let operator_offset = if text[start_offset..].starts_with('(') {
                let offset = sql.len() + item.operator_start - copied_end_offset;
                sql += &text[copied_end_offset..=start_offset];
                Some(offset)
            } else {
                empty_prefix.filter(|prefix| prefix.1 == start_offset + 1).map(|prefix| prefix.0)
            };
            if let Some(offset) = operator_offset {
                (empty_prefix, copied_end_offset) = (Some((offset, end_offset)), end_offset);
                if text[..end_offset].ends_with(')') {
                    sql.truncate(offset);
                    sql += get_empty_in_predicate(self.statement.dialect, item.is_negated);
                }
            } else {
                sql += &text[copied_end_offset..start_offset];
                copied_end_offset = parameter.range.end;
            }
        }
        Ok(sql + &text[copied_end_offset..])
    }
}

fn validate_list(
    Parameter { name, .. }: &Parameter,
    elements: &[Json],
    placeholder_count: usize,
) -> Result<(), CallError> {
    if placeholder_count > MAX_PLACEHOLDERS {
        return Err(CallError::input(format!(
            "Nothing was run: `:{name}` has {} elements, and a statement can bind at most {MAX_PLACEHOLDERS} values.",
            elements.len()
        )));
    }
    match elements.iter().position(|element| element.is_array() || element.is_object()) {
        Some(index) => Err(CallError::input(format!(
            "Nothing was run: element {index} of `:{name}` is a list or an object; `IN` expects scalars."
        ))),
        None => Ok(()),
    }
}

fn get_empty_in_predicate(dialect: Dialect, is_negated: bool) -> &'static str {
    match (dialect, is_negated) {
        (Dialect::Sqlite, false) => "IN ()",
        (Dialect::Sqlite, true) => "NOT IN ()",
        (Dialect::Postgres, false) => " = ANY('{}')",
        (Dialect::Postgres, true) => " <> ALL('{}')",
        (Dialect::Mysql, false) => "IN (SELECT NULL FROM DUAL WHERE FALSE)",
        (Dialect::Mysql, true) => "NOT IN (SELECT NULL FROM DUAL WHERE FALSE)",
    }
}

impl Argument<'_> {
    /// Returns whether the value is a list or object used as a comparison operand, which can never
    /// equal a scalar.
    pub fn is_compared_collection(&self) -> bool {
        self.parameter.is_compared && (self.value.is_array() || self.value.is_object())
    }

    pub fn build_comparison_error(&self, dialect: Dialect) -> CallError {
        let name = &self.parameter.name;
        let type_description = if self.value.is_array() { "a list" } else { "an object" };
        let json_expression = match dialect {
            Dialect::Sqlite => format!("json(:{name})"),
            Dialect::Postgres => format!(":{name}::jsonb"),
            Dialect::Mysql => format!("JSON_EXTRACT(:{name}, '$')"),
        };
        CallError::input(format!(
            "Nothing was run: `:{name}` is {type_description}, but the statement compares it with a scalar. Pass a scalar. In SQL, `IN (:{name})` matches a list's elements and `{json_expression}` compares JSON."
        ))
    }
}

/// Returns the media type and the bytes of a base64 `data:` URL.
pub fn decode_data_url(text: &str) -> Option<(&str, Vec<u8>)> {
    let (media_type, payload) = text.strip_prefix("data:")?.split_once(";base64,")?;
    Some((media_type, BASE64_STANDARD.decode(payload).ok()?))
}
