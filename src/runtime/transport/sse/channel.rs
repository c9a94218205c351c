//! Adapts one session's POST requests and event stream to an rmcp transport.

use std::{collections::HashMap, io, sync::Arc};

use bytes::Bytes;
use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::{RoleServer, transport::Transport};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::runtime::protocol::{RawJsonSlot, get_cancelled_id, get_response_id};
use crate::runtime::transport::http_server::{Rejection, encode_event};

/// A POST returns 202 before its request is handled, so pending requests need their own limit.
const MAX_PENDING_REQUESTS: usize = 256;

/// A request holds its permit until its response is written to the stream.
type IncomingMessage = (ClientJsonRpcMessage, Option<OwnedSemaphorePermit>);

pub struct MessageSender {
    incoming_messages: mpsc::Sender<IncomingMessage>,
    semaphore: Arc<Semaphore>,
}

pub struct SseChannel {
    incoming_messages: mpsc::Receiver<IncomingMessage>,
    events: mpsc::Sender<Bytes>,
    pending_requests: HashMap<RequestId, (RawJsonSlot, Option<OwnedSemaphorePermit>)>,
    drain_token: CancellationToken,
}

pub fn create_channel(
    drain_token: CancellationToken,
) -> (MessageSender, SseChannel, mpsc::Receiver<Bytes>) {
    let (sender, incoming_messages) = mpsc::channel(2 * MAX_PENDING_REQUESTS);
    let (events, stream) = mpsc::channel(16);
    let message_sender = MessageSender {
        incoming_messages: sender,
        semaphore: Arc::new(Semaphore::new(MAX_PENDING_REQUESTS)),
    };
    (
        message_sender,
        SseChannel { incoming_messages, events, pending_requests: HashMap::new(), drain_token },
        stream,
    )
}

impl MessageSender {
    pub fn enqueue_message(&self, message: ClientJsonRpcMessage) -> Result<(), Rejection> {
        let create_busy_rejection = || {
            Rejection::busy(format!(
                "This session has reached the limit of {MAX_PENDING_REQUESTS} pending requests. Nothing was done; try again shortly."
            ))
        };
        let is_request = matches!(message, JsonRpcMessage::Request(_));
        let permit = is_request.then(|| self.semaphore.clone().try_acquire_owned()).transpose();
        self.incoming_messages
            .try_send((message, permit.map_err(|_| create_busy_rejection())?))
            .map_err(|error| match error {
                mpsc::error::TrySendError::Full(_) => create_busy_rejection(),
                mpsc::error::TrySendError::Closed(_) => Rejection::session_not_found(),
            })
    }
}

impl Transport<RoleServer> for SseChannel {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let id = get_response_id(&message);
        let (raw_json, permit) =
            id.and_then(|id| self.pending_requests.remove(id)).unwrap_or_default();
        let events = self.events.clone();
        async move {
            let send_result =
                events.send(encode_event("message", &raw_json.encode_message(&message)?)).await;
            drop(permit);
            send_result.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    /// rmcp drops this future and calls `receive` again after each `send`, which removes entries
    /// from `pending_requests`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let (mut message, permit) = tokio::select! {
            biased;
            received = self.incoming_messages.recv() => received?,
            () = self.drain_token.cancelled(), if self.pending_requests.is_empty() => return None,
        };
        if let JsonRpcMessage::Request(request) = &mut message {
            let raw_json = RawJsonSlot::default();
            request.request.extensions_mut().insert(raw_json.clone());
            self.pending_requests.insert(request.id.clone(), (raw_json, permit));
        } else if let Some(id) = get_cancelled_id(&message) {
            self.pending_requests.remove(id);
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
