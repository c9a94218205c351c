//! Tests `command` with `.cmd` programs, which Windows runs through cmd.exe.

use serde_json::json;

use crate::support::{Client, Project, ServerMode, assert_contains};

const SPEC: &str = r#"
mcpgen: 1
name: batch-files
tools:
  forward_word:
    description: Use this to pass a word through a batch file.
    input:
      word: { type: string, description: Any text }
    command: [forward, call, echo_word, --dir, echo.yaml, "word={{ input.word }}"]
"#;
const ECHO_SPEC: &str = r#"
mcpgen: 1
name: echo
tools:
  echo_word:
    description: Use this to repeat a word.
    input:
      word: { type: string, description: Any text }
    text: "<{{ input.word }}>"
"#;

/// Installs `forward` in npm's layout: a batch file, and a shell script with no extension.
fn connect_without_pathext(project: &Project) -> Client {
    project.write("echo.yaml", ECHO_SPEC);
    project.write("bin dir/forward", "#!/bin/sh\n");
    project.write("bin dir/forward.cmd", format!("@\"{}\" %*\r\n", env!("CARGO_BIN_EXE_mcpgen")));
    let mut command = project.create_server_command(ServerMode::Served);
    command
        .current_dir(project.root())
        .env("PATH", project.resolve_path("bin dir"))
        .env_remove("PATHEXT");
    Client::spawn(&mut command)
}

#[test]
fn batch_file_is_found_and_its_arguments_are_not_interpreted() {
    let project = Project::new(SPEC);
    let mut client = connect_without_pathext(&project);
    for argument in ["plain", "a b", "a & b | c > d", "(a) ^b !PATH!", r#"a" & echo b"#, r"C:\dir\"]
    {
        assert_eq!(
            client.call_tool_ok("forward_word", json!({"word": argument})),
            format!("<{argument}>")
        );
    }
    for argument in ["a\nb", "%PATH%"] {
        assert_contains(
            &client.call_tool_err("forward_word", json!({"word": argument})),
            "Nothing was run",
        );
    }
}
