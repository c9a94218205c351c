//! `mcpgen schema`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn run_schema(_: Args) -> anyhow::Result<ExitCode> {
    super::print_json(&crate::spec::build_json_schema())?;
    Ok(ExitCode::SUCCESS)
}
