//! Finds a statement's `:name` parameters, and the syntactic context of each.
//!
//! For a read, the database itself rejects writes and a caller's second statement.

use std::ops::Range;
use std::sync::{Arc, OnceLock, atomic::AtomicBool};

use super::lexer::{Dialect, Token, TokenKind, tokenize_sql};

const MAX_STATEMENT_LENGTH: usize = 1_000_000;
const COMPARISON_OPERATORS: &[&str] =
    &["=", "<", ">", "!", "~", "IS", "LIKE", "ILIKE", "GLOB", "REGEXP", "BETWEEN", "IN", "NOT"];

#[derive(Debug)]
pub struct Statement {
    pub text: Arc<str>,
    pub dialect: Dialect,
    /// The first word, in upper case.
    pub keyword: String,
    /// One entry for each occurrence of a parameter.
    pub parameters: Vec<Parameter>,
    /// Whether the statement contains `GROUP` or `DISTINCT`, which match expressions across
    /// clauses.
    pub has_grouping: bool,
    /// Set by the database driver if the last execution was fast enough to run on the async thread.
    pub was_last_run_fast: AtomicBool,
    /// Whether this read leaves the session state unchanged. Cached by the database driver.
    pub is_stateless: OnceLock<bool>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// The byte range in the statement, including the colon.
    pub range: Range<usize>,
    pub usage: ParameterUsage,
    /// Whether the parameter is an operand of a comparison, other than as a JSON document.
    pub is_compared: bool,
    pub is_in_where_clause: bool,
}

#[derive(Clone, Debug)]
pub enum ParameterUsage {
    /// The operand of `IS NULL` or `IS NOT NULL`.
    NullTest,
    InListItem(InListItem),
    /// A complete argument of the function with this lowercase name.
    Argument(String),
    Other,
}

/// A complete item of `IN (…)`.
#[derive(Clone, Debug)]
pub struct InListItem {
    /// The byte offset of `IN`, or of the `NOT` before it.
    pub operator_start: usize,
    pub is_negated: bool,
    /// The byte range from the `(` or `,` before the item through the `,` or `)` after it.
    pub delimited_range: Range<usize>,
}

/// The parser's state inside one pair of parentheses.
#[derive(Clone, Copy, Default)]
struct ParenthesisFrame<'a> {
    /// The token before the opening parenthesis.
    function: Token<'a>,
    /// The offset of the `IN` operator that precedes the parentheses, and whether it is negated.
    in_operator: Option<(usize, bool)>,
    is_condition: bool,
    /// Whether an enclosing frame is a condition, which then compares this frame's result.
    is_in_condition: bool,
    is_json_argument: bool,
    is_where_clause: bool,
    is_set_clause: bool,
}

impl Statement {
    /// Parses `text`. The error is a clause, such as "is empty", to which the caller prepends a
    /// subject.
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, String> {
        if text.len() > MAX_STATEMENT_LENGTH {
            return Err(format!("exceeds the limit of {MAX_STATEMENT_LENGTH} bytes"));
        }
        if text.contains('\0') {
            return Err("contains a NUL character".to_owned());
        }
        let tokens = tokenize_sql(text, dialect)?;
        let keyword = tokens.iter().find(|token| token.kind == TokenKind::Word);
        let keyword = keyword.ok_or("contains no statement")?.text.to_uppercase();
        validate_tokens(&tokens, &keyword, dialect)?;
        Ok(Self {
            text: text.into(),
            dialect,
            keyword,
            parameters: find_parameters(&tokens),
            has_grouping: tokens.iter().any(|token| token.matches_any(&["GROUP", "DISTINCT"])),
            was_last_run_fast: false.into(),
            is_stateless: OnceLock::new(),
        })
    }

    pub fn list_tokens(&self) -> Vec<Token<'_>> {
        // `parse` has already tokenized the same text without an error.
        tokenize_sql(&self.text, self.dialect).unwrap_or_default()
    }

    /// Returns the statement's keywords and identifiers, without double quotes or backticks.
    pub fn list_identifiers(&self) -> impl Iterator<Item = &str> {
        let tokens = self.list_tokens().into_iter();
        tokens
            .filter(|token| token.kind == TokenKind::Word || token.text.starts_with(['"', '`']))
            .map(|token| token.text.trim_matches(['"', '`']))
    }

    /// Returns whether `keyword` can start a read-only statement.
    pub fn is_query(&self) -> bool {
        matches!(
            &*self.keyword,
            "SELECT" | "WITH" | "VALUES" | "TABLE" | "EXPLAIN" | "SHOW" | "PRAGMA"
        ) || (self.dialect == Dialect::Mysql && matches!(&*self.keyword, "DESCRIBE" | "DESC"))
    }
}

fn validate_tokens(tokens: &[Token<'_>], keyword: &str, dialect: Dialect) -> Result<(), String> {
    // A trigger or function body contains semicolons, and a function body may contain `$1`. MySQL
    // is excluded, because its driver would execute any statement after the body.
    let has_body = keyword == "CREATE" && dialect != Dialect::Mysql;
    let mut trailing_tokens = tokens.iter().skip_while(|token| token.text != ";");
    if !has_body && trailing_tokens.any(|token| token.text != ";") {
        return Err("contains more than one statement; send one statement per call".to_owned());
    }
    let is_unsupported_placeholder = |token: &&Token<'_>| match dialect {
        Dialect::Sqlite => token.matches_any(&["?", "@", "$", ":", "#"]),
        Dialect::Postgres => token.text == "$" && !has_body,
        Dialect::Mysql => token.text == "?",
    };
    if let Some(token) = tokens.iter().find(is_unsupported_placeholder) {
        return Err(format!("has a `{}` parameter; only `:name` is bound", token.text));
    }
    match keyword {
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" | "SAVEPOINT" | "RELEASE"
        | "PREPARE" => Err(format!("cannot be {keyword}, because each call is one transaction")),
        "USE" | "LOCK" | "UNLOCK" | "XA" if dialect == Dialect::Mysql => {
            Err(format!("cannot be {keyword}, because no session state outlives a call"))
        }
        "LOAD"
            if dialect == Dialect::Mysql
                && tokens.iter().any(|token| token.matches_any(&["LOCAL"])) =>
        {
            Err("cannot use `LOCAL INFILE`, which reads the MCP server's files".to_owned())
        }
        _ => Ok(()),
    }
}

fn find_parameters(tokens: &[Token<'_>]) -> Vec<Parameter> {
    let (mut parameters, mut outer_frames) = (Vec::new(), Vec::new());
    let (mut frame, mut bracket_depth) = (ParenthesisFrame::default(), 0);
    for (index, token) in tokens.iter().enumerate() {
        let get_relative_token = |offset: isize| {
            let relative_token =
                index.checked_add_signed(offset).and_then(|index| tokens.get(index));
            relative_token.copied().unwrap_or_default()
        };
        let previous_token = get_relative_token(-1);
        match (token.kind, token.text) {
            (_, "(") => {
                outer_frames.push(frame);
                frame = frame.create_child_frame(get_relative_token(-2), previous_token);
            }
            (_, ")") => frame = outer_frames.pop().unwrap_or_default(),
            (_, "[") => bracket_depth += 1,
            (_, "]") => bracket_depth -= 1,
            (TokenKind::Word, _) => frame.track_clause(previous_token, *token),
            // The upper bound of an array slice, as in `a[1:n]`.
            (TokenKind::Parameter, _)
                if bracket_depth > 0
                    && previous_token.end_offset() == token.start_offset
                    && (previous_token.kind != TokenKind::Other || previous_token.text == ")") => {}
            (TokenKind::Parameter, _) => {
                let token_window = [-3, -2, -1, 0, 1, 2, 3].map(get_relative_token);
                parameters.push(frame.classify_parameter(token_window, bracket_depth > 0));
            }
            _ => {}
        }
    }
    parameters
}

impl<'a> ParenthesisFrame<'a> {
    /// `qualifier` and `function` are the two tokens before the opening parenthesis.
    fn create_child_frame(self, qualifier: Token<'a>, function: Token<'a>) -> Self {
        let is_negated = qualifier.matches_any(&["NOT"]);
        let operator_start =
            if is_negated { qualifier.start_offset } else { function.start_offset };
        let in_operator = function.matches_any(&["IN"]).then_some((operator_start, is_negated));
        Self {
            function,
            in_operator,
            is_condition: false,
            is_in_condition: self.is_compared() || in_operator.is_some(),
            is_json_argument: self.is_json_argument || function.has_prefix("json"),
            is_where_clause: self.is_where_clause,
            is_set_clause: false,
        }
    }

    fn is_compared(self) -> bool {
        self.is_condition || self.is_in_condition
    }

    fn track_clause(&mut self, previous_token: Token<'_>, word: Token<'_>) {
        const CLAUSE_KEYWORDS: &[&str] =
            &["SELECT", "VALUES", "SET", "GROUP", "ORDER", "RETURNING"];
        // The assignments of MySQL's `ON DUPLICATE KEY UPDATE`.
        let is_upsert = word.matches_any(&["UPDATE"]) && previous_token.matches_any(&["KEY"]);
        if word.matches_any(&["WHERE", "ON", "HAVING", "WHEN", "CASE"]) {
            (self.is_condition, self.is_json_argument) = (true, false);
            self.is_where_clause |= word.matches_any(&["WHERE"]);
        } else if is_upsert || word.matches_any(CLAUSE_KEYWORDS) {
            self.is_set_clause = is_upsert || word.matches_any(&["SET"]);
            (self.is_condition, self.is_where_clause) = (false, false);
            (self.function, self.in_operator) = (Token::default(), None);
        } else if word.matches_any(&["THEN", "ELSE", "END"]) && !self.is_where_clause {
            self.is_condition = false;
        } else if word.matches_any(&["FROM"]) && previous_token.matches_any(&["DISTINCT"]) {
            self.is_condition = true;
        }
    }

    /// `tokens` contains the parameter and the three tokens on each side of it.
    fn classify_parameter(self, tokens: [Token<'_>; 7], is_in_brackets: bool) -> Parameter {
        let [
            third_previous_token,
            second_previous_token,
            previous_token,
            token,
            next_token,
            second_next_token,
            third_next_token,
        ] = tokens;
        let is_complete_item = !is_in_brackets
            && previous_token.matches_any(&["(", ","])
            && next_token.matches_any(&[",", ")"]);
        let is_null_test = next_token.matches_any(&["ISNULL", "NOTNULL"])
            || (next_token.matches_any(&["IS"])
                && (second_next_token.matches_any(&["NULL"])
                    || (second_next_token.matches_any(&["NOT"])
                        && third_next_token.matches_any(&["NULL"]))));
        let usage = match self.in_operator {
            _ if is_null_test => ParameterUsage::NullTest,
            Some((operator_start, is_negated)) if is_complete_item => {
                let delimited_range = previous_token.start_offset..next_token.end_offset();
                ParameterUsage::InListItem(InListItem {
                    operator_start,
                    is_negated,
                    delimited_range,
                })
            }
            _ if is_complete_item => ParameterUsage::Argument(self.function.text.to_lowercase()),
            _ => ParameterUsage::Other,
        };
        let is_assigned = self.is_set_clause && previous_token.text == "=";
        let is_operand = next_token.matches_any(COMPARISON_OPERATORS)
            || (previous_token.matches_any(COMPARISON_OPERATORS) && !is_assigned);
        // `:list = '[]'` compares two JSON texts.
        let has_json_literal =
            [third_previous_token, second_previous_token, second_next_token, third_next_token]
                .iter()
                .any(|relative_token| relative_token.matches_any(&["'[]'", "'{}'"]));
        let is_json = self.is_json_argument || next_token.text == "->" || has_json_literal;
        Parameter {
            name: token.text[1..].to_owned(),
            range: token.start_offset..token.end_offset(),
            usage,
            is_compared: (self.is_compared() || is_operand) && !is_json && !is_null_test,
            is_in_where_clause: self.is_where_clause,
        }
    }
}
