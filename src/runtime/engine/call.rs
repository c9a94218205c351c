//! The context of one call: its input, limits, caller and client connection.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::InputResponses;
use rmcp::{RoleServer, service::RequestContext};
use tokio::time::Instant;

use super::offload::leave_event_loop;
use super::protocol::Session;
use super::redact::{RedactionPolicy, Redactor, SplitBinding};
use super::trace::Tracer;
use crate::runtime::{
    ActionOutput, Binding, CallError, Caller, Json, JsonObject, Limits, Scope, ServerState, Source,
    Store, lock_mutex,
};

/// The per-call context. Cloning is cheap: a step runs on a copy with its own scope and limits.
#[derive(Clone)]
pub struct CallContext {
    pub server: Arc<ServerState>,
    /// Template variables with raw values, for conditions and requests.
    pub scope: Scope,
    /// The redacted template variables, for the client's result. `None` if no value contains a
    /// secret.
    pub(super) redacted_scope: Option<Scope>,
    pub limits: Limits,
    /// The deadline of the running action. It never exceeds the enclosing action's deadline.
    pub deadline: Option<Instant>,
    /// The sender of the request, set by [`Self::with_caller`].
    pub caller: Arc<Caller>,
    pub client: Option<Arc<Client>>,
    /// The W3C trace context to pass upstream, as header names and values.
    pub trace: Arc<[(&'static str, String)]>,
    /// Whether the caller has approved `confirm` in advance.
    pub is_confirmed: bool,
    /// Whether the running tool or step is declared read-only, so that its POST request or command
    /// does not count as a write.
    pub is_declared_read_only: bool,
    /// Whether internal tools are callable: true for a handler or the command line, not a client.
    pub can_call_internal_tools: bool,
    /// The tracer installed by `call --trace` and `call --record`.
    pub tracer: Option<Arc<dyn Tracer>>,
    shared_state: Arc<SharedCallState>,
}

#[derive(Default)]
struct SharedCallState {
    redactors: Mutex<Vec<Arc<Redactor>>>,
    extensions: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    /// The start and end time of each wait for the client.
    wait_intervals: Mutex<Vec<(Instant, Option<Instant>)>>,
    /// The total size of the actions' outputs so far.
    output_bytes: AtomicUsize,
}

/// The connected MCP client. `mcpgen call` and `mcpgen test` have none.
pub struct Client {
    pub session: Session,
    pub request: RequestContext<RoleServer>,
    /// The request's method and target, such as `tools/call NAME`.
    pub subject: String,
    /// The unvalidated arguments. Stored only if the server may send input requests.
    pub arguments: Option<JsonObject>,
    /// Responses to an earlier `input_required` result, and that result's `request_state`.
    pub input_responses: Option<InputResponses>,
    pub request_state: Option<String>,
}

/// An external side effect that an action is about to perform.
pub struct Effect {
    pub kind: EffectKind,
    /// The one-line summary that mocks match, such as `GET /deploys/staging?full=true`.
    pub summary: String,
    /// The full description, which a dry run prints.
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffectKind {
    Http,
    Sql,
    Command,
    Mcp,
    /// A Rust handler, whose own actions are separate effects.
    Handler,
}

/// Replaces external effects in dry runs and tests.
pub trait Interceptor: Send + Sync {
    fn intercept_effect(&self, effect: &Effect) -> Result<ActionOutput, CallError>;
}

impl CallContext {
    pub fn new(server: Arc<ServerState>) -> Self {
        Self {
            scope: server.scope.clone(),
            redacted_scope: None,
            limits: server.manifest.limits,
            server,
            deadline: None,
            caller: Arc::default(),
            client: None,
            trace: Arc::default(),
            is_confirmed: false,
            is_declared_read_only: false,
            can_call_internal_tools: false,
            tracer: None,
            shared_state: Arc::default(),
        }
    }

    /// Returns a copy of this context on behalf of `caller`, whose identity becomes the template
    /// variable `caller`.
    #[must_use]
    pub fn with_caller(mut self, caller: Arc<Caller>) -> Self {
        if let Some(identity) = &caller.identity {
            self.scope = self.scope.with_binding("caller", identity.binding().clone());
        }
        Self { caller, ..self }
    }

    /// Returns the validated arguments.
    pub fn input(&self) -> &JsonObject {
        static EMPTY_INPUT: std::sync::LazyLock<JsonObject> =
            std::sync::LazyLock::new(JsonObject::new);
        self.scope.get_input().and_then(Json::as_object).unwrap_or_else(|| &EMPTY_INPUT)
    }

    /// Returns a copy of this context with one more template variable, which must not be derived
    /// from a response.
    #[must_use]
    pub fn with_binding(&self, name: &'static str, binding: impl Into<Binding>) -> Self {
        self.with_split_binding(name, binding.into().into())
    }

    /// Returns a copy of this context with one more template variable, in its raw and redacted
    /// versions.
    #[must_use]
    pub fn with_split_binding(&self, name: &'static str, binding: SplitBinding) -> Self {
        let redacted_scope = (self.redacted_scope.is_some() || binding.redacted_binding.is_some())
            .then(|| {
                self.get_redacted_scope().with_binding(name, binding.get_redacted_binding().clone())
            });
        Self {
            scope: self.scope.with_binding(name, binding.raw_binding),
            redacted_scope,
            ..self.clone()
        }
    }

    /// Returns the raw and redacted values of the template variable `name`.
    pub fn get_split_binding(&self, name: &str) -> Option<SplitBinding> {
        let redacted_value =
            self.redacted_scope.as_ref().and_then(|scope| scope.get(name).cloned());
        Some(SplitBinding {
            raw_binding: self.scope.get(name)?.clone(),
            redacted_binding: redacted_value,
        })
    }

    pub(super) fn get_redacted_scope(&self) -> &Scope {
        self.redacted_scope.as_ref().unwrap_or(&self.scope)
    }

    pub fn get_source<S: Source>(&self, name: &str) -> Result<&S, CallError> {
        let mut source_layers = std::iter::successors(self.server.find_source(name), |source| {
            source.get_inner_source()
        });
        source_layers.find_map(|source| (source as &dyn Any).downcast_ref()).ok_or_else(|| {
            CallError::setup(format!(
                "Source `{name}` is not declared, or is not of the type that this action requires."
            ))
        })
    }

    /// Returns the store that replicas share, or `None` for a non-HTTP request.
    pub fn get_store(&self) -> Result<Option<&dyn Store>, CallError> {
        if self.caller.address.is_some() { self.server.get_store() } else { Ok(None) }
    }

    /// Returns the interceptor, which an action must call instead of performing its effect.
    pub fn interceptor(&self) -> Option<&dyn Interceptor> {
        self.server.interceptor.as_deref()
    }

    /// Registers an undeclared `secret`, such as a fetched token, for redaction from this call's
    /// result.
    pub fn register_secret(&self, secret: &str) {
        let (redactor, mut redactors) =
            (self.server.get_call_redactor(secret), lock_mutex(&self.shared_state.redactors));
        if !redactors.iter().any(|registered_redactor| Arc::ptr_eq(registered_redactor, &redactor))
        {
            redactors.push(redactor);
        }
    }

    /// Returns `text` with all secrets redacted, for an error or a log. Redact before truncating,
    /// or part of a secret could remain.
    pub fn redact_string(&self, mut text: String) -> String {
        self.redact_text(&mut text, RedactionPolicy::Diagnostic);
        text
    }

    /// Redacts `json` in place, like [`Self::redact_string`].
    pub fn redact_json(&self, json: &mut Json) {
        self.for_each_redactor(|redactor| {
            _ = redactor.redact_json(json, RedactionPolicy::Diagnostic)
        });
    }

    /// Redacts `text` in place, and returns whether it changed.
    pub(super) fn redact_text(&self, text: &mut String, policy: RedactionPolicy) -> bool {
        let mut is_changed = false;
        self.for_each_redactor(|redactor| is_changed |= redactor.redact_text(text, policy));
        is_changed
    }

    /// Returns whether `text` would be redacted under `RedactionPolicy::Result`, which matches a
    /// weak secret only in a credential context.
    pub fn contains_credential(&self, text: &str) -> bool {
        self.redact_text(&mut text.to_owned(), RedactionPolicy::Result)
    }

    pub fn contains_secret(&self, text: &str) -> bool {
        let mut is_found = false;
        self.for_each_redactor(|redactor| is_found |= redactor.contains_secret(text.as_bytes()));
        is_found
    }

    /// Awaits `future`, which waits for user input from the client. The wait does not count towards
    /// the timeout.
    pub async fn without_timeout<T>(&self, future: impl Future<Output = T>) -> T {
        struct WaitGuard<'a>(&'a SharedCallState, usize);
        impl Drop for WaitGuard<'_> {
            fn drop(&mut self) {
                lock_mutex(&self.0.wait_intervals)[self.1].1 = Some(Instant::now());
            }
        }
        let _guard = {
            let mut wait_intervals = lock_mutex(&self.shared_state.wait_intervals);
            wait_intervals.push((Instant::now(), None));
            WaitGuard(&self.shared_state, wait_intervals.len() - 1)
        };
        future.await
    }

    /// Offloads the call if its data size plus `added_bytes` is at least `threshold`.
    pub(super) async fn offload_at_threshold(&self, threshold: usize, added_bytes: usize) {
        let previous_bytes =
            self.shared_state.output_bytes.fetch_add(added_bytes, Ordering::Relaxed);
        if previous_bytes + added_bytes >= threshold {
            leave_event_loop().await;
        }
    }

    /// Returns the time that the call has waited for the client since `cutoff_time`.
    pub(super) fn get_wait_time_since(&self, cutoff_time: Instant) -> Duration {
        let wait_intervals = lock_mutex(&self.shared_state.wait_intervals);
        let recent_waits =
            wait_intervals.iter().filter(|(start_time, _)| *start_time >= cutoff_time);
        recent_waits
            .map(|(start_time, end_time)| end_time.unwrap_or_else(Instant::now) - *start_time)
            .sum()
    }

    /// Calls `visitor` on each redactor. The call's redactors precede the server's, so that
    /// `user:password` is matched before its password is replaced.
    pub(super) fn for_each_redactor(&self, mut visitor: impl FnMut(&Redactor)) {
        lock_mutex(&self.shared_state.redactors).iter().for_each(|redactor| visitor(redactor));
        visitor(self.server.get_redactor());
    }

    /// Returns the value of [`Self::get_or_init_state`], if it has been created.
    pub(super) fn find_state<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        lock_mutex(&self.shared_state.extensions)
            .iter()
            .find_map(|state| Arc::clone(state).downcast().ok())
    }

    /// Returns the call-scoped state of type `T`, created on first use.
    pub fn get_or_init_state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = lock_mutex(&self.shared_state.extensions);
        states.iter().find_map(|state| Arc::clone(state).downcast().ok()).unwrap_or_else(|| {
            let state = Arc::<T>::default();
            states.push(state.clone());
            state
        })
    }
}
