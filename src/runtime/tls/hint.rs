//! Maps a TLS error to a remediation hint.

use std::{error::Error, io};

use rustls::{AlertDescription as Alert, CertificateError};

/// Returns a hint, as a sentence, if a TLS error is among the causes of `error`.
pub fn find_hint(error: &(dyn Error + 'static)) -> Option<&'static str> {
    // `io::Error::source` skips the error that it wraps.
    let mut causes = std::iter::successors(Some(error), |&cause| match cause.downcast_ref() {
        Some(io_error) => io::Error::get_ref(io_error).map(|inner_error| inner_error as &dyn Error),
        None => cause.source(),
    });
    Some(match causes.find_map(|cause| cause.downcast_ref())? {
        rustls::Error::InvalidCertificate(error) => get_certificate_hint(error),
        rustls::Error::AlertReceived(Alert::CertificateRequired) => {
            "The server requires a client certificate. Ask the user to set `tls.cert` and `tls.key`."
        }
        rustls::Error::AlertReceived(
            Alert::AccessDenied
            | Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::DecryptError
            | Alert::UnknownCA
            | Alert::UnsupportedCertificate,
        ) => "The server rejected the client certificate. Ask the user to check `tls.cert`.",
        rustls::Error::AlertReceived(Alert::HandshakeFailure) => {
            "The server may require a client certificate (`tls.cert` and `tls.key`) or a cipher suite that is not supported."
        }
        rustls::Error::AlertReceived(Alert::ProtocolVersion)
        | rustls::Error::PeerIncompatible(_) => {
            "The server supports none of the enabled TLS versions or cipher suites. Ask the user to check its TLS configuration."
        }
        rustls::Error::InvalidMessage(_) => {
            "The server did not respond with TLS. Ask the user to check the URL's scheme and port."
        }
        _ => {
            "Ask the user to check the server's TLS configuration and the source's `tls` settings."
        }
    })
}

fn get_certificate_hint(error: &CertificateError) -> &'static str {
    use CertificateError::{
        BadSignature, Expired, ExpiredContext, NotValidForName, NotValidForNameContext,
        NotValidYet, NotValidYetContext, Revoked, UnknownIssuer,
    };
    match error {
        UnknownIssuer | BadSignature => {
            "The certificate's issuer is not trusted. Ask the user to set `tls.ca` to its CA, or to the certificate itself if it is self-signed."
        }
        NotValidForName | NotValidForNameContext { .. } => {
            "Ask the user to connect with a host name that the certificate lists, or to reissue it with this host in `subjectAltName`."
        }
        Expired | ExpiredContext { .. } | Revoked => {
            "Ask the user to renew the server's certificate."
        }
        NotValidYet | NotValidYetContext { .. } => {
            "The certificate is not valid yet. Ask the user to check the system clock."
        }
        _ => {
            "Ask the user to set `tls.ca` if the CA is private, or else to reissue the certificate for server authentication."
        }
    }
}
