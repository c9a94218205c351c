//! Checks that each value interpolated into a request is encoded exactly once.

use minijinja::machinery::Token;

use super::scan::{self, Reference, Tokens};
use crate::spec::{Node, ParseContext};

/// Reports `urlencode` in `path`, `query` or `form`, which encode their values automatically.
pub fn check_not_encoded(context: &mut ParseContext, key: &str, node: &Node) {
    node.children().for_each(|child| check_not_encoded(context, key, child));
    let Some(text) = node.as_str().filter(|text| text.contains("urlencode")) else { return };
    // A value that is a URL may need `urlencode` in its own query string.
    if key != "path" && text.split('{').next().is_some_and(|prefix| prefix.contains('?')) {
        return;
    }
    for reference in scan::scan_template(text).unwrap_or_default() {
        if let Reference::Filter(name, span) = reference
            && name == "urlencode"
        {
            let message = format!(
                "values in `{key}` are already URL-encoded, so `urlencode` would encode them twice"
            );
            context.report_error(
                &context.locate_range(node, span),
                message,
                "remove `| urlencode`",
            );
        }
    }
}

/// Reports values interpolated into a raw `body` without the escaping for `content_type`.
pub fn check_body(context: &mut ParseContext, node: &Node, content_type: &str) {
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    let (format, filters, hint): (_, &[&str], _) = if media_type.contains("json") {
        let hint = "write the body as YAML under `json:`, or apply `| tojson` with no quotes around the expression";
        ("JSON", &["tojson"], hint)
    } else if media_type.ends_with("xml") {
        ("XML", &["escape", "e"], "apply `| escape` to the value")
    } else if media_type.ends_with("x-www-form-urlencoded") {
        let hint = "write the fields under `form:`, or apply `| urlencode` to the value";
        ("form", &["urlencode"], hint)
    } else {
        return;
    };
    let Some(text) = node.as_str().filter(|_| super::is_string_template(node)) else { return };
    let tokens = scan::tokenize_template(text);
    let (mut is_in_quotes, mut is_escaped, mut start) = (false, false, 0);
    for (index, (token, span)) in tokens.iter().enumerate() {
        match token {
            Token::TemplateData(literal_text) if format == "JSON" => {
                for character in literal_text.chars() {
                    is_in_quotes ^= character == '"' && !is_escaped;
                    is_escaped = character == '\\' && !is_escaped;
                }
            }
            Token::VariableStart => start = index,
            Token::VariableEnd => {
                let expression = &tokens[start + 1..index];
                let filter = find_last_filter(expression);
                let is_encoded =
                    !is_in_quotes && filter.is_some_and(|name| filters.contains(&name));
                let is_number = matches!(filter, Some("int" | "float" | "length"));
                if !is_encoded && !is_number && !is_safe_unescaped(context, expression) {
                    let span = context.locate_range(node, tokens[start].1.start..span.end);
                    let message = format!(
                        "unescaped value in `body` could inject syntax into the {format} body"
                    );
                    context.report_error(&span, message, hint);
                }
            }
            _ => {}
        }
    }
}

/// Returns the last filter applied to the whole expression. In `a ~ b | f`, `f` applies only to
/// `b`.
fn find_last_filter<'a>(expression: &Tokens<'a>) -> Option<&'a str> {
    let (mut depth, mut filter) = (0, None);
    for (index, (token, _)) in expression.iter().enumerate() {
        let previous_token = index.checked_sub(1).map(|index| &expression[index].0);
        match (previous_token, token) {
            (_, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen) => depth += 1,
            (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => depth -= 1,
            _ if depth > 0 => {}
            (Some(Token::Pipe), Token::Ident(name)) => filter = Some(*name),
            (None | Some(Token::Dot), _) | (_, Token::Dot | Token::Pipe) => {}
            _ => return None,
        }
    }
    filter
}

/// Returns whether the expression renders a number, a boolean, a timestamp or a literal.
fn is_safe_unescaped(context: &ParseContext, expression: &Tokens<'_>) -> bool {
    let tokens: Vec<_> = expression.iter().map(|(token, _)| token).collect();
    let is_literal = |token: &Token<'_>| {
        matches!(token, Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_))
    };
    match tokens[..] {
        [Token::Ident("input"), Token::Dot, Token::Ident(name)] => {
            context.inputs.get(*name).is_none_or(|input| {
                matches!(input.schema["type"].as_str(), Some("integer" | "number" | "boolean"))
            })
        }
        [Token::Ident("env"), Token::Dot, Token::Ident(name)] => {
            context.variables.get(*name).is_none_or(|variable| variable.typed)
        }
        [Token::Ident("loop"), Token::Dot, Token::Ident("index" | "index0" | "length")]
        | [Token::Ident("now" | "uuid"), Token::ParenOpen, Token::ParenClose] => true,
        [single_token] => is_literal(single_token),
        [first_token, Token::Ident("if"), ref remaining_tokens @ ..] if is_literal(first_token) => {
            let else_index =
                remaining_tokens.iter().position(|token| matches!(token, Token::Ident("else")));
            else_index.is_none_or(
                |index| matches!(remaining_tokens[index + 1..], [last] if is_literal(last)),
            )
        }
        _ => false,
    }
}
