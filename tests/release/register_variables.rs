//! Tests values that a client's substitution would corrupt, and entries written by release 0.1.0.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};

use crate::register::{URL, create_remote_spec, register_with_env, run_register};
use crate::support::{Client, Project, assert_contains};
use crate::{SPEC, create_npm_spec, parse_json};

const SPECIAL_VALUE: &str = r#"pa$$w0rd$abc\"x"#;
const GEMINI_CONFIG_PATH: &str = "home/.gemini/settings.json";
const EDITOR_CONFIG_PATH: &str = "home/.config/Code/User/mcp.json";
const PORTABLE_CONFIG_PATH: &str = "home/.copilot/mcp-config.json";

fn create_references(prefix: &str) -> Value {
    ["API_URL", "API_TOKEN", "REGION"]
        .iter()
        .map(|name| (*name, format!("{prefix}{name}}}")))
        .collect()
}

fn create_editor_entry() -> Value {
    let args = ["-y", "@corp/ship-demo-mcp", "--read-only"];
    json!({"type": "stdio", "command": "npx", "args": args, "env": create_references("${env:")})
}

fn write_entry(project: &Project, file: &str, key: &str, entry: &Value) {
    project.write(file, json!({key: {"ship-demo": entry}}).to_string());
}

fn read_entry(project: &Project, file: &str, key: &str) -> Value {
    parse_json(&project.read(file))[key]["ship-demo"].take()
}

#[test]
fn gemini_server_reads_a_value_with_a_dollar_sign_from_an_env_file() {
    let tool = "  get_length: { description: Use this to check the token., text: '{{ env.PAGE_KEY | length }}' }\n";
    let project = Project::new(
        &(SPEC.replace("env:\n", "env:\n  PAGE_KEY: { description: A key }\n") + tool),
    );
    let output = register_with_env(&project, "--client gemini", &[("PAGE_KEY", SPECIAL_VALUE)])
        .assert_exit_code(0);
    assert_contains(&output.stderr, "would corrupt PAGE_KEY");
    let env_file = "home/.gemini/ship-demo.env";
    assert_eq!(project.read(env_file), "PAGE_KEY=\n");
    assert_eq!(
        fs::metadata(project.resolve_path(env_file)).unwrap().permissions().mode() & 0o077,
        0
    );

    project.write(env_file, format!("PAGE_KEY={SPECIAL_VALUE}\n"));
    let output = run_register(&project, "--client gemini").assert_exit_code(0);
    assert!(output.stdout.contains("already") && !output.stderr.contains("PAGE_KEY"), "{output:?}");
    let entry = read_entry(&project, GEMINI_CONFIG_PATH, "mcpServers");
    assert_eq!(entry["env"], json!({"API_TOKEN": "${API_TOKEN}"}));
    let args = entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let mut client = Client::spawn(Command::new(entry["command"].as_str().unwrap()).args(args));
    assert_eq!(client.call_tool_ok("get_length", json!({})), SPECIAL_VALUE.len().to_string());
}

#[test]
fn header_value_that_the_client_would_corrupt_is_rejected() {
    let project = Project::new(&create_remote_spec());
    for (client, exit_code) in [("gemini", 1), ("opencode", 1), ("cursor", 0)] {
        let args = format!("--client {client} --url {URL}");
        let output = register_with_env(&project, &args, &[("MCP_TOKEN", SPECIAL_VALUE)])
            .assert_exit_code(exit_code);
        assert_eq!(output.stderr.contains("would corrupt MCP_TOKEN"), exit_code == 1, "{output:?}");
        assert!(!output.stderr.contains("w0rd"));
    }
}

#[test]
fn re_registration_replaces_only_generated_references() {
    let portable_env =
        json!({"API_URL": "mine", "API_TOKEN": "${API_TOKEN}", "REGION": "${REGION:-}"});
    let cases = [
        ("claude-code", "home/.claude.json", "mcpServers", "env", "${", portable_env),
        (
            "gemini",
            GEMINI_CONFIG_PATH,
            "mcpServers",
            "env",
            "${",
            json!({"API_URL": "mine", "API_TOKEN": "${API_TOKEN}"}),
        ),
        (
            "opencode",
            "home/.config/opencode/opencode.json",
            "mcp",
            "environment",
            "{env:",
            json!({"API_URL": "mine"}),
        ),
    ];
    let project = Project::new(&create_npm_spec());
    for (client, file, key, map_key, prefix, mut expected) in cases {
        let mut env = create_references(prefix);
        env["API_URL"] = "mine".into();
        env["HTTPS_PROXY"] = format!("{prefix}HTTPS_PROXY}}").into();
        expected["HTTPS_PROXY"] = env["HTTPS_PROXY"].clone();
        write_entry(&project, file, key, &json!({"command": "npx", map_key: env}));
        run_register(&project, &format!("--client {client}")).assert_exit_code(0);
        assert_eq!(read_entry(&project, file, key)[map_key], expected, "{client}");
    }
}

#[test]
fn vscode_entry_moves_to_the_portable_file() {
    for (scope, editor_path, portable_path) in [
        ("user", EDITOR_CONFIG_PATH, PORTABLE_CONFIG_PATH),
        ("project", ".vscode/mcp.json", ".mcp.json"),
    ] {
        let project = Project::new(&create_npm_spec());
        write_entry(&project, editor_path, "servers", &create_editor_entry());
        let args = format!("--client vscode --scope {scope}");
        assert_contains(&run_register(&project, &args).assert_exit_code(0).stderr, editor_path);
        assert_eq!(read_entry(&project, editor_path, "servers"), Value::Null);
        let entry = read_entry(&project, portable_path, "mcpServers");
        assert_eq!(entry["args"], create_editor_entry()["args"]);
        assert_eq!(entry["env"]["REGION"], "${REGION:-}");

        write_entry(&project, editor_path, "servers", &create_editor_entry());
        run_register(&project, &format!("{args} --remove")).assert_exit_code(0);
        assert_eq!(read_entry(&project, editor_path, "servers"), Value::Null);
        assert_eq!(read_entry(&project, portable_path, "mcpServers"), Value::Null);
    }
}

#[test]
fn vscode_entry_with_editor_settings_stays_in_the_editor_file() {
    let project = Project::new(&create_npm_spec());
    let mut entry = create_editor_entry();
    entry["env"]["API_TOKEN"] = "${input:token}".into();
    write_entry(&project, EDITOR_CONFIG_PATH, "servers", &entry);
    run_register(&project, "--client vscode").assert_exit_code(0);
    assert_eq!(read_entry(&project, EDITOR_CONFIG_PATH, "servers"), entry);
    assert!(!project.resolve_path(PORTABLE_CONFIG_PATH).exists());
}

#[test]
fn home_variables_select_the_file() {
    let project = Project::new(&create_npm_spec());
    let directory = project.resolve_path("custom").display().to_string();
    let env = [("COPILOT_HOME", directory.as_str()), ("GEMINI_CLI_HOME", &directory)];
    for (client, file) in
        [("vscode", "custom/mcp-config.json"), ("gemini", "custom/.gemini/settings.json")]
    {
        register_with_env(&project, &format!("--client {client}"), &env).assert_exit_code(0);
        assert_eq!(read_entry(&project, file, "mcpServers")["command"], "npx");
    }

    // Release 0.1.0 ignored `GEMINI_CLI_HOME`.
    fs::remove_dir_all(&directory).unwrap();
    write_entry(&project, GEMINI_CONFIG_PATH, "mcpServers", &json!({"command": "npx"}));
    register_with_env(&project, "--client gemini --remove", &env).assert_exit_code(0);
    assert_eq!(read_entry(&project, GEMINI_CONFIG_PATH, "mcpServers"), Value::Null);
}
