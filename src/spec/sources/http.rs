//! An HTTP source: its base URL and headers.

use super::{auth, tls};
use crate::import::names::format_variable_name;
use crate::runtime::manifest::{HttpSource, Source};
use crate::runtime::{Template, Variable};
use crate::spec::{
    Key, Node, ParseContext, SourceKind, TemplateScope, ValueType, access, credentials, limits,
    pipeline,
};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[&[URL_KEY.required()], KEYS]);

const URL_KEY: Key = Key::new(
    "url",
    ValueType::String,
    "The API's base URL, to which each request's `path` is appended.",
);

pub const HEADERS_KEY: Key =
    Key::new("headers", ValueType::Map(&ValueType::Scalar), "Headers for every request.");

/// The keys common to all HTTP sources, other than [`URL_KEY`].
pub const KEYS: &[Key] = &[
    auth::KEY,
    HEADERS_KEY,
    Key::new(
        "cookies",
        ValueType::Boolean,
        "If `true`, the cookies that the API sets are stored per caller and sent with subsequent requests.",
    ),
    tls::KEY,
    pipeline::FAIL_KEY,
    limits::KEY,
    access::KEY,
];

pub fn read_source(context: &mut ParseContext, node: &Node) -> Option<Source> {
    Some(read_http_settings(context, node).into())
}

/// Reads [`URL_KEY`] and [`KEYS`]. The source's URL is empty if `url` is not set.
pub fn read_http_settings(context: &mut ParseContext, node: &Node) -> HttpSource {
    let mut source =
        HttpSource::new(node.get("url").and_then(|url| read_url(context, url)).unwrap_or_default());
    for (name, value) in node.get_entries("headers") {
        check_header(context, name, value);
        source.headers.extend(
            context
                .read_template(value, TemplateScope::SOURCE.with_caller())
                .map(|value| (name.to_owned().into(), value.into())),
        );
    }
    source.auth = auth::read_credentials(context, node);
    source.cookies = node.get_bool("cookies") == Some(true);
    source.tls = tls::read_tls(context, node);
    source.fail = pipeline::read_failure_rule(context, node, TemplateScope::PUBLIC);
    source.limits = limits::read_limits(node);
    source
}

/// Returns the prefix of the variables that the imported API `name` adds. The prefix includes
/// `name`, except for the first `openapi` source or, if there is no `openapi` source, the first
/// `graphql` source.
pub fn get_variable_prefix(context: &ParseContext, name: &str) -> String {
    let find_first_source =
        |expected| context.source_kinds.iter().find(|(_, kind)| **kind == expected);
    match find_first_source(SourceKind::OpenApi).or_else(|| find_first_source(SourceKind::GraphQl))
    {
        Some((first_name, _)) if first_name == name => context.manifest.name.to_string(),
        _ => format!("{} {name}", context.manifest.name),
    }
}

/// Makes `source` read its URL from the variable `PREFIX_BASE_URL`.
pub fn add_base_url_variable(
    context: &mut ParseContext,
    source: &mut HttpSource,
    prefix: &str,
    description: String,
    is_optional: bool,
) {
    let name = format_variable_name(prefix, "base_url");
    source.url = format!("{{{{ env.{name} }}}}").into();
    context.add_variable(Variable::new(name).description(description).optional(is_optional));
}

/// Reads a template for an http:// or https:// URL.
pub fn read_url(context: &mut ParseContext, node: &Node) -> Option<Template> {
    let initial_error_count = context.error_count();
    let url = context.read_template(node, TemplateScope::SOURCE)?;
    let text = url.source.trim();
    let has_scheme =
        ["http://", "https://"].iter().any(|scheme| text.to_lowercase().starts_with(scheme));
    let is_valid = if url.is_literal() {
        has_scheme && url::Url::parse(text).is_ok()
    } else {
        has_scheme || text.contains("{{") || text.contains("{%")
    };
    if !is_valid && context.error_count() == initial_error_count {
        let hint = "write a URL such as `https://api.example.com/v1`, or \"{{ env.API_URL }}\"";
        context.report_error(&node.span, "value is not an http:// or https:// URL", hint);
    }
    Some(url)
}

/// Returns the `Content-Type` in the `headers` of `parent`, which is a source or a request.
pub fn get_content_type(parent: &Node) -> Option<String> {
    let (_, value) = parent
        .get_entries("headers")
        .find(|(name, _)| name.eq_ignore_ascii_case("content-type"))?;
    value.as_str().map(str::to_owned)
}

pub fn check_header(context: &mut ParseContext, name: &str, value: &Node) {
    if http::HeaderName::try_from(name).is_err() {
        context.report_error(
            &value.key_span,
            format!("invalid header name `{name}`"),
            "use letters, digits and `-`",
        );
    } else if value
        .as_str()
        .is_some_and(|text| !text.contains('{') && text.contains(['\n', '\r', '\0']))
    {
        context.report_error(
            &value.span,
            format!("the value of header `{name}` contains a line break or NUL"),
            "write the value on one line, or start the block with `>-`",
        );
    } else if credentials::is_credential_name(name) {
        credentials::warn_if_literal_credential(context, value);
    }
}
