//! Emits the `http` action, HTTP sources and their credentials.

use super::pipeline::{emit_failure_rule, emit_limits};
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{
    ApiKey, ApiKeyLocation, Basic, Bearer, Body, CallerCredential, ClientAuth, Credential,
    ExchangeFlow, Http, HttpSource, OAuth2, Tls, TokenCommand, TokenExchange,
};

pub fn emit_http(Http { source, method, path, url, query, headers, body }: &Http) -> Expr<'_> {
    let chain = Expr::call("Http::new", [source.into(), method.into(), path.into()])
        .call_for_each("url", url)
        .call_for_each("query", query)
        .call_for_each("headers", headers);
    match body {
        None => chain,
        Some(Body::Json(json)) => chain.call_setter("json", json),
        Some(Body::Form(fields)) => chain.call_setter("form", fields),
        Some(Body::Multipart(parts)) => chain.call_setter("multipart", parts),
        Some(Body::Raw(body)) => chain.call_setter("body", body),
    }
}

pub fn emit_http_source(source: &HttpSource) -> Expr<'_> {
    let HttpSource { url, default_url, headers, auth, schemes, cookies, tls, fail, limits } =
        source;
    let schemes = schemes.iter().map(|(name, credential)| (name, emit_credential(credential)));
    Expr::unary_call("HttpSource::new", url)
        .call_for_each("default_url", default_url)
        .call_for_each_pair("header", headers)
        .call_for_each("auth", auth.iter().map(emit_credential))
        .call_for_each_entry("scheme", schemes)
        .call_if_true("cookies", *cookies)
        .call_for_each("tls", emit_tls(tls))
        .call_for_each("fail", fail.as_ref().map(emit_failure_rule))
        .call_for_each("limits", emit_limits(limits))
}

/// Emits the TLS settings, or returns `None` if `tls` has the default value.
pub fn emit_tls(tls: &Tls) -> Option<Expr<'_>> {
    let Tls { ca, cert, key } = tls;
    (*tls != Tls::default()).then(|| {
        Expr::call("Tls::new", [])
            .call_for_each("ca", ca)
            .call_for_each("cert", cert)
            .call_for_each("key", key)
    })
}

fn emit_credential(credential: &Credential) -> Expr<'_> {
    match credential {
        Credential::Bearer(Bearer { token }) => Expr::unary_call("Bearer::new", token),
        Credential::Basic(Basic { username, password }) => Expr::unary_call("Basic::new", username)
            .call_for_each("password", (!password.is_empty()).then_some(password)),
        Credential::ApiKey(ApiKey { location, name, value }) => {
            let constructor = match location {
                ApiKeyLocation::Header => "ApiKey::header",
                ApiKeyLocation::Query => "ApiKey::query",
                ApiKeyLocation::Cookie => "ApiKey::cookie",
            };
            Expr::call(constructor, [name.into(), value.into()])
        }
        Credential::OAuth2(oauth2) => emit_oauth2(oauth2),
        Credential::TokenCommand(TokenCommand { program, arguments, env, ttl_ms }) => {
            Expr::unary_call("TokenCommand::new", program)
                .call_for_each("arg", arguments)
                .call_for_each_pair("env", env)
                .call_for_each("ttl_ms", *ttl_ms)
        }
        Credential::TokenExchange(exchange) => emit_token_exchange(exchange),
        Credential::Caller(CallerCredential { from, header, local }) => {
            Expr::unary_call("CallerCredential::new", from)
                .call_for_each("header", header)
                .call_for_each("local", local)
        }
    }
}

fn emit_oauth2(oauth2: &OAuth2) -> Expr<'_> {
    let OAuth2 {
        token_url,
        refresh_url,
        authorization_url,
        device_url,
        redirect_url,
        client_id,
        client_secret,
        refresh_token,
        token,
        username,
        password,
        scopes,
        params,
        client_auth,
    } = oauth2;
    Expr::call("OAuth2::new", [token_url.into(), client_id.into()])
        .call_for_each("refresh_url", refresh_url)
        .call_for_each("authorization_url", authorization_url)
        .call_for_each("device_url", device_url)
        .call_for_each("redirect_url", redirect_url)
        .call_for_each("client_secret", client_secret)
        .call_for_each("refresh_token", refresh_token)
        .call_for_each("token", token)
        .call_for_each("username", username)
        .call_for_each("password", password)
        .call_for_each("scope", scopes)
        .call_for_each_pair("param", params)
        .call_for_each("client_auth", client_auth.map(emit_client_auth))
}

fn emit_token_exchange(exchange: &TokenExchange) -> Expr<'_> {
    let TokenExchange {
        token_url,
        client_id,
        client_secret,
        audience,
        scopes,
        params,
        client_auth,
        flow,
    } = exchange;
    let flow = match flow {
        ExchangeFlow::Rfc8693 => None,
        ExchangeFlow::OnBehalfOf => Some(Expr::path("ExchangeFlow::OnBehalfOf")),
    };
    Expr::call("TokenExchange::new", [token_url.into(), client_id.into()])
        .call_for_each("client_secret", client_secret)
        .call_for_each("audience", audience)
        .call_for_each("scope", scopes)
        .call_for_each_pair("param", params)
        .call_for_each("client_auth", client_auth.map(emit_client_auth))
        .call_for_each("flow", flow)
}

fn emit_client_auth<'a>(method: ClientAuth) -> Expr<'a> {
    Expr::path(match method {
        ClientAuth::Basic => "ClientAuth::Basic",
        ClientAuth::Body => "ClientAuth::Body",
    })
}
