//! The kinds of source, and the settings of databases and directories.

use serde::{Deserialize, Serialize};

use super::{
    CowStr, FailureRule, HttpSource, Limits, McpSource, TemplateText, appenders, setters,
    variant_conversions,
};

/// An external system that actions refer to by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Http(Box<HttpSource>),
    Sqlite(Sqlite),
    Postgres(Postgres),
    Mysql(Mysql),
    Directory(Directory),
    Mcp(Box<McpSource>),
}

variant_conversions! {
    Source: Http(HttpSource), Sqlite(Sqlite), Postgres(Postgres), Mysql(Mysql), Directory(Directory),
    Mcp(McpSource),
}

impl Source {
    pub fn limits(&self) -> Limits {
        match self {
            Self::Http(source) => source.limits,
            Self::Sqlite(source) => source.limits,
            Self::Postgres(source) => source.limits,
            Self::Mysql(source) => source.limits,
            Self::Directory(source) => source.limits,
            Self::Mcp(source) => source.limits,
        }
    }

    pub fn failure_rule(&self) -> Option<&FailureRule> {
        match self {
            Self::Http(source) => source.fail.as_ref(),
            Self::Sqlite(source) => source.fail.as_ref(),
            Self::Postgres(source) => source.fail.as_ref(),
            Self::Mysql(source) => source.fail.as_ref(),
            Self::Mcp(source) => source.fail.as_ref(),
            Self::Directory(_) => None,
        }
    }

    /// Returns the source's HTTP client settings, if any.
    pub fn as_http(&self) -> Option<&HttpSource> {
        match self {
            Self::Http(source) => Some(source),
            Self::Mcp(source) => source.as_http(),
            Self::Sqlite(_) | Self::Postgres(_) | Self::Mysql(_) | Self::Directory(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sqlite {
    pub path: TemplateText,
    pub fail: Option<FailureRule>,
    pub limits: Limits,
}

impl Sqlite {
    pub fn new(path: impl Into<TemplateText>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    setters!(fail: FailureRule, limits: Limits);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Postgres {
    /// A `postgres://` URL, or libpq's `key=value` form.
    pub url: TemplateText,
    /// Configuration parameters that are set in each call's transaction.
    pub settings: Vec<(CowStr, TemplateText)>,
    pub tls: Tls,
    pub fail: Option<FailureRule>,
    pub limits: Limits,
}

impl Postgres {
    pub fn new(url: impl Into<TemplateText>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    setters!(tls: Tls, fail: FailureRule, limits: Limits);
    appenders!(setting -> settings[name]: TemplateText);
}

/// A MySQL or MariaDB database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mysql {
    pub url: TemplateText,
    pub tls: Tls,
    pub fail: Option<FailureRule>,
    pub limits: Limits,
}

impl Mysql {
    pub fn new(url: impl Into<TemplateText>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    setters!(tls: Tls, fail: FailureRule, limits: Limits);
}

/// A directory on the server's machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    pub path: TemplateText,
    /// Whether names that start with a dot, such as `.env` and `.git`, are accessible.
    pub dotfiles: bool,
    pub limits: Limits,
}

impl Directory {
    pub fn new(path: impl Into<TemplateText>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    setters!(dotfiles: bool, limits: Limits);
}

/// TLS client settings. Each value is PEM text or the path of a PEM file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    /// The CA certificates trusted in addition to the system's certificate authorities.
    pub ca: Option<TemplateText>,
    pub cert: Option<TemplateText>,
    /// The private key, which may be omitted when `cert` also contains the key.
    pub key: Option<TemplateText>,
}

impl Tls {
    pub fn new() -> Self {
        Self::default()
    }

    setters!(ca: TemplateText, cert: TemplateText, key: TemplateText);
}
