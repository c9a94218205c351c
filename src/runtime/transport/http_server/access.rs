//! `Host` and `Origin` validation against DNS rebinding and cross-site requests, and CORS.

use std::net::IpAddr;

use http::header::{self, HeaderMap, HeaderValue};
use http::{StatusCode, uri::Authority};

use super::{Body, HttpListener, Rejection, Response};
use crate::runtime::{CallError, Scope, Template};

/// The allowed hosts and origins, in lower case.
pub struct AccessPolicy {
    allowed_hosts: Vec<String>,
    allowed_origins: Vec<String>,
}

impl AccessPolicy {
    pub fn new(
        listener: &HttpListener,
        scope: &Scope,
        public_host: Option<&str>,
    ) -> Result<Self, CallError> {
        let mut hosts = render_allowlist(&listener.allowed_hosts, scope)?;
        hosts.extend(std::iter::once("localhost").chain(public_host).map(str::to_owned));
        Ok(Self {
            allowed_hosts: hosts,
            allowed_origins: render_allowlist(&listener.allowed_origins, scope)?,
        })
    }

    /// Validates `Host` and `Origin`. `local_address` is the connection's local address. Returns
    /// the origin of an allowed cross-origin request, which needs [`add_cors_headers`].
    pub fn check_headers(
        &self,
        headers: &HeaderMap,
        local_address: IpAddr,
    ) -> Result<Option<HeaderValue>, Rejection> {
        let mut values = headers.get_all(header::HOST).iter();
        let host = values.next().filter(|_| values.next().is_none());
        let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.filter(|host| !host.as_str().contains('@')).ok_or_else(|| {
            Rejection::new(StatusCode::BAD_REQUEST, "Expected exactly one valid `Host` header.")
        })?;
        if !self.allows_host(&host, local_address) {
            return Err(create_forbidden_rejection("host", host.as_str()));
        }
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(None) };
        let text = String::from_utf8_lossy(origin.as_bytes()).to_ascii_lowercase();
        if self.allowed_origins.iter().any(|allowed_entry| {
            *allowed_entry == text || matches_wildcard_port(allowed_entry, &text)
        }) {
            return Ok(Some(origin.clone()));
        }
        match text.split_once("://") {
            Some(("http" | "https", authority)) if host == authority => Ok(None),
            _ => Err(create_forbidden_rejection("origin", &text)),
        }
    }

    /// DNS rebinding requires a domain name, so the server's own IP addresses are always allowed.
    fn allows_host(&self, host: &Authority, local_address: IpAddr) -> bool {
        let address = host.host().trim_matches(['[', ']']).parse::<IpAddr>();
        if address
            .is_ok_and(|address| address.is_loopback() || address == local_address.to_canonical())
        {
            return true;
        }
        let name = host.host().to_ascii_lowercase();
        self.allowed_hosts.iter().any(|allowed_entry| {
            let subdomain_suffix =
                allowed_entry.strip_prefix('*').filter(|domain| domain.starts_with('.'));
            *allowed_entry == name
                || host == allowed_entry
                || subdomain_suffix.is_some_and(|suffix| name.ends_with(suffix))
        })
    }
}

fn render_allowlist(templates: &[Template], scope: &Scope) -> Result<Vec<String>, CallError> {
    let mut entries = Vec::new();
    for template in templates {
        let text = template.render_optional(scope)?.unwrap_or_default().to_ascii_lowercase();
        let values = text.split(',').map(|entry| entry.trim().trim_end_matches('/'));
        entries.extend(values.filter(|entry| !entry.is_empty()).map(str::to_owned));
    }
    Ok(entries)
}

/// Whether `allowed_entry` has a wildcard port, as in `http://localhost:*`, and matches `origin`.
fn matches_wildcard_port(allowed_entry: &str, origin: &str) -> bool {
    let port =
        allowed_entry.strip_suffix(":*").and_then(|authority| origin.strip_prefix(authority));
    port.is_some_and(|port| {
        port.is_empty() || port.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok())
    })
}

fn create_forbidden_rejection(header_name: &str, value: &str) -> Rejection {
    let message = format!(
        "The {header_name} `{value}` is not in this server's `serve.allowed_{header_name}s`."
    );
    Rejection::new(StatusCode::FORBIDDEN, message)
}

/// Builds the response to a CORS preflight request from an allowed origin.
pub fn build_preflight_response(request_headers: &HeaderMap) -> Response {
    let mut response = Body::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    let methods = HeaderValue::from_static("GET, POST, DELETE");
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, methods);
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, 600.into());
    if let Some(names) = request_headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    response
}

/// Adds the CORS headers that let `origin` read the response.
pub fn add_cors_headers(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    let exposed_headers = HeaderValue::from_static("mcp-session-id, www-authenticate, retry-after");
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed_headers);
    headers.insert(header::VARY, header::ORIGIN.into());
}
