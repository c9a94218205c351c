//! Renders the crate's own source: `server()`, and a function for each tool, resource and prompt.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::rust::{
    EmbeddedFiles, Expr, IdentifierScope, SourceFile, extract_summary, format_doc_comment,
};
use super::{CodegenInput, GeneratedFile, GeneratedFiles, cargo, emit, render_template};
use crate::files::hash_contents;
use crate::runtime::manifest::{CowStr, JsonText, Tool};

/// Above this tool count, each tool group has a separate file and schemas are not indented.
pub const LARGE_SERVER_TOOL_COUNT: usize = 50;

/// The builder function for a tool, resource or prompt.
struct GeneratedFunction<'a> {
    name: &'a str,
    description: Option<&'a CowStr>,
    body: Expr<'a>,
}

struct LibraryWriter<'a, 'f> {
    input: CodegenInput<'a>,
    files: &'f mut GeneratedFiles,
    embedded_files: EmbeddedFiles<'a>,
    /// The generated modules that `lib.rs` declares.
    module_names: Vec<&'static str>,
    is_large: bool,
}

/// Renders the library into `files`, and returns the manifest hash. The hash covers the source and
/// embedded files that build the manifest, so that a checkout's line endings do not affect it.
pub fn render_library(input: CodegenInput<'_>, files: &mut GeneratedFiles) -> String {
    let (manifest, mut library_files) = (input.manifest, GeneratedFiles::new());
    let mut writer = LibraryWriter {
        input,
        files: &mut library_files,
        embedded_files: EmbeddedFiles::default(),
        module_names: Vec::new(),
        is_large: manifest.tools.len() > LARGE_SERVER_TOOL_COUNT,
    };
    let resources = manifest.resources.iter().map(|resource| GeneratedFunction {
        name: &resource.name,
        description: resource.description.as_ref().or(resource.title.as_ref()),
        body: emit::emit_resource(resource),
    });
    let prompts = manifest.prompts.iter().map(|prompt| GeneratedFunction {
        name: &prompt.name,
        description: prompt.description.as_ref().or(prompt.title.as_ref()),
        body: emit::emit_prompt(prompt),
    });
    let body = emit::emit_manifest_header(manifest)
        .call_for_each("definitions", writer.write_definitions())
        .call_for_each("response_types", writer.write_response_types())
        .call_for_each("tools", writer.write_tools())
        .call_for_each(
            "resources",
            writer.write_module("resources", "Resource", resources.collect()),
        )
        .call_for_each("prompts", writer.write_module("prompts", "Prompt", prompts.collect()));
    writer.write_crate_root(body);
    let file_hashes: String =
        library_files.values().map(|file| hash_contents(&file.contents)).collect();
    files.append(&mut library_files);
    hash_contents(format!("{} {file_hashes}", env!("CARGO_PKG_VERSION")).as_bytes())
}

pub fn render_main(
    input: CodegenInput<'_>,
    manifest_hash: &str,
    files: &mut GeneratedFiles,
) -> Result<()> {
    let context = json!({
        "header": input.format_header(),
        "library": cargo::derive_library_name(&input.manifest.name),
        "has_handlers": input.manifest.has_handlers(),
        "manifest_hash": manifest_hash,
    });
    files.insert("src/main.rs".into(), GeneratedFile::new(render_template("main.rs.j2", context)?));
    Ok(())
}

fn create_tool_function(tool: &Tool) -> GeneratedFunction<'_> {
    let description = (!tool.description.is_empty()).then_some(&tool.description);
    let description = description.or(tool.title.as_ref());
    GeneratedFunction { name: &tool.name, description, body: emit::emit_tool(tool) }
}

impl<'a> LibraryWriter<'a, '_> {
    fn format_header(&self, doc_comment: &str) -> String {
        format!("// {}\n\n{}", self.input.format_header(), format_doc_comment("//!", doc_comment))
    }

    /// Writes `src/PATH.rs`, and returns the Rust names of its functions.
    fn write_functions(
        &mut self,
        path: &str,
        doc_comment: &str,
        return_type: &'static str,
        functions: Vec<GeneratedFunction<'a>>,
    ) -> Vec<String> {
        let (header, depth) = (self.format_header(doc_comment), path.matches('/').count());
        let mut file = SourceFile::new(&mut self.embedded_files, depth, !self.is_large);
        let (mut scope, mut names) = (IdentifierScope::default(), Vec::new());
        for GeneratedFunction { name, description, body } in functions {
            let name = scope.allocate_snake_case(name, &return_type.to_lowercase());
            let doc_comment = extract_summary(description.map_or("", |text| text));
            file.add_function(&doc_comment, &name, return_type, body);
            names.push(name);
        }
        self.files.insert(format!("src/{path}.rs"), GeneratedFile::new(file.into_text(&header)));
        names
    }

    /// Writes `src/MODULE.rs` unless it would be empty, and returns the slice of its functions.
    fn write_module(
        &mut self,
        module: &'static str,
        return_type: &'static str,
        functions: Vec<GeneratedFunction<'a>>,
    ) -> Option<Expr<'a>> {
        if functions.is_empty() {
            return None;
        }
        self.module_names.push(module);
        let doc_comment = format!("The server's {module}.");
        let names = self.write_functions(module, &doc_comment, return_type, functions);
        Some(Expr::slice(names.iter().map(|name| Expr::verbatim(format!("{module}::{name}")))))
    }

    fn write_tools(&mut self) -> Option<Expr<'a>> {
        let tools = &self.input.manifest.tools;
        if self.is_large && tools.iter().any(|tool| tool.group.is_some()) {
            return Some(self.write_grouped_tools(tools));
        }
        self.write_module("tools", "Tool", tools.iter().map(create_tool_function).collect())
    }

    fn write_grouped_tools(&mut self, tools: &'a [Tool]) -> Expr<'a> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (index, tool) in tools.iter().enumerate() {
            groups.entry(tool.group.as_deref()).or_default().push(index);
        }
        let mut scope = IdentifierScope::with_reserved(["tools"]);
        let (mut modules, mut paths) = (Vec::new(), HashMap::new());
        for (group, indexes) in groups {
            let module = scope.allocate_module_name(group.unwrap_or("other"), "group");
            let doc_comment = group.map_or("Tools without a group.".into(), |name| {
                format!("Tools of the group \"{name}\".")
            });
            let functions = indexes.iter().map(|&index| create_tool_function(&tools[index]));
            let names = self.write_functions(
                &format!("tools/{module}"),
                &doc_comment,
                "Tool",
                functions.collect(),
            );
            let function_paths = names.iter().map(|name| format!("{module}::{name}"));
            paths.extend(indexes.into_iter().zip(function_paths));
            modules.push(format!("pub mod {module};\n"));
        }
        modules.sort_unstable();
        let header = self.format_header("The server's tools, with a file for each group.");
        let paths = (0..tools.len()).filter_map(|index| paths.remove(&index));
        let mut file = SourceFile::new(&mut self.embedded_files, 1, false);
        file.import_type("Tool");
        file.add_function(
            "Every tool, in the order of `tools/list`.",
            "all",
            "&'static [fn() -> Tool]",
            Expr::slice(paths.map(Expr::verbatim)),
        );
        let contents = file.into_text(&format!("{header}\n{}", modules.concat()));
        self.files.insert("src/tools/mod.rs".into(), GeneratedFile::new(contents));
        self.module_names.push("tools");
        Expr::call("tools::all", [])
    }

    fn write_definitions(&mut self) -> Option<Expr<'a>> {
        let (definitions, doc_comment) =
            (&self.input.manifest.definitions, "The schemas that tools share.");
        self.write_schemas("definitions", "definitions::all", doc_comment, definitions)
    }

    fn write_response_types(&mut self) -> Option<Expr<'a>> {
        let (response_types, doc_comment) =
            (&self.input.manifest.response_types, "The types that responses share.");
        self.write_schemas("response_types", "response_types::all", doc_comment, response_types)
    }

    /// Writes `src/MODULE.rs` unless it would be empty, and returns the call of `function_path`.
    fn write_schemas(
        &mut self,
        module: &'static str,
        function_path: &'static str,
        doc_comment: &str,
        definitions: &'a [(CowStr, JsonText)],
    ) -> Option<Expr<'a>> {
        if definitions.is_empty() {
            return None;
        }
        let header = self.format_header(doc_comment);
        let mut file = SourceFile::new(&mut self.embedded_files, 0, !self.is_large);
        file.add_function(
            "The name and JSON Schema of each definition.",
            "all",
            "&'static [(&'static str, &'static str)]",
            Expr::slice(definitions.iter().map(|(name, schema)| Expr::pair(name, schema))),
        );
        self.files.insert(format!("src/{module}.rs"), GeneratedFile::new(file.into_text(&header)));
        self.module_names.push(module);
        Some(Expr::call(function_path, []))
    }

    /// Writes `lib.rs`, `main.rs` and the embedded files.
    fn write_crate_root(mut self, body: Expr<'a>) {
        let manifest = self.input.manifest;
        let has_handlers = manifest.has_handlers();
        self.module_names.extend(has_handlers.then_some("inputs"));
        self.module_names.sort_unstable();
        let summary = manifest.description.as_deref().map(extract_summary);
        let summary = summary.filter(|summary| !summary.is_empty());
        let mut header = self.format_header(summary.as_deref().unwrap_or("An MCP server."));
        header += if has_handlers { "\npub mod handlers;\n" } else { "\n" };
        header += "pub mod runtime;\n";
        for name in &self.module_names {
            header += &format!("#[rustfmt::skip]\npub mod {name};\n");
        }
        let mut file = SourceFile::new(&mut self.embedded_files, 0, true);
        file.add_function("The server's manifest.", "server", "Manifest", body);
        // `rustfmt::skip` cannot apply to all of `lib.rs`, so each item has the attribute.
        let items = file.into_text("").replacen("\nuse ", "\n#[rustfmt::skip]\nuse ", 1);
        let items = items.replacen("\npub fn ", "\n#[rustfmt::skip]\npub fn ", 1);
        self.files.insert("src/lib.rs".into(), GeneratedFile::new(header + &items));
        for (path, bytes) in self.embedded_files.contents {
            self.files.insert(format!("src/{path}"), GeneratedFile::new(bytes));
        }
    }
}
