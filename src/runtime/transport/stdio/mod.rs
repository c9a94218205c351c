//! MCP over stdin and stdout, one message per line.
//!
//! rmcp's own transport drops calls five seconds after input ends, supports no batches and cannot
//! send unparsed JSON.

mod fast_path;
mod output;
mod streams;

use std::collections::{HashMap, HashSet, VecDeque};
use std::{io, sync::Arc, time::Duration};

use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, GetExtensions, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::service::{RequestContext, serve_directly_with_ct};
use rmcp::{RoleServer, transport::Transport};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use crate::runtime::protocol::{Envelope, Session, get_cancelled_id, get_response_id};
use crate::runtime::{Json, ReloadableServer, log, wait_for_shutdown_signal};
use fast_path::FastPath;
use output::{OutputQueue, ResponseBatch, ResponseDestination};

const MAX_MESSAGE_BYTES: usize = 64_000_000;
/// Input is not read while this many requests are pending.
const MAX_PENDING_REQUESTS: usize = 1000;

/// Serves requests until stdin reaches EOF and every call completes, stdout closes, or a shutdown
/// signal is received.
pub async fn serve_stdio(reloadable_server: Arc<ReloadableServer>) {
    let shutdown_signal = wait_for_shutdown_signal();
    let (input, output) = streams::open_streams();
    let (output, mut writer) = OutputQueue::spawn(output);
    let (session, shutdown_token) = (Session::new(reloadable_server), CancellationToken::new());
    let fast_path = FastPath::new(session.clone(), shutdown_token.clone(), output.clone());
    let transport = StdioTransport {
        input: Some(BufReader::with_capacity(64 << 10, input)),
        line: Vec::new(),
        parsed_messages: VecDeque::new(),
        pending_requests: HashMap::new(),
        outgoing_requests: HashSet::new(),
        fast_path: fast_path.clone(),
        output,
    };
    let service = serve_directly_with_ct(session, transport, None, shutdown_token.clone());
    fast_path.peer.get_or_init(|| service.peer().clone());
    drop(fast_path);
    let mut service_task = tokio::spawn(service.waiting());
    // The writer ends when the service drops the transport or the client disconnects.
    tokio::select! {
        _ = &mut writer => {}
        () = shutdown_signal => {}
    }
    shutdown_token.cancel();
    // The responses to cancelled calls report whether a write occurred, so they must reach the
    // client.
    let drain_future = async {
        let _ = (&mut service_task).await;
        if !writer.is_finished() {
            let _ = writer.await;
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(3), drain_future).await;
}

/// A request in rmcp's serve loop that has no response yet.
#[derive(Default)]
struct PendingRequest {
    destination: ResponseDestination,
    /// A subscription never completes, so shutdown at the end of input does not wait for it.
    is_subscription: bool,
}

struct StdioTransport {
    input: Option<BufReader<streams::BoxedReader>>,
    /// The partially read next message.
    line: Vec<u8>,
    parsed_messages: VecDeque<ClientJsonRpcMessage>,
    pending_requests: HashMap<RequestId, PendingRequest>,
    /// IDs of the server's requests that await a client response.
    outgoing_requests: HashSet<RequestId>,
    fast_path: Arc<FastPath>,
    output: OutputQueue,
}

impl StdioTransport {
    fn parse_line(&mut self, line: &[u8]) {
        let line = crate::runtime::replace_lone_surrogates(line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let batch = line
            .starts_with(b"[")
            .then(|| serde_json::from_slice::<Vec<&RawValue>>(line).ok())
            .flatten();
        if let Some(messages) = batch.filter(|messages| !messages.is_empty()) {
            let batch = ResponseBatch::new(self.output.clone());
            messages.iter().for_each(|message| {
                self.parse_message(message.get().as_bytes(), Some(batch.clone()))
            });
        } else if !line.is_empty() {
            self.parse_message(line, None);
        }
    }

    fn parse_message(&mut self, bytes: &[u8], batch: Option<Arc<ResponseBatch>>) {
        let destination = ResponseDestination { batch, ..ResponseDestination::default() };
        let tool_request =
            Envelope::parse(bytes).and_then(|envelope| envelope.parse_tool_request());
        let message = match (tool_request, self.fast_path.get_peer()) {
            // A fast-path request must not run before a request in the serve loop, such as
            // `initialize`.
            (Some((request, id)), Some(peer))
                if self.pending_requests.is_empty() && !self.fast_path.is_running(&id) =>
            {
                let context = RequestContext::new(id, peer.clone());
                return self.fast_path.spawn_request(request, context, destination);
            }
            (Some((request, id)), _) => Ok(JsonRpcMessage::request(request, id)),
            (None, _) => serde_json::from_slice(bytes),
        };
        match message {
            Ok(message) => self.enqueue_message(message, destination),
            Err(_) => self.reject_message(bytes, &destination),
        }
    }

    fn enqueue_message(
        &mut self,
        mut message: ClientJsonRpcMessage,
        destination: ResponseDestination,
    ) {
        match &mut message {
            JsonRpcMessage::Request(request)
                if self.pending_requests.contains_key(&request.id)
                    || self.fast_path.is_running(&request.id) =>
            {
                let error = ErrorData::invalid_request(
                    "Another request with the same `id` is in flight.",
                    None,
                );
                let response = JsonRpcMessage::error(error, Some(request.id.clone()));
                return self.output.write_message(&response, &destination);
            }
            JsonRpcMessage::Request(request) => {
                let is_subscription =
                    matches!(request.request, ClientRequest::SubscriptionsListenRequest(_));
                request.request.extensions_mut().insert(destination.raw_json.clone());
                self.pending_requests
                    .insert(request.id.clone(), PendingRequest { destination, is_subscription });
            }
            JsonRpcMessage::Notification(_) => {
                if let Some(id) = get_cancelled_id(&message) {
                    self.pending_requests.remove(id);
                    self.fast_path.cancel_request(id);
                }
            }
            JsonRpcMessage::Response(response) => drop(self.outgoing_requests.remove(&response.id)),
            JsonRpcMessage::Error(error) => {
                self.outgoing_requests.retain(|id| Some(id) != error.id.as_ref())
            }
        }
        self.parsed_messages.push_back(message);
    }

    fn stop_reading(&mut self, reason: &str) {
        log::write_event("error", &format!("stopped reading input: {reason}"));
        self.input = None;
    }

    fn reject_message(&self, bytes: &[u8], destination: &ResponseDestination) {
        let (error, id) = match serde_json::from_slice::<Json>(bytes) {
            // JSON-RPC never responds to a notification, even if it is malformed.
            Ok(json) if json.get("method").is_some() && json.get("id").is_none() => return,
            Ok(json) => (
                ErrorData::invalid_request("The message is not a valid MCP request.", None),
                serde_json::from_value(json["id"].clone()).ok(),
            ),
            Err(error) => {
                (ErrorData::parse_error(format!("The input line is not JSON: {error}"), None), None)
            }
        };
        self.output.write_message(&JsonRpcMessage::error(error, id), destination);
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message {
            self.outgoing_requests.insert(request.id.clone());
        }
        let pending_request = get_response_id(&message)
            .and_then(|id| self.pending_requests.remove(id))
            .unwrap_or_default();
        self.output.write_message(&message, &pending_request.destination);
        std::future::ready(Ok(()))
    }

    /// rmcp drops this future and calls `receive` again after each `send`, which removes entries
    /// from `pending_requests`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(message) = self.parsed_messages.pop_front() {
                return Some(message);
            }
            let running_count = self.fast_path.count_running_requests();
            let Some(input) = &mut self.input else {
                if let Some(id) = self.outgoing_requests.extract_if(|_| true).next() {
                    let error = ErrorData::internal_error("the client closed stdin", None);
                    return Some(JsonRpcMessage::error(error, Some(id)));
                }
                if running_count == 0
                    && self
                        .pending_requests
                        .values()
                        .all(|pending_request| pending_request.is_subscription)
                {
                    return None;
                }
                self.fast_path.completion_notifier.notified().await;
                continue;
            };
            if self.pending_requests.len() + running_count >= MAX_PENDING_REQUESTS
                && self.outgoing_requests.is_empty()
            {
                self.fast_path.completion_notifier.notified().await;
                continue;
            }
            self.output.wait_for_capacity().await;
            let remaining_bytes = MAX_MESSAGE_BYTES + 1 - self.line.len();
            let read_result =
                input.take(remaining_bytes as u64).read_until(b'\n', &mut self.line).await;
            let line = std::mem::take(&mut self.line);
            match read_result {
                Ok(_) if line.is_empty() => self.input = None,
                Ok(_) if line.len() <= MAX_MESSAGE_BYTES => self.parse_line(&line),
                Ok(_) => self.stop_reading(&format!(
                    "a message exceeds the limit of {MAX_MESSAGE_BYTES} bytes"
                )),
                Err(error) => self.stop_reading(&error.to_string()),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
