//! Emits the manifest's root, and its tools, resources and prompts.

use super::http::emit_http_source;
use super::listener::emit_listener;
use super::pipeline::{append_pipeline, emit_input, emit_limits, emit_schema};
use super::source::emit_source;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{
    Manifest, Message, Prompt, Resource, ResultFormat, Role, Tool, Variable,
};

/// Emits `manifest` without its tools, resources, prompts and definitions, which are emitted to
/// separate files.
pub fn emit_manifest_header(manifest: &Manifest) -> Expr<'_> {
    let Manifest {
        mcpgen_version: _,
        name,
        version,
        title,
        description,
        instructions,
        limits,
        variables,
        sources,
        source_conditions,
        listener,
        telemetry,
        tools: _,
        resources: _,
        prompts: _,
        definitions: _,
        response_types: _,
    } = manifest;
    Expr::call("Manifest::new", [name.into(), version.into()])
        .call_for_each("title", title)
        .call_for_each("description", description)
        .call_for_each("instructions", instructions)
        .call_for_each("limits", emit_limits(limits))
        .call_for_each("variable", variables.iter().map(emit_variable))
        .call_for_each_entry(
            "source",
            sources.iter().map(|(name, source)| (name, emit_source(source))),
        )
        .call_for_each_pair("allow_source", source_conditions)
        .call_for_each("listener", listener.as_ref().map(emit_listener))
        .call_for_each("telemetry", telemetry.as_ref().map(emit_http_source))
}

fn emit_variable(variable: &Variable) -> Expr<'_> {
    let Variable { name, description, default, typed, optional, secret } = variable;
    Expr::unary_call("Variable::new", name)
        .call_for_each("description", description)
        .call_for_each("defaults_to", default)
        .call_if_true("typed", *typed)
        .call_if_true("optional", *optional)
        .call_if_true("secret", *secret)
}

pub fn emit_tool(tool: &Tool) -> Expr<'_> {
    let Tool {
        name,
        title,
        description,
        input,
        output,
        read_only,
        destructive,
        idempotent,
        open_world,
        group,
        unlisted,
        internal,
        format,
        scopes,
        allow,
        confirm,
        pipeline,
    } = tool;
    let chain = Expr::unary_call("Tool::new", name)
        .call_for_each("title", title)
        .call_setter("description", description)
        .call_for_each("group", group)
        .call_for_each("input", emit_input(input))
        .call_for_each("output", output.as_ref().map(emit_schema))
        .call_for_each("read_only", *read_only)
        .call_for_each("destructive", *destructive)
        .call_for_each("idempotent", *idempotent)
        .call_for_each("open_world", *open_world)
        .call_if_true("unlisted", *unlisted)
        .call_if_true("internal", *internal)
        .call_for_each("scope", scopes)
        .call_for_each("allow", allow)
        .call_for_each("confirm", confirm);
    let chain = match format {
        ResultFormat::Json => chain,
        ResultFormat::Structured => chain.call_method("format_as_structured", Vec::new()),
        ResultFormat::Csv => chain.call_method("format_as_csv", Vec::new()),
    };
    append_pipeline(chain, pipeline)
}

pub fn emit_resource(resource: &Resource) -> Expr<'_> {
    let Resource { name, uri, title, description, mime_type, input, allow, watch_ms, pipeline } =
        resource;
    let chain = Expr::call("Resource::new", [name.into(), uri.into()])
        .call_for_each("title", title)
        .call_for_each("description", description)
        .call_for_each("mime_type", mime_type)
        .call_for_each("input", emit_input(input))
        .call_for_each("allow", allow)
        .call_for_each("watch_ms", *watch_ms);
    append_pipeline(chain, pipeline)
}

pub fn emit_prompt(prompt: &Prompt) -> Expr<'_> {
    let Prompt { name, title, description, input, allow, pipeline, messages } = prompt;
    let chain = Expr::unary_call("Prompt::new", name)
        .call_for_each("title", title)
        .call_for_each("description", description)
        .call_for_each("input", emit_input(input))
        .call_for_each("allow", allow);
    append_pipeline(chain, pipeline).call_for_each("message", messages.iter().map(emit_message))
}

fn emit_message(Message { role, uri, mime_type, pipeline }: &Message) -> Expr<'_> {
    let constructor = match role {
        Role::User => "Message::user",
        Role::Assistant => "Message::assistant",
    };
    let chain =
        Expr::call(constructor, []).call_for_each("uri", uri).call_for_each("mime_type", mime_type);
    append_pipeline(chain, pipeline)
}
