//! Checks a request's host, origin and credentials, then routes it.

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode, header, request::Parts};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;

use super::access::{self, AccessPolicy};
use super::request_body::{self, RequestQueue};
use super::streamable::StreamableEndpoint;
use super::{Authenticator, Body, HttpListener, Rejection, Response, Transport};
use crate::runtime::{
    CallContext, CallError, Caller, ReloadableServer, log::RequestOrigin, protocol::Envelope,
};

pub struct Router {
    pub reloadable_server: Arc<ReloadableServer>,
    /// Cancelled at shutdown. In-flight calls continue, and listen-only streams end.
    pub drain_token: CancellationToken,
    pub(super) queue: RequestQueue,
    access_policy: AccessPolicy,
    authenticator: Option<Box<dyn Authenticator>>,
    streamable_endpoint: StreamableEndpoint,
    transports: Vec<Arc<dyn Transport>>,
}

/// A request that passed access control. The MCP token is removed from `head`.
#[derive(Clone)]
pub struct AuthenticatedRequest {
    pub head: Parts,
    pub body: Bytes,
    pub caller: Arc<Caller>,
}

impl Router {
    pub(super) fn new(
        listener: &HttpListener,
        reloadable_server: Arc<ReloadableServer>,
    ) -> Result<Self, CallError> {
        let server = reloadable_server.current_state();
        // An invalid `serve.store` fails at start-up, not at the first call.
        server.get_store()?;
        let authenticator =
            listener.auth.as_ref().map(|auth| auth.create_authenticator(&server)).transpose()?;
        let public_host =
            authenticator.as_ref().and_then(|authenticator| authenticator.public_host());
        Ok(Self {
            access_policy: AccessPolicy::new(listener, &server.scope, public_host)?,
            authenticator,
            drain_token: reloadable_server.drain_token.clone(),
            queue: RequestQueue::new(),
            streamable_endpoint: StreamableEndpoint::new(&reloadable_server),
            transports: listener.transports.clone(),
            reloadable_server,
        })
    }

    pub(super) async fn handle_request(
        &self,
        request: Request<Incoming>,
        local_address: IpAddr,
        peer_address: IpAddr,
    ) -> Response {
        // Health probes send no token and an arbitrary `Host`.
        if request.uri().path() == "/healthz" {
            return self.check_health(request.method()).unwrap_or_else(Rejection::into_response);
        }
        let forwarded_for =
            request.headers().get_all("x-forwarded-for").iter().next_back().cloned();
        let reject_request = |rejection: Rejection| {
            let forwarded_for = forwarded_for.as_ref().and_then(|value| value.to_str().ok());
            rejection.write_log(RequestOrigin::new(Some(peer_address), forwarded_for));
            rejection.into_response()
        };
        let origin = match self.access_policy.check_headers(request.headers(), local_address) {
            Ok(origin) => origin,
            Err(rejection) => return reject_request(rejection),
        };
        let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
            access::build_preflight_response(request.headers())
        } else {
            self.route_request(request, peer_address).await.unwrap_or_else(reject_request)
        };
        if let Some(origin) = origin {
            access::add_cors_headers(&mut response, origin);
        }
        response
    }

    fn check_health(&self, method: &Method) -> Result<Response, Rejection> {
        require_get_method(method)?;
        if self.drain_token.is_cancelled() {
            return Err(Rejection::busy("The server is shutting down."));
        }
        Ok(Body::json(r#"{"status":"ok"}"#))
    }

    async fn route_request(
        &self,
        request: Request<Incoming>,
        peer_address: IpAddr,
    ) -> Result<Response, Rejection> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path();
        let transport = self.transports.iter().find(|transport| transport.matches_path(path));
        if transport.is_none() && !matches!(path, "/mcp" | "/mcp/") {
            let document = self
                .authenticator
                .as_ref()
                .and_then(|authenticator| authenticator.get_metadata(path));
            let create_not_found_rejection =
                || Rejection::new(StatusCode::NOT_FOUND, "MCP is served at /mcp.");
            let document = document.ok_or_else(create_not_found_rejection)?;
            return require_get_method(&head.method).map(|()| document);
        }
        let caller = self.authenticate_caller(&mut head.headers).await?;
        let caller = Arc::new(Caller { address: Some(peer_address), ..caller });
        let (body, _permits) = self.queue.read_body(body).await?;
        self.check_scopes(&caller, &body)?;
        let request = AuthenticatedRequest { head, body, caller };
        match transport {
            Some(transport) => transport.handle_request(self, request),
            None => self.streamable_endpoint.handle_request(self, request).await,
        }
    }

    /// Authenticates the caller and removes the MCP token from every header, so that it cannot be
    /// forwarded upstream.
    async fn authenticate_caller(&self, headers: &mut HeaderMap) -> Result<Caller, Rejection> {
        let authorization = headers.remove(header::AUTHORIZATION);
        let token =
            authorization.as_ref().and_then(|value| parse_bearer_token(value.to_str().ok()?));
        let mut caller = match &self.authenticator {
            Some(authenticator) => authenticator.authenticate_token(token).await?,
            None => Caller::default(),
        };
        let forwarded_headers = headers.iter().filter_map(|(name, value)| {
            let value = str::from_utf8(value.as_bytes()).ok()?;
            let contains_token = token.is_some() && value.rsplit(' ').next() == token;
            (!contains_token).then(|| (name.as_str().to_owned(), value.to_owned()))
        });
        caller.headers = forwarded_headers.collect();
        Ok(caller)
    }

    /// Checks scopes at the HTTP layer. The engine also checks scopes, but only an HTTP 403 makes a
    /// client request additional scopes.
    fn check_scopes(&self, caller: &Arc<Caller>, body: &Bytes) -> Result<(), Rejection> {
        let (Some(authenticator), Some(_)) = (&self.authenticator, caller.scopes()) else {
            return Ok(());
        };
        let server = self.reloadable_server.current_state();
        if server.manifest.tools.iter().all(|tool| tool.scopes.is_empty()) {
            return Ok(());
        }
        let messages = request_body::split_batch(body).unwrap_or_else(|| vec![body.clone()]);
        let names = messages.iter().filter_map(|message| Envelope::parse(message)?.get_tool_name());
        let mut tools = names.filter_map(|name| server.iter_tools().find(|tool| tool.name == name));
        tools.try_for_each(|tool| match authenticator.require_scopes(caller, &tool.scopes) {
            // A 403 would disclose a tool that `allow` hides.
            Err(rejection)
                if CallContext::new(server.clone())
                    .with_caller(caller.clone())
                    .is_allowed(tool) =>
            {
                Err(rejection.with_denial(caller, Some(tool.name.clone())))
            }
            _ => Ok(()),
        })
    }
}

fn parse_bearer_token(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

pub fn require_get_method(method: &Method) -> Result<(), Rejection> {
    let is_read = matches!(*method, Method::GET | Method::HEAD);
    if is_read { Ok(()) } else { Err(Rejection::method_not_allowed("GET, HEAD")) }
}
