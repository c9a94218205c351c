//! Errors and warnings about input files.

mod render;

use std::{ops::Range, path::PathBuf, sync::Arc};

pub use render::{diagnostics_to_json, render_diagnostics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// A suggested fix, such as "did you mean `path`?".
    pub hint: Option<String>,
    pub location: Option<SourceLocation>,
}

#[derive(Clone, Debug)]
pub struct SourceLocation {
    pub file: PathBuf,
    /// The decoded file contents, shared with the parser because a document can be large.
    pub text: Arc<String>,
    /// Byte offsets in `text`.
    pub span: Range<usize>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), hint: None, location: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    #[must_use]
    pub fn with_location(mut self, location: SourceLocation) -> Self {
        self.location = Some(location);
        self
    }
}

impl SourceLocation {
    /// Returns the 1-based start line and column. Columns count characters.
    pub fn get_start_position(&self) -> (usize, usize) {
        self.offset_to_position(self.span.start)
    }

    pub fn get_end_position(&self) -> (usize, usize) {
        self.offset_to_position(self.span.end)
    }

    fn offset_to_position(&self, offset: usize) -> (usize, usize) {
        let preceding_text = &self.text[..self.text.floor_char_boundary(offset)];
        let line = memchr::memchr_iter(b'\n', preceding_text.as_bytes()).count() + 1;
        (line, preceding_text.rsplit('\n').next().unwrap_or_default().chars().count() + 1)
    }
}
