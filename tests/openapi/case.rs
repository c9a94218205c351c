//! A wire-format test case: one tool call, with the expected request and result.
//!
//! A file in `cases/` is one case. A file in `kinds/` is one document with a list of `calls`.

use std::{fs, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{
    Client, MockResponse, MockUpstream, RecordedRequest, get_repository_root, get_result_text,
};

pub struct ConformanceCase {
    pub name: String,
    pub json: Value,
}

pub fn load_cases(directory: &str) -> Vec<ConformanceCase> {
    let files = fs::read_dir(get_repository_root().join("tests/openapi").join(directory)).unwrap();
    let read_case = |path: std::path::PathBuf| ConformanceCase {
        name: path.file_stem().unwrap().to_str().unwrap().to_owned(),
        json: crate::parse_yaml(&fs::read_to_string(&path).unwrap()),
    };
    let mut cases: Vec<_> = files.map(|file| read_case(file.unwrap().path())).collect();
    cases.sort_by(|left, right| left.name.cmp(&right.name));
    cases
}

impl ConformanceCase {
    /// Returns the calls, each with `call`, `expect` and an optional `env`.
    pub fn expand_calls(&self) -> Vec<Value> {
        let expand_call = |call: &Value| {
            let expectation = match call.get("rejected") {
                Some(expected_text) => {
                    json!({"request": "none", "result": {"is_error": true, "text_contains": [expected_text]}})
                }
                None => json!({"request": call["sends"], "result": {"is_error": false}}),
            };
            let arguments = call.get("with").cloned().unwrap_or(json!({}));
            json!({"call": {"tool": call["tool"], "arguments": arguments}, "env": call["env"], "expect": expectation})
        };
        self.json["calls"]
            .as_array()
            .map_or(vec![self.json.clone()], |calls| calls.iter().map(expand_call).collect())
    }

    /// Runs the calls against `server`, whose environment variable names start with `prefix`.
    /// Returns the mismatches.
    pub fn find_mismatches(&self, prefix: &str, server: impl Fn() -> Command) -> Vec<String> {
        let response = self.json["upstream"].clone();
        let mock_response = match (response["body_base64"].as_str(), response["body"].as_str()) {
            (Some(encoded_body), _) => BASE64_STANDARD.decode(encoded_body).unwrap(),
            (None, body) => body.unwrap_or(if response.is_null() { "{}" } else { "" }).into(),
        };
        let body = mock_response.clone();
        let upstream = MockUpstream::new(move |_| {
            let base_response =
                MockResponse::new(response["status"].as_u64().unwrap_or(200) as u16, body.clone());
            iter_string_entries(&response["headers"])
                .fold(base_response, |base_response, (name, value)| {
                    base_response.header(name, value)
                })
        });
        let base_url =
            format!("{}{}", upstream.url, self.json["base_path"].as_str().unwrap_or_default());
        let mut mismatches = Vec::new();
        for calls in self.expand_calls().chunk_by(|left, right| left["env"] == right["env"]) {
            let mut command = server();
            command.env(format!("{prefix}_BASE_URL"), &base_url);
            command.envs(
                iter_string_entries(&calls[0]["env"])
                    .map(|(name, value)| (name.replacen("CASE", prefix, 1), value)),
            );
            let mut client = Client::spawn(&mut command);
            for call in calls {
                let (initial_request_count, tool) =
                    (upstream.get_requests().len(), call["call"]["tool"].as_str().unwrap());
                let result = client.call_tool(tool, call["call"]["arguments"].clone());
                let result: Value =
                    serde_json::from_str(&result.to_string().replace(prefix, "CASE")).unwrap();
                let mut comparisons =
                    compare_result(&call["expect"]["result"], &result, &mock_response);
                match (
                    &call["expect"]["request"],
                    &upstream.get_requests()[initial_request_count..],
                ) {
                    (Value::Object(_), [sent_request, ..]) => comparisons
                        .extend(compare_request(&call["expect"]["request"], sent_request)),
                    (expected, sent_requests) => comparisons.push((
                        "requests".into(),
                        json!(usize::from(expected != "none")),
                        json!(sent_requests.len()),
                    )),
                }
                let unequal_comparisons =
                    comparisons.into_iter().filter(|(_, expected, actual)| expected != actual);
                mismatches.extend(unequal_comparisons.map(|(label, expected, actual)| {
                    format!(
                        "{} {}: {label} is {actual}, expected {expected}",
                        self.name, call["call"]
                    )
                }));
            }
        }
        mismatches
    }
}

/// A tuple of a label, the expected value and the actual value.
type Comparison = (String, Value, Value);

fn iter_string_entries(map: &Value) -> impl Iterator<Item = (&str, &str)> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
}

fn iter_strings(array: &Value) -> impl Iterator<Item = &str> {
    array.as_array().into_iter().flatten().map(|element| element.as_str().unwrap())
}

fn compare_result(expected: &Value, result: &Value, served_bytes: &[u8]) -> Vec<Comparison> {
    let output = get_result_text(result);
    let mut comparisons = vec![(
        format!("isError ({output})"),
        json!(expected["is_error"] == true),
        json!(result["isError"] == true),
    )];
    let compare_substring = |text: &str, substring: &str, is_expected: bool| {
        (format!("{substring:?} in {text:?}"), json!(is_expected), json!(text.contains(substring)))
    };
    comparisons.extend(
        iter_strings(&expected["text_contains"])
            .map(|substring| compare_substring(&output, substring, true)),
    );
    comparisons.extend(
        iter_strings(&expected["text_lacks"])
            .map(|substring| compare_substring(&format!("{output}{result}"), substring, false)),
    );
    if let Some(content_type) = expected.get("content_type") {
        let block = result["content"]
            .as_array()
            .unwrap()
            .iter()
            .find(|block| block["type"] == *content_type)
            .unwrap_or(&Value::Null);
        comparisons.push((
            "the content's type".into(),
            content_type.clone(),
            block["type"].clone(),
        ));
        let bytes = block.get("data").or(block["resource"].get("blob"));
        comparisons.extend(bytes.map(|bytes| {
            ("the bytes".into(), json!(BASE64_STANDARD.encode(served_bytes)), bytes.clone())
        }));
    }
    let structured_content = expected.get("structured").cloned();
    comparisons.extend(structured_content.map(|expected| {
        ("structuredContent".into(), expected, result["structuredContent"].clone())
    }));
    comparisons
}

fn compare_request(expected: &Value, request: &RecordedRequest) -> Vec<Comparison> {
    let sort_by_name = |mut pairs: Vec<(String, String)>| {
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        json!(pairs)
    };
    let parse_pairs =
        |array: &Value| sort_by_name(serde_json::from_value(array.clone()).unwrap_or_default());
    let body = String::from_utf8_lossy(&request.body);
    let mut comparisons = Vec::new();
    for (key, value) in expected.as_object().unwrap() {
        let mut add_comparison =
            |expected: Value, actual: Value| comparisons.push((key.clone(), expected, actual));
        match key.as_str() {
            "line" => add_comparison(
                value.clone(),
                json!(format!("{} {}", request.method, request.target)),
            ),
            "method" => add_comparison(value.clone(), json!(request.method)),
            "path" => add_comparison(
                json!([value, parse_pairs(&expected["query"])]),
                json!([request.path(), sort_by_name(request.parse_query())]),
            ),
            "query" => {}
            "headers" => iter_string_entries(value).for_each(|(name, value)| {
                let is_unparameterized_type = name == "content-type" && !value.contains(';');
                let actual_header = request.header(name).map(|actual_header| {
                    actual_header
                        .split(|character| is_unparameterized_type && character == ';')
                        .next()
                });
                add_comparison(json!([name, value]), json!([name, actual_header]));
            }),
            "absent_headers" => iter_strings(value).for_each(|name| {
                add_comparison(json!([name, null]), json!([name, request.header(name)]))
            }),
            "json" => add_comparison(
                value.clone(),
                serde_json::from_str(&body).unwrap_or(json!(["not JSON", body])),
            ),
            "form" => add_comparison(parse_pairs(value), sort_by_name(request.parse_form())),
            "text" => add_comparison(value.clone(), json!(body)),
            "no_body" => add_comparison(json!(""), json!(body)),
            "multipart" => add_comparison(
                value.clone(),
                parse_multipart(request)
                    .into_iter()
                    .map(|[name, .., content]| (name, content))
                    .collect(),
            ),
            "parts" => add_comparison(value.clone(), json!(parse_multipart(request))),
            unknown_key => panic!("unknown request property `{unknown_key}`"),
        }
    }
    comparisons
}

/// Returns each multipart part's name, file name, media type and content.
pub fn parse_multipart(request: &RecordedRequest) -> Vec<[String; 4]> {
    let boundary = request
        .header("content-type")
        .and_then(|content_type| content_type.split_once("boundary="))
        .map_or("none", |(_, boundary)| boundary);
    let body = format!("\r\n{}", String::from_utf8_lossy(&request.body));
    let parse_part = |(part_headers, content): (&str, &str)| {
        let extract_delimited_text = |prefix: &str, terminator: char| {
            part_headers
                .split_once(prefix)
                .and_then(|(_, remainder)| remainder.split(terminator).next())
        };
        [
            extract_delimited_text(" name=\"", '"'),
            extract_delimited_text("filename=\"", '"'),
            extract_delimited_text("Content-Type: ", '\r'),
            Some(content),
        ]
        .map(|text| text.unwrap_or_default().to_owned())
    };
    body.split(&format!("\r\n--{boundary}"))
        .filter_map(|part| part.split_once("\r\n\r\n"))
        .map(parse_part)
        .collect()
}
