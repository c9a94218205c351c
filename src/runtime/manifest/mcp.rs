//! Another MCP server as a source, and a call of one of its tools.

use serde::{Deserialize, Serialize};

use super::{
    Binding, Command, CowStr, FailureRule, HttpSource, Limits, setters, variant_conversions,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpSource {
    pub transport: McpTransport,
    pub fail: Option<FailureRule>,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpTransport {
    /// A child process, which exchanges MCP messages over its stdin and stdout.
    Command(Command),
    /// A Streamable HTTP endpoint.
    Http(Box<HttpSource>),
}

variant_conversions!(McpTransport: Command(Command), Http(HttpSource));

impl McpSource {
    pub fn new(transport: impl Into<McpTransport>) -> Self {
        Self { transport: transport.into(), fail: None, limits: Limits::default() }
    }

    setters!(fail: FailureRule, limits: Limits);

    pub fn as_http(&self) -> Option<&HttpSource> {
        match &self.transport {
            McpTransport::Command(_) => None,
            McpTransport::Http(source) => Some(source),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpCall {
    pub source: CowStr,
    /// The tool's name on the upstream server.
    pub tool: CowStr,
    pub read_only: bool,
    /// The argument binding, present when the tool's input differs from the upstream tool's input.
    pub binding: Option<Box<Binding>>,
}

impl McpCall {
    pub fn new(source: impl Into<CowStr>, tool: impl Into<CowStr>) -> Self {
        Self { source: source.into(), tool: tool.into(), ..Self::default() }
    }

    setters!(read_only: bool);

    #[must_use]
    pub fn bind(mut self, binding: Binding) -> Self {
        self.binding = Some(Box::new(binding));
        self
    }
}
