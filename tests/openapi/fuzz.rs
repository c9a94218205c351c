//! Mutated documents never crash the importer, and every imported tool is valid for clients.

use fastrand::Rng;
use mcpgen::runtime::manifest::Action;
use mcpgen::runtime::{Manifest, Tool};
use mcpgen::runtime::{SchemaContext, SchemaValidator, pattern::RegexCache};
use serde_json::{Value, json};

use crate::case;
use crate::support::{collect_pointers, run_fuzzer};

const KEYWORDS: &str = "$ref allOf oneOf anyOf items prefixItems properties additionalProperties required enum const type \
    schema content in name style explode default nullable readOnly discriminator pattern minimum maxLength format binary \
    array object string null path query header body formData deepObject matrix servers security parameters encoding \
    # #/paths #/components/schemas/Pet #/components/schemas/Shape { } {a} /{a}?b={c} 名 */* multipart/form-data";
const YAML_TOKENS: [&str; 16] = [
    "&a ", "*a", "<<: ", "? ", "- ", "\n", "\t", ": ", "{", "}", "[", "]", "\"", "!!str ", "---\n",
    "|\n",
];

fn mutate_document(document: &mut Value, rng: &mut Rng) {
    let mut pointers = Vec::new();
    collect_pointers(document, "", &mut pointers);
    let [target_pointer, source_pointer] = [(); 2].map(|()| rng.choice(&pointers).unwrap().clone());
    let keywords: Vec<_> = KEYWORDS.split(' ').collect();
    let [key, keyword] = [(); 2].map(|()| *rng.choice(&keywords).unwrap());
    let new_value = match rng.u8(..8) {
        0 | 1 => document.pointer(&source_pointer).unwrap().clone(),
        2 => json!({"$ref": format!("#{source_pointer}")}),
        3 => {
            json!([{"$ref": format!("#{source_pointer}")}, {"$ref": format!("#{target_pointer}")}])
        }
        4 | 5 => json!(keyword),
        _ => rng
            .choice([
                json!(null),
                json!(true),
                json!(-1),
                json!(0.5),
                json!(1e308),
                json!([]),
                json!({}),
                json!(""),
            ])
            .unwrap(),
    };
    match document.pointer_mut(&target_pointer).unwrap() {
        Value::Object(fields) if rng.u8(..4) > 0 => drop(fields.insert(key.to_owned(), new_value)),
        slot => *slot = new_value,
    }
}

fn generate_mutated_document(seeds: &[Value], rng: &mut Rng) -> String {
    let mut document = rng.choice(seeds).unwrap().clone();
    (0..rng.usize(1..12)).for_each(|_| mutate_document(&mut document, rng));
    if rng.u8(..4) > 0 {
        return document.to_string();
    }
    // The `---` prefix makes the importer parse the document as YAML.
    let mut text = format!("---\n{document:#}");
    for _ in 0..rng.usize(0..3) {
        let index = text.floor_char_boundary(rng.usize(..text.len()));
        let end_offset = text.floor_char_boundary(index + rng.usize(..3));
        text.replace_range(index..end_offset, rng.choice(YAML_TOKENS).unwrap());
    }
    text
}

fn check_tool(tool: &Tool, manifest: &Manifest) {
    let patterns = RegexCache::new();
    let context = SchemaContext { definitions: &manifest.definitions, matcher: Some(&patterns) };
    let is_valid_name = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "_-.".contains(character))
    };
    assert!(is_valid_name(&tool.name) && !tool.description.is_empty());
    for text in [Some(&tool.input.advertised), tool.input.enforced.as_ref()].into_iter().flatten() {
        jsonschema::draft202012::meta::validate(&serde_json::from_str(text).unwrap()).unwrap();
    }
    assert!(tool.input.properties().iter().all(|(name, ..)| is_valid_name(name)));
    let Some(Action::Operation(operation)) = tool.pipeline.action.as_deref() else {
        panic!("tool `{}` has no `operation` action", tool.name)
    };
    for value in [json!("x"), json!([1, {"a": null}]), json!({"a": [true]})] {
        let arguments: mcpgen::runtime::JsonObject =
            tool.input.properties().into_iter().map(|(name, ..)| (name, value.clone())).collect();
        if let Ok(request) = operation.build_request(&arguments) {
            assert!(!request.path.contains('{'), "{}", request.path);
        }
        let validation_error =
            SchemaValidator::new(&tool.input).check_arguments(arguments, context).err();
        assert!(validation_error.is_none_or(|error| error.get_outcome_label() == "bad_input"
            && !error.message.contains("exceeds the validation limit")));
    }
}

#[test]
fn mutated_documents_never_panic() {
    let cases = ["kinds"; 8].into_iter().chain(["cases"]).flat_map(case::load_cases);
    let seeds: Vec<_> = cases.map(|case| case.json["openapi"].clone()).collect();
    let project = crate::create_project("", "");
    let generate_document = |rng: &mut Rng| generate_mutated_document(&seeds, rng);
    let totals = run_fuzzer(400, generate_document, |text| {
        project.write("api.yaml", text);
        let report = crate::load_spec(&project);
        mcpgen::diagnostic::render_diagnostics(&report.diagnostics);
        let manifest = report.spec.map(|spec| spec.manifest).unwrap_or_default();
        manifest.tools.iter().for_each(|tool| check_tool(tool, &manifest));
        manifest.tools.len()
    });
    assert!(totals.accepted_count > totals.iteration_count / 2);
}
