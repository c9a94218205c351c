//! Tests SQL parameter parsing, and the rejection of input that is not a single statement.

use crate::support::assert_contains;
use mcpgen::runtime::sql::postgres::Settings;
use mcpgen::runtime::sql::query::Dialect::{self, Postgres, Sqlite};
use mcpgen::runtime::sql::query::Statement;

fn list_parameters(text: &str, dialect: Dialect) -> String {
    let statement = Statement::parse(text, dialect).unwrap();
    Vec::from_iter(statement.parameters.iter().map(|parameter| &text[parameter.range.clone()]))
        .join(" ")
}

#[test]
fn casts_quotes_and_comments_contain_no_parameters() {
    for (dialect, text, expected) in [
        (Postgres, "select :a::int, b::text, :名前, :a", ":a :名前 :a"),
        (Postgres, "select ':a', 'it''s :b', \":c\", :d", ":d"),
        (Postgres, r"select E'\' :a', e'x'' \' :b', '\', :c", ":c"),
        (Postgres, "select $$ :a $$, $x$ $$ :b $x$, a$b$c, :c", ":c"),
        (Postgres, "select /* :a /* :b */ :c */ :d -- :e\n, :f", ":d :f"),
        (Postgres, "select a[1:n], a[f(1):n], array[:a,:b], f(x := :c), j ? 'k'", ":a :b :c"),
        (Sqlite, "select [:a], `:b`, /* /* */ :c; -- :d", ":c"),
        (Sqlite, "select '12:30', ';' ;;", ""),
    ] {
        assert_eq!(list_parameters(text, dialect), expected, "{text}");
    }
}

#[test]
fn invalid_statements_are_rejected() {
    for (dialect, text, reason) in [
        (Sqlite, "select 1; select 2", "more than one"),
        (Postgres, "select 1 -- \r; drop table t", "more than one"),
        (Sqlite, " -- nothing\n;", "no statement"),
        (Sqlite, "select 'open", "unterminated"),
        (Postgres, "select $a$ open", "unterminated"),
        (Postgres, "select /* /* */ 1", "unterminated"),
        (Sqlite, "select ?", "only `:name`"),
        (Sqlite, "select :1", "only `:name`"),
        (Postgres, "select $1", "only `:name`"),
        (Postgres, "/**/ commit", "COMMIT"),
        (Sqlite, "select 1\0; drop table t", "NUL"),
    ] {
        assert_contains(&Statement::parse(text, dialect).unwrap_err(), reason);
    }
}

#[test]
fn parsers_do_not_panic_on_random_input() {
    let fragments = [
        "'",
        "\"",
        "E'",
        "\\",
        "$",
        "$a$",
        "--",
        "/*",
        "*/",
        ":",
        "::",
        "é",
        "字",
        "a",
        "[",
        "]",
        ";",
        " ",
        "\n",
        "=",
        "@",
        "?",
        "%",
        "host",
        "(",
        ")",
        ",",
        " IN ",
        ":a",
        "postgres://",
    ];
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..20_000 {
        let text = String::from_iter((0..rng.usize(..10)).map(|_| rng.choice(fragments).unwrap()));
        let _ = Settings::parse(&text);
        for dialect in [Sqlite, Postgres] {
            for parameter in Statement::parse(&text, dialect)
                .into_iter()
                .flat_map(|parameter| parameter.parameters)
            {
                assert_eq!(text[parameter.range], format!(":{}", parameter.name));
            }
        }
    }
}

#[test]
fn connection_strings_parse_in_url_and_keyword_form() {
    for (text, expected) in [
        ("postgres://u:p@db/x", "u p db:5432"),
        ("postgresql://u%40corp:p%3F%25@db:6000/x?sslmode=require", "u@corp p?% db:6000"),
        ("postgres://u:p@s/s#:w@db:1/x", "u p@s/s#:w db:1"),
        ("postgres://u:p@[::1]/x", "u p ::1:5432"),
        ("postgres://u:p@[::1]:7/x", "u p ::1:7"),
        ("postgres:///x?host=%2Frun%2Fpg&user=u&password=p", "u p /run/pg:5432"),
        (r"host=db  user = u password='a \'b' port=9", "u a 'b db:9"),
        ("postgres://u:p?x@a:1,b/x?fallback_application_name=f&supa=s", "u p?x a:1 b:5432"),
        (
            "hostaddr=::1,127.0.0.1 port=9 user=u password=p gssencmode=disable",
            "u p ::1:9 127.0.0.1:9",
        ),
    ] {
        let Settings { user, password, addresses, .. } = Settings::parse(text).unwrap();
        let addresses =
            addresses.iter().map(|address| format!("{}:{}", address.host, address.port));
        let addresses = Vec::from_iter(addresses).join(" ");
        assert_eq!(format!("{user} {} {addresses}", password.unwrap()), expected);
    }
    for query in [
        "gssencmode=require",
        "sslcrl=/x",
        "channel_binding=required",
        "sslmode",
        "ssl=true&sslmode=disable",
        "sslrootcert=system&sslmode=no-verify",
        "ssl_max_protocol_version=TLSv1.1",
        "require_auth=md5,!none",
    ] {
        assert!(Settings::parse(&format!("postgres://db/x?{query}")).is_err(), "{query}");
    }
    for text in
        ["mysql://u:hunter2@db", "postgres://u:hunter2/?x@db", "postgres://u:hunter2@db?sslmode=on"]
    {
        assert!(!Settings::parse(text).err().unwrap().contains("hunter2"));
    }
}
