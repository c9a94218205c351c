//! Shortens a document's descriptions and converts them to plain text.

use std::borrow::Cow;

use crate::runtime::{Json, to_plain_text};

const MAX_LIST_ITEMS: usize = 24;
const FORMATTING_TAGS: [&str; 16] = [
    "p",
    "br",
    "div",
    "span",
    "a",
    "b",
    "i",
    "em",
    "strong",
    "code",
    "ul",
    "ol",
    "li",
    "pre",
    "note",
    "important",
];

/// Truncates `text` to about `max_length` bytes, preferably at a sentence boundary.
pub fn truncate_description(text: &str, max_length: usize) -> String {
    let text = strip_html(&text[..text.floor_char_boundary(max_length * 4)]);
    let text = text.trim();
    if text.len() <= max_length {
        return text.to_owned();
    }
    let truncated_text = &text[..text.floor_char_boundary(max_length)];
    let sentence_ends = [". ", ".\n", "\n\n", "。"]
        .map(|terminator| truncated_text.rfind(terminator).map(|index| index + terminator.len()));
    match sentence_ends
        .into_iter()
        .max()
        .flatten()
        .filter(|&sentence_end| sentence_end > max_length / 3)
    {
        Some(sentence_end) => truncated_text[..sentence_end].trim_end().to_owned(),
        None => {
            let word_end = truncated_text
                .rfind([' ', '\n'])
                .filter(|&word_end| word_end > max_length / 2)
                .unwrap_or(truncated_text.len());
            format!("{}…", truncated_text[..word_end].trim_end())
        }
    }
}

/// Strips formatting tags. Other tags, such as `<token>`, are content and are kept.
fn strip_html(text: &str) -> Cow<'_, str> {
    if !text.contains("</") && !text.contains("<br") && !text.contains('\r') {
        return text.into();
    }
    let mut segments = text.split('<');
    let mut plain_text = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let tag = segment
            .split_once('>')
            .map(|(tag, following_text)| (tag.trim_matches('/').split(' ').next(), following_text));
        match tag {
            Some((Some(name), following_text)) if FORMATTING_TAGS.contains(&name) => {
                if matches!(name, "p" | "br" | "li") && !plain_text.ends_with('\n') {
                    plain_text.push('\n');
                }
                plain_text += if name == "code" { "`" } else { "" };
                plain_text += following_text;
            }
            _ => plain_text.extend(["<", segment]),
        }
    }
    plain_text.replace('\r', "").into()
}

pub fn append_sentence(text: &mut String, sentence: &str) {
    if !text.is_empty() {
        *text += if text.ends_with(['.', '!', '?', '…', '。', ':']) { " " } else { ". " };
    }
    *text += sentence;
}

/// Formats `a, b, c`. A long list is truncated and followed by the count of omitted items.
pub fn format_list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items = items.into_iter();
    let included_items: Vec<_> = items
        .by_ref()
        .take(MAX_LIST_ITEMS)
        .map(|item| truncate_description(item.as_ref(), 100))
        .collect();
    match items.count() {
        0 => included_items.join(", "),
        omitted_count => format!("{} and {omitted_count} more", included_items.join(", ")),
    }
}

pub fn format_values(values: &[Json]) -> String {
    format_list(values.iter().map(to_plain_text))
}
