//! `login`: obtains a user's own tokens for an API, and stores them for the server.

mod authorization_code;
mod callback;
mod device_code;

use std::sync::Arc;

use crate::runtime::auth::token::{EndpointError, OAuth2, StoredTokens};
use crate::runtime::http::{HttpSource, Request};
use crate::runtime::manifest::{self, Manifest};
use crate::runtime::{CallContext, CallError, ServerState, Template};

/// Logs in to `source_name`, or else to each source that has a login. Prompts go to stderr.
pub async fn log_in(
    server: Arc<ServerState>,
    source_name: Option<&str>,
    prefers_device_flow: bool,
) -> Result<(), CallError> {
    let call = CallContext::new(server.clone());
    for (name, config) in select_logins(&server.manifest, source_name, &call)? {
        log_in_to_source(&call, name, config, prefers_device_flow).await?;
    }
    Ok(())
}

/// Selects the logins to perform, omitting those whose client ID is unset, such as an unused
/// imported scheme.
fn select_logins<'a>(
    manifest: &'a Manifest,
    source_name: Option<&str>,
    call: &CallContext,
) -> Result<Vec<(&'a str, &'a manifest::OAuth2)>, CallError> {
    let mut logins = Vec::from_iter(manifest.list_logins());
    if let Some(source_name) = source_name {
        let mut names = Vec::from_iter(logins.iter().map(|(name, _)| format!("`{name}`")));
        names.dedup();
        logins.retain(|(name, _)| *name == source_name);
        if logins.is_empty() {
            return Err(CallError::setup(format!(
                "`{source_name}` is not a source with a login; expected one of {}",
                names.join(", ")
            )));
        }
    }
    let find_unset_variable = |config: &manifest::OAuth2| {
        let client_id = Template::from(&config.client_id);
        let variable =
            client_id.iter_env_variables().find(|name| call.server.env().get(name).is_none());
        variable.map(str::to_owned)
    };
    let unset_variable = logins.iter().find_map(|(_, config)| find_unset_variable(config));
    logins.retain(|(_, config)| find_unset_variable(config).is_none());
    match unset_variable {
        Some(variable) if logins.is_empty() => Err(CallError::setup(format!(
            "{variable} is not set; set it to the OAuth client's ID, in the environment or with --env-file"
        ))),
        _ => Ok(logins),
    }
}

async fn log_in_to_source(
    call: &CallContext,
    name: &str,
    config: &manifest::OAuth2,
    prefers_device_flow: bool,
) -> Result<(), CallError> {
    let (source, oauth2) = (&create_source(&call.server.manifest, name)?, OAuth2::new(config));
    let base_url = source.resolve_base_url(call, &Request::default())?;
    let client = oauth2.client.create_client(call, source, base_url)?;
    let token_url = client.resolve_url(&oauth2.token_url, "token_url")?;
    let key = oauth2.build_login_key(&client)?;
    let build_store_error = |error| CallError::setup(format!("cannot store the login: {error}"));
    // An unusable state directory is reported before the user authenticates.
    drop(key.lock_entry().await.map_err(build_store_error)?);

    eprintln!("Logging in to `{name}`.");
    let (token, response) = match (&config.authorization_url, &config.device_url) {
        (Some(url), _) if !prefers_device_flow => {
            let url = client.resolve_url(&url.into(), "authorization_url")?;
            let redirect_url = config.redirect_url.as_deref();
            authorization_code::request_token(&client, url, &token_url, redirect_url, &oauth2.scope)
                .await?
        }
        (_, Some(url)) => {
            let url = client.resolve_url(&url.into(), "device_url")?;
            device_code::request_token(&client, &url, &token_url, &oauth2.scope).await?
        }
        (_, None) => {
            let message = format!("--device requires `device_url`, which `{name}` does not set");
            return Err(CallError::setup(message));
        }
    };
    let refresh_token = response["refresh_token"].as_str().filter(|token| !token.is_empty());
    let tokens = StoredTokens::new(Some(&token), refresh_token.map(str::to_owned));
    let entry = key.lock_entry().await.map_err(build_store_error)?;
    entry.write_tokens(&tokens).map_err(build_store_error)?;
    eprintln!("Logged in to `{name}`. The tokens are in {}.", entry.path().display());
    if refresh_token.is_none() && tokens.expires_at.is_some() {
        eprintln!(
            "note: no refresh token was issued, so the login expires with its access token. Many \
             providers require the scope `offline_access`."
        );
    }
    Ok(())
}

/// Creates an HTTP source with the URL and TLS settings of source `name`, which may be of any kind
/// that uses HTTP.
fn create_source(manifest: &Manifest, name: &str) -> Result<HttpSource, CallError> {
    let config = manifest.find_source(name).and_then(manifest::Source::as_http);
    let config =
        config.ok_or_else(|| CallError::setup(format!("source `{name}` has no HTTP URL")))?;
    let config = manifest::HttpSource { auth: Vec::new(), schemes: Vec::new(), ..config.clone() };
    HttpSource::new(&config, |_| {
        Err(CallError::setup("the login client does not use the source's credentials"))
    })
}

impl From<EndpointError> for CallError {
    fn from(error: EndpointError) -> Self {
        Self::upstream(error.message)
    }
}

/// Removes control characters from a server's `text`, to prevent terminal escape injection.
fn remove_control_characters(text: &str) -> String {
    text.replace(char::is_control, "")
}
