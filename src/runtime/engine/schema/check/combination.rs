//! The keywords that apply other schemas to the same value.

use super::{Validator, Violation, as_array_slice};
use crate::runtime::engine::schema::value::truncate_text;
use crate::runtime::{Json, JsonObject};

impl<'a> Validator<'a> {
    pub(super) fn check_combination(
        &mut self,
        schema: &'a JsonObject,
        keyword: &str,
        keyword_value: &'a Json,
        value: &Json,
    ) {
        match keyword {
            "anyOf" | "oneOf" => {
                self.check_alternatives(as_array_slice(keyword_value), keyword == "oneOf", value)
            }
            "not" if self.is_valid(keyword_value, value) => self.report_violation(format!(
                "must not match {}.",
                truncate_text(&keyword_value.to_string())
            )),
            "$ref" | "allOf" | "if" | "dependentSchemas" => {
                for subschema in self.get_applied_schemas(schema, keyword, keyword_value, value) {
                    self.check_value(subschema, value);
                }
            }
            _ => {}
        }
    }

    /// Returns the subschemas that `keyword` additionally applies to `value`.
    fn get_applied_schemas(
        &mut self,
        schema: &'a JsonObject,
        keyword: &str,
        keyword_value: &'a Json,
        value: &Json,
    ) -> Vec<&'a Json> {
        match keyword {
            "$ref" => {
                let pointer =
                    keyword_value.as_str().and_then(|reference| reference.strip_prefix('#'));
                let target = pointer.and_then(|pointer| {
                    self.root
                        .pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
                });
                if target.is_none() {
                    self.abort_reason.get_or_init(|| {
                        format!("cannot be checked: the schema's `$ref` {keyword_value} does not resolve.")
                    });
                }
                target.into_iter().collect()
            }
            "allOf" => as_array_slice(keyword_value).iter().collect(),
            "if" => schema
                .get(if self.is_valid(keyword_value, value) { "then" } else { "else" })
                .into_iter()
                .collect(),
            "dependentSchemas" => keyword_value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| value.get(name).is_some())
                .map(|(_, subschema)| subschema)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Returns `schema` and the subschemas that apply to the same value, for `unevaluated*`.
    pub(super) fn collect_related_schemas(
        &mut self,
        schema: &'a JsonObject,
        value: &Json,
    ) -> Vec<&'a JsonObject> {
        let (mut related_schemas, mut next_index) = (vec![schema], 0);
        while let Some(&schema) = related_schemas.get(next_index) {
            for (keyword, keyword_value) in schema {
                let optional_schemas = match keyword.as_str() {
                    "anyOf" | "oneOf" => as_array_slice(keyword_value),
                    "if" => std::slice::from_ref(keyword_value),
                    _ => &[],
                };
                let mut applied_schemas =
                    self.get_applied_schemas(schema, keyword, keyword_value, value);
                applied_schemas.extend(
                    optional_schemas.iter().filter(|subschema| self.is_valid(subschema, value)),
                );
                for applied_schema in applied_schemas.into_iter().filter_map(Json::as_object) {
                    if !related_schemas
                        .iter()
                        .any(|related_schema| std::ptr::eq(*related_schema, applied_schema))
                    {
                        related_schemas.push(applied_schema);
                    }
                }
            }
            next_index += 1;
        }
        related_schemas
    }

    fn check_alternatives(&mut self, alternatives: &'a [Json], is_one_of: bool, value: &Json) {
        let (mut failures, mut match_count) = (Vec::new(), 0);
        for alternative in alternatives {
            match self.collect_violations(alternative, value) {
                violations if !violations.is_empty() => failures.push(violations),
                _ if is_one_of => match_count += 1,
                _ => return,
            }
        }
        if match_count > 0 {
            if match_count > 1 {
                self.report_violation(format!(
                    "matches {match_count} `oneOf` schemas; expected exactly 1."
                ));
            }
            return;
        }
        // The alternative with a matching type and the fewest violations is most likely the
        // intended alternative.
        let has_type_error = |violations: &[Violation]| {
            violations.iter().any(|violation| violation.path.is_empty() && violation.is_type_error)
        };
        let is_type_error = failures.iter().any(|violations| has_type_error(violations));
        let mut reasons: Vec<String> =
            failures.iter().map(|violations| violations[0].reason.clone()).collect();
        reasons.dedup();
        let closest_failure = failures
            .into_iter()
            .filter(|violations| !has_type_error(violations))
            .min_by_key(Vec::len);
        let combine_reasons = || {
            vec![Violation {
                path: Vec::new(),
                reason: truncate_text(&reasons.join(" Alternatively, the value ")),
                is_type_error,
            }]
        };
        self.violations.extend(closest_failure.unwrap_or_else(combine_reasons).into_iter().map(
            |mut violation| {
                violation.is_type_error |= is_type_error && violation.path.is_empty();
                violation
            },
        ));
    }
}
