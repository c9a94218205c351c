//! Escapes user text for doc comments and Markdown.

use super::literal::is_invisible;
use super::{MAX_LINE_WIDTH, measure_width};

const MAX_SUMMARY_LENGTH: usize = 240;

/// Returns the first sentence of `text` on one line.
pub fn extract_summary(text: &str) -> String {
    let mut summary = String::new();
    let paragraph = text.trim().lines().take_while(|line| !line.trim().is_empty());
    for word in paragraph.flat_map(str::split_whitespace) {
        summary.push_str(if summary.is_empty() { "" } else { " " });
        summary.extend(word.chars().filter(|character| !is_invisible(*character)));
        if summary.len() > MAX_SUMMARY_LENGTH {
            summary.truncate(summary.floor_char_boundary(MAX_SUMMARY_LENGTH));
            return summary + "…";
        }
        let is_abbreviation =
            || word.len() <= 2 || word.ends_with("e.g.") || word.ends_with("i.e.");
        if word.ends_with(['.', '。']) && !is_abbreviation() {
            break;
        }
    }
    summary
}

/// Escapes `text` as one line of Markdown in which no link, tag, list, table cell or code block can
/// start.
pub fn escape_markdown(text: &str) -> String {
    split_escaped_words(text).join(" ")
}

/// Wraps `text` into comment lines that start with `marker`, such as `///`.
pub fn format_doc_comment(marker: &str, text: &str) -> String {
    let (mut comment, mut column) = (String::new(), MAX_LINE_WIDTH);
    for word in split_escaped_words(text) {
        if column + 1 + measure_width(&word) > MAX_LINE_WIDTH
            && (comment.is_empty() || !starts_markdown_block(&word))
        {
            comment.push_str(if comment.is_empty() { "" } else { "\n" });
            comment.push_str(marker);
            column = marker.len();
        }
        comment.push(' ');
        comment.push_str(&word);
        column += 1 + measure_width(&word);
    }
    if comment.is_empty() { comment } else { comment + "\n" }
}

/// Returns whether a line that starts with `word` could be a list, heading, rule or fence.
fn starts_markdown_block(word: &str) -> bool {
    let text_after_digits = word.trim_start_matches(|character: char| character.is_ascii_digit());
    word.starts_with(['-', '+', '#', '=', '~', '_', '!'])
        || (text_after_digits.len() < word.len() && matches!(text_after_digits, "." | ")"))
}

/// Splits `text` into escaped words. A code span counts as one word.
fn split_escaped_words(text: &str) -> Vec<String> {
    let preserves_code_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut words, mut word, mut is_in_code_span) = (Vec::new(), String::new(), false);
    let mut previous_char = ' ';
    for character in text.chars().chain([' ']) {
        match character {
            _ if character.is_whitespace() && is_in_code_span => word.push(' '),
            _ if character.is_whitespace() => words.extend(format_word(std::mem::take(&mut word))),
            _ if is_invisible(character) => {}
            '`' if preserves_code_spans => {
                is_in_code_span = !is_in_code_span;
                word.push(character);
            }
            '|' => word.push_str("\\|"),
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '&' if !is_in_code_span => {
                word.extend(['\\', character])
            }
            '_' if !is_in_code_span && !previous_char.is_alphanumeric() => word.push_str("\\_"),
            _ => word.push(character),
        }
        previous_char = character;
    }
    if let Some(first_word) =
        words.first_mut().filter(|first_word| starts_markdown_block(first_word))
    {
        first_word.insert(
            first_word.find(|character: char| !character.is_ascii_digit()).unwrap_or(0),
            '\\',
        );
    }
    words
}

/// Converts a URL in `word` to a code span, because rustdoc warns about bare URLs.
fn format_word(word: String) -> Option<String> {
    if word.contains("://") && !(word.starts_with('`') && word.matches('`').count() == 2) {
        let unformatted_word = word.replace(['\\', '`'], "").replace('|', "\\|");
        let (url, punctuation) =
            unformatted_word.split_at(unformatted_word.trim_end_matches(['.', ',']).len());
        return Some(format!("`{url}`{punctuation}"));
    }
    (!word.is_empty()).then_some(word)
}
