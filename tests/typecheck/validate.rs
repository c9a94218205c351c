//! Each case marks its field with `«»`. The unmodified case has no warning, and misspelling the
//! field produces one warning at that field.

use mcpgen::diagnostic::Diagnostic;
use mcpgen::spec::{self, LoadOptions, ResponseTypeMode};

use crate::create_project;
use crate::support::assert_contains_all;

fn load_diagnostics(body: &str) -> Vec<Diagnostic> {
    let options =
        LoadOptions { response_types: ResponseTypeMode::StaticCheck, ..LoadOptions::default() };
    spec::load_spec(&create_project("expose: none", body).resolve_path("mcpgen.yaml"), &options)
        .diagnostics
}

fn wrap_in_tool(keys: &str) -> String {
    let keys = keys.replace('\n', "\n    ");
    format!("tools:\n  get_example:\n    description: An example for one test.\n    {keys}\n")
}

#[track_caller]
fn assert_no_warning(body: &str) {
    let messages: Vec<_> =
        load_diagnostics(body).into_iter().map(|diagnostic| diagnostic.message).collect();
    assert!(messages.is_empty(), "{body}\n{messages:#?}");
}

#[track_caller]
fn check_marked_field(body: &str) {
    let (prefix, remainder) = body.split_once('«').unwrap();
    let (field, suffix) = remainder.split_once('»').unwrap();
    assert_no_warning(&format!("{prefix}{field}{suffix}"));
    let diagnostics = load_diagnostics(&format!("{prefix}{field}x{suffix}"));
    let [warning] = &diagnostics[..] else { panic!("{body}\n{diagnostics:#?}") };
    let location = warning.location.as_ref().unwrap();
    assert_eq!(location.text[location.span.start..], format!("{field}x{suffix}"), "{body}");
    assert_eq!(warning.hint, Some(format!("did you mean `{field}`?")), "{body}");
}

#[test]
fn select_expressions_are_type_checked() {
    for select_expression in [
        "«items»",
        "items[].«title»",
        "items[0].author.«login»",
        "items[:2].parent.parent.«id»",
        "items[?«state» == 'open'].id",
        "items[].{id: id, titlex: «title»}",
        "items[].{key: id} | [0].«key»",
        "items[].labels[].«name»",
        "items[].watchers.*[].«karma»",
        "items[].watchers.ada.«karma»",
        "items[].target.[branch, «tag»]",
        "sort_by(items, &«id»)",
        "max_by(items, &id).«title»",
        "map(&author, items)[].«login»",
        "group_by(items, &state).open[].«id»",
        "(items || `[]`)[].«id»",
        "merge(items[0], {extra: next}).[extra, «title»]",
    ] {
        check_marked_field(&wrap_in_tool(&format!(
            "operation: listIssues\nselect: \"{select_expression}\""
        )));
    }
    check_marked_field(&wrap_in_tool("operation: listEvents\nselect: '[].[kind, «commit»]'"));
}

#[test]
fn templates_are_type_checked() {
    for template in [
        "{{ result.«next» }}",
        "{{ result['«next»'] }}",
        "{{ 'é' ~ result.next ~ result.items[0].«title» }}",
        "{{ result.items[-1].«title» | default('none') }}",
        "{% for issue in result.items if issue.id %}{{ loop.index }}{{ issue.«title» }}{% endfor %}",
        "{% set first = result.items | first %}{{ first.author.«login» }}",
        "{% with all = result.items or [] %}{{ all[0].«id» }}{% endwith %}",
        "{% set x = result.items[0] %}{% if result.next %}{% set x = x.author %}{% endif %}{{ x.id }}{{ x.«login» }}",
        "{{ result.items | map(attribute='author.«login»') | join(', ') }}",
        "{{ result.items | selectattr('«state»', 'eq', 'open') | list | length }}",
        "{{ (result.items | sort(attribute='id') | last).«title» }}",
        "{% for name, user in result.items[0].watchers | items %}{{ user.«karma» }}{% endfor %}",
        "{% for state, group in result.items | groupby('state') %}{{ group[0].«id» }}{% endfor %}",
    ] {
        check_marked_field(&wrap_in_tool(&format!(
            "operation: listIssues\ntext: |\n  Issues:\n  {template}"
        )));
    }
}

#[test]
fn types_propagate_through_pipelines_and_steps() {
    let list_step = "steps:\n- { name: list, operation: listIssues }\n";
    for keys in [
        "operation: listIssues\nfail: { when: not result.«items», message: None. }".to_owned(),
        "operation: listIssues\nselect: '{all: items}'\ntext: '{{ result.«all» }}'".to_owned(),
        "http: { path: /status }\noutput: { uptime: { type: integer } }\ntext: '{{ result.«uptime» }}'".to_owned(),
        "http: { path: '/issues/{{ server.name }}' }\nselect: «title»".to_owned(),
        "http: { path: /issues/count }\nselect: «total»".to_owned(),
        format!("{list_step}- {{ when: steps.list.«next», value: 1 }}"),
        format!("{list_step}- {{ each: steps.list.«items», value: 1 }}"),
        format!("{list_step}- {{ each: steps.list.items, http: {{ path: /status, query: {{ a: '{{{{ item.id }}}}', b: '{{{{ item.«title» }}}}' }} }} }}"),
        format!("{list_step}- {{ each: steps.list.items, operation: {{ id: getIssue, arguments: {{ id: '{{{{ item.id }}}}' }} }} }}\nselect: '[].«title»'"),
        format!("{list_step}- {{ value: 1 }}\ntext: '{{{{ steps.list.«next» }}}}'"),
        "steps:\n- { operation: countIssues, on_error: { value: {} } }\nselect: «total»".to_owned(),
        "steps:\n- { operation: countIssues, repeat: { until: result.«total» } }".to_owned(),
        "steps:\n- http: { path: /issues, query: { after: '{{ previous.result.«next» }}' } }\n  repeat: { until: not result.next }".to_owned(),
        "steps:\n- http: { path: /issues, query: { after: '{{ previous.result.next }}' } }\n  repeat: { until: not result.next }\n  select: items\nselect: '[].«id»'".to_owned(),
    ] {
        check_marked_field(&wrap_in_tool(&keys));
    }
    check_marked_field(
        "resources:\n  total: { uri: 'case://total', description: The total., operation: countIssues, select: «total» }\n",
    );
    check_marked_field(
        "prompts:\n  report:\n    description: A report.\n    operation: countIssues\n    messages: [{ text: '{{ result.«total» }}' }]\n",
    );
}

#[test]
fn unconstrained_and_absent_types_have_no_warning() {
    for keys in [
        "operation: getStatus\nselect: any.field",
        "operation: listIssues\nselect: items[].metadata.any.field",
        "operation: listIssues\nselect: items[].extensible.other",
        "operation: listIssues\nselect: items[].broken.inherited",
        "operation: listIssues\nerrors: { 404: '{{ result.reason }}' }",
        "operation: listIssues\ntext: '{% for result in server.name %}{{ result.any }}{% endfor %}'",
        "operation: listIssues\ntext: '{% macro show(result) %}{{ result.id }}{% endmacro %}{{ show(result.items[0]) }}'",
        "http: { path: /undocumented }\nselect: any",
        "http: { method: POST, path: /issues }\nselect: any",
        "http: { path: /issues, headers: { Accept: application/vnd.other+json } }\nselect: any",
        "value: { ok: true }\nfail: { when: result.error, message: Failed. }",
    ] {
        assert_no_warning(&wrap_in_tool(keys));
    }
}

#[test]
fn an_array_and_object_mismatch_is_a_warning() {
    let validate_tool = |keys: &str| {
        create_project("", &wrap_in_tool(keys))
            .run_mcpgen(&["validate", "--strict"])
            .assert_exit_code(1)
    };
    assert_contains_all(
        &validate_tool("operation: listEvents\nselect: kind").stderr,
        &[
            "in `get_example`, `result` has no field `kind`",
            "`result` is an array",
            "mcpgen.yaml:9:",
        ],
    );
    assert_contains_all(
        &validate_tool("operation: listIssues\nselect: '[].id'").stderr,
        &["`result` is not an array", "items: "],
    );
}

#[test]
fn a_server_has_response_types_only_for_search() {
    let print_manifest = |source_keys: &str| {
        let project = create_project(source_keys, &wrap_in_tool("operation: listIssues"));
        project.run_mcpgen(&["serve", "--print-manifest"]).assert_exit_code(0).stdout
    };
    assert!(!print_manifest("expose: all").contains("karma"));
    assert!(print_manifest("expose: search").contains("karma"));
}
