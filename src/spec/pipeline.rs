//! The keys common to tools, resources, prompts and steps: an action, `fail`, `select`, `text` and
//! `errors`.

use super::{
    Key, Node, ParseContext, TemplateScope, ValueType, actions, limits, parser::format_name_list,
    select,
};
use crate::runtime::manifest::{FailureRule, Pipeline};

/// The pipeline's keys other than [`actions::KEYS`].
pub const KEYS: &[Key] = &[
    FAIL_KEY,
    Key::new(
        "select",
        ValueType::String,
        "A JMESPath expression that transforms the action's result.",
    ),
    Key::new(
        "text",
        ValueType::Scalar,
        "A template for the output text, which may be used without an action. `result` is the action's result after `select`.",
    ),
    Key::new(
        "errors",
        ValueType::Map(&ValueType::String),
        "Error message templates that replace the upstream error, by status: `404`, `4xx` or `default`.",
    ),
    limits::KEY,
    actions::SOURCE_KEY,
];

pub const FAIL_KEY: Key = Key::new(
    "fail",
    ValueType::Named("fail", || ValueType::Object(&[FAIL_KEYS])),
    "Treats a successful response as an error, for APIs that report errors with status 200.",
);

const FAIL_KEYS: &[Key] = &[
    Key::new("when", ValueType::Scalar, "A condition, such as \"{{ not result.ok }}\".").required(),
    Key::new(
        "message",
        ValueType::String,
        "A template for the error message returned to the model.",
    )
    .required(),
];

/// Reads a pipeline that must have an action or `text`.
pub fn read_pipeline(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Pipeline {
    if node.is_map() && !node.contains_key("text") && actions::find_actions(node).next().is_none() {
        let hint = format!(
            "add `text`, or one of {}",
            format_name_list(actions::KEYS.iter().map(|key| key.name))
        );
        context.mark_all_inputs_used();
        context.report_error(&node.key_span, "missing an action or `text`", hint);
    }
    read_optional_pipeline(context, node, scope)
}

pub fn read_optional_pipeline(
    context: &mut ParseContext,
    node: &Node,
    scope: TemplateScope,
) -> Pipeline {
    let has_action = actions::find_actions(node).next().is_some();
    let result_scope = if has_action { scope.with_response() } else { scope };
    let mut pipeline = Pipeline {
        action: actions::read_action(context, node, scope).map(Box::new),
        returns: context.action_returns.take(),
        fail: read_failure_rule(context, node, scope).map(Box::new),
        select: node
            .get("select")
            .and_then(|node| select::read_select(context, node))
            .map(|select_expression| select_expression.expression),
        text: node
            .get("text")
            .and_then(|text| context.read_string_template(text, result_scope))
            .map(Into::into),
        errors: Vec::new(),
        limits: limits::read_limits(node),
    };
    for (status, message) in node.get_entries("errors") {
        let is_class = matches!(status.to_lowercase().as_str(), "3xx" | "4xx" | "5xx" | "default");
        // A status may also be a command's exit code.
        let is_code = status
            .parse::<u16>()
            .is_ok_and(|code| (1..600).contains(&code) && code.to_string() == status);
        if !is_class && !is_code {
            let hint = "write a status such as `404`, a class such as `4xx`, or `default`";
            context.report_error(
                &message.key_span,
                format!("invalid status `{status}` in `errors`"),
                hint,
            );
        } else if status.starts_with('2') && status.len() == 3 && node.contains_key("http") {
            let error_message = format!(
                "status {status} in `errors` is a success status, so its message is never used"
            );
            context.report_error(
                &message.key_span,
                error_message,
                "use `fail` to treat a successful response as an error",
            );
        }
        let message = context.read_template(message, scope.with_response());
        pipeline.errors.extend(message.map(|message| (status.to_owned().into(), message.into())));
    }
    for key in ["fail", "select", "errors"].into_iter().filter(|_| !has_action) {
        if let Some(unused_key) =
            node.get(key).filter(|_| node.contains_key("text") || node.contains_key("messages"))
        {
            let message = format!("`{key}` requires an action, but none is declared");
            context.report_error(
                &unused_key.key_span,
                message,
                format!("add an action such as `value` or `http`, or remove `{key}`"),
            );
        }
    }
    pipeline
}

/// Reads the failure rule under the `fail` key of `parent`.
pub fn read_failure_rule(
    context: &mut ParseContext,
    parent: &Node,
    scope: TemplateScope,
) -> Option<FailureRule> {
    let node = parent.get(FAIL_KEY.name)?;
    let condition = context.read_condition(node.get("when")?, scope.with_response());
    let message = context.read_template_at(node, "message", scope.with_response());
    Some(FailureRule::new(condition?, message?))
}
