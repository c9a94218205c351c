//! Builds a tool's search document from its name, description, path, arguments and response.

use std::collections::HashMap;

use super::entities::{EntityProfile, list_response_fields};
use super::kind::OperationKind;
use super::lexicon::{DEPRECATION_MARKERS, contains_word};
use super::words::{StemCache, is_plural, split_words};
use crate::runtime::response_type::TypeResolver;
use crate::runtime::{Json, Tool};

// Term weights by field.
const HEADLINE_WEIGHT: f32 = 1.0;
const PATH_WEIGHT: f32 = 0.8;
const GROUP_WEIGHT: f32 = 0.6;
/// The weight of a write operation's arguments. Queries often name the value to set, as in "make it
/// private".
const WRITE_ARGUMENT_WEIGHT: f32 = 0.6;
const ARGUMENT_WEIGHT: f32 = 0.4;
const DESCRIPTION_WEIGHT: f32 = 0.4;
const RESPONSE_FIELD_WEIGHT: f32 = 0.3;
const ARGUMENT_DESCRIPTION_WEIGHT: f32 = 0.2;
const NESTED_RESPONSE_FIELD_WEIGHT: f32 = 0.12;

/// Description text beyond this length is not indexed, since it usually covers permissions and
/// caveats.
const MAX_DESCRIPTION_LENGTH: usize = 400;
const MAX_HEADLINE_LENGTH: usize = 120;

pub struct SearchDocument {
    /// The tool's index in `Manifest::tools`.
    pub tool_index: usize,
    /// The operation kinds. An upsert has two kinds.
    pub kinds: Vec<OperationKind>,
    /// The stems of the name and of the summary. Fewer unmatched stems mean a closer match.
    pub headlines: [Vec<String>; 2],
    /// The stems of the operation's object, from the last path segments.
    pub object_stems: Vec<String>,
    pub is_deprecated: bool,
    pub profile: EntityProfile,
}

/// Returns a tool's document and the weight of each of its stems.
pub fn build_document(
    tool_index: usize,
    tool: &Tool,
    resolver: &TypeResolver<'_>,
    stem_cache: &mut StemCache,
) -> (SearchDocument, HashMap<String, f32>) {
    let operation = tool.as_operation();
    let (method, path) =
        operation.map_or(("", ""), |operation| (&*operation.method, &*operation.path));
    let segments = path.split('?').next().unwrap_or_default().split('/');
    let literal_segments: Vec<&str> =
        segments.filter(|segment| !segment.starts_with('{')).collect();
    let deprecated_description = tool.description.strip_prefix("Deprecated. ");
    let description =
        strip_markup(deprecated_description.unwrap_or(&tool.description), MAX_DESCRIPTION_LENGTH);
    let first_sentence = description.split(['\n', '。']).flat_map(|line| line.split(". ")).next();
    let summary = strip_markup(first_sentence.unwrap_or_default(), MAX_HEADLINE_LENGTH);
    let (name_words, summary_words) = (split_words(&tool.name), split_words(&summary));

    let mut weights = HashMap::new();
    let mut add_terms = |text: &str, weight: f32| {
        let words = split_words(text);
        // Adjacent words are also indexed concatenated, since a query may spell `re_run` or `log
        // out` as one word.
        let pairs = words.windows(2).filter(|pair| weight >= PATH_WEIGHT && pair[0].len() <= 4);
        let joined_words: Vec<String> = pairs.map(<[_]>::concat).collect();
        for word in words.iter().chain(&joined_words) {
            for stem in stem_cache.get_stems(word) {
                match weights.get_mut(stem) {
                    Some(max_weight) => *max_weight = weight.max(*max_weight),
                    None => drop(weights.insert(stem.clone(), weight)),
                }
            }
        }
    };
    for headline in [&tool.name, &*summary, tool.title.as_deref().unwrap_or_default()] {
        add_terms(headline, HEADLINE_WEIGHT);
    }
    literal_segments.iter().for_each(|segment| add_terms(segment, PATH_WEIGHT));
    add_terms(tool.group.as_deref().unwrap_or_default(), GROUP_WEIGHT);
    add_terms(&description, DESCRIPTION_WEIGHT);
    let argument_weight = if tool.is_read_only() { ARGUMENT_WEIGHT } else { WRITE_ARGUMENT_WEIGHT };
    for (name, schema, _) in tool.input.properties() {
        add_terms(&name, argument_weight);
        let enum_values = schema["enum"].as_array().into_iter().flatten().filter_map(Json::as_str);
        enum_values.take(20).for_each(|enum_value| add_terms(enum_value, argument_weight));
        let argument_description = schema["description"].as_str().unwrap_or_default();
        add_terms(
            &strip_markup(argument_description, MAX_HEADLINE_LENGTH),
            ARGUMENT_DESCRIPTION_WEIGHT,
        );
    }
    // Queries often name a top-level response field. Nested fields belong to other entities.
    let response_fields = list_response_fields(tool, resolver);
    for (path, _) in &response_fields {
        if let [name] = &path[..] {
            add_terms(name, RESPONSE_FIELD_WEIGHT);
        } else if let [_, name] = &path[..] {
            add_terms(name, NESTED_RESPONSE_FIELD_WEIGHT);
        }
    }

    let mut build_headline = |words: &[String]| {
        let content_words = words.iter().filter(|word| classify_verb(word).is_none());
        let mut headline: Vec<_> =
            content_words.flat_map(|word| stem_cache.get_stems(word).to_vec()).collect();
        headline.sort();
        headline.dedup();
        headline
    };
    let headlines = [build_headline(&name_words), build_headline(&summary_words)];
    let last_segment = literal_segments.last().copied().unwrap_or_default();
    let ends_with_parameter = path.ends_with('}');
    let is_collection = !ends_with_parameter
        && split_words(last_segment).last().is_some_and(|word| is_plural(word));
    let candidates = [&*summary_words, &*name_words];
    let kinds =
        infer_kinds(method, tool.is_read_only(), ends_with_parameter, is_collection, candidates);
    // In `/invoices/{id}/void` the last word is the verb, and the object comes before it.
    let segment_count = if kinds.contains(&OperationKind::Other) && !is_collection { 2 } else { 1 };
    let object_stems = literal_segments
        .iter()
        .rev()
        .take(segment_count)
        .flat_map(|segment| stem_cache.stem_text(segment))
        .collect();
    let is_deprecated = deprecated_description.is_some()
        || name_words
            .iter()
            .chain(&summary_words)
            .any(|word| contains_word(DEPRECATION_MARKERS, word));
    let profile = EntityProfile::new(tool, &kinds, &headlines, &response_fields, stem_cache);
    (SearchDocument { tool_index, kinds, headlines, object_stems, is_deprecated, profile }, weights)
}

fn classify_verb(word: &str) -> Option<OperationKind> {
    let singular_kind = word.strip_suffix('s').and_then(OperationKind::from_generic_verb);
    OperationKind::from_generic_verb(word)
        .or(singular_kind)
        .or_else(|| OperationKind::from_cjk_verb(word))
}

/// Infers the operation kinds. The HTTP method selects read or write; verbs refine the kind, since
/// many APIs use only POST.
fn infer_kinds(
    method: &str,
    is_read_only: bool,
    ends_with_parameter: bool,
    is_collection: bool,
    [summary, name]: [&[String]; 2],
) -> Vec<OperationKind> {
    let verbs = summary.iter().take(3).chain(name).filter(|word| **word != method.to_lowercase());
    let mut candidates: Vec<OperationKind> = verbs.filter_map(|word| classify_verb(word)).collect();
    if is_read_only {
        return vec![if is_collection || candidates.contains(&OperationKind::List) {
            OperationKind::List
        } else {
            OperationKind::Read
        }];
    }
    let is_first_read = candidates.first().is_some_and(|kind| kind.is_read());
    candidates.retain(|kind| {
        kind.is_read() == is_first_read && (method != "DELETE" || *kind == OperationKind::Delete)
    });
    if !candidates.is_empty() {
        return candidates;
    }
    match method {
        "DELETE" => vec![OperationKind::Delete, OperationKind::Other],
        "PATCH" => vec![OperationKind::Update],
        "PUT" => vec![OperationKind::Update, OperationKind::Other],
        "POST" if ends_with_parameter => vec![OperationKind::Update],
        "POST" if is_collection => vec![OperationKind::Create],
        _ => vec![OperationKind::Other],
    }
}

/// Returns the first `max_length` characters of `text`, without HTML tags or Markdown link targets.
fn strip_markup(text: &str, max_length: usize) -> String {
    let (mut closing_delimiter, mut previous_character) = (None, ' ');
    let visible_characters = text.trim_start().chars().filter(|&character| {
        let was_in_markup = closing_delimiter.is_some();
        closing_delimiter = match (closing_delimiter, previous_character, character) {
            (Some(end_delimiter), ..) => {
                Some(end_delimiter).filter(|&end_delimiter| end_delimiter != character)
            }
            (None, _, '<') => Some('>'),
            (None, ']', '(') => Some(')'),
            _ => None,
        };
        previous_character = character;
        !was_in_markup && closing_delimiter.is_none()
    });
    visible_characters.take(max_length).collect()
}
