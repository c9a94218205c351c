use crate::inputs::test_input_required_result_elicitation::Input;
use crate::runtime::handler::{Context, Reply, Result, UserAnswer, json};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    Ok(format!("Hello, {}!", elicit_field(&context, "user_name", "name").await?).into())
}

/// Sends an elicitation request for the string field `field`, and returns its value.
pub async fn elicit_field(context: &Context, key: &str, field: &str) -> Result<String> {
    let form_schema =
        json!({"type": "object", "properties": {field: {"type": "string"}}, "required": [field]});
    match context.ask_user(key, &format!("What is your {field}?"), form_schema).await? {
        UserAnswer::Accepted(form_values) => {
            Ok(form_values[field].as_str().unwrap_or_default().to_owned())
        }
        UserAnswer::Declined | UserAnswer::Cancelled => {
            Err(format!("The user did not accept the elicitation request for `{field}`.").into())
        }
    }
}
