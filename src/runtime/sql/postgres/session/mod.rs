//! One connection: initialization, state between requests, and query cancellation.

mod describe;
mod rows;
mod transaction;

use std::{sync::Arc, time::Duration};

use postgres_protocol::message::{backend::Message, frontend};

use super::message_stream::{MessageStream, ServerError, SessionError};
use super::{authentication::authenticate_connection, local_settings::RenderedSettings};
use super::{catalog::TypeCatalog, settings::TargetSession, transport::Endpoint};
use crate::runtime::sql::query::{PooledSession, Query};
use crate::runtime::{ActionOutput, CallContext, CallError, Limits};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const SERVER_INFO_QUERY: &str = "SELECT pg_catalog.pg_backend_pid(), pg_catalog.pg_is_in_recovery(), \
    pg_catalog.current_setting('transaction_read_only')";

/// The SQLSTATE class of syntax, type and privilege errors.
const ANALYSIS_ERROR_CLASS: &str = "42";

pub struct Session {
    stream: MessageStream,
    endpoint: Arc<Endpoint>,
    /// The process id and secret key.
    cancel_key: (i32, i32),
    catalog: Arc<TypeCatalog>,
    /// Whether a connection pooler was detected. If true, no statement is prepared, because a
    /// prepared statement would remain on a shared server connection.
    is_behind_pooler: bool,
    /// The current call's `settings`, which each of its transactions applies.
    local_settings: RenderedSettings,
    state: SessionState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SessionState {
    Idle,
    InTransaction,
    /// The server is still sending its response.
    Busy,
    Broken,
}

impl PooledSession for Session {
    type Endpoint = Vec<Arc<Endpoint>>;
    type RenderedInput = RenderedSettings;
    type Failure = SessionError;

    /// Connects to the first of `endpoints` that accepts the connection.
    async fn open(endpoints: &Self::Endpoint, _: Limits) -> Result<Self, CallError> {
        let mut messages = Vec::new();
        for endpoint in endpoints {
            messages.push(match Self::connect(endpoint).await {
                Ok(session) => return Ok(session),
                Err(SessionError::Disconnected(reason)) => {
                    format!("Cannot connect to {endpoint}: {}.", reason.trim_end_matches('.'))
                }
                Err(SessionError::Server(error)) => {
                    format!("{endpoint} refused the connection: {}.", error.message)
                }
                Err(session_error) => return Err(session_error.into()),
            });
        }
        Err(CallError::upstream(format!(
            "{} Nothing was run. If the error persists, ask the user to check the database and its URL.",
            messages.join(" ")
        )))
    }

    async fn run_query(
        &mut self,
        call: &CallContext,
        query: &Query<'_>,
        settings: &RenderedSettings,
    ) -> Result<ActionOutput, SessionError> {
        self.local_settings.clone_from(settings);
        let result = self.run_query_with_fallbacks(call, query).await;
        self.local_settings.clear();
        result
    }

    fn is_retryable(failure: &SessionError) -> bool {
        matches!(failure, SessionError::Disconnected(_))
    }

    fn is_reusable(&self) -> bool {
        self.state == SessionState::Idle
    }
}

impl Session {
    async fn connect(endpoint: &Arc<Endpoint>) -> Result<Self, SessionError> {
        let connection = endpoint.connect().await?;
        let mut stream = MessageStream::new(connection.stream);
        let certificate = connection.certificate.as_deref();
        let cancel_key =
            authenticate_connection(&mut stream, &endpoint.settings, certificate).await?;
        let mut session = Self {
            stream,
            endpoint: endpoint.clone(),
            cancel_key,
            catalog: Arc::default(),
            is_behind_pooler: false,
            local_settings: Vec::new(),
            state: SessionState::Idle,
        };
        session.inspect_server().await?;
        session.load_catalog().await?;
        Ok(session)
    }

    /// Detects a connection pooler, and checks `target_session_attrs`.
    async fn inspect_server(&mut self) -> Result<(), SessionError> {
        let (mut process_id, mut is_standby, mut is_read_only) = (None, false, false);
        self.fetch_three_column_rows(
            SERVER_INFO_QUERY,
            |[pid, in_recovery_text, read_only_text]| {
                (process_id, is_standby, is_read_only) =
                    (pid.parse().ok(), in_recovery_text == "t", read_only_text == "on");
            },
        )
        .await?;
        // A pooler issues its own cancellation key, which does not contain the backend's process
        // id.
        self.is_behind_pooler = process_id != Some(self.cancel_key.0);
        let matches_target_session = match self.endpoint.settings.target_session {
            TargetSession::Any => true,
            TargetSession::ReadWrite => !is_read_only,
            TargetSession::ReadOnly => is_read_only,
            TargetSession::Primary => !is_standby,
            TargetSession::Standby => is_standby,
        };
        let reason = "the server does not match `target_session_attrs`";
        if matches_target_session {
            Ok(())
        } else {
            Err(SessionError::Disconnected(reason.to_owned()))
        }
    }

    async fn load_catalog(&mut self) -> Result<(), SessionError> {
        let mut catalog = TypeCatalog::default();
        let result = self.fetch_three_column_rows(
            TypeCatalog::QUERY,
            |[category, type_oid, related_oid]| {
                if let (Ok(type_oid), Ok(related_oid)) = (type_oid.parse(), related_oid.parse()) {
                    catalog.add_row(category, type_oid, related_oid);
                }
            },
        );
        match result.await {
            // If the role may not read `pg_type`, arrays are returned in PostgreSQL's text format.
            Err(failure) if failure.sqlstate().starts_with(ANALYSIS_ERROR_CLASS) => {}
            result => result?,
        }
        self.catalog = Arc::new(catalog);
        Ok(())
    }

    async fn sync_pipeline(
        &mut self,
        max_bytes: usize,
        handle_message: impl FnMut(Message) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        frontend::sync(&mut self.stream.output);
        self.exchange_messages(max_bytes, handle_message).await
    }

    /// Sends the queued messages, and calls `handle_message` for each response until
    /// `ReadyForQuery`.
    async fn exchange_messages(
        &mut self,
        max_bytes: usize,
        mut handle_message: impl FnMut(Message) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        self.state = SessionState::Busy;
        self.stream.flush().await?;
        let mut server_error = None;
        loop {
            match self.stream.parse_buffered_message(max_bytes)? {
                None => self.stream.fill_buffer().await?,
                Some(Message::ReadyForQuery(body)) => {
                    self.state = if body.status() == b'I' {
                        SessionState::Idle
                    } else {
                        SessionState::InTransaction
                    };
                    return server_error.map_or(Ok(()), |error| Err(SessionError::Server(error)));
                }
                Some(Message::ErrorResponse(body)) => {
                    let error = ServerError::parse(body.fields());
                    if matches!(&*error.severity, "FATAL" | "PANIC") {
                        self.state = SessionState::Broken;
                        return Err(SessionError::Disconnected(error.message));
                    }
                    server_error = Some(error);
                }
                Some(message) => handle_message(message)?,
            }
        }
    }
}

/// Cancels a running query, because the server detects a closed connection only when writing to it.
impl Drop for Session {
    fn drop(&mut self) {
        let (SessionState::Busy, Ok(runtime)) = (self.state, tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (endpoint, (process_id, secret_key)) = (self.endpoint.clone(), self.cancel_key);
        // If the cancel request fails, `statement_timeout` terminates the query.
        runtime.spawn(async move {
            let mut stream = MessageStream::new(endpoint.connect().await.ok()?.stream);
            frontend::cancel_request(process_id, secret_key, &mut stream.output);
            // Waits for the server to close the connection, since a client-side close could discard
            // the cancel request.
            tokio::time::timeout(CANCEL_TIMEOUT, stream.receive_message()).await.ok()?.ok()
        });
    }
}
