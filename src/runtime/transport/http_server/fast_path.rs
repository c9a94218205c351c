//! The fast path for `tools/call` and `tools/list`. For each stateless request, rmcp's service
//! starts a serve loop with several tasks and channels, and cannot send [`RawJsonSlot`] JSON. This
//! module dispatches a valid request directly to rmcp's handler, with a serve loop only if progress
//! or log notifications are requested. Any other request falls back to the service instead of being
//! rejected.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use http::{Method, StatusCode, header};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorCode, ErrorData, GetExtensions, GetMeta,
    InitializeRequestParams, JsonRpcMessage, ProtocolVersion, ServerJsonRpcMessage,
};
use rmcp::service::{RequestContext, RunningService, serve_directly};
use rmcp::transport::{OneshotTransport, common::http_header};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc::Receiver;
use tokio_util::sync::CancellationToken;

use super::response::{EVENT_STREAM_MEDIA_TYPE, JSON_MEDIA_TYPE};
use super::{AuthenticatedRequest, Body, Response, encode_event};
use crate::runtime::protocol::{Envelope, RawJsonSlot, Session};
use crate::runtime::{BoxFuture, ReloadableServer};

pub struct FastPath {
    session: Session,
    /// One peer per protocol version, with no capabilities and a closed transport.
    peers: Vec<(&'static ProtocolVersion, Peer<RoleServer>)>,
}

impl FastPath {
    pub fn new(reloadable_server: &Arc<ReloadableServer>) -> Self {
        let session = Session::new(reloadable_server.clone());
        // rmcp creates a peer only for a serve loop, so start one that exits immediately.
        let create_peer = |version: &'static ProtocolVersion| {
            let placeholder_message =
                JsonRpcMessage::error(ErrorData::internal_error("", None), None);
            (version, start_service_loop(&session, placeholder_message, version).0.peer().clone())
        };
        Self { peers: ProtocolVersion::KNOWN_VERSIONS.iter().map(create_peer).collect(), session }
    }

    /// Returns the future that handles `request`, or `None` if `request` is not eligible for the
    /// fast path.
    pub fn try_handle_request<'a>(
        &'a self,
        request: &AuthenticatedRequest,
        envelope: &Envelope<'_>,
    ) -> Option<impl Future<Output = Response> + use<'a>> {
        let headers = &request.head.headers;
        let get_single_header = |name: &str| {
            let mut values = headers.get_all(name).iter();
            values.next().filter(|_| values.next().is_none())?.to_str().ok()
        };
        let accepts_media_type = |media_type: &str| {
            get_single_header(header::ACCEPT.as_str()).is_some_and(|accept_header| {
                accept_header.split(',').any(|entry| entry.trim() == media_type)
            })
        };
        let has_standard_headers = request.head.method == Method::POST
            && get_single_header(header::CONTENT_TYPE.as_str())?.split(';').next()
                == Some(JSON_MEDIA_TYPE)
            && accepts_media_type(JSON_MEDIA_TYPE)
            && accepts_media_type(EVENT_STREAM_MEDIA_TYPE);
        let version = if headers.contains_key(http_header::HEADER_MCP_PROTOCOL_VERSION) {
            get_single_header(http_header::HEADER_MCP_PROTOCOL_VERSION)?
        } else {
            "2025-03-26"
        };
        let (version, peer) =
            self.peers.iter().find(|(known_version, _)| known_version.as_str() == version)?;
        if !has_standard_headers
            || (version.has_initialize() && self.session.reloadable_server.requires_session())
        {
            return None;
        }

        let (mut message, id) = envelope.parse_tool_request()?;
        let meta = std::mem::take(message.get_meta_mut());
        let headers_match_body = if version.has_initialize() {
            meta.protocol_version().is_none()
        } else {
            let name_matches = match &message {
                ClientRequest::CallToolRequest(call) => {
                    // rmcp's service validates the `Mcp-Param-*` headers of a tool that declares
                    // header parameters.
                    get_single_header(http_header::HEADER_MCP_NAME) == Some(&call.params.name)
                        && self
                            .session
                            .find_header_schema(&call.params.name, &request.caller)
                            .is_none()
                }
                _ => true,
            };
            name_matches
                && get_single_header(http_header::HEADER_MCP_METHOD) == Some(&envelope.method)
                && meta.protocol_version().as_ref() == Some(version)
                && meta.missing_required_keys(version).is_empty()
        };
        let mut context = RequestContext::new(id, peer.clone());
        context.meta = meta;
        context.extensions.insert(request.caller.clone());
        headers_match_body.then(|| self.dispatch_request(message, context, version))
    }

    async fn dispatch_request(
        &self,
        mut message: ClientRequest,
        mut context: RequestContext<RoleServer>,
        version: &ProtocolVersion,
    ) -> Response {
        let (id, raw_json) = (context.id.clone(), RawJsonSlot::default());
        context.extensions.insert(raw_json.clone());
        if context.meta.get_progress_token().is_none() && context.meta.log_level().is_none() {
            let cancellation_token = context.ct.clone();
            let future = Some(self.session.respond_to_request(message, context));
            let rpc_response =
                CancelOnDrop { cancellation_token, future }.wait_for_response().await;
            return build_json_response(&rpc_response, &raw_json, version);
        }

        *message.extensions_mut() = context.extensions;
        *message.get_meta_mut() = context.meta;
        // Dropping `service` cancels the call.
        let (service, mut receiver) =
            start_service_loop(&self.session, JsonRpcMessage::request(message, id), version);
        match receiver.recv().await {
            Some(rpc_response) if is_response(&rpc_response) => {
                build_json_response(&rpc_response, &raw_json, version)
            }
            first_message => {
                let remaining_messages =
                    stream::unfold((service, receiver), |(service, mut receiver)| async move {
                        Some((receiver.recv().await?, (service, receiver)))
                    });
                let messages = stream::iter(first_message).chain(remaining_messages);
                Body::events(messages.map(move |message| {
                    encode_event("message", &encode_message(&message, &raw_json))
                }))
            }
        }
    }
}

fn start_service_loop(
    session: &Session,
    message: ClientJsonRpcMessage,
    version: &ProtocolVersion,
) -> (RunningService<RoleServer, Session>, Receiver<ServerJsonRpcMessage>) {
    let (transport, receiver) = OneshotTransport::new(message);
    let client = InitializeRequestParams::default().with_protocol_version(version.clone());
    (serve_directly(session.clone(), transport, Some(client)), receiver)
}

fn is_response(message: &ServerJsonRpcMessage) -> bool {
    matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_))
}

fn build_json_response(
    rpc_response: &ServerJsonRpcMessage,
    raw_json: &RawJsonSlot,
    version: &ProtocolVersion,
) -> Response {
    let mut response = Body::json(encode_message(rpc_response, raw_json));
    if let JsonRpcMessage::Error(response_error) = rpc_response
        && response_error.error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
        && !version.has_initialize()
    {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    response
}

/// Encodes `message`. Only a response consumes `raw_json`, since a notification may be encoded
/// after the handler has set `raw_json`.
fn encode_message(message: &ServerJsonRpcMessage, raw_json: &RawJsonSlot) -> Bytes {
    let json = if is_response(message) {
        raw_json.encode_message(message)
    } else {
        serde_json::to_vec(message)
    };
    json.expect("JSON-RPC messages have only string keys").into()
}

/// An in-flight request, which hyper drops when the client disconnects.
struct CancelOnDrop {
    cancellation_token: CancellationToken,
    future: Option<BoxFuture<'static, ServerJsonRpcMessage>>,
}

impl CancelOnDrop {
    async fn wait_for_response(mut self) -> ServerJsonRpcMessage {
        let response = self.future.as_mut().expect("the request is in flight").await;
        self.future = None;
        response
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        // One more poll lets the call observe the cancellation and write its log record.
        if let Some(future) = self.future.take() {
            self.cancellation_token.cancel();
            future.now_or_never();
        }
    }
}
