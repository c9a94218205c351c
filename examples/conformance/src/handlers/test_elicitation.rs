use crate::inputs::test_elicitation::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    let form_schema = json!({
        "type": "object",
        "properties": {"username": {"type": "string"}, "email": {"type": "string"}},
        "required": ["username", "email"],
    });
    let user_response = context.ask_user("account", &input.message, form_schema).await?;
    Ok(format!("User response: {user_response:?}").into())
}
