//! `mcpgen login`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Error, Result};

use super::load::ProjectArg;
use crate::runtime::launch::{self, Flags, NO_HANDLERS};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Log in to this source only
    #[arg(long, value_name = "SOURCE")]
    source: Option<String>,
    /// Use the device code flow, even if the source also has `authorization_url`
    #[arg(long)]
    device: bool,
    /// Read variables that the environment leaves unset from this file
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
}

pub fn run_login(Args { project, source, device, env_file }: Args) -> Result<ExitCode> {
    let manifest = project.find_paths()?.load_spec()?.manifest;
    let flags = Flags { source, device, env_file, ..Flags::default() };
    launch::log_in(manifest, NO_HANDLERS, &flags).map_err(Error::from_boxed)?;
    Ok(ExitCode::SUCCESS)
}
