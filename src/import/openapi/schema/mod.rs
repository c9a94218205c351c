//! Converts schemas of every OpenAPI version to [`NormalizedSchema`], then to JSON Schema 2020-12.
//!
//! A schema is normalized on first use and refers to subschemas by [`SchemaId`], so recursion needs
//! no special handling and a shared schema is read once. Contradictory keywords are resolved
//! permissively, since the API performs the final validation.

mod definitions;
mod input;
mod json_writer;
mod merge;
mod normalize;
mod normalized_schema;

mod schema_writer;
#[expect(
    clippy::mutable_key_type,
    reason = "a node is hashed by its tree and index, which never changes"
)]
mod subtypes;
mod xml;

use std::rc::Rc;

pub use input::{Argument, OperationInput, Requirement};
pub use merge::{get_reference_name, is_scalar_example};
pub use normalized_schema::{AdditionalProperties, NormalizedSchema, TypeSet};
pub use subtypes::SubtypeCache;

use super::document::{Document, ImportError};
use super::tree::Node;
use crate::import::collections::{IndexMap, IndexSet};
use definitions::Definitions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SchemaId(usize);

/// The schema nodes that apply to one value, and the context that affects their normalization.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SchemaKey<'d> {
    nodes: Vec<Node<'d>>,
    /// Whether the schema is a union branch whose parent has properties, so that it cannot forbid
    /// other properties.
    is_open: bool,
    /// The parent's `readOnly` properties, which this schema must not require.
    read_only_names: Vec<&'d str>,
    /// Whether the schema describes a partial update, in which no property is required.
    is_patch: bool,
}

impl<'d> SchemaKey<'d> {
    fn new(nodes: Vec<Node<'d>>, is_patch: bool) -> Self {
        Self { nodes, is_open: false, read_only_names: Vec::new(), is_patch }
    }
}

/// A property that a request may contain.
pub struct Field<'d> {
    pub name: &'d str,
    pub schema: Rc<NormalizedSchema<'d>>,
    pub is_required: bool,
}

pub struct SchemaRegistry<'a, 'd> {
    document: &'a Document<'d>,
    entries: IndexMap<SchemaKey<'d>, Option<Rc<NormalizedSchema<'d>>>>,
    /// The index in `entries` at which the schemas of the current operation start.
    first_unreleased_index: usize,
    identities: IndexSet<(SchemaKey<'d>, bool)>,
    subtypes: subtypes::SubtypeCache<'d>,
    definitions: Definitions<'d>,
    /// The cached detail level index of each large body.
    detail_level_cache: IndexMap<Vec<(SchemaId, Requirement)>, usize>,
    /// Unresolved references. Each is treated as a schema that accepts any value.
    pub unresolved_references: IndexMap<Node<'d>, ImportError<'d>>,
}

impl<'a, 'd> SchemaRegistry<'a, 'd> {
    /// Creates a registry that prepends `prefix` to the name of each definition.
    pub fn new(document: &'a Document<'d>, prefix: &str) -> Self {
        Self {
            document,
            entries: IndexMap::default(),
            first_unreleased_index: 0,
            identities: IndexSet::default(),
            subtypes: subtypes::SubtypeCache::default(),
            definitions: Definitions::new(prefix),
            detail_level_cache: IndexMap::default(),
            unresolved_references: IndexMap::default(),
        }
    }

    /// Returns the normalized schema of `node`. `None` yields the unconstrained schema.
    pub fn read_schema(&mut self, node: Option<Node<'d>>) -> Rc<NormalizedSchema<'d>> {
        let id = self.intern_nodes(node.into_iter().collect());
        self.get_schema(id)
    }

    /// Reads the schema of a partial update, in which only array items have required properties.
    pub fn read_patch_schema(&mut self, node: Option<Node<'d>>) -> Rc<NormalizedSchema<'d>> {
        let id = self.intern_key(SchemaKey::new(node.into_iter().collect(), true));
        self.get_schema(id)
    }

    pub fn get_schema(&mut self, id: SchemaId) -> Rc<NormalizedSchema<'d>> {
        let (key, cached_schema) =
            self.entries.get_index(id.0).expect("every SchemaId is an index into this table");
        if let Some(schema) = cached_schema {
            return schema.clone();
        }
        let schema = Rc::new(NormalizedSchema {
            id: Some(id),
            ..normalize::normalize_schema(key.clone(), self)
        });
        self.entries[id.0] = Some(schema.clone());
        schema
    }

    /// Frees the schemas that are declared inside `operation`, since other operations rarely use
    /// them. A freed schema is normalized again on its next use.
    pub fn release_operation_schemas(&mut self, operation: Node<'d>) {
        for (key, cached_schema) in &mut self.entries[self.first_unreleased_index..] {
            if key.nodes.first().is_some_and(|&node| operation.contains(node)) {
                *cached_schema = None;
            }
        }
        self.first_unreleased_index = self.entries.len();
    }

    /// Returns the fields of `schema`, excluding `readOnly` properties, which occur only in
    /// responses even if they are `required`.
    pub fn get_fields(&mut self, schema: &NormalizedSchema<'d>) -> Vec<Field<'d>> {
        self.document.consume_budget(schema.properties.len() * 8);
        let create_field = |(&name, &id): (&&'d str, &SchemaId)| Field {
            name,
            schema: self.get_schema(id),
            is_required: schema.required_names.contains(name),
        };
        schema
            .properties
            .iter()
            .map(create_field)
            .filter(|field| !field.schema.is_read_only)
            .collect()
    }

    /// Returns the scalar properties that are both `required` and `readOnly`, as optional fields.
    ///
    /// Some APIs require such a property in the request, such as the version of the resource being
    /// updated.
    pub fn get_required_read_only_fields(
        &mut self,
        schema: &NormalizedSchema<'d>,
    ) -> Vec<Field<'d>> {
        let find_field = |&name: &&'d str| {
            Some(Field {
                name,
                schema: self.get_schema(*schema.properties.get(name)?),
                is_required: false,
            })
        };
        let required_fields = schema.required_names.iter().filter_map(find_field);
        required_fields
            .filter(|field| field.schema.is_read_only && !field.schema.is_compound())
            .collect()
    }

    /// Builds an object schema from `fields`, whose schemas must come from [`Self::read_schema`].
    pub fn build_object(&mut self, fields: &[Field<'d>]) -> NormalizedSchema<'d> {
        NormalizedSchema {
            properties: fields
                .iter()
                .filter_map(|field| Some((field.name, field.schema.id?)))
                .collect(),
            required_names: fields
                .iter()
                .filter(|field| field.is_required)
                .map(|field| field.name)
                .collect(),
            identity: usize::MAX,
            ..NormalizedSchema::with_types(TypeSet::OBJECT)
        }
    }

    /// Returns the branches of all unions in `schema`.
    pub fn get_branches(&mut self, schema: &NormalizedSchema<'d>) -> Vec<Rc<NormalizedSchema<'d>>> {
        self.document.consume_budget(schema.unions.iter().map(Vec::len).sum::<usize>() * 8);
        schema.unions.iter().flatten().map(|branch| self.get_schema(branch.id)).collect()
    }

    /// Returns whether `schema` or one of its branches is a file or an array of files.
    pub fn contains_files(&mut self, schema: &NormalizedSchema<'d>) -> bool {
        let branches = self.get_branches(schema);
        std::iter::once(schema).chain(branches.iter().map(Rc::as_ref)).any(|candidate| {
            candidate.is_binary
                || candidate.items.is_some_and(|items| self.get_schema(items).is_binary)
        })
    }

    fn intern_nodes(&mut self, nodes: Vec<Node<'d>>) -> SchemaId {
        self.intern_key(SchemaKey::new(nodes, false))
    }

    fn intern_key(&mut self, key: SchemaKey<'d>) -> SchemaId {
        self.document.consume_budget(64 + (key.nodes.len() + key.read_only_names.len()) * 16);
        let entry = self.entries.entry(key);
        let id = SchemaId(entry.index());
        entry.or_default();
        id
    }
}
