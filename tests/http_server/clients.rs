//! Tests the official TypeScript clients, and a real authorization server.

use std::process::Command;

use serde_json::{Value, json};

use crate::compiled::{build_multi_user_spec, create_multi_user_server_command};
use crate::harness::{CONFIRM_TOOL, Server, build_spec, find_free_address};
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, ServerMode, get_repository_root,
};

pub fn build_node_command(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(get_repository_root().join("tests/clients").join(script));
    command
}

/// Asserts that `tool` returns `expected` to each client over each transport.
fn check_transports(server: impl Fn() -> Command, tool: &str, expected: &str) {
    let api = MockUpstream::new(|request| {
        let is_authorized = request.header("authorization") == Some("Bearer adas-own");
        MockResponse::new(if is_authorized { 200 } else { 401 }, "from the API")
    });
    let env = [("API_URL", &*api.url), ("SECRET", "mcp-token"), ("OTHER_SECRET", "adas-own")];
    let (remote_server, local_command) = (Server::start(server(), "127.0.0.1:0", &env), server());
    let mut script = build_node_command("transports.ts");
    script
        .args([tool, &format!("http://{}", remote_server.address)])
        .arg(local_command.get_program())
        .args(local_command.get_args());
    let actual: Value =
        CommandOutput::from_command(script.envs(env)).assert_exit_code(0).stdout.parse().unwrap();
    let labels = [
        "1 stdio",
        "1 http",
        "1 sse",
        "2 stdio",
        "2 http",
        "2 sse",
        "2 stdio 2026-07-28",
        "2 http 2026-07-28",
    ];
    assert_eq!(actual, Value::from_iter(labels.map(|label| (label, expected))));
}

#[test]
#[ignore = "requires Node and the official TypeScript SDKs"]
fn the_clients_call_a_compiled_server_over_every_transport() {
    check_transports(create_multi_user_server_command, "get_path", "from the API");
}

#[test]
#[ignore = "requires Node and the official TypeScript SDKs"]
fn clients_handle_elicitation_over_every_transport() {
    let project =
        Project::new(&build_multi_user_spec().replace("serve:", &format!("{CONFIRM_TOOL}serve:")));
    check_transports(|| project.create_server_command(ServerMode::Served), "drop_table", "dropped");
}

#[test]
#[ignore = "requires Node, the official TypeScript SDK and oidc-provider"]
fn client_and_server_authenticate_with_a_real_authorization_server() {
    let (address, issuer) = (find_free_address(), format!("http://{}", find_free_address()));
    let resource = format!("http://{address}/mcp");
    let source = format!(
        r#"auth: {{ oauth2: {{ token_url: "{issuer}/token", client_id: robot, client_secret: "{{{{ env.SECRET }}}}", params: {{ resource: "https://api.example" }} }} }}"#
    );
    let suffix = format!(
        "  read_secret:\n    description: Reads it.\n    scopes: [admin]\n    text: read\nserve:\n  auth:\n    oauth: {{ issuer: \"{issuer}\", resource: \"{resource}\", scopes: [use] }}"
    );
    let (api, project) = (
        MockUpstream::new(|_| MockResponse::new(200, "from the API")),
        Project::new(&build_spec(&source, &suffix)),
    );
    let server = Server::start(
        project.create_server_command(ServerMode::Served),
        &address,
        &[("API_URL", &api.url), ("SECRET", "robot: secret+")],
    );

    let actual: Value =
        CommandOutput::from_command(build_node_command("sign-in.ts").args([&issuer, &resource]))
            .assert_exit_code(0)
            .stdout
            .parse()
            .unwrap();
    let expected = json!({
        "signed in": "from the API",
        "stepped up": "read",
        "requested scopes": ["use", "use admin"],
        "RS256": 200, "PS256": 200, "ES256": 200, "EdDSA": 200,
        "expired": "401 The token has expired.",
        "unsigned": "401 The token is not a signed JWT.",
        "another audience": "401 The token is for another audience.",
        "missing scope": "403 The token lacks the required scope `admin`.",
    });
    assert_eq!(actual, expected);
    assert_eq!(server.wait_for_log("read_secret")["caller"], "ada");
    assert!(api.get_last_request().header("authorization").unwrap().starts_with("Bearer eyJ"));
}
