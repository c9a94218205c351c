//! Separates raw data from redacted data.
//!
//! An [`ActionOutput`] and [`CallContext::scope`] are raw: conditions and requests read them. Only
//! a [`RedactedOutput`] can be sent to the client. A secret cannot be found after an expression has
//! sliced it, so an expression whose input contains a secret is evaluated twice: on the raw input,
//! and on the redacted input to produce the [`DerivedContent`] that the client receives.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{ContentBlock, ResourceContents};

use super::super::json::serialize_json;
use super::{REDACTION_PLACEHOLDER, RedactionPolicy};
use crate::runtime::{
    ActionOutput, Binding, CallContext, CallError, CowStr, Json, OutputValue, Scope, Template,
};

const REDACTION_NOTICE: &str = "[The result was changed by redaction: a secret in the data was \
    replaced. Do not write the placeholder back.]";
const WITHHELD_MESSAGE: &str =
    "The action ran, but its binary result contains a secret and was withheld.";

/// An output that is safe to send to the client. Its rendered `text` has already replaced its
/// `value`.
pub struct RedactedOutput(ActionOutput);

impl RedactedOutput {
    pub fn into_inner(self) -> ActionOutput {
        self.0
    }
}

/// An output's data and text as computed from redacted input, or the error message of that
/// computation.
#[derive(Clone, Debug)]
pub struct DerivedContent(Result<(OutputValue, Option<String>), String>);

impl DerivedContent {
    /// Applies [`ActionOutput::discard_text`] to the derived content.
    pub(in crate::runtime::engine) fn discard_text(&mut self) {
        if let Ok((output_value, text)) = &mut self.0 {
            *text = None;
            output_value.discard_verbatim_text();
        }
    }

    /// Applies [`ActionOutput::apply_text`] to the derived content.
    pub(in crate::runtime::engine) fn apply_text(&mut self) {
        if let Ok((output_value, text)) = &mut self.0
            && let Some(text) = text.take()
        {
            *output_value = OutputValue::Json(text.into());
        }
    }
}

/// A template variable in its raw and redacted versions.
#[derive(Clone, Debug, Default)]
pub struct SplitBinding {
    pub raw_binding: Binding,
    /// The redacted value, or `None` if it equals `raw_binding`.
    pub redacted_binding: Option<Binding>,
}

impl SplitBinding {
    /// Returns a copy of this mapping with `field` added as `name`.
    #[must_use]
    pub fn with_field(&self, name: impl Into<CowStr>, field: Self) -> Self {
        let name = name.into();
        let redacted_binding =
            (self.redacted_binding.is_some() || field.redacted_binding.is_some()).then(|| {
                self.get_redacted_binding()
                    .with_fields([(name.clone(), field.get_redacted_binding().clone())])
            });
        Self {
            raw_binding: self.raw_binding.with_fields([(name, field.raw_binding)]),
            redacted_binding,
        }
    }

    pub fn get_redacted_binding(&self) -> &Binding {
        self.redacted_binding.as_ref().unwrap_or(&self.raw_binding)
    }
}

impl From<Binding> for SplitBinding {
    fn from(raw_binding: Binding) -> Self {
        Self { raw_binding, redacted_binding: None }
    }
}

/// Joins outputs into one JSON list, in its raw and redacted versions.
#[derive(Default)]
pub struct ListBuilder {
    /// The raw items, comma-separated.
    raw_items: String,
    /// The redacted items, or `None` if they equal `raw_items`.
    derived_items: Option<Result<String, String>>,
}

impl ListBuilder {
    /// Appends `output` as one item. Returns its size in bytes.
    pub fn push_item(&mut self, output: ActionOutput, call: &CallContext) -> usize {
        self.append_output(output, call, |json| json)
    }

    /// Appends the items of a list, nothing for null, and any other `output` as one item.
    pub fn push_page(&mut self, output: ActionOutput, call: &CallContext) -> usize {
        self.append_output(output, call, |json| match json {
            "null" => "",
            json => json.strip_circumfix('[', ']').unwrap_or(json),
        })
    }

    fn append_output(
        &mut self,
        mut output: ActionOutput,
        call: &CallContext,
        get_items: fn(&str) -> &str,
    ) -> usize {
        let append_items = |item_buffer: &mut String, json: &str| {
            let items = get_items(json);
            if !item_buffer.is_empty() && !items.is_empty() {
                item_buffer.push(',');
            }
            item_buffer.push_str(items);
        };
        output.apply_text();
        let derived_json = match (output.derived_content.take(), &output.value) {
            (Some(derived_json), _) => {
                Some(derived_json.0.map(|(output_value, _)| output_value.into_json_text()))
            }
            // Joining converts bytes to a string, so they are checked for secrets here.
            (None, OutputValue::Bytes(bytes)) => {
                call.check_bytes_for_secrets(bytes).err().map(|error| Err(error.message))
            }
            (None, _) => None,
        };
        let raw_json = output.into_json_text();
        if derived_json.is_some() && self.derived_items.is_none() {
            self.derived_items = Some(Ok(self.raw_items.clone()));
        }
        match (&mut self.derived_items, derived_json) {
            (Some(Ok(_)), Some(Err(message))) => self.derived_items = Some(Err(message)),
            (Some(Ok(item_buffer)), Some(Ok(json))) => append_items(item_buffer, &json),
            (Some(Ok(item_buffer)), None) => append_items(item_buffer, &raw_json),
            _ => {}
        }
        append_items(&mut self.raw_items, &raw_json);
        raw_json.len()
    }

    pub fn into_output(self) -> ActionOutput {
        let to_json_array = |items: String| OutputValue::JsonText(format!("[{items}]").into());
        let derived_output = self
            .derived_items
            .map(|items| Box::new(DerivedContent(items.map(|items| (to_json_array(items), None)))));
        ActionOutput { derived_content: derived_output, ..to_json_array(self.raw_items).into() }
    }
}

impl CallContext {
    /// Redacts `output` for the client, and adds a notice if redaction changed it.
    pub fn redact_output(&self, mut output: ActionOutput) -> Result<RedactedOutput, CallError> {
        output.apply_text();
        let mut is_changed = false;
        if let Some(derived_content) = output.derived_content.take() {
            let (output_value, _) = derived_content
                .0
                .map_err(|message| CallError::upstream(message).with_notices(&output.notices))?;
            is_changed = output_value != output.value;
            output.value = output_value;
        }
        // The value is serialized once, for both the search and the response.
        if let OutputValue::Json(json @ (Json::Object(_) | Json::Array(_))) = &output.value {
            output.value = OutputValue::JsonText(serialize_json(json).into());
        }
        let redacted_data = self.redact_value(&output.value, RedactionPolicy::Result);
        if let Some(output_value) =
            redacted_data.map_err(|error| error.with_notices(&output.notices))?
        {
            (output.value, is_changed) = (output_value, true);
        }
        for text in output.notices.iter_mut().chain(&mut output.mime_type) {
            is_changed |= self.redact_text(text, RedactionPolicy::Result);
        }
        if is_changed && !output.notices.iter().any(|notice| notice == REDACTION_NOTICE) {
            output.notices.push(REDACTION_NOTICE.to_owned());
        }
        Ok(RedactedOutput(output))
    }

    /// Applies the spec's expressions to `output`, and again to its redacted version if that
    /// differs.
    pub fn transform_output(
        &self,
        mut output: ActionOutput,
        transform: impl Fn(ActionOutput, &Scope) -> Result<ActionOutput, CallError>,
    ) -> Result<ActionOutput, CallError> {
        let derived_output = match self.redact_input(&output, RedactionPolicy::Result) {
            Ok(None) if self.redacted_scope.is_none() => return transform(output, &self.scope),
            Ok(input) => {
                transform(input.unwrap_or_else(|| output.clone()), self.get_redacted_scope())
            }
            Err(error) => Err(error),
        };
        output.derived_content = None;
        match (transform(output, &self.scope), derived_output) {
            // The error from the redacted input is preferred, because it cannot contain part of a
            // secret.
            (Err(error), Ok(_)) | (Err(_), Err(error)) => Err(error),
            // A failure on redacted input is deferred, so that it cannot change the control flow.
            (Ok(output), derived_output) => {
                let content = derived_output
                    .map(|derived_output| (derived_output.value, derived_output.text));
                let content = DerivedContent(content.map_err(|error| error.message));
                Ok(ActionOutput { derived_content: Some(Box::new(content)), ..output })
            }
        }
    }

    /// Like [`Self::transform_output`], for expressions that read only the scope.
    pub fn evaluate_output(
        &self,
        evaluate: impl Fn(&Scope) -> Result<ActionOutput, CallError>,
    ) -> Result<ActionOutput, CallError> {
        self.transform_output(Json::Null.into(), |_, scope| evaluate(scope))
    }

    /// Renders a `fail` or `errors` message, with the redacted `output` as `result`.
    pub fn render_error_message(
        &self,
        message: &Template,
        output: &ActionOutput,
    ) -> Result<String, CallError> {
        let render_message = |policy| {
            let redacted_input = self.redact_input(output, policy)?;
            let input = redacted_input.as_ref().unwrap_or(output);
            message.render_text(&self.create_result_scope(self.get_redacted_scope(), input))
        };
        // Falls back to the `Result` policy, because a weak secret may also be the name of a field
        // that the message reads.
        render_message(RedactionPolicy::Diagnostic)
            .or_else(|_| render_message(RedactionPolicy::Result))
    }

    /// Converts `output` to a template variable for later steps or messages. Its `text` must have
    /// been applied.
    pub fn bind_output(&self, output: &ActionOutput) -> SplitBinding {
        let mime_type = output.mime_type.as_deref();
        SplitBinding {
            raw_binding: self.create_binding(&output.value, mime_type),
            redacted_binding: self
                .redact_intermediate_output(output)
                .map(|output_value| self.create_binding(&output_value, None)),
        }
    }

    /// Returns the redacted data of `output`, or `None` if it equals the raw data that later
    /// requests read. The structure is preserved, so that a count in the result matches the
    /// requests that were sent.
    pub fn redact_intermediate_output(&self, output: &ActionOutput) -> Option<OutputValue> {
        let merged_data = match output.derived_content.as_deref() {
            Some(DerivedContent(Ok((derived_data, _)))) if *derived_data != output.value => {
                let mut json = output.to_json().into_owned();
                copy_strings(&derived_data.to_json(None), &mut json);
                Some(OutputValue::Json(json))
            }
            _ => None,
        };
        self.redact_or_replace_value(
            merged_data.as_ref().unwrap_or(&output.value),
            RedactionPolicy::Result,
        )
        .or(merged_data)
    }

    /// Returns `output` redacted as input for the client's expressions, or `None` if it is
    /// unchanged.
    fn redact_input(
        &self,
        output: &ActionOutput,
        policy: RedactionPolicy,
    ) -> Result<Option<ActionOutput>, CallError> {
        let derived_data = match output.derived_content.as_deref() {
            Some(DerivedContent(Err(message))) => return Err(CallError::upstream(message)),
            Some(DerivedContent(Ok((output_value, _)))) => Some(output_value),
            None => None,
        };
        let output_value =
            self.redact_or_replace_value(derived_data.unwrap_or(&output.value), policy);
        let steps = output.steps.as_ref().and_then(|steps| steps.redacted_binding.clone());
        let mut headers = output.response.iter().flat_map(|response| &response.headers);
        let has_secret_header = headers.any(|(_, value)| self.contains_secret(value));
        if output_value.is_none() && derived_data.is_none() && steps.is_none() && !has_secret_header
        {
            return Ok(None);
        }
        let mut response = output.response.clone();
        for (name, value) in response.iter_mut().flat_map(|response| &mut response.headers) {
            let is_credential =
                policy == RedactionPolicy::Result && super::weak_secrets::is_credential_key(name);
            self.redact_text(
                value,
                if is_credential { RedactionPolicy::CredentialValue } else { policy },
            );
        }
        Ok(Some(ActionOutput {
            mime_type: output.mime_type.clone(),
            response,
            steps: steps.map(SplitBinding::from).or_else(|| output.steps.clone()),
            ..output_value.unwrap_or_else(|| derived_data.unwrap_or(&output.value).clone()).into()
        }))
    }

    /// Like [`Self::redact_value`], but returns the placeholder instead of failing for bytes that
    /// contain a secret.
    fn redact_or_replace_value(
        &self,
        output_value: &OutputValue,
        policy: RedactionPolicy,
    ) -> Option<OutputValue> {
        self.redact_value(output_value, policy)
            .unwrap_or_else(|_| Some(OutputValue::Json(REDACTION_PLACEHOLDER.into())))
    }

    /// Returns `output_value` redacted, or `None` if it needs no redaction. Fails for bytes that
    /// contain a secret.
    fn redact_value(
        &self,
        output_value: &OutputValue,
        policy: RedactionPolicy,
    ) -> Result<Option<OutputValue>, CallError> {
        let redact_text = |text: &str| {
            let mut text = self.contains_secret(text).then(|| text.to_owned())?;
            self.redact_text(&mut text, policy).then_some(text)
        };
        let redact_json = |mut json: Json| {
            let mut is_changed = false;
            self.for_each_redactor(|redactor| {
                is_changed |= redactor.redact_json(&mut json, policy)
            });
            is_changed.then_some(json)
        };
        Ok(match output_value {
            OutputValue::Text(text) => redact_text(text).map(OutputValue::Text),
            OutputValue::Json(Json::String(text)) if !self.contains_secret(text) => None,
            OutputValue::Json(json) if !self.contains_secret(&serialize_json(json)) => None,
            OutputValue::Json(json) => redact_json(json.clone()).map(OutputValue::Json),
            OutputValue::JsonText(json) | OutputValue::VerbatimJson { json, .. } => {
                let redacted_value = if !self.contains_secret(json) {
                    None
                } else if output_value.exceeds_max_depth() {
                    redact_text(json).map(OutputValue::from_json_or_text)
                } else {
                    let mut redacted_json: Option<String> = None;
                    self.for_each_redactor(|redactor| {
                        let json = redacted_json.as_deref().unwrap_or(json);
                        redacted_json =
                            redactor.redact_json_text(json, policy).or(redacted_json.take());
                    });
                    redacted_json.map(|json| OutputValue::JsonText(json.into()))
                };
                redacted_value.or_else(|| match output_value {
                    // An MCP result's text may contain more than its JSON.
                    OutputValue::VerbatimJson { text, json } => {
                        let is_same_value = || {
                            OutputValue::from_json_or_text(text.clone()).as_json_text()
                                == Some(json.as_str())
                        };
                        let text = redact_text(text).filter(|_| !is_same_value())?;
                        Some(OutputValue::VerbatimJson { text, json: json.clone() })
                    }
                    _ => None,
                })
            }
            OutputValue::Bytes(bytes) => self.check_bytes_for_secrets(bytes).map(|()| None)?,
            OutputValue::Blocks(blocks) => {
                let mut redacted_blocks = blocks.clone();
                redacted_blocks
                    .iter_mut()
                    .try_for_each(|block| self.redact_block(block, policy))?;
                (redacted_blocks != *blocks).then_some(OutputValue::Blocks(redacted_blocks))
            }
        })
    }

    fn redact_block(
        &self,
        block: &mut ContentBlock,
        policy: RedactionPolicy,
    ) -> Result<(), CallError> {
        let (text_fields, base64_data) = match block {
            ContentBlock::Text(block) => (vec![&mut block.text], None),
            ContentBlock::Image(block) => (vec![&mut block.mime_type], Some(&block.data)),
            ContentBlock::Audio(block) => (vec![&mut block.mime_type], Some(&block.data)),
            ContentBlock::Resource(block) => match &mut block.resource {
                ResourceContents::TextResourceContents { uri, text, mime_type, .. } => {
                    ([uri, text].into_iter().chain(mime_type).collect(), None)
                }
                ResourceContents::BlobResourceContents { uri, blob, mime_type, .. } => {
                    ([uri].into_iter().chain(mime_type).collect(), Some(&*blob))
                }
                _ => return Err(CallError::setup("The resource content type is not supported.")),
            },
            ContentBlock::ResourceLink(link) => {
                let optional_fields = [&mut link.title, &mut link.description, &mut link.mime_type];
                let required_fields = [&mut link.uri, &mut link.name];
                (
                    required_fields
                        .into_iter()
                        .chain(optional_fields.into_iter().flatten())
                        .collect(),
                    None,
                )
            }
            _ => return Err(CallError::setup("The content block type is not supported.")),
        };
        for text in text_fields {
            self.redact_text(text, policy);
        }
        let bytes =
            BASE64_STANDARD.decode(base64_data.map_or("", String::as_str)).map_err(|error| {
                CallError::setup(format!("A content block is not valid base64: {error}"))
            })?;
        self.check_bytes_for_secrets(&bytes)
    }

    /// Fails if `bytes` contains a secret, because redacting binary data would corrupt its format.
    fn check_bytes_for_secrets(&self, bytes: &[u8]) -> Result<(), CallError> {
        let mut has_secret = false;
        self.for_each_redactor(|redactor| has_secret |= redactor.contains_strong_secret(bytes));
        if has_secret { Err(CallError::upstream(WITHHELD_MESSAGE)) } else { Ok(()) }
    }
}

/// Overwrites each string in `target` with the string at the same path in `source`.
fn copy_strings(source: &Json, target: &mut Json) {
    match (source, target) {
        (Json::String(source), Json::String(target)) => target.clone_from(source),
        (Json::Array(source), Json::Array(target)) if source.len() == target.len() => {
            source.iter().zip(target).for_each(|(source, target)| copy_strings(source, target));
        }
        (Json::Object(source), Json::Object(target)) => {
            for (key, source) in source {
                target.get_mut(key).into_iter().for_each(|target| copy_strings(source, target));
            }
        }
        _ => {}
    }
}
