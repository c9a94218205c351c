//! The action types, and the settings of the actions without a dedicated module.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    Binding, CowStr, GraphQl, Http, JsonText, McpCall, Operation, Step, Steps, TemplateText,
    appenders, setters, variant_conversions,
};

/// The operation that a tool, resource, prompt or step executes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Value(Value),
    Http(Http),
    Operation(Operation),
    #[serde(rename = "graphql")]
    GraphQl(GraphQl),
    Mcp(McpCall),
    Sql(Sql),
    Command(Command),
    File(File),
    EmbeddedFile(EmbeddedFile),
    Steps(Steps),
    Handler(Handler),
    Search(SearchAction),
}

variant_conversions! {
    Action: Value(Value), Http(Http), Operation(Operation), Sql(Sql), Command(Command), File(File),
    EmbeddedFile(EmbeddedFile), Steps(Steps), Handler(Handler), Search(SearchAction),
    GraphQl(GraphQl), Mcp(McpCall),
}

impl Action {
    /// Whether the settings imply that the action has no side effects.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Value(_) | Self::File(_) | Self::EmbeddedFile(_) => true,
            Self::Command(_) | Self::Handler(_) => false,
            Self::Http(Http { method, .. }) | Self::Operation(Operation { method, .. }) => {
                Http::is_safe_method(method)
            }
            Self::GraphQl(operation) => !operation.is_mutation,
            Self::Mcp(call) => call.read_only,
            Self::Sql(sql) => !sql.write,
            Self::Steps(Steps { steps }) => steps.iter().all(Step::is_read_only),
            Self::Search(action) => *action != SearchAction::CallWrite,
        }
    }

    /// Returns the name of the action's source, whose limits and `fail` rule apply.
    pub fn source(&self) -> Option<&CowStr> {
        match self {
            Self::Http(Http { source, .. })
            | Self::Operation(Operation { source, .. })
            | Self::GraphQl(GraphQl { source, .. })
            | Self::Mcp(McpCall { source, .. })
            | Self::Sql(Sql { source, .. })
            | Self::File(File { source, .. }) => Some(source),
            Self::Value(_)
            | Self::Command(_)
            | Self::EmbeddedFile(_)
            | Self::Steps(_)
            | Self::Handler(_)
            | Self::Search(_) => None,
        }
    }

    /// Returns the argument binding of an imported operation, if any.
    pub fn binding(&self) -> Option<&Binding> {
        match self {
            Self::Operation(Operation { binding, .. })
            | Self::GraphQl(GraphQl { binding, .. })
            | Self::Mcp(McpCall { binding, .. }) => binding.as_deref(),
            _ => None,
        }
    }

    /// Sets the binding of an imported operation. Any other action is returned unchanged.
    #[must_use]
    pub fn bind(self, binding: Binding) -> Self {
        match self {
            Self::Operation(operation) => operation.bind(binding).into(),
            Self::GraphQl(operation) => operation.bind(binding).into(),
            Self::Mcp(call) => call.bind(binding).into(),
            other_action => other_action,
        }
    }

    /// Returns the action's direct child steps.
    pub fn steps(&self) -> &[Step] {
        if let Self::Steps(Steps { steps }) = self { steps } else { &[] }
    }
}

/// An action that returns JSON whose strings are templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Value {
    pub value: JsonText,
}

impl Value {
    pub fn new(value: impl Into<JsonText>) -> Self {
        Self { value: value.into() }
    }
}

/// Runs one statement. The source's kind determines the dialect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sql {
    pub source: CowStr,
    pub statement: SqlStatement,
    /// Values for the SQL parameters that are not bound from inputs.
    pub params: Option<JsonText>,
    pub write: bool,
    /// The parameters that bind as NULL when absent. Any other absent parameter is an error.
    pub optional: Vec<CowStr>,
    /// The parameters declared as `number`, which bind as floating point to avoid integer division.
    pub float_parameters: Vec<CowStr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SqlStatement {
    Fixed(CowStr),
    /// The name of the input that contains the statement.
    FromInput(CowStr),
}

impl Sql {
    pub fn new(source: impl Into<CowStr>, statement: impl Into<CowStr>) -> Self {
        Self::with_statement(source.into(), SqlStatement::Fixed(statement.into()))
    }

    /// Runs the statement that the caller passes as the input `input_name`.
    pub fn from_input(source: impl Into<CowStr>, input_name: impl Into<CowStr>) -> Self {
        Self::with_statement(source.into(), SqlStatement::FromInput(input_name.into()))
    }

    pub fn with_statement(source: CowStr, statement: SqlStatement) -> Self {
        let (params, write, optional, float_parameters) = Default::default();
        Self { source, statement, params, write, optional, float_parameters }
    }

    setters!(params: JsonText, write: bool);
    appenders!(optional -> optional: CowStr, real -> float_parameters: CowStr);
}

/// Runs a program without a shell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub program: TemplateText,
    pub arguments: Vec<Argument>,
    /// The environment variables passed to the program in addition to the essential system
    /// variables.
    pub env: Vec<(CowStr, TemplateText)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    Single(TemplateText),
    /// An argument group that is omitted if any of its values is absent.
    Optional(Vec<TemplateText>),
}

impl Command {
    pub fn new(program: impl Into<TemplateText>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    appenders!(env -> env[name]: TemplateText);

    #[must_use]
    pub fn arg(mut self, argument: impl Into<TemplateText>) -> Self {
        self.arguments.push(Argument::Single(argument.into()));
        self
    }

    #[must_use]
    pub fn optional(mut self, group: &[&'static str]) -> Self {
        self.arguments.push(Argument::Optional(group.iter().map(|&text| text.into()).collect()));
        self
    }
}

/// Reads a file or lists a directory within a `directory` source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub source: CowStr,
    pub path: TemplateText,
    pub is_listing: bool,
}

impl File {
    pub fn read(source: impl Into<CowStr>, path: impl Into<TemplateText>) -> Self {
        Self { source: source.into(), path: path.into(), is_listing: false }
    }

    pub fn list(source: impl Into<CowStr>, path: impl Into<TemplateText>) -> Self {
        Self { is_listing: true, ..Self::read(source, path) }
    }
}

/// An action that returns a file embedded at compile time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedFile {
    /// The file's path in the spec, whose extension determines the MIME type.
    pub name: CowStr,
    #[serde(with = "base64_bytes")]
    pub bytes: Cow<'static, [u8]>,
}

impl EmbeddedFile {
    pub fn new(name: impl Into<CowStr>, bytes: &'static [u8]) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

mod base64_bytes {
    use std::borrow::Cow;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Cow<'static, [u8]>, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Cow::Owned).map_err(D::Error::custom)
    }
}

/// An action that calls a user-defined Rust function. Available only in a compiled server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    /// The name of the handler's tool, resource or prompt.
    pub name: CowStr,
}

impl Handler {
    pub fn new(name: impl Into<CowStr>) -> Self {
        Self { name: name.into() }
    }
}

/// The actions of the four tools that `expose: search` adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SearchAction {
    Search,
    Describe,
    CallRead,
    CallWrite,
}
