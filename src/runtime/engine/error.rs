//! The error of a call. Its message is written for the model that made the call.

use std::fmt;

use rmcp::model::{ErrorData, InputRequiredResult};

use crate::runtime::ActionOutput;

#[derive(Debug)]
pub struct CallError {
    pub kind: CallErrorKind,
    pub message: String,
    /// The HTTP status or exit code, which `errors` matches.
    pub status: Option<u16>,
    /// The upstream's response, which `errors` templates read as `result`.
    pub response: Option<Box<ActionOutput>>,
    /// Notices about the data that was read before the failure, such as a partial-result notice.
    pub notices: Vec<String>,
}

#[derive(Debug)]
pub enum CallErrorKind {
    /// The caller's arguments are invalid.
    Input,
    NotFound,
    /// The spec or the environment is invalid, regardless of the arguments.
    Setup,
    Upstream,
    Timeout,
    Busy,
    Refused,
    /// An `allow` condition is false. The reason is for the log, not for the client.
    Denied(String),
    RateLimited,
    /// The call was cancelled, or is a dry run.
    Halted,
    /// The client must respond to input requests and repeat the call.
    InputRequired(Box<InputRequiredResult>),
    /// A protocol error, sent as a JSON-RPC error, not as a result.
    Protocol(Box<ErrorData>),
}

impl CallError {
    pub fn new(kind: CallErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None, response: None, notices: Vec::new() }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::Input, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::NotFound, message)
    }

    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::Setup, message)
    }

    /// Creates the error of `with_module!` for a module that this crate does not contain.
    pub fn missing_module(name: &str) -> Self {
        Self::setup(format!(
            "This server was compiled without the `{name}` module. Declare what the action requires in the spec, and run `mcpgen generate`."
        ))
    }

    pub fn upstream(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::Upstream, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(CallErrorKind::Refused, message)
    }

    #[must_use]
    pub fn with_response(mut self, status: u16, response: ActionOutput) -> Self {
        self.status = Some(status);
        self.response = Some(Box::new(response));
        self
    }

    /// Appends `notices`, skipping duplicates.
    #[must_use]
    pub fn with_notices(mut self, notices: &[String]) -> Self {
        for notice in notices {
            if !self.notices.contains(notice) {
                self.notices.push(notice.clone());
            }
        }
        self
    }

    /// Whether this error must reach the client unchanged, bypassing `on_error` or `errors`.
    pub fn is_final(&self) -> bool {
        matches!(
            self.kind,
            CallErrorKind::Halted | CallErrorKind::InputRequired(_) | CallErrorKind::Protocol(_)
        )
    }

    /// Returns the `outcome` of the call's log line.
    pub fn get_outcome_label(&self) -> &'static str {
        match self.kind {
            CallErrorKind::Input => "bad_input",
            CallErrorKind::NotFound => "not_found",
            CallErrorKind::Setup => "bad_setup",
            CallErrorKind::Upstream => "failed",
            CallErrorKind::Timeout => "timeout",
            CallErrorKind::Busy => "busy",
            CallErrorKind::Refused | CallErrorKind::Denied(_) | CallErrorKind::Protocol(_) => {
                "refused"
            }
            CallErrorKind::RateLimited => "rate_limited",
            CallErrorKind::Halted => "cancelled",
            CallErrorKind::InputRequired(_) => "input_required",
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for CallError {}

impl From<ErrorData> for CallError {
    fn from(error: ErrorData) -> Self {
        let message = error.message.to_string();
        Self::new(CallErrorKind::Protocol(Box::new(error)), message)
    }
}
