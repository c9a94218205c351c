//! The `sql` action, and the code that all databases share: statements, parameters, rows and the
//! pool.

mod lexer;
mod placeholders;
mod pool;
mod rows;
mod statement;

use std::{collections::HashSet, marker::PhantomData, sync::OnceLock};

pub use lexer::{Dialect, Token, tokenize_sql};
pub use placeholders::{Argument, decode_data_url};
pub use pool::{Pool, PooledSession, parse_database_url};
pub use rows::{BYTES_MEDIA_TYPE, CellWriter, MAX_WARNINGS, ResultColumn, RowBuffer};
pub use statement::{Parameter, ParameterUsage, Statement};

use crate::runtime::manifest::{self, SqlStatement};
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, CowStr, Effect, EffectKind, Json,
    JsonTemplate, Source,
};

/// A source that runs SQL.
pub trait Database: Source {
    const DIALECT: Dialect;

    /// Executes `query`. Dropping the future cancels the query.
    fn execute_query(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> impl Future<Output = Result<ActionOutput, CallError>> + Send;

    /// Prepares `query` without running it. Its values are samples of the declared types, or null.
    /// Returns `None` if the columns depend on the actual values.
    fn describe_columns(
        &self,
        call: &CallContext,
        query: &Query<'_>,
    ) -> impl Future<Output = Result<Option<Vec<ResultColumn>>, CallError>> + Send;

    /// Returns the dry-run output lines that describe the settings for `_query`.
    fn describe_settings(
        &self,
        _call: &CallContext,
        _query: &Query<'_>,
    ) -> Result<String, CallError> {
        Ok(String::new())
    }
}

/// A statement with its parameter values.
pub struct Query<'a> {
    pub statement: &'a Statement,
    /// One value for each entry of `statement.parameters`.
    pub values: Vec<&'a Json>,
    /// The parameters that bind as real numbers, even if their value is an integer.
    pub real_parameters: &'a [CowStr],
    pub is_write: bool,
    /// Whether the statement comes from the caller's input.
    pub is_free_form: bool,
}

pub struct SqlAction<D> {
    source: CowStr,
    statement: SqlStatement,
    params: Option<JsonTemplate>,
    is_write: bool,
    optional_parameters: Vec<CowStr>,
    real_parameters: Vec<CowStr>,
    parsed_statement: OnceLock<Result<Statement, String>>,
    database: PhantomData<D>,
}

impl<D: Database> SqlAction<D> {
    pub fn new(config: &manifest::Sql) -> Self {
        let manifest::Sql { source, statement, params, write, optional, float_parameters } = config;
        Self {
            source: source.clone(),
            statement: statement.clone(),
            params: params.as_ref().map(JsonTemplate::from),
            is_write: *write,
            optional_parameters: optional.clone(),
            real_parameters: float_parameters.clone(),
            parsed_statement: Default::default(),
            database: Default::default(),
        }
    }

    async fn run_query(&self, call: &CallContext) -> Result<ActionOutput, CallError> {
        let input_statement;
        let statement = match &self.statement {
            SqlStatement::Fixed(text) => self.parse_fixed_statement(text)?,
            SqlStatement::FromInput(name) => {
                input_statement = self.parse_input_statement(call, name)?;
                &input_statement
            }
        };
        let is_free_form = matches!(self.statement, SqlStatement::FromInput(_));
        let params =
            self.params.as_ref().map(|params| params.evaluate_object(&call.scope, "params"));
        let params = params.transpose()?.unwrap_or_default();
        let find_value = |Parameter { name, .. }: &Parameter| {
            let get_default = || {
                self.optional_parameters
                    .iter()
                    .any(|optional_name| optional_name == name)
                    .then_some(&Json::Null)
            };
            params.get(name).or_else(|| call.input().get(name)).or_else(get_default).ok_or_else(
                || CallError::input(format!("Nothing was run: there is no value for `:{name}`.")),
            )
        };
        let values = statement.parameters.iter().map(find_value).collect::<Result<_, _>>()?;
        let query = Query {
            statement,
            values,
            real_parameters: &self.real_parameters,
            is_write: self.is_write,
            is_free_form,
        };
        let database = call.get_source::<D>(&self.source)?;
        let is_intercepted_or_traced = call.interceptor().is_some() || call.tracer.is_some();
        let settings = is_intercepted_or_traced
            .then(|| database.describe_settings(call, &query))
            .transpose()?;
        let create_effect = || {
            let mut effect = query.build_effect();
            effect.details.extend(settings);
            effect
        };
        call.perform_effect(create_effect, database.execute_query(call, &query)).await
    }

    async fn describe_rows(&self, call: &CallContext) -> Result<Option<Json>, CallError> {
        let SqlStatement::Fixed(text) = &self.statement else { return Ok(None) };
        let statement = self.parse_fixed_statement(text)?;
        let find_value =
            |parameter: &Parameter| call.input().get(&parameter.name).unwrap_or(&Json::Null);
        let values = statement.parameters.iter().map(find_value).collect();
        let query = Query {
            statement,
            values,
            real_parameters: &self.real_parameters,
            is_write: self.is_write,
            is_free_form: false,
        };
        let columns = call.get_source::<D>(&self.source)?.describe_columns(call, &query).await?;
        Ok(columns.map(|columns| rows::build_result_schema(&columns, self.is_write)))
    }

    fn parse_fixed_statement(&self, text: &str) -> Result<&Statement, CallError> {
        let parsed_statement =
            self.parsed_statement.get_or_init(|| Statement::parse(text, D::DIALECT));
        parsed_statement.as_ref().map_err(|reason| CallError::setup(format!("The SQL {reason}.")))
    }

    fn parse_input_statement(
        &self,
        call: &CallContext,
        input: &str,
    ) -> Result<Statement, CallError> {
        let text = call.input().get(input).and_then(Json::as_str).ok_or_else(|| {
            CallError::input(format!("Nothing was run: `{input}` must be a string of SQL."))
        })?;
        let statement = Statement::parse(text, D::DIALECT)
            .map_err(|reason| CallError::input(format!("Nothing was run: `{input}` {reason}.")))?;
        if !self.is_write && !statement.is_query() {
            return Err(build_read_only_error(&format!(
                "a statement must start with SELECT, WITH, VALUES or EXPLAIN, not {}",
                statement.keyword
            )));
        }
        Ok(statement)
    }
}

impl<D: Database> Action for SqlAction<D> {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(self.run_query(call))
    }

    fn describe_result<'a>(
        &'a self,
        call: &'a CallContext,
    ) -> BoxFuture<'a, Result<Option<Json>, CallError>> {
        Box::pin(self.describe_rows(call))
    }
}

impl Query<'_> {
    pub fn is_real_parameter(&self, parameter: &Parameter) -> bool {
        self.real_parameters.iter().any(|name| *name == parameter.name)
    }

    fn build_effect(&self) -> Effect {
        let text = &self.statement.text;
        let mut details = text.trim().to_owned();
        let mut seen_names = HashSet::new();
        for (Parameter { name, .. }, value) in self.statement.parameters.iter().zip(&self.values) {
            if seen_names.insert(name) {
                details += &format!("\n:{name} = {value}");
            }
        }
        let summary = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Effect { kind: EffectKind::Sql, summary, details }
    }
}

/// Returns the error for a statement that would write without `write: true`.
pub fn build_read_only_error(reason: &str) -> CallError {
    CallError::refused(format!("Nothing was changed. This query is read-only: {reason}."))
}
