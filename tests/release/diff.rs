//! Tests `diff OLD NEW`, except for schema comparison.

use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains};
use crate::{SPEC, parse_json};

const RESOURCES_AND_PROMPTS: &str = r#"resources:
  notes: { uri: "notes://all", mime_type: text/plain, description: The notes, text: None }
prompts:
  review: { description: Review it, input: { tone: { type: string, optional: true } }, text: Review }
"#;

/// Compares the sample spec with a copy in which `old_text` is replaced with `new_text`.
fn run_diff(old_text: &str, new_text: &str, flags: &[&str]) -> CommandOutput {
    let old_spec = format!("{SPEC}{RESOURCES_AND_PROMPTS}");
    assert_contains(&old_spec, old_text);
    let project = Project::new(&old_spec.replace(old_text, new_text));
    project.write("old/mcpgen.yaml", old_spec);
    project.run_mcpgen(&[&["diff", "old", "mcpgen.yaml"], flags].concat())
}

#[test]
fn breaking_changes_exit_1() {
    let cases = [
        (
            "name: ship-demo",
            "name: other",
            "server `other`: name changed from `ship-demo` to `other`",
        ),
        ("method: GET", "method: POST", "tool `get_status`: is no longer read-only"),
        (
            "    http:",
            "    confirm: Sure?\n    http:",
            "tool `get_status`: now requires confirmation, which some clients do not support",
        ),
        ("text: None", "http: { method: POST }", "resource `notes://all`: is no longer read-only"),
        (
            "text: Review }",
            "messages: [{ command: [date] }] }",
            "prompt `review`: is no longer read-only",
        ),
        (", default: world", "", "tool `say_hello`: argument `name` is now required"),
        (
            "default: world",
            "default: you",
            r#"tool `say_hello`: argument `name` changed default from `"world"` to `"you"`"#,
        ),
        ("{ default: eu }", "{}", "variable `REGION`: is now required"),
        ("env:", "env:\n  ZONE: {}", "variable `ZONE`: added, and is required"),
        (
            "text/plain",
            "text/html",
            "resource `notes://all`: MIME type changed from `text/plain` to `text/html`",
        ),
        (", optional: true", "", "prompt `review`: argument `tone` is now required"),
        (
            "tools:",
            "serve: { transports: [stdio] }\ntools:",
            "server `ship-demo`: no longer serves HTTP",
        ),
        (
            "tools:",
            "serve: { auth: { bearer: '{{ env.API_TOKEN }}' } }\ntools:",
            "server `ship-demo`: authentication changed from none to `a bearer token`",
        ),
        (
            r#"bearer: "{{ env.API_TOKEN }}""#,
            "caller: X-Key",
            "server `ship-demo`: now requires the header `x-key`",
        ),
    ];
    for (old_text, new_text, line) in cases {
        let expected = format!("Breaking:\n  {line}\n\n1 breaking change, 0 safe.\n");
        assert_eq!(run_diff(old_text, new_text, &[]).assert_exit_code(1).stdout, expected);
    }
}

#[test]
fn safe_changes_exit_0() {
    let cases = [
        ("1.2.0", "1.3.0", "server `ship-demo`: version changed from `1.2.0` to `1.3.0`"),
        ("greet someone", "welcome someone", "tool `say_hello`: description changed"),
        ("Who to greet", "A name", "tool `say_hello`: argument `name` has a new description"),
        ("env:", "env:\n  ZONE: { optional: true }", "variable `ZONE`: added"),
        (
            "    http:",
            "    output: { up: { type: boolean } }\n    http:",
            "tool `get_status`: now declares an output schema",
        ),
    ];
    for (old_text, new_text, line) in cases {
        let expected = format!("Safe:\n  {line}\n\n0 breaking changes, 1 safe.\n");
        assert_eq!(run_diff(old_text, new_text, &[]).assert_exit_code(0).stdout, expected);
    }
    assert_eq!(
        run_diff("/status", "/v2/status", &[]).assert_exit_code(0).stdout,
        "Clients see no change.\n"
    );
}

#[test]
fn json_separates_breaking_from_safe() {
    let expected = json!({
        "breaking": [{"kind": "tool", "name": "get_status", "change": "removed"}],
        "safe": [{"kind": "tool", "name": "get_state", "change": "added"}],
    });
    assert_eq!(
        parse_json(&run_diff("get_status", "get_state", &["--json"]).assert_exit_code(1).stdout),
        expected
    );
}

#[test]
fn spec_text_is_escaped_in_markdown() {
    let output =
        run_diff("default: world", r#"default: "``\n# @all <img> | \e[2J""#, &["--markdown"])
            .assert_exit_code(1);
    let expected = r#"## Changes to `ship-demo`

1 breaking change, 0 safe.

### Breaking

- tool `say_hello`: argument `name` changed default from `"world"` to ``` "``\n# @all <img> | \u001b[2J" ```
"#;
    assert_eq!(output.stdout, expected);
}

#[test]
fn invalid_spec_or_usage_error_prints_no_report() {
    assert_eq!(run_diff("mcpgen: 1", "mcpgen: [", &[]).assert_exit_code(1).stdout, "");
    let project = Project::new(SPEC);
    for args in [&["diff"][..], &["diff", "."], &["diff", "--against", "main", ".", "."]] {
        assert_contains(
            &project.run_mcpgen(args).assert_exit_code(2).stderr,
            "mcpgen diff OLD NEW",
        );
    }
}
