//! The value of a template variable. It is converted only if a template reads it.

use std::sync::{Arc, OnceLock};

use minijinja::Value;

use super::super::data::describe_depth_error;
use super::document::Document;
use crate::runtime::{CallError, CowStr, Json, OutputValue};

/// A reference-counted variable value. The default is an object with no fields.
#[derive(Clone, Debug, Default)]
pub struct Binding(Arc<(BindingContent, OnceLock<Value>)>);

#[derive(Debug)]
enum BindingContent {
    Document(Arc<Document>),
    /// Text or bytes, and the error message for a field access on that value.
    NotJson(Arc<Document>, String),
    /// Each field caches its own conversion, so a step's result is indexed once for all later
    /// steps.
    Fields(Vec<(CowStr, Binding)>),
}

impl Binding {
    pub fn from_non_json(value: Json, reason: String) -> Self {
        let document = Document::new(OutputValue::Json(value));
        Self(Arc::new((BindingContent::NotJson(document, reason), OnceLock::new())))
    }

    /// Fails if the dotted `name` in the template `source` reads a field of a value that is not
    /// JSON. This binding is the value of `name[..offset]`.
    pub(super) fn check_field_access(
        &self,
        name: &str,
        offset: usize,
        source: &str,
    ) -> Result<(), CallError> {
        let (path, field_path) = name.split_at(offset);
        let has_string_subscript = || {
            ["['", "[\""]
                .iter()
                .any(|subscript_prefix| source.contains(&format!("{path}{subscript_prefix}")))
        };
        let reads_field = || !field_path.is_empty() || has_string_subscript();
        match &self.0.0 {
            BindingContent::NotJson(_, reason) if reads_field() => {
                Err(CallError::upstream(format!("Cannot read a field of `{path}`: {reason}")))
            }
            BindingContent::Document(document) if document.exceeds_max_depth() && reads_field() => {
                Err(CallError::upstream(format!(
                    "Cannot read a field of `{path}`: {}",
                    describe_depth_error()
                )))
            }
            BindingContent::Fields(fields) => {
                let key = field_path.split('.').nth(1);
                let field = fields.iter().rfind(|(name, _)| Some(&**name) == key);
                field.map_or(Ok(()), |(key, field)| {
                    field.check_field_access(name, offset + 1 + key.len(), source)
                })
            }
            _ => Ok(()),
        }
    }

    /// Returns an object with this binding's fields, if it has any, and `added_fields`.
    #[must_use]
    pub fn with_fields(
        &self,
        added_fields: impl IntoIterator<Item = (impl Into<CowStr>, impl Into<Self>)>,
    ) -> Self {
        let mut fields = match &self.0.0 {
            BindingContent::Fields(fields) => fields.clone(),
            BindingContent::Document(_) | BindingContent::NotJson(..) => Vec::new(),
        };
        fields.extend(added_fields.into_iter().map(|(name, field)| (name.into(), field.into())));
        Self(Arc::new((BindingContent::Fields(fields), OnceLock::new())))
    }

    /// Returns the JSON that this binding was created from, if the JSON was already parsed.
    pub fn as_json(&self) -> Option<&Json> {
        let BindingContent::Document(document) = &self.0.0 else { return None };
        if let OutputValue::Json(json) = &document.output_value { Some(json) } else { None }
    }

    pub fn to_value(&self) -> Value {
        let convert_content = || match &self.0.0 {
            BindingContent::Document(document) | BindingContent::NotJson(document, _) => {
                document.to_value()
            }
            BindingContent::Fields(fields) => {
                Value::from_pairs(fields.iter().map(|(name, field)| (&**name, field.to_value())))
            }
        };
        self.0.1.get_or_init(convert_content).clone()
    }

    /// Appends each document's notation of `float` to `notations`.
    pub(super) fn collect_notations(&self, float: f64, notations: &mut Vec<Option<Box<str>>>) {
        match &self.0.0 {
            BindingContent::Document(document) | BindingContent::NotJson(document, _) => {
                notations.extend(document.find_notation(float))
            }
            BindingContent::Fields(fields) => {
                fields.iter().for_each(|(_, field)| field.collect_notations(float, notations));
            }
        }
    }
}

impl Default for BindingContent {
    fn default() -> Self {
        Self::Fields(Vec::new())
    }
}

impl From<OutputValue> for Binding {
    fn from(output_value: OutputValue) -> Self {
        Self(Arc::new((BindingContent::Document(Document::new(output_value)), OnceLock::new())))
    }
}

impl From<Json> for Binding {
    fn from(json: Json) -> Self {
        OutputValue::Json(json).into()
    }
}
