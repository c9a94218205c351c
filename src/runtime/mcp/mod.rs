//! Calls the tools of another MCP server: the action in `client`, and one module for each transport.

pub mod child_process;
pub mod client;
pub mod streamable_http;
