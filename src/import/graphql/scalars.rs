//! The JSON types of GraphQL scalars.

use apollo_compiler::schema::ScalarType;

use crate::import::names::to_snake_case;

/// Name suffixes of custom scalars that are strings by convention.
const STRING_NAME_SUFFIXES: [&str; 14] = [
    "date",
    "time",
    "datetime",
    "timestamptz",
    "uuid",
    "guid",
    "url",
    "uri",
    "email",
    "html",
    "string",
    "cursor",
    "slug",
    "citext",
];

/// Returns the JSON type that the specification defines for a built-in scalar.
pub fn get_built_in_type(name: &str) -> Option<&'static str> {
    match name {
        "Boolean" => Some("boolean"),
        "Float" => Some("number"),
        "Int" => Some("integer"),
        "ID" | "String" => Some("string"),
        _ => None,
    }
}

/// Returns the JSON type of `scalar`. A custom scalar's type is inferred from its name or
/// description, which may be incorrect, so that type is advertised but never enforced.
pub fn infer_json_type(scalar: &ScalarType) -> Option<&'static str> {
    get_built_in_type(&scalar.name).or_else(|| {
        let name = to_snake_case(&scalar.name);
        let last_word = name.rsplit('_').next().unwrap_or_default();
        let description = scalar.description.as_deref().unwrap_or_default();
        let is_string_type = STRING_NAME_SUFFIXES.contains(&last_word)
            || (description.trim_end().trim_end_matches('.').ends_with(" string")
                && !name.contains("json"));
        is_string_type.then_some("string")
    })
}
