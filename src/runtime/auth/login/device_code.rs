//! The device authorization grant (RFC 8628).

use std::time::{Duration, Instant};

use reqwest::Url;

use super::remove_control_characters;
use crate::runtime::auth::token::{OAuthClient, Token, read_seconds};
use crate::runtime::{CallError, Json};

/// The default polling interval, and the increment after a `slow_down` error.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_CODE_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// The limit on consecutive polls that fail without an OAuth error, such as network errors.
const MAX_CONSECUTIVE_FAILURES: u32 = 3;

pub async fn request_token(
    client: &OAuthClient,
    device_url: &Url,
    token_url: &Url,
    scope: &str,
) -> Result<(Token, Json), CallError> {
    let response = client.post_form(device_url, &[("scope", scope)]).await?;
    let get_field = |name: &str| {
        let format_message = || format!("the response from `device_url` has no `{name}`");
        response[name].as_str().ok_or_else(|| CallError::upstream(format_message()))
    };
    let device_code = get_field("device_code")?;
    client.call.register_secret(device_code);
    // Google names the field `verification_url`.
    let url = get_field("verification_uri_complete")
        .or_else(|_| get_field("verification_url"))
        .or_else(|_| get_field("verification_uri"))?;
    let [url, user_code] = [url, get_field("user_code")?].map(remove_control_characters);
    eprintln!("Open this URL on any device, and enter the code {user_code}:\n\n  {url}\n");

    let code_lifetime = read_seconds(&response["expires_in"]).unwrap_or(DEFAULT_CODE_LIFETIME);
    let mut poll_interval = read_seconds(&response["interval"]).unwrap_or(POLL_INTERVAL);
    let fields = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
        ("device_code", device_code),
    ];
    let (start_time, mut failure_count) = (Instant::now(), 0);
    while start_time.elapsed() < code_lifetime {
        tokio::time::sleep(poll_interval.min(code_lifetime)).await;
        let error = match client.request_token(token_url, &fields).await {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        failure_count = if error.code.is_none() { failure_count + 1 } else { 0 };
        match error.code.as_deref() {
            Some("authorization_pending") => {}
            Some("slow_down") => poll_interval = poll_interval.saturating_add(POLL_INTERVAL),
            None if failure_count < MAX_CONSECUTIVE_FAILURES => {}
            _ => return Err(error.into()),
        }
    }
    Err(CallError::upstream(format!("the code {user_code} expired before it was entered")))
}
