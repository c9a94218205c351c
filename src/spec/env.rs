//! Parses `env`, which declares the environment variables that the server reads.

use heck::ToShoutySnakeCase;

use super::{Key, Node, ParseContext, ValueType, credentials, syntax::NodeKind};
use crate::runtime::Variable;

pub const KEY: Key = Key::new(
    "env",
    ValueType::Map(&ValueType::Object(&[KEYS])),
    "The environment variables that templates read as `env.NAME`. A variable is required unless it has a `default` or `optional: true`.",
);

const KEYS: &[Key] = &[
    Key::new(
        "default",
        ValueType::Scalar,
        "The value used when the variable is unset. A boolean or number sets the variable's type. Not allowed for a secret.",
    ),
    Key::new(
        "description",
        ValueType::String,
        "The variable's description, shown to users when the variable is unset.",
    ),
    Key::new("optional", ValueType::Boolean, "Whether calls may run when the variable is unset."),
    Key::new(
        "secret",
        ValueType::Boolean,
        "Whether to redact the value from results, errors and logs.",
    ),
];

pub fn read_variables(context: &mut ParseContext, root: &Node) {
    for (name, node) in root.get_entries(KEY.name) {
        let (default_value, is_typed) =
            match node.get("default").map(|default_node| &default_node.kind) {
                Some(NodeKind::Boolean(boolean, _)) => (Some(boolean.to_string().into()), true),
                Some(NodeKind::Number(number, _)) => (Some(number.to_string().into()), true),
                _ => (node.get_string("default"), false),
            };
        let variable = Variable {
            name: name.to_owned().into(),
            description: node.get_string("description"),
            default: default_value,
            typed: is_typed,
            optional: node.get_bool("optional").unwrap_or(false),
            secret: node.get_bool("secret").unwrap_or(false),
        };
        if !super::names::is_identifier(name) {
            let hint =
                format!("use letters, digits and `_`, as in `{}`", name.to_shouty_snake_case());
            context.report_error(&node.key_span, format!("invalid variable name `{name}`"), hint);
        }
        if let Some(default_node) = node.get("default").filter(|_| variable.secret) {
            let hint = "remove `default`, which would write the secret to generated files; add `optional: true` if the variable may be unset";
            context.register_secret(&default_node.span);
            context.report_error(
                &default_node.key_span,
                format!("the secret `{name}` has a default"),
                hint,
            );
        }
        if !node.contains_key("secret")
            && !node.contains_error()
            && credentials::is_credential_name(name)
        {
            let hint = "add `secret: true` to redact the value from results and logs, or `secret: false` if the value is public";
            context.report_warning(
                &node.key_span,
                format!("variable `{name}` has a credential-like name, but does not set `secret`"),
                hint,
            );
        }
        context.add_variable(variable);
    }
}
