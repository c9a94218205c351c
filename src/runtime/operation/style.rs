//! OpenAPI's serialization styles for arrays and objects.

use std::borrow::Cow;

use crate::runtime::manifest::Style;
use crate::runtime::{Json, as_list, to_plain_text};

/// A name and the items that are joined to form its value, before percent-encoding.
pub(super) type ParameterPair<'a> = (Cow<'a, str>, Vec<Cow<'a, str>>);

impl Style {
    /// Returns the separator between the items of one value.
    pub(super) fn delimiter(self) -> &'static str {
        match self {
            Self::Spaces => " ",
            Self::Pipes => "|",
            Self::Tabs => "\t",
            _ => ",",
        }
    }

    /// Null, an empty array and an empty object produce no pair, as in RFC 6570.
    pub(super) fn serialize_pairs<'a>(
        self,
        name: &'a str,
        value: &'a Json,
        explode: bool,
    ) -> Vec<ParameterPair<'a>> {
        let to_pair =
            |name: &'a str, value: &'a Json| (Cow::from(name), vec![to_plain_text(value)]);
        let mut pairs = Vec::new();
        match (self, value) {
            (_, Json::Null) => {}
            (Self::Json, _) => pairs.push((name.into(), vec![value.to_string().into()])),
            (Self::DeepObject, _) => push_nested_pairs(name.to_owned(), value, &mut pairs),
            (_, Json::Array(_)) if explode => {
                pairs.extend(iter_items(value).map(|item| to_pair(name, item)))
            }
            (_, Json::Array(_)) => {
                pairs.push((name.into(), iter_items(value).map(to_plain_text).collect()))
            }
            (Self::Repeated, _) => pairs.push(to_pair(name, value)),
            (_, Json::Object(fields)) if explode => {
                for (key, field) in fields {
                    match field {
                        Json::Object(_) => push_nested_pairs(key.clone(), field, &mut pairs),
                        _ => pairs.extend(iter_items(field).map(|item| to_pair(key, item))),
                    }
                }
            }
            (_, Json::Object(fields)) => {
                let non_null_fields = fields.iter().filter(|(_, field)| !field.is_null());
                let flattened_items =
                    non_null_fields.flat_map(|(key, field)| [key.into(), to_plain_text(field)]);
                pairs.push((name.into(), flattened_items.collect()));
            }
            _ => pairs.push(to_pair(name, value)),
        }
        pairs.retain(|(_, items)| !items.is_empty());
        pairs
    }
}

/// Iterates over the non-null items of an array, or over a single non-null value.
pub(super) fn iter_items(value: &Json) -> impl Iterator<Item = &Json> {
    as_list(value).iter().filter(|item| !item.is_null())
}

/// Serializes nested values with the bracket syntax of Stripe, PHP and `qs`, because OpenAPI leaves
/// nesting undefined.
fn push_nested_pairs<'a>(name: String, value: &'a Json, pairs: &mut Vec<ParameterPair<'a>>) {
    let base_name = name.trim_end_matches("[]");
    match value {
        Json::Null => {}
        Json::Array(_) => {
            for (index, item) in iter_items(value).enumerate() {
                let repeats_name = name.ends_with("[]") && !item.is_object() && !item.is_array();
                push_nested_pairs(
                    if repeats_name { name.clone() } else { format!("{base_name}[{index}]") },
                    item,
                    pairs,
                );
            }
        }
        Json::Object(fields) => {
            fields.iter().for_each(|(key, field)| {
                push_nested_pairs(format!("{base_name}[{key}]"), field, pairs)
            });
        }
        scalar => pairs.push((name.into(), vec![to_plain_text(scalar)])),
    }
}
