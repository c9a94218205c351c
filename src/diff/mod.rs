//! Compares the client-visible interfaces of two servers.
//!
//! A change is breaking if a previously valid call or client configuration may now fail or behave
//! differently. Undecidable cases, such as a changed `pattern`, are classified as breaking.

mod access;
mod condition;
mod report;
mod responses;
mod revision;
mod schema;
mod server;

use serde::Serialize;

pub use revision::Checkout;
pub use server::compare_specs;

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub breaking: Vec<Change>,
    /// Changes that authorize more callers or more operations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wider: Vec<Change>,
    pub safe: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub kind: SubjectKind,
    pub name: String,
    /// Values from a spec are enclosed in Markdown code spans.
    pub change: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SubjectKind {
    Server,
    Variable,
    Tool,
    Resource,
    Prompt,
}

impl Changes {
    /// Returns the changes for a server that has no previous version.
    pub fn for_new_server(name: &str) -> Self {
        let mut changes = Self::default();
        changes.create_recorder(SubjectKind::Server, name).record_safe_change("added");
        changes
    }

    fn create_recorder<'a>(&'a mut self, kind: SubjectKind, name: &'a str) -> ChangeRecorder<'a> {
        ChangeRecorder { changes: self, kind, name }
    }
}

/// Records the changes to one tool, resource, prompt or variable.
struct ChangeRecorder<'a> {
    changes: &'a mut Changes,
    kind: SubjectKind,
    name: &'a str,
}

impl ChangeRecorder<'_> {
    fn record_change(&mut self, is_breaking: bool, change: impl Into<String>) {
        let target_changes =
            if is_breaking { &mut self.changes.breaking } else { &mut self.changes.safe };
        target_changes.push(Change {
            kind: self.kind,
            name: self.name.to_owned(),
            change: change.into(),
        });
    }

    fn record_breaking_change(&mut self, change: impl Into<String>) {
        self.record_change(true, change);
    }

    fn record_wider_access(&mut self, change: impl Into<String>) {
        let (kind, name) = (self.kind, self.name.to_owned());
        self.changes.wider.push(Change { kind, name, change: change.into() });
    }

    fn record_safe_change(&mut self, change: impl Into<String>) {
        self.record_change(false, change);
    }
}

/// Formats `text` as a one-line code span, so that neither Markdown nor a terminal interprets it.
fn format_code_span(text: impl std::fmt::Display) -> String {
    const MAX_LENGTH: usize = 200;
    let text = text.to_string();
    let mut output = String::new();
    for (char_index, character) in text.chars().enumerate() {
        match character {
            _ if char_index == MAX_LENGTH => {
                output.push('…');
                break;
            }
            _ if character.is_control() => output.extend(character.escape_default()),
            _ => output.push(character),
        }
    }
    let fence =
        "`".repeat(output.split(|character| character != '`').map(str::len).max().unwrap_or(0) + 1);
    let padding = if fence.len() > 1 || output.is_empty() { " " } else { "" };
    format!("{fence}{padding}{output}{padding}{fence}")
}

/// Formats up to `MAX_ITEMS` values as code spans, followed by the number omitted.
fn format_code_list<T: std::fmt::Display>(items: &[T]) -> String {
    const MAX_ITEMS: usize = 8;
    let output = items.iter().take(MAX_ITEMS).map(format_code_span).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(MAX_ITEMS) {
        0 => output,
        omitted_count => format!("{output} and {omitted_count} more"),
    }
}
