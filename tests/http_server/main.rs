//! Tests HTTP servers: transports, inbound and upstream authentication, and operations.

#[path = "../support/mod.rs"]
pub mod support;

mod access;
mod callers;
mod clients;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "the `actions` tests use the rest")]
#[path = "../actions/cluster.rs"]
mod cluster;
mod compiled;
mod cookies;
mod harness;
mod hidden_items;
mod limits;
mod login;
#[cfg(target_os = "linux")]
mod multi_user;
mod oauth;
mod rate_limits;
#[cfg(unix)] // Sends signals.
mod replicas;
#[cfg(target_os = "linux")]
mod row_security;
mod sessions;
#[cfg(target_os = "linux")] // Reads `/proc`.
mod soak;
mod spec;
mod sse;
mod streamable;
mod telemetry_and_shutdown;
mod tls;
mod token_exchange;
mod tokens;
mod wire;
