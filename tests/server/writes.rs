//! A write is sent once, and every later failure reports that it may have happened.

use std::collections::VecDeque;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::json;

use crate::support::{
    Client, MockResponse, MockUpstream, Project, ServerMode, assert_contains, assert_contains_all,
    create_mcpgen_command, wait_until,
};

const INDETERMINATE_WRITE_MESSAGE: &str = "may have happened";
const SPEC: &str = r#"
mcpgen: 1
name: writes
env: { API_URL: {}, SECRET: { secret: true } }
sources:
  api:
    url: "{{ env.API_URL }}"
    auth: { oauth2: { token_url: /token, client_id: shop, refresh_token: "{{ env.SECRET }}" } }
tools:
  create: { http: { method: POST, path: /orders, json: { item: tea } } }
  delete: { http: { method: DELETE, path: /orders } }
  create_with_errors: { http: { method: POST, path: /orders }, errors: { default: Try again. } }
  create_with_select: { http: { method: POST, path: /orders }, select: abs(name) }
  create_with_timeout: { http: { method: POST, path: /orders }, limits: { timeout: 500ms } }
  create_with_on_error:
    steps:
      - { name: order, http: { method: POST, path: /orders }, on_error: continue }
      - value: done
  search: { http: { method: POST, path: /orders }, annotations: { read_only: true } }
resources:
  new_order: { uri: "orders://new", http: { method: POST, path: /orders } }
prompts:
  new_order: { http: { method: POST, path: /orders } }
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::named("writes");
    project.write("mcpgen.yaml", SPEC);
    project
});

#[derive(Clone, Copy, Debug)]
enum MockBehavior {
    Status(u16),
    Redirect(u16, &'static str),
    Disconnect,
    TruncatedBody,
    HtmlPage,
    NoResponse,
}
use MockBehavior::{Disconnect, HtmlPage, NoResponse, Redirect, Status, TruncatedBody};

/// Issues tokens, and responds to other requests with the queued behaviors and then with 200.
struct ScriptedApi {
    upstream: MockUpstream,
    behaviors: Arc<Mutex<VecDeque<MockBehavior>>>,
}

impl ScriptedApi {
    fn new() -> Self {
        let behaviors = Arc::<Mutex<VecDeque<MockBehavior>>>::default();
        let behavior_queue = behaviors.clone();
        let upstream = MockUpstream::new(move |request| {
            if request.path() == "/token" {
                return MockResponse::json(200, json!({"access_token": "access-token-value"}));
            }
            match behavior_queue.lock().unwrap().pop_front().unwrap_or(Status(200)) {
                Status(status_code) => MockResponse::json(status_code, json!({"name": "tea"}))
                    .header("retry-after", "0"),
                Redirect(status_code, location) => {
                    MockResponse::new(status_code, "").header("location", location)
                }
                Disconnect => MockResponse::raw(|_| Ok(())),
                TruncatedBody => MockResponse::raw(|socket| {
                    socket.write_all(b"HTTP/1.1 201 Created\r\ncontent-length: 9\r\n\r\n{")
                }),
                HtmlPage => MockResponse::new(200, "<form>").header("content-type", "text/html"),
                NoResponse => MockResponse::no_response(),
            }
        });
        Self { upstream, behaviors }
    }

    fn set_behaviors(&self, behaviors: &[MockBehavior]) {
        *self.behaviors.lock().unwrap() = behaviors.iter().copied().collect();
    }

    fn get_env(&self) -> [(&str, &str); 2] {
        [("API_URL", &self.upstream.url), ("SECRET", "refresh-token-value")]
    }

    fn count_post_requests(&self) -> usize {
        let requests = self.upstream.get_requests();
        requests
            .iter()
            .filter(|request| request.method == "POST" && request.path() != "/token")
            .count()
    }
}

fn for_each_mode(check_client: impl Fn(&ScriptedApi, &mut Client)) {
    for mode in [ServerMode::Served, ServerMode::Compiled] {
        let api = ScriptedApi::new();
        check_client(&api, &mut PROJECT.connect(mode, &api.get_env()));
    }
}

#[test]
fn only_the_last_request_of_a_redirect_chain_is_repeated() {
    for_each_mode(|api, client| {
        api.set_behaviors(&[Redirect(303, "/receipt"), Status(401), Status(503)]);
        assert_eq!(client.call_tool_ok("create", json!({})), r#"{"name":"tea"}"#);
        let requests = api.upstream.get_requests();
        let paths: Vec<_> = requests.iter().map(|request| request.path()).collect();
        assert_eq!(paths, ["/token", "/orders", "/receipt", "/token", "/receipt", "/receipt"]);
    });
}

#[test]
fn every_failure_after_a_write_reports_an_indeterminate_write() {
    let cases: [(&str, &[MockBehavior], &str); 9] = [
        ("create", &[Status(502)], "502"),
        ("create", &[Disconnect], "No response"),
        ("create", &[TruncatedBody], "incomplete"),
        ("create", &[Redirect(303, "/receipt"), Status(404)], "404"),
        ("create", &[Redirect(302, "/login?next=1"), HtmlPage], "/login; expected JSON"),
        ("delete", &[Disconnect, Status(404)], "404"),
        ("create_with_errors", &[Status(504)], "Try again."),
        ("create_with_select", &[], "abs"),
        ("create_with_timeout", &[NoResponse], "Timed out"),
    ];
    for_each_mode(|api, client| {
        for (tool, behaviors, cause) in cases {
            api.set_behaviors(behaviors);
            assert_contains_all(
                &client.call_tool_err(tool, json!({})),
                &[cause, INDETERMINATE_WRITE_MESSAGE],
            );
        }
    });
}

#[test]
fn only_a_source_fail_rule_marks_a_write_as_rejected() {
    let rule = "fail: { when: result.name, message: Refused. }";
    for (insertion_marker, has_notice) in [("    auth: {", false), ("  create: { ", true)] {
        let replacement = if has_notice {
            format!("{insertion_marker}{rule}, ")
        } else {
            format!("    {rule}\n{insertion_marker}")
        };
        let (project, api) =
            (Project::new(&SPEC.replace(insertion_marker, &replacement)), ScriptedApi::new());
        let error =
            project.connect(ServerMode::Served, &api.get_env()).call_tool_err("create", json!({}));
        assert!(error.starts_with("Refused."), "{error}");
        assert_eq!(error.contains(INDETERMINATE_WRITE_MESSAGE), has_notice, "{error}");
    }
}

#[test]
fn on_error_resources_and_prompts_report_an_indeterminate_write() {
    for_each_mode(|api, client| {
        api.set_behaviors(&[Status(504); 3]);
        assert_contains(
            &client.call_tool_ok("create_with_on_error", json!({})),
            INDETERMINATE_WRITE_MESSAGE,
        );
        let resource = client.send_request("resources/read", json!({"uri": "orders://new"}));
        assert_contains(&resource["error"].to_string(), INDETERMINATE_WRITE_MESSAGE);
        let prompt = client.send_request("prompts/get", json!({"name": "new_order"}));
        assert_contains(&prompt["error"].to_string(), INDETERMINATE_WRITE_MESSAGE);
    });
}

#[test]
fn a_rejected_write_and_a_read_only_post_are_not_indeterminate() {
    let cases: [(&str, &[MockBehavior]); 3] = [
        ("create", &[Status(422)]),
        ("create", &[Redirect(307, "/orders/"), Status(422)]),
        ("search", &[Status(504)]),
    ];
    for_each_mode(|api, client| {
        for (tool, behaviors) in cases {
            api.set_behaviors(behaviors);
            let message = client.call_tool_err(tool, json!({}));
            assert!(!message.contains(INDETERMINATE_WRITE_MESSAGE), "{behaviors:?}: {message}");
        }
    });
}

/// The calls share pooled connections, so this test also detects a retry by the HTTP library.
#[test]
fn a_post_is_received_once_and_is_never_reported_as_unsent() {
    let behaviors = [
        Status(200),
        Status(500),
        Status(502),
        Status(503),
        Status(504),
        Disconnect,
        TruncatedBody,
        HtmlPage,
        Redirect(302, "/receipt"),
        Redirect(303, "/receipt"),
        Redirect(303, "/orders"),
        // These behaviors reject a request, so they are injected only after the POST has arrived.
        Status(401),
        Status(404),
        Status(429),
    ];
    for_each_mode(|api, client| {
        let mut rng = fastrand::Rng::with_seed(10);
        for call_count in 1..=80 {
            let mut behavior_sequence = vec![behaviors[rng.usize(..behaviors.len() - 3)]];
            behavior_sequence.extend((0..4).map(|_| behaviors[rng.usize(..behaviors.len())]));
            api.set_behaviors(&behavior_sequence);
            let result = client.call_tool("create", json!({}));
            let text = result.to_string();
            assert_eq!(api.count_post_requests(), call_count, "{behavior_sequence:?}");
            assert_eq!(
                result["isError"] == true,
                text.contains(INDETERMINATE_WRITE_MESSAGE),
                "{behavior_sequence:?}: {text}"
            );
            assert!(!text.to_lowercase().contains("nothing was"), "{behavior_sequence:?}: {text}");
        }
    });
}

#[cfg(unix)]
fn send_signal_after_post(api: &ScriptedApi, signal: &str, process_id: u32) {
    wait_until("the POST", || (api.count_post_requests() == 1).then_some(()));
    let kill_script = format!("kill -{signal} {process_id}");
    assert!(Command::new("sh").args(["-c", &kill_script]).status().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_signal_during_a_write_reports_an_indeterminate_write() {
    for signal in ["TERM", "HUP"] {
        for_each_mode(|api, client| {
            api.set_behaviors(&[NoResponse]);
            let id = client.start_request("tools/call", json!({"name": "create"}));
            send_signal_after_post(api, signal, client.child.id());
            assert_contains(&client.wait_for_response(id).to_string(), INDETERMINATE_WRITE_MESSAGE);
        });
    }
}

#[cfg(unix)]
#[test]
fn an_interrupted_call_command_reports_an_indeterminate_write() {
    let (api, project) = (ScriptedApi::new(), Project::new(SPEC));
    api.set_behaviors(&[NoResponse]);
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).args(["call", "create"]).envs(api.get_env());
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    send_signal_after_post(&api, "INT", child.id());
    let output = child.wait_with_output().unwrap();
    assert_contains(
        &String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        INDETERMINATE_WRITE_MESSAGE,
    );
}
