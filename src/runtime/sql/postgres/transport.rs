//! Opens a stream to the server: TCP or a Unix socket, with TLS as the settings require.

use std::{fmt, io, sync::Arc, time::Duration};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use rustls::version::{TLS12, TLS13};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::settings::{Address, Settings, SslMode};
use crate::runtime::tls::{self, Tls, TrustPolicy};
use crate::runtime::{CallError, ServerState, Template};

const DEFAULT_CONNECT_TIMEOUT_SECONDS: u64 = 10;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Endpoint {
    pub settings: Settings,
    address: Address,
    connector: TlsConnector,
}

pub struct Connection {
    pub stream: Box<dyn Stream>,
    /// The server's certificate, if the stream is encrypted.
    pub certificate: Option<Vec<u8>>,
}

/// Returns one endpoint for each address. The URL's TLS settings override `source_tls`.
pub fn build_endpoints(
    mut settings: Settings,
    source_tls: &Tls,
    server: &ServerState,
) -> Result<Vec<Arc<Endpoint>>, CallError> {
    let scope = server.scope.with_secrets();
    let merge_setting = |url_value: &Option<String>, source_value: &Option<Template>| {
        let source_value = source_value.as_ref().map(|template| template.render_optional(&scope));
        let value = url_value.clone().or(source_value.transpose()?.flatten());
        Ok::<_, CallError>(value.as_deref().map(Template::from_literal))
    };
    let tls = Tls {
        ca: merge_setting(&settings.root_certificate, &source_tls.ca)?,
        cert: merge_setting(&settings.certificate, &source_tls.cert)?,
        key: merge_setting(&settings.key, &source_tls.key)?,
    };
    // `prefer` could ignore a configured certificate, so the mode is raised to `verify-full`.
    if settings.ssl_mode == SslMode::Prefer && (tls.ca.is_some() || tls.cert.is_some()) {
        settings.ssl_mode = SslMode::VerifyFull;
    }
    let trust_policy = match settings.ssl_mode {
        SslMode::Disable | SslMode::Prefer | SslMode::NoVerify => TrustPolicy::AnyCertificate,
        SslMode::VerifyCa if settings.root_certificate.is_some() => TrustPolicy::CaOnlyAnyHost,
        SslMode::VerifyFull if settings.root_certificate.is_some() => TrustPolicy::CaOnly,
        SslMode::VerifyCa | SslMode::VerifyFull => TrustPolicy::SystemOrCa,
    };
    let versions = [(settings.allows_tls13, &TLS13), (settings.allows_tls12, &TLS12)];
    let versions =
        versions.into_iter().filter_map(|(is_allowed, version)| is_allowed.then_some(version));
    let mut config = tls.build_config(&scope, trust_policy, &Vec::from_iter(versions))?;
    config.enable_sni = settings.sends_sni;
    if settings.uses_direct_tls {
        config.alpn_protocols = vec![b"postgresql".to_vec()];
    }
    settings.application_name.get_or_insert_with(|| server.manifest.name.to_string());
    let connector = TlsConnector::from(Arc::new(config));
    let endpoints = settings.addresses.iter().cloned().map(|address| {
        Arc::new(Endpoint { settings: settings.clone(), address, connector: connector.clone() })
    });
    Ok(endpoints.collect())
}

impl Endpoint {
    pub async fn connect(&self) -> io::Result<Connection> {
        let timeout_seconds =
            self.settings.connect_timeout_seconds.unwrap_or(DEFAULT_CONNECT_TIMEOUT_SECONDS);
        tokio::time::timeout(Duration::from_secs(timeout_seconds), self.open_stream()).await?
    }

    async fn open_stream(&self) -> io::Result<Connection> {
        let Address { host, ip_address, port } = &self.address;
        #[cfg(unix)]
        if host.starts_with('/') && ip_address.is_none() {
            let socket = tokio::net::UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await?;
            return Ok(Connection { stream: Box::new(socket), certificate: None });
        }
        let mut socket = match ip_address {
            Some(ip_address) => TcpStream::connect((*ip_address, *port)).await?,
            None => TcpStream::connect((&**host, *port)).await?,
        };
        socket.set_nodelay(true)?;
        if self.settings.uses_direct_tls {
            return self.start_tls(socket).await;
        }
        if self.settings.ssl_mode != SslMode::Disable {
            let mut request = BytesMut::new();
            frontend::ssl_request(&mut request);
            socket.write_all(&request).await?;
            // Reads exactly one byte, so that injected plaintext is not buffered and later treated
            // as TLS-protected data.
            if socket.read_u8().await? == b'S' {
                return self.start_tls(socket).await;
            }
            if self.settings.ssl_mode != SslMode::Prefer {
                return Err(io::Error::other(
                    "TLS is required, and the server does not support TLS",
                ));
            }
        }
        Ok(Connection { stream: Box::new(socket), certificate: None })
    }

    async fn start_tls(&self, socket: TcpStream) -> io::Result<Connection> {
        let name = ServerName::try_from(self.address.host.clone()).map_err(io::Error::other)?;
        let stream = self.connector.connect(name, socket).await.map_err(convert_tls_error)?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        Ok(Connection {
            certificate: certificate.map(|der| der.to_vec()),
            stream: Box::new(stream),
        })
    }
}

/// Adds a hint to a TLS error, and returns any other error unchanged.
pub fn convert_tls_error(error: io::Error) -> io::Error {
    let Some(hint) = tls::find_hint(&error) else { return error };
    let hint = hint
        .replace("`tls.ca`", "`tls.ca` (or `sslrootcert` in the URL)")
        .replace("`tls.cert`", "`tls.cert` (or `sslcert` in the URL)");
    io::Error::other(format!("TLS failed ({error}). {hint}"))
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PostgreSQL at {}:{}", self.address.host, self.address.port)
    }
}
