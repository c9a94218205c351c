//! Soak test: no call is lost or misrouted, and memory and file descriptors stay bounded.
//! `SOAK_CALLS` sets the call count.

use std::{env, fs, thread};

use mcpgen::runtime::transport::http_server::MAX_SESSIONS;
use serde_json::json;

use crate::compiled::create_multi_user_server_command;
use crate::harness::{CONFIRM_TOOL, Server, build_spec, call_as_user, start_multi_user_api};
use crate::support::{Project, ServerMode, wait_until};
use crate::wire::{Connection, Request};

const CALLER_COUNT: usize = 256;
const BATCH_COUNT: usize = 10;
const WARM_UP_BATCH_COUNT: usize = 3;
/// The maximum memory growth that any number of idle sessions may cause.
const MAX_SESSION_KILOBYTES: usize = 40_000;

pub fn read_resident_kilobytes(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Asserts that the last sample in `kilobytes` is within 10% of the peak of the first
/// `warm_up_count` samples.
#[track_caller]
pub fn assert_stable_memory(kilobytes: &[usize], warm_up_count: usize) {
    let baseline_kilobytes = kilobytes[..warm_up_count].iter().max().unwrap();
    assert!(
        *kilobytes.last().unwrap() <= baseline_kilobytes + baseline_kilobytes / 10,
        "memory grew: {kilobytes:?}"
    );
}

fn count_open_files(server: &Server) -> usize {
    fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count()
}

#[test]
#[ignore = "slow: runs for a minute and requires 1,000 file descriptors"]
fn memory_and_open_files_stay_bounded() {
    let call_count: usize =
        env::var("SOAK_CALLS").map_or(15_000, |call_count| call_count.parse().unwrap());
    let iteration_count = call_count.div_ceil(CALLER_COUNT * BATCH_COUNT);
    let api = start_multi_user_api();
    let server = Server::start(
        create_multi_user_server_command(),
        "127.0.0.1:0",
        &[("API_URL", &api.url), ("SECRET", "mcp-token")],
    );
    // Upstream connections stay pooled: one per concurrent call, plus additional connections from
    // connect races.
    let max_open_files = count_open_files(&server) + 2 * 64;

    let mut memory_samples = Vec::new();
    for batch_index in 0..BATCH_COUNT {
        thread::scope(|scope| {
            for caller in 0..CALLER_COUNT {
                let mut connection = server.connect();
                scope.spawn(move || {
                    for iteration in
                        batch_index * iteration_count..(batch_index + 1) * iteration_count
                    {
                        call_as_user(&mut connection, caller, iteration + caller, |call| {
                            call.bearer("mcp-token")
                        });
                    }
                });
            }
        });
        wait_until("the callers' file descriptors to be closed", || {
            (count_open_files(&server) <= max_open_files).then_some(())
        });
        thread::sleep(std::time::Duration::from_millis(200));
        memory_samples.push(read_resident_kilobytes(&server));
        println!(
            "{} calls: {} kB, {} files",
            (batch_index + 1) * iteration_count * CALLER_COUNT,
            memory_samples[batch_index],
            count_open_files(&server)
        );
    }
    assert_eq!(api.get_requests().len(), BATCH_COUNT * iteration_count * CALLER_COUNT);
    let (baseline_kilobytes, last_kilobytes) = (
        memory_samples[..WARM_UP_BATCH_COUNT].iter().max().unwrap(),
        memory_samples[BATCH_COUNT - 1],
    );
    assert!(
        last_kilobytes <= baseline_kilobytes + baseline_kilobytes / 5,
        "memory grew: {memory_samples:?}"
    );
}

/// The ways in which a client terminates or abandons its session.
#[derive(Clone, Copy, Debug)]
enum SessionEnd {
    Delete,
    Abandon,
    AbandonWithLogLevel,
    AbandonWithSubscription,
    DisconnectDuringInitialize,
}

fn open_and_end_session(server: &Server, connection: &mut Connection, session_end: SessionEnd) {
    let initialize_request = Request::initialize("2025-11-25");
    if let SessionEnd::DisconnectDuringInitialize = session_end {
        drop(server.start_request(&initialize_request));
        // A synchronous request applies backpressure to the client.
        assert_eq!(server.send(&Request::new("GET", "/healthz")).status, 200);
        return;
    }
    let id = connection.send(&initialize_request).header("mcp-session-id").unwrap().to_owned();
    let mut send_request =
        |request: Request| connection.send(&request.header("mcp-session-id", &id));
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(send_request(Request::post(notification)).status, 202);
    match session_end {
        SessionEnd::Delete => assert_eq!(send_request(Request::new("DELETE", "/mcp")).status, 202),
        SessionEnd::AbandonWithLogLevel => {
            send_request(Request::rpc("logging/setLevel", json!({"level": "debug"}))).get_result();
        }
        SessionEnd::AbandonWithSubscription => {
            send_request(Request::rpc("resources/subscribe", json!({"uri": "docs://guide"})))
                .get_result();
        }
        SessionEnd::Abandon | SessionEnd::DisconnectDuringInitialize => {}
    }
}

/// `SESSION_SOAK_SESSIONS` sets the session count for each [`SessionEnd`].
#[test]
#[ignore = "measures memory"]
fn memory_stays_bounded_for_every_kind_of_session_end() {
    let session_count: usize =
        env::var("SESSION_SOAK_SESSIONS").map_or(800, |text| text.parse().unwrap());
    let resources = "resources:\n  guide: { uri: 'docs://guide', text: guide }";
    let project = Project::new(&build_spec("", &format!("{CONFIRM_TOOL}{resources}")));
    let measurements = [
        SessionEnd::Delete,
        SessionEnd::Abandon,
        SessionEnd::AbandonWithLogLevel,
        SessionEnd::AbandonWithSubscription,
        SessionEnd::DisconnectDuringInitialize,
    ]
    .map(|session_end| {
        let server =
            Server::start(project.create_server_command(ServerMode::Served), "127.0.0.1:0", &[]);
        let (initial_kilobytes, mut connection) =
            (read_resident_kilobytes(&server), server.connect());
        let memory_samples = [(); BATCH_COUNT].map(|()| {
            for _ in 0..session_count.div_ceil(BATCH_COUNT) {
                open_and_end_session(&server, &mut connection, session_end);
            }
            read_resident_kilobytes(&server)
        });
        println!("{session_end:?}: {initial_kilobytes} kB, then {memory_samples:?}");
        (initial_kilobytes, memory_samples)
    });
    for (initial_kilobytes, memory_samples) in measurements {
        // With fewer sessions, the warm-up batches end before the server evicts any session.
        if session_count >= 2 * MAX_SESSIONS {
            assert_stable_memory(&memory_samples, BATCH_COUNT / 2);
        }
        assert!(
            memory_samples[BATCH_COUNT - 1] <= initial_kilobytes + MAX_SESSION_KILOBYTES,
            "{memory_samples:?}"
        );
    }
}
