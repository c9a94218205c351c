//! Tests common usage errors, and the hints in their messages.

use crate::support::{Project, assert_contains_all};
use crate::{BASE_SPEC, HTTP_TOOL, RUST_TOOL, create_generated_project};

#[track_caller]
fn assert_stderr_contains(project: &Project, line: &str, exit_code: i32, expected: &str) {
    assert_contains_all(
        &project.run_mcpgen(&Vec::from_iter(line.split(' '))).assert_exit_code(exit_code).stderr,
        &[expected],
    );
}

#[test]
fn missing_spec_error_suggests_nearby_specs() {
    let project = Project::empty();
    project.write("demo/mcpgen.yaml", BASE_SPEC);
    project.write("short/mcpgen.yml", BASE_SPEC);
    assert_stderr_contains(&project, "list", 1, "Found a spec in `demo`");
    assert_stderr_contains(&project, "list dmeo", 1, "Found a spec in `demo`");
    assert_stderr_contains(&project, "list short", 1, "mcpgen.yml to mcpgen.yaml");
}

#[test]
fn usage_errors_include_a_suggestion() {
    let project = Project::new(BASE_SPEC);
    for (line, suggestion) in [
        ("init", "`mcpgen new` creates"),
        ("run", "`mcpgen serve` runs"),
        ("build", "`mcpgen generate` writes"),
        ("register", "choose one of claude-code, claude-desktop"),
        ("package", "choose one of npm, mcpb"),
        ("list --dir .", "only `call` accepts `--dir`"),
        ("call say_hello --name Ada", "argument as name=VALUE"),
        ("call say_hello --dry-rn", "--dry-run"),
        ("call demo say_hello", "--dir DIR"),
    ] {
        assert_stderr_contains(&project, line, 2, suggestion);
    }
}

#[test]
fn unset_variable_error_suggests_env_file() {
    let http_tool = HTTP_TOOL.replace("http://127.0.0.1", "{{ env.PLAIN_URL }}");
    let project = Project::new(&[BASE_SPEC, &http_tool, "env: { PLAIN_URL: {} }"].concat());
    assert_stderr_contains(&project, "call get_status", 1, "`--env-file .env`");
}

#[test]
fn new_handler_stub_is_always_listed() {
    let changes = Project::new(&[BASE_SPEC, RUST_TOOL].concat())
        .run_mcpgen(&["generate"])
        .assert_exit_code(0)
        .stdout;
    assert!(changes.starts_with("created src/handlers/count_words.rs\nGenerated"), "{changes}");
}

#[test]
fn check_does_not_suggest_a_command_that_would_fail() {
    let project = create_generated_project(BASE_SPEC);
    project.append("src/tools.rs", "// mine\n");
    assert_stderr_contains(
        &project,
        "generate --check",
        1,
        "would fail, because src/tools.rs was edited",
    );
}
