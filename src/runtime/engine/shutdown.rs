//! Waits for the signals that stop a server.

/// Resolves on SIGINT, SIGTERM or SIGHUP. The signal handlers are registered when this function is
/// called, not on the first poll.
pub fn wait_for_shutdown_signal() -> impl Future<Output = ()> + Send {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
    };
    #[cfg(unix)]
    let hangup_future = wait_for_hangup();
    #[cfg(windows)]
    let hangup_future = std::future::pending();
    #[cfg(windows)]
    let signals = (tokio::signal::windows::ctrl_c(), tokio::signal::windows::ctrl_close());
    async {
        let (Ok(mut interrupt_signal), Ok(mut terminate_signal)) = signals else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt_signal.recv() => {}
            _ = terminate_signal.recv() => {}
            () = hangup_future => {}
        }
    }
}

/// Resolves on SIGHUP. Never resolves if SIGHUP is ignored, as under `nohup`, because a handler
/// would override that disposition.
#[cfg(unix)]
fn wait_for_hangup() -> impl Future<Output = ()> + Send {
    use tokio::signal::unix::{SignalKind, signal};
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored_mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored_mask = ignored_mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    let is_ignored = ignored_mask.is_some_and(|mask| mask & 1 == 1);
    let listener = (!is_ignored).then(|| signal(SignalKind::hangup()));
    async {
        let Some(Ok(mut listener)) = listener else { return std::future::pending().await };
        listener.recv().await;
    }
}
