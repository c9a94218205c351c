//! Compares the runtime's schema validator with the jsonschema crate on seeded random inputs.

use fastrand::Rng;
use mcpgen::runtime::manifest::Schema;
use mcpgen::runtime::{SchemaContext, SchemaValidator, pattern::RegexCache};
use serde_json::{Value, json};

use crate::support::assert_contains;

const EMPTY_CONTEXT: SchemaContext<'_> = SchemaContext { definitions: &[], matcher: None };

const PROPERTY_NAMES: [&str; 3] = ["a", "b", "c1"];

fn choose_option<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

fn generate_list<T>(rng: &mut Rng, mut generate_item: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(1..4)).map(|_| generate_item(rng)).collect()
}

fn generate_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 2 } else { 5 }) {
        0 => choose_option(rng, &[json!(0), json!(1), json!(1.0), json!(2.5), json!(-3), json!(6)]),
        1 => choose_option(
            rng,
            &[json!(null), json!(true), json!(""), json!("a"), json!("早1"), json!("b22")],
        ),
        2 => generate_list(rng, |rng| generate_value(rng, depth - 1)).into(),
        _ => generate_list(rng, |rng| {
            (choose_option(rng, &PROPERTY_NAMES), generate_value(rng, depth - 1))
        })
        .into_iter()
        .collect(),
    }
}

fn generate_schema(rng: &mut Rng, depth: u8, allow_refs: bool) -> Value {
    if rng.u8(..12) == 0 {
        return rng.bool().into();
    }
    generate_list(rng, |rng| generate_keyword(rng, depth, allow_refs)).into_iter().collect()
}

fn generate_keyword(rng: &mut Rng, depth: u8, allow_refs: bool) -> (&'static str, Value) {
    let generate_subschema = |rng: &mut Rng| generate_schema(rng, depth - 1, allow_refs);
    let size_keywords = [
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
        "minContains",
        "maxContains",
    ];
    let subschema_keywords = [
        "items",
        "contains",
        "additionalProperties",
        "propertyNames",
        "not",
        "if",
        "then",
        "else",
        "unevaluatedProperties",
        "unevaluatedItems",
    ];
    match rng.u8(..if depth == 0 { 11 } else { 22 }) {
        0 => (
            "type",
            choose_option(
                rng,
                &["null", "boolean", "integer", "number", "string", "array", "object"],
            )
            .into(),
        ),
        1 => ("type", json!(["string", "integer"])),
        2 => ("enum", json!([generate_value(rng, 1), "other"])),
        3 => ("const", generate_value(rng, 0)),
        4 => (
            choose_option(
                rng,
                &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
            ),
            choose_option(rng, &[json!(1), json!(2.5), json!(3)]),
        ),
        5 => (choose_option(rng, &size_keywords), rng.u8(..3).into()),
        6 => ("pattern", choose_option(rng, &["^a", r"\d$", r"^(?!b)\w*$", r"\p{L}"]).into()),
        7 => ("required", json!([choose_option(rng, &PROPERTY_NAMES)])),
        8 => ("dependentRequired", json!({"a": ["b"]})),
        9 if allow_refs => ("$ref", "#/$defs/shared".into()),
        9 | 10 => ("uniqueItems", true.into()),
        11..=15 => (choose_option(rng, &subschema_keywords), generate_subschema(rng)),
        16..=18 => (
            choose_option(rng, &["allOf", "anyOf", "oneOf", "prefixItems"]),
            generate_list(rng, generate_subschema).into(),
        ),
        _ => {
            let keyword = choose_option(
                rng,
                &["properties", "properties", "patternProperties", "dependentSchemas"],
            );
            (
                keyword,
                generate_list(rng, |rng| {
                    (choose_option(rng, &PROPERTY_NAMES), generate_subschema(rng))
                })
                .into_iter()
                .collect(),
            )
        }
    }
}

#[test]
fn validator_results_match_the_jsonschema_crate() {
    let (mut rng, mut accepted_count, mut rejected_count) = (Rng::with_seed(7), 0, 0);
    let patterns = RegexCache::new();
    let context = SchemaContext { definitions: &[], matcher: Some(&patterns) };
    for _ in 0..1500 {
        let root = json!({"allOf": [generate_schema(&mut rng, 2, true)], "$defs": {"shared": generate_schema(&mut rng, 1, false)}});
        let (actual, reference_validator) = (
            SchemaValidator::new(&Schema::from(&root)),
            jsonschema::draft202012::new(&root).unwrap(),
        );
        for _ in 0..20 {
            let value = generate_value(&mut rng, 2);
            let violation = actual.find_violation(&value, context).unwrap();
            assert_eq!(
                violation.is_none(),
                reference_validator.is_valid(&value),
                "{value} against {root}: {violation:?}"
            );
            *if violation.is_none() { &mut accepted_count } else { &mut rejected_count } += 1;
        }
    }
    assert!(
        accepted_count > 5000 && rejected_count > 5000,
        "{accepted_count} accepted and {rejected_count} refused"
    );
}

#[test]
fn multiple_of_tolerates_binary_rounding() {
    let cents_validator = SchemaValidator::new(&Schema::from(&json!({"multipleOf": 0.01})));
    assert_eq!(cents_validator.find_violation(&json!(19.99), EMPTY_CONTEXT).unwrap(), None);
    assert!(cents_validator.find_violation(&json!(19.995), EMPTY_CONTEXT).unwrap().is_some());
}

#[test]
fn self_referential_schema_terminates() {
    let recursive_validator =
        SchemaValidator::new(&Schema::from(&json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})));
    assert!(
        recursive_validator
            .find_violation(&json!(1), EMPTY_CONTEXT)
            .unwrap()
            .unwrap()
            .contains("exceeds the validation limit")
    );
}

fn find_violation(schema: Value, value: &str) -> Option<String> {
    let patterns = RegexCache::new();
    let context = SchemaContext { definitions: &[], matcher: Some(&patterns) };
    SchemaValidator::new(&Schema::from(&schema))
        .find_violation(&value.parse().unwrap(), context)
        .unwrap()
}

#[test]
fn unevaluable_keyword_is_a_violation_even_when_negated() {
    let text = json!("a".repeat(40)).to_string();
    for (schema, expected) in [
        (json!({"pattern": r"^(a*)*\1(?=b)"}), "cannot be checked against the pattern"),
        (json!({"pattern": "("}), "cannot be checked against the pattern `(`"),
        (json!({"$ref": "#/$defs/missing"}), "does not resolve"),
    ] {
        for wrapped_schema in [json!({"not": schema}), json!({"if": schema, "then": false}), schema]
        {
            assert_contains(&find_violation(wrapped_schema, &text).unwrap(), expected);
        }
    }
}

#[test]
fn imported_pattern_that_does_not_compile_is_not_enforced() {
    let patterns = RegexCache::new();
    let context = SchemaContext { definitions: &[], matcher: Some(&patterns) };
    let schema = Schema::imported(r#"{"pattern": "("}"#);
    assert_eq!(SchemaValidator::new(&schema).find_violation(&json!("a"), context).unwrap(), None);
}

#[test]
fn numbers_are_validated_without_rounding() {
    for (schema, value, is_valid) in [
        (json!({"type": "integer"}), "1.00000000000000000001", false),
        (json!({"type": "integer"}), "1.5e1", true),
        (json!({"maximum": 50}), "50.00000000000000000001", false),
        (json!({"minimum": -50}), "-50.00000000000000000001", false),
        (json!({"maximum": 50}), "0.500e2", true),
        (json!({"exclusiveMinimum": 0}), "1e-999", true),
        (json!({"const": 0}), "-0.0", true),
        (json!({"const": 9007199254740992_u64}), "9007199254740993.0", false),
        (json!({"const": 9007199254740993_u64}), "9007199254740993.0", true),
    ] {
        assert_eq!(find_violation(schema, value).is_none(), is_valid, "{value}");
    }
}
