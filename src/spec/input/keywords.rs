//! The allowed JSON Schema keywords, listed because validators silently ignore misspelled keywords.

use crate::spec::{Key, ValueType};

pub const SCHEMA_TYPE: ValueType = ValueType::Named("schema", || ValueType::Object(&[KEYWORDS]));
/// The schema of one input, or of one field of the output.
pub const FIELD_TYPE: ValueType =
    ValueType::Named("field", || ValueType::Object(&[KEYWORDS, OPTIONAL_KEYS]));

const TYPE_NAME_ENUM: ValueType =
    ValueType::Enum(&["string", "integer", "number", "boolean", "array", "object", "null"]);
const SCHEMA_LIST_TYPE: ValueType = ValueType::List(&SCHEMA_TYPE);
const SCHEMA_OR_BOOLEAN_TYPE: ValueType = ValueType::Union(&[SCHEMA_TYPE, ValueType::Boolean]);
const LENGTH_TYPE: ValueType = ValueType::Integer(0);

const OPTIONAL_KEYS: &[Key] = &[Key::new(
    "optional",
    ValueType::Boolean,
    "Whether the field may be omitted. A field with a `default` is always optional.",
)];

const KEYWORDS: &[Key] = &[
    Key::new(
        "type",
        ValueType::Union(&[TYPE_NAME_ENUM, ValueType::List(&TYPE_NAME_ENUM)]),
        "The JSON type, or a list of types.",
    ),
    Key::new(
        "description",
        ValueType::String,
        "The value's meaning and constraints. Sent to the model.",
    ),
    Key::new("title", ValueType::String, "A short human-readable label."),
    Key::new("default", ValueType::Any, "The value used when the field is omitted."),
    Key::new("examples", ValueType::List(&ValueType::Any), "Example values for the model."),
    Key::new("enum", ValueType::List(&ValueType::Any), "The allowed values."),
    Key::new("const", ValueType::Any, "The only allowed value."),
    Key::new(
        "format",
        ValueType::String,
        "A format annotation such as `date-time` or `uri`. Values are not validated against the format.",
    ),
    Key::new(
        "pattern",
        ValueType::String,
        "A regular expression that a string must match. The match is not anchored.",
    ),
    Key::new("minLength", LENGTH_TYPE, "The minimum string length, in characters."),
    Key::new("maxLength", LENGTH_TYPE, "The maximum string length, in characters."),
    Key::new("minimum", ValueType::Number, "The inclusive lower bound."),
    Key::new("maximum", ValueType::Number, "The inclusive upper bound."),
    Key::new("exclusiveMinimum", ValueType::Number, "The exclusive lower bound."),
    Key::new("exclusiveMaximum", ValueType::Number, "The exclusive upper bound."),
    Key::new("multipleOf", ValueType::Number, "The value must be a multiple of this number."),
    Key::new("items", SCHEMA_TYPE, "The schema of an array's items."),
    Key::new("prefixItems", SCHEMA_LIST_TYPE, "The schemas of an array's leading items, by index."),
    Key::new("contains", SCHEMA_TYPE, "A schema that at least one item must match."),
    Key::new("minContains", LENGTH_TYPE, "The minimum number of items that match `contains`."),
    Key::new("maxContains", LENGTH_TYPE, "The maximum number of items that match `contains`."),
    Key::new("minItems", LENGTH_TYPE, "The minimum number of items."),
    Key::new("maxItems", LENGTH_TYPE, "The maximum number of items."),
    Key::new("uniqueItems", ValueType::Boolean, "Whether the items must be unique."),
    Key::new("properties", ValueType::Map(&SCHEMA_TYPE), "The schemas of an object's properties."),
    Key::new(
        "required",
        ValueType::Union(&[ValueType::List(&ValueType::String), ValueType::Boolean]),
        "The names of an object's required properties.",
    ),
    Key::new(
        "additionalProperties",
        SCHEMA_OR_BOOLEAN_TYPE,
        "The schema of an object's undeclared properties, or `false` to forbid them.",
    ),
    Key::new(
        "patternProperties",
        ValueType::Map(&SCHEMA_TYPE),
        "Schemas for the properties whose names match a pattern.",
    ),
    Key::new("propertyNames", SCHEMA_TYPE, "The schema of an object's property names."),
    Key::new(
        "dependentRequired",
        ValueType::Map(&ValueType::List(&ValueType::String)),
        "Maps a property name to the properties that are required when that property is present.",
    ),
    Key::new("minProperties", LENGTH_TYPE, "The minimum number of properties."),
    Key::new("maxProperties", LENGTH_TYPE, "The maximum number of properties."),
    Key::new("anyOf", SCHEMA_LIST_TYPE, "The value must match at least one of these schemas."),
    Key::new("oneOf", SCHEMA_LIST_TYPE, "The value must match exactly one of these schemas."),
    Key::new("allOf", SCHEMA_LIST_TYPE, "The value must match all of these schemas."),
    Key::new("not", SCHEMA_TYPE, "A schema that the value must not match."),
    Key::new("if", SCHEMA_TYPE, "A schema that determines whether `then` or `else` applies."),
    Key::new("then", SCHEMA_TYPE, "The schema for a value that matches `if`."),
    Key::new("else", SCHEMA_TYPE, "The schema for a value that does not match `if`."),
    Key::new(
        "contentEncoding",
        ValueType::String,
        "The encoding of a string's content, such as `base64`.",
    ),
    Key::new("contentMediaType", ValueType::String, "The media type of a string's content."),
    Key::new("deprecated", ValueType::Boolean, "Whether the field is deprecated."),
    Key::new("readOnly", ValueType::Boolean, "Whether only the server sets the field."),
    Key::new("writeOnly", ValueType::Boolean, "Whether the field is omitted from responses."),
    Key::new("$comment", ValueType::String, "A comment for the spec's maintainers."),
    Key::EXTENSIONS,
];

/// The keywords that apply to only one type. `number` includes `integer`.
pub const KEYWORDS_BY_TYPE: &[(&str, &[&str])] = &[
    ("string", &["minLength", "maxLength", "pattern"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ("array", &["items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"]),
    ("object", &["properties", "additionalProperties", "minProperties", "maxProperties"]),
];
