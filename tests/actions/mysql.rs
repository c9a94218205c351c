//! Tests the `sql` action on real MariaDB and MySQL servers.

use std::sync::LazyLock;

use serde_json::json;

use crate::mysql_server::{MysqlServer, PASSWORD, for_each_server};
use crate::support::{Client, Project, ServerMode, assert_contains, get_result_text};
use crate::{build_sql_input, cancel_call, parse_json, start_call, wait_until};

const SCHEMA: &str =
    "CREATE TABLE pets (id int PRIMARY KEY AUTO_INCREMENT, name varchar(20) NOT NULL, photo blob);
    INSERT INTO pets (name) VALUES ('Rex'), ('O''Hara 猫'), ('Tom');
    CREATE TABLE log (id int PRIMARY KEY) ENGINE = MyISAM;
    CREATE FUNCTION remember() RETURNS int RETURN (@leaked := 7) + GET_LOCK('held', 0);
    CREATE VIEW stateful_view AS SELECT remember() AS n;\nDELIMITER //
    CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM pets; RETURN 1; END//";
const SLEEPING_QUERIES: &str = "FROM information_schema.processlist WHERE state = 'User sleep'";
const INDETERMINATE_WRITE_MESSAGE: &str = "the change may have happened";

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::named("mysql-actions");
    project.write("mcpgen.yaml", include_str!("mysql.yaml"));
    project
});

fn connect_client(server: &MysqlServer) -> Client {
    PROJECT.connect(ServerMode::Served, &[("DATABASE_URL", &server.format_url("admin", ""))])
}

fn for_each_database(mut check_database: impl FnMut(&mut Client, &mut MysqlServer)) {
    for_each_server(SCHEMA, |server| check_database(&mut connect_client(server), server));
}

fn wait_for_sleeping_query_count(server: &MysqlServer, expected_count: &str) {
    wait_until("the expected number of sleeping queries", || {
        server.run_sql(&format!("SELECT count(*) {SLEEPING_QUERIES}")) == expected_count
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn columns_convert_without_loss() {
    for_each_database(|client, server| {
        let columns = [
            ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
            (
                "decimal(40,4)",
                "-123456789012345678901234567890.01",
                "-123456789012345678901234567890.0100",
            ),
            ("int(5) zerofill", "42", "42"),
            ("double", "1e30", "1e30"),
            ("year", "0", "0"),
            ("bit(10)", "b'1000000001'", "513"),
            ("json", r#"'{"a": [12345678901234567890]}'"#, r#"{"a":[12345678901234567890]}"#),
            ("longtext", "'[1]'", r#""[1]""#),
            ("datetime(2)", "'2024-05-01 09:30:00.25'", r#""2024-05-01T09:30:00.25""#),
            ("date", "'0000-00-00'", r#""0000-00-00""#),
            ("time", "'-838:59:59'", r#""-838:59:59""#),
            ("varbinary(4)", "x'00ff'", r#""data:application/octet-stream;base64,AP8=""#),
            ("varchar(4) CHARSET latin1", "'é'", r#""é""#),
            ("text COLLATE utf8mb4_bin", "'🐈'", r#""🐈""#),
            ("set('a','b')", "'a,b'", r#""a,b""#),
            ("int", "NULL", "null"),
        ];
        for (index, (column_type, value, expected)) in columns.into_iter().enumerate() {
            server.run_sql(&format!(
                "SET sql_mode = ''; CREATE TABLE t{index} (v {column_type}); INSERT INTO t{index} VALUES ({value})"
            ));
            let rows =
                client.call_tool_ok("read", build_sql_input(&format!("SELECT v FROM t{index}")));
            assert_eq!(rows, format!(r#"[{{"v":{expected}}}]"#), "{column_type}");
        }
        assert_eq!(
            client.call_tool_ok("read", build_sql_input("SELECT max(v) v FROM t5")),
            r#"[{"v":513}]"#
        );
        let truncated_result =
            client.call_tool_ok("read", build_sql_input("SELECT CAST('1x' AS SIGNED) v"));
        assert_contains(&truncated_result, "Warning: Truncated incorrect");
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn parameters_bind_in_every_sql_mode() {
    for_each_database(|_, server| {
        for sql_mode in ["", "ANSI,NO_BACKSLASH_ESCAPES"] {
            server.run_sql(&format!("SET GLOBAL sql_mode = '{sql_mode}'"));
            let mut client = connect_client(server);
            let params = parse_json(
                r#"{"text": "\\' OR 1; -- \"\u0000🐈", "exact": 0.1000000000000000000001, "negative": -1,
                "ids": [1, 3], "none": [], "names": ["o'hara 猫"], "object": {"k": 1},
                "bytes": "data:application/octet-stream;base64,AP8="}"#,
            );
            for (expression, expected) in [
                (":text", params["text"].clone()),
                (":bytes", params["bytes"].clone()),
                (":exact + :exact", parse_json("0.2000000000000000000002")),
                ("1-:negative", json!(2)),
                ("1--1 # :absent\n", json!(2)),
                (r"'it\'s :absent;'", json!("it's :absent;")),
                ("JSON_LENGTH(:object)", json!(1)),
                ("(SELECT count(*) FROM pets WHERE id IN (:ids))", json!(2)),
                ("(SELECT count(*) FROM pets WHERE name IN (:names))", json!(1)),
                ("(SELECT count(*) FROM pets WHERE name IN (:none))", json!(0)),
                ("(SELECT count(*) FROM pets WHERE photo NOT IN (:none))", json!(3)),
            ] {
                let arguments =
                    json!({"sql": format!("SELECT {expression} AS v"), "params": params});
                assert_eq!(
                    parse_json(&client.call_tool_ok("read", arguments)),
                    json!([{"v": expected}])
                );
            }
            let arguments = json!({"sql": "SELECT 1 FROM pets WHERE id = :ids", "params": params});
            assert_contains(&client.call_tool_err("read", arguments), "compares it with a scalar");
        }
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn reads_cannot_write_or_access_files() {
    for_each_database(|client, server| {
        let path = server.directory.resolve_path("exported");
        let path = path.to_str().unwrap();
        for (sql, expected) in [
            ("DROP TABLE pets", "read-only"),
            ("SELECT wipe()", "read-only"),
            (
                "WITH a AS (SELECT 1) DELETE FROM pets",
                if server.is_mariadb { "syntax" } else { "read-only" },
            ),
            ("SELECT 1; DROP TABLE pets", "more than one statement"),
            (&format!("SELECT 1 INTO/**/OUTFILE '{path}'"), "read-only"),
            (&format!("SELECT 1e0into dumpfile '{path}'"), "read-only"),
            (&format!("SELECT 1 /*!50000 INTO OUTFILE '{path}' */"), "executable comment"),
            (&format!("SELECT 1 /*M! INTO OUTFILE '{path}' */"), "executable comment"),
            (&format!("SELECT `load_file` ('{path}')"), "read-only"),
            ("SELECT GET_LOCK('a', 0)", "read-only"),
            ("SELECT * FROM pets FOR UPDATE", "locks rows"),
            ("SELECT * FROM pets LOCK IN SHARE MODE", "locks rows"),
        ] {
            assert_contains(&client.call_tool_err("read", build_sql_input(sql)), expected);
        }
        let load_statement = format!("LOAD DATA LOCAL INFILE '{path}' INTO TABLE log");
        assert_contains(
            &client.call_tool_err("write", build_sql_input(&load_statement)),
            "LOCAL INFILE",
        );
        assert_eq!(server.run_sql("SELECT count(*) FROM pets"), "3");
        assert!(!std::fs::exists(path).unwrap());
        for sql in [
            "SHOW TABLES",
            "DESCRIBE pets",
            "EXPLAIN SELECT * FROM pets;",
            "SHOW CREATE TABLE pets -- x",
        ] {
            client.call_tool_ok("read", build_sql_input(sql));
        }
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn no_session_state_outlives_a_call() {
    for_each_database(|client, server| {
        for (tool, arguments) in [
            ("read", build_sql_input("SELECT remember()")),
            ("read_stateful_view", json!({})),
            ("read_stateful_view", json!({})),
            ("write", build_sql_input("UPDATE pets SET id = id WHERE remember() = 0")),
        ] {
            client.call_tool_ok(tool, arguments);
            assert_eq!(server.run_sql("SELECT IS_FREE_LOCK('held')"), "1", "{tool}");
            assert_eq!(
                client.call_tool_ok("read", build_sql_input("SELECT @leaked v")),
                r#"[{"v":null}]"#
            );
        }
        client.call_tool_ok("write", build_sql_input("CREATE TEMPORARY TABLE scratch (id int)"));
        assert_contains(
            &client.call_tool_err("read", build_sql_input("SELECT * FROM scratch")),
            "1146",
        );
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn writes_report_their_result() {
    for_each_database(|client, server| {
        let insert_input = build_sql_input("INSERT INTO pets (name) VALUES ('Bo')");
        assert_eq!(
            client.call_tool_ok("write", insert_input),
            r#"{"rows_affected":1,"last_insert_id":4}"#
        );
        let update_input = build_sql_input("UPDATE pets SET name = name");
        assert_eq!(client.call_tool_ok("write", update_input), r#"{"rows_affected":4}"#);
        let duplicate_insert = "INSERT INTO pets (id, name) VALUES (9, 'a'), (1, 'b')";
        let error = client.call_tool_err("write", build_sql_input(duplicate_insert));
        assert!(
            error.contains("Duplicate") && !error.contains(INDETERMINATE_WRITE_MESSAGE),
            "{error}"
        );
        assert_eq!(server.run_sql("SELECT count(*) FROM pets"), "4");
        let partially_failing_input = build_sql_input("INSERT INTO log VALUES (1), (1)");
        assert_contains(
            &client.call_tool_err("write", partially_failing_input),
            INDETERMINATE_WRITE_MESSAGE,
        );
        server.run_sql("CREATE PROCEDURE list_names() SELECT name FROM pets WHERE id = 1");
        assert_eq!(
            client.call_tool_ok("write", build_sql_input("CALL list_names()")),
            r#"[{"name":"Rex"}]"#
        );
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn limits_and_cancellation_terminate_the_query() {
    for_each_database(|client, server| {
        let tables = Vec::from_iter((0..20).map(|index| format!("pets p{index}"))).join(", ");
        for limit_clause in ["", "LIMIT 1000000000"] {
            let sql = format!("SELECT p0.id FROM {tables} {limit_clause}");
            assert_contains(
                &client.call_tool_ok("read_few", build_sql_input(&sql)),
                "after the first 2",
            );
        }
        for sql in [
            "SELECT repeat('x', 2000)",
            "SELECT repeat('x', 12e6), repeat('y', 12e6), repeat('z', 12e6)",
        ] {
            assert_contains(
                &client.call_tool_err("read_few", build_sql_input(sql)),
                "first row alone",
            );
        }
        client.call_tool_err("read_briefly", build_sql_input("SELECT SLEEP(100)"));
        wait_for_sleeping_query_count(server, "0");
        for (tool, sql) in
            [("read", "SELECT SLEEP(100)"), ("write", "UPDATE pets SET name = SLEEP(100)")]
        {
            let id = start_call(client, tool, build_sql_input(sql));
            wait_for_sleeping_query_count(server, "1");
            cancel_call(client, id);
            wait_for_sleeping_query_count(server, "0");
        }
        assert_eq!(
            client.call_tool_ok("find_pets", json!({"ids": [1]})),
            r#"[{"id":1,"name":"Rex"}]"#
        );
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn the_next_call_reconnects_after_the_server_is_killed() {
    for_each_database(|client, server| {
        let mut idle_client = connect_client(server);
        idle_client.call_tool_ok("find_pets", json!({"ids": []}));
        let id = start_call(
            client,
            "write",
            build_sql_input("INSERT INTO pets (name) SELECT SLEEP(100)"),
        );
        wait_for_sleeping_query_count(server, "1");
        server.kill();
        assert_contains(
            &get_result_text(&client.wait_for_response(id)["result"]),
            INDETERMINATE_WRITE_MESSAGE,
        );
        assert_contains(&client.call_tool_err("find_pets", json!({"ids": []})), "Cannot connect");
        server.start();
        for client in [client, &mut idle_client] {
            assert_eq!(
                client.call_tool_ok("find_pets", json!({"ids": [3, 4]})),
                r#"[{"id":3,"name":"Tom"}]"#
            );
        }
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn url_settings_are_applied_or_rejected() {
    for_each_database(|_, server| {
        let ca_path = server.directory.resolve_path("server.pem");
        let ca_path = ca_path.to_str().unwrap();
        let other_certificate = rcgen::generate_simple_self_signed(Vec::new()).unwrap().cert;
        server.directory.write("other.pem", other_certificate.pem());
        let other_ca_path = server.directory.resolve_path("other.pem");
        let call_tool = |query: &str, ca_path: &str, sql: &str| {
            let env = [("DATABASE_URL", &*server.format_url("admin", query)), ("CA", ca_path)];
            get_result_text(
                &PROJECT.connect(ServerMode::Served, &env).call_tool("read", build_sql_input(sql)),
            )
        };
        let (encrypted_marker, plaintext_marker, tls_unsupported_error) =
            (r#""Value":"TLS"#, r#""Value":"""#, "does not support TLS");
        for (query, ca_path, expected_mysql_output, expected_mariadb_output) in [
            ("", "", encrypted_marker, plaintext_marker),
            ("ssl-mode=DISABLED", "", plaintext_marker, plaintext_marker),
            ("sslMode=REQUIRED", "", encrypted_marker, tls_unsupported_error),
            ("ssl-mode=VERIFY_IDENTITY", "", "set `tls.ca`", tls_unsupported_error),
            ("", ca_path, encrypted_marker, tls_unsupported_error),
            (
                &format!("ssl-mode=VERIFY_CA&ssl-ca={ca_path}"),
                "",
                encrypted_marker,
                tls_unsupported_error,
            ),
            (
                "ssl-mode=VERIFY_CA",
                other_ca_path.to_str().unwrap(),
                "set `tls.ca`",
                tls_unsupported_error,
            ),
            ("ssl-crl=/a", "", "unsupported setting `ssl-crl`", "unsupported setting"),
        ] {
            let expected =
                if server.is_mariadb { expected_mariadb_output } else { expected_mysql_output };
            assert_contains(&call_tool(query, ca_path, "SHOW STATUS LIKE 'Ssl_version'"), expected);
        }
        assert_contains(
            &call_tool("timezone=+02:00", "", "SELECT FROM_UNIXTIME(0)"),
            "1970-01-01T02:00:00",
        );
        assert!(!call_tool("", "", &format!("SELECT '{PASSWORD}' v")).contains(PASSWORD));
        assert_contains(&call_tool("password=incorrect", "", "SELECT 1"), "Access denied");
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn a_compiled_server_runs_statements() {
    PROJECT.compile_server();
    for_each_database(|_, server| {
        let env = [("DATABASE_URL", &*server.format_url("admin", ""))];
        let mut client = PROJECT.connect(ServerMode::Compiled, &env);
        client.call_tool_ok("write", build_sql_input("DELETE FROM pets WHERE id = 1"));
        assert_eq!(
            client.call_tool_ok("find_pets", json!({"ids": [1, 3]})),
            r#"[{"id":3,"name":"Tom"}]"#
        );
    });
}

#[test]
#[ignore = "requires MariaDB and MySQL"]
fn live_validation_prepares_each_statement() {
    for_each_database(|_, server| {
        let project = Project::new(include_str!("mysql.yaml"));
        project.write(".env", format!("DATABASE_URL={}", server.format_url("admin", "")));
        let arguments = ["validate", "--live", "--env-file", ".env"];
        project.run_mcpgen(&arguments).assert_exit_code(0);
        server.run_sql("ALTER TABLE pets DROP COLUMN name");
        let output = project.run_mcpgen(&arguments).assert_exit_code(1);
        assert_contains(&output.stderr, "Unknown column 'name'");
    });
}
