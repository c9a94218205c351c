//! Ranks the tools for a multi-step task: the matches for each clause of the request, and the tools
//! that supply the ids that those matches require.

use std::collections::HashMap;

use super::entities::{EntityProfile, EntityRequirement};
use super::index::SearchIndex;
use super::kind::OperationKind;
use super::query::{SearchQuery, split_clauses};

/// The number of top matches that keep their rank regardless of producer scores.
const PINNED_MATCH_COUNT: usize = 5;
/// Replaces `PINNED_MATCH_COUNT` for a request with quoted or capitalized names or several clauses,
/// which usually requires more tools.
const PINNED_TASK_MATCH_COUNT: usize = 2;
const MAX_CANDIDATE_COUNT: usize = 10;
const MAX_PRODUCER_COUNT: usize = 3;
/// The maximum length of a producer chain, since a producer may itself require an id.
const MAX_CHAIN_LENGTH: usize = 3;

/// The weight of a match for one clause, relative to a match for the whole request.
const CLAUSE_WEIGHT: f32 = 0.85;
/// The weight of a match for the query terms absent from the top match.
const REMAINDER_WEIGHT: f32 = 0.55;
/// The weight of the best producer, relative to its consumer.
const PRODUCER_WEIGHT: f32 = 0.9;
/// The weight of a search tool for an entity that the query mentions, if
/// `SearchQuery::has_proper_names` is true.
const MENTIONED_SEARCH_WEIGHT: f32 = 0.6;
/// The prior weight of an API's only search tool, if `SearchQuery::has_proper_names` is true.
const ANY_SEARCH_WEIGHT: f32 = 0.7;
/// The weight of the tool that gets one element of a highly ranked list operation.
const DETAIL_WEIGHT: f32 = 0.45;

/// The weight multiplier for each successive match.
const RANK_DECAY: f32 = 0.9;
/// The weight multiplier for each successive producer of the same id.
const PRODUCER_DECAY: f32 = 0.7;
/// The fraction of the lower estimate that is added for a tool that is both a match and a producer.
const MATCHED_PRODUCER_BONUS: f32 = 0.3;
/// The fraction of the lower estimate that is added for a producer of several consumers.
const SHARED_PRODUCER_BONUS: f32 = 0.15;

// Multipliers of a producer's quality score.
const COLLECTION_FACTOR: f32 = 1.3;
const NAMED_SEARCH_FACTOR: f32 = 1.8;
const SEARCH_FACTOR: f32 = 1.1;
const EXTRA_CALL_FACTOR: f32 = 0.55;
const HEADLINE_WORD_FACTOR: f32 = 0.93;
const RELEVANCE_FACTOR: f32 = 0.6;

/// Maps each document index to the estimated probability that the task requires its tool.
type ProbabilityEstimates = HashMap<usize, f32>;

/// Returns the indexes of the documents relevant to `request`, in rank order.
pub fn rank_tools_for_task(index: &SearchIndex, request: &str) -> Vec<usize> {
    let (query, clauses) = (index.parse_query(request), split_clauses(request));
    let matches = index.score_documents(&query);
    let mut estimates = ProbabilityEstimates::new();
    add_matches(&mut estimates, &matches, 1.0);
    if clauses.len() > 1 {
        for clause in &clauses {
            let scores = index.score_documents(&index.parse_query(clause));
            add_matches(&mut estimates, &scores, CLAUSE_WEIGHT);
        }
    }
    // Query terms absent from the top match are assumed to describe another step.
    if let Some(&(best_document, _)) = matches.first() {
        let scores = index.score_documents(&index.remove_matched_terms(&query, best_document));
        add_matches(&mut estimates, &scores, REMAINDER_WEIGHT);
    }

    let planner = DependencyPlanner { index, query: &query, relevance: estimates.clone() };
    let mut consumers = sort_estimates(&estimates);
    for _ in 0..MAX_CHAIN_LENGTH {
        consumers.truncate(MAX_CANDIDATE_COUNT);
        consumers = sort_estimates(&planner.estimate_producers(&consumers));
        for &(document, probability) in &consumers {
            let estimate = estimates.entry(document).or_default();
            *estimate =
                estimate.max(probability) + MATCHED_PRODUCER_BONUS * estimate.min(probability);
        }
    }
    planner.add_lookups(&mut estimates);

    let is_task = query.has_proper_names || clauses.len() > 1;
    let pinned_matches =
        matches.iter().take(if is_task { PINNED_TASK_MATCH_COUNT } else { PINNED_MATCH_COUNT });
    let sorted_estimates = sort_estimates(&estimates);
    let mut is_ranked = vec![false; index.documents.len()];
    let documents =
        pinned_matches.chain(&sorted_estimates).chain(&matches).map(|(document, _)| *document);
    documents.filter(|document| !std::mem::replace(&mut is_ranked[*document], true)).collect()
}

fn add_matches(estimates: &mut ProbabilityEstimates, scores: &[(usize, f32)], mut weight: f32) {
    for &(document, score) in scores.iter().take(MAX_CANDIDATE_COUNT) {
        update_max_estimate(estimates, document, weight * (score / scores[0].1));
        weight *= RANK_DECAY;
    }
}

fn update_max_estimate(estimates: &mut ProbabilityEstimates, document: usize, probability: f32) {
    let estimate = estimates.entry(document).or_default();
    *estimate = estimate.max(probability);
}

/// Sorts by descending value, and then by index, so that the order is deterministic.
fn sort_estimates(estimates: &ProbabilityEstimates) -> Vec<(usize, f32)> {
    let mut entries = Vec::from_iter(estimates.iter().map(|(document, value)| (*document, *value)));
    entries.sort_by(|left, right| right.1.total_cmp(&left.1).then(left.0.cmp(&right.0)));
    entries
}

struct DependencyPlanner<'a> {
    index: &'a SearchIndex,
    query: &'a SearchQuery,
    /// Per-document relevance scores computed only from the terms of `query`.
    relevance: ProbabilityEstimates,
}

impl DependencyPlanner<'_> {
    fn estimate_producers(&self, consumers: &[(usize, f32)]) -> ProbabilityEstimates {
        let mut estimates = ProbabilityEstimates::new();
        for &(consumer, probability) in consumers {
            let profile = &self.index.documents[consumer].profile;
            for requirement in &profile.requirements {
                let is_mentioned =
                    requirement.entities.iter().any(|entity| self.query.contains_stem(entity));
                let weight =
                    if is_mentioned { requirement.weight.sqrt() } else { requirement.weight };
                let mut score_weight = probability * weight * PRODUCER_WEIGHT;
                let producers = self.rank_producers(profile, requirement);
                for &(producer_index, producer_score) in producers.iter().take(MAX_PRODUCER_COUNT) {
                    let added_score = score_weight
                        * (producer_score / producers[0].1)
                        * producers[0].1.min(1.0).sqrt();
                    let estimate = estimates.entry(producer_index).or_default();
                    *estimate = (estimate.max(added_score)
                        + SHARED_PRODUCER_BONUS * estimate.min(added_score))
                    .min(1.0);
                    score_weight *= PRODUCER_DECAY;
                }
            }
        }
        estimates
    }

    fn rank_producers(
        &self,
        consumer: &EntityProfile,
        requirement: &EntityRequirement,
    ) -> Vec<(usize, f32)> {
        let entities =
            requirement.entities.iter().flat_map(|entity| self.index.list_synonyms(entity));
        let entities = Vec::from_iter(entities);
        let mut producer_scores = ProbabilityEstimates::new();
        for (document_index, document) in self.index.documents.iter().enumerate() {
            let profile = &document.profile;
            let is_collection = requirement.collection_path.as_ref() == Some(&profile.path)
                && document.kinds.iter().any(|kind| kind.is_read());
            let confidences = entities.iter().filter_map(|(entity, similarity)| {
                Some(profile.supplied_entities.get(*entity)? * similarity)
            });
            let confidence =
                confidences.fold(if is_collection { COLLECTION_FACTOR } else { 0.0 }, f32::max);
            if confidence == 0.0
                || document.is_deprecated
                || std::ptr::eq(profile, consumer)
                || requirement.entities.iter().any(|entity| profile.requires_entity(entity))
                    && !is_collection
            {
                continue;
            }
            // Each requirement of the producer that the consumer does not share requires an
            // additional tool call.
            let is_additional_requirement = |other_requirement: &&EntityRequirement| {
                !other_requirement.entities.iter().any(|entity| consumer.requires_entity(entity))
            };
            let extra_call_count =
                profile.iter_mandatory_requirements().filter(is_additional_requirement).count();
            let search_factor = match (profile.is_search, self.query.has_proper_names) {
                (true, true) => NAMED_SEARCH_FACTOR,
                (true, false) => SEARCH_FACTOR,
                (false, _) => 1.0,
            };
            let relevance_score = self.relevance.get(&document_index).copied().unwrap_or_default();
            let min_headline_length =
                document.headlines.iter().map(Vec::len).filter(|length| *length > 0).min();
            let producer_score = confidence
                * search_factor
                * EXTRA_CALL_FACTOR.powi(extra_call_count as i32)
                * HEADLINE_WORD_FACTOR.powi(min_headline_length.unwrap_or(1) as i32 - 1)
                * (1.0 + RELEVANCE_FACTOR * relevance_score);
            producer_scores.insert(document_index, producer_score);
        }
        sort_estimates(&producer_scores)
    }

    /// Raises the `estimates` of the search tools if `SearchQuery::has_proper_names` is true, and
    /// of the tool that gets one element of a highly ranked list operation.
    fn add_lookups(&self, estimates: &mut ProbabilityEstimates) {
        let documents = &self.index.documents;
        let mut likely_entities = HashMap::<&str, f32>::new();
        for (document, probability) in
            sort_estimates(estimates).into_iter().take(MAX_CANDIDATE_COUNT)
        {
            for (entity, confidence) in &documents[document].profile.supplied_entities {
                let likelihood = likely_entities.entry(entity).or_default();
                *likelihood = likelihood.max(probability.min(1.0) * confidence);
            }
        }
        let search_count = documents.iter().filter(|document| document.profile.is_search).count();
        let is_read_query = self.query.kind.is_none_or(OperationKind::is_read);
        for (index, document) in
            documents.iter().enumerate().filter(|(_, document)| !document.is_deprecated)
        {
            let profile = &document.profile;
            if profile.is_search && self.query.has_proper_names {
                let mentioned_entities = profile
                    .supplied_entities
                    .iter()
                    .filter(|(entity, _)| self.query.contains_stem(entity));
                let confidence =
                    mentioned_entities.map(|(_, confidence)| *confidence).fold(0.0, f32::max);
                let prior_probability = ANY_SEARCH_WEIGHT / (search_count as f32).sqrt();
                update_max_estimate(
                    estimates,
                    index,
                    prior_probability.max(MENTIONED_SEARCH_WEIGHT * confidence),
                );
            } else if is_read_query
                && document.kinds == [OperationKind::Read]
                && profile.path.ends_with("{}")
                && let [single_requirement] =
                    Vec::from_iter(profile.iter_mandatory_requirements())[..]
                && let Some(likelihood) = single_requirement
                    .entities
                    .iter()
                    .find_map(|entity| likely_entities.get(&**entity))
            {
                update_max_estimate(estimates, index, DETAIL_WEIGHT * likelihood);
            }
        }
    }
}
