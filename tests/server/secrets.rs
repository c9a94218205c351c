//! Secrets never appear in results, logs or requests to other origins.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{
    MockResponse, MockUpstream, Project, ServerMode, assert_contains_all, get_result_text,
};
use crate::{TOKEN, build_api_spec, build_get_thing_tool, serve_tools};

#[test]
fn an_echoed_secret_is_redacted_in_every_encoding() {
    let token_encodings = [
        TOKEN.to_owned(),
        "s3cr3t%2Btok%2Fen%3D42".to_owned(),
        "s3cr3t%2btok%2fen%3d42".to_owned(),
        r"s3cr3t\u002btok\/en=42".to_owned(),
    ];
    let base64_encodings =
        ["", "a", "ab"].map(|user| BASE64_STANDARD.encode(format!("{user}:{TOKEN}")));
    for (encoded_token, status) in
        token_encodings.into_iter().chain(base64_encodings).zip([200, 401].into_iter().cycle())
    {
        let body = format!(r#"{{"{encoded_token}":"saw {encoded_token}!"}}"#);
        let api = MockUpstream::new(move |_| MockResponse::json(status, &body));
        let result = serve_tools(&build_get_thing_tool(""), &api).call_tool("get_thing", json!({}));
        assert_contains_all(&get_result_text(&result), &["saw ", "[redacted]"]);
        assert!(
            !result.to_string().contains(&encoded_token[6..14])
                && !result.to_string().contains("s3cr3t"),
            "{result}"
        );
    }
}

#[test]
fn truncation_never_leaves_part_of_a_secret() {
    let api = MockUpstream::new(|_| {
        MockResponse::new(200, format!("{}{TOKEN}{}", "x".repeat(92), "y".repeat(50)))
    });
    let result_text = serve_tools(&build_get_thing_tool("limits: {result_chars: 100}"), &api)
        .call_tool_ok("get_thing", json!({}));
    assert!(result_text.contains("x[redacte") && !result_text.contains("s3cr3t"), "{result_text}");
}

#[test]
fn template_cannot_transform_an_echoed_secret() {
    let api = MockUpstream::json(json!({"echo": TOKEN}));
    let result_text = serve_tools(
        &build_get_thing_tool("text: '{{ result.echo | upper }} {{ result.echo[:8] }}'"),
        &api,
    )
    .call_tool_ok("get_thing", json!({}));
    assert_eq!(result_text.lines().next(), Some("[REDACTED] [redacte"));
}

#[test]
fn no_credential_follows_a_redirect_to_another_origin() {
    let other_upstream = MockUpstream::json(json!({"ok": true}));
    let other_url = other_upstream.url.clone();
    let api = MockUpstream::new(move |request| {
        MockResponse::new(307, "")
            .header("location", &format!("{other_url}{}&signed=1", request.target))
    });
    let tools = r#"
get_it: {description: Gets it., http: {path: /it, query: {key: "{{ env.API_TOKEN }}"}, headers: {X-Key: "{{ env.API_TOKEN }}"}}}
add_it: {description: Adds it., http: {method: POST, path: "/it?a=1", json: {key: "{{ env.API_TOKEN }}"}}}"#;
    let mut client = serve_tools(tools, &api);
    client.call_tool_ok("get_it", json!({}));
    assert_eq!(
        (
            &*other_upstream.get_last_request().target,
            other_upstream.get_last_request().header("x-key"),
            other_upstream.get_last_request().header("authorization")
        ),
        ("/it?signed=1", None, None)
    );
    assert_contains_all(&client.call_tool_err("add_it", json!({})), &["another origin"]);
    assert_eq!(other_upstream.get_requests().len(), 1);
}

#[test]
fn the_log_has_a_line_for_each_call_and_omits_arguments_by_default() {
    let project = Project::new(&build_api_spec(
        "tools:\n  echo_word: {description: Echoes., input: {word: {type: string}}, text: '{{ input.word }}'}",
    ));
    let capture_log = |setting: &str| {
        let mut client = project.connect(
            ServerMode::Served,
            &[("API_URL", "http://127.0.0.1:1"), ("API_TOKEN", TOKEN), ("MCP_LOG", setting)],
        );
        client.call_tool_ok("echo_word", json!({"word": format!("quince {TOKEN}")}));
        client.close()
    };
    let line: serde_json::Value = capture_log("").parse().unwrap();
    assert_eq!([&line["name"], &line["caller"], &line["outcome"]], ["echo_word", "local", "ok"]);
    assert!(line["duration_ms"].is_number() && !line.to_string().contains("quince"));
    assert_contains_all(
        &capture_log("arguments"),
        &[r#""arguments":{"word":"quince [redacted]"}"#],
    );
    assert_eq!(capture_log("off"), "");
}

#[test]
fn a_secret_with_mixed_escape_sequences_is_redacted() {
    let escaped_tokens = [
        "s3cr3t&#x2B;tok&#47;en=42",
        r#"{"e":"{\"k\":\"s3cr3t\\u002Btok\\/en=42\"}"}"#,
        "s3cr3t%2Btok%2Fen=42",
        "s3cr3t%252Btok/en%253D42",
        "7333637233742b746f6b2f656e3d3432",
    ];
    let api = MockUpstream::new(move |request| {
        MockResponse::new(
            request.parse_query()[1].1.parse().unwrap(),
            escaped_tokens[request.parse_query()[0].1.parse::<usize>().unwrap()],
        )
    });
    let tool = "get_echo: {input: {n: {type: integer}, s: {type: integer}}, http: {path: /, query: '{{ input }}'}}";
    let mut client = serve_tools(tool, &api);
    for (index, status) in (0..escaped_tokens.len()).flat_map(|index| [(index, 200), (index, 403)])
    {
        let result_text =
            client.call_tool("get_echo", json!({"n": index, "s": status})).to_string();
        assert!(
            result_text.contains("[redacted]")
                && !result_text.contains("s3cr3t")
                && !result_text.contains("=42"),
            "{result_text}"
        );
    }
}

#[test]
fn the_token_within_a_header_value_is_redacted() {
    let api = MockUpstream::json(json!({"bad": "walnut-quartz"}));
    let project = Project::new(&build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))));
    let mut client = project.connect(
        ServerMode::Served,
        &[("API_URL", &api.url), ("API_TOKEN", "Token walnut-quartz")],
    );
    assert_eq!(
        client.call_tool("get_thing", json!({}))["content"][0]["text"],
        r#"{"bad":"[redacted]"}"#
    );
}
