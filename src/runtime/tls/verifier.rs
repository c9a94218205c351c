//! Verifies a server's certificate.
//!
//! rustls and the platform verifier handle standard certificates. Two nonstandard kinds are
//! accepted only through a configured CA: the CA certificate itself, and a certificate with only a
//! common name.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;

use super::certificate::Certificate;

const MAX_INTERMEDIATES: usize = 6;

/// The policy that determines which server certificates a connection accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrustPolicy {
    /// Accepts a certificate issued for the host by `ca` or by a CA in the system's trust store.
    SystemOrCa,
    /// Accepts a certificate issued for the host by `ca`.
    CaOnly,
    /// Accepts a certificate issued by `ca` for any host.
    CaOnlyAnyHost,
    /// The connection is encrypted, but the server is not authenticated.
    AnyCertificate,
}

#[derive(Debug)]
pub struct CertificateVerifier {
    policy: TrustPolicy,
    ca_certificates: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// Created at the first handshake, because plain HTTP never needs the system's trust store.
    platform_verifier: OnceLock<Result<Verifier, Error>>,
}

impl CertificateVerifier {
    pub fn new(
        policy: TrustPolicy,
        ca_certificates: Vec<CertificateDer<'static>>,
        provider: Arc<CryptoProvider>,
    ) -> Self {
        Self { policy, ca_certificates, provider, platform_verifier: OnceLock::new() }
    }

    /// Whether a chain of valid, unrestricted CAs leads from `leaf` to a configured CA.
    fn has_chain_to_ca(
        &self,
        leaf: &Certificate,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> bool {
        let parse_usable_certificates = |certificates: &[CertificateDer<'_>]| -> Vec<Certificate> {
            let parsed_certificates =
                certificates.iter().filter_map(|der| Certificate::parse(der).ok());
            parsed_certificates
                .filter(|ca| !ca.is_restricted && ca.check_validity(now).is_ok())
                .collect()
        };
        let (roots, intermediates) = (
            parse_usable_certificates(&self.ca_certificates),
            parse_usable_certificates(intermediates),
        );
        let algorithms = self.provider.signature_verification_algorithms.all;
        let mut child = leaf;
        for depth in 0..=MAX_INTERMEDIATES {
            let is_issuer = |ca: &Certificate, is_root: bool| {
                (ca.is_ca_for_depth(depth) || (is_root && ca.is_version_1()))
                    && ca.is_issuer_of(child, algorithms)
            };
            if roots.iter().any(|root| is_issuer(root, true)) {
                return true;
            }
            match intermediates.iter().find(|ca| is_issuer(ca, false)) {
                Some(issuer) => child = issuer,
                None => break,
            }
        }
        false
    }

    /// Verifies a standard certificate without the system's trust store.
    fn verify_with_ca(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: Option<&ServerName<'_>>,
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (leaf, mut roots) = (ParsedCertificate::try_from(end_entity)?, RootCertStore::empty());
        self.ca_certificates.iter().try_for_each(|ca| roots.add(ca.clone()))?;
        let algorithms = self.provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, intermediates, now, algorithms)?;
        server_name.map(|name| verify_server_name(&leaf, name)).transpose()?;
        Ok(ServerCertVerified::assertion())
    }

    /// Verifies the handshake signature of a version 1 certificate, which rustls cannot parse.
    fn verify_version_1_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let certificate = Certificate::parse(der).ok().filter(Certificate::is_version_1)?;
        let scheme_algorithms = self.provider.signature_verification_algorithms.mapping.iter();
        let is_valid = scheme_algorithms
            .filter(|(scheme, _)| *scheme == signature.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| certificate.is_signer_of(message, signature.signature(), *algorithm));
        let result = is_valid.then(HandshakeSignatureValid::assertion);
        Some(result.ok_or(CertificateError::BadSignature.into()))
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.policy == TrustPolicy::AnyCertificate {
            return Ok(ServerCertVerified::assertion());
        }
        let checks_host = self.policy != TrustPolicy::CaOnlyAnyHost;
        // If this parser rejects the certificate, the standard verifier's result is used.
        let mut is_nonstandard = false;
        if let Ok(leaf) = Certificate::parse(end_entity) {
            let is_pinned = self.ca_certificates.iter().any(|ca| **ca == **end_entity);
            let has_only_common_name = !leaf.has_alternative_names && !leaf.is_restricted;
            if is_pinned
                || (has_only_common_name && self.has_chain_to_ca(&leaf, intermediates, now))
            {
                leaf.check_validity(now)?;
                if checks_host && leaf.has_alternative_names {
                    verify_server_name(&ParsedCertificate::try_from(end_entity)?, server_name)?;
                } else if checks_host {
                    leaf.check_common_name(server_name)?;
                }
                return Ok(ServerCertVerified::assertion());
            }
            is_nonstandard =
                leaf.is_version_1() || (leaf.is_self_issued() && leaf.is_ca_for_depth(0));
        }
        let result = if self.policy == TrustPolicy::SystemOrCa {
            let verifier = self.platform_verifier.get_or_init(|| {
                Verifier::new_with_extra_roots(self.ca_certificates.clone(), self.provider.clone())
            });
            let verifier = verifier.as_ref().map_err(Error::clone)?;
            verifier.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
        } else {
            self.verify_with_ca(end_entity, intermediates, checks_host.then_some(server_name), now)
        };
        // rustls reports a format error for a nonstandard certificate. `UnknownIssuer` is returned
        // instead, since the fix is to configure the CA.
        result.map_err(
            |error| if is_nonstandard { CertificateError::UnknownIssuer.into() } else { error },
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms).or_else(
            |error| {
                self.verify_version_1_signature(message, certificate, signature)
                    .unwrap_or(Err(error))
            },
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        match crypto::verify_tls13_signature(message, certificate, signature, algorithms) {
            // Any other error means that TLS 1.3 forbids the signature scheme.
            Err(error @ Error::InvalidCertificate(_)) => self
                .verify_version_1_signature(message, certificate, signature)
                .unwrap_or(Err(error)),
            result => result,
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
