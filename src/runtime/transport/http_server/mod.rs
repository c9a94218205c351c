//! Streamable HTTP at `/mcp`, on hyper and rmcp.
//!
//! A request passes through `connection` (timeouts, draining), `router` (access control) and
//! `streamable` (MCP), which passes it to `fast_path` or to rmcp's service.

mod access;
mod auth;
mod connection;
mod fast_path;
mod named_tokens;
mod request_body;
mod response;
mod router;
mod sessions;
mod streamable;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

pub use auth::{Authenticator, AuthenticatorFactory, NoAuth, StaticBearerAuth};
pub use response::{Body, Rejection, Response, encode_event};
pub use router::{AuthenticatedRequest, Router, require_get_method};
pub use sessions::MAX_SESSIONS;

use crate::runtime::CallError;
use crate::runtime::manifest;
use crate::runtime::{ReloadableServer, Template, log, wait_for_shutdown_signal};

pub struct HttpListener {
    auth: Option<Box<dyn AuthenticatorFactory>>,
    allowed_hosts: Vec<Template>,
    allowed_origins: Vec<Template>,
    transports: Vec<Arc<dyn Transport>>,
}

/// An additional transport or endpoint on the same port, behind the same access control.
pub trait Transport: Send + Sync {
    fn matches_path(&self, path: &str) -> bool;

    fn handle_request(
        &self,
        router: &Router,
        request: AuthenticatedRequest,
    ) -> Result<Response, Rejection>;
}

impl HttpListener {
    pub fn new(
        config: &manifest::HttpListener,
        create_auth: impl Fn(&manifest::CallerAuth) -> Result<Box<dyn AuthenticatorFactory>, CallError>,
        create_sse_transport: impl Fn() -> Result<Arc<dyn Transport>, CallError>,
        create_metrics_transport: impl Fn() -> Result<Arc<dyn Transport>, CallError>,
    ) -> Result<Self, CallError> {
        let manifest::HttpListener { auth, allowed_hosts, allowed_origins, sse, store: _, metrics } =
            config;
        let transports = sse
            .then(create_sse_transport)
            .into_iter()
            .chain(metrics.then(create_metrics_transport));
        Ok(Self {
            auth: auth.as_ref().map(create_auth).transpose()?,
            allowed_hosts: allowed_hosts.iter().map(Template::from).collect(),
            allowed_origins: allowed_origins.iter().map(Template::from).collect(),
            transports: transports.collect::<Result<_, _>>()?,
        })
    }

    async fn serve_requests(
        &self,
        reloadable_server: Arc<ReloadableServer>,
        address: SocketAddr,
    ) -> Result<(), String> {
        let shutdown_signal = wait_for_shutdown_signal();
        let router = Router::new(self, reloadable_server.clone()).map_err(|error| error.message)?;
        let describe_bind_error = |error| format!("cannot listen on {address}: {error}");
        let listener = connection::bind_listener(address).map_err(describe_bind_error)?;
        let bound_address = listener.local_addr().map_err(describe_bind_error)?;
        log::write_event("info", &format!("listening on http://{bound_address}/mcp"));
        connection::serve_connections(listener, Arc::new(router), shutdown_signal).await;
        reloadable_server.shut_down().await;
        Ok(())
    }

    /// Serves `address` on a new async runtime until a shutdown signal arrives.
    pub fn listen(
        &self,
        reloadable_server: Arc<ReloadableServer>,
        address: &str,
    ) -> Result<(), String> {
        let address = resolve_address(address)?;
        if self.auth.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(format!(
                "any client that can reach {address} could call this server's tools\nSet \
                 `serve.auth` in the spec (`bearer`, `tokens`, `oauth`, or `none` behind an \
                 authenticating proxy), or listen on 127.0.0.1."
            ));
        }
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| format!("cannot start the async runtime: {error}"))?;
        let result = runtime.block_on(self.serve_requests(reloadable_server, address));
        // A DNS lookup on a blocking thread cannot be interrupted, so do not wait for it.
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        result
    }
}

/// Resolves `address`. A port without a host binds to loopback. IPv4 is preferred, because every
/// client supports it.
fn resolve_address(address: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = address.parse() {
        return Ok(SocketAddr::from(([127, 0, 0, 1], port)));
    }
    let describe_error = |cause: &dyn std::fmt::Display| {
        format!(
            "invalid listen address `{address}`: {cause}; expected a port or HOST:PORT, such as 127.0.0.1:8080"
        )
    };
    let addresses = address.to_socket_addrs().map_err(|error| describe_error(&error))?;
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| describe_error(&"the host has no IP address"))
}
