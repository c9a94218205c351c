//! Tests mcpgen's own and generated GitHub workflows, running their shell steps locally.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::package::{create_project, extract_tarball, run_package};
use crate::support::{CommandOutput, Project, assert_contains, get_repository_root};
use crate::{SPEC, create_npm_spec, parse_json};

const PUBLIC_SETTINGS: &str = "  repository: corp/demo\n  access: public\n  workflow: true\n";
const PRIVATE_SETTINGS: &str = "  registry: https://npm.example.com/\n  workflow: true\n";
const HANDLER_TOOL: &str = "  run_handler:\n    description: Runs Rust.\n    rust: true\n";

fn generate_project(spec: &str) -> Project {
    let project = Project::new(spec);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project
}

fn read_workflow(project: &Project, workflow_name: &str) -> Value {
    let text = project.read(&format!(".github/workflows/ship-demo-{workflow_name}.yml"));
    serde_saphyr::from_str(&text).unwrap()
}

fn create_handler_spec() -> String {
    create_npm_spec().replace(SPEC, &format!("{SPEC}{HANDLER_TOOL}")) + PUBLIC_SETTINGS
}

#[test]
fn only_a_private_registry_requires_a_token() {
    for (settings, uses_trusted_publishing) in [(PUBLIC_SETTINGS, true), (PRIVATE_SETTINGS, false)]
    {
        let workflow = read_workflow(&generate_project(&(create_npm_spec() + settings)), "release");
        assert_eq!(
            workflow["jobs"]["publish"]["permissions"]["id-token"] == "write",
            uses_trusted_publishing
        );
        assert_eq!(workflow.to_string().contains("secrets.NPM_TOKEN"), !uses_trusted_publishing);
    }
}

#[test]
fn only_a_release_with_handlers_has_a_build_job() {
    let cases = [
        (create_npm_spec() + PUBLIC_SETTINGS, &["publish"][..]),
        (create_handler_spec(), &["build", "publish"]),
    ];
    for (spec, expected) in cases {
        let workflow = read_workflow(&generate_project(&spec), "release");
        assert_eq!(Vec::from_iter(workflow["jobs"].as_object().unwrap().keys()), expected);
    }
}

#[test]
fn repository_and_access_are_in_every_published_package() {
    let project = create_project(SPEC);
    let github_url = "git+https://github.com/corp/demo.git";
    let cases = [
        ("corp/demo", github_url),
        ("github:corp/demo", github_url),
        ("https://github.com/corp/demo", "https://github.com/corp/demo"),
        ("git@git.example.com:corp/demo.git", "git+ssh://git@git.example.com/corp/demo.git"),
    ];
    for (repository, url) in cases {
        let settings = format!("  repository: '{repository}'\n  access: public\n");
        project.write("mcpgen.yaml", create_npm_spec() + &settings);
        run_package(&project, "npm --binary darwin-arm64=mac").assert_exit_code(0);
        for name in ["corp-ship-demo-mcp", "corp-ship-demo-mcp-darwin-arm64"] {
            let fields = parse_json(&extract_tarball(&project, name)["package/package.json"].1);
            assert_eq!(fields["repository"], json!({"type": "git", "url": url}));
            assert_eq!(fields["publishConfig"], json!({"access": "public"}));
        }
    }
}

#[test]
fn settings_that_npm_would_reject_are_reported() {
    let cases = [
        ("repository: 'https://token@github.com/corp/demo'", 1, "without credentials"),
        ("repository: demo", 1, "not a valid repository URL"),
        ("npm: demo, access: restricted", 1, "requires a scoped package"),
        ("npm: demo, workflow: true", 0, "requires `package.repository`"),
    ];
    for (settings, exit_code, message) in cases {
        let output =
            Project::new(&format!("{SPEC}package: {{ {settings} }}")).run_mcpgen(&["validate"]);
        assert_contains(&output.assert_exit_code(exit_code).stderr, message);
    }
}

#[test]
#[ignore = "requires actionlint and shellcheck"]
fn every_workflow_passes_actionlint() {
    let specs = [
        format!("{SPEC}package: {{ workflow: true }}"),
        create_npm_spec() + PUBLIC_SETTINGS,
        create_npm_spec() + PRIVATE_SETTINGS,
        create_handler_spec(),
    ];
    let projects = specs.map(|spec| generate_project(&spec));
    for root in projects.iter().map(Project::root).chain([get_repository_root()]) {
        let entries = fs::read_dir(root.join(".github/workflows")).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        CommandOutput::from_command(Command::new("actionlint").args(paths)).assert_exit_code(0);
    }
}

/// Runs `script` as a GitHub runner would, with mcpgen and the programs in `tools` on PATH.
#[cfg(target_os = "linux")]
#[track_caller]
fn run_script(project: &Project, tools: &Project, script: &str) -> CommandOutput {
    let mcpgen_directory = std::path::Path::new(env!("CARGO_BIN_EXE_mcpgen")).parent().unwrap();
    let mut bash_command = Command::new("bash");
    bash_command.args(["-e", "-c", &format!("PATH=$0:$1:$PATH\n{script}")]);
    bash_command.arg(tools.root()).arg(mcpgen_directory).current_dir(project.root());
    bash_command.env("RUNNER_TEMP", tools.root()).env("HOME", tools.root());
    bash_command.envs([("PROJECT", "."), ("SERVER", "ship-demo"), ("GITHUB_REF_NAME", "v1")]);
    CommandOutput::from_command(&mut bash_command).assert_exit_code(0)
}

#[cfg(target_os = "linux")]
#[track_caller]
fn find_step_script<'a>(job: &'a Value, name: &str) -> &'a str {
    let step = job["steps"].as_array().unwrap().iter().find(|step| step["name"] == name);
    step.unwrap()["run"].as_str().unwrap()
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "requires git"]
fn the_refresh_job_opens_a_pull_request_with_the_diff() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use crate::support::{MockResponse, MockUpstream, assert_contains_all};

    let is_changed = Arc::new(AtomicBool::new(false));
    let api = MockUpstream::new({
        let is_changed = is_changed.clone();
        move |_| {
            let id = if is_changed.load(Ordering::SeqCst) { "listCats" } else { "listDogs" };
            let paths = json!({format!("/{id}"): {"get": {"operationId": id, "responses": {}}}});
            let document_info = json!({"title": "Pets", "version": "1"});
            MockResponse::json(
                200,
                json!({"openapi": "3.1.0", "info": document_info, "paths": paths}),
            )
        }
    });
    let (project, tools) = (Project::empty(), Project::empty());
    let url = format!("{}/api.json", api.url);
    project
        .run_mcpgen(&["from-openapi", &url, "--name", "ship-demo", "--out", "."])
        .assert_exit_code(0);
    project.append("mcpgen.yaml", "\npackage: { workflow: true }\n");
    tools.write("gh", "#!/bin/sh\necho \"$@\" >> \"$RUNNER_TEMP/gh.log\"\n");
    let setup_script = r#"chmod +x "$HOME/gh"; mcpgen generate; git init --bare "$HOME/origin"
        git init; git remote add origin "$HOME/origin"; git add --all
        git -c user.name=A -c user.email=a@example.com commit --message Start"#;
    run_script(&project, &tools, setup_script);

    let job = &read_workflow(&project, "refresh")["jobs"]["refresh"];
    let run_job = || {
        for step in ["Refresh the sources", "Open a pull request"] {
            run_script(&project, &tools, find_step_script(job, step));
        }
    };
    run_job();
    assert!(!tools.resolve_path("gh.log").exists());
    is_changed.store(true, Ordering::SeqCst);
    run_job();
    assert_contains_all(
        &tools.read("gh.log"),
        &["pr create --head mcpgen/refresh-ship-demo", "of ship-demo (breaking) --body-file"],
    );
    assert_contains_all(&tools.read("changes.md"), &["dogs", "cats"]);
    let git_show_command =
        r#"git --git-dir "$HOME/origin" show mcpgen/refresh-ship-demo:src/tools.rs"#;
    assert_contains(&run_script(&project, &tools, git_show_command).stdout, "list_cats");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "requires zip"]
fn mcpgen_release_archives_contain_every_runtime_and_have_checksums() {
    let text = fs::read_to_string(get_repository_root().join(".github/workflows/release.yml"));
    let workflow: Value = serde_saphyr::from_str(&text.unwrap()).unwrap();
    let (project, tools) = (Project::empty(), Project::empty());
    for target in ["aarch64-apple-darwin", "x86_64-pc-windows-msvc.exe"] {
        project.write(&format!("binaries/mcpgen-{target}"), format!("compiler {target}"));
        project.write(&format!("binaries/mcpgen-runtime-{target}"), format!("runtime {target}"));
    }
    project.write("LICENSE", "");
    project.write("README.md", "");
    let script = find_step_script(&workflow["jobs"]["publish"], "Create the archives");
    run_script(&project, &tools, script);
    let checksum_output =
        run_script(&project, &tools, "cd archives; sha256sum --check SHA256SUMS").stdout;
    assert_eq!(checksum_output.lines().count(), 3, "{checksum_output}");

    let path = project.resolve_path("archives/mcpgen-1-aarch64-apple-darwin.tar.gz");
    let files = crate::package::read_tarball(&path);
    for (name, expected) in [
        ("mcpgen", "compiler aarch64-apple-darwin"),
        ("mcpgen-runtime", "runtime aarch64-apple-darwin"),
        (
            "runtimes/mcpgen-runtime-x86_64-pc-windows-msvc.exe",
            "runtime x86_64-pc-windows-msvc.exe",
        ),
    ] {
        assert_eq!(files[&format!("mcpgen-1-aarch64-apple-darwin/{name}")].1, expected);
    }
    let file = fs::File::open(project.resolve_path("archives/mcpgen-1-x86_64-pc-windows-msvc.zip"));
    let mut archive = zip::ZipArchive::new(file.unwrap()).unwrap();
    archive.by_name("mcpgen-1-x86_64-pc-windows-msvc/mcpgen-runtime.exe").unwrap();
}
