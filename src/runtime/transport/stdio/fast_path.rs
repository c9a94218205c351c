//! Runs `tools/call` and `tools/list` in a dedicated task. rmcp's serve loop would pass each
//! request through three tasks and a channel.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use rmcp::model::{ClientRequest, GetMeta, RequestId};
use rmcp::{Peer, RoleServer, service::RequestContext};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::output::{OutputQueue, ResponseDestination};
use crate::runtime::{lock_mutex, protocol::Session};

pub struct FastPath {
    session: Session,
    /// The client peer, set when the serve loop has started.
    pub peer: OnceLock<Peer<RoleServer>>,
    shutdown_token: CancellationToken,
    output: OutputQueue,
    running_requests: Mutex<HashMap<RequestId, CancellationToken>>,
    pub completion_notifier: Notify,
}

impl FastPath {
    pub fn new(
        session: Session,
        shutdown_token: CancellationToken,
        output: OutputQueue,
    ) -> Arc<Self> {
        let (peer, running_requests, completion_notifier) = Default::default();
        Arc::new(Self {
            session,
            peer,
            shutdown_token,
            output,
            running_requests,
            completion_notifier,
        })
    }

    /// Returns the client peer, or `None` if the server may send requests to the client, because
    /// rmcp associates such requests with its own handler task.
    pub fn get_peer(&self) -> Option<&Peer<RoleServer>> {
        self.peer.get().filter(|_| !self.session.reloadable_server.requires_session())
    }

    pub fn count_running_requests(&self) -> usize {
        lock_mutex(&self.running_requests).len()
    }

    pub fn is_running(&self, id: &RequestId) -> bool {
        lock_mutex(&self.running_requests).contains_key(id)
    }

    pub fn cancel_request(&self, id: &RequestId) {
        lock_mutex(&self.running_requests).remove(id).inspect(CancellationToken::cancel);
    }

    pub fn spawn_request(
        self: &Arc<Self>,
        mut request: ClientRequest,
        mut context: RequestContext<RoleServer>,
        destination: ResponseDestination,
    ) {
        let (id, token) = (context.id.clone(), self.shutdown_token.child_token());
        context.ct = token.clone();
        context.meta = std::mem::take(request.get_meta_mut());
        context.extensions.insert(destination.raw_json.clone());
        lock_mutex(&self.running_requests).insert(id.clone(), token.clone());
        let (fast_path, response) =
            (self.clone(), self.session.respond_to_request(request, context));
        tokio::spawn(async move {
            let response = response.await;
            // No response is sent for a request that the client cancelled, since its ID may have
            // been reused.
            let should_send_response =
                !token.is_cancelled() || fast_path.shutdown_token.is_cancelled();
            if should_send_response && lock_mutex(&fast_path.running_requests).remove(&id).is_some()
            {
                fast_path.output.write_message(&response, &destination);
                fast_path.completion_notifier.notify_one();
            }
        });
    }
}
