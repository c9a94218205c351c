//! Queries each database for the result columns of the spec's statements, without executing them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Error;

use super::{KeyPath, visit_pipelines};
use crate::runtime::manifest::{Action, JsonText, Manifest, Pipeline, Schema, Sql, Variable};
use crate::runtime::{self, CallContext, CallError, CallErrorKind, Env, Json, JsonObject, launch};

/// Sets the response type of each `sql` action. Returns the key path of each pipeline whose
/// statement cannot be prepared, with the error message. `variables` is added to the variables of
/// `manifest`.
pub fn describe_statements(
    manifest: &mut Manifest,
    mut variables: Vec<Variable>,
    env_file: Option<&Path>,
) -> anyhow::Result<Vec<(KeyPath, String)>> {
    variables.extend(manifest.variables.iter().cloned());
    let env = Env::load(&variables, env_file).map_err(Error::msg)?;
    // Only the sources are kept, since a tool may have a handler that is not linked into this
    // process.
    let (tools, resources, prompts) = Default::default();
    let sources_manifest = Manifest { variables, tools, resources, prompts, ..manifest.clone() };
    let server =
        launch::create_state(sources_manifest, launch::NO_HANDLERS, env).map_err(Error::new)?;
    let call = CallContext::new(Arc::new(server));
    let async_runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut failures, mut unavailable_sources) = (Vec::new(), HashSet::new());
    visit_pipelines(manifest, &mut |pipeline, key_path, input| {
        let Some(Action::Sql(sql)) = pipeline.action.as_deref() else { return };
        if unavailable_sources.contains(&sql.source) {
            return;
        }
        let call = call.with_binding("input", Json::from(build_sample_input(input, sql)));
        match async_runtime.block_on(describe_result(pipeline, &call)) {
            Ok(schema) => pipeline.returns = schema.as_ref().map(JsonText::from),
            Err(error) => {
                if matches!(error.kind, CallErrorKind::Setup | CallErrorKind::Timeout) {
                    unavailable_sources.insert(sql.source.clone());
                }
                failures.push((key_path.clone(), call.redact_string(error.message)));
            }
        }
    });
    Ok(failures)
}

async fn describe_result(config: &Pipeline, call: &CallContext) -> Result<Option<Json>, CallError> {
    let pipeline = runtime::Pipeline::new(config, &call.server)?;
    let Some(action) = pipeline.action() else { return Ok(None) };
    let timeout = pipeline.resolve_limits(call).timeout();
    tokio::time::timeout(timeout, action.describe_result(call)).await.unwrap_or_else(|_| {
        let message = format!("The database did not respond within {timeout:?}.");
        Err(CallError::new(CallErrorKind::Timeout, message))
    })
}

/// Builds sample values for numeric and boolean inputs, which bind with their own types. The
/// database infers the type of a string or null parameter.
fn build_sample_input(input: &Schema, sql: &Sql) -> JsonObject {
    let params: Json = sql.params.as_ref().and_then(|json| json.parse().ok()).unwrap_or_default();
    let build_sample = |(name, schema, _): (String, Json, bool)| {
        let value = match schema["type"].as_str().filter(|_| params.get(&name).is_none())? {
            "integer" | "number" => Json::from(1),
            "boolean" => Json::from(true),
            _ => return None,
        };
        Some((name, value))
    };
    input.properties().into_iter().filter_map(build_sample).collect()
}
