//! Tests templates and conditions: type errors, exact numbers, and filter output.

use mcpgen::runtime::replace_lone_surrogates;
use serde_json::{Value, json};

use crate::serve_tools;
use crate::support::{MockResponse, MockUpstream, Project, assert_contains, get_result_text};

const RESPONSE: &str = r#"{"yes":true,"nothing":null,"total":"19.99","price":19.90,"count":3,
    "list":[3,1,2],"mixed":[1,"2"],"prices":[10.10,20.20],"object":{"in":1,"in":2},
    "precise":[5.0,12.3333333333333333333,20],"big":[99999999999999999999999999999999999999999,1],
    "rows":[{"name":"b","n":0.1},{"name":"A","n":0.2}]}"#;

/// Calls one tool for each case, with `RESPONSE` as the upstream response. The tool's keys are
/// `create_keys(source)`.
fn call_tools(cases: &[(&str, &str)], create_keys: impl Fn(&str) -> Value) -> Vec<Value> {
    let api = MockUpstream::new(|_| MockResponse::json(200, RESPONSE));
    let tools = cases.iter().enumerate().map(|(index, (source, _))| {
        let mut tool = create_keys(source);
        tool["description"] = "Gets the thing.".into();
        tool["http"] = json!({"path": "/thing"});
        format!("get_{index}: {tool}\n")
    });
    let mut client = serve_tools(&tools.collect::<String>(), &api);
    (0..cases.len()).map(|index| client.call_tool(&format!("get_{index}"), json!({}))).collect()
}

fn assert_rendered_output(cases: &[(&str, &str)]) {
    let results = call_tools(cases, |source| json!({"text": source}));
    let actual: Vec<_> = cases
        .iter()
        .zip(&results)
        .map(|((source, _), result)| (*source, get_result_text(result)))
        .collect();
    let mismatches: Vec<_> =
        actual.iter().zip(cases).filter(|(actual, expected)| actual.1 != expected.1).collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

fn assert_conditions(cases: &[(&str, &str)]) {
    let results = call_tools(
        cases,
        |source| json!({"fail": {"when": source, "message": "is true"}, "text": "is false"}),
    );
    for ((source, expected), result) in cases.iter().zip(&results) {
        assert_contains(&format!("{source}: {}", get_result_text(result)), expected);
    }
}

#[test]
fn a_field_of_an_array_or_scalar_is_an_error_in_a_condition() {
    assert_conditions(&[
        (
            "not result.list.items",
            "`result.list` cannot be evaluated: expected an object to read the field `items` from, found array",
        ),
        ("result.total['next'] is defined", "field `next` from, found string"),
        ("result.list[0].id", "field `id` from, found number"),
        ("{% if result.yes.x %}true{% endif %}", "field `x` from, found boolean"),
        ("result.object.absent", "is false"),
        ("result.nothing.code", "is false"),
        ("result.list and result.list[0] > 2", "is true"),
        ("result.absent.code", "`result.absent.code` has no value"),
        ("result.object.in == 2 and 'a' in [] + ['a'] and 'a' is in ['a']", "is true"),
        ("(result.rows | groupby('name'))[0].grouper == 'A'", "is true"),
        ("{% if result.yes %}{{ result.nothing }}{% endif %}", "is false"),
    ]);
    assert_rendered_output(&[("{{ result.total.message | default('none') }}", "none")]);
}

#[test]
fn ordering_different_types_is_an_error() {
    assert_conditions(&[
        (
            "result.total > 100",
            "`result.total > 100` cannot be evaluated: cannot order string and number",
        ),
        (
            "result.yes and not result.nothing < 5",
            "`result.nothing < 5` cannot be evaluated: cannot order null and number",
        ),
        ("1 < result.count <= '5'", "cannot order number and string"),
        ("[1] < ['a']", "cannot order number and string"),
        ("result.yes >= 1", "cannot order boolean and number"),
        ("result.absent < 1", "`result.absent` has no value"),
        ("result.mixed | sort", "cannot order"),
        ("result.mixed | max", "cannot order string and number"),
        ("result.mixed | min", "cannot order string and number"),
        ("{'a': 1, 'b': 'x'} | dictsort(by='value')", "cannot order"),
        ("result.mixed | select('>', 0) | list", "cannot order string and number"),
        ("result.rows | rejectattr('name', 'le', 0) | list", "cannot order string and number"),
        ("result.rows | sort(attribute='absent')", "an element has no field `absent`"),
    ]);
}

#[test]
fn values_of_one_type_are_ordered() {
    assert_rendered_output(&[
        (
            "{{ 1 < result.count + 1 <= 4 }} {{ 'b' > 'a' }} {{ result.total | float > 100 }}",
            "true true false",
        ),
        ("{% for n in result.list if n > 1 %}{{ 'x' if n>=3 else n }}{% endfor %}", "x2"),
        (
            "{% set small = [result.object.in < 3, {'k': (1) > 2}] %}{{ small }} <é>",
            r#"[true,{"k":false}] <é>"#,
        ),
        (
            "{{ result.precise[1] < 13 }} {{ result.precise | sort(reverse=true) }}",
            "true [20,12.3333333333333333333,5.0]",
        ),
        ("{{ result.rows | sort(attribute='name,n') | join('', attribute='name') }}", "Ab"),
        (
            "{{ (result.rows | max(attribute='n')).name }} {{ {'b': 1, 'a': 2} | dictsort }}",
            r#"A [["a",2],["b",1]]"#,
        ),
    ]);
}

#[test]
fn numbers_preserve_their_precision() {
    assert_rendered_output(&[
        (
            "{{ result.price }} {{ result.prices }} {{ [result.price] }}",
            "19.90 [10.10,20.20] [19.90]",
        ),
        ("{{ result.prices | sum }} {{ result.rows | sum(attribute='n') }}", "30.3 0.3"),
        ("{{ result.list | sum(start=4) }} {{ [[1], [2]] | sum(start=[]) }}", "10 [1,2]"),
        ("{{ result.big | sum }}", "100000000000000000000000000000000000000000"),
        (
            "{{ result.precise | sum | round(2) }} {{ '%.1f' | format(result.precise[1]) }}",
            "37.33 12.3",
        ),
    ]);
    assert_conditions(&[
        ("result.mixed | sum", "expected numbers to sum, found string"),
        ("result.rows | sum(attribute='absent')", "an element has no field `absent`"),
        ("'nan' | float | tojson", "the string is not a finite number"),
    ]);
}

#[test]
fn filters_print_json_literals() {
    let filters = [
        "e",
        "escape",
        "indent",
        "lower",
        "pprint",
        "replace('x', 'y')",
        "safe",
        "string",
        "tojson",
        "trim",
        "urlencode",
    ];
    let sources = filters.map(|filter| {
        format!("{{{{ true | {filter} }}}} {{{{ false | {filter} }}}} {{{{ none | {filter} }}}}")
    });
    let mut cases: Vec<_> = sources.iter().map(|source| (&**source, "true false null")).collect();
    cases.extend([
        ("{{ [true, false, none] | map('escape') | join(' ') }}", "true false null"),
        (
            "{{ '%s %s %d' | format(true, none, 2) }} {{ '%(a)s' | format(a=false) }}",
            "true null 2 false",
        ),
        ("{{ 'x x' | replace('x', none, 1) }} {{ none | upper }}", "null x NULL"),
        ("{{ {'a': true, 'b': none} | urlencode }} {{ {true: 1} }}", r#"a=true {"true":1}"#),
    ]);
    assert_rendered_output(&cases);
}

#[test]
fn validate_checks_filters_and_tests_named_in_arguments() {
    let cases = [
        ("map('uper')", Some("uper")),
        ("select('evn')", Some("evn")),
        ("reject('evn')", Some("evn")),
        ("selectattr('id', 'equals', 1)", Some("equals")),
        ("rejectattr('id', 'equals', 1)", Some("equals")),
        ("map('upper') | select('>', 'a') | selectattr('id') | map(attribute='id')", None),
    ];
    for (filters, unknown_name) in cases {
        let project = Project::new(&format!(
            "mcpgen: 1\nname: case\ntools:\n  list_names:\n    description: Lists names.\n    value: \"{{{{ [] | {filters} }}}}\"\n"
        ));
        let output =
            project.run_mcpgen(&["validate"]).assert_exit_code(unknown_name.is_some().into());
        if let Some(name) = unknown_name {
            assert_contains(&output.stderr, &format!("`{name}`"));
        }
    }
}

#[test]
fn spec_tests_compare_numbers_by_value() {
    for (expected, exit_code) in [("1", 0), ("2", 1)] {
        let project = Project::new(&format!(
            "mcpgen: 1\nname: case\ntools:\n  get_weight: {{description: Gets it., value: {{kg: 1.0}}}}\n\
             tests: [{{call: get_weight, expect: {{json: {{kg: {expected}}}}}}}]\n"
        ));
        project.run_mcpgen(&["test"]).assert_exit_code(exit_code);
    }
}

#[test]
fn only_unpaired_surrogate_escapes_are_replaced() {
    let cases = [
        (r"\ud83d\ude00 \\ud83d \u00e9 \ud8", r"\ud83d\ude00 \\ud83d \u00e9 \ud8"),
        (r"\uDE00\ud83d\ud83d\ude00\\\ud83d", r"\ufffd\ufffd\ud83d\ude00\\\ufffd"),
    ];
    for (input, expected) in cases {
        assert_eq!(replace_lone_surrogates(input.as_bytes()), expected.as_bytes());
    }
}

#[test]
fn a_lone_surrogate_in_an_argument_is_a_replacement_character() {
    let tool = "echo_text: {description: Echoes., input: {text: {type: string}}, text: '{{ input.text }}'}";
    let mut client = serve_tools(tool, &MockUpstream::json(json!({})));
    client.send(&r#"{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{"name":"echo_text","arguments":{"text":"a\ud83d"}}}"#);
    assert_eq!(get_result_text(&client.wait_for_response(99)["result"]), "a\u{fffd}");
}
