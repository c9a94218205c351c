//! Formats spec text for a table cell or a package manifest field.

use crate::runtime::manifest::Schema;

pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Joins `text` into one line, truncated at a word boundary to `max_length` characters.
pub fn truncate_to_line(text: &str, max_length: usize) -> String {
    let line = collapse_whitespace(text);
    if line.chars().count() <= max_length {
        return line;
    }
    let truncated_line: String = line.chars().take(max_length - 1).collect();
    let whole_words = truncated_line
        .rsplit_once(' ')
        .map(|(whole_words, _)| whole_words)
        .filter(|whole_words| whole_words.len() > truncated_line.len() / 2);
    format!("{}…", whole_words.unwrap_or(&truncated_line))
}

/// Formats the argument names as `required, optional?`.
pub fn format_argument_list(input: &Schema) -> String {
    let properties = input.properties().into_iter();
    let names =
        properties.map(|(name, _, is_required)| if is_required { name } else { name + "?" });
    names.collect::<Vec<_>>().join(", ")
}
