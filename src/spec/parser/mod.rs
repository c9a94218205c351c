//! The parser's state: the partially built server, the names in scope, and the diagnostics.

mod diagnostics;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

pub use diagnostics::{format_name_list, truncate_for_message};

use super::sources::catalog::Catalog;
use super::syntax::{Node, Span};
use super::{LoadOptions, LoadReport, Package, SourceKind, Spec, ToolNames};
use crate::diagnostic::Diagnostic;
use crate::runtime::manifest::JsonText;
use crate::runtime::{Json, Manifest, Variable};

pub struct ParseContext<'a> {
    pub options: &'a LoadOptions,
    /// The partially built server. Variables and imported tools are added last.
    pub manifest: Manifest,
    pub tool_names: ToolNames,
    /// The declared variables, including those that sources add.
    pub variables: IndexMap<String, Variable>,
    /// The kind of each source, by name.
    pub source_kinds: IndexMap<String, SourceKind>,
    /// The sources whose kind is unknown because of an error that is already reported.
    pub invalid_sources: HashSet<String>,
    /// The `Content-Type` header of each source that sets it, by source name.
    pub content_types: HashMap<String, String>,
    /// The operations of each `openapi` source whose document could be read.
    pub catalogs: IndexMap<String, Catalog>,
    /// The file stems of the declared Rust handlers.
    pub handler_names: HashSet<String>,
    /// The name of the tool, resource or prompt that is being read.
    pub owner_name: String,
    /// The owner's inputs.
    pub inputs: IndexMap<String, Input>,
    /// Whether an error left some inputs unknown, which suppresses undeclared-input errors.
    pub has_unknown_inputs: bool,
    /// Whether the owner is a tool that inherits its inputs from an operation.
    pub inherits_inputs: bool,
    /// The owner's guarantees to clients, if it is a tool.
    pub guarantees: ToolGuarantees,
    /// The names of the owner's steps that precede the node being read.
    pub step_names: IndexSet<String>,
    /// Whether a template has read `previous` since this flag was last cleared.
    pub uses_previous: bool,
    /// The response type of the most recently parsed action, until its pipeline consumes the value.
    pub action_returns: Option<JsonText>,
    /// Whether expressions are checked against response types.
    pub checks_types: bool,
    /// Every file that was read or checked for existence.
    pub files: Vec<PathBuf>,
    path: &'a Path,
    text: Arc<String>,
    diagnostics: Vec<Diagnostic>,
    /// Deduplicates diagnostics, because each YAML alias repeats the errors of its anchor.
    reported_diagnostics: HashSet<(Span, String)>,
    error_count: usize,
    warning_count: usize,
    duplicate_count: usize,
    /// The spans of credentials in the spec, which are masked in source snippets.
    secret_spans: Vec<Span>,
}

#[derive(Clone, Copy, Default)]
pub struct ToolGuarantees {
    pub is_read_only: bool,
    pub output: bool,
}

pub struct Input {
    pub schema: Json,
    /// Whether the input can be undefined in a call: it is not required and has no default.
    pub is_optional: bool,
    pub is_used: bool,
}

impl<'a> ParseContext<'a> {
    pub(super) fn new(text: Arc<String>, path: &'a Path, options: &'a LoadOptions) -> Self {
        Self {
            options,
            manifest: Manifest::default(),
            tool_names: ToolNames::new(),
            variables: IndexMap::new(),
            source_kinds: IndexMap::new(),
            invalid_sources: HashSet::new(),
            content_types: HashMap::new(),
            catalogs: IndexMap::new(),
            handler_names: HashSet::new(),
            owner_name: String::new(),
            inputs: IndexMap::new(),
            has_unknown_inputs: false,
            inherits_inputs: false,
            guarantees: ToolGuarantees::default(),
            step_names: IndexSet::new(),
            uses_previous: false,
            action_returns: None,
            checks_types: false,
            files: vec![path.to_owned()],
            path,
            text,
            diagnostics: Vec::new(),
            reported_diagnostics: HashSet::new(),
            error_count: 0,
            warning_count: 0,
            duplicate_count: 0,
            secret_spans: Vec::new(),
        }
    }

    /// Returns the first entry of `map_node` whose key is in `keys`, and reports an error for any
    /// additional entry.
    pub fn get_at_most_one_entry<'n>(
        &mut self,
        map_node: &'n Node,
        keys: &[&str],
    ) -> Option<(&'n str, &'n Node)> {
        let mut present_entries = map_node.entries().filter(|(key, _)| keys.contains(key));
        let first_entry = present_entries.next()?;
        for (key, other_node) in present_entries {
            let message = format!("`{}` and `{key}` cannot be used together", first_entry.0);
            self.report_error(&other_node.key_span, message, "remove one of these keys");
        }
        Some(first_entry)
    }

    /// Like [`Self::get_at_most_one_entry`], but also reports an error if there is no entry.
    pub fn get_exactly_one_entry<'n>(
        &mut self,
        map: &'n Node,
        keys: &[&str],
    ) -> Option<(&'n str, &'n Node)> {
        let found_entry = self.get_at_most_one_entry(map, keys);
        if found_entry.is_none() && map.is_map() {
            let message =
                format!("missing key: expected one of {}", format_name_list(keys.iter().copied()));
            self.report_error(&map.key_span, message, "add exactly one of these keys");
        }
        found_entry
    }

    /// Marks the input `name` as used, or reports at `span` that it is not declared.
    pub fn mark_input_used(&mut self, name: &str, span: &Span) -> Option<&Input> {
        if !self.inputs.contains_key(name) && !self.has_unknown_inputs {
            let fallback_hint =
                format!("declare the input under `input`, as `{name}: {{ type: string }}`");
            let hint =
                self.suggest_name(name, self.inputs.keys().map(String::as_str), fallback_hint);
            self.report_error(span, format!("`{}` has no input `{name}`", self.owner_name), hint);
        }
        let input = self.inputs.get_mut(name)?;
        input.is_used = true;
        Some(input)
    }

    /// Suppresses unused-input warnings, for an action that can read any input.
    pub fn mark_all_inputs_used(&mut self) {
        if !self.is_error_limit_reached() {
            self.inputs.values_mut().for_each(|input| input.is_used = true);
        }
    }

    /// Adds `variable`, unless its name is already declared.
    pub fn add_variable(&mut self, variable: Variable) {
        self.variables.entry(variable.name.to_string()).or_insert(variable);
    }

    /// Returns the source named by the action's `source` key, or else the only source of `kinds`.
    pub fn resolve_source(
        &mut self,
        action_key: &str,
        action: &Node,
        kinds: &[SourceKind],
    ) -> Option<String> {
        let iter_candidates = || {
            let sources = self.source_kinds.iter().filter(|(_, kind)| kinds.contains(kind));
            sources.map(|(name, _)| name.as_str())
        };
        let join_kinds = |get_name: fn(SourceKind) -> &'static str| {
            kinds
                .iter()
                .map(|kind| format!("`{}`", get_name(*kind)))
                .collect::<Vec<_>>()
                .join(" or ")
        };
        let describe_requirement =
            || format!("`{action_key}` requires a source of type {}", join_kinds(SourceKind::name));
        let build_hint = || match iter_candidates().next() {
            Some(_) => format!("set `source` to one of {}", format_name_list(iter_candidates())),
            None => {
                format!(
                    "declare a source under `sources`, with the key {}",
                    join_kinds(SourceKind::key)
                )
            }
        };
        let (span, message, hint) = match action.get("source") {
            Some(node) => {
                let name = node.as_str().filter(|name| !self.invalid_sources.contains(*name))?;
                let (message, hint) = match self.source_kinds.get(name) {
                    Some(kind) if kinds.contains(kind) => return Some(name.to_owned()),
                    Some(kind) => (
                        format!(
                            "{}, but `{name}` has type `{}`",
                            describe_requirement(),
                            kind.name()
                        ),
                        build_hint(),
                    ),
                    None => (
                        format!("source `{name}` is not declared"),
                        self.suggest_name(name, iter_candidates(), build_hint()),
                    ),
                };
                (&node.span, message, hint)
            }
            None => {
                let error_message = match iter_candidates().take(2).collect::<Vec<_>>()[..] {
                    [source_name] => return Some(source_name.to_owned()),
                    [] if !self.invalid_sources.is_empty() => return None,
                    [] => "none is declared",
                    _ => "several are declared and `source` is not set",
                };
                (
                    &action.key_span,
                    format!("{}, but {error_message}", describe_requirement()),
                    build_hint(),
                )
            }
        };
        self.report_error(span, message, hint);
        None
    }

    /// Returns the base directory for the relative paths of documents and `embed` files.
    pub fn spec_directory(&self) -> &'a Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Resolves the path in `node` against the spec's directory, and reports a missing file.
    pub fn resolve_file(&mut self, node: &Node) -> Option<PathBuf> {
        let path = join_normalized(self.spec_directory(), Path::new(node.as_str()?));
        self.files.push(path.clone());
        if !path.is_file() {
            let message = format!("file not found: {}", path.display());
            self.report_error(&node.span, message, "the path is relative to the spec's directory");
            return None;
        }
        Some(path)
    }

    pub(super) fn into_report(
        mut self,
        package_and_tests: Option<(Package, Vec<Json>)>,
    ) -> LoadReport {
        self.finalize_diagnostics();
        self.manifest.variables.splice(..0, self.variables.into_values());
        let spec = package_and_tests.filter(|_| self.error_count == 0).map(|(package, tests)| {
            Spec { manifest: self.manifest, package, tests, tool_names: self.tool_names }
        });
        LoadReport { spec, diagnostics: self.diagnostics, files: self.files }
    }
}

/// Joins `path` to `directory`, resolving leading `..` components to keep messages short.
fn join_normalized(directory: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix(".."), directory.file_name(), directory.parent()) {
        // After a symlink, `..` is the parent of the link's target, so it must be preserved.
        (Ok(remaining_path), Some(_), Some(parent)) if !directory.is_symlink() => {
            join_normalized(parent, remaining_path)
        }
        _ => directory.join(path),
    }
}
