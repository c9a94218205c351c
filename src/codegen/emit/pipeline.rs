//! Emits pipelines, and the failure rules, limits and schemas that several types contain.

use super::action::emit_action;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{FailureRule, Limits, Pipeline, Rate, Schema};

pub fn append_pipeline<'a>(chain: Expr<'a>, pipeline: &'a Pipeline) -> Expr<'a> {
    let Pipeline { action, returns, fail, select, text, errors, limits } = pipeline;
    chain
        .call_for_each("action", action.as_deref().map(emit_action))
        .call_for_each("returns", returns)
        .call_for_each("fail", fail.as_deref().map(emit_failure_rule))
        .call_for_each("select", select)
        .call_for_each("text", text)
        .call_for_each_pair("on_status", errors)
        .call_for_each("limits", emit_limits(limits))
}

pub fn emit_failure_rule(FailureRule { when, message }: &FailureRule) -> Expr<'_> {
    Expr::call("FailureRule::new", [when.into(), message.into()])
}

/// Emits `limits`, or returns `None` if no limit is set.
pub fn emit_limits(limits: &Limits) -> Option<Expr<'_>> {
    let Limits { timeout_ms, read_bytes, result_chars, rows, concurrency, rate } = limits;
    (*limits != Limits::default()).then(|| {
        Expr::call("Limits::new", [])
            .call_for_each("timeout_ms", *timeout_ms)
            .call_for_each("read_bytes", *read_bytes)
            .call_for_each("result_chars", *result_chars)
            .call_for_each("rows", *rows)
            .call_for_each("concurrency", *concurrency)
            .call_for_each("rate", rate.map(emit_rate))
    })
}

fn emit_rate(Rate { calls, period_ms }: Rate) -> Expr<'static> {
    Expr::call("Rate::new", [calls.into(), period_ms.into()])
}

/// Emits the `input` schema, or returns `None` if it is the empty default.
pub fn emit_input(input: &Schema) -> Option<Expr<'_>> {
    (*input != Schema::default()).then(|| emit_schema(input))
}

pub fn emit_schema(Schema { advertised, enforced, fills_defaults }: &Schema) -> Expr<'_> {
    let constructor = match (fills_defaults, enforced) {
        (true, None) => return advertised.into(),
        (true, Some(_)) => "Schema::new",
        (false, _) => "Schema::imported",
    };
    Expr::unary_call(constructor, advertised).call_for_each("enforced", enforced)
}
