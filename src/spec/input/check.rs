//! Semantic checks of a schema whose keywords have valid types.

use super::keywords::KEYWORDS_BY_TYPE;
use crate::import::subschemas::{
    SCHEMA_LIST_KEYWORDS, SCHEMA_MAP_KEYWORDS, SINGLE_SCHEMA_KEYWORDS,
};
use crate::runtime::manifest::Schema;
use crate::runtime::{Json, JsonObject};
use crate::runtime::{SchemaContext, SchemaValidator, pattern::RegexCache};
use crate::spec::parser::{format_name_list, truncate_for_message};
use crate::spec::{Node, ParseContext, syntax::NodeKind};

const RANGE_KEYWORDS: [(&str, &str); 4] = [
    ("minimum", "maximum"),
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    ("minProperties", "maxProperties"),
];
const TYPE_KEYWORDS: [&str; 6] = ["type", "enum", "const", "anyOf", "oneOf", "allOf"];

#[derive(Clone, Copy)]
pub struct SchemaRole {
    /// Whether the schema is an input schema, to which LLM APIs apply stricter rules than JSON
    /// Schema.
    pub is_input: bool,
    /// Whether the schema is a direct child of `input` or `output`.
    pub is_field: bool,
}

/// Converts the schema to JSON, and reports its errors.
pub fn read_schema(context: &mut ParseContext, node: &Node, role: SchemaRole) -> Json {
    let initial_error_count = context.error_count();
    let mut json = JsonObject::new();
    for (keyword, value) in node.entries().filter(|(keyword, _)| *keyword != "optional") {
        let mut read_subschema = |node: &Node| match node.as_bool() {
            Some(boolean) => boolean.into(),
            None => read_schema(context, node, SchemaRole { is_field: false, ..role }),
        };
        let value = if SINGLE_SCHEMA_KEYWORDS.contains(&keyword) {
            read_subschema(value)
        } else if SCHEMA_LIST_KEYWORDS.contains(&keyword) {
            value.items().iter().map(read_subschema).collect()
        } else if SCHEMA_MAP_KEYWORDS.contains(&keyword) {
            value.entries().map(|(name, node)| (name, read_subschema(node))).collect()
        } else {
            value.to_json()
        };
        json.insert(keyword.to_owned(), value);
    }
    let json = Json::Object(json);
    check_required(context, node, role);
    if !node.contains_error() {
        check_lists(context, node);
        check_types(context, node, role);
        check_ranges(context, node, &json);
        if context.error_count() == initial_error_count {
            check_values(context, node, &json);
        }
    }
    json
}

fn check_required(context: &mut ParseContext, node: &Node, role: SchemaRole) {
    let Some(required_node) = node.get("required") else { return };
    if required_node.as_bool().is_some() {
        let hint = if role.is_field {
            "remove `required`: a field is required unless it has a `default` or `optional: true`"
        } else {
            "list the property's name in its object's `required: [...]`"
        };
        return context.report_error(
            &required_node.key_span,
            "`required` must be a list of property names, but is a boolean",
            hint,
        );
    }
    let property_names: indexmap::IndexSet<_> =
        node.get_entries("properties").map(|(name, _)| name).collect();
    for item in required_node.items().iter().filter(|_| !property_names.is_empty()) {
        if let Some(name) = item.as_str().filter(|name| !property_names.contains(name)) {
            let hint = context.suggest_name(
                name,
                property_names.iter().copied(),
                format!("add `{name}` to `properties`"),
            );
            context.report_error(
                &item.span,
                format!("`{name}` is in `required`, but not in `properties`"),
                hint,
            );
        }
    }
}

fn check_lists(context: &mut ParseContext, node: &Node) {
    for (keyword, list_node) in node.entries().filter(|(_, value)| value.is_empty_list()) {
        if SCHEMA_LIST_KEYWORDS.contains(&keyword) || ["enum", "type"].contains(&keyword) {
            context.report_error(
                &list_node.span,
                format!("`{keyword}` is empty"),
                format!("list at least one item, or remove `{keyword}`"),
            );
        }
    }
    let list_nodes =
        ["enum", "type", "required"].into_iter().filter_map(|keyword| node.get(keyword));
    for list_node in
        list_nodes.chain(node.get_entries("dependentRequired").map(|(_, list_node)| list_node))
    {
        let mut seen_values = std::collections::HashSet::new();
        for item in
            list_node.items().iter().filter(|item| !seen_values.insert(item.to_json().to_string()))
        {
            context.report_error(&item.span, "duplicate list item", "remove the duplicate");
        }
    }
}

fn check_types(context: &mut ParseContext, node: &Node, role: SchemaRole) {
    let types: Vec<_> = node.get_items("type").iter().filter_map(Node::as_str).collect();
    if role.is_input
        && role.is_field
        && !TYPE_KEYWORDS.iter().any(|keyword| node.contains_key(keyword))
    {
        context.report_warning(
            &node.key_span,
            "this input has no `type`, so the model must infer the type",
            "add `type`, such as `type: string`",
        );
    }
    if role.is_input && types.contains(&"array") && !node.contains_key("items") {
        let hint = "declare the item type, as in `items: { type: string }`";
        context.report_warning(
            &node.key_span,
            "this array has no `items`, so the model must infer the item type",
            hint,
        );
    }
    let allows_type = |type_name: &str| {
        types.is_empty()
            || types.contains(&type_name)
            || (type_name == "number" && types.contains(&"integer"))
    };
    for (type_name, keywords) in
        KEYWORDS_BY_TYPE.iter().filter(|(type_name, _)| !allows_type(type_name))
    {
        for (keyword, value) in node.entries().filter(|(keyword, _)| keywords.contains(keyword)) {
            let applicable_keywords = KEYWORDS_BY_TYPE
                .iter()
                .filter(|(type_name, _)| allows_type(type_name))
                .flat_map(|(_, keywords)| *keywords);
            let hint = match format_name_list(applicable_keywords.copied()) {
                keyword_list if keyword_list.is_empty() => {
                    "remove the constraint, or change `type`".to_owned()
                }
                applicable_keywords => {
                    format!("the constraints for this type are {applicable_keywords}")
                }
            };
            context.report_error(
                &value.key_span,
                format!("`{keyword}` applies only to the type {type_name}, so it has no effect"),
                hint,
            );
        }
    }
    for value in node.get_items("enum").iter().chain(node.get("const")) {
        let (type_name, is_allowed) = match &value.kind {
            NodeKind::Number(number, _) => {
                let is_integer = number.as_f64().is_some_and(|number| number.fract() == 0.0);
                (
                    "number",
                    allows_type("number")
                        && (is_integer || !types.contains(&"integer") || types.contains(&"number")),
                )
            }
            NodeKind::String(_) => ("string", allows_type("string")),
            NodeKind::Boolean(..) => ("boolean", allows_type("boolean")),
            NodeKind::List(_) => ("array", allows_type("array")),
            NodeKind::Map(_) => ("object", allows_type("object")),
            NodeKind::Null | NodeKind::Error => ("null", allows_type("null")),
        };
        if !is_allowed {
            let message = format!(
                "this {type_name} value does not match `type`, which is {}",
                types.join(" or ")
            );
            let hint = if types.contains(&"string") {
                "put the value in quotes"
            } else {
                "change the value, or `type`"
            };
            context.report_error(&value.span, message, hint);
        }
    }
}

fn check_ranges(context: &mut ParseContext, node: &Node, json: &Json) {
    for (min_keyword, max_keyword) in RANGE_KEYWORDS {
        if let (Some(minimum), Some(maximum), Some(min_node)) =
            (json[min_keyword].as_f64(), json[max_keyword].as_f64(), node.get(min_keyword))
            && minimum > maximum
        {
            context.report_error(
                &min_node.span,
                format!("`{min_keyword}` ({minimum}) is greater than `{max_keyword}` ({maximum}), so no value is valid"),
                "swap them",
            );
        }
    }
    if let Some(divisor_node) = node
        .get("multipleOf")
        .filter(|_| json["multipleOf"].as_f64().is_none_or(|divisor| divisor <= 0.0))
    {
        context.report_error(
            &divisor_node.span,
            "`multipleOf` must be greater than 0",
            "set a positive number",
        );
    }
}

/// Checks patterns, defaults and examples, which the runtime assumes to be valid.
fn check_values(context: &mut ParseContext, node: &Node, json: &Json) {
    let patterns = node.get("pattern").and_then(|pattern| Some((pattern.as_str()?, &pattern.span)));
    let name_patterns =
        node.get_entries("patternProperties").map(|(pattern, value)| (pattern, &value.key_span));
    for (pattern, span) in patterns.into_iter().chain(name_patterns) {
        if crate::runtime::pattern::compile_pattern(pattern).is_err() {
            let hint = "check the pattern's brackets and escapes, and write the pattern in '...' so that YAML keeps backslashes";
            return context.report_error(
                span,
                format!("`{}` is not a valid regular expression", truncate_for_message(pattern)),
                hint,
            );
        }
    }
    let examples = node.get_items("examples").iter().map(|example| ("example", example));
    let (mut schema, patterns) = (None, RegexCache::new());
    let schema_context = SchemaContext { definitions: &[], matcher: Some(&patterns) };
    for (label, value) in node
        .get("default")
        .map(|default_node| ("default", default_node))
        .into_iter()
        .chain(examples)
    {
        let reason = match schema
            .get_or_insert_with(|| SchemaValidator::new(&Schema::from(json)))
            .find_violation(&value.to_json(), schema_context)
        {
            Ok(None) => continue,
            Ok(Some(reason)) => reason,
            Err(error) => error.message,
        };
        let hint = match value.kind {
            NodeKind::Null => "for an input with no default, write `optional: true`",
            NodeKind::Number(..) | NodeKind::Boolean(..) if json["type"] == "string" => {
                "put the value in quotes"
            }
            _ => "change the value, or the schema",
        };
        let message =
            format!("the {label} does not match its schema: {}", reason.trim_end_matches('.'));
        context.report_error(&value.span, message, hint);
    }
}
