//! The JSON Schema 2020-12 keywords that contain schemas.

/// The keywords whose value is one schema.
pub const SINGLE_SCHEMA_KEYWORDS: &[&str] =
    &["items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"];
/// The keywords whose value is a list of schemas.
pub const SCHEMA_LIST_KEYWORDS: &[&str] = &["prefixItems", "anyOf", "oneOf", "allOf"];
/// The keywords whose value maps names to schemas.
pub const SCHEMA_MAP_KEYWORDS: &[&str] = &["properties", "patternProperties", "dependentSchemas"];
