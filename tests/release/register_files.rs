//! `register` preserves unrelated content in the user's configuration file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::register::{SECRET, run_register};
use crate::support::{Project, assert_contains};
use crate::{create_npm_spec, parse_json};

const ZED_CONFIG_PATH: &str = "home/.config/zed/settings.json";
const CODEX_CONFIG_PATH: &str = "home/.codex/config.toml";
const CURSOR_CONFIG_PATH: &str = "home/.cursor/mcp.json";

const JSONC_CONFIG: &str = r#"// 我的设置
{
	"theme": "One Dark", // at night
	"big": 12345678901234567890.10,
	"context_servers": {
		/* keep me */
		"other": { "command": "other", "args": [] },
	},
}
"#;

const TOML_CONFIG: &str = r#"# 我的设置
model = 'gpt'   # at night

[mcp_servers.other]
command = "other"

# Trusted
[projects."/src/app"]
since = 2026-01-01
# trust_level = "trusted"
"#;

fn create_project_with_file(file: &str, contents: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&create_npm_spec());
    project.write(file, contents);
    project
}

#[test]
fn add_and_remove_round_trip_in_every_encoding() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let json_entry = "\t\t\"ship-demo\": {\n\t\t\t\"command\": \"npx\",\n\t\t\t\"args\": [\"-y\", \"@corp/ship-demo-mcp\"],\n\t\t\t\"env\": {},\n\t\t},\n\t},\n}";
    let toml_entry = r#"
[mcp_servers.ship-demo]
command = "npx"
args = ["-y", "@corp/ship-demo-mcp"]
env_vars = ["API_URL", "API_TOKEN", "REGION"]
"#;
    let cases = [
        ("zed", ZED_CONFIG_PATH, JSONC_CONFIG, JSONC_CONFIG.replace("\t},\n}", json_entry)),
        ("codex", CODEX_CONFIG_PATH, TOML_CONFIG, format!("{TOML_CONFIG}{toml_entry}")),
    ];
    for (client, file, original_contents, updated_contents) in cases {
        for encode_text in encodings {
            let project = create_project_with_file(file, encode_text(original_contents));
            for (flag, message, expected) in [
                ("", "Added", &*updated_contents),
                ("", "already", &updated_contents),
                (" --remove", "Removed", original_contents),
                (" --remove", "is not in", original_contents),
            ] {
                assert_contains(
                    &run_register(&project, &format!("--client {client}{flag}"))
                        .assert_exit_code(0)
                        .stdout,
                    message,
                );
                let actual = fs::read(project.resolve_path(file)).unwrap();
                assert!(actual == encode_text(expected), "{}", String::from_utf8_lossy(&actual));
            }
        }
    }
}

#[test]
fn an_update_preserves_values_flags_settings_and_comments() {
    let original_contents = r#"{"mcpServers": {"ship-demo": {
  "command": "/old/ship-demo", // from January
  "args": ["--read-only", "--env-file", "/home/me/.env"],
  "timeout": 9,
  "env": {"API_TOKEN": "by hand", /* ours */ "API_URL": "", "HTTPS_PROXY": "x", "REGION": "${env:MINE}"}
}}}"#;
    let project = create_project_with_file(CURSOR_CONFIG_PATH, original_contents);
    assert_contains(
        &run_register(&project, "--client cursor").assert_exit_code(0).stdout,
        "Updated",
    );
    let updated_contents = original_contents
        .replace("/old/ship-demo", "npx")
        .replace(r#"["--read"#, r#"["-y", "@corp/ship-demo-mcp", "--read"#)
        .replace(r#""API_URL": """#, r#""API_URL": "${env:API_URL}""#);
    assert_eq!(project.read(CURSOR_CONFIG_PATH), updated_contents);
}

#[test]
fn update_supports_every_toml_table_syntax() {
    let cases = [
        "[mcp_servers.ship-demo]\ncommand = 'old' # note\nenv_vars = ['MINE']\n[mcp_servers.ship-demo.env]\nA = 'b'\n",
        "[mcp_servers]\nship-demo = { command = 'old', env_vars = ['MINE'], env = { A = 'b' } } # note\n",
        "mcp_servers.ship-demo.command = 'old' # note\nmcp_servers.ship-demo.env.A = 'b'\nmcp_servers.ship-demo.env_vars = ['MINE']\n",
        "mcp_servers = { ship-demo = { command = 'old', env_vars = ['MINE'], env.A = 'b' } } # note\n",
    ];
    for original_contents in cases {
        let project = create_project_with_file(CODEX_CONFIG_PATH, original_contents);
        run_register(&project, "--client codex").assert_exit_code(0);
        let updated_contents = project.read(CODEX_CONFIG_PATH);
        let document: toml_edit::DocumentMut = updated_contents.parse().unwrap();
        let entry = &document["mcp_servers"]["ship-demo"];
        assert_eq!(
            (entry["command"].as_str(), entry["env"]["A"].as_str()),
            (Some("npx"), Some("b"))
        );
        assert_eq!(entry["args"][0].as_str(), Some("-y"));
        assert_contains(&updated_contents, r#"["MINE", "API_URL", "API_TOKEN", "REGION"]"#);
        assert_contains(&updated_contents, "# note");
    }
}

#[test]
fn removing_a_toml_table_preserves_preceding_comments() {
    let original_contents =
        "a = 1\n# b = 2\n\n[mcp_servers.ship-demo]\ncommand = 'x'\n\n[tui]\nc = 3\n";
    let project = create_project_with_file(CODEX_CONFIG_PATH, original_contents);
    run_register(&project, "--client codex --remove").assert_exit_code(0);
    assert_eq!(project.read(CODEX_CONFIG_PATH), "a = 1\n# b = 2\n\n[tui]\nc = 3\n");
}

#[test]
fn switching_to_a_url_drops_references_and_fails_on_literal_values() {
    let project = create_project_with_file(CURSOR_CONFIG_PATH, "");
    let url_arguments = "--client cursor --url https://example.com/mcp";
    run_register(&project, "--client cursor").assert_exit_code(0);
    let local_config = project.read(CURSOR_CONFIG_PATH);
    run_register(&project, url_arguments).assert_exit_code(0);
    assert_eq!(
        parse_json(&project.read(CURSOR_CONFIG_PATH))["mcpServers"]["ship-demo"],
        json!({"url": "https://example.com/mcp"})
    );

    let edited_config = local_config.replace("${env:API_TOKEN}", "by hand");
    project.write(CURSOR_CONFIG_PATH, &edited_config);
    assert_contains(
        &run_register(&project, url_arguments).assert_exit_code(1).stderr,
        r#"custom settings under "env""#,
    );
    assert_eq!(project.read(CURSOR_CONFIG_PATH), edited_config);
}

#[test]
fn literal_token_is_not_reused_for_another_host() {
    let entry = json!({"url": "https://a.example.com/", "headers": {"Authorization": SECRET}});
    let project = create_project_with_file(
        CURSOR_CONFIG_PATH,
        json!({"mcpServers": {"ship-demo": entry}}).to_string(),
    );
    let output = run_register(&project, "--client cursor --url https://b.example.com/mcp")
        .assert_exit_code(1);
    assert_contains(&output.stderr, r#"custom settings under "headers""#);
    run_register(&project, "--client cursor --url https://a.example.com/mcp").assert_exit_code(0);
    assert_contains(&project.read(CURSOR_CONFIG_PATH), SECRET);
}

#[test]
fn a_conflicting_entry_is_backed_up_before_replacement() {
    let entry = json!({"command": "docker", "args": ["run", "mcp/ship-demo", SECRET]});
    let project = create_project_with_file(
        CURSOR_CONFIG_PATH,
        json!({"mcpServers": {"ship-demo": entry}}).to_string(),
    );
    let stdout = run_register(&project, "--client cursor").assert_exit_code(0).stdout;
    let backup_path = stdout.trim_end().split_once("is saved in ").unwrap().1;
    assert_eq!(parse_json(&project.read(backup_path)), entry);
    assert_eq!(fs::metadata(backup_path).unwrap().permissions().mode() & 0o077, 0);
    assert!(!stdout.contains(SECRET) && !project.read(CURSOR_CONFIG_PATH).contains(SECRET));
}

#[test]
fn parse_error_reports_location_without_file_contents() {
    let cases = [
        (
            "cursor",
            CURSOR_CONFIG_PATH,
            format!("{{\n \"a\": \"{SECRET}\" \"b\": 1\n}}").into_bytes(),
            "line 2, column",
        ),
        ("cursor", CURSOR_CONFIG_PATH, b"{\"mcpServers\": {".into(), "line 1, column"),
        ("cursor", CURSOR_CONFIG_PATH, b"[]".into(), "expected a JSON object"),
        (
            "cursor",
            CURSOR_CONFIG_PATH,
            b"{\"mcpServers\": [1]}".into(),
            "\"mcpServers\" must be an object",
        ),
        ("cursor", CURSOR_CONFIG_PATH, b"{\n\"caf\xe9\": 1}".into(), "line 2 is not UTF-8"),
        ("cursor", CURSOR_CONFIG_PATH, "{\"a\":".repeat(100_000).into(), "line 1, column"),
        ("codex", CODEX_CONFIG_PATH, format!("a = 1\nb = \"{SECRET}\n").into(), "line 2, column"),
        ("codex", CODEX_CONFIG_PATH, b"mcp_servers = 1".into(), "`mcp_servers` must be a table"),
    ];
    for (client, file, contents, cause) in cases {
        let project = create_project_with_file(file, &contents);
        let output = run_register(&project, &format!("--client {client}")).assert_exit_code(1);
        assert_contains(&output.stderr, &format!("{file} was not modified"));
        assert_contains(&output.stderr, cause);
        assert!(!output.stderr.contains(SECRET));
        assert_eq!(fs::read(project.resolve_path(file)).unwrap(), contents);
    }
}

#[test]
fn entry_is_added_to_valid_edge_case_files() {
    let cases =
        [" \n", "{}", r#"{"mcpServers": null}"#, r#"{"mcpServers": {"a": {}}, "mcpServers": {}}"#];
    for original_contents in cases {
        let project = create_project_with_file(CURSOR_CONFIG_PATH, original_contents);
        run_register(&project, "--client cursor").assert_exit_code(0);
        assert_eq!(
            parse_json(&project.read(CURSOR_CONFIG_PATH))["mcpServers"]["ship-demo"]["command"],
            "npx"
        );
    }
    let project = create_project_with_file("opencode.jsonc", r#"{"mcp": {"servers": {}}}"#);
    run_register(&project, "--client opencode --scope project").assert_exit_code(0);
    assert_eq!(
        parse_json(&project.read("opencode.jsonc"))["mcp"]["servers"]["ship-demo"]["type"],
        "local"
    );
}

#[test]
fn unpaired_surrogate_escapes_are_preserved() {
    let original_contents = "{\n  \"history\": \"\\uD83D \\udc00 \\ud83d\\ude00 \\ufffd \\\\ud83d \u{e000}\u{e000}\",\n  \"mcpServers\": {}\n}";
    let project = create_project_with_file(CURSOR_CONFIG_PATH, original_contents);
    run_register(&project, "--client cursor").assert_exit_code(0);
    let updated_contents = project.read(CURSOR_CONFIG_PATH);
    assert_contains(&updated_contents, "ship-demo");
    assert_eq!(updated_contents.lines().nth(1), original_contents.lines().nth(1));
}

#[test]
fn symlinks_and_permissions_are_preserved_and_new_files_are_private() {
    let project = create_project_with_file("dotfiles/mcp.json", "{}");
    let get_mode =
        |file| fs::metadata(project.resolve_path(file)).unwrap().permissions().mode() & 0o777;
    let set_mode = |mode| {
        fs::set_permissions(
            project.resolve_path(CURSOR_CONFIG_PATH),
            PermissionsExt::from_mode(mode),
        )
        .unwrap()
    };
    fs::create_dir_all(project.resolve_path("home/.cursor")).unwrap();
    symlink("../../dotfiles/mcp.json", project.resolve_path(CURSOR_CONFIG_PATH)).unwrap();
    set_mode(0o440);
    assert_contains(
        &run_register(&project, "--client cursor").assert_exit_code(1).stderr,
        "read-only",
    );
    set_mode(0o640);
    run_register(&project, "--client cursor").assert_exit_code(0);
    assert!(project.resolve_path(CURSOR_CONFIG_PATH).is_symlink());
    assert_contains(&project.read("dotfiles/mcp.json"), "ship-demo");
    assert_eq!(get_mode(CURSOR_CONFIG_PATH), 0o640);
    assert_eq!(fs::read_dir(project.resolve_path("dotfiles")).unwrap().count(), 1);

    run_register(&project, "--client zed --remove").assert_exit_code(0);
    assert!(!project.resolve_path("home/.config").exists());
    run_register(&project, "--client zed").assert_exit_code(0);
    assert_eq!(get_mode(ZED_CONFIG_PATH), 0o600);
}

#[test]
fn concurrent_registrations_are_all_saved() {
    let project = Project::empty();
    std::thread::scope(|thread_scope| {
        for server_index in 0..8 {
            let project = &project;
            project.write(
                &format!("{server_index}.yaml"),
                crate::SPEC.replace("ship-demo", &format!("s{server_index}")),
            );
            thread_scope.spawn(move || {
                run_register(project, &format!("{server_index}.yaml --client cursor"))
                    .assert_exit_code(0)
            });
        }
    });
    assert_eq!(
        parse_json(&project.read(CURSOR_CONFIG_PATH))["mcpServers"].as_object().unwrap().len(),
        8
    );
}
