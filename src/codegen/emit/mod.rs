//! Converts each manifest type to the builder calls that construct it.
//!
//! Every function destructures its argument without `..`, so a new field or variant does not
//! compile until it is emitted.

mod action;
mod graphql;
mod http;
mod listener;
mod mcp;
mod operation;
mod pipeline;
mod server;
mod source;
mod steps;

pub use server::{emit_manifest_header, emit_prompt, emit_resource, emit_tool};
