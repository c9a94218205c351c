//! MCP's server primitives: tools, resources and prompts.

use serde::{Deserialize, Serialize};

use super::pipeline::pipeline_setters;
use super::{Action, CowStr, Operation, Pipeline, Schema, TemplateText, appenders, setters};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: CowStr,
    pub title: Option<CowStr>,
    pub description: CowStr,
    pub input: Schema,
    pub output: Option<Schema>,
    /// Overrides [`Action::is_read_only`].
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
    /// The OpenAPI tag or other group that the tool belongs to.
    pub group: Option<CowStr>,
    /// Whether the tool is omitted from `tools/list` and discoverable through `search_tools`.
    pub unlisted: bool,
    /// Whether the tool is an operation of a source with `expose: none`, which clients cannot list
    /// or call.
    pub internal: bool,
    pub format: ResultFormat,
    /// The OAuth scopes that an HTTP caller must have.
    pub scopes: Vec<CowStr>,
    /// The condition on `caller` under which this item is listed and accessible.
    pub allow: Option<TemplateText>,
    /// The confirmation prompt that the user must accept before the pipeline runs.
    pub confirm: Option<TemplateText>,
    pub pipeline: Pipeline,
}

impl Tool {
    pub fn new(name: impl Into<CowStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    setters!(title: CowStr, description: CowStr, input: Schema, output: Schema);
    setters!(read_only: bool, destructive: bool, idempotent: bool, open_world: bool);
    setters!(group: CowStr, unlisted: bool, confirm: TemplateText);
    setters!(allow: TemplateText, internal: bool);
    appenders!(scope -> scopes: CowStr);
    pipeline_setters!();

    #[must_use]
    pub fn format_as_csv(self) -> Self {
        Self { format: ResultFormat::Csv, ..self }
    }

    #[must_use]
    pub fn format_as_structured(self) -> Self {
        Self { format: ResultFormat::Structured, ..self }
    }

    /// Returns the `output` that the spec declares, as opposed to a generated schema.
    pub fn declared_output(&self) -> Option<&Schema> {
        self.output.as_ref().filter(|_| self.format != ResultFormat::Structured)
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only.unwrap_or_else(|| self.pipeline.is_read_only())
    }

    /// Whether HTTP clients repeat some of the tool's arguments in `Mcp-Param-*` headers.
    pub fn has_header_parameters(&self) -> bool {
        self.input.advertised.contains("\"x-mcp-header\"")
    }

    /// Whether this tool is one of the four tools that `expose: search` adds.
    pub fn is_search_tool(&self) -> bool {
        matches!(self.pipeline.action.as_deref(), Some(Action::Search(_)))
    }

    /// Returns the tool's action if it is an imported operation.
    pub fn as_operation(&self) -> Option<&Operation> {
        match self.pipeline.action.as_deref()? {
            Action::Operation(operation) => Some(operation),
            _ => None,
        }
    }
}

/// The format of a tool's JSON result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultFormat {
    #[default]
    Json,
    Csv,
    /// JSON that always includes `structuredContent`, because `output_schemas` generated the tool's
    /// `output`.
    Structured,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub name: CowStr,
    /// A fixed URI or an RFC 6570 template.
    pub uri: CowStr,
    pub title: Option<CowStr>,
    pub description: Option<CowStr>,
    pub mime_type: Option<CowStr>,
    /// The input schema, with one property for each variable of `uri`.
    pub input: Schema,
    /// The condition on `caller` under which this item is listed and accessible.
    pub allow: Option<TemplateText>,
    /// The interval at which the resource is polled for changes while it has subscribers.
    pub watch_ms: Option<u32>,
    pub pipeline: Pipeline,
}

impl Resource {
    pub fn new(name: impl Into<CowStr>, uri: impl Into<CowStr>) -> Self {
        Self { name: name.into(), uri: uri.into(), ..Self::default() }
    }

    setters!(title: CowStr, description: CowStr, mime_type: CowStr, input: Schema);
    setters!(allow: TemplateText);
    pipeline_setters!();

    #[must_use]
    pub fn watch_ms(self, interval_ms: u32) -> Self {
        Self { watch_ms: Some(interval_ms), ..self }
    }

    pub fn has_fixed_uri(&self) -> bool {
        !self.uri.contains('{')
    }
}

/// An MCP prompt. The pipeline's output is available as `result` in `messages`; if `messages` is
/// empty, the output is the only user message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub name: CowStr,
    pub title: Option<CowStr>,
    pub description: Option<CowStr>,
    pub input: Schema,
    /// The condition on `caller` under which this item is listed and accessible.
    pub allow: Option<TemplateText>,
    pub pipeline: Pipeline,
    pub messages: Vec<Message>,
}

impl Prompt {
    pub fn new(name: impl Into<CowStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    setters!(title: CowStr, description: CowStr, input: Schema, allow: TemplateText);
    appenders!(message -> messages: Message);
    pipeline_setters!();

    /// Returns the prompt's pipeline, then the pipelines of its messages.
    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        std::iter::once(&self.pipeline).chain(self.messages.iter().map(|message| &message.pipeline))
    }

    pub fn is_read_only(&self) -> bool {
        self.pipelines().all(Pipeline::is_read_only)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    User,
    Assistant,
}

/// A prompt message. Its action may return an image; if `uri` is set, the message is an embedded
/// resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub uri: Option<TemplateText>,
    pub mime_type: Option<CowStr>,
    pub pipeline: Pipeline,
}

impl Message {
    pub fn user() -> Self {
        Self::default()
    }

    pub fn assistant() -> Self {
        Self { role: Role::Assistant, ..Self::default() }
    }

    setters!(uri: TemplateText, mime_type: CowStr);
    pipeline_setters!();
}
