//! Parses a source's `auth`. The `token` module parses fetched and caller-supplied credentials.

use super::{http::check_header, token};
use crate::runtime::manifest::{ApiKey, Basic, Bearer, Credential, TemplateText};
use crate::runtime::{CowStr, Template};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, credentials};

pub const KEY: Key = Key::new(
    "auth",
    ValueType::Named("auth", || ValueType::Object(&[KEYS, token::KEYS])),
    "Authentication for requests to the source. Multiple methods may be combined.",
);

/// The type of an API key: `{name: X-Api-Key, value: ...}`, or the shorthand `{X-Api-Key: ...}`.
const API_KEY_TYPE: ValueType = ValueType::Conditional(
    |node| node.contains_key("name") || node.contains_key("value"),
    &[ValueType::Object(&[API_KEY_KEYS]), ValueType::Map(&ValueType::Scalar)],
);

const API_KEY_KEYS: &[Key] = &[
    Key::new("name", ValueType::String, "The name of the header, query parameter or cookie.")
        .required(),
    Key::new("value", ValueType::Scalar, "The credential, such as \"{{ env.API_KEY }}\".")
        .required(),
];

const KEYS: &[Key] = &[
    Key::new(
        "bearer",
        ValueType::Union(&[ValueType::String, token::BEARER_TYPE]),
        "A token for `Authorization: Bearer`, or a command that prints the token.",
    ),
    Key::new(
        "basic",
        ValueType::Object(&[BASIC_KEYS]),
        "A user name and password, for `Authorization: Basic`.",
    ),
    Key::new(
        "header",
        API_KEY_TYPE,
        "An API key in a header, as `{ X-Api-Key: \"{{ env.API_KEY }}\" }`.",
    ),
    Key::new(
        "query",
        API_KEY_TYPE,
        "An API key in a query parameter, as `{ appid: \"{{ env.API_KEY }}\" }`.",
    ),
    Key::new(
        "cookie",
        API_KEY_TYPE,
        "An API key in a cookie, as `{ session: \"{{ env.SESSION }}\" }`.",
    ),
];

const BASIC_KEYS: &[Key] = &[
    Key::new("username", ValueType::Scalar, "The user name.").required(),
    Key::new(
        "password",
        ValueType::Scalar,
        "The optional password, such as \"{{ env.API_PASSWORD }}\".",
    ),
];

/// Reads the credentials under the `auth` key of `parent`.
pub fn read_credentials(context: &mut ParseContext, parent: &Node) -> Vec<Credential> {
    let mut credentials = Vec::new();
    for (auth_kind, node) in parent.get_entries(KEY.name).filter(|(_, node)| !node.is_error()) {
        match auth_kind {
            "bearer" if !node.is_map() => credentials.extend(read_bearer(context, node)),
            "basic" => credentials.extend(read_basic(context, node)),
            "header" | "query" | "cookie" => {
                credentials.extend(read_api_keys(context, auth_kind, node))
            }
            _ => credentials.extend(token::read_token_credential(context, auth_kind, node)),
        }
    }
    credentials
}

fn read_bearer(context: &mut ParseContext, node: &Node) -> Option<Credential> {
    if node.as_str()?.to_lowercase().starts_with("bearer ") {
        context.report_error(
            &node.span,
            "the `bearer` value starts with `Bearer `, so the scheme would be sent twice",
            "remove the `Bearer ` prefix",
        );
    }
    Some(Bearer::new(read_secret(context, node)?).into())
}

fn read_basic(context: &mut ParseContext, node: &Node) -> Option<Credential> {
    let username = context.read_template_at(node, "username", TemplateScope::SOURCE);
    let password = read_secret_at(context, node, "password").unwrap_or_default();
    Some(Basic::new(username?).password(password).into())
}

fn read_api_keys(context: &mut ParseContext, location: &str, node: &Node) -> Vec<Credential> {
    let keys: Vec<_> = match (node.get("name"), node.get("value")) {
        (Some(name), Some(value)) => Vec::from_iter(name.as_str().map(|name| (name, value))),
        _ => node.entries().collect(),
    };
    if keys.is_empty() && !node.contains_error() {
        context.report_error(
            &node.key_span,
            format!("`{location}` is empty; expected a key name and value"),
            "write `{ NAME: \"{{ env.API_KEY }}\" }`",
        );
    }
    let read_credential = |(name, value): (&str, &Node)| {
        let (owned_name, secret) = (name.to_owned(), read_secret(context, value)?);
        Some(
            match location {
                "header" => {
                    check_header(context, name, value);
                    ApiKey::header(owned_name, secret)
                }
                "query" => ApiKey::query(owned_name, secret),
                _ => ApiKey::cookie(owned_name, secret),
            }
            .into(),
        )
    };
    keys.into_iter().filter_map(read_credential).collect()
}

/// Reads a credential template, and warns if it is a literal.
pub fn read_secret(context: &mut ParseContext, node: &Node) -> Option<Template> {
    credentials::warn_if_literal_credential(context, node);
    context.read_template(node, TemplateScope::SOURCE)
}

/// Reads the credential template under `key` in `parent`, with [`read_secret`].
pub fn read_secret_at(context: &mut ParseContext, parent: &Node, key: &str) -> Option<Template> {
    read_secret(context, parent.get(key)?)
}

/// Reads the templates of the mapping under `key`, each with its name.
pub fn read_templates_at(
    context: &mut ParseContext,
    node: &Node,
    key: &str,
) -> Vec<(CowStr, TemplateText)> {
    let read_entry = |(name, value): (&str, &Node)| {
        Some((name.to_owned().into(), context.read_template(value, TemplateScope::SOURCE)?.into()))
    };
    node.get_entries(key).filter_map(read_entry).collect()
}
