//! A child process and its descendants, killed together unless they are released.

use std::{io, process::ExitStatus};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

pub struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    is_released: bool,
    watchdog: Option<Child>,
}

impl ProcessTree {
    pub fn spawn(command: impl Into<CommandWrap>) -> io::Result<Self> {
        let mut command = command.into();
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        Ok(Self { child: command.spawn()?, is_released: false, watchdog: None })
    }

    /// Like [`Self::spawn`], but the process group or job is also killed if this process is killed.
    pub fn spawn_supervised(command: Command) -> io::Result<Self> {
        // Windows kills the job when its last handle closes, even if this process crashes.
        #[cfg(windows)]
        let command = {
            let mut command = CommandWrap::from(command);
            command.wrap(process_wrap::tokio::KillOnDrop);
            command
        };
        let mut process_tree = Self::spawn(command)?;
        process_tree.watchdog = process_tree.child.id().and_then(spawn_watchdog);
        Ok(process_tree)
    }

    pub fn take_stdin(&mut self) -> io::Result<ChildStdin> {
        self.child.stdin().take().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    pub fn take_pipes(&mut self) -> io::Result<(ChildStdout, ChildStderr)> {
        let stdout = self.child.stdout().take();
        stdout.zip(self.child.stderr().take()).ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    /// Waits for the child process, but not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Releases the process tree, so that a finished program's background processes, such as a
    /// browser, are not killed.
    pub fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if self.is_released {
            return;
        }
        #[cfg(target_os = "linux")]
        self.child.id().into_iter().for_each(kill_descendants);
        // `start_kill` fails only if every process has already exited.
        let _ = self.child.start_kill();
    }
}

/// Starts a member of the process group that kills the group when its stdin closes, which the
/// kernel does whenever this process terminates. Returns `None` on a system without `/bin/sh`.
#[cfg(unix)]
fn spawn_watchdog(group_id: u32) -> Option<Child> {
    use std::process::Stdio;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", "read -r line; kill -s KILL 0"]).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(group_id.cast_signed()).spawn().ok()
}

#[cfg(windows)]
fn spawn_watchdog(_: u32) -> Option<Child> {
    None
}

/// Kills the descendants of `root_pid`, including those that leave the process group, as `timeout`
/// and `setsid` do.
#[cfg(target_os = "linux")]
fn kill_descendants(root_pid: u32) {
    use rustix::process::{Pid, Signal, kill_process};

    let send_signal =
        |id: u32, signal| Pid::from_raw(id.cast_signed()).map(|id| kill_process(id, signal));
    let (mut stopped_ids, mut pending_ids) = (Vec::new(), vec![root_pid]);
    while let Some(id) = pending_ids.pop() {
        // A stopped process can neither start more children nor reap a child, whose process id
        // could be reused.
        send_signal(id, Signal::STOP);
        stopped_ids.push(id);
        for thread in std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten()
        {
            let children = std::fs::read_to_string(thread.path().join("children"));
            let children = children.unwrap_or_default();
            pending_ids.extend(children.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
        }
    }
    for id in stopped_ids.into_iter().rev() {
        send_signal(id, Signal::KILL);
    }
}
