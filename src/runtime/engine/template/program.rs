//! A template compiled for one `EvaluationMode`, and the conversion of its runtime errors.

use std::ops::Range;
use std::sync::Arc;

use minijinja::machinery::Token;
use minijinja::{Environment, Error, ErrorKind, Expression, Value};

use super::dialect::{self, BoundedOutput, MAX_OUTPUT_BYTES, MAX_STEPS};
use super::instrument::{SourceInsertions, tokenize_template};
use super::serialize::JsonView;
use super::{RenderContext, Scope, Template};
use crate::runtime::{CallError, CowStr, Json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EvaluationMode {
    Value,
    UrlPath,
    Condition,
}

#[derive(Debug)]
pub struct CompiledTemplate {
    source: CowStr,
    insertions: SourceInsertions,
    /// The environment that contains the instrumented template, with `""` as its name.
    environment: Environment<'static>,
    /// The compiled expression, if the template is exactly one `{{ expression }}`.
    expression: Option<Expression<'static, 'static>>,
}

impl CompiledTemplate {
    pub fn compile(template: &Template, mode: EvaluationMode) -> Result<Self, Error> {
        let insertions = SourceInsertions::new(&template.source, mode == EvaluationMode::Condition);
        let instrumented_template = Template::new(insertions.apply_to_source(&template.source));
        // In the first iteration of `repeat`, every field of `previous` is undefined.
        let expression_environment = if template.reads_variable("previous") {
            dialect::get_chainable_environment()
        } else {
            dialect::get_environment()
        };
        // The padding replaces `{{`, so that offsets match the template's. Source that is not a
        // single expression, such as `{{ a }} and }}`, is rendered as a string.
        let expression = instrumented_template.as_single_expression().and_then(|source| {
            expression_environment.compile_expression_owned(format!("  {source}")).ok()
        });
        let mut environment = dialect::get_environment().clone();
        environment.add_template_owned("", instrumented_template.source)?;
        if mode == EvaluationMode::UrlPath {
            environment.set_formatter(dialect::write_path_segment);
        }
        let source = template.source.clone();
        Ok(Self { source, insertions, environment, expression })
    }

    pub fn render_text(&self, scope: &Scope) -> Result<String, CallError> {
        self.run_in_scope(scope, |context| {
            let mut output = BoundedOutput::default();
            self.environment
                .get_template("")?
                .render_captured_to(context.to_value(), &mut output)?;
            Ok(output.into_string())
        })
    }

    /// Evaluates the expression. Returns `None` if its value is undefined.
    pub fn evaluate_json(&self, scope: &Scope) -> Result<Option<Json>, CallError> {
        let Some(expression) = &self.expression else {
            return self.render_text(scope).map(|text| Some(text.into()));
        };
        self.run_in_scope(scope, |context| {
            let value = expression.eval(context.to_value())?;
            (!value.is_undefined())
                .then(|| JsonView::new(&value, Some(context)).to_json())
                .transpose()
        })
    }

    pub fn evaluate_condition(&self, scope: &Scope) -> Result<bool, CallError> {
        let Some(expression) = &self.expression else {
            let text = self.render_text(scope)?;
            return Ok(!matches!(text.trim(), "" | "false" | "null" | "0" | "0.0" | "[]" | "{}"));
        };
        self.run_in_scope(scope, |context| {
            expression.eval(context.to_value()).map(|value| Value::is_true(&value))
        })
    }

    fn run_in_scope<T>(
        &self,
        scope: &Scope,
        callback: impl FnOnce(&Arc<RenderContext>) -> Result<T, Error>,
    ) -> Result<T, CallError> {
        let context = RenderContext::new(scope);
        let result = callback(&context);
        if let Some((error, range)) = context.operator_error.get() {
            return Err(self.convert_error(error, range.clone()));
        }
        result.map_err(|error| self.convert_error(&error, self.locate_error(&error)))
    }

    /// Returns the range of the expression that caused `error`, or of the whole template.
    fn locate_error(&self, error: &Error) -> Range<usize> {
        let range = error.range().and_then(|range| {
            let [start_offset, end_offset] =
                [range.start, range.end].map(|offset| self.insertions.to_original_offset(offset));
            let range = trim_trailing_operand(self.source.get(..start_offset)?).len()..end_offset;
            (!self.source.get(range.clone())?.trim().is_empty()).then_some(range)
        });
        range.unwrap_or(0..self.source.len())
    }

    fn convert_error(&self, error: &Error, range: Range<usize>) -> CallError {
        let reason = match (error.kind(), error.detail()) {
            (ErrorKind::UndefinedError, _) => "has no value".to_owned(),
            (ErrorKind::OutOfFuel, _) => format!("exceeds the limit of {MAX_STEPS} template steps"),
            (ErrorKind::WriteFailure, _) => {
                format!("exceeds the output limit of {} MB", MAX_OUTPUT_BYTES / 1_000_000)
            }
            (_, Some(detail)) => format!("cannot be evaluated: {detail}"),
            (kind, None) => format!("cannot be evaluated: {kind}"),
        };
        let message = format!("`{}` {reason}.", self.source[range.clone()].trim());
        if self.reads_input(&range) { CallError::input(message) } else { CallError::setup(message) }
    }

    /// Whether the source in `range` refers to the variable `input`, not to a field of that name.
    fn reads_input(&self, range: &Range<usize>) -> bool {
        tokenize_template(&self.source).windows(2).any(|pair| match pair {
            [(Token::Dot, _), _] => false,
            [_, (Token::Ident("input"), span)] => range.contains(&span.start),
            _ => false,
        })
    }
}

/// minijinja's error range covers only the last field or filter of `result.a.b | join`. Given the
/// `source` before that range, returns the source before the whole expression.
fn trim_trailing_operand(source: &str) -> &str {
    let prefix = source.trim_end_matches(|character: char| {
        character.is_alphanumeric() || "_.".contains(character)
    });
    prefix
        .trim_end()
        .strip_suffix('|')
        .map_or(prefix, |operand| trim_trailing_operand(operand.trim_end()))
}
