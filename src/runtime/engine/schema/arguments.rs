//! Validates a call's arguments against its schema, coercing unambiguous type errors.

use super::check::{MAX_VIOLATIONS, Violation, validate_value};
use super::decimal::Decimal;
use super::value::{IntegerMode, truncate_text};
use crate::runtime::{CallError, Json, JsonObject, SchemaContext, SchemaValidator};

/// The iteration limit. Each iteration coerces up to `MAX_VIOLATIONS` values, then validates again.
const MAX_COERCION_ITERATIONS: usize = 100;

impl SchemaValidator {
    /// Returns the coerced arguments with defaults applied, or an error that lists the violations.
    pub fn check_arguments(
        &self,
        mut arguments: JsonObject,
        context: SchemaContext<'_>,
    ) -> Result<Json, CallError> {
        let schema = self.parse_enforced_schema(context.definitions)?;
        let empty_properties = JsonObject::new();
        let properties = schema["properties"].as_object().unwrap_or(&empty_properties);
        let mut messages = Vec::new();
        if matches!(schema["additionalProperties"], Json::Null | Json::Bool(false)) {
            arguments.retain(|name, _| {
                messages.extend(
                    (!properties.contains_key(name))
                        .then(|| describe_unknown_argument(name, properties)),
                );
                properties.contains_key(name)
            });
        }
        let mut arguments = Json::Object(arguments);
        let find_violations = |value: &Json| {
            validate_value(schema, context, IntegerMode::DigitsOnly, !self.fills_defaults, value)
        };
        let mut violations = find_violations(&arguments);
        for _ in 0..MAX_COERCION_ITERATIONS {
            let coercion_results =
                violations.iter().filter_map(|violation| coerce_value(violation, &mut arguments));
            if coercion_results.count() == 0 {
                break;
            }
            violations = find_violations(&arguments);
        }
        messages.extend(violations.iter().map(Violation::to_string));
        if !messages.is_empty() {
            messages.truncate(MAX_VIOLATIONS);
            return Err(CallError::input(format!(
                "Nothing was done. Correct the arguments and call again:\n- {}",
                messages.join("\n- ")
            )));
        }
        for (name, property) in properties.iter().filter(|_| self.fills_defaults) {
            if let (None, Some(default_value)) = (arguments.get(name), property.get("default")) {
                arguments[name] = default_value.clone();
            }
        }
        Ok(arguments)
    }

    /// Returns the first violation of this schema by `json`, if any.
    pub fn find_violation(
        &self,
        json: &Json,
        context: SchemaContext<'_>,
    ) -> Result<Option<String>, CallError> {
        let schema = self.parse_enforced_schema(context.definitions)?;
        let violations =
            validate_value(schema, context, IntegerMode::ZeroFraction, !self.fills_defaults, json);
        Ok(violations.first().map(Violation::to_string))
    }
}

/// Coerces a common model error: null for an omitted field, JSON inside a string, or 5.0 for 5.
/// Returns `None` if no coercion applies.
fn coerce_value(violation: &Violation, arguments: &mut Json) -> Option<()> {
    fn get_child<'a>(json: &'a mut Json, key: &String) -> Option<&'a mut Json> {
        match json {
            Json::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            container => container.get_mut(key),
        }
    }
    let (name, path) = violation.path.split_last()?;
    let parent = path.iter().try_fold(arguments, get_child)?;
    let value = get_child(parent, name)?;
    *value = match &*value {
        Json::Null => return parent.as_object_mut()?.shift_remove(name).map(drop),
        _ if !violation.is_type_error => return None,
        Json::String(text) => serde_json::from_str(text)
            .ok()
            .filter(|json: &Json| !json.is_null() && !json.is_string())?,
        Json::Number(number) if number.is_f64() => Json::Number(Decimal::new(number).to_integer()?),
        _ => return None,
    };
    Some(())
}

fn describe_unknown_argument(name: &str, properties: &JsonObject) -> String {
    let iter_names = || properties.keys().map(String::as_str);
    let hint = match find_closest_name(name, iter_names()) {
        Some(suggestion) => format!("Did you mean `{suggestion}`?"),
        None if properties.is_empty() => "Expected no arguments.".to_owned(),
        None => format!("The arguments are: {}.", iter_names().collect::<Vec<_>>().join(", ")),
    };
    format!("`{}` is not an argument. {hint}", truncate_text(name))
}

/// Returns the candidate that is the most likely correct spelling of `name`.
pub fn find_closest_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let normalize_name = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let name = normalize_name(name.get(..name.len().min(256))?);
    let distances = candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &normalize_name(candidate)), candidate));
    let (distance, candidate) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= name.chars().count().div_ceil(3) && distance < name.chars().count())
        .then_some(candidate)
}
