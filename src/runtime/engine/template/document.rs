//! Converts JSON text to template values. A value is converted only when a template reads it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use minijinja::Value;
use minijinja::value::{DynObject, Object, ObjectRepr};

use super::super::json::text::{JsonType, decode_string, get_offset, read_value};
use super::super::json::{number, serialize_json};
use super::container::LazyContainer;
use super::create_error;
use crate::runtime::{Json, OutputValue, lock_mutex};

/// The maximum nesting depth of a value, because minijinja compares and prints values recursively.
pub const MAX_VALUE_DEPTH: usize = 200;

#[derive(Debug)]
pub struct Document {
    pub output_value: OutputValue,
    /// `output_value` as JSON text, if it is not already stored as JSON text.
    serialized_json: OnceLock<String>,
    /// Computed on first read, because many step results are never read.
    exceeds_max_depth: OnceLock<bool>,
    /// The offset of the text, such as `19.90`, of each float read so far, keyed by the float's
    /// bits. `None` if the document contains the same value in two notations.
    float_notations: Mutex<HashMap<u64, Option<u32>>>,
}

impl Document {
    pub fn new(output_value: OutputValue) -> Arc<Self> {
        Arc::new(Self {
            output_value,
            serialized_json: OnceLock::new(),
            exceeds_max_depth: OnceLock::new(),
            float_notations: Mutex::default(),
        })
    }

    /// If true, templates read the document as a string, which has no fields.
    pub fn exceeds_max_depth(&self) -> bool {
        *self.exceeds_max_depth.get_or_init(|| self.output_value.exceeds_max_depth())
    }

    pub fn to_value(self: &Arc<Self>) -> Value {
        match &self.output_value {
            OutputValue::Text(string) | OutputValue::Json(Json::String(string)) => {
                string.as_str().into()
            }
            _ if self.exceeds_max_depth() => self.get_text().into(),
            _ if u32::try_from(self.get_text().len()).is_err() => {
                create_error("the value exceeds the limit of 4 GB").into()
            }
            _ => self.convert_value(self.get_text().trim_ascii(), 0),
        }
    }

    pub fn find_notation(&self, float: f64) -> Option<Option<Box<str>>> {
        let offset = *lock_mutex(&self.float_notations).get(&float.to_bits())?;
        Some(offset.map(|offset| self.read_number(offset).into()))
    }

    fn read_number(&self, offset: u32) -> &str {
        read_value(&self.get_text()[offset as usize..])
    }

    pub fn get_text(&self) -> &str {
        let serialize_data = || serialize_json(&self.output_value.to_json(None));
        self.output_value
            .as_json_text()
            .unwrap_or_else(|| self.serialized_json.get_or_init(serialize_data))
    }

    /// Converts `value`, which must be a slice of this document's text, to a template value.
    pub fn convert_value(self: &Arc<Self>, value: &str, depth: usize) -> Value {
        match JsonType::from_json_text(value) {
            JsonType::Null => ().into(),
            JsonType::Boolean => (value == "true").into(),
            JsonType::String => Value::from(&*decode_string(value)),
            JsonType::Number => {
                let converted_number = convert_number(value);
                if converted_number.is_number()
                    && !converted_number.is_integer()
                    && let Ok(float) = value.parse::<f64>()
                {
                    lock_mutex(&self.float_notations)
                        .entry(float.to_bits())
                        .or_insert_with(|| Some(get_offset(self.get_text(), value) as u32))
                        .take_if(|offset| self.read_number(*offset) != value);
                }
                converted_number
            }
            _ if depth > MAX_VALUE_DEPTH => create_error(format!(
                "the value's nesting depth exceeds the limit of {MAX_VALUE_DEPTH}"
            ))
            .into(),
            JsonType::Array | JsonType::Object => {
                let start_offset = get_offset(self.get_text(), value);
                Value::from_object(LazyContainer::new(
                    self.clone(),
                    start_offset..start_offset + value.len(),
                    depth,
                ))
            }
        }
    }
}

/// Converts a JSON number to a primitive type if the conversion is lossless.
pub fn convert_number(text: &str) -> Value {
    let is_short_decimal = text.len() <= f64::DIGITS as usize && !text.contains(['e', 'E']);
    let is_exact = |float: &f64| {
        float.is_finite()
            && text.contains(['.', 'e', 'E'])
            && (is_short_decimal || number::compare_numbers(text, &format!("{float:e}")).is_eq())
    };
    (text.parse::<i64>().map(Value::from).ok())
        .or_else(|| text.parse::<i128>().map(Value::from).ok())
        .or_else(|| text.parse().ok().filter(is_exact).map(Value::from))
        .unwrap_or_else(|| Value::from_object(BigNumber(text.to_owned())))
}

/// A number that no primitive type represents exactly. It supports ordering and `sum`, but no
/// operators.
#[derive(Debug)]
pub struct BigNumber(pub String);

impl Object for BigNumber {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<std::cmp::Ordering> {
        Some(number::compare_numbers(&self.0, &other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
