//! `serve.metrics`: call counts and latency at `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Mutex;

use http::{HeaderValue, header::CONTENT_TYPE};

use crate::runtime::transport::http_server::{
    AuthenticatedRequest, Body, Rejection, Response, Router, Transport, require_get_method,
};
use crate::runtime::{CallContext, Observer, lock_mutex, log::CallRecord, manifest::Protected};

/// The upper bounds of the latency histogram, in seconds.
const BUCKET_BOUNDS: [f64; 13] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// The scope that lets a caller read the metrics of the items that `allow` hides from that caller.
const METRICS_SCOPE: &str = "metrics";

/// The series by method and name. Every label value comes from the manifest or the runtime.
#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<(String, String), MetricSeries>>);

/// The series that one caller may read, by label text.
struct MetricsReport(BTreeMap<String, MetricSeries>);

#[derive(Default)]
struct MetricSeries {
    outcome_counts: BTreeMap<&'static str, u64>,
    /// Cumulative call counts, in the order of [`BUCKET_BOUNDS`].
    bucket_counts: [u64; BUCKET_BOUNDS.len()],
    total_seconds: f64,
}

impl MetricSeries {
    fn add_series(&mut self, other_series: &Self) {
        for (outcome, call_count) in &other_series.outcome_counts {
            *self.outcome_counts.entry(outcome).or_default() += call_count;
        }
        for (total_count, call_count) in
            self.bucket_counts.iter_mut().zip(other_series.bucket_counts)
        {
            *total_count += call_count;
        }
        self.total_seconds += other_series.total_seconds;
    }
}

impl Observer for Metrics {
    fn finish_call(&self, call: &CallContext, record: &CallRecord<'_>) {
        let CallRecord { method, name, outcome, .. } = *record;
        // A denial is recorded as `not_found`, so that a caller cannot discover hidden names
        // through the metrics.
        let is_denied = outcome == "refused" && record.reason.is_some();
        let outcome = if is_denied { "not_found" } else { outcome };
        // An unknown name becomes an empty label, so that callers cannot create new series.
        let name = if is_declared_name(call, method, name, is_denied) { name } else { "" };
        let (mut all_series, duration_seconds) = (lock_mutex(&self.0), record.duration_ms / 1000.0);
        let series = all_series.entry((method.to_owned(), name.to_owned())).or_default();
        *series.outcome_counts.entry(outcome).or_default() += 1;
        series.total_seconds += duration_seconds;
        for (call_count, bound) in series.bucket_counts.iter_mut().zip(BUCKET_BOUNDS) {
            *call_count += u64::from(duration_seconds <= bound);
        }
    }
}

impl Metrics {
    /// Builds the caller's report. The series of items hidden from the caller are merged into the
    /// series with an empty name.
    fn create_report(&self, call: &CallContext) -> MetricsReport {
        let has_scope =
            call.caller.scopes().into_iter().flatten().any(|scope| scope == METRICS_SCOPE);
        let mut report = BTreeMap::<_, MetricSeries>::new();
        for ((method, name), series) in &*lock_mutex(&self.0) {
            let name = if is_declared_name(call, method, name, !has_scope) { name } else { "" };
            report.entry(format_labels(method, name)).or_default().add_series(series);
        }
        MetricsReport(report)
    }
}

/// Whether the manifest declares `name` for `method` and, if `checks_allow_condition`, the caller
/// may access the item.
fn is_declared_name(
    call: &CallContext,
    method: &str,
    name: &str,
    checks_allow_condition: bool,
) -> bool {
    fn contains_name(items: &[impl Protected], name: &str, call: Option<&CallContext>) -> bool {
        items
            .iter()
            .any(|item| item.name() == name && call.is_none_or(|call| call.is_allowed(item)))
    }
    let (manifest, call) = (&call.server.manifest, checks_allow_condition.then_some(call));
    match method {
        "tools/call" => contains_name(&manifest.tools, name, call),
        "prompts/get" => contains_name(&manifest.prompts, name, call),
        _ => contains_name(&manifest.resources, name, call),
    }
}

fn format_labels(method: &str, name: &str) -> String {
    let label_name = match method {
        "tools/call" => "tool",
        "prompts/get" => "prompt",
        _ => "resource",
    };
    let name = name.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    format!(r#"method="{method}",{label_name}="{name}""#)
}

impl fmt::Display for MetricsReport {
    fn fmt(&self, output: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all_series = &self.0;
        write_header(output, "mcp_calls_total", "counter", "Completed calls.")?;
        for (labels, series) in all_series {
            for (outcome, call_count) in &series.outcome_counts {
                writeln!(
                    output,
                    r#"mcp_calls_total{{{labels},outcome="{outcome}"}} {call_count}"#
                )?;
            }
        }
        write_header(
            output,
            "mcp_call_errors_total",
            "counter",
            "The number of failed or rejected calls.",
        )?;
        for (labels, series) in all_series {
            let outcome_counts = series.outcome_counts.iter();
            let errors =
                outcome_counts.filter(|(outcome, _)| !matches!(**outcome, "ok" | "input_required"));
            let error_count: u64 = errors.map(|(_, call_count)| call_count).sum();
            writeln!(output, "mcp_call_errors_total{{{labels}}} {error_count}")?;
        }
        let name = "mcp_call_duration_seconds";
        write_header(output, name, "histogram", "The duration of calls, in seconds.")?;
        for (labels, series) in all_series {
            let call_count: u64 = series.outcome_counts.values().sum();
            for (bucket_count, bound) in series.bucket_counts.iter().zip(BUCKET_BOUNDS) {
                writeln!(output, r#"{name}_bucket{{{labels},le="{bound}"}} {bucket_count}"#)?;
            }
            writeln!(output, r#"{name}_bucket{{{labels},le="+Inf"}} {call_count}"#)?;
            writeln!(output, "{name}_sum{{{labels}}} {}", series.total_seconds)?;
            writeln!(output, "{name}_count{{{labels}}} {call_count}")?;
        }
        Ok(())
    }
}

fn write_header(
    output: &mut impl Write,
    name: &str,
    metric_type: &str,
    help_text: &str,
) -> fmt::Result {
    writeln!(output, "# HELP {name} {help_text}\n# TYPE {name} {metric_type}")
}

pub struct MetricsEndpoint;

impl Transport for MetricsEndpoint {
    fn matches_path(&self, path: &str) -> bool {
        path == "/metrics"
    }

    fn handle_request(
        &self,
        router: &Router,
        request: AuthenticatedRequest,
    ) -> Result<Response, Rejection> {
        require_get_method(&request.head.method)?;
        let server = router.reloadable_server.current_state();
        let call = CallContext::new(server.clone()).with_caller(request.caller);
        let text = server
            .find_observer::<Metrics>()
            .map_or_default(|metrics| metrics.create_report(&call).to_string());
        let mut response = Response::new(Body::Buffered(text.into()));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        Ok(response)
    }
}
