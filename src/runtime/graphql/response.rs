//! Converts a GraphQL response to its `data`, or to an error.

use crate::runtime::{
    ActionOutput, CallContext, CallError, Json, OutputValue, WriteStatus, as_list, iter_members,
    replace_lone_surrogates, to_plain_text, truncate_with_ellipsis,
};

const MAX_LISTED_ERRORS: usize = 10;
const MAX_ERROR_LENGTH: usize = 1_000;

/// The top-level entries of a response, as JSON text.
#[derive(Default)]
struct ResponseEnvelope<'a> {
    data: Option<&'a str>,
    errors: Option<&'a str>,
}

impl<'a> ResponseEnvelope<'a> {
    fn parse(output: &'a ActionOutput) -> Self {
        let mut envelope = Self::default();
        let object = output.value.as_json_text().filter(|_| output.value.is_json_object());
        for (key, value) in object.into_iter().flat_map(iter_members) {
            match key {
                "\"data\"" => envelope.data = Some(value),
                "\"errors\"" if !matches!(value, "null" | "[]") => envelope.errors = Some(value),
                _ => {}
            }
        }
        envelope
    }
}

/// Returns the response's `data`. A response with `errors` succeeds only if some root field is
/// non-null.
pub fn extract_data(
    mut output: ActionOutput,
    is_mutation: bool,
    call: &CallContext,
) -> Result<ActionOutput, CallError> {
    let ResponseEnvelope { data, errors } = ResponseEnvelope::parse(&output);
    let errors = errors.map(parse_errors);
    let has_value = |object: &str| iter_members(object).any(|(_, value)| value != "null");
    let usable_data =
        data.filter(|data| data.starts_with('{') && (errors.is_none() || has_value(data)));
    if let Some(data) = usable_data {
        output.value = OutputValue::JsonText(data.to_owned().into());
        output.mime_type = Some("application/json".to_owned());
        output.notices.extend(errors.map(|errors| {
            let error_list = format_errors(&errors, call);
            format!("[Incomplete: the API returned errors with the data, so a null may be a failed field.{error_list}]")
        }));
        return Ok(output);
    }
    // A response to a request that was rejected before execution has no `data` entry and no `path`.
    let is_request_rejected = data.is_none()
        && errors
            .as_ref()
            .is_some_and(|errors| as_list(errors).iter().all(|error| error["path"].is_null()));
    if is_mutation && !is_request_rejected {
        call.record_write(WriteStatus::Unknown);
    }
    let Some(errors) = errors else {
        let body = call.redact_string(to_plain_text(&output.to_json()).into_owned());
        return Err(CallError::upstream(format!(
            "The response is not a GraphQL response: expected a JSON object with `data` or `errors`. \
             Ask the user to check the source's `url`. The body starts with: {}",
            truncate_with_ellipsis(&body, 200)
        )));
    };
    let message = format!("The API returned errors and no data:{}", format_errors(&errors, call));
    let status = output.response.as_ref().map_or(200, |response| response.status);
    Err(CallError::upstream(message).with_response(status, output))
}

/// Parses `text`, or returns it as a JSON string if it exceeds the parser's nesting limit.
fn parse_errors(text: &str) -> Json {
    serde_json::from_slice(&replace_lone_surrogates(text.as_bytes()))
        .unwrap_or_else(|_| text.into())
}

/// Formats each of `errors` as one line, with its path and other details.
fn format_errors(errors: &Json, call: &CallContext) -> String {
    let errors = as_list(errors);
    let mut error_list = String::new();
    for error in errors.iter().take(MAX_LISTED_ERRORS) {
        // Redaction precedes truncation, which could otherwise leave part of a secret.
        let line = call.redact_string(format_error(error));
        error_list += &format!("\n- {}", truncate_with_ellipsis(&line, MAX_ERROR_LENGTH));
    }
    if errors.len() > MAX_LISTED_ERRORS {
        error_list += &format!("\n- and {} more", errors.len() - MAX_LISTED_ERRORS);
    }
    error_list
}

fn format_error(error: &Json) -> String {
    let (Some(fields), Some(message)) = (error.as_object(), error["message"].as_str()) else {
        return to_plain_text(error).into_owned();
    };
    let mut line = message.to_owned();
    if let Some(path) = error["path"].as_array() {
        line += &format!(" (at {})", Vec::from_iter(path.iter().map(to_plain_text)).join("."));
    }
    // `locations` refer to the GraphQL document, which is not sent to the model.
    let is_detail_key = |key: &str| !matches!(key, "message" | "path" | "locations");
    for (key, value) in fields.iter().filter(|(key, value)| is_detail_key(key) && !value.is_null())
    {
        line += &format!(" {key}: {value}");
    }
    line
}
