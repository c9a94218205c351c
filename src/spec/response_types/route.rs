//! Matches a hand-written `http` action to an imported operation, to infer the response type.

use std::sync::LazyLock;

use regex::Regex;

use crate::runtime::manifest::JsonText;
use crate::spec::{Node, ParseContext};

/// The text that replaces each template expression and each path parameter.
const PLACEHOLDER: &str = "{}";

static EXPRESSION_OR_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\{\{.*?\}\}|\{[^{}]*\}")
        .expect("`EXPRESSION_OR_PARAMETER` is a valid regular expression")
});

/// `node` is the value of the `http` key. Returns `None` unless exactly one operation has the best
/// match.
pub fn find_http_response_type(
    context: &ParseContext,
    source: &str,
    method: &str,
    node: &Node,
) -> Option<JsonText> {
    let (catalog, path) = (context.catalogs.get(source)?, node.get("path")?.as_str()?);
    // Returns early if no response types were imported, as for most CLI commands.
    catalog.list_routes().find_map(|(_, response_type)| response_type)?;
    // A custom `Accept` may change the schema, and `{%` or `segments` may change the segment count.
    let has_custom_accept = node.get_entries("headers").any(|(name, value)| {
        name.eq_ignore_ascii_case("accept") && value.as_str() != Some("application/json")
    });
    if has_custom_accept || path.contains("{%") || path.contains("segments") {
        return None;
    }
    let segments = split_path(path);
    let mut matching_routes: Vec<_> = catalog
        .list_routes()
        .filter(|(route, _)| route.method == method)
        .filter_map(|(route, response_type)| {
            Some((score_route_match(&split_path(&route.path), &segments)?, response_type))
        })
        .collect();
    let best_score = matching_routes.iter().map(|(score, _)| *score).max()?;
    matching_routes.retain(|(score, _)| *score == best_score);
    matching_routes.dedup();
    let [(_, response_type)] = matching_routes[..] else { return None };
    response_type.cloned()
}

fn split_path(path: &str) -> Vec<String> {
    let path = EXPRESSION_OR_PARAMETER.replace_all(path, PLACEHOLDER);
    let path = path.split(['?', '#']).next().unwrap_or_default();
    path.split('/').filter(|segment| !segment.is_empty()).map(str::to_owned).collect()
}

/// Returns the number of literal bytes in `route` if it matches `path`, because OpenAPI prefers a
/// concrete path to a templated path.
fn score_route_match(route: &[String], path: &[String]) -> Option<usize> {
    let score_segment = |(pattern, segment): (&String, &String)| {
        let is_match = pattern == segment
            || pattern
                .split_once(PLACEHOLDER)
                .is_some_and(|(prefix, suffix)| segment.strip_circumfix(prefix, suffix).is_some());
        is_match.then(|| pattern.replace(PLACEHOLDER, "").len())
    };
    (route.len() == path.len()).then(|| route.iter().zip(path).map(score_segment).sum())?
}
