//! Measures the top-5 accuracy of the ranking on real APIs.

use std::{fs, path::PathBuf};

use crate::support::{ServerMode, get_repository_root};
use crate::{import_document, search_tools};

/// Each file in `queries` names its document, which is resolved in `$OPENAPI_CORPUS`.
#[test]
#[ignore = "requires OPENAPI_CORPUS, a directory of OpenAPI documents"]
fn top_five_accuracy_is_at_least_85_percent() {
    let corpus_directory =
        PathBuf::from(std::env::var_os("OPENAPI_CORPUS").expect("OPENAPI_CORPUS is set"));
    let mut failures = Vec::new();
    for file in fs::read_dir(get_repository_root().join("tests/search/queries")).unwrap() {
        let (name, text) =
            file.map(|file| (file.file_name(), fs::read_to_string(file.path()))).unwrap();
        let text = text.unwrap();
        let document = text.lines().next().unwrap().strip_prefix("# document: ").unwrap();
        let project = import_document(&corpus_directory.join(document));
        let mut client = project.connect(ServerMode::Served, &[]);
        let (mut query_count, mut top_one_hit_count, mut top_five_hit_count) = (0, 0, 0);
        for (query, expected) in text.lines().filter_map(|line| line.split_once('\t')) {
            expected.split(' ').for_each(|name| {
                drop(client.call_tool_ok("describe_tool", serde_json::json!({"name": name})))
            });
            let search_results = search_tools(&mut client, query);
            let rank = search_results
                .iter()
                .position(|name| expected.split(' ').any(|entry| entry == name));
            query_count += 1;
            top_one_hit_count += usize::from(rank == Some(0));
            top_five_hit_count += usize::from(rank.is_some_and(|rank| rank < 5));
        }
        println!(
            "{}: {query_count} queries, {top_one_hit_count} top-1 hits, {top_five_hit_count} top-5 hits",
            name.display()
        );
        if top_five_hit_count * 100 < query_count * 85 {
            failures.push(name);
        }
    }
    assert!(failures.is_empty(), "top-5 recall is below 85%: {failures:?}");
}
