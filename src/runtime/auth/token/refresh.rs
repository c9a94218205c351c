//! The refresh token grant, for a configured token or a stored login.

use std::sync::{Arc, Mutex};

use reqwest::Url;

use super::store::{LockedEntry, StoredTokens, TokenKey};
use super::{OAuthClient, Token};
use crate::runtime::{lock_mutex, log};

pub const SETTINGS_HINT: &str = "Ask the user to check the source's `oauth2` settings.";

/// A credential's in-memory state between token refreshes.
#[derive(Default)]
pub struct RefreshState {
    /// The latest rotated refresh token, if the store could not save it.
    unsaved_refresh_token: Option<String>,
    /// The last returned access token, which is expired or rejected when the next fetch starts.
    last_access_token: Option<String>,
}

pub struct RefreshGrant {
    pub client: OAuthClient,
    pub url: Url,
    pub key: TokenKey,
    pub scope: String,
    pub state: Arc<Mutex<RefreshState>>,
}

impl RefreshGrant {
    /// Redeems the latest refresh token that was rotated from the configured `initial_token`.
    pub async fn redeem_configured_token(self, initial_token: String) -> Result<Token, String> {
        let hint = "Ask the user for a new refresh token: the current token is expired or revoked.";
        // A lock error is not fatal: on a read-only file system, the token is stored in memory.
        let entry = self.key.lock_entry().await;
        let unsaved_token = lock_mutex(&self.state).unsaved_refresh_token.clone();
        let latest_token = match (&unsaved_token, &entry) {
            (None, Ok(entry)) => {
                read_stored_tokens(entry, "Ask the user for a new refresh token.")?.refresh_token
            }
            _ => unsaved_token.clone(),
        };
        let refresh_token = latest_token.unwrap_or(initial_token);
        let (token, next_token) = self.redeem_token(&refresh_token, hint).await?;
        if next_token != refresh_token || unsaved_token.is_some() {
            self.save_tokens(entry, StoredTokens::new(None, Some(next_token)));
        }
        Ok(token)
    }

    /// Returns the access token of the stored login, refreshed if necessary.
    pub async fn resume_login(self, login_hint: String) -> Result<Token, String> {
        let entry = self.key.lock_entry().await;
        let entry = entry.map_err(|error| format!("Cannot open the stored login: {error}."))?;
        let stored_tokens = read_stored_tokens(&entry, &login_hint)?;
        let RefreshState { unsaved_refresh_token, last_access_token } =
            std::mem::take(&mut *lock_mutex(&self.state));
        // Another process, or a new login, may have stored a newer access token.
        let stored_token = stored_tokens.get_access_token().filter(|token| {
            unsaved_refresh_token.is_none() && last_access_token.as_deref() != Some(token.value())
        });
        let token =
            match (stored_token, unsaved_refresh_token.clone().or(stored_tokens.refresh_token)) {
                (Some(token), _) => token,
                (None, Some(refresh_token)) => {
                    lock_mutex(&self.state).unsaved_refresh_token = unsaved_refresh_token;
                    let (token, next_token) =
                        self.redeem_token(&refresh_token, &login_hint).await?;
                    self.save_tokens(Ok(entry), StoredTokens::new(Some(&token), Some(next_token)));
                    token
                }
                (None, None) if stored_tokens.access_token.is_some() => {
                    return Err(format!("The login is expired or revoked. {login_hint}"));
                }
                (None, None) => return Err(format!("No user is logged in. {login_hint}")),
            };
        lock_mutex(&self.state).last_access_token = Some(token.value().to_owned());
        Ok(token)
    }

    /// Returns the access token, and the refresh token for the next request.
    async fn redeem_token(
        &self,
        refresh_token: &str,
        invalid_grant_hint: &str,
    ) -> Result<(Token, String), String> {
        self.client.call.register_secret(refresh_token);
        let fields = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
            ("scope", &self.scope),
        ];
        let result = self.client.request_token(&self.url, &fields).await;
        let (token, response) =
            result.map_err(|error| error.format_with_hint(invalid_grant_hint, SETTINGS_HINT))?;
        let rotated_token = response["refresh_token"].as_str().filter(|token| !token.is_empty());
        Ok((token, rotated_token.unwrap_or(refresh_token).to_owned()))
    }

    fn save_tokens(&self, entry: std::io::Result<LockedEntry>, tokens: StoredTokens) {
        let error = entry.and_then(|entry| entry.write_tokens(&tokens)).err();
        lock_mutex(&self.state).unsaved_refresh_token =
            tokens.refresh_token.filter(|_| error.is_some());
        if let Some(error) = error {
            let message = format!(
                "cannot store the rotated refresh token, so a restart will discard the token \
                 ({error}); set MCP_STATE_DIR to a writable directory"
            );
            log::write_event("warn", &message);
        }
    }
}

/// Reads the stored tokens. An unreadable file is an error, because reusing the initial token can
/// cause the issuer to revoke the grant.
fn read_stored_tokens(entry: &LockedEntry, hint: &str) -> Result<StoredTokens, String> {
    entry.read_tokens().map_err(|error| {
        format!("Cannot read the stored tokens in {}: {error}. {hint}", entry.path().display())
    })
}
