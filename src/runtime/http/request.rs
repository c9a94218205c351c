//! An HTTP request whose path, query, headers and body are already encoded.

use std::{collections::HashSet, fmt::Write};

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};

use crate::runtime::{CallError, CowStr, Effect, EffectKind, template::encode_pair};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: Method,
    /// The percent-encoded path, which is appended to the source's URL.
    pub path: String,
    /// A URL that replaces `path`, such as a `next` link. It must be under the source's URL.
    pub url: Option<String>,
    /// Overrides the source's `default_url` for this request.
    pub default_url: Option<String>,
    /// `name=value` pairs, percent-encoded.
    pub query: Vec<String>,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// The response header names that the OpenAPI document declares, matched case-insensitively.
    /// These headers are included in the result.
    pub response_headers: Vec<CowStr>,
    /// The environment variables that the path and query are rendered from.
    pub url_variables: Vec<String>,
    /// Whether the request has no side effects despite its method, such as a GraphQL query.
    pub is_read_only: bool,
    /// The GraphQL operation in the body, by which mocks distinguish requests to one endpoint.
    pub operation_name: Option<CowStr>,
}

impl Request {
    /// Creates a request. `path` may include a query string.
    pub fn new(method: &str, path: &str) -> Result<Self, CallError> {
        let method = Method::from_bytes(method.as_bytes())
            .map_err(|_| CallError::setup(format!("`{method}` is not an HTTP method.")))?;
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let query = query.split('&').filter(|pair| !pair.is_empty()).map(str::to_owned).collect();
        Ok(Self { method, path: path.to_owned(), query, ..Self::default() })
    }

    pub fn add_query_parameter(&mut self, name: &str, value: &str) {
        self.query.push(encode_pair(name, value));
    }

    /// Sets the header `name`, replacing any existing value.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), CallError> {
        let header = HeaderName::try_from(name)
            .map_err(|_| CallError::input(format!("`{name}` is not a valid header name.")))?;
        let value = HeaderValue::from_bytes(value.as_bytes());
        let value = value.map_err(|_| {
            CallError::input(format!(
                "The header `{name}` must not contain a line break or other control character."
            ))
        })?;
        self.headers.insert(header, value);
        Ok(())
    }

    /// Adds a cookie. Only the characters that RFC 6265 forbids are encoded, since servers rarely
    /// decode cookies.
    pub fn add_cookie(&mut self, name: &str, value: &str) -> Result<(), CallError> {
        const COOKIE_VALUE_ENCODE_SET: &percent_encoding::AsciiSet =
            &percent_encoding::CONTROLS.add(b' ').add(b'"').add(b';').add(b'\\');
        const COOKIE_NAME_ENCODE_SET: &percent_encoding::AsciiSet =
            &COOKIE_VALUE_ENCODE_SET.add(b'=').add(b',');
        let name = percent_encoding::utf8_percent_encode(name, COOKIE_NAME_ENCODE_SET);
        let existing_cookies = self.headers.get(COOKIE).map(|existing_cookies| {
            format!("{}; ", String::from_utf8_lossy(existing_cookies.as_bytes()))
        });
        let value = percent_encoding::utf8_percent_encode(value, COOKIE_VALUE_ENCODE_SET);
        self.set_header(
            "cookie",
            &format!("{}{name}={value}", existing_cookies.unwrap_or_default()),
        )
    }

    /// Sets the body. An existing `Content-Type` header overrides `content_type`.
    pub fn set_body(
        &mut self,
        content_type: &str,
        body: impl Into<Bytes>,
    ) -> Result<(), CallError> {
        self.body = Some(body.into());
        if self.headers.contains_key(CONTENT_TYPE) {
            Ok(())
        } else {
            self.set_header("content-type", content_type)
        }
    }

    /// Whether sending this request with `method`, which a redirect may have changed, has no side
    /// effects.
    pub(super) fn is_safe(&self, method: &Method) -> bool {
        self.is_read_only || super::Http::is_safe_method(method.as_str())
    }

    /// True if `Accept` lists JSON and not HTML or, without `Accept`, if the body is JSON.
    pub(super) fn expects_json(&self) -> bool {
        let header = self.headers.get(ACCEPT).or_else(|| self.headers.get(CONTENT_TYPE));
        let media_types = header.and_then(|value| value.to_str().ok()).map(str::to_ascii_lowercase);
        media_types.is_some_and(|types| types.contains("json") && !types.contains("html"))
    }

    /// Returns the query pairs of this request that are absent from `original_request`.
    pub(super) fn find_added_query_pairs(&self, original_request: &Self) -> Vec<String> {
        let original_pairs: HashSet<_> = original_request.query.iter().collect();
        self.query.iter().filter(|pair| !original_pairs.contains(pair)).cloned().collect()
    }

    /// Returns the target URL, which always has the origin and the path prefix of `base_url`.
    pub(super) fn resolve_url(&self, base_url: &Url) -> Result<Url, CallError> {
        let prefix = base_url.path().trim_end_matches('/');
        let mut url = base_url.clone();
        if let Some(explicit_url) = &self.url {
            let is_under_base = |url: &Url| {
                url.origin() == base_url.origin()
                    && format!("{}/", url.path()).starts_with(&format!("{prefix}/"))
            };
            url = base_url.join(explicit_url).ok().filter(is_under_base).ok_or_else(|| {
                CallError::refused(format!(
                    "`{explicit_url}` is outside the source's base `url`, so no request was sent."
                ))
            })?;
        } else {
            let is_dot_segment = |segment: &str| {
                matches!(
                    &*percent_encoding::percent_decode_str(segment).decode_utf8_lossy(),
                    "." | ".."
                )
            };
            if self.path.split(['/', '\\']).any(is_dot_segment) {
                return Err(CallError::input(format!(
                    "The path `{}` has a `.` or `..` segment, which would resolve to a different route.",
                    self.path
                )));
            }
            if !self.path.is_empty() {
                url.set_path(&format!(
                    "{prefix}{}{}",
                    if self.path.starts_with('/') { "" } else { "/" },
                    self.path
                ));
            }
        }
        append_query_pairs(&mut url, &self.query);
        Ok(url)
    }

    pub(super) fn to_effect(&self, base_url: &Url, url: &Url) -> Effect {
        let path =
            url.path().strip_prefix(base_url.path().trim_end_matches('/')).unwrap_or(url.path());
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut details = format!("{} {url}\n", self.method);
        for (name, value) in &self.headers {
            let _ = writeln!(details, "{name}: {}", String::from_utf8_lossy(value.as_bytes()));
        }
        if let Some(body) = &self.body {
            let _ = writeln!(details, "\n{}", String::from_utf8_lossy(body));
        }
        let summary = match &self.operation_name {
            Some(name) => format!("{} {}?operationName={name}", self.method, url.path()),
            None => format!("{} {path}{query}", self.method),
        };
        Effect { kind: EffectKind::Http, summary, details }
    }
}

/// Appends the `pairs` that `url` does not already contain: a link from the API may include the API
/// key.
pub(super) fn append_query_pairs(url: &mut Url, pairs: &[String]) {
    if pairs.is_empty() {
        return;
    }
    let existing_pairs: Vec<&str> =
        url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).collect();
    let added_pairs =
        pairs.iter().map(String::as_str).filter(|pair| !existing_pairs.contains(pair));
    let query = existing_pairs.iter().copied().chain(added_pairs).collect::<Vec<_>>().join("&");
    url.set_query(Some(&query));
}
