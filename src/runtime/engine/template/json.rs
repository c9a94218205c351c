//! A JSON value whose strings are templates. Object keys are literals.

use std::sync::OnceLock;

use super::{Scope, Template};
use crate::runtime::manifest::JsonText;
use crate::runtime::{CallError, CowStr, Json, JsonObject};

#[derive(Clone, Debug)]
pub struct JsonTemplate {
    /// The unparsed JSON text.
    pub source: CowStr,
    tree: OnceLock<Box<Result<JsonTemplateNode, String>>>,
}

#[derive(Clone, Debug)]
enum JsonTemplateNode {
    Constant(Json),
    Template(Template),
    Array(Vec<JsonTemplateNode>),
    Object(Vec<(String, JsonTemplateNode)>),
}

impl JsonTemplate {
    pub fn new(source: impl Into<CowStr>) -> Self {
        Self { source: source.into(), tree: OnceLock::new() }
    }

    /// Evaluates the JSON template, omitting each member or element that is an absent optional
    /// value.
    pub fn evaluate_json(&self, scope: &Scope) -> Result<Option<Json>, CallError> {
        let parse_source = || {
            Box::new(
                serde_json::from_str(&self.source)
                    .map(JsonTemplateNode::new)
                    .map_err(|error| error.to_string()),
            )
        };
        let tree = (**self.tree.get_or_init(parse_source)).as_ref();
        tree.map_err(|error| {
            CallError::setup(format!("Cannot parse a JSON template of the manifest: {error}"))
        })?
        .evaluate_json(scope)
    }

    /// Like [`Self::evaluate_json`], for a value that must be a mapping. `key` is the setting name
    /// for the error message.
    pub fn evaluate_object(&self, scope: &Scope, key: &str) -> Result<JsonObject, CallError> {
        match self.evaluate_json(scope)? {
            Some(Json::Object(object)) => Ok(object),
            None | Some(Json::Null) => Ok(JsonObject::new()),
            Some(_) => Err(CallError::setup(format!(
                "`{key}` must evaluate to a mapping of names to values."
            ))),
        }
    }
}

impl JsonTemplateNode {
    fn new(json: Json) -> Self {
        match json {
            Json::String(text) => Self::Template(text.into()),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::new).collect()),
            Json::Object(object) => Self::Object(
                object.into_iter().map(|(key, value)| (key, Self::new(value))).collect(),
            ),
            constant_value => Self::Constant(constant_value),
        }
    }

    fn evaluate_json(&self, scope: &Scope) -> Result<Option<Json>, CallError> {
        Ok(Some(match self {
            Self::Constant(json) => json.clone(),
            Self::Template(template) => return template.evaluate_json(scope),
            Self::Array(items) => items
                .iter()
                .filter_map(|item| item.evaluate_json(scope).transpose())
                .collect::<Result<_, _>>()?,
            Self::Object(entries) => {
                let mut object = JsonObject::new();
                for (key, node) in entries {
                    object.extend(node.evaluate_json(scope)?.map(|value| (key.clone(), value)));
                }
                object.into()
            }
        }))
    }
}

impl From<&JsonText> for JsonTemplate {
    fn from(json: &JsonText) -> Self {
        Self::new(json.0.clone())
    }
}
