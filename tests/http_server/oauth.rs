//! Tests the server as an OAuth resource server, against a mock issuer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use crate::harness::{Server, build_echo_call, build_spec, build_upstream_call};
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, ServerMode, assert_contains, wait_until,
};
use crate::wire::{Request, build_message};

const RESOURCE: &str = "https://mcp.example/mcp";
const METADATA_URL: &str = "https://mcp.example/.well-known/oauth-protected-resource/mcp";
const SCOPED_TOOL: &str =
    "  read_secret:\n    description: Reads it.\n    scopes: [admin]\n    text: read\n";

pub struct Issuer {
    pub url: String,
    api: MockUpstream,
    /// The seeds of the keys that the issuer publishes.
    published_keys: Arc<Mutex<Vec<u8>>>,
}

fn derive_key_pair(seed: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
}

pub fn get_unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

impl Issuer {
    pub fn new() -> Self {
        let published_keys = Arc::new(Mutex::new(vec![1]));
        let seeds = published_keys.clone();
        let api = MockUpstream::new(move |request| {
            let origin = format!("http://{}", request.header("host").unwrap());
            let build_jwk = |&seed: &u8| json!({"kty": "OKP", "crv": "Ed25519", "kid": seed.to_string(), "x": BASE64.encode(derive_key_pair(seed).public_key())});
            let mut keys = vec![
                json!({"kty": "future"}),
                json!({"kty": "oct", "kid": "shared", "k": "c2hhcmVk"}),
            ];
            keys.extend(seeds.lock().unwrap().iter().map(build_jwk));
            match request.path() {
                "/realm/.well-known/openid-configuration" => MockResponse::json(
                    200,
                    json!({"issuer": format!("{origin}/realm"), "jwks_uri": format!("{origin}/keys")}),
                ),
                "/keys" => MockResponse::json(200, json!({"keys": keys})),
                _ => MockResponse::new(404, ""),
            }
        });
        Self { url: format!("{}/realm", api.url), api, published_keys }
    }

    /// Returns a spec that trusts the issuer in `URL`, with additional `oauth` `settings` and
    /// `tools`.
    pub fn build_spec(settings: &str, tools: &str) -> String {
        let oauth_settings =
            format!(r#"{{ issuer: "{{{{ env.URL }}}}", resource: "{RESOURCE}", {settings} }}"#);
        build_spec(
            "",
            &format!(
                "{tools}serve:\n  transports: [http, sse]\n  auth:\n    oauth: {oauth_settings}"
            ),
        )
    }

    pub fn start_server(&self, settings: &str, tools: &str) -> Server {
        Server::new(
            &Self::build_spec(settings, tools),
            &[("URL", &self.url), ("API_URL", &self.api.url)],
        )
    }

    /// Returns a valid token with `overrides` applied to its claims. Null removes a claim.
    pub fn issue_token(&self, overrides: Value) -> String {
        self.sign_token(1, "1", overrides)
    }

    fn sign_token(&self, seed: u8, key_id: &str, overrides: Value) -> String {
        let body = self.encode_unsigned_token(json!({"alg": "EdDSA", "kid": key_id}), overrides);
        format!("{body}.{}", BASE64.encode(derive_key_pair(seed).sign(body.as_bytes())))
    }

    fn encode_unsigned_token(&self, header: Value, overrides: Value) -> String {
        let mut claims =
            json!({"iss": self.url, "aud": RESOURCE, "sub": "ada", "exp": get_unix_time() + 600});
        let fields = claims.as_object_mut().unwrap();
        fields.extend(overrides.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        [header, claims].map(|jwt_segment| BASE64.encode(jwt_segment.to_string())).join(".")
    }

    fn count_key_fetches(&self) -> usize {
        self.api.get_requests().iter().filter(|request| request.path() == "/keys").count()
    }
}

#[test]
fn missing_token_returns_a_challenge_with_the_metadata_url() {
    let issuer = Issuer::new();
    let server = issuer.start_server("scopes: [use]", SCOPED_TOOL);
    let rejection_response = server.send(&build_echo_call().header("host", "mcp.example"));
    assert_eq!(rejection_response.status, 401);
    assert_eq!(
        rejection_response.header("www-authenticate").unwrap(),
        format!(r#"Bearer scope="use", resource_metadata="{METADATA_URL}""#)
    );
    for path in
        ["/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"]
    {
        let metadata = server.send(&Request::new("GET", path)).parse_json();
        assert_eq!(metadata["resource"], RESOURCE);
        assert_eq!(metadata["authorization_servers"], json!([issuer.url]));
        assert_eq!(metadata["scopes_supported"], json!(["use"]));
    }
    assert!(issuer.api.get_requests().is_empty());
}

#[test]
fn invalid_tokens_are_rejected() {
    let issuer = Issuer::new();
    let server = issuer.start_server("", "");
    server
        .send(&build_echo_call().bearer(
            &issuer.issue_token(json!({"aud": ["other", RESOURCE], "nbf": get_unix_time() as f64 + 20.5, "exp": get_unix_time() as f64 + 600.25})),
        ))
        .expect_success();
    assert_eq!(server.wait_for_log("echo_text")["caller"], "ada");

    let shared_key_token =
        issuer.encode_unsigned_token(json!({"alg": "HS256", "kid": "shared"}), json!({}));
    let mac = ring::hmac::sign(
        &ring::hmac::Key::new(ring::hmac::HMAC_SHA256, b"shared"),
        shared_key_token.as_bytes(),
    );
    let cases = [
        (issuer.issue_token(json!({"exp": get_unix_time() - 2})), "has expired"),
        (issuer.issue_token(json!({"exp": get_unix_time() as f64 - 0.5})), "has expired"),
        (issuer.issue_token(json!({"exp": "never"})), "malformed"),
        (issuer.issue_token(json!({"nbf": get_unix_time() as f64 + 300.5})), "not valid yet"),
        (issuer.issue_token(json!({"exp": null})), "lacks"),
        (issuer.issue_token(json!({"nbf": get_unix_time() + 300})), "not valid yet"),
        (issuer.issue_token(json!({"aud": "https://mcp.example/other"})), "another audience"),
        (issuer.issue_token(json!({"aud": null})), "lacks"),
        (issuer.issue_token(json!({"iss": "https://other.example"})), "another issuer"),
        (issuer.issue_token(json!({"sub": null})), "no `sub`"),
        (issuer.issue_token(json!({"cnf": {"jkt": "thumbprint"}})), "bound to a key"),
        (issuer.sign_token(9, "1", json!({})), "issuer's keys"),
        (
            issuer.encode_unsigned_token(json!({"alg": "EdDSA", "kid": "1"}), json!({})) + ".",
            "issuer's keys",
        ),
        (issuer.encode_unsigned_token(json!({"alg": "none"}), json!({})) + ".", "not a signed JWT"),
        (format!("{shared_key_token}.{}", BASE64.encode(mac)), "algorithm"),
        ("opaque".to_owned(), "not a signed JWT"),
    ];
    for (token, reason) in cases {
        let rejection = server.send(&build_echo_call().bearer(&token));
        assert_eq!(rejection.status, 401, "{reason}");
        assert_contains(&rejection.body, reason);
        assert_contains(rejection.header("www-authenticate").unwrap(), r#"error="invalid_token""#);
    }
}

#[test]
fn cached_token_is_rejected_after_expiry() {
    let issuer = Issuer::new();
    let server = issuer.start_server("", "");
    let expires_at = get_unix_time() + 4;
    let request = build_echo_call().bearer(&issuer.issue_token(json!({"exp": expires_at})));
    server.send(&request).expect_success();
    wait_until("the token to expire", || (get_unix_time() > expires_at).then_some(()));
    assert_eq!(server.send(&request).status, 401);
}

#[test]
fn audience_algorithms_and_jwks_url_are_configurable() {
    let issuer = Issuer::new();
    let server =
        issuer.start_server(r#"audience: "api://probe", jwks_url: "{{ env.API_URL }}/keys""#, "");
    assert_eq!(server.send(&build_echo_call().bearer(&issuer.issue_token(json!({})))).status, 401);
    server
        .send(&build_echo_call().bearer(&issuer.issue_token(json!({"aud": "api://probe"}))))
        .expect_success();
    assert_eq!(issuer.api.get_requests().len(), issuer.count_key_fetches());
    let rsa_only_server = issuer.start_server("algorithms: [RS256]", "");
    assert_contains(
        &rsa_only_server.send(&build_echo_call().bearer(&issuer.issue_token(json!({})))).body,
        "algorithm",
    );
}

#[test]
fn missing_scope_returns_403_with_the_required_scopes() {
    let issuer = Issuer::new();
    let server = issuer.start_server("scopes: [use]", SCOPED_TOOL);
    let read_request = Request::call("read_secret", json!({}));
    let user_token = issuer.issue_token(json!({"scope": "openid use administrator"}));
    server.send(&build_echo_call().bearer(&user_token)).expect_success();
    let batch_request =
        Request::post(json!([build_message(1, "tools/call", json!({"name": "read_secret"}))]));
    for request in [read_request.clone(), batch_request] {
        let rejection = server.send(&request.bearer(&user_token));
        assert_eq!(rejection.status, 403);
        let challenge = format!(
            r#"Bearer error="insufficient_scope", scope="admin use", resource_metadata="{METADATA_URL}""#
        );
        assert_eq!(rejection.header("www-authenticate").unwrap(), challenge);
    }
    assert_eq!(server.send(&build_echo_call().bearer(&issuer.issue_token(json!({})))).status, 403);
    for claims in [
        json!({"scope": "use admin"}),
        json!({"scp": "use admin"}),
        json!({"scp": ["use", "admin"]}),
    ] {
        assert_eq!(
            server.send(&read_request.clone().bearer(&issuer.issue_token(claims))).expect_success(),
            "read"
        );
    }
}

#[test]
fn entra_scope_names_and_application_roles_are_scopes() {
    let issuer = Issuer::new();
    let tool = SCOPED_TOOL.replace("[admin]", r#"["api://app/admin"]"#);
    let server = issuer.start_server(r#"scopes: ["api://app/use"]"#, &tool);
    let cases = [
        (json!({"scp": "use admin"}), 200),
        (json!({"roles": ["use", "admin"]}), 200),
        (json!({"scp": "use", "roles": ["admin"]}), 403),
        (json!({"scp": "use api://other/admin"}), 403),
    ];
    for (claims, status) in cases {
        let request = Request::call("read_secret", json!({}));
        assert_eq!(server.send(&request.bearer(&issuer.issue_token(claims))).status, status);
    }
    let log_record = server.wait_for_log("forbidden");
    assert_eq!([&log_record["caller"], &log_record["name"]], ["ada", "read_secret"]);
}

#[test]
fn missing_scope_does_not_disclose_a_denied_tool() {
    let issuer = Issuer::new();
    let server = issuer.start_server("", &format!("{SCOPED_TOOL}    allow: caller.claims.staff\n"));
    let send_with_claims = |claims| {
        server.send(&Request::call("read_secret", json!({})).bearer(&issuer.issue_token(claims)))
    };
    assert_eq!(send_with_claims(json!({"staff": true})).status, 403);
    assert_contains(&send_with_claims(json!({})).body, "There is no tool");
}

#[test]
fn opaque_tokens_are_introspected_once_and_validated() {
    let introspection_endpoint = MockUpstream::new(|request| {
        // The Base64 encoding of `me:s%3Acret`.
        assert_eq!(request.header("authorization"), Some("Basic bWU6cyUzQWNyZXQ="));
        let token = request.parse_form()[0].1.clone();
        let mut claims = json!({"active": true, "sub": "ada", "aud": [RESOURCE], "jti": token});
        match &*token {
            "revoked" => claims = json!({"active": false}),
            "foreign" => claims["aud"] = "https://other.example".into(),
            "expired" => claims["exp"] = 1.into(),
            "refresh" => claims["token_use"] = "refresh_token".into(),
            "unaddressed" => _ = claims.as_object_mut().unwrap().remove("aud"),
            "outage" => return MockResponse::new(500, token),
            _ => {}
        }
        MockResponse::json(200, claims)
    });
    let settings = r#"introspection: { url: "{{ env.API_URL }}", client_id: me, client_secret: "{{ env.SECRET }}" }"#;
    let tool = "  get_caller:\n    description: Returns the caller.\n    value: '{{ caller }}'\n";
    let issuer = Issuer::new();
    let env =
        [("URL", &*issuer.url), ("API_URL", &introspection_endpoint.url), ("SECRET", "s:cret")];
    let server = Server::new(&Issuer::build_spec(settings, tool), &env);
    let send_with_token =
        |token: &str| server.send(&Request::call("get_caller", json!({})).bearer(token));
    for token in ["opaque+token", "opaque+token", &issuer.issue_token(json!({}))] {
        let caller = send_with_token(token).expect_success();
        assert!(caller.contains(r#""id":"ada""#) && !caller.contains(token), "{caller}");
    }
    assert_eq!(introspection_endpoint.get_requests().len(), 1);
    for token in ["revoked", "foreign", "expired", "refresh", "unaddressed"] {
        assert_eq!(send_with_token(token).status, 401, "{token}");
    }
    assert_eq!(send_with_token("outage").status, 503);
    server.wait_for_log("the endpoint returned HTTP 500");
    assert!(!server.read_log().contains("outage"));
}

#[test]
fn key_rotation_triggers_a_rate_limited_refetch() {
    let issuer = Issuer::new();
    let server = issuer.start_server("", "");
    let (old_key_request, new_key_request) = (
        build_echo_call().bearer(&issuer.issue_token(json!({}))),
        build_echo_call().bearer(&issuer.sign_token(2, "2", json!({}))),
    );
    let start_time = SystemTime::now();
    server.send(&old_key_request).expect_success();
    *issuer.published_keys.lock().unwrap() = vec![2];
    wait_until("the new key to be fetched", || {
        (server.send(&new_key_request).status == 200).then_some(())
    });
    assert_eq!(server.send(&old_key_request).status, 401);
    let interval_count = start_time.elapsed().unwrap().div_duration_f32(Duration::from_secs(5));
    assert!(
        issuer.count_key_fetches() <= 1 + interval_count as usize,
        "{}",
        issuer.count_key_fetches()
    );
}

#[test]
fn metadata_with_a_mismatched_issuer_is_rejected() {
    let issuer = Issuer::new();
    let server = Server::new(&Issuer::build_spec("", ""), &[("URL", &format!("{}/", issuer.url))]);
    assert_eq!(server.send(&build_echo_call().bearer(&issuer.issue_token(json!({})))).status, 503);
    server.wait_for_log(&format!("has a different `issuer`, `{}`", issuer.url));
}

#[test]
fn startup_requires_an_https_issuer() {
    for (url, expected) in [("", "URL is not set"), ("http://sso.example", "not an https:// URL")] {
        let project = Project::new(&Issuer::build_spec("", ""));
        let output = CommandOutput::from_command(
            project
                .create_server_command(ServerMode::Served)
                .args(["--http", "127.0.0.1:0"])
                .env("URL", url),
        );
        assert_contains(&output.assert_exit_code(1).stderr, expected);
    }
}

#[test]
fn the_token_is_not_forwarded_upstream() {
    let issuer = Issuer::new();
    let token = issuer.issue_token(json!({}));
    issuer.start_server("", "").send(&build_upstream_call().bearer(&token)).expect_failure();
    assert_eq!(issuer.api.get_last_request().path(), "/thing");
    assert!(!format!("{:?}", issuer.api.get_requests()).contains(&token));
}
