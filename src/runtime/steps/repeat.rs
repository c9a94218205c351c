//! `repeat`: reruns a step until a condition is true, to paginate a list or to poll a job.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{ExecutionLog, Step};
use crate::runtime::manifest;
use crate::runtime::{
    ActionOutput, Binding, CallContext, CallError, CallErrorKind, Json, ListBuilder, OutputValue,
    SelectExpression, SplitBinding, Template,
};

/// `until` and `previous` read each response before `select`, so the step's `select` and `text` are
/// stored in `Repeat`.
pub struct Repeat {
    until: Template,
    pub collects_pages: bool,
    max_iterations: u32,
    interval_ms: u32,
    fail_if_incomplete: bool,
    select: Option<SelectExpression>,
    text: Option<Template>,
}

impl Repeat {
    pub fn new(config: &manifest::Repeat) -> Self {
        let manifest::Repeat {
            until,
            collects,
            max,
            interval_ms,
            fail_if_incomplete,
            select,
            text,
        } = config;
        Self {
            until: Template::from(until),
            collects_pages: *collects,
            max_iterations: *max,
            interval_ms: *interval_ms,
            fail_if_incomplete: *fail_if_incomplete,
            select: select.clone().map(SelectExpression::new),
            text: text.as_ref().map(Template::from),
        }
    }

    pub(super) async fn run_iterations(
        &self,
        step: &Step,
        outer_call: &CallContext,
        execution_log: &ExecutionLog,
        element: Option<&str>,
    ) -> Result<ActionOutput, CallError> {
        let (mut call, mut pages) = (outer_call.clone(), ListBuilder::default());
        let (mut iteration, mut expects_json) = (0, false);
        loop {
            iteration += 1;
            let mut output =
                step.run_single_iteration(&call, execution_log, element, Some(iteration)).await?;
            // A non-JSON page that follows a JSON page is treated as an error response.
            if expects_json {
                call.require_json(&output.value, &format!("Page {iteration} cannot be used"))?;
            }
            expects_json = self.collects_pages
                && !matches!(output.value, OutputValue::Text(_) | OutputValue::Bytes(_));
            let result = call.bind_output(&output);
            let response = output.response.as_ref().map(|response| response.to_binding());
            let mut scope = call.scope.with_binding("result", result.raw_binding.clone());
            if let Some(response) = &response {
                scope = scope.with_binding("response", response.clone());
            }
            if let Some(steps) = &output.steps {
                scope = scope.with_binding("steps", steps.raw_binding.clone());
            }
            let is_complete = call.evaluate_result_condition(&self.until, &output, &scope)?;
            if self.collects_pages {
                output = call.apply_select_and_text(output, self.select.as_ref(), None)?;
                if self.select.is_some() && output.value == OutputValue::Json(Json::Null) {
                    execution_log.add_notice(format!(
                        "[`select` matched nothing in page {iteration} of {}.]",
                        step.format_label()
                    ));
                }
                let (mut response, steps) = (output.response.take(), output.steps.take());
                execution_log.reserve_bytes(pages.push_page(output, &call), outer_call)?;
                if is_complete || iteration >= self.max_iterations {
                    if !is_complete {
                        self.report_page_limit(step, execution_log)?;
                    }
                    response.iter_mut().for_each(|response| response.header_notice = None);
                    let joined_output = ActionOutput { response, steps, ..pages.into_output() };
                    return outer_call.apply_select_and_text(
                        joined_output,
                        None,
                        self.text.as_ref(),
                    );
                }
            } else if is_complete {
                let (select_expression, text) = (self.select.as_ref(), self.text.as_ref());
                return outer_call.apply_select_and_text(output, select_expression, text);
            } else if iteration >= self.max_iterations {
                return Err(create_incomplete_error(&format!(
                    "The job was not finished after {iteration} polling attempts (`repeat.max`)."
                )));
            }
            let iteration_label = if self.collects_pages { "Page" } else { "Check" };
            let message = format!("{iteration_label} {iteration} of {}", step.format_label());
            outer_call
                .report_progress(
                    execution_log.increment_iteration_count().into(),
                    None,
                    Some(message),
                )
                .await;
            self.wait_for_next_iteration(outer_call, iteration).await?;
            let previous_binding: Binding =
                response.unwrap_or_default().with_fields([("round", Json::from(iteration))]);
            call = outer_call.with_split_binding(
                "previous",
                SplitBinding::from(previous_binding).with_field("result", result),
            );
        }
    }

    fn report_page_limit(
        &self,
        step: &Step,
        execution_log: &ExecutionLog,
    ) -> Result<(), CallError> {
        let max_iterations = self.max_iterations;
        if self.fail_if_incomplete {
            return Err(CallError::upstream(format!(
                "There are more pages than the limit of {max_iterations} (`repeat.max`). Request less data."
            )));
        }
        execution_log.add_notice(format!(
            "[Incomplete: {} stopped at its limit of {max_iterations} pages, and more pages remain. Use a filter to retrieve the remaining data.]",
            step.format_label()
        ));
        Ok(())
    }

    async fn wait_for_next_iteration(
        &self,
        call: &CallContext,
        iteration: u32,
    ) -> Result<(), CallError> {
        let next_iteration_time = Instant::now() + Duration::from_millis(self.interval_ms.into());
        if call.deadline.is_some_and(|deadline| next_iteration_time >= deadline) {
            return Err(match self.collects_pages {
                true => CallError::new(
                    CallErrorKind::Timeout,
                    format!("Timed out after {iteration} pages. Request less data."),
                ),
                false => create_incomplete_error(&format!(
                    "Timed out: the job was not finished after {iteration} polling attempts."
                )),
            });
        }
        if self.interval_ms == 0 {
            tokio::task::yield_now().await;
        } else {
            sleep_until(next_iteration_time).await;
        }
        Ok(())
    }
}

fn create_incomplete_error(reason: &str) -> CallError {
    CallError::new(
        CallErrorKind::Timeout,
        format!("{reason} The job may still be running; query its status later."),
    )
}
