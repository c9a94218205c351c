//! Resolves subtypes: a base schema with a discriminator and no `oneOf` represents every schema
//! that extends it.

use super::merge::{MergedKeywords, get_discriminator};
use super::{AdditionalProperties, SchemaRegistry};
use crate::import::collections::{HashMap, IndexMap};
use crate::import::openapi::description::format_list;
use crate::import::openapi::document::Document;
use crate::import::openapi::limits::MAX_MERGED_SCHEMAS;
use crate::import::openapi::tree::Node;

/// Above this subtype count, any property is allowed instead of listing the subtypes' properties.
const MAX_MERGED_SUBTYPES: usize = 32;

/// The named schemas that extend each schema.
type SubtypeIndex<'d> = HashMap<Node<'d>, Vec<(&'d str, Node<'d>)>>;
/// Maps each subtype to its discriminator value.
type SubtypeMap<'d> = IndexMap<Node<'d>, &'d str>;

#[derive(Default)]
pub struct SubtypeCache<'d> {
    index: Option<SubtypeIndex<'d>>,
    subtypes_by_base: HashMap<Node<'d>, SubtypeMap<'d>>,
}

impl<'d> SubtypeCache<'d> {
    /// Returns the discriminator value and schema of each subtype that `base_schema` represents.
    pub fn list_subtypes(
        &mut self,
        document: &Document<'d>,
        base_schema: Node<'d>,
    ) -> Vec<(&'d str, Node<'d>)> {
        if base_schema.get("oneOf").or(base_schema.get("anyOf")).is_some()
            || !is_polymorphic(document, base_schema)
        {
            return Vec::new();
        }
        self.get_subtypes(document, base_schema).iter().map(|(&node, &name)| (name, node)).collect()
    }

    fn get_subtypes(&mut self, document: &Document<'d>, base_schema: Node<'d>) -> &SubtypeMap<'d> {
        let index = self.index.get_or_insert_with(|| index_subtypes(document));
        self.subtypes_by_base
            .entry(base_schema)
            .or_insert_with(|| find_subtypes(document, index, base_schema))
    }
}

/// Returns whether `schema` has a discriminator, or inherits one through `allOf`.
fn is_polymorphic<'d>(document: &Document<'d>, schema: Node<'d>) -> bool {
    let mut pending_schemas = vec![schema];
    for _ in 0..MAX_MERGED_SCHEMAS {
        let Some(schema) = pending_schemas.pop() else { break };
        if schema.get("discriminator").is_some() {
            return true;
        }
        pending_schemas.extend(
            schema
                .get_items("allOf")
                .filter_map(|base_schema| document.resolve_node(base_schema).ok()),
        );
    }
    false
}

/// Adds the subtypes' properties as optional, unless `merged_keywords` is itself a subtype.
pub fn add_subtype_properties<'d>(
    merged_keywords: &mut MergedKeywords<'d>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) {
    let Some(&base_schema) =
        merged_keywords.discriminator_owners.first().filter(|_| merged_keywords.unions.is_empty())
    else {
        return;
    };
    let document = schemas.document;
    let subtypes = schemas.subtypes.get_subtypes(document, base_schema);
    if subtypes.is_empty()
        || merged_keywords
            .visited_nodes
            .iter()
            .any(|merged_node| *merged_node != base_schema && subtypes.contains_key(merged_node))
    {
        return;
    }
    let format_note =
        |property| format!("`{property}` selects the subtype: {}.", format_list(subtypes.values()));
    merged_keywords.schema.notes.extend(get_discriminator(base_schema).map(format_note));
    if subtypes.len() > MAX_MERGED_SUBTYPES {
        merged_keywords.schema.additional_properties = AdditionalProperties::Allowed(None);
        return;
    }
    merged_keywords.add_optional_properties(
        subtypes.keys().flat_map(|&node| MergedKeywords::from_nodes(&[node], document).properties),
    );
    if merged_keywords.schema.additional_properties == AdditionalProperties::Forbidden {
        merged_keywords.schema.additional_properties = AdditionalProperties::Unspecified;
    }
}

fn find_subtypes<'d>(
    document: &Document<'d>,
    index: &SubtypeIndex<'d>,
    base_schema: Node<'d>,
) -> SubtypeMap<'d> {
    let mapping =
        base_schema.get("discriminator").into_iter().flat_map(|node| node.get_entries("mapping"));
    let resolve_target = |reference_node| {
        document.resolve_node(document.resolve_reference(reference_node).ok()?).ok()
    };
    let mut subtypes: IndexMap<_, _> = mapping
        .take(MAX_MERGED_SCHEMAS)
        .filter_map(|(value, reference_node)| Some((resolve_target(reference_node)?, value)))
        .collect();
    let mut parents: Vec<_> = subtypes.keys().copied().chain([base_schema]).collect();
    while let Some(parent) = parents.pop() {
        for &(name, subtype) in index.get(&parent).into_iter().flatten() {
            document.consume_budget(16);
            if subtypes.len() < MAX_MERGED_SCHEMAS && !subtypes.contains_key(&subtype) {
                subtypes.insert(subtype, subtype.get_str("x-discriminator-value").unwrap_or(name));
                parents.push(subtype);
            }
        }
    }
    subtypes
}

fn index_subtypes<'d>(document: &Document<'d>) -> SubtypeIndex<'d> {
    let mut index = SubtypeIndex::default();
    for (name, schema) in document.get_named_schemas().into_iter().flat_map(Node::iter_entries) {
        let Ok(schema) = document.resolve_node(schema) else { continue };
        for parent in
            schema.get_items("allOf").filter_map(|member| document.resolve_node(member).ok())
        {
            index.entry(parent).or_default().push((name, schema));
        }
    }
    index
}
