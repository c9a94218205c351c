//! Wraps every call with trace context, cancellation and logging.

use std::sync::Arc;
use std::time::Instant;

use rmcp::model::{InputResponses, RequestMetaObject};
use rmcp::{RoleServer, service::RequestContext};

use super::Session;
use crate::runtime::engine::offload::run_offloadable;
use crate::runtime::log::{self, CallRecord, RequestOrigin};
use crate::runtime::{
    BoxFuture, CallContext, CallError, CallErrorKind, Caller, Client, Json, JsonObject,
};

/// The fields that `tools/call`, `resources/read` and `prompts/get` have in common.
pub struct RequestInfo<'a> {
    pub method: &'static str,
    pub name: &'a str,
    pub input_responses: Option<InputResponses>,
    pub request_state: Option<String>,
}

pub struct ObservedCall {
    pub call: CallContext,
    method: &'static str,
    start_time: Instant,
    arguments: Option<Json>,
}

impl ObservedCall {
    pub fn start(
        session: &Session,
        request: RequestInfo<'_>,
        arguments: Option<&JsonObject>,
        context: RequestContext<RoleServer>,
    ) -> Self {
        let mut call = session.create_call(&context);
        call.trace = extract_trace_context(&context.meta, &call.caller).into();
        call.client = Some(Arc::new(Client {
            session: session.clone(),
            request: context,
            subject: format!("{} {}", request.method, request.name),
            arguments: arguments.filter(|_| session.reloadable_server.requires_session()).cloned(),
            input_responses: request.input_responses,
            request_state: request.request_state,
        }));
        for observer in &call.server.clone().observers {
            observer.begin_call(&mut call);
        }
        let arguments = arguments.filter(|_| log::includes_arguments()).cloned().map(Json::Object);
        Self { call, method: request.method, start_time: Instant::now(), arguments }
    }

    /// Runs `future` until it completes or the client cancels, and logs the outcome under `name`.
    pub async fn run_call<T: Send + 'static>(
        &self,
        name: &str,
        future: BoxFuture<'static, Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let call = &self.call;
        let cancellation_token =
            call.client.as_ref().map(|client| client.request.ct.clone()).unwrap_or_default();
        let result = cancellation_token.run_until_cancelled(run_offloadable(future)).await;
        let result = result.unwrap_or_else(|| {
            call.mark_pending_writes_unknown();
            Err(CallError::new(CallErrorKind::Halted, "The call was cancelled."))
        });
        let mut arguments = self.arguments.clone();
        if let Some(arguments) = &mut arguments {
            call.redact_json(arguments);
        }
        let error = result.as_ref().err();
        let record = CallRecord {
            method: self.method,
            name: log::truncate_field(name),
            caller: call.caller.get_name().unwrap_or("local"),
            origin: RequestOrigin::new(call.caller.address, call.caller.get_forwarded_for()),
            duration_ms: self.start_time.elapsed().as_micros() as f64 / 1000.0,
            outcome: error.map_or("ok", CallError::get_outcome_label),
            reason: error.and_then(|error| describe_rejection(error, call)),
            status: error.and_then(|error| error.status),
            trace_id: call.trace.first().and_then(|(_, traceparent)| traceparent.split('-').nth(1)),
            arguments,
        };
        log::write_record(&record);
        call.server.observers.iter().for_each(|observer| observer.finish_call(call, &record));
        result
    }
}

/// Returns the reason to log for a `Denied` or `RateLimited` error. Other messages are not logged,
/// because they may contain arguments or upstream data.
fn describe_rejection(error: &CallError, call: &CallContext) -> Option<String> {
    match &error.kind {
        CallErrorKind::Denied(reason) => Some(call.redact_string(reason.clone())),
        CallErrorKind::RateLimited => error.message.lines().next().map(str::to_owned),
        _ => None,
    }
}

/// Returns a valid `traceparent`, then `tracestate`, from `_meta` or else the HTTP headers.
fn extract_trace_context(meta: &RequestMetaObject, caller: &Caller) -> Vec<(&'static str, String)> {
    let read_field = |name: &'static str| {
        Some((
            name,
            meta.get(name).and_then(Json::as_str).or_else(|| caller.get_header(name))?.to_owned(),
        ))
    };
    let is_valid_traceparent = |text: &str| {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'));
        is_hex && text.split('-').map(str::len).eq([2, 32, 16, 2])
    };
    let Some(traceparent) =
        read_field("traceparent").filter(|(_, traceparent)| is_valid_traceparent(traceparent))
    else {
        return Vec::new();
    };
    let tracestate = read_field("tracestate").filter(|(_, tracestate)| {
        tracestate.len() <= 512 && tracestate.bytes().all(|byte| matches!(byte, b' '..=b'~'))
    });
    std::iter::once(traceparent).chain(tracestate).collect()
}
