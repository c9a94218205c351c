//! Reads a response as JSON, text in its charset, or bytes, and checks its status.

use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use reqwest::StatusCode;
use tokio::time::timeout_at;

use super::response_headers::format_result_headers;
use super::{Request, find_root_cause};
use crate::runtime::{
    ActionOutput, CallContext, CallError, OutputValue, Response, offload_if_large, to_plain_text,
};

/// Line-delimited media types whose response bodies may be unbounded.
const STREAM_MEDIA_TYPES: &[&str] = &[
    "application/json-seq",
    "application/jsonl",
    "application/jsonlines",
    "application/ndjson",
    "application/stream+json",
    "application/x-jsonlines",
    "application/x-ndjson",
    "text/event-stream",
];
/// Subtracted from the deadline so that reading a stream stops before the call times out.
const STREAM_DEADLINE_MARGIN: Duration = Duration::from_millis(50);
const OPEN_STREAM_NOTICE: &str = "[Incomplete: the stream was still open at the timeout. \
    The result has the complete lines that had arrived.]";

pub async fn read_response(
    mut response: reqwest::Response,
    call: &CallContext,
) -> Result<ActionOutput, CallError> {
    let status = response.status();
    let headers = response.headers().iter().map(|(name, value)| {
        (name.as_str().to_owned(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let response_head = Response::new(status.as_u16(), headers.collect());
    let content_type =
        response_head.get_header("content-type").unwrap_or_default().to_ascii_lowercase();
    let (media_type, parameters) = content_type.split_once(';').unwrap_or((&content_type, ""));
    let media_type = media_type.trim();
    let create_body_error =
        |reason| CallError::upstream(format!("The API returned HTTP {status}, but {reason}."));

    let mut body = Vec::new();
    let read_future = read_body(&mut response, &mut body, call.limits.max_read_bytes());
    let result = match call.deadline.filter(|_| STREAM_MEDIA_TYPES.contains(&media_type)) {
        Some(deadline) => timeout_at(deadline - STREAM_DEADLINE_MARGIN, read_future).await.ok(),
        None => Some(read_future.await),
    };
    let is_stream_open = result.transpose().map_err(create_body_error)?.is_none();
    if is_stream_open {
        body.truncate(body.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1));
    }
    // The client removes `Content-Encoding` when it decompresses the body.
    if let Some(encoding @ ("br" | "zstd" | "compress")) =
        response_head.get_header("content-encoding")
        && !body.is_empty()
    {
        return Err(create_body_error(format!(
            "the response's `Content-Encoding` is `{encoding}`; expected `gzip`, `deflate` or no encoding"
        )));
    }
    offload_if_large(body.len()).await;
    let mut output = decode_body(body, media_type, parameters, status.is_success());
    output.notices.extend(is_stream_open.then(|| OPEN_STREAM_NOTICE.to_owned()));
    output.response = Some(response_head);
    Ok(output)
}

/// Appends the response body to `body`, so that the received bytes are preserved if this future is
/// dropped.
async fn read_body(
    response: &mut reqwest::Response,
    body: &mut Vec<u8>,
    max_bytes: usize,
) -> Result<(), String> {
    let format_limit_error =
        || format!("the response body exceeds the limit of {max_bytes} bytes. Request less data");
    let content_length = usize::try_from(response.content_length().unwrap_or(0)).ok();
    body.reserve(
        content_length.filter(|&length| length <= max_bytes).ok_or_else(format_limit_error)?,
    );
    let format_read_error =
        |error| format!("the response body is incomplete: {}", find_root_cause(&error));
    while let Some(chunk) = response.chunk().await.map_err(format_read_error)? {
        if body.len() + chunk.len() > max_bytes {
            return Err(format_limit_error());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(())
}

fn decode_body(
    bytes: Vec<u8>,
    media_type: &str,
    parameters: &str,
    is_success: bool,
) -> ActionOutput {
    let charset = parameters.split(';').find_map(|parameter| {
        Encoding::for_label(parameter.trim().strip_prefix("charset=")?.trim_matches('"').as_bytes())
    });
    let is_json = media_type.ends_with("json");
    let is_text = is_json || media_type.starts_with("text/") || media_type.ends_with("xml");
    let is_media = ["image/", "audio/", "video/", "font/", "application/pdf"]
        .iter()
        .any(|prefix| media_type.starts_with(prefix));

    let charset = charset.or_else(|| find_xml_charset(&bytes));
    let (text, encoding, has_errors) =
        charset.unwrap_or(UTF_8).decode(if is_media && !is_text { &[] } else { &bytes });
    // An error body is useful as text even if some bytes are invalid.
    let expects_text = is_text || charset.is_some() || !is_success;
    let is_binary = if expects_text {
        has_errors && text.contains('\0')
    } else {
        has_errors || text.contains('\0')
    };
    let mut notices = Vec::new();
    let output_value = if is_binary || (text.is_empty() && is_media && !bytes.is_empty()) {
        OutputValue::Bytes(bytes)
    } else {
        notices.extend(has_errors.then(|| {
            format!("Bytes that are not valid {} are shown as \u{fffd}.", encoding.name())
        }));
        // Many APIs send JSON with a non-JSON or missing `Content-Type`.
        let has_json_prefix = text.trim_start().starts_with(['{', '[']);
        // Avoids copying the body if decoding did not change it.
        let is_unchanged = text.as_bytes().as_ptr_range() == bytes.as_ptr_range();
        let text = if is_unchanged {
            String::from_utf8(bytes).expect("the decoder validated these bytes")
        } else {
            text.into_owned()
        };
        if has_json_prefix && media_type == "text/plain" {
            OutputValue::from_plain_text(text)
        } else if is_json || has_json_prefix {
            OutputValue::from_json_or_text(text)
        } else {
            OutputValue::Text(text)
        }
    };
    let mime_type = (!media_type.is_empty()).then(|| media_type.to_owned());
    ActionOutput { mime_type, notices, ..output_value.into() }
}

/// Returns the encoding in an XML declaration.
fn find_xml_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, attribute_text) = std::str::from_utf8(declaration).ok()?.split_once("encoding")?;
    // A declaration that is readable as ASCII is not UTF-16, regardless of its declared encoding.
    Encoding::for_label(attribute_text.split(['"', '\'']).nth(1)?.as_bytes())
        .map(Encoding::output_encoding)
}

/// Converts a failure status to an error that quotes the body. On success, adds the result headers.
pub fn check_status(
    mut output: ActionOutput,
    request: &Request,
) -> Result<ActionOutput, CallError> {
    let Some(response) = &mut output.response else {
        return Ok(output);
    };
    let status_code = response.status;
    let format_status = || {
        let reason =
            StatusCode::from_u16(status_code).ok().and_then(|status| status.canonical_reason());
        reason.map_or_else(|| status_code.to_string(), |reason| format!("{status_code} {reason}"))
    };
    if matches!(status_code, 200..300 | 304) {
        let headers = format_result_headers(response, request);
        if matches!(&output.value, OutputValue::Text(text) if text.is_empty()) {
            output.empty_result_text =
                Some(format!("HTTP {}, with an empty body.{headers}", format_status()));
        } else if !headers.is_empty() {
            response.header_notice = Some(format!("Response headers:{headers}"));
        }
        return Ok(output);
    }
    let hint = match (status_code, response.get_header("retry-after")) {
        (401, _) => " The credential is missing, invalid or expired; ask the user to check the \
             credential."
            .to_owned(),
        (_, Some(delay)) => format!(" Retry-After: {delay}."),
        _ => String::new(),
    };
    let body = match &output.value {
        OutputValue::Text(text) | OutputValue::VerbatimJson { text, .. } => text.trim().into(),
        OutputValue::JsonText(json) => json.as_str().into(),
        OutputValue::Json(json) => to_plain_text(json),
        OutputValue::Bytes(bytes) => format!("[{} bytes of binary data]", bytes.len()).into(),
        OutputValue::Blocks(_) => "".into(),
    };
    let challenge = response
        .get_header("www-authenticate")
        .map(|challenge| format!("\nWWW-Authenticate: {challenge}"))
        .unwrap_or_default();
    let message = format!("The API returned HTTP {}.{hint}{challenge}\n{body}", format_status());
    Err(CallError::upstream(message.trim_end()).with_response(status_code, output))
}
