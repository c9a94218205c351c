//! Prints a call's steps and effects for `--trace`, and collects its effects for `--record`.

use std::sync::Mutex;
use std::time::Instant;

use super::credentials::{
    find_bare_token, is_credential_header, register_credentials, register_output_credentials,
};
use super::record::CapturedEffect;
use crate::runtime::{
    ActionOutput, CallContext, CallError, Effect, JsonObject, OutputValue, REDACTION_PLACEHOLDER,
    Tracer, lock_mutex, truncate_with_ellipsis,
};

const MAX_BODY_LENGTH: usize = 20_000;
/// The maximum length of a printed step result. Lower than `MAX_BODY_LENGTH`, because a step's
/// result often duplicates the preceding response.
const MAX_STEP_RESULT_LENGTH: usize = 500;

pub struct CallTracer {
    should_print_trace: bool,
    start_time: Instant,
    /// A separate context for the credentials found in arguments and responses. Registering them in
    /// the traced call's context would change the call's result.
    credential_context: CallContext,
    /// The effects in start order, each with its start time.
    effects: Mutex<Vec<(Instant, CapturedEffect)>>,
}

impl CallTracer {
    pub fn new(should_print_trace: bool, call: &CallContext, arguments: &JsonObject) -> Self {
        let credential_context = CallContext::new(call.server.clone());
        register_credentials(&credential_context, &arguments.clone().into());
        Self {
            should_print_trace,
            start_time: Instant::now(),
            credential_context,
            effects: Mutex::default(),
        }
    }

    /// Prints the final trace line, and returns the call's effects.
    pub fn finish_call(&self, call: &CallContext) -> Vec<CapturedEffect> {
        let effects = std::mem::take(&mut *lock_mutex(&self.effects));
        for (index, (_, captured_effect)) in effects.iter().enumerate() {
            if captured_effect.result.is_none() {
                self.print_entry(call, &format!("request {} was cancelled", index + 1), "", 0);
            }
        }
        self.print_entry(call, "the call ended", "", 0);
        effects.into_iter().map(|(_, captured_effect)| captured_effect).collect()
    }

    fn print_entry(&self, call: &CallContext, summary: &str, details: &str, max_length: usize) {
        if !self.should_print_trace {
            return;
        }
        let redact_text =
            |text: &str| self.credential_context.redact_string(call.redact_string(text.to_owned()));
        let details = truncate_with_ellipsis(&redact_text(details), max_length);
        let elapsed_ms = self.start_time.elapsed().as_millis();
        let mut text = format!("[{elapsed_ms:>5} ms] {}", redact_text(summary));
        for line in details.trim_end().lines() {
            text += format!("\n           {}", mask_credential_header(line)).trim_end();
        }
        // A response is untrusted, and may contain terminal escape sequences.
        let is_unsafe_char =
            |character: char| character.is_control() && !"\n\t".contains(character);
        eprintln!("{}", text.replace(is_unsafe_char, "\u{fffd}"));
    }
}

impl Tracer for CallTracer {
    fn begin_effect(&self, call: &CallContext, effect: Effect) -> usize {
        let effects = &mut *lock_mutex(&self.effects);
        let summary = format!("request {}", effects.len() + 1);
        self.print_entry(call, &summary, &effect.details, MAX_BODY_LENGTH);
        effects.push((Instant::now(), CapturedEffect { effect, result: None }));
        effects.len() - 1
    }

    fn finish_effect(
        &self,
        call: &CallContext,
        index: usize,
        result: Result<&ActionOutput, &CallError>,
    ) {
        let result = result.or_else(|error| error.response.as_deref().ok_or(&error.message));
        if let (Ok(output), true) = (result, self.should_print_trace) {
            register_output_credentials(&self.credential_context, output);
            // The response is printed before a later request can identify `token` as a credential.
            if let Some(token) = find_bare_token(output) {
                self.credential_context.register_secret(&token);
            }
        }
        let effects = &mut *lock_mutex(&self.effects);
        let (start_time, captured_effect) = &mut effects[index];
        let (status, details) = match result {
            Ok(output) => {
                let response_head = output.response.as_ref();
                let headers = response_head.iter().flat_map(|response_head| &response_head.headers);
                let headers = headers.filter(|(_, value)| !value.is_empty());
                let headers: String =
                    headers.map(|(name, value)| format!("{name}: {value}\n")).collect();
                let separator = if headers.is_empty() { "" } else { "\n" };
                let status =
                    response_head.map(|response_head| format!(": status {}", response_head.status));
                (status.unwrap_or_default(), headers + separator + &format_body(output))
            }
            Err(message) => (": failed".to_owned(), message.clone()),
        };
        let summary =
            format!("response {} after {} ms{status}", index + 1, start_time.elapsed().as_millis());
        self.print_entry(call, &summary, &details, MAX_BODY_LENGTH);
        captured_effect.result = Some(result.cloned().map_err(String::clone));
    }

    fn report_event(&self, call: &CallContext, summary: &str, output: Option<&ActionOutput>) {
        let output = output.filter(|_| self.should_print_trace);
        output.inspect(|output| register_output_credentials(&self.credential_context, output));
        // A step's `select` or `text` may have extracted a substring of a secret, so the redacted
        // output is printed.
        let redacted_output = output.map(|output| call.redact_output(output.clone()));
        let details = redacted_output.map(|redacted_output| match redacted_output {
            Ok(redacted_output) => format_body(&redacted_output.into_inner()),
            Err(error) => error.message,
        });
        self.print_entry(call, summary, &details.unwrap_or_default(), MAX_STEP_RESULT_LENGTH);
    }
}

fn format_body(output: &ActionOutput) -> String {
    match &output.value {
        OutputValue::Text(text) | OutputValue::VerbatimJson { text, .. } => text.clone(),
        OutputValue::Bytes(bytes) => format!("[{} bytes of binary data]", bytes.len()),
        output_value => output_value.clone().into_json_text(),
    }
}

/// Masks a credential header, because upstream cookies and tokens may not be registered secrets.
fn mask_credential_header(line: &str) -> String {
    let is_header_name = |name: &str| {
        name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    };
    // A redacted value keeps its scheme, such as `Bearer`. A list of values is still masked, since
    // it may contain unredacted cookies.
    let is_redacted =
        |value: &str| value.ends_with(REDACTION_PLACEHOLDER) && !value.contains([';', ',']);
    match line.split_once(": ") {
        Some((name, value))
            if is_header_name(name) && is_credential_header(name) && !is_redacted(value) =>
        {
            format!("{name}: {REDACTION_PLACEHOLDER}")
        }
        _ => line.to_owned(),
    }
}
