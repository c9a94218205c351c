use crate::inputs::test_input_required_result_request_state::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let form_schema =
        json!({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]});
    context.ask_user("confirm", "Please confirm", form_schema).await?;
    Ok("state-ok".into())
}
