//! Input requests to the client: elicitation, sampling and roots. Before protocol version
//! 2026-07-28, the server sends a request and waits. In that version and later, the server ends the
//! call with `input_required`, and the client calls again with the responses. Earlier responses and
//! write results are encrypted into `requestState`, so a later round trip repeats no write.

mod confirm;
mod encryption;
mod request;
mod state;

pub use confirm::ConfirmationGuard;
pub use request::{InputRequest, Topic, UserAnswer};
pub use state::InputRequestState;
