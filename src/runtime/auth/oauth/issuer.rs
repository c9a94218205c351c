//! Discovers, fetches and refreshes the issuer's signing keys.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Url;
use tokio::sync::OwnedMutexGuard;

use super::keys::{KeySet, TokenError, ValidationOptions};
use super::parse_secure_url;
use crate::runtime::http::{HttpSource, Request};
use crate::runtime::{
    CallContext, CallError, Caller, Json, Limits, ServerState, lock_mutex, log, tls::Tls,
};

/// Maximum time that a revoked key stays valid, provided that the issuer is reachable.
const KEY_SET_TTL: Duration = Duration::from_secs(10 * 60);
/// Minimum interval between fetches, since any client can send a token with an unknown key ID.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: u32 = 1_000_000;

pub struct Issuer {
    server: Arc<ServerState>,
    url: Url,
    jwks_url: Option<Url>,
    tls: Tls,
    options: Arc<ValidationOptions>,
    keys: Mutex<Option<Arc<KeySet>>>,
    /// The end time of the last fetch. The mutex is held during a fetch.
    last_fetch_time: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

impl Issuer {
    pub fn new(
        server: Arc<ServerState>,
        url: Url,
        jwks_url: Option<Url>,
        tls: Tls,
        options: Arc<ValidationOptions>,
    ) -> Arc<Self> {
        let (keys, last_fetch_time) = Default::default();
        Arc::new(Self { server, url, jwks_url, tls, options, keys, last_fetch_time })
    }

    /// Validates `token`. Returns `None` if no key set has been fetched.
    pub async fn verify_token(self: &Arc<Self>, token: &str) -> Option<Result<Caller, TokenError>> {
        let get_keys = || lock_mutex(&self.keys).clone();
        // Only one request waits for a TTL refresh.
        if get_keys().is_some_and(|keys| keys.fetched_at.elapsed() > KEY_SET_TTL)
            && let Ok(guard) = self.last_fetch_time.clone().try_lock_owned()
        {
            self.refresh_keys(guard).await;
        }
        let verify_with_cached_keys = || match get_keys() {
            Some(keys) => Some(keys.verify_token(token, &self.options)),
            None => self.options.read_header(token).err().map(Err),
        };
        match verify_with_cached_keys() {
            None | Some(Err(TokenError::UnknownKey)) => {
                self.refresh_keys(self.last_fetch_time.clone().lock_owned().await).await;
                verify_with_cached_keys()
            }
            result => result,
        }
    }

    /// Fetches the key set. If the fetch fails, the cached keys remain in use.
    async fn refresh_keys(self: &Arc<Self>, mut last_fetch_time: OwnedMutexGuard<Option<Instant>>) {
        if last_fetch_time.is_some_and(|fetch_time| fetch_time.elapsed() < MIN_FETCH_INTERVAL) {
            return;
        }
        let issuer = self.clone();
        // The fetch runs in a spawned task, so that a client disconnect cannot cancel it.
        let fetch_task = tokio::spawn(async move {
            let fetch_result = tokio::time::timeout(FETCH_TIMEOUT, issuer.fetch_keys()).await;
            match fetch_result.unwrap_or_else(|_| Err(format!("timed out after {FETCH_TIMEOUT:?}")))
            {
                Ok(keys) => *lock_mutex(&issuer.keys) = Some(Arc::new(keys)),
                Err(reason) => log::write_event(
                    "warn",
                    &format!("cannot fetch the keys of {}: {reason}", issuer.url),
                ),
            }
            *last_fetch_time = Some(Instant::now());
        });
        let _ = fetch_task.await;
    }

    async fn fetch_keys(&self) -> Result<KeySet, String> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover_jwks_url().await?,
        };
        let document = self
            .fetch_json(url.as_str())
            .await
            .map_err(|error| describe_fetch_error(url.as_str(), &error))?;
        KeySet::new(&document).ok_or_else(|| format!("{url} contains no public signing key"))
    }

    /// Reads `jwks_uri` from the issuer's metadata, at the RFC 8414 and OpenID Connect URLs.
    async fn discover_jwks_url(&self) -> Result<Url, String> {
        let (origin, path) =
            (self.url.origin().ascii_serialization(), self.url.path().trim_end_matches('/'));
        let mut metadata_urls = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        metadata_urls.dedup();
        let mut failure_reasons = Vec::new();
        for address in metadata_urls {
            match self.fetch_json(&address).await {
                Ok(metadata) => {
                    match (metadata["issuer"].as_str(), metadata["jwks_uri"].as_str()) {
                        (Some(issuer), Some(keys)) if issuer == self.options.issuer => {
                            return parse_secure_url(keys);
                        }
                        (Some(issuer), Some(_)) => failure_reasons.push(format!(
                            "the metadata at {address} has a different `issuer`, `{issuer}`"
                        )),
                        _ => {
                            failure_reasons.push(format!("{address} lacks `issuer` or `jwks_uri`"))
                        }
                    }
                }
                Err(error) => failure_reasons.push(describe_fetch_error(&address, &error)),
            }
        }
        Err(failure_reasons.join("; "))
    }

    async fn fetch_json(&self, url: &str) -> Result<Json, CallError> {
        let mut call = CallContext::new(self.server.clone());
        call.limits = Limits::new().read_bytes(MAX_DOCUMENT_BYTES);
        let source = HttpSource::from_url(url, self.tls.clone());
        Ok(source.send_request(&call, Request::new("GET", "")?, &[]).await?.into_json())
    }
}

fn describe_fetch_error(address: &str, error: &CallError) -> String {
    error
        .status
        .map_or_else(|| error.message.clone(), |status| format!("{address} returned HTTP {status}"))
}
