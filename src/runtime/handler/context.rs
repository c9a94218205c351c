//! A handler's access to the spec's sources and to the client.

use std::sync::{Arc, Mutex};

use serde::{Serialize, de::DeserializeOwned};

use super::{Result, Topic, UserAnswer, to_call_error};
use crate::runtime::input_request::{InputRequest, InputRequestState};
use crate::runtime::manifest;
use crate::runtime::{
    ActionOutput, CallContext, CallError, Change, Json, Pipeline, WriteStatus, as_list, lock_mutex,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone)]
pub struct Context {
    call: CallContext,
    request_state: InputRequestState,
    /// The notices of the actions that the handler ran, which are appended to its result or error.
    notices: Arc<Mutex<Vec<String>>>,
}

impl Context {
    pub(super) fn new(call: &CallContext, request_state: InputRequestState) -> Self {
        // The handler's own timeout still cancels every action that the handler starts.
        let mut call = call.clone();
        call.deadline = None;
        call.can_call_internal_tools = true;
        Self { call, request_state, notices: Arc::default() }
    }

    pub(super) fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock_mutex(&self.notices))
    }

    fn add_notices(&self, new_notices: Vec<String>) {
        let mut notices = lock_mutex(&self.notices);
        for notice in new_notices {
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
    }

    /// Returns the value of the declared environment variable `name`, which may be a secret.
    pub fn env(&self, name: &str) -> Result<&str> {
        Ok(self.call.server.env().require_value(name)?)
    }

    /// Returns the authenticated caller's name, which is logged as `caller`.
    pub fn caller(&self) -> Option<&str> {
        self.call.caller.get_name()
    }

    /// Returns the caller's scopes, which are empty if the caller has no identity.
    pub fn caller_scopes(&self) -> &[String] {
        self.call.caller.scopes().unwrap_or_default()
    }

    /// Returns the caller's claims as an object, or `None` if the caller has no identity.
    pub fn caller_claims(&self) -> Option<&Json> {
        self.call.caller.claims()
    }

    /// Runs `action`, such as `Http` or `Sql`, on the spec's sources. Its templates and SQL
    /// parameters read `input`; pass values in `input` to prevent injection.
    pub async fn run(&self, action: impl Into<manifest::Action>, input: Json) -> Result<Json> {
        let action = action.into();
        let key = action.source().cloned().unwrap_or_default();
        self.call.check_source_access(&key)?;
        self.call.check_source_rate_limit(&key).await?;
        let pipeline = Pipeline::new(&manifest::Pipeline::new(action), &self.call.server)?;
        let call = self.call.with_binding("input", input);
        self.run_action(&key, pipeline.is_read_only(), pipeline.run_pipeline(&call)).await
    }

    /// Calls this server's `tool`, such as an imported operation, with `arguments`.
    pub async fn call(&self, tool: &str, arguments: Json) -> Result<Json> {
        let declared_tool = self.call.find_tool(tool)?;
        let Json::Object(arguments) = arguments else {
            return Err(CallError::setup(format!(
                "The arguments of `{tool}` must be a JSON object."
            ))
            .into());
        };
        self.run_action(
            tool,
            declared_tool.is_read_only(),
            self.call.run_tool(declared_tool, arguments),
        )
        .await
    }

    async fn run_action(
        &self,
        key: &str,
        is_read_only: bool,
        future: impl Future<Output = std::result::Result<ActionOutput, CallError>>,
    ) -> Result<Json> {
        if !is_read_only && self.call.server.is_read_only {
            return Err(CallError::refused(
                "This action has side effects, and this server was started read-only.",
            )
            .into());
        }
        // The notices are recorded with a write's result, so that a replay includes them.
        let future = async {
            let mut output =
                future.await.inspect_err(|error| self.add_notices(error.notices.clone()))?;
            let notices = std::mem::take(&mut output.notices);
            Ok(Json::Array(vec![output.into_json(), notices.into()]))
        };
        let mut recorded_result = if is_read_only {
            future.await?
        } else {
            let recorded_result = self.request_state.run_once(key, future).await?;
            // After an input request the result is replayed, and no pipeline records the write.
            self.call.record_write(WriteStatus::Accepted);
            recorded_result
        };
        self.add_notices(serde_json::from_value(recorded_result[1].take())?);
        Ok(recorded_result[0].take())
    }

    /// Runs the custom side effect `effect` at most once, even if the handler is replayed after an
    /// input request. `run` and `call` already deduplicate their writes.
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let effect = async {
            effect.await.and_then(|value| Ok(serde_json::to_value(value)?)).map_err(to_call_error)
        };
        Ok(serde_json::from_value(self.request_state.run_once(key, effect).await?)?)
    }

    pub async fn progress(&self, done: f64, total: Option<f64>, message: &str) {
        self.call
            .report_progress(
                done,
                total,
                Some(message.to_owned()).filter(|message| !message.is_empty()),
            )
            .await;
    }

    /// Sends `message` to the client as a log notification at `level`.
    #[allow(deprecated, reason = "MCP deprecates logging from 2026-07-28, but still serves it")]
    pub async fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Debug => rmcp::model::LoggingLevel::Debug,
            Level::Info => rmcp::model::LoggingLevel::Info,
            Level::Warning => rmcp::model::LoggingLevel::Warning,
            Level::Error => rmcp::model::LoggingLevel::Error,
        };
        self.call.send_log_notification(level, message.to_owned()).await;
    }

    /// Notifies subscribed clients that a list or a resource has changed.
    pub fn announce(&self, change: Change) {
        if let Some(client) = &self.call.client {
            client.session.reloadable_server.broadcast_change(change);
        }
    }

    pub fn can_ask(&self, topic: Topic) -> bool {
        topic.is_supported(&self.call)
    }

    /// Sends an elicitation request. `key` identifies the request, and `form` is a flat JSON Schema
    /// object.
    pub async fn ask_user(&self, key: &str, message: &str, form: Json) -> Result<UserAnswer> {
        Ok(UserAnswer::from(
            &self.request_state.request_input(key, InputRequest::for_user(message, form)).await?,
        ))
    }

    /// Sends `prompt` to the client's model and returns the response text.
    pub async fn ask_model(&self, key: &str, prompt: &str, max_tokens: u32) -> Result<String> {
        let response = self
            .request_state
            .request_input(key, InputRequest::for_model(prompt, max_tokens))
            .await?;
        let blocks = as_list(&response["content"]);
        Ok(blocks.iter().filter_map(|block| block["text"].as_str()).collect())
    }

    /// Returns the URIs of the client's root directories.
    pub async fn ask_roots(&self, key: &str) -> Result<Vec<String>> {
        let response = self.request_state.request_input(key, InputRequest::for_roots()).await?;
        Ok(response["roots"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|root| Some(root["uri"].as_str()?.to_owned()))
            .collect())
    }
}
