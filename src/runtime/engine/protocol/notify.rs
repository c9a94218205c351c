//! Server notifications: progress, log messages, list changes and resource updates.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    ErrorData, LoggingLevel, LoggingMessageNotificationParam, ProgressNotificationParam,
    ProtocolVersion, ResourceUpdatedNotificationParam,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{Peer, RoleServer};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Session;
use crate::runtime::{
    CallContext, Caller, Change, Client, ReloadableServer, lock_mutex, return_to_event_loop,
};

pub const MAX_SUBSCRIPTIONS: usize = 1000;

/// One session's log level and subscriptions. Dropping it aborts their tasks.
#[derive(Default)]
pub struct NotificationState {
    log_level: Mutex<Option<LoggingLevel>>,
    subscriptions: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    list_change_task: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl NotificationState {
    pub fn set_level(&self, level: LoggingLevel) {
        *lock_mutex(&self.log_level) = Some(level);
    }

    pub fn remove_subscription(&self, uri: &str) {
        lock_mutex(&self.subscriptions).remove(uri);
    }
}

impl Client {
    /// Whether the client uses protocol version 2026-07-28 or later, in which the server sends no
    /// requests.
    pub fn is_stateless(&self) -> bool {
        self.request
            .protocol_version()
            .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
    }
}

impl CallContext {
    /// Reports progress if the client requested it. MCP requires `progress` to increase, so a
    /// non-increasing value is dropped.
    pub async fn report_progress(
        &self,
        progress: f64,
        total: Option<f64>,
        message: Option<String>,
    ) {
        #[derive(Default)]
        struct LastProgress(Mutex<Option<f64>>);

        let Some((client, token)) = self
            .client
            .as_ref()
            .and_then(|client| Some((client, client.request.meta.get_progress_token()?)))
        else {
            return;
        };
        {
            let reported_progress = self.get_or_init_state::<LastProgress>();
            let mut previous_value = lock_mutex(&reported_progress.0);
            if previous_value.is_some_and(|previous_value| progress <= previous_value) {
                return;
            }
            *previous_value = Some(progress);
        }
        let mut notification = ProgressNotificationParam::new(token, progress);
        (notification.total, notification.message) =
            (total, message.map(|message| self.redact_string(message)));
        return_to_event_loop().await;
        // Sending fails only if the client disconnected, which cancels the call.
        let _ = client.request.peer.notify_progress(notification).await;
    }

    /// Sends `message` to the client if `level` is at or above the client's log level.
    pub async fn send_log_notification(&self, level: LoggingLevel, message: String) {
        let Some(client) = &self.client else { return };
        let min_level = if client.is_stateless() {
            client.request.meta.log_level()
        } else {
            lock_mutex(&client.session.notifications.log_level).or(Some(LoggingLevel::Info))
        };
        if min_level.is_some_and(|min_level| level as u8 >= min_level as u8) {
            let notification =
                LoggingMessageNotificationParam::new(level, self.redact_string(message).into());
            return_to_event_loop().await;
            let _ = client.request.peer.notify_logging_message(notification).await;
        }
    }
}

impl Session {
    /// Sends list-changed notifications to a client whose protocol version is earlier than
    /// 2026-07-28.
    pub(super) fn forward_changes(&self, peer: Peer<RoleServer>) {
        if !self.reloadable_server.requires_session() {
            return;
        }
        let mut changes = ChangeReceiver::new(&self.reloadable_server, &[]);
        let forwarding_future = async move {
            while let Some(change) = changes.receive_change().await {
                let _ = match change {
                    Change::Tools => peer.notify_tool_list_changed().await,
                    Change::Prompts => peer.notify_prompt_list_changed().await,
                    Change::Resources => peer.notify_resource_list_changed().await,
                    Change::Resource(_) => continue,
                };
            }
        };
        *lock_mutex(&self.notifications.list_change_task) =
            Some(AbortOnDropHandle::new(tokio::spawn(forwarding_future)));
    }

    /// Handles `resources/subscribe`, for protocol versions before 2026-07-28.
    pub(super) fn subscribe_to_resource(
        &self,
        uri: String,
        context: &RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.create_call(context)
            .find_resource(&uri)
            .map_err(|error| ErrorData::resource_not_found(error.message, None))?;
        let mut subscriptions = lock_mutex(&self.notifications.subscriptions);
        if subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(ErrorData::invalid_request(
                format!("A session may have at most {MAX_SUBSCRIPTIONS} resource subscriptions."),
                None,
            ));
        }
        let (mut watcher, peer) =
            (ChangeWatcher::new(self, std::slice::from_ref(&uri), context), context.peer.clone());
        let forwarding_future = async move {
            while let Some(change) = watcher.receive_next_change().await {
                if let Change::Resource(uri) = change {
                    let _ = peer
                        .notify_resource_updated(ResourceUpdatedNotificationParam::new(uri))
                        .await;
                }
            }
        };
        subscriptions.insert(uri, AbortOnDropHandle::new(tokio::spawn(forwarding_future)));
        Ok(())
    }

    /// Serves `subscriptions/listen` until the client cancels it or the server stops. The sink
    /// drops unrequested notifications.
    pub(super) async fn stream_changes(&self, context: &SubscriptionContext) {
        let uris = context.accepted().resource_subscriptions.as_deref().unwrap_or_default();
        let mut watcher = ChangeWatcher::new(self, uris, context.request_context());
        let sink = context.sink();
        let forwarding_future = async {
            while let Some(change) = watcher.receive_next_change().await {
                let _ = match change {
                    Change::Tools => sink.notify_tool_list_changed().await,
                    Change::Prompts => sink.notify_prompt_list_changed().await,
                    Change::Resources => sink.notify_resource_list_changed().await,
                    Change::Resource(uri) => sink.notify_resource_updated(uri).await,
                };
            }
        };
        tokio::select! {
            () = forwarding_future => {}
            () = context.cancelled() => {}
            () = self.reloadable_server.drain_token.cancelled() => {}
        }
    }
}

/// Merges broadcast changes with the changes detected by polling subscribed resources that have
/// `watch`.
struct ChangeWatcher {
    broadcast_changes: ChangeReceiver,
    polled_changes: mpsc::Receiver<Change>,
    _pollers: Vec<AbortOnDropHandle<()>>,
}

impl ChangeWatcher {
    fn new(session: &Session, uris: &[String], context: &RequestContext<RoleServer>) -> Self {
        let (sender, polled_changes) = mpsc::channel(1);
        let (reloadable_server, call) = (&session.reloadable_server, session.create_call(context));
        let uris = Vec::from_iter(uris.iter().filter(|uri| !call.is_denied_uri(uri)).cloned());
        let spawn_poller = |uri: &String| {
            AbortOnDropHandle::new(tokio::spawn(poll_resource(
                reloadable_server.clone(),
                call.caller.clone(),
                uri.clone(),
                sender.clone(),
            )))
        };
        Self {
            broadcast_changes: ChangeReceiver::new(reloadable_server, &uris),
            polled_changes,
            _pollers: uris.iter().map(spawn_poller).collect(),
        }
    }

    async fn receive_next_change(&mut self) -> Option<Change> {
        tokio::select! {
            Some(change) = self.polled_changes.recv() => Some(change),
            change = self.broadcast_changes.receive_change() => change,
        }
    }
}

/// Polls a resource with the subscriber's credentials, since its contents may differ between
/// callers.
async fn poll_resource(
    reloadable_server: Arc<ReloadableServer>,
    caller: Arc<Caller>,
    uri: String,
    polled_changes: mpsc::Sender<Change>,
) {
    let mut previous_value = None;
    loop {
        let call = CallContext::new(reloadable_server.current_state()).with_caller(caller.clone());
        let Some(interval_ms) =
            call.find_resource(&uri).ok().and_then(|(resource, _)| resource.watch_ms)
        else {
            return;
        };
        call.exempt_from_rate_limits();
        let contents = call.read_resource(&uri).await.ok();
        if previous_value
            .replace(contents.clone())
            .is_some_and(|previous_value| previous_value != contents)
        {
            let _ = polled_changes.send(Change::Resource(uri.clone())).await;
        }
        tokio::time::sleep(Duration::from_millis(interval_ms.into())).await;
    }
}

/// Receives list changes, and updates of the resources in `uris`.
struct ChangeReceiver {
    receiver: Receiver<Change>,
    uris: Vec<String>,
    /// The changes to replay after a channel overflow, which may have dropped them.
    replay_queue: Vec<Change>,
}

impl ChangeReceiver {
    fn new(reloadable_server: &ReloadableServer, uris: &[String]) -> Self {
        Self {
            receiver: reloadable_server.subscribe_to_changes(),
            uris: uris.to_vec(),
            replay_queue: Vec::new(),
        }
    }

    async fn receive_change(&mut self) -> Option<Change> {
        while self.replay_queue.is_empty() {
            match self.receiver.recv().await {
                Ok(Change::Resource(uri)) if !self.uris.contains(&uri) => {}
                Ok(change) => return Some(change),
                Err(RecvError::Lagged(_)) => {
                    self.replay_queue = vec![Change::Tools, Change::Prompts, Change::Resources];
                    self.replay_queue.extend(self.uris.iter().cloned().map(Change::Resource));
                }
                Err(RecvError::Closed) => return None,
            }
        }
        self.replay_queue.pop()
    }
}
