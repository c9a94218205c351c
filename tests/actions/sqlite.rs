//! Tests the `sql` action on a real SQLite file.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::support::{Client, Project, assert_contains};
use crate::{
    ALL_ACTIONS_PROJECT, SERVER_MODES, build_sql_input, cancel_call, connect_starter,
    for_each_mode, parse_json, start_call, wait_until,
};

const SCHEMA: &str = "
    CREATE TABLE owners (id INTEGER PRIMARY KEY, profile JSON);
    CREATE TABLE pets (id INTEGER PRIMARY KEY, name TEXT NOT NULL, owner REFERENCES owners);
    INSERT INTO owners VALUES (1, '{ \"likes\": [1, 2] }');
    INSERT INTO pets VALUES (1, 'Rex', 1), (2, 'O''Hara 猫', NULL);
    CREATE VIRTUAL TABLE notes USING fts5(body);
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
    INSERT INTO notes VALUES ('good dog');
    INSERT INTO boxes VALUES (1, 0, 1);";
const INFINITE_SERIES: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// Returns a temporary directory with `pets.db`, and a connection to that database.
fn create_database() -> (Project, Connection) {
    let directory = Project::empty();
    let connection = Connection::open(directory.resolve_path("pets.db")).unwrap();
    connection.execute_batch(SCHEMA).unwrap();
    (directory, connection)
}

fn for_each_database(check_database: impl Fn(&mut Client, &Project, &Connection)) {
    for mode in SERVER_MODES {
        let (directory, connection) = create_database();
        let path = directory.resolve_path("pets.db");
        let mut client =
            ALL_ACTIONS_PROJECT.connect(mode, &[("SQLITE_PATH", path.to_str().unwrap())]);
        check_database(&mut client, &directory, &connection);
    }
}

#[test]
fn inputs_are_bound_as_parameters_and_never_interpolated() {
    for_each_database(|client, _, _| {
        let found_rows =
            parse_json(&client.call_tool_ok("lite_find", json!({"name": "O'Hara 猫"})));
        assert_eq!(
            found_rows,
            json!([{"id": 2, "name": "O'Hara 猫", "owner": null, "quoted": ":name"}])
        );
        assert_eq!(client.call_tool_ok("lite_find", json!({"name": "x' OR '1'='1"})), "[]");
        assert_eq!(parse_json(&client.call_tool_ok("lite_find", json!({})))[1]["id"], 2);
        let params = parse_json(r#"{"ids": [2, 9], "big": 123456789012345678901234, "on": true}"#);
        let statement = "SELECT id, :big AS big, :on AS flag FROM pets WHERE id IN (SELECT value FROM json_each(:ids))";
        let found_rows =
            client.call_tool_ok("lite_read", json!({"sql": statement, "params": params}));
        assert_eq!(found_rows, r#"[{"id":2,"big":"123456789012345678901234","flag":1}]"#);
        assert_contains(
            &client.call_tool_err("lite_read", build_sql_input("SELECT :typo")),
            "no value for `:typo`",
        );
        let pet_resource = client.request_result("resources/read", json!({"uri": "pet://1"}));
        assert_eq!(pet_resource["contents"][0]["text"], r#"[{"name":"Rex"}]"#);
    });
}

#[test]
fn columns_convert_without_loss() {
    for_each_database(|client, _, _| {
        for (statement, expected) in [
            (
                "SELECT 9223372036854775807 n, 0.1 r, 1e999 i",
                r#"[{"n":9223372036854775807,"r":0.1,"i":"Infinity"}]"#,
            ),
            ("SELECT x'00ff' b", r#"[{"b":"data:application/octet-stream;base64,AP8="}]"#),
            ("SELECT 1 a, 2 a, 3 a_2, 4 a", r#"[{"a":1,"a_3":2,"a_2":3,"a_4":4}]"#),
            ("SELECT char(34, 10, 92) t", r#"[{"t":"\"\n\\"}]"#),
            ("SELECT profile FROM owners", r#"[{"profile":{"likes":[1,2]}}]"#),
            ("SELECT body FROM notes WHERE notes MATCH 'dog'", r#"[{"body":"good dog"}]"#),
            ("SELECT id FROM boxes WHERE low < 1", r#"[{"id":1}]"#),
            ("PRAGMA journal_mode", r#"[{"journal_mode":"delete"}]"#),
        ] {
            assert_eq!(client.call_tool_ok("lite_read", build_sql_input(statement)), expected);
        }
        let invalid_text =
            client.call_tool_ok("lite_read", build_sql_input("SELECT CAST(x'ff' AS TEXT) t"));
        assert_contains(&invalid_text, "[{\"t\":\"\u{fffd}\"}]\nA column value is not valid UTF-8");
        assert_contains(
            &client.call_tool_err("lite_read", build_sql_input("SELECT nmae FROM pets")),
            "no such column: nmae",
        );
    });
}

#[test]
fn a_read_only_statement_cannot_write_or_access_other_files() {
    for_each_database(|client, directory, _| {
        let (initial_bytes, other_path) = (
            fs::read(directory.resolve_path("pets.db")).unwrap(),
            directory.resolve_path("other.db"),
        );
        let forbidden_statements = [
            format!("ATTACH '{}' AS other", other_path.display()),
            format!("ATTACH '{}' || '' AS other", other_path.display()),
            format!("VACUUM INTO '{}'", other_path.display()),
            "PRAGMA writable_schema = ON".to_owned(),
            "SELECT load_extension('none')".to_owned(),
            "COMMIT".to_owned(),
        ];
        for statement in &forbidden_statements {
            client.call_tool_err("lite_read", build_sql_input(statement));
            client.call_tool_err("lite_write", build_sql_input(statement));
        }
        for statement in [
            "DELETE FROM pets",
            "WITH x AS (SELECT 1) DELETE FROM pets RETURNING id",
            "WITH x AS (SELECT 1) INSERT INTO notes(notes) VALUES ('rebuild')",
            "CREATE TEMP TABLE t (a)",
            "PRAGMA user_version = 5",
            "PRAGMA journal_mode = WAL",
            "PRAGMA case_sensitive_like = ON",
            "EXPLAIN PRAGMA query_only = OFF",
            "PRAGMA optimize",
        ] {
            assert_contains(
                &client.call_tool_err("lite_read", build_sql_input(statement)),
                "read-only",
            );
        }
        assert_contains(
            &client.call_tool_err("lite_read", build_sql_input("SELECT 1; DELETE FROM pets")),
            "more than one",
        );
        assert_eq!(fs::read(directory.resolve_path("pets.db")).unwrap(), initial_bytes);
        assert!(!other_path.exists());
    });
}

#[test]
fn writes_complete_and_report_the_row_count() {
    for_each_database(|client, _, connection| {
        assert_eq!(
            parse_json(&client.call_tool_ok("lite_find", json!({"least": 2})))[0].get("age"),
            None
        );
        let insert_statement = format!(
            "{INFINITE_SERIES} INSERT INTO pets (name) SELECT i FROM n LIMIT 10 RETURNING id"
        );
        assert_contains(
            &client.call_tool_ok("lite_write", build_sql_input(&insert_statement)),
            "affected 10 rows. Only the first 3",
        );
        for (statement, affected_rows) in [
            ("UPDATE pets SET name = 'x' WHERE id > 2", 10),
            ("ALTER TABLE pets ADD age DEFAULT 4", 0),
            ("CREATE TRIGGER t AFTER INSERT ON pets BEGIN SELECT 1; SELECT 2; END", 0),
            ("VACUUM", 0),
        ] {
            let response =
                parse_json(&client.call_tool_ok("lite_write", build_sql_input(statement)));
            assert_eq!(response, json!({"rows_affected": affected_rows}), "{statement}");
        }
        client.call_tool_err("lite_write", build_sql_input("CREATE TABLE u (a); DELETE FROM pets"));
        assert_contains(
            &client.call_tool_err("lite_write", build_sql_input("UPDATE pets SET name = NULL")),
            "NOT NULL",
        );
        assert_eq!(parse_json(&client.call_tool_ok("lite_find", json!({"least": 2})))[0]["age"], 4);
        assert_eq!(connection.query_one("SELECT count(*) FROM pets", [], |row| row.get(0)), Ok(12));
    });
}

#[test]
fn results_are_truncated_without_loading_the_remaining_rows() {
    for_each_database(|client, _, _| {
        let response = client.call_tool_ok(
            "lite_tight",
            build_sql_input(&format!("{INFINITE_SERIES} SELECT i FROM n")),
        );
        assert_contains(&response, "[{\"i\":1},{\"i\":2},{\"i\":3}]\nThe query has more rows");
        let exact_limit_result = client.call_tool_ok(
            "lite_tight",
            build_sql_input(&format!("{INFINITE_SERIES} SELECT i FROM n LIMIT 3")),
        );
        assert!(!exact_limit_result.contains("more rows"), "{exact_limit_result}");
        let wide_query = format!("{INFINITE_SERIES} SELECT hex(zeroblob(600)) FROM n");
        assert_contains(
            &client.call_tool_ok("lite_tight", build_sql_input(&wide_query)),
            "first 1, at the limit of 2000 bytes",
        );
        assert_contains(
            &client.call_tool_err("lite_tight", build_sql_input("SELECT zeroblob(3000)")),
            "first row alone",
        );
        assert_contains(
            &client.call_tool_err("lite_read", build_sql_input("SELECT randomblob(900000000)")),
            "too big",
        );
    });
}

#[test]
fn a_timeout_or_cancellation_interrupts_the_query() {
    for_each_database(|client, _, connection| {
        // A reader holds a shared lock until its query completes.
        connection.busy_timeout(std::time::Duration::ZERO).unwrap();
        let is_unlocked = || connection.execute_batch("BEGIN EXCLUSIVE; COMMIT").is_ok();
        let infinite_query_input =
            build_sql_input(&format!("{INFINITE_SERIES} SELECT count(*) FROM pets, n"));
        assert_contains(
            &client.call_tool_err("lite_tight", infinite_query_input.clone()),
            "Timed out",
        );
        wait_until("the timed-out query to end", is_unlocked);
        let id = start_call(client, "lite_read", infinite_query_input);
        wait_until("the query to start", || !is_unlocked());
        assert_eq!(
            client.call_tool_ok("lite_read", build_sql_input("SELECT 1 AS one")),
            r#"[{"one":1}]"#
        );
        cancel_call(client, id);
        wait_until("the cancelled query to end", is_unlocked);
    });
}

#[test]
fn a_fast_statement_that_becomes_slow_does_not_block_other_calls() {
    for_each_database(|client, _, _| {
        for upper_bound in [1, 1, 1, 1, 1, 1, 1, 1, 200_000, 1, 1, 1, 1, 1, 1, 1, 1] {
            assert_eq!(
                parse_json(&client.call_tool_ok("lite_count", json!({"to": upper_bound}))),
                json!([{"n": upper_bound}])
            );
        }
        let id = start_call(client, "lite_count", json!({"to": i64::MAX}));
        client.call_tool_ok("lite_find", json!({}));
        assert!(client.pending_messages.is_empty());
        cancel_call(client, id);
    });
}

#[test]
#[cfg(unix)] // Windows cannot replace or delete a database that is open.
fn a_replaced_database_is_reopened_and_a_deleted_one_is_not_created() {
    for_each_database(|client, directory, _| {
        client.call_tool_ok("lite_find", json!({}));
        Connection::open(directory.resolve_path("new.db"))
            .unwrap()
            .execute_batch("CREATE TABLE fresh (a)")
            .unwrap();
        fs::rename(directory.resolve_path("new.db"), directory.resolve_path("pets.db")).unwrap();
        assert_eq!(client.call_tool_ok("lite_read", build_sql_input("SELECT * FROM fresh")), "[]");
        fs::remove_file(directory.resolve_path("pets.db")).unwrap();
        assert_contains(
            &client.call_tool_err("lite_write", build_sql_input("CREATE TABLE t (a)")),
            "no SQLite database at",
        );
        assert!(!directory.resolve_path("pets.db").exists());
    });
}

#[test]
fn a_missing_database_or_path_is_an_error() {
    let directory = Project::empty();
    let path = directory.resolve_path("absent.db");
    for_each_mode(&[("SQLITE_PATH", path.to_str().unwrap())], |client| {
        let error = client.call_tool_err("lite_write", build_sql_input("CREATE TABLE t (a)"));
        assert_contains(&error, "no SQLite database at");
        assert!(!fs::exists(&path).unwrap());
    });
    for_each_mode(&[], |client| {
        assert_contains(&client.call_tool_err("lite_find", json!({})), "SQLITE_PATH")
    });
}

#[test]
fn the_starter_lists_describes_and_queries_tables() {
    let (directory, connection) = create_database();
    connection.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    let mut client = connect_starter(
        "sqlite",
        &[("SQLITE_PATH", directory.resolve_path("pets.db").to_str().unwrap())],
    );
    assert_contains(
        &client.call_tool_ok("list_tables", json!({})),
        r#"{"name":"pets","type":"table"}"#,
    );
    let columns = parse_json(&client.call_tool_ok("describe_table", json!({"table": "pets"})));
    assert_eq!(
        (&columns[0]["primary_key"], &columns[2]["refers_to"]),
        (&json!(1), &json!("owners"))
    );
    assert_contains(&client.call_tool_err("describe_table", json!({"table": "x"})), "no table `x`");
    connection.execute_batch("DELETE FROM pets WHERE id = 2").unwrap();
    let query = json!({"query": "SELECT count(*) n FROM pets"});
    assert_eq!(client.call_tool_ok("run_query", query), r#"[{"n":1}]"#);
}

#[test]
fn numbers_bind_by_their_declared_type() {
    for_each_database(|client, _, _| {
        crate::assert_division_uses_declared_type(client, "lite_halve")
    });
}

#[test]
fn lists_and_data_urls_bind_as_their_values() {
    for_each_database(|client, _, _| {
        crate::parameters::assert_list_binding(client, "lite_read");
        crate::parameters::assert_data_url_binds_as_bytes(client, "lite_read", "x'00ff'");
    });
}

#[test]
fn math_functions_follow_sqlite_semantics() {
    for_each_database(|client, _, _| {
        let statement =
            "SELECT json_array(sqrt('9'), floor(-2.5), ceil(7), pow(2, 3), log(100), log(2, 8),
            mod(7, 4), ln(0), sqrt(-1), exp('x'), cos(NULL), trunc(pi())) AS v";
        assert_eq!(
            client.call_tool_ok("lite_read", build_sql_input(statement)),
            r#"[{"v":"[3.0,-3.0,7,8.0,2.0,3.0,3.0,null,null,null,null,3.0]"}]"#
        );
    });
}

#[test]
fn a_failed_write_changes_nothing() {
    for_each_database(|client, _, connection| {
        let insert_statement = "INSERT OR FAIL INTO pets (id, name) VALUES (5, 'a'), (1, 'b')";
        assert_contains(
            &client.call_tool_err("lite_write", build_sql_input(insert_statement)),
            "UNIQUE",
        );
        assert_eq!(connection.query_one("SELECT count(*) FROM pets", [], |row| row.get(0)), Ok(2));
    });
}

/// The first write holds the lock for longer than SQLite's busy timeout of 5 s.
#[test]
fn concurrent_writes_are_queued() {
    for_each_database(|client, _, connection| {
        connection.busy_timeout(std::time::Duration::ZERO).unwrap();
        let blocking_write =
            format!("{INFINITE_SERIES} UPDATE pets SET name = (SELECT count(*) FROM n)");
        let blocking_id = start_call(client, "lite_write", build_sql_input(&blocking_write));
        wait_until("the first write to acquire the lock", || {
            connection.execute_batch("BEGIN IMMEDIATE; COMMIT").is_err()
        });
        let queued_id = start_call(client, "lite_write", build_sql_input("DELETE FROM pets"));
        std::thread::sleep(std::time::Duration::from_millis(5500));
        cancel_call(client, blocking_id);
        let response = client.wait_for_response(queued_id);
        assert_eq!(crate::support::get_result_text(&response["result"]), r#"{"rows_affected":2}"#);
    });
}

#[test]
fn an_unknown_double_quoted_name_is_an_error_outside_views() {
    let (directory, connection) = create_database();
    connection.execute_batch(r#"CREATE VIEW legacy AS SELECT "text" AS "a""`b""#).unwrap();
    let path = directory.resolve_path("pets.db");
    let mut client = connect_starter("sqlite", &[("SQLITE_PATH", path.to_str().unwrap())]);
    let error = client.call_tool_err("run_query", json!({"query": r#"SELECT "nmae" FROM pets"#}));
    assert_contains(&error, "no such column: nmae");
    let rows =
        client.call_tool_ok("run_query", json!({"query": r#"SELECT "a""`b" AS v FROM "legacy""#}));
    assert_eq!(rows, r#"[{"v":"text"}]"#);
}

#[test]
fn a_write_waits_for_a_long_read_of_the_same_server() {
    let (directory, connection) = create_database();
    let path = directory.resolve_path("pets.db");
    let env = [("SQLITE_PATH", path.to_str().unwrap())];
    let mut client = ALL_ACTIONS_PROJECT.connect(crate::support::ServerMode::Served, &env);
    let read_query = format!("{INFINITE_SERIES} SELECT count(*) FROM n, pets");
    let read_id = start_call(&mut client, "lite_read", build_sql_input(&read_query));
    connection.busy_timeout(std::time::Duration::ZERO).unwrap();
    wait_until("the read to acquire its lock", || {
        connection.execute_batch("BEGIN EXCLUSIVE; COMMIT").is_err()
    });
    let write_id = start_call(&mut client, "lite_write", build_sql_input("DELETE FROM pets"));
    // Sleep for longer than the busy timeout.
    std::thread::sleep(std::time::Duration::from_secs(6));
    cancel_call(&mut client, read_id);
    let result = &client.wait_for_response(write_id)["result"];
    assert_eq!(crate::support::get_result_text(result), r#"{"rows_affected":2}"#);
}
