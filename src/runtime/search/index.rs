//! Ranks the unlisted tools against a natural-language query. A tool's score is its IDF-weighted
//! coverage of the query, scaled by how well its operation kind, object and headline match.

use std::collections::{BTreeMap, HashMap};

use super::document::{self, SearchDocument};
use super::kind::OperationKind;
use super::lexicon::SYNONYMS;
use super::query::{QueryTerm, SearchQuery};
use super::words::{StemCache, stem_word};
use crate::runtime::Manifest;
use crate::runtime::response_type::TypeResolver;

// Weights of inexact matches, relative to an exact match.
const SYNONYM_WEIGHT: f32 = 0.6;
const AFFIX_WEIGHT: f32 = 0.5;
const TYPO_WEIGHT: f32 = 0.7;

// The fraction of the score that depends on each signal.
const KIND_WEIGHT: f32 = 0.8;
const HEADLINE_WEIGHT: f32 = 0.55;
const OBJECT_WEIGHT: f32 = 0.3;

const DEPRECATED_PENALTY: f32 = 0.6;
/// The score multiplier for a tool with the same kind and object as a higher-ranked match, to
/// diversify the results.
const DUPLICATE_PENALTY: f32 = 0.9;

pub struct SearchIndex {
    pub documents: Vec<SearchDocument>,
    /// Maps each stem to the index of every document that contains it, and its weight in that
    /// document.
    postings: BTreeMap<String, Vec<(usize, f32)>>,
    idf_by_stem: HashMap<String, f32>,
    synonyms: Vec<Vec<String>>,
}

impl SearchIndex {
    /// `hidden_tool_indices` are ascending indexes into the tools of `manifest`.
    pub fn new(manifest: &Manifest, hidden_tool_indices: &[usize]) -> Self {
        let (tools, resolver) = (&manifest.tools, TypeResolver::new(&manifest.response_types));
        let (mut documents, mut stem_cache) = (Vec::new(), StemCache::default());
        let mut postings = HashMap::<_, Vec<_>>::new();
        for (tool_index, tool) in tools.iter().enumerate().filter(|(index, tool)| {
            super::is_searchable(tool) && hidden_tool_indices.binary_search(index).is_err()
        }) {
            let (document, weights) =
                document::build_document(tool_index, tool, &resolver, &mut stem_cache);
            for (stem, weight) in weights {
                postings.entry(stem).or_default().push((documents.len(), weight));
            }
            documents.push(document);
        }
        let idf_by_stem = postings.iter().map(|(stem, posting_list)| {
            (
                stem.clone(),
                compute_idf(posting_list.iter().map(|(_, weight)| weight), documents.len()),
            )
        });
        let synonyms = SYNONYMS.split(" | ").map(|group| group.split(' ').map(stem_word).collect());
        Self {
            idf_by_stem: idf_by_stem.collect(),
            synonyms: synonyms.collect(),
            postings: postings.into_iter().collect(),
            documents,
        }
    }

    pub fn parse_query(&self, text: &str) -> SearchQuery {
        SearchQuery::parse(text, |stem| self.postings.contains_key(stem))
    }

    /// Returns an `OperationKind::List` query with the terms of `query` that are not in the
    /// headlines of `document`.
    pub fn remove_matched_terms(&self, query: &SearchQuery, document: usize) -> SearchQuery {
        let is_matched = |stem| {
            self.documents[document].headlines.iter().any(|headline| headline.contains(stem))
        };
        let terms = query
            .terms
            .iter()
            .filter(|term| term.weight >= 1.0 && !term.stems.iter().any(is_matched));
        SearchQuery {
            kind: Some(OperationKind::List),
            terms: terms.cloned().collect(),
            has_proper_names: query.has_proper_names,
        }
    }

    /// Returns `stem` and its synonyms, each with its similarity.
    pub fn list_synonyms<'a>(&'a self, stem: &'a str) -> impl Iterator<Item = (&'a str, f32)> {
        let groups =
            self.synonyms.iter().filter(move |group| group.iter().any(|synonym| synonym == stem));
        std::iter::once((stem, 1.0))
            .chain(groups.flatten().map(|synonym| (synonym.as_str(), SYNONYM_WEIGHT)))
    }

    /// Returns the index and score of each matching document, in descending score order.
    pub fn score_documents(&self, query: &SearchQuery) -> Vec<(usize, f32)> {
        let mut coverage = vec![0.0; self.documents.len()];
        let (mut query_stems, mut object_weights) = (HashMap::new(), HashMap::new());
        for term in &query.terms {
            let mut match_scores = vec![0.0_f32; self.documents.len()];
            for (stem, similarity) in self.expand_term(term) {
                for &(document, weight) in self.postings.get(stem).into_iter().flatten() {
                    match_scores[document] = match_scores[document].max(weight * similarity);
                }
                insert_max_value(&mut query_stems, stem, similarity);
                insert_max_value(
                    &mut object_weights,
                    stem,
                    if term.is_object { similarity } else { 0.0 },
                );
            }
            let term_weight = term.weight * compute_idf(match_scores.iter(), self.documents.len());
            coverage
                .iter_mut()
                .zip(match_scores)
                .for_each(|(sum, match_score)| *sum += term_weight * match_score);
        }
        let matching_documents =
            coverage.into_iter().enumerate().filter(|(_, coverage)| *coverage > 0.0);
        let scores = matching_documents.map(|(index, coverage)| {
            let document = &self.documents[index];
            let kind_scores = document
                .kinds
                .iter()
                .map(|&kind| query.kind.map_or(1.0, |expected| expected.score_match(kind)));
            let headline_scores = document
                .headlines
                .iter()
                .map(|headline| self.compute_headline_coverage(headline, &query_stems));
            let object_scores = document
                .object_stems
                .iter()
                .filter_map(|stem| object_weights.get(stem.as_str()).copied());
            let score = coverage
                * scale_signal(KIND_WEIGHT, kind_scores)
                * scale_signal(HEADLINE_WEIGHT, headline_scores)
                * scale_signal(OBJECT_WEIGHT, object_scores)
                * if document.is_deprecated { DEPRECATED_PENALTY } else { 1.0 };
            (index, score)
        });
        let mut scores: Vec<_> = scores.collect();
        scores.sort_by(|(_, left_score), (_, right_score)| right_score.total_cmp(left_score));
        let mut penalties = HashMap::new();
        for (index, score) in &mut scores {
            let document = &self.documents[*index];
            let penalty = penalties
                .entry((&document.object_stems, document.kinds.first()))
                .or_insert(1.0_f32);
            *score *= *penalty;
            *penalty = (*penalty * DUPLICATE_PENALTY).max(DUPLICATE_PENALTY * DUPLICATE_PENALTY);
        }
        scores.sort_by(|(_, left_score), (_, right_score)| right_score.total_cmp(left_score));
        scores
    }

    /// Returns the stems that `term` may match, each with its similarity.
    fn expand_term<'a>(&'a self, term: &'a QueryTerm) -> Vec<(&'a str, f32)> {
        let mut expansions: Vec<_> = term.stems.iter().map(|stem| (stem.as_str(), 1.0)).collect();
        let [query_stem] = &term.stems[..] else { return expansions };
        expansions.extend(self.list_synonyms(query_stem).skip(1));
        if !query_stem.is_ascii() {
            return expansions;
        }
        let is_unindexed = !self.postings.contains_key(query_stem) && expansions.len() == 1;
        for stem in self.postings.keys() {
            let is_affix = |affix: &str, full_stem: &str| {
                affix.len() >= 4 && (full_stem.starts_with(affix) || full_stem.ends_with(affix))
            };
            if is_affix(query_stem, stem) || (is_unindexed && is_affix(stem, query_stem)) {
                expansions.push((stem, AFFIX_WEIGHT));
            } else if is_unindexed
                && query_stem.len() >= 5
                && strsim::osa_distance(query_stem, stem) == 1
            {
                expansions.push((stem, TYPO_WEIGHT));
            }
        }
        expansions
    }

    /// Returns the IDF-weighted fraction of `headline` that the query matches.
    fn compute_headline_coverage(
        &self,
        headline: &[String],
        query_stems: &HashMap<&str, f32>,
    ) -> f32 {
        let (mut matched_idf, mut total_idf) = (0.0, f32::EPSILON);
        for stem in headline {
            let idf = self.idf_by_stem.get(stem).copied().unwrap_or_default();
            matched_idf += idf * query_stems.get(stem.as_str()).copied().unwrap_or_default();
            total_idf += idf;
        }
        matched_idf / total_idf
    }
}

/// Inverse document frequency, in which low-weight occurrences count less.
fn compute_idf<'a>(weights: impl Iterator<Item = &'a f32>, document_count: usize) -> f32 {
    let frequency: f32 = weights.map(|weight| weight * weight).sum();
    (1.0 + document_count as f32 / (frequency + 1.0 + document_count as f32 / 100.0)).ln()
}

/// Maps the maximum of `signals` linearly from `0..=1` to `1 - weight..=1`.
fn scale_signal(weight: f32, signals: impl Iterator<Item = f32>) -> f32 {
    1.0 - weight + weight * signals.fold(0.0, f32::max)
}

fn insert_max_value<'a>(values: &mut HashMap<&'a str, f32>, stem: &'a str, value: f32) {
    values.entry(stem).and_modify(|max_value| *max_value = max_value.max(value)).or_insert(value);
}
