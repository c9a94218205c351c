//! Helper functions for the standard library's locks and cells.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Locks `mutex`, ignoring poisoning: no critical section leaves its data inconsistent.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the cell's value, calling `initialize` if it is empty. An error is not cached, so the
/// next call retries.
pub fn get_or_try_init<T, E>(
    cell: &OnceLock<T>,
    initialize: impl FnOnce() -> Result<T, E>,
) -> Result<&T, E> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = initialize()?;
    Ok(cell.get_or_init(|| value))
}
