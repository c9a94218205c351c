//! The `http` action and HTTP sources.

use serde::{Deserialize, Serialize};

use super::{
    CowStr, Credential, FailureRule, JsonText, Limits, TemplateText, Tls, appenders, setters,
};

/// Sends a request that the spec defines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Http {
    pub source: CowStr,
    pub method: CowStr,
    pub path: TemplateText,
    /// A link from an earlier response. If set, the link replaces `path` and `query`.
    pub url: Option<TemplateText>,
    pub query: Option<JsonText>,
    pub headers: Option<JsonText>,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Json(JsonText),
    Form(JsonText),
    /// A multipart body. A `data:` URL becomes a file part, an object becomes a JSON part, and an
    /// array becomes repeated parts.
    Multipart(JsonText),
    /// Text, or the bytes of a `data:` URL.
    Raw(TemplateText),
}

impl Http {
    pub fn new(
        source: impl Into<CowStr>,
        method: impl Into<CowStr>,
        path: impl Into<TemplateText>,
    ) -> Self {
        Self { source: source.into(), method: method.into(), path: path.into(), ..Self::default() }
    }

    setters!(url: TemplateText, query: JsonText, headers: JsonText);

    #[must_use]
    pub fn json(self, json: impl Into<JsonText>) -> Self {
        Self { body: Some(Body::Json(json.into())), ..self }
    }

    #[must_use]
    pub fn form(self, fields: impl Into<JsonText>) -> Self {
        Self { body: Some(Body::Form(fields.into())), ..self }
    }

    #[must_use]
    pub fn multipart(self, parts: impl Into<JsonText>) -> Self {
        Self { body: Some(Body::Multipart(parts.into())), ..self }
    }

    #[must_use]
    pub fn body(self, body: impl Into<TemplateText>) -> Self {
        Self { body: Some(Body::Raw(body.into())), ..self }
    }

    /// Whether requests with `method` have no side effects.
    pub fn is_safe_method(method: &str) -> bool {
        matches!(method, "GET" | "HEAD" | "OPTIONS" | "QUERY")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HttpSource {
    pub url: TemplateText,
    /// The base URL used when `url` is an optional variable that is unset.
    pub default_url: Option<CowStr>,
    pub headers: Vec<(CowStr, TemplateText)>,
    /// The credentials sent with every request.
    pub auth: Vec<Credential>,
    /// An imported API's security schemes, which each operation selects from.
    pub schemes: Vec<(CowStr, Credential)>,
    /// Whether cookies that the API sets are stored and included in later requests.
    pub cookies: bool,
    pub tls: Tls,
    pub fail: Option<FailureRule>,
    pub limits: Limits,
}

impl HttpSource {
    pub fn new(url: impl Into<TemplateText>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    setters!(default_url: CowStr, cookies: bool, tls: Tls, fail: FailureRule, limits: Limits);
    appenders!(auth -> auth: Credential);
    appenders!(header -> headers[name]: TemplateText, scheme -> schemes[name]: Credential);

    /// Returns the credentials of `auth`, then those of `schemes`.
    pub fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.auth.iter().chain(self.schemes.iter().map(|(_, credential)| credential))
    }
}
