//! A jsonwebtoken crypto provider backed by ring, which TLS already depends on.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self as ring_signature, RsaPublicKeyComponents, UnparsedPublicKey};

use crate::runtime::CowStr;

/// Asymmetric algorithms only: with a shared secret, any verifier could forge a token.
pub const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];

pub fn get_allowed_algorithms(configured_names: &[CowStr]) -> Vec<Algorithm> {
    let is_configured = |name: &&&str| {
        configured_names.is_empty() || configured_names.iter().any(|entry| entry == *name)
    };
    ALGORITHMS.iter().filter(is_configured).filter_map(|name| name.parse().ok()).collect()
}

pub fn install_provider() {
    static RING_PROVIDER: CryptoProvider = CryptoProvider {
        signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
        verifier_factory: |algorithm, key| Ok(Box::new(RingVerifier(*algorithm, key.clone()))),
        key_utils: KeyUtils::new_unimplemented(),
    };
    // Installation fails only if an equivalent provider is already installed.
    let _ = RING_PROVIDER.install_default();
}

struct RingVerifier(Algorithm, DecodingKey);

impl JwtVerifier for RingVerifier {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for RingVerifier {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        let verification_result = match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let parameters = match self.0 {
                    Algorithm::RS256 => &ring_signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &ring_signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &ring_signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &ring_signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &ring_signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &ring_signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::new()),
                };
                // Java issuers often include a leading sign byte, which ring rejects.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e: &e[..] }.verify(parameters, message, signature)
            }
            DecodingKeyKind::SecretOrDer(key) => {
                let scheme: &dyn ring_signature::VerificationAlgorithm = match self.0 {
                    Algorithm::ES256 => &ring_signature::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &ring_signature::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &ring_signature::ED25519,
                    _ => return Err(Error::new()),
                };
                UnparsedPublicKey::new(scheme, key).verify(message, signature)
            }
        };
        verification_result.map_err(|_| Error::new())
    }
}
