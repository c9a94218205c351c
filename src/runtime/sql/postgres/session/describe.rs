//! Queries the server for a statement's parameter types and columns, without executing it.

use fallible_iterator::FallibleIterator;
use postgres_protocol::Oid;
use postgres_protocol::message::{backend::Message, frontend};

use super::Session;
use crate::runtime::CallContext;
use crate::runtime::sql::postgres::bind::{NumberedQuery, PlaceholderNumbering};
use crate::runtime::sql::postgres::{message_stream::SessionError, values::get_json_type};
use crate::runtime::sql::query::{PooledSession, Query, ResultColumn};

/// The SQLSTATEs of a function, operator or parameter whose type depends on the bound values.
const INDETERMINATE_TYPE_SQLSTATES: [&str; 3] = ["42725", "42P08", "42P18"];

impl Session {
    /// Returns the result columns, or `None` if the statement cannot be parsed without the types of
    /// its values.
    pub async fn list_columns(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<Option<Vec<ResultColumn>>, SessionError> {
        let mut result = Ok(None);
        for numbering in [PlaceholderNumbering::PerOccurrence, PlaceholderNumbering::PerName] {
            match self.describe_statement(call, &NumberedQuery::new(query, numbering)?).await {
                Ok((_, columns)) => return Ok(Some(columns)),
                Err(session_error)
                    if INDETERMINATE_TYPE_SQLSTATES.contains(&session_error.sqlstate()) => {}
                Err(session_error) if session_error.sqlstate().is_empty() => {
                    return Err(session_error);
                }
                Err(session_error) => result = Err(session_error),
            }
            self.recover_session().await;
        }
        result
    }

    /// Returns the parameter types and the columns. The statement is parsed and not executed.
    pub(super) async fn describe_statement(
        &mut self,
        call: &CallContext,
        query: &NumberedQuery<'_>,
    ) -> Result<(Vec<Oid>, Vec<ResultColumn>), SessionError> {
        self.queue_begin("BEGIN READ ONLY", call)?;
        let declared_types = query.arguments.iter().map(|(type_oid, _)| *type_oid);
        frontend::parse("", &query.sql, declared_types, &mut self.stream.output)?;
        frontend::describe(b'S', "", &mut self.stream.output)?;
        self.stream.queue_statement("ROLLBACK", &[], None)?;
        let (mut inferred_types, mut columns) = (Vec::new(), Vec::new());
        self.sync_pipeline(0, |message| {
            match message {
                Message::ParameterDescription(body) => {
                    inferred_types = body.parameters().collect()?;
                }
                Message::RowDescription(body) => {
                    let fields = body.fields().map(|field| {
                        let json_type = get_json_type(field.type_oid());
                        Ok(ResultColumn { name: field.name().to_owned(), json_type })
                    });
                    columns = fields.collect()?;
                }
                _ => {}
            }
            Ok(())
        })
        .await?;
        Ok((inferred_types, columns))
    }

    pub(super) async fn can_parse(
        &mut self,
        call: &CallContext,
        query: &NumberedQuery<'_>,
    ) -> bool {
        let is_parsed = self.is_reusable() && self.describe_statement(call, query).await.is_ok();
        if !is_parsed {
            self.recover_session().await;
        }
        is_parsed
    }
}
