//! Exports a span for each call to an OpenTelemetry collector, as OTLP/HTTP with JSON.
//!
//! The OpenTelemetry crates are not used, because they would increase a server's build size.

mod span;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::span::ActiveSpan;
use crate::runtime::http::{HttpSource, Request};
use crate::runtime::log::{self, CallRecord};
use crate::runtime::manifest;
use crate::runtime::{BoxFuture, CallContext, CallError, Observer, ServerState, lock_mutex};

const BATCH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_BATCH_SIZE: usize = 512;
/// Spans above this limit are dropped, which bounds memory while the collector is unavailable.
const MAX_QUEUED_SPANS: usize = 16_384;
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Telemetry(Arc<Exporter>);

struct Exporter {
    collector: HttpSource,
    span_queue: Mutex<Option<SpanQueue>>,
    /// Locked during each span export.
    export_lock: tokio::sync::Mutex<()>,
}

struct SpanQueue {
    server: Arc<ServerState>,
    spans: Vec<String>,
    dropped_count: usize,
}

impl Telemetry {
    /// Creates the exporter. No spans are exported if a variable in the URL of `collector` is
    /// unset.
    pub fn new(collector: &manifest::HttpSource) -> Result<Self, CallError> {
        let collector = HttpSource::new(collector, |_| {
            Err(CallError::setup("`telemetry` supports `headers`, but not `auth`."))
        })?;
        let (span_queue, export_lock) = Default::default();
        Ok(Self(Arc::new(Exporter { collector, span_queue, export_lock })))
    }
}

impl Observer for Telemetry {
    fn begin_call(&self, call: &mut CallContext) {
        if call.interceptor().is_none()
            && self.0.collector.url.require_variables(&call.scope).is_ok()
        {
            ActiveSpan::start_span(call);
        }
    }

    fn finish_call(&self, call: &CallContext, record: &CallRecord<'_>) {
        let Some(span) = ActiveSpan::finish_span(call, record) else { return };
        let mut span_queue = lock_mutex(&self.0.span_queue);
        let span_queue = span_queue.get_or_insert_with(|| {
            let exporter = self.0.clone();
            tokio::spawn(async move {
                tokio::time::sleep(BATCH_INTERVAL).await;
                exporter.export_spans().await;
            });
            SpanQueue { server: call.server.clone(), spans: Vec::new(), dropped_count: 0 }
        });
        if span_queue.spans.len() < MAX_QUEUED_SPANS {
            span_queue.spans.push(span);
        } else {
            span_queue.dropped_count += 1;
        }
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if tokio::time::timeout(FLUSH_TIMEOUT, self.0.export_spans()).await.is_err() {
                log::write_event(
                    "warn",
                    &format!(
                        "the last spans were not exported: the export timed out after {FLUSH_TIMEOUT:?}"
                    ),
                );
            }
        })
    }
}

impl Exporter {
    async fn export_spans(&self) {
        let _guard = self.export_lock.lock().await;
        let Some(SpanQueue { server, spans, dropped_count }) = lock_mutex(&self.span_queue).take()
        else {
            return;
        };
        let call = CallContext::new(server);
        let log_export_failure = |span_count: usize, reason: &str| {
            log::write_event(
                "warn",
                &call.redact_string(format!("{span_count} spans were not exported: {reason}")),
            );
        };
        if dropped_count > 0 {
            log_export_failure(
                dropped_count,
                &format!("the export queue is at its limit of {MAX_QUEUED_SPANS} spans"),
            );
        }
        for (index, batch) in spans.chunks(MAX_BATCH_SIZE).enumerate() {
            let reason =
                match tokio::time::timeout(EXPORT_TIMEOUT, self.send_batch(&call, batch)).await {
                    Ok(Ok(())) => continue,
                    Ok(Err(CallError { status: Some(status), .. })) => {
                        format!("the collector returned HTTP {status}")
                    }
                    Ok(Err(error)) => error.message,
                    Err(_) => format!("the export timed out after {EXPORT_TIMEOUT:?}"),
                };
            return log_export_failure(spans.len() - index * MAX_BATCH_SIZE, &reason);
        }
    }

    async fn send_batch(&self, call: &CallContext, spans: &[String]) -> Result<(), CallError> {
        let mut request = Request::new("POST", "")?;
        if !self.collector.resolve_base_url(call, &request)?.path().ends_with("/v1/traces") {
            request.path = "/v1/traces".to_owned();
        }
        request.set_body(
            "application/json",
            span::build_export_request(&call.server.manifest, spans),
        )?;
        self.collector.send_request(call, request, &[]).await.map(drop)
    }
}
