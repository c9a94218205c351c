//! The credentials with which an HTTP source authenticates to its API.

use serde::{Deserialize, Serialize};

use super::{CowStr, HttpSource, Manifest, TemplateText, appenders, setters, variant_conversions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Bearer(Bearer),
    Basic(Basic),
    ApiKey(ApiKey),
    #[serde(rename = "oauth2")]
    OAuth2(Box<OAuth2>),
    TokenCommand(TokenCommand),
    TokenExchange(Box<TokenExchange>),
    Caller(CallerCredential),
}

variant_conversions! {
    Credential: Bearer(Bearer), Basic(Basic), ApiKey(ApiKey), OAuth2(OAuth2),
    TokenCommand(TokenCommand), TokenExchange(TokenExchange), Caller(CallerCredential),
}

/// A token sent as `Authorization: Bearer TOKEN`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bearer {
    pub token: TemplateText,
}

impl Bearer {
    pub fn new(token: impl Into<TemplateText>) -> Self {
        Self { token: token.into() }
    }
}

/// HTTP Basic authentication. The password may be empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basic {
    pub username: TemplateText,
    pub password: TemplateText,
}

impl Basic {
    pub fn new(username: impl Into<TemplateText>) -> Self {
        Self { username: username.into(), password: TemplateText::default() }
    }

    setters!(password: TemplateText);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiKey {
    pub location: ApiKeyLocation,
    pub name: CowStr,
    pub value: TemplateText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ApiKeyLocation {
    Header,
    Query,
    Cookie,
}

impl ApiKey {
    pub fn header(name: impl Into<CowStr>, value: impl Into<TemplateText>) -> Self {
        Self { location: ApiKeyLocation::Header, name: name.into(), value: value.into() }
    }

    pub fn query(name: impl Into<CowStr>, value: impl Into<TemplateText>) -> Self {
        Self { location: ApiKeyLocation::Query, ..Self::header(name, value) }
    }

    pub fn cookie(name: impl Into<CowStr>, value: impl Into<TemplateText>) -> Self {
        Self { location: ApiKeyLocation::Cookie, ..Self::header(name, value) }
    }
}

/// An access token from an OAuth 2 token endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OAuth2 {
    /// The token endpoint, which may be relative to the source's URL.
    pub token_url: TemplateText,
    /// Replaces `token_url` for the refresh token grant.
    pub refresh_url: Option<TemplateText>,
    /// The authorization endpoint of the authorization code flow.
    pub authorization_url: Option<TemplateText>,
    /// The device authorization endpoint of the device code flow.
    pub device_url: Option<TemplateText>,
    /// The loopback URL that receives the authorization code.
    pub redirect_url: Option<CowStr>,
    /// The client ID, which is empty for a password grant without a client.
    pub client_id: TemplateText,
    pub client_secret: Option<TemplateText>,
    /// If `refresh_token` is set, the grant type is `refresh_token` instead of
    /// `client_credentials`.
    pub refresh_token: Option<TemplateText>,
    /// A pre-issued access token. If `token` is set, no token is requested.
    pub token: Option<TemplateText>,
    /// If `username` is set, the grant type is `password`.
    pub username: Option<TemplateText>,
    pub password: Option<TemplateText>,
    pub scopes: Vec<CowStr>,
    /// Additional fields of the token request, such as `audience`.
    pub params: Vec<(CowStr, TemplateText)>,
    /// The client authentication method. `None` tries `Basic`, then `Body`.
    pub client_auth: Option<ClientAuth>,
}

/// How the client ID and secret are sent to the token endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientAuth {
    Basic,
    Body,
}

impl OAuth2 {
    pub fn new(token_url: impl Into<TemplateText>, client_id: impl Into<TemplateText>) -> Self {
        Self { token_url: token_url.into(), client_id: client_id.into(), ..Self::default() }
    }

    setters!(client_secret: TemplateText, refresh_token: TemplateText, token: TemplateText);
    setters!(refresh_url: TemplateText, authorization_url: TemplateText, device_url: TemplateText);
    setters!(redirect_url: CowStr, username: TemplateText, password: TemplateText);
    setters!(client_auth: ClientAuth);
    appenders!(scope -> scopes: CowStr);
    appenders!(param -> params[name]: TemplateText);

    /// Whether a user can log in interactively.
    pub fn has_login(&self) -> bool {
        self.authorization_url.is_some() || self.device_url.is_some()
    }
}

/// An access token for each caller, obtained in exchange for the caller's token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenExchange {
    /// The token endpoint, which may be relative to the source's URL.
    pub token_url: TemplateText,
    pub client_id: TemplateText,
    pub client_secret: Option<TemplateText>,
    pub audience: Option<TemplateText>,
    pub scopes: Vec<CowStr>,
    /// Additional fields of the token request, such as `resource`.
    pub params: Vec<(CowStr, TemplateText)>,
    pub client_auth: Option<ClientAuth>,
    pub flow: ExchangeFlow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExchangeFlow {
    #[default]
    Rfc8693,
    /// Microsoft Entra's variant of the JWT bearer grant.
    OnBehalfOf,
}

impl TokenExchange {
    pub fn new(token_url: impl Into<TemplateText>, client_id: impl Into<TemplateText>) -> Self {
        Self { token_url: token_url.into(), client_id: client_id.into(), ..Self::default() }
    }

    setters!(client_secret: TemplateText, audience: TemplateText);
    setters!(client_auth: ClientAuth, flow: ExchangeFlow);
    appenders!(scope -> scopes: CowStr);
    appenders!(param -> params[name]: TemplateText);
}

/// A bearer token read from a program's stdout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenCommand {
    pub program: TemplateText,
    pub arguments: Vec<TemplateText>,
    pub env: Vec<(CowStr, TemplateText)>,
    pub ttl_ms: Option<u32>,
}

impl TokenCommand {
    pub fn new(program: impl Into<TemplateText>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    appenders!(arg -> arguments: TemplateText);
    appenders!(env -> env[name]: TemplateText);

    #[must_use]
    pub fn ttl_ms(self, ttl_ms: u32) -> Self {
        Self { ttl_ms: Some(ttl_ms), ..self }
    }
}

/// Each caller's own credential, forwarded from a header of their request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallerCredential {
    /// The name of the caller's header.
    pub from: CowStr,
    /// The name of the upstream header. `None` sends a bearer token.
    pub header: Option<CowStr>,
    /// The credential for the stdio transport, which has no headers. Never used for an HTTP caller.
    pub local: Option<TemplateText>,
}

impl CallerCredential {
    pub fn new(from: impl Into<CowStr>) -> Self {
        Self { from: from.into(), header: None, local: None }
    }

    setters!(header: CowStr, local: TemplateText);
}

impl Manifest {
    /// Returns each credential that supports `login`, with the name of its source.
    pub fn list_logins(&self) -> impl Iterator<Item = (&str, &OAuth2)> {
        self.sources.iter().flat_map(|(name, source)| {
            let credentials = source.as_http().into_iter().flat_map(HttpSource::credentials);
            credentials.filter_map(|credential| match credential {
                Credential::OAuth2(oauth2) if oauth2.has_login() => Some((&**name, &**oauth2)),
                _ => None,
            })
        })
    }
}
