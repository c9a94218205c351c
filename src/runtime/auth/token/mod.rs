//! Upstream credentials that are obtained at run time: a fetched token, or the caller's credential.

mod cache;
mod caller;
mod endpoint;
mod oauth2;
mod refresh;
mod store;

pub use cache::{Token, TokenCache};
pub use caller::CallerCredential;
pub use endpoint::{ClientSettings, EndpointError, OAuthClient, read_seconds};
pub use oauth2::OAuth2;
pub use store::StoredTokens;
