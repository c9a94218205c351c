//! The state of one rendering, which is also the root object of the template.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use minijinja::{Error, State, Value, value::Object};

use super::{Scope, create_error};

/// The name of the context variable. It is not a valid identifier, so no template can read the
/// variable.
const CONTEXT_VARIABLE: &str = "$context";

#[derive(Debug)]
pub struct RenderContext {
    pub scope: Scope,
    /// The first failed operator and its source range. minijinja's comparisons cannot return
    /// errors.
    pub operator_error: OnceLock<(Error, Range<usize>)>,
}

impl RenderContext {
    pub fn new(scope: &Scope) -> Arc<Self> {
        Arc::new(Self { scope: scope.clone(), operator_error: OnceLock::new() })
    }

    pub fn from_state(state: &State<'_, '_>) -> Option<Arc<Self>> {
        state.lookup(CONTEXT_VARIABLE)?.downcast_object()
    }

    pub fn try_from_state(state: &State<'_, '_>) -> Result<Arc<Self>, Error> {
        Self::from_state(state)
            .ok_or_else(|| create_error("the template state has no render context"))
    }

    pub fn to_value(self: &Arc<Self>) -> Value {
        Value::from_dyn_object(self.clone())
    }

    /// Returns the source text of `float`, such as `19.90`, if all its occurrences in the scope use
    /// the same notation.
    pub fn find_notation(&self, float: f64) -> Option<Box<str>> {
        let mut notations = Vec::new();
        self.scope
            .iter_bindings()
            .for_each(|binding| binding.collect_notations(float, &mut notations));
        notations.dedup();
        notations.pop().filter(|_| notations.is_empty())?
    }
}

impl Object for RenderContext {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            CONTEXT_VARIABLE => Some(self.to_value()),
            name => self.scope.get_value(name),
        }
    }
}
