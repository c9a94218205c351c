//! An OAuth resource server: publishes its metadata (RFC 9728), and accepts tokens that the issuer
//! signed for this resource or that introspection reports as active.

mod claims;
mod introspection;
mod issuer;
mod keys;
mod signature;

use std::collections::BTreeSet;
use std::sync::Arc;

use http::{StatusCode, header::WWW_AUTHENTICATE};
use reqwest::Url;

pub use signature::ALGORITHMS;

use self::introspection::Introspector;
use self::issuer::Issuer;
use self::keys::ValidationOptions;
use crate::runtime::manifest;
use crate::runtime::transport::http_server::{
    Authenticator, AuthenticatorFactory, Body, Rejection, Response,
};
use crate::runtime::{BoxFuture, CallError, Caller, CowStr, ServerState, Template, tls::Tls};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub struct OAuth {
    issuer: Template,
    resource: Template,
    audience: Option<Template>,
    jwks_url: Option<Template>,
    scopes: Vec<CowStr>,
    algorithms: Vec<CowStr>,
    introspection: Option<manifest::Introspection>,
    tls: Tls,
}

impl OAuth {
    pub fn new(config: &manifest::OAuth) -> Self {
        let manifest::OAuth {
            issuer,
            resource,
            audience,
            jwks_url,
            scopes,
            algorithms,
            introspection,
            tls,
        } = config;
        Self {
            issuer: Template::from(issuer),
            resource: Template::from(resource),
            audience: audience.as_ref().map(Template::from),
            jwks_url: jwks_url.as_ref().map(Template::from),
            scopes: scopes.clone(),
            algorithms: algorithms.clone(),
            introspection: introspection.clone(),
            tls: Tls::new(tls),
        }
    }
}

/// Parses `text` as a URL that is safe for tokens and keys: HTTPS, or HTTP on loopback.
pub fn parse_secure_url(text: &str) -> Result<Url, String> {
    let is_loopback = |url: &Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    };
    let is_secure =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    let url = Url::parse(text).ok().filter(is_secure);
    url.ok_or_else(|| {
        format!("`{text}` is not an https:// URL (http:// is allowed only on loopback)")
    })
}

impl AuthenticatorFactory for OAuth {
    fn create_authenticator(
        &self,
        server: &Arc<ServerState>,
    ) -> Result<Box<dyn Authenticator>, CallError> {
        let render_optional_setting = |setting: &Option<Template>| {
            setting.as_ref().map_or(Ok(None), |setting| setting.render_optional(&server.scope))
        };
        let parse_setting_url = |name: &str, text: &str| {
            parse_secure_url(text)
                .map_err(|reason| CallError::setup(format!("`serve.auth.oauth.{name}`: {reason}")))
        };
        self.issuer.require_variables(&server.scope)?;
        self.resource.require_variables(&server.scope)?;
        let (issuer, resource) =
            (self.issuer.render_text(&server.scope)?, self.resource.render_text(&server.scope)?);
        let resource_url = parse_setting_url("resource", &resource)?;
        // A client may add or remove the trailing slash when it requests a token.
        let audiences = match render_optional_setting(&self.audience)? {
            Some(audience) => vec![audience],
            None => {
                ["", "/"].map(|suffix| format!("{}{suffix}", resource.trim_end_matches('/'))).into()
            }
        };
        let tool_scopes = server.iter_tools().flat_map(|tool| &tool.scopes);
        let api_identifiers = audiences.iter().chain([&resource]);
        let options = Arc::new(ValidationOptions {
            api_identifiers: api_identifiers.map(|uri| uri.trim_end_matches('/').into()).collect(),
            audiences,
            algorithms: signature::get_allowed_algorithms(&self.algorithms),
            issuer: issuer.clone(),
            declared_scopes: self.scopes.iter().chain(tool_scopes).cloned().collect(),
        });
        let jwks_url = render_optional_setting(&self.jwks_url)?
            .map(|text| parse_setting_url("jwks_url", &text))
            .transpose()?;
        let introspector = self
            .introspection
            .as_ref()
            .map(|config| Introspector::new(config, server, self.tls.clone(), options.clone()));
        let mut metadata = serde_json::json!({
            "resource": resource,
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
            "resource_name": server.manifest.title.as_ref().unwrap_or(&server.manifest.name),
        });
        // Clients request every advertised scope, so a tool's scopes appear only in its 403
        // response.
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = serde_json::json!(self.scopes);
        }
        Ok(Box::new(ResourceServer {
            introspector: introspector.transpose()?,
            issuer: Issuer::new(
                server.clone(),
                parse_setting_url("issuer", &issuer)?,
                jwks_url,
                self.tls.clone(),
                options.clone(),
            ),
            metadata: metadata.to_string(),
            resource: resource_url,
            scopes: self.scopes.clone(),
            options,
        }))
    }
}

struct ResourceServer {
    issuer: Arc<Issuer>,
    introspector: Option<Introspector>,
    resource: Url,
    metadata: String,
    scopes: Vec<CowStr>,
    options: Arc<ValidationOptions>,
}

impl ResourceServer {
    /// Builds a rejection whose `WWW-Authenticate` names the metadata URL and scopes (RFC 6750).
    fn build_challenge(
        &self,
        status: StatusCode,
        error: Option<&str>,
        scopes: &str,
        message: String,
    ) -> Rejection {
        let origin = self.resource.origin().ascii_serialization();
        let metadata =
            format!("{origin}{METADATA_PATH}{}", self.resource.path().trim_end_matches('/'));
        let parameters = [
            error.map(|error| format!(r#"error="{error}""#)),
            (!scopes.is_empty()).then(|| format!(r#"scope="{scopes}""#)),
            Some(format!(r#"resource_metadata="{metadata}""#)),
        ];
        let parameters: Vec<_> = parameters.into_iter().flatten().collect();
        Rejection::new(status, message)
            .header(WWW_AUTHENTICATE, format!("Bearer {}", parameters.join(", ")))
    }
}

impl Authenticator for ResourceServer {
    fn authenticate_token<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Caller, Rejection>> {
        let build_unauthorized_rejection = |error, message| {
            self.build_challenge(StatusCode::UNAUTHORIZED, error, &self.scopes.join(" "), message)
        };
        Box::pin(async move {
            let token = token.ok_or_else(|| {
                build_unauthorized_rejection(
                    None,
                    "Authentication is required: send an OAuth bearer token.".to_owned(),
                )
            })?;
            // An issuer outage does not return HTTP 401, which would trigger unnecessary
            // reauthentication.
            let result = match &self.introspector {
                Some(introspector) if jsonwebtoken::decode_header(token).is_err() => {
                    let message = "Token introspection failed, so the token cannot be checked.";
                    Box::pin(introspector.verify_token(token))
                        .await
                        .ok_or_else(|| Rejection::busy(message))?
                }
                _ => self.issuer.verify_token(token).await.ok_or_else(|| {
                    Rejection::busy(
                        "The token cannot be verified, because the issuer's keys cannot be fetched.",
                    )
                })?,
            };
            let caller = result.map_err(|error| {
                build_unauthorized_rejection(Some("invalid_token"), format!("The token {error}."))
            })?;
            self.require_scopes(&caller, &self.scopes)
                .map_err(|rejection| rejection.with_denial(&caller, None))?;
            Ok(caller)
        })
    }

    fn require_scopes(&self, caller: &Caller, required_scopes: &[CowStr]) -> Result<(), Rejection> {
        let is_granted = |scope: &CowStr| {
            caller.scopes().into_iter().flatten().any(|granted_scope| granted_scope == scope)
        };
        let Some(missing_scope) = required_scopes.iter().find(|scope| !is_granted(scope)) else {
            return Ok(());
        };
        // The client's next token replaces the current token, so granted scopes are requested
        // again.
        let granted_scopes = self.options.declared_scopes.iter().filter(|scope| is_granted(scope));
        let requested_scopes: BTreeSet<&str> =
            granted_scopes.chain(required_scopes).map(|scope| &**scope).collect();
        let requested_scopes = Vec::from_iter(requested_scopes).join(" ");
        let message = format!("The token lacks the required scope `{missing_scope}`.");
        Err(self.build_challenge(
            StatusCode::FORBIDDEN,
            Some("insufficient_scope"),
            &requested_scopes,
            message,
        ))
    }

    fn get_metadata(&self, path: &str) -> Option<Response> {
        let path_suffix = path.strip_prefix(METADATA_PATH)?.trim_end_matches('/');
        let matches_resource = matches!(path_suffix, "" | "/mcp")
            || path_suffix == self.resource.path().trim_end_matches('/');
        matches_resource.then(|| Body::json(self.metadata.clone()))
    }

    fn public_host(&self) -> Option<&str> {
        self.resource.host_str()
    }
}
