//! Converts a security scheme to a credential that is read from environment variables.

use crate::import::collections::IndexSet;
use crate::import::openapi::parameters::DeclaredParameter;
use crate::import::openapi::{description, tree::Node};
use crate::runtime::manifest::{
    ApiKey, ApiKeyLocation, Basic, Bearer, Credential, OAuth2, ParameterLocation,
};
use crate::runtime::{Template, Variable};

pub struct SecurityScheme {
    pub name: String,
    pub credential: Credential,
    /// The credential's variables, which are optional because an operation may allow another
    /// scheme.
    pub variables: Vec<Variable>,
}

pub enum SchemeKind<'d> {
    ApiKey(ApiKeyLocation, &'d str),
    Basic,
    Bearer,
    /// A custom authentication scheme in the `Authorization` header.
    Http(&'d str),
    OAuth2,
    /// Mutual TLS, which the source's `tls` settings provide.
    Certificate,
}

impl SchemeKind<'_> {
    /// Returns whether the credential has the same name and location as `parameter`.
    pub fn supplies_parameter(&self, parameter: &DeclaredParameter<'_>) -> bool {
        let is_header = |name: &str| {
            parameter.is_in(ParameterLocation::Header) && parameter.name.eq_ignore_ascii_case(name)
        };
        match *self {
            Self::ApiKey(ApiKeyLocation::Header, name) => is_header(name),
            Self::ApiKey(ApiKeyLocation::Query, name) => {
                parameter.is_in(ParameterLocation::Query) && parameter.name == name
            }
            Self::ApiKey(ApiKeyLocation::Cookie, name) => {
                parameter.is_in(ParameterLocation::Cookie) && parameter.name == name
            }
            Self::Certificate => false,
            _ => is_header("authorization"),
        }
    }
}

/// Parses the kind of the security scheme in `node`. Returns `None` if the scheme is unsupported.
pub fn parse_scheme_kind(node: Node<'_>) -> Option<SchemeKind<'_>> {
    let get_lowercase_field =
        |key: &str| node.get_str(key).unwrap_or_default().to_ascii_lowercase();
    Some(
        match (
            &*get_lowercase_field("type"),
            &*get_lowercase_field("scheme"),
            &*get_lowercase_field("in"),
        ) {
            ("apikey", _, "query") => {
                SchemeKind::ApiKey(ApiKeyLocation::Query, node.get_str("name")?)
            }
            ("apikey", _, "cookie") => {
                SchemeKind::ApiKey(ApiKeyLocation::Cookie, node.get_str("name")?)
            }
            ("apikey", ..) => SchemeKind::ApiKey(
                ApiKeyLocation::Header,
                node.get_str("name").filter(|name| http::HeaderName::try_from(*name).is_ok())?,
            ),
            ("basic", ..) | ("http", "basic", _) => SchemeKind::Basic,
            ("bearer" | "openidconnect", ..) | ("http", "bearer" | "jwt" | "", _) => {
                SchemeKind::Bearer
            }
            // These schemes require a challenge response or request signing.
            ("http", "digest" | "negotiate" | "ntlm" | "oauth" | "hoba" | "mutual", _) => {
                return None;
            }
            ("http", ..) => SchemeKind::Http(
                node.get_str("scheme")
                    .filter(|scheme_name| http::HeaderName::try_from(*scheme_name).is_ok())?,
            ),
            ("oauth2", ..) => SchemeKind::OAuth2,
            ("mutualtls", ..) => SchemeKind::Certificate,
            _ => return None,
        },
    )
}

/// Imports a security scheme. `variable_prefix` is the name of its variable, or the common prefix
/// of its variables.
pub fn import_scheme(
    name: &str,
    kind: &SchemeKind<'_>,
    node: Node<'_>,
    variable_prefix: &str,
    scopes: &IndexSet<&str>,
) -> SecurityScheme {
    let mut variables = Vec::new();
    let mut declare_variable = |suffix: &str, is_secret: bool, summary: &str| {
        let mut description = summary.to_owned();
        if let Some(scheme_description) =
            node.get_str("description").filter(|_| variables.is_empty())
        {
            description::append_sentence(
                &mut description,
                &description::truncate_description(scheme_description, 160).replace('\n', " "),
            );
        }
        let name = format!("{variable_prefix}{suffix}");
        variables.push(
            Variable::new(name.clone()).description(description).optional(true).secret(is_secret),
        );
        format!("{{{{ env.{name} }}}}")
    };
    let credential: Credential = match (kind, select_flow(node)) {
        (&SchemeKind::ApiKey(location, key), _) => {
            let summary = match location {
                ApiKeyLocation::Header => format!("The whole value of the `{key}` header"),
                ApiKeyLocation::Query => format!("The key for the `{key}` query parameter"),
                ApiKeyLocation::Cookie => format!("The value of the `{key}` cookie"),
            };
            ApiKey {
                location,
                name: key.to_owned().into(),
                value: declare_variable("", true, &summary).into(),
            }
            .into()
        }
        (SchemeKind::Basic, _) => {
            let username = declare_variable("_USERNAME", false, "The user name");
            Basic::new(username)
                .password(declare_variable("_PASSWORD", true, "The password"))
                .into()
        }
        (SchemeKind::Http(scheme_name), _) => {
            let token = declare_variable(
                "",
                true,
                &format!("What follows `{scheme_name}` in the Authorization header"),
            );
            ApiKey::header("Authorization", format!("{scheme_name} {token}")).into()
        }
        (SchemeKind::OAuth2, Some(flow)) => {
            import_oauth2(node, flow, scopes, &mut declare_variable).into()
        }
        _ => Bearer::new(declare_variable("", true, "A bearer token")).into(),
    };
    SecurityScheme { name: name.to_owned(), credential, variables }
}

const CLIENT_CREDENTIALS_FLOWS: &[&str] = &["clientCredentials", "application"];
const AUTHORIZATION_CODE_FLOWS: &[&str] = &["authorizationCode", "accessCode"];

/// Returns the name and node of each flow that has a `tokenUrl`. In Swagger 2, the scheme node is
/// also its only flow.
fn list_flows(scheme: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    let flows =
        scheme.get_entries("flows").chain(scheme.get_str("flow").map(|name| (name, scheme)));
    flows.filter(|(_, flow)| flow.get_str("tokenUrl").is_some())
}

/// Returns the flow whose token endpoint is used: the client credentials flow if present, otherwise
/// the first flow.
fn select_flow(scheme: Node<'_>) -> Option<(&str, Node<'_>)> {
    list_flows(scheme).min_by_key(|(name, _)| !CLIENT_CREDENTIALS_FLOWS.contains(name))
}

/// Imports the selected flow, and the other flows that share its token endpoint.
fn import_oauth2(
    scheme: Node<'_>,
    (flow_name, flow): (&str, Node<'_>),
    scopes: &IndexSet<&str>,
    declare_variable: &mut impl FnMut(&str, bool, &str) -> String,
) -> OAuth2 {
    let token_url = flow.get_str("tokenUrl");
    let find_flow = |names: &[&str]| {
        let mut flows = list_flows(scheme).filter(|(name, _)| names.contains(name));
        flows.find_map(|(_, flow)| (flow.get_str("tokenUrl") == token_url).then_some(flow))
    };
    let read_url = |flow: Option<Node<'_>>, key: &str| {
        flow?
            .get_str(key)
            .filter(|url| !url.is_empty())
            .map(|url| Template::from_literal(url).into())
    };
    let token = declare_variable("", true, "An OAuth2 access token");
    let client_id =
        declare_variable("_CLIENT_ID", false, "The OAuth2 client's id, to fetch a token instead");
    let mut oauth2 = OAuth2::new(Template::from_literal(token_url.unwrap_or_default()), client_id)
        .client_secret(declare_variable("_CLIENT_SECRET", true, "The OAuth2 client's secret"))
        .token(token);
    let is_client_credentials = CLIENT_CREDENTIALS_FLOWS.contains(&flow_name);
    if !is_client_credentials {
        let summary = "An OAuth2 refresh token for that client";
        oauth2 = oauth2.refresh_token(declare_variable("_REFRESH_TOKEN", true, summary));
        oauth2.refresh_url = read_url(Some(flow), "refreshUrl");
        oauth2.authorization_url =
            read_url(find_flow(AUTHORIZATION_CODE_FLOWS), "authorizationUrl");
        oauth2.device_url = read_url(find_flow(&["deviceAuthorization"]), "deviceAuthorizationUrl");
    }
    if find_flow(&["password"]).is_some() {
        oauth2 = oauth2
            .username(declare_variable("_USERNAME", false, "The user name, to fetch a token"))
            .password(declare_variable("_PASSWORD", true, "That user's password"));
    }
    if is_client_credentials || oauth2.has_login() || oauth2.username.is_some() {
        oauth2.scopes = scopes.iter().map(|&scope| scope.to_owned().into()).collect();
    }
    oauth2
}
