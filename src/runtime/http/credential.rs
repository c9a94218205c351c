//! The `Credential` trait, and the credentials whose values come from variables.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{HttpSource, Request};
use crate::runtime::manifest::{self, ApiKeyLocation};
use crate::runtime::{
    BoxFuture, CallContext, CallError, CowStr, Template, template::encode_component,
};

pub trait Credential: Send + Sync {
    /// Fails with the name of the variable or header that is required but unset.
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError>;

    /// Adds the credential to `request`. A secret that is not a variable must be passed to
    /// [`CallContext::register_secret`].
    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        source: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>>;

    /// Called when `_rejected_request` gets a 401. Returns true if `apply_to_request` may now
    /// produce a new value.
    fn expire_token(&self, _call: &CallContext, _rejected_request: &Request) -> bool {
        false
    }

    /// Whether some of this credential's variables are set, although [`Self::check_configuration`]
    /// fails.
    fn is_partially_configured(&self, _call: &CallContext) -> bool {
        false
    }

    fn get_priority(&self) -> CredentialPriority {
        CredentialPriority::Normal
    }
}

/// Ranks credential types by the likelihood that a user has that type, in descending order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CredentialPriority {
    /// A token in the `Authorization` header.
    Preferred,
    Normal,
    /// A password, or an API key in the query string.
    Discouraged,
    /// A session cookie, or a header that supplements a credential, such as `Sudo`.
    Lowest,
}

/// A token sent as `Authorization: Bearer TOKEN`.
pub struct BearerCredential {
    token: Template,
}

impl BearerCredential {
    pub fn new(config: &manifest::Bearer) -> Self {
        let manifest::Bearer { token } = config;
        Self { token: Template::from(token) }
    }

    fn add_to_request(&self, token: &str, request: &mut Request) -> Result<(), CallError> {
        request.set_header("authorization", &format!("Bearer {token}"))
    }
}

/// HTTP Basic authentication. A password may be empty.
pub struct BasicCredential {
    username: Template,
    password: Template,
}

impl BasicCredential {
    pub fn new(config: &manifest::Basic) -> Self {
        let manifest::Basic { username, password } = config;
        Self { username: Template::from(username), password: Template::from(password) }
    }
}

pub struct ApiKey {
    location: ApiKeyLocation,
    name: CowStr,
    value: Template,
}

impl ApiKey {
    pub fn new(config: &manifest::ApiKey) -> Self {
        let manifest::ApiKey { location, name, value } = config;
        Self { location: *location, name: name.clone(), value: Template::from(value) }
    }

    fn estimate_priority(&self) -> CredentialPriority {
        let name = self.name.to_ascii_lowercase();
        let has_credential_name =
            ["key", "token", "auth", "secret"].iter().any(|keyword| name.contains(keyword));
        match self.location {
            ApiKeyLocation::Header if name == "authorization" => CredentialPriority::Preferred,
            ApiKeyLocation::Header if has_credential_name => CredentialPriority::Normal,
            ApiKeyLocation::Query if has_credential_name => CredentialPriority::Discouraged,
            _ => CredentialPriority::Lowest,
        }
    }

    fn add_to_request(&self, key: &str, request: &mut Request) -> Result<(), CallError> {
        match self.location {
            ApiKeyLocation::Header => request.set_header(&self.name, key)?,
            ApiKeyLocation::Cookie => request.add_cookie(&self.name, key)?,
            ApiKeyLocation::Query => {
                // Removes any query parameter of the same name, which would precede the API key:
                // many servers use the first value.
                let prefix = format!("{}=", encode_component(&self.name));
                request.query.retain(|pair| !pair.starts_with(&prefix));
                request.add_query_parameter(&self.name, key);
            }
        }
        Ok(())
    }
}

/// Implements [`Credential`] for a type with one template. No credential is sent if the template's
/// variable is optional and unset.
macro_rules! impl_static_credential {
    ($type:ty, $field:ident, $add:expr, $priority:expr) => {
        impl Credential for $type {
            fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
                self.$field.require_variables(&call.scope)
            }

            fn get_priority(&self) -> CredentialPriority {
                $priority(self)
            }

            fn apply_to_request<'a>(
                &'a self,
                call: &'a CallContext,
                _: &'a HttpSource,
                request: &'a mut Request,
            ) -> BoxFuture<'a, Result<(), CallError>> {
                Box::pin(async move {
                    let value = self.$field.render_optional(&call.scope.with_secrets())?;
                    value.map_or(Ok(()), |value| $add(self, &value, request))
                })
            }
        }
    };
}

impl_static_credential!(BearerCredential, token, BearerCredential::add_to_request, |_| {
    CredentialPriority::Preferred
});
impl_static_credential!(ApiKey, value, ApiKey::add_to_request, ApiKey::estimate_priority);

impl Credential for BasicCredential {
    /// The user name or the password may be empty: Stripe has no password, and Azure DevOps no user
    /// name.
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
        let has_password =
            self.password.iter_env_variables().any(|name| call.server.env().get(name).is_some());
        if has_password { Ok(()) } else { self.username.require_variables(&call.scope) }
    }

    fn get_priority(&self) -> CredentialPriority {
        CredentialPriority::Discouraged
    }

    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        _: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(async move {
            let scope = call.scope.with_secrets();
            let (username, password) =
                (self.username.render_optional(&scope)?, self.password.render_optional(&scope)?);
            let (username, password) = (username.unwrap_or_default(), password.unwrap_or_default());
            if username.is_empty() && (password.is_empty() || self.password.is_literal()) {
                return Ok(());
            }
            // With an empty password, the user name is the API key.
            if password.is_empty() {
                call.register_secret(&username);
            }
            let pair = format!("{username}:{password}");
            let encoded_pair = BASE64_STANDARD.encode(&pair);
            call.register_secret(&encoded_pair);
            if !username.is_empty() && !password.is_empty() {
                call.register_secret(&pair);
            }
            request.set_header("authorization", &format!("Basic {encoded_pair}"))
        })
    }
}
