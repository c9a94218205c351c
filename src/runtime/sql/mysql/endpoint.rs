//! Opens a connection to the server, with TLS as the settings require.

use std::fmt;

use mysql_async::{ClientIdentity, Conn, DriverError, Error, IoError, OptsBuilder, SslOpts};

use super::error::describe_cause;
use super::settings::{Settings, SslMode};
use crate::runtime::tls::{self, Tls};
use crate::runtime::{CallError, ServerState, Template};

/// The SQLSTATEs of rejected credentials, and of an unknown or inaccessible database.
const CONFIGURATION_SQLSTATES: [&str; 2] = ["28000", "42000"];

/// The driver ignores a host name mismatch only if the error message contains `NotValidForName`.
/// rustls no longer prints that string, but does print the expected host name. The certificate
/// chain is verified before the host name.
const UNCHECKED_HOST_NAME: &str = "NotValidForName.invalid";

pub struct Endpoint {
    pub settings: Settings,
    ssl_mode: SslMode,
    options: OptsBuilder,
}

impl Endpoint {
    /// The URL's TLS settings override `source_tls`.
    pub fn new(
        settings: Settings,
        source_tls: &Tls,
        server: &ServerState,
    ) -> Result<Self, CallError> {
        let scope = server.scope.with_secrets();
        let read_pem = |url_value: &Option<String>, source_value: &Option<Template>, name| {
            let url_value = url_value.as_deref().map(Template::from_literal);
            let pem = tls::read_pem(url_value.as_ref().or(source_value.as_ref()), name, &scope)?;
            Ok::<_, CallError>(pem.map(String::into_bytes))
        };
        let ca_certificate = read_pem(&settings.root_certificate, &source_tls.ca, "ca")?;
        let certificate = read_pem(&settings.certificate, &source_tls.cert, "cert")?;
        let key = read_pem(&settings.key, &source_tls.key, "key")?;
        let ssl_mode = match settings.ssl_mode.unwrap_or(SslMode::Preferred) {
            // `Preferred` could ignore a configured certificate, so the mode is raised to
            // `VerifyIdentity`.
            SslMode::Preferred if ca_certificate.is_some() || certificate.is_some() => {
                SslMode::VerifyIdentity
            }
            SslMode::Required if ca_certificate.is_some() => SslMode::VerifyCa,
            SslMode::Preferred if settings.socket.is_some() => SslMode::Disabled,
            ssl_mode => ssl_mode,
        };
        if settings.socket.is_some() && ssl_mode != SslMode::Disabled {
            return Err(CallError::setup(
                "TLS is not supported on a Unix socket. Ask the user to remove `socket` or the TLS settings.",
            ));
        }
        let identity = certificate.map(|certificate| {
            let key = key.unwrap_or_else(|| certificate.clone());
            ClientIdentity::new(certificate.into(), key.into())
        });
        let skips_host_check = ssl_mode == SslMode::VerifyCa && ca_certificate.is_some();
        let ssl_options = SslOpts::default()
            .with_danger_accept_invalid_certs(ssl_mode < SslMode::VerifyCa)
            .with_danger_skip_domain_validation(skips_host_check)
            .with_danger_tls_hostname_override(skips_host_check.then_some(UNCHECKED_HOST_NAME))
            .with_disable_built_in_roots(skips_host_check || settings.root_certificate.is_some())
            .with_root_certs(Vec::from_iter(ca_certificate.map(Into::into)))
            .with_client_identity(identity);
        // No `local_infile_handler` is set, so the driver rejects the server's `LOCAL INFILE`
        // requests.
        let options = OptsBuilder::default()
            .ip_or_hostname(&settings.host)
            .tcp_port(settings.port)
            .socket(settings.socket.as_ref())
            .prefer_socket(false)
            .user(settings.user.as_ref())
            .pass(settings.password.as_ref())
            .db_name(settings.database.as_ref())
            .ssl_opts((ssl_mode != SslMode::Disabled).then_some(ssl_options))
            .enable_cleartext_plugin(ssl_mode >= SslMode::VerifyCa)
            // An UPDATE reports the number of matched rows, as in SQLite and PostgreSQL.
            .client_found_rows(true)
            // Only the driver's pool reads `wait_timeout`. Setting it avoids a query per
            // connection.
            .wait_timeout(Some(0));
        Ok(Self { settings, ssl_mode, options })
    }

    pub async fn connect(&self, max_packet_bytes: usize) -> Result<Conn, CallError> {
        let options = self.options.clone().max_allowed_packet(Some(max_packet_bytes));
        let connect_future = async {
            match Conn::new(options.clone()).await {
                Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                    if self.ssl_mode == SslMode::Preferred =>
                {
                    Conn::new(options.ssl_opts(None)).await
                }
                result => result,
            }
        };
        let result = tokio::time::timeout(self.settings.connect_timeout, connect_future).await;
        let result = result.unwrap_or_else(|elapsed| Err(std::io::Error::from(elapsed).into()));
        result.map_err(|error| self.convert_connect_error(&error))
    }

    pub fn convert_connect_error(&self, error: &Error) -> CallError {
        let message = format!("Cannot connect to {self}: {}.", describe_cause(error));
        let hint = match error {
            Error::Io(IoError::Io(error)) => tls::find_hint(error),
            Error::Io(IoError::Tls(_)) => Some("Ask the user to check the TLS settings."),
            Error::Driver(DriverError::NoClientSslFlagFromServer) => {
                Some("TLS is required, and the server does not support TLS.")
            }
            Error::Server(error) if CONFIGURATION_SQLSTATES.contains(&&*error.state) => {
                Some("Ask the user to check the database URL.")
            }
            _ => None,
        };
        match hint {
            Some(hint) => CallError::setup(format!("{message} {hint}")),
            None => CallError::upstream(message),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.settings.socket {
            Some(socket) => write!(formatter, "MySQL at {socket}"),
            None => write!(formatter, "MySQL at {}:{}", self.settings.host, self.settings.port),
        }
    }
}
