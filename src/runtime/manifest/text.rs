//! The text types of a manifest: strings, templates, JSON and JSON Schemas.

use std::borrow::Cow;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use serde_json::{Map, Value as Json, value::RawValue};

use super::setters;

/// A string that is borrowed in a compiled server, and owned in an interpreted server.
pub type CowStr = Cow<'static, str>;

/// The source text of a template.
pub type TemplateText = CowStr;

/// Unparsed JSON. In a JSON manifest it serializes as the parsed value, so whitespace does not
/// affect the manifest. In a package's binary manifest it serializes as a string, which loads
/// without parsing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(pub CowStr);

impl Deref for JsonText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&'static str> for JsonText {
    fn from(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl From<String> for JsonText {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&Json> for JsonText {
    fn from(json: &Json) -> Self {
        serde_json::to_string(json).expect("a JSON value is serializable").into()
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_str(self);
        }
        serde_json::from_str::<Json>(self).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return String::deserialize(deserializer).map(Self::from);
        }
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(text.into_string().into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The self-contained JSON Schema 2020-12 that clients receive.
    pub advertised: JsonText,
    /// The schema to validate against, if `advertised` is simplified. It has the same top-level
    /// properties, and may refer to the manifest's `definitions`.
    pub enforced: Option<JsonText>,
    /// Whether defaults are applied. False for an imported schema, because the API applies its own
    /// defaults.
    pub fills_defaults: bool,
}

impl Schema {
    pub fn new(advertised: impl Into<JsonText>) -> Self {
        Self { advertised: advertised.into(), enforced: None, fills_defaults: true }
    }

    pub fn imported(advertised: impl Into<JsonText>) -> Self {
        Self { fills_defaults: false, ..Self::new(advertised) }
    }

    setters!(enforced: JsonText);

    /// Returns the schema that arguments are validated against.
    pub fn effective(&self) -> &JsonText {
        self.enforced.as_ref().unwrap_or(&self.advertised)
    }

    /// Parses the advertised schema.
    pub fn to_object(&self) -> Map<String, Json> {
        serde_json::from_str(&self.advertised).expect("the compiler emits only JSON objects")
    }

    /// Returns the name and schema of each advertised property, and whether it is required.
    pub fn properties(&self) -> Vec<(String, Json, bool)> {
        let mut schema = self.to_object();
        let required_names = schema.remove("required").unwrap_or_default();
        let Some(Json::Object(properties)) = schema.remove("properties") else {
            return Vec::new();
        };
        let required_names = required_names.as_array().map_or(&[][..], Vec::as_slice);
        let to_entry = |(name, schema): (String, Json)| {
            let is_required = required_names.iter().any(|required_name| *required_name == name);
            (name, schema, is_required)
        };
        properties.into_iter().map(to_entry).collect()
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self::new(r#"{"type":"object","properties":{}}"#)
    }
}

impl From<&'static str> for Schema {
    fn from(advertised: &'static str) -> Self {
        Self::new(advertised)
    }
}

impl From<&Json> for Schema {
    fn from(advertised: &Json) -> Self {
        Self::new(advertised)
    }
}
