//! Tests `token_exchange` against a mock issuer and a mock token endpoint.

use std::collections::HashMap;
use std::{thread, time::Duration};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::harness::{Server, build_upstream_call};
use crate::oauth::{Issuer, get_unix_time};
use crate::support::{
    MockResponse, MockUpstream, Project, RecordedRequest, ServerMode, assert_contains,
};

/// Returns a spec that trusts the issuer in `URL`, with `source` added to its source.
pub fn build_oauth_spec(source: &str, tools: &str) -> String {
    Issuer::build_spec("", tools).replace("\ntools:", &format!("{source}\ntools:"))
}

pub fn format_exchange_settings(settings: &str) -> String {
    format!(
        r#"auth: {{ token_exchange: {{ token_url: /token, client_id: server, client_secret: "{{{{ env.SECRET }}}}", {settings} }} }}"#
    )
}

/// Returns the claims of the subject token in the exchange `request`.
pub fn read_subject_claims(request: &RecordedRequest) -> Value {
    let form_fields: HashMap<_, _> = request.parse_form().into_iter().collect();
    let token = form_fields.get("subject_token").or(form_fields.get("assertion")).unwrap();
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    serde_json::from_slice(&payload).unwrap()
}

/// Issues the token `for.SUBJECT`, and responds to an API request with that subject.
fn respond_as_subject(request: &RecordedRequest) -> MockResponse {
    if request.path() == "/token" {
        thread::sleep(Duration::from_millis(100));
        let token = format!("for.{}", read_subject_claims(request)["sub"].as_str().unwrap());
        return MockResponse::json(200, json!({"access_token": token, "expires_in": 3600}));
    }
    let authorization = request.header("authorization").unwrap();
    MockResponse::new(
        200,
        format!("{} sent {authorization}", authorization.split_once('.').unwrap().1),
    )
}

fn start_server(issuer: &Issuer, api: &MockUpstream, settings: &str) -> Server {
    let env = [("URL", &*issuer.url), ("API_URL", &api.url), ("SECRET", "client-secret")];
    Server::new(&build_oauth_spec(&format_exchange_settings(settings), ""), &env)
}

fn list_exchanges(api: &MockUpstream) -> Vec<RecordedRequest> {
    api.get_requests().into_iter().filter(|request| request.path() == "/token").collect()
}

#[test]
fn concurrent_calls_share_one_exchange_for_each_caller() {
    let (issuer, api) = (Issuer::new(), MockUpstream::new(respond_as_subject));
    let server = start_server(&issuer, &api, "audience: tickets, scopes: [read]");
    let users = ["ada", "bob"].map(|name| (name, issuer.issue_token(json!({"sub": name}))));
    let calls =
        Vec::from_iter(users.iter().cycle().take(16).map(|(name, token)| {
            (name, server.start_request(&build_upstream_call().bearer(token)))
        }));
    for (name, mut call) in calls {
        assert_contains(
            &call.read_response().expect_success(),
            &format!("{name} sent Bearer [redacted]"),
        );
    }
    let exchanges = list_exchanges(&api);
    assert_eq!(exchanges.len(), 2);
    let mut form: HashMap<_, _> = exchanges[0].parse_form().into_iter().collect();
    form.remove("subject_token").unwrap();
    let token_type = "urn:ietf:params:oauth:token-type:access_token";
    let expected = json!({"grant_type": "urn:ietf:params:oauth:grant-type:token-exchange", "subject_token_type": token_type, "requested_token_type": token_type, "audience": "tickets", "scope": "read"});
    assert_eq!(json!(form), expected);
    for request in api.get_requests().iter().filter(|request| request.path() != "/token") {
        assert!(users.iter().all(|(_, token)| !format!("{request:?}").contains(token)));
    }
}

#[test]
fn on_behalf_of_sends_the_form_that_entra_specifies() {
    let (issuer, api) = (Issuer::new(), MockUpstream::new(respond_as_subject));
    let server = start_server(&issuer, &api, r#"flow: on_behalf_of, audience: "api://tickets""#);
    let token = issuer.issue_token(json!({}));
    server.send(&build_upstream_call().bearer(&token)).expect_success();
    let form: HashMap<_, _> = list_exchanges(&api)[0].parse_form().into_iter().collect();
    let expected = json!({"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": token, "requested_token_use": "on_behalf_of", "scope": "api://tickets/.default", "client_id": "server", "client_secret": "client-secret"});
    assert_eq!(json!(form), expected);
}

#[test]
fn an_exchanged_token_does_not_outlive_the_subject_token() {
    let (issuer, api) = (Issuer::new(), MockUpstream::new(respond_as_subject));
    let expires_at = get_unix_time() + 8;
    // The second step starts after the subject token has expired.
    let tool = "  get_twice:\n    description: Reads twice.\n    steps: [{ name: wait, http: { path: /wait } }, { http: { path: /thing } }]\n";
    let slow_api = MockUpstream::new(move |request| {
        while request.path() == "/wait" && get_unix_time() <= expires_at {
            thread::sleep(Duration::from_millis(50));
        }
        respond_as_subject(request)
    });
    let settings =
        format_exchange_settings("").replace("/token", &format!("\"{}/token\"", api.url));
    let env = [("URL", &*issuer.url), ("API_URL", &slow_api.url), ("SECRET", "client-secret")];
    let server = Server::new(&build_oauth_spec(&settings, tool), &env);
    let token = issuer.issue_token(json!({"exp": expires_at}));
    server
        .send(&crate::wire::Request::call("get_twice", json!({})).bearer(&token))
        .expect_success();
    assert_eq!(list_exchanges(&api).len(), 2);
}

#[test]
fn a_failed_exchange_sends_no_api_request_and_leaks_no_token() {
    type Handler = fn(&RecordedRequest) -> MockResponse;
    let cases: [(Handler, &str); 2] = [
        (
            |request| {
                MockResponse::json(
                    400,
                    json!({"error": "invalid_grant", "error_description": request.parse_form()[1].1}),
                )
            },
            "invalid_grant: [redacted]",
        ),
        (
            |request| MockResponse::json(200, json!({"access_token": request.parse_form()[1].1})),
            "the caller's own token",
        ),
    ];
    for (handler, expected) in cases {
        let (issuer, api) = (Issuer::new(), MockUpstream::new(handler));
        let call = build_upstream_call().bearer(&issuer.issue_token(json!({})));
        assert_contains(&start_server(&issuer, &api, "").send(&call).expect_failure(), expected);
        assert_eq!(api.get_requests().len(), 1);
    }
}

#[test]
fn a_call_without_a_caller_is_rejected() {
    let api = MockUpstream::new(respond_as_subject);
    let project = Project::new(&build_oauth_spec(&format_exchange_settings(""), ""));
    let mut client =
        project.connect(ServerMode::Served, &[("API_URL", &api.url), ("SECRET", "client-secret")]);
    assert_contains(
        &client.call_tool_err("get_path", json!({})),
        "requires the caller's OAuth token",
    );
    assert!(api.get_requests().is_empty());
}
