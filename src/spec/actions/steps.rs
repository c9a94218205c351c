//! The `steps` action.

use crate::runtime::Json;
use crate::runtime::manifest::{Action, OnError, Repeat, Step, Steps};
use crate::spec::{
    Key, Node, ParseContext, TemplateScope, ValueType, actions, names, pipeline, template,
};

const DEFAULT_MAX_PAGES: u32 = 20;
const DEFAULT_MAX_POLLS: u32 = 1000;
const DEFAULT_POLL_INTERVAL_MS: u32 = 1000;

pub const KEY: Key = Key::new(
    "steps",
    ValueType::List(&ValueType::Named("step", || {
        ValueType::Object(&[KEYS, actions::KEYS, pipeline::KEYS])
    })),
    "Actions run in sequence. Each step reads preceding results as `steps.NAME`, and `result` is the last step's result.",
);

const KEYS: &[Key] = &[
    Key::new(
        "name",
        ValueType::String,
        "The name by which later steps read the result. Optional for the last step.",
    ),
    Key::new(
        "when",
        ValueType::Scalar,
        "A condition. If false, the step is skipped and its result is null.",
    ),
    Key::new(
        "each",
        ValueType::Union(&[ValueType::List(&ValueType::Any), ValueType::String]),
        "A list, or an expression that evaluates to a list. The step runs once per `item`, and returns the list of results.",
    ),
    Key::new(
        "repeat",
        ValueType::Object(&[REPEAT_KEYS]),
        "Repeats the step until a condition is true. A step that reads `previous` paginates; any other step polls.",
    ),
    Key::new(
        "on_error",
        ValueType::Union(&[
            ValueType::Enum(&["continue", "stop"]),
            ValueType::Object(&[FALLBACK_KEYS]),
        ]),
        "The behavior when the step fails: `stop` (the default), `continue` with a null result, or `{ value: ... }` to continue with a fallback value.",
    ),
    Key::new(
        "read_only",
        ValueType::Boolean,
        "Whether the step has no side effects. Set to `true` for a read-only POST request or command.",
    ),
];

const REPEAT_KEYS: &[Key] = &[
    Key::new(
        "until",
        ValueType::Scalar,
        "The termination condition, evaluated on each response before `select`, such as \"{{ not result.has_more }}\".",
    )
    .required(),
    Key::new(
        "every",
        ValueType::Duration,
        "The interval between iterations. The default is 1s for polling, and 0 for pagination.",
    ),
    Key::new(
        "max",
        ValueType::Integer(1),
        "The maximum number of iterations. The default is 20 for pagination, and 1000 for polling.",
    ),
];

const FALLBACK_KEYS: &[Key] =
    &[Key::new("value", ValueType::Any, "The step's result when it fails.").required()];

pub fn read_steps(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Option<Action> {
    let nodes = node.items();
    if nodes.is_empty() {
        context.report_error(
            &node.span,
            "`steps` is empty",
            "add a step, as `- { name: first, http: { path: /status } }`",
        );
    }
    let mut steps = Steps::new();
    for (index, node) in nodes.iter().enumerate() {
        let outer_step_count = context.step_names.len();
        let step = read_step(context, node, scope);
        context.step_names.truncate(outer_step_count);
        match node.get("name") {
            Some(name) => declare_step(context, name),
            None if index + 1 == nodes.len() || !node.is_map() => {}
            None => context.report_error(
                &node.span,
                "this step has no `name`",
                "add `name`: later steps and error messages reference the step by name",
            ),
        }
        steps.steps.push(step);
    }
    Some(steps.into())
}

fn declare_step(context: &mut ParseContext, node: &Node) {
    let Some(name) = node.as_str() else { return };
    if !names::is_alphanumeric_with_extra_chars(name, "_-") {
        context.report_error(
            &node.span,
            format!("invalid step name `{name}`"),
            "use letters, digits and `_`",
        );
    }
    if !context.step_names.insert(name.to_owned()) {
        context.report_error(
            &node.span,
            format!("duplicate step name `{name}`"),
            "use a unique name for each step",
        );
    }
}

fn read_step(context: &mut ParseContext, node: &Node, outer_scope: TemplateScope) -> Step {
    let guarantees = context.guarantees;
    let mut step = Step::new(node.get_string("name").unwrap_or_default());
    if let Some(list_template) =
        node.get("each").and_then(|each_node| context.read_bare_expression(each_node, outer_scope))
    {
        step.each = Some((&Json::from(&*list_template.source)).into());
    } else if let Some(each_node) = node.get("each") {
        if template::is_string_template(each_node) {
            let hint = "write a list, or one expression such as \"{{ steps.search.items }}\"";
            context.report_error(
                &each_node.span,
                "`each` must evaluate to a list, but evaluates to a string",
                hint,
            );
        }
        step.each = Some(context.read_json_template(each_node, outer_scope));
    }
    let element_scope = TemplateScope {
        item: outer_scope.item || node.contains_key("each"),
        is_conditional: outer_scope.is_conditional || node.contains_key("when"),
        ..outer_scope
    };
    step.when = node
        .get("when")
        .and_then(|when_node| context.read_condition(when_node, element_scope))
        .map(Into::into);
    step.on_error = match node.get("on_error") {
        Some(on_error_node) if on_error_node.as_str() == Some("continue") => OnError::Continue,
        on_error_node => on_error_node
            .and_then(|fallback_node| {
                context.read_json_template_at(fallback_node, "value", element_scope)
            })
            .map_or(OnError::Stop, OnError::Value),
    };

    let repeat_node = node.get("repeat");
    let iteration_scope =
        TemplateScope { previous: outer_scope.previous || repeat_node.is_some(), ..element_scope };
    let outer_uses_previous = std::mem::take(&mut context.uses_previous);
    step.pipeline = pipeline::read_pipeline(context, node, iteration_scope);
    let is_paging = context.uses_previous;
    if let Some(repeat_node) = repeat_node {
        step.repeat =
            read_repeat(context, repeat_node, iteration_scope, is_paging).map(|repeat| Repeat {
                fail_if_incomplete: is_paging && guarantees.output,
                select: step.pipeline.select.take(),
                text: step.pipeline.text.take(),
                ..repeat
            });
        if actions::find_actions(node).next().is_none() {
            context.report_error(
                &repeat_node.key_span,
                "`repeat` requires an action, but the step has none",
                "add an action, such as `http`",
            );
        }
    }
    // A step with `repeat` has its own `previous`, which does not affect enclosing steps.
    context.uses_previous = outer_uses_previous || (is_paging && repeat_node.is_none());
    let inherited_read_only =
        (guarantees.is_read_only && !step.pipeline.is_read_only()).then_some(true);
    step.read_only = node.get_bool("read_only").or(inherited_read_only);
    step
}

fn read_repeat(
    context: &mut ParseContext,
    node: &Node,
    scope: TemplateScope,
    is_paging: bool,
) -> Option<Repeat> {
    let until_condition = context.read_condition(node.get("until")?, scope.with_response())?;
    let (max_iterations, interval_ms) =
        (node.get("max").and_then(Node::as_u32), node.get("every").and_then(Node::as_millis));
    Some(if is_paging {
        Repeat::pages(until_condition, max_iterations.unwrap_or(DEFAULT_MAX_PAGES))
            .interval_ms(interval_ms.unwrap_or(0))
    } else {
        Repeat::poll(until_condition, max_iterations.unwrap_or(DEFAULT_MAX_POLLS))
            .interval_ms(interval_ms.unwrap_or(DEFAULT_POLL_INTERVAL_MS))
    })
}
