//! The child process of an MCP server, which must not outlive the parent process.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::runtime::command::program::{create_command, describe_spawn_error};
use crate::runtime::command::{
    Invocation, ProcessTree, decode_text, format_excerpt, read_last_bytes,
};
use crate::runtime::mcp::client::ServerProcess;
use crate::runtime::{BoxFuture, CallContext, CallError};

/// The timeout for the process to exit after its stdin or stdout closes.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct ChildServer {
    program: String,
    state: Mutex<ProcessState>,
}

struct ProcessState {
    /// The process tree and its stderr reader, or `None` after the process is stopped.
    running_process: Option<(ProcessTree, JoinHandle<Vec<u8>>)>,
    /// The exit status, or `None` if the process was killed.
    exit_status: Option<ExitStatus>,
    stderr_tail: Vec<u8>,
}

impl ChildServer {
    pub fn spawn(invocation: &Invocation) -> Result<(Self, ChildStdin, ChildStdout), CallError> {
        let mut command = create_command(&invocation.argv, &invocation.env)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = invocation.argv[0].clone();
        let describe_error = |error| describe_spawn_error(&program, &error);
        let mut process_tree = ProcessTree::spawn_supervised(command).map_err(describe_error)?;
        let stdin = process_tree.take_stdin().map_err(describe_error)?;
        let (stdout, stderr) = process_tree.take_pipes().map_err(describe_error)?;
        let stderr_reader = tokio::spawn(async {
            let mut stderr_tail = Vec::new();
            // A read error is ignored, and the bytes already read are used as the diagnostic.
            let _ = read_last_bytes(stderr, &mut stderr_tail).await;
            stderr_tail
        });
        let running_process = Some((process_tree, stderr_reader));
        let state = Mutex::new(ProcessState {
            running_process,
            exit_status: None,
            stderr_tail: Vec::new(),
        });
        Ok((Self { program, state }, stdin, stdout))
    }
}

impl ServerProcess for ChildServer {
    fn stop_process(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let mut state = self.state.lock().await;
            let Some((mut process_tree, stderr_reader)) = state.running_process.take() else {
                return;
            };
            state.exit_status =
                timeout(EXIT_TIMEOUT, process_tree.wait()).await.ok().and_then(Result::ok);
            drop(process_tree);
            if let Ok(Ok(tail)) = timeout(EXIT_TIMEOUT, stderr_reader).await {
                state.stderr_tail = tail;
            }
        })
    }

    fn describe_exit<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, String> {
        Box::pin(async {
            self.stop_process().await;
            let (program, state) = (&self.program, self.state.lock().await);
            let summary = match state.exit_status {
                Some(status) => format!("`{program}` exited with {status}."),
                None => format!("`{program}` was still running, and was killed."),
            };
            let (stderr, _) = decode_text(&state.stderr_tail, "stderr");
            let excerpt = format_excerpt("stderr", &stderr, call);
            let excerpt = excerpt.map_or_default(|excerpt| format!("\n{excerpt}"));
            format!("{summary} The next call restarts the process.{excerpt}")
        })
    }
}
