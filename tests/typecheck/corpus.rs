//! Generates expressions from real OpenAPI documents, which are parsed without the importer, and
//! validates the expressions.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::{fs, path::Path};

use mcpgen::spec::{self, LoadOptions, ResponseTypeMode};
use serde_json::{Value, json};

use crate::support::Project;

const MAX_PATH_FIELDS: usize = 4;
const MAX_SCHEMA_DEPTH: usize = 12;

#[derive(Clone)]
enum PathSegment {
    Field(String),
    Element,
}

/// Appends `schema` and every subschema that `schema` references or combines.
fn collect_subschemas<'a>(
    document: &'a Value,
    schema: &'a Value,
    depth: usize,
    subschemas: &mut Vec<&'a Value>,
) {
    if depth > MAX_SCHEMA_DEPTH
        || subschemas.iter().any(|subschema| std::ptr::eq(*subschema, schema))
    {
        return;
    }
    subschemas.push(schema);
    let members = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
    for member in members.flatten().chain(follow_reference(document, schema)) {
        collect_subschemas(document, member, depth + 1, subschemas);
    }
}

fn follow_reference<'a>(document: &'a Value, node: &Value) -> Option<&'a Value> {
    document.pointer(node["$ref"].as_str()?.strip_prefix('#')?)
}

/// Returns a random path that ends in a field, and the same path with one field misspelled.
fn generate_paths(
    document: &Value,
    root: &Value,
    rng: &mut fastrand::Rng,
) -> Option<[Vec<PathSegment>; 2]> {
    let (mut schema, mut path, mut misspellings) = (root, Vec::new(), Vec::new());
    while misspellings.len() < MAX_PATH_FIELDS && path.len() < MAX_SCHEMA_DEPTH {
        let mut subschemas = Vec::new();
        collect_subschemas(document, schema, 0, &mut subschemas);
        let properties =
            subschemas.iter().filter_map(|subschema| subschema["properties"].as_object());
        let fields: BTreeMap<_, _> = properties.flatten().collect();
        if let Some((name, field)) = rng.choice(&fields) {
            let mut characters: Vec<_> = name.chars().collect();
            characters.insert(rng.usize(..=characters.len()), 'q');
            misspellings.push((path.len(), String::from_iter(characters)));
            path.push(PathSegment::Field((*name).clone()));
            schema = field;
        } else if let Some(items) = subschemas.iter().find_map(|subschema| subschema.get("items")) {
            path.push(PathSegment::Element);
            schema = items;
        } else {
            break;
        }
    }
    path.truncate(misspellings.last()?.0 + 1);
    let (mut misspelled_path, (index, name)) = (path.clone(), rng.choice(misspellings)?);
    misspelled_path[index] = PathSegment::Field(name);
    Some([path, misspelled_path])
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|character: char| character.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

fn format_select_expression(path: &[PathSegment], syntax_variant: usize) -> String {
    let mut select_expression = "@".to_owned();
    for (index, segment) in path.iter().enumerate() {
        match segment {
            PathSegment::Element => select_expression += ["[]", "[0]", "[*]"][syntax_variant % 3],
            PathSegment::Field(name) => {
                let field =
                    if is_identifier(name) { name.clone() } else { json!(name).to_string() };
                let is_multiselect_hash =
                    index + 1 == path.len() && syntax_variant.is_multiple_of(2);
                select_expression += &if is_multiselect_hash {
                    format!(".{{value: {field}}}")
                } else {
                    format!(".{field}")
                };
            }
        }
    }
    select_expression
}

fn format_template(path: &[PathSegment], syntax_variant: usize) -> String {
    let (mut opening_delimiter, mut closing_delimiter, mut value) =
        (String::new(), String::new(), "result".to_owned());
    for (index, segment) in path.iter().enumerate() {
        match (segment, syntax_variant % 3) {
            (PathSegment::Field(name), _) if is_identifier(name) => {
                write!(value, ".{name}").unwrap()
            }
            (PathSegment::Field(name), _) => write!(value, "[{}]", json!(name)).unwrap(),
            (PathSegment::Element, 0) => value += "[0]",
            (PathSegment::Element, 1) => value = format!("({value} | first)"),
            (PathSegment::Element, _) => {
                write!(opening_delimiter, "{{% for element{index} in {value} %}}").unwrap();
                closing_delimiter += "{% endfor %}";
                value = format!("element{index}");
            }
        }
    }
    format!("{opening_delimiter}{{{{ {value} }}}}{closing_delimiter}")
}

/// Returns the route and schema of each operation whose first success response is typed JSON.
fn list_typed_operations(document: &Value) -> Vec<(String, &Value)> {
    let find_schema = |operation| {
        let responses = Value::get(operation, "responses")?.as_object()?;
        let (_, response) = responses.iter().find(|(status, _)| status.starts_with('2'))?;
        let response = follow_reference(document, response).unwrap_or(response);
        let Some(content) = response["content"].as_object() else { return response.get("schema") };
        let find_json_media =
            || content.iter().find(|(name, _)| name.contains("json") || *name == "*/*");
        content.get("application/json").or_else(|| Some(find_json_media()?.1))?.get("schema")
    };
    let mut operations = Vec::new();
    for (path, item) in document["paths"].as_object().into_iter().flatten() {
        for (method, operation) in item.as_object().into_iter().flatten() {
            let route = format!("{} {path}", method.to_uppercase());
            operations.extend(find_schema(operation).map(|schema| (route, schema)));
        }
    }
    operations
}

/// Returns the total number of warnings, and the type checker's reported messages.
fn validate_tools(document_path: &Path, tools: &str) -> (usize, Vec<String>) {
    let source = json!({"openapi": document_path, "expose": "none"});
    let project =
        Project::new(&format!("mcpgen: 1\nname: case\nsources:\n  api: {source}\ntools:\n{tools}"));
    let options =
        LoadOptions { response_types: ResponseTypeMode::StaticCheck, ..LoadOptions::default() };
    let report = spec::load_spec(&project.resolve_path("mcpgen.yaml"), &options);
    let messages: Vec<_> =
        report.diagnostics.into_iter().map(|diagnostic| diagnostic.message).collect();
    assert!(report.spec.is_some(), "{document_path:?}: {messages:#?}");
    let parse_total = |summary: &String| {
        summary.strip_circumfix("only the first 200 of ", " warnings are shown")?.parse().ok()
    };
    let warning_count = messages.last().and_then(parse_total).unwrap_or(messages.len());
    (
        warning_count,
        messages.into_iter().filter(|message| message.starts_with("in `case_")).collect(),
    )
}

fn read_document(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap();
    let options = serde_saphyr::options! { budget: None, strict_booleans: true };
    serde_json::from_str(&text)
        .or_else(|_| serde_saphyr::from_str_with_options(&text, options))
        .unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

#[test]
#[ignore = "requires OPENAPI_CORPUS, a directory of OpenAPI documents listed in its index.tsv"]
fn corpus_expressions_warn_only_when_misspelled() {
    let corpus_directory =
        fs::canonicalize(std::env::var_os("OPENAPI_CORPUS").expect("OPENAPI_CORPUS is set"))
            .unwrap();
    let (mut case_count, mut detected_count, mut false_positives) = (0, 0, Vec::new());
    let mut rng = fastrand::Rng::with_seed(13);
    for line in fs::read_to_string(corpus_directory.join("index.tsv")).unwrap().lines().skip(1) {
        let file = line.split('\t').next().unwrap();
        let document = read_document(&corpus_directory.join(file));
        let (mut tools, mut expression_count) = ([String::new(), String::new()], 0);
        for (route, schema) in list_typed_operations(&document) {
            let formatters = [
                ("select", format_select_expression as fn(&[PathSegment], usize) -> String),
                ("text", format_template),
            ];
            for (key, format_expression) in formatters {
                let Some(paths) = generate_paths(&document, schema, &mut rng) else { continue };
                let syntax_variant = rng.usize(..6);
                for (tools, path) in tools.iter_mut().zip(paths) {
                    let tool =
                        json!({"operation": route, key: format_expression(&path, syntax_variant)});
                    writeln!(tools, "  case_{expression_count}: {tool}").unwrap();
                }
                expression_count += 1;
            }
        }
        if expression_count == 0 {
            continue;
        }
        // Each expression reads its misspelled field once, so it adds at most one warning.
        let [(baseline_count, warnings), (total_count, _)] =
            tools.map(|tools| validate_tools(&corpus_directory.join(file), &tools));
        assert!(
            baseline_count <= 200,
            "{file} has {baseline_count} baseline warnings; expected at most 200"
        );
        println!(
            "{file}: {} false positives, {} of {expression_count} misspelled fields detected",
            warnings.len(),
            total_count - baseline_count
        );
        false_positives.extend(warnings.into_iter().map(|warning| format!("{file}: {warning}")));
        case_count += expression_count;
        detected_count += total_count - baseline_count;
    }
    println!(
        "{} false positives, {detected_count} of {case_count} misspelled fields detected",
        false_positives.len()
    );
    assert_eq!(false_positives, [""; 0]);
    assert!(case_count > 0 && detected_count * 100 >= case_count * 95);
}
