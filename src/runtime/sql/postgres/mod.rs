//! A PostgreSQL database, accessed through a pool of connections that are opened on first use.
//!
//! The module uses `postgres-protocol` directly, for three features that client libraries lack:
//! values in text format, so that every type can be returned; a read-only transaction with a row
//! limit in one round trip; and a size limit that applies before a row is loaded.

mod authentication;
mod bind;
mod catalog;
mod local_settings;
mod message_stream;
mod session;
mod settings;
mod side_effects;
mod transport;
mod values;

use std::sync::OnceLock;

use crate::runtime::manifest;
use crate::runtime::sql::query::{
    Database, Dialect, Pool, Query, ResultColumn, parse_database_url,
};
use crate::runtime::{
    ActionOutput, CallContext, CallError, Json, Limits, ServerState, Source, Template,
    get_or_try_init, tls::Tls,
};
use local_settings::LocalSettings;
use session::Session;
pub use settings::Settings;
use transport::build_endpoints;

pub struct Postgres {
    url: Template,
    local_settings: LocalSettings,
    tls: Tls,
    limits: Limits,
    pool: OnceLock<Pool<Session>>,
}

impl Postgres {
    pub fn new(config: &manifest::Postgres) -> Self {
        let manifest::Postgres { url, settings, tls, fail: _, limits } = config;
        Self {
            url: Template::from(url),
            local_settings: LocalSettings::new(settings),
            tls: Tls::new(tls),
            limits: *limits,
            pool: Default::default(),
        }
    }

    fn parse_settings(&self, server: &ServerState) -> Result<Settings, CallError> {
        parse_database_url(&self.url, "postgres", server, Settings::parse)
    }

    fn get_pool(&self, server: &ServerState) -> Result<&Pool<Session>, CallError> {
        get_or_try_init(&self.pool, || {
            let endpoints = build_endpoints(self.parse_settings(server)?, &self.tls, server)?;
            Ok(Pool::new(endpoints, self.limits))
        })
    }
}

impl Database for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;

    async fn execute_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<ActionOutput, CallError> {
        if query.is_free_form && !query.is_write {
            side_effects::check_statement(query.statement)?;
        }
        let settings = self.local_settings.render_for_query(call, query)?;
        self.get_pool(&call.server)?.run_query(call, query, &settings).await
    }

    fn describe_settings(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<String, CallError> {
        let settings = self.local_settings.render_for_query(call, query)?;
        let format_line =
            |(name, value): (_, String)| format!("\nsetting {name} = {}", Json::from(value));
        Ok(settings.into_iter().map(format_line).collect())
    }

    async fn describe_columns(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<Option<Vec<ResultColumn>>, CallError> {
        let pool = self.get_pool(&call.server)?;
        let mut session = match pool.take_idle_session(call.limits) {
            Some(session) => session,
            None => pool.open_session(call.limits).await?,
        };
        let result = session.list_columns(call, query).await;
        pool.release_session(session);
        Ok(result?)
    }
}

impl Source for Postgres {
    fn derive_secrets(&self, server: &ServerState) -> Vec<String> {
        self.parse_settings(server)
            .ok()
            .and_then(|settings| settings.password)
            .into_iter()
            .collect()
    }
}
