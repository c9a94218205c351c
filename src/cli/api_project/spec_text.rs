//! Renders the spec that corresponds to a command's flags.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::{AuthScheme, SOURCE_NAME};
use crate::cli::new_project::{SCHEMA_MODELINE, quote_yaml_scalar};
use crate::import::{fetch::parse_url, names::format_variable_name};

/// The settings common to all imported APIs.
pub struct SpecSettings<'a> {
    pub name: &'a str,
    /// The source's identifying key, such as `openapi`.
    pub kind: &'a str,
    /// The path or URL of the API description.
    pub document: &'a str,
    pub base_url: Option<&'a str>,
    pub auth: Option<&'a AuthScheme>,
    /// The contents of the `include` mapping.
    pub include: Option<String>,
    pub expose: Option<&'a str>,
}

/// Renders `settings` as a spec. The source is last, so that appending a line adds a key to the
/// source.
pub fn render_spec(settings: &SpecSettings<'_>, project: &Path) -> Result<String> {
    let SpecSettings { name, kind, document, base_url, auth, include, expose } = settings;
    let mut variables = EnvEntries { server: name, lines: String::new() };
    if let Some(url) = base_url {
        let settings =
            format!("description: The API's base URL, default: {}", quote_yaml_scalar(url));
        variables.declare_variable("base_url", &settings);
    }
    let auth = auth.map(|auth| variables.declare_credential(auth));
    let document = match parse_url(document) {
        Some(_) => (*document).to_owned(),
        None => format_relative_path(Path::new(document), project)?,
    };

    let mut text =
        format!("{SCHEMA_MODELINE}mcpgen: 1\nname: {}\nversion: 0.1.0\n", quote_yaml_scalar(name));
    if !variables.lines.is_empty() {
        write!(text, "env:\n{}", variables.lines)?;
    }
    writeln!(text, "sources:\n  {SOURCE_NAME}:\n    {kind}: {}", quote_yaml_scalar(&document))?;
    text.extend(auth.map(|auth| format!("    auth: {{ {auth} }}\n")));
    text.extend(include.iter().map(|include| format!("    include: {{ {include} }}\n")));
    text.extend(expose.map(|exposure| format!("    expose: {exposure}\n")));
    Ok(text)
}

/// Accumulates the variable declarations of the spec's `env` mapping.
struct EnvEntries<'a> {
    server: &'a str,
    lines: String,
}

impl EnvEntries<'_> {
    /// Declares a variable and returns the template that reads it.
    fn declare_variable(&mut self, suffix: &str, settings: &str) -> String {
        let name = format_variable_name(self.server, suffix);
        self.lines += &format!("  {name}: {{ {settings} }}\n");
        format!("\"{{{{ env.{name} }}}}\"")
    }

    /// Declares the credential's variables and returns the contents of the source's `auth` mapping.
    fn declare_credential(&mut self, auth: &AuthScheme) -> String {
        match auth {
            AuthScheme::Bearer => {
                let settings = "description: A bearer token for the API, secret: true";
                format!("bearer: {}", self.declare_variable("token", settings))
            }
            AuthScheme::Basic => {
                let username =
                    self.declare_variable("username", "description: The user name for the API");
                let settings =
                    "description: The password for the API, secret: true, optional: true";
                let password = self.declare_variable("password", settings);
                format!("basic: {{ username: {username}, password: {password} }}")
            }
            AuthScheme::Header(header) => {
                let key = self
                    .declare_variable("api_key", "description: The key for the API, secret: true");
                format!("header: {{ name: {}, value: {key} }}", quote_yaml_scalar(header))
            }
        }
    }
}

/// Returns the path of `file` relative to `directory`, with forward slashes so that the spec is
/// portable.
pub fn format_relative_path(file: &Path, directory: &Path) -> Result<String> {
    let parent = file.parent().unwrap_or(Path::new("")).join(".").canonicalize()?;
    let (file, directory) =
        (parent.join(file.file_name().unwrap_or_default()), directory.canonicalize()?);
    let common_count = file
        .components()
        .zip(directory.components())
        .take_while(|(left, right)| left == right)
        .count();
    let path_to_string = |path: &Path| {
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("the document path {path:?} is not valid UTF-8"))
    };
    // There is no relative path between two Windows drives.
    if common_count == 0 {
        return path_to_string(&file);
    }
    let parent_components = directory.components().skip(common_count).map(|_| Component::ParentDir);
    let relative_path: PathBuf =
        parent_components.chain(file.components().skip(common_count)).collect();
    Ok(path_to_string(&relative_path)?.replace(std::path::MAIN_SEPARATOR, "/"))
}
