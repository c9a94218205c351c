//! Inlines `$ref` and `allOf`, so that equivalent schemas compare equal.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::keywords::OPAQUE_KEYWORDS;
use crate::runtime::manifest::JsonText;
use crate::runtime::{CowStr, Json, JsonObject};

const ALL_TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

/// A server's named schemas, keyed by their `$ref`.
pub struct Definitions(pub HashMap<String, Json>);

impl Definitions {
    pub fn parse(definitions: &[(CowStr, JsonText)]) -> Self {
        let parse_definition = |(name, text): &(CowStr, JsonText)| {
            (format!("#/$defs/{name}"), serde_json::from_str(text).unwrap_or_default())
        };
        Self(definitions.iter().map(parse_definition).collect())
    }
}

/// Returns every `$ref` in `schema`.
pub fn collect_references(schema: &Json) -> Vec<&str> {
    let (mut references, mut pending_schemas) = (Vec::new(), vec![schema]);
    while let Some(json) = pending_schemas.pop() {
        match json {
            Json::Object(object) => {
                references.extend(object.get("$ref").and_then(Json::as_str));
                pending_schemas.extend(object.values());
            }
            Json::Array(items) => pending_schemas.extend(items),
            _ => {}
        }
    }
    references
}

/// A tool's root schema and the shared definitions, for resolving references.
#[derive(Clone, Copy)]
pub struct SchemaDocument<'a> {
    pub root: &'a Json,
    pub definitions: &'a Definitions,
}

impl<'a> SchemaDocument<'a> {
    pub fn resolve_reference(self, reference: &str) -> Option<&'a Json> {
        let find_local_target = || self.root.pointer(reference.strip_prefix('#')?);
        self.definitions.0.get(reference).or_else(find_local_target)
    }

    pub fn flatten_schema(self, schema: &Json) -> FlattenedSchema {
        let (mut flattened_schema, mut visited_references) =
            (FlattenedSchema::default(), HashSet::new());
        let (mut pending_schemas, mut merged_schemas) = (vec![schema], Vec::new());
        while let Some(schema) = pending_schemas.pop() {
            merged_schemas.push(schema);
            if schema == false {
                flattened_schema.merge_keyword("type", &Json::Array(Vec::new()));
            }
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                match (keyword.as_str(), value) {
                    ("$ref", Json::String(reference)) if visited_references.insert(reference) => {
                        pending_schemas.extend(self.resolve_reference(reference));
                    }
                    ("$ref", _) => {}
                    ("allOf", Json::Array(subschemas)) => {
                        pending_schemas.extend(subschemas.iter().rev())
                    }
                    ("anyOf" | "oneOf", Json::Array(item)) if item.len() == 1 => {
                        pending_schemas.extend(item)
                    }
                    ("oneOf", _) => flattened_schema.merge_keyword("anyOf", value),
                    ("const", _) => {
                        flattened_schema.merge_keyword("enum", &Json::Array(vec![value.clone()]))
                    }
                    _ => flattened_schema.merge_keyword(keyword, value),
                }
            }
        }
        // One subschema's `additionalProperties` also applies to properties that only siblings
        // declare.
        let properties = flattened_schema.0.get_mut("properties").and_then(Json::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            let non_declaring_schemas = merged_schemas
                .iter()
                .filter(|merged_schema| merged_schema["properties"].get(name).is_none());
            for additional_schema in non_declaring_schemas
                .filter_map(|merged_schema| merged_schema.get("additionalProperties"))
            {
                intersect_schemas(property, additional_schema);
            }
        }
        flattened_schema
    }
}

/// A conjunction of keywords. `oneOf` is stored as `anyOf`, and `const` as `enum`.
#[derive(Clone, Default, PartialEq)]
pub struct FlattenedSchema(pub JsonObject);

impl FlattenedSchema {
    pub fn get(&self, keyword: &str) -> Option<&Json> {
        self.0.get(keyword)
    }

    pub fn get_array(&self, keyword: &str) -> &[Json] {
        self.get(keyword).and_then(Json::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn iter_properties(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.get("properties").and_then(Json::as_object).into_iter().flatten()
    }

    pub fn get_property(&self, name: &str) -> Option<&Json> {
        self.get("properties")?.get(name)
    }

    /// Returns the allowed types. `number` includes `integer`, and `enum` allows only its values'
    /// types.
    pub fn collect_types(&self) -> BTreeSet<&'static str> {
        let mut types = self.get("type").map_or(ALL_TYPES.into(), parse_types);
        if let Some(Json::Array(values)) = self.get("enum") {
            types.retain(|name| values.iter().any(|value| get_json_type(value) == *name));
        }
        types
    }

    /// Intersects the schema with one keyword. For a repeated annotation, the first value is kept.
    fn merge_keyword(&mut self, keyword: &str, value: &Json) {
        let Some(existing_value) = self.0.get_mut(keyword) else {
            self.0.insert(keyword.to_owned(), value.clone());
            return;
        };
        match (keyword, existing_value, value) {
            ("properties", Json::Object(existing_value), Json::Object(additional_value)) => {
                for (name, schema) in additional_value {
                    intersect_schemas(
                        existing_value.entry(name).or_insert_with(|| schema.clone()),
                        schema,
                    );
                }
            }
            ("items" | "additionalProperties", existing_value, _) => {
                intersect_schemas(existing_value, value)
            }
            (_, existing_value, _) if OPAQUE_KEYWORDS.contains(&keyword) => {
                intersect_schemas(existing_value, value)
            }
            ("required", Json::Array(existing_value), Json::Array(additional_value)) => {
                existing_value.extend_from_slice(additional_value)
            }
            ("enum", Json::Array(existing_value), Json::Array(additional_value)) => {
                existing_value.retain(|item| additional_value.contains(item))
            }
            ("type", existing_value, _) => {
                *existing_value =
                    (&parse_types(existing_value) & &parse_types(value)).into_iter().collect()
            }
            // Each alternative of the existing union must also match the added union.
            ("anyOf", Json::Array(existing_value), _) => {
                existing_value.iter_mut().for_each(|variant| {
                    intersect_schemas(variant, &serde_json::json!({"anyOf": value}))
                });
            }
            (_, existing_value @ Json::Number(_), Json::Number(_)) => {
                let is_lower_bound = keyword.starts_with("min") || keyword == "exclusiveMinimum";
                if keyword != "default"
                    && is_lower_bound == (value.as_f64() > existing_value.as_f64())
                {
                    *existing_value = value.clone();
                }
            }
            _ => {}
        }
    }
}

fn intersect_schemas(existing_schema: &mut Json, value: &Json) {
    if existing_schema != value {
        *existing_schema = serde_json::json!({"allOf": [existing_schema.take(), value]});
    }
}

fn parse_types(declared_types: &Json) -> BTreeSet<&'static str> {
    let names =
        declared_types.as_array().map_or(std::slice::from_ref(declared_types), Vec::as_slice);
    let has_name = |name: &str| names.iter().any(|item| item == name);
    ALL_TYPES
        .into_iter()
        .filter(|&name| has_name(name) || name == "integer" && has_name("number"))
        .collect()
}

pub fn get_json_type(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) if value.as_f64().is_some_and(|number| number.fract() == 0.0) => "integer",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}

/// Formats types for a message, such as `number or null`.
pub fn describe_types(types: &BTreeSet<&str>) -> String {
    let is_listed =
        |name: &&str| types.contains(name) && (*name != "integer" || !types.contains("number"));
    match types.len() {
        0 => "nothing".to_owned(),
        type_count if type_count == ALL_TYPES.len() => "anything".to_owned(),
        _ => ALL_TYPES.into_iter().filter(is_listed).collect::<Vec<_>>().join(" or "),
    }
}
