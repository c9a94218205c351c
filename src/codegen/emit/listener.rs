//! Emits the HTTP listener and its caller authentication.

use super::http::emit_tls;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{
    CallerAuth, HttpListener, Introspection, NamedToken, NamedTokens, OAuth, StaticBearerAuth,
};

pub fn emit_listener(listener: &HttpListener) -> Expr<'_> {
    let HttpListener { auth, allowed_hosts, allowed_origins, sse, store, metrics } = listener;
    Expr::call("HttpListener::new", [])
        .call_for_each("auth", auth.as_ref().map(emit_caller_auth))
        .call_for_each("allow_host", allowed_hosts)
        .call_for_each("allow_origin", allowed_origins)
        .call_if_true("sse", *sse)
        .call_for_each("store", store)
        .call_if_true("metrics", *metrics)
}

fn emit_caller_auth(auth: &CallerAuth) -> Expr<'_> {
    match auth {
        CallerAuth::Disabled => Expr::path("CallerAuth::Disabled"),
        CallerAuth::StaticBearer(StaticBearerAuth { token }) => {
            Expr::unary_call("StaticBearerAuth::new", token)
        }
        CallerAuth::NamedTokens(NamedTokens { tokens }) => Expr::call("NamedTokens::new", [])
            .call_for_each_entry(
                "token",
                tokens.iter().map(|(id, token)| (id, emit_named_token(token))),
            ),
        CallerAuth::OAuth(oauth) => emit_oauth(oauth),
    }
}

fn emit_named_token(NamedToken { token, scopes, claims }: &NamedToken) -> Expr<'_> {
    Expr::unary_call("NamedToken::new", token)
        .call_for_each("scope", scopes)
        .call_for_each("claims", claims)
}

fn emit_introspection(Introspection { url, client_id, client_secret }: &Introspection) -> Expr<'_> {
    Expr::call("Introspection::new", [url.into(), client_id.into(), client_secret.into()])
}

fn emit_oauth(oauth: &OAuth) -> Expr<'_> {
    let OAuth { issuer, resource, audience, jwks_url, scopes, algorithms, introspection, tls } =
        oauth;
    Expr::call("OAuth::new", [issuer.into(), resource.into()])
        .call_for_each("audience", audience)
        .call_for_each("jwks_url", jwks_url)
        .call_for_each("scope", scopes)
        .call_for_each("algorithm", algorithms)
        .call_for_each("introspection", introspection.as_ref().map(emit_introspection))
        .call_for_each("tls", emit_tls(tls))
}
