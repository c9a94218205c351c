//! Validates opaque tokens at the issuer's introspection endpoint (RFC 7662).

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;

use super::claims::VerifiedToken;
use super::keys::{MAX_CACHED_TOKENS, TokenError, ValidationOptions};
use super::parse_secure_url;
use crate::runtime::cache::{Expiring, ExpiringCache};
use crate::runtime::http::{HttpSource, Request};
use crate::runtime::template::{encode_component, encode_pair};
use crate::runtime::{CallContext, CallError, Caller, Json, JsonObject, Limits, ServerState};
use crate::runtime::{Template, as_list, log, manifest, tls::Tls};

/// Maximum time that a revoked token stays valid.
const ACTIVE_TOKEN_TTL: Duration = Duration::from_secs(30);
const INVALID_TOKEN_TTL: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit on concurrent introspection requests, which bounds the load on the issuer, since any
/// client can send an unknown token.
const MAX_CONCURRENT_REQUESTS: usize = 32;
const MAX_RESPONSE_BYTES: u32 = 64_000;

pub struct Introspector {
    server: Arc<ServerState>,
    endpoint: HttpSource,
    /// The client's ID and secret, encoded for `Authorization: Basic`.
    credentials: String,
    options: Arc<ValidationOptions>,
    /// Results keyed by the token's SHA-256 digest, so that an entry's size is independent of token
    /// length.
    cache: ExpiringCache<Vec<u8>, CacheEntry>,
    permits: Semaphore,
}

#[derive(Clone)]
struct CacheEntry {
    result: Result<VerifiedToken, TokenError>,
    stale_at: Instant,
}

impl Expiring for CacheEntry {
    fn is_expired(&self) -> bool {
        self.stale_at <= Instant::now()
    }
}

impl Introspector {
    pub fn new(
        config: &manifest::Introspection,
        server: &Arc<ServerState>,
        tls: Tls,
        options: Arc<ValidationOptions>,
    ) -> Result<Self, CallError> {
        let manifest::Introspection { url, client_id, client_secret } = config;
        let [url, client_id, client_secret] = [url, client_id, client_secret].map(|setting| {
            let template = Template::from(setting);
            template.require_variables(&server.scope)?;
            template.render_setting(server)
        });
        let url = parse_secure_url(&url?).map_err(|reason| {
            CallError::setup(format!("`serve.auth.oauth.introspection.url`: {reason}"))
        })?;
        let basic_credentials =
            format!("{}:{}", encode_component(&client_id?), encode_component(&client_secret?));
        Ok(Self {
            server: server.clone(),
            endpoint: HttpSource::from_url(url.as_str(), tls),
            credentials: BASE64_STANDARD.encode(basic_credentials),
            options,
            cache: ExpiringCache::new(MAX_CACHED_TOKENS),
            permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
        })
    }

    /// Validates `token`. Returns `None` if the endpoint returned no valid response.
    pub async fn verify_token(&self, token: &str) -> Option<Result<Caller, TokenError>> {
        let key = digest(&SHA256, token.as_bytes()).as_ref().to_vec();
        // Concurrent requests with one token share one introspection.
        let lookup_future = self.cache.get_or_try_insert(&key, self.create_entry(token));
        let entry = tokio::time::timeout(REQUEST_TIMEOUT, lookup_future).await;
        let entry = entry.unwrap_or_else(|_| Err(format!("timed out after {REQUEST_TIMEOUT:?}")));
        let entry = entry.inspect_err(|reason| {
            log::write_event("warn", &format!("token introspection failed: {reason}"));
        });
        Some(entry.ok()?.result.and_then(|verified_token| {
            let is_unexpired = !verified_token.is_expired();
            is_unexpired
                .then(|| verified_token.identity.into())
                .ok_or(TokenError::Other("has expired"))
        }))
    }

    async fn create_entry(&self, token: &str) -> Result<CacheEntry, String> {
        let _permit = self.permits.acquire().await;
        // An error's body is not logged, because it may quote the token.
        let response = self.send_request(token).await.map_err(|error| {
            error
                .status
                .map_or(error.message, |status| format!("the endpoint returned HTTP {status}"))
        })?;
        let result = match (response["active"].as_bool(), response) {
            (Some(true), Json::Object(claims)) => self.validate_claims(token, claims),
            (Some(_), _) => Err(TokenError::Other("is not active")),
            (None, _) => return Err("the response has no boolean `active` field".to_owned()),
        };
        let ttl = if result.is_ok() { ACTIVE_TOKEN_TTL } else { INVALID_TOKEN_TTL };
        Ok(CacheEntry { result, stale_at: Instant::now() + ttl })
    }

    async fn send_request(&self, token: &str) -> Result<Json, CallError> {
        let mut call = CallContext::new(self.server.clone());
        call.limits = Limits::new().read_bytes(MAX_RESPONSE_BYTES);
        let mut request = Request::new("POST", "")?;
        request.set_header("authorization", &format!("Basic {}", self.credentials))?;
        request.set_header("accept", "application/json")?;
        let form_body = format!("{}&token_type_hint=access_token", encode_pair("token", token));
        request.set_body("application/x-www-form-urlencoded", form_body)?;
        let response =
            self.endpoint.send_request(&call, request, &[]).await.map_err(|mut error| {
                call.register_secret(token);
                error.message = call.redact_string(error.message);
                error
            });
        Ok(response?.into_json())
    }

    fn validate_claims(
        &self,
        token: &str,
        claims: JsonObject,
    ) -> Result<VerifiedToken, TokenError> {
        let get_string_claim = |name: &str| claims.get(name).and_then(Json::as_str);
        if get_string_claim("iss").is_some_and(|issuer| issuer != self.options.issuer) {
            return Err(TokenError::Other("is from another issuer"));
        }
        let mut token_types = ["token_type", "token_use"].into_iter().filter_map(get_string_claim);
        if token_types.any(|token_type| token_type.to_ascii_lowercase().contains("refresh")) {
            return Err(TokenError::Other("is a refresh token"));
        }
        let audiences = claims
            .get("aud")
            .ok_or(TokenError::Other("has no `aud` in its introspection response"))?;
        let is_expected_audience = |audience: &Json| {
            self.options.audiences.iter().any(|expected_audience| audience == expected_audience)
        };
        if !as_list(audiences).iter().any(is_expected_audience) {
            return Err(TokenError::Other("is for another audience"));
        }
        VerifiedToken::new(token, claims, &self.options)
    }
}
