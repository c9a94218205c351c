//! HTTP responses: buffered bodies, server-sent event streams and rejections.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream, stream::BoxStream};
use http::StatusCode;
use http::header::{self, HeaderName, HeaderValue};
use hyper::body::{Frame, SizeHint};
use rmcp::model::ErrorCode;

use crate::runtime::log::{self, RejectionRecord, RequestOrigin};
use crate::runtime::{Caller, CowStr};

pub type Response = http::Response<Body>;

pub(super) const JSON_MEDIA_TYPE: &str = "application/json";
pub(super) const EVENT_STREAM_MEDIA_TYPE: &str = "text/event-stream";

/// The interval between pings, which prevent proxies from closing an idle stream and detect a
/// disconnected client.
const PING_INTERVAL: Duration = Duration::from_secs(15);

pub enum Body {
    Buffered(Bytes),
    /// A stream in which each item is one complete event.
    Events(BoxStream<'static, Bytes>),
}

impl Body {
    pub fn empty(status: StatusCode) -> Response {
        let mut response = Response::new(Self::Buffered(Bytes::new()));
        *response.status_mut() = status;
        response
    }

    pub fn json(json: impl Into<Bytes>) -> Response {
        Self::Buffered(json.into()).with_content_type(JSON_MEDIA_TYPE)
    }

    pub fn events(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
        let events = stream::unfold(events.boxed(), |mut events| async move {
            let next_event = tokio::time::timeout(PING_INTERVAL, events.next()).await;
            Some((next_event.unwrap_or(Some(Bytes::from_static(b": ping\n\n")))?, events))
        });
        let mut response = Self::Events(events.boxed()).with_content_type(EVENT_STREAM_MEDIA_TYPE);
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        // Without this header, nginx buffers the events.
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }

    /// Applies `transform` to an event stream. A buffered body is returned unchanged.
    pub(super) fn map_events<S>(
        self,
        transform: impl FnOnce(BoxStream<'static, Bytes>) -> S,
    ) -> Self
    where
        S: Stream<Item = Bytes> + Send + 'static,
    {
        match self {
            Self::Events(events) => Self::Events(transform(events).boxed()),
            buffered_body @ Self::Buffered(_) => buffered_body,
        }
    }

    fn with_content_type(self, content_type: &'static str) -> Response {
        let mut response = Response::new(self);
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        response
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = !;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, !>>> {
        let next_chunk = match self.get_mut() {
            Self::Buffered(bytes) => {
                Poll::Ready((!bytes.is_empty()).then(|| std::mem::take(bytes)))
            }
            Self::Events(events) => events.poll_next_unpin(context),
        };
        next_chunk.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Buffered(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Buffered(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Events(_) => SizeHint::default(),
        }
    }
}

/// Encodes one server-sent event. `event_data` must not contain a line break.
pub fn encode_event(name: &str, event_data: &[u8]) -> Bytes {
    [b"event: ", name.as_bytes(), b"\ndata: ", event_data, b"\n\n"].concat().into()
}

/// An HTTP error that is returned before any action runs.
pub struct Rejection {
    status: StatusCode,
    message: CowStr,
    header: Option<(HeaderName, CowStr)>,
    denial: Option<Box<DenialDetails>>,
}

/// The authenticated caller that was denied, and the requested tool, for the log.
struct DenialDetails {
    caller: Option<String>,
    tool: Option<CowStr>,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Into<CowStr>) -> Self {
        Self { status, message: message.into(), header: None, denial: None }
    }

    pub fn busy(message: impl Into<CowStr>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message).header(header::RETRY_AFTER, "1")
    }

    pub fn method_not_allowed(allowed_methods: &'static str) -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            format!("Method not allowed; expected {allowed_methods}."),
        )
        .header(header::ALLOW, allowed_methods)
    }

    /// Also returned for another caller's session, so that the session's existence is not
    /// disclosed.
    pub fn session_not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Session not found; start a new session.")
    }

    #[must_use]
    pub fn header(mut self, name: HeaderName, value: impl Into<CowStr>) -> Self {
        self.header = Some((name, value.into()));
        self
    }

    /// Marks this rejection as a denial of `caller`, which is logged regardless of its status.
    #[must_use]
    pub fn with_denial(mut self, caller: &Caller, tool: Option<CowStr>) -> Self {
        self.denial =
            Some(Box::new(DenialDetails { caller: caller.get_name().map(str::to_owned), tool }));
        self
    }

    /// Logs this rejection if it is a failure of authentication or authorization.
    pub(super) fn write_log(&self, origin: RequestOrigin<'_>) {
        let denial = self.denial.as_deref();
        let outcome = match self.status {
            StatusCode::UNAUTHORIZED => "unauthenticated",
            status if status == StatusCode::FORBIDDEN || denial.is_some() => "forbidden",
            _ => return,
        };
        log::write_rejection(&RejectionRecord {
            name: denial.and_then(|denial| denial.tool.as_deref()),
            caller: denial.and_then(|denial| denial.caller.as_deref()),
            origin,
            outcome,
            status: self.status.as_u16(),
            reason: log::truncate_field(&self.message),
        });
    }

    pub(super) fn into_response(self) -> Response {
        let is_server_error = self.status.is_server_error();
        let code =
            if is_server_error { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        let error = serde_json::json!({"code": code, "message": self.message});
        let mut response = Body::json(format!(r#"{{"jsonrpc":"2.0","id":null,"error":{error}}}"#));
        *response.status_mut() = self.status;
        if let Some((name, value)) = self.header
            && let Ok(value) = HeaderValue::from_str(&value)
        {
            response.headers_mut().insert(name, value);
        }
        response
    }
}
