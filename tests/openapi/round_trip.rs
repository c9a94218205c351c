//! Every argument is sent to the upstream unchanged, in its declared location.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::case::parse_multipart;
use crate::support::{MockUpstream, ServerMode};

const FRAGMENTS: [&str; 32] = [
    "a", "Z9", " ", "/", "?", "#", "&", "=", "+", "%", "%2F", "%zz", ",", ";", ".", "..", "\\",
    "\"", "'", "{q}", "{{ 1 }}", "[", "]", "é", "日本", "🦀", "--", ":", "@", "null", "\r\n", "\t",
];

/// Returns a string that is not empty or only dots, which are invalid path segments. If `is_header`
/// is true, the string has no line break or surrounding space.
fn generate_string(rng: &mut fastrand::Rng, is_header: bool) -> String {
    let fragments = &FRAGMENTS[..FRAGMENTS.len() - if is_header { 2 } else { 0 }];
    let infix: String =
        (0..rng.usize(0..8)).map(|_| fragments[rng.usize(..fragments.len())]).collect();
    match (is_header, rng.bool()) {
        (true, _) => format!("<{infix}>"),
        (false, true) => format!("{infix}x"),
        (false, false) => format!("x{infix}"),
    }
}

#[test]
fn arguments_round_trip_in_every_location() {
    let (string_schema, array_schema) = (json!({"type": "string"}), json!({"type": "array"}));
    let parameters = json!([
        {"name": "one", "in": "path", "schema": string_schema}, {"name": "many", "in": "path", "schema": array_schema},
        {"name": "q", "in": "query", "schema": string_schema}, {"name": "each", "in": "query", "schema": array_schema},
        {"name": "deep", "in": "query", "style": "deepObject", "schema": {"type": "object"}},
        {"name": "h", "in": "header", "schema": string_schema}, {"name": "c", "in": "cookie", "schema": string_schema},
    ]);
    let bodies = [
        ("post", "application/json"),
        ("put", "application/x-www-form-urlencoded"),
        ("patch", "multipart/form-data"),
    ];
    let build_operation = |(method, media_type): (&str, &str)| {
        let schema = json!({"properties": {"f": string_schema, "g": string_schema}});
        (
            method.to_owned(),
            json!({"operationId": method, "parameters": parameters, "requestBody": {"content": {media_type: {"schema": schema}}}}),
        )
    };
    let item: Value = bodies.into_iter().map(build_operation).collect();
    let project = crate::create_project(
        json!({"openapi": "3.1.0", "paths": {"/a/{one}/b/{many}": item}}).to_string(),
        "",
    );
    let api = MockUpstream::json(json!({}));
    let mut client = project.connect(ServerMode::Served, &[("CASE_BASE_URL", &api.url)]);
    let decode_percent = |text: &str| percent_decode_str(text).decode_utf8().unwrap().into_owned();
    let mut rng = fastrand::Rng::with_seed(7);
    for (method, _) in bodies.into_iter().cycle().take(600) {
        let [segment, first_item, second_item, query_value, key, f_field_value, g_field_value] =
            [(); 7].map(|()| generate_string(&mut rng, false));
        let (header_value, cookie_value) =
            (generate_string(&mut rng, true), generate_string(&mut rng, false).replace('%', ""));
        let arguments = json!({"one": segment, "many": [first_item, second_item], "q": query_value, "each": [second_item, first_item], "deep": {&key: query_value}, "h": header_value, "c": cookie_value, "f": f_field_value, "g": g_field_value});
        client.call_tool_ok(method, arguments.clone());
        let sent_request = api.get_last_request();
        let segments: Vec<Vec<_>> = sent_request
            .path()
            .split('/')
            .map(|segment| segment.split(',').map(decode_percent).collect())
            .collect();
        assert_eq!(
            json!(segments),
            json!([[""], ["a"], [segment], ["b"], [first_item, second_item]]),
            "{arguments}"
        );
        assert_eq!(
            json!(sent_request.parse_query()),
            json!([
                ["q", query_value],
                ["each", second_item],
                ["each", first_item],
                [format!("deep[{key}]"), query_value]
            ])
        );
        assert_eq!(sent_request.header("h"), Some(&*header_value));
        assert_eq!(
            Vec::from_iter(sent_request.header("cookie").unwrap().split(';').map(decode_percent)),
            [format!("c={cookie_value}")]
        );
        let fields: Value = match method {
            "post" => sent_request.parse_json(),
            "put" => sent_request.parse_form().into_iter().collect(),
            _ => parse_multipart(&sent_request)
                .into_iter()
                .map(|[name, .., content]| (name, content))
                .collect(),
        };
        assert_eq!(fields, json!({"f": f_field_value, "g": g_field_value}));
    }
}
