//! Tests `cookies: true`, redirects that contain a weak secret, and SOCKS proxies.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use serde_json::json;

use crate::access::BEARER_AUTH_SETTINGS;
use crate::harness::{Server, build_spec, build_upstream_call};
use crate::oauth::Issuer;
use crate::support::{MockResponse, MockUpstream, Project, ServerMode, assert_contains};
use crate::token_exchange::build_oauth_spec;
use crate::wire::Request;

/// `/login-NAME` sets a session cookie and redirects. Other paths echo the `Cookie` header.
fn start_session_api() -> MockUpstream {
    MockUpstream::new(|request| match request.path().strip_prefix("/login-") {
        Some(name) => MockResponse::new(302, "")
            .header("location", "/home")
            .header("set-cookie", &format!("session=session-of-{name}; Path=/")),
        None if request.path() == "/logout" => {
            MockResponse::new(204, "").header("set-cookie", "session=; Max-Age=0; Path=/")
        }
        None => MockResponse::new(
            200,
            format!("received {}", request.header("cookie").unwrap_or("nothing")),
        ),
    })
}

fn build_path_call(path: &str) -> Request {
    Request::call("get_path", json!({"path": path}))
}

#[test]
fn cookies_are_stored_per_caller_and_redacted() {
    let (issuer, api) = (Issuer::new(), start_session_api());
    let server = Server::new(
        &build_oauth_spec("cookies: true", ""),
        &[("URL", &issuer.url), ("API_URL", &api.url)],
    );
    let get_sent_cookie = |user: &str, path: &str| {
        let token = issuer.issue_token(json!({"sub": user}));
        let text = server.send(&build_path_call(path).bearer(&token)).expect_success();
        assert!(!text.contains("session-of"), "{text}");
        api.get_last_request().header("cookie").unwrap_or_default().to_owned()
    };
    assert_eq!(get_sent_cookie("ada", "login-ada"), "session=session-of-ada");
    assert_eq!(get_sent_cookie("bob", "home"), "");
    assert_eq!(get_sent_cookie("bob", "login-bob"), "session=session-of-bob");
    assert_eq!(get_sent_cookie("ada", "logout"), "session=session-of-ada");
    assert_eq!(get_sent_cookie("ada", "home"), "");
    assert_eq!(get_sent_cookie("bob", "home"), "session=session-of-bob");
}

#[test]
fn callers_who_share_a_token_do_not_share_cookies() {
    let api = start_session_api();
    let env = [("API_URL", &*api.url), ("SECRET", "mcp-token")];
    let server = Server::new(&build_spec("cookies: true", BEARER_AUTH_SETTINGS), &env);
    server.send(&build_path_call("login-ada").bearer("mcp-token")).expect_success();
    assert_eq!(api.get_last_request().header("cookie"), Some("session=session-of-ada"));
    server.send(&build_upstream_call().bearer("mcp-token")).expect_success();
    assert_eq!(api.get_last_request().header("cookie"), None);

    let source = "cookies: true\n    auth: { caller: X-Api-Token }";
    let server = Server::new(&build_spec(source, BEARER_AUTH_SETTINGS), &env);
    for (key, path, is_cookie_sent) in
        [("key-1", "login-ada", true), ("key-2", "home", false), ("key-1", "home", true)]
    {
        server
            .send(&build_path_call(path).bearer("mcp-token").header("x-api-token", key))
            .expect_success();
        assert_eq!(
            api.get_last_request().header("cookie").is_some(),
            is_cookie_sent,
            "{key} {path}"
        );
    }
}

#[test]
fn a_stored_cookie_replaces_the_configured_one_only_if_cookies_are_enabled() {
    let api = start_session_api();
    for (are_cookies_enabled, expected) in
        [(true, "session=session-of-ada"), (false, "session=configured")]
    {
        let source = format!(
            "cookies: {are_cookies_enabled}\n    auth: {{ cookie: {{ session: \"{{{{ env.SECRET }}}}\" }} }}"
        );
        let project = Project::new(&build_spec(&source, ""));
        let mut client =
            project.connect(ServerMode::Served, &[("API_URL", &api.url), ("SECRET", "configured")]);
        client.call_tool_ok("get_path", json!({"path": "login-ada"}));
        client.call_tool_ok("get_path", json!({}));
        assert_eq!(api.get_last_request().header("cookie"), Some(expected));
    }
}

#[test]
fn a_cross_origin_redirect_preserves_parameters_but_strips_credentials() {
    let other_upstream = MockUpstream::json(json!({}));
    let other_url = other_upstream.url.clone();
    let api = MockUpstream::new(move |request| {
        let location =
            format!("{other_url}{}&password=admin&next=%2Fhome%3Fappid%3Ddemo", request.target);
        MockResponse::new(302, "").header("location", &location).header("set-cookie", "a=b; Path=/")
    });
    let tool = "  get_users:\n    description: Reads them.\n    http: { path: /admin/users, query: { role: admin, k: \"{{ env.KEY }}\" } }\n";
    let source = "cookies: true\n    auth: { basic: { username: ada, password: \"{{ env.SECRET }}\" }, query: { appid: \"{{ env.OTHER_SECRET }}\" } }";
    let project = Project::new(
        &build_spec(source, tool).replace("\nenv:", "\nenv:\n  KEY: { secret: true }"),
    );
    let env =
        [("API_URL", &*api.url), ("SECRET", "admin"), ("OTHER_SECRET", "demo"), ("KEY", "guest")];
    project.connect(ServerMode::Served, &env).call_tool_ok("get_users", json!({}));
    assert_eq!(api.get_last_request().target, "/admin/users?role=admin&k=guest&appid=demo");
    assert_eq!(
        (
            &*other_upstream.get_last_request().target,
            other_upstream.get_last_request().header("cookie")
        ),
        ("/admin/users?role=admin", None)
    );
}

/// Serves one SOCKS5 connection, and relays it to `upstream_address`. Returns the requested host
/// name.
fn relay_socks_connection(listener: &TcpListener, upstream_address: &str) -> io::Result<String> {
    let (mut client, _) = listener.accept()?;
    let read_bytes = |client: &mut TcpStream, length: usize| {
        let mut bytes = vec![0; length];
        client.read_exact(&mut bytes).map(|()| bytes)
    };
    let method_count = read_bytes(&mut client, 2)?[1];
    read_bytes(&mut client, method_count.into())?;
    client.write_all(&[5, 0])?;
    let host_length = read_bytes(&mut client, 5)?[4];
    let host = read_bytes(&mut client, host_length.into())?;
    read_bytes(&mut client, 2)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let upstream = TcpStream::connect(upstream_address)?;
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &upstream, &mut &client));
        let _ = io::copy(&mut &client, &mut &upstream);
        upstream.shutdown(Shutdown::Both)
    })?;
    Ok(String::from_utf8_lossy(&host).into_owned())
}

#[test]
fn all_proxy_may_be_a_socks_proxy() {
    let api = MockUpstream::new(|_| MockResponse::new(200, "through the proxy"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_url = format!("socks5h://{}", listener.local_addr().unwrap());
    let api_url = api.url.replace("127.0.0.1", "localhost");
    let proxy_thread = thread::spawn(move || {
        relay_socks_connection(&listener, api.url.trim_start_matches("http://"))
    });
    let server =
        Server::new(&build_spec("", ""), &[("API_URL", &api_url), ("ALL_PROXY", &proxy_url)]);
    assert_contains(&server.send(&build_upstream_call()).expect_success(), "through the proxy");
    drop(server);
    crate::support::wait_until("the proxied connection to close", || {
        proxy_thread.is_finished().then_some(())
    });
    assert_eq!(proxy_thread.join().unwrap().unwrap(), "localhost");
}
