//! Shared test fixtures: temporary projects, a minimal MCP client, a mock upstream API and a
//! fuzzer.

mod assertions;
mod client;
mod fuzz;
mod project;
mod upstream;

pub use assertions::{assert_contains, assert_contains_all, wait_until};
pub use client::{Client, get_result_text};
pub use fuzz::{FuzzTotals, collect_pointers, run_fuzzer};
pub use project::{
    CommandOutput, Project, ServerMode, create_cargo_command, create_mcpgen_command,
    get_generated_target_directory, get_repository_root,
};
pub use upstream::{MockResponse, MockUpstream, RecordedRequest};
