//! Converts the claims of a JWT or an introspection response to a caller's identity.

use std::sync::Arc;
use std::time::SystemTime;

use super::keys::{TokenError, ValidationOptions};
use crate::runtime::{Identity, Json, JsonObject, cache::Expiring};

/// Allowed clock skew for `nbf`. No skew is allowed for `exp`.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

#[derive(Clone)]
pub struct VerifiedToken {
    pub identity: Arc<Identity>,
    /// Unix time in seconds, or infinity if the token has no `exp`.
    expires_at: f64,
}

fn get_unix_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Expiring for VerifiedToken {
    fn is_expired(&self) -> bool {
        self.expires_at <= get_unix_time()
    }
}

impl VerifiedToken {
    /// Creates a token from `claims`, whose authenticity, issuer and audience must already be
    /// verified.
    pub fn new(
        token: &str,
        mut claims: JsonObject,
        options: &ValidationOptions,
    ) -> Result<Self, TokenError> {
        // RFC 7519 allows fractional timestamps.
        let read_time = |name: &str| {
            let timestamp = claims.get(name).filter(|timestamp| !timestamp.is_null());
            timestamp
                .map(|timestamp| timestamp.as_f64().ok_or(TokenError::Other("is malformed")))
                .transpose()
        };
        let (expires_at, now) = (read_time("exp")?.unwrap_or(f64::INFINITY), get_unix_time());
        if expires_at <= now {
            return Err(TokenError::Other("has expired"));
        }
        if read_time("nbf")?.is_some_and(|not_before| not_before > now + CLOCK_SKEW_SECONDS) {
            return Err(TokenError::Other("is not valid yet"));
        }
        // Accepting a sender-constrained token without its proof of possession would bypass the
        // constraint (RFC 9449).
        if claims.get("cnf").is_some_and(|confirmation| !confirmation.is_null()) {
            return Err(TokenError::Other(
                "is bound to a key, and only bearer tokens are accepted",
            ));
        }
        let id = ["sub", "client_id", "azp"]
            .iter()
            .find_map(|name| claims.get(*name)?.as_str().filter(|id| !id.is_empty()))
            .ok_or(TokenError::Other("has no `sub`, `client_id` or `azp` claim"))?
            .to_owned();
        let scopes = read_scopes(&claims, options);
        // An introspection response may repeat an opaque token, for example as `jti`.
        claims.retain(|_, value| value != token);
        let identity = Identity::new(id, Some(scopes), claims).with_token(token).into();
        Ok(Self { identity, expires_at })
    }
}

/// Reads the token's scopes from `scope` (RFC 9068), `scp` (Okta and Entra ID) or `roles` (Entra ID
/// application tokens).
fn read_scopes(claims: &JsonObject, options: &ValidationOptions) -> Vec<String> {
    let mut scopes: Vec<&str> =
        match ["scope", "scp", "roles"].iter().find_map(|name| claims.get(*name)) {
            Some(Json::Array(scopes)) => scopes.iter().filter_map(Json::as_str).collect(),
            Some(Json::String(scopes)) => scopes.split_whitespace().collect(),
            _ => Vec::new(),
        };
    // Entra ID grants the requested scope `api://ID/name` as `name`, and `.default` as any
    // non-empty set of scopes.
    let is_granted_by_name = |scope: &&str| {
        scope.rsplit_once('/').is_some_and(|(api, name)| {
            (api.starts_with("api://")
                || options.api_identifiers.iter().any(|identifier| identifier == api))
                && (scopes.contains(&name) || (name == ".default" && !scopes.is_empty()))
                && !scopes.contains(scope)
        })
    };
    let declared_scopes = options.declared_scopes.iter().map(|scope| &**scope);
    let qualified_scopes = Vec::from_iter(declared_scopes.filter(is_granted_by_name));
    scopes.extend(qualified_scopes);
    scopes.into_iter().map(str::to_owned).collect()
}
