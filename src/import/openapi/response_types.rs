//! Writes each operation's success response as the JSON Schema subset of `runtime::response_type`.
//!
//! The target of each `$ref` is written once, as a shared definition.

use serde_json::json;

use super::document::Document;
use super::operation_nodes::OperationNodes;
use super::responses::find_response_schemas;
use super::schema::{SubtypeCache, get_reference_name};
use super::tree::{Node, NodeKind};
use crate::import::collections::{HashMap, IndexSet};
use crate::import::names::{NameAllocator, sanitize_argument_name};
use crate::runtime::manifest::JsonText;
use crate::runtime::{CowStr, Json, JsonObject};

/// The maximum number of `enum` values. A longer `enum` is replaced by its type.
const MAX_ENUM_VALUES: usize = 12;

/// A schema node, and whether the definition includes the schema's subtypes.
type DefinitionKey<'d> = (Node<'d>, bool);

pub struct ResponseTypeWriter<'a, 'd> {
    document: &'a Document<'d>,
    prefix: &'a str,
    names: NameAllocator,
    references: HashMap<DefinitionKey<'d>, String>,
    pending_definitions: Vec<(String, DefinitionKey<'d>)>,
    subtypes: SubtypeCache<'d>,
}

impl<'a, 'd> ResponseTypeWriter<'a, 'd> {
    /// Creates a writer that prepends `prefix` to the name of each definition.
    pub fn new(document: &'a Document<'d>, prefix: &'a str) -> Self {
        let (references, pending_definitions, subtypes) = Default::default();
        Self {
            document,
            prefix,
            names: NameAllocator::new(200),
            references,
            pending_definitions,
            subtypes,
        }
    }

    /// Writes the response type, or returns `None` if no success response has a JSON body with a
    /// schema.
    pub fn write_response(&mut self, nodes: &OperationNodes<'d>) -> Option<JsonText> {
        let mut members = IndexSet::default();
        for (schema, is_shared) in find_response_schemas(self.document, nodes) {
            members.insert(match schema {
                Some(schema) if is_shared && schema.get("$ref").is_none() => {
                    json!({"$ref": self.register_definition(schema, "response", false)})
                }
                Some(schema) => self.write_schema(schema, false).into(),
                None => json!({}),
            });
        }
        let schema = if members.len() > 1 {
            json!({"anyOf": Vec::from_iter(members)})
        } else {
            members.pop().filter(|schema| *schema != json!({}))?
        };
        Some(JsonText::from(&schema))
    }

    /// Writes every definition that the responses refer to, directly or transitively.
    pub fn write_definitions(mut self) -> Vec<(CowStr, JsonText)> {
        let mut definitions = Vec::new();
        while let Some((name, (node, has_subtypes))) = self.pending_definitions.pop() {
            let schema = if has_subtypes {
                let subtypes = self.subtypes.list_subtypes(self.document, node);
                let mut members = Vec::new();
                for (name, member) in std::iter::once(("base", node)).chain(subtypes) {
                    let reference = self.register_definition(member, name, false);
                    members.push(json!({"$ref": reference}));
                }
                json!({"anyOf": members})
            } else {
                self.write_schema(node, false).into()
            };
            definitions.push((name.into(), JsonText::from(&schema)));
        }
        definitions
    }

    /// Registers `node` as a shared definition, and returns its `$ref`.
    fn register_definition(&mut self, node: Node<'d>, name: &str, has_subtypes: bool) -> String {
        let key = (node, has_subtypes);
        let reference = self.references.entry(key).or_insert_with(|| {
            let name = format!("{}.{name}", self.prefix);
            let name = self.names.allocate_name(&sanitize_argument_name(&name));
            self.pending_definitions.push((name.clone(), key));
            format!("#/$defs/{name}")
        });
        reference.clone()
    }

    /// Writes the schema of `node`. `is_base` is true for a member of `allOf`, whose subtypes are
    /// excluded.
    fn write_schema(&mut self, node: Node<'d>, is_base: bool) -> JsonObject {
        let mut schema = JsonObject::new();
        let mut additional_schema = None;
        for (key, value) in node.iter_entries() {
            let (key, json) = match key {
                "$ref" if value.kind() == NodeKind::String => {
                    let Ok(target) = self.document.resolve_reference(value) else {
                        // An unresolved base schema may declare any field.
                        let open_object = ("additionalProperties".to_owned(), true.into());
                        return is_base.then_some(open_object).into_iter().collect();
                    };
                    let has_subtypes =
                        !is_base && !self.subtypes.list_subtypes(self.document, target).is_empty();
                    let name = value.as_str().and_then(get_reference_name).unwrap_or("schema");
                    (key, self.register_definition(target, name, has_subtypes).into())
                }
                "type" => {
                    let mut names: Vec<_> = value.iter_strings().map(str::to_lowercase).collect();
                    (key, if names.len() == 1 { names.remove(0).into() } else { names.into() })
                }
                "nullable" | "x-nullable" if value.as_bool() == Some(true) => {
                    ("nullable", true.into())
                }
                "required" if value.kind() == NodeKind::List => {
                    (key, value.iter_strings().collect())
                }
                "const" if value.kind() == NodeKind::String => (key, value.to_json()),
                "enum" if value.iter_items().nth(MAX_ENUM_VALUES).is_none() => {
                    (key, value.to_json())
                }
                "properties" => {
                    let Ok(properties) = self.document.resolve_node(value) else { continue };
                    let write_property = |(name, property): (&str, _)| {
                        (name.to_owned(), Json::from(self.write_schema(property, false)))
                    };
                    (key, properties.iter_entries().map(write_property).collect())
                }
                "items" if node.get("prefixItems").is_none() => {
                    (key, self.write_schema(value, false).into())
                }
                "allOf" | "anyOf" | "oneOf" => {
                    let is_base = is_base || key == "allOf" && extends_members(node);
                    (
                        key,
                        value
                            .iter_items()
                            .map(|member| self.write_schema(member, is_base))
                            .collect(),
                    )
                }
                "additionalProperties" if value.as_bool() != Some(false) => {
                    additional_schema.get_or_insert(self.write_schema(value, false));
                    continue;
                }
                "unevaluatedProperties" if value.as_bool() == Some(false) => continue,
                "patternProperties"
                | "unevaluatedProperties"
                | "then"
                | "else"
                | "dependentSchemas"
                | "dependencies"
                | "$dynamicRef" => {
                    additional_schema = Some(JsonObject::new());
                    continue;
                }
                _ => continue,
            };
            schema.insert(key.to_owned(), json);
        }
        schema.extend(
            additional_schema.map(|value| ("additionalProperties".to_owned(), value.into())),
        );
        add_undeclared_required_properties(&mut schema);
        self.document.consume_budget(16 * schema.len());
        schema
    }
}

/// Returns whether `schema` extends its `allOf` members, instead of only annotating one reference.
fn extends_members(schema: Node<'_>) -> bool {
    let has_structure = |member: &Node<'_>| {
        ["$ref", "properties", "allOf", "anyOf", "oneOf"]
            .iter()
            .any(|key| member.get(key).is_some())
    };
    schema.get("properties").is_some()
        || schema.get_items("allOf").filter(has_structure).count() > 1
}

/// Adds a property for each name in `required` that `properties` omits.
fn add_undeclared_required_properties(schema: &mut JsonObject) {
    let Some(Json::Array(required_names)) = schema.get("required").cloned() else { return };
    let Some(Json::Object(properties)) = schema.get_mut("properties") else { return };
    for name in required_names
        .iter()
        .filter_map(Json::as_str)
        .filter(|_| !properties.is_empty())
        .collect::<Vec<_>>()
    {
        properties.entry(name).or_insert_with(|| json!({}));
    }
}
