//! `mcpgen from-graphql`.

use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::api_project::{
    AuthScheme, SOURCE_NAME, SpecSettings, derive_server_name, format_relative_path,
    import_operations, parse_auth, parse_base_url, parse_server_name, render_spec,
};
use super::new_project::{NewProject, quote_yaml_scalar};
use crate::import::fetch::parse_url;
use crate::import::graphql::get_saved_path;
use crate::spec;

/// Words of a host or file name that do not identify an API.
const GENERIC_WORDS: [&str; 7] =
    ["api", "gql", "graphql", "introspection", "localhost", "schema", "www"];

#[derive(clap::Args)]
pub struct Args {
    /// A schema as SDL or introspection JSON, or the URL of an endpoint to introspect
    #[arg(value_name = "FILE|URL")]
    schema: String,
    /// The server's name [default: from the file or host name]
    #[arg(long, value_parser = parse_server_name)]
    name: Option<String>,
    /// The project directory [default: the server's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The endpoint's URL [default: the introspected URL]
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Option<String>,
    /// The authentication scheme: bearer, basic or header:NAME
    #[arg(long, value_name = "SCHEME", value_parser = parse_auth)]
    auth: Option<AuthScheme>,
    /// Import the named operations in this file or directory instead of each root field; may be
    /// repeated
    #[arg(long, value_name = "PATH")]
    operations: Vec<PathBuf>,
    /// Import only queries
    #[arg(long)]
    read_only: bool,
    /// List a tool for each operation, or four tools that search and call them [default: search
    /// above 100 operations]
    #[arg(long, value_parser = ["all", "search"])]
    expose: Option<String>,
}

pub fn run_from_graphql(args: Args) -> Result<ExitCode> {
    let (url, file) = (parse_url(&args.schema), Path::new(&args.schema));
    if url.is_none() {
        fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let name = args.name.clone().unwrap_or_else(|| derive_name(url.as_ref(), file));
    let mut project = NewProject::create(args.out.as_deref().unwrap_or(Path::new(&name)))?;
    let settings = SpecSettings {
        name: &name,
        kind: "graphql",
        document: &args.schema,
        base_url: args.base_url.as_deref(),
        auth: args.auth.as_ref(),
        include: args.read_only.then(|| "methods: [query]".to_owned()),
        expose: args.expose.as_deref(),
    };
    let mut text = render_spec(&settings, &project.project_paths.root)?;
    if !args.operations.is_empty() {
        let paths = args.operations.iter().map(|path| {
            let path = path.canonicalize().with_context(|| {
                format!("cannot resolve the `--operations` path {}", path.display())
            })?;
            Ok(quote_yaml_scalar(&format_relative_path(&path, &project.project_paths.root)?))
        });
        text += &format!("    operations: [{}]\n", paths.collect::<Result<Vec<_>>>()?.join(", "));
    }
    if url.is_some() {
        save_schema(&mut project, &text)?;
    }
    let spec = import_operations(&project, &mut text, &settings, "--operations")?;
    project.write_files(&text, &spec)?;
    Ok(ExitCode::SUCCESS)
}

/// Fetches the schema as `generate --refresh` does, with the credential that the spec declares.
fn save_schema(project: &mut NewProject, spec_text: &str) -> Result<()> {
    let path = get_saved_path(&project.project_paths.root, SOURCE_NAME);
    ensure!(
        path.symlink_metadata().is_err(),
        "{} already exists\nImport that file, or choose another directory with `--out`.",
        path.display()
    );
    project.track_created_file(path);
    let options = spec::LoadOptions { should_refresh: true, ..spec::LoadOptions::default() };
    project.load_spec_with_options(spec_text, &options).map(drop)
}

/// Returns `github` for `https://api.github.com/graphql` and for `github.schema.json`.
fn derive_name(url: Option<&Url>, file: &Path) -> String {
    let full_name = match url {
        Some(url) => url.domain(),
        None => file.file_name().and_then(|name| name.to_str()),
    };
    let stem = full_name.and_then(|name| Some(name.rsplit_once('.')?.0)).unwrap_or_default();
    let words = stem.split(['.', '-', '_']).filter(|word| !GENERIC_WORDS.contains(word));
    derive_server_name(Some(&Vec::from_iter(words).join(" ")))
}
