//! Tests `from-database` on each engine, and the generated tools.

use serde_json::{Value, json};

use crate::parse_json;
use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains, assert_contains_all,
    create_mcpgen_command,
};

/// `"` quotes identifiers, and `STATUS` is the engine's enum type.
const SCHEMA: &str = r#"
    CREATE TABLE owners (id integer PRIMARY KEY, secret text);
    INSERT INTO owners VALUES (1, 'x');
    CREATE TABLE "order ""items"": {{ x }}" (
        line integer, "order" integer, "limit" decimal(10,2) DEFAULT 2.5 NOT NULL, status STATUS,
        "{{ input.x }} 'é' :a ?; -- #" varchar(20), created date DEFAULT (CURRENT_DATE), owner integer,
        PRIMARY KEY ("order", line), FOREIGN KEY (owner) REFERENCES owners (id));
    CREATE VIEW owner_ids AS SELECT id FROM owners;"#;
const TABLE: &str = r#"order "items": {{ x }}"#;

fn run_import(project: &Project, address: &str, flags: &[&str]) -> CommandOutput {
    let mut command = create_mcpgen_command();
    command.args(["from-database", address, "--name", "shop", "--out"]).arg(project.root());
    CommandOutput::from_command(command.args(flags))
}

fn import_and_connect(address: &str, flags: &[&str]) -> (Project, Client) {
    let project = Project::empty();
    run_import(&project, address, flags).assert_exit_code(0);
    assert!(!project.read("mcpgen.yaml").contains(address));
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    let client = project.connect(ServerMode::Served, &[("SHOP_DATABASE_URL", address)]);
    (project, client)
}

fn list_tool_names(client: &mut Client) -> Vec<Value> {
    client.list_tools().iter().map(|tool| tool["name"].clone()).collect()
}

fn check_generated_tools(address: &str) {
    let (project, mut client) =
        import_and_connect(address, &["--table", TABLE, "--table", "owner_ids", "--write"]);
    assert_contains_all(&project.read("mcpgen.yaml"), &["enum: [new, paid]", "references owners"]);
    assert_eq!(list_tool_names(&mut client).len(), 3 + 5 + 1);
    let mut call_tool = |verb: &str, arguments| {
        parse_json(&client.call_tool_ok(&format!("{verb}_order_items_x"), arguments))
    };
    call_tool(
        "create",
        json!({"order": 1, "line": 1, "status": "new", "input_x_a": "it's", "owner": 1}),
    );
    call_tool("create", json!({"order": 1, "line": 2, "status": "paid", "limit_2": 7.25}));
    call_tool("update", json!({"order": 1, "line": 1, "status": "paid", "set_null": ["owner"]}));
    call_tool("update", json!({"order": 1, "line": 2, "owner": 1}));
    let row = call_tool("get", json!({"order": 1, "line": 1}));
    assert_eq!(
        (row["limit"].as_f64(), &row["owner"], row["created"].is_string()),
        (Some(2.5), &json!(null), true)
    );
    assert_eq!(row["{{ input.x }} 'é' :a ?; -- #"], "it's");
    assert_eq!(call_tool("list", json!({"status": "paid", "limit": 1, "offset": 1}))[0]["line"], 2);
    assert_eq!(call_tool("list", json!({"limit_2": 7.25})).as_array().unwrap().len(), 1);
    call_tool("delete", json!({"order": 1, "line": 2}));
    for tool in ["get_order_items_x", "delete_order_items_x"] {
        assert_contains(&client.call_tool_err(tool, json!({"order": 1, "line": 2})), "No row");
    }
    assert_eq!(client.call_tool_ok("list_owner_ids", json!({})), r#"[{"id":1}]"#);
    let misspelled_table_output = run_import(&Project::empty(), address, &["--table", "ownres"]);
    assert_contains(&misspelled_table_output.assert_exit_code(1).stderr, "Did you mean `owners`?");
}

/// Checks a role that may read only `owners.id`, the view and one primary key column of `TABLE`,
/// and may only insert into `inbox`.
#[cfg(unix)]
fn check_restricted_role(url: &str) {
    let (_project, mut client) = import_and_connect(url, &["--table", "owners", "--table", TABLE]);
    assert_eq!(
        list_tool_names(&mut client)[3..],
        ["get_owners", "list_owners", "list_order_items_x"]
    );
    assert_eq!(client.call_tool_ok("get_owners", json!({"id": 1})), r#"{"id":1}"#);
    let tables = client.call_tool_ok("list_tables", json!({}));
    assert!(
        tables.contains("Pet owners") && tables.contains("view") && !tables.contains("inbox"),
        "{tables}"
    );
    assert!(!client.call_tool_ok("describe_table", json!({"table": "owners"})).contains("secret"));
}

#[cfg(unix)]
const GRANTS: &str = r#"CREATE TABLE inbox (id integer); GRANT INSERT ON inbox TO reader;
    GRANT SELECT (id) ON owners TO reader; GRANT SELECT ON owner_ids TO reader;
    GRANT SELECT ("order") ON "order ""items"": {{ x }}" TO reader;"#;

#[test]
fn imports_a_sqlite_schema() {
    let directory = Project::empty();
    let path = directory.resolve_path("shop.db");
    let schema = SCHEMA.replace("STATUS", "text CHECK (status IN ('new', 'paid'))");
    rusqlite::Connection::open(&path).unwrap().execute_batch(&schema).unwrap();
    check_generated_tools(path.to_str().unwrap());
    let (_project, mut client) = import_and_connect(path.to_str().unwrap(), &["--table", "owners"]);
    assert_eq!(list_tool_names(&mut client)[3..], ["get_owners", "list_owners"]);
}

#[test]
fn an_invalid_address_creates_nothing_and_is_not_printed() {
    for address in ["redis://a:hunter2hunter2@127.0.0.1", "mysql://a:hunter2hunter2/x@127.0.0.1"] {
        let project = Project::empty();
        let stderr = run_import(&project, address, &[]).assert_exit_code(1).stderr;
        assert!(stderr.contains("mysql://") && !stderr.contains("hunter2"), "{stderr}");
        assert!(!project.resolve_path("mcpgen.yaml").exists());
    }
}

#[cfg(unix)]
#[test]
#[ignore = "requires PostgreSQL"]
fn imports_a_postgres_schema() {
    let cluster = crate::cluster::Cluster::start();
    cluster.run_psql(&format!(
        "CREATE TYPE state AS ENUM ('new', 'paid'); {} COMMENT ON TABLE owners IS 'Pet owners';
        CREATE MATERIALIZED VIEW totals AS SELECT 1 AS n; CREATE ROLE reader LOGIN PASSWORD '{}'; {GRANTS}",
        SCHEMA.replace("STATUS", "state"),
        crate::cluster::PASSWORD
    ));
    check_generated_tools(&cluster.format_url("admin", ""));
    check_restricted_role(&cluster.format_url("reader", ""));
    let (_project, mut client) =
        import_and_connect(&cluster.format_url("admin", ""), &["--table", "public.totals"]);
    assert_eq!(client.call_tool_ok("list_totals", json!({})), r#"[{"n":1}]"#);
}

#[cfg(unix)]
#[test]
#[ignore = "requires MariaDB and MySQL"]
fn imports_a_mysql_schema() {
    let schema = format!(
        "SET sql_mode = 'ANSI_QUOTES'; {} ALTER TABLE owners COMMENT 'Pet owners';
        DROP USER IF EXISTS reader; CREATE USER reader IDENTIFIED BY '{}'; {GRANTS}",
        SCHEMA.replace("STATUS", "enum('new', 'paid')"),
        crate::mysql_server::PASSWORD
    );
    crate::mysql_server::for_each_server(&schema, |server| {
        check_generated_tools(&server.format_url("admin", ""));
        check_restricted_role(&server.format_url("reader", ""));
    });
}
