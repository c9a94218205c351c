//! Validates nodes against their declared types, and replaces invalid nodes with error nodes.

use super::value_type::flatten_keys;
use super::{Key, Node, NodeKind, ValueType, hints};
use crate::spec::ParseContext;

/// Validates `node` against its declared type. `name` identifies `node` in messages, such as
/// "`http`".
pub fn validate_node(
    context: &mut ParseContext,
    node: &mut Node,
    value_type: ValueType,
    name: &NodeLabel<'_>,
) {
    if node.is_error() {
        return;
    }
    if !matches_type(node, value_type) {
        let span = if matches!(node.kind, NodeKind::Null) { &node.key_span } else { &node.span };
        let message = format!(
            "{name} must be {}, but is {}",
            hints::describe_type(value_type),
            hints::describe_node(node)
        );
        context.report_error(span, message, hints::build_value_hint(node, value_type, name));
        node.kind = NodeKind::Error;
        return;
    }
    match (value_type, &mut node.kind) {
        (ValueType::Named(_, value_type), _) => validate_node(context, node, value_type(), name),
        (ValueType::Conditional(predicate, [first_type, second_type]), _) => {
            let value_type = if predicate(node) { first_type } else { second_type };
            validate_node(context, node, *value_type, name);
        }
        (ValueType::Union(value_types), _) => {
            // `max_by_key` returns the last maximum, so reverse the order to prefer the first.
            let matching_types =
                value_types.iter().rev().filter(|value_type| matches_type(node, **value_type));
            if let Some(value_type) =
                matching_types.max_by_key(|value_type| score_similarity(node, **value_type))
            {
                validate_node(context, node, *value_type, name);
            }
        }
        (ValueType::List(value_type), NodeKind::List(items)) => {
            items
                .iter_mut()
                .for_each(|item| validate_node(context, item, *value_type, &NodeLabel::Item(name)));
        }
        (ValueType::Map(value_type), NodeKind::Map(entries)) => {
            entries.retain(|(key, value)| !report_if_outdented(context, key, value, *value_type));
            for (key, value) in entries {
                validate_node(context, value, *value_type, &NodeLabel::Key(key, &[]));
            }
        }
        (ValueType::Object(groups), _) => validate_keys(context, node, groups, name),
        _ => {}
    }
}

/// Identifies a node in a message.
pub enum NodeLabel<'a> {
    Spec,
    /// The key's name, and the keys that are valid as its siblings.
    Key(&'a str, &'a [&'static [Key]]),
    Item(&'a NodeLabel<'a>),
}

impl std::fmt::Display for NodeLabel<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Spec => formatter.write_str("the spec"),
            Self::Key(key, _) => write!(formatter, "`{key}`"),
            Self::Item(list_label) => write!(formatter, "an item of {list_label}"),
        }
    }
}

/// Reports an under-indented key, such as `http` at the level of the tool names.
fn report_if_outdented(
    context: &mut ParseContext,
    name: &str,
    node: &Node,
    value_type: ValueType,
) -> bool {
    let ValueType::Object(groups) = value_type else { return false };
    let find_key = |name: &str| flatten_keys(groups).find(|key| key.matches_name(name));
    let is_entry =
        matches_type(node, value_type) && node.entries().all(|(key, _)| find_key(key).is_some());
    let is_outdented =
        !is_entry && find_key(name).is_some_and(|key| matches_type(node, key.value_type));
    if is_outdented {
        let hint = "increase the key's indentation to nest it under its parent entry";
        context.report_error(
            &node.key_span,
            format!("expected an entry name, but found the key `{name}`"),
            hint,
        );
    }
    is_outdented
}

fn validate_keys(
    context: &mut ParseContext,
    node: &mut Node,
    groups: &[&'static [Key]],
    name: &NodeLabel<'_>,
) {
    let raw_entries = match std::mem::replace(&mut node.kind, NodeKind::Null) {
        NodeKind::Map(entries) => entries,
        _ => Vec::new(),
    };
    let find_key = |name: &str| flatten_keys(groups).find(|key| key.matches_name(name));
    let is_present = |key: &&str| raw_entries.iter().any(|(name, _)| name == key);
    let mut present_keys: Vec<_> =
        flatten_keys(groups).map(|key| key.name).filter(is_present).collect();
    let mut entries = Vec::with_capacity(raw_entries.len());
    for (key_name, mut value) in raw_entries {
        if let Some(key) = find_key(&key_name) {
            validate_node(context, &mut value, key.value_type, &NodeLabel::Key(&key_name, groups));
            entries.push((key_name, value));
            continue;
        }
        if context.is_error_limit_reached() {
            continue;
        }
        let suggestion = hints::suggest_key(&key_name, groups);
        let hint = hints::build_key_hint(&key_name, &value, suggestion, groups, name);
        context.report_error(&value.key_span, format!("unknown key `{key_name}` in {name}"), hint);
        // Continue with the suggested key, to validate its value and avoid cascading errors.
        if let Some(key) = suggestion.filter(|key| !present_keys.contains(&key.name)) {
            if !matches_type(&value, key.value_type) {
                value.kind = NodeKind::Error;
            }
            validate_node(context, &mut value, key.value_type, &NodeLabel::Key(key.name, groups));
            present_keys.push(key.name);
            entries.push((key.name.to_owned(), value));
        }
    }
    for key in
        flatten_keys(groups).filter(|key| key.is_required && !present_keys.contains(&key.name))
    {
        let hint = format!("add `{}`. {}", key.name, key.description);
        context.report_error(
            &node.key_span,
            format!("{name} is missing the required key `{}`", key.name),
            hint,
        );
        entries.push((key.name.to_owned(), Node::new(NodeKind::Error, node.key_span.clone())));
    }
    node.kind = NodeKind::Map(entries);
}

/// Checks the type of `node`, but not of its children. Null counts as an empty mapping.
pub(super) fn matches_type(node: &Node, value_type: ValueType) -> bool {
    match value_type {
        ValueType::Any => true,
        ValueType::String => matches!(node.kind, NodeKind::String(_)),
        ValueType::Scalar => node.as_str().is_some(),
        ValueType::Boolean => node.as_bool().is_some(),
        ValueType::Number => matches!(node.kind, NodeKind::Number(..)),
        ValueType::Integer(minimum) => node.as_u32().is_some_and(|integer| integer >= minimum),
        ValueType::Duration => node.as_millis().is_some(),
        ValueType::Size => node.as_byte_count().is_some(),
        ValueType::Enum(variants) => {
            matches!(&node.kind, NodeKind::String(text) if variants.contains(&text.as_str()))
        }
        ValueType::List(_) => node.is_list(),
        ValueType::Map(_) | ValueType::Object(_) => {
            matches!(node.kind, NodeKind::Map(_) | NodeKind::Null)
        }
        ValueType::Union(value_types) => {
            value_types.iter().any(|value_type| matches_type(node, *value_type))
        }
        ValueType::Conditional(predicate, [first_type, second_type]) => {
            matches_type(node, if predicate(node) { *first_type } else { *second_type })
        }
        ValueType::Named(_, value_type) => matches_type(node, value_type()),
    }
}

/// Scores a mapping's keys against `value_type`. Required keys have the highest weight, even if
/// misspelled.
fn score_similarity(node: &Node, value_type: ValueType) -> i64 {
    const MAX_SCORED_KEYS: usize = 64;
    match value_type {
        ValueType::Named(_, value_type) => score_similarity(node, value_type()),
        ValueType::Union(value_types) => value_types
            .iter()
            .map(|value_type| score_similarity(node, *value_type))
            .max()
            .unwrap_or(0),
        ValueType::Object(groups) => {
            let score_key = |(name, _): (&str, &Node)| match flatten_keys(groups)
                .find(|key| key.matches_name(name))
            {
                Some(key) => 4 + 4 * i64::from(key.is_required),
                None => hints::suggest_key(name, groups)
                    .map_or(0, |key| 1 + 4 * i64::from(key.is_required)),
            };
            let required_key_score =
                flatten_keys(groups).filter(|key| key.is_required).map(|_| 3).sum::<i64>();
            node.entries().take(MAX_SCORED_KEYS).map(score_key).sum::<i64>() - required_key_score
        }
        _ => 0,
    }
}
