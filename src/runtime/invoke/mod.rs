//! Runs one request without an MCP client, for `mcpgen call` and `mcpgen test`.
//!
//! The module is part of the runtime because Rust handlers run only in the server's own binary.

mod credentials;
mod mock;
mod record;
mod trace;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{path::PathBuf, process::ExitCode};

pub use mock::{Mock, MockBody, MockKind, matches_wildcard};
pub use record::{Recording, format_placeholder_value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::runtime::launch::{self, HandlerLookup, LaunchError};
use crate::runtime::template::GeneratedValues;
use crate::runtime::{
    ActionOutput, CallContext, CallError, CallErrorKind, Effect, Env, Identity, Interceptor, Json,
    JsonObject, Manifest, ToolResponse, lock_mutex, wait_for_shutdown_signal,
};

/// The flag with which a binary reads an [`InvokeRequest`] from stdin and prints the
/// [`InvokeResponse`].
pub const INVOKE_FLAG: &str = "--probe";

#[derive(Serialize, Deserialize)]
pub struct InvokeRequest {
    pub target: Target,
    pub arguments: JsonObject,
    pub caller: Option<SimulatedCaller>,
    pub mode: Mode,
    /// If true, each step and effect is printed on stderr.
    pub trace: bool,
}

/// The caller identity from `--caller` or a test's `caller`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with `id`, and optionally `scopes` and `claims`"
)]
pub struct SimulatedCaller {
    id: String,
    /// The granted scopes. If `None`, tools' `scopes` are not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    scopes: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "JsonObject::is_empty")]
    claims: JsonObject,
}

#[derive(Serialize, Deserialize)]
pub enum Target {
    Tool(String),
    Resource(String),
    Prompt(String),
}

#[derive(Serialize, Deserialize)]
pub enum Mode {
    Live { env_file: Option<PathBuf>, confirmed: bool, record: bool },
    DryRun { env_file: Option<PathBuf> },
    Test { env: BTreeMap<String, String>, mocks: Vec<Mock>, generated: GeneratedValues },
}

#[derive(Default, Serialize, Deserialize)]
pub struct InvokeResponse {
    /// The MCP result. Any failure is a tool result with `isError`.
    pub result: Json,
    /// The error kind, if the call returned an error instead of a result.
    pub error_kind: Option<InvokeErrorKind>,
    /// The first effect that a dry run intercepted.
    pub dry_run_effect: Option<String>,
    /// Unmatched requests, unused mocks and failed `sent` checks.
    pub mock_failures: Vec<String>,
    /// The requested recording, or the reason why the call cannot be recorded.
    pub recording: Option<Result<Recording, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InvokeErrorKind {
    /// The call failed with a configuration error while a declared variable was unset.
    UnsetVariable,
    /// No mock matched one of the call's effects.
    MissingMock,
    /// A shutdown signal cancelled the call.
    Interrupted,
    Other,
}

/// Runs [`crate::runtime::main`], with support for [`INVOKE_FLAG`].
pub fn main(manifest: Manifest, find_handler: HandlerLookup) -> ExitCode {
    if std::env::args_os().nth(1).is_none_or(|flag| flag != INVOKE_FLAG) {
        return launch::run_with_arguments(manifest, find_handler, std::env::args_os().collect());
    }
    let response = serde_json::from_reader(std::io::stdin().lock())
        .map_err(LaunchError::from)
        .and_then(|request| run_invocation(manifest.into(), find_handler, request))
        .map_err(|error| launch::format_error_chain(&*error));
    // The response starts on a new line, because a handler may have written to stdout.
    println!("\n{}", json!(response));
    ExitCode::SUCCESS
}

pub fn run_invocation(
    manifest: Arc<Manifest>,
    find_handler: HandlerLookup,
    request: InvokeRequest,
) -> Result<InvokeResponse, LaunchError> {
    let dry_run_effect = Arc::<Mutex<Option<String>>>::default();
    let mock_interceptor = mock::MockInterceptor::default();
    let should_record = matches!(request.mode, Mode::Live { record: true, .. });
    let mut generated_values = should_record.then(GeneratedValues::default);
    let (env, interceptor, is_confirmed): (_, Option<Box<dyn Interceptor>>, _) = match request.mode
    {
        Mode::Live { env_file, confirmed, record: _ } => {
            (Env::load(&manifest.variables, env_file.as_deref())?, None, confirmed)
        }
        Mode::DryRun { env_file } => (
            Env::load(&manifest.variables, env_file.as_deref())?,
            Some(Box::new(DryRunInterceptor(dry_run_effect.clone()))),
            true,
        ),
        Mode::Test { env, mocks, generated } => {
            generated_values = Some(generated);
            mock_interceptor.set_mocks(mocks);
            (
                Env::from_lookup(&manifest.variables, |name| env.get(name).cloned()),
                Some(Box::new(mock_interceptor.clone())),
                true,
            )
        }
    };
    let has_unset_variable =
        manifest.variables.iter().any(|variable| env.get(&variable.name).is_none());
    let mut server = launch::create_state(manifest, find_handler, env)?;
    server.interceptor = interceptor;
    let mut call = CallContext::new(Arc::new(server));
    call.is_confirmed = is_confirmed;
    if let Some(SimulatedCaller { id, scopes, claims }) = request.caller {
        call = call.with_caller(Arc::new(Arc::new(Identity::new(id, scopes, claims)).into()));
    }
    call.can_call_internal_tools = true;
    if let Some(values) = generated_values {
        call.scope.generated_values().get_or_init(|| values.into());
    }
    let tracer = (request.trace || should_record)
        .then(|| Arc::new(trace::CallTracer::new(request.trace, &call, &request.arguments)));
    call.tracer = tracer.clone().map(|tracer| tracer as _);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut is_interrupted = false;
    let result = runtime.block_on(async {
        // Dropping the future cancels its queries and child processes; exiting the process would
        // leave them running.
        tokio::select! {
            () = wait_for_shutdown_signal() => {
                is_interrupted = true;
                Err(CallError::new(CallErrorKind::Halted, "The call was interrupted."))
            }
            result = dispatch_request(&call, &request.target, request.arguments.clone()) => result,
        }
    });
    runtime.block_on(call.server.close_sources());
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    crate::runtime::log::flush_log();
    let error_kind = result.as_ref().err().map(|error| match error.kind {
        _ if is_interrupted => InvokeErrorKind::Interrupted,
        _ if mock_interceptor.has_unmatched_effect() => InvokeErrorKind::MissingMock,
        CallErrorKind::Setup if has_unset_variable => InvokeErrorKind::UnsetVariable,
        _ => InvokeErrorKind::Other,
    });
    let effects = tracer.map(|tracer| tracer.finish_call(&call)).unwrap_or_default();
    let response = InvokeResponse {
        error_kind,
        result: result
            .unwrap_or_else(|error| json!(ToolResponse::from_error(&error, &call).into_result())),
        dry_run_effect: lock_mutex(&dry_run_effect)
            .take()
            .map(|details| call.redact_string(details)),
        mock_failures: mock_interceptor
            .collect_failures()
            .into_iter()
            .map(|failure| call.redact_string(failure))
            .collect(),
        // The recording is created last, because `create_recording` registers more secrets.
        recording: should_record
            .then(|| record::create_recording(&call, request.arguments, effects)),
    };
    Ok(response)
}

async fn dispatch_request(
    call: &CallContext,
    target: &Target,
    arguments: JsonObject,
) -> Result<Json, CallError> {
    Ok(match target {
        Target::Tool(name) => json!(call.call_tool(name, arguments).await?.into_result()),
        Target::Resource(uri) => json!({"contents": call.read_resource(uri).await?}),
        Target::Prompt(name) => json!(call.get_prompt(name, arguments).await?),
    })
}

struct DryRunInterceptor(Arc<Mutex<Option<String>>>);

impl Interceptor for DryRunInterceptor {
    fn intercept_effect(&self, effect: &Effect) -> Result<ActionOutput, CallError> {
        lock_mutex(&self.0).get_or_insert_with(|| effect.details.clone());
        Err(CallError::new(CallErrorKind::Halted, "This is a dry run."))
    }
}
