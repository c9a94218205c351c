//! Tests the requests that the `http` action sends.

use serde_json::json;

use crate::support::{MockResponse, MockUpstream, Project, ServerMode, assert_contains_all};
use crate::{TOKEN, build_api_spec, build_get_thing_tool, serve_tools};

const PUT_NOTE_TOOL: &str = r#"
put_note:
  description: Sends one string in every part of a request.
  input:
    text: { type: string }
    extra: { type: integer, optional: true }
  http:
    method: PUT
    path: "/notes/{{ input.text }}/body"
    query: { q: "{{ input.text }}", extra: "{{ input.extra }}", list: [1, "{{ input.text }}"] }
    headers: { X-Note: "<{{ input.text }}>", X-Extra: "{{ input.extra }}" }
    json: { text: "{{ input.text }}", extra: "{{ input.extra }}" }
"#;

#[test]
fn any_string_round_trips_in_every_request_location() {
    let api = MockUpstream::json(json!({}));
    let mut client = serve_tools(PUT_NOTE_TOOL, &api);
    let fragments = [
        "a", "/", "?", "#", "&", "=", "%2F", "%", "+", " ", "\"", "\\", "'", "é", "早", "{{", "}}",
        "..x", ";", "@",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..150 {
        let text: String =
            (0..rng.usize(1..6)).map(|_| fragments[rng.usize(..fragments.len())]).collect();
        client.call_tool_ok("put_note", json!({"text": text}));
        let request = api.get_last_request();
        let segments: Vec<_> = request
            .path()
            .split('/')
            .map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8().unwrap())
            .collect();
        assert_eq!(segments, ["", "notes", &text, "body"]);
        assert_eq!(
            request.parse_query(),
            [("q", &*text), ("list", "1"), ("list", &text)]
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
        );
        assert_eq!(
            (request.header("x-note"), request.header("x-extra")),
            (Some(&*format!("<{text}>")), None)
        );
        assert_eq!(request.parse_json(), json!({"text": text}));
        assert_eq!(request.header("authorization").unwrap(), format!("Bearer {TOKEN}"));
    }
}

#[test]
fn input_cannot_traverse_the_path_or_split_a_header() {
    let api = MockUpstream::json(json!({}));
    let mut client = serve_tools(PUT_NOTE_TOOL, &api);
    for text in ["..", ".", ""] {
        assert_contains_all(
            &client.call_tool_err("put_note", json!({"text": text})),
            &["input.text", "must not be empty"],
        );
    }
    assert_contains_all(
        &client.call_tool_err("put_note", json!({"text": "a\r\nX-Admin: 1"})),
        &["X-Note"],
    );
    assert!(api.get_requests().is_empty());
}

#[test]
fn segments_filter_preserves_slashes_and_rejects_dot_segments() {
    let api = MockUpstream::json(json!({}));
    let tool = "get_file: {description: Gets a file., input: {path: {type: string}}, http: {path: '/files/{{ input.path | segments }}'}}";
    let mut client = serve_tools(tool, &api);
    client.call_tool_ok("get_file", json!({"path": "a b/c?.txt"}));
    assert_eq!(api.get_last_request().target, "/files/a%20b/c%3F.txt");
    client.call_tool_err("get_file", json!({"path": "a/../../admin"}));
    assert_eq!(api.get_requests().len(), 1);
}

#[test]
fn each_kind_of_body_is_encoded_for_its_type() {
    let api = MockUpstream::json(json!({}));
    let tools = [
        "form: {a: '{{ input.v }}', n: {k: [1, 2]}}",
        "multipart: {file: '{{ input.v }}', note: hi}",
        "body: '{{ input.v }}'",
    ];
    let tools = tools.iter().enumerate().map(|(index, body)| format!("send_{index}: {{description: Sends., input: {{v: {{type: string}}}}, http: {{method: POST, path: /, {body}}}}}\n"));
    let mut client = serve_tools(&tools.collect::<String>(), &api);
    let mut send_body = |tool: &str, value: &str| {
        client.call_tool_ok(tool, json!({"v": value}));
        (
            api.get_last_request().header("content-type").unwrap().to_owned(),
            String::from_utf8(api.get_last_request().body).unwrap(),
        )
    };
    assert_eq!(
        send_body("send_0", "x&y=1"),
        ("application/x-www-form-urlencoded".into(), "a=x%26y%3D1&n%5Bk%5D=1&n%5Bk%5D=2".into())
    );
    assert_eq!(send_body("send_2", "data:text/csv;base64,YSxi"), ("text/csv".into(), "a,b".into()));
    let (content_type, body) = send_body("send_1", "data:text/csv;base64,YSxi");
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let file = "Content-Disposition: form-data; name=\"file\"; filename=\"file.csv\"\r\nContent-Type: text/csv\r\n\r\na,b";
    let note_part = "Content-Disposition: form-data; name=\"note\"\r\n\r\nhi";
    assert_eq!(
        body,
        format!("--{boundary}\r\n{file}\r\n--{boundary}\r\n{note_part}\r\n--{boundary}--\r\n")
    );
}

#[test]
fn a_link_is_followed_only_under_the_base_url() {
    let (api, other_upstream) = (MockUpstream::json(json!({})), MockUpstream::json(json!({})));
    let tool = "get_page: {description: Gets a page., input: {link: {type: string}}, http: {path: /first, url: '{{ input.link }}'}}";
    let mut client = serve_tools(tool, &api);
    client.call_tool_ok("get_page", json!({"link": format!("{}/items?page=2", api.url)}));
    assert_eq!(api.get_last_request().target, "/items?page=2");
    assert_contains_all(
        &client.call_tool_err("get_page", json!({"link": other_upstream.url})),
        &["outside the source's base `url`"],
    );
    assert!(other_upstream.get_requests().is_empty());
}

#[test]
fn a_same_origin_redirect_preserves_the_credential_method_and_body() {
    let api = MockUpstream::new(|request| match request.path() {
        "/moved" => MockResponse::json(200, json!({})),
        _ => MockResponse::new(301, "").header("location", "/moved"),
    });
    serve_tools(PUT_NOTE_TOOL, &api).call_tool_ok("put_note", json!({"text": "a"}));
    assert_eq!(
        (&*api.get_last_request().method, api.get_last_request().parse_json()),
        ("PUT", json!({"text": "a"}))
    );
    assert!(api.get_last_request().header("authorization").is_some());
}

#[test]
fn trace_context_is_propagated_upstream() {
    let api = MockUpstream::json(json!({}));
    let traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    serve_tools(&build_get_thing_tool(""), &api).request_result(
        "tools/call",
        json!({"name": "get_thing", "_meta": {"traceparent": traceparent}}),
    );
    assert_eq!(api.get_last_request().header("traceparent"), Some(traceparent));
}

#[test]
fn a_missing_value_never_drops_a_filter() {
    let api = MockUpstream::json(json!({}));
    let build_tool = |name: &str, id: &str| {
        let steps = json!([{"name": "found", "value": {"ids": []}}, {"http": {"method": "DELETE", "path": "/items", "query": {"id": id}}}]);
        format!(
            "{name}: {}\n",
            json!({"input": {"ids": {"type": "array", "items": {"type": "integer"}}}, "steps": steps})
        )
    };
    let undefined_templates = [
        "{{ steps.found.ids | first }}",
        "{{ steps.found['user id'] }}",
        "{{ input.ids | first }}",
    ];
    let tools: String = undefined_templates
        .iter()
        .enumerate()
        .map(|(index, id)| build_tool(&format!("drop_{index}"), id))
        .collect();
    let mut client = serve_tools(
        &(tools + &build_tool("drop_all", "{{ steps.found.ids[0] if input.ids }}")),
        &api,
    );
    for index in 0..undefined_templates.len() {
        assert_contains_all(
            &client.call_tool_err(&format!("drop_{index}"), json!({"ids": []})),
            &["has no value"],
        );
    }
    assert!(api.get_requests().is_empty());
    client.call_tool_ok("drop_all", json!({"ids": []}));
    assert_eq!(api.get_last_request().target, "/items");
}

#[test]
fn input_cannot_replace_a_key_or_the_host() {
    let api = MockUpstream::json(json!({}));
    let tool = "tools: {get_it: {input: {q: {type: object}, h: {type: object}}, http: {path: /, query: '{{ input.q }}', headers: '{{ input.h }}'}}}";
    let project = Project::new(
        &build_api_spec(tool)
            .replace(r#"bearer: "{{ env.API_TOKEN }}""#, r#"query: {key: "{{ env.API_TOKEN }}"}"#),
    );
    let mut client =
        project.connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", "ours")]);
    client.call_tool_ok(
        "get_it",
        json!({"q": {"key": "theirs", "n": "1.10".parse::<serde_json::Value>().unwrap()}, "h": {}}),
    );
    assert_eq!(api.get_last_request().target, "/?n=1.10&key=ours");
    assert_contains_all(
        &client.call_tool_err("get_it", json!({"q": {}, "h": {"Host": "other.example"}})),
        &["`Host` is reserved"],
    );
}

#[test]
fn basic_auth_may_have_no_user_name() {
    let api = MockUpstream::json(json!({}));
    let spec = build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))).replace(
        r#"bearer: "{{ env.API_TOKEN }}""#,
        r#"basic: {username: "", password: "{{ env.API_TOKEN }}"}"#,
    );
    Project::new(&spec)
        .connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", "pat")])
        .call_tool_ok("get_thing", json!({}));
    assert_eq!(api.get_last_request().header("authorization"), Some("Basic OnBhdA=="));
}
