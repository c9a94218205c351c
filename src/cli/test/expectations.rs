//! Checks a response against a test's `expect`.

use super::as_optional_list;
use crate::cli::runner::{extract_text, iter_content_blocks};
use crate::runtime::invoke::{InvokeErrorKind, InvokeResponse};
use crate::runtime::{Json, are_json_equal, to_plain_text};

/// Returns a message for each failed expectation.
pub fn check_expectations(expectations: &Json, response: InvokeResponse) -> Vec<String> {
    let InvokeResponse { result, error_kind, mock_failures: mut failures, .. } = response;
    // The call stopped at the unmocked request, so its result is meaningless.
    if error_kind == Some(InvokeErrorKind::MissingMock) {
        return failures;
    }
    let text = extract_text(&result);
    match (expectations["error"] == true, result["isError"] == true) {
        (true, false) => {
            failures.push(format!("expected an error, but the call succeeded:\n{text}"))
        }
        (false, true) => return [vec![format!("the call failed:\n{text}")], failures].concat(),
        _ => {}
    }
    if let Some(expected) = expectations.get("text") {
        failures.extend(format_diff("text", to_plain_text(expected).trim_end(), text.trim_end()));
    }
    for substring in as_optional_list(&expectations["contains"]).iter().map(to_plain_text) {
        if !text.contains(&*substring) {
            failures.push(format!("the text does not contain `{substring}`:\n{text}"));
        }
    }
    // Clients also receive `structuredContent`, which may have fields that the text omits.
    let structured_content =
        result.get("structuredContent").map(Json::to_string).unwrap_or_default();
    for substring in as_optional_list(&expectations["lacks"]).iter().map(to_plain_text) {
        let outputs = [("text", &text), ("structured content", &structured_content)];
        if let Some((label, output)) =
            outputs.iter().find(|(_, output)| output.contains(&*substring))
        {
            failures.push(format!("the {label} contains `{substring}`:\n{output}"));
        }
    }
    if let Some(expected) = expectations.get("json") {
        let actual = extract_json(&result, &text);
        if are_json_equal(expected, &actual) {
            return failures;
        }
        let [expected, actual] = [expected.clone(), actual].map(|mut json| {
            json.sort_all_objects();
            format!("{json:#}")
        });
        failures.extend(format_diff("JSON", &expected, &actual));
    }
    failures
}

/// Returns the structured content if present, otherwise the first content block if it is valid
/// JSON, otherwise `text`. Later blocks are notices, such as a truncation notice.
pub fn extract_json(result: &Json, text: &str) -> Json {
    let parse_first_block = || iter_content_blocks(result).next()?["text"].as_str()?.parse().ok();
    result
        .get("structuredContent")
        .cloned()
        .or_else(parse_first_block)
        .unwrap_or_else(|| text.into())
}

fn format_diff(label: &str, expected: &str, actual: &str) -> Option<String> {
    (expected != actual).then(|| {
        let (expected, actual) = (format!("{expected}\n"), format!("{actual}\n"));
        let diff = similar::TextDiff::from_lines(&expected, &actual);
        format!("the {label} differs:\n{}", diff.unified_diff().header("expected", "actual"))
    })
}
