//! An HTTP/1.1 client that sends requests verbatim, and shares no code with the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::{net::TcpStream, time::Duration};

use serde_json::{Value, json};

pub const STATELESS_VERSION: &str = "2026-07-28";
/// An `Accept` header whose `q` value does not affect rmcp, but bypasses the server's fast path.
pub const SLOW_PATH_ACCEPT: &str = "application/json;q=1, text/event-stream";

#[derive(Clone, Debug)]
pub struct Request {
    method: &'static str,
    path: String,
    headers: Vec<(String, String)>,
    body: String,
}

impl Request {
    pub fn new(method: &'static str, path: &str) -> Self {
        Self { method, path: path.to_owned(), headers: Vec::new(), body: String::new() }
            .header("host", "localhost")
            .header("accept", "application/json, text/event-stream")
    }

    pub fn post(body: impl ToString) -> Self {
        let body = body.to_string();
        let request = Self::new("POST", "/mcp").header("content-type", "application/json");
        Self { body: body.clone(), ..request.header("content-length", &body.len().to_string()) }
    }

    pub fn rpc(method: &str, params: Value) -> Self {
        Self::post(build_message(1, method, params))
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::rpc("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Builds a request in the format of protocol version 2026-07-28.
    pub fn stateless(method: &str, mut params: Value) -> Self {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS_VERSION.into();
        let meta = params["_meta"].as_object_mut().unwrap();
        meta.entry("io.modelcontextprotocol/clientCapabilities").or_insert(json!({}));
        let request = Self::rpc(method, params.clone())
            .version(STATELESS_VERSION)
            .header("mcp-method", method);
        params["name"]
            .as_str()
            .into_iter()
            .fold(request, |request, name| request.header("mcp-name", name))
    }

    pub fn initialize(version: &str) -> Self {
        Self::post(build_initialize_message(version))
    }

    pub fn with_path(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    pub fn version(self, version: &str) -> Self {
        self.header("mcp-protocol-version", version)
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        self.without_header(name).append_header(name, value)
    }

    /// Appends a header without replacing existing headers named `name`.
    pub fn append_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(key, _)| key != name);
        self
    }

    pub fn serialize(&self) -> String {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        format!(
            "{} {} HTTP/1.1\r\n{}\r\n{}",
            self.method,
            self.path,
            headers.collect::<String>(),
            self.body
        )
    }
}

pub fn build_message(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn build_initialize_message(version: &str) -> Value {
    let client_info = json!({"name": "tests", "version": "1"});
    let capabilities = json!({"elicitation": {}});
    build_message(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info}),
    )
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the JSON body, or the data of a stream's last event.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        let json = self
            .body
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("data: "))
            .unwrap_or(&self.body);
        serde_json::from_str(json).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn get_result(&self) -> Value {
        assert!(self.status == 200 && self.parse_json().get("result").is_some(), "{self:?}");
        self.parse_json()["result"].take()
    }

    #[track_caller]
    pub fn expect_success(&self) -> String {
        assert_ne!(self.get_result()["isError"], true, "{self:?}");
        crate::support::get_result_text(&self.get_result())
    }

    #[track_caller]
    pub fn expect_failure(&self) -> String {
        assert_eq!(self.get_result()["isError"], true, "{self:?}");
        crate::support::get_result_text(&self.get_result())
    }
}

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(BufReader<Box<dyn Stream>>);

impl Connection {
    #[track_caller]
    pub fn open(address: &str) -> Self {
        Self::open_with_layer(address, |socket| socket)
    }

    /// Connects through a stream wrapper such as TLS.
    #[track_caller]
    pub fn open_with_layer<S: Stream + 'static>(
        address: &str,
        layer: impl FnOnce(TcpStream) -> S,
    ) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        Self(BufReader::new(Box::new(layer(socket))))
    }

    #[track_caller]
    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn send(&mut self, request: &Request) -> Response {
        self.write(&request.serialize());
        self.read_response()
    }

    #[track_caller]
    pub fn read_response(&mut self) -> Response {
        let mut response = self.read_head();
        response.body = match response.header("content-length") {
            Some(length) => self.read_exact(length.parse().unwrap()),
            None if response.status == 204 => String::new(),
            None => std::iter::from_fn(|| self.read_chunk()).collect(),
        };
        response
    }

    /// Reads the status line and headers. [`Self::read_event`] can then read the body
    /// incrementally.
    #[track_caller]
    pub fn read_head(&mut self) -> Response {
        let lines = (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let lines: Vec<String> = lines.collect();
        let (status_line, headers) = lines.split_first().expect("a response");
        let headers = headers.iter().filter_map(|line| line.split_once(": "));
        Response {
            status: status_line.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
            body: String::new(),
        }
    }

    /// Returns the data of the next event, or `None` at the end of the stream.
    pub fn read_event(&mut self) -> Option<String> {
        std::iter::from_fn(|| self.read_chunk()).find_map(|chunk| {
            chunk.lines().find_map(|line| line.strip_prefix("data: ").map(str::to_owned))
        })
    }

    #[track_caller]
    pub fn read_message(&mut self) -> Value {
        serde_json::from_str(&self.read_event().expect("another event")).unwrap()
    }

    /// Reads until the server closes the connection, and returns the byte count.
    pub fn read_to_end(&mut self) -> usize {
        let mut bytes = Vec::new();
        let read_result = self.0.read_to_end(&mut bytes).map_err(|error| error.kind());
        std::assert_matches!(read_result, Ok(_) | Err(std::io::ErrorKind::ConnectionReset));
        bytes.len()
    }

    fn read_chunk(&mut self) -> Option<String> {
        let size_line = (&mut self.0).lines().next().expect("a chunk").unwrap();
        let chunk_size = usize::from_str_radix(&size_line, 16).unwrap();
        let mut chunk = self.read_exact(chunk_size + 2);
        chunk.truncate(chunk_size);
        (chunk_size > 0).then_some(chunk)
    }

    fn read_exact(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }
}
