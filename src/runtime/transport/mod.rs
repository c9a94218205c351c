//! The MCP transports.

pub mod http_server;
pub mod metrics;
pub mod sse;
pub mod stdio;
