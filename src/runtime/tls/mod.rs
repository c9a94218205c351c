//! TLS to an upstream: the system's trust store, a private CA, a client certificate.

mod certificate;
mod hint;
mod verifier;

use std::sync::Arc;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, SupportedProtocolVersion, crypto};

pub use hint::find_hint;
use verifier::CertificateVerifier;
pub use verifier::TrustPolicy;

use crate::runtime::manifest;
use crate::runtime::{CallError, Scope, Template, resolve_absolute_path};

/// TLS client settings. Each value is PEM text, or the path of a PEM file.
#[derive(Clone, Default)]
pub struct Tls {
    pub ca: Option<Template>,
    pub cert: Option<Template>,
    pub key: Option<Template>,
}

impl Tls {
    pub fn new(config: &manifest::Tls) -> Self {
        let manifest::Tls { ca, cert, key } = config;
        Self {
            ca: ca.as_ref().map(Template::from),
            cert: cert.as_ref().map(Template::from),
            key: key.as_ref().map(Template::from),
        }
    }

    pub fn without_client_certificate(&self) -> Self {
        Self { ca: self.ca.clone(), cert: None, key: None }
    }

    pub fn build_client_config(&self, scope: &Scope) -> Result<ClientConfig, CallError> {
        self.build_config(scope, TrustPolicy::SystemOrCa, rustls::DEFAULT_VERSIONS)
    }

    pub fn build_config(
        &self,
        scope: &Scope,
        policy: TrustPolicy,
        versions: &[&'static SupportedProtocolVersion],
    ) -> Result<ClientConfig, CallError> {
        let scope = scope.with_secrets();
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but compiles much faster than aws-lc"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let ca_certificates = read_pem(self.ca.as_ref(), "ca", &scope)?
            .map(|pem| parse_certificates(&pem, "ca"))
            .transpose()?;
        let verifier =
            CertificateVerifier::new(policy, ca_certificates.unwrap_or_default(), provider.clone());
        let builder =
            ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
        let builder =
            builder.map_err(|error| CallError::setup(format!("Cannot configure TLS: {error}")))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some(cert) = read_pem(self.cert.as_ref(), "cert", &scope)? else {
            return Ok(builder.with_no_client_auth());
        };
        let key = read_pem(self.key.as_ref(), "key", &scope)?;
        let key = PrivateKeyDer::from_pem_slice(key.as_ref().unwrap_or(&cert).as_bytes())
            .map_err(|_| CallError::setup("`tls.key` contains no unencrypted PEM private key."))?;
        builder.with_client_auth_cert(parse_certificates(&cert, "cert")?, key).map_err(|error| {
            CallError::setup(format!(
                "`tls.cert` and `tls.key` are not a valid certificate and key pair: {error}."
            ))
        })
    }
}

/// Returns the PEM text in `setting`, or in the file at that path. `name` is the setting's key
/// under `tls`.
pub fn read_pem(
    setting: Option<&Template>,
    name: &str,
    scope: &Scope,
) -> Result<Option<String>, CallError> {
    let Some(value) = setting.map(|setting| setting.render_optional(scope)).transpose()?.flatten()
    else {
        return Ok(None);
    };
    if value.contains("-----BEGIN") {
        return Ok(Some(value));
    }
    let path = resolve_absolute_path(&value, &format!("tls.{name}"))?;
    let pem = crate::runtime::read_text(&path);
    pem.map(Some).map_err(|error| {
        CallError::setup(format!("Cannot read `tls.{name}` at {}: {error}.", path.display()))
    })
}

fn parse_certificates(pem: &str, name: &str) -> Result<Vec<CertificateDer<'static>>, CallError> {
    let certificates: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    certificates
        .filter(|parsed_certificates| !parsed_certificates.is_empty())
        .ok_or_else(|| CallError::setup(format!("`tls.{name}` contains no valid PEM certificate.")))
}
