//! Uses cargo to verify `Cargo.toml` and `Cargo.lock`, which both mcpgen and the user edit.

use std::{fs, path::Path};

use mcpgen::codegen::{cargo::lock::CargoLock, runtime};

use crate::edges::create_empty_crate;
use crate::support::{
    CommandOutput, Project, assert_contains_all, create_cargo_command, create_mcpgen_command,
};
use crate::{BASE_SPEC, HTTP_TOOL, RUST_TOOL, create_generated_project, edit_file};

#[track_caller]
fn assert_locked(root: &Path) {
    CommandOutput::from_command(create_cargo_command(root).args([
        "update",
        "--workspace",
        "--locked",
        "--offline",
    ]))
    .assert_exit_code(0);
}

#[track_caller]
fn regenerate_project(project: &Project, spec: &str) -> String {
    project.write("mcpgen.yaml", spec);
    let stderr = project.run_mcpgen(&["generate"]).assert_exit_code(0).stderr;
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    assert_locked(project.root());
    stderr
}

#[test]
fn pruned_lockfile_matches_cargo_for_module_combinations() {
    let all_modules = Vec::from_iter(runtime::list_modules());
    let mut rng = fastrand::Rng::with_seed(1);
    let random_combinations =
        (0..12).map(|_| Vec::from_iter(all_modules.iter().copied().filter(|_| rng.u8(..4) == 0)));
    for combination in random_combinations.chain([Vec::new(), all_modules.clone()]) {
        let project = create_empty_crate("mix", "1.0.0", &combination);
        let pruned_lockfile = project.read("Cargo.lock");
        CommandOutput::from_command(create_cargo_command(project.root()).args([
            "update",
            "--workspace",
            "--offline",
        ]))
        .assert_exit_code(0);
        assert!(
            pruned_lockfile == project.read("Cargo.lock"),
            "cargo rewrote Cargo.lock for {combination:?}"
        );
    }
}

#[test]
fn a_server_may_have_the_name_and_version_of_a_dependency() {
    let embedded_lock = CargoLock::embedded().unwrap();
    for (name, version) in [
        ("http", "1.0.0".to_owned()),
        ("tokio", embedded_lock.get_dependency_version("tokio").unwrap()),
    ] {
        assert_locked(create_empty_crate(name, &version, &["http"]).root());
    }
}

#[test]
fn a_module_change_preserves_the_users_keys_comments_and_packages() {
    let project = create_generated_project(BASE_SPEC);
    edit_file(&project, "Cargo.toml", "edition", "license = \"MIT\" # ours\nedition");
    edit_file(
        &project,
        "Cargo.toml",
        "\"sync\", \"time\"] }",
        "\"sync\", \"time\", \"fs\"] } # for files",
    );
    edit_file(&project, "Cargo.toml", "strip = true", "strip = false # to profile");
    edit_file(&project, "Cargo.toml", "panic = ", "# Smaller.\npanic = ");
    project.append(
        "Cargo.toml",
        "# For names.\nheck = \"0.5\"\nbytes = \"1\"\n\n[dev-dependencies]\nfastrand = '2'\n",
    );
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);

    let renamed_spec =
        [BASE_SPEC, RUST_TOOL, HTTP_TOOL].concat().replace("name: plain", "name: renamed");
    for (spec, has_http) in [(&*renamed_spec, true), (BASE_SPEC, false)] {
        regenerate_project(&project, spec);
        let (manifest, lockfile) = (project.read("Cargo.toml"), project.read("Cargo.lock"));
        let user_content = [
            "\"MIT\" # ours",
            "\"fs\"",
            "# for files",
            "strip = false # to profile",
            "# Smaller.",
            "fastrand = '2'",
        ];
        assert_contains_all(&manifest, &user_content);
        assert_contains_all(&manifest, &["# For names.\nheck = \"0.5\"\nbytes = \"1\"\n"]);
        assert_contains_all(&lockfile, &["name = \"heck\"", "name = \"fastrand\""]);
        assert_eq!(
            [
                manifest.contains("reqwest"),
                lockfile.contains("reqwest"),
                !manifest.contains("abort")
            ],
            [has_http; 3]
        );
    }
}

#[test]
fn user_dependency_is_merged_with_required_features_or_reported_as_a_conflict() {
    let project = create_generated_project(BASE_SPEC);
    project.append("Cargo.toml", "reqwest = \"0.12\" # mine\n");
    project.append("mcpgen.yaml", HTTP_TOOL);
    assert_contains_all(
        &project.run_mcpgen(&["generate"]).assert_exit_code(1).stderr,
        &["Cargo.toml excludes reqwest 0.13"],
    );
    edit_file(&project, "Cargo.toml", "\"0.12\"", "\"0.13\"");
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert_contains_all(
        &project.read("Cargo.toml"),
        &["reqwest = { version = \"0.13\", features = [", "\"gzip\"", "] } # mine\n"],
    );
}

#[test]
fn keys_derived_from_the_spec_are_reset() {
    let project = create_generated_project(BASE_SPEC);
    edit_file(&project, "Cargo.toml", "version = \"1.0.0\"", "version = \"9.0.0\" # bumped");
    edit_file(&project, "Cargo.toml", "\nstrsim = ", "\n# strsim = ");
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(1);
    assert_contains_all(
        &regenerate_project(&project, BASE_SPEC),
        &["`package.version` in Cargo.toml"],
    );
    assert_contains_all(
        &project.read("Cargo.toml"),
        &["version = \"1.0.0\" # bumped", "\nstrsim = ", "\n# strsim = "],
    );
}

#[test]
fn stale_or_missing_lockfile_is_detected_and_regenerated() {
    let (project, spec) = (create_generated_project(BASE_SPEC), [BASE_SPEC, HTTP_TOOL].concat());
    let stale_lockfile = project.read("Cargo.lock");
    regenerate_project(&project, &spec);
    for user_content in ["", "heck = \"0.5\"\n"] {
        project.append("Cargo.toml", user_content);
        project.write("Cargo.lock", &stale_lockfile);
        assert_contains_all(
            &project.run_mcpgen(&["generate", "--check"]).assert_exit_code(1).stdout,
            &["Cargo.lock is out of date"],
        );
        regenerate_project(&project, &spec);
        fs::remove_file(project.resolve_path("Cargo.lock")).unwrap();
        regenerate_project(&project, &spec);
    }
}

#[test]
fn generate_succeeds_without_cargo_and_build_reports_it_missing() {
    let project = create_generated_project(BASE_SPEC);
    let run_without_cargo = |args: &[&str]| {
        CommandOutput::from_command(
            create_mcpgen_command()
                .current_dir(project.root())
                .env_remove("CARGO")
                .env("PATH", "")
                .args(args),
        )
    };
    project.append("mcpgen.yaml", &[RUST_TOOL, HTTP_TOOL].concat());
    assert!(!run_without_cargo(&["generate"]).assert_exit_code(0).stderr.contains("Cargo.lock"));
    assert_locked(project.root());
    assert_contains_all(
        &run_without_cargo(&["call", "count_words"]).assert_exit_code(1).stderr,
        &["requires cargo, which is not on PATH"],
    );

    project.append("Cargo.toml", "heck = \"0.5\"\n");
    assert_contains_all(
        &run_without_cargo(&["generate"]).assert_exit_code(0).stderr,
        &["Run `cargo update --workspace`"],
    );
}

#[test]
fn project_is_a_workspace_root_unless_it_is_a_member() {
    let outer_project = Project::empty();
    outer_project.write("servers/plain/mcpgen.yaml", BASE_SPEC);
    for (members, is_member) in [
        ("[]", false),
        ("[\"servers/*\"]", true),
        ("[\"servers/*\"]\nexclude = [\"servers/plain\"]", false),
    ] {
        outer_project
            .write("Cargo.toml", format!("[workspace]\nresolver = \"3\"\nmembers = {members}\n"));
        outer_project.run_mcpgen(&["generate", "servers/plain"]).assert_exit_code(0);
        let cargo_output = CommandOutput::from_command(
            create_cargo_command(&outer_project.resolve_path("servers/plain")).args([
                "metadata",
                "--no-deps",
                "--format-version",
                "1",
            ]),
        )
        .assert_exit_code(0);
        let metadata: serde_json::Value = serde_json::from_str(&cargo_output.stdout).unwrap();
        assert_eq!(metadata["workspace_root"].as_str().unwrap().ends_with("plain"), !is_member);
        assert_eq!(cargo_output.stderr, "");
    }
    assert_locked(&outer_project.resolve_path("servers/plain"));
}
