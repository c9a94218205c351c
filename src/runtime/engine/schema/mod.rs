//! Validates values against a JSON Schema, which is parsed on first use.

mod arguments;
mod check;
mod decimal;
mod value;

use std::sync::OnceLock;

pub use arguments::find_closest_name;
pub use value::are_equal as are_json_equal;

use crate::runtime::Matcher;
use crate::runtime::manifest::{JsonText, Schema};
use crate::runtime::{CallError, CowStr, Json, JsonObject};

const DEFINITION_PREFIX: &str = "#/$defs/";

/// The server-wide data that validation requires.
#[derive(Clone, Copy)]
pub struct SchemaContext<'a> {
    pub definitions: &'a [(CowStr, JsonText)],
    /// The regex engine. If it is `None`, no string matches a `pattern`.
    pub matcher: Option<&'a dyn Matcher>,
}

pub struct SchemaValidator {
    text: JsonText,
    fills_defaults: bool,
    parsed_schema: OnceLock<Result<Json, serde_json::Error>>,
}

impl SchemaValidator {
    pub fn new(schema: &Schema) -> Self {
        Self {
            text: schema.effective().clone(),
            fills_defaults: schema.fills_defaults,
            parsed_schema: OnceLock::new(),
        }
    }

    pub fn to_object(&self) -> JsonObject {
        Schema::new(self.text.clone()).to_object()
    }

    /// Parses the schema, with the definitions that it references.
    fn parse_enforced_schema(
        &self,
        definitions: &[(CowStr, JsonText)],
    ) -> Result<&Json, CallError> {
        let parse_schema = || {
            let mut json: Json = serde_json::from_str(&self.text)?;
            for (name, definition) in find_referenced_definitions(&self.text, definitions) {
                json["$defs"][name] = serde_json::from_str(definition)?;
            }
            Ok(json)
        };
        let parsed_schema = self.parsed_schema.get_or_init(parse_schema).as_ref();
        parsed_schema
            .map_err(|error| CallError::setup(format!("This tool's schema is invalid: {error}")))
    }
}

/// Returns the definitions that `schema` references, directly or transitively.
pub fn find_referenced_definitions<'a>(
    schema: &'a str,
    definitions: &'a [(CowStr, JsonText)],
) -> Vec<(&'a str, &'a str)> {
    let mut unvisited_definitions: std::collections::HashMap<&str, &str> = Default::default();
    if schema.contains(DEFINITION_PREFIX) {
        unvisited_definitions.extend(definitions.iter().map(|(name, text)| (&**name, &**text)));
    }
    let (mut referenced_definitions, mut pending_schemas) = (Vec::new(), vec![schema]);
    while let Some(text) = pending_schemas.pop() {
        for (name, definition) in
            list_referenced_names(text).filter_map(|name| unvisited_definitions.remove_entry(name))
        {
            referenced_definitions.push((name, definition));
            pending_schemas.push(definition);
        }
    }
    referenced_definitions
}

/// Returns the `NAME` of each `#/$defs/NAME` in `schema`.
pub fn list_referenced_names(schema: &str) -> impl Iterator<Item = &str> {
    schema
        .split(DEFINITION_PREFIX)
        .skip(1)
        .filter_map(|reference| reference.split(['"', '/']).next())
}
