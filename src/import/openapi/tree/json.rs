//! Parses JSON into a node arena.

use jiter::{Jiter, JiterError, Peek};

use super::{NodeArena, NodeKind, ParseError};
use crate::import::openapi::limits::{MAX_NESTING_DEPTH, format_depth_error};
use crate::runtime::Json;

/// The size limit for lenient parsing, which builds a full AST many times larger than the text.
const MAX_LENIENT_JSON_BYTES: usize = 20_000_000;

pub fn parse_json(text: &str) -> Result<NodeArena, ParseError> {
    let mut parser = Jiter::new(text.as_bytes());
    let first_token = parser.peek()?;
    let mut builder = ArenaBuilder { parser, arena: NodeArena::default(), text };
    builder.push_value(first_token, 0)?;
    builder.parser.finish()?;
    Ok(builder.arena)
}

/// Parses JSON with comments and trailing commas.
pub fn parse_lenient_json(text: &str) -> Option<Json> {
    let options = jsonc_parser::ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        ..Default::default()
    };
    let text = Some(text).filter(|text| text.len() <= MAX_LENIENT_JSON_BYTES)?;
    Some(jsonc_parser::parse_to_ast(text, &Default::default(), &options).ok()?.value?.into())
}

impl From<JiterError> for ParseError {
    fn from(error: JiterError) -> Self {
        Self { reason: error.error_type.to_string(), offset: error.index, is_syntax_error: true }
    }
}

struct ArenaBuilder<'a> {
    parser: Jiter<'a>,
    arena: NodeArena,
    text: &'a str,
}

impl ArenaBuilder<'_> {
    /// Appends the value that starts with `token`, inside `depth` lists and maps.
    fn push_value(&mut self, token: Peek, depth: usize) -> Result<(), ParseError> {
        let offset = self.parser.current_index();
        let build_limit_error = |reason| ParseError { reason, offset, is_syntax_error: false };
        self.arena.check_node_count().map_err(build_limit_error)?;
        let (kind, scalar_text) = match token {
            Peek::Array | Peek::Object if depth >= MAX_NESTING_DEPTH => {
                return Err(build_limit_error(format_depth_error()));
            }
            Peek::Array => return self.push_list(depth + 1),
            Peek::Object => return self.push_map(depth + 1),
            Peek::String => (NodeKind::String, self.parser.known_str()?),
            Peek::Null => {
                self.parser.known_null()?;
                (NodeKind::Null, "")
            }
            Peek::True | Peek::False => {
                self.parser.known_bool(token)?;
                (NodeKind::Bool, &self.text[offset..self.parser.current_index()])
            }
            _ => {
                self.parser.known_number_bytes(token)?;
                (NodeKind::Number, &self.text[offset..self.parser.current_index()])
            }
        };
        self.arena.push_scalar(kind, scalar_text, self.text);
        Ok(())
    }

    fn push_list(&mut self, depth: usize) -> Result<(), ParseError> {
        let collection_index = self.arena.begin_collection(NodeKind::List);
        let mut next_token = self.parser.known_array()?;
        while let Some(token) = next_token {
            self.push_value(token, depth)?;
            next_token = self.parser.array_step()?;
        }
        self.arena.end_collection(collection_index);
        Ok(())
    }

    fn push_map(&mut self, depth: usize) -> Result<(), ParseError> {
        let collection_index = self.arena.begin_collection(NodeKind::Map);
        let mut next_key = self.parser.known_object()?;
        while let Some(key) = next_key {
            self.arena.push_scalar(NodeKind::String, key, self.text);
            let token = self.parser.peek()?;
            self.push_value(token, depth)?;
            next_key = self.parser.next_key()?;
        }
        self.arena.end_collection(collection_index);
        Ok(())
    }
}
