use crate::inputs::test_sampling::Input;
use crate::runtime::handler::{Context, Reply, Result};

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    let model_response = context.ask_model("answer", &input.prompt, 100).await?;
    Ok(format!("LLM response: {model_response}").into())
}
