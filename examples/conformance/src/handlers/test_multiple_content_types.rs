use crate::inputs::test_multiple_content_types::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, _: Context) -> Result<Reply> {
    let resource_text = json!({"test": "data", "value": 123}).to_string();
    Ok(Reply::text("Multiple content types test:")
        .and(Reply::bytes("image/png", include_bytes!("../../pixel.png")))
        .and(Reply::resource("test://mixed-content-resource", "application/json", resource_text)))
}
