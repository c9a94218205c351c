//! Caches a fetched bearer token, so that calls share one token and one fetch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::{FutureExt, future::Shared};

use crate::runtime::http::Request;
use crate::runtime::{BoxFuture, CallContext, CallError, lock_mutex};

/// The fetch timeout, which is long enough for a token command to authenticate the user in a
/// browser.
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Token {
    value: String,
    expires_at: Option<Instant>,
    is_rejected: AtomicBool,
}

impl Token {
    /// Creates a token, or returns `None` if `value` is invalid. If `lifetime` is `None`, the token
    /// is used until the upstream rejects it.
    pub fn new(value: &str, lifetime: Option<Duration>) -> Option<Self> {
        let is_valid_token = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
        is_valid_token.then(|| Self {
            value: value.to_owned(),
            expires_at: lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime)),
            is_rejected: AtomicBool::new(false),
        })
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    /// Returns the time until the token expires, or `None` if the lifetime is unknown.
    pub fn get_remaining_lifetime(&self) -> Option<Duration> {
        Some(self.expires_at?.saturating_duration_since(Instant::now()))
    }

    /// Returns the token with its expiry capped at `max_expiry`.
    #[must_use]
    pub fn limit_expiry(self, max_expiry: Instant) -> Self {
        Self {
            expires_at: Some(
                self.expires_at.map_or(max_expiry, |current_expiry| current_expiry.min(max_expiry)),
            ),
            ..self
        }
    }

    fn is_valid(&self) -> bool {
        !self.is_rejected.load(Ordering::Relaxed)
            && self.expires_at.is_none_or(|expiry| Instant::now() < expiry)
    }
}

type TokenFetchFuture = Shared<BoxFuture<'static, Result<Arc<Token>, String>>>;

/// The latest fetch, pending or complete.
#[derive(Default)]
pub struct TokenCache(Mutex<Option<TokenFetchFuture>>);

impl TokenCache {
    /// Sets the bearer token of `request`, calling `fetch` if no valid token is cached.
    pub async fn authorize_request<F>(
        &self,
        call: &CallContext,
        request: &mut Request,
        fetch: impl FnOnce() -> Result<F, CallError>,
    ) -> Result<(), CallError>
    where
        F: Future<Output = Result<Token, String>> + Send + 'static,
    {
        if call.interceptor().is_some() {
            return fetch()
                .and_then(|_| request.set_header("authorization", "Bearer [fetched token]"));
        }
        // The error has no status, so that a tool's `errors` does not match it as an API response.
        let token = self.get_or_start_fetch(fetch)?.await.map_err(|reason| {
            CallError::upstream(format!("Cannot obtain an access token for the API. {reason}"))
        })?;
        call.register_secret(&token.value);
        request.set_header("authorization", &format!("Bearer {}", token.value))
    }

    fn get_or_start_fetch<F>(
        &self,
        fetch: impl FnOnce() -> Result<F, CallError>,
    ) -> Result<TokenFetchFuture, CallError>
    where
        F: Future<Output = Result<Token, String>> + Send + 'static,
    {
        let mut latest_fetch = lock_mutex(&self.0);
        if let Some(usable_fetch) = latest_fetch.as_ref().filter(|fetch| is_usable(fetch)) {
            return Ok(usable_fetch.clone());
        }
        let fetch = tokio::time::timeout(FETCH_TIMEOUT, fetch()?).map(|result| {
            result
                .map_err(|_| format!("The token fetch timed out after {FETCH_TIMEOUT:?}."))?
                .map(Arc::new)
        });
        let fetch = fetch.boxed().shared();
        // The task outlives a cancelled call: other calls wait for it, and a rotated refresh token
        // must not be lost.
        tokio::spawn(fetch.clone());
        Ok(latest_fetch.insert(fetch).clone())
    }

    /// Whether the latest fetch has failed, or its token is expired or rejected.
    pub fn is_stale(&self) -> bool {
        lock_mutex(&self.0).as_ref().is_some_and(|fetch| !is_usable(fetch))
    }

    /// Invalidates the cached token if `rejected_request` used it. Returns false if no fetch has
    /// started.
    pub fn expire_token(&self, rejected_request: &Request) -> bool {
        let latest_fetch = lock_mutex(&self.0);
        let authorization =
            rejected_request.headers.get("authorization").map(|header| header.as_bytes());
        if let Some(Ok(token)) = latest_fetch.as_ref().and_then(Shared::peek)
            && authorization.and_then(|header| header.strip_prefix(b"Bearer "))
                == Some(token.value.as_bytes())
        {
            token.is_rejected.store(true, Ordering::Relaxed);
        }
        latest_fetch.is_some()
    }
}

/// Whether `fetch` is pending, or has returned a token that is still valid.
fn is_usable(fetch: &TokenFetchFuture) -> bool {
    fetch.peek().is_none_or(|result| result.as_ref().is_ok_and(|token| token.is_valid()))
}
