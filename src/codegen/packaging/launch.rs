//! Builds the command with which a client starts the server.

use serde_json::json;

use crate::runtime::{Json, JsonObject, Manifest};
use crate::spec::Package;

pub struct LaunchCommand {
    pub command: String,
    pub args: Vec<String>,
}

impl LaunchCommand {
    pub fn new(command: impl Into<String>, args: impl IntoIterator<Item = String>) -> Self {
        Self { command: command.into(), args: args.into_iter().collect() }
    }

    /// Returns a machine-independent command, which runs the npm package or the installed binary.
    pub fn create_portable(manifest: &Manifest, package: &Package) -> Self {
        match &package.npm {
            Some(name) => Self::from_npm_package(name, package),
            None => Self::new(&*manifest.name, []),
        }
    }

    pub fn from_npm_package(name: &str, package: &Package) -> Self {
        let registry = super::npm::get_registry_option(name, package);
        let registry = registry.map(|(option, url)| format!("{option}={url}"));
        Self::new("npx", ["-y".to_owned()].into_iter().chain(registry).chain([name.to_owned()]))
    }

    pub fn to_argv(&self) -> Vec<String> {
        [std::slice::from_ref(&self.command), &self.args].concat()
    }

    /// Maps each of the server's variables to the reference that `format_reference` returns.
    pub fn build_env(manifest: &Manifest, format_reference: impl Fn(&str) -> String) -> JsonObject {
        let names = manifest.variables.iter().map(|variable| &*variable.name);
        names.map(|name| (name.to_owned(), format_reference(name).into())).collect()
    }

    /// Formats `${NAME}`, or `${NAME:-}` for an optional variable, which a client would otherwise
    /// report as unset.
    pub fn format_reference(name: &str, is_required: bool) -> String {
        format!("${{{name}{}}}", if is_required { "" } else { ":-" })
    }

    /// Returns the server's configuration entry, in the format that most clients accept.
    pub fn to_entry(&self, env: JsonObject) -> Json {
        json!({"command": self.command, "args": self.args, "env": env})
    }

    /// Renders a complete `mcp.json`.
    pub fn render_config(&self, manifest: &Manifest) -> String {
        let env = manifest.variables.iter().map(|variable| {
            let reference = Self::format_reference(&variable.name, variable.is_required());
            (variable.name.to_string(), reference.into())
        });
        let entry = self.to_entry(env.collect());
        format!("{:#}\n", json!({"mcpServers": {&*manifest.name: entry}}))
    }
}

/// Quotes `text` as one word for a POSIX shell.
pub fn quote_shell_word(text: &str) -> String {
    let is_shell_safe = !text.is_empty()
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || "@=:/._-".contains(character));
    if is_shell_safe { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
