//! Tests response headers and open streams.

use std::io::{self, Write};

use serde_json::json;

use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, assert_contains, assert_contains_all,
    create_mcpgen_command,
};
use crate::{TOKEN, build_api_spec, build_get_thing_tool, serve_tools};

#[test]
fn paging_headers_are_reported_unless_the_spec_transforms_the_result() {
    let api = MockUpstream::new(|_| {
        MockResponse::json(200, json!({"items": [1]}))
            .header("Link", "</thing?page=2>; rel=next")
            .header("X-Total-Count", "12")
            .header("X-RateLimit-Total-Count", "5000")
            .header("X-Request-Id", "abc")
            .header("Cache-Control", "no-store")
    });
    let result = serve_tools(&build_get_thing_tool(""), &api).call_tool("get_thing", json!({}));
    assert_eq!(
        result["content"][1]["text"],
        "Response headers:\nlink: </thing?page=2>; rel=next\nx-total-count: 12"
    );
    if let Some(structured_content) = result.get("structuredContent") {
        assert_contains(&structured_content.to_string(), "page=2");
    }
    for transform_yaml in ["select: items", "text: '{{ result.items }}'"] {
        assert_eq!(
            serve_tools(&build_get_thing_tool(transform_yaml), &api)
                .call_tool_ok("get_thing", json!({})),
            "[1]"
        );
    }
}

#[test]
fn the_call_command_prints_json_on_stdout_and_headers_on_stderr() {
    let api = MockUpstream::new(|_| MockResponse::json(200, "[1]").header("X-Total-Count", "12"));
    let project = Project::new(&build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))));
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).args(["call", "get_thing"]);
    let output =
        CommandOutput::from_command(command.env("API_URL", &api.url).env("API_TOKEN", TOKEN));
    assert_eq!(output.stdout, "[1]\n");
    assert_contains(&output.stderr, "x-total-count: 12");
}

#[test]
fn link_headers_are_parsed_as_rfc_8288_specifies() {
    let api = MockUpstream::new(|_| {
        MockResponse::json(200, json!({}))
            .header("Link", r#"</a,b;c>; title="x\", <y>; rel=wrong" ; REL = "Next last"; rel=up"#)
            .header("Link", "</second>;rel=next,</previous>;rel=prev")
    });
    let mut client =
        serve_tools(&build_get_thing_tool("text: '{{ response.links | tojson }}'"), &api);
    let links: serde_json::Value = client.call_tool_ok("get_thing", json!({})).parse().unwrap();
    assert_eq!(links, json!({"next": "/a,b;c", "last": "/a,b;c", "prev": "/previous"}));
}

#[test]
fn an_open_stream_returns_its_complete_lines_at_the_timeout() {
    for media_type in ["text/event-stream", "application/x-ndjson"] {
        let api = MockUpstream::new(move |_| {
            MockResponse::raw(move |socket| {
                let body = "\"first\"\n\"second\"\n\"unterminated";
                write!(socket, "HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\n\r\n{body}")?;
                io::copy(socket, &mut io::sink()).map(drop)
            })
        });
        let mut client = serve_tools(&build_get_thing_tool("limits: {timeout: 2s}"), &api);
        let text = client.call_tool_ok("get_thing", json!({}));
        assert_contains_all(&text, &["first", "second", "still open"]);
        assert!(!text.contains("unterminated"), "{text}");
    }
}

#[test]
fn an_unsupported_content_encoding_is_an_error() {
    let api = MockUpstream::new(|_| MockResponse::json(200, "x").header("content-encoding", "br"));
    let message =
        serve_tools(&build_get_thing_tool(""), &api).call_tool_err("get_thing", json!({}));
    assert_contains(&message, "`Content-Encoding` is `br`");
}
