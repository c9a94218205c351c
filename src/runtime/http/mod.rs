//! The HTTP client. The `http` and `operation` actions both build a [`Request`].

mod action;
mod base_request;
mod body;
mod cookie_jar;
mod credential;
mod redirect;
mod request;
mod response;
mod response_headers;
mod send;
mod source;
mod transport_error;

/// Re-exported for handlers, which pass `Http` to `Context::run`.
pub use crate::runtime::manifest::Http;
pub use action::HttpAction;
pub use body::{BinaryContent, Multipart, flatten_form};
pub use cookie_jar::CookieJar;
pub use credential::{ApiKey, BasicCredential, BearerCredential, Credential, CredentialPriority};
pub use request::Request;
pub use source::{HttpSource, build_client};
pub use transport_error::find_root_cause;
