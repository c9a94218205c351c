//! Tests `login` and the configuration in `docs/multi-user.md` with a real OpenID provider, Gitea
//! and PostgreSQL.

use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::{fs, str::FromStr};

use serde_json::{Value, json};

use crate::clients::build_node_command;
use crate::cluster::{Cluster, PASSWORD};
use crate::harness::{Server, build_spec, find_free_address};
use crate::login::{PendingLogin, build_command, expire_stored_token};
use crate::support::{
    CommandOutput, Project, ServerMode, assert_contains, get_repository_root, wait_until,
};
use crate::wire::{Connection, Request};

/// The user ID of `nobody`, because Gitea cannot run as root.
const UNPRIVILEGED_USER_ID: u32 = 65534;

/// A process that listens on `address` until the `Service` is dropped.
struct Service {
    address: String,
    process: Child,
}

impl Service {
    fn start(command: &mut Command, address: String) -> Self {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut service = Self { address, process };
        wait_until("the service to listen", || {
            assert_eq!(service.process.try_wait().unwrap(), None, "{command:?}");
            TcpStream::connect(&service.address).ok()
        });
        service
    }

    fn format_url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn start_identity_provider(api_tokens: &Value) -> Service {
    let address = find_free_address();
    let mut command = build_node_command("identity-provider.ts");
    Service::start(command.args([format!("http://{address}"), api_tokens.to_string()]), address)
}

/// Starts Gitea in `directory`. Returns the service and the access tokens of `root`, `ada` and
/// `bob`.
fn start_gitea(directory: &Project) -> (Service, Value) {
    let address = find_free_address();
    let (host, port) = address.split_once(':').unwrap();
    let configuration = format!(
        "[server]\nHTTP_ADDR={host}\nHTTP_PORT={port}\nDISABLE_SSH=true\nOFFLINE_MODE=true\n\
         [database]\nDB_TYPE=sqlite3\n[security]\nINSTALL_LOCK=true\n\
         [cron.update_checker]\nENABLED=false\n[log]\nLEVEL=Error\n"
    );
    directory.write("app.ini", configuration);
    let owner_uid =
        (directory.root().metadata().unwrap().uid() == 0).then_some(UNPRIVILEGED_USER_ID);
    for path in [directory.resolve_path(""), directory.resolve_path("app.ini")] {
        chown(path, owner_uid, None).unwrap();
    }
    let build_gitea_command = |arguments: &str| {
        let mut command = Command::new("gitea");
        command.arg("--config").arg(directory.resolve_path("app.ini")).args(arguments.split(' '));
        command.current_dir(directory.root()).env("USER", "git");
        command.env("HOME", directory.root()).env("GITEA_WORK_DIR", directory.root());
        if let Some(owner_uid) = owner_uid {
            command.uid(owner_uid);
        }
        command
    };
    let run_gitea = |arguments: &str| {
        CommandOutput::from_command(&mut build_gitea_command(arguments)).assert_exit_code(0).stdout
    };
    run_gitea("migrate");
    let mut tokens = json!({});
    for (name, is_admin) in [("root", true), ("ada", false), ("bob", false)] {
        let output = run_gitea(&format!(
            "admin user create --username {name} --email {name}@example.com --random-password \
             --must-change-password=false --admin={is_admin} --access-token --access-token-scopes all"
        ));
        let line = output.lines().find(|line| line.starts_with("Access token")).unwrap();
        tokens[name] = line.rsplit(' ').next().into();
    }
    (Service::start(&mut build_gitea_command("web"), address), tokens)
}

fn read_guide_code_block(language: &str) -> String {
    let page = fs::read_to_string(get_repository_root().join("docs/multi-user.md")).unwrap();
    page.split_once(&format!("```{language}\n")).unwrap().1.split("```").next().unwrap().to_owned()
}

#[test]
#[ignore = "requires Node, oidc-provider, Gitea, PostgreSQL and PgBouncer"]
fn tools_rows_and_upstream_identity_are_isolated_for_each_user() {
    let (gitea_directory, cluster) = (Project::empty(), Cluster::start());
    let (gitea, gitea_tokens) = start_gitea(&gitea_directory);
    let provider = start_identity_provider(&gitea_tokens);
    cluster.run_psql(&read_guide_code_block("sql").replace('…', PASSWORD));

    let (address, issuer) = (find_free_address(), provider.format_url());
    let (resource, api_url) = (format!("http://{address}/mcp"), gitea.format_url() + "/api/v1");
    let env = [
        ("ISSUER", &*issuer),
        ("TOKEN_URL", &format!("{issuer}/token")),
        ("PUBLIC_URL", &resource),
        ("GITEA_URL", &api_url),
        ("GITEA_ADMIN_TOKEN", gitea_tokens["root"].as_str().unwrap()),
        ("TICKETS_URL", &api_url),
        ("EXCHANGE_SECRET", "exchange-secret"),
        ("DATABASE_URL", &cluster.format_url("team_tools", "")),
    ];
    let project = Project::new(&read_guide_code_block("yaml"));
    let server = Server::start(project.create_server_command(ServerMode::Served), &address, &env);

    for (user, is_operator) in [("ada", true), ("bob", false)] {
        let calls = json!({
            "add_note": {"text": format!("by {user}")},
            "list_my_notes": {},
            "get_my_profile": {},
            "create_repository": {"name": "plans"},
            "get_runbook": {},
        });
        let mut client = build_node_command("multi-user.ts");
        let output = CommandOutput::from_command(client.args([
            &issuer,
            &resource,
            user,
            &calls.to_string(),
        ]));
        let results = Value::from_str(&output.assert_exit_code(0).stdout).unwrap();
        assert_eq!(results["tools"].to_string().contains("get_runbook"), is_operator, "{results}");
        assert_eq!(results["get_runbook"].is_string(), is_operator, "{results}");
        assert_eq!(results["list_my_notes"], json!([{"text": format!("by {user}")}]).to_string());
        assert_eq!(results["get_my_profile"], user);
        assert_eq!(results["create_repository"], format!("{user}/plans"));
        let request = Request::new("GET", &format!("/api/v1/repos/{user}/plans"));
        assert_eq!(Connection::open(&gitea.address).send(&request).status, 200);
    }
    assert_eq!(cluster.run_psql("SELECT owner FROM notes ORDER BY 1"), "ada\nbob");
    assert_eq!(server.wait_for_log("create_repository")["caller"], "ada");
}

#[test]
#[ignore = "requires Node and oidc-provider"]
fn login_completes_by_both_flows_and_persists_across_restarts_and_rotation() {
    let provider = start_identity_provider(&json!({}));
    let auth_settings = "auth: { oauth2: { authorization_url: /auth, device_url: /device/auth, token_url: /token, client_id: cli, scopes: [openid, offline_access] } }";
    for (arguments, user) in [(&["login"][..], "ada"), (&["login", "--device"], "bob")] {
        let (project, issuer) =
            (Project::new(&build_spec(auth_settings, "")), provider.format_url());
        let login = PendingLogin::start(&mut build_command(&project, &issuer, arguments));
        let mut browser_command = build_node_command("browser.ts");
        CommandOutput::from_command(browser_command.args([login.url.as_str(), user]))
            .assert_exit_code(0);
        login.wait_for_exit(0);

        let mut refresh_tokens = Vec::new();
        for _ in 0..3 {
            let mut call = build_command(&project, &issuer, &["call", "get_path", "path=me"]);
            assert_contains(
                &CommandOutput::from_command(&mut call).assert_exit_code(0).stdout,
                user,
            );
            let refresh_token = expire_stored_token(&project);
            assert!(refresh_token.is_string() && !refresh_tokens.contains(&refresh_token));
            refresh_tokens.push(refresh_token);
        }
    }
}
