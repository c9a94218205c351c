//! Makes `a ~ b` format its operands like `{{ a }}`. minijinja would write `True`, `None` and
//! `19.9`, and has no operator hook, so the `string` filter is applied to each operand.

use minijinja::machinery::Token;

use super::scan;
use crate::runtime::Json;
use crate::spec::syntax::Span;

/// Applies [`stringify_operands`] to each string in `json`.
pub fn stringify_json_operands(json: &mut Json) {
    match json {
        Json::String(text) => *text = stringify_operands(text),
        Json::Array(items) => items.iter_mut().for_each(stringify_json_operands),
        Json::Object(fields) => fields.values_mut().for_each(stringify_json_operands),
        _ => {}
    }
}

pub fn stringify_operands(source: &str) -> String {
    let tokens = if source.contains('~') { scan::tokenize_template(source) } else { Vec::new() };
    let mut end_offsets = std::collections::BTreeSet::new();
    for index in (0..tokens.len()).filter(|index| matches!(tokens[*index].0, Token::Tilde)) {
        let (preceding_tokens, following_tokens) = (&tokens[..index], &tokens[index + 1..]);
        let left_operand = count_operand_tokens(preceding_tokens.iter().rev(), -1)
            .map(|length| &preceding_tokens[index - length..]);
        let right_operand = count_operand_tokens(following_tokens.iter(), 1)
            .map(|length| &following_tokens[..length]);
        for operand in [left_operand, right_operand].into_iter().flatten() {
            match operand {
                [] | [(Token::Str(_) | Token::String(_), _)] => {}
                [.., (Token::Pipe, _), (Token::Ident("string"), _)] => {}
                [.., (_, last_span)] => drop(end_offsets.insert(last_span.end)),
            }
        }
    }
    let mut rewritten_source = source.to_owned();
    end_offsets.into_iter().rev().for_each(|end| rewritten_source.insert_str(end, " | string"));
    rewritten_source
}

/// Counts the tokens of the operand adjacent to a `~`, including its fields, calls and filters.
/// `depth_increment` is the depth change of an opening bracket in the scan direction. Returns
/// `None` for arithmetic and tests, where a filter would apply only to the last subexpression.
fn count_operand_tokens<'a>(
    tokens: impl Iterator<Item = &'a (Token<'a>, Span)>,
    depth_increment: isize,
) -> Option<usize> {
    let mut depth = 0;
    for (length, (token, _)) in tokens.enumerate() {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += depth_increment,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= depth_increment,
            _ if depth > 0 => {}
            Token::Mul | Token::Div | Token::FloorDiv | Token::Mod | Token::Pow | Token::Minus => {
                return None;
            }
            Token::Ident("is") => return None,
            Token::Ident("and" | "or" | "not" | "in" | "if" | "elif" | "else" | "recursive") => {
                return Some(length);
            }
            Token::Ident(_) | Token::Dot | Token::Pipe => {}
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => {}
            _ => return Some(length),
        }
        if depth < 0 {
            return Some(length);
        }
    }
    None
}
