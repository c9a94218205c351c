//! Emits MCP sources and the calls of their tools.

use super::pipeline::{emit_failure_rule, emit_limits};
use super::{action::emit_command, http::emit_http_source, operation::emit_binding};
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{McpCall, McpSource, McpTransport};

pub fn emit_mcp_source(McpSource { transport, fail, limits }: &McpSource) -> Expr<'_> {
    let transport = match transport {
        McpTransport::Command(command) => emit_command(command),
        McpTransport::Http(source) => emit_http_source(source),
    };
    Expr::call("McpSource::new", [transport])
        .call_for_each("fail", fail.as_ref().map(emit_failure_rule))
        .call_for_each("limits", emit_limits(limits))
}

pub fn emit_mcp_call(McpCall { source, tool, read_only, binding }: &McpCall) -> Expr<'_> {
    Expr::call("McpCall::new", [source.into(), tool.into()])
        .call_if_true("read_only", *read_only)
        .call_for_each("bind", binding.as_deref().map(emit_binding))
}
