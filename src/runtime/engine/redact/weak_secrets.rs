//! Weak secrets, such as `admin` or `1234`. They also occur in ordinary data, so a successful
//! result redacts them only in a credential context.

use std::ops::Range;

const MIN_STRONG_LENGTH: usize = 12;
/// The number of bytes before a match that are searched for a key or a URL scheme.
const MAX_CONTEXT_LENGTH: usize = 128;
const CREDENTIAL_SUFFIXES: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "pwd",
    "secret",
    "token",
    "credential",
    "authorization",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
];
/// Credential terms that must match a whole word of the key, because they are also suffixes of
/// other words (`bypass`, `spin`).
const CREDENTIAL_WORDS: [&str; 4] = ["pass", "pw", "pin", "auth"];

pub fn is_weak_secret(secret: &str) -> bool {
    secret.chars().count() < MIN_STRONG_LENGTH
        && (secret.chars().all(char::is_alphabetic) || secret.chars().all(char::is_numeric))
}

pub fn is_credential_key(key: &str) -> bool {
    let normalized_key =
        key.replace(|character: char| !character.is_ascii_alphabetic(), "").to_ascii_lowercase();
    let singular_key = normalized_key.strip_suffix('s').unwrap_or(&normalized_key);
    let last_segment =
        key.rsplit(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or(key);
    let last_camel_case_word = &last_segment[last_segment.rfind(char::is_uppercase).unwrap_or(0)..];
    let is_credential_word =
        |text: &str| CREDENTIAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    normalized_key == "key"
        || CREDENTIAL_SUFFIXES.iter().any(|suffix| singular_key.ends_with(suffix))
        || is_credential_word(last_segment)
        || is_credential_word(last_camel_case_word)
}

/// Whether `text[range]` is not part of a longer word.
pub fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
        && !text[range.end..].starts_with(char::is_alphanumeric)
}

/// Whether `text[range]` is in a URL's user info, follows `Bearer`, or is a credential key's value.
pub fn is_in_credential_context(text: &str, range: &Range<usize>) -> bool {
    let context_start = text.ceil_char_boundary(range.start.saturating_sub(MAX_CONTEXT_LENGTH));
    let (preceding_text, following_text) = (&text[context_start..range.start], &text[range.end..]);
    is_whole_word(text, range)
        && (is_in_user_info(preceding_text, following_text)
            || preceding_text.to_ascii_lowercase().ends_with("bearer ")
            || find_preceding_key(preceding_text).is_some_and(is_credential_key))
}

fn is_in_user_info(preceding_text: &str, following_text: &str) -> bool {
    let ends_authority =
        |character: char| character.is_whitespace() || "/?#\"'<>,".contains(character);
    let mut authority = following_text
        .chars()
        .take(MAX_CONTEXT_LENGTH)
        .take_while(|&character| !ends_authority(character));
    preceding_text.rsplit_once("://").is_some_and(|(_, prefix)| !prefix.contains(ends_authority))
        && authority.any(|character| character == '@')
}

/// Returns the `key` of a trailing `key=`, `key: `, `"key": "` or `<key>`.
fn find_preceding_key(preceding_text: &str) -> Option<&str> {
    let padding_chars = [' ', '\t', '"', '\'', '\\'];
    let key = preceding_text.trim_end_matches(padding_chars).strip_suffix([':', '=', '>'])?;
    key.trim_end_matches(padding_chars)
        .rsplit(|character: char| !character.is_alphanumeric() && !"_-".contains(character))
        .next()
}
