//! Validates a signed JWT against one version of the issuer's key set.

use std::collections::BTreeSet;
use std::{fmt, time::Instant};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Header, Validation};

use super::claims::VerifiedToken;
use super::signature;
use crate::runtime::{Caller, CowStr, Json, JsonObject, cache::ExpiringCache};

pub const MAX_CACHED_TOKENS: usize = 4096;
const MISSING_CLAIM_MESSAGE: &str = "lacks a required claim: `iss`, `aud` or `exp`";

pub struct ValidationOptions {
    pub issuer: String,
    pub audiences: Vec<String>,
    pub algorithms: Vec<Algorithm>,
    /// The scopes that the server or any tool requires.
    pub declared_scopes: BTreeSet<CowStr>,
    /// The resource and the audiences without a trailing slash, which may prefix a scope's name.
    pub api_identifiers: Vec<String>,
}

/// The reason that a token is invalid. Its `Display` text is appended to "The token".
#[derive(Clone, Copy)]
pub enum TokenError {
    /// The issuer may have rotated to a key that is not fetched yet.
    UnknownKey,
    Other(&'static str),
}

impl fmt::Display for TokenError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::UnknownKey => "is not signed with one of the issuer's keys",
            Self::Other(error) => error,
        })
    }
}

impl ValidationOptions {
    pub fn read_header(&self, token: &str) -> Result<Header, TokenError> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| TokenError::Other("is not a signed JWT"))?;
        let is_allowed = self.algorithms.contains(&header.alg);
        is_allowed
            .then_some(header)
            .ok_or(TokenError::Other("is signed with an algorithm that is not allowed"))
    }

    fn build_validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&self.audiences);
        validation.set_required_spec_claims(&["iss", "aud"]);
        // `VerifiedToken` checks `exp` and `nbf`, because the library rejects fractional
        // timestamps.
        validation.validate_exp = false;
        validation
    }
}

pub struct KeySet {
    pub fetched_at: Instant,
    keys: Vec<VerificationKey>,
    /// Caches verified tokens, since a signature check dominates the latency of a call.
    verified_tokens: ExpiringCache<String, VerifiedToken>,
}

struct VerificationKey {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    decoding_key: DecodingKey,
}

impl KeySet {
    /// Parses the key set in `document`, skipping keys that are not signing keys or have an
    /// unsupported type.
    pub fn new(document: &Json) -> Option<Self> {
        let parse_key = |key: &Json| {
            let is_signing_key =
                key["kty"] != "oct" && key.get("use").is_none_or(|key_use| key_use == "sig");
            let jwk = serde_json::from_value(key.clone()).ok().filter(|_| is_signing_key)?;
            Some(VerificationKey {
                id: key["kid"].as_str().map(str::to_owned),
                algorithm: key["alg"].as_str().and_then(|name| name.parse().ok()),
                decoding_key: DecodingKey::from_jwk(&jwk).ok()?,
            })
        };
        let keys: Vec<VerificationKey> =
            document["keys"].as_array()?.iter().filter_map(parse_key).collect();
        (!keys.is_empty()).then(|| Self {
            fetched_at: Instant::now(),
            keys,
            verified_tokens: ExpiringCache::new(MAX_CACHED_TOKENS),
        })
    }

    pub fn verify_token(
        &self,
        token: &str,
        options: &ValidationOptions,
    ) -> Result<Caller, TokenError> {
        if let Some(cached_token) = self.verified_tokens.get(token) {
            return Ok(cached_token.identity.into());
        }
        let claims = self.decode_claims(token, options)?;
        if claims.get("exp").is_none_or(Json::is_null) {
            return Err(TokenError::Other(MISSING_CLAIM_MESSAGE));
        }
        let verified_token = VerifiedToken::new(token, claims, options)?;
        self.verified_tokens.insert(token.to_owned(), verified_token.clone());
        Ok(verified_token.identity.into())
    }

    fn decode_claims(
        &self,
        token: &str,
        options: &ValidationOptions,
    ) -> Result<JsonObject, TokenError> {
        signature::install_provider();
        let header = options.read_header(token)?;
        let matches_header = |key: &&VerificationKey| {
            (header.kid.is_none() || key.id == header.kid)
                && key.algorithm.is_none_or(|algorithm| algorithm == header.alg)
                && key.decoding_key.family() == header.alg.family()
        };
        let validation = options.build_validation(header.alg);
        for key in self.keys.iter().filter(matches_header) {
            let error = match jsonwebtoken::decode(token, &key.decoding_key, &validation) {
                Ok(token_data) => return Ok(token_data.claims),
                Err(error) => error,
            };
            return Err(TokenError::Other(match error.kind() {
                ErrorKind::InvalidSignature => continue,
                ErrorKind::InvalidIssuer => "is from another issuer",
                ErrorKind::InvalidAudience => "is for another audience",
                ErrorKind::MissingRequiredClaim(_) => MISSING_CLAIM_MESSAGE,
                _ => "is malformed",
            }));
        }
        Err(TokenError::UnknownKey)
    }
}
