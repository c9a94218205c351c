//! Buffered protocol messages, and the errors of an exchange.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{collections::HashSet, io};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorFields, Header, Message};
use postgres_protocol::{IsNull, Oid, message::frontend};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::bind::EncodedValue;
use super::transport::{Stream, convert_tls_error};
use crate::runtime::{CallError, sql::query::build_read_only_error};

const MAX_PREPARED_STATEMENTS: usize = 200;
const BUFFER_SIZE: usize = 32 * 1024;
/// The lower bound of the message size limit, so that a long error message can be read.
const MIN_MESSAGE_LIMIT_BYTES: usize = 2_000_000;

pub struct MessageStream {
    stream: Box<dyn Stream>,
    input: BytesMut,
    /// The messages that [`MessageStream::flush`] will send.
    pub output: BytesMut,
    /// Whether queued statements become named prepared statements.
    pub should_prepare: bool,
    pub prepared_hashes: HashSet<u64>,
}

pub enum SessionError {
    /// The connection failed or was lost, and no data was modified.
    Disconnected(String),
    /// The next message exceeds the size limit.
    MessageTooLarge,
    Server(Box<ServerError>),
    Other(CallError),
}

#[derive(Default)]
pub struct ServerError {
    /// The five-character SQLSTATE error code.
    pub code: String,
    pub message: String,
    /// The non-localized severity, such as `WARNING` or `FATAL`.
    pub severity: String,
}

impl MessageStream {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (input, output) = Default::default();
        Self { stream, input, output, should_prepare: false, prepared_hashes: HashSet::new() }
    }

    /// Queues a statement with its values in text format. If `max_rows` is set, the columns are
    /// described and at most `max_rows` rows are returned; 0 means no limit.
    pub fn queue_statement(
        &mut self,
        sql: &str,
        values: &[EncodedValue],
        max_rows: Option<i32>,
    ) -> io::Result<()> {
        let name = self.queue_parse(sql, values.iter().map(|(oid, _)| *oid))?;
        let write_value = |(_, text): &EncodedValue, buffer: &mut BytesMut| {
            buffer.extend_from_slice(text.as_deref().unwrap_or_default().as_bytes());
            Ok(if text.is_some() { IsNull::No } else { IsNull::Yes })
        };
        frontend::bind("", &name, None, values, write_value, None, &mut self.output).map_err(
            |_| io::Error::other("the parameters exceed the size limit of a Bind message"),
        )?;
        if max_rows.is_some() {
            frontend::describe(b'P', "", &mut self.output)?;
        }
        frontend::execute("", max_rows.unwrap_or(0), &mut self.output)
    }

    /// Queues a Parse message. Returns the statement's name: a hash of `sql` and `types` if the
    /// statement is prepared, and otherwise empty.
    fn queue_parse(
        &mut self,
        sql: &str,
        types: impl Iterator<Item = Oid> + Clone,
    ) -> io::Result<String> {
        let mut name = String::new();
        if self.should_prepare && self.prepared_hashes.len() < MAX_PREPARED_STATEMENTS {
            let mut hasher = DefaultHasher::new();
            sql.hash(&mut hasher);
            types.clone().for_each(|oid| oid.hash(&mut hasher));
            name = hasher.finish().to_string();
            if !self.prepared_hashes.insert(hasher.finish()) {
                return Ok(name);
            }
        }
        frontend::parse(&name, sql, types, &mut self.output).map(|()| name)
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all_buf(&mut self.output).await?;
        self.stream.flush().await
    }

    /// Returns the next message if it is complete.
    pub fn parse_buffered_message(
        &mut self,
        max_bytes: usize,
    ) -> Result<Option<Message>, SessionError> {
        let length = Header::parse(&self.input)?.map_or(0, |header| header.len() as usize);
        if length > max_bytes.max(MIN_MESSAGE_LIMIT_BYTES) {
            return Err(SessionError::MessageTooLarge);
        }
        Ok(Message::parse(&mut self.input)?)
    }

    pub async fn fill_buffer(&mut self) -> io::Result<()> {
        if self.input.capacity() - self.input.len() < BUFFER_SIZE / 4 {
            self.input.reserve(BUFFER_SIZE);
        }
        match self.stream.read_buf(&mut self.input).await? {
            0 => Err(io::Error::other("the server closed the connection")),
            _ => Ok(()),
        }
    }

    /// Sends the queued messages, and returns the next message that is not a notice.
    pub async fn receive_message(&mut self) -> Result<Message, SessionError> {
        self.flush().await?;
        loop {
            match self.parse_buffered_message(0)? {
                Some(Message::ErrorResponse(body)) => {
                    return Err(SessionError::Server(ServerError::parse(body.fields())));
                }
                Some(Message::NoticeResponse(_)) => {}
                Some(message) => return Ok(message),
                None => self.fill_buffer().await?,
            }
        }
    }

    /// Frees the capacity that a large row or parameter allocated.
    pub fn shrink_buffers(&mut self) {
        for buffer in [&mut self.input, &mut self.output] {
            if buffer.is_empty() && buffer.try_reclaim(8 * BUFFER_SIZE) {
                *buffer = BytesMut::new();
            }
        }
    }
}

impl ServerError {
    pub fn parse(mut fields: ErrorFields<'_>) -> Box<Self> {
        let mut error = Box::<Self>::default();
        while let Ok(Some(field)) = fields.next() {
            let value = String::from_utf8_lossy(field.value_bytes());
            match field.type_() {
                b'V' => error.severity = value.into_owned(),
                b'C' => error.code = value.into_owned(),
                b'M' => error.message.insert_str(0, &value),
                b'D' => error.message += &format!("\nDetail: {value}"),
                b'H' => error.message += &format!("\nHint: {value}"),
                _ => {}
            }
        }
        error
    }
}

impl SessionError {
    /// Returns the SQLSTATE, or an empty string unless the server reported the error.
    pub fn sqlstate(&self) -> &str {
        if let Self::Server(error) = self { &error.code } else { "" }
    }
}

impl From<io::Error> for SessionError {
    fn from(error: io::Error) -> Self {
        Self::Disconnected(convert_tls_error(error).to_string())
    }
}

impl From<CallError> for SessionError {
    fn from(error: CallError) -> Self {
        Self::Other(error)
    }
}

impl From<SessionError> for CallError {
    fn from(session_error: SessionError) -> Self {
        let ServerError { code, message, .. } = match session_error {
            SessionError::Server(error) => *error,
            SessionError::Other(error) => return error,
            SessionError::Disconnected(reason) => {
                return Self::upstream(format!(
                    "The connection to PostgreSQL was lost: {reason}. Nothing was changed; try again."
                ));
            }
            SessionError::MessageTooLarge => {
                return Self::upstream(
                    "PostgreSQL sent a row that exceeds `read_bytes`. Nothing was changed; select less data.",
                );
            }
        };
        let hint = match &*code {
            "25006" => return build_read_only_error(&message),
            "42P18" => "\nHint: Cast the parameter, as in `:name::text`.",
            _ => "",
        };
        Self::upstream(format!("PostgreSQL rejected the statement ({code}): {message}{hint}"))
    }
}
