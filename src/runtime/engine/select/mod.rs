//! Implements `select`, which transforms a result with JMESPath.
//!
//! The `jmespath` crate only parses. Its interpreter needs a tree of the whole input, rounds
//! numbers to floats and sorts keys, so expressions are evaluated here, directly on JSON text.

mod builder;
mod compare;
mod evaluator;
mod functions;
mod parse;

use std::borrow::Cow;
use std::sync::OnceLock;

use jmespath::ast::Ast;

use super::json::text::JsonType;
use crate::runtime::{CallError, CowStr, OutputValue};
use evaluator::Evaluator;
use parse::ParsedExpression;

/// JSON text: a slice of the input, or a value that the expression built. The error is a message.
type EvaluationResult<'a> = Result<Cow<'a, str>, String>;

#[derive(Clone, Debug)]
pub struct SelectExpression {
    pub expression: CowStr,
    parsed_expression: OnceLock<Result<Box<ParsedExpression>, (usize, String)>>,
}

impl SelectExpression {
    pub fn new(expression: impl Into<CowStr>) -> Self {
        Self { expression: expression.into(), parsed_expression: OnceLock::new() }
    }

    pub fn list_functions() -> impl Iterator<Item = &'static str> + Clone {
        functions::SIGNATURES.iter().map(|signature| signature.name)
    }

    /// Returns the undefined functions that the expression calls, or the offset and reason of a
    /// syntax error.
    pub fn list_unknown_functions(&self) -> Result<&[String], &(usize, String)> {
        self.get_parsed_expression().map(|parsed_expression| &*parsed_expression.unknown_functions)
    }

    /// Returns the syntax tree, or the offset and reason of a syntax error.
    pub fn get_ast(&self) -> Result<&Ast, &(usize, String)> {
        self.get_parsed_expression().map(|parsed_expression| &parsed_expression.ast)
    }

    fn get_parsed_expression(&self) -> Result<&ParsedExpression, &(usize, String)> {
        self.parsed_expression
            .get_or_init(|| ParsedExpression::parse(&self.expression).map(Box::new))
            .as_deref()
    }

    /// Applies the expression to `input_value`. Returns an array or object as JSON text, and any
    /// other value as parsed JSON.
    pub fn apply_expression(&self, input_value: &OutputValue) -> Result<OutputValue, CallError> {
        let create_error = |reason: String| {
            CallError::setup(format!("`select: {}` failed: {reason}.", self.expression))
        };
        let parsed_expression =
            self.get_parsed_expression().map_err(|(_, reason)| create_error(reason.clone()))?;
        let input: Cow<'_, str> = input_value
            .as_json_text()
            .map_or_else(|| input_value.to_json(None).to_string().into(), Cow::from);
        let evaluator = Evaluator::new(&parsed_expression.literals, input.len());
        let output = evaluator
            .evaluate_ast_on_json(&parsed_expression.ast, input.trim_ascii())
            .map_err(create_error)?;
        match JsonType::from_json_text(&output) {
            JsonType::Array | JsonType::Object => {
                Ok(OutputValue::JsonText(output.into_owned().into()))
            }
            _ => serde_json::from_str(&output)
                .map(OutputValue::Json)
                .map_err(|error| create_error(error.to_string())),
        }
    }
}
