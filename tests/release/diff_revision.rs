//! Tests `diff --against`, and regeneration after an API changes.

use std::process::Command;

use serde_json::json;

use crate::support::{CommandOutput, Project, assert_contains};
use crate::{SPEC, parse_json};

const API_DOCUMENT: &str = r#"
openapi: 3.0.3
info: { title: Pets, version: "1" }
servers: [{ url: "https://pets.example.com" }]
paths:
  /pets:
    get:
      operationId: listPets
      summary: List the pets
      parameters: [{ name: limit, in: query, required: false, schema: { type: integer } }]
      responses: { "200": { description: OK } }
  /toys:
    get: { operationId: listToys, summary: List the toys, responses: { "200": { description: OK } } }
"#;

fn run_git(project: &Project, args: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(project.root()).env("GIT_CONFIG_GLOBAL", project.resolve_path("none"));
    let config_flags =
        "-c user.name=Tests -c user.email=tests@example.com -c protocol.file.allow=always";
    CommandOutput::from_command(command.args(config_flags.split(' ')).args(args.split(' ')))
        .assert_exit_code(0)
        .stdout
}

fn commit_all_files(project: &Project) {
    for git_arguments in ["init -q", "add -A", "commit -qm change"] {
        run_git(project, git_arguments);
    }
}

fn create_spec(document: &str) -> String {
    format!("mcpgen: 1\nname: pets\nsources:\n  api: {{ openapi: '{document}' }}\n")
}

#[test]
#[ignore = "requires git"]
fn api_change_is_detected_and_regeneration_preserves_user_edits() {
    let project = Project::empty();
    project.write("api.yaml", API_DOCUMENT);
    project
        .run_mcpgen(&["from-openapi", "api.yaml", "--name", "pets", "--out", "server"])
        .assert_exit_code(0);
    let handler_tool_yaml = "\ntools:\n  # Ours, not the API's.\n  count_legs:\n    description: Use this when you need to count legs.\n    rust: true\n";
    project.append("server/mcpgen.yaml", handler_tool_yaml);
    project.run_mcpgen(&["generate", "server"]).assert_exit_code(0);
    project.append("server/src/handlers/count_legs.rs", "\n// Spiders have eight.\n");
    let dependency_toml = "[dependencies]\n# For counting.\nitoa = \"1\"\n";
    project.write(
        "server/Cargo.toml",
        project.read("server/Cargo.toml").replace("[dependencies]\n", dependency_toml),
    );
    project.run_mcpgen(&["generate", "server"]).assert_exit_code(0);
    commit_all_files(&project);
    let user_files =
        ["server/mcpgen.yaml", "server/src/handlers/count_legs.rs", "server/Cargo.toml"];
    let user_contents = user_files.map(|file| project.read(file));
    assert_contains(&user_contents[2], "# For counting.\nitoa");
    project.run_mcpgen(&["generate", "--check", "server"]).assert_exit_code(0);

    let changed_document = API_DOCUMENT
        .replace("required: false", "required: true")
        .replace("toys", "vets")
        .replace("Toys", "Vets");
    project.write("api.yaml", changed_document);
    let check_output =
        project.run_mcpgen(&["generate", "--check", "server"]).assert_exit_code(1).stdout;
    assert_contains(&check_output, "-pub fn list_toys()");
    assert_contains(&check_output, "+pub fn list_vets()");
    let expected = json!({
        "breaking": [
            {"kind": "tool", "name": "list_pets", "change": "argument `limit` is now required"},
            {"kind": "tool", "name": "list_toys", "change": "removed"},
        ],
        "safe": [{"kind": "tool", "name": "list_vets", "change": "added"}],
    });
    let run_diff = || {
        parse_json(
            &project
                .run_mcpgen(&["diff", "--against", "HEAD", "server", "--json"])
                .assert_exit_code(1)
                .stdout,
        )
    };
    assert_eq!(run_diff(), expected);
    assert_eq!(run_git(&project, "status --porcelain"), " M api.yaml\n");

    project.run_mcpgen(&["generate", "server"]).assert_exit_code(0);
    project.run_mcpgen(&["generate", "--check", "server"]).assert_exit_code(0);
    assert_eq!(user_files.map(|file| project.read(file)), user_contents);
    assert_eq!(run_diff(), expected);
}

#[test]
#[ignore = "requires git"]
fn old_tool_names_are_read_from_the_old_lockfile() {
    let project = Project::new(&create_spec("api.yaml"));
    project.write("api.yaml", API_DOCUMENT);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project
        .write("mcpgen.lock", project.read("mcpgen.lock").replace("\"list_toys\"", "\"old_name\""));
    commit_all_files(&project);
    std::fs::remove_file(project.resolve_path("mcpgen.lock")).unwrap();
    assert_contains(
        &project.run_mcpgen(&["diff", "--against", "HEAD"]).assert_exit_code(1).stdout,
        "`old_name`: removed",
    );
}

#[test]
#[ignore = "requires git"]
fn submodule_document_is_read_at_the_old_revision() {
    let shared_project = Project::empty();
    shared_project.write("api.yaml", API_DOCUMENT);
    commit_all_files(&shared_project);
    let project = Project::new(&create_spec("shared/api.yaml"));
    run_git(&project, "init -q");
    run_git(&project, &format!("submodule add -q {} shared", shared_project.root().display()));
    commit_all_files(&project);
    project.write("shared/api.yaml", API_DOCUMENT.replace("required: false", "required: true"));
    assert_contains(
        &project.run_mcpgen(&["diff", "--against", "HEAD"]).assert_exit_code(1).stdout,
        "`limit` is now required",
    );
}

#[test]
#[ignore = "requires git"]
fn files_that_only_the_old_spec_read_are_found() {
    let limit_parameter = "{ name: limit, in: query, required: false, schema: { type: integer } }";
    let required_parameter_document = API_DOCUMENT.replace("required: false", "required: true");
    let document_with_reference =
        API_DOCUMENT.replace(limit_parameter, "{ $ref: parts/limit.yaml }");
    for (old_name, old_document) in
        [("old.yaml", API_DOCUMENT), ("api.yaml", &document_with_reference)]
    {
        let project = Project::new(&create_spec(old_name));
        project.write(old_name, old_document);
        project.write("parts/limit.yaml", limit_parameter);
        commit_all_files(&project);
        run_git(&project, &format!("rm -rq parts {old_name}"));
        project.write("mcpgen.yaml", create_spec("api.yaml"));
        project.write("api.yaml", &required_parameter_document);
        assert_eq!(
            project.run_mcpgen(&["diff", "--against", "HEAD"]).assert_exit_code(1).stdout,
            "Breaking:\n  tool `list_pets`: argument `limit` is now required\n\n1 breaking change, 0 safe.\n"
        );
    }
}

#[test]
#[ignore = "requires git"]
fn document_outside_the_revision_is_rejected() {
    let project = Project::empty();
    project.write("api.yaml", API_DOCUMENT);
    project.write("mcpgen.yaml", create_spec(project.resolve_path("api.yaml").to_str().unwrap()));
    commit_all_files(&project);
    assert_contains(
        &project.run_mcpgen(&["diff", "--against", "HEAD"]).assert_exit_code(1).stderr,
        "which is not in that git revision",
    );
}

#[test]
#[ignore = "requires git"]
fn missing_or_invalid_revision_is_reported() {
    let project = Project::new("mcpgen: 1\nnmae: old\n");
    let run_diff_against = |revision: &str, directory| {
        project.run_mcpgen(&["diff", &format!("--against={revision}"), directory])
    };
    assert_contains(
        &run_diff_against("HEAD", ".").assert_exit_code(1).stderr,
        "to be in a git repository",
    );
    commit_all_files(&project);
    project.write("mcpgen.yaml", SPEC);
    project.write("later/mcpgen.yaml", SPEC);
    assert_contains(
        &run_diff_against("HEAD", ".").assert_exit_code(1).stderr,
        "HEAD:mcpgen.yaml:2",
    );
    assert_contains(
        &run_diff_against("nowhere", ".").assert_exit_code(1).stderr,
        "unknown git revision `nowhere`",
    );
    assert_contains(
        &run_diff_against("--all", ".").assert_exit_code(1).stderr,
        "unknown git revision `--all`",
    );
    let output = run_diff_against("HEAD", "later").assert_exit_code(0);
    assert_contains(&output.stderr, "HEAD:later/mcpgen.yaml does not exist");
    assert_contains(&output.stdout, "server `ship-demo`: added");
}
