//! One connection, which runs one statement at a time. All functions in this module perform
//! blocking I/O.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, Statement, limits::Limit};

use super::{authorize, job::QueryJob, math};
use crate::runtime::sql::query::{CellWriter, ResultColumn, RowBuffer, build_read_only_error};
use crate::runtime::{ActionOutput, CallError, CallErrorKind, Limits, lock_mutex};

/// The number of VM instructions between checks of the stop condition.
const PROGRESS_CHECK_INTERVAL: i32 = 250;
/// The heap limit for all connections in this process. Large sorts use temporary files.
const MAX_HEAP_BYTES: i64 = 512_000_000;
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Session {
    connection: Connection,
    stop_condition: Arc<Mutex<StopCondition>>,
}

/// Determines when the running job is interrupted.
#[derive(Default)]
struct StopCondition {
    is_cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

impl StopCondition {
    fn is_met(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }
}

impl Session {
    pub fn open(path: &Path, is_write: bool) -> Result<Self, CallError> {
        let stop_condition = Arc::<Mutex<StopCondition>>::default();
        let shared_condition = stop_condition.clone();
        let should_stop = move || lock_mutex(&shared_condition).is_met();
        let open_connection = || {
            let access_flags = if is_write {
                OpenFlags::SQLITE_OPEN_READ_WRITE
            } else {
                OpenFlags::SQLITE_OPEN_READ_ONLY
            };
            let mut connection =
                Connection::open_with_flags(path, access_flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            connection
                .pragma_update_and_check(None, "hard_heap_limit", MAX_HEAP_BYTES, |_| Ok(()))?;
            math::register_functions(&connection)?;
            if is_write {
                connection.authorizer(Some(authorize::authorize_write))?;
                // A write that was waiting for a lock when its call ended must not commit later.
                connection.commit_hook(Some(should_stop.clone()))?;
            } else {
                connection.authorizer(Some(authorize::authorize_read))?;
            }
            connection.progress_handler(PROGRESS_CHECK_INTERVAL, Some(should_stop))?;
            connection.set_prepared_statement_cache_capacity(64);
            Ok(connection)
        };
        let connection = open_connection().map_err(|error: Error| {
            CallError::setup(format!("Cannot open the database at {}: {error}.", path.display()))
        })?;
        Ok(Self { connection, stop_condition })
    }

    /// Lists the result columns. SQLite does not enforce declared column types, so no column has a
    /// `json_type`.
    pub fn list_columns(&self, job: &QueryJob) -> Result<Vec<ResultColumn>, CallError> {
        self.check_quoted_names(job)?;
        let statement = self.connection.prepare(&job.sql);
        let statement = statement.map_err(|error| convert_error(&error, job.is_write))?;
        let to_column = |name: &str| ResultColumn { name: name.to_owned(), json_type: None };
        Ok(statement.column_names().map(to_column).collect())
    }

    fn check_quoted_names(&self, job: &QueryJob) -> Result<(), CallError> {
        let Some(sql) = &job.strictly_quoted_sql else { return Ok(()) };
        let Err(strict_error) = self.connection.prepare_cached(sql) else { return Ok(()) };
        self.connection
            .prepare_cached(&job.sql)
            .map_err(|error| convert_error(&error, job.is_write))?;
        let mut error = convert_error(&strict_error, job.is_write);
        error.message += ". Double quotes enclose an identifier; write a string in single quotes.";
        Err(error)
    }

    /// Runs `job`. If `deadline` is set, the job does not wait for locks and fails at `deadline`.
    pub fn run_job(
        &self,
        job: &QueryJob,
        deadline: Option<Instant>,
    ) -> Result<ActionOutput, CallError> {
        *lock_mutex(&self.stop_condition) =
            StopCondition { is_cancelled: job.is_cancelled.clone(), deadline };
        let to_call_error = |error| convert_error(&error, job.is_write);
        let busy_timeout = if deadline.is_some() { Duration::ZERO } else { BUSY_TIMEOUT };
        self.connection.busy_timeout(busy_timeout).map_err(to_call_error)?;
        // Limits the length of computed values. The lower bound allows a large schema to load.
        let max_length = job.limits.max_read_bytes().max(Limits::new().max_read_bytes());
        let max_length = i32::try_from(max_length).unwrap_or(i32::MAX);
        self.connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, max_length).map_err(to_call_error)?;
        self.check_quoted_names(job)?;
        let mut statement = self.connection.prepare_cached(&job.sql).map_err(to_call_error)?;
        if !job.is_write && !statement.readonly() && !is_journal_mode_query(&job.sql) {
            return Err(build_read_only_error("the statement would modify the database"));
        }
        // `OR FAIL` and `RAISE(FAIL)` preserve earlier row changes unless the transaction is rolled
        // back. Closing the write connection rolls back the transaction.
        if job.needs_transaction {
            self.connection.execute_batch("BEGIN IMMEDIATE").map_err(to_call_error)?;
        }
        let (rows, row_count) = fetch_rows(&mut statement, job).map_err(to_call_error)?;
        let affected_row_count =
            if statement.readonly() { row_count } else { self.connection.changes() };
        let output = rows.into_output(job.is_write.then_some(affected_row_count))?;
        if job.needs_transaction {
            self.connection.execute_batch("COMMIT").map_err(to_call_error)?;
        }
        Ok(output)
    }
}

/// SQLite classifies `PRAGMA journal_mode` as a write even without an argument.
fn is_journal_mode_query(text: &str) -> bool {
    let words = text.trim_end().trim_end_matches(';').split_whitespace();
    words.map(str::to_ascii_lowercase).eq(["pragma", "journal_mode"])
}

/// Returns the rows within the limits, and the number of rows read. A write always runs to
/// completion.
fn fetch_rows(statement: &mut Statement<'_>, job: &QueryJob) -> Result<(RowBuffer, u64), Error> {
    for (index, (name, value)) in job.values.iter().enumerate() {
        match name {
            Some(name) => statement.raw_bind_parameter(name.as_str(), value)?,
            None => statement.raw_bind_parameter(index + 1, value)?,
        }
    }
    let (mut rows, mut json_column_flags, mut row_count) =
        (RowBuffer::new(job.limits), Vec::new(), 0);
    let mut cursor = statement.raw_query();
    while (job.is_write || !rows.is_full())
        && let Some(row) = cursor.next()?
    {
        // The first `sqlite3_step` recompiles a statement whose schema has changed, so the columns
        // are read afterwards.
        if row_count == 0 {
            json_column_flags = describe_columns(row.as_ref(), &mut rows);
        }
        row_count += 1;
        rows.push_row(|column, cell| {
            write_value(row.get_ref_unwrap(column), json_column_flags[column], cell);
        });
    }
    drop(cursor);
    if row_count == 0 {
        describe_columns(statement, &mut rows);
    }
    Ok((rows, row_count))
}

/// Sets the column names, and returns whether each column is declared as JSON.
fn describe_columns(statement: &Statement<'_>, rows: &mut RowBuffer) -> Vec<bool> {
    rows.set_columns(&statement.column_names().collect::<Vec<_>>());
    let is_json = |declared_type: &str| {
        ["json", "jsonb"].iter().any(|candidate| candidate.eq_ignore_ascii_case(declared_type))
    };
    statement.columns().map(|column| column.decl_type().is_some_and(is_json)).collect()
}

fn write_value(value: ValueRef<'_>, is_json: bool, mut cell: CellWriter<'_>) {
    match value {
        ValueRef::Null => cell.write_raw(b"null"),
        ValueRef::Integer(integer) => cell.write_value(&integer),
        ValueRef::Real(f64::INFINITY) => cell.write_value("Infinity"),
        ValueRef::Real(f64::NEG_INFINITY) => cell.write_value("-Infinity"),
        ValueRef::Real(real) => cell.write_value(&real),
        ValueRef::Text(text) if is_json => cell.write_json(text),
        ValueRef::Text(text) => cell.write_utf8(text),
        ValueRef::Blob(bytes) => cell.write_bytes(bytes),
    }
}

fn convert_error(error: &Error, is_write: bool) -> CallError {
    let (code, reason) = match error {
        Error::SqlInputError { error, msg, .. } => (Some(error.code), msg.clone()),
        _ => (error.sqlite_error_code(), error.to_string()),
    };
    match code {
        Some(ErrorCode::AuthorizationForStatementDenied) if is_write => CallError::refused(
            "Nothing was changed. A statement may not access other files, or change SQLite's settings.",
        ),
        Some(ErrorCode::AuthorizationForStatementDenied) => build_read_only_error(
            "a statement may not write, access other files, or change settings",
        ),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => CallError::new(
            CallErrorKind::Busy,
            "The database is locked by another connection. Nothing was changed; try again shortly.",
        ),
        Some(ErrorCode::NotADatabase) => CallError::setup(
            "The file is not a SQLite database, or is encrypted. Ask the user to check its path.",
        ),
        _ => CallError::upstream(format!("SQLite rejected the statement: {reason}")),
    }
}
