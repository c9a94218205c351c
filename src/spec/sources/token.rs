//! The `auth` methods whose credential is fetched or supplied by the caller.

use super::{auth::read_secret_at, auth::read_templates_at, oauth2};
use crate::runtime::CowStr;
use crate::runtime::manifest::{CallerCredential, Credential, TokenCommand};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType};

/// The keys of `auth` other than `bearer`, `basic`, `header`, `query` and `cookie`.
pub const KEYS: &[Key] = &[
    Key::new(
        "oauth2",
        oauth2::OAUTH2_TYPE,
        "An access token from an OAuth2 server, obtained with client credentials, a refresh token, a password or `mcpgen login`.",
    ),
    Key::new(
        "token_exchange",
        oauth2::TOKEN_EXCHANGE_TYPE,
        "Exchanges each caller's OAuth access token for a token for the source's API.",
    ),
    Key::new(
        "caller",
        ValueType::Union(&[ValueType::String, ValueType::Object(&[CALLER_KEYS])]),
        "The header in which each remote caller sends their own credential, such as `X-Api-Token`.",
    ),
];

/// The type of `bearer` when its value is a mapping.
pub const BEARER_TYPE: ValueType = ValueType::Object(&[COMMAND_KEYS]);

const COMMAND_KEYS: &[Key] = &[
    Key::new(
        "command",
        ValueType::List(&ValueType::Scalar),
        "A program that prints the token, and its arguments. No shell is used.",
    )
    .required(),
    Key::new(
        "ttl",
        ValueType::Duration,
        "The token's cache lifetime, after which the command runs again. The default is 5m.",
    ),
    Key::new(
        "env",
        ValueType::Map(&ValueType::Scalar),
        "Environment variables for the program, which inherits only basic variables such as PATH and HOME.",
    ),
];

const CALLER_KEYS: &[Key] = &[
    Key::new(
        "from",
        ValueType::String,
        "The request header that contains the caller's credential.",
    )
    .required(),
    Key::new(
        "header",
        ValueType::String,
        "The header in which the credential is sent to the API. By default, the credential is sent as a bearer token.",
    ),
    Key::new(
        "local",
        ValueType::String,
        "The credential to use over stdio, such as \"{{ env.API_TOKEN }}\".",
    ),
];

/// `key` is one of [`KEYS`], or `bearer` with a mapping as its `node`.
pub fn read_token_credential(
    context: &mut ParseContext,
    key: &str,
    node: &Node,
) -> Option<Credential> {
    Some(match key {
        "oauth2" => oauth2::read_oauth2(context, node).into(),
        "token_exchange" => oauth2::read_token_exchange(context, node).into(),
        "caller" => read_caller(context, node)?.into(),
        _ => read_command(context, node).into(),
    })
}

fn read_command(context: &mut ParseContext, node: &Node) -> TokenCommand {
    if let Some(empty_list) = node.get("command").filter(|list_node| list_node.is_empty_list()) {
        context.report_error(
            &empty_list.span,
            "`command` is empty; expected a program and its arguments",
            "write a list, such as `[sso, print-token]`",
        );
    }
    // Any local user can read a process's arguments, so secrets must be passed in `env`.
    let mut argv = node
        .get_items("command")
        .iter()
        .filter_map(|argument_node| context.read_template(argument_node, TemplateScope::PUBLIC))
        .map(Into::into);
    TokenCommand {
        program: argv.next().unwrap_or_default(),
        arguments: argv.collect(),
        env: read_templates_at(context, node, "env"),
        ttl_ms: node.get("ttl").and_then(Node::as_millis),
    }
}

fn read_caller(context: &mut ParseContext, node: &Node) -> Option<CallerCredential> {
    let local_token = read_secret_at(context, node, "local");
    let header = node.get("header").and_then(|name| read_header_name(context, name));
    let source_node = if node.is_map() { node.get("from")? } else { node };
    let header_name = read_header_name(context, source_node)?;
    if header_name.eq_ignore_ascii_case("authorization") {
        let message =
            "`Authorization` contains the token for this server, which is never forwarded";
        context.report_error(
            &source_node.span,
            message,
            "use another header for the caller's credential, such as `X-Api-Token`",
        );
    }
    Some(CallerCredential { from: header_name, header, local: local_token.map(Into::into) })
}

fn read_header_name(context: &mut ParseContext, node: &Node) -> Option<CowStr> {
    let name = node.as_str()?;
    if http::HeaderName::try_from(name).is_err() {
        context.report_error(
            &node.span,
            format!("invalid header name `{name}`"),
            "write only the name, such as `X-Api-Token`",
        );
    }
    Some(name.to_owned().into())
}
