//! Tests PostgreSQL `settings` with row-level security, including a soak test of many identities.

use std::{env, thread, time::Duration};

use serde_json::{Value, json};

use crate::cluster::{Cluster, PASSWORD};
use crate::harness::Server;
use crate::oauth::{Issuer, get_unix_time};
use crate::soak::{assert_stable_memory, read_resident_kilobytes};
use crate::support::{
    MockResponse, MockUpstream, Project, RecordedRequest, ServerMode, assert_contains,
};
use crate::token_exchange::{build_oauth_spec, format_exchange_settings, read_subject_claims};
use crate::wire::{Connection, Request, Response, SLOW_PATH_ACCEPT};

const IDENTITY_COUNT: usize = 200;
const BATCH_COUNT: usize = 10;
const WARM_UP_BATCH_COUNT: usize = 3;
/// The number of entries in each token's `groups` claim, which makes retained tokens measurable in
/// resident memory.
const GROUP_COUNT: usize = 100;
const SCHEMA: &str = "CREATE ROLE app; CREATE TABLE notes (owner text NOT NULL DEFAULT current_setting('app.user_id'));
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY; GRANT SELECT, INSERT ON notes TO app;
    CREATE POLICY own_notes ON notes USING (owner = current_setting('app.user_id'))";
const DATABASE_SOURCE: &str = r#"
  db:
    postgres: "{{ env.OTHER_SECRET }}"
    settings: { role: "{{ caller.claims.role }}", app.user_id: "{{ caller.id }}" }"#;
const TOOLS: &str = "  list_notes:
    description: Lists them.
    sql: SELECT DISTINCT owner FROM notes
  add_note:
    description: Adds one.
    sql: { statement: INSERT INTO notes DEFAULT VALUES, write: true }
  vacuum_notes:
    description: Vacuums them.
    allow: caller.claims.team == 'ops'
    sql: { statement: VACUUM notes, write: true }
";

fn build_spec() -> String {
    let source = format!("cookies: true\n    {}{DATABASE_SOURCE}", format_exchange_settings(""));
    build_oauth_spec(&source, TOOLS)
}

fn start_server(
    command: std::process::Command,
    issuer: &Issuer,
    api_url: &str,
    database_url: &str,
) -> Server {
    let env = [
        ("URL", &*issuer.url),
        ("API_URL", api_url),
        ("SECRET", "client-secret"),
        ("OTHER_SECRET", database_url),
    ];
    Server::start(command, "127.0.0.1:0", &env)
}

#[test]
fn validate_rejects_statements_from_input_and_reserved_settings() {
    let raw_sql_tool = "  run_query:\n    description: Runs it.\n    input: { sql: { type: string } }\n    sql: { statement_from: sql, source: SOURCE }\n";
    let other_source = "\n  same_role: { postgres: \"{{ env.OTHER_SECRET }}\" }\n  other_role: { postgres: \"{{ env.SECRET }}\" }";
    for (source, exit_code) in [("db", 1), ("same_role", 1), ("other_role", 0)] {
        let spec = build_oauth_spec(
            &format!("{DATABASE_SOURCE}{other_source}"),
            &raw_sql_tool.replace("SOURCE", source),
        );
        let output = Project::new(&spec).run_mcpgen(&["validate"]).assert_exit_code(exit_code);
        assert_eq!(
            output.stderr.contains("could change the `settings` of source `db`"),
            exit_code == 1
        );
    }
    let output =
        Project::new(&build_spec().replace("app.user_id:", "DateStyle:")).run_mcpgen(&["validate"]);
    assert_contains(&output.assert_exit_code(1).stderr, "`DateStyle` is reserved");
}

#[test]
fn a_dry_run_shows_the_settings_and_requires_a_caller() {
    let project = Project::new(&build_spec());
    let arguments = [
        "call",
        "list_notes",
        "--dry-run",
        "--caller",
        r#"{"id": "ada", "claims": {"role": "app"}}"#,
    ];
    assert_contains(
        &project.run_mcpgen(&arguments).assert_exit_code(0).stdout,
        r#"setting app.user_id = "ada""#,
    );
    assert_contains(&project.run_mcpgen(&arguments[..3]).assert_exit_code(1).stderr, "caller");
}

#[test]
#[ignore = "requires PostgreSQL and PgBouncer"]
fn settings_are_bound_as_values_and_scoped_to_one_transaction() {
    let (cluster, issuer, project) = (Cluster::start(), Issuer::new(), Project::new(&build_spec()));
    cluster.run_psql(SCHEMA);
    let pooler = cluster.start_pooler();
    let direct_url = format!(
        "host=127.0.0.1 port={} user=admin dbname=postgres password={PASSWORD}",
        cluster.port
    );
    for url in [&direct_url, &pooler.url] {
        let server = start_server(
            project.create_server_command(ServerMode::Served),
            &issuer,
            "http://127.0.0.1:1",
            url,
        );
        let call_tool = |tool: &str, claims: Value| {
            server.send(&Request::call(tool, json!({})).bearer(&issuer.issue_token(claims)))
        };
        for name in ["ada", "o'brien\\", "ada"] {
            let claims = json!({"sub": name, "role": "app"});
            call_tool("add_note", claims.clone()).expect_success();
            assert_eq!(
                call_tool("list_notes", claims).expect_success(),
                json!([{"owner": name}]).to_string()
            );
        }
        assert_contains(&call_tool("list_notes", json!({})).expect_failure(), "caller.claims.role");
        assert_contains(
            &call_tool("list_notes", json!({"role": "none"})).expect_failure(),
            "the connection's own role",
        );
        assert_contains(
            &call_tool("list_notes", json!({"role": "absent"})).expect_failure(),
            "does not exist",
        );
        assert_contains(
            &call_tool("vacuum_notes", json!({"role": "app", "team": "ops"})).expect_failure(),
            "cannot run in a transaction",
        );
    }
    // The pooler has one server connection, so a leaked setting would affect other clients.
    let sql = "SELECT current_user, current_setting('app.user_id', true)";
    let output =
        std::process::Command::new("psql").args(["-XAtc", sql, &pooler.url]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "admin|");
}

/// Issues tokens with a one-second lifetime. An API response contains the owners of the request's
/// token and cookie.
fn respond_with_owners(request: &RecordedRequest) -> MockResponse {
    let build_secret = |owner: &str| format!("{:x}.{owner}", fastrand::u64(..));
    if request.path() == "/token" {
        let token = build_secret(read_subject_claims(request)["sub"].as_str().unwrap());
        return MockResponse::json(200, json!({"access_token": token, "expires_in": 1}));
    }
    let get_owner = |header| Some(request.header(header)?.split_once('.')?.1);
    let (token_owner, cookie_owner) = (get_owner("authorization").unwrap(), get_owner("cookie"));
    MockResponse::json(200, json!({"token": token_owner, "cookie": cookie_owner}))
        .header("set-cookie", &format!("session={}", build_secret(token_owner)))
}

struct SoakUser {
    name: String,
    is_operator: bool,
    token: String,
    /// The value of the `exp` claim in `token`.
    expires_at: u64,
    has_cookie: bool,
    expiry_count: usize,
}

impl SoakUser {
    /// Renews the token after a 401. The lifetime doubles if the new token expires in transit.
    fn send_request(
        &mut self,
        issuer: &Issuer,
        connection: &mut Connection,
        request: Request,
    ) -> Response {
        for lifetime_seconds in [2, 4, 8, 16, 32, 64] {
            let response = connection.send(&request.clone().bearer(&self.token));
            if response.status != 401 {
                return response;
            }
            self.expiry_count += usize::from(response.body.contains("expired"));
            let team = if self.is_operator { "ops" } else { "sales" };
            let groups = Vec::from_iter((0..GROUP_COUNT).map(|index| format!("{index:036}")));
            self.expires_at = get_unix_time() + lifetime_seconds;
            self.token = issuer.issue_token(json!({"sub": self.name, "team": team, "role": "app", "groups": groups, "exp": self.expires_at}));
        }
        panic!("every token of {} was rejected", self.name)
    }

    /// Makes one call, and asserts that the result belongs to this user.
    fn check_call(&mut self, issuer: &Issuer, connection: &mut Connection, iteration: usize) {
        let (method, params) = match iteration % 5 {
            0 => ("tools/list", json!({})),
            1 | 2 => ("tools/call", json!({"name": "list_notes", "arguments": {}})),
            _ => ("tools/call", json!({"name": "get_path", "arguments": {}})),
        };
        let request = match iteration % 3 {
            0 => Request::rpc(method, params),
            1 => Request::stateless(method, params),
            _ => Request::rpc(method, params).header("accept", SLOW_PATH_ACCEPT),
        };
        let response = self.send_request(issuer, connection, request);
        match iteration % 5 {
            0 => assert_eq!(
                response.get_result()["tools"].to_string().contains("vacuum_notes"),
                self.is_operator
            ),
            1 | 2 => {
                assert_eq!(response.expect_success(), json!([{"owner": self.name}]).to_string())
            }
            _ => {
                let cookie_owner =
                    std::mem::replace(&mut self.has_cookie, true).then_some(&self.name);
                assert_eq!(
                    response.expect_success(),
                    json!({"token": self.name, "cookie": cookie_owner}).to_string()
                );
            }
        }
    }
}

/// `IDENTITY_SOAK_CALLS` sets the call count.
#[test]
#[ignore = "requires PostgreSQL and PgBouncer"]
fn no_call_uses_the_token_cookie_setting_or_tool_list_of_another_identity() {
    let call_count: usize =
        env::var("IDENTITY_SOAK_CALLS").map_or(2_000, |text| text.parse().unwrap());
    let iteration_count = call_count.div_ceil(IDENTITY_COUNT * BATCH_COUNT);
    let (cluster, issuer, api) =
        (Cluster::start(), Issuer::new(), MockUpstream::new(respond_with_owners));
    cluster.run_psql(&format!(
        "{SCHEMA}; INSERT INTO notes SELECT 'user' || n FROM generate_series(0, {IDENTITY_COUNT}) n"
    ));
    let (pooler, project) = (cluster.start_pooler(), Project::new(&build_spec()));
    let server = start_server(
        project.create_server_command(ServerMode::Served),
        &issuer,
        &api.url,
        &pooler.url,
    );
    let mut users = Vec::from_iter((0..IDENTITY_COUNT).map(|index| SoakUser {
        name: format!("user{index}"),
        is_operator: index % 2 == 0,
        token: "absent".to_owned(),
        expires_at: 0,
        has_cookie: false,
        expiry_count: 0,
    }));

    let mut memory_samples = Vec::new();
    for batch_index in 0..BATCH_COUNT {
        thread::scope(|scope| {
            for (index, user) in users.iter_mut().enumerate() {
                let (mut connection, issuer) = (server.connect(), &issuer);
                scope.spawn(move || {
                    for iteration in
                        batch_index * iteration_count..(batch_index + 1) * iteration_count
                    {
                        user.check_call(issuer, &mut connection, index + iteration);
                    }
                });
            }
        });
        // Wait for expiry, so that every batch renews every token regardless of call count and
        // speed.
        let last_expiry = users.iter().map(|user| user.expires_at).max().unwrap();
        thread::sleep(Duration::from_secs(last_expiry.saturating_sub(get_unix_time())));
        memory_samples.push(read_resident_kilobytes(&server));
        println!(
            "{} calls: {} kB",
            (batch_index + 1) * iteration_count * IDENTITY_COUNT,
            memory_samples[batch_index]
        );
    }
    let expiry_count: usize = users.iter().map(|user| user.expiry_count).sum();
    println!("{expiry_count} expired tokens were renewed");
    assert!(expiry_count >= IDENTITY_COUNT * (BATCH_COUNT - 1));
    assert_stable_memory(&memory_samples, WARM_UP_BATCH_COUNT);
}
