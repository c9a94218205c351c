//! Validates literal patterns, durations and date formats at load time instead of at call time.

use minijinja::Value;
use minijinja::machinery::Token;

use super::scan;
use crate::runtime::Matcher;
use crate::runtime::pattern::RegexCache;
use crate::runtime::template::get_environment;
use crate::spec::{Node, ParseContext};

/// Validates the literal arguments in `source`, which is the template in `node`, including its
/// braces.
pub fn check_literal_arguments(context: &mut ParseContext, node: &Node, source: &str) {
    for tokens in scan::tokenize_template(source).windows(4) {
        let [(Token::Ident(name), _), (Token::ParenOpen, _), (literal, span), (next_token, _)] =
            tokens
        else {
            continue;
        };
        let argument = match (literal, next_token) {
            (Token::Str(text), Token::Comma | Token::ParenClose) => *text,
            (Token::String(text), Token::Comma | Token::ParenClose) => text,
            _ => continue,
        };
        if let Some(reason) = find_argument_error(name, argument) {
            let span = context.locate_substring(node, &source[span.clone()]);
            context.report_error(&span, format!("the argument of `{name}` is invalid"), reason);
        }
    }
}

fn find_argument_error(filter: &str, argument: &str) -> Option<String> {
    match filter {
        "regex_search" | "regex_replace" | "matching" => {
            Some(RegexCache::new().find_group(argument, "", "0").err()?.message)
        }
        "date_add" | "date_format" => {
            let arguments = [Value::from("2000-01-01T00:00:00Z"), Value::from(argument)];
            let error = get_environment().empty_state().apply_filter(filter, &arguments).err()?;
            error.detail().map(str::to_owned)
        }
        _ => None,
    }
}
