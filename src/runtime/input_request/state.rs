//! Tracks one call's input requests, responses and writes across round trips.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{ErrorData, InputRequests, InputRequiredResult};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{InputRequest, encryption};
use crate::runtime::{CallContext, CallError, CallErrorKind, Client, Json, lock_mutex};

/// The state that is encrypted into `requestState` between round trips.
#[derive(Default, Serialize, Deserialize)]
struct ReplayJournal {
    responses: BTreeMap<String, Json>,
    /// Each write's result or error. A failed write may have taken effect, so it is not retried.
    writes: BTreeMap<String, Result<Json, String>>,
}

#[derive(Default)]
struct RoundTripState {
    is_restored: bool,
    journal: ReplayJournal,
    /// The nonce of the resumed `requestState`, until a write consumes it.
    unused_nonce: Option<encryption::StateNonce>,
    /// Locked while `unused_nonce` is consumed, so that concurrent writes of one round trip consume
    /// the nonce only once.
    nonce_lock: Arc<tokio::sync::Mutex<()>>,
    /// Whether `inputResponses` was received without `requestState`, so earlier writes are unknown.
    is_state_missing: bool,
    pending_requests: InputRequests,
    /// Use count per key, which distinguishes the iterations of a loop.
    use_counts: HashMap<String, usize>,
}

impl RoundTripState {
    fn generate_unique_key(&mut self, key: &str) -> String {
        let use_count = self.use_counts.entry(key.to_owned()).or_default();
        *use_count += 1;
        if *use_count == 1 { key.to_owned() } else { format!("{key}#{use_count}") }
    }
}

#[derive(Clone)]
pub struct InputRequestState {
    call: CallContext,
    round_trip: Arc<Mutex<RoundTripState>>,
}

impl InputRequestState {
    /// Restores the state from `requestState`. Fails if the state belongs to another call.
    pub fn resume(call: &CallContext) -> Result<Self, CallError> {
        let state = Self { call: call.clone(), round_trip: call.get_or_init_state() };
        let mut round_trip = lock_mutex(&state.round_trip);
        if let (Some(client), false) = (&call.client, round_trip.is_restored) {
            if let Some(ciphertext) = &client.request_state {
                let restored_state =
                    encryption::decrypt_state(ciphertext, &build_associated_data(call, client))
                        .and_then(|(nonce, plaintext)| {
                            Some((Some(nonce), serde_json::from_slice(&plaintext).ok()?))
                        });
                let invalid_state_message = "`requestState` was altered, has expired or belongs to another call. Start the call again.";
                (round_trip.unused_nonce, round_trip.journal) = restored_state
                    .ok_or_else(|| ErrorData::invalid_params(invalid_state_message, None))?;
            }
            round_trip.is_state_missing =
                client.input_responses.is_some() && client.request_state.is_none();
            round_trip.is_restored = true;
        }
        drop(round_trip);
        Ok(state)
    }

    /// Returns the client's response. In protocol version 2026-07-28 and later, the first round
    /// trip returns an error, and [`Self::finish_round`] sends the request.
    pub async fn request_input(
        &self,
        key: &str,
        mut input_request: InputRequest,
    ) -> Result<Json, CallError> {
        let capability = input_request.topic.get_capability_name();
        let message = format!(
            "This call requires the client capability `{capability}`, which the client did not declare."
        );
        let client = self.call.client.as_deref().ok_or_else(|| CallError::refused(&message))?;
        self.call.redact_json(&mut input_request.request);
        let key = lock_mutex(&self.round_trip).generate_unique_key(key);
        if let Some(response) = self.find_response(client, &key, &input_request) {
            return Ok(response);
        }
        match (input_request.topic.is_supported(&self.call), client.is_stateless()) {
            (true, false) => self.send_request(client, input_request).await,
            (true, true) => {
                lock_mutex(&self.round_trip)
                    .pending_requests
                    .insert(key, deserialize_request(input_request.request)?);
                Err(create_pending_error())
            }
            (false, false) => Err(CallError::refused(message)),
            (false, true) => {
                let mut error = ErrorData::missing_required_client_capability(deserialize_request(
                    json!({ capability: {} }),
                )?);
                error.message = message.into();
                Err(error.into())
            }
        }
    }

    fn find_response(
        &self,
        client: &Client,
        key: &str,
        input_request: &InputRequest,
    ) -> Option<Json> {
        let responses = &mut lock_mutex(&self.round_trip).journal.responses;
        let received_response =
            client.input_responses.as_ref().and_then(|responses| responses.get(key));
        if let Some(response) = received_response
            .filter(|response| input_request.validate_response(response, &self.call).is_none())
        {
            responses.entry(key.to_owned()).or_insert_with(|| response.clone());
        }
        responses.get(key).cloned()
    }

    async fn send_request(
        &self,
        client: &Client,
        input_request: InputRequest,
    ) -> Result<Json, CallError> {
        crate::runtime::return_to_event_loop().await;
        let pending_request =
            client.request.peer.send_request(deserialize_request(input_request.request.clone())?);
        let timeout = Duration::from_secs(encryption::STATE_TTL_SECONDS.unsigned_abs());
        let response =
            match self.call.without_timeout(tokio::time::timeout(timeout, pending_request)).await {
                Ok(Ok(response)) => serde_json::to_value(response).map_err(|error| {
                    CallError::refused(format!("The client's response is invalid: {error}"))
                })?,
                Ok(Err(error)) => {
                    return Err(CallError::refused(format!(
                        "The {} request to the client failed: {error}",
                        input_request.request["method"]
                    )));
                }
                Err(_) => {
                    return Err(CallError::refused(format!(
                        "The {} request to the client timed out after {} s.",
                        input_request.request["method"],
                        encryption::STATE_TTL_SECONDS
                    )));
                }
            };
        match input_request.validate_response(&response, &self.call) {
            Some(reason) => {
                Err(CallError::refused(format!("The client's response is invalid. {reason}")))
            }
            None => Ok(response),
        }
    }

    /// Runs `write_future` in the first round trip that reaches it, and replays its result in later
    /// round trips.
    pub async fn run_once(
        &self,
        key: &str,
        write_future: impl Future<Output = Result<Json, CallError>>,
    ) -> Result<Json, CallError> {
        let key = {
            let mut round_trip = lock_mutex(&self.round_trip);
            let key = round_trip.generate_unique_key(&format!("write {key}"));
            if let Some(recorded_result) = round_trip.journal.writes.get(&key) {
                return recorded_result.clone().map_err(CallError::upstream);
            }
            key
        };
        self.authorize_write().await?;
        let result = write_future.await;
        if !result.as_ref().is_err_and(CallError::is_final) {
            lock_mutex(&self.round_trip)
                .journal
                .writes
                .insert(key, result.as_ref().cloned().map_err(CallError::to_string));
        }
        result
    }

    /// Fails if a write could duplicate an earlier round trip's write, or an input request is
    /// pending.
    pub async fn authorize_write(&self) -> Result<(), CallError> {
        let nonce_lock = lock_mutex(&self.round_trip).nonce_lock.clone();
        let _guard = nonce_lock.lock().await;
        if let Some(nonce) = self.get_unused_nonce()?
            && !encryption::consume_nonce(nonce, self.call.get_store()?).await?
        {
            return Err(ErrorData::invalid_params(
                "This `requestState` was already used for a write. Check its effect before starting the call again.",
                None,
            )
            .into());
        }
        lock_mutex(&self.round_trip).unused_nonce = None;
        Ok(())
    }

    /// Returns the unused nonce. Fails if an input request is pending or `requestState` is missing.
    fn get_unused_nonce(&self) -> Result<Option<encryption::StateNonce>, CallError> {
        let round_trip = lock_mutex(&self.round_trip);
        if !round_trip.pending_requests.is_empty() {
            return Err(create_pending_error());
        }
        if round_trip.is_state_missing {
            return Err(ErrorData::invalid_params(
                "`inputResponses` was sent without the `requestState` of its `inputRequests`.",
                None,
            )
            .into());
        }
        Ok(round_trip.unused_nonce)
    }

    /// Returns `result`, or an `InputRequired` error if input requests are pending.
    pub fn finish_round<T>(&self, result: Result<T, CallError>) -> Result<T, CallError> {
        let round_trip = lock_mutex(&self.round_trip);
        let Some(client) =
            self.call.client.as_deref().filter(|_| !round_trip.pending_requests.is_empty())
        else {
            return result;
        };
        let state = serde_json::to_vec(&round_trip.journal)
            .map_err(|error| error.to_string())
            .and_then(|plaintext| {
                encryption::encrypt_state(&plaintext, &build_associated_data(&self.call, client))
            })
            .map_err(|cause| {
                CallError::setup(format!("Cannot encrypt `requestState`: {cause}."))
            })?;
        let input_required =
            InputRequiredResult::new(Some(round_trip.pending_requests.clone()), Some(state));
        Err(CallError::new(
            CallErrorKind::InputRequired(Box::new(input_required)),
            create_pending_error().message,
        ))
    }
}

/// Builds the associated data that binds the state to the server, caller, method and arguments.
fn build_associated_data(call: &CallContext, client: &Client) -> String {
    let mut associated_data = json!([
        call.server.manifest.name,
        call.caller.get_name(),
        client.subject,
        client.arguments
    ]);
    associated_data.sort_all_objects();
    associated_data.to_string()
}

fn create_pending_error() -> CallError {
    CallError::new(CallErrorKind::Halted, "The call is waiting for the client's response.")
}

fn deserialize_request<T: DeserializeOwned>(json: Json) -> Result<T, CallError> {
    serde_json::from_value(json).map_err(|error| CallError::setup(format!("An elicitation form must be an object schema whose properties are strings, numbers, booleans or enums: {error}")))
}
