//! Splits a statement into tokens, by the quoting and comment rules of its dialect.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum TokenKind {
    /// Whitespace or a comment.
    Trivia,
    Word,
    Parameter,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// The byte offset in the statement.
    pub start_offset: usize,
}

impl Token<'_> {
    /// Whether the token equals one of `candidates`, ignoring case.
    pub fn matches_any(&self, candidates: &[&str]) -> bool {
        candidates.iter().any(|candidate| self.text.eq_ignore_ascii_case(candidate))
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.text
            .get(..prefix.len())
            .is_some_and(|text_prefix| text_prefix.eq_ignore_ascii_case(prefix))
    }

    pub fn end_offset(&self) -> usize {
        self.start_offset + self.text.len()
    }
}

/// Returns every token except whitespace and comments.
pub fn tokenize_sql(text: &str, dialect: Dialect) -> Result<Vec<Token<'_>>, String> {
    let (mut tokens, mut start_offset) = (Vec::new(), 0);
    while start_offset < text.len() {
        let (kind, length) = scan_token(&text[start_offset..], dialect)?;
        if kind != TokenKind::Trivia {
            tokens.push(Token {
                kind,
                text: &text[start_offset..start_offset + length],
                start_offset,
            });
        }
        start_offset += length;
    }
    Ok(tokens)
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the kind and length of the token at the start of `text`.
fn scan_token(text: &str, dialect: Dialect) -> Result<(TokenKind, usize), String> {
    use Dialect::{Mysql, Postgres, Sqlite};
    use TokenKind::{Other, Parameter, Trivia, Word};

    let skip_while = |start: usize, predicate: fn(char) -> bool| {
        text[start..]
            .find(|character| !predicate(character))
            .map_or(text.len(), |length| start + length)
    };
    let skip_past_terminator = |start: usize, terminator: &str| {
        text[start..].find(terminator).map(|offset| start + offset + terminator.len())
    };
    let to_quoted_token =
        |end_offset: Option<usize>| Ok((Other, end_offset.ok_or("has an unterminated quote")?));
    let mut characters = text.chars();
    match (characters.next().unwrap_or_default(), characters.next(), dialect) {
        (first_character, ..) if first_character.is_whitespace() => {
            Ok((Trivia, skip_while(0, char::is_whitespace)))
        }
        ('-', Some('-'), _) => match dialect {
            Postgres => {
                Ok((Trivia, skip_while(2, |character| character != '\n' && character != '\r')))
            }
            Sqlite => Ok((Trivia, skip_while(2, |character| character != '\n'))),
            // In MySQL, `--` starts a comment only before whitespace or a control character: `1--1`
            // is a subtraction.
            Mysql
                if text.as_bytes().get(2).is_some_and(|next_byte| {
                    (b'!'..).contains(next_byte) && *next_byte != 0x7F
                }) =>
            {
                Ok((Other, 1))
            }
            Mysql => Ok((Trivia, skip_while(2, |character| character != '\n'))),
        },
        ('#', _, Mysql) => Ok((Trivia, skip_while(1, |character| character != '\n'))),
        ('/', Some('*'), Mysql) if text[2..].trim_start_matches(['M', 'm']).starts_with('!') => {
            Err("has an executable comment (`/*! */`); write its contents as uncommented SQL"
                .to_owned())
        }
        // MariaDB's `MSSQL` mode reads `[…]` as a quoted identifier, and no other mode accepts it.
        ('[', _, Mysql) => {
            Err("has `[` outside quotes; quote an identifier with backticks".to_owned())
        }
        ('\'' | '"', _, Mysql) => to_quoted_token(find_escape_string_end(text, 0)),
        ('/', Some('*'), _) => {
            let end_offset = match dialect {
                Postgres => find_nested_comment_end(text),
                Sqlite | Mysql => skip_past_terminator(2, "*/"),
            };
            Ok((Trivia, end_offset.ok_or("has an unterminated comment")?))
        }
        ('e' | 'E', Some('\''), Postgres) => to_quoted_token(find_escape_string_end(text, 1)),
        // A doubled quote scans as two adjacent quoted tokens, which cover the same range.
        ('\'' | '"', ..) => to_quoted_token(skip_past_terminator(1, &text[..1])),
        ('`', _, Sqlite | Mysql) => to_quoted_token(skip_past_terminator(1, "`")),
        ('[', _, Sqlite) => to_quoted_token(skip_past_terminator(1, "]")),
        ('$', _, Postgres) if text[skip_while(1, is_word_character)..].starts_with('$') => {
            let tag = &text[..=skip_while(1, is_word_character)];
            to_quoted_token(skip_past_terminator(tag.len(), tag))
        }
        (':', Some(':'), _) | ('-', Some('>'), _) => Ok((Other, 2)),
        (':', Some(next_character), _)
            if next_character.is_alphabetic() || next_character == '_' =>
        {
            Ok((Parameter, skip_while(1, is_word_character)))
        }
        (first_character, ..) if is_word_character(first_character) => {
            Ok((Word, skip_while(0, |character| is_word_character(character) || character == '$')))
        }
        (first_character, ..) => Ok((Other, first_character.len_utf8())),
    }
}

fn find_nested_comment_end(text: &str) -> Option<usize> {
    let (mut offset, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes().get(offset..offset + 2)? {
            b"/*" => (offset, depth) = (offset + 2, depth + 1),
            b"*/" => (offset, depth) = (offset + 2, depth - 1),
            _ => offset += 1,
        }
    }
    Some(offset)
}

/// In PostgreSQL's `E'…'` and MySQL's strings, a backslash escapes the next character.
fn find_escape_string_end(text: &str, quote_offset: usize) -> Option<usize> {
    let (quote, mut offset) = (text.as_bytes()[quote_offset], quote_offset + 1);
    loop {
        match text.as_bytes().get(offset..)? {
            [b'\\', ..] => offset += 2,
            [first_byte, second_byte, ..] if [*first_byte, *second_byte] == [quote; 2] => {
                offset += 2
            }
            [first_byte, ..] if *first_byte == quote => return Some(offset + 1),
            _ => offset += 1,
        }
    }
}
