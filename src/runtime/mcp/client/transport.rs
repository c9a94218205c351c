//! The traits that a transport module implements.

use rmcp::ClientLifecycleMode;
use rmcp::transport::DynamicTransportError;

use super::Connection;
use crate::runtime::{BoxFuture, CallContext, CallError, Source};

pub trait Transport: Source {
    /// Renders the settings for `call`, which may depend on its caller.
    fn resolve_endpoint<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Box<dyn Endpoint + 'a>, CallError>>;
}

/// A server's address and credentials.
pub trait Endpoint: Send + Sync {
    /// Returns the connection cache key. Calls share a connection only if their keys are equal.
    fn format_connection_key(&self) -> String;

    fn connect<'a>(
        &'a self,
        call: &'a CallContext,
        lifecycle: ClientLifecycleMode,
        max_message_bytes: usize,
    ) -> BoxFuture<'a, Result<Connection, TransportError>>;

    fn classify_send_error(&self, error: &DynamicTransportError) -> TransportError;
}

/// The local process of a server, which is killed when this value is dropped.
pub trait ServerProcess: Send + Sync {
    /// Waits for the process to exit, and after a timeout kills the process and its descendants.
    fn stop_process(&self) -> BoxFuture<'_, ()>;

    /// Stops the process, and returns its exit status and the tail of its stderr.
    fn describe_exit<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, String>;
}

/// A request that produced no result.
pub struct TransportError {
    pub error: CallError,
    pub delivery_status: DeliveryStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryStatus {
    /// The server did not process the request, and may process it on a new connection.
    Retryable,
    /// The server did not process the request.
    Rejected,
    /// The server may have processed the request.
    Unknown,
}

impl TransportError {
    pub fn new(delivery_status: DeliveryStatus, message: impl Into<String>) -> Self {
        Self { error: CallError::upstream(message), delivery_status }
    }

    pub fn from_size_limit(max_bytes: usize) -> Self {
        let message = format!(
            "The MCP server's response exceeds the limit of {max_bytes} bytes. Request less data."
        );
        Self::new(DeliveryStatus::Unknown, message)
    }
}

/// Converts an error that occurred before the request was sent.
impl From<CallError> for TransportError {
    fn from(error: CallError) -> Self {
        Self { error, delivery_status: DeliveryStatus::Rejected }
    }
}
