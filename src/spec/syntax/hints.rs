//! Builds messages, hints and spelling suggestions for validation errors.

use super::{
    Key, Node, NodeKind, NodeLabel, ValueType, validate::matches_type, value_type::flatten_keys,
};
use crate::runtime::find_closest_name;
use crate::spec::parser::{format_name_list, truncate_for_message};

/// Unicode spaces introduced by web pages and input methods. YAML does not treat them as
/// whitespace.
pub const UNICODE_SPACES: [char; 3] = ['\u{a0}', '\u{3000}', '\u{200b}'];
pub const UNICODE_SPACE_HINT: &str = "this line or the previous line contains a no-break, full-width or zero-width space: replace that character with an ASCII space";

/// The spec's keys and enum values, each with its synonyms in other tools.
const SYNONYMS: &[(&str, &[&str])] = &[
    (
        "input",
        &["inputs", "inputSchema", "input_schema", "parameters", "params", "arguments", "args"],
    ),
    ("output", &["outputSchema", "output_schema", "returns"]),
    ("call", &["tool"]),
    ("query", &["params", "parameters"]),
    ("statement", &["query", "sql"]),
    ("url", &["base_url", "baseUrl", "endpoint", "host"]),
    ("path", &["endpoint", "route"]),
    ("uri", &["url", "uriTemplate", "uri_template", "template"]),
    ("env", &["environment", "variables", "vars", "secrets"]),
    ("text", &["template", "content", "message", "response"]),
    ("description", &["desc", "summary", "doc", "help"]),
    ("bearer", &["token"]),
    ("json", &["data", "payload", "body"]),
    ("when", &["if", "condition"]),
    ("each", &["for", "for_each", "foreach", "loop"]),
    ("minimum", &["min"]),
    ("maximum", &["max"]),
    ("pattern", &["regex"]),
    ("enum", &["choices", "options", "values"]),
    ("string", &["str", "text"]),
    ("integer", &["int", "long"]),
    ("number", &["float", "double", "decimal"]),
    ("boolean", &["bool"]),
    ("array", &["list"]),
    ("object", &["dict", "map"]),
];

fn suggest_name<'a>(
    input_name: &str,
    candidate_names: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let mut synonyms = SYNONYMS.iter().filter(|(_, aliases)| aliases.contains(&input_name));
    synonyms
        .find_map(|(canonical_name, _)| candidate_names.clone().find(|name| name == canonical_name))
        .or_else(|| find_closest_name(input_name, candidate_names))
}

fn list_key_names(groups: &[&'static [Key]]) -> impl Iterator<Item = &'static str> + Clone {
    flatten_keys(groups).filter(|key| !key.is_extensions()).map(|key| key.name)
}

/// Returns the key in `groups` that `input_name` most likely refers to.
pub fn suggest_key(input_name: &str, groups: &[&'static [Key]]) -> Option<&'static Key> {
    let name = list_key_names(groups)
        .find(|name| *name == input_name)
        .or_else(|| suggest_name(input_name, list_key_names(groups)))?;
    flatten_keys(groups).find(|key| key.name == name)
}

pub fn build_key_hint(
    input_name: &str,
    value: &Node,
    suggestion: Option<&Key>,
    groups: &[&'static [Key]],
    parent: &NodeLabel<'_>,
) -> String {
    let is_valid_key = |name: &str| list_key_names(groups).any(|key_name| key_name == name);
    let contains_key = |key: &&Key| has_key(key.value_type, input_name);
    if input_name.contains(UNICODE_SPACES) {
        UNICODE_SPACE_HINT.into()
    } else if let Some(key) = suggestion {
        format!("did you mean `{}`?", key.name)
    } else if input_name == "required" && is_valid_key("optional") {
        "an input is required unless it has a `default` or `optional: true`".into()
    } else if matches!(input_name, "$ref" | "$defs" | "definitions") && is_valid_key("properties") {
        "some clients do not support `$ref`: inline the schema, or share it with a YAML anchor"
            .into()
    } else if input_name == "nullable" && is_valid_key("properties") {
        "list both types, as in `type: [string, \"null\"]`".into()
    } else if input_name == "optional" && is_valid_key("properties") {
        "a nested property is optional unless it is listed in its object's `required`".into()
    } else if let Some(parent) =
        flatten_keys(groups).find(contains_key).filter(|_| !is_valid_key("properties"))
    {
        format!("`{input_name}` belongs under `{}`", parent.name)
    } else if let Some(hint) = build_indentation_hint(input_name, parent) {
        hint
    } else if value.entries().next().is_some_and(|(nested_key, _)| is_valid_key(nested_key)) {
        format!("remove `{input_name}`, and move its keys to the parent mapping")
    } else if input_name == "type" && value.as_str().is_some() {
        format!(
            "remove `type`: the type is determined by a key such as `{}`",
            list_key_names(groups).next().unwrap_or_default()
        )
    } else if matches!(value.kind, NodeKind::Null) && input_name.contains(':') {
        "put a space after the colon".into()
    } else if matches!(value.kind, NodeKind::Null) && input_name.contains(' ') {
        "inside `{ }` a comma ends the value, so quote a string that contains a comma".into()
    } else {
        format!("expected one of {}", format_name_list(list_key_names(groups)))
    }
}

/// Builds the hint for an over-indented key, such as `select` or `timeout` inside `http`.
fn build_indentation_hint(input_name: &str, parent: &NodeLabel<'_>) -> Option<String> {
    let NodeLabel::Key(parent, siblings) = parent else { return None };
    if list_key_names(siblings).any(|sibling| sibling == input_name) {
        return Some(format!("`{input_name}` is a sibling of `{parent}`: reduce its indentation"));
    }
    let limits = flatten_keys(siblings)
        .find(|key| key.name == "limits" && has_key(key.value_type, input_name))?;
    Some(format!("`{input_name}` belongs under `{}`, a sibling of `{parent}`", limits.name))
}

fn has_key(value_type: ValueType, name: &str) -> bool {
    match value_type {
        ValueType::Object(groups) => list_key_names(groups).any(|key_name| key_name == name),
        ValueType::Named(_, value_type) => has_key(value_type(), name),
        ValueType::Union(value_types) => {
            value_types.iter().any(|value_type| has_key(*value_type, name))
        }
        _ => false,
    }
}

pub fn build_value_hint(node: &Node, value_type: ValueType, name: &NodeLabel<'_>) -> String {
    let text = node.as_str().unwrap_or_default();
    match (value_type, &node.kind) {
        _ if text.contains(UNICODE_SPACES) => UNICODE_SPACE_HINT.into(),
        (ValueType::Named(_, value_type), _) => build_value_hint(node, value_type(), name),
        (ValueType::Union([first_type, ..]), _) => build_value_hint(node, *first_type, name),
        (ValueType::Conditional(predicate, [first_type, second_type]), _) => {
            build_value_hint(node, if predicate(node) { *first_type } else { *second_type }, name)
        }
        (ValueType::Enum(variants), NodeKind::Null) if variants.contains(&"null") => {
            "set a value; the type null must be quoted, as \"null\"".into()
        }
        (ValueType::Enum(variants), _) => match suggest_name(text, variants.iter().copied()) {
            Some(variant) => format!("did you mean `{variant}`?"),
            None => format!("write `{}`, for example", variants.first().unwrap_or(&"")),
        },
        (_, NodeKind::Null) => {
            "set a value, or remove the key; a string that starts with `#` must be quoted".into()
        }
        (ValueType::Boolean, _) => match text.to_lowercase().as_str() {
            "yes" | "on" | "y" | "1" | "true" => "write `true`, without quotes".into(),
            "no" | "off" | "n" | "0" | "false" => "write `false`, without quotes".into(),
            _ => "write `true` or `false`".into(),
        },
        (ValueType::Integer(minimum), NodeKind::Number(..)) => {
            format!("write an integer from {minimum} to {}", u32::MAX)
        }
        (ValueType::Number | ValueType::Integer(_), _) => "write a number, without quotes".into(),
        (ValueType::Duration, _) => {
            "write `500ms`, `30s`, `5m` or `2h`, from 1 ms to 49 days".into()
        }
        (ValueType::Size, _) => "write `512KB` or `32MB`, from 1 byte to 4 GB".into(),
        (ValueType::String, NodeKind::Number(..) | NodeKind::Boolean(..)) => {
            format!("quote the value: \"{text}\"")
        }
        (ValueType::Scalar, _) if matches!(name, NodeLabel::Key("body", _)) => {
            "write structured data under `json` or `form`; `body` must be a quoted string".into()
        }
        (ValueType::String | ValueType::Scalar, _) => {
            "quote a string that starts with `[` or `{`, or that contains `: `".into()
        }
        (ValueType::List(_), NodeKind::Map(_)) => "start each item with `- `".into(),
        (ValueType::List(_), _) if matches!(name, NodeLabel::Key("command" | "run", _)) => {
            "list the program and each argument, as in `[git, log, --oneline]`".into()
        }
        (ValueType::List(_), _) => {
            format!("put the value in brackets: `[{}]`", quote_for_flow_style(text))
        }
        (ValueType::Object(groups), _) if list_key_names(groups).any(|key| key == text) => {
            format!("write the value as a key: `{{ {text}: ... }}`")
        }
        (ValueType::Object(groups), _) => {
            let example_key =
                flatten_keys(groups).min_by_key(|key| (!key.is_required, key.name != "text"));
            match example_key {
                Some(key) if node.as_str().is_some() && matches_type(node, key.value_type) => {
                    format!("did you mean `{{ {}: {} }}`?", key.name, quote_for_flow_style(text))
                }
                _ => format!("the valid keys are {}", format_name_list(list_key_names(groups))),
            }
        }
        (_, NodeKind::List(_)) => "write each entry as `NAME: ...`, with no `- ` prefix".into(),
        _ => "write each entry as `NAME: ...`, indented below the parent key".into(),
    }
}

/// Quotes `text` if it contains characters that are special in YAML flow style.
fn quote_for_flow_style(text: &str) -> String {
    let text = truncate_for_message(text);
    if text.contains(['{', '}', '[', ']', ',']) { format!("{text:?}") } else { text }
}

pub fn describe_type(value_type: ValueType) -> String {
    let describe_union = |value_types: &[ValueType]| {
        let mut descriptions: Vec<_> =
            value_types.iter().map(|value_type| describe_type(*value_type)).collect();
        descriptions.dedup();
        descriptions.join(" or ")
    };
    match value_type {
        ValueType::Any => "a value".into(),
        ValueType::String | ValueType::Scalar => "a string".into(),
        ValueType::Boolean => "a boolean".into(),
        ValueType::Number => "a number".into(),
        ValueType::Integer(minimum) => format!("an integer of at least {minimum}"),
        ValueType::Duration => "a duration".into(),
        ValueType::Size => "a size".into(),
        ValueType::Enum(variants) => {
            format!("one of {}", format_name_list(variants.iter().copied()))
        }
        ValueType::List(_) => "a list".into(),
        ValueType::Map(_) | ValueType::Object(_) => "a mapping".into(),
        ValueType::Union(value_types) => describe_union(value_types),
        ValueType::Conditional(_, value_types) => describe_union(value_types),
        ValueType::Named(_, value_type) => describe_type(value_type()),
    }
}

pub fn describe_node(node: &Node) -> String {
    match &node.kind {
        NodeKind::Null | NodeKind::Error => "empty".into(),
        NodeKind::Boolean(_, text) => format!("`{text}`"),
        NodeKind::Number(_, text) => format!("the number {}", truncate_for_message(text)),
        NodeKind::String(text) => format!("the string `{}`", truncate_for_message(text)),
        NodeKind::List(_) => "a list".into(),
        NodeKind::Map(_) => "a mapping".into(),
    }
}
