use crate::inputs::test_logging_tool::Input;
use crate::runtime::handler::{Context, Level, Reply, Result};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    context.log(Level::Info, "Sent only to a client that set a log level").await;
    Ok("Logged.".into())
}
