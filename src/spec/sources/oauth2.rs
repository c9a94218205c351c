//! The `auth` methods that use an OAuth2 token endpoint: `oauth2` and `token_exchange`.

use super::auth::{read_secret_at, read_templates_at};
use super::http::read_url;
use crate::runtime::CowStr;
use crate::runtime::manifest::{ClientAuth, ExchangeFlow, OAuth2, TemplateText, TokenExchange};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, tools::read_scopes};

pub const OAUTH2_TYPE: ValueType = ValueType::Object(&[CLIENT_KEYS, OAUTH2_KEYS]);
pub const TOKEN_EXCHANGE_TYPE: ValueType = ValueType::Object(&[CLIENT_KEYS, EXCHANGE_KEYS]);

const CLIENT_KEYS: &[Key] = &[
    Key::new(
        "token_url",
        ValueType::String,
        "The token endpoint: a URL, or a path on the source's host.",
    )
    .required(),
    Key::new(
        "client_secret",
        ValueType::String,
        "The client's secret, such as \"{{ env.CLIENT_SECRET }}\".",
    ),
    Key::new("scopes", ValueType::List(&ValueType::String), "The scopes to request."),
    Key::new(
        "params",
        ValueType::Map(&ValueType::Scalar),
        "Additional parameters of the token request, such as `audience` or `resource`.",
    ),
    Key::new(
        "client_auth",
        ValueType::Enum(&["basic", "body"]),
        "The client authentication method. By default, `basic` is tried first, then `body`.",
    ),
];

const OAUTH2_KEYS: &[Key] = &[
    Key::new(
        "client_id",
        ValueType::Scalar,
        "The client ID. Optional only for the password grant.",
    ),
    Key::new(
        "refresh_token",
        ValueType::String,
        "A refresh token, used instead of any other grant.",
    ),
    Key::new("username", ValueType::Scalar, "The user name, for the password grant."),
    Key::new("password", ValueType::Scalar, "The password, such as \"{{ env.API_PASSWORD }}\"."),
    Key::new(
        "authorization_url",
        ValueType::String,
        "The authorization endpoint, for `mcpgen login` in a browser.",
    ),
    Key::new(
        "device_url",
        ValueType::String,
        "The device authorization endpoint, for `mcpgen login` with a device code.",
    ),
    Key::new(
        "redirect_url",
        ValueType::String,
        "The loopback redirect URL that is registered for the client. The default is http://127.0.0.1/callback, on an ephemeral port.",
    ),
];

const EXCHANGE_KEYS: &[Key] = &[
    Key::new("client_id", ValueType::Scalar, "This server's client id at the token endpoint.")
        .required(),
    Key::new("audience", ValueType::String, "The API's identifier at the token endpoint."),
    Key::new(
        "flow",
        ValueType::Enum(&["rfc8693", "on_behalf_of"]),
        "The protocol: `rfc8693`, the default, or Microsoft Entra's `on_behalf_of`.",
    ),
];

pub fn read_oauth2(context: &mut ParseContext, node: &Node) -> OAuth2 {
    let oauth2 = OAuth2 {
        token_url: read_endpoint_at(context, node, "token_url").unwrap_or_default(),
        refresh_url: None,
        authorization_url: read_endpoint_at(context, node, "authorization_url"),
        device_url: read_endpoint_at(context, node, "device_url"),
        redirect_url: read_redirect_url(context, node),
        client_id: read_setting_at(context, node, "client_id").unwrap_or_default(),
        client_secret: read_secret_at(context, node, "client_secret").map(Into::into),
        refresh_token: read_secret_at(context, node, "refresh_token").map(Into::into),
        token: None,
        username: read_setting_at(context, node, "username"),
        password: read_secret_at(context, node, "password").map(Into::into),
        scopes: read_scopes(context, node),
        params: read_templates_at(context, node, "params"),
        client_auth: read_client_auth(node),
    };
    if !node.contains_error()
        && let Some((message, hint)) = find_grant_error(node)
    {
        context.report_error(&node.key_span, message, hint);
    }
    oauth2
}

/// Returns an error message and a hint if the keys of `node` do not describe a complete grant.
fn find_grant_error(node: &Node) -> Option<(&'static str, &'static str)> {
    let has_any_key = |keys: &[&str]| keys.iter().any(|key| node.contains_key(key));
    let requires_client = !node.contains_key("username")
        || has_any_key(&["client_secret", "refresh_token", "authorization_url", "device_url"]);
    // With `client_auth: body`, a client certificate can replace the secret (RFC 8705).
    let has_grant = read_client_auth(node) == Some(ClientAuth::Body)
        || has_any_key(&[
            "client_secret",
            "refresh_token",
            "username",
            "authorization_url",
            "device_url",
        ]);
    if node.contains_key("username") != node.contains_key("password") {
        Some(("the password grant requires both `username` and `password`", "add the missing key"))
    } else if requires_client && !node.contains_key("client_id") {
        Some((
            "`oauth2` has no `client_id`",
            "add `client_id`; only the password grant (`username` and `password`) may omit the client ID",
        ))
    } else if !has_grant {
        Some((
            "`oauth2` has none of `client_secret`, `refresh_token`, `username`, `authorization_url` and `device_url`",
            "add one of these keys, or set `client_auth: body` to authenticate with the source's client certificate",
        ))
    } else {
        None
    }
}

fn read_redirect_url(context: &mut ParseContext, parent: &Node) -> Option<CowStr> {
    let node = parent.get("redirect_url")?;
    let is_loopback = url::Url::parse(node.as_str()?).is_ok_and(|url| {
        url.scheme() == "http"
            && matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"))
    });
    if !is_loopback {
        let hint = "write a URL such as `http://127.0.0.1:8123/callback`; if the port is omitted, an ephemeral port is used";
        context.report_error(
            &node.span,
            "`redirect_url` is not a literal http:// URL on loopback",
            hint,
        );
    } else if !parent.contains_key("authorization_url") {
        context.report_error(
            &node.key_span,
            "`redirect_url` requires `authorization_url`",
            "add `authorization_url`, or remove `redirect_url`",
        );
    }
    parent.get_string("redirect_url")
}

pub fn read_token_exchange(context: &mut ParseContext, node: &Node) -> TokenExchange {
    let is_on_behalf_of = node.get("flow").and_then(Node::as_str) == Some("on_behalf_of");
    let token_exchange = TokenExchange {
        token_url: read_endpoint_at(context, node, "token_url").unwrap_or_default(),
        client_id: read_setting_at(context, node, "client_id").unwrap_or_default(),
        client_secret: read_secret_at(context, node, "client_secret").map(Into::into),
        audience: read_setting_at(context, node, "audience"),
        scopes: read_scopes(context, node),
        params: read_templates_at(context, node, "params"),
        client_auth: read_client_auth(node),
        flow: if is_on_behalf_of { ExchangeFlow::OnBehalfOf } else { ExchangeFlow::Rfc8693 },
    };
    let has_target = token_exchange.audience.is_some() || !token_exchange.scopes.is_empty();
    if is_on_behalf_of && !has_target && !node.contains_error() {
        let hint = "add `scopes` or `audience`, as in `scopes: [\"api://tickets/.default\"]`";
        context.report_error(
            &node.key_span,
            "`on_behalf_of` requires `scopes` or `audience`",
            hint,
        );
    }
    token_exchange
}

fn read_setting_at(context: &mut ParseContext, parent: &Node, key: &str) -> Option<TemplateText> {
    context.read_template_at(parent, key, TemplateScope::SOURCE).map(Into::into)
}

/// Reads a URL, or a path on the source's host.
fn read_endpoint_at(context: &mut ParseContext, parent: &Node, key: &str) -> Option<TemplateText> {
    let node = parent.get(key)?;
    match node.as_str()?.starts_with('/') {
        true => read_setting_at(context, parent, key),
        false => read_url(context, node).map(Into::into),
    }
}

fn read_client_auth(node: &Node) -> Option<ClientAuth> {
    let is_basic = node.get("client_auth")?.as_str()? == "basic";
    Some(if is_basic { ClientAuth::Basic } else { ClientAuth::Body })
}
