//! One step: its `when`, `each` and `on_error`.

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::{ExecutionLog, Repeat};
use crate::runtime::ServerState;
use crate::runtime::manifest;
use crate::runtime::{
    ActionOutput, CallContext, CallError, CallErrorKind, CowStr, Json, JsonTemplate, ListBuilder,
    Pipeline, SplitBinding, Template, truncate_with_ellipsis,
};

/// The maximum number of `each` elements that run concurrently, so that one call cannot acquire all
/// of a source's concurrency permits.
const MAX_CONCURRENT_ELEMENTS: usize = 8;
const MAX_ELEMENT_LABEL_LENGTH: usize = 60;
const MAX_NOTICE_LENGTH: usize = 500;

pub struct Step {
    pub name: CowStr,
    when: Option<Template>,
    each: Option<JsonTemplate>,
    repeat: Option<Repeat>,
    on_error: OnError,
    read_only: Option<bool>,
    pipeline: Pipeline,
}

enum OnError {
    Stop,
    Continue,
    Value(JsonTemplate),
}

impl Step {
    pub fn new(config: &manifest::Step, server: &ServerState) -> Result<Self, CallError> {
        let manifest::Step { name, when, each, repeat, on_error, read_only, pipeline } = config;
        Ok(Self {
            name: name.clone(),
            when: when.as_ref().map(Template::from),
            each: each.as_ref().map(JsonTemplate::from),
            repeat: repeat.as_ref().map(Repeat::new),
            on_error: match on_error {
                manifest::OnError::Stop => OnError::Stop,
                manifest::OnError::Continue => OnError::Continue,
                manifest::OnError::Value(value) => OnError::Value(value.into()),
            },
            read_only: *read_only,
            pipeline: Pipeline::new(pipeline, server)?,
        })
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only.unwrap_or_else(|| self.pipeline.is_read_only())
    }

    pub(super) fn format_label(&self) -> String {
        if self.name.is_empty() {
            "the last step".to_owned()
        } else {
            format!("step `{}`", self.name)
        }
    }

    pub(super) async fn run_step(
        &self,
        call: &CallContext,
        execution_log: &ExecutionLog,
    ) -> Result<ActionOutput, CallError> {
        let add_context = |error| self.add_error_context(error, None);
        // A condition that reads `item` is evaluated for each element instead.
        let step_condition =
            self.when.as_ref().filter(|when| self.each.is_none() || !when.reads_variable("item"));
        if !evaluate_when_condition(step_condition, call).map_err(add_context)? {
            execution_log.record_skipped_step(&self.name);
            call.trace_event(
                || format!("{} is skipped: `when` is false", self.format_label()),
                None,
            );
            return Ok(Json::Null.into());
        }
        let Some(each_template) = &self.each else {
            return self.run_with_error_handling(call, execution_log, None).await;
        };
        let elements =
            self.evaluate_each_list(each_template, call, execution_log).map_err(add_context)?;
        let concurrency = if self.is_read_only() {
            self.pipeline.resolve_limits(call).max_concurrency().min(MAX_CONCURRENT_ELEMENTS)
        } else {
            1
        };
        let element_condition = self.when.as_ref().filter(|_| step_condition.is_none());
        let run_element = |(raw_element, redacted_element): (Json, Option<Json>)| async move {
            let label = create_excerpt(
                call,
                redacted_element.as_ref().unwrap_or(&raw_element),
                MAX_ELEMENT_LABEL_LENGTH,
            );
            let item = SplitBinding {
                raw_binding: raw_element.into(),
                redacted_binding: redacted_element.map(Into::into),
            };
            let call = call.with_split_binding("item", item);
            let is_included = evaluate_when_condition(element_condition, &call)
                .map_err(|error| self.add_error_context(error, Some(&label)))?;
            let output = match is_included {
                true => self.run_with_error_handling(&call, execution_log, Some(&label)).await?,
                false => Json::Null.into(),
            };
            Ok::<_, CallError>((label, output))
        };
        let mut outputs = stream::iter(elements).map(run_element).buffered(concurrency);
        let mut list_builder = ListBuilder::default();
        while let Some((label, output)) = outputs.try_next().await? {
            let byte_count = list_builder.push_item(output, call);
            // `repeat` has already reserved the bytes of its pages.
            if !self.repeat.as_ref().is_some_and(|repeat| repeat.collects_pages) {
                execution_log
                    .reserve_bytes(byte_count, call)
                    .map_err(|error| self.add_error_context(error, Some(&label)))?;
            }
        }
        Ok(list_builder.into_output())
    }

    /// Returns each element of `each`, with its redacted version if the two differ.
    fn evaluate_each_list(
        &self,
        each: &JsonTemplate,
        call: &CallContext,
        execution_log: &ExecutionLog,
    ) -> Result<Vec<(Json, Option<Json>)>, CallError> {
        let max_elements = self.pipeline.resolve_limits(call).max_rows();
        // `None` is an optional input that was omitted.
        let output = call.evaluate_output(|scope| {
            Ok(each.evaluate_json(scope)?.unwrap_or(Json::Array(Vec::new())).into())
        })?;
        let redacted_json = call
            .redact_intermediate_output(&output)
            .map(|output_value| output_value.to_json(None).into_owned());
        match output.into_json() {
            Json::Null if is_null_expected(each, execution_log) => Ok(Vec::new()),
            Json::Null => Err(CallError::upstream(
                "`each` is null; expected a list. If null means no elements, append `or []` to the expression.",
            )),
            Json::Array(elements) if elements.len() <= max_elements => {
                let pair_with_redacted_element = |(index, raw_element): (usize, Json)| {
                    let redacted_json = redacted_json
                        .as_ref()
                        .and_then(|redacted_elements| redacted_elements.get(index));
                    let redacted_json = redacted_json
                        .filter(|redacted_json| **redacted_json != raw_element)
                        .cloned();
                    (raw_element, redacted_json)
                };
                Ok(elements.into_iter().enumerate().map(pair_with_redacted_element).collect())
            }
            Json::Array(elements) => Err(CallError::input(format!(
                "`each` has {} elements, and the limit is {max_elements} (`rows`), so no element was processed.",
                elements.len()
            ))),
            actual_value => Err(CallError::setup(format!(
                "`each` must evaluate to a list, but its value is {}.",
                create_excerpt(
                    call,
                    redacted_json.as_ref().unwrap_or(&actual_value),
                    MAX_ELEMENT_LABEL_LENGTH
                )
            ))),
        }
    }

    async fn run_with_error_handling(
        &self,
        call: &CallContext,
        execution_log: &ExecutionLog,
        element: Option<&str>,
    ) -> Result<ActionOutput, CallError> {
        let output = match &self.repeat {
            Some(repeat) => repeat.run_iterations(self, call, execution_log, element).await,
            None => self.run_single_iteration(call, execution_log, element, None).await,
        };
        let error = match output {
            Ok(mut output) => {
                output.apply_text();
                return Ok(output);
            }
            Err(error) => self.add_error_context(error, element),
        };
        error.notices.iter().for_each(|notice| execution_log.add_notice(notice.clone()));
        let fallback_output = match &self.on_error {
            _ if error.is_final() || is_past_deadline(call) => return Err(error),
            OnError::Stop => return Err(error),
            OnError::Continue => Json::Null.into(),
            OnError::Value(value) => call
                .evaluate_output(|scope| Ok(value.evaluate_json(scope)?.unwrap_or_default().into()))
                .map_err(|cause| {
                    CallError::setup(format!(
                        "{error}\nThe step's `on_error` value also failed: {cause}"
                    ))
                })?,
        };
        execution_log.record_skipped_step(&self.name);
        // A fallback value can replace a failed read, but a failed write must be reported to the
        // model.
        if matches!(self.on_error, OnError::Continue) || !self.is_read_only() {
            execution_log.add_notice(format!(
                "[{} Execution continued with the remaining steps.]",
                create_excerpt(call, &error, MAX_NOTICE_LENGTH)
            ));
        }
        Ok(fallback_output)
    }

    pub(super) async fn run_single_iteration(
        &self,
        call: &CallContext,
        execution_log: &ExecutionLog,
        element: Option<&str>,
        iteration: Option<u32>,
    ) -> Result<ActionOutput, CallError> {
        if is_past_deadline(call) {
            return Err(CallError::new(
                CallErrorKind::Timeout,
                "Timed out before the step started.",
            ));
        }
        let mut call = call.clone();
        call.is_declared_read_only = self.read_only.unwrap_or(call.is_declared_read_only);
        let start_time = Instant::now();
        let format_trace_header = |event: &str| {
            let element = element.map(|element| format!(" for {element}")).unwrap_or_default();
            let iteration_prefix =
                iteration.map_or_default(|iteration| format!("iteration {iteration} of "));
            format!("{iteration_prefix}{}{element} {event}", self.format_label())
        };
        call.trace_event(|| format_trace_header("starts"), None);
        let result = self.pipeline.run_pipeline(&call).await;
        let format_result = || {
            let elapsed_ms = start_time.elapsed().as_millis();
            format_trace_header(&match &result {
                Ok(_) => format!("finished in {elapsed_ms} ms"),
                Err(error) => format!("failed in {elapsed_ms} ms: {error}"),
            })
        };
        call.trace_event(format_result, result.as_ref().ok());
        let mut output = result?;
        if !self.is_read_only() {
            execution_log.record_write(&self.format_label(), element.map(str::to_owned));
        }
        output.notices.drain(..).for_each(|notice| execution_log.add_notice(notice));
        Ok(output)
    }

    fn add_error_context(&self, mut error: CallError, element: Option<&str>) -> CallError {
        if !error.is_final() {
            let element = element.map(|element| format!(" for {element}")).unwrap_or_default();
            error.message =
                format!("Failed at {}{element}: {}", self.format_label(), error.message);
        }
        error
    }
}

fn evaluate_when_condition(
    condition: Option<&Template>,
    call: &CallContext,
) -> Result<bool, CallError> {
    condition.map_or(Ok(true), |condition| condition.evaluate_condition(&call.scope))
}

/// Whether `each` references only the input and skipped steps. Any other null value may come from a
/// `select` that matched nothing.
fn is_null_expected(each: &JsonTemplate, execution_log: &ExecutionLog) -> bool {
    let Ok(Json::String(source)) = serde_json::from_str(&each.source) else { return false };
    Template::new(source).list_referenced_names().is_ok_and(|names| {
        names.iter().all(|name| match name.strip_prefix("steps.") {
            Some(step) => execution_log.is_skipped(step),
            None => name.starts_with("input."),
        })
    })
}

fn is_past_deadline(call: &CallContext) -> bool {
    call.deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Redacts `text` before truncating it, because otherwise part of a secret could remain.
fn create_excerpt(call: &CallContext, text: &impl ToString, max_length: usize) -> String {
    truncate_with_ellipsis(&call.redact_string(text.to_string()), max_length)
}
