//! Proves that one `allow` condition implies another, from their top-level `and`, `or` and `in`.

use std::fmt;

use minijinja::machinery::Token;

use super::format_code_span;
use crate::runtime::manifest::TemplateText;
use crate::runtime::template::{Template, tokenize_template};

/// A conjunction of clauses. An empty conjunction is true even for an unauthenticated caller.
pub struct Condition {
    sources: Vec<String>,
    clauses: Vec<Clause>,
}

/// A disjunction of terms.
type Clause = Vec<Term>;

/// `subject == literal`, or an opaque expression if there is no literal. Both are normalized
/// tokens.
#[derive(PartialEq)]
struct Term {
    subject: Vec<String>,
    literal: Option<String>,
}

impl Condition {
    pub fn new<'a>(templates: impl Iterator<Item = &'a TemplateText>) -> Self {
        let (mut sources, mut clauses) = (Vec::new(), Vec::new());
        for text in templates {
            let template = Template::from(text);
            let source = template.as_single_expression().unwrap_or(text).trim().to_owned();
            if sources.contains(&source) {
                continue;
            }
            let tokens =
                Vec::from_iter(tokenize_template(text).into_iter().map(|(token, _)| token));
            match (&tokens[..], template.as_single_expression()) {
                ([_, expression @ .., _], Some(_)) => clauses.extend(parse_clauses(expression)),
                _ => clauses.push(vec![Term { subject: vec![source.clone()], literal: None }]),
            }
            sources.push(source);
        }
        Self { sources, clauses }
    }

    /// Returns whether `other` is provably true for every caller that satisfies `self`.
    pub fn implies(&self, other: &Self) -> bool {
        let is_implied = |conclusion: &Clause| {
            // A term that reads a missing claim makes its whole clause false, so the order of terms
            // is significant.
            let has_one_subject =
                conclusion.iter().all(|term| term.subject == conclusion[0].subject);
            self.clauses.iter().any(|premise| {
                conclusion.starts_with(premise)
                    || (has_one_subject && premise.iter().all(|term| conclusion.contains(term)))
            })
        };
        other.clauses.iter().all(is_implied)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code_spans = Vec::from_iter(self.sources.iter().map(format_code_span));
        formatter.write_str(&if code_spans.is_empty() {
            "none".to_owned()
        } else {
            code_spans.join(" and ")
        })
    }
}

fn parse_clauses(tokens: &[Token<'_>]) -> Vec<Clause> {
    if split_at_keyword(tokens, "if").len() > 1 {
        return vec![vec![create_term(tokens, None)]];
    }
    let disjuncts = split_at_keyword(tokens, "or");
    if disjuncts.len() > 1 {
        return vec![disjuncts.into_iter().flat_map(parse_terms).collect()];
    }
    split_at_keyword(tokens, "and").into_iter().map(parse_terms).collect()
}

/// Expands `path in [a, b]` to one term for each literal.
fn parse_terms(tokens: &[Token<'_>]) -> Vec<Term> {
    let is_literal = |token: &Token<'_>| matches!(token, Token::Str(_) | Token::Int(_));
    let is_path_segment = |pair: &[Token<'_>]| matches!(pair, [Token::Dot, Token::Ident(_)]);
    let field_count = tokens
        .get(1..)
        .unwrap_or_default()
        .chunks(2)
        .take_while(|pair| is_path_segment(pair))
        .count();
    let (path, remaining_tokens) = tokens.split_at(tokens.len().min(1 + 2 * field_count));
    match remaining_tokens {
        [Token::Eq, literal] if is_literal(literal) => vec![create_term(path, Some(literal))],
        [Token::Ident("in"), Token::BracketOpen, items @ .., Token::BracketClose]
            if !items.is_empty()
                && items.chunks(2).all(|pair| {
                    is_literal(&pair[0]) && matches!(pair[1..], [] | [Token::Comma])
                }) =>
        {
            items.iter().step_by(2).map(|literal| create_term(path, Some(literal))).collect()
        }
        _ => vec![create_term(tokens, None)],
    }
}

fn create_term(subject: &[Token<'_>], literal: Option<&Token<'_>>) -> Term {
    let normalize_token = |token: &Token<'_>| format!("{token:?}");
    Term {
        subject: subject.iter().map(normalize_token).collect(),
        literal: literal.map(normalize_token),
    }
}

/// Splits at each `keyword` that is outside brackets and is not a field name.
fn split_at_keyword<'a, 's>(tokens: &'a [Token<'s>], keyword: &str) -> Vec<&'a [Token<'s>]> {
    let (mut depth, mut is_field) = (0, false);
    let is_separator = |token: &Token<'_>| {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            _ => {}
        }
        let follows_dot = std::mem::replace(&mut is_field, matches!(token, Token::Dot));
        depth == 0 && !follows_dot && matches!(token, Token::Ident(name) if *name == keyword)
    };
    tokens.split(is_separator).collect()
}
