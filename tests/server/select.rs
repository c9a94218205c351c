//! Tests `select`: exact numbers, ordering, functions, limits, and parity with Python's `jmespath`.

use std::process::Command;

use fastrand::Rng;
use mcpgen::runtime::{OutputValue, SelectExpression, are_json_equal};
use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, assert_contains};

fn apply_select(expression: &str, input: &str) -> Result<String, String> {
    let output = SelectExpression::new(expression.to_owned())
        .apply_expression(&OutputValue::from_json_or_text(input.into()));
    output.map(OutputValue::into_json_text).map_err(|error| error.message)
}

/// Each case is an expression, its input and the expected output.
fn assert_outputs(cases: &[(&str, &str, &str)]) {
    for (expression, input, expected) in cases {
        assert_eq!(
            apply_select(expression, input).as_deref(),
            Ok(*expected),
            "{expression} on {input}"
        );
    }
}

#[test]
fn integers_are_exact_in_functions_and_comparisons() {
    let ids = "[9007199254740993,9007199254740995,9007199254740992]";
    assert_outputs(&[
        ("[max(@), min(@)]", ids, "[9007199254740995,9007199254740992]"),
        ("sort(@)", ids, "[9007199254740992,9007199254740993,9007199254740995]"),
        ("[?@ == `9007199254740992`]", ids, "[9007199254740992]"),
        ("contains(@, `9007199254740994`)", ids, "false"),
        ("sum(@)", ids, "27021597764222980"),
        ("abs(@)", "-9007199254740993", "9007199254740993"),
        ("[ceil(@), floor(@)]", "9007199254740992.5", "[9007199254740993,9007199254740992]"),
        ("[ceil(@), floor(@)]", "-0.05", "[0,-1]"),
        ("to_number(@)", r#""9007199254740993""#, "9007199254740993"),
        ("sum(@)", &format!("[{},1]", "9".repeat(50)), &format!("1{}", "0".repeat(50))),
    ]);
}

#[test]
fn decimals_are_summed_exactly_and_compared_by_value() {
    assert_outputs(&[
        ("sum(@)", "[10.10,20.20]", "30.3"),
        ("sum(@)", "[0.1,-0.35,1e-2]", "-0.24"),
        ("sum(@)", "[1.5,-1.5]", "0.0"),
        ("sum(@)", "[]", "0"),
        ("avg(@)", "[0.1,0.2]", "0.15"),
        ("avg(@)", "[]", "null"),
        ("[?@ == `100`]", "[1e2,100.0,100,100.1,10]", "[1e2,100.0,100]"),
        ("sort(@)", "[0.10,-2,1E1,-0.5,0,9]", "[-2,-0.5,0,0.10,9,1E1]"),
        ("@ == `{\"b\":[1.0],\"a\":2}`", r#"{"a":2.0,"b":[1]}"#, "true"),
    ]);
}

#[test]
fn strings_are_ordered_and_null_matches_nothing() {
    assert_outputs(&[
        ("[?@ > '2024-01-01']", r#"["2023-12-31",null,"2024-06-01"]"#, r#"["2024-06-01"]"#),
        ("[?n < `5`].n", r#"[{"n":null},{},{"n":4}]"#, "[4]"),
        ("sort(@)", r#"["a!","a\n","a"]"#, r#"["a","a\n","a!"]"#),
    ]);
}

#[test]
fn key_order_is_preserved_and_the_last_duplicate_key_takes_precedence() {
    let object = r#"{"z":1,"a":2,"z":3}"#;
    assert_outputs(&[
        ("[z, keys(@), *, length(@)]", object, r#"[3,["z","a"],[3,2],2]"#),
        ("{y: a, b: z}", object, r#"{"y":2,"b":3}"#),
        ("merge(@, `{\"y\": 0.10, \"a\": \"\\`\"}`)", object, r#"{"z":3,"a":"`","y":0.10}"#),
        ("['é', `1.50`]", object, r#"["é",1.50]"#),
    ]);
}

#[test]
fn community_functions_are_defined() {
    assert_outputs(&[
        (
            "group_by(@, &k)",
            r#"[{"k":"b","n":1},{"k":"a"},{"n":2},{"k":"b"}]"#,
            r#"{"b":[{"k":"b","n":1},{"k":"b"}],"a":[{"k":"a"}]}"#,
        ),
        ("items(@)", r#"{"b":1,"a":[2]}"#, r#"[["b",1],["a",[2]]]"#),
        ("from_items(@)", r#"[["b",1],["a",2],["b",3]]"#, r#"{"b":3,"a":2}"#),
        ("zip(a, b)", r#"{"a":[1,2,3],"b":["x",null]}"#, r#"[[1,"x"],[2,null]]"#),
    ]);
}

#[test]
fn select_accepts_input_of_any_depth() {
    let input = format!(r#"{{"deep":{}{},"id":7}}"#, "[".repeat(5000), "]".repeat(5000));
    assert_outputs(&[("id", &input, "7")]);
}

#[test]
fn an_expression_that_cannot_be_evaluated_is_an_error() {
    let doubling_expression = format!("@{}", "|[@,@]".repeat(40));
    let cases = [
        ("[?@ > `100`]", r#"["19.99"]"#, "cannot order string and number"),
        ("sort(@)", r#"[1,"a"]"#, "cannot order number and string"),
        ("max_by(@, &n)", r#"[{"n":1},{}]"#, "found null"),
        ("sum(@)", r#"[1,"2"]"#, "in `sum`, expected an element of type number, found string"),
        ("sum(@)", "[1e999999999,1]", "limit of 1000 digits"),
        ("length(@)", "5", "in argument 1 of `length`"),
        ("length(@, @)", "[]", "`length` expects 1 argument, found 2"),
        ("sort_by(@, n)", "[]", "argument 2 of `sort_by` must start with `&`"),
        ("from_items(@)", "[[1,2]]", "a key of type string"),
        ("group_by(@, &n)", r#"[{"n":1}]"#, "a group key of type string"),
        (&doubling_expression, "[1]", "exceed the limit of 64000000 bytes"),
    ];
    for (expression, input, expected) in cases {
        assert_contains(&apply_select(expression, input).expect_err(expression), expected);
    }
}

const KEYS: [&str; 3] = ["a", "b", "c"];
const SCALARS: [&str; 12] = [
    "null",
    "true",
    "false",
    "0",
    "2",
    "-3",
    "10",
    "2.5",
    "-0.25",
    r#""""#,
    r#""é\"]""#,
    r#""b\\""#,
];

fn choose_option<'a>(rng: &mut Rng, options: &[&'a str]) -> &'a str {
    options[rng.usize(..options.len())]
}

fn generate_json(rng: &mut Rng, kind: u8, depth: u8) -> String {
    match kind {
        0 | 1 if depth > 0 => {
            let element_kind = rng.u8(..7);
            let elements: Vec<_> =
                (0..rng.u8(..6)).map(|_| generate_json(rng, element_kind, depth - 1)).collect();
            format!("[{}]", elements.join(","))
        }
        2 | 3 if depth > 0 => {
            let generate_member = |_| {
                let (key, kind) = (choose_option(rng, &KEYS), rng.u8(..7));
                format!("\"{key}\":{}", generate_json(rng, kind, depth - 1))
            };
            format!("{{{}}}", (0..4).map(generate_member).collect::<Vec<_>>().join(","))
        }
        4 => choose_option(rng, &SCALARS[3..9]).to_owned(),
        5 => choose_option(rng, &SCALARS[9..]).to_owned(),
        _ => choose_option(rng, &SCALARS).to_owned(),
    }
}

/// In a pattern, `E` is an expression, `K` a key, `N` an index and `L` a literal.
fn generate_expression(rng: &mut Rng, depth: u8) -> String {
    const LEAF_PATTERNS: &str =
        "@;@;K;K;K.K;[N];[];[*];*;[].K;[*].K.K;*.K;K[N];K[].K[N];[N:N];[N::-1];[:N:-2];[::2].K;`L`";
    const BRANCH_PATTERNS: &str = "E | E;E | E;(E) || (E);(E) && (E);!(E);[E, E];{K: E, K: E};[].{K: E};[?E];[?E].K;\
        [?@ > `L`];[?K <= `L`];(E) == (E);(E) != (E);(E) >= (E);abs(E);avg(E);ceil(E);floor(E);\
        contains(E, E);starts_with(E, E);ends_with(E, E);join('-', E);keys(E);values(E);length(E);\
        map(&E, E);max(E);min(E);max_by(E, &K);min_by(E, &K);merge(E, {K: E});not_null(E, E);reverse(E);\
        sort(E);sort_by(E, &K);sum(E);to_array(E);to_number(E);type(E)";
    let patterns: Vec<_> =
        if depth == 0 || rng.u8(..3) == 0 { LEAF_PATTERNS } else { BRANCH_PATTERNS }
            .split(';')
            .collect();
    let pattern = choose_option(rng, &patterns);
    let expand_symbol = |symbol| match symbol {
        'E' => generate_expression(rng, depth - 1),
        'K' => choose_option(rng, &KEYS).to_owned(),
        'N' => rng.i8(-4..5).to_string(),
        'L' => choose_option(rng, &SCALARS[..10]).to_owned(),
        literal => literal.to_string(),
    };
    pattern.chars().map(expand_symbol).collect()
}

/// Prints `[result]` for each case, or `[]` where Python fails with a type error.
const PYTHON_ORACLE: &str = r#"
import json, sys, jmespath
for expression, text in json.load(open(sys.argv[1], encoding="utf-8")):
    try:
        print(json.dumps([jmespath.search(expression, json.loads(text))]))
    except (jmespath.exceptions.JMESPathTypeError, TypeError):
        print("[]")
"#;

/// Rounds decimals to 9 places, since Python's arithmetic is not exact.
fn round_decimals(json: &mut Value) {
    match json {
        Value::Number(number) if number.is_f64() => {
            *json = json!((number.as_f64().unwrap() * 1e9).round() / 1e9)
        }
        Value::Array(elements) => elements.iter_mut().for_each(round_decimals),
        Value::Object(members) => members.values_mut().for_each(round_decimals),
        _ => {}
    }
}

#[test]
#[ignore = "requires python3 with the jmespath package"]
fn results_match_python_jmespath() {
    let mut rng = Rng::with_seed(1);
    let cases: Vec<_> = (0..20_000)
        .map(|index| {
            (generate_expression(&mut rng, 2), generate_json(&mut rng, (index % 4) as u8, 3))
        })
        .collect();
    let project = Project::empty();
    project.write("cases.json", json!(cases).to_string());
    let mut python_command = Command::new("python3");
    python_command.args(["-c", PYTHON_ORACLE]).arg(project.resolve_path("cases.json"));
    let oracle_output = CommandOutput::from_command(&mut python_command).assert_exit_code(0);

    let (mut non_null_count, mut mismatches) = (0, Vec::new());
    for ((expression, input), line) in cases.iter().zip(oracle_output.stdout.lines()) {
        let Some(mut expected) = serde_json::from_str::<Vec<Value>>(line).unwrap().pop() else {
            continue;
        };
        let output = match apply_select(expression, input) {
            // Python yields null for most mixed orderings, and accepts a single null sort key.
            Err(error) if error.contains("cannot order") || error.contains("a sort key") => {
                continue;
            }
            output => output,
        };
        let is_match = output.as_ref().is_ok_and(|output| {
            let mut actual: Value = output.parse().unwrap();
            [&mut actual, &mut expected].into_iter().for_each(round_decimals);
            are_json_equal(&actual, &expected)
        });
        non_null_count += usize::from(!expected.is_null());
        if !is_match {
            mismatches
                .push(format!("{expression} on {input}: expected {expected}, found {output:?}"));
        }
    }
    mismatches.sort_by_key(String::len);
    assert!(
        mismatches.is_empty(),
        "{} mismatches:\n{}",
        mismatches.len(),
        mismatches[..mismatches.len().min(20)].join("\n")
    );
    assert!(
        non_null_count > 5000,
        "expected more than 5000 non-null results, found {non_null_count}"
    );
}
