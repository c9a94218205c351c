//! Tests the `steps` action, served and compiled, against a loopback API.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{sync::Barrier, thread, time::Duration};

use serde_json::json;

use crate::support::{Client, MockResponse, MockUpstream, Project, ServerMode, get_result_text};

pub const SPEC: &str = include_str!("steps.yaml");

fn start_api() -> MockUpstream {
    let (poll_count, in_flight_count, request_barrier) =
        (AtomicU32::new(0), AtomicU32::new(0), Barrier::new(2));
    MockUpstream::new(move |request| {
        let read_number = |name: &str| {
            request
                .parse_query()
                .into_iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.parse::<u32>().unwrap())
        };
        match request.path().split('/').nth(1).unwrap() {
            "missing" => return MockResponse::json(404, json!({"error": "no such thing"})),
            "hang" => return MockResponse::no_response(),
            "count" => {
                return MockResponse::json(
                    200,
                    json!({"count": poll_count.fetch_add(1, SeqCst) + 1}),
                );
            }
            "pages" => {
                let (page, last_page) =
                    (read_number("page").unwrap_or(1), read_number("last").unwrap());
                let next_page = (page < last_page).then_some(page + 1);
                let response = MockResponse::json(
                    200,
                    json!({"items": [page * 10, page * 10 + 1], "meta": {"next": next_page}}),
                );
                let format_link =
                    |next_page| format!("</pages?last={last_page}&page={next_page}>; rel=\"next\"");
                return response.header("link", &next_page.map(format_link).unwrap_or_default());
            }
            // Waits until two requests are in flight, then responds in reverse order.
            "together" => {
                request_barrier.wait();
                thread::sleep(Duration::from_millis(if request.path().ends_with('1') {
                    50
                } else {
                    0
                }));
            }
            "alone" => {
                let concurrent_count = in_flight_count.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(20));
                in_flight_count.fetch_sub(1, SeqCst);
                if concurrent_count > 0 {
                    return MockResponse::new(409, "two writes at once");
                }
            }
            _ => {}
        }
        MockResponse::json(200, json!({"path": request.path()}))
    })
}

fn run_case(project: &Project, mode: ServerMode, case: fn(&mut Client, &MockUpstream)) {
    let api = start_api();
    case(&mut project.connect(mode, &[("URL", &api.url)]), &api);
}

/// Defines a served-mode test for each case, and one test that runs all cases on a compiled crate.
macro_rules! define_test_cases {
    ($($case:ident,)*) => {
        mod served {$(
            #[test]
            fn $case() {
                super::run_case(&super::Project::new(super::SPEC), super::ServerMode::Served, super::$case);
            }
        )*}

        #[test]
        fn the_compiled_server_passes_every_case() {
            let project = Project::new(SPEC);
            $(run_case(&project, ServerMode::Compiled, $case);)*
        }
    };
}

define_test_cases! {
    steps_read_earlier_results_and_a_skipped_step_is_null,
    each_step_reads_concurrently_and_preserves_order,
    each_step_writes_sequentially_and_a_failure_lists_completed_writes,
    timeout_lists_completed_and_indeterminate_writes,
    on_error_continues_with_a_notice,
    pagination_by_cursor_link_or_number_concatenates_pages,
    reaching_max_is_reported_as_incomplete,
    polling_reports_progress_and_returns_the_last_response,
}

fn steps_read_earlier_results_and_a_skipped_step_is_null(client: &mut Client, _: &MockUpstream) {
    assert_eq!(client.call_tool_ok("chain", json!({})), "null /echo/%2Fecho%2Fa 200");
    assert_eq!(
        client.call_tool_ok("chain", json!({"extra": true})),
        "after /echo/a /echo/%2Fecho%2Fa 200"
    );
    assert_eq!(client.call_tool_ok("nest", json!({})), r##"["#11=11","#12=12"]"##);
}

fn each_step_reads_concurrently_and_preserves_order(client: &mut Client, api: &MockUpstream) {
    let paths = json!({"paths": ["together/1", "skip", "together/2"]});
    assert_eq!(client.call_tool_ok("read_each", paths), r#"["/together/1",null,"/together/2"]"#);
    assert_eq!(client.call_tool_ok("read_each", json!({"paths": []})), "[]");
    let limit_error =
        client.call_tool_err("read_each", json!({"paths": ["a", "b", "c", "d", "e"]}));
    assert!(limit_error.contains("the limit is 4"), "{limit_error}");
    assert_eq!(api.get_requests().len(), 2);
}

fn each_step_writes_sequentially_and_a_failure_lists_completed_writes(
    client: &mut Client,
    api: &MockUpstream,
) {
    let error_text = client.call_tool_err(
        "write_each",
        json!({"paths": ["alone/1", "alone/2", "missing", "alone/3"]}),
    );
    let expected_prefix = "Already done, and not undone: step `open`; step `send` for \"alone/1\", \"alone/2\". Do not repeat these writes.\n\
            Failed at step `send` for \"missing\": ";
    assert!(
        error_text.starts_with(expected_prefix) && error_text.contains("no such thing"),
        "{error_text}"
    );
    assert_eq!(api.get_last_request().path(), "/missing");
}

fn timeout_lists_completed_and_indeterminate_writes(client: &mut Client, _: &MockUpstream) {
    let error_text = client.call_tool_err("write_each", json!({"paths": ["hang"]}));
    assert!(error_text.starts_with("Already done, and not undone: step `open`."), "{error_text}");
    assert!(
        error_text.contains("for \"hang\": Timed out") && error_text.contains("may have happened"),
        "{error_text}"
    );
}

fn on_error_continues_with_a_notice(client: &mut Client, _: &MockUpstream) {
    assert_eq!(
        client.call_tool_ok("recover", json!({})),
        "{\"lost\":null,\"spare\":[]}\n[Failed at step `lost`: It is gone. Execution continued with the remaining steps.]"
    );
}

#[test]
fn a_dry_run_stops_at_the_first_request_despite_on_error() {
    let project = Project::new(&SPEC.replace("URL: {}", "URL: { default: 'http://127.0.0.1:9' }"));
    let output = project.run_mcpgen(&["call", "recover", "--dry-run"]).assert_exit_code(0);
    assert_eq!(output.stdout.matches("GET http://127.0.0.1:9/missing").count(), 1, "{output:?}");
}

fn pagination_by_cursor_link_or_number_concatenates_pages(client: &mut Client, api: &MockUpstream) {
    assert_eq!(client.call_tool_ok("page_by_cursor", json!({"last": 3})), "[10,11,20,21,30,31]");
    assert_eq!(api.get_requests()[0].target, "/pages?last=3");
    assert_eq!(client.call_tool_ok("page_by_link", json!({})), "10+11+20+21+30+31");
    assert_eq!(client.call_tool_ok("page_by_number", json!({"last": 2})), "[10,11,20,21]");
    assert!(
        client.call_tool_err("page_by_number", json!({"last": 99})).contains("limit of 200 bytes")
    );
}

fn reaching_max_is_reported_as_incomplete(client: &mut Client, _: &MockUpstream) {
    let partial_result = client.call_tool_ok("page_by_cursor", json!({"last": 4}));
    assert!(
        partial_result.starts_with(
            "[10,11,20,21,30,31]\n[Incomplete: step `all` stopped at its limit of 3 pages"
        ),
        "{partial_result}"
    );
    assert!(
        client
            .call_tool_err("page_with_output", json!({"last": 4}))
            .contains("more pages than the limit of 3")
    );
    assert_eq!(
        client.call_tool("page_with_output", json!({"last": 1}))["structuredContent"],
        json!({"items": [10, 11]})
    );
    let poll_error = client.call_tool_err("poll", json!({"checks": 99}));
    assert!(
        poll_error.contains("step `start`")
            && poll_error.contains("not finished after 4 polling attempts"),
        "{poll_error}"
    );
    assert!(client.call_tool_err("poll_slowly", json!({})).contains("may still be running"));
}

fn polling_reports_progress_and_returns_the_last_response(client: &mut Client, _: &MockUpstream) {
    let call = json!({"name": "poll", "arguments": {"checks": 3}, "_meta": {"progressToken": "t"}});
    assert_eq!(get_result_text(&client.request_result("tools/call", call)), "3");
    for iteration in [1, 2] {
        let notification =
            client.wait_for_message(|message| message["method"] == "notifications/progress");
        assert_eq!(notification["params"]["message"], format!("Check {iteration} of step `wait`"));
    }
}
