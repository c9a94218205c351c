//! Emits the `steps` action.

use super::pipeline::append_pipeline;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{OnError, Repeat, Step, Steps};

pub fn emit_steps(Steps { steps }: &Steps) -> Expr<'_> {
    Expr::call("Steps::new", []).call_for_each("step", steps.iter().map(emit_step))
}

fn emit_step(Step { name, when, each, repeat, on_error, read_only, pipeline }: &Step) -> Expr<'_> {
    let error_policy = match on_error {
        OnError::Stop => None,
        OnError::Continue => Some(Expr::path("OnError::Continue")),
        OnError::Value(value) => Some(Expr::unary_call("OnError::value", value)),
    };
    let chain = Expr::unary_call("Step::new", name)
        .call_for_each("when", when)
        .call_for_each("each", each)
        .call_for_each("read_only", *read_only);
    append_pipeline(chain, pipeline)
        .call_for_each("repeat", repeat.as_ref().map(emit_repeat))
        .call_for_each("on_error", error_policy)
}

fn emit_repeat(repeat: &Repeat) -> Expr<'_> {
    let Repeat { until, collects, max, interval_ms, fail_if_incomplete, select, text } = repeat;
    let constructor = if *collects { "Repeat::pages" } else { "Repeat::poll" };
    Expr::call(constructor, [until.into(), (*max).into()])
        .call_for_each("interval_ms", (*interval_ms > 0).then_some(*interval_ms))
        .call_if_true("fail_if_incomplete", *fail_if_incomplete)
        .call_for_each("select", select)
        .call_for_each("text", text)
}
