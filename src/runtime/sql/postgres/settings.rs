//! Parses a connection string, as a URL or in libpq's `key=value` form.
//!
//! A setting is applied or rejected, and is ignored only if it affects neither results nor
//! security.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 5432;
const INVALID_SYNTAX_MESSAGE: &str =
    "must have the format postgres://user:password@host:5432/database";
/// Ignored tuning and client-specific settings. `client_encoding` is always UTF-8.
const IGNORED_SETTINGS: &[&str] = &[
    "client_encoding",
    "connection_limit",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "max_protocol_version",
    "pgbouncer",
    "pool_timeout",
    "socket_timeout",
    "sslcompression",
    "statement_cache_size",
    "supa",
    "tcp_user_timeout",
];
const AUTHENTICATION_METHODS: [&str; 7] =
    ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    /// Uses TLS if the server supports it, without certificate verification.
    #[default]
    Prefer,
    NoVerify,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, Default)]
pub enum TargetSession {
    #[default]
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

#[derive(Clone)]
pub struct Address {
    /// A host name, an IP address, or the directory of a Unix socket.
    pub host: String,
    /// `hostaddr`, which replaces the DNS lookup of `host`.
    pub ip_address: Option<std::net::IpAddr>,
    pub port: u16,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// The server addresses, in the order in which they are tried.
    pub addresses: Vec<Address>,
    pub user: String,
    pub password: Option<String>,
    pub(super) database: Option<String>,
    pub(super) options: Option<String>,
    pub(super) application_name: Option<String>,
    pub(super) search_path: Option<String>,
    pub(super) target_session: TargetSession,
    pub(super) connect_timeout_seconds: Option<u64>,
    pub(super) ssl_mode: SslMode,
    pub(super) root_certificate: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
    pub(super) allows_tls12: bool,
    pub(super) allows_tls13: bool,
    pub(super) sends_sni: bool,
    pub(super) uses_direct_tls: bool,
    pub(super) requires_channel_binding: bool,
    /// The methods that `require_auth` allows.
    pub(super) authentication_methods: Vec<&'static str>,
}

/// The settings that have not been applied yet. For a repeated key, the last value is used.
struct RawSettings(BTreeMap<String, String>);

impl Settings {
    /// Parses the connection string. The error is a clause to which the caller prepends a subject.
    /// It contains no values, which may be secret.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let url = text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://"));
        let pairs = url.map_or_else(|| parse_keyword_pairs(text), parse_url_pairs);
        let pairs = pairs.ok_or(INVALID_SYNTAX_MESSAGE)?.into_iter();
        let mut raw_settings = RawSettings(pairs.filter(|(_, value)| !value.is_empty()).collect());
        let get_login_name = || std::env::var("USER").or_else(|_| std::env::var("USERNAME")).ok();
        let schema = raw_settings
            .take_value("schema")
            .map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
        let fallback_name = raw_settings.take_value("fallback_application_name");
        let mut settings = Self {
            addresses: raw_settings.take_addresses()?,
            user: raw_settings
                .take_value("user")
                .or_else(get_login_name)
                .unwrap_or("postgres".to_owned()),
            password: raw_settings.take_value("password"),
            database: raw_settings.take_value("dbname"),
            options: raw_settings.take_value("options"),
            application_name: raw_settings.take_value("application_name").or(fallback_name),
            search_path: match (raw_settings.take_value("search_path"), schema) {
                (Some(_), Some(_)) => return Err("sets both `schema` and `search_path`".to_owned()),
                (search_path, schema) => search_path.or(schema),
            },
            target_session: raw_settings.take_target_session()?,
            connect_timeout_seconds: raw_settings.take_connect_timeout()?,
            authentication_methods: raw_settings.take_authentication_methods()?,
            ..Self::default()
        };
        settings.apply_tls_settings(&mut raw_settings)?;
        // These settings are not configurable, so only the values that match the implemented
        // behavior are accepted.
        raw_settings.take_enum_value("gssencmode", &[("disable", ()), ("prefer", ())])?;
        raw_settings.take_enum_value("sslcertmode", &[("allow", ())])?;
        raw_settings.take_enum_value("min_protocol_version", &[("3.0", ())])?;
        raw_settings
            .take_enum_value("replication", &[("0", ()), ("false", ()), ("off", ()), ("no", ())])?;
        match raw_settings.0.keys().find(|key| !IGNORED_SETTINGS.contains(&key.as_str())) {
            Some(key) => Err(format!("has the unsupported setting `{key}`")),
            None => Ok(settings),
        }
    }

    fn apply_tls_settings(&mut self, raw_settings: &mut RawSettings) -> Result<(), String> {
        const BOOLEAN_VALUES: &[(&str, bool)] =
            &[("true", true), ("1", true), ("false", false), ("0", false)];
        const TLS_VERSIONS: &[(&str, u8)] =
            &[("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
        let ssl_modes = [
            ("disable", SslMode::Disable),
            ("allow", SslMode::Prefer),
            ("prefer", SslMode::Prefer),
            ("no-verify", SslMode::NoVerify),
            ("require", SslMode::VerifyFull),
            ("verify-ca", SslMode::VerifyCa),
            ("verify-full", SslMode::VerifyFull),
        ];
        let channel_binding_values = [("disable", false), ("prefer", false), ("require", true)];
        let sslaccept_values = [("strict", true), ("accept_invalid_certs", false)];
        let negotiation_values = [("postgres", false), ("direct", true)];
        (self.certificate, self.key) =
            (raw_settings.take_value("sslcert"), raw_settings.take_value("sslkey"));
        self.root_certificate = raw_settings.take_value("sslrootcert");
        self.sends_sni = raw_settings.take_enum_value("sslsni", BOOLEAN_VALUES)? != Some(false);
        self.uses_direct_tls =
            raw_settings.take_enum_value("sslnegotiation", &negotiation_values)? == Some(true);
        self.requires_channel_binding =
            raw_settings.take_enum_value("channel_binding", &channel_binding_values)? == Some(true);

        let min_version =
            raw_settings.take_enum_value("ssl_min_protocol_version", TLS_VERSIONS)?.unwrap_or(2);
        let max_version =
            raw_settings.take_enum_value("ssl_max_protocol_version", TLS_VERSIONS)?.unwrap_or(3);
        let allows_version = |version| (min_version..=max_version).contains(&version);
        (self.allows_tls12, self.allows_tls13) = (allows_version(2), allows_version(3));
        if !self.allows_tls12 && !self.allows_tls13 {
            return Err("excludes TLSv1.2 and TLSv1.3 with `ssl_max_protocol_version`".to_owned());
        }

        let requires_verification =
            self.root_certificate.take_if(|path| path == "system").is_some()
                | (raw_settings.take_enum_value("sslaccept", &sslaccept_values)? == Some(true));
        let requires_tls = requires_verification
            | self.uses_direct_tls
            | (raw_settings.take_enum_value("ssl", BOOLEAN_VALUES)? == Some(true))
            | (raw_settings.take_enum_value("requiressl", BOOLEAN_VALUES)? == Some(true));
        let conflict_message =
            "has an `sslmode` that is weaker than its other TLS settings require";
        self.ssl_mode = match raw_settings
            .take_enum_value("sslmode", &ssl_modes)?
            .unwrap_or_default()
        {
            SslMode::Prefer if requires_tls => SslMode::VerifyFull,
            SslMode::Disable if requires_tls => return Err(conflict_message.to_owned()),
            SslMode::NoVerify if requires_verification => return Err(conflict_message.to_owned()),
            mode => mode,
        };
        Ok(())
    }
}

impl RawSettings {
    fn take_value(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    fn take_enum_value<T: Copy>(
        &mut self,
        key: &str,
        allowed_values: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(value) = self.take_value(key) else { return Ok(None) };
        let matched_entry =
            allowed_values.iter().find(|(name, _)| name.eq_ignore_ascii_case(&value));
        matched_entry.map(|(_, matched_value)| Some(*matched_value)).ok_or_else(|| {
            let names = Vec::from_iter(allowed_values.iter().map(|(name, _)| *name)).join(", ");
            format!("has an unsupported value for `{key}`; expected one of {names}")
        })
    }

    fn take_addresses(&mut self) -> Result<Vec<Address>, String> {
        let [hosts, ip_addresses, ports] = ["host", "hostaddr", "port"].map(|key| {
            let list_text = self.take_value(key);
            Vec::from_iter(
                list_text.iter().flat_map(|list_text| list_text.split(',')).map(str::to_owned),
            )
        });
        let address_count = hosts.len().max(ip_addresses.len()).max(1);
        let has_valid_length =
            |values: &[String]| values.is_empty() || values.len() == address_count;
        if !has_valid_length(&hosts)
            || !has_valid_length(&ip_addresses)
            || !(ports.len() == 1 || has_valid_length(&ports))
        {
            return Err("has `host`, `hostaddr` and `port` lists of different lengths".to_owned());
        }
        let build_address = |index: usize| {
            let [host, ip_address, port] =
                [hosts.get(index), ip_addresses.get(index), ports.get(index).or(ports.first())]
                    .map(|item| item.map(String::as_str).filter(|item| !item.is_empty()));
            Ok(Address {
                host: host.or(ip_address).unwrap_or("localhost").to_owned(),
                ip_address: (ip_address.map(str::parse).transpose())
                    .map_err(|_| "has a `hostaddr` that is not an IP address")?,
                port: (port.map_or(Ok(DEFAULT_PORT), str::parse))
                    .map_err(|_| "has an invalid `port`; write a `?` in a password as `%3F`")?,
            })
        };
        (0..address_count).map(build_address).collect()
    }

    fn take_target_session(&mut self) -> Result<TargetSession, String> {
        let allowed_values = [
            ("any", TargetSession::Any),
            ("prefer-standby", TargetSession::Any),
            ("read-write", TargetSession::ReadWrite),
            ("read-only", TargetSession::ReadOnly),
            ("primary", TargetSession::Primary),
            ("standby", TargetSession::Standby),
        ];
        Ok(self.take_enum_value("target_session_attrs", &allowed_values)?.unwrap_or_default())
    }

    /// Removes and parses `connect_timeout`. Zero or a negative value selects the default.
    fn take_connect_timeout(&mut self) -> Result<Option<u64>, String> {
        let seconds = self.take_value("connect_timeout").map(|value| value.parse::<i64>());
        let seconds = seconds.transpose().map_err(|_| "has a non-integer `connect_timeout`")?;
        Ok(seconds.filter(|seconds| *seconds > 0).map(i64::unsigned_abs))
    }

    /// `require_auth` lists either the allowed methods, or the forbidden methods with a `!` prefix.
    fn take_authentication_methods(&mut self) -> Result<Vec<&'static str>, String> {
        let mut methods = AUTHENTICATION_METHODS.to_vec();
        let Some(method_list) = self.take_value("require_auth") else { return Ok(methods) };
        let is_negated = method_list.starts_with('!');
        let names =
            method_list.split(',').map(|name| name.strip_prefix(if is_negated { "!" } else { "" }));
        let names: Option<Vec<_>> =
            names.map(|name| name.filter(|name| methods.contains(name))).collect();
        let names = names.ok_or("has an invalid `require_auth`; expected a comma-separated list of authentication methods, all or none prefixed with `!`")?;
        methods.retain(|method| names.contains(method) != is_negated);
        Ok(methods)
    }
}

/// Parses `url` without its scheme. A password may contain an unescaped `@`, `/` or `#`.
fn parse_url_pairs(url: &str) -> Option<Vec<(String, String)>> {
    // As in libpq, a `?` belongs to the password if an `@` follows it before any `/` or `=`.
    let user_info_length = url
        .find(['@', '/', '='])
        .filter(|&delimiter_offset| url[delimiter_offset..].starts_with('@'));
    let query_search_offset = user_info_length.unwrap_or(0);
    let (url_without_query, query) = match url[query_search_offset..].find('?') {
        Some(offset) => {
            (&url[..query_search_offset + offset], &url[query_search_offset + offset + 1..])
        }
        None => (url, ""),
    };
    let (user_info, hosts_and_path) =
        url_without_query.rsplit_once('@').unwrap_or(("", url_without_query));
    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    let (authority, database) = hosts_and_path.split_once('/').unwrap_or((hosts_and_path, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = (authority.split(','))
        .map(|address| {
            let host_and_port = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
            let (host, port) = host_and_port.unwrap_or((address, ""));
            (host.trim_matches(['[', ']']), port)
        })
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let base_pairs = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    let query_pairs =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
    let decode_component = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    (base_pairs.into_iter().map(Some).chain(query_pairs))
        .map(|pair| Some((decode_component(pair?.0)?, decode_component(pair?.1)?)))
        .collect()
}

fn parse_keyword_pairs(mut remaining_text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while pairs.is_empty() || !remaining_text.is_empty() {
        let (key, value_text) = remaining_text.split_once('=')?;
        let (key, value_text) = (key.trim(), value_text.trim_start());
        if !key.chars().all(|character| character.is_ascii_lowercase() || character == '_') {
            return None;
        }
        let is_quoted = value_text.starts_with('\'');
        let (mut characters, mut value) =
            (value_text[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match characters.next() {
                Some('\\') => value.extend(characters.next()),
                Some('\'') if is_quoted => break,
                Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
                None if is_quoted => return None,
                _ => break,
            }
        }
        pairs.push((key.to_owned(), value));
        remaining_text = characters.as_str().trim_start();
    }
    Some(pairs)
}
