//! Infers the entity ids that a tool requires as arguments, and the entity ids that it supplies in
//! its response.
//!
//! An entity is the stem of a noun: `order` for both `{order_id}` and `/orders/{id}`.

use std::collections::HashMap;

use super::kind::OperationKind;
use super::lexicon::{ID_WORDS, SEARCH_ARGUMENTS, SEARCH_WORDS, contains_word};
use super::words::{StemCache, is_plural, split_words};
use crate::runtime::response_type::{ResponseType, TypeResolver};
use crate::runtime::{Json, Tool};

// The confidence that a tool supplies an entity's ids, by the location of the entity's name.
const LAST_SEGMENT_CONFIDENCE: f32 = 1.0;
const PARENT_SEGMENT_CONFIDENCE: f32 = 0.85;
const HEADLINE_CONFIDENCE: f32 = 0.6;
const RESPONSE_LIST_CONFIDENCE: f32 = 0.7;
const RESPONSE_FIELD_CONFIDENCE: f32 = 0.3;

/// The weight of an optional id argument, relative to a required id argument.
const OPTIONAL_ID_WEIGHT: f32 = 0.45;
const MAX_RESPONSE_DEPTH: usize = 3;

pub struct EntityRequirement {
    /// Alternative stems for the entity.
    pub entities: Vec<String>,
    pub weight: f32,
    /// For a path parameter, the preceding path, without parameter names.
    pub collection_path: Option<String>,
}

#[derive(Default)]
pub struct EntityProfile {
    /// The path without parameter names.
    pub path: String,
    pub requirements: Vec<EntityRequirement>,
    /// The confidence for each entity whose ids the tool returns.
    pub supplied_entities: HashMap<String, f32>,
    /// Whether the tool searches for entities by text.
    pub is_search: bool,
}

/// Returns the path and type of each response field of a read-only `tool`. A write tool's response
/// is not indexed.
pub fn list_response_fields(
    tool: &Tool,
    resolver: &TypeResolver<'_>,
) -> Vec<(Vec<String>, ResponseType)> {
    let schema = tool.pipeline.returns.as_deref().filter(|_| tool.is_read_only());
    schema.map_or_default(|schema| {
        resolver.list_fields(&resolver.parse_schema_text(schema), MAX_RESPONSE_DEPTH)
    })
}

impl EntityProfile {
    pub fn new(
        tool: &Tool,
        kinds: &[OperationKind],
        headlines: &[Vec<String>],
        response_fields: &[(Vec<String>, ResponseType)],
        stem_cache: &mut StemCache,
    ) -> Self {
        let path = tool.as_operation().map_or("", |operation| &operation.path);
        let segments = Vec::from_iter(path.split('?').next().unwrap_or_default().split('/'));
        let properties = tool.input.properties();
        let has_search_name =
            split_words(&tool.name).iter().any(|word| contains_word(SEARCH_WORDS, word));
        let requires_text = properties
            .iter()
            .any(|(name, _, is_required)| *is_required && contains_word(SEARCH_ARGUMENTS, name));
        let mut profile = Self {
            path: join_segments(&segments),
            is_search: kinds.iter().any(|kind| kind.is_read())
                && (has_search_name || requires_text),
            ..Self::default()
        };
        profile.add_path_requirements(&segments, stem_cache);
        let subject_entities = segments.iter().rev().filter(|segment| !is_parameter(segment));
        let subject_entities = Vec::from_iter(
            subject_entities.take(2).filter_map(|segment| find_entity(segment, stem_cache)),
        );
        for (name, schema, is_required) in &properties {
            if !path.contains(&format!("{{{name}}}")) {
                profile.add_argument_requirement(
                    name,
                    schema,
                    *is_required,
                    &subject_entities,
                    stem_cache,
                );
            }
        }
        if kinds.iter().any(|kind| kind.is_read()) {
            profile.add_entities_from_names(&segments, headlines, stem_cache);
            profile.add_entities_from_response(response_fields, stem_cache);
        }
        if profile.is_search {
            // A search over several entity types has an enum argument that selects the types.
            for (_, schema, _) in properties.iter().filter(|(name, ..)| name.contains("type")) {
                let enum_arrays = [&schema["enum"], &schema["items"]["enum"]].map(Json::as_array);
                for enum_value in
                    enum_arrays.into_iter().flatten().flatten().filter_map(Json::as_str)
                {
                    profile.add_supplied_entity(
                        find_entity(enum_value, stem_cache),
                        LAST_SEGMENT_CONFIDENCE,
                    );
                }
            }
        }
        profile
    }

    pub fn requires_entity(&self, entity: &str) -> bool {
        self.iter_mandatory_requirements().any(|requirement| {
            requirement.entities.iter().any(|required_entity| required_entity == entity)
        })
    }

    pub fn iter_mandatory_requirements(&self) -> impl Iterator<Item = &EntityRequirement> {
        self.requirements.iter().filter(|requirement| requirement.weight > OPTIONAL_ID_WEIGHT)
    }

    fn add_path_requirements(&mut self, segments: &[&str], stem_cache: &mut StemCache) {
        for (index, segment) in
            segments.iter().enumerate().filter(|(_, segment)| is_parameter(segment))
        {
            let collection_segment =
                segments[..index].last().filter(|segment| !is_parameter(segment));
            let names = std::iter::once(segment).chain(collection_segment);
            let mut entities =
                Vec::from_iter(names.filter_map(|name| find_entity(name, stem_cache)));
            entities.dedup();
            let collection_path = Some(join_segments(&segments[..index]));
            self.requirements.push(EntityRequirement { entities, weight: 1.0, collection_path });
        }
    }

    /// Adds a requirement if the argument `name` is an id. `subject` lists the entities of the last
    /// path segments, which are used if `name` has no entity, as in `ids`.
    fn add_argument_requirement(
        &mut self,
        name: &str,
        schema: &Json,
        is_required: bool,
        subject: &[String],
        stem_cache: &mut StemCache,
    ) {
        let has_id_name = split_words(name).last().is_some_and(|word| is_id_word(word));
        let description = split_words(schema["description"].as_str().unwrap_or_default());
        let has_id_description =
            description.iter().take(6).any(|word| contains_word("id ids", word));
        if (has_id_name || has_id_description) && schema["enum"].is_null() {
            self.requirements.push(EntityRequirement {
                entities: find_entity(name, stem_cache)
                    .map_or_else(|| subject.to_vec(), |entity| vec![entity]),
                weight: if is_required { 1.0 } else { OPTIONAL_ID_WEIGHT },
                collection_path: None,
            });
        }
    }

    fn add_entities_from_names(
        &mut self,
        segments: &[&str],
        headlines: &[Vec<String>],
        stem_cache: &mut StemCache,
    ) {
        let [.., parent, final_segment] = segments else { return };
        if is_parameter(final_segment) {
            return;
        }
        self.add_supplied_entity(find_entity(final_segment, stem_cache), LAST_SEGMENT_CONFIDENCE);
        // In `/orders/recent` and `orders.list`, the last word is not the entity.
        if !is_parameter(parent) && !is_plural(final_segment) {
            self.add_supplied_entity(find_entity(parent, stem_cache), PARENT_SEGMENT_CONFIDENCE);
        }
        for stem in headlines.iter().flatten() {
            self.add_supplied_entity(Some(stem.clone()), HEADLINE_CONFIDENCE);
        }
    }

    /// Adds the entities whose ids occur in `fields`. The entity of an `id` field is its parent's
    /// key or type name; the entity of `order_id` is `order`.
    fn add_entities_from_response(
        &mut self,
        fields: &[(Vec<String>, ResponseType)],
        stem_cache: &mut StemCache,
    ) {
        for (path, _) in fields {
            let [parents @ .., name] = &path[..] else { continue };
            if !contains_word(ID_WORDS, name) {
                let is_reference = parents.is_empty() && name.to_lowercase().ends_with("id");
                let entity = is_reference.then(|| find_entity(name, stem_cache)).flatten();
                self.add_supplied_entity(entity, RESPONSE_FIELD_CONFIDENCE);
                continue;
            }
            let parent_type = fields.iter().find(|(path, _)| path == parents).map(|field| &field.1);
            let is_list = matches!(parent_type, Some(ResponseType::Array(_)));
            let confidence =
                if is_list { RESPONSE_LIST_CONFIDENCE } else { RESPONSE_FIELD_CONFIDENCE };
            for key in parents {
                self.add_supplied_entity(
                    find_entity(key, stem_cache),
                    confidence / parents.len() as f32,
                );
            }
            if let Some(ResponseType::Array(item)) = parent_type
                && let ResponseType::Reference(reference) = &**item
            {
                for stem in stem_cache.stem_text(reference.name()) {
                    self.add_supplied_entity(Some(stem), confidence / parents.len() as f32);
                }
            }
        }
    }

    fn add_supplied_entity(&mut self, entity: Option<String>, confidence: f32) {
        if let Some(entity) = entity.filter(|entity| !self.requires_entity(entity)) {
            let max_confidence = self.supplied_entities.entry(entity).or_default();
            *max_confidence = max_confidence.max(confidence);
        }
    }
}

fn is_parameter(segment: &str) -> bool {
    segment.starts_with('{')
}

fn is_id_word(word: &str) -> bool {
    contains_word(ID_WORDS, word.trim_suffix('s'))
}

fn join_segments(segments: &[&str]) -> String {
    Vec::from_iter(
        segments.iter().map(|segment| if is_parameter(segment) { "{}" } else { segment }),
    )
    .join("/")
}

/// Returns the stem of the last word of `name` that is a noun.
fn find_entity(name: &str, stem_cache: &mut StemCache) -> Option<String> {
    let is_noun = |word: &&String| {
        !is_id_word(word)
            && !contains_word("name number json", word)
            && !contains_word(SEARCH_WORDS, word)
            && OperationKind::from_generic_verb(word).is_none()
    };
    split_words(name)
        .iter()
        .rev()
        .filter(is_noun)
        .find_map(|word| stem_cache.get_stems(word).last().cloned())
}
