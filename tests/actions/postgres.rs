//! Tests the `sql` action on a real PostgreSQL server.

use serde_json::json;

use crate::cluster::{Cluster, PASSWORD};
use crate::support::{Client, ServerMode, assert_contains, get_result_text};
use crate::{
    ALL_ACTIONS_PROJECT, build_sql_input, cancel_call, connect_starter, for_each_mode, parse_json,
    start_call, wait_until,
};

const SCHEMA: &str = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
    CREATE TYPE mood AS ENUM ('calm', 'a,b');
    CREATE DOMAIN age AS int;
    CREATE SEQUENCE tickets;
    CREATE TABLE pets (id serial PRIMARY KEY, name text NOT NULL);
    INSERT INTO pets (name) VALUES ('Rex'), ('O''Hara 猫');
    CREATE FUNCTION configure(text, text) RETURNS text LANGUAGE sql AS 'SELECT set_config($1, $2, false)';
    CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM pets RETURNING id';";
const COUNT_SLEEPING_QUERIES: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

fn for_each_database(check_database: impl Fn(&mut Client, &Cluster)) {
    let cluster = Cluster::start();
    for_each_mode(&[("DATABASE_URL", &cluster.format_url("admin", ""))], |client| {
        cluster.run_psql(SCHEMA);
        check_database(client, &cluster);
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn parameters_and_columns_convert_without_loss() {
    for_each_database(|client, _| {
        for (expression, expected) in [
            ("9223372036854775807", "9223372036854775807"),
            ("123456789012345678901234567890.0100", "123456789012345678901234567890.0100"),
            ("ARRAY[0.1, 'NaN', '-Infinity', 1e30]::float8[]", r#"[0.1,"NaN","-Infinity",1e+30]"#),
            ("timestamptz '2024-05-01 09:30:00.25+02'", r#""2024-05-01T07:30:00.25+00:00""#),
            ("ARRAY[timestamp '2024-05-01', 'infinity']", r#"["2024-05-01T00:00:00","infinity"]"#),
            ("date '2024-02-29'", r#""2024-02-29""#),
            ("interval '26 hours'", r#""26:00:00""#),
            (
                "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid",
                r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#,
            ),
            (
                "'{ \"a\":\n[1e2, 12345678901234567890] }'::json",
                r#"{"a":[1e2,12345678901234567890]}"#,
            ),
            (r#"ARRAY['{"a": "\""}'::jsonb]"#, r#"[{"a":"\""}]"#),
            (r#"ARRAY['NULL', NULL, '', 'a,"b"\}']"#, r#"["NULL",null,"","a,\"b\"\\}"]"#),
            ("'[0:1][1:1]={{t},{f}}'::bool[]", "[[true],[false]]"),
            ("'{}'::int[]", "[]"),
            ("ARRAY['calm', 'a,b']::mood[]", r#"["calm","a,b"]"#),
            ("ARRAY[4::age]", "[4]"),
            (r"'\x00ff'::bytea", r#""data:application/octet-stream;base64,AP8=""#),
            ("'10.0.0.0/8'::cidr", r#""10.0.0.0/8""#),
            ("int4range(1, 5)", r#""[1,5)""#),
            ("(SELECT pets FROM pets WHERE id = 1)", r#""(1,Rex)""#),
            (":number", "7"),
            (":big + 1", "123456789012345678901235"),
            (":flag AND true", "true"),
            ("now() - make_interval(days => :number) > :day", "true"),
            (":words::text[]", r#"["a,\"b\\",null,"NULL"]"#),
            (":words::jsonb", r#"["a,\"b\\",null,"NULL"]"#),
            ("2 = ANY(:ids)", "true"),
            (":object::jsonb -> 'k'", "1"),
        ] {
            let params = parse_json(
                r#"{"number": 7, "big": 123456789012345678901234, "flag": true, "day": "2020-01-01",
                "words": ["a,\"b\\", null, "NULL"], "ids": [1, 2], "object": {"k": 1}}"#,
            );
            let arguments = json!({"sql": format!("SELECT {expression} AS v"), "params": params});
            assert_eq!(
                client.call_tool_ok("pg_read", arguments),
                format!(r#"[{{"v":{expected}}}]"#)
            );
        }
        assert_eq!(
            client.call_tool_ok("pg_read", build_sql_input("SELECT 1 a, 2 a")),
            r#"[{"a":1,"a_2":2}]"#
        );
        let found_rows = parse_json(&client.call_tool_ok("pg_find", json!({"name": "O'Hara 猫"})));
        assert_eq!(found_rows, json!([{"id": 2, "name": "O'Hara 猫", "quoted": ":name"}]));
        assert_eq!(client.call_tool_ok("pg_find", json!({"name": "x' OR '1'='1"})), "[]");
        assert_eq!(parse_json(&client.call_tool_ok("pg_find", json!({})))[1]["id"], 2);
        assert_contains(
            &client.call_tool_err("pg_read", build_sql_input("SELECT nam FROM pets")),
            "Hint: Perhaps you meant",
        );
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn a_read_only_statement_cannot_write_and_no_call_leaves_state() {
    for_each_database(|client, cluster| {
        let copy_statement =
            format!("COPY pets TO '{}'", cluster.directory.resolve_path("copied").display());
        for statement in [
            "DELETE FROM pets",
            "WITH gone AS (DELETE FROM pets RETURNING id) SELECT * FROM gone",
            "SELECT wipe()",
            "SELECT nextval('tickets')",
            "SELECT * INTO copied FROM pets",
            "EXPLAIN ANALYZE DELETE FROM pets",
            "COMMIT; DELETE FROM pets",
            "SELECT configure('transaction_read_only', 'off'), wipe()",
            "SELECT pg_catalog.\"set_config\"('transaction_read_only', NULL, true), nextval('tickets')",
            "SELECT U&\"set_confi\\0067\"('transaction_read_only', NULL, true), nextval('tickets')",
            "SELECT Query_To_Xml('SELECT 1', true, true, '')",
            "SELECT lo_export(lo_create(0), '../copied')",
            "SET default_transaction_read_only = off",
            "DO $$ BEGIN COMMIT; DELETE FROM pets; END $$",
            &copy_statement,
        ] {
            client.call_tool_err("pg_read", build_sql_input(statement));
        }
        // Some PostgreSQL versions allow these statements, and the rollback then reverts them.
        for statement in
            ["SELECT configure('transaction_read_only', NULL), wipe()", "SELECT lo_create(0)"]
        {
            client.call_tool("pg_read", build_sql_input(statement));
        }
        let state_query = "SELECT count(*), to_regclass('copied'), (SELECT is_called FROM tickets),
            (SELECT count(*) FROM pg_largeobject_metadata) FROM pets";
        assert_eq!(cluster.run_psql(state_query), "2||f|0");
        assert!(!cluster.directory.resolve_path("copied").exists());

        let session = build_sql_input(
            "SELECT pg_backend_pid(), current_setting('search_path'), to_regclass('scratch'),
            date '2024-02-01', (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')",
        );
        let initial_session_state = client.call_tool_ok("pg_read", session.clone());
        for (tool, statement) in [
            ("pg_read", "SELECT configure('search_path', 'x'), pg_advisory_lock(1)"),
            ("pg_write", "SET search_path = x"),
            ("pg_write", "CREATE TEMP TABLE scratch (a int)"),
        ] {
            client.call_tool_ok(tool, build_sql_input(statement));
            assert_eq!(client.call_tool_ok("pg_read", session.clone()), initial_session_state);
        }
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn writes_are_atomic() {
    for_each_database(|client, cluster| {
        client.call_tool_ok("pg_find", json!({}));
        let insert_statement = "INSERT INTO pets (name) SELECT generate_series(1, 10) RETURNING id";
        assert_contains(
            &client.call_tool_ok("pg_write", build_sql_input(insert_statement)),
            "affected 10 rows. Only the first 3",
        );
        for (statement, affected_rows) in [
            ("UPDATE pets SET name = 'x' WHERE id > 2", 10),
            ("ALTER TABLE pets ADD age int DEFAULT 4", 0),
            ("VACUUM pets", 0),
        ] {
            let response = parse_json(&client.call_tool_ok("pg_write", build_sql_input(statement)));
            assert_eq!(response, json!({"rows_affected": affected_rows}), "{statement}");
        }
        assert_contains(
            &client.call_tool_err("pg_write", build_sql_input("UPDATE pets SET id = 1")),
            "Detail: Key (id)=(1)",
        );
        assert_contains(
            &client.call_tool_err("pg_write", build_sql_input("COPY pets FROM STDIN")),
            "COPY cannot",
        );
        client
            .call_tool_err("pg_write", build_sql_input("CREATE TABLE t (a int); DELETE FROM pets"));
        let id = start_call(
            client,
            "pg_write",
            build_sql_input("WITH d AS (DELETE FROM pets RETURNING 1) SELECT pg_sleep(25) FROM d"),
        );
        wait_until("the write to start", || cluster.run_psql(COUNT_SLEEPING_QUERIES) == "1");
        cancel_call(client, id);
        wait_until("the write to end", || cluster.run_psql(COUNT_SLEEPING_QUERIES) == "0");
        assert_eq!(cluster.run_psql("SELECT count(*) FROM pets"), "12");
        assert_eq!(parse_json(&client.call_tool_ok("pg_find", json!({})))[0]["age"], 4);

        // Another client alters the table that a prepared statement references.
        cluster.run_psql("ALTER TABLE pets DROP age");
        assert_eq!(parse_json(&client.call_tool_ok("pg_find", json!({})))[0].get("age"), None);
        client.call_tool_ok("pg_find", json!({}));
        // A function deallocates the prepared statements between calls.
        cluster.run_psql(
            "CREATE FUNCTION forget() RETURNS void LANGUAGE plpgsql AS 'BEGIN DEALLOCATE ALL; END'",
        );
        for _ in 0..2 {
            client.call_tool_ok("pg_forget", json!({}));
            client.call_tool_ok("pg_find", json!({}));
        }
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn limits_terminate_the_query_on_the_server() {
    for_each_database(|client, cluster| {
        // Opens the connection, so that authentication does not count toward the 1 s timeout.
        client.call_tool_ok("pg_find", json!({}));
        let response = client
            .call_tool_ok("pg_tight", build_sql_input("SELECT generate_series(1, 1e15::int8) i"));
        assert_contains(&response, "[{\"i\":1},{\"i\":2},{\"i\":3}]\nThe query has more rows");
        assert_eq!(
            client
                .call_tool_ok("pg_tight", build_sql_input("SELECT 1 i FROM generate_series(1, 3)"))
                .lines()
                .count(),
            1
        );
        let wide_query = "SELECT repeat('x', 1200) FROM generate_series(1, 9)";
        assert_contains(
            &client.call_tool_ok("pg_tight", build_sql_input(wide_query)),
            "first 1, at the limit of 2000 bytes",
        );
        assert_contains(
            &client.call_tool_err("pg_tight", build_sql_input("SELECT repeat('x', 5000000)")),
            "first row alone",
        );

        let sleep_input =
            build_sql_input("SELECT configure('statement_timeout', '0'), pg_sleep(60)");
        assert_contains(&client.call_tool_err("pg_tight", sleep_input.clone()), "Timed out");
        wait_until("the timed-out query to end", || {
            cluster.run_psql(COUNT_SLEEPING_QUERIES) == "0"
        });

        let call_ids = Vec::from_iter((0..40).map(|index| {
            start_call(client, "pg_read", build_sql_input(&format!("SELECT {index} n")))
        }));
        for (index, id) in call_ids.into_iter().enumerate() {
            assert_eq!(
                get_result_text(&client.wait_for_response(id)["result"]),
                format!(r#"[{{"n":{index}}}]"#)
            );
        }
        let connection_count_query =
            "SELECT count(*) <= 4 FROM pg_stat_activity WHERE application_name = 'data-actions'";
        assert_eq!(cluster.run_psql(connection_count_query), "t");

        start_call(client, "pg_tight", sleep_input);
        wait_until("the query to start", || cluster.run_psql(COUNT_SLEEPING_QUERIES) == "1");
        client.child.kill().unwrap();
        wait_until("the query to end after the server is killed", || {
            cluster.run_psql(COUNT_SLEEPING_QUERIES) == "0"
        });
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn reconnects_after_restart_without_repeating_a_write() {
    for_each_database(|client, cluster| {
        let insert_input = build_sql_input("INSERT INTO pets (name) VALUES ('once')");
        let first_result = client.call_tool_ok("pg_find", json!({}));
        cluster.restart(true);
        assert_eq!(client.call_tool_ok("pg_find", json!({})), first_result);
        cluster.restart(true);
        client.call_tool_ok("pg_write", insert_input.clone());
        cluster.stop();
        assert_contains(
            &client.call_tool_err("pg_write", insert_input),
            "Cannot connect to PostgreSQL at 127.0.0.1",
        );
        cluster.restart(true);
        assert_eq!(
            parse_json(&client.call_tool_ok("pg_find", json!({"name": "once"})))
                .as_array()
                .unwrap()
                .len(),
            1
        );

        // A sequence is not transactional, so its value includes rolled-back attempts.
        let terminating_write_input = build_sql_input(
            "SELECT nextval('tickets'), pg_terminate_backend(pg_backend_pid()), pg_sleep(5)",
        );
        assert_contains(
            &client.call_tool_err("pg_write", terminating_write_input),
            "Nothing was changed",
        );
        assert_eq!(cluster.run_psql("SELECT last_value FROM tickets"), "1");
    });
}

#[test]
#[ignore = "requires PostgreSQL"]
fn connects_with_each_tls_mode_and_authentication_method() {
    let cluster = Cluster::start();
    cluster.run_psql(&format!(
        "CREATE USER by_certificate; CREATE USER by_password PASSWORD '{PASSWORD}';
         SET password_encryption = md5; CREATE USER by_md5 PASSWORD '{PASSWORD}'"
    ));
    let get_path = |file: &str| cluster.directory.resolve_path(file).display().to_string();
    let (ca_path, client_pem_path) = (get_path("ca.pem"), get_path("client.pem"));
    let check_connection = |url: &str, ca_path: &str, expected: &str| {
        let mut client = ALL_ACTIONS_PROJECT
            .connect(ServerMode::Compiled, &[("DATABASE_URL", url), ("DATABASE_CA", ca_path)]);
        let statement =
            format!("SELECT ssl, '{PASSWORD}' p FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
        let response = get_result_text(&client.call_tool("pg_read", build_sql_input(&statement)));
        assert_contains(&response, expected);
        assert!(!url.contains(PASSWORD) || !(response + &client.close()).contains(PASSWORD));
    };
    let (encrypted_marker, plaintext_marker) = (r#""ssl":true"#, r#""ssl":false"#);
    for (user, query, expected) in [
        ("admin", "", encrypted_marker),
        ("admin", "sslmode=disable", plaintext_marker),
        ("admin", "sslmode=require", "UnknownIssuer"),
        ("admin", "sslmode=no-verify&channel_binding=require", encrypted_marker),
        ("admin", &format!("sslmode=verify-full&sslrootcert={ca_path}"), encrypted_marker),
        ("admin", &format!("sslrootcert={ca_path}&host=localhost"), "TLS failed"),
        ("by_md5", "", encrypted_marker),
        ("by_md5", "channel_binding=require", "channel binding"),
        ("by_password", "", encrypted_marker),
        (
            "by_certificate",
            &format!("sslrootcert={ca_path}&sslcert={client_pem_path}"),
            encrypted_marker,
        ),
        ("by_certificate", "", "requires a valid client certificate"),
        ("nobody", "", "password authentication failed"),
        ("admin", "dbname=absent", "\"absent\" does not exist"),
    ] {
        check_connection(&cluster.format_url(user, query), "", expected);
    }
    check_connection(&cluster.format_url("admin", "sslmode=require"), &ca_path, encrypted_marker);
    check_connection(
        &format!("host={} port={} user=admin dbname=postgres", get_path(""), cluster.port),
        "",
        plaintext_marker,
    );
    cluster.restart(false);
    check_connection(&cluster.format_url("admin", ""), "", plaintext_marker);
    check_connection(&cluster.format_url("admin", ""), &ca_path, "does not support TLS");
}

#[test]
#[ignore = "requires PostgreSQL"]
fn the_starter_lists_describes_and_queries_tables() {
    let cluster = Cluster::start();
    cluster.run_psql(SCHEMA);
    let mut client =
        connect_starter("postgres", &[("DATABASE_URL", &cluster.format_url("admin", ""))]);
    let tables = parse_json(&client.call_tool_ok("list_tables", json!({})));
    assert_eq!(
        tables,
        json!([{"schema": "public", "name": "pets", "type": "base table", "comment": null}])
    );
    assert_eq!(client.call_tool_ok("list_tables", json!({"schema": "other"})), "[]");
    let columns = parse_json(&client.call_tool_ok("describe_table", json!({"table": "pets"})));
    assert_eq!(columns[0]["constraints"], json!(["PRIMARY KEY (id)"]));
    assert_contains(&client.call_tool_err("describe_table", json!({"table": "a.b c"})), "no table");
    let query = json!({"query": "SELECT count(*) n FROM pets"});
    assert_eq!(client.call_tool_ok("run_query", query), r#"[{"n":2}]"#);
}

#[test]
#[ignore = "requires PostgreSQL"]
fn numbers_bind_by_their_declared_type() {
    for_each_database(|client, _| crate::assert_division_uses_declared_type(client, "pg_halve"));
}

#[test]
#[ignore = "requires PostgreSQL"]
fn parameters_behave_as_literals() {
    for_each_database(|client, _| {
        crate::parameters::assert_list_binding(client, "pg_read");
        crate::parameters::assert_data_url_binds_as_bytes(client, "pg_read", r"'\x00ff'::bytea");
        for (statement, expected) in [
            ("SELECT 1 v WHERE :mood = '' OR 'calm'::mood = :mood", "1"),
            ("SELECT :mood || count(*) v FROM pets WHERE 'calm'::mood = :mood", r#""calm2""#),
            (
                "SELECT name || :mood v FROM pets WHERE id = 1 GROUP BY name || :mood",
                r#""Rexcalm""#,
            ),
            ("SELECT 1 v WHERE 2 = ANY(:ids) AND cardinality(:ids) = 2", "1"),
            ("SELECT concat(:mood, '!') v", r#""calm!""#),
            ("SELECT json_build_object('ids', :ids) v", r#"{"ids":[1,2]}"#),
            ("SELECT 1 v WHERE '[1,2]'::jsonb = :ids", "1"),
        ] {
            let input = json!({"sql": statement, "params": {"mood": "calm", "ids": [1, 2]}});
            assert_eq!(client.call_tool_ok("pg_read", input), format!(r#"[{{"v":{expected}}}]"#));
        }
    });
}

#[test]
#[ignore = "requires PostgreSQL and PgBouncer"]
fn no_session_state_remains_behind_a_pooler() {
    let cluster = Cluster::start();
    cluster.run_psql(&format!(
        "{SCHEMA} CREATE ROLE guest; CREATE TABLE tags (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)"
    ));
    let pooler = cluster.start_pooler();
    let read_state = || {
        let state_query = "SELECT pg_backend_pid(), current_user, current_setting('search_path'), to_regclass('scratch'),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'), (SELECT count(*) FROM pg_cursors),
            (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels())";
        let mut psql = std::process::Command::new("psql");
        crate::support::CommandOutput::from_command(psql.args(["-XAtc", state_query, &pooler.url]))
            .assert_exit_code(0)
            .stdout
    };
    let initial_state = read_state();
    let url = format!("{}?schema=public", pooler.url);
    let mut client = ALL_ACTIONS_PROJECT.connect(ServerMode::Served, &[("DATABASE_URL", &url)]);
    for (tool, statement, is_error) in [
        ("pg_write", "SET search_path = x", false),
        ("pg_write", "SET ROLE guest", false),
        ("pg_write", "SET SESSION AUTHORIZATION guest", false),
        ("pg_write", "CREATE TEMP TABLE scratch (a int)", false),
        ("pg_write", "LISTEN events", false),
        ("pg_write", "DECLARE held CURSOR WITH HOLD FOR SELECT 1", false),
        ("pg_write", "DO $$ BEGIN EXECUTE 'PREPARE p AS SELECT 1'; END $$", false),
        ("pg_write", "INSERT INTO tags SELECT 1 FROM pets, pg_advisory_lock(1)", true),
        ("pg_read", "SELECT pg_advisory_lock(1)", false),
        ("pg_read", "SELECT 1 / (id - 2) FROM pg_advisory_lock(1), pets", true),
    ] {
        let result = client.call_tool(tool, build_sql_input(statement));
        assert_eq!(result["isError"] == true, is_error, "{statement}: {result}");
        assert_eq!(read_state(), initial_state, "{statement}");
    }
    client.call_tool_ok("pg_find", json!({}));
    assert_eq!(read_state(), initial_state);
    let settings_input =
        build_sql_input("SELECT date '2024-02-01' d, current_setting('search_path') p");
    assert_eq!(
        client.call_tool_ok("pg_read", settings_input),
        r#"[{"d":"2024-02-01","p":"\"public\""}]"#
    );
}

#[test]
#[ignore = "requires PostgreSQL"]
fn a_connection_lost_during_commit_reports_an_indeterminate_write() {
    for_each_database(|client, cluster| {
        cluster.run_psql(
            "CREATE FUNCTION disconnect() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); END';
            CREATE CONSTRAINT TRIGGER at_commit AFTER DELETE ON pets INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION disconnect()",
        );
        let message = client.call_tool_err("pg_write", build_sql_input("DELETE FROM pets"));
        assert_contains(&message, "may have happened");
        let warning = client
            .call_tool_ok("pg_write", build_sql_input("DO 'BEGIN RAISE WARNING ''skipped''; END'"));
        assert_contains(&warning, "PostgreSQL warning: skipped");
    });
}

#[test]
#[ignore = "requires PostgreSQL and OpenSSL"]
fn connection_settings_apply_with_a_common_name_certificate() {
    let cluster = Cluster::start();
    cluster.install_common_name_certificate();
    let [root, other_ca_path] = ["root.crt", "ca.pem"]
        .map(|file| cluster.directory.resolve_path(file).display().to_string());
    for (query, expected) in [
        ("", "TLSv1.3"),
        ("sslmode=no-verify&ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
        (
            &format!("sslmode=verify-full&sslrootcert={root}&host=localhost&hostaddr=127.0.0.1"),
            "TLSv1.3",
        ),
        (&format!("sslmode=verify-ca&sslrootcert={root}"), "TLSv1.3"),
        (
            &format!("sslmode=verify-full&sslrootcert={root}"),
            "host name that the certificate lists",
        ),
        (&format!("sslmode=verify-ca&sslrootcert={other_ca_path}"), "`sslrootcert`"),
        ("ssl=true", "issuer is not trusted"),
        ("require_auth=md5", "`require_auth` forbids"),
        ("target_session_attrs=standby", "does not match `target_session_attrs`"),
        (
            &format!(
                "host={},127.0.0.1&target_session_attrs=primary",
                cluster.directory.resolve_path("absent").display()
            ),
            "TLSv1.3",
        ),
    ] {
        let mut client = ALL_ACTIONS_PROJECT
            .connect(ServerMode::Served, &[("DATABASE_URL", &cluster.format_url("admin", query))]);
        let statement =
            build_sql_input("SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
        assert_contains(&get_result_text(&client.call_tool("pg_read", statement)), expected);
    }
}

#[test]
#[ignore = "requires PostgreSQL"]
fn validate_live_checks_columns_without_running_statements() {
    const SPEC: &str = "mcpgen: 1
name: case
env: { DATABASE_URL: { description: The database } }
sources:
  db: { postgres: '{{ env.DATABASE_URL }}' }
tools:
  delete_pets:
    description: Deletes the pets above an id.
    input: { id: { type: integer, description: The lower bound } }
    sql: { statement: 'DELETE FROM pets WHERE id > :id + :id RETURNING name', write: true }
    select: '[].name'
";
    let (cluster, project) = (Cluster::start(), crate::support::Project::empty());
    cluster.run_psql(SCHEMA);
    project.write(".env", format!("DATABASE_URL={}", cluster.format_url("admin", "")));
    let validate_spec = |spec: &str| {
        project.write("mcpgen.yaml", spec);
        project.run_mcpgen(&["validate", "--strict", "--live", "--env-file", ".env"])
    };
    validate_spec(SPEC).assert_exit_code(0);
    assert_eq!(cluster.run_psql("SELECT count(*) FROM pets").trim(), "2");
    let misspelled_field_output =
        validate_spec(&SPEC.replace("[].name", "[].nmae")).assert_exit_code(1);
    assert_contains(&misspelled_field_output.stderr, "did you mean `name`?");
    let misspelled_table_output =
        validate_spec(&SPEC.replace("FROM pets", "FROM pest")).assert_exit_code(1);
    assert_contains(&misspelled_table_output.stderr, r#"relation "pest" does not exist"#);
}
