//! `mcpgen serve`.

mod relay;
mod watch;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{fs, sync::Arc, thread};

use anyhow::{Context, Error, Result, bail};

use super::load::ProjectArg;
use super::runner::build_server;
use crate::runtime::ReloadableServer;
use crate::runtime::launch::{self, Flags, NO_HANDLERS};
use watch::Watcher;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Reload and notify the client when the spec or a file that it uses changes
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn run_serve(Args { project, watch, flags }: Args) -> Result<ExitCode> {
    let project_paths = project.find_paths()?;
    let mut watcher = watch.then(|| Watcher::new(project_paths.clone(), flags.env_file.clone()));
    let spec = watcher.as_mut().map_or_else(|| project_paths.load_spec(), Watcher::load_spec)?;
    if flags.print_manifest {
        launch::print_manifest(&spec.manifest).map_err(Error::from_boxed)?;
        return Ok(ExitCode::SUCCESS);
    }
    if flags.login {
        launch::log_in(spec.manifest, NO_HANDLERS, &flags).map_err(Error::from_boxed)?;
        return Ok(ExitCode::SUCCESS);
    }
    if flags.http.is_none() && io::stdin().is_terminal() {
        eprintln!(
            "note: waiting for an MCP client on stdin. To call a tool directly, use `mcpgen call`."
        );
    }
    if spec.manifest.has_handlers() {
        let binary = build_server(&project_paths, &spec)?;
        return match watcher {
            Some(watcher) => relay::serve_with_reload(binary, flags, watcher),
            None => exec_server(build_command(&binary, &flags)?),
        };
    }
    let state =
        launch::load_state(spec.manifest, NO_HANDLERS, &flags).map_err(Error::from_boxed)?;
    let server = Arc::new(if watch {
        ReloadableServer::with_reload(state)
    } else {
        ReloadableServer::new(state)
    });
    if let Some(watcher) = watcher {
        let (server, flags) = (server.clone(), flags.clone());
        thread::spawn(move || {
            watcher.watch_files(|_, spec| {
                if spec.manifest.has_handlers() {
                    bail!("the spec now has a Rust handler; restart `mcpgen serve` to build the handler");
                }
                server.replace_state(
                    launch::load_state(spec.manifest, NO_HANDLERS, &flags)
                        .map_err(Error::from_boxed)?,
                );
                if flags.http.is_some() {
                    eprintln!(
                        "note: changes to the `serve` settings, including `auth`, require a restart"
                    );
                }
                Ok(())
            })
        });
    }
    launch::serve_requests(server, &flags).map_err(Error::from_boxed)?;
    Ok(ExitCode::SUCCESS)
}

/// Builds the command that runs the compiled server with `flags`.
fn build_command(binary: &Path, flags: &Flags) -> Result<Command> {
    let binary = if cfg!(windows) { copy_binary(binary)? } else { binary.to_owned() };
    let mut command = Command::new(binary);
    command.args(flags.read_only.then_some("--read-only"));
    command.args(flags.http.iter().flat_map(|address| ["--http", address]));
    command.args(flags.env_file.iter().flat_map(|file| [Path::new("--env-file"), file]));
    Ok(command)
}

/// Copies `binary` to a unique path, because cargo cannot replace a running executable on Windows.
fn copy_binary(binary: &Path) -> Result<PathBuf> {
    let directory = binary.with_file_name("mcpgen-serve");
    // A running copy cannot be deleted on Windows, so deletion errors are ignored.
    for stale_copy in fs::read_dir(&directory).into_iter().flatten().flatten() {
        let _ = fs::remove_file(stale_copy.path());
    }
    let create_copy = || -> io::Result<PathBuf> {
        fs::create_dir_all(&directory)?;
        let suffix = format!("-{}", binary.file_name().unwrap_or_default().display());
        let path = tempfile::Builder::new()
            .prefix("")
            .suffix(&suffix)
            .tempfile_in(&directory)?
            .into_temp_path()
            .keep()?;
        fs::copy(binary, &path).map(|_| path)
    };
    create_copy()
        .with_context(|| format!("cannot copy {} to {}", binary.display(), directory.display()))
}

/// Uses `exec` where available, so that the server receives signals and pipes directly.
fn exec_server(mut command: Command) -> Result<ExitCode> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
    #[cfg(not(unix))]
    Ok(super::to_exit_code(command.status()?.success()))
}
