//! Templates: minijinja text, compiled on first use and rendered once.

mod arithmetic;
mod binding;
mod container;
mod context;
mod dates;
mod dialect;
mod document;
mod filters;
mod generated;
mod instrument;
mod json;
mod ordering;
mod program;
mod scope;
mod serialize;
mod text_filters;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use minijinja::{Error, ErrorKind};

pub use binding::Binding;
use context::RenderContext;
pub use dialect::{encode_component, encode_pair, get_environment};
pub use generated::GeneratedValues;
pub use instrument::tokenize_template;
pub use json::JsonTemplate;
use program::{CompiledTemplate, EvaluationMode};
pub use scope::{FilterBackends, Scope};

use crate::runtime::manifest::TemplateText;
use crate::runtime::{CallError, CowStr, Json, ServerState, to_plain_text};

/// The variables that contain response data. A missing field of these variables is an error, not an
/// absent optional value.
const RESPONSE_VARIABLES: [&str; 4] = ["result", "steps", "item", "response"];

#[derive(Clone, Debug, Default)]
pub struct Template {
    pub source: CowStr,
    parsed_template: OnceLock<Arc<Result<ParsedTemplate, Error>>>,
}

#[derive(Debug)]
struct ParsedTemplate {
    /// The variable paths that the template references, such as `input.id`.
    names: Vec<String>,
    /// The compiled programs, indexed by [`EvaluationMode`].
    programs: [OnceLock<Box<Result<CompiledTemplate, Error>>>; 3],
}

impl Template {
    pub fn new(source: impl Into<CowStr>) -> Self {
        Self { source: source.into(), parsed_template: OnceLock::new() }
    }

    pub fn from_pairs(pairs: &[(CowStr, TemplateText)]) -> Vec<(CowStr, Self)> {
        pairs.iter().map(|(name, source)| (name.clone(), source.into())).collect()
    }

    /// Creates a template that prints `text` unchanged, including any delimiters.
    pub fn from_literal(text: &str) -> Self {
        let template = Self::new(text.to_owned());
        if template.is_literal() { template } else { Self::new(text.replace('{', "{{ '{' }}")) }
    }

    pub fn is_literal(&self) -> bool {
        let bytes = self.source.as_bytes();
        !memchr::memchr_iter(b'{', bytes)
            .any(|index| matches!(bytes.get(index + 1), Some(b'{' | b'%' | b'#')))
    }

    /// Returns the variable paths that the template references, such as `input.id`, or its syntax
    /// error.
    pub fn list_referenced_names(&self) -> Result<&[String], &minijinja::Error> {
        if self.is_literal() {
            return Ok(&[]);
        }
        self.get_parsed_template().map(|parsed_template| parsed_template.names.as_slice())
    }

    /// Whether the template references the variable `root`, such as `result`, or any of its fields.
    pub fn reads_variable(&self, root: &str) -> bool {
        self.list_referenced_names()
            .is_ok_and(|names| names.iter().any(|name| name.split('.').next() == Some(root)))
    }

    pub fn render_text(&self, scope: &Scope) -> Result<String, CallError> {
        if self.is_literal() {
            return Ok(self.source.to_string());
        }
        self.prepare_program(scope, EvaluationMode::Value)?.render_text(scope)
    }

    /// Renders a source's setting. If rendering fails because a variable is unset, the error names
    /// the variable.
    pub fn render_setting(&self, state: &ServerState) -> Result<String, CallError> {
        let scope = state.scope.with_secrets();
        self.render_text(&scope)
            .map_err(|error| self.require_variables(&scope).err().unwrap_or(error))
    }

    /// Renders with each printed value percent-encoded as one path segment.
    pub fn render_url_path(&self, scope: &Scope) -> Result<String, CallError> {
        if self.is_literal() {
            return Ok(self.source.to_string());
        }
        self.prepare_program(scope, EvaluationMode::UrlPath)?.render_text(scope)
    }

    /// Evaluates the template. A single `{{ expression }}` preserves its JSON type, and yields
    /// `None` for an absent optional value.
    pub fn evaluate_json(&self, scope: &Scope) -> Result<Option<Json>, CallError> {
        if self.is_literal() {
            return Ok(Some(self.source.as_ref().into()));
        }
        if let Some(json) =
            self.prepare_program(scope, EvaluationMode::Value)?.evaluate_json(scope)?
        {
            return Ok(Some(json));
        }
        // Omitting a missing value could widen a request, such as a DELETE without its filter.
        // Rendering the value fails, unless it results from an inline `if` without `else`.
        if self.may_be_absent(scope) { Ok(None) } else { self.render_text(scope).map(|_| None) }
    }

    fn may_be_absent(&self, scope: &Scope) -> bool {
        if self.reads_variable("caller") {
            return false;
        }
        let is_unset = |name: &String| match name.split('.').take(2).collect::<Vec<_>>()[..] {
            ["input", input] => {
                scope.get_input().is_none_or(|arguments| arguments.get(input).is_none())
            }
            ["env", variable] => scope.env().get(variable).is_none(),
            _ => false,
        };
        let is_input_path = self
            .as_single_expression()
            .is_some_and(|text| text.trim().starts_with("input") && !text.contains(['|', '(']));
        (self.reads_variable("previous") && scope.get("previous").is_none())
            || self.list_referenced_names().unwrap_or_default().iter().any(is_unset)
            || (is_input_path && !RESPONSE_VARIABLES.iter().any(|root| self.reads_variable(root)))
    }

    /// Like [`Self::evaluate_json`], but returns text. Null counts as absent.
    pub fn render_optional(&self, scope: &Scope) -> Result<Option<String>, CallError> {
        Ok(self
            .evaluate_json(scope)?
            .filter(|json| !json.is_null())
            .map(|json| to_plain_text(&json).into_owned()))
    }

    /// Evaluates the template as a boolean. An undefined value is false. Reading a field of an
    /// array or a scalar is an error.
    pub fn evaluate_condition(&self, scope: &Scope) -> Result<bool, CallError> {
        self.prepare_program(scope, EvaluationMode::Condition)?.evaluate_condition(scope)
    }

    /// Returns the expression if the template consists of exactly one `{{ expression }}`.
    pub fn as_single_expression(&self) -> Option<&str> {
        // A YAML block scalar adds a trailing newline.
        let expression = self.source.trim_end_matches('\n').strip_circumfix("{{", "}}")?;
        Some(expression)
            .filter(|expression| !expression.contains("{{") && !expression.starts_with(['-', '+']))
    }

    fn get_parsed_template(&self) -> Result<&ParsedTemplate, &Error> {
        let parse_source = || {
            let template = get_environment().template_from_str(&self.source)?;
            let mut names: Vec<_> = template.undeclared_variables(true).into_iter().collect();
            names.sort();
            Ok(ParsedTemplate { names, programs: Default::default() })
        };
        (**self.parsed_template.get_or_init(|| Arc::new(parse_source()))).as_ref()
    }

    /// Fails unless every environment variable that the template references is set, including
    /// optional variables.
    pub fn require_variables(&self, scope: &Scope) -> Result<(), CallError> {
        self.iter_env_variables()
            .try_for_each(|variable| scope.env().require_value(variable).map(drop))
    }

    /// Returns the environment variables that the template references.
    pub fn iter_env_variables(&self) -> impl Iterator<Item = &str> {
        self.list_referenced_names()
            .unwrap_or_default()
            .iter()
            .filter_map(|name| name.strip_prefix("env.")?.split('.').next())
    }

    /// Checks that the required environment variables are set, and compiles the template for
    /// `mode`.
    fn prepare_program(
        &self,
        scope: &Scope,
        mode: EvaluationMode,
    ) -> Result<&CompiledTemplate, CallError> {
        for variable in
            self.iter_env_variables().filter(|variable| !scope.env().is_optional(variable))
        {
            scope.env().require_value(variable)?;
        }
        for name in self.list_referenced_names().unwrap_or_default() {
            let root_length = name.find('.').unwrap_or(name.len());
            if let Some(binding) = scope.get(&name[..root_length]) {
                binding.check_field_access(name, root_length, &self.source)?;
            } else if &name[..root_length] == "caller" {
                return Err(CallError::refused(format!(
                    "`{name}` requires an authenticated caller, and this request is \
                     unauthenticated. Callers are identified over HTTP by `serve.auth.oauth` or \
                     `serve.auth.tokens`, and by `mcpgen call --caller`."
                )));
            }
        }
        let compile_program = || Box::new(CompiledTemplate::compile(self, mode));
        self.get_parsed_template()
            .and_then(|parsed_template| {
                (**parsed_template.programs[mode as usize].get_or_init(compile_program)).as_ref()
            })
            .map_err(|error| {
                CallError::setup(format!("`{}` is not a valid template: {error}", self.source))
            })
    }
}

fn create_error(reason: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

impl From<&'static str> for Template {
    fn from(source: &'static str) -> Self {
        Self::new(source)
    }
}

impl From<String> for Template {
    fn from(source: String) -> Self {
        Self::new(source)
    }
}

impl From<&TemplateText> for Template {
    fn from(source: &TemplateText) -> Self {
        Self::new(source.clone())
    }
}

impl From<Template> for TemplateText {
    fn from(template: Template) -> Self {
        template.source
    }
}
