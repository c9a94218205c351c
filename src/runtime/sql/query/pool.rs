//! The pool of connections to a database server.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::Query;
use crate::runtime::{
    ActionOutput, CallContext, CallError, Limits, ServerState, Template, lock_mutex,
};

/// The pool size unless the source sets `concurrency`. The default `max_connections` is 100 in
/// PostgreSQL and 151 in MySQL.
const DEFAULT_POOL_SIZE: u32 = 16;
/// The maximum idle time of a pooled connection. Firewalls silently drop idle connections, and a
/// query on a dropped connection would hang.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// One connection, which runs one query at a time.
pub trait PooledSession: Sized + Send {
    /// The server's address and credentials.
    type Endpoint: Sync;
    /// The data that the source renders for a query before it acquires a connection.
    type RenderedInput: Sync + ?Sized;
    type Failure: Into<CallError> + Send;

    fn open(
        endpoint: &Self::Endpoint,
        limits: Limits,
    ) -> impl Future<Output = Result<Self, CallError>> + Send;

    fn run_query(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        rendered_input: &Self::RenderedInput,
    ) -> impl Future<Output = Result<ActionOutput, Self::Failure>> + Send;

    /// Whether the connection was closed before the query had any effect.
    fn is_retryable(failure: &Self::Failure) -> bool;

    fn is_reusable(&self) -> bool;

    /// Returns whether the session can run a query with `_limits`.
    fn supports_limits(&self, _limits: Limits) -> bool {
        true
    }
}

pub struct Pool<S: PooledSession> {
    endpoint: S::Endpoint,
    permits: Semaphore,
    /// The idle sessions, each with its release time.
    idle_sessions: Mutex<Vec<(S, Instant)>>,
}

impl<S: PooledSession> Pool<S> {
    pub fn new(endpoint: S::Endpoint, source_limits: Limits) -> Self {
        let pool_size = source_limits.concurrency.unwrap_or(DEFAULT_POOL_SIZE);
        Self {
            endpoint,
            permits: Semaphore::new(pool_size as usize),
            idle_sessions: Mutex::default(),
        }
    }

    /// Runs `query` on an idle connection, or on a new connection if no idle connection is usable.
    pub async fn run_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
        rendered_input: &S::RenderedInput,
    ) -> Result<ActionOutput, CallError> {
        let _permit = self.permits.acquire().await;
        if let Some(mut session) = self.take_idle_session(call.limits) {
            let result = session.run_query(call, query, rendered_input).await;
            self.release_session(session);
            match result {
                // The server has probably restarted, so the other idle connections are discarded as
                // stale.
                Err(failure) if S::is_retryable(&failure) => {
                    lock_mutex(&self.idle_sessions).clear()
                }
                result => return result.map_err(Into::into),
            }
        }
        let mut session = self.open_session(call.limits).await?;
        let result = session.run_query(call, query, rendered_input).await;
        self.release_session(session);
        result.map_err(Into::into)
    }

    pub async fn open_session(&self, limits: Limits) -> Result<S, CallError> {
        // Boxed, so that the handshake's state does not enlarge every call's future.
        Box::pin(S::open(&self.endpoint, limits)).await
    }

    pub fn take_idle_session(&self, limits: Limits) -> Option<S> {
        let mut sessions = lock_mutex(&self.idle_sessions);
        sessions.retain(|(session, released_at)| {
            released_at.elapsed() < IDLE_TIMEOUT && session.supports_limits(limits)
        });
        sessions.pop().map(|(session, _)| session)
    }

    /// Returns `session` to the pool, or closes it if it is not reusable.
    pub fn release_session(&self, session: S) {
        if session.is_reusable() {
            lock_mutex(&self.idle_sessions).push((session, Instant::now()));
        }
    }
}

/// Renders and parses `url`, which is the value of a source's `key`.
pub fn parse_database_url<T>(
    url: &Template,
    key: &str,
    server: &ServerState,
    parse_url: fn(&str) -> Result<T, String>,
) -> Result<T, CallError> {
    parse_url(&url.render_setting(server)?).map_err(|reason| {
        let setting_name =
            url.iter_env_variables().next().map_or(format!("the source's `{key}`"), str::to_owned);
        CallError::setup(format!(
            "The database URL {reason}. Ask the user to correct {setting_name}."
        ))
    })
}
