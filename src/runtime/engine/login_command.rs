//! The command that logs a user in to this process's APIs, for error messages.

use std::ffi::OsString;
use std::path::Path;
use std::sync::OnceLock;

static LOGIN_COMMAND: OnceLock<Vec<OsString>> = OnceLock::new();

/// Sets the login command. The default is this executable with `--login`.
pub fn set_login_command(command: Vec<OsString>) {
    LOGIN_COMMAND.get_or_init(|| command);
}

/// Formats the shell command for login, with the `--env-file` that this process received.
pub fn format_login_command() -> String {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let to_absolute_path =
        |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into()).into();
    let mut command = LOGIN_COMMAND.get().cloned().unwrap_or_else(|| {
        let executable = std::env::current_exe().unwrap_or_else(|_| "SERVER".into());
        // The only positional argument is the manifest file of `mcpgen-runtime`.
        let manifest =
            arguments.first().filter(|argument| !argument.to_string_lossy().starts_with('-'));
        let manifest = manifest.map(|path| to_absolute_path(path.as_ref()));
        [executable.into()].into_iter().chain(manifest).chain(["--login".into()]).collect()
    });
    let env_file = arguments.iter().enumerate().find_map(|(index, argument)| {
        match argument.to_str()?.strip_prefix("--env-file")? {
            "" => arguments.get(index + 1).map(Path::new),
            value => value.strip_prefix('=').map(Path::new),
        }
    });
    command.extend(
        env_file.into_iter().flat_map(|path| ["--env-file".into(), to_absolute_path(path)]),
    );
    Vec::from_iter(command.iter().map(|word| quote_argument(&word.to_string_lossy()))).join(" ")
}

/// Quotes `argument` for the user's shell. cmd.exe does not recognise single quotes.
pub fn quote_argument(argument: &str) -> String {
    let is_shell_safe = |character: char| {
        character.is_alphanumeric()
            || "-_./:".contains(character)
            || cfg!(windows) && character == '\\'
    };
    if argument.chars().all(is_shell_safe) {
        argument.to_owned()
    } else if cfg!(windows) {
        format!("\"{argument}\"")
    } else {
        format!("'{}'", argument.replace('\'', r"'\''"))
    }
}
