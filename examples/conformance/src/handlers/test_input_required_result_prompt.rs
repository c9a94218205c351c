use super::test_input_required_result_elicitation::elicit_field;
use crate::inputs::test_input_required_result_prompt::Input;
use crate::runtime::handler::{Context, Reply, Result};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    Ok(format!(
        "Work in this context: {}",
        elicit_field(&context, "user_context", "context").await?
    )
    .into())
}
