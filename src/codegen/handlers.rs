//! Renders `src/handlers` and `src/inputs`: for each `rust: true`, a stub and its input types.

use anyhow::{Result, ensure};
use serde_json::json;

use super::input_types::InputTypes;
use super::rust::{IdentifierScope, extract_summary, format_doc_comment, format_string_literal};
use super::{CodegenInput, FileOwner, GeneratedFile, GeneratedFiles, render_template};
use crate::runtime::manifest::{Action, Handler, Manifest, Pipeline, Schema};

/// A handler, with the description and input of the tool, resource or prompt that contains it.
struct HandlerSignature<'a> {
    name: &'a str,
    description: &'a str,
    input: &'a Schema,
}

fn list_handlers(manifest: &Manifest) -> Vec<HandlerSignature<'_>> {
    fn find_handlers<'a>(
        pipeline: &'a Pipeline,
        description: Option<&'a str>,
        input: &'a Schema,
    ) -> impl Iterator<Item = HandlerSignature<'a>> {
        let description = description.unwrap_or_default();
        pipeline.actions().filter_map(move |action| match action {
            Action::Handler(Handler { name }) => {
                Some(HandlerSignature { name, description, input })
            }
            _ => None,
        })
    }
    let mut handlers = Vec::new();
    for tool in &manifest.tools {
        handlers.extend(find_handlers(&tool.pipeline, Some(&tool.description), &tool.input));
    }
    for resource in &manifest.resources {
        let description = resource.description.as_deref();
        handlers.extend(find_handlers(&resource.pipeline, description, &resource.input));
    }
    for prompt in &manifest.prompts {
        for pipeline in prompt.pipelines() {
            handlers.extend(find_handlers(pipeline, prompt.description.as_deref(), &prompt.input));
        }
    }
    handlers
}

/// Derives the module name only from `handler_name`, so that an existing handler file is never
/// reassigned to another tool.
fn derive_module_name(handler_name: &str) -> String {
    IdentifierScope::with_reserved(["handlers", "inputs"])
        .allocate_module_name(handler_name, "handler")
}

pub fn render_handlers(input: CodegenInput<'_>, files: &mut GeneratedFiles) -> Result<()> {
    let (header, mut modules) = (input.format_header(), Vec::new());
    for handler in list_handlers(input.manifest) {
        let module = derive_module_name(handler.name);
        let stub_path = format!("src/handlers/{module}.rs");
        ensure!(
            !files.contains_key(&stub_path),
            "two Rust handlers map to the same file, {stub_path}\nRename `{}` or the other handler.",
            handler.name
        );
        let input_types = InputTypes::from_schema(handler.input)?;
        let context = json!({
            "header": header,
            "module": module,
            "doc": format_doc_comment("///", &extract_summary(handler.description)),
            "imports": input_types.imports,
            "items": input_types.items,
        });
        let stub = GeneratedFile::new(render_template("handler.rs.j2", context.clone())?);
        files.insert(stub_path, stub.owned_by(FileOwner::User));
        let input_file = GeneratedFile::new(render_template("input.rs.j2", context)?);
        files.insert(format!("src/inputs/{module}.rs"), input_file);
        modules.push((module, format_string_literal(handler.name)));
    }
    if modules.is_empty() {
        return Ok(());
    }
    modules.sort_unstable();
    let context = json!({"header": header, "modules": modules});
    for directory in ["handlers", "inputs"] {
        let index = render_template(&format!("{directory}_mod.rs.j2"), context.clone())?;
        files.insert(format!("src/{directory}/mod.rs"), GeneratedFile::new(index));
    }
    Ok(())
}
