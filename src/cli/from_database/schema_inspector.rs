//! Reads a database's catalog by calling the tools of its starter spec.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use crate::cli::runner::iter_content_blocks;
use crate::import::database::Table;
use crate::runtime::sql::{mysql, query::Dialect};
use crate::runtime::{CallContext, Env, Json, Limits, Manifest, ServerState, launch};

pub struct SchemaInspector<'a> {
    server: Arc<ServerState>,
    runtime: Runtime,
    dialect: Dialect,
    address: &'a str,
}

impl<'a> SchemaInspector<'a> {
    /// Starts a server from the starter spec's `manifest`, with `address` as the value of its only
    /// variable.
    pub fn new(mut manifest: Manifest, dialect: Dialect, address: &'a str) -> Result<Self> {
        manifest.limits = Limits::new().rows(u32::MAX).result_chars(u32::MAX);
        let env = Env::from_lookup(&manifest.variables, |_| Some(address.to_owned()));
        let server = Arc::new(launch::create_state(manifest, launch::NO_HANDLERS, env)?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { server, runtime, dialect, address })
    }

    pub fn list_tables(&self) -> Result<Vec<Table>> {
        self.call_tool("list_tables", json!({}))
    }

    pub fn describe_table(&self, table: &Table) -> Result<Vec<Json>> {
        let mut arguments = json!({"table": table.name});
        match self.dialect {
            Dialect::Postgres => arguments["schema"] = json!(table.schema),
            Dialect::Mysql => ensure!(
                mysql::Settings::parse(self.address).is_ok_and(|url| url.database.is_some()),
                "`--table` requires a URL that names a database, as in mysql://host/shop"
            ),
            Dialect::Sqlite => {}
        }
        self.call_tool("describe_table", arguments)
    }

    fn call_tool<T: DeserializeOwned>(&self, tool: &str, arguments: Json) -> Result<T> {
        let call = CallContext::new(self.server.clone());
        let response =
            self.runtime.block_on(call.call_tool(tool, serde_json::from_value(arguments)?));
        let response = response.map_err(|error| anyhow!(call.redact_string(error.message)))?;
        let result = json!(response.into_result());
        let mut texts = iter_content_blocks(&result).filter_map(|block| block["text"].as_str());
        let rows = texts.next().unwrap_or_default();
        ensure!(result["isError"] != true, "{rows}");
        texts.for_each(|notice| eprintln!("note: {notice}"));
        serde_json::from_str(rows)
            .with_context(|| format!("the result of tool `{tool}` is not a JSON array of rows"))
    }
}
