//! Truthiness, equality and ordering of values in JSON text.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::super::json::number;
use super::super::json::text::{
    JsonType, decode_string, is_empty_container, iter_elements, iter_members,
};

const MAX_COMPARISON_DEPTH: usize = 128;

pub fn is_truthy(value: &str) -> bool {
    match JsonType::from_json_text(value) {
        JsonType::Array | JsonType::Object => !is_empty_container(value),
        _ => !matches!(value, "null" | "false" | "\"\""),
    }
}

/// Orders two numbers by value, or two strings by code point.
pub fn compare_values(left: &str, right: &str) -> Result<Ordering, String> {
    match (JsonType::from_json_text(left), JsonType::from_json_text(right)) {
        (JsonType::Number, JsonType::Number) => Ok(number::compare_numbers(left, right)),
        (JsonType::String, JsonType::String) => Ok(decode_string(left).cmp(&decode_string(right))),
        (left_type, right_type) => Err(format!(
            "cannot order {} and {}; expected two numbers or two strings",
            left_type.name(),
            right_type.name()
        )),
    }
}

pub fn are_equal(left: &str, right: &str) -> Result<bool, String> {
    are_equal_at_depth(left, right, 0)
}

fn are_equal_at_depth(left: &str, right: &str, depth: usize) -> Result<bool, String> {
    if left == right || JsonType::from_json_text(left) != JsonType::from_json_text(right) {
        return Ok(left == right);
    }
    if depth > MAX_COMPARISON_DEPTH {
        return Err(format!(
            "cannot compare values whose nesting depth exceeds the limit of {MAX_COMPARISON_DEPTH}"
        ));
    }
    let are_all_equal = |pairs: &mut dyn Iterator<Item = (&str, Option<&str>)>| {
        for pair in pairs {
            let (left, Some(right)) = pair else { return Ok(false) };
            if !are_equal_at_depth(left, right, depth + 1)? {
                return Ok(false);
            }
        }
        Ok::<_, String>(true)
    };
    Ok(match JsonType::from_json_text(left) {
        JsonType::Null | JsonType::Boolean => false,
        JsonType::Number | JsonType::String => compare_values(left, right)?.is_eq(),
        JsonType::Array => {
            let mut right_elements = iter_elements(right);
            are_all_equal(&mut iter_elements(left).map(|element| (element, right_elements.next())))?
                && right_elements.next().is_none()
        }
        JsonType::Object => {
            let [left, right] = [left, right].map(|object| -> HashMap<_, _> {
                iter_members(object).map(|(key, value)| (decode_string(key), value)).collect()
            });
            left.len() == right.len()
                && are_all_equal(
                    &mut left.iter().map(|(key, value)| (*value, right.get(key).copied())),
                )?
        }
    })
}
