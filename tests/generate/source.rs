//! Property tests of generated source: it parses, preserves the spec's strings, and passes `cargo
//! fmt`.

use std::{path::Path, process::Command};

use fastrand::Rng;
use mcpgen::codegen::{self, GeneratedFiles};
use mcpgen::runtime::Template;
use mcpgen::spec::{self, Spec};
use serde_json::{Map, Value, json};
use syn::{
    buffer::Cursor,
    parse::{ParseStream, Parser},
};

use crate::edge_cases::{EDGE_CASE_NAMES, EDGE_CASE_STRINGS, to_yaml};
use crate::snapshot_directory;
use crate::support::{CommandOutput, Project, get_repository_root};

struct SpecGenerator(Rng);

impl SpecGenerator {
    fn choose_option<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())].clone()
    }

    fn generate_word(&mut self, max_length: usize) -> String {
        (0..self.0.usize(1..=max_length)).map(|_| self.0.lowercase()).collect()
    }

    fn generate_text(&mut self) -> String {
        let max_count = self.choose_option(&[1, 3, 8, 16, 60]);
        let fragments = (0..self.0.usize(..max_count)).map(|_| match self.0.u8(..40) {
            0 => self.generate_word(120),
            1..8 => self.choose_option(&EDGE_CASE_STRINGS).to_owned(),
            _ => self.generate_word(9) + " ",
        });
        fragments.collect::<String>() + "x"
    }

    fn generate_template(&mut self) -> String {
        Template::from_literal(&self.generate_text()).source.into_owned()
    }

    fn generate_name(&mut self) -> String {
        if self.0.bool() {
            self.choose_option(&EDGE_CASE_NAMES).to_owned()
        } else {
            self.generate_word(28)
        }
    }

    fn generate_map(
        &mut self,
        max_count: usize,
        mut generate_value: impl FnMut(&mut Self) -> Value,
    ) -> Map<String, Value> {
        (0..self.0.usize(1..=max_count))
            .map(|_| (self.generate_name(), generate_value(self)))
            .collect()
    }

    fn generate_schema(&mut self, depth: usize) -> Value {
        match self.0.u8(..if depth < 3 { 6 } else { 4 }) {
            0 => json!({"type": "string", "description": self.generate_text()}),
            1 => {
                json!({"type": "string", "enum": [self.generate_text() + "1", self.generate_name()]})
            }
            2 => json!({"type": self.choose_option(&["integer", "number", "boolean", "object"])}),
            3 => json!({"type": ["string", "null"]}),
            4 => json!({"type": "array", "items": self.generate_schema(depth + 1)}),
            _ => {
                json!({"type": "object", "properties": self.generate_map(3, |generator| generator.generate_schema(depth + 1))})
            }
        }
    }

    fn generate_action(&mut self) -> Value {
        let generate_fields = |generator: &mut Self| {
            generator.generate_map(3, |generator| generator.generate_template().into())
        };
        match self.0.u8(..6) {
            0 => json!({"text": self.generate_template()}),
            1 => json!({"value": generate_fields(self)}),
            2 => json!({"http": {"method": "GET", "path": format!("/{}", self.generate_word(90))}}),
            3 => {
                json!({"http": {"method": "POST", "path": "/a", "query": generate_fields(self), "json": generate_fields(self)}})
            }
            4 => json!({"command": ["echo", self.generate_word(70), self.generate_word(5)]}),
            _ => {
                json!({"sql": {"statement": format!("SELECT {}", self.generate_word(80))}, "limits": {"rows": 12_345}})
            }
        }
    }

    fn generate_tool(&mut self) -> Value {
        let mut tool =
            if self.0.u8(..12) == 0 { json!({"rust": true}) } else { self.generate_action() };
        tool["description"] = self.generate_text().into();
        if self.0.bool() {
            tool["input"] = self.generate_map(4, |generator| generator.generate_schema(0)).into();
        }
        if self.0.u8(..4) == 0 {
            tool["title"] = self.generate_text().into();
            tool["confirm"] = self.generate_template().into();
        }
        tool
    }

    fn generate_spec(&mut self) -> Value {
        let max_tool_count = self.choose_option(&[1, 4, 12, 120]);
        json!({
            "mcpgen": 1,
            "name": self.choose_option(&["http", "tokio", "fn", "a-rather-long-name-for-a-server"]),
            "version": "1.0.0",
            "description": self.generate_text(),
            "instructions": self.generate_text(),
            "env": {"TOKEN": {"secret": true, "description": self.generate_text()}},
            "sources": {
                "api": {"url": format!("https://{}.example", self.generate_word(60)), "auth": {"bearer": "{{ env.TOKEN }}"}},
                "db": {"sqlite": format!("~/{}.db", self.generate_word(60))},
            },
            "tools": self.generate_map(max_tool_count, Self::generate_tool),
            "resources": {self.generate_name(): {"uri": "a://b", "description": self.generate_text(), "text": self.generate_template()}},
            "prompts": self.generate_map(3, |generator| json!({"description": generator.generate_text(), "text": generator.generate_template()})),
        })
    }
}

/// Renders the crates of random specs, skipping specs whose handlers would share a file.
fn render_random_crates(seed_count: u64) -> Vec<(Spec, GeneratedFiles)> {
    let render_seed = |seed| {
        let mut generator = SpecGenerator(Rng::with_seed(seed));
        let spec = generator.generate_spec();
        let handlers =
            spec["tools"].as_object().unwrap().iter().filter(|(_, tool)| tool["rust"] == true);
        let file_names = Vec::from_iter(
            handlers.map(|(name, _)| heck::ToSnakeCase::to_snake_case(name.as_str())),
        );
        if std::collections::HashSet::<_>::from_iter(&file_names).len() < file_names.len() {
            return None;
        }
        let text = to_yaml(&spec);
        let report = spec::load_spec_text(&text, Path::new("mcpgen.yaml"), &Default::default());
        let errors =
            Vec::from_iter(report.diagnostics.iter().map(|diagnostic| &diagnostic.message));
        let mut spec = report.spec.unwrap_or_else(|| panic!("seed {seed}: {errors:?}"));
        for tool in &mut spec.manifest.tools {
            tool.group = (seed % 3 > 0).then(|| {
                if generator.0.bool() {
                    generator.generate_name()
                } else {
                    generator.generate_text()
                }
                .into()
            });
        }
        let input = codegen::CodegenInput {
            manifest: &spec.manifest,
            package: &spec.package,
            spec_file: "mcpgen.yaml",
        };
        let files = codegen::render_project(input).unwrap();
        Some((spec, files))
    };
    let crates: Vec<_> = (0..seed_count).filter_map(render_seed).collect();
    assert!(crates.len() as u64 > seed_count * 3 / 4);
    crates
}

fn list_generated_sources(files: &GeneratedFiles) -> impl Iterator<Item = (&String, &str)> {
    let generated_sources =
        files.iter().filter(|(path, _)| path.ends_with(".rs") && !path.starts_with("src/runtime/"));
    generated_sources.map(|(path, file)| (path, str::from_utf8(&file.contents).unwrap()))
}

fn collect_strings(mut cursor: Cursor<'_>, strings: &mut Vec<String>) {
    while let Some((_, next_cursor)) = cursor.token_tree() {
        if let Some((inner_cursor, ..)) = cursor.any_group() {
            collect_strings(inner_cursor, strings);
        } else if let Some(syn::Lit::Str(string_literal)) =
            cursor.literal().map(|(literal, _)| syn::Lit::new(literal))
        {
            strings.push(string_literal.value());
        }
        cursor = next_cursor;
    }
}

#[test]
fn any_accepted_spec_renders_rust_that_preserves_its_text() {
    for (spec, files) in render_random_crates(40) {
        let mut strings = Vec::new();
        for (path, source) in list_generated_sources(&files) {
            let parse_input = |input: ParseStream<'_>| {
                collect_strings(input.cursor(), &mut strings);
                input.parse::<syn::File>()
            };
            let file = parse_input
                .parse_str(source)
                .unwrap_or_else(|error| panic!("{path}: {error}\n{source}"));
            let functions = file.items.iter().filter_map(|item| match item {
                syn::Item::Fn(function) => Some(function.sig.ident.to_string()),
                _ => None,
            });
            let functions = Vec::from_iter(functions);
            assert_eq!(
                functions.len(),
                std::collections::HashSet::<_>::from_iter(&functions).len(),
                "{path}"
            );
        }
        let values: Vec<Value> =
            strings.iter().filter_map(|text| serde_json::from_str(text).ok()).collect();
        for tool in &spec.manifest.tools {
            let texts = [Some(&tool.description), tool.title.as_ref(), tool.pipeline.text.as_ref()];
            for text in texts.into_iter().flatten() {
                assert!(strings.iter().any(|string| string == text), "{text:?} changed");
            }
            let schema = tool.input.to_object().into();
            assert!(
                tool.input.properties().is_empty() || values.contains(&schema),
                "{schema} changed"
            );
        }
    }
}

/// Runs rustfmt and compares the files, because `rustfmt --check` uses quadratic memory to compute
/// a diff.
#[track_caller]
fn assert_formatted(project: &Project, root_paths: &[String]) {
    let initial_snapshot = snapshot_directory(project.root());
    let mut rustfmt_command = Command::new("rustfmt");
    rustfmt_command.current_dir(project.root()).args(["--edition", "2024", "--config-path"]);
    CommandOutput::from_command(
        rustfmt_command.arg(get_repository_root().join("rustfmt.toml")).args(root_paths),
    )
    .assert_exit_code(0);
    let mut differences = String::new();
    for (path, (original_contents, _)) in initial_snapshot {
        let (original_source, formatted_source) =
            (String::from_utf8(original_contents).unwrap(), project.read(&path));
        let diff = similar::TextDiff::from_lines(&original_source, &formatted_source);
        differences += &diff.unified_diff().header(&path, "rustfmt").to_string();
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
#[ignore = "requires rustfmt"]
fn rustfmt_does_not_modify_any_generated_crate() {
    let (project, mut root_paths) = (Project::empty(), Vec::new());
    for (crate_index, (_, files)) in render_random_crates(120).iter().enumerate() {
        list_generated_sources(files)
            .for_each(|(path, source)| project.write(&format!("{crate_index}/{path}"), source));
        project.write(&format!("{crate_index}/src/runtime.rs"), "\n");
        root_paths.extend(["lib", "main"].map(|root| format!("{crate_index}/src/{root}.rs")));
    }
    assert_formatted(&project, &root_paths);
}

#[test]
fn generated_crate_has_the_repository_rustfmt_config() {
    let repository_config =
        std::fs::read_to_string(get_repository_root().join("rustfmt.toml")).unwrap();
    assert_eq!(
        crate::create_generated_project(crate::BASE_SPEC).read("rustfmt.toml"),
        repository_config
    );
}
