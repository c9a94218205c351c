//! Records the writes and notices of one `steps` execution, which are attached to its result or
//! error.

use std::sync::Mutex;

use crate::runtime::{ActionOutput, CallContext, CallError, CallErrorKind, lock_mutex};

/// The maximum number of notices, and of elements listed for one step's writes.
const MAX_LISTED_ENTRIES: usize = 20;

#[derive(Default)]
pub struct ExecutionLog(Mutex<LogState>);

#[derive(Default)]
struct LogState {
    /// Each step that performed a write, with one entry per execution: the `each` element, if any.
    writes: Vec<(String, Vec<Option<String>>)>,
    notices: Vec<String>,
    /// The steps whose result is null because they were skipped or failed with `on_error`.
    skipped_steps: Vec<String>,
    byte_count: usize,
    iteration_count: u32,
}

impl ExecutionLog {
    pub fn record_write(&self, step: &str, element: Option<String>) {
        let writes = &mut lock_mutex(&self.0).writes;
        match writes.last_mut().filter(|(last_step, _)| last_step == step) {
            Some((_, runs)) => runs.push(element),
            None => writes.push((step.to_owned(), vec![element])),
        }
    }

    pub fn add_notice(&self, notice: String) {
        let notices = &mut lock_mutex(&self.0).notices;
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    pub fn record_skipped_step(&self, name: &str) {
        lock_mutex(&self.0).skipped_steps.push(name.to_owned());
    }

    pub fn is_skipped(&self, name: &str) -> bool {
        lock_mutex(&self.0).skipped_steps.iter().any(|skipped_name| skipped_name == name)
    }

    /// Increments the iteration count, which all steps share because the call's progress must
    /// increase monotonically.
    pub fn increment_iteration_count(&self) -> u32 {
        let mut log_state = lock_mutex(&self.0);
        log_state.iteration_count += 1;
        log_state.iteration_count
    }

    /// Adds `byte_count` to the total size of the buffered pages and elements, which `read_bytes`
    /// limits.
    pub fn reserve_bytes(&self, byte_count: usize, call: &CallContext) -> Result<(), CallError> {
        let max_bytes = call.limits.max_read_bytes();
        let mut log_state = lock_mutex(&self.0);
        log_state.byte_count += byte_count;
        if log_state.byte_count <= max_bytes {
            return Ok(());
        }
        Err(CallError::upstream(format!(
            "The combined size of the responses exceeds the `read_bytes` limit of {max_bytes} bytes. Request less data."
        )))
    }

    pub fn annotate_result(
        self,
        result: Result<ActionOutput, CallError>,
    ) -> Result<ActionOutput, CallError> {
        let LogState { writes, mut notices, .. } = std::mem::take(&mut *lock_mutex(&self.0));
        let omitted_count = notices.len().saturating_sub(MAX_LISTED_ENTRIES);
        notices.truncate(MAX_LISTED_ENTRIES);
        notices.extend(
            (omitted_count > 0).then(|| format!("[{omitted_count} more notices are omitted.]")),
        );
        let mut error = match result {
            Ok(output) => return Ok(ActionOutput { notices, ..output }),
            Err(error) if writes.is_empty() => return Err(error.with_notices(&notices)),
            Err(error) => error,
        };
        if matches!(error.kind, CallErrorKind::InputRequired(_)) {
            // The client would retry the call with its input, which would rerun every step.
            error = CallError::refused(
                "A later step requested client input, which is not allowed after a write.",
            );
        }
        if !error.is_final() {
            let completed_writes: Vec<_> =
                writes.iter().map(|(step, runs)| describe_writes(step, runs)).collect();
            // The list of writes comes first, so that truncation preserves it. The status is
            // cleared so that `errors` cannot replace the message.
            error.message = format!(
                "Already done, and not undone: {}. Do not repeat these writes.\n{}",
                completed_writes.join("; "),
                error.message
            );
            error.status = None;
        }
        Err(error.with_notices(&notices))
    }
}

fn describe_writes(step: &str, runs: &[Option<String>]) -> String {
    let elements: Vec<&str> = runs.iter().flatten().map(String::as_str).collect();
    match (runs.len(), &elements[..]) {
        (1, []) => step.to_owned(),
        (run_count, []) => format!("{step}, {run_count} times"),
        (run_count, [first_element, .., last_element]) if run_count > MAX_LISTED_ENTRIES => {
            format!("{step} for {run_count} elements, from {first_element} to {last_element}")
        }
        _ => format!("{step} for {}", elements.join(", ")),
    }
}
