//! A MySQL or MariaDB database, through a pool of connections that are opened on first use.

mod bind;
mod endpoint;
mod error;
mod session;
mod settings;
mod side_effects;
mod values;

use std::sync::{Arc, OnceLock};

use crate::runtime::manifest;
use crate::runtime::sql::query::{
    Database, Dialect, Pool, Query, ResultColumn, build_read_only_error, parse_database_url,
};
use crate::runtime::{
    ActionOutput, CallContext, CallError, Limits, ServerState, Source, Template, get_or_try_init,
    tls::Tls,
};
use endpoint::Endpoint;
use session::Session;
pub use settings::Settings;
pub use side_effects::find_side_effect;

pub struct Mysql {
    url: Template,
    tls: Tls,
    limits: Limits,
    pool: OnceLock<Pool<Session>>,
}

impl Mysql {
    pub fn new(config: &manifest::Mysql) -> Self {
        let manifest::Mysql { url, tls, fail: _, limits } = config;
        Self {
            url: Template::from(url),
            tls: Tls::new(tls),
            limits: *limits,
            pool: Default::default(),
        }
    }

    fn parse_settings(&self, server: &ServerState) -> Result<Settings, CallError> {
        parse_database_url(&self.url, "mysql", server, Settings::parse)
    }

    fn get_pool(&self, server: &ServerState) -> Result<&Pool<Session>, CallError> {
        get_or_try_init(&self.pool, || {
            let endpoint =
                Arc::new(Endpoint::new(self.parse_settings(server)?, &self.tls, server)?);
            Ok(Pool::new(endpoint, self.limits))
        })
    }
}

impl Database for Mysql {
    const DIALECT: Dialect = Dialect::Mysql;

    async fn execute_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<ActionOutput, CallError> {
        if !query.is_write
            && let Some(reason) = find_side_effect(query.statement)
        {
            return Err(build_read_only_error(&reason));
        }
        let sql = bind::render_sql(query, "NULL")?;
        self.get_pool(&call.server)?.run_query(call, query, &sql).await
    }

    async fn describe_columns(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> Result<Option<Vec<ResultColumn>>, CallError> {
        // Null values render as `?`, because a placeholder is valid in clauses that reject NULL,
        // such as `LIMIT`.
        let (sql, pool) = (bind::render_sql(query, "?")?, self.get_pool(&call.server)?);
        let mut session = pool.open_session(call.limits).await?;
        let Some(columns) = session.list_columns(&sql).await? else { return Ok(None) };
        // The server reports the columns of `CALL`, `SHOW` and `RETURNING` only on execution.
        let has_unknown_columns = columns.is_empty()
            && (!query.is_write
                || query
                    .statement
                    .list_tokens()
                    .iter()
                    .any(|token| token.matches_any(&["CALL", "RETURNING"])));
        Ok((!has_unknown_columns).then_some(columns))
    }
}

impl Source for Mysql {
    fn derive_secrets(&self, server: &ServerState) -> Vec<String> {
        Vec::from_iter(self.parse_settings(server).ok().and_then(|settings| settings.password))
    }
}
