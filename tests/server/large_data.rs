//! Tests data that is large enough for the indexed, chunked and offloaded code paths.

use fastrand::Rng;
use mcpgen::runtime::{OutputValue, SelectExpression};
use serde_json::{Map, Value, json};

use crate::support::{MockResponse, MockUpstream, assert_contains_all, get_result_text};
use crate::{TOKEN, build_get_thing_tool, serve_tools};

const SLOW_TEMPLATE: &str =
    "{% for a in range(500) %}{% for b in range(1000) %}{% endfor %}{% endfor %}done";
const UNLIMITED_SETTINGS: &str = "limits: {result_chars: 10000000}";

/// Returns a random string of characters that a scanner could misparse as JSON delimiters.
fn generate_string(rng: &mut Rng) -> String {
    let max_length = if rng.u8(..8) == 0 { 90 } else { 9 };
    let characters =
        ['"', '\\', '[', ']', '{', '}', ',', ':', ' ', '\n', 'é', '😀', 'a', 'a', 'a', 'a'];
    let alphabet = if rng.bool() { &characters[..] } else { &characters[2..] };
    (0..rng.usize(..max_length)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn generate_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => json!([null, true, -12, 3.5])[rng.usize(..4)].take(),
        1 | 2 => generate_string(rng).into(),
        3 | 4 => (0..rng.u8(..5)).map(|_| generate_value(rng, depth - 1)).collect(),
        _ => generate_object(rng, depth).into(),
    }
}

fn generate_object(rng: &mut Rng, depth: u8) -> Map<String, Value> {
    (0..rng.u8(..6)).map(|_| (generate_string(rng), generate_value(rng, depth - 1))).collect()
}

#[test]
fn members_of_random_json_are_found_by_index_and_by_key() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..1000 {
        let object = Value::from(generate_object(&mut rng, 4));
        let output_value = OutputValue::from_json_or_text(format!("{object:#}"));
        assert_eq!(output_value.as_json_text(), Some(&*object.to_string()));
        let apply_select = |expression: String| {
            SelectExpression::new(expression)
                .apply_expression(&output_value)
                .unwrap()
                .into_json_text()
        };
        let members = object.as_object().unwrap();
        assert_eq!(
            apply_select("values(@)".into()),
            Value::from_iter(members.values().cloned()).to_string()
        );
        for (key, value) in members.iter().take(2) {
            let quoted_key = json!(key);
            assert_eq!(
                apply_select(format!("{{{quoted_key}: {quoted_key}}}")),
                json!({key: value}).to_string()
            );
        }
    }
}

#[test]
fn the_nesting_limit_is_exact_at_every_alignment() {
    for padding_length in 0..9 {
        let exceeds_limit = |depth: usize| {
            let padding = "[".repeat(padding_length);
            let json =
                format!("[\"{padding}\",{}{}]", "[".repeat(depth - 1), "]".repeat(depth - 1));
            OutputValue::from_json_or_text(json).exceeds_max_depth()
        };
        assert_eq!([exceeds_limit(127), exceeds_limit(128)], [false, true], "{padding_length}");
    }
}

#[test]
fn a_template_reads_a_large_object_with_duplicate_and_escaped_keys() {
    let members = Vec::from_iter((0..3000).map(|index| format!(r#""k{index}":{index}"#)));
    let (members, long_text) = (members.join(","), "x".repeat(2000));
    let body =
        format!(r#"{{"a":1,"q\"":["{long_text}",19.90],{members},"a":{{"b":2}},"k7":"last"}}"#);
    let template = r#"{{ result | length }} {{ result.a.b }} {{ result.k7 }} {{ result.k2999 }} {{ result["q\""][1] }} {{ result.k3000 is defined }} {{ (result | items | list)[0] }} {{ result | list | last }}"#;
    let api = MockUpstream::new(move |_| MockResponse::json(200, &body));
    let mut client = serve_tools(&build_get_thing_tool(&format!("text: '{template}'")), &api);
    assert_eq!(
        client.call_tool_ok("get_thing", json!({})),
        r#"3002 2 last 2999 19.90 false ["a",{"b":2}] k2999"#
    );
}

#[test]
fn secrets_are_redacted_throughout_a_large_response() {
    let build_body = |secret: &str| {
        let build_row =
            |id| json!({"id": id, "note": if id % 999 == 0 { secret } else { "plain" }});
        let keyed_rows: Map<_, _> = (0..3000)
            .map(|id| (format!("key{id}"), json!(id)))
            .chain([(secret.to_owned(), json!(0))])
            .collect();
        json!({"rows": (0..12_000).map(build_row).collect::<Value>(), "keyed": keyed_rows})
    };
    let mut client = serve_tools(
        &build_get_thing_tool(UNLIMITED_SETTINGS),
        &MockUpstream::json(build_body(TOKEN)),
    );
    let result = client.call_tool("get_thing", json!({}));
    assert_eq!(result["content"][0]["text"], build_body("[redacted]").to_string());
}

#[test]
fn steps_continue_and_report_progress_after_large_pages() {
    let api =
        MockUpstream::json(json!({"rows": vec![json!({"id": 1, "note": "x".repeat(100)}); 3000]}));
    let tools = r#"
get_pages:
  description: Sums the pages.
  steps:
    - { name: pages, http: { path: /thing }, select: "sum(rows[].id)", repeat: { until: "{{ previous.round == 2 }}" } }
    - { each: "{{ [1, 2, 3] }}", http: { path: /thing }, text: "{{ item * steps.pages }} {{ result.rows | length }}" }"#;
    let mut client = serve_tools(tools, &api);
    let result = client
        .request_result("tools/call", json!({"name": "get_pages", "_meta": {"progressToken": 1}}));
    assert_eq!(get_result_text(&result), r#"["3000 3000","6000 3000","9000 3000"]"#);
    assert_eq!(client.pending_messages.len(), 2);
    assert_contains_all(
        &client.pending_messages[1].to_string(),
        &["notifications/progress", "Check 2"],
    );
}

#[test]
fn a_slow_template_does_not_block_a_ping() {
    let tools = format!("count: {{description: Counts., value: '{SLOW_TEMPLATE}'}}");
    let mut client = serve_tools(&tools, &MockUpstream::json(json!({})));
    let call_id = client.start_request("tools/call", json!({"name": "count"}));
    client.request_result("ping", json!({}));
    client.request_result("ping", json!({}));
    assert_eq!(client.pending_messages, [] as [Value; 0]);
    assert_eq!(get_result_text(&client.wait_for_response(call_id)["result"]), "done");
}

#[test]
fn a_call_that_is_cancelled_during_a_slow_template_starts_no_further_step() {
    let api = MockUpstream::json(json!({}));
    let tools = format!(
        "write: {{description: Writes., steps: [{{name: slow, value: '{SLOW_TEMPLATE}'}}, {{http: {{method: POST, path: /thing}}}}]}}"
    );
    let mut client = serve_tools(&tools, &api);
    let id = client.start_request("tools/call", json!({"name": "write"}));
    client.request_result("ping", json!({}));
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    // The second call starts later with the same template, so it completes after the first render.
    client.call_tool_ok("write", json!({}));
    assert_eq!(api.get_requests().len(), 1);
}

#[test]
fn concurrent_elements_complete_when_some_report_progress_and_others_are_offloaded() {
    let api = MockUpstream::json(json!({"padding": "x".repeat(300_000)}));
    let tools = r#"
count:
  description: Counts.
  steps:
    - { name: large, http: { path: /thing } }
    - { each: "{{ range(200) }}", value: "{{ item }}", repeat: { until: "{{ previous.round == 1 }}", every: 1ms } }"#;
    let mut client = serve_tools(tools, &api);
    let result = client
        .request_result("tools/call", json!({"name": "count", "_meta": {"progressToken": 1}}));
    assert_eq!(get_result_text(&result), Value::from_iter(0..200).to_string());
}
