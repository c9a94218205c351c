//! The HTTP+SSE transport of protocol version 2024-11-05: a client opens a stream at `/sse`, and
//! posts to `/messages`. A session ends when its stream closes.

mod channel;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Method, StatusCode};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::server_side_http::{SessionId, session_id};
use rmcp::{RoleServer, service::RunningService, service::serve_directly};
use tokio::sync::mpsc;

use self::channel::MessageSender;
use crate::runtime::transport::http_server::{
    AuthenticatedRequest, Body, MAX_SESSIONS, Rejection, Response, Router, Transport, encode_event,
};
use crate::runtime::{lock_mutex, protocol::Session};

/// Maps a session ID to its owner's identity and its inbox.
type SessionMap = Arc<Mutex<HashMap<SessionId, (Option<String>, MessageSender)>>>;

#[derive(Default)]
pub struct SseTransport {
    sessions: SessionMap,
}

impl SseTransport {
    pub fn new() -> Self {
        Self::default()
    }

    fn open_stream(
        &self,
        router: &Router,
        request: &AuthenticatedRequest,
    ) -> Result<Response, Rejection> {
        let (id, mut sessions) = (session_id(), lock_mutex(&self.sessions));
        if sessions.len() >= MAX_SESSIONS {
            return Err(Rejection::busy(format!(
                "The server has reached the limit of {MAX_SESSIONS} SSE sessions; try again shortly."
            )));
        }
        let (message_sender, channel, events) = channel::create_channel(router.drain_token.clone());
        sessions.insert(id.clone(), (request.caller.get_name().map(str::to_owned), message_sender));
        let endpoint_event =
            encode_event("endpoint", format!("/messages?sessionId={id}").as_bytes());
        let _service =
            serve_directly(Session::new(router.reloadable_server.clone()), channel, None);
        let state = StreamState { id, sessions: self.sessions.clone(), events, _service };
        let messages =
            stream::unfold(
                state,
                |mut state| async move { Some((state.events.recv().await?, state)) },
            );
        Ok(Body::events(stream::iter([endpoint_event]).chain(messages)))
    }

    fn handle_post(&self, request: AuthenticatedRequest) -> Result<Response, Rejection> {
        let mut message: ClientJsonRpcMessage =
            serde_json::from_slice(&request.body).map_err(|error| {
                Rejection::new(
                    StatusCode::BAD_REQUEST,
                    format!("The request body is not a valid MCP message: {error}"),
                )
            })?;
        message.insert_extension(request.caller.clone());
        let mut query = request.head.uri.query().unwrap_or_default().split('&');
        let id = query.find_map(|pair| pair.strip_prefix("sessionId=")).unwrap_or_default();
        let sessions = lock_mutex(&self.sessions);
        let (owner, message_sender) = sessions.get(id).ok_or_else(Rejection::session_not_found)?;
        if owner.as_deref() != request.caller.get_name() {
            return Err(Rejection::session_not_found().with_denial(&request.caller, None));
        }
        message_sender.enqueue_message(message)?;
        Ok(Body::empty(StatusCode::ACCEPTED))
    }
}

impl Transport for SseTransport {
    fn matches_path(&self, path: &str) -> bool {
        matches!(path, "/sse" | "/messages")
    }

    fn handle_request(
        &self,
        router: &Router,
        request: AuthenticatedRequest,
    ) -> Result<Response, Rejection> {
        match (request.head.uri.path(), &request.head.method) {
            ("/sse", &Method::GET) => self.open_stream(router, &request),
            ("/sse", _) => Err(Rejection::method_not_allowed("GET")),
            (_, &Method::POST) => self.handle_post(request),
            _ => Err(Rejection::method_not_allowed("POST")),
        }
    }
}

/// The state that an event stream owns. Dropping it cancels the session's calls.
struct StreamState {
    id: SessionId,
    sessions: SessionMap,
    events: mpsc::Receiver<Bytes>,
    _service: RunningService<RoleServer, Session>,
}

impl Drop for StreamState {
    fn drop(&mut self) {
        lock_mutex(&self.sessions).remove(&self.id);
    }
}
