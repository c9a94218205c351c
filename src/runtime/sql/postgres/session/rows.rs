//! Reads the rows of a response.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, Message, RowDescriptionBody};
use postgres_protocol::message::frontend;

use super::Session;
use crate::runtime::sql::postgres::message_stream::{ServerError, SessionError};
use crate::runtime::sql::postgres::{catalog::TypeCatalog, values::ColumnType};
use crate::runtime::sql::query::{Query, RowBuffer};
use crate::runtime::{CallContext, CallError};

impl Session {
    /// Reads the rows of the queued statement at `statement_index`, and returns its row count.
    pub(super) async fn collect_rows(
        &mut self,
        statement_index: usize,
        call: &CallContext,
        query: &Query<'_>,
        rows: &mut RowBuffer,
    ) -> Result<u64, SessionError> {
        let catalog = self.catalog.clone();
        let (mut current_index, mut affected_row_count, mut columns) = (0, 0, Vec::new());
        self.sync_pipeline(call.limits.max_read_bytes(), |message| {
            let is_current = current_index == statement_index;
            match message {
                Message::CommandComplete(body) => {
                    // The command tag of a utility statement has no row count.
                    if is_current && let Some((_, count_text)) = body.tag()?.rsplit_once(' ') {
                        affected_row_count = count_text.parse().unwrap_or(0);
                    }
                    current_index += 1;
                }
                Message::PortalSuspended => current_index += 1,
                Message::RowDescription(body) if is_current => {
                    columns = describe_columns(&body, &catalog, rows)?;
                }
                Message::DataRow(row) if is_current => {
                    // The server enforces the row limit of a read, so `rows` is full only if the
                    // byte limit is exceeded.
                    if rows.is_full() && !query.is_write {
                        return Err(SessionError::MessageTooLarge);
                    }
                    let mut fields = iter_fields(&row);
                    rows.push_row(|index, mut cell| match fields.next().flatten() {
                        Some(text) => columns[index].write_value(text, &mut cell),
                        None => cell.write_raw(b"null"),
                    });
                }
                // A GRANT or VACUUM that had no effect succeeds with only a warning.
                Message::NoticeResponse(body) if is_current => {
                    let notice = ServerError::parse(body.fields());
                    if notice.severity == "WARNING" {
                        rows.add_warning(format!("PostgreSQL warning: {}", notice.message));
                    }
                }
                Message::CopyInResponse(_) | Message::CopyOutResponse(_) => {
                    let message = "COPY cannot use STDIN or STDOUT. Use SELECT or INSERT.";
                    return Err(CallError::input(message).into());
                }
                _ => {}
            }
            Ok(())
        })
        .await?;
        Ok(affected_row_count)
    }

    /// Runs `sql`, which selects three columns, and passes each row to `handle_row`.
    pub(super) async fn fetch_three_column_rows(
        &mut self,
        sql: &str,
        mut handle_row: impl FnMut([&str; 3]),
    ) -> Result<(), SessionError> {
        frontend::query(sql, &mut self.stream.output)?;
        self.exchange_messages(0, |message| {
            if let Message::DataRow(row) = message {
                let mut fields = iter_fields(&row).map(|field| str::from_utf8(field?).ok());
                handle_row(std::array::from_fn(|_| fields.next().flatten().unwrap_or_default()));
            }
            Ok(())
        })
        .await
    }
}

fn iter_fields(row: &DataRowBody) -> impl Iterator<Item = Option<&[u8]>> {
    row.ranges().iterator().map(|range| row.buffer().get(range.ok()??))
}

fn describe_columns(
    body: &RowDescriptionBody,
    catalog: &TypeCatalog,
    rows: &mut RowBuffer,
) -> std::io::Result<Vec<ColumnType>> {
    let fields: Vec<_> = body.fields().collect()?;
    rows.set_columns(&fields.iter().map(|field| field.name()).collect::<Vec<_>>());
    let to_column =
        |oid| catalog.get_element_type(oid).map_or(ColumnType::Scalar(oid), ColumnType::Array);
    Ok(fields.iter().map(|field| to_column(field.type_oid())).collect())
}
