//! Converts a tool's `inputSchema`, in draft 7 or 2020-12, to a 2020-12 schema without references.

use serde_json::json;

use crate::import::subschemas::{
    SCHEMA_LIST_KEYWORDS, SCHEMA_MAP_KEYWORDS, SINGLE_SCHEMA_KEYWORDS,
};
use crate::runtime::{Json, JsonObject};

/// The maximum subschema count, which limits the cost of expanding references.
const MAX_SUBSCHEMA_COUNT: usize = 20_000;
/// The maximum schema depth, so that the result is within serde_json's nesting limit.
const MAX_DEPTH: usize = 40;

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn import_input_schema(schema: &JsonObject) -> Result<Json, String> {
    let root = Json::from(schema.clone());
    let mut inliner =
        ReferenceInliner { root: &root, active_references: vec!["#"], subschema_count: 0 };
    let Json::Object(mut schema) = inliner.inline_schema(&root, 0)? else {
        return Err("`inputSchema` is not an object schema".to_owned());
    };
    schema.insert("type".into(), "object".into());
    let has_other_properties = COMBINATORS.iter().any(|keyword| schema.contains_key(*keyword));
    // A tool's undeclared arguments are rejected unless `additionalProperties` is present.
    if schema.get("additionalProperties") == Some(&Json::Bool(false)) {
        schema.shift_remove("additionalProperties");
    } else if !schema.contains_key("properties") && !has_other_properties {
        schema.entry("additionalProperties").or_insert(true.into());
    }
    declare_branch_properties(&mut schema);
    Ok(schema.into())
}

/// Removes the combinators at the root of `schema`, which model APIs reject.
pub fn remove_root_combinators(mut schema: Json) -> Json {
    if let Json::Object(keywords) = &mut schema {
        keywords.retain(|keyword, _| !COMBINATORS.contains(&&**keyword));
    }
    schema
}

/// Adds each property that only combinators declare to the root, as the union of its schemas.
fn declare_branch_properties(schema: &mut JsonObject) {
    let mut alternatives = indexmap::IndexMap::<String, Vec<Json>>::new();
    let mut pending_schemas = vec![&*schema];
    while let Some(parent) = pending_schemas.pop() {
        let branch_lists =
            COMBINATORS.iter().filter_map(|keyword| parent.get(*keyword)?.as_array());
        for branch in branch_lists.flatten().filter_map(Json::as_object) {
            pending_schemas.push(branch);
            for (name, property) in
                branch.get("properties").and_then(Json::as_object).into_iter().flatten()
            {
                let existing_alternatives = alternatives.entry(name.clone()).or_default();
                existing_alternatives
                    .extend((!existing_alternatives.contains(property)).then(|| property.clone()));
            }
        }
    }
    if let Json::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) {
        for (name, mut schemas) in alternatives {
            let union_schema =
                if schemas.len() == 1 { schemas.remove(0) } else { json!({"anyOf": schemas}) };
            properties.entry(name).or_insert(union_schema);
        }
    }
}

struct ReferenceInliner<'a> {
    root: &'a Json,
    active_references: Vec<&'a str>,
    subschema_count: usize,
}

impl<'a> ReferenceInliner<'a> {
    fn inline_schema(&mut self, schema: &'a Json, depth: usize) -> Result<Json, String> {
        self.subschema_count += 1;
        if self.subschema_count > MAX_SUBSCHEMA_COUNT || depth > MAX_DEPTH {
            return Err(format!(
                "`inputSchema` expands to more than {MAX_SUBSCHEMA_COUNT} schemas or {MAX_DEPTH} levels"
            ));
        }
        let keywords = match schema {
            Json::Object(keywords) => keywords,
            Json::Array(schemas) => {
                return schemas.iter().map(|item| self.inline_schema(item, depth + 1)).collect();
            }
            boolean_schema => return Ok(boolean_schema.clone()),
        };
        let mut inlined_schema = match keywords.get("$ref").and_then(Json::as_str) {
            Some(reference) => self.inline_reference(reference, depth)?,
            None => JsonObject::new(),
        };
        for (keyword, value) in keywords {
            let value = match (keyword.as_str(), value) {
                ("$ref" | "$defs" | "definitions" | "$schema" | "$id", _) => continue,
                (name, Json::Object(schemas)) if SCHEMA_MAP_KEYWORDS.contains(&name) => {
                    let entries = schemas.iter().map(|(name, schema)| {
                        Ok((name.clone(), self.inline_schema(schema, depth + 1)?))
                    });
                    entries.collect::<Result<JsonObject, String>>()?.into()
                }
                (name, _)
                    if SINGLE_SCHEMA_KEYWORDS.contains(&name)
                        || SCHEMA_LIST_KEYWORDS.contains(&name)
                        || name == "additionalItems" =>
                {
                    self.inline_schema(value, depth + 1)?
                }
                _ => value.clone(),
            };
            inlined_schema.insert(keyword.clone(), value);
        }
        convert_tuple(&mut inlined_schema);
        Ok(inlined_schema.into())
    }

    /// Inlines `reference`. A recursive reference is reduced to its type, and the upstream server
    /// validates the value.
    fn inline_reference(&mut self, reference: &'a str, depth: usize) -> Result<JsonObject, String> {
        let pointer = reference.strip_prefix('#').map(percent_encoding::percent_decode_str);
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer.decode_utf8_lossy()));
        let target = target.ok_or_else(|| {
            format!("the `$ref` to `{reference}` in `inputSchema` does not resolve")
        })?;
        if self.active_references.contains(&reference) {
            return Ok(target
                .get("type")
                .map(|name| ("type".into(), name.clone()))
                .into_iter()
                .collect());
        }
        self.active_references.push(reference);
        let inlined_schema = self.inline_schema(target, depth + 1);
        self.active_references.pop();
        Ok(if let Json::Object(keywords) = inlined_schema? { keywords } else { JsonObject::new() })
    }
}

/// Converts a draft 7 tuple: an `items` list becomes `prefixItems`, and `additionalItems` becomes
/// `items`.
fn convert_tuple(keywords: &mut JsonObject) {
    let additional_items = keywords.shift_remove("additionalItems");
    if keywords.get("items").is_some_and(Json::is_array) {
        let prefix_items = keywords.shift_remove("items");
        keywords.extend(prefix_items.map(|schemas| ("prefixItems".to_owned(), schemas)));
        keywords.extend(additional_items.map(|schema| ("items".to_owned(), schema)));
    }
}
