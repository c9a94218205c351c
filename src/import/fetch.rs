//! Downloads an API description. Only `from-openapi`, `from-graphql` and `generate --refresh` use
//! the network.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use crate::diagnostic::Diagnostic;
use crate::runtime::http::{self, Request};
use crate::runtime::launch;
use crate::runtime::manifest::{Credential, HttpSource, Source};
use crate::runtime::{
    CallContext, CallError, CallErrorKind, Env, Limits, Manifest, OutputValue, Template, Variable,
};

pub(super) const SOURCE_NAME: &str = "document";
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

/// Returns `None` unless `text` is an HTTP or HTTPS URL.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Sends requests with the runtime's HTTP client, which drops credentials on a cross-origin
/// redirect.
pub(super) struct Fetcher {
    variables: Vec<Variable>,
    max_bytes: usize,
}

impl Fetcher {
    /// Creates a fetcher that reads `variables` from the process environment and limits responses
    /// to `max_bytes`.
    pub fn new(variables: Vec<Variable>, max_bytes: usize) -> Self {
        Self { variables, max_bytes }
    }

    /// Creates a call on a server whose only source is `source`, named [`SOURCE_NAME`].
    pub fn create_call(&self, source: impl Into<Source>) -> Result<CallContext, CallError> {
        let env = Env::from_lookup(&self.variables, |name| std::env::var(name).ok());
        let mut manifest = Manifest::new("mcpgen", env!("CARGO_PKG_VERSION"))
            .limits(Limits::new().read_bytes(self.max_bytes as u32))
            .source(SOURCE_NAME, source);
        manifest.variables.clone_from(&self.variables);
        let server = launch::create_state(manifest, launch::NO_HANDLERS, env)?;
        Ok(CallContext::new(Arc::new(server)))
    }

    /// Fails if a variable that `credential` requires is unset.
    pub fn check_credential(&self, credential: &Credential) -> Result<(), CallError> {
        let call = self.create_call(HttpSource::default().auth(credential.clone()))?;
        call.get_source::<http::HttpSource>(SOURCE_NAME)?.auth[0].check_configuration(&call)
    }

    pub fn fetch_document(
        &self,
        url: &Url,
        credentials: &[&Credential],
    ) -> Result<String, CallError> {
        self.send_request(url, &HttpSource::default(), credentials, build_document_request()?)
    }

    /// Fetches `url`, with `credentials` and the settings of `source` only if `url` has the
    /// source's origin.
    pub fn fetch_for_source(
        &self,
        url: &Url,
        source: &HttpSource,
        credentials: &[&Credential],
        request: &Request,
    ) -> Result<String, CallError> {
        let send_anonymously =
            || self.send_request(url, &HttpSource::default(), &[], request.clone());
        if !self.resolve_base_url(source).is_ok_and(|base_url| base_url.origin() == url.origin()) {
            return send_anonymously();
        }
        match self.send_request(url, source, credentials, request.clone()) {
            // A public document can be fetched while the credential's variables are unset.
            Err(setup_error) if matches!(setup_error.kind, CallErrorKind::Setup) => {
                send_anonymously()
                    .map_err(|error| if is_unauthorized(&error) { setup_error } else { error })
            }
            response => response,
        }
    }

    fn resolve_base_url(&self, source: &HttpSource) -> Result<Url, CallError> {
        let default_url = source.default_url.clone();
        let call =
            self.create_call(HttpSource { default_url, ..HttpSource::new(source.url.clone()) })?;
        call.get_source::<http::HttpSource>(SOURCE_NAME)?
            .resolve_base_url(&call, &Request::default())
    }

    /// Sends `credentials`, and uses the headers and TLS settings of `api_source`.
    fn send_request(
        &self,
        url: &Url,
        api_source: &HttpSource,
        credentials: &[&Credential],
        request: Request,
    ) -> Result<String, CallError> {
        let mut call = self.create_call(HttpSource {
            headers: api_source.headers.clone(),
            auth: credentials.iter().copied().cloned().collect(),
            tls: api_source.tls.clone(),
            ..HttpSource::new(Template::from_literal(url.as_str()))
        })?;
        let output = run_with_timeout(async {
            call.deadline = Some(tokio::time::Instant::now() + FETCH_TIMEOUT);
            call.get_source::<http::HttpSource>(SOURCE_NAME)?
                .send_request(&call, request, &[])
                .await
        })?;
        Ok(match output.value {
            OutputValue::Text(text) => text,
            OutputValue::Bytes(bytes) => encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
            // The JSON is pretty-printed, so that a change produces a line-based diff.
            json => format!("{:#}\n", json.to_json(None)),
        })
    }
}

pub(super) fn build_document_request() -> Result<Request, CallError> {
    let mut request = Request::new("GET", "")?;
    request.set_header("accept", "application/json, application/yaml, */*;q=0.1")?;
    Ok(request)
}

pub(super) fn reject_user_info(url: &Url) -> Result<(), Box<Diagnostic>> {
    if url.password().is_none() && url.username().is_empty() {
        return Ok(());
    }
    let message = "the document URL contains a credential, which would be stored in the spec";
    let hint = "remove the credential from the URL, and use `--auth basic` or the source's `auth`";
    Err(Diagnostic::error(message).hint(hint).into())
}

pub(super) fn is_unauthorized(error: &CallError) -> bool {
    matches!(error.status, Some(401 | 403))
}

pub(super) fn describe_fetch_error(url: &Url, error: &CallError) -> Diagnostic {
    let cause = match error.status {
        Some(status) => format!("the server responded with HTTP {status}"),
        None => error.message.clone(),
    };
    let hint = if is_unauthorized(error) {
        "check the source's credential, which is sent only if the document is on the API's origin"
    } else {
        "check the URL, or download the document and import the file"
    };
    Diagnostic::error(format!("cannot fetch {url}: {cause}")).hint(hint)
}

/// Blocks on `request` for at most [`FETCH_TIMEOUT`].
pub(super) fn run_with_timeout<T>(
    request: impl Future<Output = Result<T, CallError>>,
) -> Result<T, CallError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime
        .map_err(|error| CallError::setup(format!("cannot start the async runtime: {error}")))?;
    runtime.block_on(async {
        tokio::time::timeout(FETCH_TIMEOUT, request).await.unwrap_or_else(|_| {
            let timeout_seconds = FETCH_TIMEOUT.as_secs();
            Err(CallError::upstream(format!("the request timed out after {timeout_seconds} s")))
        })
    })
}
