//! Converts a call's effects to mocks that contain no secret, for `--record`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::credentials::{
    find_bare_token, is_credential_header, is_sent_as_credential, register_credentials,
    register_output_credentials,
};
use super::{Mock, MockBody, MockKind};
use crate::runtime::template::GeneratedValues;
use crate::runtime::{
    ActionOutput, CallContext, Effect, Json, JsonObject, OutputValue, REDACTION_PLACEHOLDER,
    Response, lock_mutex,
};

pub struct CapturedEffect {
    pub effect: Effect,
    /// The output or the error message. `None` if the effect was cancelled.
    pub result: Option<Result<ActionOutput, String>>,
}

/// The redacted inputs and mocks that a test needs to replay a call.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub arguments: JsonObject,
    /// The variables that are set. A secret variable has a placeholder value.
    pub env: BTreeMap<String, String>,
    pub generated: GeneratedValues,
    pub mocks: Vec<Mock>,
}

pub fn format_placeholder_value(variable_name: &str) -> String {
    format!("test-{variable_name}")
}

/// Builds a recording from `effects`. The error is the reason that the call cannot be recorded.
pub fn create_recording(
    call: &CallContext,
    arguments: JsonObject,
    effects: Vec<CapturedEffect>,
) -> Result<Recording, String> {
    let mut arguments = Json::Object(arguments);
    register_credentials(call, &arguments);
    for output in
        effects.iter().filter_map(|captured_effect| captured_effect.result.as_ref()?.as_ref().ok())
    {
        register_output_credentials(call, output);
        if let Some(token) = find_bare_token(output)
            && effects
                .iter()
                .any(|captured_effect| is_sent_as_credential(&captured_effect.effect, &token))
        {
            call.register_secret(&token);
        }
    }
    call.redact_json(&mut arguments);
    let env = call.server.env().iter_values().map(|(variable, value)| {
        let is_secret = variable.secret || call.contains_secret(value);
        let value =
            if is_secret { format_placeholder_value(&variable.name) } else { value.to_owned() };
        (variable.name.to_string(), value)
    });
    let mocks = effects
        .into_iter()
        .filter_map(|captured_effect| create_mock(call, captured_effect).transpose());
    Ok(Recording {
        arguments: arguments.as_object_mut().map(std::mem::take).unwrap_or_default(),
        env: env.collect(),
        generated: call
            .scope
            .generated_values()
            .get()
            .map(|values| lock_mutex(values).clone())
            .unwrap_or_default(),
        mocks: mocks.collect::<Result<_, _>>()?,
    })
}

fn create_mock(
    call: &CallContext,
    captured_effect: CapturedEffect,
) -> Result<Option<Mock>, String> {
    let CapturedEffect { effect, result } = captured_effect;
    let Some(kind) = MockKind::from_effect_kind(effect.kind) else { return Ok(None) };
    let payload = kind.list_payload_segments(&effect.details).into_iter();
    let mut mock = Mock {
        kind,
        pattern: call.redact_string(effect.summary.clone()).replace(REDACTION_PLACEHOLDER, "*"),
        status: None,
        headers: Vec::new(),
        body: MockBody::Text(String::new()),
        sent: payload
            .filter(|payload_segment| !call.contains_secret(payload_segment))
            .map(str::to_owned)
            .collect(),
    };
    let output = match result.unwrap_or_else(|| Err("Timed out.".to_owned())) {
        Ok(output) => output,
        Err(message) => {
            return Ok(Some(Mock { body: MockBody::Error(call.redact_string(message)), ..mock }));
        }
    };
    if let Some(Response { status, headers, header_notice: _ }) = output.response {
        mock.status = Some(status);
        let public_headers = headers.into_iter().filter(|(name, _)| !name.ends_with("cookie"));
        mock.headers.extend(public_headers.map(|(name, value)| {
            let is_secret = is_credential_header(&name);
            (
                name,
                if is_secret {
                    REDACTION_PLACEHOLDER.to_owned()
                } else {
                    call.redact_string(value)
                },
            )
        }));
    }
    mock.body = match output.value {
        OutputValue::Bytes(bytes) if call.contains_secret(&String::from_utf8_lossy(&bytes)) => {
            return Err(format!("the binary response to `{}` contains a secret", mock.pattern));
        }
        OutputValue::Bytes(bytes) => MockBody::Bytes(bytes),
        OutputValue::Text(text) | OutputValue::VerbatimJson { text, .. } => {
            MockBody::Text(call.redact_string(text))
        }
        output_value => {
            let mut json = output_value.to_json(None).into_owned();
            call.redact_json(&mut json);
            MockBody::Json(json.to_string())
        }
    };
    Ok(Some(mock))
}
