//! Parses a request by its `method`. rmcp tries the message types in order, which takes a sixth of
//! the time of a small call.

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, GetMeta, ListToolsRequest,
    PaginatedRequestParams, RequestId,
};
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::value::RawValue;

/// The JSON-RPC fields needed to route a request. Any other message falls back to rmcp's parser.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    jsonrpc: &'a str,
    id: &'a RawValue,
    pub method: std::borrow::Cow<'a, str>,
    params: Option<&'a RawValue>,
    /// Whether the message has a field that only a response may have.
    #[serde(default, rename = "result", alias = "error", deserialize_with = "is_present")]
    has_response_field: bool,
}

fn is_present<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(field).map(|_| true)
}

impl<'a> Envelope<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        // serde would also deserialize a struct from an array.
        message
            .trim_ascii_start()
            .starts_with(b"{")
            .then(|| serde_json::from_slice(message).ok())?
    }

    /// Returns the tool name of a `tools/call` request.
    pub fn get_tool_name(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct NameParams {
            name: String,
        }
        let params = self.params.filter(|_| self.method == "tools/call")?;
        serde_json::from_str(params.get()).ok().map(|NameParams { name }| name)
    }

    pub fn parse_id(&self) -> Option<RequestId> {
        serde_json::from_str(self.id.get()).ok()
    }

    /// Parses a valid `tools/call` or `tools/list`, the two performance-critical requests.
    pub fn parse_tool_request(&self) -> Option<(ClientRequest, RequestId)> {
        let params = self.params.map_or("{}", RawValue::get);
        if self.jsonrpc != "2.0" || self.has_response_field || !params.starts_with('{') {
            return None;
        }
        let (meta, mut request): (_, ClientRequest) = match &*self.method {
            "tools/call" => {
                let mut params: CallToolRequestParams = serde_json::from_str(params).ok()?;
                (params.meta.take(), CallToolRequest::new(params).into())
            }
            "tools/list" => {
                let mut params: PaginatedRequestParams = serde_json::from_str(params).ok()?;
                (params.meta.take(), ListToolsRequest::with_param(params).into())
            }
            _ => return None,
        };
        if let Some(meta) = meta {
            *request.get_meta_mut() = meta;
        }
        Some((request, self.parse_id()?))
    }
}
