//! The `/mcp` endpoint. rmcp's service implements the protocol; this module adds batches, the
//! caller's identity, and stream termination on disconnect or shutdown.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, future, stream};
use http::{HeaderValue, Method, Request, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use rmcp::model::{Extensions, ProtocolVersion};
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::fast_path::FastPath;
use super::request_body::{self, MAX_BODY_BYTES};
use super::response::{EVENT_STREAM_MEDIA_TYPE, JSON_MEDIA_TYPE};
use super::sessions::{self, SessionPool};
use super::{AuthenticatedRequest, Body, Rejection, Response, Router, encode_event};
use crate::runtime::protocol::{Envelope, Session};
use crate::runtime::{Caller, ReloadableServer};

const MAX_BATCH_SIZE: usize = 100;

type ServiceResponse = http::Response<BoxBody<Bytes, Infallible>>;

tokio::task_local! {
    /// The request that rmcp's service is handling, for the callbacks that receive no request
    /// argument.
    static CURRENT_REQUEST: CurrentRequest;
}

struct CurrentRequest {
    caller: Arc<Caller>,
    session_id: Option<String>,
}

pub struct StreamableEndpoint {
    fast_path: FastPath,
    sessions: SessionPool,
    service: StreamableHttpService<Session, LocalSessionManager>,
}

impl StreamableEndpoint {
    pub fn new(reloadable_server: &Arc<ReloadableServer>) -> Self {
        let mut config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(reloadable_server.requires_session())
            .with_json_response(true)
            .with_sse_retry(None)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            // `access` has already validated `Host` for every path.
            .disable_allowed_hosts();
        let (sessions, fast_path, reloadable_server) =
            (SessionPool::new(), FastPath::new(reloadable_server), reloadable_server.clone());
        config.session_store = Some(sessions.registry.clone());
        let registry = sessions.registry.clone();
        let create_session = move || {
            let mut session = Session::new(reloadable_server.clone());
            session.find_caller = get_caller_from_parts;
            session.get_current_caller =
                || CURRENT_REQUEST.try_with(|request| request.caller.clone()).ok();
            if let Ok(Some(id)) = CURRENT_REQUEST.try_with(|request| request.session_id.clone()) {
                registry.restore_log_level(&id, &session);
            }
            Ok(session)
        };
        let service = StreamableHttpService::new(create_session, sessions.manager.clone(), config);
        Self { fast_path, sessions, service }
    }

    pub async fn handle_request(
        &self,
        router: &Router,
        mut request: AuthenticatedRequest,
    ) -> Result<Response, Rejection> {
        let headers = &mut request.head.headers;
        // rmcp requires both media types explicitly, but a missing or wildcard `Accept` allows any.
        if headers.get(header::ACCEPT).is_none_or(|accept_header| accept_header == "*/*") {
            let media_types = HeaderValue::from_static("application/json, text/event-stream");
            headers.insert(header::ACCEPT, media_types);
        }
        let version = headers.get(HEADER_MCP_PROTOCOL_VERSION).and_then(|text| text.to_str().ok());
        let supports_batches = version <= Some(ProtocolVersion::V_2025_03_26.as_str());
        if version >= Some(ProtocolVersion::V_2026_07_28.as_str()) {
            headers.remove(HEADER_SESSION_ID);
        }
        match request_body::split_batch(&request.body) {
            None => self.handle_message(router, request).await,
            Some(messages) if supports_batches && messages.len() <= MAX_BATCH_SIZE => {
                Box::pin(self.handle_batch(router, &request, messages)).await
            }
            Some(_) => Err(Rejection::new(
                StatusCode::BAD_REQUEST,
                format!(
                    "A batch may contain at most {MAX_BATCH_SIZE} messages and requires protocol version 2025-03-26 or earlier."
                ),
            )),
        }
    }

    async fn handle_message(
        &self,
        router: &Router,
        request: AuthenticatedRequest,
    ) -> Result<Response, Rejection> {
        let envelope = Envelope::parse(&request.body);
        if let Some(call) = envelope
            .as_ref()
            .and_then(|envelope| self.fast_path.try_handle_request(&request, envelope))
        {
            return Ok(call.await);
        }
        // The future is boxed, so that its size does not slow the fast path.
        Box::pin(self.forward_to_rmcp(router, &request, envelope)).await
    }

    async fn forward_to_rmcp(
        &self,
        router: &Router,
        request: &AuthenticatedRequest,
        envelope: Option<Envelope<'_>>,
    ) -> Result<Response, Rejection> {
        let (mut cancel_guard, mut request_guard, mut may_open_session) = (None, None, false);
        if router.reloadable_server.requires_session() {
            let method = envelope.as_ref().map(|envelope| &*envelope.method);
            // rmcp may accept an `initialize` request that does not parse as an `Envelope`.
            may_open_session = method.is_none_or(|method| method == "initialize")
                && !request.head.headers.contains_key(HEADER_SESSION_ID);
            if may_open_session {
                sessions::check_initialize_size(&request.body)?;
            }
            request_guard = self.sessions.begin_request(request, method).await?;
            cancel_guard = envelope
                .as_ref()
                .and_then(|envelope| self.sessions.create_cancel_guard(request, envelope));
        }
        let response = if may_open_session {
            self.open_session(request).await?
        } else {
            self.call_service(request).await
        };
        let (head, body) = response.into_parts();
        if head
            .headers
            .get(header::CONTENT_TYPE)
            .is_none_or(|content_type| content_type != EVENT_STREAM_MEDIA_TYPE)
        {
            cancel_guard.into_iter().for_each(|cancel_guard| cancel_guard.disarm());
            let Ok(collected_body) = body.collect().await;
            return Ok(Response::from_parts(head, Body::Buffered(collected_body.to_bytes())));
        }
        let events = body.into_data_stream().map(move |Ok(event)| {
            let _request_guard = &request_guard;
            event
        });
        // `subscriptions/listen` is a POST, and ends itself with a result at shutdown.
        let events = if request.head.method == Method::GET {
            events.take_until(router.drain_token.clone().cancelled_owned()).boxed()
        } else {
            let disarm_future = async { cancel_guard.into_iter().for_each(|guard| guard.disarm()) };
            events.chain(stream::once(disarm_future).filter_map(|()| future::ready(None))).boxed()
        };
        Ok(Response::from_parts(head, Body::Events(events)))
    }

    fn call_service(
        &self,
        request: &AuthenticatedRequest,
    ) -> impl Future<Output = ServiceResponse> + use<> {
        let AuthenticatedRequest { mut head, body, caller } = request.clone();
        head.extensions.insert(caller.clone());
        let session_id = sessions::get_session_id(&head.headers).map(str::to_owned);
        let service = self.service.clone();
        CURRENT_REQUEST.scope(CurrentRequest { caller, session_id }, async move {
            service.handle(Request::from_parts(head, Full::new(body))).await
        })
    }

    /// Opens a session in a spawned task, so that a client disconnect cannot leave an unregistered
    /// worker.
    async fn open_session(
        &self,
        request: &AuthenticatedRequest,
    ) -> Result<ServiceResponse, Rejection> {
        let (response, sessions, caller) =
            (self.call_service(request), self.sessions.clone(), request.caller.clone());
        let task = tokio::spawn(async move {
            let response = response.await;
            sessions.register_session(response.headers(), &caller).await;
            response
        });
        task.await.map_err(|error| {
            Rejection::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                format!("Cannot open a session: {error}."),
            )
        })
    }

    /// Returns the responses as one array, or as one stream if any response is a stream.
    async fn handle_batch(
        &self,
        router: &Router,
        request: &AuthenticatedRequest,
        messages: Vec<Bytes>,
    ) -> Result<Response, Rejection> {
        let _permits = router.queue.acquire_permits(messages.len() - 1)?;
        let handle_batch_message =
            |body| self.handle_message(router, AuthenticatedRequest { body, ..request.clone() });
        let (mut responses, mut streams) = (Vec::new(), Vec::new());
        for response in future::try_join_all(messages.into_iter().map(handle_batch_message)).await?
        {
            let is_json = response
                .headers()
                .get(header::CONTENT_TYPE)
                .is_some_and(|content_type| content_type == JSON_MEDIA_TYPE);
            // A non-JSON-RPC rejection applies to the HTTP headers, which all messages in the batch
            // share.
            if !is_json && !response.status().is_success() {
                return Ok(response);
            }
            match response.into_body() {
                Body::Buffered(json) => responses.extend(is_json.then_some(json)),
                Body::Events(events) => streams.push(events),
            }
        }
        Ok(if !streams.is_empty() {
            let responses = stream::iter(responses).map(|json| encode_event("message", &json));
            Body::events(responses.chain(stream::select_all(streams)))
        } else if responses.is_empty() {
            Body::empty(StatusCode::ACCEPTED)
        } else {
            Body::json([b"[", &responses.join(&b',')[..], b"]"].concat())
        })
    }
}

fn get_caller_from_parts(extensions: &Extensions) -> Option<&Arc<Caller>> {
    extensions.get::<Parts>()?.extensions.get()
}
