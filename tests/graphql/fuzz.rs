//! Mutated schemas and operations never crash the importer, and every imported tool is valid.

use std::fmt;

use apollo_compiler::{ExecutableDocument, Schema};
use fastrand::Rng;
use mcpgen::runtime::{JsonObject, Manifest, SchemaContext, SchemaValidator, Tool};
use regex::Regex;
use serde_json::json;

use crate::command::build_introspection;
use crate::documents::{FRAGMENTS, QUERIES};
use crate::support::{assert_contains, run_fuzzer};
use crate::{SCHEMA, create_project, get_operation, load_report};

const TOKENS: [&str; 20] = [
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "!",
    "$",
    "...",
    "\"",
    "\"\"\"",
    "#",
    "\r",
    "名",
    "@oneOf",
    "@deprecated",
    "extend ",
    "= null",
    "__typename",
    "\\u{0}",
];

struct FuzzDocuments {
    schema: String,
    /// The operation definitions. Empty if the tools are derived from the schema's root fields.
    queries: String,
}

impl fmt::Display for FuzzDocuments {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}", self.schema, self.queries)
    }
}

/// Mutates `seed`. Most mutations replace one identifier with another, which keeps the syntax
/// valid.
fn mutate_text(seed: &str, name_pattern: &Regex, rng: &mut Rng) -> String {
    let mut text = seed.to_owned();
    for _ in 0..rng.usize(1..5) {
        let names =
            Vec::from_iter(name_pattern.find_iter(&text).map(|name_match| name_match.range()));
        let target_range = rng.choice(&names).unwrap().clone();
        let is_type_name = |start_offset: usize| text.as_bytes()[start_offset].is_ascii_uppercase();
        let similar_names = Vec::from_iter(
            names
                .iter()
                .filter(|name| is_type_name(name.start) == is_type_name(target_range.start)),
        );
        let name = &text[(*rng.choice(similar_names).unwrap()).clone()];
        let replacement = match rng.u8(..12) {
            0 => rng.choice(TOKENS).unwrap().to_owned(),
            1 => format!("[{name}!]"),
            _ => name.to_owned(),
        };
        text.replace_range(target_range, &replacement);
    }
    text
}

fn check_tool(tool: &Tool, manifest: &Manifest, schema: &str) {
    assert!(!tool.description.is_empty() && !tool.input.advertised.contains("\"$ref\""));
    for text in
        [&tool.input.advertised, tool.input.effective(), tool.pipeline.returns.as_ref().unwrap()]
    {
        jsonschema::draft202012::meta::validate(&serde_json::from_str(text).unwrap()).unwrap();
    }
    let context = SchemaContext { definitions: &manifest.definitions, matcher: None };
    let arguments: JsonObject = tool
        .input
        .properties()
        .into_iter()
        .map(|(name, ..)| (name, json!({"and": [{}]})))
        .collect();
    let error = SchemaValidator::new(&tool.input).check_arguments(arguments, context).err();
    assert!(error.is_none_or(|error| !error.message.contains("does not resolve")));
    if let Ok(schema) =
        Schema::parse_and_validate(format!("{schema}\ndirective @oneOf on INPUT_OBJECT"), "schema")
    {
        ExecutableDocument::parse_and_validate(
            &schema,
            &*get_operation(tool).document,
            "operation",
        )
        .unwrap();
    }
}

#[test]
fn mutated_documents_never_panic() {
    let name_pattern = Regex::new("[A-Za-z_]+").unwrap();
    let projects = [create_project("", ""), create_project("operations: queries.graphql", "")];
    let (introspection, operations) =
        (build_introspection("count").to_string(), [QUERIES, FRAGMENTS].concat());
    let generate_documents = |rng: &mut Rng| {
        let variant = rng.u8(..5);
        let mut mutate_seed = |seed| mutate_text(seed, &name_pattern, rng);
        let (schema, queries) = match variant {
            0 | 1 => (mutate_seed(SCHEMA), String::new()),
            2 => (mutate_seed(&introspection), String::new()),
            3 => (mutate_seed(SCHEMA), operations.clone()),
            _ => (SCHEMA.to_owned(), mutate_seed(&operations)),
        };
        FuzzDocuments { schema, queries }
    };
    let totals = run_fuzzer(300, generate_documents, |FuzzDocuments { schema, queries }| {
        let project = &projects[usize::from(!queries.is_empty())];
        project.write("schema.graphql", schema);
        project.write("queries.graphql", queries);
        let report = load_report(project);
        mcpgen::diagnostic::render_diagnostics(&report.diagnostics);
        let manifest = report.spec.map(|spec| spec.manifest).unwrap_or_default();
        manifest.tools.iter().for_each(|tool| check_tool(tool, &manifest, schema));
        manifest.tools.len()
    });
    assert!(totals.accepted_count > totals.iteration_count / 4);
}

#[test]
#[ignore = "slow: runs for a minute in a debug build"]
fn exponential_fragments_exceed_the_expansion_limit() {
    let project = create_project("operations: queries.graphql", "");
    project.write("schema.graphql", "type Query { next: Query, value: Int }");
    let fragments: String = (1..30)
        .map(|next_index| {
            format!(
                "fragment F{} on Query {{ a: next {{ ...F{next_index} }} b: next {{ ...F{next_index} }} }}\n",
                next_index - 1
            )
        })
        .collect();
    project.write(
        "queries.graphql",
        format!("query A {{ ...F0 }} {fragments} fragment F29 on Query {{ value }}"),
    );
    // Only a command that needs the response type expands the fragments.
    project.run_mcpgen(&["validate"]).assert_exit_code(0);
    assert_contains(
        &project.run_mcpgen(&["describe", "a"]).assert_exit_code(1).stderr,
        "expansion limit",
    );
}
