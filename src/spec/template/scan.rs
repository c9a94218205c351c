//! Extracts a template's references from its tokens, because minijinja resolves them only at render
//! time.

use minijinja::machinery::{Instruction, Token, get_compiled_template};

use crate::runtime::template::get_environment;
pub use crate::runtime::template::tokenize_template;
use crate::spec::syntax::Span;

/// The maximum operator count, because minijinja compiles a chain such as `a + b + c` or `elif`
/// recursively, without a depth limit.
const MAX_OPERATORS: usize = 200;

pub enum Reference {
    /// A free variable, and the accessed field if the field name is constant.
    Name {
        root: String,
        field: Option<String>,
        is_bracketed: bool,
        /// Whether the reference is the entire content of a `{{ }}` tag.
        is_rendered: bool,
        span: Span,
    },
    Filter(String, Span),
    Test(String, Span),
    Method(String, Span),
}

pub struct TemplateError {
    pub span: Span,
    pub message: String,
    pub hint: &'static str,
}

pub type Tokens<'a> = [(Token<'a>, Span)];

/// Converts a bare expression to a template.
pub fn wrap_in_braces(expression: &str) -> String {
    format!("{{{{ {} }}}}", expression.trim_end())
}

/// Scans a bare expression, and returns spans relative to `expression`.
pub fn scan_expression(expression: &str) -> Result<Vec<Reference>, TemplateError> {
    let to_offset = |offset: usize| offset.saturating_sub("{{ ".len()).min(expression.len());
    let shift_span = |span: &Span| to_offset(span.start)..to_offset(span.end);
    let mut references = scan_template(&wrap_in_braces(expression))
        .map_err(|error| TemplateError { span: shift_span(&error.span), ..error })?;
    for reference in &mut references {
        let (Reference::Name { span, .. }
        | Reference::Filter(_, span)
        | Reference::Test(_, span)
        | Reference::Method(_, span)) = reference;
        *span = shift_span(span);
    }
    Ok(references)
}

pub fn scan_template(source: &str) -> Result<Vec<Reference>, TemplateError> {
    let tokens = tokenize_template(source);
    check_tokens(&tokens)?;
    let template = get_environment().template_from_str(source).map_err(|error| TemplateError {
        span: error.range().unwrap_or(0..source.len()),
        message: format!("invalid template: {}", error.detail().unwrap_or("bad syntax")),
        hint: "an expression is `{{ input.name }}` and a statement is `{% if ... %}...{% endif %}`; put literal braces in `{% raw %}...{% endraw %}`",
    })?;

    let free_variables = template.undeclared_variables(false);
    let mut applied_filters = std::collections::HashMap::new();
    let instructions = &get_compiled_template(&template).instructions;
    for instruction in (0..).map_while(|index| instructions.get(index)) {
        let (name, create_reference): (_, fn(String, Span) -> Reference) = match instruction {
            Instruction::ApplyFilter(name, ..) => (*name, Reference::Filter),
            Instruction::PerformTest(name, ..) => (*name, Reference::Test),
            Instruction::CallMethod(name, ..) => (*name, Reference::Method),
            _ => continue,
        };
        applied_filters.insert(name, create_reference);
    }

    let mut references = Vec::new();
    for (index, (token, span)) in tokens.iter().enumerate() {
        let Token::Ident(name) = token else { continue };
        let (preceding_tokens, following_tokens) = (&tokens[..index], &tokens[index + 1..]);
        let is_applied = match (preceding_tokens, following_tokens) {
            ([.., (Token::Dot, _)], [(Token::ParenOpen, _), ..]) => true,
            ([.., (Token::Dot, _)], _) | (_, [(Token::Assign, _), ..]) => continue,
            ([.., (Token::Pipe | Token::Ident("is" | "filter"), _)], _) => true,
            ([.., (Token::Ident("is"), _), (Token::Ident("not"), _)], _) => true,
            _ => false,
        };
        if is_applied {
            references.extend(find_named_argument(name, following_tokens));
            references.extend(
                applied_filters
                    .get(name)
                    .map(|create_reference| create_reference((*name).to_owned(), span.clone())),
            );
        } else if free_variables.contains(*name) || *name == "env" {
            // minijinja treats the second `env` in `set env = env` as a local variable.
            references.push(build_name_reference(name, span, preceding_tokens, following_tokens));
        }
    }
    Ok(references)
}

/// Returns the filter or test that a string argument of `filter` names, as in `map('upper')`.
fn find_named_argument(filter: &str, following_tokens: &Tokens<'_>) -> Option<Reference> {
    let [(Token::ParenOpen, _), arguments @ ..] = following_tokens else { return None };
    let (create_reference, arguments): (fn(String, Span) -> Reference, _) =
        match (filter, arguments) {
            ("map", _) => (Reference::Filter, arguments),
            ("select" | "reject", _) => (Reference::Test, arguments),
            ("selectattr" | "rejectattr", [_, (Token::Comma, _), remaining_tokens @ ..]) => {
                (Reference::Test, remaining_tokens)
            }
            _ => return None,
        };
    let [(Token::Str(name), span), (Token::Comma | Token::ParenClose, _), ..] = arguments else {
        return None;
    };
    Some(create_reference((*name).to_owned(), span.clone()))
}

fn build_name_reference(
    root: &str,
    span: &Span,
    preceding_tokens: &Tokens<'_>,
    following_tokens: &Tokens<'_>,
) -> Reference {
    let (field, is_bracketed, end_span) = match following_tokens {
        [(Token::Dot, _), (Token::Ident(_), _), (Token::ParenOpen, _), ..] => (None, false, span),
        [(Token::Dot, _), (Token::Ident(field), end_span), ..] => (Some(*field), false, end_span),
        [(Token::BracketOpen, _), (Token::Str(field), _), (Token::BracketClose, end_span), ..] => {
            (Some(*field), true, end_span)
        }
        _ => (None, false, span),
    };
    Reference::Name {
        root: root.to_owned(),
        field: field.map(str::to_owned),
        is_bracketed,
        is_rendered: matches!(
            (preceding_tokens, following_tokens),
            ([.., (Token::VariableStart, _)], [_, _, (Token::VariableEnd, _), ..])
        ),
        span: span.start..end_span.end,
    }
}

fn check_tokens(tokens: &Tokens<'_>) -> Result<(), TemplateError> {
    let (mut operator_count, mut branch_count, mut opens_block) = (0, 0, false);
    for (token, span) in tokens {
        match token {
            Token::Ident(keyword @ ("include" | "import" | "from" | "extends" | "block"))
                if opens_block =>
            {
                let message = format!(
                    "`{keyword}` is not supported: templates cannot reference other templates"
                );
                return Err(TemplateError {
                    span: span.clone(),
                    message,
                    hint: "share text with a YAML anchor",
                });
            }
            Token::VariableStart | Token::BlockStart => operator_count = 0,
            Token::Ident("elif") => branch_count += 1,
            Token::Ident("and" | "or" | "not" | "if" | "is" | "in") => operator_count += 1,
            Token::Ident(_)
            | Token::Str(_)
            | Token::String(_)
            | Token::Int(_)
            | Token::Float(_) => {}
            Token::Comma
            | Token::Colon
            | Token::ParenClose
            | Token::BracketClose
            | Token::BraceClose => {}
            _ => operator_count += 1,
        }
        if operator_count.max(branch_count) > MAX_OPERATORS {
            let message = format!(
                "template exceeds the limit of {MAX_OPERATORS} operators per tag or {MAX_OPERATORS} `elif` branches"
            );
            return Err(TemplateError {
                span: span.clone(),
                message,
                hint: "split the expression with `{% set name = ... %}`",
            });
        }
        opens_block = matches!(token, Token::BlockStart);
    }
    Ok(())
}
