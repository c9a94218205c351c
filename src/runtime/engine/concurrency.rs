//! Limits the number of concurrent calls and the queue length.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::runtime::{CallError, CallErrorKind};

const MAX_QUEUE_LENGTH: usize = 1024;

pub struct ConcurrencyLimiter {
    semaphore: Semaphore,
    queue_length: AtomicUsize,
}

impl ConcurrencyLimiter {
    pub fn new(concurrency: usize) -> Self {
        Self { semaphore: Semaphore::new(concurrency), queue_length: AtomicUsize::new(0) }
    }

    pub async fn acquire_permit(&self) -> Result<SemaphorePermit<'_>, CallError> {
        if let Ok(permit) = self.semaphore.try_acquire() {
            return Ok(permit);
        }
        let create_busy_error = || {
            CallError::new(
                CallErrorKind::Busy,
                format!(
                    "The call queue is at its limit of {MAX_QUEUE_LENGTH} calls. Nothing was done; try again shortly."
                ),
            )
        };
        let _guard = WaiterGuard(&self.queue_length);
        if self.queue_length.fetch_add(1, Ordering::Relaxed) >= MAX_QUEUE_LENGTH {
            return Err(create_busy_error());
        }
        self.semaphore.acquire().await.map_err(|_| create_busy_error())
    }
}

/// Decrements the queue length even when the waiting call is dropped.
struct WaiterGuard<'a>(&'a AtomicUsize);

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
