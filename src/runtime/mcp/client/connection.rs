//! One session with an MCP server, which forwards progress and cancellation notifications.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig,
    ErrorCode, ErrorData, Implementation, PingRequest, ProgressNotificationParam, ProtocolVersion,
    ServerResult, Tool,
};
use rmcp::service::{
    ClientInitializeError, NotificationContext, PeerRequestOptions, RequestHandle, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::IntoTransport;
use rmcp::{ClientHandler, ClientLifecycleMode, Peer, RoleClient, ServiceError};
use tokio::sync::broadcast;

use super::{DeliveryStatus, Endpoint, ServerProcess, TransportError};
use crate::runtime::{CallContext, lock_mutex};

const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// The capacity of the progress channel. A lagging receiver skips the oldest notifications.
const PROGRESS_CHANNEL_CAPACITY: usize = 256;

pub struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<RunningService<RoleClient, ProgressHandler>>>,
    progress_sender: broadcast::Sender<ProgressNotificationParam>,
    process: Option<Box<dyn ServerProcess>>,
    has_failed: AtomicBool,
}

struct ProgressHandler {
    config: ClientConfig,
    progress_sender: broadcast::Sender<ProgressNotificationParam>,
}

impl ClientHandler for ProgressHandler {
    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }

    async fn on_progress(
        &self,
        notification: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        // `send` fails only if no call is subscribed.
        let _ = self.progress_sender.send(notification);
    }
}

impl Connection {
    /// Performs the handshake. No capabilities are declared, so the server can send no requests.
    pub async fn open<E: std::error::Error + Send + Sync + 'static, A>(
        call: &CallContext,
        endpoint: &dyn Endpoint,
        transport: impl IntoTransport<RoleClient, E, A>,
        lifecycle: ClientLifecycleMode,
        process: Option<Box<dyn ServerProcess>>,
    ) -> Result<Self, TransportError> {
        let manifest = &call.server.manifest;
        let implementation = Implementation::new(&*manifest.name, &*manifest.version);
        let mut config = ClientConfig::new(ClientCapabilities::default(), implementation);
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let progress_sender = broadcast::Sender::new(PROGRESS_CHANNEL_CAPACITY);
        let handler = ProgressHandler { config, progress_sender: progress_sender.clone() };
        let error = match serve_client_with_lifecycle(handler, transport, lifecycle).await {
            Ok(service) => {
                let (peer, service) = (service.peer().clone(), Mutex::new(Some(service)));
                return Ok(Self {
                    peer,
                    service,
                    progress_sender,
                    process,
                    has_failed: false.into(),
                });
            }
            Err(error) => error,
        };
        Err(match (error, process) {
            (ClientInitializeError::JsonRpcError(error), _) => TransportError {
                delivery_status: DeliveryStatus::Rejected,
                ..describe_protocol_error(&error)
            },
            (ClientInitializeError::TransportError { error, .. }, None) => {
                endpoint.classify_send_error(&error)
            }
            (error, process) => {
                let summary = format!("The handshake with the MCP server failed: {error}.");
                describe_disconnection(summary, process.as_deref(), call).await
            }
        })
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.has_failed.load(Ordering::Relaxed) && !self.peer.is_transport_closed()
    }

    pub(super) async fn list_tools(
        &self,
        call: &CallContext,
        endpoint: &dyn Endpoint,
    ) -> Result<Vec<Tool>, TransportError> {
        match self.peer.list_all_tools().await {
            Ok(tools) => Ok(tools),
            Err(error) => Err(self.classify_error(error, endpoint, call).await),
        }
    }

    pub(super) async fn call_tool(
        &self,
        call: &CallContext,
        endpoint: &dyn Endpoint,
        request: CallToolRequestParams,
    ) -> Result<CallToolResult, TransportError> {
        let mut progress_receiver = self.progress_sender.subscribe();
        let tool_name = request.name.clone();
        let request = CallToolRequest::new(request).into();
        let request_handle =
            self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let request_handle = request_handle.await.map_err(|error| {
            TransportError::new(
                DeliveryStatus::Retryable,
                format!("Cannot send the call of `{tool_name}` to the MCP server: {error}."),
            )
        })?;
        let mut pending_request = PendingRequest(Some(request_handle));
        let response = loop {
            let Some(request_handle) = &mut pending_request.0 else {
                unreachable!("the request handle is taken only after the loop")
            };
            tokio::select! {
                biased;
                Ok(notification) = progress_receiver.recv() => {
                    let ProgressNotificationParam { progress, total, message, .. } = notification;
                    if notification.progress_token == request_handle.progress_token {
                        call.report_progress(progress, total, message).await;
                    }
                }
                response = &mut request_handle.rx => break response,
            }
        };
        pending_request.0 = None;
        match response.unwrap_or(Err(ServiceError::TransportClosed)) {
            Ok(ServerResult::CallToolResult(result)) => Ok(result),
            Ok(ServerResult::EmptyResult(_)) => Ok(CallToolResult::default()),
            Ok(ServerResult::InputRequiredResult(_)) => Err(TransportError::new(
                DeliveryStatus::Unknown,
                format!(
                    "The MCP server's tool `{tool_name}` requires input from the user, which this server does not forward."
                ),
            )),
            Ok(_) => Err(TransportError::new(
                DeliveryStatus::Unknown,
                format!("The MCP server's response for `{tool_name}` is not a valid tool result."),
            )),
            Err(error) => Err(self.classify_error(error, endpoint, call).await),
        }
    }

    async fn classify_error(
        &self,
        error: ServiceError,
        endpoint: &dyn Endpoint,
        call: &CallContext,
    ) -> TransportError {
        match error {
            ServiceError::McpError(error) if self.is_session_rejected(&error).await => {
                self.has_failed.store(true, Ordering::Relaxed);
                TransportError {
                    delivery_status: DeliveryStatus::Retryable,
                    ..describe_protocol_error(&error)
                }
            }
            ServiceError::McpError(error) => describe_protocol_error(&error),
            ServiceError::TransportSend(error) => {
                let transport_error = endpoint.classify_send_error(&error);
                self.has_failed.fetch_or(
                    transport_error.delivery_status != DeliveryStatus::Rejected,
                    Ordering::Relaxed,
                );
                transport_error
            }
            ServiceError::TransportClosed => {
                self.has_failed.store(true, Ordering::Relaxed);
                let summary =
                    "The connection to the MCP server closed before a response was received.";
                describe_disconnection(summary.to_owned(), self.process.as_deref(), call).await
            }
            ServiceError::ResponseTooLarge { max_line_length } => {
                TransportError::from_size_limit(max_line_length)
            }
            error => TransportError::new(
                DeliveryStatus::Unknown,
                format!("The request to the MCP server failed: {error}."),
            ),
        }
    }

    /// Many HTTP servers respond to an unknown session with a JSON-RPC error, not 404. If a ping
    /// returns the same `error`, the server rejected the session without processing the tool call.
    async fn is_session_rejected(&self, error: &ErrorData) -> bool {
        let unrelated_error_codes = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INTERNAL_ERROR];
        if self.process.is_some() || unrelated_error_codes.contains(&error.code) {
            return false;
        }
        let response = self.peer.send_request(PingRequest::default().into()).await;
        matches!(response, Err(ServiceError::McpError(ping_error)) if ping_error == *error)
    }

    /// Ends the session, which closes the stdin of any child process, and then stops that process.
    pub(super) async fn close(&self) {
        let service = lock_mutex(&self.service).take();
        if let Some(mut service) = service {
            // The process is exiting, so a failure is ignored.
            let _ = service.close_with_timeout(CLOSE_TIMEOUT).await;
        }
        if let Some(process) = &self.process {
            process.stop_process().await;
        }
    }
}

/// Sends `notifications/cancelled` on drop, unless the request handle was removed.
struct PendingRequest(Option<RequestHandle<RoleClient>>);

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if let (Some(request_handle), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(request_handle.cancel(None));
        }
    }
}

async fn describe_disconnection(
    mut message: String,
    process: Option<&dyn ServerProcess>,
    call: &CallContext,
) -> TransportError {
    if let Some(process) = process {
        message += &format!(" {}", process.describe_exit(call).await);
    }
    TransportError::new(DeliveryStatus::Unknown, message)
}

fn describe_protocol_error(error: &ErrorData) -> TransportError {
    let rejection_codes = [
        ErrorCode::PARSE_ERROR,
        ErrorCode::INVALID_REQUEST,
        ErrorCode::METHOD_NOT_FOUND,
        ErrorCode::INVALID_PARAMS,
    ];
    let is_rejected = rejection_codes.contains(&error.code);
    let error_details =
        error.data.as_ref().map_or_default(|error_details| format!("\n{error_details}"));
    TransportError::new(
        if is_rejected { DeliveryStatus::Rejected } else { DeliveryStatus::Unknown },
        format!("The MCP server returned error {}: {}{error_details}", error.code.0, error.message),
    )
}
