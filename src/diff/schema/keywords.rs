//! Compares keywords without subschemas: types, enums, bounds and defaults.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet};

use super::flatten::{FlattenedSchema, describe_types, get_json_type};
use super::{ChangeEffect, SchemaComparer, SchemaRole};
use crate::diff::{format_code_list, format_code_span};
use crate::runtime::Json;

/// Each entry is the type that a bound applies to, the bound's keyword, and its exclusive keyword.
const BOUNDS: [(&str, &str, Option<&str>); 8] = [
    ("integer", "minimum", Some("exclusiveMinimum")),
    ("integer", "maximum", Some("exclusiveMaximum")),
    ("string", "minLength", None),
    ("string", "maxLength", None),
    ("array", "minItems", None),
    ("array", "maxItems", None),
    ("object", "minProperties", None),
    ("object", "maxProperties", None),
];

/// Keywords that are only reported as added, removed or changed.
pub const OPAQUE_KEYWORDS: [&str; 18] = [
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "prefixItems",
    "contains",
    "minContains",
    "maxContains",
    "unevaluatedItems",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedProperties",
    "not",
    "if",
    "then",
    "else",
];

impl SchemaComparer<'_> {
    pub(super) fn compare_types(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        let (old_types, new_types) = (old_schema.collect_types(), new_schema.collect_types());
        // If both schemas have an `enum`, their values are compared instead of their types.
        if old_types == new_types
            || old_schema.get("enum").is_some() && new_schema.get("enum").is_some()
        {
            return;
        }
        let effect = match (old_types.is_subset(&new_types), new_types.is_subset(&old_types)) {
            (true, _) => ChangeEffect::Widens,
            (_, true) => ChangeEffect::Narrows,
            _ => ChangeEffect::NarrowsAndWidens,
        };
        let (old_types, new_types) = (describe_types(&old_types), describe_types(&new_types));
        self.record_change(path, effect, format!("changed type from {old_types} to {new_types}"));
    }

    pub(super) fn compare_annotations(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        // Changing an input's default changes the behavior of calls that omit the argument.
        let effect = if self.role == SchemaRole::Input {
            ChangeEffect::NarrowsAndWidens
        } else {
            ChangeEffect::Neutral
        };
        match (old_schema.get("default"), new_schema.get("default")) {
            (Some(old_default), Some(new_default))
                if to_canonical_json(old_default) != to_canonical_json(new_default) =>
            {
                self.record_change(
                    path,
                    effect,
                    format!(
                        "changed default from {} to {}",
                        format_code_span(old_default),
                        format_code_span(new_default)
                    ),
                );
            }
            (Some(old_default), None) => self.record_change(
                path,
                effect,
                format!("no longer defaults to {}", format_code_span(old_default)),
            ),
            (None, Some(new_default)) => {
                self.record_change(
                    path,
                    ChangeEffect::Neutral,
                    format!("now defaults to {}", format_code_span(new_default)),
                );
            }
            _ => {}
        }
        if old_schema.get("description") != new_schema.get("description") {
            self.record_change(path, ChangeEffect::Neutral, "has a new description");
        }
    }

    /// Compares the constraints on `shared_types`, the types that both schemas allow. Constraints
    /// on other types are ignored.
    pub(super) fn compare_constraints(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
        shared_types: &BTreeSet<&str>,
    ) {
        self.compare_enums(path, old_schema, new_schema);
        for (_, keyword, exclusive_keyword) in
            BOUNDS.into_iter().filter(|bound| shared_types.contains(bound.0))
        {
            let [old_bound, new_bound] = [old_schema, new_schema]
                .map(|schema| Bound::from_schema(schema, keyword, exclusive_keyword));
            let effect = match Bound::compare_strictness(new_bound.as_ref(), old_bound.as_ref()) {
                Ordering::Greater => ChangeEffect::Narrows,
                Ordering::Less => ChangeEffect::Widens,
                Ordering::Equal => continue,
            };
            self.record_keyword_change(
                path,
                effect,
                keyword,
                old_bound.map(|item| item.text),
                new_bound.map(|item| item.text),
            );
        }
        for keyword in OPAQUE_KEYWORDS {
            let is_set = |value: &&Json| keyword != "uniqueItems" || **value != false;
            let [old_value, new_value] =
                [old_schema, new_schema].map(|schema| schema.get(keyword).filter(is_set));
            let effect = match (old_value, new_value) {
                (None, None) => continue,
                (None, Some(_)) => ChangeEffect::Narrows,
                (Some(_), None) => ChangeEffect::Widens,
                (Some(old_value), Some(new_value))
                    if self.are_schemas_equal(old_value, new_value) =>
                {
                    continue;
                }
                (Some(old_value), Some(new_value))
                    if is_superset(keyword, new_value, old_value) =>
                {
                    ChangeEffect::Widens
                }
                (Some(old_value), Some(new_value))
                    if is_superset(keyword, old_value, new_value) =>
                {
                    ChangeEffect::Narrows
                }
                (Some(_), Some(_)) => ChangeEffect::NarrowsAndWidens,
            };
            let format_value =
                |value: &Json| format_code_span(crate::runtime::to_plain_text(value));
            self.record_keyword_change(
                path,
                effect,
                keyword,
                old_value.map(format_value),
                new_value.map(format_value),
            );
        }
    }

    fn record_keyword_change(
        &mut self,
        path: &str,
        effect: ChangeEffect,
        keyword: &str,
        old_text: Option<String>,
        new_text: Option<String>,
    ) {
        let change = match (old_text, new_text) {
            (Some(old_text), Some(new_text)) => {
                format!("changed {keyword} from {old_text} to {new_text}")
            }
            (Some(old_text), None) => format!("no longer has {keyword} {old_text}"),
            (None, new_text) => format!("now has {keyword} {}", new_text.unwrap_or_default()),
        };
        self.record_change(path, effect, change);
    }

    fn compare_enums(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        let (old_values, new_values) =
            (collect_enum_values(old_schema), collect_enum_values(new_schema));
        match (old_schema.get("enum"), new_schema.get("enum")) {
            (None, None) => {}
            (None, Some(_)) => {
                self.record_change(
                    path,
                    ChangeEffect::Narrows,
                    format!("is now one of {}", format_code_list(&new_values)),
                );
            }
            (Some(_), None) => {
                self.record_change(path, ChangeEffect::Widens, "is no longer limited to an enum")
            }
            (Some(_), Some(_)) => {
                for (effect, verb, items, other_values) in [
                    (ChangeEffect::Narrows, "can no longer be", &old_values, &new_values),
                    (ChangeEffect::Widens, "can now be", &new_values, &old_values),
                ] {
                    let other_values: HashSet<_> =
                        other_values.iter().map(|item| to_canonical_json(item)).collect();
                    let difference = items
                        .iter()
                        .filter(|item| !other_values.contains(&to_canonical_json(item)));
                    let difference: Vec<_> = difference.collect();
                    if !difference.is_empty() {
                        self.record_change(
                            path,
                            effect,
                            format!("{verb} {}", format_code_list(&difference)),
                        );
                    }
                }
            }
        }
    }
}

/// Returns the enum values that also match the schema's `type`.
fn collect_enum_values(schema: &FlattenedSchema) -> Vec<&Json> {
    let types = schema.collect_types();
    schema.get_array("enum").iter().filter(|value| types.contains(get_json_type(value))).collect()
}

/// Serializes `value` with sorted keys, and with `1.0` as `1`.
fn to_canonical_json(value: &Json) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    match value.as_f64() {
        Some(number) if value.is_f64() => number.to_string(),
        _ => value.to_string(),
    }
}

/// Returns whether every value that satisfies `narrower_value` provably satisfies `wider_value`.
fn is_superset(keyword: &str, wider_value: &Json, narrower_value: &Json) -> bool {
    match keyword {
        "format" => matches!(
            (wider_value.as_str(), narrower_value.as_str()),
            (Some("int64"), Some("int32")) | (Some("double"), Some("float"))
        ),
        "multipleOf" => narrower_value
            .as_f64()
            .zip(wider_value.as_f64())
            .is_some_and(|(dividend, divisor)| dividend % divisor == 0.0),
        _ => false,
    }
}

struct Bound {
    /// The strictness key: the limit (negated for an upper bound), then whether it is exclusive.
    /// The integer distinguishes limits that exceed `f64` precision.
    rank: (f64, i128, bool),
    text: String,
}

impl Bound {
    fn from_schema(
        schema: &FlattenedSchema,
        keyword: &str,
        exclusive_keyword: Option<&str>,
    ) -> Option<Self> {
        let sign = if keyword.starts_with("min") { 1 } else { -1 };
        let read_bound = |keyword: &str, is_exclusive: bool| {
            let limit = schema.get(keyword)?.as_number()?;
            let float_limit = limit.as_f64()?;
            let integer_limit =
                limit.as_i128().unwrap_or(float_limit as i128).saturating_mul(sign.into());
            let text = format_code_span(limit) + if is_exclusive { " (exclusive)" } else { "" };
            Some(Self { rank: (float_limit * f64::from(sign), integer_limit, is_exclusive), text })
        };
        let bounds = [
            read_bound(keyword, false),
            exclusive_keyword.and_then(|keyword| read_bound(keyword, true)),
        ];
        // A minimum length of zero is no constraint.
        let is_effective =
            |bound: &Self| exclusive_keyword.is_some() || sign < 0 || bound.rank.0 > 0.0;
        bounds
            .into_iter()
            .flatten()
            .filter(is_effective)
            .max_by(|left, right| Self::compare_strictness(Some(left), Some(right)))
    }

    fn compare_strictness(left: Option<&Self>, right: Option<&Self>) -> Ordering {
        left.map(|item| item.rank)
            .partial_cmp(&right.map(|item| item.rank))
            .unwrap_or(Ordering::Equal)
    }
}
