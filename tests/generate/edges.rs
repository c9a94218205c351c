//! Checks `edges.txt`, from which `Cargo.lock` is derived, against cargo's resolver.

use std::collections::BTreeSet;
use std::fs;

use mcpgen::codegen::cargo::{self, lock::CargoLock};
use mcpgen::codegen::{GeneratedFiles, runtime};
use mcpgen::runtime::Manifest;

use crate::support::{CommandOutput, Project, create_cargo_command, get_repository_root};

const EDGES_PATH: &str = "src/codegen/cargo/edges.txt";
const REFRESH_COMMAND: &str = "REFRESH=1 cargo test --test generate edges";

/// Creates the manifest and pruned lockfile of an empty crate with the runtime `modules`.
pub fn create_empty_crate(name: &str, version: &str, modules: &[&str]) -> Project {
    let (project, mut files) = (Project::empty(), GeneratedFiles::new());
    let modules = runtime::resolve_modules(modules.iter().copied()).unwrap();
    let manifest = Manifest::new(name.to_owned(), version.to_owned());
    cargo::render_cargo_files(&manifest, &modules, &mut files).unwrap();
    files.iter().for_each(|(path, file)| project.write(path, &file.contents));
    project.write("src/lib.rs", "");
    project
}

/// Returns the dependency edges of mcpgen's lockfile that cargo retains for `module`.
fn resolve_edges(module: &str) -> BTreeSet<(String, String)> {
    let project = create_empty_crate("edges", "1.0.0", &[module]);
    project.write("Cargo.lock", CargoLock::embedded().unwrap().to_string());
    CommandOutput::from_command(create_cargo_command(project.root()).args([
        "update",
        "--workspace",
        "--offline",
    ]))
    .assert_exit_code(0);
    let (embedded_lock, mut edges) = (CargoLock::embedded().unwrap(), BTreeSet::new());
    for (id, package) in CargoLock::parse(&project.read("Cargo.lock")).unwrap().packages {
        if id.source.is_some() {
            let known_dependencies =
                embedded_lock.packages.get(&id).map(|entry| &entry.dependencies);
            assert!(
                known_dependencies
                    .is_some_and(|dependencies| package.dependencies.is_subset(dependencies)),
                "{module} enables a feature of {} that mcpgen's Cargo.toml does not",
                id.name
            );
            edges.extend(
                package
                    .dependencies
                    .iter()
                    .map(|dependency| (id.format_series(), dependency.format_series())),
            );
        }
    }
    edges
}

#[test]
fn dependency_edges_match_cargo_resolution() {
    let mut text = format!(
        "# What each runtime module adds to a crate's dependency graph.\n# Written by `{REFRESH_COMMAND}`.\n"
    );
    for module in runtime::list_modules() {
        let requirements = runtime::resolve_modules([module]).unwrap();
        if requirements[module].is_empty() {
            continue;
        }
        let mut edges = resolve_edges(module);
        if module != "engine" {
            edges = &edges - &ENGINE_EDGES;
        }
        text += &format!("\n[{module}]\n");
        for edges in Vec::from_iter(edges).chunk_by(|left, right| left.0 == right.0) {
            let targets = Vec::from_iter(edges.iter().map(|(_, dependency)| dependency.as_str()));
            text += &format!("{}: {}\n", edges[0].0, targets.join(" "));
        }
    }
    let path = get_repository_root().join(EDGES_PATH);
    if fs::read_to_string(&path).unwrap() != text {
        assert!(
            std::env::var_os("REFRESH").is_some(),
            "{EDGES_PATH} is stale: run `{REFRESH_COMMAND}`"
        );
        fs::write(path, text).unwrap();
    }
}

static ENGINE_EDGES: std::sync::LazyLock<BTreeSet<(String, String)>> =
    std::sync::LazyLock::new(|| resolve_edges("engine"));
