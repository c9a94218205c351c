//! The variables that a template can read.

use std::sync::{Arc, Mutex, OnceLock};

use minijinja::Value;

use super::{Binding, GeneratedValues};
use crate::runtime::{DigestFunction, Env, Json, Manifest, Matcher};

/// A cheaply cloneable set of template variables. It excludes secrets unless created by
/// [`Scope::with_secrets`].
#[derive(Clone)]
pub struct Scope {
    globals: Arc<GlobalBindings>,
    includes_secrets: bool,
    variables: Vec<(&'static str, Binding)>,
}

struct GlobalBindings {
    env: Env,
    public_env: Value,
    full_env: Value,
    manifest: Value,
    backends: FilterBackends,
    generated_values: OnceLock<Mutex<GeneratedValues>>,
}

/// The filter implementations that optional modules provide. A field is `None` if the generated
/// crate does not use its filters.
pub struct FilterBackends {
    pub matcher: Option<Box<dyn Matcher>>,
    pub compute_sha256: Option<DigestFunction>,
}

impl Scope {
    pub fn new(manifest: &Manifest, env: Env, backends: FilterBackends) -> Self {
        let collect_env = |includes_secrets: bool| {
            let visible_variables =
                env.iter_values().filter(|(variable, _)| includes_secrets || !variable.secret);
            Value::from_pairs(visible_variables.filter_map(|(variable, value)| {
                Some((&*variable.name, Binding::from(variable.parse(value).ok()?).to_value()))
            }))
        };
        let description = manifest.description.as_deref().unwrap_or_default();
        let server_fields = [
            ("name", &*manifest.name),
            ("version", &*manifest.version),
            ("description", description),
        ];
        let globals = GlobalBindings {
            public_env: collect_env(false),
            full_env: collect_env(true),
            manifest: Value::from_pairs(server_fields),
            env,
            backends,
            generated_values: OnceLock::new(),
        };
        Self { globals: Arc::new(globals), includes_secrets: false, variables: Vec::new() }
    }

    pub fn env(&self) -> &Env {
        &self.globals.env
    }

    pub fn backends(&self) -> &FilterBackends {
        &self.globals.backends
    }

    /// Returns the `now()` and `uuid()` values, which are set only by tests and recordings.
    pub fn generated_values(&self) -> &OnceLock<Mutex<GeneratedValues>> {
        &self.globals.generated_values
    }

    /// Returns this scope with `name` bound to `binding`, replacing any earlier binding.
    #[must_use]
    pub fn with_binding(&self, name: &'static str, binding: impl Into<Binding>) -> Self {
        let mut scope = self.clone();
        scope.variables.retain(|(bound_name, _)| *bound_name != name);
        scope.variables.push((name, binding.into()));
        scope
    }

    /// Returns this scope with secret variables, for a source, a request or a command's
    /// environment.
    #[must_use]
    pub fn with_secrets(&self) -> Self {
        Self { includes_secrets: true, ..self.clone() }
    }

    /// Returns the validated arguments.
    pub fn get_input(&self) -> Option<&Json> {
        self.get("input")?.as_json()
    }

    pub fn get(&self, name: &str) -> Option<&Binding> {
        self.variables
            .iter()
            .find(|(bound_name, _)| *bound_name == name)
            .map(|(_, binding)| binding)
    }

    pub(super) fn iter_bindings(&self) -> impl Iterator<Item = &Binding> {
        self.variables.iter().map(|(_, binding)| binding)
    }

    pub(super) fn get_value(&self, name: &str) -> Option<Value> {
        Some(match name {
            "env" if self.includes_secrets => self.globals.full_env.clone(),
            "env" => self.globals.public_env.clone(),
            "server" => self.globals.manifest.clone(),
            name => self.get(name)?.to_value(),
        })
    }
}

/// Omits the variables' values, since some are secrets.
impl std::fmt::Debug for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Scope")
    }
}
