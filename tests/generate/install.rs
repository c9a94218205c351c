//! Installs mcpgen and a generated server with `cargo install`.

use std::{env::consts::EXE_SUFFIX, fs, path::PathBuf, process::Command};

use serde_json::json;

use crate::support::{
    Client, CommandOutput, Project, create_cargo_command, get_generated_target_directory,
    get_repository_root,
};
use crate::{BASE_SPEC, create_generated_project};

/// Commits all files in `project`, and returns the repository's git URL.
fn publish_to_git(project: &Project) -> String {
    for command in ["init --quiet", "add --all", "commit --quiet --message Publish"] {
        let mut git_command = Command::new("git");
        git_command.current_dir(project.root()).args([
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@example.com",
        ]);
        CommandOutput::from_command(git_command.args(command.split(' '))).assert_exit_code(0);
    }
    format!("file://{}", project.root().display())
}

/// Installs into `home`, and returns the executable's path.
fn install_binary(home: &Project, name: &str, source_arguments: &[&str]) -> PathBuf {
    let mut cargo_command = create_cargo_command(home.root());
    if name == "mcpgen" {
        // Cargo locks the target directory, so a shared directory would block other tests.
        cargo_command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/install"));
    }
    CommandOutput::from_command(
        cargo_command
            .args(["install", "--debug", "--locked", "--root", "."])
            .args(source_arguments),
    )
    .assert_exit_code(0);
    home.resolve_path(&format!("bin/{name}{EXE_SUFFIX}"))
}

/// Copies the work tree's files, including uncommitted files.
fn copy_work_tree() -> Project {
    let ls_files_arguments = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let paths = CommandOutput::from_command(
        Command::new("git").current_dir(get_repository_root()).args(ls_files_arguments),
    )
    .assert_exit_code(0)
    .stdout;
    let project = Project::empty();
    for path in paths.split('\0').filter(|path| get_repository_root().join(path).is_file()) {
        project.write(path, fs::read(get_repository_root().join(path)).unwrap());
    }
    project
}

fn assert_greeting(server: PathBuf, greeting: &str) {
    let mut client = Client::spawn(&mut Command::new(server));
    assert_eq!(client.call_tool_ok("say_hello", json!({})), greeting);
}

/// Installs the built package's contents from a git URL, so that one build covers both registry and
/// git installation.
#[test]
#[ignore = "requires git; slow: builds mcpgen"]
fn cargo_installs_both_binaries_from_the_package_in_git() {
    let (source, repository, home) = (copy_work_tree(), Project::empty(), Project::empty());
    CommandOutput::from_command(create_cargo_command(source.root()).args([
        "package",
        "--locked",
        "--no-verify",
    ]))
    .assert_exit_code(0);
    let directory = concat!("mcpgen-", env!("CARGO_PKG_VERSION"));
    let archive =
        fs::File::open(get_generated_target_directory().join(format!("package/{directory}.crate")))
            .unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(repository.root()).unwrap();
    let mcpgen_path =
        install_binary(&home, "mcpgen", &["--git", &publish_to_git(&repository), "mcpgen"]);
    drop((source, repository));

    let run_installed_binary = |arguments: &[&str]| {
        CommandOutput::from_command(
            Command::new(&mcpgen_path).current_dir(home.root()).args(arguments),
        )
        .assert_exit_code(0)
    };
    run_installed_binary(&["new", "demo"]);
    // The installed mcpgen generates the same crate as the work tree's mcpgen, so the package omits
    // no embedded file.
    home.run_mcpgen(&["generate", "--check", "demo"]).assert_exit_code(0);
    let paths = run_installed_binary(&["package", "demo", "--format", "skill"]).stdout;
    let manifest =
        home.resolve_path(paths.lines().find(|path| path.ends_with(".manifest")).unwrap());
    assert_greeting(manifest.with_file_name(format!("demo{EXE_SUFFIX}")), "Hello, world!");
}

#[test]
#[ignore = "requires git"]
fn a_generated_crate_installs_from_git() {
    let (project, home) = (create_generated_project(BASE_SPEC), Project::empty());
    assert_greeting(
        install_binary(&home, "plain", &["--git", &publish_to_git(&project)]),
        "Hello.",
    );
}
