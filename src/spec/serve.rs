//! Parses the `serve` and `telemetry` sections.

use super::sources::{auth::read_secret, http::read_http_settings, tls};
use super::tools::read_scopes;
use super::{Key, Node, ParseContext, TemplateScope, ValueType};
use crate::runtime::Template;
use crate::runtime::auth::oauth::{ALGORITHMS, parse_secure_url};
use crate::runtime::manifest::{CallerAuth, Introspection, NamedToken, NamedTokens, TemplateText};
use crate::runtime::manifest::{HttpListener, OAuth, StaticBearerAuth};

/// The top-level keys `serve` and `telemetry`.
pub const KEYS: &[Key] = &[
    Key::new(
        "serve",
        ValueType::Object(&[SERVE_KEYS]),
        "The server's transports and authentication.",
    ),
    Key::new(
        "telemetry",
        ValueType::Object(&[TELEMETRY_KEYS]),
        "Exports a span for each call to an OpenTelemetry collector.",
    ),
];

const SERVE_KEYS: &[Key] = &[
    Key::new(
        "transports",
        ValueType::List(&ValueType::Enum(&["stdio", "http", "sse"])),
        "The enabled transports. The default is `[stdio, http]`. `sse` adds the 2024-11-05 transport, and `[stdio]` removes the `--http` flag.",
    ),
    Key::new(
        "auth",
        ValueType::Union(&[ValueType::Enum(&["none"]), ValueType::Object(&[AUTH_KEYS])]),
        "Authentication of HTTP clients: `bearer`, `tokens`, `oauth`, or `none` behind an authenticating proxy. If unset, the server listens only on loopback.",
    ),
    Key::new(
        "allowed_hosts",
        ValueType::STRINGS,
        "The accepted `Host` header values, such as `mcp.example.com` or `*.example.com`.",
    ),
    Key::new(
        "allowed_origins",
        ValueType::STRINGS,
        "The accepted `Origin` header values, such as `https://app.example.com` or `http://localhost:*`.",
    ),
    Key::new(
        "store",
        ValueType::String,
        "The URL of a Redis or Valkey server, through which replicas share rate limit state and consumed confirmations. By default, this state is stored in process memory.",
    ),
    Key::new(
        "metrics",
        ValueType::Boolean,
        "Whether to serve Prometheus metrics at `/metrics`, protected by `auth`.",
    ),
];

const AUTH_KEYS: &[Key] = &[
    Key::new(
        "bearer",
        ValueType::String,
        "A static token shared by all callers, such as \"{{ env.MCP_TOKEN }}\".",
    ),
    Key::new(
        "tokens",
        ValueType::Map(&ValueType::Union(&[ValueType::String, ValueType::Object(&[TOKEN_KEYS])])),
        "A static token for each caller, keyed by `caller.id`.",
    ),
    Key::new(
        "oauth",
        ValueType::Object(&[OAUTH_KEYS]),
        "Authenticates callers with access tokens from an OAuth authorization server.",
    ),
];

const TOKEN_KEYS: &[Key] = &[
    Key::new("token", ValueType::String, "The caller's token, such as \"{{ env.ADA_TOKEN }}\".")
        .required(),
    Key::new(
        "scopes",
        ValueType::List(&ValueType::String),
        "The scopes granted to the caller, which are checked against each tool's `scopes`.",
    ),
    Key::new("claims", ValueType::Map(&ValueType::Any), "The value of `caller.claims`."),
];

const INTROSPECTION_KEYS: &[Key] = &[
    Key::new("url", ValueType::String, "The URL of the issuer's introspection endpoint.")
        .required(),
    Key::new("client_id", ValueType::Scalar, "This server's client ID at the issuer.").required(),
    Key::new("client_secret", ValueType::String, "This server's client secret.").required(),
];

const OAUTH_KEYS: &[Key] = &[
    Key::new(
        "issuer",
        ValueType::String,
        "The authorization server's URL, which must equal the `iss` claim of each access token.",
    )
    .required(),
    Key::new(
        "resource",
        ValueType::String,
        "This server's public URL, such as `https://mcp.example.com/mcp`.",
    )
    .required(),
    Key::new(
        "audience",
        ValueType::String,
        "The required `aud` claim. The default is the value of `resource`.",
    ),
    Key::new(
        "jwks_url",
        ValueType::String,
        "The URL of the issuer's JSON Web Key Set. The default is `jwks_uri` in the issuer's metadata.",
    ),
    Key::new(
        "scopes",
        ValueType::List(&ValueType::String),
        "The scopes required for every request. A tool may require additional scopes.",
    ),
    Key::new(
        "algorithms",
        ValueType::List(&ValueType::Enum(&ALGORITHMS)),
        "The accepted signature algorithms. The default is all supported algorithms.",
    ),
    Key::new(
        "introspection",
        ValueType::Object(&[INTROSPECTION_KEYS]),
        "Validates opaque (non-JWT) tokens with the issuer's introspection endpoint (RFC 7662).",
    ),
    tls::KEY,
];

const TELEMETRY_KEYS: &[Key] = &[
    Key::new(
        "url",
        ValueType::String,
        "The collector's OTLP/HTTP URL, such as `http://localhost:4318`.",
    )
    .required(),
    Key::new(
        "headers",
        ValueType::Map(&ValueType::Scalar),
        "Headers sent to the collector, such as an API key.",
    ),
    tls::KEY,
];

/// Reads `serve` and `telemetry`. If `serve` is absent, the default transports apply.
pub fn read_serve_and_telemetry(context: &mut ParseContext, root: &Node) {
    let serve_node = root.get("serve");
    context.manifest.listener = match serve_node {
        Some(serve_node) => read_serve(context, serve_node),
        None => Some(HttpListener::new()),
    };
    let auth = serve_node.and_then(|serve_node| serve_node.get("auth"));
    if auth.is_some_and(|auth| {
        !auth.contains_key("oauth") && !auth.contains_key("tokens") && !auth.contains_error()
    }) {
        for scopes in root.get_entries("tools").filter_map(|(_, tool)| tool.get("scopes")) {
            let message =
                "`scopes` is not enforced without OAuth, so every caller may use this tool";
            context.report_warning(
                &scopes.key_span,
                message,
                "use `serve.auth.oauth`, or remove `scopes`",
            );
        }
    }
    if let Some(telemetry) = root.get("telemetry") {
        let collector_settings = read_http_settings(context, telemetry);
        for (_, header) in telemetry.get_entries("headers") {
            let template = Template::new(header.as_str().unwrap_or_default().to_owned());
            if template.reads_variable("caller") {
                let message = "`caller` is not available in `telemetry.headers`";
                context.report_error(
                    &header.span,
                    message,
                    "spans already contain the caller's ID as `enduser.id`",
                );
            }
        }
        context.manifest.telemetry = Some(collector_settings);
    }
}

/// Reads the HTTP listener settings in `serve_node`. Returns `None` if stdio is the only transport.
fn read_serve(context: &mut ParseContext, serve_node: &Node) -> Option<HttpListener> {
    let mut listener = HttpListener {
        auth: serve_node.get("auth").and_then(|auth| read_auth(context, auth)),
        allowed_hosts: read_allowlist(context, serve_node.get_items("allowed_hosts"), check_host),
        allowed_origins: read_allowlist(
            context,
            serve_node.get_items("allowed_origins"),
            check_origin,
        ),
        store: serve_node.get("store").and_then(|url| read_store(context, url)),
        metrics: serve_node.get_bool("metrics").unwrap_or(false),
        ..HttpListener::new()
    };
    let Some(transports) =
        serve_node.get("transports").filter(|list_node| !list_node.contains_error())
    else {
        return Some(listener);
    };
    let has_transport = |name| transports.items().iter().any(|item| item.as_str() == Some(name));
    if has_transport("sse") {
        listener.sse = true;
    } else if !has_transport("http") {
        for (key, node) in serve_node.entries().filter(|(key, _)| *key != "transports") {
            let message = format!("`{key}` has no effect when stdio is the only transport");
            context.report_warning(
                &node.key_span,
                message,
                format!("add `http` to `transports`, or remove `{key}`"),
            );
        }
        return None;
    }
    Some(listener)
}

fn read_auth(context: &mut ParseContext, auth: &Node) -> Option<CallerAuth> {
    if auth.as_str() == Some("none") {
        return Some(CallerAuth::Disabled);
    }
    match context.get_exactly_one_entry(auth, &["bearer", "tokens", "oauth"])? {
        ("bearer", token) => Some(StaticBearerAuth::new(read_secret(context, token)?).into()),
        ("tokens", tokens) => Some(read_named_tokens(context, tokens).into()),
        (_, oauth) => Some(read_oauth(context, oauth)?.into()),
    }
}

fn read_store(context: &mut ParseContext, node: &Node) -> Option<TemplateText> {
    let url = context.read_template(node, TemplateScope::SOURCE)?;
    if url.is_literal() && redis::Client::open(url.source.trim()).is_err() {
        let hint = "write a URL such as `redis://cache.internal:6379`, or \"{{ env.REDIS_URL }}\"";
        context.report_error(&node.span, "`store` is not a Redis or Valkey URL", hint);
    }
    Some(url.source)
}

fn read_named_tokens(context: &mut ParseContext, node: &Node) -> NamedTokens {
    if node.is_map() && node.entries().next().is_none() {
        let hint = "add a token, as `ada: { token: \"{{ env.ADA_TOKEN }}\" }`";
        context.report_error(
            &node.span,
            "`tokens` is empty, so every request would be rejected",
            hint,
        );
    }
    let read_token = |(id, entry): (&str, &Node)| {
        let token = NamedToken {
            scopes: read_scopes(context, entry),
            claims: context.read_json_template_at(entry, "claims", TemplateScope::PUBLIC),
            token: read_secret(context, entry.get("token").unwrap_or(entry))?.into(),
        };
        Some((id.to_owned().into(), token))
    };
    NamedTokens { tokens: node.entries().filter_map(read_token).collect() }
}

fn read_secure_url(context: &mut ParseContext, parent: &Node, key: &str) -> Option<TemplateText> {
    let node = parent.get(key)?;
    let url = context.read_template(node, TemplateScope::PUBLIC)?;
    if let (true, Err(reason)) = (url.is_literal(), parse_secure_url(&url.source)) {
        context.report_error(&node.span, reason, "write an absolute URL that starts with https://");
    }
    Some(url.source)
}

fn read_introspection(context: &mut ParseContext, node: &Node) -> Option<Introspection> {
    let url = read_secure_url(context, node, "url");
    let client_id = context.read_template_at(node, "client_id", TemplateScope::SOURCE);
    let client_secret = read_secret(context, node.get("client_secret")?);
    Some(Introspection::new(url?, client_id?, client_secret?))
}

fn read_oauth(context: &mut ParseContext, node: &Node) -> Option<OAuth> {
    let [issuer, resource, jwks_url] =
        ["issuer", "resource", "jwks_url"].map(|key| read_secure_url(context, node, key));
    if let Some(empty_list) = node.get("algorithms").filter(|list_node| list_node.is_empty_list()) {
        context.report_error(
            &empty_list.span,
            "`algorithms` is empty, so every token would be rejected",
            "list an algorithm, such as `RS256`, or remove `algorithms`",
        );
    }
    let algorithms = node.get_items("algorithms").iter().filter_map(Node::as_str);
    Some(OAuth {
        audience: context.read_template_at(node, "audience", TemplateScope::PUBLIC).map(Into::into),
        scopes: read_scopes(context, node),
        algorithms: algorithms.map(|name| name.to_owned().into()).collect(),
        introspection: node.get("introspection").and_then(|node| read_introspection(context, node)),
        tls: tls::read_tls(context, node),
        issuer: issuer?,
        resource: resource?,
        jwks_url,
    })
}

/// Validates one entry. The error is a message and a hint.
type Validator = fn(&str) -> Result<(), (&'static str, &'static str)>;

fn read_allowlist(
    context: &mut ParseContext,
    items: &[Node],
    validator: Validator,
) -> Vec<TemplateText> {
    let read_item = |item: &Node| {
        let template = context.read_template(item, TemplateScope::PUBLIC)?;
        let mut entries = template.source.split(',').filter(|_| template.is_literal());
        if let Err((message, hint)) = entries.try_for_each(|entry| validator(entry.trim())) {
            context.report_error(&item.span, message, hint);
        }
        Some(template.source)
    };
    items.iter().filter_map(read_item).collect()
}

fn check_host(host: &str) -> Result<(), (&'static str, &'static str)> {
    let name = host.trim_prefix("*.");
    let is_host = !name.contains(['*', '@']) && name.parse::<http::uri::Authority>().is_ok();
    let hint =
        "write a host name such as `mcp.example.com` or `*.example.com`, with no scheme or path";
    is_host.then_some(()).ok_or(("invalid host name in `allowed_hosts`", hint))
}

/// Validates that `origin` is serialized exactly as browsers send it, since no other format can
/// match.
fn check_origin(origin: &str) -> Result<(), (&'static str, &'static str)> {
    let scheme_and_host = origin.trim_end_matches('/').split_once("://");
    let is_origin = scheme_and_host.is_some_and(|(scheme, host)| {
        let is_default_port = matches!(
            (scheme, host.rsplit(':').next()),
            ("http", Some("80")) | ("https", Some("443"))
        );
        !is_default_port
            && !host.starts_with('*')
            && check_host(host.trim_end_matches(":*")).is_ok()
    });
    let hint = "write an origin such as `https://app.example.com` or `http://localhost:*`, with no path or default port";
    is_origin.then_some(()).ok_or(("invalid origin in `allowed_origins`", hint))
}
