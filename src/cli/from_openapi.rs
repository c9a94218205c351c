//! `mcpgen from-openapi`.

use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode};

use anyhow::{Context, Result, ensure};

use super::api_project::{
    AuthScheme, SOURCE_NAME, SpecSettings, derive_server_name, format_relative_path,
    import_operations, parse_auth, parse_base_url, parse_server_name, render_spec,
};
use super::new_project::{NewProject, diagnostics_to_error, quote_yaml_scalar};
use crate::import::fetch::parse_url;
use crate::import::names::format_variable_name;
use crate::import::openapi::{self, FetchCredential, FetchedDocument};
use crate::runtime::manifest::{ApiKey, Basic, Bearer, Credential};
use crate::runtime::{Manifest, Variable};

#[derive(clap::Args)]
pub struct Args {
    /// A Swagger 2.0 or OpenAPI 3 document, in JSON or YAML
    #[arg(value_name = "FILE|URL")]
    document: String,
    /// The server's name [default: from the document's title]
    #[arg(long, value_parser = parse_server_name)]
    name: Option<String>,
    /// The project directory [default: the server's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The API's base URL, which overrides the document's servers
    #[arg(long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Option<String>,
    /// Import only the operations with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Import only GET, HEAD, OPTIONS and QUERY operations
    #[arg(long)]
    read_only: bool,
    /// List a tool for each operation, or four tools that search and call them [default: search
    /// above 100 operations]
    #[arg(long, value_parser = ["all", "search"])]
    expose: Option<String>,
    /// The authentication scheme, if the document declares none or requires authentication itself:
    /// bearer, basic or header:NAME
    #[arg(long, value_name = "SCHEME", value_parser = parse_auth)]
    auth: Option<AuthScheme>,
    /// The directory that files referenced by `$ref` must be in [default: the document's]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub fn run_from_openapi(args: Args) -> Result<ExitCode> {
    let fetched_document = parse_url(&args.document)
        .map(|url| openapi::fetch_document(&url, select_fetch_credential(&args, &url)));
    let fetched_document =
        fetched_document.transpose().map_err(|error| diagnostics_to_error(&[*error]))?;
    let file = Path::new(&args.document);
    if fetched_document.is_none() {
        fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    }
    let name = match (&args.name, &fetched_document) {
        (Some(name), _) => name.clone(),
        (None, Some(fetched_document)) => derive_server_name(fetched_document.title.as_deref()),
        (None, None) => {
            let title =
                openapi::read_title(file).map_err(|error| diagnostics_to_error(&[*error]))?;
            derive_server_name(title.as_deref())
        }
    };
    let mut project = NewProject::create(args.out.as_deref().unwrap_or(Path::new(&name)))?;
    if let Some(fetched_document) = &fetched_document {
        save_document(fetched_document, &mut project)?;
    }

    let settings = SpecSettings {
        name: &name,
        kind: "openapi",
        document: &args.document,
        base_url: args.base_url.as_deref(),
        auth: args.auth.as_ref(),
        include: render_include_rule(&args),
        expose: args.expose.as_deref(),
    };
    let mut text = render_spec(&settings, &project.project_paths.root)?;
    if let Some(root) = &args.root {
        let root = root
            .canonicalize()
            .with_context(|| format!("cannot resolve the `--root` path {}", root.display()))?;
        let root = format_relative_path(&root, &project.project_paths.root)?;
        text += &format!("    root: {}\n", quote_yaml_scalar(&root));
    }
    let spec = import_operations(&project, &mut text, &settings, "--tag")?;
    if args.auth.is_none() {
        eprintln!("{}", describe_credentials(&spec.manifest));
    }
    project.write_files(&text, &spec)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the credential to send if `document_url` requires one, or a hint that explains why no
/// credential is sent.
fn select_fetch_credential(
    args: &Args,
    document_url: &url::Url,
) -> Result<FetchCredential, &'static str> {
    let (Some(auth), Some(server_name)) = (&args.auth, &args.name) else {
        return Err("pass both `--auth` and `--name`, and set the variable that `--auth` reads");
    };
    let base_url = args.base_url.as_deref().and_then(parse_url);
    if base_url.is_some_and(|base_url| base_url.origin() != document_url.origin()) {
        return Err(
            "the credential was not sent because `--base-url` has a different origin; download the document and import the file",
        );
    }
    let mut variables = Vec::new();
    let mut declare_variable = |suffix: &str| {
        let name = format_variable_name(server_name, suffix);
        variables.push(Variable::new(name.clone()).optional(true).secret(true));
        format!("{{{{ env.{name} }}}}")
    };
    let credential: Credential = match auth {
        AuthScheme::Bearer => Bearer::new(declare_variable("token")).into(),
        AuthScheme::Basic => {
            Basic::new(declare_variable("username")).password(declare_variable("password")).into()
        }
        AuthScheme::Header(name) => {
            ApiKey::header(name.clone(), declare_variable("api_key")).into()
        }
    };
    Ok(FetchCredential { credential, variables })
}

/// Saves `fetched_document` in the spec's directory.
fn save_document(fetched_document: &FetchedDocument, project: &mut NewProject) -> Result<()> {
    for saved_path in openapi::get_saved_paths(&project.project_paths.root, SOURCE_NAME) {
        ensure!(
            saved_path.symlink_metadata().is_err(),
            "{} already exists\nImport that file, or choose another directory with `--out`.",
            saved_path.display()
        );
        project.track_created_file(saved_path);
    }
    fetched_document.save_copy(&project.project_paths.root, SOURCE_NAME).with_context(|| {
        format!("cannot save the fetched document in {}", project.project_paths.root.display())
    })?;
    Ok(())
}

fn describe_credentials(manifest: &Manifest) -> String {
    let base_url = format_variable_name(&manifest.name, "base_url");
    let names = manifest.variables.iter().map(|variable| &*variable.name);
    let credentials: Vec<_> = names.filter(|name| *name != base_url).collect();
    if credentials.is_empty() {
        "The document declares no security scheme. If the API requires authentication, use `--auth`, or add `auth` to the source.".to_owned()
    } else {
        format!("Credentials are read from {}.", credentials.join(", "))
    }
}

fn render_include_rule(args: &Args) -> Option<String> {
    let mut rules = Vec::new();
    if !args.tag.is_empty() {
        let tags: Vec<_> = args.tag.iter().map(|tag| quote_yaml_scalar(tag)).collect();
        rules.push(format!("tags: [{}]", tags.join(", ")));
    }
    if args.read_only {
        rules.push("methods: [GET, HEAD, OPTIONS, QUERY]".to_owned());
    }
    (!rules.is_empty()).then(|| rules.join(", "))
}
