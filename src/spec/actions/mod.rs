//! Parses actions. Each module defines its action's `KEY` and a `read_*` function.

pub mod command;
mod file;
pub mod http;
pub mod operation;
mod script;
pub mod source_inheritance;
pub mod sql;
mod steps;

use super::{Key, Node, ParseContext, TemplateScope, ValueType};
use crate::runtime::manifest::{Action, Handler, Value};

pub const KEYS: &[Key] = &[
    Key::new("value", ValueType::Any, "An inline value, whose strings are templates."),
    http::KEY,
    operation::KEY,
    sql::KEY,
    command::KEY,
    file::KEY,
    steps::KEY,
    Key::new(
        "rust",
        ValueType::Boolean,
        "If `true`, calls the Rust handler in `src/handlers/NAME.rs`.",
    ),
];

/// An action's `source` key, which [`ParseContext::resolve_source`] reads.
pub const SOURCE_KEY: Key = Key::new(
    "source",
    ValueType::Scalar,
    "The source's name. Optional if only one source has a matching type.",
);

/// Returns the entries of `parent` that are actions.
pub fn find_actions(parent: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let is_action = |name: &str| KEYS.iter().any(|key| key.name == name);
    parent.entries().filter(move |(name, node)| {
        is_action(name) && (*name, node.as_bool()) != ("rust", Some(false))
    })
}

/// Reads the action of `parent`, which is a tool, resource, prompt, message or step.
pub fn read_action(
    context: &mut ParseContext,
    parent: &Node,
    scope: TemplateScope,
) -> Option<Action> {
    let mut action = None;
    for (index, (name, node)) in find_actions(parent).enumerate() {
        if index > 0 {
            let hint = "keep one action, or put each in its own step under `steps`";
            context.report_error(
                &node.key_span,
                format!("`{name}` is a second action; expected exactly one action"),
                hint,
            );
        }
        if node.is_error() {
            continue;
        }
        action = match name {
            "http" => http::read_http(context, node, scope),
            "operation" => operation::read_operation(context, node, scope),
            "sql" => sql::read_sql(context, node, scope),
            "command" => command::read_command(context, node, scope),
            "file" => file::read_file(context, node, scope),
            "steps" => steps::read_steps(context, node, scope),
            "rust" => read_rust_action(context, node),
            _ => Some(Value::new(context.read_json_template(node, scope)).into()),
        };
    }
    action
}

fn read_rust_action(context: &mut ParseContext, node: &Node) -> Option<Action> {
    context.mark_all_inputs_used();
    let name = context.owner_name.clone();
    let file = heck::ToSnakeCase::to_snake_case(name.as_str());
    if file.is_empty() || !name.is_ascii() {
        context.report_error(
            &node.key_span,
            format!("`{name}` is not a valid Rust handler file name"),
            "use ASCII letters, digits and `_` in the name",
        );
    } else if !context.handler_names.insert(file.clone()) {
        let hint = "a handler is named after its tool, resource or prompt: use a unique name, and at most one `rust` action per tool, resource or prompt";
        context.report_error(
            &node.key_span,
            format!("the handler `{file}` is already used by another action"),
            hint,
        );
    }
    Some(Handler::new(name).into())
}
