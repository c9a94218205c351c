//! Tests the conversion of an upstream response to the client's result.

use serde_json::{Value, json};

use crate::support::{MockResponse, MockUpstream, assert_contains_all, get_result_text};
use crate::{build_get_thing_tool, serve_tools};

fn get_result(keys: &str, content_type: &'static str, body: impl Into<Vec<u8>>) -> Value {
    let body = body.into();
    let api = MockUpstream::new(move |_| {
        MockResponse::new(200, body.clone())
            .header("content-type", content_type)
            .header("x-left", "9")
    });
    serve_tools(&build_get_thing_tool(keys), &api).call_tool("get_thing", json!({}))
}

fn get_json_result(keys: &str, body: impl ToString) -> Value {
    get_result(keys, "application/json", body.to_string())
}

#[test]
fn json_is_minified_and_unescaped_without_precision_loss() {
    let cases = [
        (
            "{\r\n\t\"a b\": [ 1.10, \"x \\\" y\\\\\" ],\n \"n\": 12345678901234567890123 }\n",
            r#"{"a b":[1.10,"x \" y\\"],"n":12345678901234567890123}"#,
        ),
        (r#"{"zh": "\u65e9\/", "n": 0.10}"#, r#"{"zh":"早/","n":0.10}"#),
        ("\u{feff}{\"bom\":1}", r#"{"bom":1}"#),
    ];
    for (body, result_text) in cases {
        let result = get_json_result("", body);
        assert_eq!(
            (&*get_result_text(&result), &*result["structuredContent"].to_string()),
            (result_text, result_text)
        );
    }
}

#[test]
fn lone_surrogate_is_read_as_the_replacement_character() {
    let result = get_json_result("", r#"{"cut": "\ud83d"}"#);
    assert_eq!(result["structuredContent"], json!({"cut": "\u{fffd}"}));
}

#[test]
fn only_an_object_is_structured() {
    for body in ["[1,2]", "42", "not json {"] {
        let result = get_json_result("", body);
        assert_eq!((&*get_result_text(&result), result.get("structuredContent")), (body, None));
    }
}

#[test]
fn binary_data_selects_the_content_block_type() {
    for (content_type, block_type) in
        [("image/png", "resource"), ("audio/wav", "audio"), ("application/zip", "resource")]
    {
        let block = get_result("", content_type, [0xff, 0, 1])["content"][0].take();
        assert_eq!(
            (block["type"].as_str(), block.get("data").unwrap_or(&block["resource"]["blob"])),
            (Some(block_type), &json!("/wAB"))
        );
    }
}

#[test]
fn empty_response_is_described() {
    let api = MockUpstream::new(|_| MockResponse::new(201, "").header("location", "/things/7"));
    let message = serve_tools(&build_get_thing_tool(""), &api).call_tool_ok("get_thing", json!({}));
    assert_eq!(message, "HTTP 201 Created, with an empty body.\nlocation: /things/7");
}

#[test]
fn select_and_then_text_transform_the_response() {
    let body = r#"{"rows":[{"id":9007199254740993,"on":true,"gone":null}]}"#;
    assert_eq!(
        get_result_text(&get_json_result("select: 'rows[0].{z: id, a: on}'", body)),
        r#"{"z":9007199254740993,"a":true}"#
    );
    let keys = r#"select: 'rows[0]', text: "{{ result.id }} {{ result.on }} {{ result.gone }} {{ result }} {{ response.headers['x-left'] }}""#;
    let result = get_json_result(keys, body);
    assert_eq!(
        get_result_text(&result),
        r#"9007199254740993 true null {"id":9007199254740993,"on":true,"gone":null} 9"#
    );
    assert_eq!(result.get("structuredContent"), None);
}

#[test]
fn response_is_never_evaluated_as_a_template_and_a_missing_field_is_an_error() {
    assert_eq!(
        get_result_text(&get_json_result("text: '<{{ result.a }}>'", json!({"a": "{{ 1 + 1 }}"}))),
        "<{{ 1 + 1 }}>"
    );
    let result = get_json_result("text: 'runs {{ result.version }}'", "{}");
    assert_eq!(result["isError"], true);
    assert_contains_all(&get_result_text(&result), &["`result.version` has no value"]);
}

#[test]
fn declared_output_is_structured_and_checked() {
    let keys = "text: done, output: {count: {type: integer}}";
    let result = get_json_result(keys, r#"{"count":2}"#);
    assert_eq!(
        (&*get_result_text(&result), &result["structuredContent"]),
        ("done", &json!({"count": 2}))
    );
    let result = get_json_result(keys, r#"{"count":"two"}"#);
    assert_eq!((&result["isError"], result.get("structuredContent")), (&json!(true), None));
    assert_contains_all(&get_result_text(&result), &["`count` must be of type integer"]);
}

#[test]
fn fail_rule_converts_status_200_into_an_error() {
    let keys = "fail: {when: '{{ not result.ok }}', message: 'No: {{ result.error }}'}";
    let result = get_json_result(keys, r#"{"ok":false,"error":"gone"}"#);
    assert_eq!((&*get_result_text(&result), &result["isError"]), ("No: gone", &json!(true)));
    assert_eq!(get_json_result(keys, r#"{"ok":true}"#)["isError"], false);
}

#[test]
fn truncation_shortens_the_largest_array() {
    let body = json!({"tags": [1, 2, 3], "page": {"rows": (100..200).map(|id| json!({"id": id})).collect::<Value>()}, "next": "c2"});
    let result = get_json_result("limits: {result_chars: 100}", body);
    let expected_json = r#"{"tags":[1,2,3],"page":{"rows":[{"id":100},{"id":101},{"id":102},{"id":103}]},"next":"c2"}"#;
    assert_eq!(result["content"][0]["text"], expected_json);
    assert_contains_all(&get_result_text(&result), &["the first 4 of 100 items of `page.rows`"]);
    // A client that displays only `structuredContent` would omit a separate notice.
    assert_eq!(result.get("structuredContent"), None);
}

#[test]
fn single_item_is_truncated_internally_by_characters() {
    let body = json!([{"id": 1, "log": "一\"".repeat(300), "tags": vec!["标签"; 100]}]);
    let result = get_json_result("limits: {result_chars: 300}", &body);
    let result_text = result["content"][0]["text"].as_str().unwrap();
    assert!((290..=300).contains(&result_text.chars().count()), "{result_text}");
    assert_eq!(result_text.parse::<Value>().unwrap()[0]["id"], 1);
    assert_contains_all(
        &get_result_text(&result),
        &["of 600 characters of `0.log`", "of 100 items of `0.tags`"],
    );
}

#[test]
fn text_is_truncated_at_a_line_end() {
    let result_text = get_result_text(&get_result(
        "limits: {result_chars: 100}",
        "text/plain",
        "一行 of text, twenty\n".repeat(50),
    ));
    assert_eq!(
        result_text,
        "一行 of text, twenty\n".repeat(5)
            + "Showing the first 5 of 50 lines in this response. The source's total may be higher. Use a filter or a smaller page to retrieve the remaining data."
    );
}

#[test]
fn select_computes_with_decimals() {
    let body = r#"[{"price":9.25,"code":"1.5"},{"price":10.50,"code":"x"}]"#;
    let cases = [
        ("[?price > `9.5`].price", "[10.50]"),
        ("[].to_number(code)", "[1.5]"),
        (
            "[sum([].price), max_by(@, &price).code, `[0.5]`, to_string([0].price)]",
            r#"[19.75,"x",[0.5],"9.25"]"#,
        ),
    ];
    for (select_expression, expected_selection) in cases {
        assert_eq!(
            get_result_text(&get_json_result(&format!("select: '{select_expression}'"), body)),
            expected_selection
        );
    }
}

#[test]
fn select_compares_long_ids_exactly_and_preserves_key_order() {
    let body = r#"[{"id":1234567890123456789,"a":1},{"id":1234567890123456790,"a":1.0}]"#;
    let cases = [
        ("[?id == `1234567890123456790`].id", "[1234567890123456790]"),
        ("[?id > `1234567890123456789`].id", "[1234567890123456790]"),
        ("[?a == `1`] | length(@)", "2"),
        (r#"[0].{z: a, "a b": {y: a, x: a}}"#, r#"{"z":1,"a b":{"y":1,"x":1}}"#),
    ];
    for (select_expression, expected_selection) in cases {
        assert_eq!(
            get_result_text(&get_json_result(&format!("select: '{select_expression}'"), body)),
            expected_selection
        );
    }
}

#[test]
fn templates_evaluate_small_and_large_objects_identically() {
    for member_count in [3, 300] {
        let object: Value =
            (0..member_count).rev().map(|index| (format!("k\"{index}"), json!(index))).collect();
        let template = r#"{{ result | length }} {{ result[''k"1''] }} {{ result | first }} {{ result | tojson }}"#;
        let result = get_json_result(&format!("text: '{template}'"), &object);
        assert_eq!(
            get_result_text(&result),
            format!("{member_count} 1 k\"{} {object}", member_count - 1)
        );
    }
}

#[test]
fn templates_print_decimals_booleans_and_null_as_json() {
    let text_key = r#"text: "{{ result.a }} {{ result.tiny }} {{ result.a * 2 }} {{ result.a > 19 }} {{ result.l | join(',') }} {{ result.l[0] | string }}""#;
    let result = get_json_result(text_key, r#"{"a":19.90,"tiny":0.0000001,"l":[true,null,1.50]}"#);
    assert_eq!(get_result_text(&result), "19.90 0.0000001 39.8 true true,null,1.50 true");
}

#[test]
fn concatenated_and_encoded_values_use_json_literals() {
    let body = r#"{"on":true,"none":null,"price":19.90,"list":["a",false],"n":2}"#;
    let cases = [
        ("{{ result.on ~ '/' ~ result.none ~ '/' ~ result.price }}", "true/null/19.90"),
        ("{{ 'l=' ~ result['list'] ~ result.list[1] }}", r#"l=["a",false]false"#),
        ("{{ (result.none or result.on) ~ result.gone | default(false) }}", "truefalse"),
        ("{{ result.n * 2 ~ 'x' ~ result.n * 3 ~ -result.n }}", "4x6-2"),
        ("{{ 'a' ~ result.on if not result.on ~ '' == 'x' else 'b' }} ~ {{ '~' }}", "atrue ~ ~"),
        ("{% set both = [1 ~ result.on, result.on ~ 1] %}{{ both | join(' ') }}", "1true true1"),
        (
            "{{ result.on | urlencode }} {{ dict(p=result.price, x=none) | urlencode }}",
            "true p=19.90",
        ),
    ];
    for (template, expected_text) in cases {
        assert_eq!(
            get_result_text(&get_json_result(&format!("text: {}", json!(template)), body)),
            expected_text
        );
    }
    let missing_field_result = get_json_result(r#"text: "{{ 'a' ~ result.gone }}""#, body);
    assert_contains_all(&get_result_text(&missing_field_result), &["`result.gone", "has no value"]);
}

#[test]
fn truncated_structured_result_embeds_its_notice() {
    let keys = "output: {ids: {type: array, items: {type: integer}}}, limits: {result_chars: 100}";
    let result = get_json_result(keys, json!({"ids": (100..200).collect::<Value>()}));
    assert_contains_all(
        &result["structuredContent"]["_notes"].to_string(),
        &["of 100 items of `ids`"],
    );
}

#[test]
fn text_is_decoded_with_the_content_type_charset_or_xml_encoding() {
    let xml = b"<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xe9</a>";
    assert_contains_all(
        &get_result_text(&get_result("", "application/xml", *xml)),
        &["<a>café</a>"],
    );
    assert_eq!(
        get_result_text(&get_result("", "application/yaml; charset=iso-8859-1", *b"caf\xe9")),
        "café"
    );
    assert_contains_all(
        &get_result_text(&get_result("", "text/plain", *b"caf\xe9")),
        &["caf\u{fffd}", "not valid UTF-8"],
    );
    assert_eq!(get_result("", "application/json", [0xff, 0, 1])["content"][0]["type"], "resource");
}

#[test]
fn headers_are_returned_for_head_and_authentication_errors() {
    let api = MockUpstream::new(|request| match &*request.method {
        "HEAD" => MockResponse::new(200, "").header("etag", "v7").header("set-cookie", "session=1"),
        _ => MockResponse::new(403, *b"refus\xe9")
            .header("www-authenticate", "Bearer error=\"insufficient_scope\""),
    });
    let mut client = serve_tools(
        &format!("{}\nget_head: {{http: {{method: HEAD, path: /}}}}", build_get_thing_tool("")),
        &api,
    );
    assert_eq!(
        client.call_tool_ok("get_head", json!({})),
        "HTTP 200 OK, with an empty body.\ncontent-length: 0\netag: v7"
    );
    assert_contains_all(
        &client.call_tool_err("get_thing", json!({})),
        &["insufficient_scope", "refus"],
    );
}

#[test]
fn image_type_is_detected_from_the_signature() {
    let signatures: [(&[u8], _); 4] = [
        (b"\x89PNG\r\n\x1a\n", "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\0\0\0\0WEBP", "image/webp"),
    ];
    for (bytes, expected) in signatures {
        let block = get_result("", "image/tiff", bytes)["content"][0].take();
        assert_eq!([&block["type"], &block["mimeType"]], ["image", expected]);
    }
}

#[test]
fn a_template_cannot_read_fields_of_json_that_exceeds_the_nesting_limit() {
    let deep_json = format!(r#"{{"id":7,"tree":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let api = MockUpstream::new(move |_| {
        MockResponse::new(200, deep_json.clone()).header("content-type", "application/json")
    });
    let call_tool =
        |tool_yaml: &str| serve_tools(tool_yaml, &api).call_tool("get_thing", json!({}));
    let build_steps_tool = |value: &str| {
        format!(
            "  get_thing: {{steps: [{{name: first, http: {{path: /}}}}, {{value: \"{value}\"}}]}}\n"
        )
    };
    for tool_yaml in [
        build_get_thing_tool("fail: {when: result.error, message: Failed.}"),
        build_get_thing_tool(r#"text: "{{ result['id'] | default(0) }}""#),
        build_steps_tool("{{ steps.first.id | default(0) }}"),
    ] {
        let result = call_tool(&tool_yaml);
        assert_eq!(result["isError"], true, "{tool_yaml}: {result}");
        assert_contains_all(&get_result_text(&result), &["nesting limit of 127 levels"]);
    }
    // `select` has no nesting limit, and an unread step is not checked.
    for tool_yaml in [build_get_thing_tool("select: id"), build_steps_tool("7")] {
        assert_eq!(get_result_text(&call_tool(&tool_yaml)), "7", "{tool_yaml}");
    }
}

#[test]
fn reading_fields_of_a_body_that_is_not_json_fails_and_quotes_it() {
    let bodies: [(_, &[u8]); 3] = [
        ("text/html", b"<p>marker</p>"),
        ("application/json", br#"{"marker":NaN}"#),
        ("application/zip", b"marker\0\xff"),
    ];
    let expressions = [
        "select: id",
        "fail: {when: result.error, message: Failed.}",
        r#"text: "{{ result['id'] | default(0) }}""#,
    ];
    for ((content_type, body), keys) in
        bodies.iter().flat_map(|body| expressions.map(|keys| (body, keys)))
    {
        let result = get_result(keys, content_type, *body);
        assert_eq!(result["isError"], true, "{keys}: {result}");
        assert_contains_all(&get_result_text(&result), &["marker"]);
    }
    let keys =
        r#"fail: {when: "'error' in result", message: Failed.}, text: "{{ result | upper }}""#;
    assert_eq!(get_result_text(&get_result(keys, "text/plain", "fine")), "FINE");
}

#[test]
fn plain_text_is_unchanged_unless_its_fields_are_read() {
    let body = "{\n  \"id\": 1.50\n}\n";
    for (keys, expected) in [("", body), ("text: '{{ result }}'", body), ("select: id", "1.50")] {
        assert_eq!(get_result_text(&get_result(keys, "text/plain", body)), expected);
    }
}

#[test]
fn truncation_never_violates_the_declared_output() {
    let get_structured_content = |output: &str, body: &Value| {
        let result =
            get_json_result(&format!("output: {output}, limits: {{result_chars: 100}}"), body);
        assert_eq!(
            (&result["isError"], &result["content"][1]["type"]),
            (&json!(false), &json!("text"))
        );
        result["structuredContent"].clone()
    };
    let body = json!({"ids": (100..200).collect::<Value>()});
    let closed_schema =
        "{type: object, properties: {ids: {type: array}}, additionalProperties: false}";
    let truncated_result = get_structured_content(closed_schema, &body);
    assert!(
        truncated_result["ids"][50].is_null() && truncated_result.get("_notes").is_none(),
        "{truncated_result}"
    );
    assert_eq!(
        get_structured_content("{ids: {type: array, minItems: 100}}", &body)["ids"],
        body["ids"]
    );
    let mut body: Value = (0..100).map(|index| (format!("key{index}"), json!(index))).collect();
    body["total"] = json!(1);
    let truncated_result = get_structured_content("{total: {type: integer}}", &body);
    assert!(
        truncated_result["total"] == 1 && truncated_result.get("key99").is_none(),
        "{truncated_result}"
    );
}

#[test]
fn notices_are_appended_to_a_later_error() {
    let pagination_step = "{name: pages, http: {path: /, query: {page: '{{ previous.round }}'}}, repeat: {until: false, max: 2}}";
    let api = MockUpstream::new(|request| {
        MockResponse::json(if request.path() == "/missing" { 404 } else { 200 }, "[1]")
    });
    for keys in [
        format!("steps: [{pagination_step}], fail: {{when: true, message: Not found.}}"),
        format!(
            "steps: [{pagination_step}, {{http: {{path: /missing}}}}], errors: {{404: Not found.}}"
        ),
    ] {
        let error = serve_tools(&format!("find_item: {{{keys}}}"), &api)
            .call_tool_err("find_item", json!({}));
        assert_contains_all(&error, &["Not found.", "Incomplete"]);
    }
}

#[test]
fn each_over_null_fails_unless_the_step_was_skipped() {
    let api = MockUpstream::json(json!({}));
    let tool = "list_items: {input: {run: {type: boolean}}, steps: [{name: ids, when: input.run, http: {path: /}, select: ids}, {each: steps.ids, value: 1}]}";
    let mut client = serve_tools(tool, &api);
    assert_contains_all(
        &client.call_tool_err("list_items", json!({"run": true})),
        &["`each` is null"],
    );
    assert_eq!(client.call_tool_ok("list_items", json!({"run": false})), "[]");
}
