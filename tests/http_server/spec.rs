//! Tests the diagnostics for `serve`, `telemetry` and fetched credentials.

use crate::harness::build_spec;
use crate::support::{Project, assert_contains};

#[track_caller]
fn assert_diagnostic(source: &str, extra_yaml: &str, expected: &str) {
    let output = Project::new(&build_spec(source, extra_yaml))
        .run_mcpgen(&["validate", "--strict"])
        .assert_exit_code(1);
    assert_contains(&(output.stdout + &output.stderr), expected);
}

#[test]
fn invalid_serve_settings_are_reported() {
    let build_oauth_config = |extra_keys: &str| {
        format!("auth: {{ oauth: {{ resource: https://mcp.example/mcp, {extra_keys} }} }}")
    };
    let cases = [
        ("transports: [htp]".to_owned(), "did you mean `http`"),
        ("transports: [stdio], auth: none".to_owned(), "`auth` has no effect"),
        ("auth: {}".to_owned(), "expected one of `bearer`, `tokens`, `oauth`"),
        ("auth: bearer".to_owned(), "`none`"),
        ("auth: { bearer: \"{{ env.MISSING }}\" }".to_owned(), "MISSING"),
        ("allowed_hosts: https://mcp.example".to_owned(), "invalid host name"),
        ("allowed_hosts: \"*\"".to_owned(), "invalid host name"),
        ("allowed_origins: app.example".to_owned(), "invalid origin"),
        ("allowed_origins: https://app.example/page".to_owned(), "invalid origin"),
        ("allowed_origins: https://app.example:443".to_owned(), "invalid origin"),
        (build_oauth_config("audience: a"), "`issuer`"),
        (build_oauth_config("issuer: http://sso.example"), "not an https:// URL"),
        (build_oauth_config("issuer: \"{{ env.SECRET }}\""), "cannot be used here"),
        (build_oauth_config("issuer: https://sso.example, algorithms: [HS256]"), "HS256"),
        (
            build_oauth_config("issuer: https://sso.example, algorithms: []"),
            "every token would be rejected",
        ),
        (
            build_oauth_config("issuer: https://sso.example, scopes: [read write]"),
            "not a valid OAuth scope",
        ),
    ];
    for (serve_settings, expected) in cases {
        assert_diagnostic("", &format!("serve: {{ {serve_settings} }}"), expected);
    }
    assert_diagnostic(
        "",
        "    scopes: [admin]\nserve: { auth: none }",
        "every caller may use this tool",
    );
    assert_diagnostic("", "telemetry: { url: localhost:4318 }", "not an http:// or https:// URL");
}

#[test]
fn invalid_fetched_credentials_are_reported() {
    let cases = [
        (
            "oauth2: { token_url: /token, client_id: me }",
            "has none of `client_secret`, `refresh_token`",
        ),
        (
            "oauth2: { token_url: sso.example/token, client_id: me, client_auth: body }",
            "not an http:// or https:// URL",
        ),
        ("bearer: { command: [] }", "`command` is empty"),
        ("bearer: { command: sso print-token }", "list"),
        ("bearer: { command: [sso, \"{{ env.SECRET }}\"] }", "cannot be used here"),
        ("caller: authorization", "never forwarded"),
        ("caller: \"X-Token: abc\"", "invalid header name"),
    ];
    for (auth_settings, expected) in cases {
        assert_diagnostic(&format!("auth: {{ {auth_settings} }}"), "", expected);
    }
}
