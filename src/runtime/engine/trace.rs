//! Reports a call's steps and effects to `call --trace` and `call --record`.

use crate::runtime::{ActionOutput, CallContext, CallError, Effect};

/// Observes effects that are not intercepted. All arguments of its methods are unredacted.
pub trait Tracer: Send + Sync {
    /// Returns the index that identifies the effect in [`Self::finish_effect`].
    fn begin_effect(&self, call: &CallContext, effect: Effect) -> usize;

    fn finish_effect(
        &self,
        call: &CallContext,
        index: usize,
        result: Result<&ActionOutput, &CallError>,
    );

    fn report_event(&self, call: &CallContext, summary: &str, output: Option<&ActionOutput>);
}

/// An effect that is in progress in a traced call.
pub struct EffectSpan<'a> {
    call: &'a CallContext,
    tracer: &'a dyn Tracer,
    index: usize,
}

impl EffectSpan<'_> {
    /// Ends the span. `result` must be the output that a mock of this effect would return, or an
    /// error with that output as its response.
    pub fn finish_span(self, result: Result<&ActionOutput, &CallError>) {
        self.tracer.finish_effect(self.call, self.index, result);
    }
}

impl CallContext {
    /// Runs `future`, or calls the interceptor instead. Calls `create_effect` only for an
    /// interceptor or a tracer.
    pub async fn perform_effect(
        &self,
        create_effect: impl FnOnce() -> Effect,
        future: impl Future<Output = Result<ActionOutput, CallError>>,
    ) -> Result<ActionOutput, CallError> {
        if let Some(interceptor) = self.interceptor() {
            return interceptor.intercept_effect(&create_effect());
        }
        let span = self.begin_effect(create_effect);
        let result = future.await;
        if let Some(span) = span {
            span.finish_span(result.as_ref());
        }
        result
    }

    /// Starts a span for an action that cannot use [`Self::perform_effect`]. Returns `None` unless
    /// the call is traced.
    pub fn begin_effect(&self, create_effect: impl FnOnce() -> Effect) -> Option<EffectSpan<'_>> {
        let tracer = self.tracer.as_deref()?;
        Some(EffectSpan { call: self, tracer, index: tracer.begin_effect(self, create_effect()) })
    }

    /// Reports a step, a retry or a redirect, if the call is traced.
    pub fn trace_event(
        &self,
        format_summary: impl FnOnce() -> String,
        output: Option<&ActionOutput>,
    ) {
        if let Some(tracer) = &self.tracer {
            tracer.report_event(self, &format_summary(), output);
        }
    }
}
