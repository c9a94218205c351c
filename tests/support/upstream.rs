//! A loopback API that records each request verbatim.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct RecordedRequest {
    pub method: String,
    /// The percent-encoded path and query.
    pub target: String,
    /// The request headers, with lowercase names.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl RecordedRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// Returns the decoded query parameters.
    pub fn parse_query(&self) -> Vec<(String, String)> {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
    }

    pub fn parse_form(&self) -> Vec<(String, String)> {
        url::form_urlencoded::parse(&self.body).into_owned().collect()
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

type SocketHandler = Box<dyn FnOnce(&mut TcpStream) -> io::Result<()>>;

pub struct MockResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    socket_handler: Option<SocketHandler>,
}

impl MockResponse {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), socket_handler: None }
    }

    pub fn json(status: u16, json: impl ToString) -> Self {
        Self::new(status, json.to_string()).header("content-type", "application/json")
    }

    /// Runs `socket_handler` on the raw socket, then closes the socket.
    pub fn raw(socket_handler: impl FnOnce(&mut TcpStream) -> io::Result<()> + 'static) -> Self {
        Self { socket_handler: Some(Box::new(socket_handler)), ..Self::new(0, "") }
    }

    /// Sends no response and waits for the client to disconnect.
    pub fn no_response() -> Self {
        Self::raw(|socket| io::copy(socket, &mut io::sink()).map(drop))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

pub struct MockUpstream {
    /// The base URL, `http://127.0.0.1:PORT`.
    pub url: String,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

impl MockUpstream {
    /// `handler` runs on a dedicated thread for each connection, so it may block.
    pub fn new(handler: impl Fn(&RecordedRequest) -> MockResponse + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received_requests = Arc::<Mutex<Vec<RecordedRequest>>>::default();
        let request_log = received_requests.clone();
        let handler = Arc::new(move |request: &RecordedRequest| {
            request_log.lock().unwrap().push(request.clone());
            handler(request)
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let handler = handler.clone();
                thread::spawn(move || serve_connection(socket, &*handler));
            }
        });
        Self { url, requests: received_requests }
    }

    pub fn json(json: Value) -> Self {
        Self::new(move |_| MockResponse::json(200, &json))
    }

    pub fn get_requests(&self) -> Vec<RecordedRequest> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn get_last_request(&self) -> RecordedRequest {
        self.requests.lock().unwrap().last().expect("at least one request was recorded").clone()
    }
}

fn serve_connection(
    mut socket: TcpStream,
    handler: &dyn Fn(&RecordedRequest) -> MockResponse,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket.try_clone()?);
    loop {
        let header_lines: Vec<String> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let Some((request_line, headers)) = header_lines.split_first() else { return Ok(()) };
        let mut fields = request_line.split(' ').map(str::to_owned);
        let headers = headers
            .iter()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()));
        let mut request = RecordedRequest {
            method: fields.next().unwrap(),
            target: fields.next().unwrap_or_default(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        request.body =
            vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut request.body)?;

        let response = handler(&request);
        if let Some(socket_handler) = response.socket_handler {
            return socket_handler(&mut socket);
        }
        let mut bytes = format!(
            "HTTP/1.1 {} Status\r\ncontent-length: {}\r\n",
            response.status,
            response.body.len()
        )
        .into_bytes();
        response
            .headers
            .iter()
            .try_for_each(|(name, value)| write!(bytes, "{name}: {value}\r\n"))?;
        bytes.extend(b"\r\n");
        bytes.extend(response.body.iter().filter(|_| request.method != "HEAD"));
        socket.write_all(&bytes)?;
    }
}
