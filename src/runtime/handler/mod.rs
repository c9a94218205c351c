//! The `rust` action: a user-defined function in `src/handlers/NAME.rs`.
//!
//! ```text
//! pub async fn run(input: Input, context: Context) -> Result<Reply>
//! ```

mod context;
mod reply;

use std::panic::AssertUnwindSafe;

pub use context::{Context, Level};
use futures_util::FutureExt;
pub use reply::Reply;
use serde::de::DeserializeOwned;
pub use serde_json::json;

pub use super::input_request::{Topic, UserAnswer};
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, Effect, EffectKind, Json,
    input_request::InputRequestState,
};

/// A handler's error. `?` converts any error type or `String`. The model receives the message.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = Reply> = std::result::Result<T, Error>;

type HandlerFunction = Box<dyn Fn(Json, Context) -> BoxFuture<'static, Result> + Send + Sync>;

struct Handler {
    function: HandlerFunction,
}

/// Wraps the `run` function of a handler file.
pub fn create_action<Input, HandlerFuture, Output>(
    handler_function: fn(Input, Context) -> HandlerFuture,
) -> Box<dyn Action>
where
    Input: DeserializeOwned + 'static,
    HandlerFuture: Future<Output = Result<Output>> + Send + 'static,
    Output: Into<Reply>,
{
    let call_handler = move |input: Json, context: Context| -> BoxFuture<'static, Result> {
        Box::pin(async move {
            let input = serde_json::from_value(input).map_err(|error| {
                CallError::input(format!(
                    "The arguments do not match the handler's `Input` type: {error}."
                ))
            })?;
            Ok(handler_function(input, context).await?.into())
        })
    };
    Box::new(Handler { function: Box::new(call_handler) })
}

impl Action for Handler {
    fn run<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, std::result::Result<ActionOutput, CallError>> {
        Box::pin(async {
            // A handler's side effects are unknown, so a dry run stops before calling the handler.
            if let Some(interceptor) = call.interceptor() {
                interceptor.intercept_effect(&Effect {
                    kind: EffectKind::Handler,
                    summary: String::new(),
                    details: "A Rust handler would run.\n".to_owned(),
                })?;
            }
            let request_state = InputRequestState::resume(call)?;
            let context = Context::new(call, request_state.clone());
            let future = (self.function)(call.input().clone().into(), context.clone());
            let result = match AssertUnwindSafe(future).catch_unwind().await {
                Ok(result) => result.map(ActionOutput::from).map_err(to_call_error),
                Err(panic_payload) => {
                    let message = panic_payload
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or_else(|| panic_payload.downcast_ref().copied());
                    Err(CallError::setup(format!(
                        "The handler panicked: {}",
                        message.unwrap_or("no message")
                    )))
                }
            };
            let notices = context.take_notices();
            request_state.finish_round(match result {
                Ok(output) => Ok(ActionOutput { notices, ..output }),
                Err(error) => Err(error.with_notices(&notices)),
            })
        })
    }
}

fn to_call_error(error: Error) -> CallError {
    error
        .downcast()
        .map_or_else(|error: Error| CallError::upstream(error.to_string()), |error| *error)
}
