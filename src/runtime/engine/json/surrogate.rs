//! Replaces lone UTF-16 surrogates, which JavaScript and Python write and accept but `serde_json`
//! rejects.

use std::borrow::Cow;

const ESCAPE_LENGTH: usize = r"\ud83d".len();

/// Replaces each unpaired surrogate escape in `json` with `\ufffd`. Copies `json` only if it
/// contains such an escape.
pub fn replace_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let parse_escape = |offset: usize| {
        let digits = json.get(offset..offset + ESCAPE_LENGTH)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut output, mut escape_end) = (Cow::Borrowed(json), 0);
    for offset in memchr::memchr_iter(b'\\', json) {
        if offset < escape_end {
            continue;
        }
        escape_end = offset + 2;
        match parse_escape(offset) {
            Some(0xD800..=0xDBFF)
                if matches!(parse_escape(offset + ESCAPE_LENGTH), Some(0xDC00..=0xDFFF)) =>
            {
                escape_end = offset + 2 * ESCAPE_LENGTH;
            }
            Some(0xD800..=0xDFFF) => {
                output.to_mut()[offset..offset + ESCAPE_LENGTH].copy_from_slice(br"\ufffd");
            }
            _ => {}
        }
    }
    output
}
