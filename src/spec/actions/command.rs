//! The `command` action.

use super::script::{self, ExecutionMode};
use crate::runtime::command::reads_caller_input;
use crate::runtime::manifest::{Action, Argument, Command};
use crate::runtime::{Json, Template};
use crate::spec::{Key, Node, ParseContext, TemplateScope, ValueType, credentials, parser::Input};

pub const KEY: Key = Key::new(
    "command",
    ValueType::Named("command", || ValueType::Union(&[RUN_TYPE, ValueType::Object(&[KEYS])])),
    "A program and its arguments, one per list item. No shell is used.",
);

const RUN_TYPE: ValueType = ValueType::List(&ValueType::STRINGS);

const KEYS: &[Key] = &[
    Key::new(
        "run",
        RUN_TYPE,
        "The program and its arguments. A nested list is omitted when an input that it references is not set.",
    )
    .required(),
    ENV_KEY,
];

pub const ENV_KEY: Key = Key::new(
    "env",
    ValueType::Map(&ValueType::Scalar),
    "Environment variables for the program, which inherits only basic variables such as PATH and HOME.",
);

pub fn read_command(
    context: &mut ParseContext,
    node: &Node,
    scope: TemplateScope,
) -> Option<Action> {
    let run_node = if node.is_map() { node.get("run")? } else { node };
    Some(read_invocation(context, run_node, node, scope)?.into())
}

/// Reads the program and arguments in the list `run_node`, and the [`ENV_KEY`] of `parent`.
pub fn read_invocation(
    context: &mut ParseContext,
    run_node: &Node,
    parent: &Node,
    scope: TemplateScope,
) -> Option<Command> {
    let mut command = Command::default();
    for (name, value) in parent.get_entries(ENV_KEY.name) {
        if name.is_empty() || name.contains(['=', '\0']) {
            let message = format!("invalid environment variable name `{name}`");
            context.report_error(&value.key_span, message, "use letters, digits and `_`");
        } else if credentials::is_credential_name(name) {
            credentials::warn_if_literal_credential(context, value);
        }
        let value = context.read_template(value, scope.with_secrets());
        command.env.extend(value.map(|value| (name.to_owned().into(), value.into())));
    }
    let Some((program, arguments)) =
        run_node.items().split_first().filter(|(word, _)| !word.is_list())
    else {
        context.mark_all_inputs_used();
        if !run_node.contains_error() {
            let hint = "start the list with the program name, as in `[git, status]`";
            context.report_error(&run_node.span, "`command` has no program", hint);
        }
        return None;
    };
    let program = read_program(context, program, scope);
    let mut preceding_words = Vec::from_iter(program.clone());
    for argument in arguments {
        let start_index = preceding_words.len();
        for node in argument.items() {
            let Some(template) = context.read_template(node, scope) else { continue };
            if reads_caller_input(&template) {
                check_argument(context, node, &template, &preceding_words, argument.is_list());
            }
            preceding_words.push(template);
        }
        let templates = Vec::from_iter(
            preceding_words[start_index..].iter().map(|template| template.source.clone()),
        );
        if argument.is_list() {
            command.arguments.push(Argument::Optional(templates));
        } else {
            command.arguments.extend(templates.into_iter().map(Argument::Single));
        }
    }
    command.program = program?.into();
    Some(command)
}

fn read_program(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Option<Template> {
    let text = node.as_str()?;
    let is_path = text.split(' ').next().is_some_and(|word| word.contains(['/', '\\']));
    let program = if is_path {
        context.read_absolute_path(node, scope)
    } else {
        context.read_template(node, scope)
    }?;
    if reads_caller_input(&program) {
        let hint =
            "set the program as a literal or an `env` variable, and declare one tool per program";
        context.report_error(&node.span, "caller input could select which program runs", hint);
    } else if program.is_literal() && !is_path && text.contains(' ') {
        let hint = format!("write `[{}]`", text.split_whitespace().collect::<Vec<_>>().join(", "));
        context.report_error(
            &node.span,
            format!("program name `{text}` contains spaces, and no shell splits it into arguments"),
            hint,
        );
    }
    Some(program)
}

/// Checks an argument that contains caller input. `preceding_words` starts with the program.
fn check_argument(
    context: &mut ParseContext,
    node: &Node,
    argument: &Template,
    preceding_words: &[Template],
    is_nested: bool,
) {
    let names = argument.list_referenced_names().unwrap_or_default().iter();
    let names: Vec<&str> = names.filter_map(|name| name.strip_prefix("input.")).collect();
    let iter_inputs = || names.iter().filter_map(|name| context.inputs.get(*name));
    let is_bounded = iter_inputs().count() > 0
        && iter_inputs().all(is_enum_or_primitive)
        && !["steps", "item", "previous"].iter().any(|root| argument.reads_variable(root));
    let single_input =
        argument.as_single_expression().and_then(|text| text.trim().strip_prefix("input."));
    let single_input = single_input.and_then(|name| context.inputs.get(name));
    let enum_values =
        single_input.and_then(|input| input.schema["enum"].as_array()).into_iter().flatten();
    let has_option_values =
        enum_values.filter_map(Json::as_str).any(|enum_value| enum_value.starts_with('-'));
    let is_after_end_of_options = preceding_words
        .iter()
        .rfind(|word| !reads_caller_input(word))
        .is_some_and(|word| word.source == "--");
    let follows_option = preceding_words.last().is_some_and(|last_word| {
        last_word.source.starts_with('-')
            && last_word.source != "--"
            && !last_word.source.contains('=')
    });
    // An unset input leaves the preceding option without a value, or fails interpolation.
    let is_interpolated =
        argument.as_single_expression().is_none() && !argument.source.contains(['|', '%']);
    let needs_value = is_interpolated || (single_input.is_some() && follows_option);
    let is_optional = needs_value && iter_inputs().any(|input| input.is_optional);
    let (literal_prefix, _) = argument.source.split_once('{').unwrap_or_default();
    let is_option_name = literal_prefix == "-"
        || (literal_prefix.starts_with("--") && !literal_prefix.contains('='));

    let words: Vec<&str> = preceding_words.iter().map(|word| &*word.source).collect();
    let execution_mode = script::classify_argument(&words, literal_prefix).filter(|_| !is_bounded);

    if let Some(ExecutionMode::Script) = execution_mode {
        let hint = "keep the script constant, pass the input as a later argument or in `env`, and read it as \"$1\" or \"$NAME\"";
        context.report_error(
            &node.span,
            "input interpolated into a script would run as code",
            hint,
        );
    } else if let Some(ExecutionMode::Program) = execution_mode {
        let hint =
            "put a literal program name before this argument, or restrict the input with `enum`";
        context.report_error(&node.span, "caller input could select which program runs", hint);
    } else if !is_bounded && !is_after_end_of_options && is_option_name {
        let hint = "write the option name as a literal, as in `--name={{ input.name }}`, or restrict the input with `enum`";
        context.report_error(&node.span, "caller input could select the option name", hint);
    } else if has_option_values && !is_after_end_of_options {
        let hint = "remove the dashes from the `enum` values, and write them in the argument: `--{{ input.name }}`";
        context.report_error(
            &node.span,
            "an input value that starts with `-` is rejected as an argument",
            hint,
        );
    } else if is_optional && !is_nested {
        let hint =
            "put the argument in a nested list with its option, so that both are omitted together";
        context.report_warning(
            &node.span,
            "this `command` argument references an optional input, and is invalid when the input is not set",
            hint,
        );
    }
}

fn is_enum_or_primitive(input: &Input) -> bool {
    input.schema["enum"].is_array()
        || matches!(input.schema["type"].as_str(), Some("integer" | "number" | "boolean"))
}
