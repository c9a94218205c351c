//! Builds the `outputSchema` that `output_schemas` advertises.
//!
//! Clients discard a result that violates the schema, and API responses often violate their
//! documents. The schema therefore lists the fields with each type in a `description`, and asserts
//! only that the root is an object.

use serde_json::json;

use crate::runtime::response_type::{ResponseType, TypeResolver, merge_object_alternatives};
use crate::runtime::{Json, JsonObject, WRAPPED_RESULT_KEY};

const MAX_FIELD_TYPE_LENGTH: usize = 160;
const MAX_FIELDS: usize = 200;

pub fn build_output_schema(resolver: &TypeResolver<'_>, result: &ResponseType) -> Json {
    let mut properties = describe_fields(resolver, result);
    let mut alternatives = resolver.resolve_alternatives(result);
    alternatives.retain(|value| {
        !matches!(value, ResponseType::Object(_) | ResponseType::Unknown | ResponseType::Null)
    });
    if !alternatives.is_empty() {
        let elements = alternatives.iter().filter_map(|alternative| match alternative {
            ResponseType::Array(element) => Some(ResponseType::clone(element)),
            _ => None,
        });
        let element_properties = describe_fields(resolver, &ResponseType::union(elements));
        let wrapped_type = if element_properties.is_empty() {
            describe_type(resolver, &ResponseType::union(alternatives))
        } else {
            json!({"description": "object[]", "items": {"properties": element_properties}})
        };
        properties.entry(WRAPPED_RESULT_KEY).or_insert(wrapped_type);
    }
    json!({"type": "object", "properties": properties})
}

fn describe_fields(resolver: &TypeResolver<'_>, value: &ResponseType) -> JsonObject {
    let alternatives = merge_object_alternatives(resolver.resolve_alternatives(value));
    let Some(ResponseType::Object(object)) = alternatives.last() else { return JsonObject::new() };
    let fields = object.fields.iter().take(MAX_FIELDS);
    fields.map(|field| (field.name.clone(), describe_type(resolver, &field.value))).collect()
}

fn describe_type(resolver: &TypeResolver<'_>, value: &ResponseType) -> Json {
    json!({"description": resolver.format_typescript(value, MAX_FIELD_TYPE_LENGTH)})
}
