//! Locates a program, and builds the command that starts it with a minimal environment.

use std::path::{Path, PathBuf};
use std::{env, io};

use tokio::process::Command;

use crate::runtime::{CallError, resolve_absolute_path};

/// The variables that programs need to locate executables, settings and a temporary directory.
#[cfg(unix)]
const INHERITED_VARIABLES: &str = "PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TMPDIR";
#[cfg(windows)]
const INHERITED_VARIABLES: &str = "PATH PATHEXT SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC TEMP TMP USERNAME \
    USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES";

/// The file types that Windows can start as a process, in the default order of `PATHEXT`.
const EXECUTABLE_EXTENSIONS: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// Builds the command for `argv`. Its environment is `INHERITED_VARIABLES` and `variables`.
pub fn create_command(
    argv: &[String],
    variables: &[(String, String)],
) -> Result<Command, CallError> {
    let (program, arguments) = argv
        .split_first()
        .ok_or_else(|| CallError::setup("`command` is empty; expected a program."))?;
    let is_path = program.contains(std::path::is_separator);
    let mut path =
        if is_path { resolve_absolute_path(program, "command")? } else { program.into() };
    if cfg!(windows) {
        path = find_windows_program(&path, variables).unwrap_or(path);
        reject_variable_syntax(&path, arguments)?;
    }
    // Given a `.cmd` or `.bat` path, `Command` escapes each argument for cmd.exe, or fails to
    // spawn.
    let mut command = Command::new(path);
    command.args(arguments).env_clear();
    command
        .envs(INHERITED_VARIABLES.split(' ').filter_map(|name| Some((name, env::var_os(name)?))));
    command.envs(variables.iter().map(|(name, value)| (name, value)));
    Ok(command)
}

/// Rejects batch file `arguments` that could contain `%NAME%`. `Command` escapes `%`, but Wine and
/// a batch file's `call` still expand it.
fn reject_variable_syntax(path: &Path, arguments: &[String]) -> Result<(), CallError> {
    let extension = path.extension().unwrap_or_default();
    let is_batch_file = ["cmd", "bat"]
        .iter()
        .any(|batch_extension| extension.eq_ignore_ascii_case(batch_extension));
    if is_batch_file && arguments.concat().matches('%').count() > 1 {
        return Err(CallError::input(format!(
            "Nothing was run: the arguments contain more than one `%`, which the batch file `{}` could expand as a variable.",
            path.display()
        )));
    }
    Ok(())
}

/// Searches `PATH` as cmd.exe does. `Command` appends only `.exe`, so it does not find `npm.cmd`.
fn find_windows_program(program: &Path, variables: &[(String, String)]) -> Option<PathBuf> {
    let get_variable = |name: &str| {
        let configured_variable = variables.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        configured_variable.map(|(_, value)| value.clone()).or_else(|| env::var(name).ok())
    };
    // The `which` crate is not used: it requires `PATHEXT`, which clients often omit and which also
    // lists script types such as `.js`.
    let path_extensions = get_variable("PATHEXT").unwrap_or_default().to_ascii_lowercase();
    let mut extensions = EXECUTABLE_EXTENSIONS;
    extensions.sort_by_key(|extension| path_extensions.find(extension).unwrap_or(usize::MAX));
    let name = program.to_str()?.to_ascii_lowercase();
    let has_extension = extensions.iter().any(|extension| name.ends_with(extension));
    let suffixes: &[&str] = if has_extension { &[""] } else { &extensions };

    let find_file = |stem: PathBuf| {
        let mut files = suffixes.iter().map(|suffix| format!("{}{suffix}", stem.display()).into());
        files.find(|file: &PathBuf| file.is_file())
    };
    if program.is_absolute() {
        return find_file(program.to_owned());
    }
    // A relative `PATH` entry would be resolved against the working directory that the client set.
    env::split_paths(&get_variable("PATH")?)
        .filter(|directory| directory.is_absolute())
        .find_map(|directory| find_file(directory.join(program)))
}

pub fn describe_spawn_error(program: &str, error: &io::Error) -> CallError {
    match error.kind() {
        io::ErrorKind::NotFound => CallError::setup(format!(
            "The program `{program}` was not found. Ask the user to install the program, or to add its directory to this server's PATH."
        )),
        io::ErrorKind::ArgumentListTooLong | io::ErrorKind::InvalidInput => CallError::input(
            format!("Nothing was run: `{program}` cannot accept these arguments: {error}."),
        ),
        _ => CallError::setup(format!("The program `{program}` cannot start: {error}.")),
    }
}
