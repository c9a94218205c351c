//! Tests file ownership, and how `generate` handles edited files.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Project, assert_contains, assert_contains_all};
use crate::{
    BASE_SPEC, HTTP_TOOL, RUST_TOOL, create_generated_project, edit_file, snapshot_directory,
};

/// Asserts that `generate` fails with `message` and modifies nothing.
#[track_caller]
fn assert_generate_fails(project: &Project, flags: &[&str], message: &str) {
    let initial_snapshot = snapshot_directory(project.root());
    assert_contains_all(
        &project.run_mcpgen(&[&["generate"], flags].concat()).assert_exit_code(1).stderr,
        &[message],
    );
    assert!(
        initial_snapshot == snapshot_directory(project.root()),
        "the failed run modified the project"
    );
}

/// Asserts that `project` equals a project newly generated from the same spec.
#[track_caller]
fn assert_matches_new_project(project: &Project) {
    let read_contents = |project: &Project| {
        Vec::from_iter(
            snapshot_directory(project.root()).into_iter().map(|(path, (bytes, _))| (path, bytes)),
        )
    };
    let (actual_contents, expected_contents) = (
        read_contents(project),
        read_contents(&create_generated_project(&project.read("mcpgen.yaml"))),
    );
    let differing_paths = actual_contents
        .iter()
        .chain(&expected_contents)
        .filter(|file| !actual_contents.contains(file) || !expected_contents.contains(file));
    assert_eq!(Vec::from_iter(differing_paths.map(|(path, _)| path)), Vec::<&String>::new());
}

fn add_to_lockfile(project: &Project, path: &str, contents: &str) {
    let hash: String = Sha256::digest(contents).iter().map(|byte| format!("{byte:02x}")).collect();
    edit_file(project, "mcpgen.lock", "[files]\n", &format!("[files]\n'{path}' = \"{hash}\"\n"));
}

#[test]
fn only_changed_files_are_written() {
    let project = create_generated_project(BASE_SPEC);
    let initial_snapshot = snapshot_directory(project.root());
    assert_eq!(
        project.run_mcpgen(&["generate"]).assert_exit_code(0).stdout,
        "plain is up to date.\n"
    );
    assert!(initial_snapshot == snapshot_directory(project.root()));

    edit_file(&project, "mcpgen.yaml", "Hello.", "Hi.");
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    let modified_files = snapshot_directory(project.root())
        .into_iter()
        .filter(|(path, file)| initial_snapshot[path] != *file);
    assert_eq!(
        Vec::from_iter(modified_files.map(|(path, _)| path)),
        ["mcpgen.lock", "mcpgen.yaml", "src/main.rs", "src/tools.rs"]
    );
}

#[test]
fn check_shows_the_diff_and_writes_nothing() {
    let project = create_generated_project(BASE_SPEC);
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    edit_file(&project, "mcpgen.yaml", "Hello.", "Hi.");
    fs::remove_file(project.resolve_path("README.md")).unwrap();
    let initial_snapshot = snapshot_directory(project.root());

    let diff = project.run_mcpgen(&["generate", "--check"]).assert_exit_code(1).stdout;
    assert_contains_all(
        &diff,
        &["README.md is missing", "+++ b/src/tools.rs", ".text(\"Hello.\")\n+", ".text(\"Hi.\")"],
    );
    let report: Value = serde_json::from_str(
        &project.run_mcpgen(&["generate", "--check", "--json"]).assert_exit_code(1).stdout,
    )
    .unwrap();
    assert_eq!(report["up_to_date"], false);
    assert_eq!(
        report["changes"][0],
        json!({"path": "README.md", "change": "create", "conflict": null, "diff": null})
    );
    assert!(initial_snapshot == snapshot_directory(project.root()));
    project.run_mcpgen(&["generate", "--check", "--force"]).assert_exit_code(2);

    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert_matches_new_project(&project);
}

#[test]
fn edited_file_requires_force_and_every_backup_is_kept() {
    let project = create_generated_project(BASE_SPEC);
    for (backup_number, comment) in [(1, "// first\n"), (2, "// second\n")] {
        project.append("src/tools.rs", comment);
        edit_file(&project, "mcpgen.yaml", "Says ", "Says more ");
        assert_generate_fails(&project, &[], "src/tools.rs was edited");
        assert_contains_all(
            &project.run_mcpgen(&["generate", "--check"]).assert_exit_code(1).stdout,
            &["src/tools.rs was edited", comment],
        );
        project.run_mcpgen(&["generate", "--force"]).assert_exit_code(0);
        assert!(
            project
                .read(&format!(".mcpgen/backup/{backup_number}/src/tools.rs"))
                .ends_with(comment)
        );
    }
    assert!(project.read(".mcpgen/backup/1/src/tools.rs").ends_with("// first\n"));
    fs::remove_dir_all(project.resolve_path(".mcpgen")).unwrap();
    assert_matches_new_project(&project);
}

#[test]
fn preexisting_files_are_not_overwritten() {
    for (path, contents, message) in [
        ("README.md", "# Mine\n", "README.md was not written by mcpgen"),
        ("Cargo.toml", "[package]\nname = \"mine\"\n", "Cargo.toml belongs to another crate"),
        ("Cargo.toml", "[package\n", "Cargo.toml is not valid TOML"),
        ("Cargo.lock", "<<<<<<< HEAD\n", "Cargo.lock is not a valid Cargo lockfile"),
        ("README.md/notes.txt", "mine", "README.md is not a file"),
    ] {
        let project = Project::new(BASE_SPEC);
        project.write(path, contents);
        assert_generate_fails(&project, &[], message);
        project.run_mcpgen(&["generate", "--force"]).assert_exit_code(0);
        assert_eq!(project.read(&format!(".mcpgen/backup/1/{path}")), contents);
        project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    }
}

#[test]
fn force_preserves_the_users_files() {
    let project = create_generated_project(&[BASE_SPEC, RUST_TOOL].concat());
    let user_content = [
        ".gitignore",
        "src/handlers/count_words.rs",
        "src/handlers/count_words/help.rs",
        "notes.md",
    ];
    user_content.iter().for_each(|path| project.write(path, "mine"));
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    edit_file(&project, "mcpgen.yaml", "count_words", "count_letters");
    let stderr = project.run_mcpgen(&["generate", "--force"]).assert_exit_code(0).stderr;
    assert_contains_all(&stderr, &["src/handlers/count_words.rs is no longer used"]);
    user_content.iter().for_each(|path| assert_eq!(project.read(path), "mine"));
    assert_contains_all(&project.read("src/handlers/mod.rs"), &["\npub mod count_letters;\n"]);
    assert!(!project.resolve_path("src/inputs/count_words.rs").exists());
}

#[test]
fn missing_gitignore_entries_are_reported() {
    let project = Project::new(BASE_SPEC);
    project.write(".gitignore", "target/\r\n/dist\r\n");
    assert_contains_all(
        &project.run_mcpgen(&["generate"]).assert_exit_code(0).stderr,
        &["Add these patterns to your .gitignore: /.env /.mcpgen\n"],
    );
}

#[test]
fn two_handlers_cannot_share_a_file() {
    let tools = ["2fa", "handler_2fa"].map(|name| RUST_TOOL.replace("count_words", name));
    let project = Project::new(&(BASE_SPEC.to_owned() + &tools.concat()));
    assert_generate_fails(&project, &[], "map to the same file, src/handlers/handler_2fa.rs");
}

#[test]
fn obsolete_generated_files_are_removed() {
    let project = create_generated_project(&[BASE_SPEC, HTTP_TOOL].concat());
    project.write("mcpgen.yaml", BASE_SPEC.replace("name: plain", "name: other"));
    assert_contains_all(
        &project.run_mcpgen(&["generate", "--check"]).assert_exit_code(1).stdout,
        &["src/runtime/http/mod.rs is no longer generated"],
    );
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert!(!project.resolve_path("src/runtime/http").exists());
    assert_matches_new_project(&project);
}

#[test]
fn edited_obsolete_file_is_kept() {
    let project = create_generated_project(&[BASE_SPEC, HTTP_TOOL].concat());
    project.write("src/runtime/tls/mod.rs", "mine");
    project.write("mcpgen.yaml", BASE_SPEC);
    assert_contains_all(
        &project.run_mcpgen(&["generate"]).assert_exit_code(0).stderr,
        &["src/runtime/tls/mod.rs is no longer generated"],
    );
    assert_eq!(project.read("src/runtime/tls/mod.rs"), "mine");
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
}

#[test]
fn a_crlf_checkout_is_neither_edited_nor_out_of_date() {
    let project = create_generated_project(&[BASE_SPEC, HTTP_TOOL].concat());
    for path in snapshot_directory(project.root()).keys() {
        project.write(path, project.read(path).replace('\n', "\r\n"));
    }
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    project.write("mcpgen.yaml", BASE_SPEC);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert!(!project.resolve_path("src/runtime/http").exists());
    let manifest = project.read("Cargo.toml");
    assert_eq!(manifest.matches('\n').count(), manifest.matches("\r\n").count());
    assert!(!manifest.contains("reqwest"));
}

#[test]
fn files_from_an_older_version_are_updated_but_not_from_a_newer_version() {
    let (project, generator_line) =
        (create_generated_project(BASE_SPEC), concat!("generator = \"", env!("CARGO_PKG_VERSION")));
    project.write("src/runtime/engine/retired.rs", "old");
    add_to_lockfile(&project, "src/runtime/engine/retired.rs", "old");
    edit_file(&project, "mcpgen.lock", generator_line, "generator = \"0.0.1");
    assert_contains_all(
        &project.run_mcpgen(&["generate"]).assert_exit_code(0).stderr,
        &["generated by mcpgen 0.0.1"],
    );
    assert_matches_new_project(&project);

    edit_file(&project, "mcpgen.lock", generator_line, "generator = \"99.0.0");
    assert_generate_fails(&project, &[], "written by mcpgen 99.0.0");
    edit_file(&project, "mcpgen.lock", "format = 1", "format = 2");
    assert_generate_fails(&project, &["--force"], "has lockfile format 2");
}

#[test]
fn invalid_lockfile_is_reported_and_missing_lockfile_is_rebuilt() {
    let project = create_generated_project(BASE_SPEC);
    project.append("mcpgen.lock", "=======\n");
    assert_generate_fails(&project, &[], "mcpgen.lock is invalid");
    fs::remove_file(project.resolve_path("mcpgen.lock")).unwrap();
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert_matches_new_project(&project);
}

#[test]
fn lockfile_entries_cannot_delete_unmanaged_files() {
    let external_project = Project::empty();
    external_project.write("kept", "mine");
    let absolute_path = external_project.resolve_path("kept").display().to_string();
    let traversal_path =
        format!("src/../../{}/kept", external_project.root().file_name().unwrap().display());
    for path in [&absolute_path, &traversal_path, "src\\..\\..\\kept", "C:/kept"] {
        let project = create_generated_project(BASE_SPEC);
        add_to_lockfile(&project, path, "mine");
        assert_generate_fails(&project, &["--force"], "is not a path inside the project");
    }
    assert_eq!(external_project.read("kept"), "mine");

    let (project, user_content) = (
        create_generated_project(BASE_SPEC),
        [".git/config", ".env", "server.json", "src/handlers/mine.rs"],
    );
    for path in user_content {
        project.write(path, "mine");
        add_to_lockfile(&project, path, "mine");
    }
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    user_content.iter().for_each(|path| assert_eq!(project.read(path), "mine"));
}

#[cfg(unix)]
#[test]
fn symlinks_are_not_followed() {
    use std::os::unix::fs::symlink;
    let (project, external_project) = (create_generated_project(BASE_SPEC), Project::empty());
    external_project.write("kept", "private");
    fs::remove_file(project.resolve_path("README.md")).unwrap();
    symlink(external_project.resolve_path("kept"), project.resolve_path("README.md")).unwrap();
    symlink(external_project.resolve_path("kept"), project.resolve_path(".README.md.mcpgen-draft"))
        .unwrap();
    symlink(external_project.root(), project.resolve_path("src/linked")).unwrap();
    add_to_lockfile(&project, "src/linked/kept", "private");
    assert_generate_fails(&project, &[], "README.md is a symlink");
    assert!(
        !project
            .run_mcpgen(&["generate", "--check"])
            .assert_exit_code(1)
            .stdout
            .contains("private")
    );
    project.run_mcpgen(&["generate", "--force"]).assert_exit_code(0);
    assert!(project.resolve_path(".mcpgen/backup/1/README.md").is_symlink());

    fs::remove_dir_all(project.resolve_path("src")).unwrap();
    symlink(external_project.root(), project.resolve_path("src")).unwrap();
    assert_generate_fails(&project, &["--force"], "is under src, which is a symlink");
    assert_eq!(Vec::from_iter(snapshot_directory(external_project.root()).into_keys()), ["kept"]);
    assert_eq!(external_project.read("kept"), "private");
}

/// A file size limit simulates a full disk if SIGXFSZ is ignored, and a crash otherwise.
#[cfg(unix)]
#[test]
fn interrupted_run_is_recovered_after_a_spec_change() {
    use crate::support::CommandOutput;
    for (trap_command, exit_code) in [("trap '' XFSZ;", Some(1)), ("", None)] {
        let project = create_generated_project(BASE_SPEC);
        let long_spec =
            BASE_SPEC.replace("Hello.", &"Hello. ".repeat(30_000)).replace("things", "more");
        project.write("mcpgen.yaml", long_spec + HTTP_TOOL);
        let script = format!("{trap_command} ulimit -c 0; ulimit -f 128; exec \"$0\" generate");
        let mut shell_command = std::process::Command::new("sh");
        let output = CommandOutput::from_command(shell_command.current_dir(project.root()).args([
            "-c",
            &script,
            env!("CARGO_BIN_EXE_mcpgen"),
        ]));
        assert_eq!(output.exit_code, exit_code, "{}", output.stderr);
        assert!(exit_code.is_none() || output.stderr.contains("cannot write"), "{}", output.stderr);
        // A write error lets the preceding directories finish. A signal stops them at any point.
        assert!(exit_code.is_none() || project.resolve_path("src/runtime/http/mod.rs").exists());
        assert_contains(&project.read("mcpgen.lock"), "src/runtime/http/mod.rs");
        assert_contains(&project.read("src/tools.rs"), "\"Hello.\"");
        // A signal can leave a temporary file in any directory, whether or not it is written again.
        project.write(".Cargo.lock.mcpgen-draft", "partial");

        project.write("mcpgen.yaml", BASE_SPEC.replace("things", "less"));
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        assert_matches_new_project(&project);
    }
}

#[test]
fn concurrent_runs_all_succeed() {
    let project = Project::new(&[BASE_SPEC, HTTP_TOOL].concat());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| project.run_mcpgen(&["generate"]).assert_exit_code(0));
        }
    });
    assert_matches_new_project(&project);
}
