//! Handles each MCP request. Large futures are boxed, because rmcp combines the handlers' futures
//! into one future and copies it several times per request.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler, Service};

use super::notify::{MAX_SUBSCRIPTIONS, NotificationState};
use super::observe::{ObservedCall, RequestInfo};
use super::{RawJsonSlot, listing};
use crate::runtime::engine::response::format_error;
use crate::runtime::{
    BoxFuture, CallContext, CallError, CallErrorKind, Caller, ReloadableServer, ToolResponse,
};

type Context = RequestContext<RoleServer>;
type PaginationParams = Option<PaginatedRequestParams>;

/// The state of one client connection, or of one request if the transport is stateless.
#[derive(Clone)]
pub struct Session {
    pub reloadable_server: Arc<ReloadableServer>,
    /// Extracts the caller, for a transport that cannot put an `Arc<Caller>` in the extensions
    /// directly.
    pub find_caller: fn(&Extensions) -> Option<&Arc<Caller>>,
    /// Returns the caller of the request that the transport is validating. rmcp passes no request
    /// to `get_tool`.
    pub get_current_caller: fn() -> Option<Arc<Caller>>,
    pub(super) notifications: Arc<NotificationState>,
}

impl Session {
    pub fn new(reloadable_server: Arc<ReloadableServer>) -> Self {
        Self {
            reloadable_server,
            find_caller: Extensions::get,
            get_current_caller: || None,
            notifications: Arc::default(),
        }
    }

    /// Returns the input schema of `tool_name` if it has `x-mcp-header` parameters and `caller` may
    /// call the tool. A header mismatch must not disclose a hidden tool.
    pub fn find_header_schema(&self, tool_name: &str, caller: &Arc<Caller>) -> Option<JsonObject> {
        let server = self.reloadable_server.current_state();
        let tool = server
            .iter_tools()
            .find(|tool| tool.name == tool_name && tool.has_header_parameters())?;
        let call = CallContext::new(server.clone()).with_caller(caller.clone());
        call.is_allowed(tool).then(|| tool.input.to_object())
    }

    /// Sets the session's log level as `logging/setLevel` does, for a transport that resumes a
    /// session.
    pub fn set_log_level(&self, level: LoggingLevel) {
        self.notifications.set_level(level);
    }

    /// Handles `request` without rmcp's serve loop.
    pub fn respond_to_request(
        &self,
        request: ClientRequest,
        context: Context,
    ) -> BoxFuture<'static, ServerJsonRpcMessage> {
        let (session, id) = (self.clone(), context.id.clone());
        Box::pin(async move {
            match AssertUnwindSafe(session.handle_request(request, context)).catch_unwind().await {
                Ok(Ok(result)) => JsonRpcMessage::response(result, id),
                Ok(Err(error)) => JsonRpcMessage::error(error, Some(id)),
                Err(_) => JsonRpcMessage::error(
                    ErrorData::internal_error("The call panicked.", None),
                    Some(id),
                ),
            }
        })
    }

    /// Creates a call context for the current server state and the request's caller.
    pub(super) fn create_call(&self, context: &Context) -> CallContext {
        let call = CallContext::new(self.reloadable_server.current_state());
        match (self.find_caller)(&context.extensions) {
            Some(caller) => call.with_caller(caller.clone()),
            None => call,
        }
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> InitializeResult {
        let server = self.reloadable_server.current_state();
        let manifest = &server.manifest;
        let sends_change_notifications = self.reloadable_server.requires_session().then_some(true);
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools.get_or_insert_default().list_changed = sends_change_notifications;
        capabilities.logging = Some(JsonObject::new());
        if !manifest.resources.is_empty() || self.reloadable_server.is_reload_enabled() {
            let resources = capabilities.resources.get_or_insert_default();
            (resources.list_changed, resources.subscribe) =
                (sends_change_notifications, sends_change_notifications);
            capabilities.completions = Some(JsonObject::new());
        }
        if !manifest.prompts.is_empty() || self.reloadable_server.is_reload_enabled() {
            capabilities.prompts.get_or_insert_default().list_changed = sends_change_notifications;
            capabilities.completions = Some(JsonObject::new());
        }
        let mut implementation =
            Implementation::new(manifest.name.clone(), manifest.version.clone());
        implementation.title = manifest.title.as_deref().map(str::to_owned);
        implementation.description = manifest.description.as_deref().map(str::to_owned);
        let mut initialize_result =
            InitializeResult::new(capabilities).with_server_info(implementation);
        initialize_result.instructions = manifest.instructions.as_deref().map(str::to_owned);
        initialize_result
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.forward_changes(context.peer);
    }

    async fn list_tools(
        &self,
        pagination: PaginationParams,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(pagination)?;
        let tools = listing::serialize_tools(&self.create_call(&context));
        if let Some(raw_json) = context.extensions.get::<RawJsonSlot>() {
            raw_json.set_field("tools", tools);
            return Ok(ListToolsResult::default());
        }
        let tools = serde_json::from_str(&tools)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// Returns the tool `name`, whose input schema rmcp's HTTP service uses to compare
    /// `Mcp-Param-*` headers with the arguments.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let caller = (self.get_current_caller)().unwrap_or_default();
        Some(Tool::new(name.to_owned(), "", self.find_header_schema(name, &caller)?))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let CallToolRequestParams { name, arguments, input_responses, request_state, .. } = params;
        let raw_json = context.extensions.get::<RawJsonSlot>().cloned();
        let request =
            RequestInfo { method: "tools/call", name: &name, input_responses, request_state };
        let observed_call = ObservedCall::start(self, request, arguments.as_ref(), context);
        let call = &observed_call.call;
        let (owned_call, owned_name) = (call.clone(), name.clone());
        let future = Box::pin(async move {
            owned_call.call_tool(&owned_name, arguments.unwrap_or_default()).await
        });
        let mut response = match observed_call.run_call(&name, future).await {
            Ok(response) => response,
            Err(CallError { kind: CallErrorKind::InputRequired(input_required), .. }) => {
                return Ok((*input_required).into());
            }
            Err(error)
                if matches!(error.kind, CallErrorKind::Protocol(_))
                    || call.find_tool(&name).is_err() =>
            {
                return Err(to_protocol_error(error, call));
            }
            Err(error) => ToolResponse::from_error(&error, call),
        };
        if let Some(raw_json) = raw_json {
            if let Some(ContentBlock::Text(block)) = response.content.first_mut() {
                raw_json.set_text(std::mem::take(&mut block.text));
            }
            if let Some(structured_content) = &mut response.structured_content {
                raw_json.set_field(
                    "structuredContent",
                    std::mem::replace(structured_content, "{}".to_owned()),
                );
            }
        }
        Ok(response.into_result().into())
    }

    async fn list_resources(
        &self,
        pagination: PaginationParams,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        reject_cursor(pagination)?;
        let (resources, warnings) =
            Box::pin(listing::list_resources(&self.create_call(&context))).await;
        let mut result = ListResourcesResult::with_all_items(resources);
        if !warnings.is_empty() {
            // An empty list would imply that there are no resources.
            if result.resources.is_empty() {
                return Err(ErrorData::internal_error(warnings.join("\n"), None));
            }
            result
                .meta
                .get_or_insert_default()
                .insert("mcpgen/warnings".to_owned(), warnings.into());
        }
        Ok(result)
    }

    async fn list_resource_templates(
        &self,
        pagination: PaginationParams,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        reject_cursor(pagination)?;
        Ok(ListResourceTemplatesResult::with_all_items(listing::list_resource_templates(
            self.create_call(&context).iter_allowed_resources(),
        )))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let ReadResourceRequestParams { uri, input_responses, request_state, .. } = params;
        let request =
            RequestInfo { method: "resources/read", name: &uri, input_responses, request_state };
        let observed_call = ObservedCall::start(self, request, None, context);
        let call = &observed_call.call;
        // A URI contains arguments, so log the resource's name instead.
        let name = call.match_resource(&uri).map_or("", |(resource, _)| &resource.name);
        let (owned_call, owned_uri) = (call.clone(), uri.clone());
        let future = Box::pin(async move { owned_call.read_resource(&owned_uri).await });
        match observed_call.run_call(name, future).await {
            Ok(contents) => Ok(ReadResourceResult::new(contents).into()),
            Err(CallError { kind: CallErrorKind::InputRequired(input_required), .. }) => {
                Ok((*input_required).into())
            }
            Err(error)
                if matches!(error.kind, CallErrorKind::NotFound | CallErrorKind::Denied(_))
                    || error.status == Some(404) =>
            {
                Err(ErrorData::resource_not_found(
                    format_error(&error, call),
                    Some(serde_json::json!({ "uri": uri })),
                ))
            }
            Err(error) => Err(to_protocol_error(error, call)),
        }
    }

    async fn list_prompts(
        &self,
        pagination: PaginationParams,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        reject_cursor(pagination)?;
        Ok(ListPromptsResult::with_all_items(listing::list_prompts(
            self.create_call(&context).iter_allowed_prompts(),
        )))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let GetPromptRequestParams { name, arguments, input_responses, request_state, .. } = params;
        let request =
            RequestInfo { method: "prompts/get", name: &name, input_responses, request_state };
        let observed_call = ObservedCall::start(self, request, arguments.as_ref(), context);
        let (owned_call, owned_name) = (observed_call.call.clone(), name.clone());
        let future = Box::pin(async move {
            owned_call.get_prompt(&owned_name, arguments.unwrap_or_default()).await
        });
        match observed_call.run_call(&name, future).await {
            Ok(prompt) => Ok(prompt.into()),
            Err(CallError { kind: CallErrorKind::InputRequired(input_required), .. }) => {
                Ok((*input_required).into())
            }
            Err(error) => Err(to_protocol_error(error, &observed_call.call)),
        }
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let completions = listing::list_completions(
            &self.create_call(&context),
            &params.r#ref,
            &params.argument.name,
            &params.argument.value,
        );
        let mut values = completions.ok_or_else(|| {
            ErrorData::invalid_params(
                format!(
                    "`ref` does not name a prompt or resource template with the argument `{}`.",
                    params.argument.name
                ),
                None,
            )
        })?;
        let mut result = CompleteResult::default();
        result.completion.total = u32::try_from(values.len()).ok();
        result.completion.has_more = Some(values.len() > CompletionInfo::MAX_VALUES);
        values.truncate(CompletionInfo::MAX_VALUES);
        result.completion.values = values;
        Ok(result)
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.set_log_level(params.level);
        Ok(())
    }

    async fn subscribe(
        &self,
        params: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.subscribe_to_resource(params.uri, &context)
    }

    async fn unsubscribe(
        &self,
        params: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.notifications.remove_subscription(&params.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        requested_filter: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        // The acknowledgement omits the subscriptions that exceed the limit.
        let mut accepted_filter = requested_filter.clone();
        if let Some(uris) = &mut accepted_filter.resource_subscriptions {
            uris.truncate(MAX_SUBSCRIPTIONS);
        }
        Some(accepted_filter)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        Box::pin(self.stream_changes(&context)).await;
        Ok(())
    }
}

/// Rejects any cursor. Lists are not paginated, since some clients never request a second page.
fn reject_cursor(pagination: PaginationParams) -> Result<(), ErrorData> {
    match pagination.and_then(|pagination| pagination.cursor).filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(ErrorData::invalid_params(
            "Invalid `cursor`: this server does not paginate lists.",
            None,
        )),
        None => Ok(()),
    }
}

fn to_protocol_error(error: CallError, call: &CallContext) -> ErrorData {
    let message = format_error(&error, call);
    match error.kind {
        CallErrorKind::Protocol(error) => *error,
        CallErrorKind::Input | CallErrorKind::NotFound | CallErrorKind::Denied(_) => {
            ErrorData::invalid_params(message, None)
        }
        _ => ErrorData::internal_error(message, None),
    }
}
