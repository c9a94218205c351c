//! `mcpgen call`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde::de::IgnoredAny;
use serde_json::json;

use super::record::Recorder;
use super::runner::{Runner, extract_text};
use super::{
    load::ProjectPaths, print_json, print_text, to_exit_code, usage::exit_with_usage_error,
};
use crate::runtime::invoke::{
    InvokeErrorKind, InvokeRequest, InvokeResponse, Mode, SimulatedCaller, Target,
};
use crate::runtime::{Json, JsonObject, Manifest};

#[derive(clap::Args)]
pub struct Args {
    /// The name of a tool or prompt, or the URI of a resource
    tool: String,
    /// Arguments. Numbers, booleans, arrays and objects are written as JSON: limit=5 tags='["a"]'
    ///
    /// With NAME:=VALUE the value is parsed as JSON even if the argument accepts a string:
    /// note:=null
    #[arg(value_name = "NAME=VALUE", value_parser = parse_argument)]
    arguments: Vec<(String, Json)>,
    /// The project directory, or its spec file
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Print the first request, statement or command instead of running it
    #[arg(long)]
    dry_run: bool,
    /// Print each step, request and response, with timings, on stderr
    #[arg(long)]
    trace: bool,
    /// Append the call, with mocks of its responses, to the spec's `tests`
    #[arg(long, conflicts_with = "dry_run")]
    record: bool,
    /// Accept the tool's `confirm` prompt
    #[arg(long)]
    yes: bool,
    /// Call as this identity: {"id": "ada", "scopes": ["read"], "claims": {"team": "ops"}}
    #[arg(long, value_name = "JSON", value_parser = parse_caller)]
    caller: Option<SimulatedCaller>,
    /// Read variables that the environment leaves unset from this file
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Print the whole MCP result, as JSON
    #[arg(long)]
    json: bool,
}

fn parse_argument(argument: &str) -> Result<(String, Json), String> {
    let usage = "expected NAME=VALUE; to set the project directory, use --dir DIR";
    let (name, value) = argument.split_once('=').ok_or(usage)?;
    let Some(name) = name.strip_suffix(':') else { return Ok((name.to_owned(), value.into())) };
    let json = serde_json::from_slice(&crate::runtime::replace_lone_surrogates(value.as_bytes()))
        .map_err(|error| format!("the value of `{name}:=` must be JSON: {error}"))?;
    Ok((name.to_owned(), json))
}

fn parse_caller(json: &str) -> serde_json::Result<SimulatedCaller> {
    serde_json::from_str(json)
}

pub fn run_call(args: Args) -> anyhow::Result<ExitCode> {
    let mut arguments = JsonObject::new();
    for (name, value) in args.arguments {
        if arguments.insert(name.clone(), value).is_some() {
            exit_with_usage_error(&format!(
                r#"argument `{name}` is given twice; write a list as JSON, such as {name}='["a", "b"]'"#
            ));
        }
    }
    let project_paths = ProjectPaths::find(&args.dir)?;
    let spec = project_paths.load_with_internal_tools()?;
    let target = resolve_target(&spec.manifest, args.tool);
    let env_file = args.env_file;
    let mode = if args.dry_run {
        Mode::DryRun { env_file }
    } else {
        Mode::Live { env_file, confirmed: args.yes, record: args.record }
    };
    let recorder = args
        .record
        .then(|| Recorder::new(&project_paths, &spec.manifest, &target, args.caller.as_ref()))
        .transpose()?;
    let runner = Runner::new(&project_paths, spec)?;
    let response = runner.invoke_request(InvokeRequest {
        target,
        arguments,
        caller: args.caller,
        mode,
        trace: args.trace,
    })?;

    let has_failed = response.dry_run_effect.is_none() && response.result["isError"] == true;
    match (&response.dry_run_effect, args.json) {
        (Some(request), true) => print_json(&json!({"dryRun": request}))?,
        (Some(request), false) => print_text(format!("{}\n", request.trim_end()))?,
        (None, true) => print_json(&response.result)?,
        (None, false) if has_failed => print_failure(&response),
        (None, false) => print_result(&response.result)?,
    }
    if let Some(recorder) = recorder {
        recorder.record_test(&runner, response).context("the call was not recorded")?;
    }
    Ok(to_exit_code(!has_failed))
}

/// Prints `result`. Notices that follow a tool's JSON result go to stderr, so that stdout remains
/// valid JSON.
fn print_result(result: &Json) -> anyhow::Result<()> {
    let text = extract_text(result);
    let json = result["content"][0]["text"].as_str().filter(|block| {
        block.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(block).is_ok()
    });
    let (result_text, notices) = text.split_at(json.map_or(text.len(), str::len));
    print_text(format!("{}\n", result_text.trim_end_matches('\n')))?;
    if !notices.is_empty() {
        eprintln!("{}", notices.trim_start());
    }
    Ok(())
}

/// Prints the error in `response`. The message is written for a model, so a note explains how to
/// set variables in the CLI.
fn print_failure(response: &InvokeResponse) {
    eprintln!("error: {}", extract_text(&response.result));
    if response.error_kind == Some(InvokeErrorKind::UnsetVariable) {
        eprintln!(
            "note: `mcpgen call` reads variables from the environment, and from `--env-file .env`"
        );
    }
}

fn resolve_target(manifest: &Manifest, name: String) -> Target {
    if name.contains(':') {
        Target::Resource(name)
    } else if manifest.prompts.iter().any(|prompt| prompt.name == name)
        && manifest.tools.iter().all(|tool| tool.name != name)
    {
        Target::Prompt(name)
    } else {
        Target::Tool(name)
    }
}
