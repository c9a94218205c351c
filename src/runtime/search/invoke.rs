//! `call_read_tool` and `call_write_tool`.

use super::{find_unlisted_tool, get_string_argument};
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, Json, OutputValue, SelectExpression,
};

pub struct InvokeAction {
    pub allows_writes: bool,
}

impl InvokeAction {
    async fn invoke_tool(&self, call: &CallContext) -> Result<ActionOutput, CallError> {
        let tool = find_unlisted_tool(call)?;
        // Under `--read-only` there is no `call_write_tool` to suggest, so `run_tool` reports the
        // error.
        if !self.allows_writes && !tool.is_read_only() && !call.server.is_read_only {
            return Err(CallError::refused(format!(
                "`{}` is a write tool, so it was not run. Call it with call_write_tool.",
                tool.name
            )));
        }
        let expression = get_string_argument(call, "select").trim();
        let selector =
            (!expression.is_empty()).then(|| SelectExpression::new(expression.to_owned()));
        if let Some(Err((_, reason))) =
            selector.as_ref().map(SelectExpression::list_unknown_functions)
        {
            return Err(CallError::input(format!(
                "Nothing was done. `select` is not valid JMESPath: {reason}"
            )));
        }
        let arguments = call.input().get("arguments").and_then(Json::as_object);
        let mut inner_call = call.clone();
        (inner_call.limits, inner_call.deadline) = (call.server.manifest.limits, None);
        let mut output = inner_call.run_tool(tool, arguments.cloned().unwrap_or_default()).await?;
        output.result_chars = Some(call.server.resolve_limits(&tool.pipeline).max_result_chars());
        output.accepts_select = true;
        match &selector {
            Some(selector) => apply_caller_select(output, selector, call, tool.is_read_only()),
            None => Ok(output),
        }
    }
}

/// Applies the caller's untrusted `select` to the redacted `output` only. A write cannot be undone,
/// so if `select` fails after a write, the whole response is returned with a notice.
fn apply_caller_select(
    mut output: ActionOutput,
    selector: &SelectExpression,
    call: &CallContext,
    is_read_only: bool,
) -> Result<ActionOutput, CallError> {
    let mut output_without_text = output.clone();
    output_without_text.discard_text();
    let mut redacted_output = call.redact_output(output_without_text)?.into_inner();
    let reason = match call.apply_select(selector, &redacted_output.value) {
        Ok(OutputValue::Json(Json::Null)) => "`select` matched nothing".to_owned(),
        Ok(selected_value) => {
            (redacted_output.value, redacted_output.mime_type) = (selected_value, None);
            return Ok(redacted_output);
        }
        Err(error) if is_read_only => return Err(error.with_notices(&redacted_output.notices)),
        Err(error) => error.message,
    };
    output.notices.push(format!("{reason}; the full response is returned."));
    Ok(output)
}

impl Action for InvokeAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(self.invoke_tool(call))
    }
}
