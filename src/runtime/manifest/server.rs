//! The root of a manifest, and the environment variables that it declares.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{
    Action, CowStr, HttpListener, HttpSource, JsonText, Limits, Pipeline, Prompt, Resource, Source,
    TemplateText, Tool, VersionTag, appenders, setters,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Declared first, so that a version mismatch is reported before any other difference.
    pub mcpgen_version: VersionTag,
    pub name: CowStr,
    pub version: CowStr,
    pub title: Option<CowStr>,
    pub description: Option<CowStr>,
    pub instructions: Option<CowStr>,
    pub limits: Limits,
    pub variables: Vec<Variable>,
    pub sources: Vec<(CowStr, Source)>,
    /// The `allow` conditions of sources, by source name.
    pub source_conditions: Vec<(CowStr, TemplateText)>,
    /// The HTTP listener settings, or `None` for a server that supports only stdio.
    pub listener: Option<HttpListener>,
    /// The OpenTelemetry collector that receives a span for each call.
    pub telemetry: Option<HttpSource>,
    pub tools: Vec<Tool>,
    pub resources: Vec<Resource>,
    pub prompts: Vec<Prompt>,
    /// The schemas that enforced schemas refer to as `#/$defs/NAME`. A name contains only
    /// letters, digits, `_`, `.` and `-`.
    pub definitions: Vec<(CowStr, JsonText)>,
    /// The types that each pipeline's `returns` refers to as `#/$defs/SOURCE.NAME`.
    pub response_types: Vec<(CowStr, JsonText)>,
}

impl Manifest {
    pub fn new(name: impl Into<CowStr>, version: impl Into<CowStr>) -> Self {
        Self { name: name.into(), version: version.into(), ..Self::default() }
    }

    setters!(title: CowStr, description: CowStr, instructions: CowStr, limits: Limits);
    setters!(listener: HttpListener, telemetry: HttpSource);
    appenders!(variable -> variables: Variable);
    appenders!(source -> sources[name]: Source);
    appenders!(allow_source -> source_conditions[name]: TemplateText);

    #[must_use]
    pub fn tools(mut self, constructors: &[fn() -> Tool]) -> Self {
        self.tools.extend(constructors.iter().map(|constructor| constructor()));
        self
    }

    #[must_use]
    pub fn resources(mut self, constructors: &[fn() -> Resource]) -> Self {
        self.resources.extend(constructors.iter().map(|constructor| constructor()));
        self
    }

    #[must_use]
    pub fn prompts(mut self, constructors: &[fn() -> Prompt]) -> Self {
        self.prompts.extend(constructors.iter().map(|constructor| constructor()));
        self
    }

    #[must_use]
    pub fn definitions(mut self, definitions: &[(&'static str, &'static str)]) -> Self {
        let entries = definitions.iter().map(|&(name, schema)| (name.into(), schema.into()));
        self.definitions.extend(entries);
        self
    }

    #[must_use]
    pub fn response_types(mut self, types: &[(&'static str, &'static str)]) -> Self {
        self.response_types.extend(types.iter().map(|&(name, text)| (name.into(), text.into())));
        self
    }

    /// Returns the tools that are not internal.
    pub fn client_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| !tool.internal)
    }

    pub fn find_source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|(source_name, _)| source_name == name).map(|(_, source)| source)
    }

    /// Returns every action of the tools, resources, prompts and prompt messages, nested steps
    /// included.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        let tools = self.tools.iter().map(|tool| &tool.pipeline);
        let resources = self.resources.iter().map(|resource| &resource.pipeline);
        let prompts = self.prompts.iter().flat_map(Prompt::pipelines);
        tools.chain(resources).chain(prompts).flat_map(Pipeline::actions)
    }

    pub fn has_handlers(&self) -> bool {
        self.actions().any(|action| matches!(action, Action::Handler(_)))
    }

    /// Whether the server sends requests or change notifications, which clients from before
    /// 2026-07-28 receive only within a session.
    pub fn requires_session(&self) -> bool {
        self.tools.iter().any(|tool| tool.confirm.is_some())
            || self.resources.iter().any(|resource| resource.watch_ms.is_some())
            || self.has_handlers()
    }
}

/// An environment variable. It is required unless it is optional or has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: CowStr,
    pub description: Option<CowStr>,
    pub default: Option<CowStr>,
    /// Whether the value is parsed as a boolean or a number, according to the type of `default`.
    pub typed: bool,
    pub optional: bool,
    pub secret: bool,
}

impl Variable {
    pub fn new(name: impl Into<CowStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    setters!(description: CowStr, typed: bool, optional: bool, secret: bool);

    #[must_use]
    pub fn defaults_to(mut self, value: impl Into<CowStr>) -> Self {
        self.default = Some(value.into());
        self
    }

    /// Converts `value` to the JSON value that templates read. The error describes the expected
    /// type.
    pub fn parse(&self, value: &str) -> Result<Json, &'static str> {
        if !self.typed {
            return Ok(value.into());
        }
        let value = value.trim();
        if !matches!(self.default.as_deref(), Some("true" | "false")) {
            return value.parse().map(Json::Number).map_err(|_| "a number");
        }
        match value.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => Ok(true.into()),
            "false" | "0" | "no" | "off" => Ok(false.into()),
            _ => Err("true or false"),
        }
    }

    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }
}
