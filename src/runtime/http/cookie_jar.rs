//! The `CookieJar` trait, and the merging of stored cookies with those that a request sets.

use reqwest::Url;
use reqwest::header::{COOKIE, HeaderMap};

use super::Request;
use crate::runtime::{CallContext, CallError};

/// Stores the cookies that an API has set. Used only for requests to the source's origin.
pub trait CookieJar: Send + Sync {
    /// Returns the name and value of each of the caller's cookies for `url`.
    fn get_cookies(
        &self,
        call: &CallContext,
        url: &Url,
    ) -> Result<Vec<(String, String)>, CallError>;

    /// Stores the `Set-Cookie` headers of a response from `url`.
    fn store_cookies(
        &self,
        call: &CallContext,
        url: &Url,
        headers: &HeaderMap,
    ) -> Result<(), CallError>;
}

/// Returns `authenticated_request` with `stored_cookies` added. A stored cookie replaces a
/// credential of the same name, since the API has renewed it, but not a cookie that
/// `original_request` sets.
pub fn add_stored_cookies(
    original_request: &Request,
    authenticated_request: &Request,
    mut stored_cookies: Vec<(String, String)>,
) -> Result<Request, CallError> {
    let mut request = authenticated_request.clone();
    let get_name = |pair: &str| pair.split('=').next().unwrap_or_default().to_owned();
    let explicit_names =
        Vec::from_iter(list_cookie_pairs(original_request).iter().map(|pair| get_name(pair)));
    stored_cookies.retain(|(name, _)| !explicit_names.contains(name));
    if !stored_cookies.is_empty() {
        let mut pairs = list_cookie_pairs(authenticated_request);
        pairs.retain(|pair| stored_cookies.iter().all(|(name, _)| *name != get_name(pair)));
        pairs.extend(stored_cookies.iter().map(|(name, value)| format!("{name}={value}")));
        request.set_header("cookie", &pairs.join("; "))?;
    }
    Ok(request)
}

fn list_cookie_pairs(request: &Request) -> Vec<String> {
    let header = request.headers.get(COOKIE).map(|value| String::from_utf8_lossy(value.as_bytes()));
    header.iter().flat_map(|text| text.split(';')).map(|pair| pair.trim().to_owned()).collect()
}
