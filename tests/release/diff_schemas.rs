//! Tests how `diff` compares two schemas.

use mcpgen::diff::{Changes, compare_specs};
use mcpgen::runtime::manifest::{Schema, Tool};
use mcpgen::spec::{self, Spec};
use serde_json::{Value, json};

fn create_spec(tool: Tool, definitions: &Value) -> Spec {
    let text = "mcpgen: 1\nname: demo\ntools: {say_hello: {description: Greets., text: Hello}}";
    let mut spec =
        spec::load_spec_text(text, "mcpgen.yaml".as_ref(), &Default::default()).spec.unwrap();
    spec.manifest.tools = vec![tool];
    for (name, schema) in definitions.as_object().into_iter().flatten() {
        spec.manifest.definitions.push((name.clone().into(), schema.to_string().into()));
    }
    spec
}

/// Returns an object schema with one property `x`, which has `property_schema` only in the
/// enforced schema.
fn wrap_in_object(property_schema: &Value) -> Schema {
    let build_object = |property_schema: &Value| {
        json!({"type": "object", "properties": {"x": property_schema}}).to_string()
    };
    Schema::imported(build_object(&json!({}))).enforced(build_object(property_schema))
}

fn compare_inputs(old_input: [&Value; 2], new_input: [&Value; 2]) -> Changes {
    let [old_input, new_input] = [old_input, new_input].map(|[property_schema, definitions]| {
        create_spec(Tool::new("t").input(wrap_in_object(property_schema)), definitions)
    });
    compare_specs(&old_input, &new_input)
}

/// Formats each change, prefixed with `!` if it is breaking.
fn format_changes(changes: &Changes) -> Vec<String> {
    let breaking_changes = changes.breaking.iter().map(|item| format!("!{}", item.change));
    breaking_changes
        .chain(changes.wider.iter().chain(&changes.safe).map(|item| item.change.clone()))
        .collect()
}

#[track_caller]
fn assert_changes(old_schema: &str, new_schema: &str, expected: &[&str]) {
    let changes = compare_inputs(
        [&crate::parse_json(old_schema), &Value::Null],
        [&crate::parse_json(new_schema), &Value::Null],
    );
    let lines = format_changes(&changes).into_iter().map(|line| line.replacen("argument ", "", 1));
    assert_eq!(lines.collect::<Vec<_>>(), expected, "{old_schema} to {new_schema}");
}

#[test]
fn only_narrowing_of_types_enums_and_bounds_is_breaking() {
    assert_changes(
        r#"{"type":"integer"}"#,
        r#"{"type":"number"}"#,
        &["`x` changed type from integer to number"],
    );
    assert_changes(
        r#"{"type":"number"}"#,
        r#"{"type":"integer"}"#,
        &["!`x` changed type from number to integer"],
    );
    assert_changes(
        r#"{"type":"string","minLength":1}"#,
        r#"{"type":"array"}"#,
        &["!`x` changed type from string to array"],
    );
    assert_changes(
        r#"{"enum":["a","b"]}"#,
        r#"{"enum":["b",1]}"#,
        &[r#"!`x` can no longer be `"a"`"#, "`x` can now be `1`"],
    );
    assert_changes(r#"{"type":"string"}"#, r#"{"const":"a"}"#, &[r#"!`x` is now one of `"a"`"#]);
    assert_changes(
        r#"{"maximum":9}"#,
        r#"{"maximum":10}"#,
        &["`x` changed maximum from `9` to `10`"],
    );
    assert_changes(
        r#"{"minimum":0}"#,
        r#"{"exclusiveMinimum":0}"#,
        &["!`x` changed minimum from `0` to `0` (exclusive)"],
    );
    assert_changes("{}", r#"{"maxLength":5}"#, &["!`x` now has maxLength `5`"]);
    assert_changes(
        r#"{"maximum":9007199254740993}"#,
        r#"{"maximum":9007199254740992}"#,
        &["!`x` changed maximum from `9007199254740993` to `9007199254740992`"],
    );
    let build_pattern_schema = |second_pattern| {
        format!(r#"{{"allOf":[{{"pattern":"a"}},{{"pattern":"{second_pattern}"}}]}}"#)
    };
    let all_of_message =
        r#"!`x` changed pattern from `{"allOf":["a","b"]}` to `{"allOf":["a","c"]}`"#;
    assert_changes(&build_pattern_schema("b"), &build_pattern_schema("c"), &[all_of_message]);
    assert_changes(
        r#"{"pattern":"a"}"#,
        r#"{"pattern":"b"}"#,
        &["!`x` changed pattern from `a` to `b`"],
    );
    assert_changes(
        r#"{"format":"int32"}"#,
        r#"{"format":"int64"}"#,
        &["`x` changed format from `int32` to `int64`"],
    );
}

#[test]
fn equivalent_schemas_have_no_changes() {
    assert_changes(
        r#"{"type":["string","null"]}"#,
        r#"{"anyOf":[{"type":"null"},{"type":"string"}]}"#,
        &[],
    );
    assert_changes(r#"{"enum":["a","b"]}"#, r#"{"oneOf":[{"const":"b"},{"const":"a"}]}"#, &[]);
    assert_changes(
        r#"{"minimum":1,"minLength":0,"enum":[2]}"#,
        r#"{"minimum":1.0,"enum":[2.0]}"#,
        &[],
    );
    let all_of_schema =
        r#"{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}}}]}"#;
    assert_changes(all_of_schema, r#"{"properties":{"b":{},"a":{}},"required":["a"]}"#, &[]);
}

#[test]
fn nested_properties_are_named_by_their_path() {
    let old_schema = r#"{"items":{"properties":{"a":{},"b":{}}}}"#;
    let new_schema = r#"{"items":{"properties":{"a":{},"c":{},"d":{}},"required":["a","d"],"additionalProperties":false}}"#;
    let expected = [
        "!`x[].a` is now required",
        "!`x[].b` was removed",
        "!`x[].d` was added, and is required",
        "!`x[]` no longer allows additional properties",
        "`x[].c` was added",
    ];
    assert_changes(old_schema, new_schema, &expected);
}

#[test]
fn additional_properties_applies_across_all_of() {
    let open_schema = r#"{"properties":{"a":{}}}"#;
    let string_map_schema =
        format!(r#"{{"allOf":[{open_schema},{{"additionalProperties":{{"type":"string"}}}}]}}"#);
    let format_narrowing_message = |path| format!("!`{path}` changed type from anything to string");
    assert_changes(
        open_schema,
        &string_map_schema,
        &[&format_narrowing_message("x.a"), &format_narrowing_message("x.*")],
    );
}

#[test]
fn union_variants_are_paired_in_any_order() {
    let build_pet_schema = |kind: &str, age_schema: &str| {
        format!(
            r#"{{"type":"object","properties":{{"kind":{{"const":"{kind}"}},"age":{{"type":"{age_schema}"}}}}}}"#
        )
    };
    let old_schema = format!(
        r#"{{"oneOf":[{},{}]}}"#,
        build_pet_schema("cat", "integer"),
        build_pet_schema("dog", "integer")
    );
    let new_schema = format!(
        r#"{{"oneOf":[{},{}]}}"#,
        build_pet_schema("eel", "integer"),
        build_pet_schema("cat", "number")
    );
    let expected = [
        r#"!`x` can no longer be the variant whose `kind` is `"dog"`"#,
        r#"`x` can now be the variant whose `kind` is `"eel"`"#,
        "`x.age` changed type from integer to number",
    ];
    assert_changes(&old_schema, &new_schema, &expected);
}

#[test]
fn change_in_recursive_definition_is_reported_once() {
    let build_definitions = |max_length: u32| {
        let children = json!({"type": "array", "items": {"$ref": "#/$defs/Node"}});
        json!({
            "Node": {"type": "object", "properties": {"children": children, "label": {"$ref": "#/$defs/Label"}}},
            "Label": {"type": "string", "maxLength": max_length},
        })
    };
    let property_schema = json!({"$ref": "#/$defs/Node"});
    let changes = compare_inputs(
        [&property_schema, &build_definitions(9)],
        [&property_schema, &build_definitions(5)],
    );
    assert_eq!(format_changes(&changes), ["!argument `x.label` changed maxLength from `9` to `5`"]);

    let renamed_definitions =
        crate::parse_json(&build_definitions(9).to_string().replace("Label", "Text"));
    assert_eq!(
        format_changes(&compare_inputs(
            [&property_schema, &build_definitions(9)],
            [&property_schema, &renamed_definitions]
        )),
        [""; 0]
    );
}

#[test]
fn shared_or_cyclic_definitions_are_visited_once() {
    let build_definitions = |leaf_schema: &str| {
        let build_reference = |depth: u32| json!({"$ref": format!("#/$defs/D{depth}")});
        let build_definition = |index: u32| {
            (
                format!("D{index}"),
                json!({"type": "object", "properties": {"a": build_reference(index + 1), "b": build_reference(index + 1)}}),
            )
        };
        let mut all_definitions: Value = (0..60).map(build_definition).collect();
        all_definitions["D60"] = json!({"anyOf": [{"allOf": [build_reference(60), {"type": leaf_schema}]}, {"type": "null"}]});
        all_definitions
    };
    let property_schema = json!({"$ref": "#/$defs/D0"});
    let changes = compare_inputs(
        [&property_schema, &build_definitions("number")],
        [&property_schema, &build_definitions("integer")],
    );
    assert_eq!(changes.breaking.len(), 1, "{changes:?}");
}

#[test]
fn widening_an_output_schema_is_breaking() {
    let build_tool_spec = |property_schema: Value| {
        create_spec(Tool::new("t").output(wrap_in_object(&property_schema)), &Value::Null)
    };
    let old_spec = build_tool_spec(
        json!({"properties": {"a": {"enum": [1]}, "b": {}, "c": {"type": "number"}}, "required": ["a"]}),
    );
    let new_spec = build_tool_spec(
        json!({"properties": {"a": {"enum": [1, 2]}, "c": {"type": "integer"}, "d": {}}, "required": ["d"]}),
    );
    let expected = [
        "!output `x.a` is now optional",
        "!output `x.b` was removed",
        "!output `x.a` can now be `2`",
        "output `x.d` was added, and is required",
        "output `x.c` changed type from number to integer",
    ];
    assert_eq!(format_changes(&compare_specs(&old_spec, &new_spec)), expected);
}

#[test]
fn unlisted_tools_and_scopes_are_compared() {
    let build_tool_spec = |tool: Tool| create_spec(tool.unlisted(true), &Value::Null);
    let changes = compare_specs(
        &build_tool_spec(Tool::new("t").scope("read")),
        &build_tool_spec(Tool::new("t").scope("admin")),
    );
    assert_eq!(
        format_changes(&changes),
        ["!now requires the scope `admin`", "no longer requires the scope `read`"]
    );
}

fn create_random_schema(rng: &mut fastrand::Rng, depth: u32) -> Value {
    let mut create_subschema = || create_random_schema(&mut rng.fork(), depth.saturating_sub(1));
    let (first_subschema, second_subschema) =
        if depth == 0 { (json!({}), json!({})) } else { (create_subschema(), create_subschema()) };
    let limit = rng.u8(0..3);
    let candidate_schemas = [
        json!({"type": "string", "maxLength": limit}),
        json!({"type": ["string", "null"], "minLength": limit}),
        json!({"type": "integer", "minimum": limit}),
        json!({"type": "number", "exclusiveMaximum": limit}),
        json!({"enum": [limit, "a", null]}),
        json!({"const": "ab"}),
        json!({}),
        json!({"type": "array", "items": first_subschema, "maxItems": limit}),
        json!({"type": "object", "properties": {"a": first_subschema}, "required": &["a"][..usize::from(limit % 2)], "additionalProperties": false}),
        json!({"type": "object", "additionalProperties": first_subschema}),
        json!({"anyOf": [first_subschema, second_subschema]}),
        json!({"anyOf": [second_subschema, first_subschema]}),
        json!({"allOf": [first_subschema, second_subschema]}),
    ];
    candidate_schemas[rng.usize(..candidate_schemas.len())].clone()
}

/// Uses the validator as an oracle: a safe change must not reject a previously valid value.
#[test]
fn safe_changes_accept_all_previously_valid_values() {
    let scalars = [
        json!(null),
        json!(0),
        json!(1),
        json!(2),
        json!(1.5),
        json!(-1),
        json!(""),
        json!("a"),
        json!("ab"),
        json!(true),
        json!([]),
        json!({}),
    ];
    let wrap_value = |item: &Value| {
        [item.clone(), json!([item]), json!([item, item]), json!({"a": item}), json!({"b": item})]
    };
    let values: Vec<_> =
        scalars.iter().flat_map(wrap_value).flat_map(|item| wrap_value(&item)).collect();
    let (mut rng, mut safe_change_count) = (fastrand::Rng::with_seed(6), 0);
    for _ in 0..2_000 {
        // Half of the schema pairs differ in only one subschema, as is typical of real changes.
        let [first_schema, second_schema, third_schema] =
            [(); 3].map(|()| create_random_schema(&mut rng, 2));
        let [old_schema, new_schema] = match rng.u8(0..4) {
            0 => [
                json!({"anyOf": [first_schema, second_schema]}),
                json!({"anyOf": [third_schema, first_schema]}),
            ],
            1 => [
                json!({"allOf": [first_schema, second_schema]}),
                json!({"allOf": [first_schema, third_schema]}),
            ],
            _ => [first_schema, second_schema],
        };
        if !compare_inputs([&old_schema, &Value::Null], [&new_schema, &Value::Null])
            .breaking
            .is_empty()
        {
            continue;
        }
        safe_change_count += 1;
        let [old_validator, new_validator] =
            [&old_schema, &new_schema].map(|schema| jsonschema::validator_for(schema).unwrap());
        let rejected_value = values
            .iter()
            .find(|value| old_validator.is_valid(value) && !new_validator.is_valid(value));
        assert_eq!(rejected_value, None, "{old_schema} to {new_schema}");
    }
    assert!(
        safe_change_count > 300,
        "expected more than 300 non-breaking changes, found {safe_change_count}"
    );
}
