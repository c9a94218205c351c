//! Parses an expression, and runs the checks that do not depend on the input.

use std::collections::BTreeMap;

use jmespath::Variable;
use jmespath::ast::Ast;

use super::super::json::{compact_json, text::encode_string};
use super::functions::find_signature;
use crate::runtime::Json;

/// The maximum expression length. Parsing and evaluation are recursive, so a longer expression
/// could overflow the stack.
const MAX_EXPRESSION_LENGTH: usize = 4096;
const MAX_EXPRESSION_DEPTH: usize = 128;

#[derive(Clone, Debug)]
pub struct ParsedExpression {
    pub ast: Ast,
    /// The JSON text of each literal, keyed by offset, because the syntax tree's literals have
    /// sorted keys.
    pub literals: BTreeMap<usize, String>,
    pub unknown_functions: Vec<String>,
}

impl ParsedExpression {
    /// Parses `source`. The error contains an offset in `source` and a reason.
    pub fn parse(source: &str) -> Result<Self, (usize, String)> {
        let operator_counts = source
            .split(',')
            .map(|segment| segment.matches(['.', '!', '|', '&', '<', '>', '=']).count());
        let depth = source.matches(['(', '[', '{']).count() + operator_counts.max().unwrap_or(0);
        if source.len() > MAX_EXPRESSION_LENGTH || depth > MAX_EXPRESSION_DEPTH {
            let limits =
                format!("{MAX_EXPRESSION_LENGTH} bytes or {MAX_EXPRESSION_DEPTH} operators");
            return Err((0, format!("the expression exceeds the limit of {limits}")));
        }
        let mut ast =
            jmespath::parse(source).map_err(|error| (error.offset, error.reason.to_string()))?;
        let (mut literals, mut unknown_functions) = (BTreeMap::new(), Vec::new());
        let mut pending_nodes = vec![&mut ast];
        while let Some(node) = pending_nodes.pop() {
            match node {
                Ast::Literal { offset, value } => {
                    let text = match value.as_string() {
                        Some(string) => encode_string(string),
                        None => extract_literal(&source[*offset + 1..]),
                    };
                    let json = text.parse().map_err(|error| (*offset, format!("{error}")))?;
                    *value = to_variable(json).into();
                    literals.insert(*offset, text);
                }
                Ast::Function { offset, name, args } => {
                    match find_signature(name) {
                        Some(signature) => {
                            signature.check_call(args).map_err(|reason| (*offset, reason))?;
                        }
                        None => unknown_functions.push(name.clone()),
                    }
                    pending_nodes.extend(args.iter_mut().rev());
                }
                Ast::Slice { offset, step: 0, .. } => {
                    return Err((*offset, "the step of a slice must not be 0".to_owned()));
                }
                Ast::Condition { predicate: lhs, then: rhs, .. }
                | Ast::Comparison { lhs, rhs, .. }
                | Ast::Projection { lhs, rhs, .. }
                | Ast::And { lhs, rhs, .. }
                | Ast::Or { lhs, rhs, .. }
                | Ast::Subexpr { lhs, rhs, .. } => pending_nodes.extend([&mut **rhs, &mut **lhs]),
                Ast::Expref { ast: node, .. }
                | Ast::Flatten { node, .. }
                | Ast::Not { node, .. }
                | Ast::ObjectValues { node, .. } => pending_nodes.push(node),
                Ast::MultiList { elements, .. } => pending_nodes.extend(elements.iter_mut().rev()),
                Ast::MultiHash { elements, .. } => {
                    // A duplicate key keeps its first position and its last value.
                    for pair in std::mem::take(elements) {
                        match elements
                            .iter_mut()
                            .find(|existing_pair| existing_pair.key == pair.key)
                        {
                            Some(existing_pair) => *existing_pair = pair,
                            None => elements.push(pair),
                        }
                    }
                    pending_nodes.extend(elements.iter_mut().rev().map(|pair| &mut pair.value));
                }
                Ast::Identity { .. }
                | Ast::Field { .. }
                | Ast::Index { .. }
                | Ast::Slice { .. } => {}
            }
        }
        Ok(Self { ast, literals, unknown_functions })
    }
}

/// Returns the JSON before the first unescaped backtick of `source`.
fn extract_literal(source: &str) -> String {
    let mut is_escaped = false;
    let mut segments = source.split(|character| {
        let is_closing_backtick = character == '`' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_closing_backtick
    });
    compact_json(segments.next().unwrap_or(source).replace("\\`", "`"))
}

/// Converts `json` explicitly, because `Variable`'s deserializer reads an arbitrary-precision
/// number as an object.
fn to_variable(json: Json) -> Variable {
    match json {
        Json::Null => Variable::Null,
        Json::Bool(boolean) => Variable::Bool(boolean),
        Json::Number(number) => Variable::Number(number),
        Json::String(string) => Variable::String(string),
        Json::Array(elements) => Variable::Array(
            elements.into_iter().map(|element| to_variable(element).into()).collect(),
        ),
        Json::Object(members) => Variable::Object(
            members.into_iter().map(|(key, value)| (key, to_variable(value).into())).collect(),
        ),
    }
}
