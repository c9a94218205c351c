//! `tests`: calls with mocked upstreams, which `mcpgen test` runs.

use std::collections::{BTreeSet, HashMap};

use super::actions::{http, operation, sql};
use super::{Key, Node, ParseContext, SourceKind, ValueType, parser::format_name_list};
use crate::runtime::Json;

pub const KEY: Key = Key::new(
    "tests",
    ValueType::List(&ValueType::Object(&[KEYS])),
    "Test cases that `mcpgen test` runs offline, against mocks.",
);

const MOCK_KINDS: [&str; 4] = ["http", "sql", "command", "mcp"];
const MOCK_TYPE: ValueType = ValueType::Named("mock", || ValueType::Object(&[MOCK_KEYS]));

const KEYS: &[Key] = &[
    Key::new("call", ValueType::Scalar, "The name of the tool to call."),
    Key::new("read", ValueType::String, "The URI of the resource to read."),
    Key::new("prompt", ValueType::Scalar, "The name of the prompt to render."),
    Key::new("name", ValueType::String, "The test's name."),
    Key::new("input", ValueType::Map(&ValueType::Any), "The arguments."),
    Key::new(
        "caller",
        ValueType::Object(&[CALLER_KEYS]),
        "The authenticated caller. By default, the call is unauthenticated.",
    ),
    Key::new(
        "env",
        ValueType::Map(&ValueType::Scalar),
        "Environment variable values. Tests do not read the process environment.",
    ),
    Key::new(
        "mock",
        ValueType::Union(&[MOCK_TYPE, ValueType::List(&MOCK_TYPE)]),
        "Mock upstream responses. Each mock is used once, in order.",
    ),
    Key::new("now", ValueType::String, "The time that `now()` returns."),
    Key::new("uuids", ValueType::STRINGS, "The values that `uuid()` returns, in order."),
    Key::new("expect", ValueType::Object(&[EXPECT_KEYS]), "Assertions on the result."),
];

const CALLER_KEYS: &[Key] = &[
    Key::new("id", ValueType::Scalar, "The value of `caller.id`.").required(),
    Key::new(
        "scopes",
        ValueType::List(&ValueType::String),
        "The value of `caller.scopes`. If set, tools' `scopes` are enforced.",
    ),
    Key::new("claims", ValueType::Map(&ValueType::Any), "The value of `caller.claims`."),
];

const MOCK_KEYS: &[Key] = &[
    Key::new(
        "http",
        ValueType::String,
        "A method and path, such as `GET /users/*`. The query string is compared only if the pattern includes a query string.",
    ),
    Key::new("sql", ValueType::String, "A SQL statement pattern, where `*` is a wildcard."),
    Key::new("command", ValueType::String, "A command line pattern, where `*` is a wildcard."),
    Key::new(
        "mcp",
        ValueType::String,
        "A pattern for a tool of an `mcp` source, where `*` is a wildcard.",
    ),
    Key::new(
        "status",
        ValueType::Integer(0),
        "The HTTP status, the command's exit code, or 1 for an MCP tool's error.",
    ),
    Key::new("headers", ValueType::Map(&ValueType::Scalar), "The response headers."),
    Key::new("json", ValueType::Any, "The response body as JSON. For `sql`, the list of rows."),
    Key::new("text", ValueType::Scalar, "The response body as a string."),
    Key::new("file", ValueType::String, "A file with the response body, relative to the spec."),
    Key::new(
        "stderr",
        ValueType::Scalar,
        "The command's stderr. If set, the response body is the command's stdout.",
    ),
    Key::new(
        "error",
        ValueType::String,
        "The error message of a request that fails without a response.",
    ),
    Key::new(
        "sent",
        ValueType::STRINGS,
        "Substrings that the request's dry-run output must contain.",
    ),
];

const EXPECT_KEYS: &[Key] = &[
    Key::new("text", ValueType::Scalar, "The exact expected text of the result."),
    Key::new(
        "error",
        ValueType::Boolean,
        "Whether the call is expected to fail. The default is false.",
    ),
    Key::new("contains", ValueType::STRINGS, "Substrings that the result must contain."),
    Key::new("lacks", ValueType::STRINGS, "Substrings that the result must not contain."),
    Key::new("json", ValueType::Any, "The exact expected result, as JSON."),
    Key::new(
        "file",
        ValueType::String,
        "A file with the exact expected result: JSON if the file name ends with `.json`, otherwise text.",
    ),
];

/// Reads `tests`. Checks tool and variable names only if `imports_succeeded`.
pub fn read_tests(context: &mut ParseContext, root: &Node, imports_succeeded: bool) -> Vec<Json> {
    let tests = root.get_items(KEY.name);
    if tests.is_empty() {
        return Vec::new();
    }
    let tools = context.manifest.tools.iter().map(|tool| tool.name.to_string()).collect();
    let prompts = context.manifest.prompts.iter().map(|prompt| prompt.name.to_string()).collect();
    let targets = TestTargets::new(root);
    let read_case = |test: &Node| {
        context.get_exactly_one_entry(test, &["call", "read", "prompt"]);
        check_name(context, test.get("prompt"), "prompt", &prompts);
        if imports_succeeded {
            check_name(context, test.get("call"), "tool", &tools);
            check_variables(context, test);
        }
        if let Some(expect_node) = test.get("expect") {
            check_fixture(context, expect_node);
        }
        if let Some(now_node) = test.get("now")
            && now_node.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_err())
        {
            context.report_error(
                &now_node.span,
                format!(
                    "`now` value `{}` is not a valid timestamp",
                    now_node.as_str().unwrap_or_default()
                ),
                "write a timestamp such as `2027-01-04T09:30:00Z`",
            );
        }
        let default_kind = targets.infer_mock_kind(context, test);
        let mut json = to_json(test, KEYS);
        if let Some(mocks) = test.get("mock") {
            json["mock"] =
                mocks.items().iter().map(|mock| read_mock(context, mock, default_kind)).collect();
        }
        json
    };
    tests.iter().map(read_case).collect()
}

fn check_fixture(context: &mut ParseContext, node: &Node) {
    if let Some(file) = node.get("file") {
        context.resolve_file(file);
    }
}

fn check_variables(context: &mut ParseContext, test: &Node) {
    for (name, value) in test.get_entries("env") {
        if !context.variables.contains_key(name) {
            let known_names = context.variables.keys().map(String::as_str);
            let hint = context.suggest_name(name, known_names, "declare the variable under `env`");
            context.report_error(
                &value.key_span,
                format!("the variable `{name}` is not declared"),
                hint,
            );
        }
    }
}

/// Reads `mock`. A mock without a request pattern matches any request of `default_kind`.
fn read_mock(context: &mut ParseContext, mock: &Node, default_kind: Option<&str>) -> Json {
    let mut json = to_json(mock, MOCK_KEYS);
    if context.get_at_most_one_entry(mock, &MOCK_KINDS).is_none() && mock.is_map() {
        if let Some(kind) = default_kind {
            json[kind] = "*".into();
        } else {
            let hint = "the key may be omitted only if the call makes a single kind of request";
            context.report_error(
                &mock.key_span,
                format!("missing key: expected one of {}", format_name_list(MOCK_KINDS)),
                hint,
            );
        }
    }
    context.get_at_most_one_entry(mock, &["json", "text", "file", "error"]);
    check_fixture(context, mock);
    if let Some(status) = mock.get("status").filter(|status| status.as_u32() > Some(599)) {
        context.report_error(
            &status.span,
            format!(
                "mock `status` {} is out of range: expected 0 to 599",
                status.as_u32().unwrap_or_default()
            ),
            "write a status such as 200 or 404",
        );
    }
    json
}

/// The tools, prompts and resources that the spec declares and tests can invoke.
struct TestTargets<'n> {
    tools: HashMap<&'n str, &'n Node>,
    prompts: HashMap<&'n str, &'n Node>,
    /// Pairs of `uri` and resource node.
    resources: Vec<(&'n str, &'n Node)>,
}

impl<'n> TestTargets<'n> {
    fn new(root: &'n Node) -> Self {
        let pair_with_uri = |(_, node): (_, &'n Node)| Some((node.get("uri")?.as_str()?, node));
        Self {
            tools: root.get_entries("tools").collect(),
            prompts: root.get_entries("prompts").collect(),
            resources: root.get_entries("resources").filter_map(pair_with_uri).collect(),
        }
    }

    /// Returns the nodes that `test` may invoke. Several resources may match its URI.
    fn find_targets(&self, test: &Node) -> Vec<&'n Node> {
        let get_name = |key| test.get(key).and_then(Node::as_str);
        let mut target_nodes = Vec::new();
        target_nodes.extend(get_name("call").and_then(|name| self.tools.get(name)));
        target_nodes.extend(get_name("prompt").and_then(|name| self.prompts.get(name)));
        if let Some(uri) = get_name("read") {
            let matches_uri = |pattern: &str| {
                pattern
                    .split_once('{')
                    .map_or(uri == pattern, |(prefix, _)| uri.starts_with(prefix))
            };
            target_nodes.extend(
                self.resources
                    .iter()
                    .filter(|(pattern, _)| matches_uri(pattern))
                    .map(|entry| entry.1),
            );
        }
        target_nodes
    }

    /// Returns the mock kind of the requests that the target of `test` sends, or `None` unless
    /// there is exactly one kind.
    fn infer_mock_kind(&self, context: &ParseContext, test: &Node) -> Option<&'static str> {
        let mut pending_targets = self.find_targets(test);
        let mut mock_kinds = BTreeSet::new();
        let mut calls_operation = pending_targets.is_empty() && test.contains_key("call");
        while let Some(node) = pending_targets.pop() {
            pending_targets
                .extend(node.get_items("steps").iter().chain(node.get_items("messages")));
            mock_kinds.extend(MOCK_KINDS.into_iter().filter(|kind| node.contains_key(kind)));
            calls_operation |= node.contains_key("operation");
            if node.get_bool("rust") == Some(true) {
                // A handler may use any source.
                for source in context.source_kinds.values() {
                    mock_kinds.extend(http::SOURCE_KINDS.contains(source).then_some("http"));
                    mock_kinds.extend(sql::SOURCE_KINDS.contains(source).then_some("sql"));
                }
            }
        }
        if calls_operation {
            let tool_name = test.get("call").and_then(Node::as_str);
            mock_kinds.extend(list_operation_mock_kinds(context, tool_name));
        }
        mock_kinds.pop_first().filter(|_| mock_kinds.is_empty())
    }
}

/// Returns the mock kinds of the operation that `tool_name` calls, or else of all imported sources.
fn list_operation_mock_kinds(context: &ParseContext, tool_name: Option<&str>) -> Vec<&'static str> {
    let tool = context.manifest.tools.iter().find(|tool| Some(&*tool.name) == tool_name);
    let source = tool.and_then(|tool| tool.pipeline.action.as_ref()?.source());
    let sources = context.source_kinds.iter().filter(|(name, kind)| {
        operation::SOURCE_KINDS.contains(kind) && source.is_none_or(|source| source == *name)
    });
    sources.map(|(_, kind)| if *kind == SourceKind::Mcp { "mcp" } else { "http" }).collect()
}

fn check_name(
    context: &mut ParseContext,
    node: Option<&Node>,
    target_kind: &str,
    known_names: &indexmap::IndexSet<String>,
) {
    if let Some(node) = node
        && let Some(name) = node.as_str().filter(|name| !known_names.contains(*name))
    {
        let hint = if known_names.is_empty() {
            format!("declare the {target_kind} under `{target_kind}s`")
        } else {
            context.suggest_or_list_names(
                name,
                known_names.iter().map(String::as_str),
                "use one of",
            )
        };
        context.report_error(&node.span, format!("{target_kind} `{name}` is not declared"), hint);
    }
}

/// Converts `node` to JSON, coercing scalars to strings so that `text: 5` needs no quotes.
fn to_json(node: &Node, keys: &[Key]) -> Json {
    let read_entry = |(name, value): (&str, &Node)| {
        let to_json_string = |node: &Node| node.as_str().map_or_else(|| node.to_json(), Json::from);
        let json = match (name, keys.iter().find(|key| key.name == name).map(|key| key.value_type))
        {
            ("expect", _) => to_json(value, EXPECT_KEYS),
            ("caller", _) => to_json(value, CALLER_KEYS),
            ("scopes", _) => value.items().iter().map(to_json_string).collect(),
            ("input" | "claims", _) => {
                value.entries().map(|(name, value)| (name, value.to_json())).collect()
            }
            (_, Some(ValueType::Map(_))) => {
                value.entries().map(|(name, value)| (name, to_json_string(value))).collect()
            }
            (_, Some(ValueType::Union(_))) => value.items().iter().map(to_json_string).collect(),
            (_, Some(ValueType::Scalar)) => to_json_string(value),
            _ => value.to_json(),
        };
        (name.to_owned(), json)
    };
    node.entries().map(read_entry).collect()
}
