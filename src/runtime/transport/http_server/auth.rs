//! Authentication of HTTP callers.

use std::sync::Arc;

use http::{StatusCode, header::WWW_AUTHENTICATE};
use subtle::ConstantTimeEq;

use super::{Rejection, Response};
use crate::runtime::manifest;
use crate::runtime::{BoxFuture, CallError, Caller, CowStr, ServerState, Template, log};

/// The unrendered `serve.auth` settings.
pub trait AuthenticatorFactory: Send + Sync {
    /// Renders the settings once, before the server listens.
    fn create_authenticator(
        &self,
        server: &Arc<ServerState>,
    ) -> Result<Box<dyn Authenticator>, CallError>;
}

pub trait Authenticator: Send + Sync {
    /// Validates a bearer token and returns the caller's identity and scopes.
    fn authenticate_token<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Caller, Rejection>>;

    /// Rejects `_caller` unless it has every scope in `_required_scopes`.
    fn require_scopes(
        &self,
        _caller: &Caller,
        _required_scopes: &[CowStr],
    ) -> Result<(), Rejection> {
        Ok(())
    }

    /// Returns the public metadata document at `_path`, if any.
    fn get_metadata(&self, _path: &str) -> Option<Response> {
        None
    }

    /// Returns the server's public host name, which is allowed as the `Host` header.
    fn public_host(&self) -> Option<&str> {
        None
    }
}

/// One bearer token for every caller.
pub struct StaticBearerAuth {
    token: Template,
}

impl StaticBearerAuth {
    pub fn new(config: &manifest::StaticBearerAuth) -> Self {
        let manifest::StaticBearerAuth { token } = config;
        Self { token: Template::from(token) }
    }
}

/// Stores the expected token. `None` rejects every request.
struct StaticTokenAuthenticator(Option<String>);

impl AuthenticatorFactory for StaticBearerAuth {
    fn create_authenticator(
        &self,
        server: &Arc<ServerState>,
    ) -> Result<Box<dyn Authenticator>, CallError> {
        let consequence = "every request is rejected";
        let token = render_static_token(&self.token, server, "serve.auth.bearer", consequence);
        Ok(Box::new(StaticTokenAuthenticator(token)))
    }
}

/// Returns `None`, and logs `consequence`, if the token is unset or empty.
pub(super) fn render_static_token(
    template: &Template,
    server: &ServerState,
    setting_name: &str,
    consequence: &str,
) -> Option<String> {
    // If `KEY` is unset, `key-{{ env.KEY }}` would render as the guessable token `key-`.
    let scope = server.scope.with_secrets();
    let token = template.require_variables(&scope).and_then(|()| template.render_text(&scope));
    let token = token.ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    if token.is_none() {
        let name =
            template.iter_env_variables().next().map_or(format!("`{setting_name}`"), str::to_owned);
        log::write_event("warn", &format!("{name} is unset or empty, so {consequence}"));
    }
    token
}

/// Builds the 401 rejection for a missing or unknown static token.
pub(super) fn reject_static_token(token: Option<&str>) -> Rejection {
    let (message, challenge) = match token {
        Some(_) => ("The bearer token is invalid.", r#"Bearer error="invalid_token""#),
        None => ("Send this server's token as `Authorization: Bearer TOKEN`.", "Bearer"),
    };
    Rejection::new(StatusCode::UNAUTHORIZED, message).header(WWW_AUTHENTICATE, challenge)
}

impl Authenticator for StaticTokenAuthenticator {
    fn authenticate_token<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Caller, Rejection>> {
        match (token, &self.0) {
            (Some(actual_token), Some(expected_token))
                if actual_token.as_bytes().ct_eq(expected_token.as_bytes()).into() =>
            {
                create_shared_caller("bearer")
            }
            _ => Box::pin(std::future::ready(Err(reject_static_token(token)))),
        }
    }
}

/// `auth: none`: accepts every request, because a reverse proxy authenticates callers.
pub struct NoAuth;

impl AuthenticatorFactory for NoAuth {
    fn create_authenticator(
        &self,
        _: &Arc<ServerState>,
    ) -> Result<Box<dyn Authenticator>, CallError> {
        Ok(Box::new(Self))
    }
}

impl Authenticator for NoAuth {
    fn authenticate_token<'a>(
        &'a self,
        _: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Caller, Rejection>> {
        create_shared_caller("anonymous")
    }
}

fn create_shared_caller(name: &'static str) -> BoxFuture<'static, Result<Caller, Rejection>> {
    Box::pin(async move { Ok(Caller { shared_name: Some(name), ..Caller::default() }) })
}
