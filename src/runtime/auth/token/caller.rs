//! Each caller's own upstream credential, from a header of their request. It is never stored.

use crate::runtime::http::{Credential, HttpSource, Request};
use crate::runtime::manifest;
use crate::runtime::{BoxFuture, CallContext, CallError, CowStr, Template};

pub struct CallerCredential {
    source_header: CowStr,
    header: Option<CowStr>,
    local_value: Option<Template>,
}

impl CallerCredential {
    pub fn new(config: &manifest::CallerCredential) -> Self {
        let manifest::CallerCredential { from, header, local } = config;
        Self {
            source_header: from.clone(),
            header: header.clone(),
            local_value: local.as_ref().map(Template::from),
        }
    }

    fn resolve_value(&self, call: &CallContext) -> Result<String, CallError> {
        let source_header = &self.source_header;
        let mut values =
            call.caller.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(source_header));
        match (values.next(), values.next(), &self.local_value) {
            (Some((_, value)), None, _) if !value.is_empty() => Ok(value.clone()),
            _ if call.caller.is_remote() => Err(CallError::refused(format!(
                "The header `{source_header}` must be sent exactly once, with the caller's API credential \
                 and not this server's token. Ask the user to set the header in the client's \
                 configuration."
            ))),
            (_, _, Some(local_value)) => {
                local_value.require_variables(&call.scope)?;
                local_value.render_text(&call.scope.with_secrets())
            }
            _ if call.interceptor().is_some() => Ok(format!("[{source_header}]")),
            _ => Err(CallError::setup(format!(
                "The caller's `{source_header}` header is required, but request headers are available only when the server runs with --http."
            ))),
        }
    }

    fn add_to_request(&self, call: &CallContext, request: &mut Request) -> Result<(), CallError> {
        let value = self.resolve_value(call)?;
        // Callers often include the scheme, as in `Bearer TOKEN` or `Basic …`.
        let credentials = value.split_once(' ').map(|(_, secret)| secret);
        if call.interceptor().is_none() {
            call.register_secret(credentials.unwrap_or(&value));
        }
        match (&self.header, credentials) {
            (Some(header), _) => request.set_header(header, &value),
            (None, Some(_)) => request.set_header("authorization", &value),
            (None, None) => request.set_header("authorization", &format!("Bearer {value}")),
        }
    }
}

impl Credential for CallerCredential {
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
        self.resolve_value(call).map(drop)
    }

    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        _: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(std::future::ready(self.add_to_request(call, request)))
    }
}
