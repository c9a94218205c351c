//! The error for an operation that has no configured security alternative.

use crate::runtime::http::{Credential, CredentialPriority};
use crate::runtime::{CallContext, CallError};

const MAX_LISTED_ALTERNATIVES: usize = 2;

/// A security alternative that cannot be used.
pub struct MissingCredential {
    /// Whether some of the alternative's variables are set, which suggests that the user intends to
    /// use it.
    is_partially_configured: bool,
    priority: Option<CredentialPriority>,
    message: String,
}

impl MissingCredential {
    /// `messages` has one entry for each element of `credentials` that failed its check.
    pub fn new(call: &CallContext, credentials: &[&dyn Credential], messages: &[String]) -> Self {
        Self {
            is_partially_configured: messages.len() < credentials.len()
                || credentials.iter().any(|credential| credential.is_partially_configured(call)),
            priority: credentials.iter().map(|credential| credential.get_priority()).max(),
            message: messages.join(" "),
        }
    }

    /// Lists the `failures` with the highest likelihood, and the number of omitted failures.
    pub fn combine_into_error(mut failures: Vec<Self>) -> CallError {
        if let [failure] = failures.as_slice() {
            return CallError::setup(&failure.message);
        }
        failures.sort_by_key(|failure| (!failure.is_partially_configured, failure.priority));
        let mut message = "This operation requires one of these credentials:".to_owned();
        for failure in failures.iter().take(MAX_LISTED_ALTERNATIVES) {
            message += &format!("\n- {}", failure.message);
        }
        if let omitted_count @ 1.. = failures.len().saturating_sub(MAX_LISTED_ALTERNATIVES) {
            message += &format!(
                "\nThe operation accepts {omitted_count} more credentials. The server's --help lists every variable."
            );
        }
        CallError::setup(message)
    }
}
