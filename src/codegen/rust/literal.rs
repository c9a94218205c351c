//! Formats text as a Rust string literal, split into lines that the printer indents.

use std::fmt::Write;

use super::measure_width;
use serde_json::Value as Json;

/// The maximum literal width in columns, which allows for typical indentation.
const MAX_LITERAL_WIDTH: usize = 80;

/// Returns whether `character` is non-printing, or is rejected in source code by rustc or clippy.
pub fn is_invisible(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    character.is_control()
        || (character.is_whitespace() && character != ' ')
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn contains_invisible_character(text: &str) -> bool {
    let is_printable_ascii =
        text.bytes().fold(true, |is_printable, byte| is_printable & matches!(byte, b' '..=b'~'));
    !is_printable_ascii && text.chars().any(is_invisible)
}

/// Formats a single-line literal.
pub fn format_string_literal(text: &str) -> String {
    let mut literal = '"'.to_string();
    append_escaped_text(text, &mut literal);
    literal + "\""
}

fn append_escaped_text(text: &str, output: &mut String) {
    if !contains_invisible_character(text)
        && memchr::memchr2(b'"', b'\\', text.as_bytes()).is_none()
    {
        return output.push_str(text);
    }
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => output.extend(character.escape_default()),
            _ if is_invisible(character) => {
                write!(output, "{}", character.escape_unicode()).unwrap_or_default()
            }
            _ => output.push(character),
        }
    }
}

/// Returns the delimiters of a raw string for `text`, or `None` if it requires escapes.
fn find_raw_delimiters(text: &str) -> Option<(String, String)> {
    if contains_invisible_character(text) {
        return None;
    }
    let is_absent =
        |delimiter: &String| memchr::memmem::find(text.as_bytes(), delimiter.as_bytes()).is_none();
    let close_delimiter =
        (0..4).map(|hash_count| format!("\"{}", "#".repeat(hash_count))).find(is_absent)?;
    Some((format!("r{}\"", &close_delimiter[1..]), close_delimiter))
}

/// Formats `text` as the lines of a string literal, wrapped after newlines and between words.
pub fn format_text_lines(text: &str) -> Vec<String> {
    if text.contains(['"', '\\'])
        && text.len() <= MAX_LITERAL_WIDTH
        && let Some((open_delimiter, close_delimiter)) = find_raw_delimiters(text)
    {
        return vec![[&open_delimiter, text, &close_delimiter].concat()];
    }
    // Uses a wider limit for a short string, so that it is not wrapped for only one or two words.
    let max_width =
        if text.len() <= MAX_LITERAL_WIDTH + 5 { MAX_LITERAL_WIDTH + 5 } else { MAX_LITERAL_WIDTH };
    let mut lines = Vec::new();
    let (mut line, mut column) = ('"'.to_string(), 0);
    let mut escaped_text = String::new();
    for paragraph in text.split_inclusive('\n') {
        escaped_text.clear();
        append_escaped_text(paragraph, &mut escaped_text);
        for (index, word) in split_words(&escaped_text).enumerate() {
            let exceeds_width =
                column + measure_width(word) > max_width && word != " " && word != "\\n";
            // An empty line of `text` is appended to the preceding output line.
            if column > 0 && (exceeds_width || (index == 0 && paragraph != "\n")) {
                lines.push(
                    std::mem::replace(&mut line, String::with_capacity(MAX_LITERAL_WIDTH + 8))
                        + "\\",
                );
                column = 0;
            }
            // The compiler skips the spaces that follow a backslash and a line break.
            line.push_str(if line.is_empty() && word == " " { "\\x20" } else { word });
            column += measure_width(word);
        }
    }
    lines.push(line + "\"");
    lines
}

/// Splits `text` at possible line breaks, keeping template delimiters with their contents.
fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let (mut start, mut end) = (0, 0);
    text.split_inclusive([' ', '。', '，']).filter_map(move |segment| {
        end += segment.len();
        let is_inside_tag = segment.ends_with("{{ ")
            || segment.ends_with("{% ")
            || matches!(text.get(end..end + 2), Some("}}" | "%}"));
        let is_break_point = !is_inside_tag || segment == " " || end == text.len();
        is_break_point.then(|| &text[std::mem::replace(&mut start, end)..end])
    })
}

/// Formats the JSON in `source` as a string literal: indented if `is_indented`, otherwise unchanged
/// on one line.
pub fn format_json_lines(source: &str, is_indented: bool) -> Vec<String> {
    let Some((open_delimiter, close_delimiter)) = find_raw_delimiters(source) else {
        return vec![format_string_literal(source)];
    };
    let mut literal = open_delimiter;
    match is_indented.then(|| serde_json::from_str(source).ok()).flatten() {
        Some(json) => append_indented_json(&json, 0, 0, &mut literal),
        None => return vec![[&literal, source, &close_delimiter].concat()],
    }
    // Parsing resolves escapes, which can produce characters that a raw string cannot contain.
    if literal[close_delimiter.len() + 1..].contains(&close_delimiter)
        || literal.split('\n').any(contains_invisible_character)
    {
        return format_json_lines(source, false);
    }
    (literal + &close_delimiter).split('\n').map(str::to_owned).collect()
}

/// Appends `json` to `output`. An array or object stays on one line if its width after `column` is
/// within the limit.
fn append_indented_json(json: &Json, indent: usize, column: usize, output: &mut String) {
    let (open_bracket, close_bracket, members): (_, _, Vec<(Option<&String>, &Json)>) = match json {
        Json::Array(items) => ('[', ']', items.iter().map(|item| (None, item)).collect()),
        Json::Object(object) => {
            ('{', '}', object.iter().map(|(key, value)| (Some(key), value)).collect())
        }
        scalar => return output.push_str(&scalar.to_string()),
    };
    let is_flat = members.is_empty()
        || measure_flat_width(json, MAX_LITERAL_WIDTH.saturating_sub(column)).is_some();
    output.push(open_bracket);
    for (index, (key, value)) in members.into_iter().enumerate() {
        match (index, is_flat) {
            (0, true) => {}
            (_, true) => output.push_str(", "),
            (0, false) => write!(output, "\n{:1$}", "", indent + 2).unwrap_or_default(),
            (_, false) => write!(output, ",\n{:1$}", "", indent + 2).unwrap_or_default(),
        }
        let label = key.map(|key| format!("{}: ", Json::from(key.as_str()))).unwrap_or_default();
        output.push_str(&label);
        append_indented_json(
            value,
            indent + 2,
            if is_flat { 0 } else { indent + 2 + label.len() },
            output,
        );
    }
    if !is_flat {
        write!(output, "\n{:indent$}", "").unwrap_or_default();
    }
    output.push(close_bracket);
}

/// Returns the approximate single-line width of `json`, or `None` if it exceeds `available_width`.
fn measure_flat_width(json: &Json, available_width: usize) -> Option<usize> {
    let add_width = |column: usize, value| {
        Some(column + measure_flat_width(value, available_width.checked_sub(column)?)?)
    };
    let column = match json {
        Json::Array(items) => {
            items.iter().try_fold(0, |column, item| add_width(column + 2, item))?
        }
        Json::Object(object) => object
            .iter()
            .try_fold(0, |column, (key, value)| add_width(column + key.len() + 6, value))?,
        Json::String(text) => measure_width(text) + 2,
        scalar => scalar.to_string().len(),
    };
    (column <= available_width).then_some(column)
}
