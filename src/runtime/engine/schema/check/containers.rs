//! The keywords that apply to array items and object properties.

use std::collections::HashSet;

use super::{Validator, Violation, as_array_slice};
use crate::runtime::engine::schema::value::{describe_value, to_canonical_string, truncate_text};
use crate::runtime::{Json, JsonObject};

impl<'a> Validator<'a> {
    pub(super) fn check_array(
        &mut self,
        schema: &'a JsonObject,
        keyword: &str,
        keyword_value: &'a Json,
        items: &[Json],
    ) {
        match keyword {
            "prefixItems" => as_array_slice(keyword_value)
                .iter()
                .zip(items)
                .enumerate()
                .for_each(|(index, (subschema, item))| self.check_child(index, subschema, item)),
            "items" => {
                let prefix =
                    schema.get("prefixItems").map_or(0, |prefix| as_array_slice(prefix).len());
                items
                    .iter()
                    .enumerate()
                    .skip(prefix)
                    .for_each(|(index, item)| self.check_child(index, keyword_value, item));
            }
            "uniqueItems" if keyword_value == true => {
                let mut seen_items = HashSet::new();
                if let Some(duplicate_item) =
                    items.iter().find(|item| !seen_items.insert(to_canonical_string(item)))
                {
                    self.report_violation(format!(
                        "must have unique items, but {} occurs more than once.",
                        describe_value(duplicate_item)
                    ));
                }
            }
            "contains" => {
                let match_count =
                    items.iter().filter(|item| self.is_valid(keyword_value, item)).count() as f64;
                let get_bound = |keyword: &str| schema.get(keyword).and_then(Json::as_f64);
                let minimum = get_bound("minContains").unwrap_or(1.0);
                let maximum = get_bound("maxContains").unwrap_or(f64::INFINITY);
                if match_count < minimum || match_count > maximum {
                    let (qualifier, bound) = if match_count < minimum {
                        ("at least", minimum)
                    } else {
                        ("at most", maximum)
                    };
                    self.report_violation(format!(
                        "has {match_count} items that match {}; expected {qualifier} {bound}.",
                        truncate_text(&keyword_value.to_string())
                    ));
                }
            }
            "unevaluatedItems" => {
                let related_schemas = self.collect_related_schemas(schema, &Json::from(items));
                for (index, item) in items.iter().enumerate() {
                    let evaluates_item = |related_schema: &&'a JsonObject| {
                        related_schema.contains_key("items")
                            || (related_schema.contains_key(keyword)
                                && !std::ptr::eq(*related_schema, schema))
                            || related_schema
                                .get("prefixItems")
                                .is_some_and(|prefix| index < as_array_slice(prefix).len())
                            || related_schema
                                .get("contains")
                                .is_some_and(|subschema| self.is_valid(subschema, item))
                    };
                    if !related_schemas.iter().any(evaluates_item) {
                        self.check_child(index, keyword_value, item);
                    }
                }
            }
            _ => {}
        }
    }

    pub(super) fn check_object(
        &mut self,
        schema: &'a JsonObject,
        keyword: &str,
        keyword_value: &'a Json,
        fields: &JsonObject,
    ) {
        let iter_keyword_entries = || keyword_value.as_object().into_iter().flatten();
        match keyword {
            "properties" => fields
                .iter()
                .filter_map(|(name, field)| Some((name, keyword_value.get(name)?, field)))
                .for_each(|(name, subschema, field)| self.check_child(name, subschema, field)),
            "patternProperties" => {
                for ((pattern, subschema), (name, field)) in iter_keyword_entries()
                    .flat_map(|entry| fields.iter().map(move |field| (entry, field)))
                {
                    if self.matches_pattern(pattern, name) {
                        self.check_child(name, subschema, field);
                    }
                }
            }
            "additionalProperties" => {
                for (name, field) in fields {
                    if !self.is_declared(schema, name) {
                        self.check_child(name, keyword_value, field);
                    }
                }
            }
            "unevaluatedProperties" => {
                let related_schemas = self.collect_related_schemas(schema, &fields.clone().into());
                let evaluates_all_properties = |related_schema: &&JsonObject| {
                    related_schema.contains_key("additionalProperties")
                        || (related_schema.contains_key(keyword)
                            && !std::ptr::eq(*related_schema, schema))
                };
                for (name, field) in
                    fields.iter().filter(|_| !related_schemas.iter().any(evaluates_all_properties))
                {
                    if !related_schemas
                        .iter()
                        .any(|related_schema| self.is_declared(related_schema, name))
                    {
                        self.check_child(name, keyword_value, field);
                    }
                }
            }
            "propertyNames" => fields
                .keys()
                .for_each(|name| self.check_child(name, keyword_value, &name.as_str().into())),
            "required" => self.check_required_properties(schema, keyword_value, fields),
            "dependentRequired" => iter_keyword_entries()
                .filter(|(name, _)| fields.contains_key(*name))
                .for_each(|(_, names)| self.check_required_properties(schema, names, fields)),
            _ => {}
        }
    }

    fn is_declared(&self, schema: &JsonObject, name: &str) -> bool {
        let mut patterns =
            schema.get("patternProperties").and_then(Json::as_object).into_iter().flatten();
        schema.get("properties").is_some_and(|properties| properties.get(name).is_some())
            || patterns.any(|(pattern, _)| self.matches_pattern(pattern, name))
    }

    fn check_required_properties(
        &mut self,
        schema: &JsonObject,
        names: &Json,
        fields: &JsonObject,
    ) {
        for name in as_array_slice(names)
            .iter()
            .filter_map(Json::as_str)
            .filter(|name| !fields.contains_key(*name))
        {
            let description = schema
                .get("properties")
                .and_then(|properties| properties[name]["description"].as_str());
            let reason = format!("is required. {}", truncate_text(description.unwrap_or_default()))
                .trim_end()
                .to_owned();
            self.violations.push(Violation {
                path: vec![name.to_owned()],
                reason,
                is_type_error: false,
            });
        }
    }
}
