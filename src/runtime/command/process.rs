//! Runs one program to completion, with closed stdin and bounded output.

use std::{io, process::Stdio, time::Duration};

use tokio::io::{AsyncRead, AsyncReadExt};

use super::program::{create_command, describe_spawn_error};
use super::tree::ProcessTree;
use crate::runtime::CallError;

const MAX_STDERR_BYTES: usize = 64 * 1024;
/// The timeout for reading the pipes after the program exits. A background child process
/// could keep the pipes open indefinitely.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct ProcessOutput {
    /// The exit code, or `None` if a signal terminated the program.
    pub exit_code: Option<i32>,
    pub stdout: Vec<u8>,
    /// The last bytes of stderr, not yet redacted.
    pub stderr: Vec<u8>,
}

/// Runs a program. Dropping the future kills the program and its descendants, which is how a
/// timeout is enforced.
pub async fn run_process(
    argv: &[String],
    env: &[(String, String)],
    max_bytes: usize,
) -> Result<ProcessOutput, CallError> {
    let mut command = create_command(argv, env)?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let program = &argv[0];

    let mut process_tree =
        ProcessTree::spawn(command).map_err(|error| describe_spawn_error(program, &error))?;
    let describe_io_error = |error: io::Error| {
        CallError::upstream(format!("I/O error while running `{program}`: {error}."))
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let (stdout_pipe, stderr_pipe) = process_tree.take_pipes().map_err(describe_io_error)?;
        let stdout_future = async {
            stdout_pipe
                .take(max_bytes as u64 + 1)
                .read_to_end(&mut stdout)
                .await
                .map_err(describe_io_error)?;
            if stdout.len() <= max_bytes {
                return Ok(());
            }
            Err(CallError::upstream(format!(
                "`{program}` exceeded the output limit of {max_bytes} bytes, and was killed. \
                 Request less output."
            )))
        };
        let stderr_future =
            async { read_last_bytes(stderr_pipe, &mut stderr).await.map_err(describe_io_error) };
        let mut read_future =
            std::pin::pin!(async { tokio::try_join!(stdout_future, stderr_future) });
        tokio::select! {
            read_result = &mut read_future => {
                read_result?;
                process_tree.wait().await
            }
            status = process_tree.wait() => {
                tokio::time::timeout(PIPE_DRAIN_TIMEOUT, read_future).await.ok().transpose()?;
                status
            }
        }
    };
    let exit_code = status.map_err(describe_io_error)?.code();
    process_tree.release();
    Ok(ProcessOutput { exit_code, stdout, stderr })
}

/// Reads `pipe` to EOF. `buffer` retains at least the last `MAX_STDERR_BYTES` bytes, and at most
/// twice that.
pub async fn read_last_bytes(
    mut pipe: impl AsyncRead + Unpin,
    buffer: &mut Vec<u8>,
) -> io::Result<()> {
    while pipe.read_buf(buffer).await? > 0 {
        if buffer.len() > 2 * MAX_STDERR_BYTES {
            buffer.drain(..buffer.len() - MAX_STDERR_BYTES);
        }
    }
    Ok(())
}
