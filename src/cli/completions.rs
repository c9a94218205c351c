//! `mcpgen completions`.

use std::process::ExitCode;

use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to generate completions for
    shell: clap_complete::Shell,
}

pub fn run_completions(args: Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "mcpgen", &mut script);
    super::print_text(String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
