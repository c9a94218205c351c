//! Tests `mcpgen new`.

use crate::snapshot_directory;
use crate::support::{Project, assert_contains_all, get_repository_root};

#[test]
fn starter_runs_without_configuration() {
    let project = Project::empty();
    let stdout = project.run_mcpgen(&["new", "my-server"]).assert_exit_code(0).stdout;
    assert_contains_all(&stdout, &["cd my-server\n", "mcpgen call say_hello ", "cargo build"]);
    assert_eq!(
        project
            .run_mcpgen(&["call", "say_hello", "--dir", "my-server"])
            .assert_exit_code(0)
            .stdout
            .trim(),
        "Hello, world!"
    );
}

#[test]
fn default_starter_is_the_one_with_the_servers_name() {
    for (arguments, starter, tool) in [
        (&["new", "deploy-status"][..], "deploy-status", "get_deploy_status"),
        (&["new", "weather"], "weather", "get_weather"),
        (&["new", "weather", "--template", "starter"], "starter", "say_hello"),
        (&["new", "weather-report"], "starter", "say_hello"),
    ] {
        let project = Project::empty();
        let output = project.run_mcpgen(arguments).assert_exit_code(0);
        assert_contains_all(&output.stderr, &[&format!("Using the starter `{starter}`")]);
        assert_contains_all(&project.read(&format!("{}/mcpgen.yaml", arguments[1])), &[tool]);
    }
}

#[test]
fn every_template_creates_an_up_to_date_project() {
    let project = Project::empty();
    for file in snapshot_directory(&get_repository_root().join("specs")).keys() {
        let template = file.strip_suffix(".yaml").unwrap();
        project
            .run_mcpgen(&["new", "true", "--template", template, "--out", template])
            .assert_exit_code(0);
        project.run_mcpgen(&["generate", template, "--check"]).assert_exit_code(0);
        assert_contains_all(
            &project.read(&format!("{template}/Cargo.toml")),
            &["\nname = \"true\"\n"],
        );
        assert_eq!(
            project
                .read(&format!("{template}/mcpgen.yaml"))
                .matches("$schema=mcpgen.schema.json")
                .count(),
            1
        );
    }
}

#[test]
fn failure_leaves_the_directory_unchanged() {
    let project = Project::empty();
    project.write("taken/mcpgen.yaml", "mine");
    project.write("repo/README.md", "mine");
    let initial_snapshot = snapshot_directory(project.root());
    for (args, exit_code, message) in [
        (&["new", "taken"][..], 1, "mcpgen.yaml already exists"),
        (&["new", "repo"], 1, "README.md was not written by mcpgen"),
        (&["new", "repo"], 1, "`--out`, or move these files"),
        (&["new", "../My Server"], 1, "as in `my-server`"),
        (&["new", "."], 1, "`mcpgen new NAME --out DIR`"),
        (&["new", "fine", "--out", "repo/README.md"], 1, "cannot create the directory"),
        (&["new", "fine", "--template", "startr"], 2, "starter"),
    ] {
        assert_contains_all(
            &project.run_mcpgen(args).assert_exit_code(exit_code).stderr,
            &[message],
        );
        assert!(initial_snapshot == snapshot_directory(project.root()), "{args:?}");
    }
}
