//! Checks each variable, filter, test and method in a template against its scope.

use minijinja::{ErrorKind, Value};

use super::{TemplateScope, scan::Reference};
use crate::runtime::template::get_environment;
use crate::spec::syntax::{Node, Span};
use crate::spec::{ParseContext, parser::format_name_list};

const ROOTS: &[&str] =
    &["input", "env", "server", "caller", "steps", "item", "previous", "result", "response"];
const SERVER_FIELDS: &[&str] = &["name", "version", "description"];
const CALLER_FIELDS: &[&str] = &["id", "scopes", "claims"];
const RESPONSE_FIELDS: &[&str] = &["status", "headers", "links"];
const PREVIOUS_FIELDS: &[&str] = &["result", "status", "headers", "links", "round"];
/// The methods of `loop`. No other value has methods.
const METHODS: &[&str] = &["cycle", "changed"];
/// Filter names used only for suggestions, because minijinja cannot enumerate its filters.
const COMMON_FILTERS: &[&str] = &[
    "default",
    "length",
    "join",
    "map",
    "select",
    "selectattr",
    "reject",
    "rejectattr",
    "sort",
    "unique",
    "first",
    "last",
    "min",
    "max",
    "sum",
    "round",
    "abs",
    "int",
    "float",
    "string",
    "list",
    "items",
    "lower",
    "upper",
    "title",
    "capitalize",
    "trim",
    "replace",
    "split",
    "lines",
    "indent",
    "reverse",
    "groupby",
    "format",
    "tojson",
    "escape",
    "urlencode",
    "segments",
    "b64encode",
    "b64decode",
    "fromjson",
    "sha256",
    "truncate",
    "regex_search",
    "regex_replace",
    "date_add",
    "date_diff",
    "date_format",
];
const COMMON_TESTS: &[&str] = &[
    "defined",
    "undefined",
    "none",
    "string",
    "number",
    "mapping",
    "sequence",
    "startingwith",
    "endingwith",
    "matching",
];

pub fn check_reference(
    context: &mut ParseContext,
    node: &Node,
    reference: &Reference,
    scope: TemplateScope,
) {
    if context.is_error_limit_reached() {
        return;
    }
    let create_state = || get_environment().empty_state();
    let is_error_kind =
        |error: Option<minijinja::Error>, kind| error.is_some_and(|error| error.kind() == kind);
    let (span, message, hint) = match reference {
        Reference::Name { root, field, is_bracketed, span, .. } => {
            let name = NameReference { root, field: field.as_deref(), is_bracketed: *is_bracketed };
            let Some((message, hint)) = name.find_error(context, node, span, scope) else { return };
            (span, message, hint)
        }
        Reference::Filter(name, span)
            if is_error_kind(
                create_state().apply_filter(name, &[]).err(),
                ErrorKind::UnknownFilter,
            ) =>
        {
            let suggestion = match name.as_str() {
                "json" | "dump" => "tojson",
                "len" | "size" => "length",
                other_name => other_name,
            };
            (
                span,
                format!("unknown filter `{name}`"),
                suggest_builtin(context, suggestion, COMMON_FILTERS),
            )
        }
        Reference::Test(name, span)
            if is_error_kind(
                create_state().perform_test(name, &[Value::from(0)]).err(),
                ErrorKind::UnknownTest,
            ) =>
        {
            (span, format!("unknown test `{name}`"), suggest_builtin(context, name, COMMON_TESTS))
        }
        Reference::Method(name, span) if !METHODS.contains(&name.as_str()) => {
            let filter = crate::runtime::find_closest_name(name, COMMON_FILTERS.iter().copied())
                .unwrap_or("trim");
            let hint = format!("use a filter, as in `value | {filter}`");
            (span, format!("method calls such as `.{name}()` are not supported"), hint)
        }
        _ => return,
    };
    context.report_error(&context.locate_range(node, span.clone()), message, hint);
}

fn suggest_builtin(context: &ParseContext, name: &str, known_names: &[&str]) -> String {
    context.suggest_or_list_names(name, known_names.iter().copied(), "use a built-in such as")
}

struct NameReference<'a> {
    root: &'a str,
    field: Option<&'a str>,
    is_bracketed: bool,
}

/// An error message and its hint, or `None` if there is no error.
type OptionalMessageAndHint = Option<(String, String)>;

impl NameReference<'_> {
    fn find_error(
        &self,
        context: &mut ParseContext,
        node: &Node,
        span: &Span,
        scope: TemplateScope,
    ) -> OptionalMessageAndHint {
        let build_unavailable_error =
            |hint: &str| Some((format!("`{}` is not available here", self.root), hint.to_owned()));
        match self.root {
            "env" => self.check_variable(context, scope),
            "server" => self.check_field(context, SERVER_FIELDS),
            "caller" if !scope.caller => build_unavailable_error(
                "this setting is the same for every caller; move the per-caller expression into the tool",
            ),
            "caller" => self.check_field(context, CALLER_FIELDS),
            "input" | "steps" if !scope.input => build_unavailable_error(
                "this setting is the same for every call; move the per-call expression into the tool",
            ),
            "input" => self.check_input(context, node, span),
            "steps" => self.check_step(context),
            "item" if !scope.item => {
                build_unavailable_error("`item` is the current element in a step that has `each`")
            }
            "previous" if !scope.previous => build_unavailable_error(
                "`previous` is the previous iteration of a step that has `repeat`; an earlier step is `steps.NAME`",
            ),
            "previous" => {
                context.uses_previous = true;
                let (message, _) = self.check_field(context, PREVIOUS_FIELDS)?;
                Some((
                    message,
                    format!(
                        "the previous response body is `previous.result`: write `previous.result.{}`",
                        self.field?
                    ),
                ))
            }
            "result" | "response" if !scope.response => build_unavailable_error(
                "`result` and `response` are defined after an action has run: in that action's `text`, `fail`, `errors` and `until`",
            ),
            "response" => self.check_field(context, RESPONSE_FIELDS),
            "item" | "result" => None,
            "null" | "nil" => Some((
                format!("`{}` is not a valid literal in a template", self.root),
                "write `none`".to_owned(),
            )),
            root if get_environment().globals().any(|(name, _)| name == root) => None,
            root => {
                Some((format!("undefined template variable `{root}`"), self.suggest_root(context)))
            }
        }
    }

    fn suggest_root(&self, context: &mut ParseContext) -> String {
        let root = self.root;
        let namespace = if let Some(input) = context.inputs.get_mut(root) {
            input.is_used = true;
            "input"
        } else if context.variables.contains_key(root) {
            "env"
        } else if context.step_names.contains(root) {
            "steps"
        } else {
            context.mark_all_inputs_used();
            let iter_known_names = || ROOTS.iter().copied().chain(["now", "uuid", "range"]);
            let fallback_hint = format!(
                "expected one of {}; a string literal must be quoted",
                format_name_list(iter_known_names())
            );
            return context.suggest_name(
                root,
                iter_known_names().chain(["none", "true", "false"]),
                fallback_hint,
            );
        };
        format!("did you mean `{namespace}.{root}`?")
    }

    fn check_field(&self, context: &ParseContext, known_names: &[&str]) -> OptionalMessageAndHint {
        let field = self.field.filter(|field| !known_names.contains(field))?;
        let hint =
            context.suggest_or_list_names(field, known_names.iter().copied(), "expected one of");
        Some((format!("`{}` has no field `{field}`", self.root), hint))
    }

    fn check_input(
        &self,
        context: &mut ParseContext,
        node: &Node,
        span: &Span,
    ) -> OptionalMessageAndHint {
        let Some(field) = self.field else {
            context.mark_all_inputs_used();
            return None;
        };
        if let Some(input) = context.inputs.get_mut(field) {
            input.is_used = true;
            return None;
        }
        let remaining_text = node.as_str()?.get(span.end - field.len()..).unwrap_or_default();
        let hyphenated_name = remaining_text
            .split(|character: char| !character.is_alphanumeric() && !"_-.".contains(character))
            .next();
        if let Some((name, input)) =
            hyphenated_name.and_then(|name| Some((name, context.inputs.get_mut(name)?)))
        {
            input.is_used = true;
            return Some((
                format!("`input.{name}` is parsed as an expression, not as an input name"),
                format!("write `input['{name}']`"),
            ));
        }
        // Mark the suggested input as used, to avoid an additional unused-input warning.
        let names =
            context.inputs.keys().map(String::as_str).filter(|_| !context.is_error_limit_reached());
        if let Some(suggestion) = crate::runtime::find_closest_name(field, names).map(str::to_owned)
        {
            context.inputs[&suggestion].is_used = true;
        }
        context.mark_input_used(field, &context.locate_range(node, span.clone()));
        None
    }

    fn check_step(&self, context: &ParseContext) -> OptionalMessageAndHint {
        let field = self.field.filter(|field| !context.step_names.contains(*field))?;
        let hint = if context.step_names.is_empty() {
            "a step can read preceding steps, and a tool's `text` can read all steps".to_owned()
        } else {
            let known_steps = context.step_names.iter().map(String::as_str);
            context.suggest_or_list_names(field, known_steps, "the preceding steps are")
        };
        Some((format!("no step `{field}` precedes this template"), hint))
    }

    fn check_variable(
        &self,
        context: &ParseContext,
        scope: TemplateScope,
    ) -> OptionalMessageAndHint {
        let Some(name) = self.field else {
            let message =
                "`env` cannot be referenced without a literal variable name, because it may contain secrets".to_owned();
            return Some((message, "reference one variable, as `env.NAME`".to_owned()));
        };
        match context.variables.get(name) {
            None => {
                let fallback = format!(
                    "declare the variable under `env`, as `{name}: {{}}`, with `secret: true` for a credential"
                );
                let hint = context.suggest_name(
                    name,
                    context.variables.keys().map(String::as_str),
                    fallback,
                );
                Some((format!("the variable `{name}` is not declared"), hint))
            }
            Some(variable) if variable.secret && !scope.secrets => Some((
                format!(
                    "the secret `{name}` cannot be used here, because it could be exposed to the model"
                ),
                "a secret may be used only in a source, an `http` request or a command's `env`"
                    .to_owned(),
            )),
            // The runtime detects a template's required variables only in dot notation.
            Some(_) if self.is_bracketed => Some((
                "`env` does not support bracket notation".to_owned(),
                format!("write `env.{name}`"),
            )),
            Some(_) => None,
        }
    }
}
