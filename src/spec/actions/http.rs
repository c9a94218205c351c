//! The `http` action.

use super::SOURCE_KEY;
use crate::runtime::manifest::{Action, Body, Http};
use crate::spec::response_types::find_http_response_type;
use crate::spec::{
    Key, Node, ParseContext, SourceKind, TemplateScope, ValueType, credentials, sources, template,
};

pub const KEY: Key = Key::new(
    "http",
    ValueType::Named("http", || ValueType::Object(&[KEYS])),
    "A request to an HTTP source.",
);

pub const SOURCE_KINDS: &[SourceKind] =
    &[SourceKind::Http, SourceKind::OpenApi, SourceKind::GraphQl];

const METHODS: &[&str] = &["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY"];
const WEBDAV_METHODS: &[&str] = &[
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "COPY",
    "MOVE",
    "LOCK",
    "UNLOCK",
    "REPORT",
    "SEARCH",
    "PURGE",
];
const BODY_KEYS: &[&str] = &["json", "form", "multipart", "body"];
/// A mapping, or one expression that evaluates to a mapping.
const FIELDS_TYPE: ValueType =
    ValueType::Union(&[ValueType::Map(&ValueType::Any), ValueType::String]);

const KEYS: &[Key] = &[
    Key::new(
        "path",
        ValueType::String,
        "The path appended to the source's URL. Each interpolated value is encoded as one segment.",
    ),
    Key::new(
        "method",
        ValueType::String,
        "The HTTP method: GET, POST, PUT, PATCH, DELETE, HEAD, OPTIONS or QUERY. The default is GET.",
    ),
    SOURCE_KEY,
    Key::new(
        "query",
        FIELDS_TYPE,
        "Query parameters. A list value repeats the parameter, and an undefined value is omitted.",
    ),
    Key::new("headers", FIELDS_TYPE, "Request headers, added to the source's headers."),
    Key::new("json", ValueType::Any, "A JSON body, whose strings are templates."),
    Key::new("form", FIELDS_TYPE, "A URL-encoded form."),
    Key::new(
        "multipart",
        FIELDS_TYPE,
        "A `multipart/form-data` body. A `data:` URL value is sent as a file part.",
    ),
    Key::new("body", ValueType::Scalar, "A raw string body, or the bytes of a `data:` URL."),
    Key::new(
        "url",
        ValueType::String,
        "A link returned by the API, such as \"{{ previous.links.next }}\". When defined, it replaces `path` and `query`.",
    ),
];

pub fn read_http(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Option<Action> {
    let scope = scope.with_secrets();
    let source = context.resolve_source(KEY.name, node, SOURCE_KINDS);
    let method = read_method(context, node);
    let read_fields = |context: &mut ParseContext, key: &str| {
        let fields = node.get(key)?;
        check_fields(context, key, fields);
        Some(context.read_json_template(fields, scope))
    };
    let body = context.get_at_most_one_entry(node, BODY_KEYS).and_then(|(key, body)| match key {
        "json" => {
            check_json(context, body);
            Some(Body::Json(context.read_json_template(body, scope)))
        }
        "form" => read_fields(context, key).map(Body::Form),
        "multipart" => read_fields(context, key).map(Body::Multipart),
        _ => {
            let content_type = sources::http::get_content_type(node)
                .or_else(|| context.content_types.get(source.as_ref()?).cloned());
            template::check_body(context, body, &content_type.unwrap_or_default());
            context.read_template(body, scope).map(|body| Body::Raw(body.into()))
        }
    });
    for (key, value) in node.entries().filter(|(key, _)| matches!(*key, "path" | "query" | "form"))
    {
        template::check_not_encoded(context, key, value);
    }
    let (query, headers) = (read_fields(context, "query"), read_fields(context, "headers"));
    node.get_entries("headers")
        .for_each(|(name, value)| sources::http::check_header(context, name, value));
    let url = context.read_template_at(node, "url", scope);
    if url.as_ref().is_some_and(|url| url.as_single_expression().is_none()) {
        let hint = "put the base URL in the source's `url`, and the relative path in `path`";
        context.report_error(
            &node.get("url")?.span,
            "an action's `url` must be a single `{{ expression }}` that evaluates to a link returned by the API",
            hint,
        );
    }
    let path = node.get("path").and_then(|path| {
        check_path(context, path);
        context.read_string_template(path, scope)
    });
    context.action_returns =
        source.as_ref().and_then(|source| find_http_response_type(context, source, &method, node));
    Some(
        Http {
            source: source?.into(),
            method: method.into(),
            path: path.unwrap_or_default().into(),
            url: url.map(Into::into),
            query,
            headers,
            body,
        }
        .into(),
    )
}

fn read_method(context: &mut ParseContext, node: &Node) -> String {
    let Some(method_node) = node.get("method") else {
        if let Some((key, body)) = node.entries().find(|(key, _)| BODY_KEYS.contains(key)) {
            context.report_error(
                &body.key_span,
                format!("a request with `{key}` requires a `method`"),
                "add `method: POST`, or the method that the API expects",
            );
        }
        return "GET".to_owned();
    };
    let method = method_node.as_str().unwrap_or("GET").to_ascii_uppercase();
    if !METHODS.contains(&&*method) && !WEBDAV_METHODS.contains(&&*method) {
        let hint = context.suggest_name(
            &method,
            METHODS.iter().copied(),
            format!("use one of {}", METHODS.join(", ")),
        );
        context.report_error(
            &method_node.span,
            format!("`{}` is not an HTTP method", method_node.as_str().unwrap_or_default()),
            hint,
        );
    }
    method
}

fn check_fields(context: &mut ParseContext, key: &str, node: &Node) {
    if template::is_string_template(node) {
        let hint = format!(
            "write `{key}: {{ name: value }}`, or one `{{{{ expression }}}}` that evaluates to a mapping"
        );
        context.report_error(
            &node.span,
            format!("`{key}` must be a mapping, but is a string"),
            hint,
        );
    }
    for (_, value) in
        node.entries().filter(|(name, _)| key != "headers" && credentials::is_credential_name(name))
    {
        credentials::warn_if_literal_credential(context, value);
    }
}

fn check_json(context: &mut ParseContext, node: &Node) {
    let text_after_bracket = node.as_str().and_then(|text| text.trim().strip_prefix(['{', '[']));
    if text_after_bracket.is_some_and(|text_after_bracket| {
        text_after_bracket.trim_start().starts_with('"') || text_after_bracket.ends_with(']')
    }) {
        let hint = "write `json` as YAML, with quotes only around each value: `{ id: \"{{ input.id }}\" }`";
        context.report_warning(
            &node.span,
            "`json` is a string, so it would be sent as one JSON string",
            hint,
        );
    }
}

fn check_path(context: &mut ParseContext, node: &Node) {
    let path = node.as_str().unwrap_or_default();
    if path.starts_with("http://") || path.starts_with("https://") {
        let hint = "put the base URL in the source's `url`, and only the relative path in `path`";
        context.report_error(
            &node.span,
            "`path` must be a relative path, but is an absolute URL",
            hint,
        );
    }
    if let Some((method, _)) =
        path.split_once(' ').filter(|(first_word, _)| METHODS.contains(first_word))
    {
        let hint = format!("write `method: {method}` as a separate key");
        context.report_error(
            &context.locate_substring(node, method),
            format!("`path` starts with the HTTP method `{method}`"),
            hint,
        );
    }
    for text in split_literal_text(path) {
        if let Some(name) =
            find_path_placeholder(text, context).filter(|_| !context.is_error_limit_reached())
        {
            let input_name = name.trim_matches(['{', '}', ':']).trim_start_matches("input.");
            let suggestion = crate::runtime::find_closest_name(
                input_name,
                context.inputs.keys().map(String::as_str),
            )
            .unwrap_or(input_name)
            .to_owned();
            context.mark_all_inputs_used();
            let hint = format!("did you mean `{{{{ input.{suggestion} }}}}`?");
            context.report_error(
                &context.locate_substring(node, name),
                template::format_placeholder_message(name),
                hint,
            );
        }
        if text.split('/').any(|segment| segment == "..") {
            context.report_error(
                &node.span,
                "`path` cannot contain a `..` segment",
                "remove the trailing path segments from the source's `url` instead",
            );
        }
    }
}

/// Returns the literal segments between a template's tags.
fn split_literal_text(mut remaining_text: &str) -> Vec<&str> {
    let mut literal_segments = Vec::new();
    while let Some((start_offset, _)) = remaining_text
        .match_indices('{')
        .find(|(offset, _)| remaining_text[offset + 1..].starts_with(['{', '%', '#']))
    {
        let is_closing_brace = |&(offset, _): &(usize, &str)| {
            remaining_text[start_offset..start_offset + offset].ends_with(['}', '%', '#'])
        };
        let end_offset = remaining_text[start_offset..]
            .match_indices('}')
            .find(is_closing_brace)
            .map_or(remaining_text.len(), |(offset, _)| start_offset + offset + 1);
        literal_segments.push(&remaining_text[..start_offset]);
        remaining_text = &remaining_text[end_offset..];
    }
    literal_segments.push(remaining_text);
    literal_segments
}

/// Finds an OpenAPI `{id}` placeholder in `text`, or a router's `:id` that names an input.
fn find_path_placeholder<'a>(text: &'a str, context: &ParseContext) -> Option<&'a str> {
    let brace_placeholder =
        text.find('{').and_then(|start| Some(&text[start..=start + text[start..].find('}')?]));
    let is_input_placeholder = |segment: &&str| {
        segment.strip_prefix(':').is_some_and(|name| context.inputs.contains_key(name))
    };
    brace_placeholder
        .filter(|name| !name.contains(['"', ':']))
        .or_else(|| text.split('/').skip(1).find(is_input_placeholder))
}
