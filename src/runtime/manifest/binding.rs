//! The arguments of an imported operation that a spec sets, hides or renames.

use serde::{Deserialize, Serialize};

use super::{CowStr, JsonText, Schema, appenders, setters};

/// Maps a tool's own input to an operation's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The operation's input schema, which the final arguments must satisfy.
    pub schema: Schema,
    /// The inputs that are passed unchanged, each with its argument name.
    pub passed: Vec<(CowStr, CowStr)>,
    /// The arguments that the spec sets.
    pub arguments: Option<JsonText>,
}

impl Binding {
    pub fn new(schema: impl Into<Schema>) -> Self {
        Self { schema: schema.into(), passed: Vec::new(), arguments: None }
    }

    setters!(arguments: JsonText);
    appenders!(pass_as -> passed[name]: CowStr);

    /// Passes each input in `names` to the argument of the same name.
    #[must_use]
    pub fn pass(self, names: &[&'static str]) -> Self {
        names.iter().fold(self, |binding, &name| binding.pass_as(name, name))
    }
}
