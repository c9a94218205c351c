//! Parses a connection URL.
//!
//! A setting is applied or rejected, and is ignored only if it affects neither results nor
//! security.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

const DEFAULT_PORT: u16 = 3306;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const INVALID_SYNTAX_MESSAGE: &str =
    "must have the format mysql://user:password@host:3306/database";
/// Normalized keys of ignored tuning and client-specific settings. Text is always UTF-8.
const IGNORED_SETTINGS: &[&str] = &[
    "allowpublickeyretrieval",
    "autoreconnect",
    "characterencoding",
    "charset",
    "connectionlimit",
    "parsetime",
    "pooltimeout",
    "sockettimeout",
    "statementcachesize",
    "useunicode",
];

/// The TLS modes, in ascending order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disabled,
    /// Uses TLS if the server supports it, without certificate verification.
    Preferred,
    /// Requires TLS, without certificate verification.
    Required,
    VerifyCa,
    VerifyIdentity,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub password: Option<String>,
    pub database: Option<String>,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) socket: Option<String>,
    pub(super) user: Option<String>,
    pub(super) time_zone: Option<String>,
    pub(super) connect_timeout: Duration,
    pub(super) ssl_mode: Option<SslMode>,
    pub(super) root_certificate: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Settings {
    /// Parses the URL in `text`. The error is a clause to which the caller prepends a subject. It
    /// contains no values, which may be secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text.trim()).map_err(|_| INVALID_SYNTAX_MESSAGE)?;
        // SQLAlchemy URLs append the driver name to the scheme, as in `mysql+pymysql`.
        if !matches!(url.scheme().split('+').next(), Some("mysql" | "mariadb")) {
            return Err(INVALID_SYNTAX_MESSAGE.to_owned());
        }
        // An unencoded `/`, `?` or `#` ends the authority, so the password's suffix could leak into
        // an error message.
        if url.fragment().is_some() || url[url::Position::BeforePath..].contains('@') {
            return Err("has an `@`, `/`, `?` or `#` that must be percent-encoded".to_owned());
        }
        let host = url.host_str().ok_or(INVALID_SYNTAX_MESSAGE)?.trim_matches(['[', ']']);
        let mut settings = Self {
            host: decode_component(host)?.ok_or(INVALID_SYNTAX_MESSAGE)?,
            port: url.port().unwrap_or(DEFAULT_PORT),
            user: decode_component(url.username())?,
            password: decode_component(url.password().unwrap_or_default())?,
            database: decode_component(url.path().trim_start_matches('/'))?,
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
            ..Self::default()
        };
        // `query_pairs` is not used, because it would decode the `+` of a time zone as a space.
        for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = decode_component(value)?.ok_or(format!("has no value for `{key}`"))?;
            settings.apply_setting(key, value)?;
        }
        Ok(settings)
    }

    fn apply_setting(&mut self, key: &str, value: String) -> Result<(), String> {
        let format_invalid_value = || format!("has an unsupported value for `{key}`");
        match &*normalize_name(key) {
            "user" => self.user = Some(value),
            "password" => self.password = Some(value),
            "socket" | "socketpath" | "unixsocket" => self.socket = Some(value),
            "timezone" if value == "Z" || value == "UTC" => self.time_zone = Some("+00:00".into()),
            "timezone" => self.time_zone = Some(value),
            "connecttimeout" => {
                let seconds = value.parse().ok().filter(|seconds| *seconds > 0);
                self.connect_timeout =
                    Duration::from_secs(seconds.ok_or_else(format_invalid_value)?);
            }
            "sslca" => self.root_certificate = Some(value),
            "sslcert" => self.certificate = Some(value),
            "sslkey" => self.key = Some(value),
            "sslmode" | "ssl" | "tls" | "usessl" | "sslaccept" => {
                let mode = parse_ssl_mode(&value).ok_or_else(format_invalid_value)?;
                self.ssl_mode = self.ssl_mode.max(Some(mode));
            }
            name if IGNORED_SETTINGS.contains(&name) => {}
            _ => return Err(format!("has the unsupported setting `{key}`")),
        }
        Ok(())
    }
}

/// Accepts the values of the MySQL client, and their equivalents in the MariaDB, Go and Prisma
/// clients.
fn parse_ssl_mode(value: &str) -> Option<SslMode> {
    Some(match &*normalize_name(value) {
        "disabled" | "disable" | "false" | "0" => SslMode::Disabled,
        "preferred" | "prefer" => SslMode::Preferred,
        "required" | "require" | "trust" | "skipverify" | "noverify" | "acceptinvalidcerts" => {
            SslMode::Required
        }
        "verifyca" => SslMode::VerifyCa,
        "verifyidentity"
        | "verifyfull"
        | "strict"
        | "true"
        | "1"
        | "{\"rejectunauthorized\":true}" => SslMode::VerifyIdentity,
        _ => return None,
    })
}

/// Normalizes `name`, since clients spell one setting as `ssl-mode`, `ssl_mode` or `sslMode`.
fn normalize_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

/// Percent-decodes `component`. Returns `None` if `component` is empty.
fn decode_component(component: &str) -> Result<Option<String>, String> {
    let text = percent_decode_str(component).decode_utf8().map_err(|_| "is not valid UTF-8")?;
    Ok((!text.is_empty()).then(|| text.into_owned()))
}
