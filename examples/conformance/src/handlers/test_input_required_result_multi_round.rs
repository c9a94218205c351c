use super::test_input_required_result_elicitation::elicit_field;
use crate::inputs::test_input_required_result_multi_round::Input;
use crate::runtime::handler::{Context, Reply, Result};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let name = elicit_field(&context, "step1", "name").await?;
    let color = elicit_field(&context, "step2", "color").await?;
    Ok(format!("{name} likes {color}.").into())
}
