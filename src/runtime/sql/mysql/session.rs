//! One connection, which runs one call's statement at a time.
//!
//! For a read, the session is read-only and in autocommit mode, so one request is one read-only
//! transaction. The session is reset after every statement that could have changed its state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mysql_async::{Column, Conn, Error, prelude::Queryable};

use super::bind::write_string;
use super::endpoint::Endpoint;
use super::error::{self, SessionError, convert_error, convert_read_error, is_disconnection};
use super::side_effects::uses_session_state;
use super::values::ValueKind;
use crate::runtime::sql::query::{
    MAX_WARNINGS, PooledSession, Query, ResultColumn, RowBuffer, Statement,
};
use crate::runtime::{ActionOutput, CallContext, CallError, Limits, WriteStatus};

/// Added to the server's statement timeout so that the call's timeout fires first.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(1);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);
/// Statements that cannot commit implicitly or change the session's database or role.
const TRANSACTIONAL_KEYWORDS: &[&str] =
    &["INSERT", "UPDATE", "DELETE", "REPLACE", "SELECT", "WITH"];
/// Queries the server's identity and settings. Only MariaDB executes a `/*M!` comment, and only
/// MySQL executes a `/*!50708` comment.
const SERVER_INFO_QUERY: &str =
    "SELECT CONCAT(@@hostname, ':', @@port), VERSION() LIKE '%MariaDB%',
    @@max_allowed_packet, @@time_zone, @@sql_mode,
    CAST(0 /*M! + @@max_statement_time * 1000 */ /*!50708 + @@max_execution_time */ AS UNSIGNED)";

pub struct Session {
    connection: Conn,
    endpoint: Arc<Endpoint>,
    server: ServerInfo,
    max_packet_bytes: usize,
    /// The limits of the read-only configuration that is in effect, if any.
    read_limits: Option<Limits>,
    state: SessionState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SessionState {
    Idle,
    /// The server may be running a statement.
    Busy,
    Broken,
}

struct ServerInfo {
    /// Distinguishes the servers behind a load balancer, whose connection ids overlap.
    identity: String,
    is_mariadb: bool,
    max_request_bytes: usize,
    /// A new connection's `time_zone` and `sql_mode`, which `init_connect` may set and a reset
    /// discards.
    time_zone: String,
    sql_mode: String,
    /// The server's statement timeout, or 0 if none is configured.
    statement_timeout_ms: u64,
}

impl PooledSession for Session {
    type Endpoint = Arc<Endpoint>;
    /// The SQL text with its values bound as literals.
    type RenderedInput = str;
    type Failure = SessionError;

    async fn open(endpoint: &Arc<Endpoint>, limits: Limits) -> Result<Self, CallError> {
        let max_packet_bytes = limits.max_read_bytes().max(Limits::new().max_read_bytes());
        let mut connection = endpoint.connect(max_packet_bytes).await?;
        let row = connection.query_first(SERVER_INFO_QUERY).await;
        let (identity, is_mariadb, max_request_bytes, time_zone, sql_mode, statement_timeout_ms) =
            row.map_err(|error| endpoint.convert_connect_error(&error))?.ok_or_else(|| {
                CallError::upstream(format!(
                    "{endpoint} returned no row for the server settings query."
                ))
            })?;
        let server = ServerInfo {
            identity,
            is_mariadb,
            max_request_bytes: max_packet_bytes.min(max_request_bytes),
            time_zone: endpoint.settings.time_zone.clone().unwrap_or(time_zone),
            sql_mode,
            statement_timeout_ms,
        };
        let (endpoint, state) = (endpoint.clone(), SessionState::Idle);
        Ok(Self { connection, endpoint, server, max_packet_bytes, read_limits: None, state })
    }

    fn is_retryable(session_error: &SessionError) -> bool {
        matches!(session_error, SessionError::StaleConnection(_))
    }

    fn supports_limits(&self, limits: Limits) -> bool {
        limits.max_read_bytes() <= self.max_packet_bytes
    }

    fn is_reusable(&self) -> bool {
        self.state == SessionState::Idle && !self.connection.is_disconnected()
    }

    async fn run_query(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        sql: &str,
    ) -> Result<ActionOutput, SessionError> {
        if sql.len() >= self.server.max_request_bytes {
            return Err(SessionError::NonRetryable(CallError::input(format!(
                "Nothing was run: the interpolated statement has {} bytes, which exceeds `max_allowed_packet` or `read_bytes` ({} bytes).",
                sql.len(),
                self.server.max_request_bytes
            ))));
        }
        if query.is_write {
            Box::pin(self.run_write(call, query.statement, sql)).await
        } else {
            self.run_read(call.limits, query, sql).await
        }
    }
}

impl Session {
    /// Prepares `sql` without running it. Returns `None` if the statement type cannot be prepared.
    pub async fn list_columns(
        &mut self,
        sql: &str,
    ) -> Result<Option<Vec<ResultColumn>>, CallError> {
        let statement = match self.connection.prep(sql).await {
            Err(Error::Server(error)) if error.code == error::NOT_PREPARABLE_CODE => {
                return Ok(None);
            }
            result => result.map_err(|error| convert_error(&error))?,
        };
        let describe_column = |column: &Column| ResultColumn {
            name: column.name_str().into_owned(),
            json_type: ValueKind::from_column(column, self.server.is_mariadb).get_json_type(),
        };
        Ok(Some(statement.columns().iter().map(describe_column).collect()))
    }

    async fn run_read(
        &mut self,
        limits: Limits,
        query: &Query<'_>,
        sql: &str,
    ) -> Result<ActionOutput, SessionError> {
        let is_first_request = self.read_limits == Some(limits);
        if !is_first_request {
            self.configure_session(limits, false).await?;
            self.read_limits = Some(limits);
        }
        let wrapped_sql = query.is_free_form.then(|| wrap_in_prepared_statement(sql));
        let mut rows = RowBuffer::new(limits);
        let result = self.fetch_rows(wrapped_sql.as_deref().unwrap_or(sql), &mut rows, false).await;
        // A session that stopped at a row or byte limit is busy and is not reset: dropping the
        // session cancels the query.
        if self.is_reusable()
            && (query.is_free_form || result.is_err() || !self.is_stateless(query.statement).await)
        {
            self.reset_connection().await;
        }
        match result {
            Ok(_) => {}
            Err(error) if error::is_packet_too_large(&error) => rows.mark_byte_limit_reached(),
            Err(error) if is_first_request && is_disconnection(&error) => {
                return Err(SessionError::StaleConnection(error));
            }
            Err(error) => return Err(convert_read_error(&error).into()),
        }
        Ok(rows.into_output(None)?)
    }

    async fn run_write(
        &mut self,
        call: &CallContext,
        statement: &Statement,
        sql: &str,
    ) -> Result<ActionOutput, SessionError> {
        // Sent as a separate request, so that a stale connection is detected before the write is
        // sent.
        self.configure_session(call.limits, true).await?;
        let is_transactional = TRANSACTIONAL_KEYWORDS.contains(&&*statement.keyword);
        let mut rows = RowBuffer::new(call.limits);
        let (result, is_write_status_known) = match self.fetch_rows(sql, &mut rows, true).await {
            Ok(summary) => {
                let result = self.connection.query_drop("COMMIT").await;
                let is_committed = result.is_ok();
                (result.map(|()| summary), is_committed)
            }
            Err(error) => {
                let is_rejected = statement.keyword != "CALL"
                    && matches!(&error, Error::Server(error) if error.code == error::PARSE_ERROR_CODE);
                let is_rolled_back =
                    self.roll_back_transaction().await.is_ok_and(|is_complete| is_complete);
                (Err(error), is_rejected || (is_transactional && is_rolled_back))
            }
        };
        self.reset_connection().await;
        if !is_transactional {
            self.state = SessionState::Broken;
        }
        if !is_write_status_known {
            call.record_write(WriteStatus::Unknown);
        }
        let (affected_row_count, insert_id) = result.map_err(|error| convert_error(&error))?;
        rows.set_insert_id(insert_id);
        Ok(rows.into_output(Some(affected_row_count))?)
    }

    /// Sets the session's variables and access mode. If `is_write` is true, starts the transaction.
    async fn configure_session(
        &mut self,
        limits: Limits,
        is_write: bool,
    ) -> Result<(), SessionError> {
        let mut timeout = limits.timeout() + TIMEOUT_MARGIN;
        if self.server.statement_timeout_ms > 0 {
            timeout = timeout.min(Duration::from_millis(self.server.statement_timeout_ms));
        }
        let timeout_assignment = if self.server.is_mariadb {
            format!("max_statement_time = {}", timeout.as_secs_f64())
        } else {
            format!("max_execution_time = {}", timeout.as_millis())
        };
        let (row_limit, access_mode) = if is_write {
            (u64::MAX, "READ WRITE; START TRANSACTION")
        } else {
            // One extra row is requested to detect a truncated result.
            (limits.max_rows() as u64 + 1, "READ ONLY")
        };
        let mut sql = format!(
            "SET NAMES utf8mb4, autocommit = 1, completion_type = 0, {timeout_assignment}, sql_select_limit = {row_limit}, time_zone = "
        );
        write_string(&mut sql, &self.server.time_zone);
        sql += ", sql_mode = ";
        write_string(&mut sql, &self.server.sql_mode);
        sql.extend(["; SET SESSION TRANSACTION ", access_mode]);
        self.read_limits = None;
        self.connection.query_drop(sql).await.map_err(|error| {
            self.state = SessionState::Broken;
            SessionError::from_retryable(error)
        })
    }

    /// Returns the number of affected rows and the `AUTO_INCREMENT` value.
    async fn fetch_rows(
        &mut self,
        sql: &str,
        rows: &mut RowBuffer,
        is_write: bool,
    ) -> Result<(u64, Option<u64>), Error> {
        self.state = SessionState::Busy;
        let result =
            read_results(&mut self.connection, sql, rows, is_write, self.server.is_mariadb).await;
        let row_count = match result {
            Ok(FetchStatus::Stopped) => return Ok((0, None)),
            Ok(FetchStatus::Finished { row_count }) => row_count,
            Err(error) => {
                self.state = if is_disconnection(&error) {
                    SessionState::Broken
                } else {
                    SessionState::Idle
                };
                return Err(error);
            }
        };
        self.state = SessionState::Idle;
        let affected_count = row_count.unwrap_or(self.connection.affected_rows());
        let insert_id = self.connection.last_insert_id();
        if self.connection.get_warnings() > 0 {
            let sql = format!("SHOW WARNINGS LIMIT {}", MAX_WARNINGS + 1);
            for (level, _, message) in self.connection.query::<Warning, _>(sql).await? {
                rows.add_warning(format!("{level}: {}", String::from_utf8_lossy(&message)));
            }
        }
        Ok((affected_count, insert_id))
    }

    /// Rolls back the transaction. Returns false if changes to a non-transactional table were not
    /// undone.
    async fn roll_back_transaction(&mut self) -> Result<bool, Error> {
        // After a deadlock, `INCOMPLETE_ROLLBACK_CODE` is reported for the failed statement, not
        // for `ROLLBACK`.
        let mut warnings: Vec<Warning> = self.connection.query("SHOW WARNINGS").await?;
        self.connection.query_drop("ROLLBACK").await?;
        warnings.extend(self.connection.query::<Warning, _>("SHOW WARNINGS").await?);
        Ok(warnings.iter().all(|(_, code, _)| *code != error::INCOMPLETE_ROLLBACK_CODE))
    }

    /// Discards variables, locks, temporary tables and any open transaction.
    async fn reset_connection(&mut self) {
        self.read_limits = None;
        if !matches!(self.connection.reset().await, Ok(true)) {
            self.state = SessionState::Broken;
        }
    }

    /// Whether the read `statement` leaves the session state unchanged. The catalog is queried once
    /// per statement.
    async fn is_stateless(&mut self, statement: &Statement) -> bool {
        if let Some(is_stateless) = statement.is_stateless.get() {
            return *is_stateless;
        }
        let is_stateless = !uses_session_state(statement) && {
            let row =
                self.connection.query_first::<u8, _>(build_stored_code_query(statement)).await;
            matches!(row, Ok(None))
        };
        *statement.is_stateless.get_or_init(|| is_stateless)
    }
}

/// Cancels a running statement, because the server detects a closed connection only when writing to
/// it.
impl Drop for Session {
    fn drop(&mut self) {
        let (SessionState::Busy, Ok(runtime)) = (self.state, tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (endpoint, id) = (self.endpoint.clone(), self.connection.id());
        let identity = std::mem::take(&mut self.server.identity);
        // If `KILL` fails, the server's statement timeout ends the query.
        runtime.spawn(tokio::time::timeout(CANCEL_TIMEOUT, async move {
            let mut session = Self::open(&endpoint, Limits::new()).await.ok()?;
            (session.server.identity == identity).then_some(())?;
            session.connection.query_drop(format!("KILL {id}")).await.ok()
        }));
    }
}

/// A row of `SHOW WARNINGS`: the level, code and message.
type Warning = (String, u16, Vec<u8>);

enum FetchStatus {
    /// A read reached the row or byte limit, and the server is still sending rows.
    Stopped,
    /// `row_count` is `None` if there was no result set.
    Finished { row_count: Option<u64> },
}

async fn read_results(
    connection: &mut Conn,
    sql: &str,
    rows: &mut RowBuffer,
    is_write: bool,
    is_mariadb: bool,
) -> Result<FetchStatus, Error> {
    let (mut results, mut row_count) = (connection.query_iter(sql).await?, None);
    while let Some(columns) = results.columns() {
        if columns.is_empty() || row_count.is_some() {
            if !columns.is_empty() {
                rows.add_warning("A result set after the first is omitted.".to_owned());
            }
            while results.next().await?.is_some() {}
            continue;
        }
        let names = Vec::from_iter(columns.iter().map(|column| column.name_str()));
        rows.set_columns(&Vec::from_iter(names.iter().map(|name| &**name)));
        let value_kinds =
            Vec::from_iter(columns.iter().map(|column| ValueKind::from_column(column, is_mariadb)));
        let row_count = row_count.insert(0);
        while let Some(row) = results.next().await? {
            if rows.is_full() && !is_write {
                return Ok(FetchStatus::Stopped);
            }
            *row_count += 1;
            rows.push_row(|index, cell| value_kinds[index].write_value(&row[index], cell));
        }
    }
    // Propagates the error of any later result set, for which `columns` is `None`.
    results.drop_result().await?;
    Ok(FetchStatus::Finished { row_count })
}

/// Wraps `sql` in `PREPARE`, which rejects multi-statement input although the driver enables it.
fn wrap_in_prepared_statement(sql: &str) -> String {
    let mut wrapped_query = "SET @mcp_query = ".to_owned();
    write_string(&mut wrapped_query, sql);
    wrapped_query + "; PREPARE mcp_query FROM @mcp_query; EXECUTE mcp_query"
}

/// Builds a query that returns a row if `statement` references a stored function or a view, which
/// may call a function.
fn build_stored_code_query(statement: &Statement) -> String {
    let mut names = "NULL".to_owned();
    for name in BTreeSet::from_iter(statement.list_identifiers()) {
        names.push(',');
        write_string(&mut names, name);
    }
    format!(
        "SELECT 1 FROM information_schema.routines WHERE routine_name IN ({names}) UNION ALL \
         SELECT 1 FROM information_schema.tables WHERE table_name IN ({names}) AND table_type = 'VIEW'"
    )
}
