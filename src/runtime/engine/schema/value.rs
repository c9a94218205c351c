//! JSON Schema's value semantics, in which 1 and 1.0 are equal.

use std::cmp::Ordering;

use serde_json::Number;

use super::decimal::Decimal;
use crate::runtime::Json;

/// Selects which numbers satisfy `type: integer`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerMode {
    /// Any number with a zero fraction, such as 5.0, as the standard specifies.
    ZeroFraction,
    /// Only numbers written without a fraction or exponent, as most APIs require.
    DigitsOnly,
}

pub fn has_type(value: &Json, type_name: &str, integer_mode: IntegerMode) -> bool {
    match value {
        Json::Null => type_name == "null",
        Json::Bool(_) => type_name == "boolean",
        Json::String(_) => type_name == "string",
        Json::Array(_) => type_name == "array",
        Json::Object(_) => type_name == "object",
        Json::Number(number) => {
            type_name == "number"
                || (type_name == "integer"
                    && (is_integer_literal(number)
                        || (integer_mode == IntegerMode::ZeroFraction
                            && Decimal::new(number).is_integer())))
        }
    }
}

/// Compares two numbers exactly.
pub fn compare_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    match left.as_i128().zip(right.as_i128()) {
        Some((left, right)) => Some(left.cmp(&right)),
        None => Some(
            to_f64(left)
                .partial_cmp(&to_f64(right))?
                .then_with(|| Decimal::new(left).compare_value(&Decimal::new(right))),
        ),
    }
}

pub fn is_multiple(value: &Number, divisor: &Number) -> bool {
    if let Some((value, divisor)) = value.as_i128().zip(divisor.as_i128()) {
        return value.checked_rem(divisor).is_none_or(|remainder| remainder == 0);
    }
    // Compares with a tolerance: 19.99 is a multiple of 0.01, although neither is exact in binary
    // floating point.
    let quotient = to_f64(value) / to_f64(divisor);
    (quotient - quotient.round()).abs() <= quotient.abs() * 4.0 * f64::EPSILON
}

pub fn are_equal(left: &Json, right: &Json) -> bool {
    left == right
        || (!left.is_string()
            && !right.is_string()
            && to_canonical_string(left) == to_canonical_string(right))
}

/// Returns a string that is identical for equal values.
pub fn to_canonical_string(value: &Json) -> String {
    match value {
        Json::Number(number) => Decimal::new(number).to_canonical_string(),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(to_canonical_string).collect::<Vec<_>>().join(","))
        }
        Json::Object(fields) => {
            let mut fields: Vec<_> = fields
                .iter()
                .map(|(name, field)| format!("{name:?}:{}", to_canonical_string(field)))
                .collect();
            fields.sort();
            format!("{{{}}}", fields.join(","))
        }
        scalar => scalar.to_string(),
    }
}

/// Describes `value` briefly for an error message.
pub fn describe_value(value: &Json) -> String {
    match value {
        Json::Array(_) => "a list".to_owned(),
        Json::Object(_) => "an object".to_owned(),
        Json::String(text) => Json::from(truncate_text(text)).to_string(),
        scalar => truncate_text(&scalar.to_string()),
    }
}

/// Truncates `text` for an error message.
pub fn truncate_text(text: &str) -> String {
    crate::runtime::truncate_with_ellipsis(text, 400)
}

fn is_integer_literal(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

fn to_f64(number: &Number) -> f64 {
    number.as_str().parse().unwrap_or(f64::NAN)
}
