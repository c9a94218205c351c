//! Limits the cost of expanding references in an API description.

use std::cell::Cell;

/// The base budget in bytes read or written. [`EXPANSION_FACTOR`] times the document size is added
/// to it.
const BASE_BUDGET_BYTES: usize = 128_000_000;
const EXPANSION_FACTOR: usize = 8;
/// The maximum budget, so that padding a document cannot increase the budget indefinitely.
const MAX_BUDGET_BYTES: usize = 600_000_000;

/// The remaining budget for importing one document, in bytes read or written.
///
/// Reference expansion can have exponential cost. Once the budget is exhausted, every list and map
/// is treated as empty, so the current traversal ends immediately and the import fails.
pub struct ExpansionBudget {
    total_bytes: Cell<usize>,
    remaining_bytes: Cell<usize>,
}

impl ExpansionBudget {
    pub fn new(file_size: usize) -> Self {
        let budget = Self {
            total_bytes: BASE_BUDGET_BYTES.into(),
            remaining_bytes: BASE_BUDGET_BYTES.into(),
        };
        budget.add_file(file_size);
        budget
    }

    pub fn add_file(&self, bytes: usize) {
        let increment = (EXPANSION_FACTOR * bytes).min(MAX_BUDGET_BYTES - self.total_bytes.get());
        self.total_bytes.update(|total_bytes| total_bytes + increment);
        self.refund_budget(increment);
    }

    pub fn total_bytes(&self) -> usize {
        self.total_bytes.get()
    }

    /// Adds `bytes` back to the budget, unless the budget is exhausted.
    pub fn refund_budget(&self, bytes: usize) {
        self.remaining_bytes.update(
            |remaining_bytes| if remaining_bytes == 0 { 0 } else { remaining_bytes + bytes },
        );
    }

    /// Subtracts `bytes` from the budget. Returns false if the budget is exhausted.
    #[inline]
    pub fn consume_budget(&self, bytes: usize) -> bool {
        self.remaining_bytes.update(|remaining_bytes| remaining_bytes.saturating_sub(bytes));
        self.remaining_bytes.get() > 0
    }
}
