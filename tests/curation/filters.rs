//! Tests the encoding, regex and date filters, and the decimal operators.

use serde_json::json;

use crate::support::{Project, ServerMode, assert_contains_all, get_result_text};

/// Returns `isError` and the result text for each template in `cases`.
fn render_templates(cases: &[(&str, &str)]) -> Vec<(bool, String)> {
    let tools = cases.iter().enumerate().map(|(index, (source, _))| {
        let template =
            if source.contains("{%") { source.to_string() } else { format!("{{{{ {source} }}}}") };
        let value =
            json!({"nothing": null, "list": [1, 2], "count": 3, "key": "next", "price": 19.99});
        (format!("get_{index}"), json!({"value": value, "text": template}))
    });
    let spec = json!({"mcpgen": 1, "name": "filters", "tools": serde_json::Map::from_iter(tools)});
    let project = Project::new(&spec.to_string());
    project.run_mcpgen(&["validate"]).assert_exit_code(0);
    let mut client = project.connect(ServerMode::Served, &[]);
    let results =
        (0..cases.len()).map(|index| client.call_tool(&format!("get_{index}"), json!({})));
    results.map(|result| (result["isError"] == true, get_result_text(&result))).collect()
}

fn assert_rendered_output(cases: &[(&str, &str)]) {
    let results = cases.iter().zip(render_templates(cases));
    let mismatches =
        Vec::from_iter(results.filter(|((_, expected), (_, actual))| actual != expected));
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

fn assert_failures(cases: &[(&str, &str)]) {
    let mismatches = Vec::from_iter(
        cases
            .iter()
            .zip(render_templates(cases))
            .filter(|((_, expected), (is_error, actual))| !is_error || !actual.contains(expected)),
    );
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn text_filters_encode_search_and_truncate() {
    assert_rendered_output(&[
        ("'né?>' | b64encode", "bsOpPz4="),
        (r"'bsOp\nPz4=\n' | b64decode", "né?>"),
        ("'Pz8_Pg' | b64decode", "???>"),
        (r#"('{"a": [12345678901234567890123]}' | fromjson).a[0]"#, "12345678901234567890123"),
        ("'abc' | sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("'éléphant' | truncate(4)", "élé…"),
        ("'four' | truncate(4)", "four"),
        ("'abcdef' | truncate(3, end='')", "abc"),
        (r"'see v12.3' | regex_search('v\d+')", "v12"),
        (r"'see v12.3' | regex_search('v(?<major>\\d+)', 'major')", "12"),
        ("'abc' | regex_search('x')", "null"),
        (r"'a-1 b-2' | regex_replace('(\w)-(\d)', '$2:$1')", "1:a 2:b"),
        (r"'a-1' | regex_replace('(\w)-(\d)', '\\2\\1')", "1a"),
        ("['bug', 'docs'] | select('matching', '^b') | list", r#"["bug"]"#),
        ("uuid() is matching('^[0-9a-f]{8}-[0-9a-f]{4}-4') and uuid() != uuid()", "true"),
    ]);
}

#[test]
fn date_filters_keep_the_offset_and_count_whole_units() {
    assert_rendered_output(&[
        ("'2027-03-01T09:30:00Z' | date_add('-7d')", "2027-02-22T09:30:00Z"),
        ("'2027-01-31' | date_add('1mo')", "2027-02-28"),
        ("'2027-01-31' | date_add('+90m')", "2027-01-31T01:30:00Z"),
        ("'2027-01-01T23:00:00+02:00' | date_add('2h')", "2027-01-02T01:00:00+02:00"),
        ("'2027-02-01T00:00:00Z' | date_diff('2027-01-01T00:00:01Z', 'days')", "30"),
        ("'2027-01-01' | date_diff('2027-01-01 12:00:00+02:00', 'hours')", "-10"),
        ("'2027-03-01' | date_diff('2026-01-15', 'months')", "13"),
        ("'Mon, 04 Jan 2027 09:30:00 GMT' | date_format('%Y-%m-%d %H:%M')", "2027-01-04 09:30"),
        ("86400 | date_format('%Y-%m-%d')", "1970-01-02"),
    ]);
}

#[test]
fn decimal_operators_are_exact_and_keep_their_precedence() {
    assert_rendered_output(&[
        ("0.1 + 0.2", "0.3"),
        ("1.1-1+-0.3", "-0.2"),
        ("(result.price * 100) | int", "1999"),
        ("1+2*3-8//3%2", "7"),
        ("-result.count * 2 ** 2 - -1", "-11"),
        ("1 / 3 * 3", "1.0"),
        ("0.1 + 0.2 == 0.3 and 0.1 + 0.2 <= 0.3", "true"),
        ("'a' + 'b' * 2 ~ 'c'", "abbc"),
        ("result.list + [result.list[2 - 1] + 0.5]", "[1,2,2.5]"),
        ("result.count is gt -1", "true"),
        ("range(*[1] + [3]) | list", "[1,2]"),
        (
            "{% for n in result.list[1 - 1:] if result.list[n - 1] %}{{ n * 1.1 }} {% endfor %}",
            "1.1 2.2 ",
        ),
        ("{% if result[result.key] or result.list[5] %}yes{% else %}no{% endif %}", "no"),
        ("result.nothing | int(7)", "7"),
    ]);
}

#[test]
fn invalid_input_is_an_error() {
    assert_failures(&[
        ("'a$b' | b64decode", "not base64"),
        ("'/w==' | b64decode", "not UTF-8"),
        ("result.absent | b64decode", "expected a string, but the field has no value"),
        ("result.nothing | b64encode", "found null"),
        ("result.list | sha256", "found array"),
        ("'{' | fromjson", "not JSON"),
        ("result.absent | truncate(3)", "has no value"),
        ("'a' | regex_replace('a', '$1')", "group"),
        ("'a' | regex_search('(' ~ result.key)", "invalid pattern"),
        ("'2027-02-30' | date_add('1d')", "expected a date"),
        ("1800000000000 | date_format('%Y')", "out of range"),
        ("now() | date_diff(now(), 'fortnights')", "unknown unit"),
        ("result.nothing | int", "found null"),
        ("result.nothing | float", "found null"),
        ("'nan' | int", "not a finite number"),
        ("result.count + result.key", "`result.count + result.key` cannot be evaluated"),
        ("{% if result.list[result.key] %}{% endif %}", "subscript of type string from array"),
        ("{% if result.count[0] %}{% endif %}", "subscript of type number from number"),
    ]);
}

#[test]
fn validate_rejects_an_invalid_literal_argument() {
    let project = Project::new(
        r#"mcpgen: 1
name: filters
tools:
  get_a: { text: "{{ now() | date_add('7 dayz') }}" }
  get_b: { text: "{{ 'a' | regex_search('(') }}" }
  get_c: { text: "{{ now() | date_format('%Y %!') }}" }
"#,
    );
    let stderr = project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr;
    assert_contains_all(&stderr, &["invalid duration", "invalid pattern", "invalid date format"]);
}

#[test]
fn a_crate_depends_on_regex_and_sha256_only_if_a_template_uses_them() {
    for (filter, expected) in
        [("upper", [false, false]), ("regex_search('a')", [true, false]), ("sha256", [false, true])]
    {
        let tool = json!({"description": "Gets matching sha256 text.", "value": {"a": format!("{{{{ \"a\" | {filter} }}}}")}});
        let project = Project::new(
            &json!({"mcpgen": 1, "name": "filters", "tools": {"get_a": tool}}).to_string(),
        );
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        let actual =
            ["fancy-regex", "\nring"].map(|name| project.read("Cargo.toml").contains(name));
        assert_eq!(actual, expected, "{filter}");
    }
}
