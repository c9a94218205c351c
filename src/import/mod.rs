//! Converts an external API description to operations.
//!
//! Each subdirectory imports one format. The top-level modules are shared by all importers.

mod budget;
mod collections;
pub mod database;
mod description;
mod detail_level;
pub mod fetch;
pub mod graphql;
pub mod mcp;
pub mod names;
pub mod openapi;
pub mod operation;
pub mod search_tools;
pub mod subschemas;
pub mod tool_names;
