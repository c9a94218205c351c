//! Creates, locates, deduplicates and redacts the parser's diagnostics.

use std::sync::Arc;

use super::ParseContext;
use crate::diagnostic::{Diagnostic, Severity, SourceLocation};
use crate::runtime::find_closest_name;
use crate::spec::credentials;
use crate::spec::syntax::{Node, Span};

/// The maximum number of diagnostics per severity. Further diagnostics are replaced by one summary
/// line.
const MAX_DIAGNOSTICS: usize = 200;

impl ParseContext<'_> {
    /// Reports an error at `span`, usually a node's `span` or `key_span`. `hint` describes the fix.
    pub fn report_error(
        &mut self,
        span: &Span,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.report_diagnostic(span, Diagnostic::error(message).hint(hint));
    }

    pub fn report_warning(
        &mut self,
        span: &Span,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.report_diagnostic(span, Diagnostic::warning(message).hint(hint));
    }

    fn report_diagnostic(&mut self, span: &Span, diagnostic: Diagnostic) {
        if self.reported_diagnostics.insert((span.clone(), diagnostic.message.clone())) {
            self.add_diagnostic(diagnostic.with_location(self.build_location(span)));
        } else {
            self.duplicate_count += 1;
        }
    }

    /// Adds a diagnostic that already has its location, such as one in an imported file.
    pub fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        let diagnostic_count = match diagnostic.severity {
            Severity::Error => &mut self.error_count,
            Severity::Warning => &mut self.warning_count,
        };
        *diagnostic_count += 1;
        if *diagnostic_count <= MAX_DIAGNOSTICS {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Returns whether further errors are discarded, so computing hints and spans can be skipped.
    pub fn is_error_limit_reached(&self) -> bool {
        self.error_count > MAX_DIAGNOSTICS
            || (self.error_count > 0 && self.duplicate_count > 10 * MAX_DIAGNOSTICS)
    }

    /// Masks `span` with asterisks in every diagnostic, because diagnostics appear in CI logs.
    pub fn register_secret(&mut self, span: &Span) {
        self.secret_spans.push(span.clone());
    }

    pub fn error_count(&self) -> usize {
        self.error_count
    }

    fn build_location(&self, span: &Span) -> SourceLocation {
        SourceLocation {
            file: self.path.to_owned(),
            text: Arc::clone(&self.text),
            span: span.clone(),
        }
    }

    /// Maps `relative_span`, a range of the node's string value, to a span of the file.
    pub fn locate_range(&self, node: &Node, relative_span: Span) -> Span {
        let source_text =
            self.text.get(node.span.clone()).filter(|_| !self.is_error_limit_reached());
        let (Some(text), Some(source_text)) = (node.as_str(), source_text) else {
            return node.span.clone();
        };
        // Quotes, escapes and indentation only add characters, so the value is a subsequence of
        // `source_text`.
        let mut source_offset =
            usize::from(source_text.starts_with(['"', '\'']) && source_text != text);
        let mut found_span: Option<Span> = None;
        let start_offset = relative_span
            .start
            .min(text.floor_char_boundary(text.trim_end().len().saturating_sub(1)));
        for (index, character) in
            text.char_indices().filter(|(_, character)| character.is_ascii_graphic())
        {
            if index >= relative_span.end && found_span.is_some() {
                break;
            }
            let Some(offset) = source_text[source_offset..].find(character) else { break };
            source_offset += offset + 1;
            if index >= start_offset {
                let end_offset = node.span.start + source_offset;
                found_span.get_or_insert(end_offset - 1..end_offset).end = end_offset;
            }
        }
        found_span.unwrap_or_else(|| node.span.clone())
    }

    /// Returns the span of the first `substring` in the node's string, or else the node's span.
    pub fn locate_substring(&self, node: &Node, substring: &str) -> Span {
        match node.as_str().and_then(|text| text.find(substring)) {
            Some(index) => self.locate_range(node, index..index + substring.len()),
            None => node.span.clone(),
        }
    }

    /// Returns "did you mean `x`?" if one of `candidate_names` is similar to `name`, or else
    /// `fallback_hint`.
    pub fn suggest_name<'k>(
        &self,
        name: &str,
        candidate_names: impl IntoIterator<Item = &'k str>,
        fallback_hint: impl Into<String>,
    ) -> String {
        let suggestion = if self.is_error_limit_reached() {
            None
        } else {
            find_closest_name(name, candidate_names)
        };
        suggestion.map_or_else(
            || fallback_hint.into(),
            |suggestion| format!("did you mean `{suggestion}`?"),
        )
    }

    /// Like [`Self::suggest_name`], but falls back to `list_prefix` followed by all of
    /// `candidate_names`.
    pub fn suggest_or_list_names<'k>(
        &self,
        name: &str,
        candidate_names: impl Iterator<Item = &'k str> + Clone,
        list_prefix: &str,
    ) -> String {
        self.suggest_name(
            name,
            candidate_names.clone(),
            format!("{list_prefix} {}", format_name_list(candidate_names)),
        )
    }

    /// Redacts credentials, sorts the diagnostics by offset, and reports truncation.
    pub(super) fn finalize_diagnostics(&mut self) {
        self.redact_credentials();
        let is_in_spec = |location: &&SourceLocation| location.file == self.path;
        self.diagnostics.sort_by_key(|diagnostic| {
            diagnostic
                .location
                .as_ref()
                .filter(is_in_spec)
                .map_or(usize::MAX, |location| location.span.start)
        });
        if self.error_count > MAX_DIAGNOSTICS {
            let message = format!("only the first {MAX_DIAGNOSTICS} errors are shown");
            self.diagnostics.push(Diagnostic::error(message));
        }
        if self.warning_count > MAX_DIAGNOSTICS {
            let message = format!(
                "only the first {MAX_DIAGNOSTICS} of {} warnings are shown",
                self.warning_count
            );
            self.diagnostics.push(Diagnostic::warning(message));
        }
    }

    /// Redacts credentials in all diagnostics. The whole file is scanned, because a snippet may
    /// contain a credential that was never parsed.
    fn redact_credentials(&mut self) {
        if self.diagnostics.is_empty() {
            return;
        }
        let text = Arc::new(mask_credentials(&self.text, &self.secret_spans));
        for diagnostic in &mut self.diagnostics {
            for text in diagnostic.hint.iter_mut().chain([&mut diagnostic.message]) {
                *text = mask_credentials(text, &[]);
            }
            if let Some(location) = &mut diagnostic.location
                && Arc::ptr_eq(&location.text, &self.text)
            {
                location.text = Arc::clone(&text);
            }
        }
    }
}

/// Replaces `secret_spans` and detected credentials with asterisks, preserving offsets.
fn mask_credentials(text: &str, secret_spans: &[Span]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for span in credentials::find_credentials(text).chain(secret_spans.iter().cloned()) {
        let secret_bytes = bytes.get_mut(span).into_iter().flatten();
        secret_bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
    }
    String::from_utf8_lossy_owned(bytes)
}

/// Formats `names` as "`a`, `b`, `c`".
pub fn format_name_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED_NAMES: usize = 40;
    let mut names = names.into_iter();
    let mut quoted_names: Vec<_> =
        names.by_ref().take(MAX_LISTED_NAMES).map(|name| format!("`{name}`")).collect();
    quoted_names.extend(names.next().map(|_| "…".to_owned()));
    quoted_names.join(", ")
}

/// Truncates `text` to its first line and at most 40 characters.
pub fn truncate_for_message(text: &str) -> String {
    let prefix: String = text.chars().take_while(|character| *character != '\n').take(40).collect();
    if prefix.len() < text.trim_end().len() { prefix + "…" } else { prefix }
}
