//! Compares two JSON Schemas by traversing them in parallel.
//!
//! Each difference narrows or widens the set of valid values. Narrowing is breaking for an input,
//! and widening is breaking for an output.

mod flatten;
mod keywords;
mod variants;

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use self::flatten::{Definitions, FlattenedSchema, SchemaDocument, collect_references};
use super::{ChangeRecorder, format_code_span};
use crate::runtime::manifest::JsonText;
use crate::runtime::manifest::Schema;
use crate::runtime::{CowStr, Json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SchemaRole {
    Input,
    Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ChangeEffect {
    Narrows,
    Widens,
    NarrowsAndWidens,
    Neutral,
}

/// The shared definitions of the old and the new server.
pub struct SchemaDefinitions {
    old_definitions: Definitions,
    new_definitions: Definitions,
    /// References whose targets are identical, including transitively referenced definitions.
    unchanged_references: HashSet<String>,
}

impl SchemaDefinitions {
    pub fn new(
        old_definitions: &[(CowStr, JsonText)],
        new_definitions: &[(CowStr, JsonText)],
    ) -> Self {
        let (old_definitions, new_definitions) =
            (Definitions::parse(old_definitions), Definitions::parse(new_definitions));
        let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
        let (mut unchanged_references, mut changed_names) = (HashSet::new(), Vec::new());
        for (name, schema) in &old_definitions.0 {
            collect_references(schema)
                .into_iter()
                .for_each(|reference| dependents.entry(reference).or_default().push(name));
            if new_definitions.0.get(name) == Some(schema) {
                unchanged_references.insert(name.clone());
            } else {
                changed_names.push(name.as_str());
            }
        }
        while let Some(name) = changed_names.pop() {
            changed_names.extend(
                dependents
                    .get(name)
                    .into_iter()
                    .flatten()
                    .filter(|dependent| unchanged_references.remove(**dependent)),
            );
        }
        Self { old_definitions, new_definitions, unchanged_references }
    }

    pub fn compare_schemas(
        &self,
        recorder: &mut ChangeRecorder<'_>,
        role: SchemaRole,
        old_schema: &Schema,
        new_schema: &Schema,
    ) {
        if self.is_textually_equal(old_schema, new_schema) {
            return;
        }
        let (old_root, new_root) =
            (parse_enforced_schema(old_schema), parse_enforced_schema(new_schema));
        let mut comparer = SchemaComparer {
            role,
            old_document: SchemaDocument { root: &old_root, definitions: &self.old_definitions },
            new_document: SchemaDocument { root: &new_root, definitions: &self.new_definitions },
            unchanged_references: &self.unchanged_references,
            pending_pairs: VecDeque::new(),
            visited_hashes: HashSet::new(),
            hasher: RandomState::new(),
            changes: Default::default(),
        };
        comparer.visit_pair(String::new(), &old_root, &new_root);
        // The traversal is breadth-first, so a shared definition is reported at its shortest path.
        while let Some((path, old_schema, new_schema)) = comparer.pending_pairs.pop_front() {
            comparer.compare_flattened_schemas(&path, &old_schema, &new_schema);
        }
        for (is_breaking, change) in comparer.changes {
            recorder.record_change(is_breaking, change);
        }
    }

    /// Fast path that detects an unchanged schema by comparing its text, without parsing.
    fn is_textually_equal(&self, old_schema: &Schema, new_schema: &Schema) -> bool {
        let text = old_schema.enforced.as_ref().unwrap_or(&old_schema.advertised);
        (&old_schema.advertised, &old_schema.enforced)
            == (&new_schema.advertised, &new_schema.enforced)
            && (self.unchanged_references.len() == self.old_definitions.0.len()
                || !text.contains("$ref"))
    }
}

/// Parses the enforced schema, adding the advertised top-level descriptions and defaults.
fn parse_enforced_schema(schema: &Schema) -> Json {
    let Some(Ok(mut enforced_schema)) =
        schema.enforced.as_deref().map(serde_json::from_str::<Json>)
    else {
        return schema.to_object().into();
    };
    for (name, advertised_schema, _) in schema.properties() {
        let property =
            enforced_schema.get_mut("properties").and_then(|properties| properties.get_mut(&name));
        let Some(Json::Object(property)) = property else { continue };
        for keyword in ["description", "default"] {
            property.extend(
                advertised_schema.get(keyword).map(|value| (keyword.to_owned(), value.clone())),
            );
        }
    }
    enforced_schema
}

struct SchemaComparer<'a> {
    role: SchemaRole,
    old_document: SchemaDocument<'a>,
    new_document: SchemaDocument<'a>,
    unchanged_references: &'a HashSet<String>,
    pending_pairs: VecDeque<(String, FlattenedSchema, FlattenedSchema)>,
    /// Hashes of the visited pairs that contain a `$ref`, so that the traversal of recursive
    /// schemas terminates.
    visited_hashes: HashSet<u64>,
    hasher: RandomState,
    changes: indexmap::IndexSet<(bool, String)>,
}

impl SchemaComparer<'_> {
    fn visit_pair(&mut self, path: String, old_schema: &Json, new_schema: &Json) {
        if self.are_schemas_equal(old_schema, new_schema) {
            return;
        }
        let (old_flat_schema, new_flat_schema) = (
            self.old_document.flatten_schema(old_schema),
            self.new_document.flatten_schema(new_schema),
        );
        let is_leaf = |flattened_schema: &FlattenedSchema| {
            flattened_schema.0.values().all(|value| collect_references(value).is_empty())
        };
        if is_leaf(&old_flat_schema) && is_leaf(&new_flat_schema)
            || self.is_first_visit(old_schema, new_schema)
        {
            self.pending_pairs.push_back((path, old_flat_schema, new_flat_schema));
        }
    }

    fn is_first_visit(&mut self, old_schema: &Json, new_schema: &Json) -> bool {
        self.visited_hashes
            .insert(self.hasher.hash_one((old_schema.to_string(), new_schema.to_string())))
    }

    fn are_schemas_equal(&self, old_schema: &Json, new_schema: &Json) -> bool {
        old_schema == new_schema
            && collect_references(old_schema)
                .into_iter()
                .all(|reference| self.unchanged_references.contains(reference))
    }

    /// Records a change. `change` is appended to a label for the value at `path`.
    fn record_change(&mut self, path: &str, effect: ChangeEffect, change: impl std::fmt::Display) {
        let breaking_effect = if self.role == SchemaRole::Input {
            ChangeEffect::Narrows
        } else {
            ChangeEffect::Widens
        };
        let label = match (self.role, path) {
            (SchemaRole::Input, "") => "input".to_owned(),
            (SchemaRole::Output, "") => "output".to_owned(),
            (SchemaRole::Input, _) => format!("argument {}", format_code_span(path)),
            (SchemaRole::Output, _) => format!("output {}", format_code_span(path)),
        };
        self.changes.insert((
            effect == breaking_effect || effect == ChangeEffect::NarrowsAndWidens,
            format!("{label} {change}"),
        ));
    }

    fn compare_flattened_schemas(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        if old_schema.get("anyOf").is_some() || new_schema.get("anyOf").is_some() {
            self.compare_annotations(path, old_schema, new_schema);
            return self.compare_unions(path, old_schema, new_schema);
        }
        let shared_types = &old_schema.collect_types() & &new_schema.collect_types();
        self.compare_types(path, old_schema, new_schema);
        if shared_types.is_empty()
            && (old_schema.get("enum").is_none() || new_schema.get("enum").is_none())
        {
            return;
        }
        self.compare_annotations(path, old_schema, new_schema);
        self.compare_constraints(path, old_schema, new_schema, &shared_types);
        if shared_types.contains("array") {
            self.visit_pair(
                format!("{path}[]"),
                unwrap_or_any(old_schema.get("items")),
                unwrap_or_any(new_schema.get("items")),
            );
        }
        if shared_types.contains("object") {
            self.compare_properties(path, old_schema, new_schema);
            self.compare_additional_properties(path, old_schema, new_schema);
        }
    }

    fn compare_properties(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        let collect_required_names =
            |flattened_schema: &'_ FlattenedSchema| -> indexmap::IndexSet<String> {
                flattened_schema
                    .get_array("required")
                    .iter()
                    .filter_map(Json::as_str)
                    .map(str::to_owned)
                    .collect()
            };
        let (old_required_names, new_required_names) =
            (collect_required_names(old_schema), collect_required_names(new_schema));
        let declared_names =
            old_schema.iter_properties().chain(new_schema.iter_properties()).map(|(name, _)| name);
        let names: indexmap::IndexSet<_> =
            declared_names.chain(&old_required_names).chain(&new_required_names).collect();
        for name in names {
            let path = join_path(path, name);
            let (was_required, is_required) =
                (old_required_names.contains(name), new_required_names.contains(name));
            match (old_schema.get_property(name), new_schema.get_property(name)) {
                (Some(_), None) => {
                    self.record_change(&path, ChangeEffect::NarrowsAndWidens, "was removed")
                }
                (None, Some(_)) if is_required && !was_required => {
                    self.record_change(&path, ChangeEffect::Narrows, "was added, and is required");
                }
                (None, Some(_)) => self.record_change(&path, ChangeEffect::Neutral, "was added"),
                (old_property, new_property) => {
                    match (was_required, is_required) {
                        (false, true) => {
                            self.record_change(&path, ChangeEffect::Narrows, "is now required")
                        }
                        (true, false) => {
                            self.record_change(&path, ChangeEffect::Widens, "is now optional")
                        }
                        _ => {}
                    }
                    // A default added or removed together with `required` is not reported
                    // separately.
                    let remove_default = |schema: Option<&Json>| {
                        let mut schema = unwrap_or_any(schema).clone();
                        if let Some(object) =
                            schema.as_object_mut().filter(|_| was_required != is_required)
                        {
                            object.shift_remove("default");
                        }
                        schema
                    };
                    self.visit_pair(
                        path,
                        &remove_default(old_property),
                        &remove_default(new_property),
                    );
                }
            }
        }
    }

    fn compare_additional_properties(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        // The server rejects unknown top-level arguments unless the schema allows them.
        let implicit_schema = Json::Bool(!path.is_empty() || self.role == SchemaRole::Output);
        let [old_schema, new_schema] = [old_schema, new_schema].map(|flattened_schema| {
            flattened_schema.get("additionalProperties").unwrap_or(&implicit_schema)
        });
        match (old_schema == false, new_schema == false) {
            (false, true) => self.record_change(
                path,
                ChangeEffect::Narrows,
                "no longer allows additional properties",
            ),
            (true, false) => {
                self.record_change(path, ChangeEffect::Neutral, "now allows additional properties")
            }
            _ => self.visit_pair(join_path(path, "*"), old_schema, new_schema),
        }
    }
}

fn unwrap_or_any(schema: Option<&Json>) -> &Json {
    schema.unwrap_or(&Json::Bool(true))
}

fn join_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}
