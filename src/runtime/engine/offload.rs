//! Moves a call's CPU-bound work off the event loop, so that other requests are not delayed by it.
//!
//! The unit of offloading is one poll of the call's future. A call therefore holds no thread while
//! it waits, and a small call never incurs a thread switch.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use tokio::sync::Semaphore;

use crate::runtime::BoxFuture;

/// The minimum data size to offload. Processing this many bytes takes about a millisecond.
pub const MIN_OFFLOADED_BYTES: usize = 256 << 10;
/// The minimum data size to offload for a template with a loop, which has a much higher per-byte
/// cost.
const MIN_OFFLOADED_LOOP_BYTES: usize = 16 << 10;

/// Limits concurrent offloaded polls, which bounds their memory and reserves blocking threads for
/// DNS and file I/O.
static THREAD_PERMITS: Semaphore = Semaphore::const_new(8);

#[derive(Clone, Copy, PartialEq, Eq)]
enum PollState {
    /// The call runs outside [`run_offloadable`], as in `mcpgen call`.
    Unmanaged,
    OnEventLoop,
    OffloadRequested,
    OnBlockingThread,
}

thread_local! {
    static POLL_STATE: Cell<PollState> = const { Cell::new(PollState::Unmanaged) };
}

/// Runs `future`, in which [`leave_event_loop`] takes effect.
pub async fn run_offloadable<T: Send + 'static>(mut future: BoxFuture<'static, T>) -> T {
    loop {
        let output =
            poll_fn(|context| match poll_in_state(&mut future, context, PollState::OnEventLoop) {
                (Poll::Pending, PollState::OffloadRequested) => Poll::Ready(None),
                (poll_result, _) => poll_result.map(Some),
            });
        if let Some(output) = output.await {
            return output;
        }
        let permit = THREAD_PERMITS.acquire().await;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            // The next poll on the event loop registers the real waker.
            let context = &mut Context::from_waker(Waker::noop());
            (poll_in_state(&mut future, context, PollState::OnBlockingThread).0, future)
        });
        future = match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok((Poll::Ready(output), _)) => return output,
            Ok((Poll::Pending, future)) => future,
            Err(Ok(panic_payload)) => std::panic::resume_unwind(panic_payload),
            // The runtime is shutting down, so the future stays pending.
            Err(Err(_)) => std::future::pending().await,
        };
    }
}

/// Polls `future` with the offload state set to `state`. Returns the poll result and the resulting
/// state.
fn poll_in_state<T>(
    future: &mut BoxFuture<'static, T>,
    context: &mut Context<'_>,
    state: PollState,
) -> (Poll<T>, PollState) {
    struct ResetGuard;
    impl Drop for ResetGuard {
        fn drop(&mut self) {
            POLL_STATE.set(PollState::Unmanaged);
        }
    }
    let _guard = ResetGuard;
    POLL_STATE.set(state);
    (future.as_mut().poll(context), POLL_STATE.get())
}

/// Offloads the call if `byte_count` is at least `MIN_OFFLOADED_BYTES`. Call before work whose cost
/// is proportional to `byte_count`.
pub async fn offload_if_large(byte_count: usize) {
    if byte_count >= MIN_OFFLOADED_BYTES {
        leave_event_loop().await;
    }
}

/// Continues on a blocking thread, until the call next waits.
pub async fn leave_event_loop() {
    let mut has_requested_offload = false;
    yield_while(|state| {
        // Offloading is requested only once. A stream of futures may skip this future in the
        // offloaded poll, and a second request could then livelock with a future that waits for the
        // event loop.
        let is_first_poll = !std::mem::replace(&mut has_requested_offload, true);
        if is_first_poll && state == PollState::OnEventLoop {
            POLL_STATE.set(PollState::OffloadRequested);
        }
        POLL_STATE.get() == PollState::OffloadRequested
    })
    .await;
}

/// Continues on the event loop. rmcp routes a message to the client by the task that sends it.
pub async fn return_to_event_loop() {
    yield_while(|state| state == PollState::OnBlockingThread).await;
}

fn yield_while(mut should_yield: impl FnMut(PollState) -> bool) -> impl Future<Output = ()> {
    poll_fn(move |context| {
        if !should_yield(POLL_STATE.get()) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Returns the data size in bytes at which rendering the template `source` may be slow.
pub fn estimate_offload_threshold(source: &str) -> usize {
    match source.matches("endfor").count() {
        _ if source.contains("endmacro") => 0,
        // minijinja limits the length of a range, so only a loop over a range can be slow.
        0 => MIN_OFFLOADED_BYTES,
        1 if !source.contains("range(") => MIN_OFFLOADED_LOOP_BYTES,
        _ => 0,
    }
}
