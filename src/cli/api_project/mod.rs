//! Creates a project from an API description, for `from-openapi` and `from-graphql`.

mod name;
mod spec_text;

use anyhow::{Result, ensure};

pub use name::derive_server_name;
pub use spec_text::{SpecSettings, format_relative_path, render_spec};

use super::format_count;
use super::new_project::NewProject;
use crate::diagnostic;
use crate::import::fetch::parse_url;
use crate::import::search_tools::build_search_tools;
use crate::runtime::Manifest;
use crate::spec::{self, Spec};

pub const SOURCE_NAME: &str = "api";
/// Some clients reject longer tool lists, and every listed tool consumes model context.
const MAX_LISTED_TOOLS: usize = 100;

#[derive(Clone)]
pub enum AuthScheme {
    Bearer,
    Basic,
    Header(String),
}

pub fn parse_server_name(text: &str) -> Result<String, String> {
    spec::check_server_name(text).map(|()| text.to_owned())
}

pub fn parse_base_url(text: &str) -> Result<String, String> {
    match parse_url(text) {
        Some(url) if url.password().is_none() => Ok(text.to_owned()),
        Some(_) => Err(
            "the URL contains a password, which would be stored in the spec; use `--auth basic`"
                .into(),
        ),
        None => Err("expected an http:// or https:// URL".into()),
    }
}

pub fn parse_auth(text: &str) -> Result<AuthScheme, String> {
    match (text, text.strip_prefix("header:").map(str::trim)) {
        ("bearer", _) => Ok(AuthScheme::Bearer),
        ("basic", _) => Ok(AuthScheme::Basic),
        (_, Some(name)) if http::HeaderName::try_from(name).is_ok() => {
            Ok(AuthScheme::Header(name.to_owned()))
        }
        _ => Err("expected `bearer`, `basic` or `header:NAME`, as in `header:X-Api-Key`".into()),
    }
}

/// Loads the spec in `text`, and adds `expose: search` if the operation count exceeds
/// `MAX_LISTED_TOOLS`. `filter_flag` is the flag that selects fewer operations.
pub fn import_operations(
    project: &NewProject,
    text: &mut String,
    settings: &SpecSettings<'_>,
    filter_flag: &str,
) -> Result<Spec> {
    let (mut spec, warnings) = project.load_spec(text)?;
    anstream::eprint!("{}", diagnostic::render_diagnostics(&warnings));
    let operation_count = spec.manifest.tools.iter().filter(|tool| !tool.is_search_tool()).count();
    ensure!(
        operation_count > 0,
        "{} has no operation that can be imported, so nothing was created",
        settings.document
    );
    eprintln!("Imported {}.", format_count(operation_count, "operation"));
    if settings.expose.is_none() && operation_count > MAX_LISTED_TOOLS {
        *text += "    expose: search\n";
        if !apply_search_exposure(&mut spec.manifest) {
            (spec, _) = project.load_spec(text)?;
        }
        eprintln!(
            "The tool count exceeds {MAX_LISTED_TOOLS}, so the spec has `expose: search`: clients receive four tools that find and call them.\n\
             To list every tool, use `--expose all`, or import fewer with `{filter_flag}`."
        );
    }
    Ok(spec)
}

/// Applies `expose: search` to a loaded server, which avoids a second import. Returns false if an
/// operation has the name of a search tool.
fn apply_search_exposure(manifest: &mut Manifest) -> bool {
    let search_tools: Vec<_> = build_search_tools().into();
    let has_name_conflict = manifest
        .tools
        .iter()
        .any(|tool| search_tools.iter().any(|search_tool| search_tool.name == tool.name));
    manifest.tools.iter_mut().for_each(|tool| tool.unlisted = true);
    manifest.tools.splice(..0, search_tools);
    !has_name_conflict
}
