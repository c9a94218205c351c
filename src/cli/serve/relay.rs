//! `serve --watch` with Rust handlers: relays the client's session to the latest successful build.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitCode, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use serde_json::json;

use super::{build_command, watch::Watcher};
use crate::cli::runner::build_server;
use crate::runtime::launch::Flags;
use crate::runtime::{Json, wait_for_shutdown_signal};

/// The id of the `initialize` request replayed to a new build. Its response is not forwarded.
const REPLAY_ID: &str = "mcpgen-reload";

enum Event {
    Line(String),
    Built(PathBuf),
    EndOfInput,
    Signal,
}

pub fn serve_with_reload(binary: PathBuf, flags: Flags, watcher: Watcher) -> Result<ExitCode> {
    let (event_sender, receiver) = channel();
    spawn_event_sources(&event_sender, watcher, flags.http.is_none())?;
    let mut current_process = ServerProcess::start(&binary, &flags)?;
    let mut handshake_messages = Vec::new();
    for event in receiver {
        match event {
            Event::Line(line) => {
                let mut message: Json = serde_json::from_slice(
                    &crate::runtime::replace_lone_surrogates(line.as_bytes()),
                )
                .unwrap_or_default();
                if message["method"] == "initialize" {
                    message["id"] = REPLAY_ID.into();
                    handshake_messages = vec![
                        message,
                        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
                    ];
                }
                current_process.send_message(&line);
            }
            Event::Built(binary) if flags.http.is_some() => {
                let _old_exit_code = current_process.stop()?;
                current_process = ServerProcess::start(&binary, &flags)?;
            }
            Event::Built(binary) => {
                let mut next_process = ServerProcess::start(&binary, &flags)?;
                handshake_messages.iter().for_each(|message| next_process.send_message(message));
                // The old process completes its pending calls and then exits.
                let old_process = std::mem::replace(&mut current_process, next_process);
                thread::spawn(move || old_process.wait_for_exit());
                for list_name in ["tools", "prompts", "resources"]
                    .iter()
                    .filter(|_| !handshake_messages.is_empty())
                {
                    writeln!(
                        io::stdout().lock(),
                        "{}",
                        json!({"jsonrpc": "2.0", "method": format!("notifications/{list_name}/list_changed")})
                    )?;
                }
            }
            Event::EndOfInput => return current_process.wait_for_exit(),
            Event::Signal => break,
        }
    }
    current_process.stop()
}

fn spawn_event_sources(
    event_sender: &Sender<Event>,
    watcher: Watcher,
    reads_stdin: bool,
) -> Result<()> {
    let [build_sender, line_sender, signal_sender] = [(); 3].map(|()| event_sender.clone());
    thread::spawn(move || {
        watcher.watch_files(|project_paths, spec| {
            let _ = build_sender.send(Event::Built(build_server(project_paths, &spec)?));
            Ok(())
        })
    });
    if reads_stdin {
        let read_events = || {
            io::stdin().lines().map_while(Result::ok).map(Event::Line).chain([Event::EndOfInput])
        };
        thread::spawn(move || read_events().try_for_each(|event| line_sender.send(event).ok()));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    thread::spawn(move || {
        runtime.block_on(async { wait_for_shutdown_signal().await });
        let _ = signal_sender.send(Event::Signal);
    });
    Ok(())
}

/// A running server binary and the thread that forwards its stdout.
struct ServerProcess {
    child: Child,
    output: JoinHandle<Option<()>>,
}

impl ServerProcess {
    fn start(binary: &Path, flags: &Flags) -> Result<Self> {
        let mut child =
            build_command(binary, flags)?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = child
            .stdout
            .take()
            .into_iter()
            .flat_map(|output| BufReader::new(output).lines())
            .map_while(Result::ok);
        let is_replay = |line: &str| {
            line.contains(REPLAY_ID)
                && serde_json::from_str::<Json>(line)
                    .is_ok_and(|response| response["id"] == REPLAY_ID)
        };
        let output = thread::spawn(move || {
            lines
                .filter(|line| !is_replay(line))
                .try_for_each(|line| writeln!(io::stdout().lock(), "{line}").ok())
        });
        Ok(Self { child, output })
    }

    fn send_message(&mut self, message: &impl std::fmt::Display) {
        let send_result = self
            .child
            .stdin
            .as_mut()
            .map(|input| input.write_all(format!("{message}\n").as_bytes()));
        if !matches!(send_result, Some(Ok(()))) {
            eprintln!("error: the server has exited; it restarts on the next file change");
        }
    }

    /// Closes the process's stdin, and waits until it exits and its output is forwarded.
    fn wait_for_exit(mut self) -> Result<ExitCode> {
        let status = self.child.wait()?;
        let _ = self.output.join();
        Ok(crate::cli::to_exit_code(status.success()))
    }

    fn stop(mut self) -> Result<ExitCode> {
        #[cfg(unix)]
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        );
        #[cfg(not(unix))]
        let _ = self.child.kill();
        drop(self.child.stdin.take());
        self.wait_for_exit()
    }
}
