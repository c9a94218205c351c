use crate::inputs::test_elicitation_sep1034_defaults::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let properties = json!({
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    });
    let form_schema = json!({"type": "object", "properties": properties});
    let user_response = context.ask_user("profile", "Check this profile.", form_schema).await?;
    Ok(format!("Elicitation completed: {user_response:?}").into())
}
