//! Compares unions by pairing each old variant with the most similar new variant.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::flatten::{FlattenedSchema, SchemaDocument, describe_types, get_json_type};
use super::{ChangeEffect, SchemaComparer};
use crate::diff::{format_code_list, format_code_span};
use crate::runtime::Json;

/// The maximum variant count, since nested unions multiply it. Above this limit, any change is
/// reported as breaking.
const MAX_VARIANTS: usize = 1_000;

/// One alternative of a union, of a single type.
struct Variant {
    flattened_schema: FlattenedSchema,
    types: BTreeSet<&'static str>,
    /// The name of the definition that the variant references.
    name: Option<String>,
    /// Properties with exactly one allowed value, such as a discriminator.
    tags: Vec<(String, Json)>,
}

impl SchemaComparer<'_> {
    pub(super) fn compare_unions(
        &mut self,
        path: &str,
        old_schema: &FlattenedSchema,
        new_schema: &FlattenedSchema,
    ) {
        let (Some(old_variants), Some(new_variants)) = (
            expand_variants(self.old_document, old_schema),
            expand_variants(self.new_document, new_schema),
        ) else {
            return self.record_change(
                path,
                ChangeEffect::NarrowsAndWidens,
                "changed, and has too many variants to compare",
            );
        };
        let mut candidates = Vec::new();
        for (old_index, old_variant) in old_variants.iter().enumerate() {
            let rank_candidate = |(new_index, new_variant)| {
                Some((old_variant.score_similarity(new_variant)?, old_index, new_index))
            };
            candidates.extend(new_variants.iter().enumerate().filter_map(rank_candidate));
        }
        candidates.sort_by_key(|&(similarity, ..)| std::cmp::Reverse(similarity));
        let (mut paired_old_indexes, mut paired_new_indexes) = (HashSet::new(), HashSet::new());
        for (_, old_index, new_index) in candidates {
            if !paired_old_indexes.contains(&old_index) && paired_new_indexes.insert(new_index) {
                paired_old_indexes.insert(old_index);
                let [old_variant, new_variant] =
                    [&old_variants[old_index], &new_variants[new_index]]
                        .map(|variant| variant.flattened_schema.0.clone().into());
                self.visit_pair(path.to_owned(), &old_variant, &new_variant);
            }
        }
        for (effect, verb, variants, paired_indexes, other_variants) in [
            (
                ChangeEffect::Narrows,
                "can no longer be",
                &old_variants,
                paired_old_indexes,
                &new_variants,
            ),
            (ChangeEffect::Widens, "can now be", &new_variants, paired_new_indexes, &old_variants),
        ] {
            for (_, variant) in
                variants.iter().enumerate().filter(|(index, _)| !paired_indexes.contains(index))
            {
                if !other_variants
                    .iter()
                    .any(|other_variant| other_variant.subsumes_variant(variant))
                {
                    self.record_change(
                        path,
                        effect,
                        format!("{verb} {}", variant.describe_variant()),
                    );
                }
            }
        }
    }
}

impl Variant {
    fn new(
        document: SchemaDocument<'_>,
        flattened_schema: FlattenedSchema,
        name: Option<String>,
    ) -> Self {
        let find_tag = |(name, schema): (&String, &Json)| match document
            .flatten_schema(schema)
            .get_array("enum")
        {
            [value] => Some((name.clone(), value.clone())),
            _ => None,
        };
        let tags = flattened_schema.iter_properties().filter_map(find_tag).collect();
        Self { types: flattened_schema.collect_types(), name, tags, flattened_schema }
    }

    /// Returns a score for pairing this variant with `other`, or `None` if they are incompatible.
    fn score_similarity(&self, other: &Self) -> Option<(bool, bool, usize, isize)> {
        let has_same_name = self.name.is_some() && self.name == other.name;
        let has_conflict = |(name, value): &(String, Json)| {
            other.tags.iter().any(|(other, other_value)| other == name && other_value != value)
        };
        if self.types.is_disjoint(&other.types)
            || !has_same_name && self.tags.iter().any(has_conflict)
        {
            return None;
        }
        let shared_names = self
            .flattened_schema
            .iter_properties()
            .filter(|(name, _)| other.flattened_schema.get_property(name).is_some());
        let shared_names = shared_names.count();
        let property_count = self
            .flattened_schema
            .iter_properties()
            .chain(other.flattened_schema.iter_properties())
            .count();
        Some((
            self.flattened_schema == other.flattened_schema,
            has_same_name,
            shared_names,
            -property_count.cast_signed(),
        ))
    }

    /// Returns whether this variant accepts every value of `other`'s types.
    fn subsumes_variant(&self, other: &Self) -> bool {
        self.types.is_superset(&other.types)
            && self.flattened_schema.0.keys().all(|keyword| keyword == "type")
    }

    fn describe_variant(&self) -> String {
        let type_description = describe_types(&self.types);
        let properties: Vec<_> =
            self.flattened_schema.iter_properties().map(|(name, _)| name).collect();
        match (self.flattened_schema.get_array("enum"), self.tags.first(), &self.name) {
            ([_, ..], ..) => format_code_list(self.flattened_schema.get_array("enum")),
            (_, Some((tag, value)), _) => {
                format!(
                    "the variant whose {} is {}",
                    format_code_span(tag),
                    format_code_span(value)
                )
            }
            (_, _, Some(name)) => format_code_span(name),
            _ if !properties.is_empty() => {
                format!("the variant with {}", format_code_list(&properties))
            }
            _ => type_description,
        }
    }
}

/// Expands nested unions and type lists into variants. Returns `None` above `MAX_VARIANTS`.
fn expand_variants(document: SchemaDocument<'_>, union: &FlattenedSchema) -> Option<Vec<Variant>> {
    let mut variants: Vec<Variant> = Vec::new();
    let mut pending_schemas = vec![(union.clone(), None, Vec::new())];
    for _ in 0..MAX_VARIANTS {
        let Some((mut flattened_schema, name, ancestors)) = pending_schemas.pop() else {
            return Some(variants);
        };
        // `description`, `title` and `default` are compared on the union schema, not on its
        // variants.
        flattened_schema
            .0
            .retain(|keyword, _| !matches!(keyword.as_str(), "description" | "title" | "default"));
        let Some(Json::Array(alternatives)) = flattened_schema.0.shift_remove("anyOf") else {
            split_by_type(&flattened_schema).for_each(|item| {
                add_variant(&mut variants, Variant::new(document, item, name.clone()))
            });
            continue;
        };
        // A subtype may reference the union that contains it.
        if ancestors.contains(&alternatives) {
            pending_schemas.push((flattened_schema, name, ancestors));
            continue;
        }
        let ancestors = [ancestors, vec![alternatives.clone()]].concat();
        for alternative in alternatives.iter().rev() {
            let name =
                alternative["$ref"].as_str().and_then(|reference| reference.rsplit('/').next());
            let intersection =
                document.flatten_schema(&json!({"allOf": [flattened_schema.0, alternative]}));
            pending_schemas.push((intersection, name.map(str::to_owned), ancestors.clone()));
        }
    }
    None
}

fn split_by_type(flattened_schema: &FlattenedSchema) -> impl Iterator<Item = FlattenedSchema> {
    let mut types = flattened_schema.collect_types();
    if types.contains("number") {
        types.remove("integer");
    }
    types.into_iter().map(|name| {
        let mut item =
            if name == "null" { FlattenedSchema::default() } else { flattened_schema.clone() };
        item.0.insert("type".to_owned(), name.into());
        if let Some(Json::Array(values)) = item.0.get_mut("enum") {
            values.retain(|value| {
                get_json_type(value) == name || name == "number" && value.is_number()
            });
        }
        item
    })
}

/// Adds `variant`, merging enums whose other keywords are equal into one variant.
fn add_variant(variants: &mut Vec<Variant>, variant: Variant) {
    fn iter_non_enum_keywords(
        flattened_schema: &FlattenedSchema,
    ) -> impl Iterator<Item = (&String, &Json)> {
        flattened_schema.0.iter().filter(|(keyword, _)| *keyword != "enum")
    }
    if variants
        .iter()
        .any(|existing_variant| existing_variant.flattened_schema == variant.flattened_schema)
    {
        return;
    }
    let values = variant.flattened_schema.get_array("enum");
    let compatible_variants = variants.iter_mut().filter(|existing_variant| {
        !values.is_empty()
            && existing_variant.types == variant.types
            && iter_non_enum_keywords(&existing_variant.flattened_schema)
                .eq(iter_non_enum_keywords(&variant.flattened_schema))
    });
    match compatible_variants
        .filter_map(|existing_variant| {
            existing_variant.flattened_schema.0.get_mut("enum")?.as_array_mut()
        })
        .next()
    {
        Some(existing_values) => existing_values.extend_from_slice(values),
        None => variants.push(variant),
    }
}
