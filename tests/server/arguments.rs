//! Tests validation and coercion of a call's arguments.

use serde_json::{Value, json};

use crate::serve_tools;
use crate::support::{Client, MockUpstream, assert_contains_all};

fn serve_echo_tool() -> Client {
    let tool = r#"
echo_input:
  description: Gives its checked input back.
  input:
    name: { type: string, minLength: 2, description: Who it is }
    limit: { type: integer, minimum: 1, maximum: 50, default: 10 }
    stage: { type: string, enum: [staging, production], optional: true }
    tags: { type: array, items: { type: string }, optional: true }
    slug: { type: string, pattern: '^(?!tmp-)[a-z-]+$', optional: true }
    size: { type: number, optional: true }
    box: { type: object, properties: { ids: { type: array, items: { type: integer } }, note: { type: string } }, optional: true }
    deep: { type: boolean, optional: true }
  value: "{{ input }}"
"#;
    serve_tools(tool, &MockUpstream::json(json!({})))
}

#[test]
fn unambiguous_type_errors_are_coerced() {
    let mut client = serve_echo_tool();
    let cases = [
        (json!({"name": "Al"}), json!({"name": "Al", "limit": 10})),
        (json!({"name": "Al", "limit": null, "stage": null}), json!({"name": "Al", "limit": 10})),
        (
            json!({"name": "Al", "box": {"ids": ["1", 2.0, 1e3], "note": null}}),
            json!({"name": "Al", "box": {"ids": [1, 2, 1000]}, "limit": 10}),
        ),
        (json!({"name": "Al", "limit": 5.0}), json!({"name": "Al", "limit": 5})),
        (json!({"name": "[1]", "limit": "7"}), json!({"name": "[1]", "limit": 7})),
        (
            json!({"name": "12", "tags": "[\"a\"]", "deep": "false"}),
            json!({"name": "12", "tags": ["a"], "deep": false, "limit": 10}),
        ),
    ];
    for (arguments, expected) in cases {
        assert_eq!(client.call_tool("echo_input", arguments)["structuredContent"], expected);
    }
}

#[test]
fn numbers_preserve_their_precision() {
    let mut client = serve_echo_tool();
    for digits in [
        "9007199254740993",
        "123456789012345678901234567890123456789012345",
        "0.12345678901234567890123",
        "1e+999",
    ] {
        let parsed_number: Value = digits.parse().unwrap();
        assert_contains_all(
            &client.call_tool_ok("echo_input", json!({"name": "Al", "size": parsed_number})),
            &[digits],
        );
    }
}

#[test]
fn error_lists_every_invalid_argument() {
    let mut client = serve_echo_tool();
    let cases: [(Value, &[&str]); 5] = [
        (json!({}), &["`name` is required. Who it is"]),
        (
            json!({"name": "A", "limit": 51}),
            &[
                "`name` must have at least 2 characters, not 1",
                "`limit` must be at most 50, but is 51",
            ],
        ),
        (
            json!({"name": "Al", "stage": "prod"}),
            &[r#"`stage` must be one of "staging", "production", not "prod""#],
        ),
        (
            json!({"name": "Al", "limt": 3, "tags": [1]}),
            &[
                "`limt` is not an argument. Did you mean `limit`?",
                "`tags.0` must be of type string",
            ],
        ),
        (json!({"name": "Al", "slug": "tmp-a"}), &["`slug` must match the pattern"]),
    ];
    for (arguments, expected) in cases {
        assert_contains_all(&client.call_tool_err("echo_input", arguments), expected);
    }
}

#[test]
fn arguments_are_never_evaluated_as_templates() {
    let name = "{{ env.API_TOKEN }} {% raw %}";
    assert_eq!(
        serve_echo_tool().call_tool("echo_input", json!({"name": name}))["structuredContent"]["name"],
        name
    );
}

#[test]
fn coercion_to_an_integer_never_rounds() {
    let mut client = serve_echo_tool();
    let build_arguments =
        |number: &str| json!({"name": "Al", "box": {"ids": [number.parse::<Value>().unwrap()]}});
    for (number, expected) in [
        ("1.2345678901234567891e19", "[12345678901234567891]"),
        ("-120e-1", "[-12]"),
        ("0.0", "[0]"),
    ] {
        assert_contains_all(
            &client.call_tool_ok("echo_input", build_arguments(number)),
            &[expected],
        );
    }
    for number in ["1.00000000000000000001", "1e-999"] {
        assert_contains_all(
            &client.call_tool_err("echo_input", build_arguments(number)),
            &["must be of type integer"],
        );
    }
}
