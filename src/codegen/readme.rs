//! Renders the generated crate's README and `.env.example`.

use anyhow::Result;
use serde_json::json;

use super::rust::extract_summary;
use super::{
    CodegenInput, GeneratedFile, GeneratedFiles, packaging, render_template,
    text_format::collapse_whitespace,
};
use crate::runtime::{CowStr, Json, Variable};

pub fn render_readme(input: CodegenInput<'_>, files: &mut GeneratedFiles) -> Result<()> {
    let manifest = input.manifest;
    let summarize_text =
        |text: &Option<CowStr>| extract_summary(text.as_deref().unwrap_or_default());
    let variables: Vec<_> = manifest.variables.iter().map(variable_to_json).collect();
    let env = render_template(
        "env.example.j2",
        json!({"header": input.format_header(), "variables": variables}),
    )?;
    files.insert(".env.example".into(), GeneratedFile::new(env));

    let listed_tools = manifest.tools.iter().filter(|tool| !tool.unlisted);
    let tools: Vec<_> = listed_tools
        .map(|tool| json!({"name": tool.name, "description": extract_summary(&tool.description), "is_read_only": tool.is_read_only()}))
        .collect();
    let resources = manifest.resources.iter().map(
        |resource| json!({"uri": resource.uri, "description": summarize_text(&resource.description)}),
    );
    let prompts = manifest.prompts.iter().map(
        |prompt| json!({"name": prompt.name, "description": summarize_text(&prompt.description)}),
    );
    let context = json!({
        "header": input.format_header(),
        "name": manifest.name,
        "title": manifest.title.as_ref().unwrap_or(&manifest.name),
        "description": manifest.description.as_deref().unwrap_or("An MCP server."),
        "unlisted": manifest.client_tools().count() - tools.len(),
        "tools": tools,
        "resources": Vec::from_iter(resources),
        "prompts": Vec::from_iter(prompts),
        "variables": variables,
        "has_handlers": manifest.has_handlers(),
        "has_login": manifest.list_logins().next().is_some(),
        "listens": manifest.listener.is_some(),
        "register": packaging::render_registration_text(input)?.trim(),
    });
    files.insert("README.md".into(), GeneratedFile::new(render_template("README.md.j2", context)?));
    Ok(())
}

fn variable_to_json(variable: &Variable) -> Json {
    json!({
        "name": variable.name,
        "description": collapse_whitespace(variable.description.as_deref().unwrap_or_default()),
        "default": collapse_whitespace(variable.default.as_deref().unwrap_or_default()),
        "is_required": variable.is_required(),
        "is_secret": variable.secret,
    })
}
