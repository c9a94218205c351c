//! `mcpgen describe`.

use std::fmt::Write;
use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;

use super::{load::ProjectPaths, print_json, print_text};
use crate::runtime::protocol::listing;
use crate::runtime::response_type::{MAX_RETURNS_LENGTH, TypeResolver};
use crate::runtime::{Json, Manifest, Tool, find_closest_name};
use crate::spec::{LoadOptions, ResponseTypeMode};
use crate::typecheck;

const MAX_ARGUMENT_TYPE_LENGTH: usize = 400;

#[derive(clap::Args)]
pub struct Args {
    /// The name of a tool, or of an imported operation's tool
    tool: String,
    /// The project directory, or its spec file
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Print the tool's listing and `returns`, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run_describe(args: Args) -> anyhow::Result<ExitCode> {
    let response_types = ResponseTypeMode::All;
    let options =
        LoadOptions { response_types, includes_internal_tools: true, ..LoadOptions::default() };
    let manifest = ProjectPaths::find(&args.dir)?.load_spec_with_options(options)?.manifest;
    let tool = find_tool(&manifest, &args.tool)?;
    let resolver = TypeResolver::new(&manifest.response_types);
    let result = typecheck::analyze_tool(&resolver, tool).result;
    let return_type = resolver.format_typescript(&result, MAX_RETURNS_LENGTH);
    if args.json {
        let mut entry: Json = serde_json::from_str(&listing::serialize_tool(tool))?;
        entry["returns"] = return_type.into();
        print_json(&entry)?;
    } else {
        // Imported text is untrusted and may contain terminal escape sequences.
        let text = format_tool(tool, &resolver, &return_type);
        print_text(
            text.replace(|character: char| character.is_control() && character != '\n', " "),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn find_tool<'a>(manifest: &'a Manifest, name: &str) -> anyhow::Result<&'a Tool> {
    manifest.tools.iter().find(|tool| tool.name == name).with_context(|| {
        match find_closest_name(name, manifest.tools.iter().map(|tool| &*tool.name)) {
            Some(closest_name) => {
                format!("unknown tool `{name}`; did you mean `{closest_name}`?")
            }
            None => format!("unknown tool `{name}`; `mcpgen list` shows the tool names"),
        }
    })
}

fn format_tool(tool: &Tool, resolver: &TypeResolver<'_>, return_type: &str) -> String {
    let write_marker = if tool.is_read_only() { "" } else { "  [writes]" };
    let mut text = format!("{}{write_marker}\n", tool.name);
    if let Some(operation) = tool.as_operation() {
        let _ = writeln!(text, "  {} {}", operation.method, operation.path);
    }
    for line in tool.description.trim().lines() {
        let _ = writeln!(text, "{}", format!("  {line}").trim_end());
    }
    for (index, (name, schema, is_required)) in tool.input.properties().iter().enumerate() {
        text += if index == 0 { "\narguments:\n" } else { "" };
        let argument_type = resolver.parse_schema_text(&schema.to_string());
        let argument_type = resolver.format_typescript(&argument_type, MAX_ARGUMENT_TYPE_LENGTH);
        let _ = write!(text, "  {name}{}: {argument_type}", if *is_required { "" } else { "?" });
        if let Some(default_value) = schema.get("default") {
            let _ = write!(text, " = {default_value}");
        }
        if let Some(line) =
            schema["description"].as_str().and_then(|description| description.lines().next())
        {
            let _ = write!(text, "  // {line}");
        }
        text.push('\n');
    }
    format!("{text}\nreturns: {return_type}\n")
}
