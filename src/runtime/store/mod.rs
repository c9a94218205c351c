//! `serve.store`: the state that replicas share, in Redis or Valkey.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisResult, Script};

use crate::runtime::{
    BoxFuture, CallError, CallErrorKind, ExceededRateLimit, RateLimit, Store, lock_mutex, log,
};

/// The timeout for connecting and for each command.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

static RATE_SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("rate.lua")));

pub struct RedisStore {
    client: Client,
    /// The key prefix, which contains the server's name as a Redis hash tag so that one script may
    /// access all of the server's keys.
    key_prefix: String,
    connection: Mutex<Option<ConnectionManager>>,
    is_available: AtomicBool,
}

impl RedisStore {
    pub fn new(url: &str, server_name: &str) -> Result<Self, CallError> {
        // The error does not quote `url`, which may contain a password.
        let client = Client::open(url.trim()).map_err(|error| {
            CallError::setup(format!(
                "`serve.store` is not a valid redis://, rediss:// or unix:// URL: {error}"
            ))
        })?;
        Ok(Self {
            client,
            key_prefix: format!("mcpgen:{{{server_name}}}"),
            connection: Mutex::default(),
            is_available: true.into(),
        })
    }

    /// Runs `request`, and logs each change of the store's availability.
    async fn execute_request<T, F: Future<Output = RedisResult<T>>>(
        &self,
        request: impl Fn(ConnectionManager) -> F,
    ) -> Result<T, CallError> {
        let mut result = self.attempt_request(&request).await;
        // Retries once, since an idle connection may have been closed. A duplicated command can
        // only cause additional rejections.
        if result.as_ref().is_err_and(|error| error.is_connection_dropped()) {
            result = self.attempt_request(&request).await;
        }
        let was_available = self.is_available.swap(result.is_ok(), Ordering::Relaxed);
        match (&result, was_available) {
            (Err(error), true) => {
                log::write_event("warn", &format!("`serve.store` is unavailable: {error}"));
            }
            (Ok(_), false) => log::write_event("info", "`serve.store` is available again"),
            (Ok(_), true) | (Err(_), false) => {}
        }
        result.map_err(|_| {
            let message = "The server's shared store is unavailable, so the action was not run. Try again shortly.";
            CallError::new(CallErrorKind::Busy, message)
        })
    }

    /// Sends `request` once. Any error discards the connection, which may be stalled or connected
    /// to a demoted primary.
    async fn attempt_request<T, F: Future<Output = RedisResult<T>>>(
        &self,
        request: &impl Fn(ConnectionManager) -> F,
    ) -> RedisResult<T> {
        request(self.get_connection()?).await.inspect_err(|_| *lock_mutex(&self.connection) = None)
    }

    fn get_connection(&self) -> RedisResult<ConnectionManager> {
        let mut cached_connection = lock_mutex(&self.connection);
        if let Some(connection) = &*cached_connection {
            return Ok(connection.clone());
        }
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(REQUEST_TIMEOUT))
            .set_response_timeout(Some(REQUEST_TIMEOUT));
        let connection = ConnectionManager::new_lazy_with_config(self.client.clone(), config)?;
        Ok(cached_connection.insert(connection).clone())
    }
}

impl Store for RedisStore {
    fn acquire_rate_permits<'a>(
        &'a self,
        caller: &'a str,
        limits: &'a [RateLimit<'a>],
    ) -> BoxFuture<'a, Result<Option<ExceededRateLimit>, CallError>> {
        Box::pin(async move {
            let mut invocation = RATE_SCRIPT.prepare_invoke();
            for RateLimit { kind, name, rate } in limits {
                let key = format!("{}:rate:{kind}:{name:?}:{rate}:{caller}", self.key_prefix);
                invocation.key(key).arg(rate.interval().as_micros().max(1)).arg(rate.calls);
            }
            let invocation = &invocation;
            let (limit_number, wait_micros): (usize, u64) = self
                .execute_request(|mut connection| async move {
                    invocation.invoke_async(&mut connection).await
                })
                .await?;
            let retry_after = Duration::from_micros(wait_micros);
            Ok(limit_number
                .checked_sub(1)
                .map(|limit_index| ExceededRateLimit { limit_index, retry_after }))
        })
    }

    fn consume_nonce<'a>(
        &'a self,
        nonce: &'a str,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, CallError>> {
        Box::pin(async move {
            let mut command = redis::cmd("SET");
            command.arg(format!("{}:nonce:{nonce}", self.key_prefix));
            let command = &*command.arg(1).arg("NX").arg("EX").arg(ttl.as_secs());
            let response: Option<String> = self
                .execute_request(|mut connection| async move {
                    command.query_async(&mut connection).await
                })
                .await?;
            Ok(response.is_some())
        })
    }
}
