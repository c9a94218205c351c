//! Exchanges each caller's token for an API access token: RFC 8693, or Entra's on-behalf-of flow.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ring::digest::{SHA256, digest};

use crate::runtime::auth::token::{ClientSettings, Token, TokenCache, read_seconds};
use crate::runtime::cache::{Expiring, ExpiringCache};
use crate::runtime::http::{Credential, HttpSource, Request};
use crate::runtime::manifest::{self, ClientAuth, ExchangeFlow};
use crate::runtime::{BoxFuture, CallContext, CallError, Template};

const MAX_CACHED_TOKENS: usize = 10_000;
/// The maximum lifetime of an exchanged token whose subject token has no `exp` claim.
const UNKNOWN_EXPIRY_LIFETIME: Duration = Duration::from_secs(60);
const ACCESS_TOKEN_TYPE: &str = "urn:ietf:params:oauth:token-type:access_token";

pub struct TokenExchange {
    client: ClientSettings,
    token_url: Template,
    audience: Option<Template>,
    scope: String,
    flow: ExchangeFlow,
    /// Token caches keyed by the subject token's hash, because one caller's tokens may have
    /// different scopes.
    caches: ExpiringCache<Vec<u8>, Arc<TokenCache>>,
}

impl Expiring for Arc<TokenCache> {
    fn is_expired(&self) -> bool {
        self.is_stale()
    }
}

impl TokenExchange {
    pub fn new(config: &manifest::TokenExchange) -> Self {
        let manifest::TokenExchange {
            token_url,
            client_id,
            client_secret,
            audience,
            scopes,
            params,
            client_auth,
            flow,
        } = config;
        let client_auth =
            client_auth.or((*flow == ExchangeFlow::OnBehalfOf).then_some(ClientAuth::Body));
        Self {
            client: ClientSettings::new(client_id, client_secret.as_ref(), params, client_auth),
            token_url: Template::from(token_url),
            audience: audience.as_ref().map(Template::from),
            scope: scopes.join(" "),
            flow: *flow,
            caches: ExpiringCache::new(MAX_CACHED_TOKENS),
        }
    }

    fn prepare_fetch(
        &self,
        call: &CallContext,
        source: &HttpSource,
        request: &Request,
        subject_token: &str,
    ) -> Result<impl Future<Output = Result<Token, String>> + use<>, CallError> {
        self.client.require_credentials(call)?;
        let client =
            self.client.create_client(call, source, source.resolve_base_url(call, request)?)?;
        let url = client.resolve_url(&self.token_url, "token_url")?;
        let audience = self.audience.as_ref().map(|audience| audience.render_setting(&call.server));
        let audience = audience.transpose()?.unwrap_or_default();
        let (flow, mut scope) = (self.flow, self.scope.clone());
        if flow == ExchangeFlow::OnBehalfOf && scope.is_empty() {
            scope = format!("{}/.default", audience.trim_end_matches('/'));
        }
        let (subject_token, subject_expiry) = (subject_token.to_owned(), get_subject_expiry(call));
        Ok(async move {
            client.call.register_secret(&subject_token);
            let fields: &[(&str, &str)] = match flow {
                ExchangeFlow::Rfc8693 => &[
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("subject_token", &subject_token),
                    ("subject_token_type", ACCESS_TOKEN_TYPE),
                    ("requested_token_type", ACCESS_TOKEN_TYPE),
                    ("audience", &audience),
                    ("scope", &scope),
                ],
                ExchangeFlow::OnBehalfOf => &[
                    ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                    ("assertion", &subject_token),
                    ("requested_token_use", "on_behalf_of"),
                    ("scope", &scope),
                ],
            };
            let (token, _) = client.request_token(&url, fields).await.map_err(|error| {
                error.format_with_hint(
                    "Ask the user to authenticate to this server again, and to check their access \
                     to the API.",
                    "Ask the user to check the source's `token_exchange` settings.",
                )
            })?;
            if token.value() == subject_token {
                let message = "The token endpoint returned the caller's own token, which is never sent to an API.";
                return Err(message.to_owned());
            }
            Ok(token.limit_expiry(subject_expiry))
        })
    }
}

fn hash_token(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().to_vec()
}

/// Returns the caller's OAuth token. Dry runs and tests send no request, so they require only a
/// caller ID.
fn get_subject_token(call: &CallContext) -> Result<&str, CallError> {
    match call.caller.token() {
        Some(token) => Ok(token.expose_for_exchange()),
        None if call.interceptor().is_some() && call.caller.id().is_some() => Ok(""),
        None => Err(CallError::refused(
            "Nothing was sent: `token_exchange` requires the caller's OAuth token, and this call \
             has no token. Ask the user to connect over HTTP and authenticate through \
             `serve.auth.oauth`.",
        )),
    }
}

fn get_subject_expiry(call: &CallContext) -> Instant {
    let expiry = call.caller.claims().and_then(|claims| read_seconds(&claims["exp"]));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let lifetime = expiry.map_or(UNKNOWN_EXPIRY_LIFETIME, |expiry| expiry.saturating_sub(now));
    Instant::now().checked_add(lifetime).unwrap_or_else(Instant::now)
}

impl Credential for TokenExchange {
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
        get_subject_token(call).and_then(|_| self.client.require_credentials(call))
    }

    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        source: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(async move {
            let subject_token = get_subject_token(call)?;
            let cache = self.caches.get_or_insert_default(&hash_token(subject_token));
            let target_request =
                Request { default_url: request.default_url.clone(), ..Request::default() };
            let fetch_token = || self.prepare_fetch(call, source, &target_request, subject_token);
            cache.authorize_request(call, request, fetch_token).await
        })
    }

    fn expire_token(&self, call: &CallContext, rejected_request: &Request) -> bool {
        let subject_token = get_subject_token(call).ok();
        let cache = subject_token.and_then(|token| self.caches.get(&hash_token(token)));
        // An absent entry has expired or been evicted, so the next attempt exchanges the token
        // again.
        cache.is_none_or(|cache| cache.expire_token(rejected_request))
    }
}
