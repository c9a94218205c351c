//! Parses and checks the `input` and `output` schemas, and converts them to a portable form.

mod check;
mod keywords;
pub mod portability;

use serde_json::json;

use super::{Input, Key, Node, ParseContext, ValueType};
use crate::runtime::manifest::Schema;
use crate::runtime::{Json, JsonObject};

pub const KEY: Key = Key::new(
    "input",
    ValueType::Conditional(
        is_full_schema,
        &[ValueType::Object(&[FULL_SCHEMA_KEYS]), ValueType::Map(&keywords::FIELD_TYPE)],
    ),
    "The arguments by name, each a JSON Schema. An argument is required unless it has a `default` or `optional: true`.",
);

pub const OUTPUT_KEY: Key = Key::new(
    "output",
    ValueType::Conditional(
        is_full_schema,
        &[keywords::SCHEMA_TYPE, ValueType::Map(&keywords::FIELD_TYPE)],
    ),
    "The result's fields, in the same format as `input`, or a full JSON Schema of type `object`. Enables structured content.",
);

/// The keys of an MCP `inputSchema`, which `input` accepts verbatim.
const FULL_SCHEMA_KEYS: &[Key] = &[
    Key::new("type", ValueType::Enum(&["object"]), "Always `object`.").required(),
    Key::new("properties", ValueType::Map(&keywords::SCHEMA_TYPE), "The arguments by name."),
    Key::new(
        "required",
        ValueType::List(&ValueType::String),
        "The names of the required arguments.",
    ),
    Key::new(
        "additionalProperties",
        ValueType::Boolean,
        "Whether undeclared arguments are accepted.",
    ),
];

/// Distinguishes a full schema from a field named `type`, whose value is a mapping.
fn is_full_schema(node: &Node) -> bool {
    node.get("type").is_some_and(|declared_type| {
        declared_type.as_str().is_some_and(|declared_type| {
            declared_type == "object" || declared_type == "array" || node.entries().count() == 1
        })
    })
}

/// Returns the name and schema node of each input that `owner` declares.
pub fn get_declared_inputs(owner: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let input = owner.get(KEY.name);
    let fields =
        input.and_then(
            |input| if is_full_schema(input) { input.get("properties") } else { Some(input) },
        );
    fields.into_iter().flat_map(Node::entries)
}

/// Returns the JSON Schema of the owner's `input`, before portability rewrites.
pub fn read_input(context: &mut ParseContext, owner: &Node) -> Json {
    match owner.get(KEY.name) {
        Some(input) => read_object_schema(context, input, true),
        None => json!({"type": "object", "properties": {}}),
    }
}

pub fn read_output(context: &mut ParseContext, node: &Node) -> Schema {
    let schema = read_object_schema(context, node, false);
    if let Some(declared_type) = node.get("type").filter(|_| schema["type"] != "object") {
        let hint = "wrap the result in an object, as with `select: \"{items: @}\"`";
        context.report_error(
            &declared_type.span,
            "`output` must have `type: object`; clients reject other types",
            hint,
        );
    }
    Schema::from(&schema)
}

/// Builds a schema that advertises the portable form and enforces `declared_schema`.
pub fn to_schema(declared_schema: &Json) -> Schema {
    let mut advertised_schema = declared_schema.clone();
    portability::rewrite_schema(&mut advertised_schema);
    let schema = Schema::from(&advertised_schema);
    if advertised_schema == *declared_schema {
        schema
    } else {
        schema.enforced(declared_schema.to_string())
    }
}

fn read_object_schema(context: &mut ParseContext, node: &Node, is_input: bool) -> Json {
    if is_full_schema(node) {
        return check::read_schema(context, node, check::SchemaRole { is_input, is_field: false });
    }
    let (mut properties, mut required_names) = (JsonObject::new(), Vec::new());
    for (name, field) in node.entries() {
        let schema =
            check::read_schema(context, field, check::SchemaRole { is_input, is_field: true });
        if !field.contains_key("default") && field.get_bool("optional") != Some(true) {
            required_names.push(name);
        }
        properties.insert(name.to_owned(), schema);
    }
    let mut schema = json!({"type": "object", "properties": properties});
    if !required_names.is_empty() {
        schema["required"] = required_names.into();
    }
    schema
}

/// Enters the scope of a tool, resource or prompt: adds the inputs of `schema`, and clears the
/// steps.
pub fn enter_scope(context: &mut ParseContext, owner: &Node, schema: &Schema) {
    let mut schema = schema.to_object();
    let required_names = schema.remove("required").unwrap_or_default();
    let required_names: std::collections::HashSet<_> =
        required_names.as_array().into_iter().flatten().filter_map(Json::as_str).collect();
    context.step_names.clear();
    context.inputs.clear();
    context.has_unknown_inputs |= owner.get(KEY.name).is_some_and(Node::is_error);
    if let Some(Json::Object(properties)) = schema.remove("properties") {
        for (name, schema) in properties {
            let is_optional =
                !required_names.contains(name.as_str()) && schema.get("default").is_none();
            context.inputs.insert(name, Input { schema, is_optional, is_used: false });
        }
    }
}

/// Leaves the scope of a tool, resource or prompt, and warns about unused inputs.
pub fn leave_scope(context: &mut ParseContext, owner: &Node) {
    let is_valid = !owner.contains_error();
    for (name, node) in get_declared_inputs(owner).filter(|_| is_valid) {
        if context.inputs.get(name).is_some_and(|input| !input.is_used) {
            let hint = format!(
                "reference `{{{{ input.{name} }}}}`, or remove the input: an unused input is advertised to the model but has no effect"
            );
            context.report_warning(
                &node.key_span,
                format!("the input `{name}` is never used"),
                hint,
            );
        }
    }
    context.inputs.clear();
    context.has_unknown_inputs = false;
}
