//! Fetches a document from a URL, authenticating if required, and saves it in the spec directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use url::Url;

use super::importer::{ImportOptions, import_document};
use super::limits::MAX_DOCUMENT_BYTES;
use super::loader::parse_title;
use crate::diagnostic::Diagnostic;
use crate::import::fetch::{
    Fetcher, build_document_request, describe_fetch_error, is_unauthorized, reject_user_info,
};
use crate::import::names::{format_variable_name, to_snake_case};
use crate::runtime::manifest::{Credential, HttpSource};
use crate::runtime::{CallError, Variable};

/// A response body that was validated as an OpenAPI document.
pub struct FetchedDocument {
    pub title: Option<String>,
    text: String,
}

/// The credential that `from-openapi --auth` selects, and the variables that it reads.
pub struct FetchCredential {
    pub credential: Credential,
    pub variables: Vec<Variable>,
}

/// Returns the JSON path and the YAML path at which the document of `source` may be saved.
pub fn get_saved_paths(directory: &Path, source: &str) -> [PathBuf; 2] {
    let stem = to_snake_case(source);
    ["json", "yaml"].map(|extension| directory.join(format!("{stem}.openapi.{extension}")))
}

/// Fetches `url` anonymously, and again with the credential after HTTP 401 or 403.
///
/// If there is no credential to send, `credential_result` contains the hint for that error.
pub fn fetch_document(
    url: &Url,
    credential_result: Result<FetchCredential, &str>,
) -> Result<FetchedDocument, Box<Diagnostic>> {
    reject_user_info(url)?;
    let anonymous_response = Fetcher::new(Vec::new(), MAX_DOCUMENT_BYTES).fetch_document(url, &[]);
    let Some(error) = anonymous_response.as_ref().err().filter(|error| is_unauthorized(error))
    else {
        return parse_response(url, anonymous_response);
    };
    let FetchCredential { credential, variables } =
        credential_result.map_err(|hint| describe_fetch_error(url, error).hint(hint))?;
    let names = Vec::from_iter(variables.iter().map(|variable| &*variable.name)).join(" and ");
    let fetcher = Fetcher::new(variables, MAX_DOCUMENT_BYTES);
    let response = match fetcher.check_credential(&credential) {
        Ok(()) => fetcher.fetch_document(url, &[&credential]),
        Err(_) => anonymous_response,
    };
    if let Some(error) = response.as_ref().err().filter(|error| is_unauthorized(error)) {
        let hint = format!("set {names} to a credential that can read the document");
        return Err(describe_fetch_error(url, error).hint(hint).into());
    }
    parse_response(url, response)
}

/// Fetches `url` again, with the credentials of `source` only if `url` is on the API's origin.
///
/// `options.file` is the previously saved copy, which may not exist. It supplies the default server
/// and the security schemes, so the new response cannot influence where a credential is sent.
pub fn refresh_document(
    url: &Url,
    options: &ImportOptions<'_>,
    source: &HttpSource,
    mut variables: Vec<Variable>,
) -> Result<FetchedDocument, Box<Diagnostic>> {
    reject_user_info(url)?;
    let (default_url, schemes) = import_document(options, &mut Vec::new())
        .map_or_default(|previous_api| (previous_api.server, previous_api.schemes));
    let base_url_variable = format_variable_name(options.variable_prefix, "base_url");
    let mut api = source.clone();
    if api.url.is_empty() {
        api.url = format!("{{{{ env.{base_url_variable} }}}}").into();
    }
    api.default_url = default_url.map(Into::into);
    let implicit_variables = schemes.iter().flat_map(|scheme| scheme.variables.iter().cloned());
    for variable in implicit_variables.chain([Variable::new(base_url_variable).optional(true)]) {
        if variables.iter().all(|declared_variable| declared_variable.name != variable.name) {
            variables.push(variable);
        }
    }

    let fetcher = Fetcher::new(variables, MAX_DOCUMENT_BYTES);
    let mut credentials: Vec<_> = source.auth.iter().collect();
    if credentials.is_empty() {
        let mut candidates = schemes.iter().map(|scheme| &scheme.credential);
        credentials
            .extend(candidates.find(|candidate| fetcher.check_credential(candidate).is_ok()));
    }
    let response = build_document_request()
        .and_then(|request| fetcher.fetch_for_source(url, &api, &credentials, &request));
    parse_response(url, response)
}

fn parse_response(
    url: &Url,
    response: Result<String, CallError>,
) -> Result<FetchedDocument, Box<Diagnostic>> {
    let text = response.map_err(|error| describe_fetch_error(url, &error))?;
    Ok(FetchedDocument { title: parse_title(Path::new(url.as_str()), text.clone())?, text })
}

impl FetchedDocument {
    /// Atomically replaces the saved copy of the document of `source` in `directory`.
    pub fn save_copy(&self, directory: &Path, source: &str) -> io::Result<()> {
        let [json_path, yaml_path] = get_saved_paths(directory, source);
        let (path, stale_path) = if self.text.starts_with('{') {
            (json_path, yaml_path)
        } else {
            (yaml_path, json_path)
        };
        if !fs::read(&path).is_ok_and(|saved_bytes| saved_bytes == self.text.as_bytes()) {
            // `File::create_new` uses the default permissions, whereas tempfile would use 0600.
            let mut file = tempfile::Builder::new()
                .make_in(directory.join("."), |path| File::create_new(path))?;
            file.write_all(self.text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
        }
        if stale_path.exists() {
            fs::remove_file(stale_path)?;
        }
        Ok(())
    }
}
