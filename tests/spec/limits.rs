//! A spec that exceeds a documented limit is rejected with an error that names the limit.

use serde_json::json;

use crate::support::{Project, ServerMode};
use crate::{build_spec, build_tool_spec, load_spec};

#[test]
fn specs_exceeding_a_limit_are_rejected() {
    let exponential_aliases: String = (1..30)
        .map(|index| format!("x-{index}: &a{index} [*a{0}, *a{0}, *a{0}]\n", index - 1))
        .collect();
    let nested_aliases: String =
        (1..100).map(|index| format!("x-{index}: &a{index} [*a{}]\n", index - 1)).collect();
    let cases = [
        (
            build_spec(&format!("x-0: &a0 [x]\n{exponential_aliases}")),
            "alias expansion exceeds the limit",
        ),
        (build_spec(&format!("x-0: &a0 [x]\n{nested_aliases}")), "limit of 64 levels"),
        (build_spec(&format!("x-a: {}{}", "[".repeat(100), "]".repeat(100))), "limit of 64 levels"),
        (build_spec(&format!("x-a: {}", "[".repeat(100_000))), "limit of 64 levels"),
        (build_spec(&format!("x-a: [{}]", "0,".repeat(2_000_000))), "limit of 2000000 YAML nodes"),
        (
            build_tool_spec(&format!("text: '{{{{ 1{} }}}}'", " + 1".repeat(100_000))),
            "limit of 200 operators",
        ),
        (
            build_tool_spec(&format!("text: '{{{{ input{} }}}}'", ".a".repeat(100_000))),
            "limit of 200 operators",
        ),
        (
            build_tool_spec(&format!(
                "text: '{{% if 1 %}}{}{{% endif %}}'",
                "{% elif 1 %}".repeat(100_000)
            )),
            "limit of 200 operators",
        ),
        (build_tool_spec(&format!("text: '{}'", "{% if 1 %}".repeat(100_000))), "invalid template"),
        (
            build_tool_spec(&format!("value: 1\nselect: '{}a'", "!".repeat(100_000))),
            "exceeds the limit of 4096 bytes",
        ),
    ];
    for (spec, expected) in cases {
        let report = load_spec(&spec);
        let messages: Vec<_> =
            report.diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
        assert!(
            report.spec.is_none()
                && messages.iter().any(|diagnostic| diagnostic.contains(expected)),
            "{expected}: {messages:?}"
        );
    }
}

#[test]
fn oversized_file_is_rejected() {
    let project = Project::new(&build_spec(&"#".repeat(16_000_000)));
    assert!(
        project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr.contains("limit of 16 MB")
    );
}

#[test]
fn diagnostics_are_truncated_at_the_limit() {
    let keys: String = (0..5000).map(|index| format!("key{index}: 1\n")).collect();
    let diagnostics = load_spec(&build_spec(&keys)).diagnostics;
    assert_eq!(
        (diagnostics.len(), &*diagnostics[200].message),
        (201, "only the first 200 errors are shown")
    );
}

#[test]
fn template_exceeding_step_limit_fails_the_call() {
    let nested_loops =
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    let project = Project::new(&build_tool_spec(&format!("text: '{nested_loops}'")));
    let error_text =
        project.connect(ServerMode::Served, &[]).call_tool_err("get_thing", json!({"id": "a"}));
    assert!(error_text.contains("limit of 5000000 template steps"), "{error_text}");
}
