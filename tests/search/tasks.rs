//! Measures how often the top ten results contain every operation of a multi-step task.

use std::collections::BTreeMap;
use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::search_tools;
use crate::support::{Project, ServerMode, get_repository_root};

const RESULT_COUNT: usize = 10;
const BM25_K1: f64 = 1.2;
const BM25_B: f64 = 0.75;

fn split_words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Computes the baseline ranking: Okapi BM25 over each tool's name and description.
fn rank_with_bm25(documents: &[(String, Vec<String>)], query: &str) -> Vec<String> {
    let document_count = documents.len() as f64;
    let mean_length =
        documents.iter().map(|(_, words)| words.len() as f64).sum::<f64>() / document_count;
    let mut scores = Vec::from_iter(documents.iter().map(|(name, _)| (name.clone(), 0.0)));
    for term in split_words(query) {
        let document_frequency =
            documents.iter().filter(|(_, words)| words.contains(&term)).count() as f64;
        let idf =
            (1.0 + (document_count - document_frequency + 0.5) / (document_frequency + 0.5)).ln();
        for ((_, words), (_, score)) in documents.iter().zip(&mut scores) {
            let term_count = words.iter().filter(|word| **word == term).count() as f64;
            let length_normalization = 1.0 - BM25_B + BM25_B * words.len() as f64 / mean_length;
            *score +=
                idf * term_count * (BM25_K1 + 1.0) / (term_count + BM25_K1 * length_normalization);
        }
    }
    scores.sort_by(|left, right| f64::total_cmp(&right.1, &left.1));
    scores.into_iter().take(RESULT_COUNT).map(|(name, _)| name).collect()
}

/// Each file in `tasks` names its OpenAPI document, and may filter the operations with `include`.
#[test]
#[ignore = "requires OPENAPI_CORPUS, a directory of OpenAPI documents"]
fn corpus_top_ten_task_coverage_is_at_least_60_percent() {
    let corpus = PathBuf::from(std::env::var_os("OPENAPI_CORPUS").expect("OPENAPI_CORPUS is set"));
    // Counts of all tasks, tasks covered by search and tasks covered by BM25, keyed by
    // `is_held_out`.
    let mut counts_by_split = BTreeMap::<bool, [usize; 3]>::new();
    for entry in fs::read_dir(get_repository_root().join("tests/search/tasks")).unwrap() {
        let path = entry.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let get_header = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix));
        let source = json!({
            "openapi": corpus.join(get_header("# document: ").unwrap()),
            "expose": "search",
            "include": {"ids": Vec::from_iter(get_header("# include: ").unwrap_or("*").split(' '))},
        });
        let project = Project::new(
            &json!({"mcpgen": 1, "name": "api", "sources": {"api": source}}).to_string(),
        );
        let listing: Value =
            project.run_mcpgen(&["list", "--json"]).assert_exit_code(0).stdout.parse().unwrap();
        let documents =
            Vec::from_iter(listing["searchableTools"].as_array().unwrap().iter().map(|tool| {
                let [name, description] =
                    ["name", "description"].map(|key| tool[key].as_str().unwrap());
                (name.to_owned(), split_words(&format!("{name} {description}")))
            }));
        let mut client = project.connect(ServerMode::Served, &[]);
        let task_counts =
            counts_by_split.entry(path.to_str().unwrap().ends_with("held-out.tsv")).or_default();
        for (request, expected) in text.lines().filter_map(|line| line.split_once('\t')) {
            for name in expected.split([' ', '|']) {
                assert!(documents.iter().any(|(known, _)| known == name), "unknown tool `{name}`");
            }
            let is_covered = |result_names: Vec<String>| {
                expected.split(' ').all(|names| {
                    names
                        .split('|')
                        .any(|name| result_names.iter().any(|result_name| result_name == name))
                })
            };
            task_counts[0] += 1;
            task_counts[1] += usize::from(is_covered(search_tools(&mut client, request)));
            task_counts[2] += usize::from(is_covered(rank_with_bm25(&documents, request)));
        }
    }
    for (is_held_out, [task_count, search_hit_count, bm25_hit_count]) in counts_by_split {
        println!(
            "held out: {is_held_out}; of {task_count} tasks, search covers {search_hit_count} and BM25 covers {bm25_hit_count}"
        );
        assert!(search_hit_count * 100 >= task_count * 60 && search_hit_count > bm25_hit_count);
    }
}
