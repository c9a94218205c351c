//! Tests warnings about specs that are valid, but unclear to a model or unsafe to commit.

use mcpgen::diagnostic::Severity::Warning;

use crate::{assert_diagnostics, build_input_spec, build_spec, build_tool_spec, load_spec};

#[test]
fn unclear_tool_names_descriptions_and_inputs_produce_warnings() {
    assert_diagnostics(
        "tool_warnings",
        Warning,
        build_spec,
        &[
            (
                "tools: { ‹weather›: { description: Gives the weather now, text: x } }",
                "not a verb and a noun",
            ),
            (
                "tools: { ‹user_data›: { description: Gives all their data, text: x } }",
                "not a verb and a noun",
            ),
            ("tools: { ‹get_a›: { text: x } }", "has no description"),
            ("tools: { get_a: { description: ‹Gets it›, text: x } }", "repeats the tool name"),
            (
                "tools: { get_all_users: { description: ‹Get all users.›, text: x } }",
                "repeats the tool name",
            ),
        ],
    );
    assert_diagnostics(
        "input_warnings",
        Warning,
        build_input_spec,
        &[
            ("‹n›: { type: string }", "`n` has no description"),
            ("‹n›: { description: Anything }", "has no `type`"),
        ],
    );
    let unused_input_spec = build_tool_spec("text: x").replace("{ id:", "{ ‹id›:");
    assert_diagnostics(
        "unused_input",
        Warning,
        str::to_owned,
        &[(&unused_input_spec, "`id` is never used")],
    );
}

#[test]
fn foreign_placeholders_produce_warnings() {
    assert_diagnostics(
        "foreign_placeholders",
        Warning,
        build_tool_spec,
        &[
            ("value: '{{ input.id }}'\nselect: '[?a ‹== \"›b\"]'", "single quotes"),
            ("text: Hello ‹{id}›", "did you mean `{{ input.id }}`?"),
            ("text: '{{ input.id }} at ‹${URL}›'", "did you mean `{{ env.URL }}`?"),
        ],
    );
    let optional_input_spec = build_tool_spec("http: { path: '/a/{{ ‹input.id› }}' }")
        .replace("type: string", "type: string, optional: true");
    assert_diagnostics(
        "optional_path_input",
        Warning,
        str::to_owned,
        &[(&optional_input_spec, "optional input `id` is not set")],
    );
}

#[test]
fn hard_coded_credentials_produce_warnings() {
    let build_spec_with_resource = |lines: &str| {
        build_spec(&format!("resources: {{ a: {{ uri: 'a:b', text: x }} }}\n{lines}"))
    };
    let token = format!("instructions: Use ‹ghp_{}› here", "A1".repeat(18));
    assert_diagnostics(
        "hard_coded_credentials",
        Warning,
        build_spec_with_resource,
        &[
            (&token, "hard-coded credential"),
            (
                "sources: { a: { url: 'http://a', auth: { bearer: ‹abc123› } } }",
                "hard-coded credential",
            ),
            (
                "sources: { a: { url: 'http://a', headers: { X-API-Key: ‹abc123› } } }",
                "hard-coded credential",
            ),
            ("sources: { a: { url: 'http://me:‹hunter2›@a' } }", "hard-coded credential"),
            ("env: { ‹API_TOKEN›: {} }", "add `secret: true`"),
        ],
    );
}

#[test]
fn unguarded_optional_input_produces_a_warning() {
    let build_optional_input_spec = |lines: &str| {
        build_tool_spec(lines).replace("type: string", "type: string, optional: true")
    };
    assert_diagnostics(
        "optional_text_input",
        Warning,
        build_optional_input_spec,
        &[("text: 'Hello {{ ‹input.id› }}'", "`{% if input.id %}`")],
    );
    for safe_lines in [
        "text: '{% if input.id %}{{ input.id }}{% endif %}'",
        "text: '{{ input.id | default(1) }}'",
        "steps: [{ when: '{{ input.id }}', http: { path: '/{{ input.id }}' } }]",
    ] {
        assert!(
            load_spec(&build_optional_input_spec(safe_lines)).diagnostics.is_empty(),
            "{safe_lines}"
        );
    }
}

#[test]
fn json_body_as_string_produces_a_warning() {
    let build_body_spec =
        |json: &str| build_tool_spec(&format!("http: {{ method: POST, json: {json} }}"));
    assert_diagnostics(
        "json_as_string",
        Warning,
        build_body_spec,
        &[(r#"‹'{"id": "{{ input.id }}"}'›"#, "as one JSON string")],
    );
    assert!(load_spec(&build_body_spec("'{{ input.id }}'")).diagnostics.is_empty());
}

#[test]
fn diagnostics_never_quote_a_credential() {
    let report = load_spec(&build_spec(
        "env: { A: { secret: true, default: hunter2 } }\nsources: { a: { url: 'http://me:hunter2@a', x: 1, auth: { bearer: hunter2 } } }",
    ));
    let rendered_diagnostics = mcpgen::diagnostic::render_diagnostics(&report.diagnostics);
    assert_eq!(report.diagnostics.len(), 4, "{rendered_diagnostics}");
    assert!(
        rendered_diagnostics.contains("me:*******@a") && !rendered_diagnostics.contains("hunter2"),
        "{rendered_diagnostics}"
    );
}

#[test]
fn credentials_are_masked_in_snippets_and_messages() {
    let token = "ghp_0123456789walnut0123456789";
    let key = r"-----BEGIN PRIVATE KEY-----\nwalnut\n-----END PRIVATE KEY-----";
    let cases = [
        ("sources: { a: { url: 'http://walnut:walnut@a' } }".to_owned(), ":walnut"),
        ("sources: { a: { postgres: 'postgres://a/b?password=walnut' } }".to_owned(), "walnut"),
        (format!("description: ghp_abcdefghij0123456789 or {token}"), "walnut"),
        (format!("sources: {{ a: {{ url: 'http://a', tls: {{ cert: \"{key}\" }} }} }}"), "walnut"),
        (format!("limits: {{ rows: {token} }}"), "walnut"),
        (format!("title: [a}} # {token}"), "walnut"),
    ];
    for (lines, secret) in cases {
        let rendered_diagnostics =
            mcpgen::diagnostic::render_diagnostics(&load_spec(&build_spec(&lines)).diagnostics);
        assert!(
            rendered_diagnostics.contains("******") && !rendered_diagnostics.contains(secret),
            "{rendered_diagnostics}"
        );
    }
}

#[test]
fn valid_specs_produce_no_warnings() {
    let specs = [
        build_tool_spec(
            "text: '{% for c in input.id | list %}{{ loop.index }}{{ loop.cycle(1, 2) }}{{ c }}{% endfor %}'",
        ),
        build_tool_spec(
            "text: '{% set n = namespace(a=1) %}{% macro m(x) %}{{ x }}{% endmacro %}{{ m(input.id) }}{{ n.a }}'",
        ),
        build_tool_spec(
            "text: '{{ [input.id] | map(\"upper\") | join(\",\") }} {{ now() }} {{ range(3) | list }} {{ none }}'",
        ),
        build_tool_spec("text: '{% raw %}{{ nothing }} {id}{% endraw %} {{ input.id }}'"),
        build_tool_spec(
            "http: { path: '/a:run/{{ input.id | segments }}', query: { page_token: first, key: '{{ env.TOKEN }}' } }",
        ),
        build_tool_spec(
            "http: { method: post, json: { query: '{ user(id: $id) {id} }', variables: { id: '{{ input.id }}' } } }",
        ),
        build_tool_spec("rust: true"),
        build_tool_spec("rust: true").replace("get_thing", "restock_item"),
        build_tool_spec("rust: true").replace("get_thing", "deregister_host"),
        build_tool_spec("rust: true").replace("get_thing", "users_list_all"),
        build_spec("tools: { github_list_issues: { description: 列出仓库里的问题, text: x } }"),
        build_spec(
            "env: { MAX_TOKENS: {}, TOKEN_URL: {}, PUBLIC_API_KEY: { secret: false } }\nprompts: { a: { text: x } }",
        ),
    ];
    for spec in specs {
        let diagnostics = load_spec(&spec).diagnostics;
        assert!(
            diagnostics.is_empty(),
            "{spec}\n{}",
            mcpgen::diagnostic::render_diagnostics(&diagnostics)
        );
    }
}
