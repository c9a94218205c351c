//! `mcpgen list`.

use std::fmt::Write;
use std::process::ExitCode;

use serde_json::json;

use super::{load::ProjectArg, print_json, print_text};
use crate::codegen::text_format::format_argument_list;
use crate::runtime::invoke::matches_wildcard;
use crate::runtime::launch;
use crate::runtime::manifest::Schema;
use crate::runtime::protocol::listing;
use crate::runtime::{Env, Json, Manifest, ServerState, Tool};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// List only entries whose name, description, route or tag contains each of these words
    ///
    /// Only the first line of a tool's description is searched. `*` matches any text. The
    /// operations of a source with `expose: none` are searched too.
    #[arg(long, value_name = "WORDS")]
    filter: Option<String>,
    /// Print the listings that clients receive, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run_list(args: Args) -> anyhow::Result<ExitCode> {
    let mut manifest = args.project.find_paths()?.load_with_internal_tools()?.manifest;
    match &args.filter {
        Some(filter) => apply_filter(&mut manifest, filter),
        None => manifest.tools.retain(|tool| !tool.internal),
    }
    let server = launch::create_state(manifest, launch::NO_HANDLERS, Env::default())?;
    if args.json {
        print_json(&listing_to_json(&server)?)?;
    } else {
        let text = format_listing(&server);
        if let (true, Some(filter)) = (text.is_empty(), &args.filter) {
            eprintln!("Nothing matches `{filter}`.");
        }
        print_text(text)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn apply_filter(manifest: &mut Manifest, filter: &str) {
    let patterns =
        Vec::from_iter(filter.split_whitespace().map(|word| format!("*{}*", word.to_lowercase())));
    let is_match = |fields: &[Option<&str>]| {
        let text = Vec::from_iter(fields.iter().flatten().copied()).join(" ").to_lowercase();
        patterns.iter().all(|pattern| matches_wildcard(pattern, &text))
    };
    manifest.tools.retain(|tool| {
        let route =
            tool.as_operation().map(|operation| format!("{} {}", operation.method, operation.path));
        let summary = tool.description.trim().lines().next();
        is_match(&[Some(&tool.name), summary, route.as_deref(), tool.group.as_deref()])
    });
    manifest.resources.retain(|resource| {
        is_match(&[Some(&resource.name), Some(&resource.uri), resource.description.as_deref()])
    });
    manifest
        .prompts
        .retain(|prompt| is_match(&[Some(&prompt.name), prompt.description.as_deref()]));
}

/// Partitions the tools of `server` into listed, searchable and internal tools.
fn partition_tools(server: &ServerState) -> [Vec<&Tool>; 3] {
    let (searchable_tools, listed_tools) = server.iter_tools().partition(|tool| tool.unlisted);
    [
        listed_tools,
        searchable_tools,
        server.manifest.tools.iter().filter(|tool| tool.internal).collect(),
    ]
}

fn listing_to_json(server: &ServerState) -> serde_json::Result<Json> {
    let [listed_tools, searchable_tools, internal_tools] = partition_tools(server).map(|tools| {
        let tools =
            tools.into_iter().map(|tool| serde_json::from_str(&listing::serialize_tool(tool)));
        tools.collect::<Result<Vec<Json>, _>>()
    });
    let mut json = json!({
        "tools": listed_tools?,
        "searchableTools": searchable_tools?,
        "resources": listing::list_fixed_resources(server.iter_resources()),
        "resourceTemplates": listing::list_resource_templates(server.iter_resources()),
        "prompts": listing::list_prompts(server.iter_prompts()),
    });
    let internal_tools = internal_tools?;
    if !internal_tools.is_empty() {
        json["internalTools"] = internal_tools.into();
    }
    Ok(json)
}

fn format_listing(server: &ServerState) -> String {
    let [listed_tools, searchable_tools, internal_tools] = partition_tools(server).map(|tools| {
        let entries = tools.into_iter().map(|tool| {
            let write_marker = if tool.is_read_only() { "" } else { "  [writes]" };
            (
                format!("{}{write_marker}", format_signature(&tool.name, &tool.input)),
                &*tool.description,
            )
        });
        entries.collect::<Vec<_>>()
    });
    let resources = server.manifest.resources.iter().map(|resource| {
        (resource.uri.to_string(), resource.description.as_deref().unwrap_or_default())
    });
    let prompts = server.manifest.prompts.iter().map(|prompt| {
        (
            format_signature(&prompt.name, &prompt.input),
            prompt.description.as_deref().unwrap_or_default(),
        )
    });
    let sections = [
        ("Tools", listed_tools),
        ("Tools found through search_tools", searchable_tools),
        ("Operations available to steps and handlers", internal_tools),
        ("Resources", resources.collect()),
        ("Prompts", prompts.collect()),
    ];

    let mut text = String::new();
    for (heading, entries) in sections.iter().filter(|(_, entries)| !entries.is_empty()) {
        let _ = writeln!(
            text,
            "{}{heading} ({})",
            if text.is_empty() { "" } else { "\n" },
            entries.len()
        );
        for (signature, description) in entries {
            let _ = writeln!(text, "  {signature}");
            if let Some(line) = description.trim().lines().next() {
                // Imported descriptions are untrusted and may contain terminal escape sequences.
                let _ = writeln!(text, "      {}", line.replace(char::is_control, " "));
            }
        }
    }
    text
}

fn format_signature(name: &str, input: &Schema) -> String {
    format!("{name}({})", format_argument_list(input))
}
