//! An imported operation, in the form that every importer produces.

use super::names::to_snake_case;
use super::tool_names::ToolCandidate;
use crate::diagnostic::Diagnostic;
use crate::runtime::manifest::{Action, CowStr, JsonText, Schema, Tool};

/// Identifies an operation across versions of an API description.
pub struct Route {
    /// An HTTP method, or the kind of operation in another protocol, such as `mutation`.
    pub method: String,
    /// The path template, verbatim from the document, or the operation's name in another protocol.
    pub path: String,
    pub id: Option<String>,
    /// Whether `id` is already a tool name, which is kept instead of converted to snake case.
    pub is_id_tool_name: bool,
}

impl Route {
    /// Returns a string such as `GET /pets (listPets)`.
    pub fn format_with_id(&self) -> String {
        self.id.as_ref().map_or_else(|| self.to_string(), |id| format!("{self} ({id})"))
    }
}

impl ToolCandidate for Route {
    fn format_lock_key(&self) -> String {
        self.format_with_id()
    }

    /// Extracts the function name from a FastAPI operation id, which consists of that name, the
    /// path with `_` for each symbol, and the method.
    fn derive_short_name(&self) -> Option<String> {
        let path = self.path.replace(|character: char| !character.is_alphanumeric(), "_");
        let suffix = format!("{path}_{}", self.method.to_lowercase());
        let function_name =
            self.id.as_ref()?.strip_suffix(&suffix).filter(|name| name.is_ascii())?;
        Some(to_snake_case(function_name)).filter(|name| !name.is_empty() && path.starts_with('_'))
    }

    fn derive_tool_name(&self) -> String {
        if let Some(id) = self.id.as_ref().filter(|id| self.is_id_tool_name && !id.is_empty()) {
            // Several model APIs reject tool names with characters outside `[a-zA-Z0-9_-]`,
            // including `.`.
            return id.replace(
                |character: char| !character.is_ascii_alphanumeric() && character != '-',
                "_",
            );
        }
        // A mostly non-ASCII id would produce an empty or meaningless name.
        let is_latin =
            |id: &&str| id.chars().filter(char::is_ascii).count() * 2 > id.chars().count();
        let name_from_id = self.id.as_deref().filter(is_latin).map(to_snake_case);
        name_from_id.filter(|name| !name.is_empty()).unwrap_or_else(|| {
            to_snake_case(&format!(
                "{} {}",
                self.method.to_lowercase(),
                self.path.replace('{', " by ")
            ))
        })
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

/// An operation, or the diagnostic that explains why it cannot be imported.
pub struct OperationEntry {
    pub route: Route,
    pub tags: Vec<String>,
    pub import_result: Result<ImportedOperation, Diagnostic>,
}

#[derive(Clone)]
pub struct ImportedOperation {
    pub description: String,
    pub input: Schema,
    /// An action that [`Action::bind`] supports.
    pub action: Action,
    /// The type of the action's result, as defined by `runtime::response_type`. The referenced
    /// types are stored in `Manifest::response_types`.
    pub response_schema: Option<JsonText>,
    pub hints: ToolHints,
}

impl ImportedOperation {
    /// Returns the arguments that the server requires, which can be fewer than those advertised.
    pub fn list_required_arguments(&self) -> Vec<String> {
        let enforced_schema = self.input.enforced.as_ref().unwrap_or(&self.input.advertised);
        let properties = Schema::new(enforced_schema.clone()).properties().into_iter();
        properties.filter_map(|(name, _, is_required)| is_required.then_some(name)).collect()
    }
}

/// The tool metadata that an API description implies. The action determines `read_only`.
#[derive(Clone, Default)]
pub struct ToolHints {
    pub title: Option<CowStr>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
}

impl ToolHints {
    /// Sets each unset field of `tool` from these hints.
    pub fn apply_to_tool(&self, tool: &mut Tool) {
        let Self { title, destructive, idempotent, open_world } = self;
        tool.title = tool.title.take().or_else(|| title.clone());
        tool.open_world = tool.open_world.or(*open_world);
        if tool.read_only != Some(true) {
            tool.destructive = tool.destructive.or(*destructive);
            tool.idempotent = tool.idempotent.or(*idempotent);
        }
    }
}
