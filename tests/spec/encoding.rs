//! Each value interpolated into a request is encoded exactly once.

use mcpgen::diagnostic::Severity::Error;
use serde_json::json;

use crate::support::{MockUpstream, Project, ServerMode};
use crate::{assert_diagnostics, build_tool_spec, load_valid_spec};

/// Builds a spec that sends a POST. `case` has the format `CONTENT_TYPE BODY`.
fn build_post_spec(case: &str) -> String {
    let (media_type, body) = case.split_once(' ').unwrap();
    build_tool_spec(&format!(
        "http:\n  method: POST\n  headers: {{ content-type: {media_type} }}\n  body: |-\n    {body}"
    ))
}

#[test]
fn unescaped_body_value_is_rejected() {
    assert_diagnostics(
        "body_encoding",
        Error,
        build_post_spec,
        &[
            (r#"application/json {"a": "‹{{ input.id }}›"}"#, "under `json:`"),
            (r#"application/json {"a": "‹{{ input.id | tojson }}›"}"#, "no quotes"),
            (r#"application/ld+json [‹{{ input.id ~ input.id | tojson }}›]"#, "`| tojson`"),
            (r#"application/json [‹{{ input.id if input.id else 1 | tojson }}›]"#, "`| tojson`"),
            ("text/xml;charset=utf-8 <a>‹{{ input.id }}›</a>", "`| escape`"),
            ("application/x-www-form-urlencoded a=‹{{ input.id | tojson }}›", "`form:`"),
        ],
    );
    let build_spec_with_source_header = |lines: &str| {
        build_tool_spec(lines)
            .replace("api: { url", "api: { headers: { Content-Type: application/json }, url")
    };
    assert_diagnostics(
        "source_content_type",
        Error,
        build_spec_with_source_header,
        &[("http: { method: POST, body: '[‹{{ input.id }}›]' }", "JSON body")],
    );
    load_valid_spec(&build_spec_with_source_header(
        "http: { method: POST, headers: { Content-Type: text/plain }, body: 'a {{ input.id }}' }",
    ));
}

#[test]
fn suggested_filters_escape_the_value() {
    let api = MockUpstream::json(json!({}));
    for (case, expected_body) in [
        (
            r#"application/json {"a\"": {{ input.id | tojson }}, "n": {{ input.id | length }} }"#,
            r#"{"a\"": "<\"&", "n": 3 }"#,
        ),
        ("application/json {{ input.id }}", "<\"&"),
        ("application/xml <a>{{ input.id | trim | escape }}</a>", "<a>&lt;&quot;&amp;</a>"),
        ("application/x-www-form-urlencoded a={{ (input.id ~ 1) | urlencode }}", "a=%3C%22%261"),
    ] {
        let project = Project::new(&build_post_spec(case));
        project
            .connect(ServerMode::Served, &[("URL", &api.url)])
            .call_tool_ok("get_thing", json!({"id": "<\"&"}));
        assert_eq!(String::from_utf8_lossy(api.get_last_request().body.as_ref()), expected_body);
    }
}

#[test]
fn double_encoding_is_rejected() {
    assert_diagnostics(
        "double_encoding",
        Error,
        build_tool_spec,
        &[
            ("http: { path: '/{{ input.id | ‹urlencode› }}' }", "already URL-encoded"),
            ("http: { query: { a: ['{{ input.id | ‹urlencode› }}'] } }", "already URL-encoded"),
            (
                "http: { method: POST, form: { a: '{{ input.id | ‹urlencode› }}' } }",
                "already URL-encoded",
            ),
        ],
    );
    load_valid_spec(&build_tool_spec(
        "http: { query: { next: '/find?q={{ input.id | urlencode }}' } }",
    ));
}
