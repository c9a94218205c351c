//! Maps each manifest kind to the optional module that implements it.
//!
//! `with_module!` drops the code for a module that a generated crate does not contain.

#![allow(
    unused_imports,
    unused_macros,
    unused_variables,
    reason = "the inputs are unused when the expression is compiled out"
)]

use std::sync::Arc;

use crate::runtime::manifest::{self, CallerAuth, Credential, Manifest};
use crate::runtime::{
    self, Action, CallError, DigestFunction, Factory, Guard, Matcher, Observer, RateLimiter,
    ReloadableServer, ServerState, Source, Store, ValueAction, with_module,
};

/// Evaluates to the `HttpSource` for `$config`. This is a macro because a generated crate may omit
/// the `http` module, so a function signature cannot name `HttpSource`.
macro_rules! create_http_source {
    ($config:ident) => {{
        use runtime::http;
        let mut source = http::HttpSource::new($config, |credential| match credential {
            Credential::Bearer(config) => Ok(Box::new(http::BearerCredential::new(config))),
            Credential::Basic(config) => Ok(Box::new(http::BasicCredential::new(config))),
            Credential::ApiKey(config) => Ok(Box::new(http::ApiKey::new(config))),
            Credential::OAuth2(config) => {
                with_module!(token, Ok(Box::new(runtime::auth::token::OAuth2::new(config))))
            }
            Credential::Caller(config) => with_module!(
                token,
                Ok(Box::new(runtime::auth::token::CallerCredential::new(config)))
            ),
            Credential::TokenCommand(config) => with_module!(
                token_command,
                Ok(Box::new(runtime::auth::token_command::TokenCommand::new(config)))
            ),
            Credential::TokenExchange(config) => with_module!(
                token_exchange,
                Ok(Box::new(runtime::auth::token_exchange::TokenExchange::new(config)))
            ),
        })?;
        let create_cookie_jar = || -> Result<Box<dyn http::CookieJar>, CallError> {
            with_module!(cookies, Ok(Box::new(runtime::auth::cookies::CallerCookies::new($config))))
        };
        source.cookie_jar = $config.cookies.then(create_cookie_jar).transpose()?;
        source
    }};
}

/// Looks up the handler for a `rust: true` action by the name of its tool, resource or prompt.
pub type HandlerLookup = fn(&str) -> Option<Box<dyn Action>>;

pub struct ModuleFactory {
    pub find_handler: HandlerLookup,
}

impl Factory for ModuleFactory {
    fn create_action(
        &self,
        action: &manifest::Action,
        server: &ServerState,
    ) -> Result<Box<dyn Action>, CallError> {
        match action {
            manifest::Action::Value(config) => Ok(Box::new(ValueAction::new(config))),
            manifest::Action::Http(config) => {
                with_module!(http, Ok(Box::new(runtime::http::HttpAction::new(config))))
            }
            manifest::Action::Operation(config) => with_module!(
                operation,
                Ok(Box::new(runtime::operation::OperationAction::new(config)))
            ),
            manifest::Action::GraphQl(config) => {
                with_module!(graphql, Ok(Box::new(runtime::graphql::GraphQlAction::new(config))))
            }
            manifest::Action::Mcp(config) => {
                with_module!(client, Ok(Box::new(runtime::mcp::client::McpAction::new(config))))
            }
            manifest::Action::Sql(config) => create_sql_action(config, &server.manifest),
            manifest::Action::Command(config) => {
                with_module!(command, Ok(Box::new(runtime::command::CommandAction::new(config))))
            }
            manifest::Action::File(config) => {
                with_module!(file, Ok(Box::new(runtime::file::FileAction::new(config))))
            }
            manifest::Action::EmbeddedFile(config) => {
                with_module!(file, Ok(Box::new(config.clone())))
            }
            manifest::Action::Steps(config) => {
                with_module!(steps, Ok(Box::new(runtime::steps::StepsAction::new(config, server)?)))
            }
            manifest::Action::Handler(manifest::Handler { name }) => (self.find_handler)(name)
                .ok_or_else(|| {
                    CallError::setup(format!(
                        "`{name}` is a Rust handler, which runs only in the compiled server."
                    ))
                }),
            manifest::Action::Search(config) => {
                with_module!(search, Ok(runtime::search::create_action(*config)))
            }
        }
    }

    fn create_source(&self, source: &manifest::Source) -> Result<Box<dyn Source>, CallError> {
        match source {
            manifest::Source::Http(config) => {
                with_module!(http, Ok(Box::new(create_http_source!(config))))
            }
            manifest::Source::Mcp(config) => create_mcp_source(config),
            manifest::Source::Sqlite(config) => {
                with_module!(sqlite, Ok(Box::new(runtime::sql::sqlite::Sqlite::new(config))))
            }
            manifest::Source::Postgres(config) => {
                with_module!(postgres, Ok(Box::new(runtime::sql::postgres::Postgres::new(config))))
            }
            manifest::Source::Mysql(config) => {
                with_module!(mysql, Ok(Box::new(runtime::sql::mysql::Mysql::new(config))))
            }
            manifest::Source::Directory(config) => {
                with_module!(file, Ok(Box::new(runtime::file::Directory::new(config))))
            }
        }
    }

    fn create_confirmation(
        &self,
        message: &manifest::TemplateText,
    ) -> Result<Box<dyn Guard>, CallError> {
        with_module!(
            input_request,
            Ok(Box::new(runtime::input_request::ConfirmationGuard::new(message)))
        )
    }

    fn create_matcher(&self) -> Result<Box<dyn Matcher>, CallError> {
        with_module!(pattern, Ok(Box::new(runtime::pattern::RegexCache::new())))
    }

    fn create_rate_limiter(&self) -> Result<Box<dyn RateLimiter>, CallError> {
        with_module!(rate_limit, Ok(Box::<runtime::rate_limit::MemoryRateLimiter>::default()))
    }

    fn create_store(&self, url: &str, server_name: &str) -> Result<Box<dyn Store>, CallError> {
        with_module!(store, Ok(Box::new(runtime::store::RedisStore::new(url, server_name)?)))
    }

    fn create_metrics(&self) -> Result<Box<dyn Observer>, CallError> {
        with_module!(metrics, Ok(Box::<runtime::transport::metrics::Metrics>::default()))
    }

    fn get_sha256_function(&self) -> Result<DigestFunction, CallError> {
        with_module!(digest, Ok(runtime::digest::compute_sha256))
    }

    fn create_telemetry(
        &self,
        collector: &manifest::HttpSource,
    ) -> Result<Box<dyn Observer>, CallError> {
        with_module!(otel, Ok(Box::new(runtime::otel::Telemetry::new(collector)?)))
    }
}

/// Creates the SQL action for the database engine of the action's source.
fn create_sql_action(
    config: &manifest::Sql,
    manifest: &Manifest,
) -> Result<Box<dyn Action>, CallError> {
    match manifest.find_source(&config.source) {
        Some(manifest::Source::Sqlite(_)) => with_module!(sqlite, {
            use runtime::sql::{query::SqlAction, sqlite::Sqlite};
            Ok(Box::new(SqlAction::<Sqlite>::new(config)))
        }),
        Some(manifest::Source::Postgres(_)) => with_module!(postgres, {
            use runtime::sql::{postgres::Postgres, query::SqlAction};
            Ok(Box::new(SqlAction::<Postgres>::new(config)))
        }),
        Some(manifest::Source::Mysql(_)) => with_module!(mysql, {
            use runtime::sql::{mysql::Mysql, query::SqlAction};
            Ok(Box::new(SqlAction::<Mysql>::new(config)))
        }),
        Some(
            manifest::Source::Http(_) | manifest::Source::Directory(_) | manifest::Source::Mcp(_),
        )
        | None => Err(CallError::setup(format!("Unknown database source `{}`.", config.source))),
    }
}

fn create_mcp_source(config: &manifest::McpSource) -> Result<Box<dyn Source>, CallError> {
    with_module!(client, {
        use runtime::mcp::client::{McpSource, Transport};
        let transport: Result<Box<dyn Transport>, CallError> = match &config.transport {
            manifest::McpTransport::Command(config) => with_module!(
                child_process,
                Ok(Box::new(runtime::mcp::child_process::ChildTransport::new(config)))
            ),
            manifest::McpTransport::Http(config) => {
                with_module!(streamable_http, Ok(Box::new(create_http_source!(config))))
            }
        };
        Ok(Box::new(McpSource::new(transport?, config.limits)))
    })
}

/// Runs the interactive login for `source_name`, or for each source that supports login.
pub async fn log_in(
    server: Arc<ServerState>,
    source_name: Option<&str>,
    prefers_device_flow: bool,
) -> Result<(), CallError> {
    with_module!(
        login,
        runtime::auth::login::log_in(server, source_name, prefers_device_flow).await
    )
}

/// Serves HTTP on `address` until the process receives a shutdown signal.
pub fn serve_http(
    config: &manifest::HttpListener,
    server: Arc<ReloadableServer>,
    address: &str,
) -> Result<(), CallError> {
    with_module!(http_server, {
        use runtime::transport::http_server::{
            self, AuthenticatorFactory, HttpListener, Transport,
        };
        let create_auth = |auth: &CallerAuth| -> Result<Box<dyn AuthenticatorFactory>, CallError> {
            match auth {
                CallerAuth::Disabled => Ok(Box::new(http_server::NoAuth)),
                CallerAuth::StaticBearer(config) => {
                    Ok(Box::new(http_server::StaticBearerAuth::new(config)))
                }
                CallerAuth::NamedTokens(config) => Ok(Box::new(config.clone())),
                CallerAuth::OAuth(config) => {
                    with_module!(oauth, Ok(Box::new(runtime::auth::oauth::OAuth::new(config))))
                }
            }
        };
        let create_sse = || -> Result<Arc<dyn Transport>, CallError> {
            with_module!(sse, Ok(Arc::new(runtime::transport::sse::SseTransport::new())))
        };
        let create_metrics = || -> Result<Arc<dyn Transport>, CallError> {
            with_module!(metrics, Ok(Arc::new(runtime::transport::metrics::MetricsEndpoint)))
        };
        HttpListener::new(config, create_auth, create_sse, create_metrics)?
            .listen(server, address)
            .map_err(CallError::setup)
    })
}
