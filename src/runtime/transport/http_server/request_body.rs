//! Reads request bodies within size, time and total memory limits.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Rejection;

pub const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// A request acquires one permit, plus one per `BYTES_PER_PERMIT` bytes of its body.
const MAX_PERMITS: usize = 4096;
const BYTES_PER_PERMIT: usize = 64 << 10;

pub struct RequestQueue(Semaphore);

impl RequestQueue {
    pub fn new() -> Self {
        Self(Semaphore::new(MAX_PERMITS))
    }

    /// Returns the body and the permits to hold until the response starts.
    pub async fn read_body(
        &self,
        mut body: Incoming,
    ) -> Result<(Bytes, SemaphorePermit<'_>), Rejection> {
        check_body_size(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX))?;
        let mut permits = self.acquire_permits(1)?;
        let mut bytes = Vec::new();
        let read_future =
            async {
                while let Some(frame) = body.frame().await {
                    let frame = frame.map_err(|error| {
                        Rejection::new(
                            StatusCode::BAD_REQUEST,
                            format!("Cannot read the request body: {error}."),
                        )
                    })?;
                    let chunk = frame.into_data().unwrap_or_default();
                    let byte_count = bytes.len() + chunk.len();
                    check_body_size(byte_count)?;
                    permits.merge(self.acquire_permits(
                        1 + byte_count / BYTES_PER_PERMIT - permits.num_permits(),
                    )?);
                    bytes.extend_from_slice(&chunk);
                }
                Ok(())
            };
        tokio::time::timeout(BODY_TIMEOUT, read_future).await.map_err(|_| {
            let message = format!("Reading the request body timed out after {BODY_TIMEOUT:?}.");
            Rejection::new(StatusCode::REQUEST_TIMEOUT, message)
        })??;
        if let std::borrow::Cow::Owned(sanitized_bytes) =
            crate::runtime::replace_lone_surrogates(&bytes)
        {
            bytes = sanitized_bytes;
        }
        let bom_length = if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        Ok((Bytes::from(bytes).slice(bom_length..), permits))
    }

    pub fn acquire_permits(&self, permits: usize) -> Result<SemaphorePermit<'_>, Rejection> {
        self.0.try_acquire_many(u32::try_from(permits).unwrap_or(u32::MAX)).map_err(|_| {
            Rejection::busy(
                "The server has no capacity for more pending requests. Nothing was done; try again shortly.",
            )
        })
    }
}

fn check_body_size(byte_count: usize) -> Result<(), Rejection> {
    if byte_count <= MAX_BODY_BYTES {
        return Ok(());
    }
    let message = format!("The request body exceeds the limit of {MAX_BODY_BYTES} bytes.");
    Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

/// Splits a JSON-RPC batch into its messages. `None` if `body` is not a non-empty array.
pub fn split_batch(body: &Bytes) -> Option<Vec<Bytes>> {
    let is_array = body.trim_ascii_start().starts_with(b"[");
    let messages: Vec<&RawValue> = is_array.then(|| serde_json::from_slice(body).ok())??;
    let messages = messages.iter().map(|message| body.slice_ref(message.get().as_bytes()));
    Some(messages.collect()).filter(|messages: &Vec<_>| !messages.is_empty())
}
