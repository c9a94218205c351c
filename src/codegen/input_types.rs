//! Converts a handler's input schema to Rust structs and enums.

use std::collections::BTreeSet;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value as Json, json};

use super::rust::{IdentifierScope, extract_summary, format_doc_comment, format_string_literal};
use crate::runtime::manifest::Schema;

/// Lists beyond this nesting depth are typed as `Json`.
const MAX_LIST_DEPTH: usize = 2;

/// Keywords that allow fields which a struct of the schema's `properties` would drop.
const OPEN_OBJECT_KEYWORDS: [&str; 7] =
    ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "then", "$ref"];

/// Type names that an input file already uses.
const RESERVED_TYPE_NAMES: [&str; 11] = [
    "Deserialize",
    "Serialize",
    "Json",
    "JsonObject",
    "Option",
    "Vec",
    "String",
    "Result",
    "Clone",
    "Copy",
    "Debug",
];

pub struct InputTypes {
    /// The template context of each struct and enum, outermost first.
    pub items: Vec<Json>,
    pub imports: BTreeSet<&'static str>,
    type_names: IdentifierScope,
}

impl InputTypes {
    pub fn from_schema(schema: &Schema) -> Result<Self> {
        let type_names = IdentifierScope::with_reserved(RESERVED_TYPE_NAMES);
        let mut input_types = Self { items: Vec::new(), imports: BTreeSet::new(), type_names };
        input_types.add_struct(
            "Input",
            &serde_json::from_str(schema.effective())?,
            schema.fills_defaults,
        );
        Ok(input_types)
    }

    /// Returns the Rust type for `schema`, and whether it is nullable. The fallback is `Json`.
    fn resolve_type(&mut self, name: &str, schema: &Json, depth: usize) -> (String, bool) {
        let get_keyword_values = |key: &str| {
            schema[key].as_array().map_or(std::slice::from_ref(&schema[key]), Vec::as_slice)
        };
        let types: Vec<_> =
            get_keyword_values("type").iter().filter(|name| *name != "null").collect();
        let values: Vec<_> =
            get_keyword_values("enum").iter().filter(|value| !value.is_null()).collect();
        let is_nullable = get_keyword_values("type").iter().any(|name| name == "null")
            || (schema["enum"].is_array() && values.len() < get_keyword_values("enum").len());
        let string_values: Option<Vec<_>> = values.iter().map(|value| value.as_str()).collect();
        if let Some(string_values) = string_values.filter(|string_values| !string_values.is_empty())
        {
            return (self.add_enum(name, string_values), is_nullable);
        }
        let is_open_object = OPEN_OBJECT_KEYWORDS
            .iter()
            .any(|key| schema.get(key).is_some_and(|value| value != false));
        let single_type = if let [name] = types[..] { name.as_str() } else { None };
        let rust_type = match single_type {
            Some("string") => "String".to_owned(),
            Some("integer") => "i64".to_owned(),
            Some("number") => "f64".to_owned(),
            Some("boolean") => "bool".to_owned(),
            Some("array") if depth < MAX_LIST_DEPTH && schema.get("prefixItems").is_none() => {
                match self.resolve_type(&format!("{name} item"), &schema["items"], depth + 1) {
                    (item, true) => format!("Vec<Option<{item}>>"),
                    (item, false) => format!("Vec<{item}>"),
                }
            }
            Some("object") if schema["properties"].is_object() && !is_open_object => {
                self.add_struct(name, schema, false)
            }
            Some("object") => self.import_type("JsonObject"),
            _ => return (self.import_type("Json"), false),
        };
        (rust_type, is_nullable)
    }

    fn import_type(&mut self, name: &'static str) -> String {
        self.imports.insert(name);
        name.to_owned()
    }

    fn add_struct(&mut self, name: &str, schema: &Json, fills_defaults: bool) -> String {
        let (name, index) = (self.type_names.allocate_camel_case(name, "Value"), self.items.len());
        let (mut field_names, mut fields) = (IdentifierScope::default(), Vec::new());
        let required_names = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_always_present = required_names.iter().any(|name| name == key)
                || (fills_defaults && !property["default"].is_null());
            let field = field_names.allocate_snake_case(key, "field");
            let (mut rust_type, is_nullable) = self.resolve_type(key, property, 0);
            if is_nullable || !is_always_present {
                rust_type = format!("Option<{rust_type}>");
            }
            let summary = extract_summary(property["description"].as_str().unwrap_or_default());
            fields.push(json!({
                "doc": format_doc_comment("    ///", &summary),
                "rename": format_rename_attribute(key, &field),
                "is_optional": !is_always_present,
                "code": format!("pub {field}: {rust_type}"),
            }));
        }
        self.items.insert(index, json!({"is_enum": false, "name": name, "members": fields}));
        name
    }

    fn add_enum(&mut self, name: &str, values: Vec<&str>) -> String {
        let name = self.type_names.allocate_camel_case(name, "Value");
        let mut variant_names = IdentifierScope::default();
        let variants = IndexSet::<_>::from_iter(values).into_iter().map(|value| {
            let variant = variant_names.allocate_camel_case(value, "Value");
            let rename_attribute = format_rename_attribute(value, &variant);
            json!({"doc": "", "rename": rename_attribute, "is_optional": false, "code": variant})
        });
        let variants = Vec::from_iter(variants);
        self.items.push(json!({"is_enum": true, "name": name, "members": variants}));
        name
    }
}

/// Formats `#[serde(rename)]`, or returns an empty string if `wire_name` equals `rust_name`.
fn format_rename_attribute(wire_name: &str, rust_name: &str) -> String {
    if wire_name == rust_name {
        return String::new();
    }
    format!("    #[serde(rename = {})]\n", format_string_literal(wire_name))
}
