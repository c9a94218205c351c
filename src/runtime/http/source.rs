//! An HTTP API: its base URL, headers, credentials and connections.

use std::sync::OnceLock;

use reqwest::{Client, Url, redirect::Policy};

use super::{CookieJar, Credential, Request};
use crate::runtime::manifest;
use crate::runtime::{
    CallContext, CallError, CowStr, Scope, ServerState, Source, Template, get_or_try_init, tls::Tls,
};

#[derive(Default)]
pub struct HttpSource {
    pub url: Template,
    default_url: Option<CowStr>,
    pub headers: Vec<(CowStr, Template)>,
    pub auth: Vec<Box<dyn Credential>>,
    pub schemes: Vec<(CowStr, Box<dyn Credential>)>,
    pub cookie_jar: Option<Box<dyn CookieJar>>,
    pub tls: Tls,
    cached_base_url: OnceLock<Option<Url>>,
    client: OnceLock<Client>,
    anonymous_client: OnceLock<Client>,
}

impl HttpSource {
    /// Creates the source without `cookie_jar`. The factory sets that field, because its
    /// implementation is in an optional module.
    pub fn new(
        config: &manifest::HttpSource,
        create_credential: impl Fn(&manifest::Credential) -> Result<Box<dyn Credential>, CallError>,
    ) -> Result<Self, CallError> {
        let manifest::HttpSource {
            url,
            default_url,
            headers,
            auth,
            schemes,
            cookies: _,
            tls,
            fail: _,
            limits: _,
        } = config;
        let schemes =
            schemes.iter().map(|(name, scheme)| Ok((name.clone(), create_credential(scheme)?)));
        Ok(Self {
            url: Template::from(url),
            default_url: default_url.clone(),
            headers: Template::from_pairs(headers),
            auth: auth.iter().map(&create_credential).collect::<Result<_, _>>()?,
            schemes: schemes.collect::<Result<_, CallError>>()?,
            cookie_jar: None,
            tls: Tls::new(tls),
            cached_base_url: Default::default(),
            client: Default::default(),
            anonymous_client: Default::default(),
        })
    }

    /// Creates a source without headers or credentials for the literal `url`.
    pub fn from_url(url: &str, tls: Tls) -> Self {
        Self { url: Template::from_literal(url), tls, ..Self::default() }
    }

    /// Returns the URL that a request's path is appended to.
    pub fn resolve_base_url(
        &self,
        call: &CallContext,
        request: &Request,
    ) -> Result<Url, CallError> {
        let configured_url = get_or_try_init(&self.cached_base_url, || {
            self.url
                .render_optional(&call.server.scope.with_secrets())?
                .map(|text| self.parse_url(&text))
                .transpose()
        })?;
        match (configured_url, request.default_url.as_deref().or(self.default_url.as_deref())) {
            (Some(url), _) => Ok(url.clone()),
            (None, Some(default_url)) => self.parse_url(default_url),
            (None, None) => {
                self.url.require_variables(&call.scope).and_then(|()| self.parse_url(""))
            }
        }
    }

    fn parse_url(&self, text: &str) -> Result<Url, CallError> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            let setting_name = self.url.iter_env_variables().next().unwrap_or("the source's `url`");
            CallError::setup(format!(
                "`{text}` is not an http:// or https:// URL. Ask the user to correct {setting_name}."
            ))
        })
    }

    /// Returns the pooled client, with this source's TLS settings and the environment's proxy. It
    /// follows no redirects.
    pub fn get_client(&self, call: &CallContext) -> Result<&Client, CallError> {
        get_or_try_init(&self.client, || build_client(&self.tls, &call.server))
    }

    /// Returns the client for cross-origin redirects, which must not receive the client
    /// certificate.
    pub(super) fn get_anonymous_client(&self, call: &CallContext) -> Result<&Client, CallError> {
        get_or_try_init(&self.anonymous_client, || {
            build_client(&self.tls.without_client_certificate(), &call.server)
        })
    }

    fn iter_credentials<'a>(
        &'a self,
        schemes: &'a [&dyn Credential],
    ) -> impl Iterator<Item = &'a dyn Credential> {
        self.auth.iter().map(|credential| &**credential).chain(schemes.iter().copied())
    }

    /// Adds the source's `auth` and `schemes` to `request`.
    pub(super) async fn apply_credentials(
        &self,
        call: &CallContext,
        mut request: Request,
        schemes: &[&dyn Credential],
    ) -> Result<Request, CallError> {
        for credential in self.iter_credentials(schemes) {
            credential.apply_to_request(call, self, &mut request).await?;
        }
        Ok(request)
    }

    /// Expires every credential that `rejected_request` included. Returns true if any
    /// credential can be renewed.
    pub fn expire_credentials(
        &self,
        call: &CallContext,
        rejected_request: &Request,
        schemes: &[&dyn Credential],
    ) -> bool {
        self.iter_credentials(schemes)
            .filter(|credential| credential.expire_token(call, rejected_request))
            .count()
            > 0
    }

    /// Adds the source's headers, except those that the request already sets.
    pub(super) fn add_headers(
        &self,
        request: &mut Request,
        scope: &Scope,
    ) -> Result<(), CallError> {
        for (name, value) in &self.headers {
            if !request.headers.contains_key(&**name)
                && let Some(value) = value.render_optional(&scope.with_secrets())?
            {
                request.set_header(name, &value)?;
            }
        }
        Ok(())
    }
}

impl Source for HttpSource {
    fn derive_secrets(&self, server: &ServerState) -> Vec<String> {
        let url = self
            .url
            .render_optional(&server.scope.with_secrets())
            .ok()
            .flatten()
            .and_then(|text| Url::parse(&text).ok());
        let password = url.as_ref().and_then(Url::password);
        password
            .map(|password| {
                percent_encoding::percent_decode_str(password).decode_utf8_lossy().into_owned()
            })
            .into_iter()
            .collect()
    }
}

/// Builds a client that follows no redirects.
pub fn build_client(tls: &Tls, server: &ServerState) -> Result<Client, CallError> {
    Client::builder()
        .tls_backend_preconfigured(tls.build_client_config(&server.scope)?)
        .user_agent(format!("{}/{}", server.manifest.name, server.manifest.version))
        .redirect(Policy::none())
        // Only the `send` module determines whether a request is safe to retry.
        .retry(reqwest::retry::never())
        .build()
        .map_err(|error| {
            CallError::setup(format!(
                "Cannot create the HTTP client: {}",
                super::find_root_cause(&error)
            ))
        })
}
