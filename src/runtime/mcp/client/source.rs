//! The connections to an MCP server, which are opened on first use and replaced when they fail.

use std::sync::Arc;

use rmcp::ClientLifecycleMode;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion, Tool};

use super::{Connection, DeliveryStatus, Endpoint, Transport, TransportError};
use crate::runtime::cache::{Expiring, ExpiringCache};
use crate::runtime::{BoxFuture, CallContext, CallError, Limits, ServerState, Source};

/// Bounds the connection cache, since callers with different credentials have separate connections.
const MAX_CONNECTIONS: usize = 256;

pub struct McpSource {
    transport: Box<dyn Transport>,
    limits: Limits,
    connections: ExpiringCache<String, Arc<Connection>>,
}

impl Expiring for Arc<Connection> {
    fn is_expired(&self) -> bool {
        !self.is_usable()
    }
}

impl McpSource {
    pub fn new(transport: Box<dyn Transport>, limits: Limits) -> Self {
        Self { transport, limits, connections: ExpiringCache::new(MAX_CONNECTIONS) }
    }

    pub async fn list_tools(&self, call: &CallContext) -> Result<Vec<Tool>, CallError> {
        let endpoint = self.transport.resolve_endpoint(call).await?;
        let list_future =
            async { self.connect(call, &*endpoint).await?.list_tools(call, &*endpoint).await };
        list_future.await.map_err(|transport_error| transport_error.error)
    }

    /// Sends `request`, and retries once if the server did not process it.
    pub(super) async fn call_tool(
        &self,
        call: &CallContext,
        request: &CallToolRequestParams,
    ) -> Result<CallToolResult, TransportError> {
        match self.attempt_call(call, request).await {
            Err(TransportError { delivery_status: DeliveryStatus::Retryable, .. }) => {
                self.attempt_call(call, request).await
            }
            result => result,
        }
    }

    async fn attempt_call(
        &self,
        call: &CallContext,
        request: &CallToolRequestParams,
    ) -> Result<CallToolResult, TransportError> {
        let endpoint = self.transport.resolve_endpoint(call).await?;
        let connection = self.connect(call, &*endpoint).await?;
        connection.call_tool(call, &*endpoint, request.clone()).await
    }

    async fn connect(
        &self,
        call: &CallContext,
        endpoint: &dyn Endpoint,
    ) -> Result<Arc<Connection>, TransportError> {
        let key = endpoint.format_connection_key();
        let open_future = async { self.open_connection(call, endpoint).await.map(Arc::new) };
        self.connections.get_or_try_insert(&key, open_future).await.map_err(|mut failure| {
            // A failed handshake has no side effects, so the tool call was not processed.
            if failure.delivery_status == DeliveryStatus::Unknown {
                failure.delivery_status = DeliveryStatus::Rejected;
            }
            failure
        })
    }

    /// Tries `initialize` first, because some older servers hang or exit on `server/discover`.
    async fn open_connection(
        &self,
        call: &CallContext,
        endpoint: &dyn Endpoint,
    ) -> Result<Connection, TransportError> {
        let max_bytes = self.limits.with_defaults(call.server.manifest.limits).max_read_bytes();
        let failure = match endpoint.connect(call, ClientLifecycleMode::Initialize, max_bytes).await
        {
            Err(failure) if failure.delivery_status != DeliveryStatus::Unknown => failure,
            result => return result,
        };
        let discover_mode =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let connection =
            endpoint.connect(call, discover_mode, max_bytes).await.map_err(|_| failure)?;
        // rmcp's HTTP transport uses the tool list to determine which arguments to send as headers.
        connection.list_tools(call, endpoint).await?;
        Ok(connection)
    }
}

impl Source for McpSource {
    fn derive_secrets(&self, server: &ServerState) -> Vec<String> {
        self.transport.derive_secrets(server)
    }

    fn get_inner_source(&self) -> Option<&dyn Source> {
        Some(&*self.transport)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        let connections = self.connections.take_values();
        Box::pin(async move {
            let close_futures = connections.iter().map(|connection| connection.close());
            futures_util::future::join_all(close_futures).await;
        })
    }
}
