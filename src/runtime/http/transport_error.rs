//! Classifies and describes the errors of requests that received no response.

use std::{error::Error, io};

use super::redirect::RedirectHop;
use crate::runtime::{CallError, tls::find_hint};

/// Returns the causes of `error`, outermost first. `io::Error::source` skips the wrapped error, so
/// `get_ref` is used instead.
fn iter_causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(io_error) => {
            io_error.get_ref().map(|inner_error| inner_error as &(dyn Error + 'static))
        }
        None => cause.source(),
    })
}

/// Returns the message of the innermost error. The outer errors contain the URL, which may include
/// a secret.
pub fn find_root_cause(error: &reqwest::Error) -> String {
    iter_causes(error).last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

/// Whether a retry after `error` may succeed.
pub(super) fn is_transient(error: &reqwest::Error) -> bool {
    !error.is_builder() && find_hint(error).is_none()
}

/// `is_unsent` means that no request of this exchange, and no write of this call, was sent.
pub(super) fn describe_transport_error(
    error: &reqwest::Error,
    hop: &RedirectHop,
    is_unsent: bool,
) -> CallError {
    let connect_hint = "The service may be unavailable, or its URL incorrect.";
    let hint = find_hint(error).or(error.is_connect().then_some(connect_hint));
    let hint = hint.map_or_else(String::new, |hint| format!(" {hint}"));
    CallError::upstream(format!(
        "No response from {}: {}.{}{hint}",
        hop.url.origin().ascii_serialization(),
        find_root_cause(error),
        if is_unsent { " Nothing was sent." } else { "" }
    ))
}
