//! Runs each call as one transaction that leaves no session state.
//!
//! A transaction pooler reassigns the server connection as soon as the server reports that it is
//! idle. Session state is therefore reset in the same request that ends the transaction.

use postgres_protocol::escape::escape_literal;
use postgres_protocol::message::{backend::Message, frontend};
use tokio::time::Instant;

use super::{ANALYSIS_ERROR_CLASS, Session, SessionState};
use crate::runtime::sql::postgres::authentication::list_session_parameters;
use crate::runtime::sql::postgres::bind::{EncodedValue, NumberedQuery, PlaceholderNumbering};
use crate::runtime::sql::postgres::message_stream::SessionError;
use crate::runtime::sql::query::{PooledSession, Query, RowBuffer};
use crate::runtime::{ActionOutput, CallContext, CallError, WriteStatus};

/// Sets a `statement_timeout`, unless one is configured, so that the query ends even if this
/// process is killed. As the first query, it also prevents the statement from changing the access
/// mode.
const CONFIGURE_TRANSACTION_SQL: &str = "SELECT \
    CASE pg_catalog.current_setting('statement_timeout') \
        WHEN '0' THEN pg_catalog.set_config('statement_timeout', $1, true) END, \
    pg_catalog.set_config('bytea_output', 'hex', true), \
    pg_catalog.set_config('extra_float_digits', '3', true)";
const SET_LOCAL_PARAMETER_SQL: &str = "SELECT pg_catalog.set_config($1, $2, true)";
/// Added to `statement_timeout` so that the call's timeout fires first.
const STATEMENT_TIMEOUT_MARGIN_MS: u128 = 500;
const RELEASE_ADVISORY_LOCKS_SQL: &str = "SELECT pg_catalog.pg_advisory_unlock_all()";
/// With [`RELEASE_ADVISORY_LOCKS_SQL`], equivalent to `DISCARD ALL`, which cannot run in a
/// multi-statement request.
const RESET_SESSION_SQL: &str = "RESET ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; CLOSE ALL; \
    DEALLOCATE ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES";

/// The SQLSTATE of a statement, such as VACUUM, that cannot run inside a transaction.
const ACTIVE_TRANSACTION_SQLSTATE: &str = "25001";
const UTILITY_KEYWORDS: [&str; 7] =
    ["ALTER", "CLUSTER", "CREATE", "DISCARD", "DROP", "REINDEX", "VACUUM"];
/// The SQLSTATE classes of a prepared statement whose tables or server connection have changed.
const STALE_STATEMENT_CLASSES: [&str; 4] = ["0A", "22", "26", ANALYSIS_ERROR_CLASS];
const STATEMENT_NAME_SQLSTATES: [&str; 2] = ["26000", "42P05"];

impl Session {
    /// Runs the transaction, and retries if its prepared statement is stale or if the statement
    /// parses only with `PlaceholderNumbering::PerName`.
    pub(super) async fn run_query_with_fallbacks(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<ActionOutput, SessionError> {
        let numbered_query = NumberedQuery::new(query, PlaceholderNumbering::PerOccurrence)?;
        let may_prepare = !(query.is_write
            || query.is_free_form
            || self.is_behind_pooler
            || query.has_expanded_list());
        let mut result = self.run_transaction(call, query, &numbered_query, may_prepare).await;
        if let Err(session_error) = &result
            && may_prepare
            && self.is_reusable()
            && STALE_STATEMENT_CLASSES
                .iter()
                .any(|class| session_error.sqlstate().starts_with(class))
        {
            self.is_behind_pooler = STATEMENT_NAME_SQLSTATES.contains(&session_error.sqlstate());
            result = Box::pin(self.run_transaction(call, query, &numbered_query, false)).await;
        }
        if let Err(session_error) = &result
            && self.is_reusable()
            && session_error.sqlstate().starts_with(ANALYSIS_ERROR_CLASS)
        {
            // A statement that fails to parse was not executed, so the retry cannot duplicate a
            // write.
            let per_name_query = NumberedQuery::new(query, PlaceholderNumbering::PerName)?;
            if per_name_query.sql != numbered_query.sql
                && !Box::pin(self.can_parse(call, &numbered_query)).await
                && Box::pin(self.can_parse(call, &per_name_query)).await
            {
                result = Box::pin(self.run_transaction(call, query, &per_name_query, false)).await;
            }
        }
        self.stream.shrink_buffers();
        result
    }

    async fn run_transaction(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        numbered_query: &NumberedQuery<'_>,
        should_prepare: bool,
    ) -> Result<ActionOutput, SessionError> {
        self.stream.should_prepare = should_prepare;
        let result = async {
            let mut inferred_types = Vec::new();
            if numbered_query.needs_inferred_types() {
                inferred_types = Box::pin(self.describe_statement(call, numbered_query)).await?.0;
            }
            let values = numbered_query.encode_values(&inferred_types, &self.catalog)?;
            if query.is_write {
                Box::pin(self.run_write(call, query, &numbered_query.sql, &values)).await
            } else {
                self.run_read(call, query, &numbered_query.sql, &values).await
            }
        }
        .await;
        if result.is_err() {
            Box::pin(self.recover_session()).await;
        }
        result
    }

    /// Runs a read in one round trip, and never commits.
    async fn run_read(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        sql: &str,
        values: &[EncodedValue],
    ) -> Result<ActionOutput, SessionError> {
        let statement_index = self.queue_begin("BEGIN READ ONLY", call)?;
        // One extra row is requested to detect truncation. 0 means no limit.
        let max_rows = i32::try_from(call.limits.max_rows().saturating_add(1)).unwrap_or(0);
        self.stream.queue_statement(sql, values, Some(max_rows))?;
        // A rollback undoes all session state except advisory locks and prepared statements.
        self.stream.queue_statement("ROLLBACK", &[], None)?;
        self.stream.queue_statement(RELEASE_ADVISORY_LOCKS_SQL, &[], None)?;
        if self.is_behind_pooler || query.is_free_form {
            self.stream.prepared_hashes.clear();
            self.stream.queue_statement("DEALLOCATE ALL", &[], None)?;
        }
        let mut rows = RowBuffer::new(call.limits);
        match self.collect_rows(statement_index, call, query, &mut rows).await {
            Ok(_) => {}
            Err(SessionError::MessageTooLarge) => rows.mark_byte_limit_reached(),
            Err(failure) => return Err(failure),
        }
        Ok(rows.into_output(None)?)
    }

    /// Runs a write. A closed connection is detected at BEGIN, before the statement is sent. Later
    /// failures are not retried, and a call that is cancelled before COMMIT has no effect.
    async fn run_write(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        sql: &str,
        values: &[EncodedValue],
    ) -> Result<ActionOutput, SessionError> {
        self.queue_begin("BEGIN", call)?;
        self.sync_pipeline(0, |_| Ok(())).await?;
        let mut rows = RowBuffer::new(call.limits);
        self.stream.queue_statement(sql, values, Some(0))?;
        let affected_row_count = match self.collect_rows(0, call, query, &mut rows).await {
            Ok(affected_row_count) => {
                self.commit_transaction(call).await?;
                affected_row_count
            }
            Err(failure)
                if failure.sqlstate() == ACTIVE_TRANSACTION_SQLSTATE
                    && UTILITY_KEYWORDS.contains(&&*query.statement.keyword) =>
            {
                self.end_transaction().await?;
                self.stream.queue_statement(sql, values, Some(0))?;
                let result = self.collect_rows(0, call, query, &mut rows).await;
                let affected_row_count =
                    result.map_err(|failure| record_unknown_result(call, failure))?;
                self.recover_session().await;
                affected_row_count
            }
            Err(failure @ SessionError::Server(_)) => return Err(failure),
            Err(failure) => return Err(CallError::from(failure).into()),
        };
        Ok(rows.into_output(Some(affected_row_count))?)
    }

    async fn commit_transaction(&mut self, call: &CallContext) -> Result<(), SessionError> {
        // Deferred constraints are checked before COMMIT: unlike a failed COMMIT, a failed check
        // leaves the transaction open, so a pooler does not reassign the server connection before
        // the reset.
        self.queue_reset("SET CONSTRAINTS ALL IMMEDIATE; COMMIT")?;
        let mut is_committed = false;
        let result = self.exchange_messages(0, |message| {
            if let Message::CommandComplete(body) = message {
                is_committed |= body.tag()? == "COMMIT";
            }
            Ok(())
        });
        match result.await {
            Ok(()) => Ok(()),
            // The commit succeeded, and only the session reset failed.
            Err(_) if is_committed => {
                self.state = SessionState::Broken;
                Ok(())
            }
            Err(failure @ SessionError::Server(_)) => Err(failure),
            Err(failure) => Err(record_unknown_result(call, failure)),
        }
    }

    /// Rolls back, and applies the URL's `search_path` to the session instead of the transaction.
    async fn end_transaction(&mut self) -> Result<(), SessionError> {
        let sql = match &self.endpoint.settings.search_path {
            _ if !self.local_settings.is_empty() => {
                let message = "Nothing was run: this statement cannot run in a transaction, which the source's `settings` require.";
                return Err(CallError::refused(message).into());
            }
            None => "ROLLBACK".to_owned(),
            Some(_) if self.is_behind_pooler => {
                let message = "Nothing was run: this statement cannot run in a transaction, which the URL's `schema` or `search_path` requires behind a pooler.";
                return Err(CallError::refused(message).into());
            }
            Some(path) => format!("ROLLBACK; {}", format_session_setting("search_path", path)),
        };
        frontend::query(&sql, &mut self.stream.output)?;
        self.exchange_messages(0, |_| Ok(())).await
    }

    /// Queues `begin_sql` and the transaction's settings, and returns the statement count.
    pub(super) fn queue_begin(
        &mut self,
        begin_sql: &str,
        call: &CallContext,
    ) -> std::io::Result<usize> {
        let remaining_time =
            call.deadline.map_or(call.limits.timeout(), |deadline| deadline - Instant::now());
        let timeout_ms =
            (remaining_time.as_millis() + STATEMENT_TIMEOUT_MARGIN_MS).min(i32::MAX as u128);
        self.stream.queue_statement(begin_sql, &[], None)?;
        let timeout_parameters = [(0, Some(timeout_ms.to_string()))];
        self.stream.queue_statement(CONFIGURE_TRANSACTION_SQL, &timeout_parameters, None)?;
        // The URL's `search_path` is set per transaction because poolers reject it as a startup
        // parameter.
        let search_path =
            self.endpoint.settings.search_path.iter().map(|path| ("search_path", path));
        let local_settings = self.local_settings.iter().map(|(name, value)| (&**name, value));
        let mut statement_count = 2;
        for (name, value) in search_path.chain(local_settings) {
            let values = [(0, Some(name.to_owned())), (0, Some(value.clone()))];
            self.stream.queue_statement(SET_LOCAL_PARAMETER_SQL, &values, None)?;
            statement_count += 1;
        }
        Ok(statement_count)
    }

    /// Queues one request that runs `end_sql` and then resets the session.
    fn queue_reset(&mut self, end_sql: &str) -> std::io::Result<()> {
        let mut sql = format!("{end_sql}; {RESET_SESSION_SQL}; {RELEASE_ADVISORY_LOCKS_SQL}");
        if self.is_behind_pooler {
            // A pooler applies the startup parameters with SET, so `RESET ALL` discards them.
            for (name, value) in list_session_parameters(&self.endpoint.settings) {
                sql = sql + "; " + &format_session_setting(name, value);
            }
        }
        self.stream.prepared_hashes.clear();
        frontend::query(&sql, &mut self.stream.output)
    }

    /// Rolls back and resets the session. The call's result is final, so a failure only prevents
    /// reuse of the connection.
    pub(super) async fn recover_session(&mut self) {
        self.stream.output.clear();
        if matches!(self.state, SessionState::Idle | SessionState::InTransaction)
            && (self.queue_reset("ROLLBACK").is_err()
                || self.exchange_messages(0, |_| Ok(())).await.is_err())
        {
            self.state = SessionState::Broken;
        }
    }
}

/// Records that a write may have taken effect, and returns a failure that is not retried.
fn record_unknown_result(call: &CallContext, failure: SessionError) -> SessionError {
    call.record_write(WriteStatus::Unknown);
    let cause = match failure {
        SessionError::Disconnected(reason) => {
            format!("The connection to PostgreSQL was lost: {reason}")
        }
        SessionError::MessageTooLarge => {
            "PostgreSQL sent a message that exceeds the size limit".to_owned()
        }
        failure => CallError::from(failure).message,
    };
    CallError::upstream(format!("{cause}.")).into()
}

fn format_session_setting(name: &str, value: &str) -> String {
    format!("SELECT pg_catalog.set_config('{name}', {}, false)", escape_literal(value))
}
