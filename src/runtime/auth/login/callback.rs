//! The loopback listener that receives the browser's redirect.

use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::remove_control_characters;
use crate::runtime::CallError;

const DEFAULT_REDIRECT_URL: &str = "http://127.0.0.1:0/callback";
/// The request size limit. It is large because browsers also send the cookies of every other
/// program on this host.
const MAX_REQUEST_BYTES: u64 = 256 * 1024;

pub struct CallbackListener {
    listener: TcpListener,
    url: Url,
    /// The configured URL, unchanged if it has a port, because providers compare it as a string.
    pub redirect_url: String,
}

impl CallbackListener {
    /// Binds the port of `redirect_url`, or an ephemeral port if the URL has none.
    pub async fn bind(redirect_url: Option<&str>) -> Result<Self, CallError> {
        let text = redirect_url.unwrap_or(DEFAULT_REDIRECT_URL);
        let build_bind_error = |error: &dyn std::error::Error| {
            CallError::setup(format!("cannot listen for the redirect to {text}: {error}"))
        };
        let mut url = Url::parse(text).map_err(|error| build_bind_error(&error))?;
        let host = if url.host_str() == Some("[::1]") { "::1" } else { "127.0.0.1" };
        let listener = TcpListener::bind((host, url.port().unwrap_or(0))).await;
        let listener = listener.map_err(|error| build_bind_error(&error))?;
        let port = listener.local_addr().map_err(|error| build_bind_error(&error))?.port();
        let has_fixed_port = url.port() == Some(port) || url.set_port(Some(port)).is_err();
        let redirect_url = if has_fixed_port { text.to_owned() } else { url.to_string() };
        Ok(Self { listener, url, redirect_url })
    }

    /// Waits for the authorization code. Connections are served concurrently, because browsers open
    /// speculative connections.
    pub async fn wait_for_code(&self, state: &str) -> Result<String, CallError> {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, _) = accepted.map_err(|error| {
                        CallError::setup(format!("cannot accept a connection on {}: {error}", self.redirect_url))
                    })?;
                    connections.push(self.serve_connection(stream, state));
                }
                Some(outcome) = connections.next() => {
                    if let Some(result) = outcome {
                        return result;
                    }
                }
            }
        }
    }

    /// Returns `None` unless the request is the response to this login's authorization request.
    async fn serve_connection(
        &self,
        mut stream: TcpStream,
        state: &str,
    ) -> Option<Result<String, CallError>> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).split(b'\n');
        let request_line = String::from_utf8(lines.next_segment().await.ok()??).ok()?;
        // Closing a socket with unread input would reset the connection.
        while !lines.next_segment().await.ok()??.trim_ascii().is_empty() {}
        let url = self.url.join(request_line.strip_prefix("GET ")?.split(' ').next()?).ok()?;
        let get_field = |name: &str| {
            url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let is_expected_callback =
            url.path() == self.url.path() && get_field("state").as_deref() == Some(state);
        let code_result = is_expected_callback.then(|| {
            get_field("code").ok_or_else(|| {
                let fields = ["error", "error_description"].into_iter().filter_map(get_field);
                let details = String::from_iter(fields.map(|field| format!(": {field}")));
                let message = format!("the provider returned no authorization code{details}");
                CallError::upstream(remove_control_characters(&message))
            })
        });
        let (status, body) = match code_result {
            Some(Ok(_)) => ("200 OK", "Authorized. Close this page and return to the terminal."),
            Some(Err(_)) => ("400 Bad Request", "The login failed. The terminal shows the reason."),
            None => ("400 Bad Request", "The path or `state` does not match the current login."),
        };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\n\
             content-length: {}\r\ncache-control: no-store\r\nconnection: close\r\n\r\n{body}",
            body.len()
        );
        // Write errors are ignored, because the authorization code is valid even if the browser has
        // disconnected.
        let _ = stream.write_all(response.as_bytes()).await;
        code_result
    }
}
