//! The log: JSON lines on stderr, one for each call. `MCP_LOG` is `off`, `calls` or `arguments`.
//!
//! A thread writes the lines in batches, so a client that never reads stderr cannot block a call.

use std::io::Write;
use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{thread, time::Duration};

use serde::Serialize;

use crate::runtime::{Json, lock_mutex};

const BATCH_INTERVAL: Duration = Duration::from_millis(50);
/// The maximum size of unwritten log lines. Further lines are dropped.
const MAX_PENDING_BYTES: usize = 1 << 20;
const MAX_FIELD_BYTES: usize = 200;

static PENDING_BUFFER: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static DROPPED_LINE_COUNT: AtomicUsize = AtomicUsize::new(0);
static LOG_MODE: LazyLock<String> = LazyLock::new(|| std::env::var("MCP_LOG").unwrap_or_default());
static WRITER: LazyLock<thread::Thread> = LazyLock::new(|| {
    let write_batches = || loop {
        thread::sleep(BATCH_INTERVAL);
        write_pending_lines();
        thread::park();
    };
    thread::spawn(write_batches).thread().clone()
});

/// The log record of a completed call.
#[derive(Serialize)]
pub struct CallRecord<'a> {
    /// The MCP method: `tools/call`, `resources/read` or `prompts/get`.
    pub method: &'a str,
    /// The name of the tool, resource or prompt.
    pub name: &'a str,
    pub caller: &'a str,
    #[serde(flatten)]
    pub origin: RequestOrigin<'a>,
    pub duration_ms: f64,
    /// `ok`, or the kind of failure.
    pub outcome: &'static str,
    /// The reason that the call was refused or rate-limited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
}

/// The network origin of an HTTP request.
#[derive(Serialize)]
pub struct RequestOrigin<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<IpAddr>,
    /// The unverified `X-Forwarded-For` header. Only the entries that a trusted proxy appended are
    /// reliable.
    #[serde(skip_serializing_if = "Option::is_none")]
    forwarded_for: Option<&'a str>,
}

impl<'a> RequestOrigin<'a> {
    pub fn new(address: Option<IpAddr>, forwarded_for: Option<&'a str>) -> Self {
        // Proxies append to `X-Forwarded-For`, so truncation keeps its suffix.
        let forwarded_for = forwarded_for.map(|value| {
            &value[value.ceil_char_boundary(value.len().saturating_sub(MAX_FIELD_BYTES))..]
        });
        Self { address, forwarded_for }
    }
}

/// The log record of an HTTP request that failed authentication or authorization.
#[derive(Serialize)]
pub struct RejectionRecord<'a> {
    /// The tool name, if the tool's scopes caused the rejection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<&'a str>,
    #[serde(flatten)]
    pub origin: RequestOrigin<'a>,
    /// Either `unauthenticated` or `forbidden`.
    pub outcome: &'static str,
    pub status: u16,
    pub reason: &'a str,
}

/// Truncates a client-supplied `value` to `MAX_FIELD_BYTES`.
pub fn truncate_field(value: &str) -> &str {
    &value[..value.floor_char_boundary(MAX_FIELD_BYTES)]
}

pub fn write_rejection(record: &RejectionRecord<'_>) {
    if *LOG_MODE != "off" {
        enqueue_line("warn", record);
    }
}

pub fn includes_arguments() -> bool {
    *LOG_MODE == "arguments"
}

pub fn write_record(record: &CallRecord<'_>) {
    if *LOG_MODE != "off" {
        enqueue_line("info", record);
    }
}

/// Logs an event other than a call. `message` must not contain a secret.
pub fn write_event(level: &str, message: &str) {
    enqueue_line(level, &serde_json::json!({ "message": message }));
}

/// Flushes the pending log lines, with a timeout because stderr may have no reader.
pub fn flush_log() {
    let (sender, receiver) = std::sync::mpsc::channel();
    thread::spawn(move || {
        write_pending_lines();
        sender.send(())
    });
    let _ = receiver.recv_timeout(Duration::from_millis(500));
}

fn enqueue_line(level: &str, fields: &impl Serialize) {
    #[derive(Serialize)]
    struct LogLine<'a, T> {
        time: std::fmt::Arguments<'a>,
        level: &'a str,
        #[serde(flatten)]
        fields: T,
    }
    let mut pending_buffer = lock_mutex(&PENDING_BUFFER);
    let was_idle = pending_buffer.is_empty();
    if pending_buffer.len() < MAX_PENDING_BYTES {
        let _ = serde_json::to_writer(
            &mut *pending_buffer,
            &LogLine { time: format_args!("{:.3}", jiff::Timestamp::now()), level, fields },
        );
        pending_buffer.push(b'\n');
    } else {
        DROPPED_LINE_COUNT.fetch_add(1, Ordering::Relaxed);
    }
    if was_idle {
        WRITER.unpark();
    }
}

fn write_pending_lines() {
    // Locking stderr first keeps the batches of two threads in order.
    let mut stderr = std::io::stderr().lock();
    let mut write_batch = || {
        let batch = std::mem::take(&mut *lock_mutex(&PENDING_BUFFER));
        let _ = stderr.write_all(&batch);
    };
    write_batch();
    let dropped_count = DROPPED_LINE_COUNT.swap(0, Ordering::Relaxed);
    if dropped_count > 0 {
        // Empty the buffer first, so that the warning itself is not dropped.
        write_batch();
        write_event(
            "warn",
            &format!("{dropped_count} log lines were dropped because stderr was not read"),
        );
        write_batch();
    }
}
