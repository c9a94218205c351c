//! The kinds of input request, and validation of their responses.

use serde_json::json;

use crate::runtime::SchemaValidator;
use crate::runtime::manifest::Schema;
use crate::runtime::{CallContext, Json};

/// The kind of an input request. Each requires a client capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    User,
    Model,
    Roots,
}

impl Topic {
    pub(super) fn get_capability_name(self) -> &'static str {
        match self {
            Self::User => "elicitation",
            Self::Model => "sampling",
            Self::Roots => "roots",
        }
    }

    pub fn is_supported(self, call: &CallContext) -> bool {
        let capabilities =
            call.client.as_ref().and_then(|client| client.request.client_capabilities());
        let capabilities = serde_json::to_value(capabilities).unwrap_or_default();
        let declared_capability = &capabilities[self.get_capability_name()];
        // An empty `elicitation` capability implies form support; a capability with only `url` does
        // not support forms.
        declared_capability.is_object()
            && (declared_capability["url"].is_null() || declared_capability["form"].is_object())
    }
}

pub struct InputRequest {
    pub(super) topic: Topic,
    /// The JSON-RPC `method` and `params`.
    pub(super) request: Json,
}

impl InputRequest {
    /// Creates an elicitation request. `form_schema` is a JSON Schema object whose properties are
    /// strings, numbers, booleans or enums.
    pub fn for_user(message: &str, form_schema: Json) -> Self {
        let params = json!({"message": message, "requestedSchema": form_schema});
        Self {
            topic: Topic::User,
            request: json!({"method": "elicitation/create", "params": params}),
        }
    }

    pub fn for_model(prompt: &str, max_tokens: u32) -> Self {
        let params = json!({"messages": [{"role": "user", "content": {"type": "text", "text": prompt}}], "maxTokens": max_tokens});
        Self {
            topic: Topic::Model,
            request: json!({"method": "sampling/createMessage", "params": params}),
        }
    }

    pub fn for_roots() -> Self {
        Self { topic: Topic::Roots, request: json!({"method": "roots/list", "params": {}}) }
    }

    /// Returns the validation error of `response`, or `None` if `response` is valid.
    pub(super) fn validate_response(&self, response: &Json, call: &CallContext) -> Option<String> {
        let is_well_formed = match self.topic {
            Topic::User => {
                matches!(response["action"].as_str(), Some("accept" | "decline" | "cancel"))
            }
            Topic::Model => !response["content"].is_null(),
            Topic::Roots => response["roots"].is_array(),
        };
        if !is_well_formed {
            return Some(format!(
                "Expected a valid result for the method {}.",
                self.request["method"]
            ));
        }
        match UserAnswer::from(response) {
            UserAnswer::Accepted(content) => {
                SchemaValidator::new(&Schema::from(&self.request["params"]["requestedSchema"]))
                    .find_violation(&content, call.server.create_schema_context())
                    .unwrap_or_else(|error| Some(error.message))
            }
            UserAnswer::Declined | UserAnswer::Cancelled => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UserAnswer {
    /// The submitted form, which is valid against its schema.
    Accepted(Json),
    Declined,
    /// The user dismissed the form without choosing.
    Cancelled,
}

impl From<&Json> for UserAnswer {
    fn from(response: &Json) -> Self {
        match response["action"].as_str() {
            Some("accept") => Self::Accepted(Json::Object(
                response["content"].as_object().cloned().unwrap_or_default(),
            )),
            Some("decline") => Self::Declined,
            _ => Self::Cancelled,
        }
    }
}
