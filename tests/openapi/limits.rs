//! A document that exceeds a documented limit is rejected with an error that names the limit.

use serde_json::{Value, json};

use crate::support::assert_contains;
use crate::{create_project, format_diagnostics, load_spec};

fn expect_load_error(document: impl AsRef<[u8]>) -> String {
    let report = load_spec(&create_project(document, ""));
    assert!(report.spec.is_none());
    format_diagnostics(&report)
}

#[test]
fn deep_nesting_is_rejected() {
    let nested_arrays = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let chained_aliases: String =
        (1..200).map(|index| format!("a{index}: &a{index} [*a{}]\n", index - 1)).collect();
    for document in [
        format!("{{\"openapi\": {nested_arrays}}}"),
        format!("openapi: {nested_arrays}"),
        format!("a0: &a0 x\n{chained_aliases}"),
    ] {
        assert_contains(&expect_load_error(document), "nesting exceeds the limit of 127");
    }
}

#[test]
fn json_and_yaml_have_the_same_nesting_limit() {
    for (depth, is_accepted) in [(127, true), (128, false)] {
        let nested_arrays = "[".repeat(depth - 1) + &"]".repeat(depth - 1);
        for document in [
            format!(
                r#"{{"openapi": "3.0.0", "paths": {{"/a": {{"get": {{}}}}}}, "x-a": {nested_arrays}}}"#
            ),
            format!("openapi: 3.0.0\npaths: {{/a: {{get: {{}}}}}}\nx-a: {nested_arrays}"),
        ] {
            let report = load_spec(&create_project(&document, ""));
            assert_eq!(report.spec.is_some(), is_accepted, "{}", format_diagnostics(&report));
        }
    }
}

#[test]
fn exponential_alias_expansion_is_rejected() {
    let build_level = |index: usize| {
        format!("a{index}: &a{index} [{}]\n", vec![format!("*a{}", index - 1); 10].join(", "))
    };
    let document =
        format!("openapi: 3.0.0\na0: &a0 x\n{}", (1..30).map(build_level).collect::<String>());
    assert_contains(
        &expect_load_error(document),
        "alias expansion exceeds the limit of 4000000 values",
    );
}

#[test]
fn oversized_file_is_rejected_before_reading() {
    let project = create_project("", "");
    std::fs::File::create(project.resolve_path("api.yaml")).unwrap().set_len(300_000_000).unwrap();
    assert_contains(&format_diagnostics(&load_spec(&project)), "size limit of 256 MB");
}

#[test]
fn excessive_reference_expansion_is_rejected() {
    let paths: Value =
        (0..1_000).map(|index| (format!("/{index}"), json!({"$ref": "#/item"}))).collect();
    let server = json!({"url": format!("https://h.test/{}", "a".repeat(1_000))});
    for operation in [
        json!({"parameters": [{"name": "n".repeat(1_000_000), "in": "query"}]}),
        json!({"servers": vec![server; 100]}),
    ] {
        let document = json!({"openapi": "3.0.0", "paths": paths, "item": {"get": operation}});
        assert_contains(&expect_load_error(document.to_string()), "`$ref` expansion limit");
    }
}

#[test]
fn overlay_exceeding_size_limit_is_rejected() {
    let project = create_project(
        json!({"openapi": "3.0.0", "list": ["x".repeat(100_000)]}).to_string(),
        "    overlays: o.json\n",
    );
    let actions = vec![json!({"target": "$.list", "copy": "$.list"}); 60];
    project.write("o.json", json!({"overlay": "1.1.0", "actions": actions}).to_string());
    assert_contains(&format_diagnostics(&load_spec(&project)), "adds more than the limit of 16 MB");
}

#[test]
fn overlay_exceeding_nesting_limit_is_rejected() {
    let project = create_project("{openapi: 3.0.0, a: {a: {}}}", "    overlays: o.json\n");
    let build_action = |exponent| json!({"target": format!("$.a{}", ".a".repeat(1_usize << exponent)), "copy": "$.a"});
    let actions: Value = (0..18).map(build_action).collect();
    project.write("o.json", json!({"overlay": "1.1.0", "actions": actions}).to_string());
    assert_contains(
        &format_diagnostics(&load_spec(&project)),
        "exceeds the nesting limit of 127 levels",
    );
}

#[test]
fn document_too_large_for_overlays_is_rejected() {
    let document = format!(r#"{{"openapi": "3.0.0", "list": [{}0]}}"#, "0,".repeat(5_000_000));
    let project = create_project(document, "    overlays: o.json\n");
    project.write("o.json", r#"{"overlay": "1.1.0", "actions": []}"#);
    assert_contains(
        &format_diagnostics(&load_spec(&project)),
        "limit of 5000000 values for overlays",
    );
}

#[test]
fn long_schema_chain_skips_its_operation() {
    let build_reference = |index: usize| json!({"$ref": format!("#/definitions/S{index}")});
    let schemas: Value = (0..5_000)
        .map(|index| (format!("S{index}"), json!({"allOf": [build_reference(index + 1)]})))
        .collect();
    let operation = json!({"parameters": [{"in": "body", "schema": build_reference(0)}]});
    let document =
        json!({"swagger": "2.0", "paths": {"/a": {"post": operation}}, "definitions": schemas});
    assert_contains(
        &format_diagnostics(&load_spec(&create_project(document.to_string(), ""))),
        "skipped POST /a: a schema merges more than",
    );
}
