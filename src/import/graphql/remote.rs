//! Fetches a schema from an endpoint by introspection, or from the URL of a file.

use std::path::{Path, PathBuf};

use url::Url;

use super::introspection::build_queries;
use super::schema::{build_schema, parse_schema_document};
use super::syntax::{MAX_FILE_BYTES, SourceFiles};
use crate::diagnostic::Diagnostic;
use crate::import::fetch::{self, Fetcher};
use crate::import::names::to_snake_case;
use crate::runtime::http::Request;
use crate::runtime::manifest::{GraphQl, HttpSource};
use crate::runtime::{CallError, JsonObject, Variable};

const FILE_EXTENSIONS: [&str; 5] = [".graphql", ".graphqls", ".gql", ".sdl", ".json"];

/// Returns whether `url` is a GraphQL endpoint and not a schema file.
pub fn is_endpoint_url(url: &Url) -> bool {
    // Some endpoints are named `graphql.json`.
    let path = url.path().to_ascii_lowercase();
    path.ends_with("/graphql.json")
        || !FILE_EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

/// Returns the path at which the fetched schema of `source` is saved.
pub fn get_saved_path(directory: &Path, source: &str) -> PathBuf {
    directory.join(format!("{}.schema.graphql", to_snake_case(source)))
}

/// Returns the schema as formatted SDL. The credentials of `source` are sent only to its origin.
pub fn fetch_schema(
    url: &Url,
    source: &HttpSource,
    variables: Vec<Variable>,
) -> Result<String, Box<Diagnostic>> {
    fetch::reject_user_info(url)?;
    let fetcher = Fetcher::new(variables, MAX_FILE_BYTES);
    let credentials = Vec::from_iter(&source.auth);
    let send_request = |request: Result<Request, CallError>| {
        request.and_then(|request| fetcher.fetch_for_source(url, source, &credentials, &request))
    };
    let parse_response = |response: Result<String, CallError>| {
        let text = response.map_err(|error| fetch::describe_fetch_error(url, &error))?;
        format_schema(text, Path::new(url.as_str()))
    };
    if !is_endpoint_url(url) {
        return parse_response(send_request(fetch::build_document_request()));
    }
    let send_introspection_query = |query: String| {
        send_request(GraphQl::new("", "IntrospectionQuery", query).build_request(JsonObject::new()))
    };
    let [newer_queries @ .., oldest_query] = build_queries();
    for query in newer_queries {
        match send_introspection_query(query) {
            Ok(text) => match parse_response(Ok(text)) {
                Ok(schema) => return Ok(schema),
                Err(_) => continue,
            },
            // A server can reject an unknown introspection field with HTTP 400, 422 or 500.
            Err(error) if matches!(error.status, Some(400 | 422 | 500)) => {}
            Err(error) => return parse_response(Err(error)),
        }
    }
    parse_response(send_introspection_query(oldest_query))
}

/// Formats `text` as SDL. Fails for an invalid schema, which must not replace the saved copy.
fn format_schema(text: String, path: &Path) -> Result<String, Box<Diagnostic>> {
    let (mut sources, mut diagnostics) = (SourceFiles::default(), Vec::new());
    let document = parse_schema_document(text, path, &mut sources)?;
    let schema = build_schema(&document, path, &sources, &mut diagnostics);
    match diagnostics.pop().filter(|_| schema.is_none()) {
        Some(error) => Err(error.into()),
        None => Ok(document.to_string()),
    }
}
