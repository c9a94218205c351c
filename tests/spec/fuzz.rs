//! Mutated starters never cause a panic, and each spec that loads also matches `mcpgen schema`.

use std::fs;

use fastrand::Rng;
use mcpgen::{diagnostic, spec};
use serde_json::{Value, json};

use crate::support::{FuzzTotals, run_fuzzer};
use crate::{commands, load_spec, starters, steps};

const FRAGMENTS: &[&str] = &[
    "{{",
    "}}",
    "{%",
    "%}",
    "{#",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    ":",
    ": ",
    ",",
    "- ",
    "? ",
    "#",
    "\"",
    "'",
    "\\",
    "|",
    ">-",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "---\n",
    "\n",
    "\r",
    "\t",
    "  ",
    "\0",
    "\u{feff}",
    "\u{85}",
    "\u{2028}",
    "é",
    "天",
    "🦀",
    "~",
    "-1",
    "1e999",
    ".",
    "/",
    "..",
    "$",
    "`",
    "@",
    "{id}",
    "{+a}",
    "{?a,b}",
    "input.",
    "env.",
    "steps.",
    "previous.",
    "result",
    "item",
    " if ",
    " is ",
    "{{ input['é'] }}",
    "{{ 9223372036854775807 * 9 // 0 }}",
    "{% for a in item %}",
    "{% endfor %}",
    "{% raw %}",
    "\\u00e9",
];

#[test]
fn mutated_specs_are_rejected_or_match_the_schema() {
    let schema = spec::build_json_schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let keys: Vec<&str> =
        commands::collect_keys(&schema).into_iter().map(|(name, _)| name.as_str()).collect();
    let mut texts: Vec<_> = starters::list_starter_paths()
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    texts.extend([steps::SPEC, include_str!("authentication.yaml")].map(str::to_owned));
    texts.iter().for_each(|text| drop(crate::load_valid_spec(text)));
    let trees: Vec<_> = texts.iter().map(|text| spec::to_json(text).unwrap()).collect();

    let generate_spec = |rng: &mut Rng| {
        if rng.bool() { mutate_text(rng, &texts) } else { mutate_tree(rng, &trees, &keys) }
    };
    let FuzzTotals { iteration_count, accepted_count } = run_fuzzer(600, generate_spec, |text| {
        let report = load_spec(text);
        assert_eq!(
            diagnostic::render_diagnostics(&report.diagnostics).is_empty(),
            report.diagnostics.is_empty()
        );
        assert!(report.spec.is_some() || !report.diagnostics.is_empty());
        if report.spec.is_some() {
            let json = spec::to_json(text).unwrap();
            validator.validate(&json).unwrap_or_else(|error| {
                panic!("the spec loads, but fails JSON Schema validation: {error}")
            });
        }
        report.spec.is_some().into()
    });
    assert!(accepted_count > iteration_count / 20 && accepted_count < iteration_count);
}

fn choose_item<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

fn splice_fragment(rng: &mut Rng, text: &mut String, fragment: &str) {
    let start_offset = text.floor_char_boundary(rng.usize(..=text.len()));
    let max_length = *choose_item(rng, &[0, 0, 3, 40]);
    let end_offset = text.floor_char_boundary(start_offset + rng.usize(..=max_length));
    text.replace_range(start_offset..end_offset, fragment);
}

fn mutate_text(rng: &mut Rng, texts: &[String]) -> String {
    let mut text = choose_item(rng, texts).clone();
    for _ in 0..rng.usize(1..4) {
        let lines: Vec<_> = choose_item(rng, texts).split_inclusive('\n').collect();
        let fragment =
            if rng.u8(..4) == 0 { *choose_item(rng, &lines) } else { *choose_item(rng, FRAGMENTS) };
        splice_fragment(rng, &mut text, fragment);
    }
    text
}

/// Mutates the tree and keeps the YAML valid, to exercise the checks after parsing.
fn mutate_tree(rng: &mut Rng, trees: &[Value], keys: &[&str]) -> String {
    let mut tree = choose_item(rng, trees).clone();
    for _ in 0..rng.usize(1..4) {
        let replacement = match rng.u8(..3) {
            0 => choose_item(
                rng,
                &[json!(null), json!(true), json!(0), json!(1.5), json!(""), json!([]), json!({})],
            )
            .clone(),
            _ => {
                let mut source_tree = choose_item(rng, trees).clone();
                choose_subtree(rng, &mut source_tree).take()
            }
        };
        match (choose_subtree(rng, &mut tree), rng.u8(..4)) {
            (Value::String(text), 1..) => {
                let fragment = choose_item(rng, FRAGMENTS);
                splice_fragment(rng, text, fragment);
            }
            (Value::Object(map), 1) => map.retain(|_, _| rng.u8(..4) > 0),
            (Value::Object(map), 2..) => {
                drop(map.insert((*choose_item(rng, keys)).to_owned(), replacement))
            }
            (Value::Array(items), 1..) => items.push(replacement),
            (subtree, _) => *subtree = replacement,
        }
    }
    format!("{tree:#}")
}

fn choose_subtree<'a>(rng: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let child_count =
        value.as_object().map(serde_json::Map::len).or(value.as_array().map(Vec::len)).unwrap_or(0);
    if child_count == 0 || rng.u8(..6) == 0 {
        return value;
    }
    let index = rng.usize(..child_count);
    let child = match value {
        Value::Object(map) => map.values_mut().nth(index).unwrap(),
        array => &mut array[index],
    };
    choose_subtree(rng, child)
}
