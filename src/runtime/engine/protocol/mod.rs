//! The MCP protocol layer, built on rmcp.

// Logging and sampling are deprecated since protocol version 2026-07-28, but earlier versions are
// also supported.
#![expect(deprecated)]

mod envelope;
mod handler;
pub mod listing;
mod notify;
mod observe;
mod raw_json;

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};

pub use envelope::Envelope;
pub use handler::Session;
pub use raw_json::RawJsonSlot;

/// Returns the request ID of a response or error message.
pub fn get_response_id(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    match message {
        JsonRpcMessage::Response(response) => Some(&response.id),
        JsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

/// Returns the request ID of a `notifications/cancelled` message.
pub fn get_cancelled_id(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    let JsonRpcMessage::Notification(notification) = message else { return None };
    match &notification.notification {
        ClientNotification::CancelledNotification(notification) => {
            notification.params.request_id.as_ref()
        }
        _ => None,
    }
}
