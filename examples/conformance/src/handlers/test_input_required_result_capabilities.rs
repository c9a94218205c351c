use super::test_input_required_result_elicitation::elicit_field;
use crate::inputs::test_input_required_result_capabilities::Input;
use crate::runtime::handler::{Context, Reply, Result, Topic};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    if context.can_ask(Topic::User) {
        return Ok(elicit_field(&context, "user_name", "name").await?.into());
    }
    if context.can_ask(Topic::Model) {
        return Ok(context.ask_model("name", "Make up a name.", 10).await?.into());
    }
    Ok("The client supports neither elicitation nor sampling.".into())
}
