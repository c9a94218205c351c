//! The authorization code grant with PKCE and a loopback redirect (RFC 7636 and RFC 8252).

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Url;
use ring::digest::{SHA256, digest};

use super::callback::CallbackListener;
use crate::runtime::auth::token::{OAuthClient, Token};
use crate::runtime::{CallError, Json};

const AUTHORIZATION_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub async fn request_token(
    client: &OAuthClient,
    mut authorization_url: Url,
    token_url: &Url,
    redirect_url: Option<&str>,
    scope: &str,
) -> Result<(Token, Json), CallError> {
    let listener = CallbackListener::bind(redirect_url).await?;
    let (state, code_verifier) = (generate_random_string()?, generate_random_string()?);
    let code_challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, code_verifier.as_bytes()));
    let mut fields = vec![
        ("response_type", "code"),
        ("client_id", client.client_id.as_deref().unwrap_or_default()),
        ("redirect_uri", &listener.redirect_url),
        ("scope", scope),
        ("state", &state),
        ("code_challenge", &code_challenge),
        ("code_challenge_method", "S256"),
    ];
    fields.extend(client.params.iter().map(|(name, value)| (&**name, value.as_str())));
    // OpenID Connect Core section 11: without consent, a provider ignores `offline_access`.
    let has_prompt = fields.iter().any(|(name, _)| *name == "prompt")
        || authorization_url.query_pairs().any(|(name, _)| name == "prompt");
    if !has_prompt && scope.split(' ').any(|name| name == "offline_access") {
        fields.push(("prompt", "consent"));
    }
    fields.retain(|(_, value)| !value.is_empty());
    authorization_url.query_pairs_mut().extend_pairs(fields);

    eprintln!("Open this URL in a browser on this machine:\n\n  {authorization_url}\n");
    open_browser(&authorization_url);
    let code_result =
        tokio::time::timeout(AUTHORIZATION_TIMEOUT, listener.wait_for_code(&state)).await;
    let authorization_code = code_result.map_err(|_| {
        CallError::upstream(format!("the login timed out after {AUTHORIZATION_TIMEOUT:?}"))
    })??;
    let fields = [
        ("grant_type", "authorization_code"),
        ("code", &authorization_code),
        ("redirect_uri", &listener.redirect_url),
        ("code_verifier", &code_verifier),
    ];
    Ok(client.request_token(token_url, &fields).await?)
}

fn generate_random_string() -> Result<String, CallError> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| CallError::setup(format!("cannot generate random bytes: {error}")))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Runs `BROWSER`, or the default browser if stderr is a terminal. Spawn errors are ignored.
fn open_browser(url: &Url) {
    let (program, arguments): (_, &[&str]) = match std::env::var_os("BROWSER") {
        Some(program) => (program, &[]),
        None if !io::stderr().is_terminal() => return,
        None if cfg!(windows) => ("rundll32".into(), &["url.dll,FileProtocolHandler"]),
        None if cfg!(target_os = "macos") => ("open".into(), &[]),
        None => ("xdg-open".into(), &[]),
    };
    let mut command = Command::new(program);
    command.args(arguments).arg(url.as_str());
    let _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
