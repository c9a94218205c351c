//! Inserts type checks into a template's source, since minijinja has no hooks for its operators.
//!
//! `a < b` becomes `(a)|__operand(..) < (b)|__operand(..)`, and `a + b` becomes
//! `(a)|__arithmetic("+", b, ..)`. In a condition, `a.b` becomes `a.__check_field("b").b`, and
//! `a[b]` becomes `a.__get_item([b])`. Source is only inserted, so error ranges map back to the
//! original.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};
use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, State, Value};

use super::super::json::text::encode_string;
use super::filters::is_chainable;
use super::ordering::get_type_name;
use super::{create_error, get_environment};

pub const OPERAND_FILTER: &str = "__operand";
pub const ARITHMETIC_FILTER: &str = "__arithmetic";
const GET_ITEM_METHOD: &str = "__get_item";
const FIELD_CHECK_METHOD: &str = "__check_field";

pub fn tokenize_template(source: &str) -> Vec<(Token<'_>, Range<usize>)> {
    tokenize(source, false, get_environment().syntax().clone())
        .map_while(Result::ok)
        .map(|(token, span)| (token, span.start_offset as usize..span.end_offset as usize))
        .collect()
}

/// Text to insert, by offset in the original source, in ascending order.
#[derive(Debug, Default)]
pub struct SourceInsertions(Vec<(usize, String)>);

/// The parser's state inside one pair of brackets.
#[derive(Default)]
struct ExpressionFrame {
    /// The completed operands of the current chain of comparisons.
    operands: Vec<Range<usize>>,
    current_operand: Option<Range<usize>>,
    has_ordering_operator: bool,
    /// Whether the tokens follow `if` or `elif`.
    is_condition: bool,
    additive_chain: OperatorChain,
    multiplicative_chain: OperatorChain,
    /// The offset of the opening bracket, if it starts a computed subscript in a condition.
    subscript_start: Option<usize>,
}

/// A sequence of operands with arithmetic operators of the same precedence between them.
#[derive(Default)]
struct OperatorChain {
    range: Option<Range<usize>>,
    has_operator: bool,
}

impl OperatorChain {
    fn extend_range(&mut self, span: &Range<usize>) {
        self.range.get_or_insert(span.clone()).end = span.end;
    }

    fn add_operator(&mut self, span: &Range<usize>, insertions: &mut Vec<(usize, String)>) {
        let Some(Range { start, end }) = self.range else { return };
        if std::mem::replace(&mut self.has_operator, true) {
            insertions.push((end, format!(",{start},{end})")));
        } else {
            insertions.extend([(start, "(".to_owned()), (end, ")".to_owned())]);
        }
        insertions.push((span.start, format!("|{ARITHMETIC_FILTER}(\"")));
        insertions.push((span.end, "\",".to_owned()));
    }

    fn finish_chain(&mut self, insertions: &mut Vec<(usize, String)>) {
        if let Self { range: Some(Range { start, end }), has_operator: true } = std::mem::take(self)
        {
            insertions.push((end, format!(",{start},{end})")));
        }
    }
}

impl ExpressionFrame {
    fn extend_operand(&mut self, span: &Range<usize>) {
        self.current_operand.get_or_insert(span.clone()).end = span.end;
        self.additive_chain.extend_range(span);
        self.multiplicative_chain.extend_range(span);
    }

    fn end_operand(&mut self, insertions: &mut Vec<(usize, String)>) {
        self.multiplicative_chain.finish_chain(insertions);
        self.additive_chain.finish_chain(insertions);
        self.operands.extend(self.current_operand.take());
    }

    fn end_chain(&mut self, insertions: &mut Vec<(usize, String)>) {
        self.end_operand(insertions);
        if std::mem::take(&mut self.has_ordering_operator)
            && let [first_operand, .., last_operand] = &self.operands[..]
        {
            for operand in &self.operands {
                insertions.push((operand.start, "(".to_owned()));
                insertions.push((
                    operand.end,
                    format!(")|{OPERAND_FILTER}({},{})", first_operand.start, last_operand.end),
                ));
            }
        }
        self.operands.clear();
    }
}

impl SourceInsertions {
    /// Computes the insertions for `source`, which must be a valid template. If `is_condition` is
    /// true, all of `source` is treated as a condition.
    pub fn new(source: &str, is_condition: bool) -> Self {
        let tokens = tokenize_template(source);
        let (mut frame, mut outer_frames, mut insertions) =
            (ExpressionFrame::default(), Vec::new(), Vec::new());
        for (index, (token, span)) in tokens.iter().enumerate() {
            let (preceding_tokens, following_tokens) = (&tokens[..index], &tokens[index + 1..]);
            let follows_value =
                frame.current_operand.is_some() && ends_with_value(preceding_tokens);
            let is_access_checked = follows_value && (is_condition || frame.is_condition);
            let field = find_field_name(token, following_tokens).filter(|_| is_access_checked);
            if let Some(field) = field {
                insertions
                    .push((span.start, format!(".{FIELD_CHECK_METHOD}({})", encode_string(field))));
            }
            match (preceding_tokens.last().map(|(token, _)| token), token) {
                // After `.` or `is`, a keyword is the name of a field or a test.
                (Some(Token::Dot | Token::Ident("is")), Token::Ident(_)) => {
                    frame.extend_operand(span)
                }
                (_, Token::Lt | Token::Lte | Token::Gt | Token::Gte) => {
                    frame.end_operand(&mut insertions);
                    frame.has_ordering_operator = true;
                }
                (_, Token::Eq | Token::Ne) => frame.end_operand(&mut insertions),
                (_, Token::Plus | Token::Minus) if follows_value => {
                    frame.multiplicative_chain.finish_chain(&mut insertions);
                    frame.additive_chain.add_operator(span, &mut insertions);
                }
                (_, Token::Tilde) => frame.multiplicative_chain.finish_chain(&mut insertions),
                (_, Token::Mul | Token::Div | Token::FloorDiv | Token::Mod) if follows_value => {
                    frame.multiplicative_chain.add_operator(span, &mut insertions);
                }
                // A leading `*` or `**` unpacks arguments, and is not part of the operand.
                (_, Token::Mul | Token::Pow) if frame.current_operand.is_none() => {}
                (_, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen) => {
                    frame.extend_operand(span);
                    let is_computed_subscript =
                        is_access_checked && field.is_none() && matches!(token, Token::BracketOpen);
                    let inner_frame = ExpressionFrame {
                        is_condition: frame.is_condition,
                        subscript_start: is_computed_subscript.then_some(span.start),
                        ..ExpressionFrame::default()
                    };
                    outer_frames.push(std::mem::replace(&mut frame, inner_frame));
                }
                (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => {
                    frame.end_chain(&mut insertions);
                    if let Some(subscript_start) = frame.subscript_start {
                        insertions.push((subscript_start, format!(".{GET_ITEM_METHOD}(")));
                        insertions.push((span.end, ")".to_owned()));
                    }
                    frame = outer_frames.pop().expect("a valid template's brackets are balanced");
                    frame.extend_operand(span);
                }
                (_, Token::Ident("if" | "elif")) => {
                    frame.end_chain(&mut insertions);
                    frame.is_condition = true;
                }
                (_, Token::Ident("else") | Token::Comma | Token::VariableEnd | Token::BlockEnd) => {
                    frame.end_chain(&mut insertions);
                    frame.is_condition = outer_frames
                        .last()
                        .is_some_and(|outer_frame: &ExpressionFrame| outer_frame.is_condition);
                }
                (_, Token::Colon) => {
                    frame.end_chain(&mut insertions);
                    // The subscript is a slice, which minijinja checks.
                    frame.subscript_start = None;
                }
                (Some(Token::BlockStart), _)
                | (_, Token::Ident("and" | "or" | "not" | "in" | "recursive"))
                | (_, Token::Assign | Token::VariableStart | Token::BlockStart) => {
                    frame.end_chain(&mut insertions);
                }
                _ => frame.extend_operand(span),
            }
        }
        insertions.sort_by_key(|(offset, _)| *offset);
        Self(insertions)
    }

    pub fn apply_to_source(&self, source: &str) -> String {
        let mut instrumented_source = source.to_owned();
        self.0
            .iter()
            .rev()
            .for_each(|(offset, text)| instrumented_source.insert_str(*offset, text));
        instrumented_source
    }

    /// Maps `offset` in the instrumented source to the original source.
    pub fn to_original_offset(&self, mut offset: usize) -> usize {
        for (insertion_offset, text) in &self.0 {
            if offset > *insertion_offset {
                offset = offset.saturating_sub(text.len()).max(*insertion_offset);
            }
        }
        offset
    }
}

/// Whether `tokens` end with a value, so that a `[` after them starts a subscript and a `-` is
/// binary.
fn ends_with_value(tokens: &[(Token<'_>, Range<usize>)]) -> bool {
    match tokens {
        [.., (Token::Ident("is"), _), _]
        | [.., (Token::Ident("is"), _), (Token::Ident("not"), _), _] => false,
        [.., (last_token, _)] => matches!(
            last_token,
            Token::Ident(_)
                | Token::Int(_)
                | Token::Int128(_)
                | Token::Float(_)
                | Token::Str(_)
                | Token::String(_)
                | Token::ParenClose
                | Token::BracketClose
                | Token::BraceClose
        ),
        [] => false,
    }
}

/// Returns the name in `.name` or `['name']`, if `token` starts such a field access.
fn find_field_name<'a>(
    token: &Token<'_>,
    following_tokens: &'a [(Token<'_>, Range<usize>)],
) -> Option<&'a str> {
    match (token, following_tokens) {
        (Token::Dot, [_, (Token::ParenOpen, _), ..]) => None,
        (Token::Dot, [(Token::Ident(name), _), ..])
        | (Token::BracketOpen, [(Token::Str(name), _), (Token::BracketClose, _), ..]) => Some(name),
        _ => None,
    }
}

pub fn call_inserted_method(
    state: &mut State<'_, '_>,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    match (method, arguments) {
        (FIELD_CHECK_METHOD, [field]) => check_field_access(value, field),
        (GET_ITEM_METHOD, [_]) if value.is_undefined() && is_chainable(state) => Ok(value.clone()),
        (GET_ITEM_METHOD, [keys]) => get_item(value, &keys.get_item_by_index(0)?),
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}

/// Returns `value[key]`, or an error if a value of that type cannot have such a key.
fn get_item(value: &Value, key: &Value) -> Result<Value, Error> {
    let item = value.get_item(key)?;
    let is_valid_key = match value.kind() {
        ValueKind::Map | ValueKind::None => true,
        ValueKind::Seq | ValueKind::Iterable | ValueKind::String => key.is_integer(),
        _ => false,
    };
    if is_valid_key || !item.is_undefined() {
        return Ok(item);
    }
    let (key_type, value_type) = (get_type_name(key), get_type_name(value));
    Err(create_error(format!("cannot read a subscript of type {key_type} from {value_type}")))
}

/// Returns `value` if it is of a type that can have `field`.
fn check_field_access(value: &Value, field: &Value) -> Result<Value, Error> {
    // APIs send null for an absent object, and a `groupby` tuple has named fields.
    if matches!(value.kind(), ValueKind::Map | ValueKind::None | ValueKind::Undefined)
        || !value.get_item(field)?.is_undefined()
    {
        return Ok(value.clone());
    }
    let type_name = get_type_name(value);
    Err(create_error(format!(
        "expected an object to read the field `{field}` from, found {type_name}"
    )))
}
