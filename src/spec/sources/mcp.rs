//! The `mcp` source: another MCP server, whose tools become operations.

use super::catalog::{self, ImportedApi};
use super::{auth, http, tls};
use crate::import::mcp;
use crate::runtime::manifest::{McpSource, McpTransport, Source};
use crate::spec::actions::command;
use crate::spec::syntax::NodeKind;
use crate::spec::{
    Key, Node, ParseContext, TemplateScope, ValueType, access, input, limits, pipeline,
};

pub const VALUE_TYPE: ValueType = ValueType::Object(&[KEYS, catalog::KEYS, CONNECTION_KEYS]);

const KEYS: &[Key] = &[
    Key::new(
        "mcp",
        ValueType::Object(&[SERVER_KEYS, &[command::ENV_KEY], CONNECTION_KEYS]),
        "Another MCP server: a `command` to start, or the `url` of its Streamable HTTP endpoint.",
    )
    .required(),
    pipeline::FAIL_KEY,
    limits::KEY,
    access::KEY,
];

/// The connection settings of a `url`, which may be children or siblings of `mcp`.
const CONNECTION_KEYS: &[Key] = &[auth::KEY, http::HEADERS_KEY, tls::KEY];

const SERVER_KEYS: &[Key] = &[
    Key::new(
        "command",
        ValueType::List(&ValueType::Scalar),
        "The server's program and its arguments, one per list item. No shell is used.",
    ),
    Key::new("url", ValueType::String, "The server's Streamable HTTP endpoint."),
];

/// `node` is the source's mapping, already validated against [`VALUE_TYPE`].
pub fn read_source(context: &mut ParseContext, name: &str, node: &Node) -> Option<Source> {
    let initial_error_count = context.error_count();
    let server = node.get("mcp")?;
    let source = McpSource {
        transport: read_transport(context, node, server)?,
        fail: pipeline::read_failure_rule(context, node, TemplateScope::PUBLIC),
        limits: limits::read_limits(node),
    };
    if context.options.should_refresh && context.error_count() == initial_error_count {
        save_tool_list(context, name, server, &source)?;
    }
    let path = mcp::get_saved_path(context.spec_directory(), name);
    context.files.push(path.clone());
    let hint =
        "run `mcpgen generate --refresh`, which connects to the server and saves its tool list";
    if !path.is_file() {
        context.report_error(
            &server.key_span,
            "the MCP server's tool list has not been saved yet",
            hint,
        );
        return None;
    }
    let operations = mcp::import_tools(&path, name, input::portability::rewrite_schema);
    let operations = operations.map_err(|reason| {
        context.report_error(
            &server.key_span,
            format!("cannot read {}: {reason}", path.display()),
            hint,
        );
    });
    let api = ImportedApi {
        operations: operations.ok()?,
        definitions: Vec::new(),
        methods: mcp::METHODS,
    };
    catalog::add_catalog(context, name, node, api);
    Some(source.into())
}

fn read_transport(context: &mut ParseContext, node: &Node, server: &Node) -> Option<McpTransport> {
    let (key, value) = context.get_exactly_one_entry(server, &["command", "url"])?;
    let is_connection_key = |name: &str| CONNECTION_KEYS.iter().any(|key| key.name == name);
    let iter_outer_entries = || node.entries().filter(|(name, _)| is_connection_key(name));
    let is_inapplicable = |name: &str| match key {
        "command" => is_connection_key(name),
        _ => name == command::ENV_KEY.name,
    };
    for (name, setting) in server.entries().chain(iter_outer_entries()) {
        if is_inapplicable(name) {
            let hint =
                "`env` applies only to `command`; `auth`, `headers` and `tls` apply only to `url`";
            context.report_error(
                &setting.key_span,
                format!("`{name}` cannot be used with `{key}`"),
                hint,
            );
        }
    }
    if key == "command" {
        return Some(
            command::read_invocation(context, value, server, TemplateScope::PUBLIC)?.into(),
        );
    }
    let mut settings: Vec<_> = server.entries().collect();
    for (name, setting) in iter_outer_entries() {
        if server.contains_key(name) {
            let message = format!("`{name}` is set both inside and outside `mcp`");
            context.report_error(
                &setting.key_span,
                message,
                format!("remove one of the two `{name}` keys"),
            );
        }
        settings.push((name, setting));
    }
    let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value.clone()));
    let settings = Node::new(NodeKind::Map(settings.collect()), server.span.clone());
    Some(http::read_http_settings(context, &settings).into())
}

fn save_tool_list(
    context: &mut ParseContext,
    name: &str,
    server: &Node,
    source: &McpSource,
) -> Option<()> {
    let variables = context.variables.values().cloned().collect();
    let tool_list = mcp::fetch_tool_list(source, variables).map_err(|error| {
        context.report_error(
            &server.key_span,
            format!("cannot list the tools of `{name}`"),
            error.message,
        );
    });
    let path = mcp::get_saved_path(context.spec_directory(), name);
    let save_result =
        crate::files::write_atomically(&path, tool_list.ok()?.as_bytes()).map_err(|error| {
            let message = format!("cannot save the tool list: {error:#}");
            context.report_error(&server.key_span, message, "check the directory's permissions");
        });
    save_result.ok()
}
