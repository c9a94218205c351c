//! Converts the exit code, stdout and stderr of a program to a result or an error.

use encoding_rs::{Encoding, UTF_8};

use super::ProcessOutput;
use crate::runtime::{ActionOutput, CallContext, CallError, OutputValue, Response};

/// The maximum excerpt length, so that two excerpts and their labels are within the error message
/// length limit.
const MAX_EXCERPT_LENGTH: usize = 1800;
const ESCAPE: char = '\x1b';

pub fn convert_output(
    process_output: ProcessOutput,
    program: &str,
    call: &CallContext,
) -> Result<ActionOutput, CallError> {
    let ProcessOutput { exit_code, stdout, stderr } = process_output;
    let mut output = decode_stream(stdout, "stdout");
    let (stderr_text, stderr_notice) = decode_text(&stderr, "stderr");
    let stderr_excerpt = format_excerpt("stderr", &stderr_text, call);
    let is_stdout_empty = matches!(&output.value, OutputValue::Text(text) if text.is_empty());
    let status = exit_code.and_then(|code| u16::try_from(code).ok()).unwrap_or(u16::MAX);
    output.response = Some(Response::new(status, Vec::new()));
    output.notices.extend(stderr_notice);
    if exit_code == Some(0) {
        output.empty_result_text =
            is_stdout_empty.then(|| format!("`{program}` succeeded, with no output on stdout."));
        output.notices.extend(stderr_excerpt);
        return Ok(output);
    }

    let summary = match exit_code {
        Some(code) => format!("`{program}` failed with exit code {code}."),
        None => format!("`{program}` was terminated by a signal."),
    };
    let stdout_excerpt = match &output.value {
        OutputValue::Text(text) => format_excerpt("stdout", text, call),
        OutputValue::JsonText(json) => format_excerpt("stdout", json, call),
        _ => Some("stdout: [binary data]".to_owned()),
    };
    let mut lines = vec![summary];
    lines.extend(stdout_excerpt.into_iter().chain(stderr_excerpt));
    lines.append(&mut output.notices);
    if is_stdout_empty {
        output.value = decode_stream(stderr, "stderr").value;
    }
    Err(CallError::upstream(lines.join("\n")).with_response(status, output))
}

/// Decodes an output stream. Only objects and arrays are parsed as JSON, so a version such as
/// `1.10` is unchanged.
fn decode_stream(bytes: Vec<u8>, stream_name: &str) -> ActionOutput {
    let has_bom = Encoding::for_bom(&bytes).is_some();
    if !has_bom && bytes.contains(&0) && std::str::from_utf8(&bytes).is_err() {
        return OutputValue::Bytes(bytes).into();
    }
    let (text, notice) = decode_text(&bytes, stream_name);
    let output_value = if text.trim_start().starts_with(['{', '[']) {
        OutputValue::from_json_or_text(text)
    } else {
        OutputValue::Text(text)
    };
    ActionOutput { notices: notice.into_iter().collect(), ..output_value.into() }
}

/// Returns the text without escape sequences or final line breaks, and a notice of invalid bytes.
pub fn decode_text(bytes: &[u8], stream_name: &str) -> (String, Option<String>) {
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    let mut text = strip_escape_sequences(&text);
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    let notice = has_errors.then(|| {
        let encoding = encoding.name();
        format!("Bytes on {stream_name} that are not valid {encoding} are shown as \u{fffd}.")
    });
    (text, notice)
}

/// Removes ECMA-48 escape sequences. Other control characters, such as NUL separators, are data.
fn strip_escape_sequences(text: &str) -> String {
    let mut segments = text.split(ESCAPE);
    let first_segment = segments.next().unwrap_or_default();
    let remaining_texts = segments.map(|segment| {
        let remaining_text = match segment.split_at_checked(1) {
            // An operating system command, such as a hyperlink, ends at BEL or at the next escape.
            Some(("]", remaining_text)) => {
                return remaining_text
                    .find(['\x07', '\n'])
                    .map_or("", |index| remaining_text[index..].trim_prefix('\x07'));
            }
            Some(("[", remaining_text)) => {
                remaining_text.trim_start_matches(|character| matches!(character, ' '..='?'))
            }
            _ => segment.trim_start_matches(|character| matches!(character, ' '..='/')),
        };
        remaining_text.trim_prefix(|character| matches!(character, '0'..='~'))
    });
    std::iter::once(first_segment).chain(remaining_texts).collect()
}

/// Returns a redacted suffix of `text`, where errors usually appear, or `None` if `text` is blank.
pub fn format_excerpt(stream_name: &str, text: &str, call: &CallContext) -> Option<String> {
    let text = call.redact_string(text.trim().to_owned());
    match text.char_indices().rev().nth(MAX_EXCERPT_LENGTH - 1) {
        Some((start_index, _)) if start_index > 0 => Some(format!(
            "{stream_name} (last {MAX_EXCERPT_LENGTH} characters):\n{}",
            &text[start_index..]
        )),
        _ => (!text.is_empty()).then(|| format!("{stream_name}:\n{text}")),
    }
}
