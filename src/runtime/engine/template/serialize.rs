//! Converts template values to JSON and to text, keeping every digit of a number.

use std::borrow::Cow;

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};
use serde::ser::{Error as _, Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::value::RawValue;

use super::container::LazyContainer;
use super::document::{BigNumber, MAX_VALUE_DEPTH};
use super::{RenderContext, create_error};
use crate::runtime::Json;

/// Returns a string unquoted, an undefined value as an empty string, and any other value as compact
/// JSON.
pub fn format_value<'a>(state: &State<'_, '_>, value: &'a Value) -> Result<Cow<'a, str>, Error> {
    Ok(match value.kind() {
        ValueKind::String | ValueKind::Undefined | ValueKind::Plain => display_value(value),
        // Only a float needs the context, and the lookup costs more than printing an integer.
        ValueKind::Number if let Some(integer) = value.as_i64().filter(|_| value.is_integer()) => {
            integer.to_string().into()
        }
        _ => JsonView::new(value, RenderContext::from_state(state).as_deref()).to_text()?.into(),
    })
}

/// Serializes a template value as JSON, omitting members whose value is undefined.
#[derive(Clone, Copy)]
pub struct JsonView<'a> {
    value: &'a Value,
    context: Option<&'a RenderContext>,
    depth: usize,
}

impl<'a> JsonView<'a> {
    pub fn new(value: &'a Value, context: Option<&'a RenderContext>) -> Self {
        Self { value, context, depth: 0 }
    }

    pub fn to_json(self) -> Result<Json, Error> {
        serde_json::to_value(self).map_err(|error| create_error(error.to_string()))
    }

    pub fn to_text(self) -> Result<String, Error> {
        serde_json::to_string(&self).map_err(|error| create_error(error.to_string()))
    }
}

impl Serialize for JsonView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { value, context, depth } = *self;
        if depth > MAX_VALUE_DEPTH {
            return Err(S::Error::custom(format!(
                "the value's nesting depth exceeds the limit of {MAX_VALUE_DEPTH}"
            )));
        }
        if let Some(object) = value.as_object() {
            if let Some(container) = object.downcast_ref::<LazyContainer>() {
                return serialize_text(container.get_text(), serializer);
            }
            if let Some(BigNumber(text)) = object.downcast_ref() {
                return serialize_text(text, serializer);
            }
        }
        let convert_error = |error: Error| match error.detail() {
            Some(detail) => S::Error::custom(detail),
            None => S::Error::custom(error.kind()),
        };
        match value.kind() {
            ValueKind::Undefined | ValueKind::None => serializer.serialize_unit(),
            ValueKind::Bool => serializer.serialize_bool(value.is_true()),
            ValueKind::Number if value.is_integer() => match value.as_i64() {
                Some(integer) => serializer.serialize_i64(integer),
                None => serialize_text(&value.to_string(), serializer),
            },
            ValueKind::Number => {
                let float = f64::try_from(value.clone()).map_err(convert_error)?;
                match context.and_then(|context| context.find_notation(float)) {
                    Some(notation) => serialize_text(&notation, serializer),
                    None if float.is_finite() => serializer.serialize_f64(float),
                    None => Err(S::Error::custom(format!("{float} is not a JSON number"))),
                }
            }
            ValueKind::Seq | ValueKind::Iterable => {
                let mut array = serializer.serialize_seq(None)?;
                for value in value.try_iter().map_err(convert_error)? {
                    array.serialize_element(&JsonView {
                        value: &value,
                        context,
                        depth: depth + 1,
                    })?;
                }
                array.end()
            }
            ValueKind::Map => {
                let members = value.as_object().and_then(|object| object.try_iter_pairs());
                let mut object = serializer.serialize_map(None)?;
                for (key, value) in members.into_iter().flatten() {
                    let key = match key.as_str() {
                        Some(key) => Cow::Borrowed(key),
                        None => {
                            JsonView::new(&key, context).to_text().map_err(convert_error)?.into()
                        }
                    };
                    if !value.is_undefined() {
                        object.serialize_entry(
                            &key,
                            &JsonView { value: &value, context, depth: depth + 1 },
                        )?;
                    }
                }
                object.end()
            }
            ValueKind::Invalid => Err(S::Error::custom(value)),
            _ => serializer.serialize_str(&display_value(value)),
        }
    }
}

fn serialize_text<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::from_str::<&RawValue>(json).map_err(S::Error::custom)?.serialize(serializer)
}

fn display_value(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}
