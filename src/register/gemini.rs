//! Passes variables through Gemini CLI, which expands `$` inside a substituted value, and removes
//! inherited variables that match its credential patterns.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Client, ConfigLocation, Scope, file};
use crate::runtime::{Variable, read_text};

/// Gemini CLI removes inherited variables whose names contain any of these substrings.
const FILTERED_NAME_SUBSTRINGS: &str = "TOKEN SECRET PASSWORD PASSWD KEY AUTH CREDENTIAL CREDS PRIVATE CERT \
    CLIENT_ID TENANT_ID DB_URI CONNECTION_STRING DATABASE_URL WEBHOOK_URL ACCOUNT_SID AWS_DEFAULT_REGION \
    GOOGLE_CLOUD_ FIREBASE_PROJECT_ID";

/// Whether the server receives `variable` unchanged without an entry under `env`.
pub fn is_inherited(variable: &Variable) -> bool {
    let name = variable.name.to_ascii_uppercase();
    // Gemini CLI also filters by value, as with a URL that contains a password.
    !variable.secret
        && !FILTERED_NAME_SUBSTRINGS.split(' ').any(|substring| name.contains(substring))
        && !env::var(&*variable.name).is_ok_and(|value| value.contains('@'))
}

/// An env file for the values that can be neither inherited nor substituted.
pub struct EnvFile {
    pub path: PathBuf,
    pub names: Vec<String>,
}

impl EnvFile {
    /// Selects each variable whose current value contains `$`, or that the file already assigns.
    pub fn select(location: &ConfigLocation, variables: &[Variable]) -> Option<Self> {
        if (location.client, location.scope) != (Client::Gemini, Scope::User) {
            return None;
        }
        let path = location.file.with_file_name(format!("{}.env", location.get_server_name()));
        let text = read_text(&path).unwrap_or_default();
        let names: Vec<_> = variables
            .iter()
            .filter(|variable| !is_inherited(variable))
            .map(|variable| variable.name.to_string())
            .filter(|name| location.corrupts_value(name) || find_value(&text, name).is_some())
            .collect();
        (!names.is_empty()).then_some(Self { path, names })
    }

    /// Adds an empty assignment for each missing name. A new file is owner-only.
    pub fn add_assignments(&self) -> Result<()> {
        file::edit_file(&self.path, Scope::User, |text| {
            let missing_names = self.names.iter().filter(|name| find_value(text, name).is_none());
            let lines: String = missing_names.map(|name| format!("{name}=\n")).collect();
            Ok(((!lines.is_empty()).then(|| lines + text), ()))
        })
    }

    /// Returns the names that have no value in the file at `path`.
    pub fn list_unset_names(&self, path: &Path) -> Vec<&str> {
        let text = read_text(path).unwrap_or_default();
        let names = self.names.iter().map(String::as_str);
        names.filter(|name| find_value(&text, name).is_none_or(str::is_empty)).collect()
    }
}

fn find_value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut assignments = text.lines().filter_map(|line| line.split_once('='));
    let assignment = assignments.rfind(|(key, _)| key.trim().trim_prefix("export ") == name);
    assignment.map(|(_, value)| value.trim())
}
