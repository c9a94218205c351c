//! Reads and parses GraphQL files within limits, and converts the parser's diagnostics.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use apollo_compiler::ast::Document;
use apollo_compiler::diagnostic::ToCliReport;
use apollo_compiler::parser::{FileId, Parser, SourceSpan};
use apollo_compiler::validation::DiagnosticList;

use crate::diagnostic::{Diagnostic, SourceLocation};
use crate::import::description::truncate_description;
use crate::runtime::read_text;

/// The size limit of a file or response. Introspection JSON is several times larger than its SDL.
pub const MAX_FILE_BYTES: usize = 64_000_000;
/// The token limit per file, including whitespace, which bounds the memory of the syntax tree.
const MAX_TOKENS: usize = 4_000_000;
/// The nesting limit for a type or value, so that every derived schema is within serde_json's
/// recursion limit.
const MAX_NESTING_DEPTH: usize = 64;
const MAX_REPORTED_ERRORS: usize = 100;
const MAX_MESSAGE_LENGTH: usize = 500;

pub fn read_file(path: &Path) -> Result<String, Box<Diagnostic>> {
    let name = path.display();
    if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES as u64) {
        let limit_mb = MAX_FILE_BYTES / 1_000_000;
        return Err(Diagnostic::error(format!("{name} exceeds the limit of {limit_mb} MB")).into());
    }
    read_text(path)
        .map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")).into())
}

/// The parsed files, which diagnostics quote.
#[derive(Default)]
pub struct SourceFiles {
    files: HashMap<FileId, SourceLocation>,
    /// The total size of the files.
    pub byte_count: usize,
}

impl SourceFiles {
    /// Parses a document. Reports only the first syntax error, because later errors are usually
    /// cascading.
    pub fn parse_document(
        &mut self,
        text: String,
        path: &Path,
    ) -> Result<Document, Box<Diagnostic>> {
        let mut parser = Parser::new().recursion_limit(MAX_NESTING_DEPTH).token_limit(MAX_TOKENS);
        let (document, errors) = match parser.parse_ast(text.as_str(), path) {
            Ok(document) => (document, None),
            Err(parse_failure) => (parse_failure.partial, Some(parse_failure.errors)),
        };
        self.byte_count += text.len();
        let file = SourceLocation { file: path.to_owned(), text: Arc::new(text), span: 0..0 };
        self.files.extend(document.sources.keys().map(|&id| (id, file.clone())));
        let Some(mut error) = errors.and_then(|errors| self.convert_errors(&errors).next()) else {
            return Ok(document);
        };
        if parser.recursion_reached() > MAX_NESTING_DEPTH {
            error.message = format!("nesting exceeds the limit of {MAX_NESTING_DEPTH} levels");
        } else if parser.tokens_reached() > MAX_TOKENS {
            error.message = format!("the file exceeds the limit of {MAX_TOKENS} tokens");
        }
        Err(error.into())
    }

    pub fn convert_errors(&self, errors: &DiagnosticList) -> impl Iterator<Item = Diagnostic> {
        errors.iter().take(MAX_REPORTED_ERRORS).map(|diagnostic| {
            let message = truncate_description(&diagnostic.error.to_string(), MAX_MESSAGE_LENGTH);
            self.attach_location(Diagnostic::error(message), diagnostic.error.location())
        })
    }

    pub fn find_location(&self, span: Option<SourceSpan>) -> Option<SourceLocation> {
        let span = span?;
        let file = self.files.get(&span.file_id())?;
        let clamp_offset = |offset| file.text.floor_char_boundary(offset);
        Some(SourceLocation {
            span: clamp_offset(span.offset())..clamp_offset(span.end_offset()),
            ..file.clone()
        })
    }

    pub fn attach_location(&self, diagnostic: Diagnostic, span: Option<SourceSpan>) -> Diagnostic {
        Diagnostic { location: self.find_location(span), ..diagnostic }
    }

    /// Returns the `#` comment lines directly above `span`, if it starts its line.
    pub fn find_leading_comment(&self, span: Option<SourceSpan>) -> Option<String> {
        let location = self.find_location(span)?;
        let preceding_text = location.text[..location.span.start].trim_end_matches([' ', '\t']);
        let comment_lines = preceding_text
            .strip_suffix('\n')?
            .rsplit('\n')
            .map_while(|line| line.trim().strip_prefix('#'));
        // `#import` is a directive of JavaScript bundlers.
        let mut lines: Vec<_> =
            comment_lines.take_while(|line| !line.starts_with("import ")).map(str::trim).collect();
        lines.reverse();
        Some(lines.join("\n")).filter(|comment| !comment.trim().is_empty())
    }
}
