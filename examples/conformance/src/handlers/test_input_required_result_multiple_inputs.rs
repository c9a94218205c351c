use super::test_input_required_result_elicitation::elicit_field;
use crate::inputs::test_input_required_result_multiple_inputs::Input;
use crate::runtime::handler::{Context, Reply, Result};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    // Input requests that are pending when the handler returns are sent in one round trip.
    let name = elicit_field(&context, "user_name", "name").await;
    let greeting = context.ask_model("greeting", "Generate a greeting", 50).await;
    let roots = context.ask_roots("client_roots").await;
    Ok(format!("{} {}, in {} roots.", greeting?, name?, roots?.len()).into())
}
