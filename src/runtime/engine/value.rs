//! The `value` action: returns JSON from the spec.

use super::offload::estimate_offload_threshold;
use crate::runtime::manifest;
use crate::runtime::{Action, ActionOutput, BoxFuture, CallContext, CallError, JsonTemplate};

pub struct ValueAction {
    value: JsonTemplate,
    offload_threshold: usize,
}

impl ValueAction {
    pub fn new(config: &manifest::Value) -> Self {
        let manifest::Value { value } = config;
        let value = JsonTemplate::from(value);
        Self { offload_threshold: estimate_offload_threshold(&value.source), value }
    }
}

impl Action for ValueAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            call.offload_at_threshold(self.offload_threshold, 0).await;
            call.evaluate_output(|scope| {
                Ok(self.value.evaluate_json(scope)?.unwrap_or_default().into())
            })
        })
    }
}
