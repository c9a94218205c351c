//! Starts a server from a manifest, for `mcpgen serve`, `mcpgen-runtime` and a compiled binary.

mod factory;
mod flags;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::{process::ExitCode, sync::Arc};

pub use factory::HandlerLookup;
pub use flags::Flags;

use crate::runtime::manifest::Manifest;
use crate::runtime::transport::stdio::serve_stdio;
use crate::runtime::{CallError, Env, ReloadableServer, ServerState, log};
use factory::ModuleFactory;

/// An error that ends the process.
pub type LaunchError = Box<dyn Error + Send + Sync>;

/// The lookup for a server that has no Rust handlers.
pub const NO_HANDLERS: HandlerLookup = |_| None;

/// The `main` function of a compiled server without handlers.
pub fn main(manifest: Manifest) -> ExitCode {
    run_with_arguments(manifest, NO_HANDLERS, std::env::args_os().collect())
}

/// Parses the command-line `arguments`, runs the server, and prints any error.
pub fn run_with_arguments(
    manifest: Manifest,
    find_handler: HandlerLookup,
    arguments: Vec<OsString>,
) -> ExitCode {
    // Clients usually pass no flags. Skipping the parser in that case avoids paging in its code.
    let flags =
        if arguments.len() > 1 { Flags::parse(&manifest, arguments) } else { Flags::default() };
    let run_server = || {
        if flags.print_manifest {
            return print_manifest(&manifest);
        }
        if flags.login {
            return log_in(manifest, find_handler, &flags);
        }
        let state = load_state(manifest, find_handler, &flags)?;
        serve_requests(Arc::new(ReloadableServer::new(state)), &flags)
    };
    run_server().map_or_else(|error| report_error(&*error), |()| ExitCode::SUCCESS)
}

/// Prints `error` on stderr, and returns the failure exit code.
pub fn report_error(error: &(dyn Error + 'static)) -> ExitCode {
    eprintln!("error: {}", format_error_chain(error));
    ExitCode::FAILURE
}

/// Joins the messages of `error` and its causes.
pub fn format_error_chain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

pub fn print_manifest(manifest: &Manifest) -> Result<(), LaunchError> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut output, manifest)?;
    writeln!(output)?;
    Ok(output.flush()?)
}

/// Combines `manifest` with its environment variables. Nothing is compiled or connected yet.
pub fn create_state(
    manifest: impl Into<Arc<Manifest>>,
    find_handler: HandlerLookup,
    env: Env,
) -> Result<ServerState, CallError> {
    ServerState::new(manifest.into(), env, Box::new(ModuleFactory { find_handler }))
}

/// Calls [`create_state`] with the environment and read-only mode that `flags` select.
pub fn load_state(
    manifest: Manifest,
    find_handler: HandlerLookup,
    flags: &Flags,
) -> Result<ServerState, LaunchError> {
    let env = Env::load(&manifest.variables, flags.env_file.as_deref())?;
    let mut state = create_state(manifest, find_handler, env)?;
    state.is_read_only = flags.read_only;
    Ok(state)
}

/// Runs the interactive login that `flags` select, and stores its tokens.
pub fn log_in(
    manifest: Manifest,
    find_handler: HandlerLookup,
    flags: &Flags,
) -> Result<(), LaunchError> {
    if manifest.list_logins().next().is_none() {
        return Err(
            "no source has a login; a login requires `oauth2` with `authorization_url` or \
             `device_url`"
                .into(),
        );
    }
    let state = Arc::new(load_state(manifest, find_handler, flags)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(factory::log_in(state, flags.source.as_deref(), flags.device))?)
}

/// Serves requests until stdin closes or the process receives a shutdown signal.
pub fn serve_requests(server: Arc<ReloadableServer>, flags: &Flags) -> Result<(), LaunchError> {
    raise_heap_trim_threshold();
    let state = server.current_state();
    let required_variables = state.manifest.variables.iter().filter(|variable| !variable.optional);
    for variable in required_variables.filter(|variable| state.env().get(&variable.name).is_none())
    {
        let message =
            format!("{} is not set; calls that require this variable will fail", variable.name);
        log::write_event("warn", &message);
    }
    if let Some(address) = &flags.http {
        let config = state.manifest.listener.as_ref().ok_or(
            "this server supports only stdio; add `http` to `serve.transports` in its spec",
        )?;
        return Ok(factory::serve_http(config, server, address)?);
    }
    drop(state);
    // A single client's calls are mostly I/O-bound, and a single-threaded runtime starts faster.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        serve_stdio(server.clone()).await;
        server.shut_down().await;
    });
    // Dropping the runtime would wait for a blocked read of stdin.
    runtime.shutdown_background();
    Ok(())
}

/// Frees a large block, since glibc sets its heap trim threshold to twice the largest freed block.
/// At the initial 128 KiB, each call with a 40 KB response would release pages and fault them in
/// again.
fn raise_heap_trim_threshold() {
    const BLOCK_BYTES: usize = 1 << 20;
    drop(std::hint::black_box(Vec::<u8>::with_capacity(BLOCK_BYTES)));
}
