//! The `operation` action: an imported operation, with some arguments set, hidden or renamed.

use indexmap::IndexMap;

use super::SOURCE_KEY;
use crate::diagnostic::{Diagnostic, Severity};
use crate::import::operation::ImportedOperation;
use crate::runtime::manifest::{Action, Binding, Schema};
use crate::runtime::pattern::RegexCache;
use crate::runtime::{Json, JsonObject, Tool};
use crate::runtime::{SchemaContext, SchemaValidator};
use crate::spec::{Key, Node, ParseContext, SourceKind, TemplateScope, ValueType, names};

pub const KEY: Key = Key::new(
    "operation",
    ValueType::Named("operation", || {
        ValueType::Union(&[ValueType::Scalar, ValueType::Object(&[KEYS])])
    }),
    "An imported operation, by id. A tool that references the operation replaces the imported tool, and inherits the imported tool's input unless `input` is set.",
);

pub const SOURCE_KINDS: &[SourceKind] =
    &[SourceKind::OpenApi, SourceKind::GraphQl, SourceKind::Mcp];

const KEYS: &[Key] = &[
    Key::new(
        "id",
        ValueType::Scalar,
        "The operation's id, its tool's name, or its method and path.",
    )
    .required(),
    SOURCE_KEY,
    Key::new(
        "arguments",
        ValueType::Map(&ValueType::Any),
        "Fixed arguments, as values or templates.",
    ),
    Key::new("hide", ValueType::STRINGS, "Optional arguments that are never sent."),
    Key::new("require", ValueType::STRINGS, "Optional arguments to make required."),
    Key::new(
        "rename",
        ValueType::Map(&ValueType::String),
        "New names for arguments, as `{ old: new }`.",
    ),
    Key::new(
        "describe",
        ValueType::Map(&ValueType::String),
        "New descriptions for inherited arguments.",
    ),
];

/// `node` is the value of the `operation` key, already validated.
pub fn read_operation(
    context: &mut ParseContext,
    node: &Node,
    scope: TemplateScope,
) -> Option<Action> {
    let inherits_inputs = std::mem::take(&mut context.inherits_inputs);
    let arguments = context.read_json_template_at(node, "arguments", scope);
    let Some(imported_operation) = find_operation(context, node, false) else {
        context.mark_all_inputs_used();
        return None;
    };
    context.action_returns.clone_from(&imported_operation.response_schema);
    check_argument_names(context, node, &imported_operation.input);
    if inherits_inputs && !has_argument_overrides(node) {
        return Some(imported_operation.action);
    }
    if let Some(describe_node) = node.get("describe").filter(|_| !inherits_inputs) {
        let hint = "set each `description` under `input`";
        context.report_error(
            &describe_node.key_span,
            "`describe` applies only to a tool that inherits its operation's input",
            hint,
        );
    }
    if let Some(require_node) = node.get("require").filter(|_| !inherits_inputs) {
        let message = "`require` applies only to a tool that inherits its operation's input";
        context.report_error(&require_node.key_span, message, "declare the argument under `input`");
    }
    let mut binding = Binding { arguments, ..Binding::new(imported_operation.input.clone()) };
    let required_arguments = imported_operation.list_required_arguments();
    for (argument, ..) in imported_operation.input.properties() {
        let input =
            get_input_name(node, &argument).filter(|input| context.inputs.contains_key(*input));
        if let Some(input) = input {
            context.mark_input_used(input, &node.span);
            binding.passed.push((input.to_owned().into(), argument.clone().into()));
        } else if required_arguments.contains(&argument)
            && find_fixed_argument(node, &argument).is_none()
            && !context.has_unknown_inputs
            && !node.contains_error()
        {
            let span = find_hidden_argument(node, &argument)
                .map_or(&node.key_span, |hidden_argument| &hidden_argument.span);
            let hint =
                format!("set `{argument}` under `arguments`, or declare the input `{argument}`");
            let id = node.get("id").unwrap_or(node).as_str().unwrap_or_default();
            let message = format!(
                "required argument `{argument}` of `{id}` is not set in `arguments` or `input`"
            );
            context.report_error(span, message, hint);
        }
    }
    check_literals(context, node, &imported_operation);
    Some(imported_operation.action.bind(binding))
}

/// Sets the tool's omitted fields from its operation. Runs before the tool's templates are read,
/// because they can reference inherited inputs.
pub fn apply_tool_defaults(context: &mut ParseContext, tool_node: &Node, tool: &mut Tool) {
    let Some(node) = tool_node.get(KEY.name) else { return };
    let Some(imported_operation) = find_operation(context, node, true) else {
        context.has_unknown_inputs |= !tool_node.contains_key("input");
        return;
    };
    imported_operation.hints.apply_to_tool(tool);
    if tool.description.is_empty() {
        tool.description = imported_operation.description.clone().into();
    }
    if !tool_node.contains_key("input") {
        context.inherits_inputs = true;
        tool.input = Schema::imported(inherit_schema(node, &imported_operation.input.advertised));
        tool.input.enforced = imported_operation
            .input
            .enforced
            .map(|enforced_schema| inherit_schema(node, &enforced_schema).into());
    }
}

/// Looks up the operation. If `replaces_tool` is true, its imported tool is no longer exposed.
fn find_operation(
    context: &mut ParseContext,
    node: &Node,
    replaces_tool: bool,
) -> Option<ImportedOperation> {
    let id_node = node.get("id").unwrap_or(node);
    let id = id_node.as_str()?;
    let matching_catalogs: Vec<_> =
        context.catalogs.iter().filter(|(_, catalog)| catalog.find_index(id).is_some()).collect();
    let source = match matching_catalogs[..] {
        [(source_name, _)] if !node.contains_key("source") => source_name.clone(),
        _ => context.resolve_source(KEY.name, node, SOURCE_KINDS)?,
    };
    let catalog = context.catalogs.get(&source)?;
    let Some(index) = catalog.find_index(id) else {
        let hint = context.suggest_name(
            id,
            catalog.iter_ids(),
            "`mcpgen list` shows the imported operations",
        );
        context.report_error(
            &id_node.span,
            format!("the source `{source}` has no operation `{id}`"),
            hint,
        );
        return None;
    };
    match context.catalogs[&source].use_operation(index, replaces_tool) {
        Ok(imported_operation) => Some(imported_operation),
        // `read_operation` repeats the lookup and reports the error.
        Err(_) if replaces_tool => None,
        Err(diagnostic) => {
            let hint = "fix the operation in the document, or with an overlay";
            context.report_error(
                &id_node.span,
                format!("the operation `{id}` could not be imported"),
                hint,
            );
            context.add_diagnostic(Diagnostic { severity: Severity::Error, ..diagnostic });
            None
        }
    }
}

fn has_argument_overrides(node: &Node) -> bool {
    ["arguments", "hide", "rename"].iter().any(|key| node.contains_key(key))
}

fn find_hidden_argument<'n>(node: &'n Node, argument: &str) -> Option<&'n Node> {
    node.get_items("hide").iter().find(|item| item.as_str() == Some(argument))
}

fn find_fixed_argument<'n>(node: &'n Node, argument: &str) -> Option<&'n Node> {
    node.get("arguments")?.get(argument)
}

/// Returns the name of the input bound to `argument`, unless the argument is fixed or hidden.
fn get_input_name<'n>(node: &'n Node, argument: &'n str) -> Option<&'n str> {
    let is_exposed = find_hidden_argument(node, argument).is_none()
        && find_fixed_argument(node, argument).is_none();
    let new_name = node.get("rename").and_then(|names| names.get(argument)?.as_str());
    is_exposed.then_some(new_name.unwrap_or(argument))
}

/// Derives the tool's input schema from the operation's `schema`.
fn inherit_schema(node: &Node, schema: &str) -> String {
    let mut schema: JsonObject = serde_json::from_str(schema).unwrap_or_default();
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        let adapt_property = |(argument, mut property): (String, Json)| {
            let input = get_input_name(node, &argument)?;
            let describe_node = node
                .get("describe")
                .and_then(|mapping| mapping.get(&argument).or(mapping.get(input))?.as_str());
            if let Some(description) = describe_node {
                property["description"] = description.into();
            }
            Some((input.to_owned(), property))
        };
        *properties = std::mem::take(properties).into_iter().filter_map(adapt_property).collect();
    }
    if let Some(Json::Array(required_names)) = schema.get_mut("required") {
        *required_names = required_names
            .iter()
            .filter_map(|argument| Some(get_input_name(node, argument.as_str()?)?.into()))
            .collect();
    }
    let inputs = node.get_items("require").iter().filter_map(Node::as_str);
    for input in inputs.filter_map(|argument| get_input_name(node, argument)) {
        if let Json::Array(required_names) =
            schema.entry("required").or_insert(Json::Array(Vec::new()))
            && !required_names.contains(&input.into())
        {
            required_names.push(input.into());
        }
        // A `default` would make the required input optional.
        let property = schema.get_mut("properties").and_then(|mapping| mapping.get_mut(input));
        if let Some(Json::Object(property)) = property {
            property.shift_remove("default");
        }
    }
    // Constraints across arguments are checked at call time, after all arguments are bound.
    if has_argument_overrides(node) {
        schema.retain(|key, _| matches!(key.as_str(), "type" | "properties" | "required"));
    }
    Json::from(schema).to_string()
}

/// Checks that every argument named in the spec exists in the operation's `schema`.
fn check_argument_names(context: &mut ParseContext, node: &Node, schema: &Schema) {
    let argument_names: Vec<String> =
        schema.properties().into_iter().map(|(name, ..)| name).collect();
    let renamed_arguments: IndexMap<_, _> = node.get_entries("rename").collect();
    let is_open = schema.to_object().contains_key("additionalProperties");
    let iter_keys = |key| node.get_entries(key).map(|(name, value)| (name, &value.key_span));
    let iter_items =
        |key| node.get_items(key).iter().filter_map(|item| Some((item.as_str()?, &item.span)));
    // `describe` and `require` also accept an argument's new name.
    let inputs = iter_keys("describe").chain(iter_items("require")).filter(|(name, _)| {
        !renamed_arguments.values().any(|new_name| new_name.as_str() == Some(name))
    });
    let fixed_arguments = iter_keys("arguments").filter(|_| !is_open);
    for (name, span) in
        iter_items("require").filter(|(name, _)| get_input_name(node, name).is_none())
    {
        let message = format!("argument `{name}` is required, but it is also fixed or hidden");
        context.report_error(
            span,
            message,
            format!("remove `{name}` from `require`, or from `arguments` and `hide`"),
        );
    }
    for (name, span) in
        fixed_arguments.chain(iter_keys("rename")).chain(inputs).chain(iter_items("hide"))
    {
        if !argument_names.iter().any(|item| item == name) {
            let hint = if argument_names.is_empty() {
                "the operation takes no arguments".into()
            } else {
                context.suggest_or_list_names(
                    name,
                    argument_names.iter().map(String::as_str),
                    "the operation's arguments are",
                )
            };
            context.report_error(span, format!("the operation has no argument `{name}`"), hint);
        }
    }
    for (old_name, new_name) in &renamed_arguments {
        let Some(name) = new_name.as_str() else { continue };
        names::check_input_name(context, name, &new_name.span);
        if argument_names.iter().any(|other_name| {
            other_name != old_name && get_input_name(node, other_name) == Some(name)
        }) {
            context.report_error(
                &new_name.span,
                format!("duplicate argument name `{name}` after `rename`"),
                "use a unique name in `rename`",
            );
        }
    }
}

/// Validates literal arguments against their schemas at load time instead of at call time.
fn check_literals(context: &mut ParseContext, node: &Node, imported_operation: &ImportedOperation) {
    let regex_cache = RegexCache::new();
    let full_schema: Json =
        serde_json::from_str(imported_operation.input.effective()).unwrap_or_default();
    for (name, value) in node.get_entries("arguments").filter(|(_, value)| !value.contains_error())
    {
        let (json, property) = (value.to_json(), &full_schema["properties"][name]);
        if property.is_null() || ["{{", "{%"].iter().any(|tag| json.to_string().contains(tag)) {
            continue;
        }
        let argument_schema =
            Schema::from(&serde_json::json!({"type": "object", "properties": {name: property}}));
        let validator = SchemaValidator::new(&argument_schema);
        let catalog =
            imported_operation.action.source().and_then(|source| context.catalogs.get(&**source));
        let definitions = catalog.map_or(&[][..], |catalog| &catalog.definitions);
        let schema_context = SchemaContext { definitions, matcher: Some(&regex_cache) };
        let arguments = JsonObject::from_iter([(name.to_owned(), json)]);
        if let Err(error) = validator.check_arguments(arguments.clone(), schema_context) {
            let violation = validator.find_violation(&arguments.into(), schema_context);
            let reason = violation.ok().flatten().unwrap_or(error.message);
            context.report_error(
                &value.span,
                format!("the value of argument `{name}` does not match the operation's schema"),
                reason,
            );
        }
    }
}
