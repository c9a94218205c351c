//! Tests the configuration that `register` writes for each client.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::support::{Client, CommandOutput, Project, assert_contains, create_mcpgen_command};
use crate::{SPEC, create_npm_spec, parse_json};

pub const SECRET: &str = "s3cret-value-0123";
pub const URL: &str = "https://mcp.example.com/mcp";

/// Runs `register` in the project directory, with the subdirectory `home` as the home directory.
pub fn run_register(project: &Project, args: &str) -> CommandOutput {
    register_with_env(project, args, &[])
}

pub fn register_with_env(project: &Project, args: &str, env: &[(&str, &str)]) -> CommandOutput {
    let mut command = create_mcpgen_command();
    command
        .env_clear()
        .env("HOME", project.resolve_path("home"))
        .env("PATH", project.resolve_path("bin"));
    command.env("API_TOKEN", SECRET).envs(env.iter().copied()).current_dir(project.root());
    CommandOutput::from_command(command.arg("register").args(args.split(' ')))
}

pub fn create_remote_spec() -> String {
    let bearer_auth_settings = r#"auth: { bearer: "{{ env.API_TOKEN }}" }"#;
    let spec = SPEC
        .replace(bearer_auth_settings, "auth: { caller: X-Api-Key }")
        .replace("API_TOKEN", "MCP_TOKEN");
    spec + r#"serve: { auth: { bearer: "{{ env.MCP_TOKEN }}" } }"#
}

#[test]
fn config_file_key_and_variable_syntax_depend_on_the_client() {
    let build_env = |opening_delimiter: &str| {
        let names = ["API_URL", "API_TOKEN", "REGION"];
        names.iter().map(|name| (*name, format!("{opening_delimiter}{name}}}"))).collect::<Value>()
    };
    let args = json!(["-y", "@corp/ship-demo-mcp"]);
    let build_common_config =
        |env| json!({"mcpServers": {"ship-demo": {"command": "npx", "args": args, "env": env}}});
    let portable_env =
        json!({"API_URL": "${API_URL}", "API_TOKEN": "${API_TOKEN}", "REGION": "${REGION:-}"});
    let command = json!(["npx", "-y", "@corp/ship-demo-mcp"]);
    let opencode_entry = json!({"type": "local", "command": command, "environment": {}});
    let zed_entry = json!({"command": "npx", "args": args, "env": {}});
    let cases = [
        (
            "claude-code",
            ".claude.json",
            Some(".mcp.json"),
            build_common_config(portable_env.clone()),
        ),
        (
            "cursor",
            ".cursor/mcp.json",
            Some(".cursor/mcp.json"),
            build_common_config(build_env("${env:")),
        ),
        (
            "windsurf",
            ".codeium/windsurf/mcp_config.json",
            None,
            build_common_config(build_env("${env:")),
        ),
        (
            "devin",
            ".config/devin/mcp_config.json",
            Some(".devin/mcp_config.json"),
            build_common_config(build_env("${env:")),
        ),
        (
            "gemini",
            ".gemini/settings.json",
            Some(".gemini/settings.json"),
            build_common_config(json!({"API_TOKEN": "${API_TOKEN}"})),
        ),
        (
            "vscode",
            ".copilot/mcp-config.json",
            Some(".mcp.json"),
            build_common_config(portable_env),
        ),
        (
            "opencode",
            ".config/opencode/opencode.json",
            Some("opencode.json"),
            json!({"mcp": {"ship-demo": opencode_entry}}),
        ),
        (
            "zed",
            ".config/zed/settings.json",
            Some(".zed/settings.json"),
            json!({"context_servers": {"ship-demo": zed_entry}}),
        ),
    ];
    let project = Project::new(&create_npm_spec());
    for (client, user_file, project_file, expected) in cases {
        run_register(&project, &format!("--client {client}")).assert_exit_code(0);
        assert_eq!(parse_json(&project.read(&format!("home/{user_file}"))), expected, "{client}");
        let output = run_register(&project, &format!("--client {client} --scope project"));
        match project_file {
            Some(file) => assert_eq!(parse_json(&project.read(file)), expected, "{client}"),
            None => assert_contains(&output.assert_exit_code(1).stderr, "has no project scope"),
        }
    }
}

#[test]
fn codex_entry_lists_forwarded_variables() {
    let project = Project::new(&create_npm_spec());
    let expected = r#"[mcp_servers.ship-demo]
command = "npx"
args = ["-y", "@corp/ship-demo-mcp"]
env_vars = ["API_URL", "API_TOKEN", "REGION"]
"#;
    for (scope, file) in [("user", "home/.codex/config.toml"), ("project", ".codex/config.toml")] {
        run_register(&project, &format!("--client codex --scope {scope}")).assert_exit_code(0);
        assert_eq!(project.read(file), expected);
    }
}

#[test]
fn claude_desktop_uses_absolute_command_and_preserves_user_values() {
    let project = Project::new(&create_npm_spec());
    assert_contains(
        &run_register(&project, "--client claude-desktop").assert_exit_code(1).stderr,
        "install Node.js",
    );
    let install_program = |file: &str| {
        project.write(file, "");
        fs::set_permissions(project.resolve_path(file), PermissionsExt::from_mode(0o755)).unwrap();
    };
    install_program("bin/npx");
    let output = run_register(&project, "--client claude-desktop").assert_exit_code(1);
    assert_contains(&output.stderr, "the path of node");
    install_program("bin/node");
    let output = run_register(&project, "--client claude-desktop").assert_exit_code(0);
    assert_contains(
        &output.stderr,
        r#"Set these keys under "env" in the configuration file: API_URL, API_TOKEN."#,
    );
    let file = "home/.config/Claude/claude_desktop_config.json";
    let entry = &parse_json(&project.read(file))["mcpServers"]["ship-demo"];
    assert_eq!(entry["command"], project.resolve_path("bin/npx").to_str().unwrap());
    let search_path = format!(
        "{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
        project.resolve_path("bin").display()
    );
    assert_eq!(
        entry["env"],
        json!({"API_URL": "", "API_TOKEN": "", "REGION": "", "PATH": search_path})
    );

    let edited_config = project.read(file).replace(r#""API_TOKEN": """#, r#""API_TOKEN": "mine""#);
    project.write(file, &edited_config);
    let output = run_register(&project, "--client claude-desktop").assert_exit_code(0);
    assert_contains(&output.stderr, "in the configuration file: API_URL.");
    assert_eq!(project.read(file), edited_config);

    ["upgraded/npx", "upgraded/node"].into_iter().for_each(install_program);
    let upgraded_path = project.resolve_path("upgraded").display().to_string();
    register_with_env(&project, "--client claude-desktop", &[("PATH", &upgraded_path)])
        .assert_exit_code(0);
    let entry = &parse_json(&project.read(file))["mcpServers"]["ship-demo"];
    assert_eq!(entry["env"]["PATH"], format!("{upgraded_path}:{search_path}"));
}

#[test]
fn local_scope_is_keyed_by_the_repository() {
    let project = Project::new(&create_npm_spec());
    project.write(".git/HEAD", "");
    project.write("app/file", "");
    let mut command = create_mcpgen_command();
    command
        .env_clear()
        .env("CLAUDE_CONFIG_DIR", project.resolve_path("claude"))
        .env("HOME", project.resolve_path("home"));
    command.current_dir(project.resolve_path("app"));
    CommandOutput::from_command(command.args([
        "register",
        "..",
        "--client",
        "claude-code",
        "--scope",
        "local",
    ]))
    .assert_exit_code(0);
    let root = project.root().canonicalize().unwrap();
    let config = parse_json(&project.read("claude/.claude.json"));
    assert_eq!(
        config["projects"][root.to_str().unwrap()]["mcpServers"]["ship-demo"]["command"],
        "npx"
    );
    assert_contains(
        &run_register(&project, "--client cursor --scope local").assert_exit_code(1).stderr,
        "only Claude Code",
    );
}

#[test]
fn the_managed_file_is_only_printed() {
    let project = Project::new(&create_npm_spec());
    let output =
        run_register(&project, "--client claude-code --scope managed --print").assert_exit_code(0);
    assert_eq!(parse_json(&output.stdout)["mcpServers"]["ship-demo"]["command"], "npx");
    assert_contains(&output.stderr, "/etc/claude-code/managed-mcp.json");
    assert_contains(
        &run_register(&project, "--client claude-code --scope managed").assert_exit_code(1).stderr,
        "--print",
    );
}

#[test]
fn print_flag_neither_prints_nor_modifies_the_users_file() {
    let project = Project::new(&create_npm_spec());
    let config =
        format!(r#"{{"mcpServers": {{"ship-demo": {{"env": {{"API_TOKEN": "{SECRET}"}}}}}}}}"#);
    project.write("home/.cursor/mcp.json", &config);
    let output = run_register(&project, "--client cursor --print").assert_exit_code(0);
    assert_eq!(
        parse_json(&output.stdout)["mcpServers"]["ship-demo"]["env"]["API_TOKEN"],
        "${env:API_TOKEN}"
    );
    assert_eq!(project.read("home/.cursor/mcp.json"), config);
}

#[test]
fn entry_uses_serve_until_a_release_binary_exists() {
    let project = Project::new(SPEC);
    let register_entry = || {
        run_register(&project, "--client cursor").assert_exit_code(0);
        parse_json(&project.read("home/.cursor/mcp.json"))["mcpServers"]["ship-demo"].take()
    };
    let served_entry = register_entry();
    let mut command = std::process::Command::new(served_entry["command"].as_str().unwrap());
    command.args(served_entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    let mut client = Client::spawn(command.current_dir("/").env("REGION", "${env:REGION}"));
    assert_eq!(client.call_tool_ok("say_hello", json!({})), "Hello, world, from eu!");

    project.write("target/release/ship-demo", "");
    let binary_path = project.resolve_path("target/release/ship-demo").canonicalize().unwrap();
    assert_eq!(
        (&register_entry()["command"], &register_entry()["args"]),
        (&json!(binary_path), &json!([]))
    );
}

#[test]
fn server_with_handlers_prints_a_build_hint() {
    let handler_tool_yaml =
        "  count_words:\n    description: Use this to count words.\n    rust: true\n";
    for (tool, requires_build) in [("", false), (handler_tool_yaml, true)] {
        let output = run_register(&Project::new(&[SPEC, tool].concat()), "--client cursor")
            .assert_exit_code(0);
        assert_eq!(
            output.stderr.contains("Run `cargo build` first"),
            requires_build,
            "{}",
            output.stderr
        );
    }
}

#[test]
fn project_scope_contains_no_local_paths() {
    let project = Project::new(SPEC);
    project.write("target/release/ship-demo", "");
    let output = run_register(&project, "--client claude-code --scope project").assert_exit_code(0);
    assert_contains(&output.stderr, "cargo install");
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    assert_eq!(parse_json(&project.read(".mcp.json")), parse_json(&project.read("mcp.json")));
    assert_eq!(
        parse_json(&project.read(".mcp.json"))["mcpServers"]["ship-demo"]["command"],
        "ship-demo"
    );
}

#[test]
fn remote_entry_includes_required_headers() {
    let build_headers = |opening_delimiter: &str| json!({"Authorization": format!("Bearer {opening_delimiter}MCP_TOKEN}}"), "X-Api-Key": format!("{opening_delimiter}SHIP_DEMO_API_KEY}}")});
    let cases = [
        (
            "claude-code",
            "mcpServers",
            json!({"type": "http", "url": URL, "headers": build_headers("${")}),
        ),
        ("cursor", "mcpServers", json!({"url": URL, "headers": build_headers("${env:")})),
        ("windsurf", "mcpServers", json!({"serverUrl": URL, "headers": build_headers("${env:")})),
        (
            "devin",
            "mcpServers",
            json!({"transport": "http", "url": URL, "headers": build_headers("${env:")}),
        ),
        (
            "vscode",
            "mcpServers",
            json!({"type": "http", "url": URL, "headers": build_headers("${")}),
        ),
        (
            "opencode",
            "mcp",
            json!({"type": "remote", "url": URL, "headers": build_headers("{env:")}),
        ),
        (
            "gemini",
            "mcpServers",
            json!({"type": "http", "url": URL, "headers": build_headers("${")}),
        ),
        ("zed", "context_servers", json!({"url": URL})),
    ];
    let project = Project::new(&create_remote_spec());
    let print_entry =
        |client: &str| run_register(&project, &format!("--client {client} --url {URL} --print"));
    for (client, key, expected) in cases {
        assert_eq!(
            parse_json(&print_entry(client).assert_exit_code(0).stdout)[key]["ship-demo"],
            expected,
            "{client}"
        );
    }
    let codex_entry = r#"[mcp_servers.ship-demo]
url = "https://mcp.example.com/mcp"
bearer_token_env_var = "MCP_TOKEN"
env_http_headers = { X-Api-Key = "SHIP_DEMO_API_KEY" }
"#;
    assert_eq!(print_entry("codex").stdout, codex_entry);
    assert_contains(&print_entry("zed").stderr, "Authorization (`Bearer TOKEN`), X-Api-Key");
    assert_contains(&print_entry("claude-desktop").assert_exit_code(1).stderr, "Connectors");
}

#[test]
fn relative_url_or_url_with_credentials_is_rejected() {
    let project = Project::new(SPEC);
    let urls = [
        "mcp.example.com:80".to_owned(),
        format!("https://me:{SECRET}@example.com/mcp"),
        format!("{URL}?key={SECRET}"),
    ];
    for url in urls {
        let output =
            run_register(&project, &format!("--client cursor --url {url}")).assert_exit_code(1);
        assert!(
            output.stderr.contains("--url") && !output.stderr.contains(SECRET),
            "{}",
            output.stderr
        );
    }
    assert!(!project.resolve_path("home").exists());
}

#[test]
fn json_reports_the_change() {
    let project = Project::new(&create_npm_spec());
    for (flags, change) in [("", "added"), ("", "unchanged"), (" --remove", "removed")] {
        let output = run_register(&project, &format!("--client cursor --json{flags}"));
        let report = parse_json(&output.assert_exit_code(0).stdout);
        assert_eq!(report["change"], change);
        assert_eq!(report["file"], project.resolve_path("home/.cursor/mcp.json").to_str().unwrap());
    }
}
