//! The traits that optional modules implement.

use std::{any::Any, time::Duration};

use crate::runtime::log::CallRecord;
use crate::runtime::{
    ActionOutput, BoxFuture, CallContext, CallError, Json, JsonObject, ServerState,
};
use crate::runtime::{ExceededRateLimit, RateLimit, manifest};

/// The operation that a tool, resource, prompt or step performs.
///
/// A timeout or cancellation drops the future, so an action releases its resources in `Drop`.
pub trait Action: Send + Sync {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>>;

    /// Returns the inputs for which a templated resource exists, for `resources/list`.
    fn list_inputs<'a>(
        &'a self,
        _call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Vec<JsonObject>, CallError>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Queries the source for the result's JSON Schema, without running the action. Returns `None`
    /// if the schema is unknown.
    fn describe_result<'a>(
        &'a self,
        _call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Option<Json>, CallError>> {
        Box::pin(async { Ok(None) })
    }
}

/// The connections to an external system, such as an API or a database.
///
/// A source connects on first use, never at start-up.
pub trait Source: Any + Send + Sync {
    /// Returns additional strings to redact, such as a URL's password.
    fn derive_secrets(&self, _server: &ServerState) -> Vec<String> {
        Vec::new()
    }

    /// Returns the underlying source, such as the HTTP source of an MCP server.
    fn get_inner_source(&self) -> Option<&dyn Source> {
        None
    }

    /// Runs once, before the process exits.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// Runs after input validation and before a tool's action.
pub trait Guard: Send + Sync {
    fn check_call<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<(), CallError>>;
}

/// Computes a message digest.
pub type DigestFunction = fn(&[u8]) -> Vec<u8>;

/// The regular expression engine of schemas and templates.
pub trait Matcher: Send + Sync {
    /// Returns whether `pattern` matches `text`. Fails with a `Setup` error if `pattern` does not
    /// compile, and an `Input` error if matching is aborted.
    fn is_match(&self, pattern: &str, text: &str) -> Result<bool, CallError>;

    /// Returns the text of `group`, a number or a name, in the first match.
    fn find_group(
        &self,
        pattern: &str,
        text: &str,
        group: &str,
    ) -> Result<Option<String>, CallError>;

    /// Replaces every match. `replacement` may refer to groups.
    fn replace_matches(
        &self,
        pattern: &str,
        text: &str,
        replacement: &str,
        max_bytes: usize,
    ) -> Result<String, CallError>;
}

/// Receives a notification when a call starts and finishes.
pub trait Observer: Any + Send + Sync {
    /// Runs before the call, and may replace its trace context.
    fn begin_call(&self, _call: &mut CallContext) {}

    fn finish_call(&self, call: &CallContext, record: &CallRecord<'_>);

    /// Runs once, before the process exits.
    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// Counts each caller's calls within one process.
pub trait RateLimiter: Send + Sync {
    /// Counts one call against all of `limits`, or against none if any limit is exceeded.
    fn acquire_rate_permits(
        &self,
        caller: &str,
        limits: &[RateLimit<'_>],
    ) -> Option<ExceededRateLimit>;
}

/// The state that replicas share. Each method fails while the store is unavailable.
pub trait Store: Send + Sync {
    /// Like [`RateLimiter::acquire_rate_permits`], but counts calls across replicas.
    fn acquire_rate_permits<'a>(
        &'a self,
        caller: &'a str,
        limits: &'a [RateLimit<'a>],
    ) -> BoxFuture<'a, Result<Option<ExceededRateLimit>, CallError>>;

    /// Records `nonce` for `ttl`. Returns false if `nonce` was already recorded.
    fn consume_nonce<'a>(
        &'a self,
        nonce: &'a str,
        ttl: Duration,
    ) -> BoxFuture<'a, Result<bool, CallError>>;
}

/// Creates the implementation of each manifest kind. Creation performs no I/O.
pub trait Factory: Send + Sync {
    fn create_action(
        &self,
        action: &manifest::Action,
        server: &ServerState,
    ) -> Result<Box<dyn Action>, CallError>;

    fn create_source(&self, source: &manifest::Source) -> Result<Box<dyn Source>, CallError>;

    fn create_confirmation(
        &self,
        message: &manifest::TemplateText,
    ) -> Result<Box<dyn Guard>, CallError>;

    fn create_matcher(&self) -> Result<Box<dyn Matcher>, CallError>;

    fn create_rate_limiter(&self) -> Result<Box<dyn RateLimiter>, CallError>;

    fn create_store(&self, url: &str, server_name: &str) -> Result<Box<dyn Store>, CallError>;

    fn create_metrics(&self) -> Result<Box<dyn Observer>, CallError>;

    fn get_sha256_function(&self) -> Result<DigestFunction, CallError>;

    fn create_telemetry(
        &self,
        collector: &manifest::HttpSource,
    ) -> Result<Box<dyn Observer>, CallError>;
}
