//! The server's command-line flags and help text.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, FromArgMatches};

use crate::runtime::manifest::Manifest;

#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// Serve Streamable HTTP at /mcp on this address, such as 127.0.0.1:8080, instead of stdio
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Hide and reject the tools that have side effects
    #[arg(long)]
    pub read_only: bool,
    /// Read unset environment variables from this file of NAME=value lines
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
    /// Print the server's manifest as JSON and exit
    #[arg(long)]
    pub print_manifest: bool,
    /// Log in to the APIs that use an interactive OAuth login, store the tokens and exit
    #[arg(long, conflicts_with = "http")]
    pub login: bool,
    /// With --login, log in to this source only
    #[arg(long, value_name = "SOURCE", requires = "login")]
    pub source: Option<String>,
    /// With --login, use the device code flow
    #[arg(long, requires = "login")]
    pub device: bool,
}

impl Flags {
    /// Exits the process on `--help`, `--version` or an invalid argument.
    pub(super) fn parse(manifest: &Manifest, arguments: Vec<OsString>) -> Self {
        let should_hide_login = manifest.list_logins().next().is_none();
        let command = Self::augment_args(clap::Command::new(manifest.name.to_string()))
            .mut_args(|argument| {
                let is_login_argument =
                    matches!(argument.get_id().as_str(), "login" | "source" | "device");
                argument.hide(should_hide_login && is_login_argument)
            })
            .version(manifest.version.to_string())
            .about(manifest.description.as_deref().unwrap_or("An MCP server").to_owned())
            .after_help(format_variable_help(manifest));
        let matches = command.get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

fn format_variable_help(manifest: &Manifest) -> String {
    let name_lengths = manifest.variables.iter().map(|variable| variable.name.len());
    let column_width = name_lengths.fold("MCP_LOG".len(), usize::max);
    let mut help_text = "Environment:\n".to_owned();
    for variable in &manifest.variables {
        let requirement_label = match &variable.default {
            Some(default_value) => format!("[default: {default_value}]"),
            None if variable.optional => "[optional]".to_owned(),
            None => "[required]".to_owned(),
        };
        let text =
            format!("{} {requirement_label}", variable.description.as_deref().unwrap_or_default());
        help_text += &format!("  {:column_width$}  {}\n", variable.name, text.trim());
    }
    help_text
        + &format!(
            "  {:column_width$}  What to log on stderr: off, calls or arguments [default: calls]",
            "MCP_LOG"
        )
}
