//! Decodes a file as JSON, text, or binary data with a MIME type.

use crate::runtime::{ActionOutput, OutputValue};

pub fn decode_file(name: &str, bytes: Vec<u8>) -> ActionOutput {
    let guessed_mime_type = mime_guess::from_path(name).first_raw();
    let is_textual = |mime_type: &str| {
        mime_type.starts_with("text/")
            || ["json", "xml", "yaml", "toml", "script", "sql"]
                .iter()
                .any(|suffix| mime_type.ends_with(suffix))
    };
    // A PDF or a small image may also be valid UTF-8.
    let is_media = guessed_mime_type.is_some_and(|mime_type| {
        !is_textual(mime_type)
            && ["image/", "audio/", "application/pdf"]
                .iter()
                .any(|prefix| mime_type.starts_with(prefix))
    });
    let text = (!is_media).then(|| encoding_rs::UTF_8.decode(&bytes));
    let text = text.filter(|(text, _, is_malformed)| !is_malformed && !text.contains('\0'));
    let Some(text) = text.map(|(text, ..)| text.into_owned()) else {
        let mut output = ActionOutput::from(OutputValue::Bytes(bytes));
        if guessed_mime_type.is_some_and(is_textual) {
            output
                .notices
                .push(format!("`{name}` is not UTF-8 or UTF-16 text, so it is returned as bytes."));
        }
        return output.with_mime_type(guessed_mime_type.unwrap_or("application/octet-stream"));
    };
    // Detection by extension would classify a TypeScript `.ts` file as `video/mp2t`.
    let mime_type =
        guessed_mime_type.filter(|mime_type| is_textual(mime_type)).unwrap_or("text/plain");
    let empty_result_text = text.is_empty().then(|| "The file is empty.".to_owned());
    let output_value = if mime_type.ends_with("json") {
        OutputValue::from_json_or_text(text)
    } else {
        OutputValue::Text(text)
    };
    ActionOutput { empty_result_text, ..output_value.into() }.with_mime_type(mime_type)
}
