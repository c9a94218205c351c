//! Validates JSON against a JSON Schema 2020-12, with actionable error messages. The schema is
//! interpreted, not compiled. `format` is only an annotation, as the standard specifies, and a
//! `$ref` is a pointer into the same schema.

mod combination;
mod containers;

use std::cell::OnceCell;
use std::cmp::Ordering::{Equal, Greater, Less};

use super::value::{
    IntegerMode, are_equal, compare_numbers, describe_value, has_type, is_multiple, truncate_text,
};
use crate::runtime::{
    CallErrorKind, Json, JsonObject, Matcher, SchemaContext, as_list, to_plain_text,
};

/// The validation step limit, because alternatives inside recursive schemas can take exponential
/// time.
const MAX_STEPS: usize = 20_000_000;
const MAX_DEPTH: usize = 400;
pub const MAX_VIOLATIONS: usize = 10;

pub struct Violation {
    /// The path of the invalid value, as keys and indexes.
    pub path: Vec<String>,
    pub reason: String,
    /// Whether a value of another JSON type might be valid.
    pub is_type_error: bool,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = if self.path.is_empty() {
            "The value".to_owned()
        } else {
            format!("`{}`", truncate_text(&self.path.join(".")))
        };
        write!(formatter, "{subject} {}", self.reason)
    }
}

/// Returns the violations of `value`. If `is_imported` is true, patterns that do not compile are
/// skipped.
pub fn validate_value(
    schema: &Json,
    context: SchemaContext<'_>,
    integer_mode: IntegerMode,
    is_imported: bool,
    value: &Json,
) -> Vec<Violation> {
    let matcher = context.matcher;
    let mut validator = Validator {
        root: schema,
        matcher,
        integer_mode,
        violations: Vec::new(),
        is_imported,
        abort_reason: OnceCell::new(),
        step_count: 0,
        depth: 0,
    };
    validator.check_value(schema, value);
    if let Some(reason) = validator.abort_reason.take() {
        validator.violations.clear();
        validator.report_violation(reason);
    }
    validator.violations
}

struct Validator<'a> {
    root: &'a Json,
    matcher: Option<&'a dyn Matcher>,
    integer_mode: IntegerMode,
    violations: Vec<Violation>,
    is_imported: bool,
    /// The reason that validation was aborted. Unlike a violation, `not`, `if` and `oneOf` cannot
    /// invert it.
    abort_reason: OnceCell<String>,
    step_count: usize,
    depth: usize,
}

impl<'a> Validator<'a> {
    fn report_violation(&mut self, reason: String) {
        self.violations.push(Violation { path: Vec::new(), reason, is_type_error: false });
    }

    fn check_value(&mut self, schema: &'a Json, value: &Json) {
        self.step_count += 1;
        if self.step_count > MAX_STEPS || self.depth > MAX_DEPTH {
            self.abort_reason
                .get_or_init(|| format!("exceeds the validation limit of {MAX_STEPS} steps or {MAX_DEPTH} nesting levels."));
        }
        if self.abort_reason.get().is_some() || self.violations.len() >= MAX_VIOLATIONS {
            return;
        }
        let Json::Object(schema) = schema else {
            if schema == false {
                self.report_violation("is not allowed by the schema.".to_owned());
            }
            return;
        };
        // After a type error, further violations are redundant.
        if let Some(violation) = check_type_and_enum(schema, value, self.integer_mode) {
            return self.violations.push(violation);
        }
        self.depth += 1;
        for (keyword, keyword_value) in schema {
            if let Some(reason) = self.check_constraint(keyword, keyword_value, value) {
                self.report_violation(reason);
            }
            match value {
                Json::Array(items) => self.check_array(schema, keyword, keyword_value, items),
                Json::Object(fields) => self.check_object(schema, keyword, keyword_value, fields),
                _ => {}
            }
            self.check_combination(schema, keyword, keyword_value, value);
        }
        self.depth -= 1;
    }

    /// Validates a child of the current value. `key` is stringified only on a violation.
    fn check_child(&mut self, key: impl ToString, schema: &'a Json, value: &Json) {
        let start_index = self.violations.len();
        self.check_value(schema, value);
        self.violations[start_index..]
            .iter_mut()
            .for_each(|violation| violation.path.insert(0, key.to_string()));
    }

    /// Returns the violations of `value` without recording them.
    fn collect_violations(&mut self, schema: &'a Json, value: &Json) -> Vec<Violation> {
        let recorded_violations = std::mem::take(&mut self.violations);
        self.check_value(schema, value);
        std::mem::replace(&mut self.violations, recorded_violations)
    }

    fn is_valid(&mut self, schema: &'a Json, value: &Json) -> bool {
        self.collect_violations(schema, value).is_empty()
    }

    fn matches_pattern(&self, pattern: &str, text: &str) -> bool {
        let cause = match self.matcher.map(|matcher| matcher.is_match(pattern, text)) {
            Some(Ok(is_match)) => return is_match,
            Some(Err(error)) if self.is_imported && matches!(error.kind, CallErrorKind::Setup) => {
                return true;
            }
            Some(Err(error)) => error.message,
            None => "the server has no regular expression engine".to_owned(),
        };
        self.abort_reason.get_or_init(|| {
            format!("cannot be checked against the pattern `{}`: {cause}.", truncate_text(pattern))
        });
        false
    }

    fn check_constraint(
        &self,
        keyword: &str,
        keyword_value: &Json,
        value: &Json,
    ) -> Option<String> {
        let check_size = |actual_size: usize, unit: &str| {
            let (limit, is_minimum) = (keyword_value.as_f64()?, keyword.starts_with("min"));
            let is_violated = if is_minimum {
                (actual_size as f64) < limit
            } else {
                (actual_size as f64) > limit
            };
            is_violated.then(|| {
                format!(
                    "must have at {} {keyword_value} {unit}, not {actual_size}.",
                    if is_minimum { "least" } else { "most" }
                )
            })
        };
        let compare_to_bound = || compare_numbers(value.as_number()?, keyword_value.as_number()?);
        let expected = match (keyword, value) {
            ("minLength" | "maxLength", Json::String(text)) => {
                return check_size(text.chars().count(), "characters");
            }
            ("minItems" | "maxItems", Json::Array(items)) => {
                return check_size(items.len(), "items");
            }
            ("minProperties" | "maxProperties", Json::Object(fields)) => {
                return check_size(fields.len(), "properties");
            }
            ("pattern", Json::String(text))
                if !self.matches_pattern(keyword_value.as_str()?, text) =>
            {
                "match the pattern"
            }
            ("minimum", _) if compare_to_bound()? == Less => "be at least",
            ("maximum", _) if compare_to_bound()? == Greater => "be at most",
            ("exclusiveMinimum", _) if matches!(compare_to_bound()?, Less | Equal) => {
                "be greater than"
            }
            ("exclusiveMaximum", _) if matches!(compare_to_bound()?, Greater | Equal) => {
                "be less than"
            }
            ("multipleOf", _) if !is_multiple(value.as_number()?, keyword_value.as_number()?) => {
                "be a multiple of"
            }
            _ => return None,
        };
        Some(format!(
            "must {expected} {}, but is {}.",
            to_plain_text(keyword_value),
            describe_value(value)
        ))
    }
}

fn check_type_and_enum(
    schema: &JsonObject,
    value: &Json,
    integer_mode: IntegerMode,
) -> Option<Violation> {
    let build_violation = |expected: String, is_type_error| {
        Some(Violation {
            path: Vec::new(),
            reason: format!("must be {expected}, not {}.", describe_value(value)),
            is_type_error,
        })
    };
    if let Some(types) = schema.get("type") {
        let iter_types = || as_list(types).iter().filter_map(Json::as_str);
        if !iter_types().any(|type_name| has_type(value, type_name, integer_mode)) {
            return build_violation(
                format!("of type {}", iter_types().collect::<Vec<_>>().join(" or ")),
                true,
            );
        }
    }
    let mut allowed_value_lists = schema
        .get("enum")
        .map(as_array_slice)
        .into_iter()
        .chain(schema.get("const").map(std::slice::from_ref));
    let allowed_values = allowed_value_lists.find(|allowed_values| {
        !allowed_values.iter().any(|allowed_value| are_equal(allowed_value, value))
    })?;
    let formatted_values =
        truncate_text(&allowed_values.iter().map(Json::to_string).collect::<Vec<_>>().join(", "));
    let has_other_type = allowed_values.iter().any(|allowed_value| {
        !allowed_value.is_null()
            && std::mem::discriminant(allowed_value) != std::mem::discriminant(value)
    });
    build_violation(
        if allowed_values.len() == 1 {
            formatted_values
        } else {
            format!("one of {formatted_values}")
        },
        has_other_type,
    )
}

fn as_array_slice(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}
