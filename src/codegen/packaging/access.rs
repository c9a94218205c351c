//! Describes the server's HTTP transports and the credentials that a client must send.

use std::fmt;

use crate::runtime::Template;
use crate::runtime::manifest::{CallerAuth, Credential, HttpSource, StaticBearerAuth};
use crate::runtime::{CowStr, Manifest};

#[derive(Default)]
pub struct HttpAccess {
    pub has_http: bool,
    pub has_sse: bool,
    /// Whether the server may bind a non-loopback address, which requires `serve.auth`.
    pub serves_network: bool,
    pub auth: Option<ClientAuth>,
    /// The OAuth scopes required of every caller.
    pub scopes: Vec<CowStr>,
    /// The headers in which each caller sends their own credential.
    pub caller_headers: Vec<String>,
}

pub enum ClientAuth {
    /// `variable` is the server's environment variable for the token, if any.
    Bearer {
        variable: Option<String>,
    },
    OAuth {
        issuer: CowStr,
    },
}

impl HttpAccess {
    pub fn from_manifest(manifest: &Manifest) -> Self {
        let Some(listener) = &manifest.listener else { return Self::default() };
        let (auth, scopes) = match &listener.auth {
            None | Some(CallerAuth::Disabled) => (None, Vec::new()),
            Some(CallerAuth::StaticBearer(StaticBearerAuth { token })) => {
                let token = Template::from(token);
                let variable = token.as_single_expression().and(token.iter_env_variables().next());
                (Some(ClientAuth::Bearer { variable: variable.map(str::to_owned) }), Vec::new())
            }
            Some(CallerAuth::NamedTokens(_)) => {
                (Some(ClientAuth::Bearer { variable: None }), Vec::new())
            }
            Some(CallerAuth::OAuth(oauth)) => {
                (Some(ClientAuth::OAuth { issuer: oauth.issuer.clone() }), oauth.scopes.clone())
            }
        };
        Self {
            has_http: true,
            has_sse: listener.sse,
            serves_network: listener.auth.is_some(),
            auth,
            scopes,
            caller_headers: list_caller_headers(manifest),
        }
    }
}

fn list_caller_headers(manifest: &Manifest) -> Vec<String> {
    let sources = manifest.sources.iter().filter_map(|(_, source)| source.as_http());
    let headers =
        sources.flat_map(HttpSource::credentials).filter_map(|credential| match credential {
            Credential::Caller(caller) => Some(caller.from.to_string()),
            _ => None,
        });
    let mut headers = Vec::from_iter(headers);
    headers.sort_by_key(|header| header.to_ascii_lowercase());
    headers.dedup_by(|left, right| left.eq_ignore_ascii_case(right));
    headers
}

impl fmt::Display for ClientAuth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bearer { .. } => write!(formatter, "a bearer token"),
            Self::OAuth { issuer } => write!(formatter, "OAuth at {issuer}"),
        }
    }
}
