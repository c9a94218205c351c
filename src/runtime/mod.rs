//! The server runtime. `mcpgen serve` runs it from a spec, and `generate` copies it into a crate.
//!
//! Each directory with a `needs.toml` is a module, which is copied only if the manifest requires
//! it.

pub mod auth;
pub mod cache;
pub mod command;
pub mod digest;
pub mod engine;
pub mod file;
pub mod graphql;
pub mod handler;
pub mod http;
pub mod input_request;
pub mod invoke;
pub mod launch;
pub mod manifest;
pub mod mcp;
pub mod operation;
pub mod otel;
pub mod pattern;
pub mod rate_limit;
pub mod response_type;
pub mod search;
pub mod sql;
pub mod steps;
pub mod store;
pub mod tls;
pub mod transport;

pub use engine::*;
pub use launch::main;

/// Evaluates `$result`, which uses `$module`. A generated crate defines this macro to return an
/// error for the modules that it does not contain.
macro_rules! with_module {
    ($module:ident, $result:expr) => {
        $result
    };
}
use with_module;
