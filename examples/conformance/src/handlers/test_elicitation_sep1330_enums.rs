use crate::inputs::test_elicitation_sep1330_enums::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let untitled_enum = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled_options = json!([
        {"const": "value1", "title": "One"},
        {"const": "value2", "title": "Two"},
        {"const": "value3", "title": "Three"},
    ]);
    let properties = json!({
        "untitledSingle": untitled_enum,
        "titledSingle": {"type": "string", "oneOf": titled_options},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": untitled_enum},
        "titledMulti": {"type": "array", "items": {"anyOf": titled_options}},
    });
    let form_schema = json!({"type": "object", "properties": properties});
    let user_response = context.ask_user("choices", "Choose from each list.", form_schema).await?;
    Ok(format!("Elicitation completed: {user_response:?}").into())
}
