//! Converts value types to JSON Schema draft 7, which YAML editors support.

use serde_json::json;

use super::{Key, ValueType, units, value_type::flatten_keys};
use crate::runtime::{Json, JsonObject};

pub fn build_editor_schema(root: ValueType) -> Json {
    let mut definitions = JsonObject::new();
    let mut schema = JsonObject::new();
    schema.insert("$schema".into(), "http://json-schema.org/draft-07/schema#".into());
    schema.insert("title".into(), crate::spec::FILE_NAME.into());
    if let Json::Object(keywords) = build_type_schema(root, &mut definitions) {
        schema.extend(keywords);
    }
    schema.insert("definitions".into(), definitions.into());
    schema.into()
}

fn build_type_schema(value_type: ValueType, definitions: &mut JsonObject) -> Json {
    let mut build_any_of = |value_types: &[ValueType]| {
        let schemas: Json = value_types
            .iter()
            .map(|value_type| build_type_schema(*value_type, definitions))
            .collect();
        json!({"anyOf": schemas})
    };
    match value_type {
        ValueType::Any => json!({}),
        ValueType::String => json!({"type": "string"}),
        ValueType::Scalar => json!({"type": ["string", "number", "boolean"]}),
        ValueType::Boolean => json!({"type": "boolean"}),
        ValueType::Number => json!({"type": "number"}),
        ValueType::Integer(minimum) => json!({"type": "integer", "minimum": minimum}),
        ValueType::Duration => {
            json!({"type": ["string", "number"], "pattern": units::build_duration_pattern()})
        }
        ValueType::Size => {
            json!({"type": ["string", "number"], "pattern": units::build_size_pattern()})
        }
        ValueType::Enum(variants) => json!({"enum": variants}),
        ValueType::Union(value_types) => build_any_of(value_types),
        ValueType::Conditional(_, value_types) => build_any_of(value_types),
        ValueType::List(item) => {
            json!({"type": "array", "items": build_type_schema(*item, definitions)})
        }
        ValueType::Map(value) => {
            json!({"type": ["object", "null"], "additionalProperties": build_type_schema(*value, definitions)})
        }
        ValueType::Object(groups) => build_object_schema(groups, definitions),
        ValueType::Named(name, value_type) => {
            if !definitions.contains_key(name) {
                definitions.insert(name.into(), Json::Null);
                definitions[name] = build_type_schema(value_type(), definitions);
            }
            // Draft 7 ignores the siblings of `$ref`, such as `description`, so `$ref` is wrapped
            // in `allOf`.
            json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]})
        }
    }
}

fn build_object_schema(groups: &[&'static [Key]], definitions: &mut JsonObject) -> Json {
    let mut schema = json!({"type": ["object", "null"], "additionalProperties": false});
    for key in flatten_keys(groups) {
        let mut property = build_type_schema(key.value_type, definitions);
        property["description"] = key.description.into();
        if key.is_extensions() {
            schema["patternProperties"][format!("^{}", key.name)] = property;
        } else {
            schema["properties"][key.name] = property;
        }
    }
    let required_names: Vec<_> =
        flatten_keys(groups).filter(|key| key.is_required).map(|key| key.name).collect();
    if !required_names.is_empty() {
        schema["type"] = "object".into();
        schema["required"] = required_names.into();
    }
    schema
}
