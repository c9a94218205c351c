//! Converts `:name` to `$1`, and JSON to values that behave as the equivalent literals.

use std::collections::HashMap;
use std::fmt::Write;

use postgres_protocol::Oid;

use super::{catalog::TypeCatalog, values::oid};
use crate::runtime::sql::query::{Argument, Dialect, ParameterUsage, Query, decode_data_url};
use crate::runtime::{CallError, Json, to_plain_text};

/// Functions whose arguments have the pseudo-type `"any"`, from which the server infers no type.
const UNTYPED_FUNCTIONS: &[&str] = &[
    "concat",
    "concat_ws",
    "format",
    "json_build_array",
    "json_build_object",
    "jsonb_build_array",
    "jsonb_build_object",
    "num_nonnulls",
    "num_nulls",
];

/// A parameter's declared type, and its value in text format or NULL.
pub type EncodedValue = (Oid, Option<String>);

/// How the occurrences of one parameter are numbered when the server infers its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlaceholderNumbering {
    /// Each occurrence has its own type, as a literal does.
    PerOccurrence,
    /// One occurrence determines the type of all occurrences, as `cardinality(:ids)` requires.
    PerName,
}

pub struct NumberedQuery<'a> {
    pub sql: String,
    /// The arguments in placeholder order, each with its declared type.
    pub arguments: Vec<(Oid, Argument<'a>)>,
}

impl<'a> NumberedQuery<'a> {
    pub fn new(query: &Query<'a>, numbering: PlaceholderNumbering) -> Result<Self, CallError> {
        let (mut placeholder_numbers, mut arguments) = (HashMap::new(), Vec::new());
        let sql = query.render_sql(|sql, argument| {
            let parameter = argument.parameter;
            let type_oid = get_declared_type(argument, query.is_real_parameter(parameter));
            // `GROUP BY` matches a select-list expression only if both use the same placeholder
            // numbers.
            let is_shared = type_oid != oid::UNSPECIFIED
                || numbering == PlaceholderNumbering::PerName
                || (query.statement.has_grouping && !parameter.is_in_where_clause);
            let mut add_argument = || {
                arguments.push((type_oid, argument));
                arguments.len()
            };
            let placeholder_number = if is_shared {
                // The pointer to the value distinguishes the elements of a list.
                let key = (&parameter.name, type_oid, std::ptr::from_ref(argument.value));
                *placeholder_numbers.entry(key).or_insert_with(add_argument)
            } else {
                add_argument()
            };
            // Directly after an identifier, `$` would be lexed as part of that identifier.
            let separator = if sql.ends_with(char::is_alphanumeric) { " " } else { "" };
            write!(sql, "{separator}${placeholder_number}")
                .expect("writing to a string cannot fail");
        })?;
        Ok(Self { sql, arguments })
    }

    /// Whether the encoding of a value depends on the type that the server infers for it.
    pub fn needs_inferred_types(&self) -> bool {
        self.arguments.iter().any(|(type_oid, argument)| {
            *type_oid == oid::UNSPECIFIED
                && (argument.value.is_array()
                    || argument.is_compared_collection()
                    || argument.value.as_str().is_some_and(|text| text.starts_with("data:")))
        })
    }

    /// Encodes the arguments in text format. `inferred_types` is empty unless
    /// [`Self::needs_inferred_types`] is true.
    pub fn encode_values(
        &self,
        inferred_types: &[Oid],
        catalog: &TypeCatalog,
    ) -> Result<Vec<EncodedValue>, CallError> {
        let arguments = self.arguments.iter().enumerate();
        arguments
            .map(|(index, &(declared_type, argument))| {
                let type_oid = inferred_types.get(index).map(|oid| catalog.get_base_type(*oid));
                Ok((
                    declared_type,
                    encode_value(argument, type_oid.unwrap_or(declared_type), catalog)?,
                ))
            })
            .collect()
    }
}

fn get_declared_type(argument: Argument<'_>, is_real: bool) -> Oid {
    let is_untyped_argument = matches!(
        &argument.parameter.usage,
        ParameterUsage::Argument(function) if UNTYPED_FUNCTIONS.contains(&function.as_str())
    );
    match (argument.value, argument.value.as_i64().filter(|_| !is_real)) {
        _ if matches!(argument.parameter.usage, ParameterUsage::NullTest) => oid::TEXT,
        (Json::Bool(_), _) => oid::BOOL,
        (_, Some(integer)) if i32::try_from(integer).is_ok() => oid::INT4,
        (_, Some(_)) => oid::INT8,
        (Json::Number(_), _) => oid::NUMERIC,
        (Json::Array(_) | Json::Object(_), _) if is_untyped_argument => oid::JSON,
        _ if is_untyped_argument => oid::TEXT,
        _ => oid::UNSPECIFIED,
    }
}

fn encode_value(
    argument: Argument<'_>,
    type_oid: Oid,
    catalog: &TypeCatalog,
) -> Result<Option<String>, CallError> {
    // For any other scalar type, the server itself rejects a list or object encoded as JSON text.
    let accepts_any_text = type_oid == oid::BYTEA || catalog.is_string_type(type_oid);
    if accepts_any_text && argument.is_compared_collection() {
        return Err(argument.build_comparison_error(Dialect::Postgres));
    }
    let text = match (argument.value, catalog.get_element_type(type_oid)) {
        (Json::Null, _) => return Ok(None),
        (Json::Array(_), Some(element_type)) => encode_array(argument.value, element_type),
        (value, _) => encode_scalar(value, type_oid),
    };
    text.map(Some).ok_or_else(|| {
        CallError::input(format!(
            "Nothing was run: `:{}` is bound as `bytea`, but its `data:` URL is not valid base64.",
            argument.parameter.name
        ))
    })
}

/// Encodes `value` in text format. Returns `None` for a `bytea` value that is a malformed `data:`
/// URL.
fn encode_scalar(value: &Json, type_oid: Oid) -> Option<String> {
    let text = to_plain_text(value);
    if type_oid != oid::BYTEA || !text.starts_with("data:") {
        return Some(text.into_owned());
    }
    let nibbles = decode_data_url(&text)?.1.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits = nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16));
    Some(r"\x".chars().chain(digits).collect())
}

fn encode_array(value: &Json, element_type: Oid) -> Option<String> {
    Some(match value {
        Json::Null => "NULL".to_owned(),
        Json::Array(elements) => {
            let elements = elements.iter().map(|element| encode_array(element, element_type));
            format!("{{{}}}", elements.collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => {
            let text = encode_scalar(value, element_type)?;
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
        }
    })
}
