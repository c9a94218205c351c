//! The manifest is the same whether a spec is served, compiled or loaded by `mcpgen-runtime`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

use mcpgen::manifest_file::{encode_manifest, read_manifest};
use serde_json::{Value, json};

use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains_all, create_cargo_command,
    get_repository_root,
};

fn create_every_key_project() -> Project {
    let project = Project::empty();
    project.copy_directory_from(&get_repository_root().join("tests/generate/every_key"));
    project
}

fn print_manifest(server: &mut Command) -> String {
    CommandOutput::from_command(server.arg("--print-manifest")).assert_exit_code(0).stdout
}

fn create_runtime_command(manifest_path: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpgen-runtime"));
    command.arg(manifest_path);
    command
}

fn list_entries(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    BTreeSet::from_iter(paths).into_iter().collect()
}

/// Calls `visit_member` with each key and value of every object in `json`.
fn visit_members<'a>(json: &'a Value, visit_member: &mut impl FnMut(&'a str, &'a Value)) {
    for (key, value) in json.as_object().into_iter().flatten() {
        visit_member(key, value);
        visit_members(value, visit_member);
    }
    json.as_array().into_iter().flatten().for_each(|item| visit_members(item, visit_member));
}

#[test]
fn the_every_key_spec_uses_every_key() {
    let mut schema = mcpgen::spec::build_json_schema();
    // JSON Schema keywords are opaque text in a manifest.
    let definitions = ["$defs", "definitions"].into_iter().find(|key| schema.get(key).is_some());
    let definitions = schema[definitions.unwrap()].as_object_mut().unwrap();
    definitions.retain(|name, _| name != "schema" && name != "field");
    let mut unused_keys = BTreeSet::new();
    visit_members(&schema, &mut |key, value| {
        let properties = value.as_object().filter(|_| key == "properties");
        unused_keys.extend(properties.into_iter().flatten().map(|(name, _)| name.as_str()));
    });
    let spec: Value =
        serde_saphyr::from_str(&create_every_key_project().read("mcpgen.yaml")).unwrap();
    visit_members(&spec, &mut |key, _| {
        unused_keys.remove(key);
    });
    // `mcpgen-runtime` cannot run a handler, so the examples cover `rust`. `tokens` and `oauth` are
    // mutually exclusive, so `tests/http_server/callers.rs` covers `tokens`.
    assert_eq!(
        Vec::from_iter(unused_keys),
        ["rust", "token", "tokens"],
        "add these to tests/generate/every_key"
    );
}

#[test]
fn generated_source_for_every_key_matches_its_snapshot() {
    let project = create_every_key_project();
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    for name in ["lib", "tools", "resources", "prompts", "runtime/mod"] {
        insta::assert_snapshot!(name.replace('/', "_"), project.read(&format!("src/{name}.rs")));
    }
}

#[test]
fn generated_source_for_a_handler_matches_its_snapshot() {
    let project = Project::example("mixed");
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    let paths = ["main.rs", "handlers/mod.rs", "inputs/find_late_orders.rs"];
    let sources = paths.map(|path| format!("=== {path}\n{}", project.read(&format!("src/{path}"))));
    insta::assert_snapshot!("handler", sources.concat());
}

#[test]
fn every_key_produces_the_same_manifest_served_compiled_and_in_the_runtime() {
    let project = create_every_key_project();
    let served_manifest = print_manifest(&mut project.create_server_command(ServerMode::Served));
    assert_eq!(
        print_manifest(&mut project.create_server_command(ServerMode::Compiled)),
        served_manifest
    );
    project.write("manifest.json", &served_manifest);
    assert_eq!(
        print_manifest(&mut create_runtime_command(&project.resolve_path("manifest.json"))),
        served_manifest
    );

    let manifest = read_manifest(&project.resolve_path("manifest.json")).unwrap();
    project.write("packaged", encode_manifest(&manifest).unwrap());
    assert_eq!(
        print_manifest(&mut create_runtime_command(&project.resolve_path("packaged"))),
        served_manifest
    );

    let mut client = Client::spawn(&mut create_runtime_command(&project.resolve_path("packaged")));
    client.initialize(json!({}));
    assert_eq!(client.call_tool_ok("get_constant", json!({})), r#"{"page_size":50}"#);
}

#[test]
fn the_runtime_rejects_a_manifest_from_another_version() {
    let project = create_every_key_project();
    let mut manifest: Value = serde_json::from_str(&print_manifest(
        &mut project.create_server_command(ServerMode::Served),
    ))
    .unwrap();
    assert_eq!(manifest["mcpgen_version"], env!("CARGO_PKG_VERSION"));
    manifest["mcpgen_version"] = "0.0.1".into();
    project.write("manifest.json", manifest.to_string());
    let output = CommandOutput::from_command(&mut create_runtime_command(
        &project.resolve_path("manifest.json"),
    ));
    assert_contains_all(&output.assert_exit_code(1).stderr, &["0.0.1", env!("CARGO_PKG_VERSION")]);
}

/// Compiles the generated `server()` of all `projects` as modules of one crate, which is much
/// faster than a crate for each, and compares each result with the served manifest.
fn assert_compiled_manifests_match(crate_name: &str, projects: &[Project]) {
    let harness = crate::create_generated_project(
        &crate::BASE_SPEC.replace("name: plain", &format!("name: {crate_name}")),
    );
    harness.write("src/lib.rs", "pub mod runtime {\n    pub mod manifest;\n}\n");
    let mut entries = String::new();
    for (index, project) in projects.iter().enumerate() {
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        let mut root = project.read("src/lib.rs");
        for module in ["runtime", "handlers", "inputs"] {
            root = root.replace(&format!("pub mod {module};"), &format!("mod {module} {{}}"));
        }
        project.write("src/lib.rs", root);
        let path = project.resolve_path("src/lib.rs");
        harness.append("src/lib.rs", &format!("#[path = {path:?}]\npub mod project_{index};\n"));
        entries += &format!("{crate_name}_server::project_{index}::server, ");
    }
    let body = r#"println!("{}", serde_json::to_string(&server()).unwrap())"#;
    harness.write("src/main.rs", format!("fn main() {{ for server in [{entries}] {{ {body} }} }}"));
    let output = CommandOutput::from_command(
        create_cargo_command(harness.root()).args(["run", "--quiet", "--locked"]),
    );
    let output = output.assert_exit_code(0).stdout;
    assert_eq!(output.lines().count(), projects.len());
    for (compiled_manifest, project) in output.lines().zip(projects) {
        let served_manifest =
            print_manifest(&mut project.create_server_command(ServerMode::Served));
        let served_manifest: Value = serde_json::from_str(&served_manifest).unwrap();
        let served_text = served_manifest.to_string();
        assert!(
            compiled_manifest == served_text,
            "the manifests of {} differ",
            served_manifest["name"]
        );
    }
}

#[test]
fn starters_and_examples_have_the_same_manifest_served_and_compiled() {
    let starters = list_entries(&get_repository_root().join("specs"));
    let starters = starters.iter().map(|path| Project::new(&fs::read_to_string(path).unwrap()));
    let examples = list_entries(&get_repository_root().join("examples"));
    let examples =
        examples.iter().map(|path| Project::example(path.file_name().unwrap().to_str().unwrap()));
    assert_compiled_manifests_match("starters", &Vec::from_iter(starters.chain(examples)));
}

#[test]
#[ignore = "requires OPENAPI_CORPUS, a directory of OpenAPI documents listed in its index.tsv"]
fn corpus_documents_have_the_same_manifest_served_and_compiled() {
    let corpus_directory = PathBuf::from(std::env::var_os("OPENAPI_CORPUS").unwrap());
    let index = fs::read_to_string(corpus_directory.join("index.tsv")).unwrap();
    let documents =
        index.lines().skip(1).map(|row| corpus_directory.join(row.split('\t').next().unwrap()));
    let import_document = |path: PathBuf| {
        let project = Project::empty();
        let options = ["--name", "api", "--out", ".", "--expose", "all"];
        project
            .run_mcpgen(&[&["from-openapi", path.to_str().unwrap()], &options[..]].concat())
            .assert_exit_code(0);
        project
    };
    assert_compiled_manifests_match("corpus", &Vec::from_iter(documents.map(import_document)));
}
