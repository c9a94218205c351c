//! A bearer token that a program prints, such as a company's SSO helper.

use std::time::Duration;

use crate::runtime::auth::token::{Token, TokenCache};
use crate::runtime::http::{Credential, HttpSource, Request};
use crate::runtime::manifest;
use crate::runtime::{BoxFuture, CallContext, CallError, CowStr, Template, command};

const DEFAULT_TTL_MS: u32 = 5 * 60 * 1000;
const MAX_OUTPUT_BYTES: usize = 64_000;

pub struct TokenCommand {
    argv: Vec<Template>,
    env: Vec<(CowStr, Template)>,
    ttl_ms: Option<u32>,
    cache: TokenCache,
}

impl TokenCommand {
    pub fn new(config: &manifest::TokenCommand) -> Self {
        let manifest::TokenCommand { program, arguments, env, ttl_ms } = config;
        Self {
            argv: std::iter::once(program).chain(arguments).map(Template::from).collect(),
            env: Template::from_pairs(env),
            ttl_ms: *ttl_ms,
            cache: Default::default(),
        }
    }

    fn prepare_fetch(
        &self,
        call: &CallContext,
    ) -> Result<impl Future<Output = Result<Token, String>> + use<>, CallError> {
        let scope = &call.server.scope;
        let argv = self
            .argv
            .iter()
            .map(|argument| argument.render_text(scope))
            .collect::<Result<Vec<_>, _>>()?;
        let env = command::render_env(&self.env, scope)?;
        let ttl = Duration::from_millis(self.ttl_ms.unwrap_or(DEFAULT_TTL_MS).into());
        // The fetch is shared, so it must not keep this caller's context alive.
        let call = CallContext::new(call.server.clone());
        Ok(async move {
            let output = command::run_process(&argv, &env, MAX_OUTPUT_BYTES).await;
            let output = output.map_err(|error| error.message)?;
            let program = argv.first().map_or("", String::as_str);
            // Stdout is never included in the error, because it may contain a token even on
            // failure.
            if output.exit_code != Some(0) {
                let (stderr, _) = command::decode_text(&output.stderr, "stderr");
                let excerpt = command::format_excerpt("stderr", &stderr, &call).unwrap_or_default();
                return Err(format!(
                    "`{program}` failed. Ask the user to run the command, which may require \
                     authentication.\n{excerpt}"
                ));
            }
            // `Token::new` rejects U+FFFD, so the notice about invalid bytes is discarded.
            let (stdout, _) = command::decode_text(&output.stdout, "stdout");
            Token::new(stdout.trim().trim_prefix("Bearer "), Some(ttl)).ok_or_else(|| {
                format!("`{program}` must print a token and nothing else on stdout.")
            })
        })
    }
}

impl Credential for TokenCommand {
    fn check_configuration(&self, call: &CallContext) -> Result<(), CallError> {
        self.prepare_fetch(call).map(drop)
    }

    fn apply_to_request<'a>(
        &'a self,
        call: &'a CallContext,
        _: &'a HttpSource,
        request: &'a mut Request,
    ) -> BoxFuture<'a, Result<(), CallError>> {
        Box::pin(self.cache.authorize_request(call, request, || self.prepare_fetch(call)))
    }

    fn expire_token(&self, _: &CallContext, rejected_request: &Request) -> bool {
        self.cache.expire_token(rejected_request)
    }
}
