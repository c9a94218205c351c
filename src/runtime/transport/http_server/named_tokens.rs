//! `serve.auth.tokens`: one static bearer token for each caller.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::auth::{reject_static_token, render_static_token};
use super::{Authenticator, AuthenticatorFactory, Rejection};
use crate::runtime::manifest::{NamedToken, NamedTokens};
use crate::runtime::{
    BoxFuture, CallError, Caller, Identity, JsonObject, JsonTemplate, ServerState, Template,
};

/// Pairs each bearer token with its caller's identity.
struct NamedTokenAuthenticator(Vec<(String, Arc<Identity>)>);

impl AuthenticatorFactory for NamedTokens {
    fn create_authenticator(
        &self,
        server: &Arc<ServerState>,
    ) -> Result<Box<dyn Authenticator>, CallError> {
        let mut entries: Vec<(String, Arc<Identity>)> = Vec::new();
        for (id, NamedToken { token, scopes, claims }) in &self.tokens {
            let setting_name = format!("serve.auth.tokens.{id}");
            let consequence = format!("`{id}` cannot authenticate");
            let token =
                render_static_token(&Template::from(token), server, &setting_name, &consequence);
            let Some(token) = token else { continue };
            if let Some((_, existing_identity)) =
                entries.iter().find(|(existing_token, _)| *existing_token == token)
            {
                return Err(CallError::setup(format!(
                    "`{setting_name}` has the same token as `{}`; each caller requires a unique token",
                    existing_identity.id()
                )));
            }
            let claims = match claims {
                Some(claims) => {
                    JsonTemplate::new(claims.0.clone()).evaluate_object(&server.scope, "claims")?
                }
                None => JsonObject::new(),
            };
            let scopes = scopes.iter().map(ToString::to_string).collect();
            entries.push((token, Identity::new(id.to_string(), Some(scopes), claims).into()));
        }
        Ok(Box::new(NamedTokenAuthenticator(entries)))
    }
}

impl Authenticator for NamedTokenAuthenticator {
    fn authenticate_token<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Caller, Rejection>> {
        let entry = token.and_then(|actual_token| {
            self.0.iter().find(|(expected_token, _)| {
                actual_token.as_bytes().ct_eq(expected_token.as_bytes()).into()
            })
        });
        let caller = entry.map(|(_, identity)| identity.clone().into());
        Box::pin(std::future::ready(caller.ok_or_else(|| reject_static_token(token))))
    }
}
