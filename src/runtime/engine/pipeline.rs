//! The pipeline of a tool, resource, prompt or step: one action, then `fail`, `select` and `text`.

use std::sync::OnceLock;

use tokio::time::{Instant, timeout_at};

use super::concurrency::ConcurrencyLimiter;
use super::offload::{MIN_OFFLOADED_BYTES, estimate_offload_threshold, return_to_event_loop};
use super::state::SourceState;
use crate::runtime::{
    Action, ActionOutput, CallContext, CallError, CallErrorKind, CowStr, Json, Limits, OutputValue,
    SelectExpression, Template, WriteStatus,
};
use crate::runtime::{ServerState, manifest};

pub struct Pipeline {
    action: Option<Box<dyn Action>>,
    /// An index into the manifest's sources.
    source_index: Option<usize>,
    is_read_only: bool,
    failure_rule: Option<FailureRule>,
    selector: Option<SelectExpression>,
    text: Option<Template>,
    errors: Vec<(CowStr, Template)>,
    limits: Limits,
    /// The minimum size of the call's data, in bytes, at which `text` is rendered off the event
    /// loop.
    offload_threshold: usize,
    limiter: OnceLock<Box<ConcurrencyLimiter>>,
}

pub(super) struct FailureRule {
    condition: Template,
    message: Template,
}

impl FailureRule {
    pub fn new(manifest::FailureRule { when, message }: &manifest::FailureRule) -> Self {
        Self { condition: when.into(), message: message.into() }
    }
}

impl Pipeline {
    pub fn new(config: &manifest::Pipeline, server: &ServerState) -> Result<Self, CallError> {
        let manifest::Pipeline { action, returns: _, fail, select, text, errors, limits } = config;
        let action = action.as_deref();
        let source_name = action.and_then(manifest::Action::source);
        Ok(Self {
            action: action
                .map(|action| server.factory.create_action(action, server))
                .transpose()?,
            source_index: source_name.and_then(|name| server.find_source_index(name)),
            is_read_only: config.is_read_only(),
            failure_rule: fail.as_deref().map(FailureRule::new),
            selector: select.clone().map(SelectExpression::new),
            text: text.as_ref().map(Template::from),
            errors: Template::from_pairs(errors),
            limits: *limits,
            offload_threshold: text
                .as_deref()
                .map_or(MIN_OFFLOADED_BYTES, estimate_offload_threshold),
            limiter: OnceLock::new(),
        })
    }

    pub fn action(&self) -> Option<&dyn Action> {
        self.action.as_deref()
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Merges limits in order of precedence: the pipeline's limits, the source's limits, then the
    /// limits of `call`.
    pub fn resolve_limits(&self, call: &CallContext) -> Limits {
        self.limits
            .with_defaults(self.get_source(call).map(|source| source.limits).unwrap_or_default())
            .with_defaults(call.limits)
    }

    /// Runs the pipeline. The output is not redacted or truncated, because that is done once, when
    /// the response is built.
    pub async fn run_pipeline(&self, call: &CallContext) -> Result<ActionOutput, CallError> {
        let Some(action) = &self.action else {
            call.offload_at_threshold(self.offload_threshold, 0).await;
            return call.evaluate_output(|scope| {
                let text = self.text.as_ref().map(|text| text.render_text(scope)).transpose()?;
                Ok(OutputValue::Json(text.map_or(Json::Null, Json::String)).into())
            });
        };
        match self.run_action(&**action, call).await {
            Ok(output) => {
                call.offload_at_threshold(
                    self.offload_threshold,
                    output.value.count_unparsed_bytes(),
                )
                .await;
                let notices = output.notices.clone();
                self.process_output(output, call).map_err(|error| error.with_notices(&notices))
            }
            Err(error) => Err(self.map_status_error(error, call)),
        }
    }

    fn get_source<'a>(&self, call: &'a CallContext) -> Option<&'a SourceState> {
        call.server.sources.get(self.source_index?)
    }

    async fn run_action(
        &self,
        action: &dyn Action,
        outer_call: &CallContext,
    ) -> Result<ActionOutput, CallError> {
        let (start_time, mut call) = (Instant::now(), outer_call.clone());
        call.limits = self.resolve_limits(outer_call);
        let deadline = (start_time + call.limits.timeout())
            .min(outer_call.deadline.unwrap_or(start_time + call.limits.timeout()));
        call.deadline = Some(deadline);

        let source_limiter = self.get_source(outer_call).map(|source| &source.limiter);
        let pipeline_limiter = (source_limiter.is_none() || self.limits.concurrency.is_some())
            .then(|| {
                &**self.limiter.get_or_init(|| {
                    Box::new(ConcurrencyLimiter::new(call.limits.max_concurrency()))
                })
            });
        let mut has_started = false;
        let future = async {
            let mut permits = [None, None];
            for (permit, limiter) in permits.iter_mut().zip([pipeline_limiter, source_limiter]) {
                if let Some(limiter) = limiter {
                    *permit = Some(limiter.acquire_permit().await?);
                }
            }
            // Only the event loop observes cancellation, and a cancelled call must start no write.
            if !self.is_read_only {
                return_to_event_loop().await;
            }
            has_started = true;
            let write_guard = (!self.is_read_only).then(|| call.begin_write());
            let result = action.run(&call).await;
            if let Some(write_guard) = write_guard {
                write_guard.finish_write(match &result {
                    Ok(output) if !self.is_source_error(output, &call) => WriteStatus::Accepted,
                    _ => WriteStatus::NotApplied,
                });
            }
            result
        };
        let timeout_result = {
            let (mut future, mut current_deadline) = (std::pin::pin!(future), deadline);
            loop {
                let timeout_result = timeout_at(current_deadline, &mut future).await;
                let extended_deadline = deadline + outer_call.get_wait_time_since(start_time);
                if timeout_result.is_ok() || extended_deadline <= current_deadline {
                    break timeout_result;
                }
                current_deadline = extended_deadline;
            }
        };
        timeout_result.unwrap_or_else(|_| {
            let hint = match (has_started, self.is_read_only) {
                (false, _) => "The call was still queued, so nothing was done; try again shortly.",
                (true, true) => "Try again, or request less data.",
                (true, false) => "The action was aborted.",
            };
            let timeout_seconds =
                (deadline.saturating_duration_since(start_time).as_secs_f64() * 100.0).round()
                    / 100.0;
            Err(CallError::new(
                CallErrorKind::Timeout,
                format!("Timed out after {timeout_seconds} s. {hint}"),
            ))
        })
    }

    /// Returns the source's `fail` rule if `output` is a JSON object. The rule does not apply to
    /// lists, text or files.
    fn find_source_rule<'a>(
        &self,
        output: &ActionOutput,
        call: &'a CallContext,
    ) -> Option<&'a FailureRule> {
        self.get_source(call)?.failure_rule.as_ref().filter(|_| output.value.is_json_object())
    }

    /// Whether `output` matches the source's `fail` rule, which indicates a rejected request.
    fn is_source_error(&self, output: &ActionOutput, call: &CallContext) -> bool {
        self.find_source_rule(output, call).is_some_and(|rule| {
            let scope = call.create_result_scope(&call.scope, output);
            matches!(call.evaluate_result_condition(&rule.condition, output, &scope), Ok(true))
        })
    }

    /// Applies `fail`, `select` and `text`.
    fn process_output(
        &self,
        output: ActionOutput,
        call: &CallContext,
    ) -> Result<ActionOutput, CallError> {
        // The error states that the action succeeded, so that the caller does not repeat it.
        let add_context = |mut error: CallError| {
            let hint = if self.is_read_only() || call.is_declared_read_only {
                ""
            } else {
                "\nThe action itself succeeded, so do not repeat the call."
            };
            error.message = format!(
                "The response did not have the expected structure: {}{hint}",
                error.message
            );
            error
        };
        let source_rule = self.find_source_rule(&output, call);
        let mut scope = None;
        for rule in source_rule.into_iter().chain(self.failure_rule.as_ref()) {
            let scope = scope.get_or_insert_with(|| call.create_result_scope(&call.scope, &output));
            if call
                .evaluate_result_condition(&rule.condition, &output, scope)
                .map_err(add_context)?
            {
                let message = call.render_error_message(&rule.message, &output);
                return Err(CallError::upstream(message.unwrap_or_else(|error| {
                    format!(
                        "The `fail` condition is true, but its message cannot be rendered: {error}"
                    )
                })));
            }
        }
        call.apply_select_and_text(output, self.selector.as_ref(), self.text.as_ref())
            .map_err(add_context)
    }

    /// Replaces the upstream's message with the spec's `errors` message for its status.
    fn map_status_error(&self, mut error: CallError, call: &CallContext) -> CallError {
        let (Some(status), Some(response)) = (error.status, &error.response) else {
            return error;
        };
        let keys = [status.to_string(), format!("{}xx", status / 100), "default".to_owned()];
        let template = keys.iter().find_map(|key| {
            self.errors.iter().find(|(status_pattern, _)| status_pattern.eq_ignore_ascii_case(key))
        });
        // If the template reads a field that the response lacks, the upstream's message is kept.
        if let Some((_, template)) = template
            && let Ok(message) = call.render_error_message(template, response)
        {
            error.message = message;
        }
        let notices = response.notices.clone();
        error.with_notices(&notices)
    }
}
