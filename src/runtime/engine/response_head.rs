//! The status and headers of an upstream response, and its `Link` header (RFC 8288).

use crate::runtime::{Binding, Json, JsonObject};

/// The template variable `response`.
#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    /// Header names, in lower case, and their values.
    pub headers: Vec<(String, String)>,
    /// A notice that lists the headers relevant to the model. It is dropped when the spec
    /// transforms the result.
    pub header_notice: Option<String>,
}

impl Response {
    /// The pseudo-header that passes a command's stderr between the action and a mock or a tracer.
    pub const STDERR_HEADER: &str = "stderr";

    pub fn new(status: u16, headers: Vec<(String, String)>) -> Self {
        Self { status, headers, header_notice: None }
    }

    /// Returns the first value of the header `name`, which must be in lower case.
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the headers as an object, in which the values of a repeated name are joined.
    pub fn join_headers(&self) -> JsonObject {
        let mut headers = JsonObject::new();
        for (name, value) in &self.headers {
            let joined_value = match headers.get(name).and_then(Json::as_str) {
                Some(previous_value) => format!("{previous_value}, {value}"),
                None => value.clone(),
            };
            headers.insert(name.clone(), joined_value.into());
        }
        headers
    }

    /// Returns a binding with `status`, `headers` and `links`, which has the `Link` header's URLs
    /// by relation type.
    pub fn to_binding(&self) -> Binding {
        let headers = self.join_headers();
        let links = parse_links(headers.get("link").and_then(Json::as_str).unwrap_or_default());
        Binding::default().with_fields([
            ("status", Json::from(self.status)),
            ("headers", headers.into()),
            ("links", links.into()),
        ])
    }
}

/// Maps each relation type, in lower case, to the target of its first link.
fn parse_links(mut remaining_text: &str) -> JsonObject {
    let mut links = JsonObject::new();
    while let Some((target, after_target)) =
        remaining_text.split_once('<').and_then(|(_, link)| link.split_once('>'))
    {
        let parameters;
        (parameters, remaining_text) = split_at_unquoted(after_target, ',');
        for relation in find_relations(parameters).unwrap_or_default().split_whitespace() {
            links.entry(relation.to_ascii_lowercase()).or_insert_with(|| target.trim().into());
        }
    }
    links
}

/// Returns the value of the first `rel` parameter. Later `rel` parameters are ignored (RFC 8288,
/// section 3.3).
fn find_relations(mut parameters: &str) -> Option<&str> {
    while !parameters.is_empty() {
        let parameter;
        (parameter, parameters) = split_at_unquoted(parameters, ';');
        if let Some((name, value)) = parameter.split_once('=')
            && name.trim().eq_ignore_ascii_case("rel")
        {
            return Some(value.trim().trim_matches(['"', '\'']));
        }
    }
    None
}

/// Splits `text` at the first `delimiter` that is outside a quoted string.
fn split_at_unquoted(text: &str, delimiter: char) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_delimiter = |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = is_quoted && !is_escaped && character == '\\';
        !is_quoted && character == delimiter
    };
    text.split_once(is_delimiter).unwrap_or((text, ""))
}
