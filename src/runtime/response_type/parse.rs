//! Converts JSON Schema to a [`ResponseType`]. An unsupported keyword only widens the type.

use std::rc::Rc;

use super::{Field, ObjectType, Reference, ResponseType};
use crate::runtime::Json;

/// `root` is the schema that contains `schema`, against which references are resolved.
pub(super) fn parse_schema(schema: &Json, root: &Rc<Json>) -> ResponseType {
    let parse_list = |key: &str| {
        let members = schema[key].as_array().into_iter().flatten();
        members.map(|member| parse_schema(member, root))
    };
    let reference = schema["$ref"].as_str().map(|target| {
        ResponseType::Reference(Rc::new(Reference {
            target: target.to_owned(),
            root: root.clone(),
        }))
    });
    let members = reference
        .into_iter()
        .chain(parse_list("allOf"))
        .chain([parse_local_keywords(schema, root)])
        .chain(["anyOf", "oneOf"].map(|key| ResponseType::union(parse_list(key))))
        .filter(|member| !matches!(member, ResponseType::Unknown));
    match ResponseType::combine_members(members.collect(), ResponseType::Intersection) {
        ResponseType::Unknown => ResponseType::Unknown,
        parsed_type if schema["nullable"] == true => {
            ResponseType::union([parsed_type, ResponseType::Null])
        }
        parsed_type => parsed_type,
    }
}

fn parse_local_keywords(schema: &Json, root: &Rc<Json>) -> ResponseType {
    let has_any_key = |keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some());
    let values = schema.get("const").map(std::slice::from_ref);
    let values = values.or(schema["enum"].as_array().map(Vec::as_slice)).unwrap_or_default();
    let strings: Option<Rc<[String]>> = values
        .iter()
        .filter(|value| !value.is_null())
        .map(|value| value.as_str().map(str::to_owned))
        .collect();
    let strings = strings.filter(|strings| !strings.is_empty());
    let names: Vec<&str> = match &schema["type"] {
        Json::String(name) => vec![name],
        Json::Array(names) => names.iter().filter_map(Json::as_str).collect(),
        _ if has_any_key(&["properties", "additionalProperties"]) => vec!["object"],
        _ if has_any_key(&["items"]) => vec!["array"],
        _ if strings.is_some() => vec!["string"],
        _ => Vec::new(),
    };
    ResponseType::union(names.into_iter().map(|name| match name {
        "null" => ResponseType::Null,
        "boolean" => ResponseType::Boolean,
        "integer" => ResponseType::Integer,
        "number" => ResponseType::Number,
        "string" => strings.clone().map_or(ResponseType::String, ResponseType::Enum),
        "array" if has_any_key(&["prefixItems"]) => ResponseType::array(ResponseType::Unknown),
        "array" => ResponseType::array(parse_schema(&schema["items"], root)),
        "object" => parse_object(schema, root),
        _ => ResponseType::Unknown,
    }))
}

fn parse_object(schema: &Json, root: &Rc<Json>) -> ResponseType {
    let required_names = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let fields =
        schema["properties"].as_object().into_iter().flatten().map(|(name, value)| Field {
            name: name.clone(),
            value: parse_schema(value, root),
            is_required: required_names.iter().any(|required_name| required_name == name),
        });
    let is_conditional = ["patternProperties", "then", "else", "dependentSchemas"]
        .iter()
        .any(|key| schema.get(key).is_some());
    let additional_properties = match &schema["additionalProperties"] {
        _ if is_conditional => Some(ResponseType::Unknown),
        Json::Null | Json::Bool(false) => None,
        value => Some(parse_schema(value, root)),
    };
    ResponseType::Object(Rc::new(ObjectType { fields: fields.collect(), additional_properties }))
}
