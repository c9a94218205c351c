//! Parses the `tools` section.

use std::collections::HashMap;

use heck::ToSnakeCase;

use super::actions::{self, operation};
use super::{Key, Node, ParseContext, TemplateScope, ValueType, access, input, names, pipeline};
use super::{parser::ToolGuarantees, sources::catalog};
use crate::runtime::manifest::ResultFormat;
use crate::runtime::{CowStr, Tool};

/// Claude Code truncates descriptions at this length.
const MAX_DESCRIPTION_LENGTH: usize = 2048;
/// Codex drops the descriptions from a schema that exceeds this size.
const MAX_SCHEMA_BYTES: usize = 5000;

pub const KEY: Key = Key::new(
    "tools",
    ValueType::Map(&ValueType::Object(&[KEYS, actions::KEYS, pipeline::KEYS])),
    "The tools that the model can call, by name. A name is a verb and a noun, such as `get_weather`.",
);

const KEYS: &[Key] = &[
    Key::new(
        "description",
        ValueType::String,
        "When to use the tool and what it returns. The model selects tools by this description.",
    ),
    Key::new("title", ValueType::String, "A human-readable display name."),
    input::KEY,
    input::OUTPUT_KEY,
    Key::new(
        "format",
        ValueType::Enum(&["json", "csv"]),
        "With `csv`, a result that is a list of objects is returned as CSV with a header row.",
    ),
    Key::new(
        "annotations",
        ValueType::Object(&[ANNOTATION_KEYS]),
        "Hints to clients about the tool's side effects.",
    ),
    Key::new(
        "confirm",
        ValueType::String,
        "A template for a confirmation prompt that the user must accept before the tool runs.",
    ),
    Key::new(
        "scopes",
        ValueType::List(&ValueType::String),
        "The OAuth scopes required of a remote caller.",
    ),
    access::KEY,
];

const ANNOTATION_KEYS: &[Key] = &[
    Key::new(
        "read_only",
        ValueType::Boolean,
        "Whether the tool has no side effects. The default is inferred from the action.",
    ),
    Key::new("destructive", ValueType::Boolean, "Whether the tool may delete or overwrite data."),
    Key::new(
        "idempotent",
        ValueType::Boolean,
        "Whether repeating a call with the same arguments has no further effect.",
    ),
    Key::new(
        "open_world",
        ValueType::Boolean,
        "Whether the tool interacts with external entities, such as the web.",
    ),
    Key::new("readOnlyHint", ValueType::Boolean, "The MCP name of `read_only`."),
    Key::new("destructiveHint", ValueType::Boolean, "The MCP name of `destructive`."),
    Key::new("idempotentHint", ValueType::Boolean, "The MCP name of `idempotent`."),
    Key::new("openWorldHint", ValueType::Boolean, "The MCP name of `open_world`."),
];

pub fn read_tools(context: &mut ParseContext, root: &Node) {
    for (name, node) in root.get_entries(KEY.name) {
        let tool = read_tool(context, name, node);
        context.manifest.tools.push(tool);
    }
}

/// Appends the imported tools. Must run after all `operation` actions are read.
pub fn add_imported_tools(context: &mut ParseContext, root: &Node) {
    let declared_tools: HashMap<_, _> = root.get_entries(KEY.name).collect();
    let mut imported_tools = catalog::build_imported_tools(context);
    imported_tools.retain(|tool| !(tool.internal && declared_tools.contains_key(&*tool.name)));
    for (name, node) in
        imported_tools.iter().filter_map(|tool| declared_tools.get_key_value(&*tool.name))
    {
        let hint = "rename the declared tool, wrap the imported tool with `operation`, or list the imported tool in its source's `exclude`";
        context.report_error(
            &node.key_span,
            format!("tool name `{name}` conflicts with an imported tool"),
            hint,
        );
    }
    context.manifest.tools.extend(imported_tools);
}

fn read_tool(context: &mut ParseContext, name: &str, node: &Node) -> Tool {
    name.clone_into(&mut context.owner_name);
    names::check_tool_name(context, name, &node.key_span);
    let [read_only, destructive, idempotent, open_world] = [
        ["read_only", "readOnlyHint"],
        ["destructive", "destructiveHint"],
        ["idempotent", "idempotentHint"],
        ["open_world", "openWorldHint"],
    ]
    .map(|key_aliases| {
        context.get_at_most_one_entry(node.get("annotations")?, &key_aliases)?.1.as_bool()
    });
    let mut tool = Tool {
        title: node.get_string("title"),
        description: node.get_string("description").unwrap_or_default(),
        input: input::to_schema(&input::read_input(context, node)),
        output: node.get("output").map(|output| input::read_output(context, output)),
        read_only,
        destructive,
        idempotent,
        open_world,
        scopes: read_scopes(context, node),
        allow: access::read_allow(context, node),
        format: read_format(context, node),
        ..Tool::new(name.to_owned())
    };
    operation::apply_tool_defaults(context, node, &mut tool);
    input::enter_scope(context, node, &tool.input);
    if let Some(confirmation_prompt) =
        node.get("confirm").and_then(|text| context.read_string_template(text, TemplateScope::CALL))
    {
        tool = tool.confirm(confirmation_prompt);
    }
    context.guarantees = ToolGuarantees {
        is_read_only: tool.read_only == Some(true),
        output: tool.output.is_some(),
    };
    tool.pipeline = pipeline::read_pipeline(context, node, TemplateScope::CALL);
    context.guarantees = ToolGuarantees::default();
    check_inputs(context, node, &tool);
    input::leave_scope(context, node);
    check_description(context, node, &tool);
    check_result(context, node, &tool);
    tool
}

fn read_format(context: &mut ParseContext, node: &Node) -> ResultFormat {
    let Some(format_node) =
        node.get("format").filter(|format_node| format_node.as_str() == Some("csv"))
    else {
        return ResultFormat::Json;
    };
    for key in ["text", "output"].into_iter().filter(|key| node.contains_key(key)) {
        let message = format!("`format: csv` cannot be combined with `{key}`");
        context.report_error(
            &format_node.span,
            message,
            format!("remove `format` or `{key}`; choose the columns with `select`"),
        );
    }
    ResultFormat::Csv
}

/// Reads the OAuth scopes under the `scopes` key of `node`.
pub fn read_scopes(context: &mut ParseContext, node: &Node) -> Vec<CowStr> {
    let read_scope = |node: &Node| {
        let scope = node.as_str()?;
        // RFC 6749, section 3.3. Scopes are also quoted in a `WWW-Authenticate` header.
        if scope.is_empty()
            || !scope
                .chars()
                .all(|character| character.is_ascii_graphic() && !"\"\\".contains(character))
        {
            context.report_error(
                &node.span,
                format!("`{scope}` is not a valid OAuth scope"),
                "write each scope as a separate list item, without spaces or quotes",
            );
        }
        Some(scope.to_owned().into())
    };
    node.get_items("scopes").iter().filter_map(read_scope).collect()
}

fn check_inputs(context: &mut ParseContext, node: &Node, tool: &Tool) {
    for (name, field) in input::get_declared_inputs(node) {
        names::check_input_name(context, name, &field.key_span);
        let description =
            context.inputs.get(name).and_then(|input| input.schema["description"].as_str());
        if description.is_none_or(|text| text.trim().is_empty()) && !field.contains_error() {
            let hint = "add a `description` that states the input's meaning and valid values";
            context.report_warning(
                &field.key_span,
                format!("the input `{name}` has no description"),
                hint,
            );
        }
    }
    if let Some(input) =
        node.get("input").filter(|_| tool.input.advertised.len() > MAX_SCHEMA_BYTES)
    {
        let message = format!(
            "the `input` schema exceeds {MAX_SCHEMA_BYTES} bytes, so Codex will truncate the schema"
        );
        context.report_warning(&input.key_span, message, "shorten the schema, or split the tool");
    }
}

fn check_description(context: &mut ParseContext, node: &Node, tool: &Tool) {
    const DESCRIPTION_HINT: &str = "state when to use the tool and what it returns, as in \"Use this when you need to know what is running in an environment.\"";
    let text = tool.description.trim();
    let Some(description_node) = node.get("description") else {
        if text.is_empty()
            && node.is_map()
            && !context.has_unknown_inputs
            && !node.contains_key(operation::KEY.name)
        {
            context.report_warning(
                &node.key_span,
                format!("tool `{}` has no description", tool.name),
                DESCRIPTION_HINT,
            );
        }
        return;
    };
    // Chinese and Japanese have no spaces, and average about two characters per word.
    let word_count = text.split_whitespace().count()
        + text.chars().filter(|character| *character >= '\u{2e80}').count() / 2;
    if description_node.contains_error() {
        return;
    }
    if word_count < 3 || text.to_snake_case() == tool.name.to_snake_case() {
        context.report_warning(
            &description_node.span,
            "`description` is shorter than 3 words or repeats the tool name",
            DESCRIPTION_HINT,
        );
    } else if text.chars().count() > MAX_DESCRIPTION_LENGTH {
        let message = format!(
            "`description` exceeds {MAX_DESCRIPTION_LENGTH} characters, so some clients truncate it"
        );
        context.report_warning(
            &description_node.key_span,
            message,
            "move text that applies to every tool to `instructions`",
        );
    }
}

fn check_result(context: &mut ParseContext, node: &Node, tool: &Tool) {
    if let Some(output) = node
        .get("output")
        .filter(|_| node.contains_key("text") && actions::find_actions(node).next().is_none())
    {
        context.report_error(
            &output.key_span,
            "`output` requires structured data, but the tool has only `text`",
            "return structured data with a `value` action",
        );
    }
    if let Some((_, destructive)) =
        node.get_entries("annotations").find(|(key, _)| key.starts_with("destructive"))
        && (tool.read_only, tool.destructive) == (Some(true), Some(true))
    {
        context.report_error(
            &destructive.key_span,
            "a tool cannot be both read-only and destructive",
            "remove the read-only or the destructive annotation",
        );
    }
}
