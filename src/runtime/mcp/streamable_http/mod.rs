//! Connects to an MCP server over Streamable HTTP, with an HTTP source's headers and credentials.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use rmcp::ClientLifecycleMode;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};

use crate::runtime::http::{HttpSource, Request, find_root_cause};
use crate::runtime::mcp::client::{
    Connection, DeliveryStatus, Endpoint, Transport, TransportError,
};
use crate::runtime::{ActionOutput, BoxFuture, CallContext, CallError, Json, tls::find_hint};

/// The maximum number of attempts to resume an interrupted response stream. Resuming does not
/// resend the request.
const MAX_RESUME_ATTEMPTS: usize = 2;
const RESUME_DELAY: Duration = Duration::from_millis(200);

impl Transport for HttpSource {
    fn resolve_endpoint<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Box<dyn Endpoint + 'a>, CallError>> {
        Box::pin(async {
            let (url, request) = self.authenticate_base_request(call).await?;
            Ok(Box::new(HttpEndpoint { source: self, call, url, request }) as _)
        })
    }
}

struct HttpEndpoint<'a> {
    source: &'a HttpSource,
    call: &'a CallContext,
    url: Url,
    /// The base request, which contains the source's headers and credentials.
    request: Request,
}

impl Endpoint for HttpEndpoint<'_> {
    fn format_connection_key(&self) -> String {
        let headers = self.request.headers.iter();
        let lines =
            headers.map(|(name, value)| format!("\n{name}: {}", value.as_bytes().escape_ascii()));
        std::iter::once(self.url.to_string()).chain(lines).collect()
    }

    fn connect<'a>(
        &'a self,
        call: &'a CallContext,
        lifecycle: ClientLifecycleMode,
        max_message_bytes: usize,
    ) -> BoxFuture<'a, Result<Connection, TransportError>> {
        Box::pin(async move {
            let headers = self.request.headers.iter();
            let headers = headers.map(|(name, value)| (name.clone(), value.clone()));
            let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
                .custom_headers(headers.collect())
                .max_json_response_size(max_message_bytes)
                .max_sse_event_size(max_message_bytes)
                // Disables rmcp's concurrency limit, because the source's `concurrency` limit
                // applies.
                .max_concurrent_requests(usize::from(u16::MAX))
                // Only `McpSource` determines whether a request is safe to retry.
                .reinit_on_expired_session(false);
            let mut resume_policy = FixedInterval::default();
            resume_policy.max_times = Some(MAX_RESUME_ATTEMPTS);
            resume_policy.duration = RESUME_DELAY;
            config.retry_config = Arc::new(resume_policy);
            let client = self.source.get_client(call)?.clone();
            let transport = StreamableHttpClientTransport::with_client(client, config);
            Connection::open(call, self, transport, lifecycle, None).await
        })
    }

    fn classify_send_error(&self, error: &DynamicTransportError) -> TransportError {
        let origin = self.url.origin().ascii_serialization();
        match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::AuthRequired(_)) => self.classify_status(401),
            Some(StreamableHttpError::InsufficientScope(_)) => self.classify_status(403),
            Some(StreamableHttpError::HttpStatus(error)) => self.classify_status(error.status),
            Some(StreamableHttpError::SessionExpired) => TransportError::new(
                DeliveryStatus::Retryable,
                format!("The session with {origin} expired."),
            ),
            Some(StreamableHttpError::ResponseBodyTooLarge { max_size }) => {
                TransportError::from_size_limit(*max_size)
            }
            Some(StreamableHttpError::Client(error)) => {
                let hint = find_hint(error).map_or_default(|hint| format!(" {hint}"));
                TransportError::new(
                    if error.is_connect() {
                        DeliveryStatus::Retryable
                    } else {
                        DeliveryStatus::Unknown
                    },
                    format!("No response from {origin}: {}.{hint}", find_root_cause(error)),
                )
            }
            _ => TransportError::new(
                DeliveryStatus::Unknown,
                format!("The request to the MCP server at {origin} failed: {}.", error.error),
            ),
        }
    }
}

impl HttpEndpoint<'_> {
    fn classify_status(&self, status: u16) -> TransportError {
        let delivery_status = match status {
            401 if self.source.expire_credentials(self.call, &self.request, &[]) => {
                DeliveryStatus::Retryable
            }
            // Some servers respond to an unknown session with 400 instead of 404.
            400 => DeliveryStatus::Retryable,
            300..500 => DeliveryStatus::Rejected,
            _ => DeliveryStatus::Unknown,
        };
        let hint = match status {
            401 | 403 => " Ask the user to check the source's credentials.",
            300..=399 | 404 | 405 => " Ask the user to set `url` to its Streamable HTTP endpoint.",
            _ => "",
        };
        let origin = self.url.origin().ascii_serialization();
        let message = format!("The MCP server at {origin} responded with HTTP {status}.{hint}");
        let error =
            CallError::upstream(message).with_response(status, ActionOutput::from(Json::Null));
        TransportError { error, delivery_status }
    }
}
