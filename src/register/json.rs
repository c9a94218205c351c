//! Edits JSON with comments in place.

use std::fmt;

use anyhow::{Result, anyhow, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};

use super::ConfigDocument;
use crate::runtime::{Json, replace_lone_surrogates};

/// Parser options for the most lenient JSON syntax that any client accepts.
const PARSE_OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub struct JsoncDocument {
    root: CstRootNode,
    /// Replaces the `\u` of each unpaired surrogate escape, which is valid JSON that the parser
    /// rejects.
    escape_placeholder: String,
}

impl JsoncDocument {
    pub fn parse(text: &str) -> Result<Self> {
        let unused_character =
            ('\u{e000}'..=char::MAX).find(|character| !text.contains(*character));
        let escape_placeholder = String::from_iter([unused_character.unwrap_or(char::MAX); 2]);
        let text = mask_lone_surrogates(text, &escape_placeholder);
        // The error omits the source line, which may contain a secret.
        let root = CstRootNode::parse(&text, &PARSE_OPTIONS).map_err(|error| {
            let (line, column) = (error.line_display(), error.column_display());
            anyhow!("line {line}, column {column} is not valid JSON: {}", error.kind())
        })?;
        if root.value().is_some() && root.object_value().is_none() {
            bail!("expected a JSON object at the top level");
        }
        Ok(Self { root, escape_placeholder })
    }
}

impl ConfigDocument for JsoncDocument {
    fn get(&self, keys: &[String]) -> Result<Option<Json>> {
        let mut node = self.root.value();
        for (depth, key) in keys.iter().enumerate() {
            let Some(existing_node) = node.filter(|node| node.as_null_keyword().is_none()) else {
                return Ok(None);
            };
            let Some(object) = existing_node.as_object() else {
                bail!("\"{}\" must be an object", keys[..depth].join("."));
            };
            node = find_properties(&object, key).pop().and_then(|property| property.value());
        }
        Ok(node.and_then(|node| node.to_serde_value()))
    }

    fn set(&mut self, keys: &[String], value: Option<&Json>) {
        let Some((last_key, parent_keys)) = keys.split_last() else { return };
        let mut object = self.root.object_value_or_set();
        for key in parent_keys {
            let property = find_properties(&object, key).pop();
            let property = property.unwrap_or_else(|| object.append(key, CstInputValue::Null));
            object = property.object_value_or_set();
        }
        let properties = find_properties(&object, last_key);
        match (value, properties.last()) {
            (Some(value), Some(property)) => property.set_value(to_cst_value(value)),
            (Some(value), None) => drop(object.append(last_key, to_cst_value(value))),
            (None, _) => properties.into_iter().for_each(CstObjectProp::remove),
        }
    }
}

impl fmt::Display for JsoncDocument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.root.to_string().replace(&self.escape_placeholder, r"\u"))
    }
}

fn mask_lone_surrogates(text: &str, placeholder: &str) -> String {
    let replaced_bytes = replace_lone_surrogates(text.as_bytes());
    let (mut masked_text, mut copied_length) = (String::new(), 0);
    for (offset, escape_prefix) in text.match_indices(r"\u") {
        // A replaced escape has the same length as the original, and a different first hex digit.
        let digit_offset = offset + escape_prefix.len();
        if replaced_bytes.get(digit_offset) != text.as_bytes().get(digit_offset) {
            masked_text.extend([&text[copied_length..offset], placeholder]);
            copied_length = digit_offset;
        }
    }
    masked_text + &text[copied_length..]
}

/// Finds every property named `key`. If there are duplicates, clients use the last.
fn find_properties(object: &CstObject, key: &str) -> Vec<CstObjectProp> {
    let mut properties = object.properties();
    properties.retain(|property| property.decoded_name().as_deref() == Some(key));
    properties
}

fn to_cst_value(value: &Json) -> CstInputValue {
    match value {
        Json::Null => CstInputValue::Null,
        Json::Bool(boolean) => (*boolean).into(),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(text) => text.into(),
        Json::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Json::Object(object) => CstInputValue::Object(
            object.iter().map(|(key, value)| (key.clone(), to_cst_value(value))).collect(),
        ),
    }
}
