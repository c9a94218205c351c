//! Tests strings and identifiers that could make generated source invalid.

use mcpgen::runtime::Template;
use serde_json::{Map, Value, json};

use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains_all, create_cargo_command,
};

pub const EDGE_CASE_STRINGS: [&str; 42] = [
    "\"#",
    "\"##",
    "\"###",
    "\"####",
    "r#\"",
    "\\",
    "\\n",
    "\\u{41}",
    "\"",
    "'",
    "\r",
    "\r\n",
    "\n",
    "\n\n",
    "\n  ",
    "\t",
    "  ",
    "\0",
    "\x001",
    "\u{7f}",
    "\u{85}",
    "\u{a0}",
    "\u{200b}",
    "\u{202e}",
    "\u{2066}",
    "\u{2028}",
    "\u{feff}",
    "天气预报。",
    "👩‍👩‍👧",
    "e\u{301}",
    "*/",
    "/*",
    "//",
    "```",
    "`",
    "[link]",
    "<b>",
    "https://example.com/a_b",
    "- ",
    "1. ",
    "> ",
    "|",
];

/// Names that are valid for a tool, a prompt and an input.
pub const EDGE_CASE_NAMES: [&str; 22] = [
    "type",
    "fn",
    "self",
    "Self",
    "crate",
    "super",
    "gen",
    "async",
    "mod",
    "main",
    "all",
    "get-user",
    "get_user",
    "getUser",
    "get_user_2",
    "GET_USER",
    "x2",
    "x10",
    "con",
    "Option",
    "input",
    "json",
];

/// Serializes `spec` as JSON, and escapes the characters that YAML forbids in source text.
pub fn to_yaml(spec: &Value) -> String {
    let escape_char = |character: char| match character {
        '\u{7f}'..='\u{ffff}' => format!("\\u{:04x}", character as u32),
        _ => character.to_string(),
    };
    spec.to_string().chars().map(escape_char).collect()
}

/// Returns a string for each entry of `EDGE_CASE_STRINGS`, then two concatenations of all entries.
fn list_texts() -> Vec<String> {
    let single_texts = EDGE_CASE_STRINGS.iter().map(|text| format!("{text}a{text}"));
    single_texts.chain([EDGE_CASE_STRINGS.join(" and then "), EDGE_CASE_STRINGS.concat()]).collect()
}

fn create_edge_case_project() -> Project {
    let mut tools = Map::new();
    let names = EDGE_CASE_NAMES
        .iter()
        .map(|name| name.to_string())
        .chain((0..).map(|number| format!("tool_{number}")));
    for (name, text) in names.zip(list_texts()) {
        let input = json!({"unused": {"type": "string", "description": text, "default": text}});
        let value = json!({&text: Template::from_literal(&text).source});
        tools.insert(
            name,
            json!({"title": text, "description": text, "input": input, "value": value}),
        );
    }
    let fields =
        Map::from_iter(EDGE_CASE_NAMES.map(|name| {
            (name.to_owned(), json!({"type": "integer", "description": "`a` [b] <c>"}))
        }));
    let input = json!({
        "type": {"type": "array", "items": {"type": "string", "enum": list_texts()}},
        "self": {"type": "object", "properties": fields, "required": ["fn"]},
        "string": {"type": ["string", "null"]},
        "ratio": {"type": "number", "default": 0.5},
        "anything": {"description": "Any JSON", "optional": true},
    });
    tools.insert("match".into(), json!({"description": "Echoes.", "input": input, "rust": true}));
    tools.insert(
        "loop".into(),
        json!({"description": "- Is left as a stub.\n\n    fn code() {}", "rust": true}),
    );
    let all_texts = EDGE_CASE_STRINGS.concat();
    let project = Project::new(&to_yaml(&json!({
        "mcpgen": 1,
        "name": "tokio",
        "version": "1.0.0-rc.1+build",
        "description": all_texts,
        "instructions": all_texts,
        "env": {"UNUSED": {"description": all_texts, "optional": true}},
        "tools": tools,
        "resources": {"type": {"uri": "text://all", "description": all_texts, "text": all_texts}},
        "prompts": {"type": {"description": all_texts, "text": all_texts}},
    })));
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    let stub_source = project.read("src/handlers/match_.rs");
    let stub_prefix = &stub_source[..stub_source.find("pub async fn").unwrap()];
    let body = "pub async fn run(input: Input, _: Context) -> Result<Reply> {\n    Reply::json(&input)\n}\n";
    project.write("src/handlers/match_.rs", [stub_prefix, body].concat());
    project
}

#[test]
fn a_compiled_server_returns_edge_case_text_unchanged() {
    let project = create_edge_case_project();
    let mut client = Client::spawn(&mut project.create_server_command(ServerMode::Compiled));
    let all_texts = EDGE_CASE_STRINGS.concat();
    assert_eq!(client.initialize(json!({}))["instructions"], all_texts);
    for (tool, text) in client.list_tools().into_iter().zip(list_texts()) {
        let listed_texts = [
            &tool["title"],
            &tool["description"],
            &tool["inputSchema"]["properties"]["unused"]["default"],
        ];
        assert_eq!(listed_texts, [&json!(text); 3]);
        let result = client.call_tool(tool["name"].as_str().unwrap(), json!({}));
        assert_eq!(result["structuredContent"], json!({&text: text}));
    }
    assert_eq!(
        client.request_result("resources/read", json!({"uri": "text://all"}))["contents"][0]["text"],
        all_texts
    );
    assert_eq!(
        client.request_result("prompts/get", json!({"name": "type"}))["messages"][0]["content"]["text"],
        all_texts
    );

    let fields = Map::from_iter(
        EDGE_CASE_NAMES.iter().zip(0..).map(|(name, number)| (name.to_string(), json!(number))),
    );
    let mut arguments =
        json!({"type": list_texts(), "self": fields, "string": null, "anything": [1, {}]});
    let echo_result = client.call_tool("match", arguments.clone());
    arguments["ratio"] = json!(0.5);
    assert_eq!(echo_result["structuredContent"], arguments, "{echo_result}");
    assert_contains_all(&client.call_tool_err("loop", json!({})), &["not implemented", "loop_.rs"]);
    CommandOutput::from_command(
        project
            .create_server_command(ServerMode::Compiled)
            .arg("--env-file")
            .arg(project.resolve_path(".env.example")),
    )
    .assert_exit_code(0);
}

#[test]
#[ignore = "requires clippy and rustfmt"]
fn the_toolchain_reports_no_diagnostics_for_special_characters() {
    let project = create_edge_case_project();
    for command in [
        "fmt --check",
        "clippy --locked --all-targets -- -D warnings",
        "doc --locked --no-deps --lib",
        "test --locked --doc",
    ] {
        CommandOutput::from_command(
            create_cargo_command(project.root())
                .args(command.split(' '))
                .env("RUSTDOCFLAGS", "-D warnings"),
        )
        .assert_exit_code(0);
    }
}
