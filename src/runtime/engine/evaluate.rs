//! Passes an action's output to `select`, `text` and conditions, which fail if they read a field of
//! non-JSON output.

use super::data::describe_depth_error;
use crate::runtime::{
    ActionOutput, Binding, CallContext, CallError, OutputValue, Scope, SelectExpression, Template,
    truncate_with_ellipsis,
};

const MAX_EXCERPT_LENGTH: usize = 200;

impl CallContext {
    /// Applies `select` and then `text` to `output`.
    pub fn apply_select_and_text(
        &self,
        mut output: ActionOutput,
        selector: Option<&SelectExpression>,
        text: Option<&Template>,
    ) -> Result<ActionOutput, CallError> {
        if selector.is_none() && text.is_none() {
            return Ok(output);
        }
        if let Some(response) = &mut output.response {
            response.header_notice = None;
        }
        self.transform_output(output, |mut output, scope| {
            if let Some(selector) = selector {
                (output.value, output.mime_type) =
                    (self.apply_select(selector, &output.value)?, None);
            }
            if let Some(template) = text {
                let mut scope = self.create_result_scope(scope, &output);
                if let OutputValue::VerbatimJson { text, .. } = &output.value
                    && only_interpolates_result(template)
                {
                    scope = scope.with_binding("result", OutputValue::Text(text.clone()));
                }
                output.text = Some(template.render_text(&scope)?);
            }
            Ok(output)
        })
    }

    pub fn apply_select(
        &self,
        selector: &SelectExpression,
        output_value: &OutputValue,
    ) -> Result<OutputValue, CallError> {
        // `select` has no nesting limit, so JSON text needs no depth check.
        if output_value.as_json_text().is_none() {
            self.require_json(output_value, "`select` cannot be applied")?;
        }
        selector.apply_expression(output_value)
    }

    /// Evaluates a `fail` or `until` condition in the result `scope` of `output`.
    pub fn evaluate_result_condition(
        &self,
        condition: &Template,
        output: &ActionOutput,
        scope: &Scope,
    ) -> Result<bool, CallError> {
        // A condition may compare a plain-text body, but a malformed JSON body is an error.
        let has_json_mime_type = output
            .mime_type
            .as_deref()
            .is_some_and(|mime_type| mime_type.ends_with("/json") || mime_type.ends_with("+json"));
        if has_json_mime_type && condition.reads_variable("result") {
            self.require_json(
                &output.value,
                "The `fail` or `until` condition cannot be evaluated",
            )?;
        }
        condition.evaluate_condition(scope)
    }

    /// Fails unless `output_value` is JSON. The error message contains `error_context` and a prefix
    /// of the body.
    pub fn require_json(
        &self,
        output_value: &OutputValue,
        error_context: &str,
    ) -> Result<(), CallError> {
        self.describe_non_json(output_value)
            .or_else(|| output_value.exceeds_max_depth().then(describe_depth_error))
            .map_or(Ok(()), |reason| Err(CallError::upstream(format!("{error_context}: {reason}"))))
    }

    /// Returns `scope` with `output` bound to `result`, `response` and `steps`.
    pub fn create_result_scope(&self, scope: &Scope, output: &ActionOutput) -> Scope {
        let mut scope = scope.with_binding(
            "result",
            self.create_binding(&output.value, output.mime_type.as_deref()),
        );
        if let Some(response) = &output.response {
            scope = scope.with_binding("response", response.to_binding());
        }
        if let Some(steps) = &output.steps {
            scope = scope.with_binding("steps", steps.raw_binding.clone());
        }
        scope
    }

    pub(super) fn create_binding(
        &self,
        output_value: &OutputValue,
        mime_type: Option<&str>,
    ) -> Binding {
        match self.describe_non_json(output_value) {
            Some(reason) => {
                Binding::from_non_json(output_value.to_json(mime_type).into_owned(), reason)
            }
            None => output_value.clone().into(),
        }
    }

    /// Describes non-JSON `output_value`, with a redacted excerpt of the body. Returns `None` for
    /// JSON.
    fn describe_non_json(&self, output_value: &OutputValue) -> Option<String> {
        let (reason, body) = match output_value {
            OutputValue::Text(text) if text.is_empty() => {
                return Some("the response is empty; expected JSON.".to_owned());
            }
            OutputValue::Text(text) => ("is not JSON", text.clone()),
            OutputValue::Bytes(bytes) => {
                ("is binary, not JSON", String::from_utf8_lossy(bytes).into_owned())
            }
            _ => return None,
        };
        let excerpt = truncate_with_ellipsis(self.redact_string(body).trim(), MAX_EXCERPT_LENGTH);
        let excerpt = excerpt.replace(char::is_control, " ");
        Some(format!("the response {reason}. The response starts with: {excerpt}"))
    }
}

/// Whether every use of `result` in `template` is `{{ result }}`.
fn only_interpolates_result(template: &Template) -> bool {
    let mut tags =
        template.source.split('{').filter_map(|fragment| Some(fragment.split_once('}')?.0));
    tags.all(|tag| tag.trim() == "result" || !tag.contains("result"))
}
