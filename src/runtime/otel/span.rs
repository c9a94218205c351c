//! A call as an OTLP span, named by OpenTelemetry's conventions for MCP. It contains no arguments
//! or results.

use std::sync::OnceLock;

use serde_json::json;

use crate::runtime::{CallContext, Json, Manifest, log::CallRecord};

const KIND_SERVER: u8 = 2;
const STATUS_ERROR: u8 = 2;

/// The span of a sampled call.
#[derive(Default)]
pub struct ActiveSpan(OnceLock<Span>);

struct Span {
    trace_id: String,
    id: String,
    parent_id: Option<String>,
    start_time: jiff::Timestamp,
}

impl ActiveSpan {
    /// Makes the call's span the parent of its upstream requests.
    pub fn start_span(call: &mut CallContext) {
        let fields: Vec<&str> =
            call.trace.iter().take(1).flat_map(|(_, traceparent)| traceparent.split('-')).collect();
        let (trace_id, parent_id) = match fields[..] {
            [_, _, _, flags] if u8::from_str_radix(flags, 16).is_ok_and(|flags| flags & 1 == 0) => {
                return;
            }
            [_, trace_id, parent_id, _] => (trace_id.to_owned(), Some(parent_id.to_owned())),
            _ => (generate_id() + &generate_id(), None),
        };
        let span =
            Span { trace_id, id: generate_id(), parent_id, start_time: jiff::Timestamp::now() };
        let traceparent = ("traceparent", format!("00-{}-{}-01", span.trace_id, span.id));
        call.trace =
            std::iter::once(traceparent).chain(call.trace.iter().skip(1).cloned()).collect();
        call.get_or_init_state::<Self>().0.get_or_init(|| span);
    }

    /// Returns the finished span, as JSON.
    pub fn finish_span(call: &CallContext, record: &CallRecord<'_>) -> Option<String> {
        let active_span = call.get_or_init_state::<Self>();
        let span = active_span.0.get()?;
        let error_type =
            Some(record.outcome).filter(|outcome| !matches!(*outcome, "ok" | "input_required"));
        let get_name_for_method = |method: &str| (record.method == method).then_some(record.name);
        let attributes = build_attributes([
            ("mcp.method.name", Some(record.method)),
            ("gen_ai.tool.name", get_name_for_method("tools/call")),
            ("gen_ai.prompt.name", get_name_for_method("prompts/get")),
            ("enduser.id", call.caller.get_name()),
            ("error.type", error_type),
        ]);
        let start_nanos = span.start_time.as_nanosecond();
        let span = json!({
            "traceId": span.trace_id,
            "spanId": span.id,
            "parentSpanId": span.parent_id.as_deref().unwrap_or_default(),
            "name": format!("{} {}", record.method, record.name),
            "kind": KIND_SERVER,
            "startTimeUnixNano": start_nanos.to_string(),
            "endTimeUnixNano": (start_nanos + (record.duration_ms * 1e6) as i128).to_string(),
            "attributes": attributes,
            "status": {"code": error_type.map_or(0, |_| STATUS_ERROR)},
        });
        Some(span.to_string())
    }
}

/// Builds the body of one export request.
pub fn build_export_request(manifest: &Manifest, spans: &[String]) -> String {
    let service_attributes = build_attributes([
        ("service.name", Some(&*manifest.name)),
        ("service.version", Some(&manifest.version)),
    ]);
    let spans = format!(r#"{{"scope":{{"name":"mcpgen"}},"spans":[{}]}}"#, spans.join(","));
    format!(
        r#"{{"resourceSpans":[{{"resource":{{"attributes":{service_attributes}}},"scopeSpans":[{spans}]}}]}}"#
    )
}

fn build_attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Json {
    let build_attribute = |(key, value): (&str, Option<&str>)| {
        Some(json!({"key": key, "value": {"stringValue": value?}}))
    };
    pairs.into_iter().filter_map(build_attribute).collect()
}

/// Returns a random nonzero 64-bit id, because an all-zero id is invalid.
fn generate_id() -> String {
    format!("{:016x}", getrandom::u64().unwrap_or_default().max(1))
}
