//! The sender of a request, and its authenticated identity.

use std::net::IpAddr;
use std::sync::Arc;

use serde_json::json;

use crate::runtime::{Binding, Json, JsonObject, Tool};

/// The caller as identified by the transport. A transport puts an `Arc<Caller>` in the request's
/// extensions.
#[derive(Default)]
pub struct Caller {
    /// The caller's identity. `None` on stdio, and for HTTP callers that are not authenticated
    /// individually.
    pub identity: Option<Arc<Identity>>,
    /// The name that HTTP callers without an identity share: `bearer` or `anonymous`.
    pub shared_name: Option<&'static str>,
    /// The peer address of the HTTP connection.
    pub address: Option<IpAddr>,
    /// Request headers, keyed by lower-case name, excluding the MCP token.
    pub headers: Vec<(String, String)>,
}

/// An authenticated user or service. All requests with the same token share one `Identity`.
pub struct Identity {
    id: String,
    scopes: Option<Vec<String>>,
    /// The template variable `caller`.
    binding: Binding,
    token: Option<BearerToken>,
}

/// A caller's OAuth access token. It cannot be printed or serialized, and no template can read it.
pub struct BearerToken(Box<str>);

impl BearerToken {
    /// Returns the `subject_token` of a token exchange. It must be sent only to the token endpoint.
    pub fn expose_for_exchange(&self) -> &str {
        &self.0
    }
}

impl Identity {
    /// Creates an identity. If `scopes` is `None`, tools' `scopes` are not enforced.
    pub fn new(id: String, scopes: Option<Vec<String>>, mut claims: JsonObject) -> Self {
        // Null claims are removed, because a null value omits a request parameter, whereas an
        // undefined value fails the call.
        claims.retain(|_, value| !value.is_null());
        let variable =
            json!({"id": id, "scopes": scopes.as_deref().unwrap_or_default(), "claims": claims});
        Self { id, scopes, binding: variable.into(), token: None }
    }

    #[must_use]
    pub fn with_token(self, token: &str) -> Self {
        Self { token: Some(BearerToken(token.into())), ..self }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn binding(&self) -> &Binding {
        &self.binding
    }
}

impl From<Arc<Identity>> for Caller {
    fn from(identity: Arc<Identity>) -> Self {
        Self { identity: Some(identity), ..Self::default() }
    }
}

impl Caller {
    /// Returns `caller.id`, the key for per-caller state.
    pub fn id(&self) -> Option<&str> {
        Some(&self.identity.as_ref()?.id)
    }

    /// Returns `id`, falling back to `shared_name`. This name identifies the caller in logs and as
    /// a session's owner.
    pub fn get_name(&self) -> Option<&str> {
        self.id().or(self.shared_name)
    }

    /// Returns the scopes of the caller's identity, if any.
    pub fn scopes(&self) -> Option<&[String]> {
        self.identity.as_ref()?.scopes.as_deref()
    }

    /// Returns the `caller.claims` object.
    pub fn claims(&self) -> Option<&Json> {
        self.identity.as_ref()?.binding.as_json()?.get("claims")
    }

    /// Returns the OAuth token that the caller sent over HTTP, if any.
    pub fn token(&self) -> Option<&BearerToken> {
        self.identity.as_ref()?.token.as_ref()
    }

    /// Returns the last `X-Forwarded-For` header, which the nearest proxy wrote.
    pub fn get_forwarded_for(&self) -> Option<&str> {
        self.headers.iter().rfind(|(name, _)| name == "x-forwarded-for").map(|(_, value)| &**value)
    }

    /// Whether the request arrived over HTTP, which has at least a `Host` header.
    pub fn is_remote(&self) -> bool {
        self.address.is_some() || !self.headers.is_empty()
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// Returns the first scope of `tool` that this caller lacks.
    pub fn find_missing_scope<'a>(&self, tool: &'a Tool) -> Option<&'a str> {
        let granted_scopes = self.scopes()?;
        tool.scopes
            .iter()
            .map(|scope| &**scope)
            .find(|scope| granted_scopes.iter().all(|granted_scope| granted_scope != scope))
    }
}
