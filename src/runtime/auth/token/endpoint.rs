//! Requests to an OAuth 2.0 authorization server, with client authentication (RFC 6749).

use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;

use super::Token;
use crate::runtime::http::{HttpSource, Request};
use crate::runtime::manifest::{ClientAuth, TemplateText};
use crate::runtime::template::{encode_component, encode_pair};
use crate::runtime::tls::Tls;
use crate::runtime::{
    CallContext, CallError, CowStr, Json, Limits, Template, lock_mutex, to_plain_text,
};

/// The token endpoint's response timeout, which is short because every call waits for the same
/// token request.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: u32 = 1_000_000;
const MAX_RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// Error codes that an endpoint returns only after it has authenticated the client.
const GRANT_ERRORS: [&str; 7] = [
    "invalid_grant",
    "invalid_scope",
    "invalid_target",
    "authorization_pending",
    "slow_down",
    "access_denied",
    "expired_token",
];

/// The settings of an OAuth client, as templates.
pub struct ClientSettings {
    pub client_id: Template,
    pub client_secret: Option<Template>,
    params: Vec<(CowStr, Template)>,
    client_auth: Option<ClientAuth>,
    /// The client authentication method that the endpoint last accepted.
    accepted_auth: Arc<Mutex<Option<ClientAuth>>>,
}

/// An OAuth client with every setting rendered.
pub struct OAuthClient {
    /// A context with no caller, deadline or trace, because calls share a token request.
    pub call: CallContext,
    pub client_id: Option<String>,
    /// The rendered `params`.
    pub params: Vec<(CowStr, String)>,
    client_secret: Option<String>,
    client_auth: Option<ClientAuth>,
    accepted_auth: Arc<Mutex<Option<ClientAuth>>>,
    base_url: Url,
    tls: Tls,
}

pub struct EndpointError {
    /// The `error` field of the response, such as `invalid_grant`.
    pub code: Option<String>,
    /// The redacted error message, as a single sentence.
    pub message: String,
}

impl ClientSettings {
    pub fn new(
        client_id: &TemplateText,
        client_secret: Option<&TemplateText>,
        params: &[(CowStr, TemplateText)],
        client_auth: Option<ClientAuth>,
    ) -> Self {
        Self {
            client_id: client_id.into(),
            client_secret: client_secret.map(Template::from),
            params: Template::from_pairs(params),
            client_auth,
            accepted_auth: Arc::default(),
        }
    }

    /// Fails if a variable of `client_id` or `client_secret` is unset.
    pub fn require_credentials(&self, call: &CallContext) -> Result<(), CallError> {
        let mut settings = std::iter::once(&self.client_id).chain(&self.client_secret);
        settings.try_for_each(|setting| setting.require_variables(&call.scope))
    }

    /// Creates a client from these settings. Relative endpoints are resolved against `base_url`,
    /// the URL of `source`.
    pub fn create_client(
        &self,
        call: &CallContext,
        source: &HttpSource,
        base_url: Url,
    ) -> Result<OAuthClient, CallError> {
        let mut call = CallContext::new(call.server.clone());
        call.limits = Limits::new().read_bytes(MAX_RESPONSE_BYTES);
        let mut params = Vec::new();
        for (name, setting) in &self.params {
            params.extend(render_setting(Some(setting), &call)?.map(|value| (name.clone(), value)));
        }
        Ok(OAuthClient {
            client_id: render_setting(Some(&self.client_id), &call)?.filter(|id| !id.is_empty()),
            client_secret: render_setting(self.client_secret.as_ref(), &call)?,
            client_auth: self.client_auth,
            accepted_auth: self.accepted_auth.clone(),
            tls: source.tls.clone(),
            base_url,
            params,
            call,
        })
    }
}

/// Renders `setting`. Returns `None` if it is absent, or reads an unset optional variable.
pub fn render_setting(
    setting: Option<&Template>,
    call: &CallContext,
) -> Result<Option<String>, CallError> {
    setting.map_or(Ok(None), |setting| setting.render_optional(&call.server.scope.with_secrets()))
}

impl OAuthClient {
    /// Renders an endpoint's URL. `key` names the setting in the error.
    pub fn resolve_url(&self, setting: &Template, key: &str) -> Result<Url, CallError> {
        let url = self.base_url.join(setting.render_setting(&self.call.server)?.trim());
        match url {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) => Err(CallError::setup(format!("`{key}` is not an http:// or https:// URL."))),
            Err(error) => Err(CallError::setup(format!("`{key}` is not valid: {error}."))),
        }
    }

    /// Posts `fields` and `params`. A field with an empty value is omitted, which RFC 6749 defines
    /// as equivalent. If `client_auth` is unset, tries `Basic` and then `Body`.
    pub async fn post_form(
        &self,
        url: &Url,
        fields: &[(&str, &str)],
    ) -> Result<Json, EndpointError> {
        let endpoint = HttpSource::from_url(url.as_str(), self.tls.clone());
        let auth_method = self.client_auth.or(*lock_mutex(&self.accepted_auth));
        let mut method = auth_method.unwrap_or(ClientAuth::Basic);
        let mut result = self.send_request(&endpoint, fields, method).await;
        let can_fall_back = auth_method.is_none() && self.client_secret.is_some();
        if can_fall_back && result.as_ref().is_err_and(may_be_client_auth_error) {
            method = ClientAuth::Body;
            result = self.send_request(&endpoint, fields, method).await;
        }
        let response = result.map_err(|error| self.convert_request_error(&error))?;
        // GitHub and Slack report errors with the status 200.
        if response["error"].is_string() && !response["access_token"].is_string() {
            return Err(self.build_error("returned an error", &response));
        }
        *lock_mutex(&self.accepted_auth) = Some(method);
        Ok(response)
    }

    /// Requests an access token, and returns the token and the complete response.
    pub async fn request_token(
        &self,
        url: &Url,
        fields: &[(&str, &str)],
    ) -> Result<(Token, Json), EndpointError> {
        let response = self.post_form(url, fields).await?;
        let lifetime = read_seconds(&response["expires_in"]);
        // Shortens `lifetime` so that the token is renewed before it can expire in transit.
        let lifetime = lifetime.map(|lifetime| lifetime - (lifetime / 10).min(MAX_RENEWAL_MARGIN));
        match response["access_token"].as_str().and_then(|value| Token::new(value, lifetime)) {
            Some(token) => Ok((token, response)),
            None => Err(self.build_error("returned no access token", &response)),
        }
    }

    async fn send_request(
        &self,
        endpoint: &HttpSource,
        fields: &[(&str, &str)],
        method: ClientAuth,
    ) -> Result<Json, CallError> {
        let mut request = Request::new("POST", "")?;
        let mut form_fields = fields.to_vec();
        form_fields.extend(self.params.iter().map(|(name, value)| (&**name, value.as_str())));
        let client_id = self.client_id.as_deref().unwrap_or_default();
        match (method, &self.client_secret) {
            (ClientAuth::Basic, Some(secret)) => {
                let credentials =
                    format!("{}:{}", encode_component(client_id), encode_component(secret));
                let encoded_credentials = BASE64_STANDARD.encode(credentials);
                self.call.register_secret(&encoded_credentials);
                request.set_header("authorization", &format!("Basic {encoded_credentials}"))?;
            }
            (_, secret) => {
                form_fields.push(("client_id", client_id));
                form_fields.extend(secret.as_deref().map(|secret| ("client_secret", secret)));
            }
        }
        form_fields.retain(|(_, value)| !value.is_empty());
        let encoded_fields =
            Vec::from_iter(form_fields.iter().map(|(name, value)| encode_pair(name, value)));
        request.set_header("accept", "application/json")?;
        request.set_body("application/x-www-form-urlencoded", encoded_fields.join("&"))?;
        let response = endpoint.send_request(&self.call, request, &[]);
        let result = tokio::time::timeout(RESPONSE_TIMEOUT, response)
            .await
            .map_err(|_| CallError::upstream(format!("Timed out after {RESPONSE_TIMEOUT:?}.")))?;
        Ok(result?.into_json())
    }

    fn convert_request_error(&self, error: &CallError) -> EndpointError {
        match (error.status, &error.response) {
            (Some(status), Some(response)) => {
                self.build_error(&format!("returned HTTP {status}"), &response.to_json())
            }
            _ => {
                let message = self.call.redact_string(format!("The token request failed: {error}"));
                EndpointError { code: None, message }
            }
        }
    }

    /// Builds an error that includes only the error fields of `response`, because other fields may
    /// contain tokens.
    fn build_error(&self, summary: &str, response: &Json) -> EndpointError {
        let fields = ["error", "error_description"].iter().filter_map(|key| response[key].as_str());
        let details: String =
            fields.map(|value| format!(": {}", value.trim_end_matches('.'))).collect();
        EndpointError {
            code: response["error"].as_str().map(str::to_owned),
            message: self.call.redact_string(format!("The token endpoint {summary}{details}.")),
        }
    }
}

impl EndpointError {
    /// Returns the error message, followed by `invalid_grant_hint` if the error code is
    /// `invalid_grant`, and by `other_hint` otherwise.
    pub fn format_with_hint(&self, invalid_grant_hint: &str, other_hint: &str) -> String {
        let is_invalid_grant = self.code.as_deref() == Some("invalid_grant");
        let hint = if is_invalid_grant { invalid_grant_hint } else { other_hint };
        format!("{} {hint}", self.message)
    }
}

/// Reads a positive duration. Some servers send the number as a string.
pub fn read_seconds(value: &Json) -> Option<Duration> {
    let seconds = to_plain_text(value).parse().ok().filter(|seconds| *seconds > 0.0)?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn may_be_client_auth_error(error: &CallError) -> bool {
    let is_grant_error = error.response.as_ref().is_some_and(|response| {
        response.to_json()["error"].as_str().is_some_and(|code| GRANT_ERRORS.contains(&code))
    });
    matches!(error.status, Some(400 | 401 | 403)) && !is_grant_error
}
