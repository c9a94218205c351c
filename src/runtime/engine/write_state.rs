//! Records whether a call has written, so that every error reports possible side effects.
//!
//! The state is stored in the call, not in an error. It is therefore preserved across an `errors`
//! message, `on_error`, a handler that catches the error, a timeout and a cancellation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::runtime::CallContext;

const UNKNOWN_WRITE_NOTICE: &str = "The outcome of a write is unknown: the change may have \
    happened. Check before repeating the call.";
const ACCEPTED_WRITE_NOTICE: &str = "A write was accepted before this failure, so the change may \
    have happened. Check before repeating the call.";

#[derive(Default)]
struct WriteState {
    has_accepted_write: AtomicBool,
    has_unknown_status: AtomicBool,
    pending_count: AtomicUsize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteStatus {
    /// The write was never sent, or the upstream rejected it.
    NotApplied,
    Accepted,
    Unknown,
}

/// A write in progress. Dropping it without [`Self::finish_write`] records
/// [`WriteStatus::Unknown`].
#[must_use]
pub struct PendingWrite<'a> {
    call: &'a CallContext,
    status: WriteStatus,
}

impl PendingWrite<'_> {
    pub fn finish_write(mut self, write_status: WriteStatus) {
        self.status = write_status;
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        self.call.record_write(self.status);
        if !self.call.is_declared_read_only {
            self.call
                .get_or_init_state::<WriteState>()
                .pending_count
                .fetch_sub(1, Ordering::SeqCst);
        }
    }
}

impl CallContext {
    pub fn begin_write(&self) -> PendingWrite<'_> {
        if !self.is_declared_read_only {
            self.get_or_init_state::<WriteState>().pending_count.fetch_add(1, Ordering::SeqCst);
        }
        PendingWrite { call: self, status: WriteStatus::Unknown }
    }

    /// Records the writes of a cancelled call that a blocking thread has not dropped yet.
    pub(super) fn mark_pending_writes_unknown(&self) {
        if self.get_or_init_state::<WriteState>().pending_count.load(Ordering::SeqCst) > 0 {
            self.record_write(WriteStatus::Unknown);
        }
    }

    /// Records `write_status`. The pipeline calls this method for an action that succeeds or is
    /// dropped. An action that returns an error after its write may have taken effect must record
    /// [`WriteStatus::Unknown`] itself.
    pub fn record_write(&self, write_status: WriteStatus) {
        if self.is_declared_read_only || write_status == WriteStatus::NotApplied {
            return;
        }
        let state = self.get_or_init_state::<WriteState>();
        state.has_accepted_write.fetch_or(write_status == WriteStatus::Accepted, Ordering::Relaxed);
        state.has_unknown_status.fetch_or(write_status == WriteStatus::Unknown, Ordering::Relaxed);
    }

    /// Returns the notice that every error of this call must include. `None` if nothing was
    /// written.
    pub fn get_write_notice(&self) -> Option<&'static str> {
        let has_accepted_write =
            self.get_or_init_state::<WriteState>().has_accepted_write.load(Ordering::Relaxed);
        self.get_unknown_write_notice().or(has_accepted_write.then_some(ACCEPTED_WRITE_NOTICE))
    }

    /// Returns the notice that a result must include if the call recovered from a write with no
    /// known outcome.
    pub(super) fn get_unknown_write_notice(&self) -> Option<&'static str> {
        let state = self.find_state::<WriteState>()?;
        state.has_unknown_status.load(Ordering::Relaxed).then_some(UNKNOWN_WRITE_NOTICE)
    }
}
