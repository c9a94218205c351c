//! `mcpgen new`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser};
use include_dir::{Dir, File, include_dir};

use super::new_project::{NewProject, SCHEMA_MODELINE, quote_yaml_scalar};
use crate::spec;

static STARTERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/specs");
const DEFAULT_STARTER: &str = "starter";

#[derive(clap::Args)]
pub struct Args {
    /// The server's name, such as deploy-status
    name: String,
    /// The starter spec to copy [default: NAME if it is a starter's name, otherwise starter]
    #[arg(long, value_parser = build_template_parser())]
    template: Option<String>,
    /// The project directory [default: NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Builds a parser that accepts each starter's name, and shows its description in `--help`.
fn build_template_parser() -> PossibleValuesParser {
    let describe_starter = |file: &'static File<'_>| {
        let name = file.path().to_str()?.strip_suffix(".yaml")?;
        let mut lines = file.contents_utf8()?.lines();
        Some(
            PossibleValue::new(name)
                .help(lines.find_map(|line| line.strip_prefix("description: "))?),
        )
    };
    PossibleValuesParser::new(STARTERS.files().filter_map(describe_starter))
}

pub fn run_new(Args { name, template, out }: Args) -> Result<ExitCode> {
    if let Err(reason) = spec::check_server_name(&name) {
        let is_path = name.starts_with('.') || name.contains(std::path::is_separator);
        let suggestion = if is_path {
            "\nTo choose the directory, use `mcpgen new NAME --out DIR`."
        } else {
            ""
        };
        bail!("invalid server name `{name}`: {reason}{suggestion}");
    }
    let default_template = if find_starter(&name).is_some() { &name } else { DEFAULT_STARTER };
    let starter_name = template.as_deref().unwrap_or(default_template);
    let text = render_starter(starter_name, &name)?;
    let hint = if template.is_none() { "; `--template` selects another starter" } else { "" };
    eprintln!("Using the starter `{starter_name}`{hint}.");
    let project = NewProject::create(&out.unwrap_or_else(|| name.into()))?;
    let (spec, _) = project.load_spec(&text)?;
    project.write_files(&text, &spec)?;
    Ok(ExitCode::SUCCESS)
}

fn find_starter(name: &str) -> Option<&'static str> {
    STARTERS.get_file(format!("{name}.yaml"))?.contents_utf8()
}

/// Returns the text of the starter `template`, for a server named `name`.
pub fn render_starter(template: &str, name: &str) -> Result<String> {
    let starter =
        find_starter(template).with_context(|| format!("unknown template `{template}`"))?;
    let name_line = format!("name: {}\n", quote_yaml_scalar(name));
    let lines = starter.split_inclusive('\n').filter(|line| *line != SCHEMA_MODELINE);
    let lines = lines.map(|line| if line.starts_with("name:") { &name_line } else { line });
    Ok([SCHEMA_MODELINE].into_iter().chain(lines).collect())
}
