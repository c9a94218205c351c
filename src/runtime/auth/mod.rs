//! Authentication: of callers to this server, and of this server to upstream APIs.

pub mod cookies;
pub mod login;
pub mod oauth;
pub mod token;
pub mod token_command;
pub mod token_exchange;
