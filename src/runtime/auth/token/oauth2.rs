//! The `oauth2` credential: selects the grant that its settings describe (RFC 6749).

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use reqwest::Url;

use super::endpoint::render_setting;
use super::refresh::{RefreshGrant, RefreshState, SETTINGS_HINT};
use super::store::TokenKey;
use super::{ClientSettings, OAuthClient, Token, TokenCache};
use crate::runtime::http::{Credential, HttpSource, Request};
use crate::runtime::manifest;
use crate::runtime::{BoxFuture, CallContext, CallError, Template, format_login_command};

pub struct OAuth2 {
    pub client: ClientSettings,
    pub token_url: Template,
    /// The scopes, separated by spaces.
    pub scope: String,
    refresh_url: Option<Template>,
    refresh_token: Option<Template>,
    token: Option<Template>,
    username: Option<Template>,
    password: Option<Template>,
    has_login: bool,
    cache: TokenCache,
    refresh_state: Arc<Mutex<RefreshState>>,
}

enum Grant {
    ClientCredentials,
    Password { username: String, password: String },
    RefreshToken(String),
    StoredLogin,
}

impl OAuth2 {
    pub fn new(config: &manifest::OAuth2) -> Self {
        let manifest::OAuth2 {
            token_url,
            refresh_url,
            authorization_url: _,
            device_url: _,
            redirect_url: _,
            client_id,
            client_secret,
            refresh_token,
            token,
            username,
            password,
            scopes,
            params,
            client_auth,
        } = config;
        Self {
            client: ClientSettings::new(client_id, client_secret.as_ref(), params, *client_auth),
            token_url: Template::from(token_url),
            scope: scopes.join(" "),
            refresh_url: refresh_url.as_ref().map(Template::from),
            refresh_token: refresh_token.as_ref().map(Template::from),
            token: token.as_ref().map(Template::from),
            username: username.as_ref().map(Template::from),
            password: password.as_ref().map(Template::from),
            has_login: config.has_login(),
            cache: Default::default(),
            refresh_state: Default::default(),
        }
    }

    /// Builds a login's store key, which depends on the scopes and `params`.
    pub fn build_login_key(&self, client: &OAuthClient) -> Result<TokenKey, CallError> {
        let params = client.params.iter().map(|(name, value)| format!("\n{name}={value}"));
        let grant_id = format!("login\n{}{}", self.scope, String::from_iter(params));
        Ok(build_key(client, &client.resolve_url(&self.token_url, "token_url")?, grant_id))
    }

    /// Selects the grant type. The error names the unset variable of the most probable grant.
    fn select_grant(&self, call: &CallContext) -> Result<Grant, CallError> {
        let require_setting = |setting: &Template| setting.require_variables(&call.scope);
        if let Some(token) = render_setting(self.refresh_token.as_ref(), call)? {
            return require_setting(&self.client.client_id).map(|()| Grant::RefreshToken(token));
        }
        if let Some(username) = render_setting(self.username.as_ref(), call)? {
            self.password.iter().try_for_each(require_setting)?;
            let password = render_setting(self.password.as_ref(), call)?.unwrap_or_default();
            return Ok(Grant::Password { username, password });
        }
        if self.has_login {
            require_setting(&self.client.client_id)?;
            if call.caller.is_remote() {
                return Err(CallError::refused(
                    "This API requires an interactive login, which is never used for a caller over HTTP. Ask the user to run the server over stdio, or to configure `token_exchange` or `refresh_token`.",
                ));
            }
            return Ok(Grant::StoredLogin);
        }
        if render_setting(self.client.client_secret.as_ref(), call)?.is_none() {
            self.username.iter().try_for_each(require_setting)?;
        }
        self.client.require_credentials(call).map(|()| Grant::ClientCredentials)
    }

    /// Calls [`Self::select_grant`], and adds the pre-issued token's variable name to the error.
    fn require_grant(&self, call: &CallContext) -> Result<Grant, CallError> {
        self.select_grant(call).map_err(|mut error| {
            if let Some(variable) = self.token.iter().flat_map(Template::iter_env_variables).next()
            {
                error.message += &format!(" Alternatively, set {variable} to an access token.");
            }
            error
        })
    }

    fn prepare_fetch(
        &self,
        grant: Grant,
        client: OAuthClient,
    ) -> Result<BoxFuture<'static, Result<Token, String>>, CallError> {
        let url = client.resolve_url(&self.token_url, "token_url")?;
        let scope = self.scope.clone();
        Ok(match grant {
            Grant::ClientCredentials => async move {
                let fields = [("grant_type", "client_credentials"), ("scope", &scope)];
                fetch_token(&client, &url, &fields, SETTINGS_HINT).await
            }
            .boxed(),
            Grant::Password { username, password } => async move {
                client.call.register_secret(&password);
                let fields = [
                    ("grant_type", "password"),
                    ("username", &username),
                    ("password", &password),
                    ("scope", &scope),
                ];
                let hint = "Ask the user to check the user name and password.";
                fetch_token(&client, &url, &fields, hint).await
            }
            .boxed(),
            Grant::RefreshToken(token) => {
                let key = build_key(&client, &url, token.clone());
                self.create_refresh_grant(client, key)?.redeem_configured_token(token).boxed()
            }
            Grant::StoredLogin => {
                let key = self.build_login_key(&client)?;
                let hint = format!(
                    "Ask the user to run `{}` in a terminal, with the same environment variables as this server, and then call again.",
                    format_login_command()
                );
                self.create_refresh_grant(client, key)?.resume_login(hint).boxed()
            }
        })
    }

    fn create_refresh_grant(
        &self,
        client: OAuthClient,
        key: TokenKey,
    ) -> Result<RefreshGrant, CallError> {
        // A user may grant fewer scopes than requested, and a refresh cannot exceed the granted
        // scopes.
        let is_user_grant = self.has_login || self.username.is_some();
        let url = self.refresh_url.as_ref().unwrap_or(&self.token_url);
        Ok(RefreshGrant {
            url: client.resolve_url(url, "token_url")?,
            scope: if is_user_grant { String::new() } else { self.scope.clone() },
            state: self.refresh_state.clone(),
            client,
            key,
        })
    }
}

fn build_key(client: &OAuthClient, token_url: &Url, grant_id: String) -> TokenKey {
    let client_id = client.client_id.clone().unwrap_or_default();
    TokenKey { token_url: token_url.to_string(), client_id, grant_id }
}

async fn fetch_token(
    client: &OAuthClient,
    url: &Url,
    fields: &[(&str, &str)],
    invalid_grant_hint: &str,
) -> Result<Token, String> {
    match client.request_token(url, fields).await {
        Ok((token, _)) => Ok(token),
        Err(error) => Err(error.format_with_hint(invalid_grant_hint, SETTINGS_HINT)),
    }
}

impl Credential for OAuth2 {
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
        render_setting(self.token.as_ref(), call)?
            .map_or_else(|| self.require_grant(call).map(drop), |_| Ok(()))
    }

    fn is_partially_configured(&self, call: &CallContext) -> bool {
        let settings =
            [&self.client.client_secret, &self.refresh_token, &self.username, &self.password];
        let settings = settings.into_iter().flatten().chain([&self.client.client_id]);
        settings
            .flat_map(Template::iter_env_variables)
            .any(|name| call.server.env().get(name).is_some())
    }

    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        source: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(async move {
            if let Some(token) = render_setting(self.token.as_ref(), call)? {
                return request.set_header("authorization", &format!("Bearer {token}"));
            }
            // The cache may contain a login's token, so a remote caller is rejected before the
            // lookup.
            if self.has_login {
                self.require_grant(call)?;
            }
            let target_request =
                Request { default_url: request.default_url.clone(), ..Request::default() };
            let fetch_token = || {
                let (grant, base_url) =
                    (self.require_grant(call)?, source.resolve_base_url(call, &target_request)?);
                self.prepare_fetch(grant, self.client.create_client(call, source, base_url)?)
            };
            self.cache.authorize_request(call, request, fetch_token).await
        })
    }

    fn expire_token(&self, _: &CallContext, rejected_request: &Request) -> bool {
        self.cache.expire_token(rejected_request)
    }
}
