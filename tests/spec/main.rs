//! Tests of `mcpgen.yaml` parsing: diagnostics, semantics, limits, steps and the starters.

#[path = "../support/mod.rs"]
pub mod support;

mod alternative_syntax;
mod commands;
mod encoding;
mod errors;
mod fuzz;
mod limits;
mod semantics;
mod starters;
mod steps;
mod variables;
mod warnings;

use mcpgen::diagnostic::Severity;
use mcpgen::spec::{self, LoadReport, Spec};

const SPEC_HEADER: &str = "mcpgen: 1\nname: demo\n";
/// Variable and source declarations that the test cases share.
const API_DECLARATIONS: &str = r#"env: { URL: {}, TOKEN: { secret: true } }
sources: { api: { url: "{{ env.URL }}" } }
"#;

fn load_spec(text: &str) -> LoadReport {
    spec::load_spec_text(text, "mcpgen.yaml".as_ref(), &spec::LoadOptions::default())
}

/// Builds a spec with one tool, which has `lines`, a description and the input `id`.
fn build_tool_spec(lines: &str) -> String {
    let description = "description: Use this to get a thing.";
    let input = "input: { id: { type: string, description: Which one } }";
    let lines: String = lines.lines().map(|line| format!("    {line}\n")).collect();
    format!(
        "{SPEC_HEADER}{API_DECLARATIONS}tools:\n  get_thing:\n    {description}\n    {input}\n{lines}"
    )
}

#[track_caller]
fn load_valid_spec(text: &str) -> Spec {
    let report = load_spec(text);
    report.spec.unwrap_or_else(|| {
        panic!("{}", mcpgen::diagnostic::render_diagnostics(&report.diagnostics))
    })
}

/// Returns a failure message unless the spec has exactly the expected diagnostic of `severity`.
/// `‹` and `›` delimit its span, and its message or hint must contain `expected`.
fn find_mismatch(marked_source: &str, severity: Severity, expected: &str) -> Option<String> {
    let span_start = marked_source.find('‹').expect("the test case has a `‹` span marker");
    let span_end = marked_source.find('›').map(|span_end| span_end - '‹'.len_utf8());
    let report = load_spec(&marked_source.replace(['‹', '›'], ""));
    let diagnostics: Vec<_> = report
        .diagnostics
        .iter()
        .filter(|diagnostic| severity == Severity::Warning || diagnostic.severity == severity)
        .collect();
    let is_match = matches!(&diagnostics[..], [diagnostic] if diagnostic.severity == severity
        && format!("{}: {}", diagnostic.message, diagnostic.hint.as_deref().unwrap()).contains(expected)
        && diagnostic.location.as_ref().is_some_and(|location| location.span.start == span_start && span_end.is_none_or(|span_end| span_end == location.span.end)));
    let is_match = is_match && report.spec.is_some() == (severity == Severity::Warning);
    (!is_match).then(|| {
        format!(
            "{marked_source}\nexpected `{expected}`, and got:\n{}",
            mcpgen::diagnostic::render_diagnostics(&report.diagnostics)
        )
    })
}

/// Checks each case with [`find_mismatch`], and compares the rendered diagnostics with a snapshot.
#[track_caller]
fn assert_diagnostics(
    snapshot_name: &str,
    severity: Severity,
    build_source: impl Fn(&str) -> String,
    cases: &[(&str, &str)],
) {
    let (mut rendered_diagnostics, mut mismatches) = (String::new(), Vec::new());
    for (case, expected) in cases {
        let marked_source = build_source(case);
        rendered_diagnostics += &mcpgen::diagnostic::render_diagnostics(
            &load_spec(&marked_source.replace(['‹', '›'], ""))
                .diagnostics
                .into_iter()
                .filter(|diagnostic| diagnostic.severity == severity)
                .collect::<Vec<_>>(),
        );
        mismatches.extend(find_mismatch(&marked_source, severity, expected));
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
    insta::assert_snapshot!(snapshot_name, anstream::adapter::strip_str(&rendered_diagnostics));
}

fn build_spec(lines: &str) -> String {
    format!("{SPEC_HEADER}{lines}\n")
}

/// Builds a spec with one tool, whose only input `n` has `schema`.
fn build_input_spec(schema: &str) -> String {
    build_spec(&format!(
        "tools:\n  get_thing:\n    description: Use this to get a thing.\n    value: \"{{{{ input }}}}\"\n    input:\n      {schema}"
    ))
}
