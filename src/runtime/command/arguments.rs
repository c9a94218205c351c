//! Renders a command line, preventing caller input from being used as the program or as an option.

use crate::runtime::manifest;
use crate::runtime::{CallError, Json, Scope, Template, to_plain_text};

pub enum Argument {
    Single(Template),
    Optional(Vec<Template>),
}

impl Argument {
    pub fn new(config: &manifest::Argument) -> Self {
        match config {
            manifest::Argument::Single(template) => Self::Single(template.into()),
            manifest::Argument::Optional(group) => {
                Self::Optional(group.iter().map(Template::from).collect())
            }
        }
    }
}

/// Whether `template` reads a value that the server's owner does not control.
pub fn reads_caller_input(template: &Template) -> bool {
    ["input", "steps", "item", "previous", "result", "response"]
        .iter()
        .any(|root| template.reads_variable(root))
}

pub fn render_argv(
    program: &Template,
    arguments: &[Argument],
    scope: &Scope,
) -> Result<Vec<String>, CallError> {
    if reads_caller_input(program) {
        return Err(CallError::setup(format!(
            "The program `{}` reads caller input; expected a literal or an environment variable.",
            program.source
        )));
    }
    let mut rendered_arguments = Vec::new();
    for argument in arguments {
        match argument {
            Argument::Single(template) => {
                rendered_arguments.push((template, render_values(template, scope)?))
            }
            Argument::Optional(group)
                if group.iter().any(|template| has_absent_value(template, scope)) => {}
            Argument::Optional(group) => {
                let group =
                    group.iter().map(|template| Ok((template, render_values(template, scope)?)));
                let group = group.collect::<Result<Vec<_>, CallError>>()?;
                if group.iter().all(|(_, rendered_values)| !rendered_values.is_empty()) {
                    rendered_arguments.extend(group);
                }
            }
        }
    }
    let (mut argv, mut is_after_end_of_options) = (vec![program.render_text(scope)?], false);
    for (template, rendered_values) in rendered_arguments {
        for rendered_value in rendered_values {
            if rendered_value.contains('\0') {
                return Err(CallError::input(format!(
                    "Nothing was run: the value of `{}` contains a NUL character.",
                    template.source
                )));
            }
            if rendered_value.starts_with('-')
                && !is_after_end_of_options
                && !is_literal_option(&rendered_value, template)
            {
                return Err(CallError::input(format!(
                    "Nothing was run: `{rendered_value}` starts with `-`, so the program would parse it as an option. Pass a value that does not start with `-`."
                )));
            }
            argv.push(rendered_value);
        }
        // A literal argument after `--` may name another program, which parses its own options.
        is_after_end_of_options =
            template.source == "--" || (is_after_end_of_options && reads_caller_input(template));
    }
    Ok(argv)
}

/// Renders `template` to arguments: one per element of an array, and none for an absent value.
fn render_values(template: &Template, scope: &Scope) -> Result<Vec<String>, CallError> {
    Ok(match template.evaluate_json(scope)? {
        None | Some(Json::Null) => Vec::new(),
        Some(Json::Array(items)) => items.iter().map(|item| to_plain_text(item).into()).collect(),
        Some(value) if value == "" && template.source.starts_with("{%") => Vec::new(),
        Some(value) => vec![to_plain_text(&value).into()],
    })
}

fn has_absent_value(template: &Template, scope: &Scope) -> bool {
    template.list_referenced_names().unwrap_or_default().iter().any(|name| {
        let mut path = name.split('.');
        match path.next() {
            Some("env") => path.next().is_some_and(|variable| {
                scope.env().is_optional(variable) && scope.env().get(variable).is_none()
            }),
            Some("input") => {
                // The path may have further segments after the value, such as a string or array
                // method name.
                let value = path.fold(scope.get_input(), |value, key| match value {
                    Some(Json::Object(object)) => object.get(key),
                    other_value => other_value,
                });
                value.is_none_or(Json::is_null)
            }
            _ => false,
        }
    })
}

/// Whether the option is a literal in the template, as in `--name={{ input.name }}` and
/// `{{ '--all' if input.all }}`.
fn is_literal_option(rendered_value: &str, template: &Template) -> bool {
    let source = &*template.source;
    if source.starts_with('-') || !reads_caller_input(template) {
        return true;
    }
    let option = rendered_value.split_inclusive('=').next().unwrap_or(rendered_value);
    let has_option_name = option.contains(char::is_alphanumeric);
    has_option_name
        && source.match_indices(option).any(|(index, _)| {
            source[..index].ends_with(['}', '\'', '"'])
                && (option.ends_with('=')
                    || source[index + option.len()..].starts_with(['{', '\'', '"']))
        })
}
