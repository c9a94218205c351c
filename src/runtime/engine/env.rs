//! The values of a server's declared variables.

use std::path::{Path, PathBuf};
use std::{borrow::Cow, collections::BTreeMap, fs, io};

use crate::runtime::{CallError, Variable};

/// The variables' values. An empty value, or an unexpanded `${NAME}` from the client, counts as
/// unset.
#[derive(Clone, Default)]
pub struct Env {
    variables: BTreeMap<String, (Variable, Option<String>)>,
}

impl Env {
    /// Reads the process environment, then `env_file` for variables that are still unset.
    pub fn load(variables: &[Variable], env_file: Option<&Path>) -> Result<Self, String> {
        let file = env_file.map(read_env_file).transpose()?.unwrap_or_default();
        // Treating a non-UTF-8 value as unset would silently select the variable's default.
        let is_invalid_unicode = |variable: &&Variable| {
            std::env::var_os(&*variable.name).is_some_and(|value| value.to_str().is_none())
        };
        if let Some(variable) = variables.iter().find(is_invalid_unicode) {
            return Err(format!("the environment variable {} is not valid UTF-8", variable.name));
        }
        Ok(Self::from_lookup(variables, |name| {
            let inherited_value = std::env::var(name).ok().filter(|value| is_set(name, value));
            inherited_value.or_else(|| file.get(name).cloned())
        }))
    }

    pub fn from_lookup(
        variables: &[Variable],
        get_variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let build_entry = |variable: &Variable| {
            // A token read from a file or a secret store often has a trailing newline.
            let provided_value = get_variable(&variable.name)
                .map(|value| value.trim_end_matches(['\r', '\n']).to_owned());
            let provided_value = provided_value.filter(|value| is_set(&variable.name, value));
            let value = provided_value.or_else(|| variable.default.as_deref().map(str::to_owned));
            (variable.name.to_string(), (variable.clone(), value))
        };
        Self { variables: variables.iter().map(build_entry).collect() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.1.as_deref()
    }

    /// Returns the value of `name`, or an error that names the variable to set.
    pub fn require_value(&self, name: &str) -> Result<&str, CallError> {
        if let Some((variable, Some(value))) = self.variables.get(name)
            && variable.typed
            && let Err(expected) = variable.parse(value)
        {
            return Err(CallError::setup(format!(
                "The environment variable {name} must be {expected}. Ask the user to correct the \
                 value in this server's configuration and restart the server."
            )));
        }
        self.get(name).ok_or_else(|| {
            let description =
                self.variables.get(name).and_then(|(variable, _)| variable.description.as_deref());
            let suffix = description
                .map(|text| format!(" ({})", text.trim().trim_end_matches('.')))
                .unwrap_or_default();
            CallError::setup(format!(
                "The environment variable {name}{suffix} is not set. Ask the user to set the \
                 variable in this server's configuration and restart the server."
            ))
        })
    }

    /// Whether a template may read `name` without [`Self::require_value`]. A typed variable always
    /// needs validation.
    pub fn is_optional(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|(variable, _)| variable.optional && !variable.typed)
    }

    /// Returns the variables that have a value.
    pub fn iter_values(&self) -> impl Iterator<Item = (&Variable, &str)> {
        self.variables.values().filter_map(|(variable, value)| Some((variable, value.as_deref()?)))
    }
}

/// Returns whether `value` is neither empty nor an unexpanded reference. Clients pass `${NAME}`
/// unexpanded if the variable is undefined.
fn is_set(name: &str, value: &str) -> bool {
    let reference = value.strip_prefix("${").or_else(|| value.strip_prefix("{env:"));
    let is_unexpanded = reference.is_some_and(|suffix| suffix.ends_with('}'))
        || value.strip_prefix('$') == Some(name);
    !value.is_empty() && !is_unexpanded
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        // UTF-8 without a byte order mark is not copied, which saves memory for a large document.
        (Cow::Borrowed(text), _, false) if text.len() == bytes.len() => {
            String::from_utf8(bytes).map_err(io::Error::other)
        }
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
            Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("line {line} is not UTF-8; save the file as UTF-8"),
            ))
        }
    }
}

/// Parses an env file. Values are literal: `$` is not expanded, so passwords are preserved.
fn read_env_file(path: &Path) -> Result<BTreeMap<String, String>, String> {
    let text =
        read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut values = BTreeMap::new();
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']));
    while let Some((line_number, line)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        // The message omits the line, since it may contain a secret.
        let (name, value) = parse_assignment(line, lines.by_ref().map(|(_, line)| line))
            .ok_or_else(|| {
                format!(
                    "{}:{line_number}: expected NAME=value, with any quotes closed",
                    path.display()
                )
            })?;
        values.insert(name.to_owned(), value);
    }
    Ok(values)
}

/// Parses `NAME=value`. A quoted value, such as a PEM key, may continue into `next_lines`.
fn parse_assignment<'a>(
    line: &'a str,
    next_lines: impl Iterator<Item = &'a str>,
) -> Option<(&'a str, String)> {
    let (name, value) = line.trim_prefix("export ").split_once('=')?;
    let name = name.trim();
    if name.is_empty()
        || !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    {
        return None;
    }
    let Some(quote) =
        value.trim_start().chars().next().filter(|character| matches!(character, '"' | '\''))
    else {
        let comment_index = value.find(" #").or_else(|| value.find("\t#"));
        return Some((name, value[..comment_index.unwrap_or(value.len())].trim().to_owned()));
    };
    let quoted_text = &value.trim_start()[1..];
    let is_closing_quote = |line: &str, index: usize| {
        matches!(line[index + 1..].trim_start().chars().next(), None | Some('#'))
    };
    if let Some((end_index, _)) =
        quoted_text.match_indices(quote).find(|(index, _)| is_closing_quote(quoted_text, *index))
    {
        return Some((name, quoted_text[..end_index].to_owned()));
    }
    let mut value = quoted_text.to_owned();
    for line in next_lines.take_while(|_| !quoted_text.contains(quote)) {
        // The next quote must end the value, so that an unclosed quote cannot consume other
        // variables.
        let end_index = line.find(quote);
        value.extend(["\n", &line[..end_index.unwrap_or(line.len())]]);
        if let Some(end_index) = end_index {
            return is_closing_quote(line, end_index).then_some((name, value));
        }
    }
    None
}

/// Expands `~/` in `path` and requires the result to be absolute. `setting` is the setting name for
/// the error message.
pub fn resolve_absolute_path(path: &str, setting: &str) -> Result<PathBuf, CallError> {
    let home_relative_path = path.strip_prefix("~/").or((path == "~").then_some(""));
    let expanded_path = home_relative_path
        .and_then(|relative_path| Some(std::env::home_dir()?.join(relative_path)))
        .unwrap_or_else(|| path.into());
    if expanded_path.is_absolute() {
        return Ok(expanded_path);
    }
    Err(CallError::setup(format!(
        "`{setting}` is the relative path `{path}`, but clients start servers from any directory. \
         Ask the user to set an absolute path."
    )))
}
