//! Connects to an MCP server by starting it as a child process.

mod process;

use rmcp::ClientLifecycleMode;
use rmcp::transport::{DynamicTransportError, async_rw::AsyncRwTransport};

use crate::runtime::command::{CommandAction, Invocation};
use crate::runtime::mcp::client::{
    Connection, DeliveryStatus, Endpoint, Transport, TransportError,
};
use crate::runtime::{BoxFuture, CallContext, CallError, Source, manifest};

pub struct ChildTransport(CommandAction);

impl ChildTransport {
    pub fn new(config: &manifest::Command) -> Self {
        Self(CommandAction::new(config))
    }
}

impl Source for ChildTransport {}

impl Transport for ChildTransport {
    fn resolve_endpoint<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Box<dyn Endpoint + 'a>, CallError>> {
        Box::pin(async { Ok(Box::new(self.0.render_invocation(&call.server.scope)?) as _) })
    }
}

impl Endpoint for Invocation {
    /// All calls share one child process, because its settings do not depend on the caller.
    fn format_connection_key(&self) -> String {
        String::new()
    }

    fn connect<'a>(
        &'a self,
        call: &'a CallContext,
        lifecycle: ClientLifecycleMode,
        max_message_bytes: usize,
    ) -> BoxFuture<'a, Result<Connection, TransportError>> {
        Box::pin(async move {
            let (child, stdin, stdout) = process::ChildServer::spawn(self)?;
            let transport =
                AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(max_message_bytes);
            Connection::open(call, self, transport, lifecycle, Some(Box::new(child))).await
        })
    }

    /// A send error is retryable: a write fails only if the child process closed its stdin before
    /// reading the whole request.
    fn classify_send_error(&self, error: &DynamicTransportError) -> TransportError {
        let message = format!("Cannot write to `{}`: {}.", self.argv[0], error.error);
        TransportError::new(DeliveryStatus::Retryable, message)
    }
}
