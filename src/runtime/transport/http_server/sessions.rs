//! Sessions for clients with a protocol version before 2026-07-28, on a server that requires
//! sessions. rmcp runs a worker for each session. This module binds each session to its caller, and
//! limits the number of sessions and workers.

// Logging is deprecated in protocol version 2026-07-28, which has no sessions.
#![expect(deprecated)]

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::{HeaderMap, StatusCode};
use rmcp::model::{
    CancelledNotification, CancelledNotificationParam, JsonRpcMessage, LoggingLevel, RequestId,
    SetLevelRequest,
};
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::{
    SessionState, SessionStore, SessionStoreError,
};
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

use super::{AuthenticatedRequest, Rejection};
use crate::runtime::protocol::{Envelope, Session};
use crate::runtime::{BoxFuture, Caller, lock_mutex};

pub const MAX_SESSIONS: usize = 2048;
/// A worker uses about 100 KB, so idle sessions beyond this limit are suspended until their next
/// request.
const MAX_IDLE_WORKERS: usize = 128;
/// Limits idle sessions with subscriptions, which cannot be suspended. Such a session has no stream
/// to receive updates, so its client has probably exited.
const MAX_IDLE_SUBSCRIBERS: usize = 128;
/// Limits the `initialize` request size, because a session retains the request's parameters.
const MAX_INITIALIZE_BYTES: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct SessionPool {
    pub manager: Arc<LocalSessionManager>,
    pub registry: Arc<SessionRegistry>,
}

/// The open sessions. rmcp restores a suspended session from this registry.
#[derive(Default)]
pub struct SessionRegistry(Mutex<HashMap<SessionId, SessionEntry>>);

struct SessionEntry {
    owner: Option<String>,
    /// The [`SessionState`] as JSON text, which is several times smaller than the parsed value.
    state: Option<Box<str>>,
    log_level: Option<LoggingLevel>,
    last_used_at: Instant,
    /// The number of pending requests and open streams.
    request_count: usize,
    /// Whether the session has subscriptions, which run as worker tasks that suspension would drop.
    has_subscriptions: bool,
    is_suspended: bool,
}

impl Default for SessionEntry {
    fn default() -> Self {
        Self {
            owner: None,
            state: None,
            log_level: None,
            last_used_at: Instant::now(),
            request_count: 0,
            has_subscriptions: false,
            is_suspended: false,
        }
    }
}

impl SessionEntry {
    fn is_expired(&self) -> bool {
        self.request_count == 0 && self.last_used_at.elapsed() > IDLE_TIMEOUT
    }
}

/// Prevents the suspension of a session until a response or its stream has ended.
pub struct RequestGuard(Arc<SessionRegistry>, SessionId);

impl Drop for RequestGuard {
    fn drop(&mut self) {
        if let Some(entry) = lock_mutex(&self.0.0).get_mut(&self.1) {
            (entry.request_count, entry.last_used_at) = (entry.request_count - 1, Instant::now());
        }
    }
}

impl SessionPool {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        let config = &mut manager.session_config;
        config.keep_alive = Some(IDLE_TIMEOUT);
        // A disconnected stream cancels its call, so streams are not resumable.
        (config.sse_retry, config.completed_cache_ttl) = (None, Duration::ZERO);
        Self { manager: Arc::new(manager), registry: Arc::default() }
    }

    /// Marks the request's session as in use. Rejects a request for another caller's session.
    pub async fn begin_request(
        &self,
        request: &AuthenticatedRequest,
        method: Option<&str>,
    ) -> Result<Option<RequestGuard>, Rejection> {
        let Some(id) = get_session_id(&request.head.headers) else { return Ok(None) };
        let log_level = (method == Some("logging/setLevel"))
            .then(|| serde_json::from_slice::<SetLevelRequest>(&request.body).ok())
            .flatten()
            .map(|request| request.params.level);
        let is_suspended = {
            let mut entries = lock_mutex(&self.registry.0);
            let entry = entries.get_mut(id).filter(|entry| !entry.is_expired());
            let entry = entry.ok_or_else(Rejection::session_not_found)?;
            if entry.owner.as_deref() != request.caller.get_name() {
                return Err(Rejection::session_not_found().with_denial(&request.caller, None));
            }
            entry.request_count += 1;
            entry.has_subscriptions |= method == Some("resources/subscribe");
            entry.log_level = log_level.or(entry.log_level);
            entry.is_suspended
        };
        let guard = RequestGuard(self.registry.clone(), id.into());
        if is_suspended {
            self.wait_for_worker_exit(id).await;
            self.suspend_idle_sessions().await;
        }
        Ok(Some(guard))
    }

    /// Waits until the suspended worker of session `id` has exited. An exiting worker closes any
    /// worker with the same session ID, so a replacement must not start earlier.
    async fn wait_for_worker_exit(&self, id: &str) {
        loop {
            {
                let workers = self.manager.sessions.read().await;
                let mut entries = lock_mutex(&self.registry.0);
                let Some(entry) = entries.get_mut(id) else { return };
                entry.is_suspended &= workers.contains_key(id);
                if !entry.is_suspended {
                    return;
                }
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Registers the session that `response` creates, if any, and applies the limits.
    pub async fn register_session(&self, response: &HeaderMap, caller: &Caller) {
        let Some(id) = get_session_id(response) else { return };
        lock_mutex(&self.registry.0).entry(id.into()).or_default().owner =
            caller.get_name().map(str::to_owned);
        let is_idle_subscriber =
            |entry: &SessionEntry| entry.has_subscriptions && entry.request_count == 0;
        while let Some(evicted_id) = self
            .evict_session(MAX_IDLE_SUBSCRIBERS, is_idle_subscriber)
            .or_else(|| self.evict_session(MAX_SESSIONS, |_| true))
        {
            let _ = self.manager.close_session(&evicted_id).await;
        }
        self.suspend_idle_sessions().await;
    }

    /// Stops the least recently used idle workers above [`MAX_IDLE_WORKERS`].
    async fn suspend_idle_sessions(&self) {
        let workers = self.manager.sessions.read().await;
        let mut entries = lock_mutex(&self.registry.0);
        let is_idle = |entry: &SessionEntry| {
            entry.request_count == 0 && !entry.has_subscriptions && !entry.is_suspended
        };
        let mut idle_sessions =
            Vec::from_iter(entries.iter_mut().filter(|(_, entry)| is_idle(entry)));
        idle_sessions.sort_unstable_by_key(|(_, entry)| std::cmp::Reverse(entry.last_used_at));
        for (id, entry) in idle_sessions.into_iter().skip(MAX_IDLE_WORKERS) {
            entry.is_suspended = true;
            // `close` runs in a spawned task, so that a client disconnect cannot leave the worker
            // running.
            if let Some(worker) = workers.get(id).cloned() {
                tokio::spawn(async move { worker.close().await });
            }
        }
    }

    /// If more than `max_sessions` sessions match `is_counted`, evicts the least recently used
    /// session of the caller with the most sessions. Many clients never close their sessions, so
    /// rejecting new sessions would let one caller lock out all others.
    fn evict_session(
        &self,
        max_sessions: usize,
        is_counted: fn(&SessionEntry) -> bool,
    ) -> Option<SessionId> {
        let mut entries = lock_mutex(&self.registry.0);
        let candidates = entries.iter().filter(|(_, entry)| is_counted(entry));
        if candidates.clone().count() <= max_sessions {
            return None;
        }
        let mut session_counts = HashMap::new();
        candidates
            .clone()
            .for_each(|(_, entry)| *session_counts.entry(&entry.owner).or_insert(0_isize) += 1);
        let rank_entry = |entry: &SessionEntry| {
            (
                !entry.is_expired(),
                -session_counts[&entry.owner],
                entry.request_count > 0,
                entry.last_used_at,
            )
        };
        let id = candidates.min_by_key(|(_, entry)| rank_entry(entry))?.0.clone();
        entries.remove(&id);
        Some(id)
    }

    pub fn create_cancel_guard(
        &self,
        request: &AuthenticatedRequest,
        envelope: &Envelope<'_>,
    ) -> Option<CancelGuard> {
        let session = get_session_id(&request.head.headers)?.into();
        Some(CancelGuard(Some((self.manager.clone(), session, envelope.parse_id()?))))
    }
}

impl SessionRegistry {
    /// Restores the log level that the client of the resumed `session` set before suspension.
    pub fn restore_log_level(&self, id: &str, session: &Session) {
        if let Some(level) = lock_mutex(&self.0).get(id).and_then(|entry| entry.log_level) {
            session.set_log_level(level);
        }
    }
}

type StoreFuture<'a, T> = BoxFuture<'a, Result<T, SessionStoreError>>;

// These signatures match the expansion of `async_trait`.
impl SessionStore for SessionRegistry {
    fn load<'a: 'f, 'b: 'f, 'f>(&'a self, id: &'b str) -> StoreFuture<'f, Option<SessionState>> {
        Box::pin(async move {
            let state = lock_mutex(&self.0).get(id).and_then(|entry| entry.state.clone());
            Ok(state.map(|state| serde_json::from_str(&state)).transpose()?)
        })
    }

    fn store<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        id: &'b str,
        state: &'c SessionState,
    ) -> StoreFuture<'f, ()> {
        Box::pin(async move {
            let state = serde_json::to_string(state)?;
            lock_mutex(&self.0).entry(id.into()).or_default().state = Some(state.into());
            Ok(())
        })
    }

    fn delete<'a: 'f, 'b: 'f, 'f>(&'a self, id: &'b str) -> StoreFuture<'f, ()> {
        lock_mutex(&self.0).remove(id);
        Box::pin(async { Ok(()) })
    }
}

pub fn check_initialize_size(body: &[u8]) -> Result<(), Rejection> {
    if body.len() <= MAX_INITIALIZE_BYTES {
        return Ok(());
    }
    let message =
        format!("An `initialize` request exceeds the limit of {MAX_INITIALIZE_BYTES} bytes.");
    Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

pub fn get_session_id(headers: &HeaderMap) -> Option<&str> {
    Some(headers.get(HEADER_SESSION_ID)?.to_str().unwrap_or_default())
}

/// Cancels a session's request on drop, which happens when the client disconnects.
pub struct CancelGuard(Option<(Arc<LocalSessionManager>, SessionId, RequestId)>);

impl CancelGuard {
    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        let Some((manager, session, id)) = self.0.take() else { return };
        let notification =
            CancelledNotification::new(CancelledNotificationParam::new(Some(id), None));
        let notification = JsonRpcMessage::notification(notification.into());
        tokio::spawn(async move { manager.accept_message(&session, notification).await });
    }
}
