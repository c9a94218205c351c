//! Sends a request: credentials, retries and redirects.

use std::time::Duration;

use reqwest::header::{self, HeaderMap};
use reqwest::{Method, StatusCode};
use tokio::time::Instant;

use super::cookie_jar::add_stored_cookies;
use super::redirect::{RedirectHop, UrlCredentials};
use super::transport_error::{describe_transport_error, is_transient};
use super::{Credential, HttpSource, Request, response};
use crate::runtime::{ActionOutput, CallContext, CallError, WriteStatus};

const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

impl HttpSource {
    /// Sends `request` with the source's headers and `auth`, and with `schemes`.
    /// Any status other than 2xx or 304 is an error.
    pub async fn send_request(
        &self,
        call: &CallContext,
        mut request: Request,
        schemes: &[&dyn Credential],
    ) -> Result<ActionOutput, CallError> {
        self.add_headers(&mut request, &call.scope)?;
        for (name, value) in call.trace.iter() {
            request.set_header(name, value)?;
        }
        let mut exchange = HttpExchange {
            source: self,
            call,
            request: &request,
            schemes,
            may_have_written: false,
        };
        let result = exchange.run_exchange().await;
        if result.is_err() && exchange.may_have_written {
            call.record_write(WriteStatus::Unknown);
        }
        result
    }
}

/// A request with all of its retries and redirects.
struct HttpExchange<'a> {
    source: &'a HttpSource,
    call: &'a CallContext,
    /// The request without credentials.
    request: &'a Request,
    schemes: &'a [&'a dyn Credential],
    /// Whether any attempt may have applied the write. Later responses do not reset this flag.
    may_have_written: bool,
}

impl HttpExchange<'_> {
    async fn run_exchange(&mut self) -> Result<ActionOutput, CallError> {
        let (call, request) = (self.call, self.request);
        let base_url = self.source.resolve_base_url(call, request)?;
        let authenticated_request = self.apply_credentials().await?;
        let url = authenticated_request.resolve_url(&base_url)?;
        if let Some(interceptor) = call.interceptor() {
            let output =
                interceptor.intercept_effect(&authenticated_request.to_effect(&base_url, &url))?;
            self.record_attempt(
                &request.method,
                output.response.as_ref().map(|response_head| response_head.status),
            );
            return response::check_status(output, request);
        }
        let span = call.begin_effect(|| authenticated_request.to_effect(&base_url, &url));
        let result =
            self.send_with_retries(authenticated_request, RedirectHop::new(request, url)).await;
        if let Some(span) = span {
            span.finish_span(result.as_ref());
        }
        response::check_status(result?, request)
    }

    async fn send_with_retries(
        &mut self,
        mut authenticated_request: Request,
        mut hop: RedirectHop,
    ) -> Result<ActionOutput, CallError> {
        let (call, request) = (self.call, self.request);
        let (mut retry_delays, mut can_renew_token) = (RETRY_DELAYS.into_iter(), true);
        let (is_write, mut has_sent_request) = (!request.is_safe(&request.method), false);
        // Only `hop` is repeated, so a retry after a redirect cannot resend an earlier write.
        loop {
            let cookie_jar = self.source.cookie_jar.as_deref().filter(|_| hop.is_same_origin);
            let client = match hop.is_same_origin {
                true => self.source.get_client(call)?,
                false => self.source.get_anonymous_client(call)?,
            };
            let request_with_cookies = cookie_jar
                .map(|jar| {
                    add_stored_cookies(
                        request,
                        &authenticated_request,
                        jar.get_cookies(call, &hop.url)?,
                    )
                })
                .transpose()?;
            let result = hop
                .build_request(
                    client,
                    request_with_cookies.as_ref().unwrap_or(&authenticated_request),
                )
                .send()
                .await;
            if !result.as_ref().is_err_and(|error| error.is_connect() || error.is_builder()) {
                has_sent_request = true;
                let status = result.as_ref().ok().map(|response| response.status().as_u16());
                self.record_attempt(&hop.method, status);
            }
            if let (Some(jar), Ok(response)) = (cookie_jar, &result) {
                jar.store_cookies(call, &hop.url, response.headers())?;
            }
            if let Ok(response) = &result
                && let Some(target_url) = hop.find_redirect_target(response)
            {
                let credentials = self.find_url_credentials(&authenticated_request);
                let redirect_result =
                    hop.follow_redirect(response.status(), target_url, &credentials, call);
                self.may_have_written |= redirect_result.is_err() && is_write;
                redirect_result?;
                call.trace_event(|| format!("redirect {} to {}", response.status(), hop.url), None);
                continue;
            }
            let delay = match &result {
                // A request rejected with 401 was not applied, so even a write may be retried.
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED => {
                    let can_renew_token =
                        hop.is_same_origin && std::mem::take(&mut can_renew_token);
                    (can_renew_token
                        && self.source.expire_credentials(
                            call,
                            &authenticated_request,
                            self.schemes,
                        ))
                    .then_some(Duration::ZERO)
                }
                _ if !hop.method.is_idempotent() && !request.is_safe(&hop.method) => None,
                Ok(response) if matches!(response.status().as_u16(), 429 | 502..=504) => {
                    let retry_after = parse_retry_after(response.headers());
                    retry_delays.next().map(|delay| retry_after.unwrap_or(delay))
                }
                Err(error) if is_transient(error) => retry_delays.next(),
                _ => None,
            };
            match (delay.filter(|&delay| self.ends_before_deadline(delay)), result) {
                (Some(delay), result) => {
                    let status = result.ok().map(|response| response.status());
                    let format_summary = || match status {
                        Some(status) => format!("retry in {delay:?}, after {status}"),
                        None => format!("retry in {delay:?}, after a connection error"),
                    };
                    call.trace_event(format_summary, None);
                    tokio::time::sleep(delay).await;
                }
                (None, Ok(response)) => {
                    let output = response::read_response(response, call).await?;
                    hop.reject_html_page(&output, request)?;
                    return Ok(output);
                }
                (None, Err(error)) => {
                    self.may_have_written |= is_write && hop.redirect_count > 0;
                    let is_unsent = !has_sent_request && call.get_write_notice().is_none();
                    return Err(describe_transport_error(&error, &hop, is_unsent));
                }
            }
            authenticated_request = self.apply_credentials().await?;
        }
    }

    fn find_url_credentials(&self, authenticated_request: &Request) -> UrlCredentials<'_> {
        let names = self.request.url_variables.iter().map(String::as_str);
        let names = Vec::from_iter(names.chain(self.source.url.iter_env_variables()));
        let variables = self.call.server.env().iter_values();
        let secrets =
            variables.filter(|(variable, _)| variable.secret && names.contains(&&*variable.name));
        UrlCredentials {
            query_pairs: authenticated_request.find_added_query_pairs(self.request),
            secrets: secrets
                .map(|(_, value)| value)
                .filter(|value| self.call.contains_secret(value))
                .collect(),
        }
    }

    async fn apply_credentials(&self) -> Result<Request, CallError> {
        self.source.apply_credentials(self.call, self.request.clone(), self.schemes).await
    }

    /// Records whether the attempt may have applied a write. `status` is `None` if no response
    /// arrived. Only a 4xx proves that the write was not applied; after a 307 or 308, the next
    /// response determines the outcome.
    fn record_attempt(&mut self, method: &Method, status: Option<u16>) {
        self.may_have_written |=
            !self.request.is_safe(method) && !matches!(status, Some(307 | 308 | 400..500));
    }

    fn ends_before_deadline(&self, delay: Duration) -> bool {
        let deadline = self.call.deadline;
        deadline.is_none_or(|deadline| delay < deadline.saturating_duration_since(Instant::now()))
    }
}

fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let timestamp = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        // A timestamp in the past means no delay.
        Some(timestamp.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}
