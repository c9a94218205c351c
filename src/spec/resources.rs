//! Parses the `resources` section.

use std::collections::HashSet;

use serde_json::json;

use super::{
    Key, Node, ParseContext, TemplateScope, ValueType, access, actions, input, names, pipeline,
};
use crate::runtime::UriTemplate;
use crate::runtime::{CowStr, Json, Resource};

pub const KEY: Key = Key::new(
    "resources",
    ValueType::Map(&ValueType::Object(&[KEYS, actions::KEYS, pipeline::KEYS])),
    "Resources, keyed by name. Clients read a resource by its URI.",
);

pub const MIME_TYPE_KEY: Key =
    Key::new("mime_type", ValueType::String, "The content's media type, such as `text/markdown`.");

const KEYS: &[Key] = &[
    Key::new("uri", ValueType::String, "A URI such as `docs://api`, or a URI template with `{name}`, `{+path}` or a trailing `{?a,b}`. Template variables are inputs.").required(),
    Key::new("description", ValueType::String, "A description of the resource's content."),
    Key::new("title", ValueType::String, "A human-readable display name."),
    MIME_TYPE_KEY,
    input::KEY,
    access::KEY,
    Key::new("watch", ValueType::Duration, "The polling interval for subscriptions. Subscribers are notified when the content changes."),
];

pub fn read_resources(context: &mut ParseContext, root: &Node) {
    let mut uris = HashSet::new();
    for (name, node) in root.get_entries(KEY.name) {
        name.clone_into(&mut context.owner_name);
        let mut resource = Resource {
            title: node.get_string("title"),
            description: node.get_string("description"),
            mime_type: read_mime_type(context, node),
            allow: access::read_allow(context, node),
            watch_ms: node.get("watch").and_then(Node::as_millis),
            ..Resource::new(name.to_owned(), node.get_string("uri").unwrap_or_default())
        };
        let mut schema = input::read_input(context, node);
        match node.get("uri").filter(|uri| check_uri(context, uri)) {
            Some(uri) => {
                bind_variables(context, node, uri, &resource, &mut schema);
                if !uris.insert(uri.as_str()) {
                    context.report_error(
                        &uri.span,
                        format!("duplicate `uri` value `{}`", uri.as_str().unwrap_or_default()),
                        "use a unique `uri` for each resource",
                    );
                }
            }
            None => context.has_unknown_inputs = true,
        }
        resource.input = input::to_schema(&schema);
        input::enter_scope(context, node, &resource.input);
        resource.pipeline = pipeline::read_pipeline(context, node, TemplateScope::CALL);
        input::leave_scope(context, node);
        context.manifest.resources.push(resource);
    }
}

pub fn read_mime_type(context: &mut ParseContext, parent: &Node) -> Option<CowStr> {
    let node = parent.get(MIME_TYPE_KEY.name)?;
    let essence = node.as_str()?.split(';').next()?.trim();
    let is_token = |token| names::is_alphanumeric_with_extra_chars(token, "+-._");
    if !essence
        .split_once('/')
        .is_some_and(|(top_level_type, subtype)| is_token(top_level_type) && is_token(subtype))
    {
        context.report_error(
            &node.span,
            format!("`mime_type` value `{essence}` is not a media type"),
            "write a media type such as `text/plain` or `application/json`",
        );
    }
    parent.get_string(MIME_TYPE_KEY.name)
}

/// Returns whether the runtime supports the URI template, and reports an error if not.
fn check_uri(context: &mut ParseContext, node: &Node) -> bool {
    let Some(uri) = node.as_str() else { return false };
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|character: char| character.is_ascii_alphabetic())
            && names::is_alphanumeric_with_extra_chars(scheme, "+-.")
    };
    let (substring, message, hint) = if uri.contains("{{") {
        (
            "{{",
            "`uri` is a URI template and requires single braces",
            "write `{name}` in `uri`, and `{{ input.name }}` in the action",
        )
    } else if !uri.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme)) {
        (uri, "`uri` has no scheme", "add any scheme, as in `docs://readme`")
    } else if uri.contains(|character: char| character.is_whitespace() || character.is_control()) {
        (
            uri,
            "`uri` contains whitespace or a control character",
            "encode a space as `%20`, or remove the character",
        )
    } else if let Some(expression) = find_unsupported_expression(uri) {
        (
            expression,
            "this URI template expression is not supported in `uri`",
            "use `{name}` for one segment, `{+name}` for multiple segments, or a trailing `{?a,b}`; a variable name consists of letters, digits and `_`",
        )
    } else {
        return true;
    };
    context.report_error(&context.locate_substring(node, substring), message, hint);
    false
}

fn find_unsupported_expression(uri: &str) -> Option<&str> {
    let mut remaining_uri = uri;
    while let Some(start) = remaining_uri.find(['{', '}']) {
        let Some(end) = remaining_uri[start..].find('}').filter(|end| *end > 0) else {
            return Some(&remaining_uri[start..]);
        };
        let (expression, suffix) = remaining_uri[start..].split_at(end + 1);
        let expression_body = &expression[1..end];
        let is_valid = match expression_body.strip_prefix('?') {
            Some(variable_list) => {
                suffix.is_empty() && variable_list.split(',').all(names::is_identifier)
            }
            None => names::is_identifier(expression_body.trim_prefix('+')),
        };
        if !is_valid {
            return Some(expression);
        }
        remaining_uri = suffix;
    }
    None
}

/// Adds undeclared URI variables to `schema` as strings, and reports inputs not in the URI.
fn bind_variables(
    context: &mut ParseContext,
    node: &Node,
    uri: &Node,
    resource: &Resource,
    schema: &mut Json,
) {
    let variables = UriTemplate::new(&resource.uri).list_variables();
    let mut names = indexmap::IndexSet::new();
    for &(name, is_in_path) in &variables {
        if !names.insert(name) {
            context.report_error(
                &uri.span,
                format!("duplicate variable `{name}` in `uri`"),
                "rename one of the variables",
            );
        } else if schema["properties"].get(name).is_none() {
            schema["properties"][name] = json!({"type": "string"});
            match &mut schema["required"] {
                Json::Array(required_names) => {
                    required_names.extend(is_in_path.then(|| name.into()))
                }
                required_value => {
                    *required_value = json!(Vec::from_iter(is_in_path.then_some(name)))
                }
            }
        }
    }
    for (name, field) in input::get_declared_inputs(node).filter(|(name, _)| !names.contains(name))
    {
        let hint = context.suggest_name(
            name,
            names.iter().copied(),
            format!("add `{{{name}}}` to `uri`, or remove the input"),
        );
        context.has_unknown_inputs = true;
        context.report_error(
            &field.key_span,
            format!("input `{name}` is not a variable of `uri`, so it can never be set"),
            hint,
        );
    }
}
