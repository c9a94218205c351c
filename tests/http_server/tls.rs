//! Tests upstream TLS: a private CA, client certificates and proxies.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::{sync::Arc, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{
    RootCertStore, ServerConfig, ServerConnection, StreamOwned, server::WebPkiClientVerifier,
};
use serde_json::json;

use crate::harness::{Server, build_spec, build_upstream_call};
use crate::support::{MockResponse, MockUpstream, Project, assert_contains};

const TLS_SETTINGS: &str =
    r#"tls: { ca: "{{ env.URL }}", cert: "{{ env.NAME }}", key: "{{ env.SECRET }}" }"#;

#[expect(deprecated, reason = "the server under test uses ring too")]
pub fn create_crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub struct CertificateAuthority(CertifiedIssuer<'static, KeyPair>);

impl CertificateAuthority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn build_root_store(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        roots
    }

    pub fn issue_certificate(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap(), key)
    }

    fn start_api(&self, name: &str) -> String {
        self.start_api_with_certificate(self.issue_certificate(name))
    }

    /// Starts an API that requires a client certificate from this CA, and returns its address.
    fn start_api_with_certificate(
        &self,
        (certificate, key): (rcgen::Certificate, KeyPair),
    ) -> String {
        let client_verifier = WebPkiClientVerifier::builder_with_provider(
            self.build_root_store().into(),
            create_crypto_provider(),
        )
        .build()
        .unwrap();
        let config = ServerConfig::builder_with_provider(create_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap();
        let config = config.with_client_cert_verifier(client_verifier);
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config =
            Arc::new(config.with_single_cert(vec![certificate.der().clone()], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                if BufReader::new(&mut stream)
                    .lines()
                    .map_while(Result::ok)
                    .any(|line| line.is_empty())
                {
                    let _ = stream.write_all(
                        b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\nconnection: close\r\n\r\ninside",
                    );
                }
                // An early close could reset the connection before the client reads a TLS alert.
                let _ = io::copy(&mut stream.sock, &mut io::sink());
            }
        });
        address
    }
}

#[test]
fn mutual_tls_requires_both_certificates_to_verify() {
    let (trusted_ca, other_ca) =
        (CertificateAuthority::new("ours"), CertificateAuthority::new("other"));
    let (api, hostname_mismatch_api) =
        (trusted_ca.start_api("127.0.0.1"), trusted_ca.start_api("elsewhere.example"));
    let files = Project::empty();
    files.write("ca.pem", format!("\u{feff}{}", trusted_ca.0.pem().replace('\n', "\r\n")));
    let ca_setting = files.resolve_path("ca.pem").display().to_string();
    let call_api = |api: &str, ca_setting: &str, client: Option<&CertificateAuthority>| {
        let client =
            client.map(|certificate_authority| certificate_authority.issue_certificate("client"));
        let (cert, key) =
            client.map(|(cert, key)| (cert.pem(), key.serialize_pem())).unwrap_or_default();
        let env = [
            ("API_URL", &*format!("https://{api}")),
            ("URL", ca_setting),
            ("NAME", &cert),
            ("SECRET", &key),
        ];
        Server::new(&build_spec(TLS_SETTINGS, ""), &env).send(&build_upstream_call())
    };
    assert_eq!(call_api(&api, &ca_setting, Some(&trusted_ca)).expect_success(), "inside");
    let build_params = |common_name: &str| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, common_name);
        params
    };
    let start_api_with_params = |params: CertificateParams| {
        let key = KeyPair::generate().unwrap();
        trusted_ca.start_api_with_certificate((params.signed_by(&key, &trusted_ca.0).unwrap(), key))
    };
    let common_name_api = start_api_with_params(build_params("127.0.0.1"));
    assert_eq!(
        call_api(&common_name_api, &ca_setting, Some(&trusted_ca)).expect_success(),
        "inside"
    );
    let mut params = build_params("127.0.0.1");
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired_api = start_api_with_params(params);

    let (mut params, key) = (build_params("127.0.0.1"), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let self_signed_certificate = params.self_signed(&key).unwrap();
    let pem = self_signed_certificate.pem();
    let self_signed_api = trusted_ca.start_api_with_certificate((self_signed_certificate, key));
    assert_eq!(call_api(&self_signed_api, &pem, Some(&trusted_ca)).expect_success(), "inside");

    // This CA has the same name as the trusted CA, but a different key.
    let same_name_ca = CertificateAuthority::new("ours").0.pem();
    for (api, ca_setting, client, hint) in [
        (&api, "", Some(&trusted_ca), "set `tls.ca`"),
        (&api, &other_ca.0.pem(), Some(&trusted_ca), "set `tls.ca`"),
        (&common_name_api, &same_name_ca, Some(&trusted_ca), "set `tls.ca`"),
        (&self_signed_api, &ca_setting, Some(&trusted_ca), "if it is self-signed"),
        (
            &hostname_mismatch_api,
            &ca_setting,
            Some(&trusted_ca),
            "host name that the certificate lists",
        ),
        (&expired_api, &ca_setting, Some(&trusted_ca), "renew"),
        (&api, &ca_setting, None, "set `tls.cert` and `tls.key`"),
        (&api, &ca_setting, Some(&other_ca), "rejected the client certificate"),
    ] {
        assert_contains(&call_api(api, ca_setting, client).expect_failure(), hint);
    }
}

/// On Linux, `SSL_CERT_FILE` selects the system trust store.
#[cfg(target_os = "linux")]
#[test]
fn system_cas_are_trusted_and_https_is_tunnelled_through_the_proxy() {
    let trusted_ca = CertificateAuthority::new("ours");
    let api = trusted_ca.start_api("intranet.invalid");
    let proxy = MockUpstream::new(move |_| {
        let api = api.clone();
        MockResponse::raw(move |client| {
            client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
            let mut api = TcpStream::connect(api)?;
            let (mut client_reader, mut api_writer) = (client.try_clone()?, api.try_clone()?);
            thread::spawn(move || io::copy(&mut client_reader, &mut api_writer));
            io::copy(&mut api, client).map(drop)
        })
    });
    let (files, (cert, key)) = (Project::empty(), trusted_ca.issue_certificate("client"));
    files.write("store.pem", trusted_ca.0.pem());
    let env = [
        ("API_URL", "https://intranet.invalid"),
        ("HTTPS_PROXY", &proxy.url),
        ("SSL_CERT_FILE", &files.resolve_path("store.pem").display().to_string()),
        ("NAME", &cert.pem()),
        ("SECRET", &key.serialize_pem()),
    ];
    assert_eq!(
        Server::new(&build_spec(TLS_SETTINGS, ""), &env)
            .send(&build_upstream_call())
            .expect_success(),
        "inside"
    );
    assert_eq!(
        (&*proxy.get_last_request().method, &*proxy.get_last_request().target),
        ("CONNECT", "intranet.invalid:443")
    );
}

#[test]
fn proxy_environment_variables_are_applied() {
    let (api, proxy) = (MockUpstream::json(json!("direct")), MockUpstream::json(json!("proxied")));
    for (no_proxy_hosts, expected) in [("other.example", "proxied"), ("127.0.0.1", "direct")] {
        let env =
            [("API_URL", &*api.url), ("http_proxy", &proxy.url), ("NO_PROXY", no_proxy_hosts)];
        assert_contains(
            &Server::new(&build_spec("", ""), &env).send(&build_upstream_call()).expect_success(),
            expected,
        );
    }
    assert_eq!(proxy.get_last_request().target, format!("{}/thing", api.url));
}
