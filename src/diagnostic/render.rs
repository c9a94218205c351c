//! Renders diagnostics as terminal text or JSON.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

use super::{Diagnostic, Severity, SourceLocation};

/// Renders `diagnostics` for a terminal, with ANSI styles.
pub fn render_diagnostics(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| render_diagnostic(diagnostic) + "\n\n").collect()
}

fn render_diagnostic(diagnostic: &Diagnostic) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let mut group = Group::with_title(level.primary_title(&diagnostic.message));
    if let Some(location) = &diagnostic.location {
        let ((line, column), path) =
            (location.get_start_position(), location.file.display().to_string());
        let (text, span) = extract_excerpt(location);
        let snippet = Snippet::source(text)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(span.clone()));
        // The renderer computes columns from the excerpt, which may start in mid-line.
        group = if text[..span.start].chars().count() + 1 == column {
            group.element(snippet.path(path))
        } else {
            group.element(Origin::path(path).line(line).char_column(column)).element(snippet)
        };
    }
    let help_messages = diagnostic.hint.iter().map(|hint| Level::HELP.message(hint));
    Renderer::styled().render(&[group.elements(help_messages)])
}

/// Returns the line on which `location` starts, and its range within that line. A minified
/// file is one long line, so the excerpt is limited to `MAX_CONTEXT_BYTES` on each side.
fn extract_excerpt(location: &SourceLocation) -> (&str, std::ops::Range<usize>) {
    const MAX_CONTEXT_BYTES: usize = 500;
    let text = location.text.as_str();
    let start = text.floor_char_boundary(location.span.start);
    let (window_start, window_end) = (
        text.floor_char_boundary(start.saturating_sub(MAX_CONTEXT_BYTES)),
        text.floor_char_boundary(start + MAX_CONTEXT_BYTES),
    );
    let excerpt_start = text[window_start..start]
        .rfind('\n')
        .map_or(window_start, |offset| window_start + offset + 1);
    let excerpt_end =
        text[start..window_end].find(['\r', '\n']).map_or(window_end, |offset| start + offset);
    let end = text.floor_char_boundary(location.span.end).clamp(start, excerpt_end);
    (&text[excerpt_start..excerpt_end], start - excerpt_start..end - excerpt_start)
}

/// Returns an array with one object per diagnostic. Missing fields are null.
pub fn diagnostics_to_json(diagnostics: &[Diagnostic]) -> Value {
    let diagnostic_to_object = |diagnostic: &Diagnostic| {
        let location = diagnostic.location.as_ref();
        let (line, column) = location.map(SourceLocation::get_start_position).unzip();
        let (end_line, end_column) = location.map(SourceLocation::get_end_position).unzip();
        json!({
            "severity": if diagnostic.severity == Severity::Error { "error" } else { "warning" },
            "message": diagnostic.message,
            "hint": diagnostic.hint,
            "file": location.map(|location| location.file.display().to_string()),
            "line": line,
            "column": column,
            "end_line": end_line,
            "end_column": end_column,
        })
    };
    diagnostics.iter().map(diagnostic_to_object).collect()
}
