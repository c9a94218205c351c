//! Rewrites the keywords that some clients reject. Gemini accepts no `const`, list of types or
//! empty string in an `enum`, and several clients require `items` in every array schema.

use serde_json::json;

use crate::import::subschemas::{
    SCHEMA_LIST_KEYWORDS, SCHEMA_MAP_KEYWORDS, SINGLE_SCHEMA_KEYWORDS,
};
use crate::runtime::{Json, JsonObject};

pub fn rewrite_schema(schema: &mut Json) {
    let Json::Object(keywords) = schema else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            (name, Json::Array(subschemas)) if SCHEMA_LIST_KEYWORDS.contains(&name) => {
                subschemas.iter_mut().for_each(rewrite_schema)
            }
            (name, Json::Object(subschemas)) if SCHEMA_MAP_KEYWORDS.contains(&name) => {
                subschemas.values_mut().for_each(rewrite_schema)
            }
            (name, subschema) if SINGLE_SCHEMA_KEYWORDS.contains(&name) => {
                rewrite_schema(subschema)
            }
            _ => {}
        }
    }
    if let Some(value) = keywords.shift_remove("const") {
        keywords.insert("enum".into(), json!([value]));
    }
    remove_empty_enum_value(keywords);
    let is_array = |type_name: &Json| type_name == "array";
    if keywords.get("type").is_some_and(|declared_type| {
        is_array(declared_type)
            || declared_type.as_array().is_some_and(|type_names| type_names.iter().any(is_array))
    }) {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    let Some(Json::Array(mut types)) = keywords.get("type").cloned() else { return };
    // Null is still accepted, because the declared schema is enforced.
    if types.len() > 1 {
        types.retain(|type_name| type_name != "null");
    }
    if let [type_name] = &types[..] {
        keywords["type"] = type_name.clone();
        return;
    }
    keywords.shift_remove("type");
    let items = keywords.shift_remove("items");
    let to_branch = |type_name: &Json| match &items {
        Some(items) if type_name == "array" => json!({"type": type_name, "items": items}),
        _ => json!({"type": type_name}),
    };
    keywords.entry("anyOf").or_insert_with(|| types.iter().map(to_branch).collect());
}

/// Removes the empty string from `enum`. The enforced schema still accepts the empty string, so a
/// note is added to the description.
fn remove_empty_enum_value(keywords: &mut JsonObject) {
    let Some(Json::Array(values)) = keywords.get_mut("enum") else { return };
    if values.extract_if(.., |value| value == "").count() == 0 {
        return;
    }
    if values.iter().all(Json::is_null) {
        keywords.shift_remove("enum");
        keywords.entry("type").or_insert("string".into());
        keywords.insert("maxLength".into(), 0.into());
        return;
    }
    let mut description = keywords
        .get("description")
        .and_then(Json::as_str)
        .unwrap_or_default()
        .trim_end()
        .to_owned();
    if !description.is_empty() {
        description += if description.ends_with(['.', '!', '?']) { " " } else { ". " };
    }
    keywords.insert("description".into(), (description + "May also be an empty string.").into());
}
