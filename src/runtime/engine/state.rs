//! The state of a running server: its manifest, environment and connections.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::access::AccessConditions;
use super::compiled::{CompiledPrompt, CompiledResource, CompiledTool, LazySlots};
use super::pipeline::FailureRule;
use super::template::FilterBackends;
use super::{concurrency::ConcurrencyLimiter, redact::Redactor};
use crate::runtime::{CallError, Factory, Limits, Observer, SchemaContext};
use crate::runtime::{
    Env, Interceptor, Manifest, Prompt, Resource, Scope, Source, Tool, lock_mutex,
};
use crate::runtime::{RateLimiter, Store, Template, get_or_try_init, manifest};

pub struct ServerState {
    /// The manifest is reference-counted, because `mcpgen test` creates a state for each test.
    pub manifest: Arc<Manifest>,
    /// The variables `env` and `server`, for templates rendered outside a call.
    pub scope: Scope,
    /// Whether every tool, resource and prompt that writes is hidden and rejected.
    pub is_read_only: bool,
    pub interceptor: Option<Box<dyn Interceptor>>,
    redactor: OnceLock<Redactor>,
    /// Cached redactors for per-call credentials. Building a redactor costs as much as the rest of
    /// a call.
    redactor_cache: Mutex<HashMap<String, Arc<Redactor>>>,
    pub(super) factory: Box<dyn Factory>,
    /// The source states, in the order of the manifest's sources.
    pub(super) sources: Vec<SourceState>,
    pub(super) observers: Vec<Box<dyn Observer>>,
    pub(super) conditions: AccessConditions,
    /// The rate limiter, or `None` if the manifest has no `limits.rate`.
    pub(super) rate_limiter: Option<Box<dyn RateLimiter>>,
    store: OnceLock<Option<Box<dyn Store>>>,
    pub(super) compiled_tools: LazySlots<CompiledTool>,
    pub(super) compiled_resources: LazySlots<CompiledResource>,
    pub(super) compiled_prompts: LazySlots<CompiledPrompt>,
}

pub(super) struct SourceState {
    pub source: Box<dyn Source>,
    pub limits: Limits,
    pub failure_rule: Option<FailureRule>,
    /// Each source has its own limiter, so that a stalled upstream blocks only its own calls.
    pub limiter: ConcurrencyLimiter,
}

impl ServerState {
    pub fn new(
        manifest: Arc<Manifest>,
        env: Env,
        factory: Box<dyn Factory>,
    ) -> Result<Self, CallError> {
        let sources = manifest.sources.iter().map(|(_, config)| {
            let limits = config.limits();
            Ok(SourceState {
                source: factory.create_source(config)?,
                limits,
                failure_rule: config.failure_rule().map(FailureRule::new),
                limiter: ConcurrencyLimiter::new(
                    limits.with_defaults(manifest.limits).max_concurrency(),
                ),
            })
        });
        let observers = manifest.telemetry.iter().map(|config| factory.create_telemetry(config));
        // A crate omits these filter modules only if its manifest does not use them.
        let backends = FilterBackends {
            matcher: factory.create_matcher().ok(),
            compute_sha256: factory.get_sha256_function().ok(),
        };
        let has_metrics = manifest.listener.as_ref().is_some_and(|listener| listener.metrics);
        let observers = observers.chain(has_metrics.then(|| factory.create_metrics()));
        let rate_limiter = manifest.has_rate_limits().then(|| factory.create_rate_limiter());
        Ok(Self {
            conditions: AccessConditions::new(&manifest),
            rate_limiter: rate_limiter.transpose()?,
            store: OnceLock::new(),
            scope: Scope::new(&manifest, env, backends),
            is_read_only: false,
            interceptor: None,
            redactor: OnceLock::new(),
            redactor_cache: Mutex::default(),
            sources: sources.collect::<Result<_, CallError>>()?,
            observers: observers.collect::<Result<_, _>>()?,
            compiled_tools: LazySlots::new(manifest.tools.len()),
            compiled_resources: LazySlots::new(manifest.resources.len()),
            compiled_prompts: LazySlots::new(manifest.prompts.len()),
            factory,
            manifest,
        })
    }

    /// Merges limits in order of precedence: the limits of `pipeline`, the source's limits, then
    /// the server's limits.
    pub fn resolve_limits(&self, pipeline: &manifest::Pipeline) -> Limits {
        let source =
            pipeline.action.as_ref().and_then(|action| self.manifest.find_source(action.source()?));
        pipeline
            .limits
            .with_defaults(source.map_or_default(manifest::Source::limits))
            .with_defaults(self.manifest.limits)
    }

    pub fn create_schema_context(&self) -> SchemaContext<'_> {
        SchemaContext {
            definitions: &self.manifest.definitions,
            matcher: self.scope.backends().matcher.as_deref(),
        }
    }

    pub(super) fn find_source_index(&self, name: &str) -> Option<usize> {
        self.manifest.sources.iter().position(|(source_name, _)| source_name == name)
    }

    pub fn env(&self) -> &Env {
        self.scope.env()
    }

    pub fn find_source(&self, name: &str) -> Option<&dyn Source> {
        Some(&*self.sources[self.find_source_index(name)?].source)
    }

    /// Returns the `serve.store` backend, unless it is absent or its optional variable is unset.
    pub fn get_store(&self) -> Result<Option<&dyn Store>, CallError> {
        let store = get_or_try_init(&self.store, || {
            let store_setting =
                self.manifest.listener.as_ref().and_then(|listener| listener.store.as_ref());
            let Some(store_setting) = store_setting else { return Ok(None) };
            let url = Template::from(store_setting).render_optional(&self.scope.with_secrets())?;
            url.map(|url| self.factory.create_store(&url, &self.manifest.name)).transpose()
        })?;
        Ok(store.as_deref())
    }

    pub fn find_observer<T: Observer>(&self) -> Option<&T> {
        self.observers.iter().find_map(|observer| (&**observer as &dyn Any).downcast_ref())
    }

    pub async fn close_sources(&self) {
        futures_util::future::join_all(
            self.sources.iter().map(|source_state| source_state.source.close()),
        )
        .await;
    }

    /// Returns the tools that clients may call, including unlisted tools.
    pub fn iter_tools(&self) -> impl Iterator<Item = &Tool> {
        self.manifest.client_tools().filter(|tool| !self.is_read_only || tool.is_read_only())
    }

    pub fn iter_resources(&self) -> impl Iterator<Item = &Resource> {
        self.manifest
            .resources
            .iter()
            .filter(|resource| !self.is_read_only || resource.pipeline.is_read_only())
    }

    pub fn iter_prompts(&self) -> impl Iterator<Item = &Prompt> {
        self.manifest.prompts.iter().filter(|prompt| !self.is_read_only || prompt.is_read_only())
    }

    pub(super) fn get_call_redactor(&self, secret: &str) -> Arc<Redactor> {
        const MAX_CACHED_REDACTORS: usize = 128;
        let mut cached_redactors = lock_mutex(&self.redactor_cache);
        if cached_redactors.len() >= MAX_CACHED_REDACTORS {
            cached_redactors.clear();
        }
        cached_redactors
            .entry(secret.to_owned())
            .or_insert_with(|| Arc::new(Redactor::new([secret])))
            .clone()
    }

    pub(super) fn get_redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| {
            let declared_secrets = self
                .env()
                .iter_values()
                .filter(|(variable, _)| variable.secret)
                .map(|(_, value)| value);
            let derived_secrets: Vec<String> =
                self.sources.iter().flat_map(|state| state.source.derive_secrets(self)).collect();
            Redactor::new(declared_secrets.chain(derived_secrets.iter().map(String::as_str)))
        })
    }
}

/// A change that clients are notified of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Tools,
    Prompts,
    Resources,
    Resource(String),
}

/// The current state. `serve --watch` replaces it; in-flight calls keep their original state.
pub struct ReloadableServer {
    /// This token is cancelled at shutdown. In-flight calls continue, and subscriptions end.
    pub drain_token: CancellationToken,
    server: Mutex<Arc<ServerState>>,
    change_sender: broadcast::Sender<Change>,
    is_reload_enabled: bool,
    requires_session: bool,
}

impl ReloadableServer {
    pub fn new(server: ServerState) -> Self {
        let requires_session = server.manifest.requires_session();
        Self {
            drain_token: CancellationToken::new(),
            server: Mutex::new(Arc::new(server)),
            change_sender: broadcast::channel(64).0,
            is_reload_enabled: false,
            requires_session,
        }
    }

    pub fn with_reload(server: ServerState) -> Self {
        Self { is_reload_enabled: true, requires_session: true, ..Self::new(server) }
    }

    pub fn current_state(&self) -> Arc<ServerState> {
        lock_mutex(&self.server).clone()
    }

    pub fn is_reload_enabled(&self) -> bool {
        self.is_reload_enabled
    }

    /// See [`Manifest::requires_session`]. Always true for a server that reloads.
    pub fn requires_session(&self) -> bool {
        self.requires_session
    }

    pub fn replace_state(&self, server: ServerState) {
        *lock_mutex(&self.server) = Arc::new(server);
        [Change::Tools, Change::Prompts, Change::Resources]
            .into_iter()
            .for_each(|change| self.broadcast_change(change));
    }

    pub fn broadcast_change(&self, change: Change) {
        // Sending fails only when there is no subscriber.
        let _ = self.change_sender.send(change);
    }

    pub fn subscribe_to_changes(&self) -> broadcast::Receiver<Change> {
        self.change_sender.subscribe()
    }

    /// Closes the sources, and flushes the observers and the log. A transport calls this method
    /// last.
    pub async fn shut_down(&self) {
        self.current_state().close_sources().await;
        for observer in &self.current_state().observers {
            observer.flush().await;
        }
        super::log::flush_log();
    }
}
