//! Applies `include` and `exclude`, which select the operations that become tools.

use crate::import::operation::OperationEntry;
use crate::runtime::invoke::matches_wildcard;
use crate::spec::{Key, Node, ParseContext, ValueType, parser::format_name_list};

/// The type of a filter. An operation matches a rule if it matches every key of the rule, and a
/// list if it matches any rule in the list.
pub const VALUE_TYPE: ValueType =
    ValueType::Named("operations", || ValueType::Union(&[RULE_TYPE, ValueType::List(&RULE_TYPE)]));

const RULE_TYPE: ValueType = ValueType::Object(&[&[
    Key::new("tags", ValueType::STRINGS, "Matches operations with any of these tags."),
    Key::new(
        "methods",
        ValueType::STRINGS,
        "Matches operations with any of these HTTP methods or GraphQL operation types.",
    ),
    Key::new(
        "paths",
        ValueType::STRINGS,
        "Patterns for the path templates in the document. `*` is a wildcard, as in `/repos/*`.",
    ),
    Key::new(
        "ids",
        ValueType::STRINGS,
        "Patterns for operation ids or tool names. `*` is a wildcard.",
    ),
]]);

/// An operation, and its tool's name.
pub type NamedOperation<'a> = (&'a OperationEntry, &'a str);

pub fn is_included(source: &Node, operation: NamedOperation<'_>) -> bool {
    let matches_rule = |rule: &Node| {
        rule.entries().all(|(key, patterns)| {
            patterns.items().iter().any(|pattern| matches_pattern(key, pattern, operation))
        })
    };
    let is_excluded = source
        .get_items("exclude")
        .iter()
        .any(|rule| rule.entries().next().is_some() && matches_rule(rule));
    !is_excluded
        && (!source.contains_key("include") || source.get_items("include").iter().any(matches_rule))
}

/// Reports each pattern that matches no operation, since a rename could hide or expose a tool.
pub fn check_patterns(
    context: &mut ParseContext,
    source: &Node,
    operations: &[NamedOperation<'_>],
    methods: &[&str],
) {
    for list_key in ["include", "exclude"] {
        let keys = source.get_items(list_key).iter().flat_map(Node::entries);
        for (key, pattern) in keys
            .flat_map(|(key, patterns)| patterns.items().iter().map(move |pattern| (key, pattern)))
        {
            let Some(text) = pattern.as_str() else { continue };
            let is_method =
                key == "methods" && methods.iter().any(|method| method.eq_ignore_ascii_case(text));
            if is_method
                || operations.iter().any(|&operation| matches_pattern(key, pattern, operation))
            {
                continue;
            }
            let available_values: indexmap::IndexSet<_> =
                operations.iter().flat_map(|&operation| get_field_values(key, operation)).collect();
            let fallback_hint = match key {
                "tags" if !available_values.is_empty() => {
                    format!("the tags are {}", format_name_list(available_values.iter().copied()))
                }
                "methods" => {
                    format!("the methods are {}", format_name_list(methods.iter().copied()))
                }
                _ => "remove the pattern if the API no longer has a matching operation".to_owned(),
            };
            let hint = context.suggest_name(text, available_values, fallback_hint);
            let message = format!("no operation has the {} `{text}`", key.trim_end_matches('s'));
            context.report_error(&pattern.span, message, hint);
        }
    }
}

fn get_field_values<'a>(key: &str, (operation, name): NamedOperation<'a>) -> Vec<&'a str> {
    match key {
        "tags" => operation.tags.iter().map(String::as_str).collect(),
        "methods" => vec![&operation.route.method],
        "paths" => vec![&operation.route.path],
        _ => operation.route.id.as_deref().into_iter().chain([name]).collect(),
    }
}

fn matches_pattern(key: &str, pattern: &Node, operation: NamedOperation<'_>) -> bool {
    let pattern = pattern.as_str().unwrap_or_default();
    get_field_values(key, operation).into_iter().any(|value| match key {
        "tags" | "methods" => matches_wildcard(&pattern.to_lowercase(), &value.to_lowercase()),
        _ => matches_wildcard(pattern, value),
    })
}
