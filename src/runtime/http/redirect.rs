//! Follows redirects. No header, credential or body is sent to another origin.

use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};

use super::Request;
use super::request::append_query_pairs;
use crate::runtime::{ActionOutput, CallContext, CallError, OutputValue};

const MAX_REDIRECTS: usize = 10;

/// The current request of a redirect chain.
pub struct RedirectHop {
    pub method: Method,
    pub url: Url,
    /// False after any cross-origin redirect, even if a later hop has the original origin.
    pub is_same_origin: bool,
    pub redirect_count: usize,
    has_body: bool,
}

/// The credentials in the URL of the original request.
pub struct UrlCredentials<'a> {
    /// The encoded pairs that `auth` added.
    pub query_pairs: Vec<String>,
    /// The values of the secret variables that the URL is rendered from.
    pub secrets: Vec<&'a str>,
}

impl UrlCredentials<'_> {
    /// Whether `encoded_text` contains a credential. Weak secrets that are not in the original URL,
    /// such as the password `admin`, are ignored: they may equal an ordinary parameter value.
    fn is_contained_in(&self, encoded_text: &str, call: &CallContext) -> bool {
        let decoded_text = percent_decode_str(encoded_text).decode_utf8_lossy();
        [encoded_text, &decoded_text].into_iter().any(|text| {
            let mut pairs = text.split(['?', '&', '#']);
            call.contains_credential(text)
                || self.secrets.iter().any(|secret| text.contains(secret))
                || pairs.any(|pair| {
                    self.query_pairs.iter().any(|credential_pair| credential_pair == pair)
                })
        })
    }
}

impl RedirectHop {
    pub fn new(request: &Request, url: Url) -> Self {
        let (method, has_body) = (request.method.clone(), request.body.is_some());
        Self { method, url, is_same_origin: true, redirect_count: 0, has_body }
    }

    /// Builds this hop with the headers and body of `request` that may be sent to its origin.
    pub fn build_request(&self, client: &Client, request: &Request) -> RequestBuilder {
        let mut headers = request.headers.clone();
        if !self.is_same_origin {
            headers = headers.remove(ACCEPT).map(|value| (ACCEPT, value)).into_iter().collect();
        } else if self.method != request.method || self.has_body != request.body.is_some() {
            headers.remove(CONTENT_TYPE);
        }
        let builder = client.request(self.method.clone(), self.url.clone()).headers(headers);
        match &request.body {
            Some(body) if self.has_body => builder.body(body.clone()),
            // Some servers return 411 for these methods without `Content-Length`.
            _ if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) => {
                builder.header(CONTENT_LENGTH, 0)
            }
            _ => builder,
        }
    }

    pub fn find_redirect_target(&self, response: &Response) -> Option<Url> {
        let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
        let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
        self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
    }

    /// Advances this hop to the redirect URL `target_url`.
    pub fn follow_redirect(
        &mut self,
        status: StatusCode,
        mut target_url: Url,
        credentials: &UrlCredentials<'_>,
        call: &CallContext,
    ) -> Result<(), CallError> {
        self.redirect_count += 1;
        if self.redirect_count > MAX_REDIRECTS {
            return Err(CallError::upstream(format!(
                "The API exceeded the limit of {MAX_REDIRECTS} redirects, probably in a redirect loop."
            )));
        }
        // A 301 keeps the method: a GET would report success for a write that was never applied.
        if (status == StatusCode::SEE_OTHER && self.method != Method::HEAD)
            || (status == StatusCode::FOUND && self.method == Method::POST)
        {
            (self.method, self.has_body) = (Method::GET, false);
        }
        self.is_same_origin &= target_url.origin() == self.url.origin();
        if self.is_same_origin {
            append_query_pairs(&mut target_url, &credentials.query_pairs);
        } else if self.method.is_safe() && !self.has_body {
            remove_secrets(&mut target_url, call, credentials)?;
        } else {
            return Err(CallError::upstream(format!(
                "The API redirected this {} to another origin, {}, and the redirect was not \
                 followed. Ask the user to check the source's `url`.",
                self.method,
                target_url.origin().ascii_serialization()
            )));
        }
        self.url = target_url;
        Ok(())
    }

    /// Fails if a request for JSON was redirected to an HTML page, which is usually a login form.
    pub fn reject_html_page(
        &self,
        output: &ActionOutput,
        request: &Request,
    ) -> Result<(), CallError> {
        let is_success =
            output.response.as_ref().is_some_and(|response_head| response_head.status < 300);
        let is_html =
            matches!(output.mime_type.as_deref(), Some("text/html" | "application/xhtml+xml"));
        // Some APIs label JSON as HTML, and others send an empty body.
        let has_html_body = matches!(&output.value, OutputValue::Text(text) if !text.is_empty());
        if self.redirect_count > 0
            && is_success
            && is_html
            && has_html_body
            && request.expects_json()
        {
            return Err(CallError::upstream(format!(
                "The API redirected to the HTML page {}{}; expected JSON. If that is a login \
                 page, ask the user to check the credential and the source's `url`.",
                self.url.origin().ascii_serialization(),
                self.url.path()
            )));
        }
        Ok(())
    }
}

/// Removes credentials from the query of `target_url`, and fails if any remains in the URL. An API
/// often copies the query, including the API key, into `Location`.
fn remove_secrets(
    target: &mut Url,
    call: &CallContext,
    credentials: &UrlCredentials<'_>,
) -> Result<(), CallError> {
    let pairs = target.query().unwrap_or_default().split('&');
    let query =
        Vec::from_iter(pairs.filter(|pair| !credentials.is_contained_in(pair, call))).join("&");
    target.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    if credentials.is_contained_in(target.as_str(), call) {
        return Err(CallError::upstream(
            "The API redirected to another origin with a credential in the URL, and the redirect \
             was not followed.",
        ));
    }
    Ok(())
}
