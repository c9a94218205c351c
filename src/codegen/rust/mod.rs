//! Writes Rust source: expressions, literals, identifiers and doc comments.

mod doc_comment;
mod expr;
mod identifiers;
mod literal;
mod printer;
mod source_file;

pub use doc_comment::{escape_markdown, extract_summary, format_doc_comment};
pub use expr::Expr;
pub use identifiers::IdentifierScope;
pub use literal::format_string_literal;
pub use source_file::{EmbeddedFiles, SourceFile};

const MAX_LINE_WIDTH: usize = 100;

/// Returns the number of terminal columns that `text` occupies.
fn measure_width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { unicode_width::UnicodeWidthStr::width(text) }
}
