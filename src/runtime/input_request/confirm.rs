//! `confirm`: requires the user's approval before the action runs.

use serde_json::json;

use super::{InputRequest, InputRequestState, UserAnswer};
use crate::runtime::manifest::TemplateText;
use crate::runtime::{BoxFuture, CallContext, CallError, Guard, Template};

pub struct ConfirmationGuard {
    message: Template,
}

impl ConfirmationGuard {
    pub fn new(message: &TemplateText) -> Self {
        Self { message: message.into() }
    }
}

impl Guard for ConfirmationGuard {
    fn check_call<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(async {
            let message = self.message.render_text(&call.scope)?;
            match (&call.client, call.is_confirmed) {
                (_, true) => return Ok(()),
                (None, false) => {
                    return Err(CallError::refused(format!(
                        "This tool requires confirmation: {message}\nPass --yes to confirm."
                    )));
                }
                (Some(_), false) => {}
            }
            let state = InputRequestState::resume(call)?;
            let input_request =
                InputRequest::for_user(&message, json!({"type": "object", "properties": {}}));
            let confirmation_response = state
                .finish_round(state.request_input("mcpgen.confirm", input_request).await)
                .map_err(|mut error| {
                    error.message = format!(
                        "Nothing was done, because the user must confirm the call first. {error}"
                    );
                    error
                })?;
            match UserAnswer::from(&confirmation_response) {
                UserAnswer::Accepted(_) => state.authorize_write().await,
                UserAnswer::Declined | UserAnswer::Cancelled => Err(CallError::refused(
                    "The user did not confirm the call, so it was not run. Do not retry unless \
                     the user requests a retry.",
                )),
            }
        })
    }
}
