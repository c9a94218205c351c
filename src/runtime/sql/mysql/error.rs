//! Converts the driver's errors to call errors.

use mysql_async::{Error, IoError};
use mysql_common::proto::codec::error::PacketCodecError;

use crate::runtime::CallError;
use crate::runtime::sql::query::build_read_only_error;

pub const PARSE_ERROR_CODE: u16 = 1064;
/// The warning code for a rollback that left changes in a non-transactional table.
pub const INCOMPLETE_ROLLBACK_CODE: u16 = 1196;
pub const NOT_PREPARABLE_CODE: u16 = 1295;
const READ_ONLY_TRANSACTION_CODE: u16 = 1792;
/// The error codes of a shutdown, MariaDB's `KILL` and MySQL's `wait_timeout`, after which the
/// server closes the connection.
const DISCONNECTION_CODES: [u16; 3] = [1053, 1927, 4031];

pub enum SessionError {
    /// The connection closed before the statement had any effect, so the statement can be retried.
    StaleConnection(Error),
    NonRetryable(CallError),
}

impl SessionError {
    /// Classifies an `error` that occurred while the statement can still be retried.
    pub fn from_retryable(error: Error) -> Self {
        if is_disconnection(&error) {
            Self::StaleConnection(error)
        } else {
            convert_error(&error).into()
        }
    }
}

impl From<CallError> for SessionError {
    fn from(error: CallError) -> Self {
        Self::NonRetryable(error)
    }
}

impl From<SessionError> for CallError {
    fn from(session_error: SessionError) -> Self {
        match session_error {
            SessionError::StaleConnection(error) => convert_error(&error),
            SessionError::NonRetryable(error) => error,
        }
    }
}

pub fn is_disconnection(error: &Error) -> bool {
    match error {
        Error::Server(error) => DISCONNECTION_CODES.contains(&error.code),
        _ => true,
    }
}

/// Whether a packet exceeded the connection's size limit. The driver does not load such a packet.
pub fn is_packet_too_large(error: &Error) -> bool {
    let Error::Io(IoError::Io(error)) = error else { return false };
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(PacketCodecError::PacketTooLarge))
}

pub fn convert_read_error(error: &Error) -> CallError {
    match error {
        Error::Server(error) if error.code == READ_ONLY_TRANSACTION_CODE => {
            build_read_only_error("the statement would modify the database")
        }
        _ => convert_error(error),
    }
}

pub fn convert_error(error: &Error) -> CallError {
    let cause = describe_cause(error);
    CallError::upstream(match error {
        _ if is_packet_too_large(error) => {
            "MySQL sent a row that exceeds the `read_bytes` limit.".to_owned()
        }
        _ if is_disconnection(error) => format!("The connection to MySQL was lost: {cause}."),
        _ => format!("MySQL rejected the statement: {cause}"),
    })
}

/// Formats `error` without the prefix that the driver adds at each level of its error type.
pub fn describe_cause(error: &Error) -> String {
    match error {
        Error::Server(error) => format!("{} (error {})", error.message, error.code),
        Error::Io(IoError::Io(error)) => error.to_string(),
        Error::Io(IoError::Tls(error)) => error.to_string(),
        Error::Driver(error) => error.to_string().trim_end_matches('.').to_owned(),
        Error::Other(error) => error.to_string(),
        Error::Url(error) => error.to_string(),
    }
}
