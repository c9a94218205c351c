//! The settings of `--http`: transports, allowed hosts and caller authentication.

use serde::{Deserialize, Serialize};

use super::{CowStr, JsonText, TemplateText, Tls, appenders, setters, variant_conversions};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpListener {
    /// The caller authentication. `None` restricts the server to loopback addresses.
    pub auth: Option<CallerAuth>,
    pub allowed_hosts: Vec<TemplateText>,
    pub allowed_origins: Vec<TemplateText>,
    /// Whether the HTTP+SSE transport of 2024-11-05 is served in addition to Streamable HTTP.
    pub sse: bool,
    /// The URL of the Redis or Valkey server that stores the state shared by replicas.
    pub store: Option<TemplateText>,
    /// Whether `/metrics` is served.
    pub metrics: bool,
}

impl HttpListener {
    pub fn new() -> Self {
        Self::default()
    }

    setters!(auth: CallerAuth, sse: bool, store: TemplateText, metrics: bool);
    appenders!(allow_host -> allowed_hosts: TemplateText);
    appenders!(allow_origin -> allowed_origins: TemplateText);
}

/// How HTTP callers are authenticated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallerAuth {
    /// `auth: none`: a reverse proxy authenticates callers.
    Disabled,
    StaticBearer(StaticBearerAuth),
    NamedTokens(NamedTokens),
    #[serde(rename = "oauth")]
    OAuth(Box<OAuth>),
}

variant_conversions! {
    CallerAuth: StaticBearer(StaticBearerAuth), NamedTokens(NamedTokens), OAuth(OAuth),
}

impl CallerAuth {
    /// Whether each caller has an identity, which templates read as `caller`.
    pub fn identifies_callers(&self) -> bool {
        match self {
            Self::Disabled | Self::StaticBearer(_) => false,
            Self::NamedTokens(_) | Self::OAuth(_) => true,
        }
    }
}

/// One bearer token that all callers share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StaticBearerAuth {
    pub token: TemplateText,
}

impl StaticBearerAuth {
    pub fn new(token: impl Into<TemplateText>) -> Self {
        Self { token: token.into() }
    }
}

/// One bearer token for each caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedTokens {
    /// Bearer tokens, keyed by `caller.id`.
    pub tokens: Vec<(CowStr, NamedToken)>,
}

impl NamedTokens {
    pub fn new() -> Self {
        Self::default()
    }

    appenders!(token -> tokens[name]: NamedToken);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedToken {
    pub token: TemplateText,
    pub scopes: Vec<CowStr>,
    /// The caller's claims, as a JSON object whose strings are templates.
    pub claims: Option<JsonText>,
}

impl NamedToken {
    pub fn new(token: impl Into<TemplateText>) -> Self {
        Self { token: token.into(), ..Self::default() }
    }

    setters!(claims: JsonText);
    appenders!(scope -> scopes: CowStr);
}

/// The settings of an OAuth resource server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OAuth {
    pub issuer: TemplateText,
    /// This server's public URL.
    pub resource: TemplateText,
    /// The required `aud` claim. Defaults to `resource`.
    pub audience: Option<TemplateText>,
    /// The JWKS URL. Defaults to the URL in the issuer's metadata.
    pub jwks_url: Option<TemplateText>,
    /// The scopes required for every request, in addition to each tool's scopes.
    pub scopes: Vec<CowStr>,
    /// The accepted signature algorithms. An empty list accepts all supported algorithms.
    pub algorithms: Vec<CowStr>,
    pub introspection: Option<Introspection>,
    pub tls: Tls,
}

impl OAuth {
    pub fn new(issuer: impl Into<TemplateText>, resource: impl Into<TemplateText>) -> Self {
        Self { issuer: issuer.into(), resource: resource.into(), ..Self::default() }
    }

    setters!(audience: TemplateText, jwks_url: TemplateText, tls: Tls);
    setters!(introspection: Introspection);
    appenders!(scope -> scopes: CowStr, algorithm -> algorithms: CowStr);
}

/// The RFC 7662 endpoint that validates opaque tokens, and this server's client credentials for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Introspection {
    pub url: TemplateText,
    pub client_id: TemplateText,
    pub client_secret: TemplateText,
}

impl Introspection {
    pub fn new(
        url: impl Into<TemplateText>,
        client_id: impl Into<TemplateText>,
        client_secret: impl Into<TemplateText>,
    ) -> Self {
        Self { url: url.into(), client_id: client_id.into(), client_secret: client_secret.into() }
    }
}
