//! The result of importing a document.

use std::path::PathBuf;

use super::security::SecurityScheme;
use crate::diagnostic::Diagnostic;
use crate::import::operation::OperationEntry;
use crate::runtime::CowStr;
use crate::runtime::manifest::JsonText;

/// The operations, servers and security schemes of one document.
pub struct OpenApiImport {
    pub title: Option<String>,
    /// The URL of the first server that has an absolute URL.
    pub server: Option<String>,
    /// The path of a relative server URL.
    pub base_path: Option<String>,
    pub operations: Vec<OperationEntry>,
    pub schemes: Vec<SecurityScheme>,
    pub scheme_warnings: Vec<Diagnostic>,
    pub definitions: Vec<(CowStr, JsonText)>,
    /// The types that each operation's `returns` refers to.
    pub response_types: Vec<(CowStr, JsonText)>,
    pub files: Vec<PathBuf>,
}
