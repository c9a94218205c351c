//! Finds a string whose punctuation may be escaped for JSON, a URL or HTML, each character
//! independently.

use std::ops::Range;

use memchr::memmem::Finder;

/// The maximum length in bytes of one escaped character.
const MAX_ESCAPE_LENGTH: usize = 24;
const NAMED_ENTITIES: [(char, &str); 5] =
    [('&', "amp;"), ('<', "lt;"), ('>', "gt;"), ('"', "quot;"), ('\'', "apos;")];

pub struct SecretPattern {
    prefix: String,
    /// The longest alphanumeric substring, which no encoder escapes.
    anchor: Finder<'static>,
    suffix: String,
}

impl SecretPattern {
    pub fn new(text: &str) -> Self {
        let alphanumeric_runs = text.split(|character: char| !character.is_ascii_alphanumeric());
        let anchor = alphanumeric_runs
            .max_by_key(|alphanumeric_run| alphanumeric_run.len())
            .filter(|alphanumeric_run| !alphanumeric_run.is_empty())
            .unwrap_or(text);
        let (prefix, suffix) = text.split_once(anchor).unwrap_or_default();
        Self {
            prefix: prefix.to_owned(),
            anchor: Finder::new(anchor).into_owned(),
            suffix: suffix.to_owned(),
        }
    }

    /// Whether a match can start with `byte`. This check must be fast, because `anchor` may be a
    /// common word.
    fn may_start_with(&self, byte: u8) -> bool {
        matches!(byte, b'%' | b'&' | b'\\' | b'+')
            || self.prefix.bytes().next().is_none_or(|first_byte| first_byte == byte)
    }

    pub fn find_matches<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.anchor.find_iter(bytes).filter_map(|offset| {
            let end_offset =
                find_end_offsets(&self.suffix, bytes, offset + self.anchor.needle().len())
                    .into_iter()
                    .max()?;
            let min_start_offset = offset.saturating_sub(self.prefix.len() * MAX_ESCAPE_LENGTH);
            let start_offset = (min_start_offset..=offset.checked_sub(self.prefix.len())?)
                .filter(|&start_offset| self.may_start_with(bytes[start_offset]))
                .find(|&start_offset| {
                    find_end_offsets(&self.prefix, bytes, start_offset).contains(&offset)
                })?;
            Some(start_offset..end_offset)
        })
    }
}

/// Returns the offsets in `bytes` at which a match of `text` from `start_offset` may end. There may
/// be several, because `%`, `&` and `\` can be literals or start an escape.
fn find_end_offsets(text: &str, bytes: &[u8], start_offset: usize) -> Vec<usize> {
    let mut end_offsets = vec![start_offset];
    for character in text.chars() {
        let remainders =
            end_offsets.iter().flat_map(|&offset| strip_encoded_char(character, &bytes[offset..]));
        end_offsets = remainders.map(|remainder| bytes.len() - remainder.len()).collect();
        end_offsets.sort_unstable();
        end_offsets.dedup();
        if end_offsets.is_empty() {
            break;
        }
    }
    end_offsets
}

/// Returns the remainder of `bytes` after each encoding of `character` that is a prefix of `bytes`.
fn strip_encoded_char(character: char, bytes: &[u8]) -> Vec<&[u8]> {
    let utf8_bytes = character.encode_utf8(&mut [0; 4]).as_bytes().to_owned();
    let mut remainders = Vec::from_iter(bytes.strip_prefix(utf8_bytes.as_slice()));
    let code_point = u32::from(character);
    match bytes.first() {
        _ if character.is_ascii_alphanumeric() => {}
        Some(b'+') if character == ' ' => remainders.push(&bytes[1..]),
        Some(b'%') => {
            let percent_encode = |prefix: &str| {
                utf8_bytes.iter().map(|byte| format!("{prefix}{byte:02x}")).collect::<String>()
            };
            remainders.extend(
                ["%", "%25"]
                    .into_iter()
                    .filter_map(|prefix| strip_prefix_ignore_case(bytes, &percent_encode(prefix))),
            );
        }
        Some(b'&') => {
            let named_entities = NAMED_ENTITIES
                .iter()
                .filter(|(entity_char, _)| *entity_char == character)
                .map(|(_, name)| (*name).to_owned());
            let entities = [
                format!("#x{code_point:x};"),
                format!("#{code_point};"),
                format!("#{code_point:03};"),
            ]
            .into_iter()
            .chain(named_entities);
            remainders.extend(
                entities.filter_map(|entity| strip_prefix_ignore_case(&bytes[1..], &entity)),
            );
        }
        // JSON inside a JSON string doubles its backslashes.
        Some(b'\\') => {
            for backslashes in [r"\", r"\\", r"\\\", r"\\\\"] {
                let unicode_escape: String = character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|code_unit| format!("{backslashes}u{code_unit:04x}"))
                    .collect();
                let short_escape = character
                    .escape_default()
                    .last()
                    .filter(|_| character.is_ascii())
                    .unwrap_or(character);
                remainders.extend(
                    [unicode_escape, format!("{backslashes}{short_escape}")]
                        .iter()
                        .filter_map(|escape| strip_prefix_ignore_case(bytes, escape)),
                );
            }
        }
        _ => {}
    }
    remainders
}

fn strip_prefix_ignore_case<'a>(bytes: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (actual_prefix, remainder) = bytes.split_at_checked(prefix.len())?;
    actual_prefix.eq_ignore_ascii_case(prefix.as_bytes()).then_some(remainder)
}
