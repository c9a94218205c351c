//! Reads a process's CPU time and memory, and drives a server over stdio or HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::{time::clock_getcpuclockid, unistd::Pid};
use serde_json::{Value, json};

use crate::support::Client;

pub trait Server {
    fn pid(&self) -> u32;
    fn call_tool(&mut self, tool: &str, arguments: &Value) -> Value;
}

impl Server for Client {
    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn call_tool(&mut self, tool: &str, arguments: &Value) -> Value {
        self.call_tool(tool, arguments.clone())
    }
}

/// A keep-alive connection to a server's `/mcp` endpoint.
pub struct HttpClient {
    process: Client,
    address: String,
    socket: BufReader<TcpStream>,
    pub accept_header: &'static str,
    /// Additional header lines that are sent with every request.
    pub extra_headers: String,
}

impl HttpClient {
    pub fn spawn(command: &mut Command) -> Self {
        let process = Client::spawn(command.args(["--http", "127.0.0.1:0"]));
        let address = process.wait_for_http_address();
        let socket = BufReader::new(TcpStream::connect(&address).unwrap());
        let accept_header = "application/json, text/event-stream";
        Self { process, address, socket, accept_header, extra_headers: String::new() }
    }
}

impl Server for HttpClient {
    fn pid(&self) -> u32 {
        self.process.pid()
    }

    fn call_tool(&mut self, tool: &str, arguments: &Value) -> Value {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}).to_string();
        let headers = format!(
            "content-type: application/json\r\naccept: {}\r\nmcp-protocol-version: 2025-11-25",
            self.accept_header
        );
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: {}\r\n{headers}\r\n{}content-length: {}\r\n\r\n{body}",
            self.address,
            self.extra_headers,
            body.len()
        );
        self.socket.get_mut().write_all(request.as_bytes()).unwrap();
        let header_lines: Vec<String> = (&mut self.socket)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        let content_length =
            header_lines.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut response = vec![0; content_length.parse().unwrap()];
        self.socket.read_exact(&mut response).unwrap();
        serde_json::from_slice::<Value>(&response).unwrap()["result"].take()
    }
}

/// Returns the server's CPU microseconds per call after a warm-up, excluding child processes.
pub fn measure_cpu_per_call(
    server: &mut dyn Server,
    tool: &str,
    arguments: &Value,
    call_count: usize,
) -> f64 {
    // Unlike a sum over live threads, the process clock includes threads that have exited.
    let clock = clock_getcpuclockid(Pid::from_raw(server.pid().cast_signed())).unwrap();
    let mut measure_cpu_after = |call_count: usize| {
        for _ in 0..call_count {
            let result = server.call_tool(tool, arguments);
            assert_eq!(result["isError"], false, "{result}");
        }
        Duration::from(clock.now().unwrap()).as_secs_f64() * 1e6
    };
    let warm_up_cpu_time = measure_cpu_after(call_count / 4);
    (measure_cpu_after(call_count) - warm_up_cpu_time) / call_count as f64
}

/// Returns the peak resident memory in MiB, or zero if the process has exited.
pub fn read_peak_mib(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let peak_kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
    peak_kib.unwrap_or(0.0) / 1024.0
}

/// Runs `command`, and returns its duration in milliseconds and its last sampled peak memory in
/// MiB.
pub fn time_command(command: &mut Command) -> (f64, f64) {
    let (start_time, mut peak_mib) = (Instant::now(), 0.0_f64);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak_mib = peak_mib.max(read_peak_mib(child.id()));
        thread::sleep(Duration::from_micros(200));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    (start_time.elapsed().as_secs_f64() * 1e3, peak_mib)
}

pub fn measure_median(sample_count: usize, measure_sample: impl FnMut() -> f64) -> f64 {
    let mut samples: Vec<f64> = std::iter::repeat_with(measure_sample).take(sample_count).collect();
    samples.sort_by(f64::total_cmp);
    samples[sample_count / 2]
}
