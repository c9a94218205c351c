//! Finds the tool, resource or prompt that a request names, and runs it.

use rmcp::model::{self, ContentBlock, PromptMessage, ResourceContents};

use super::compiled::{CompiledMessage, CompiledPrompt};
use super::content::ResultContent;
use super::redact::RedactionPolicy;
use crate::runtime::manifest::ResultFormat;
use crate::runtime::{
    ActionOutput, CallContext, CallError, JsonObject, Message, Pipeline, Prompt, Resource, Role,
    Tool, ToolResponse, find_closest_name,
};
use crate::runtime::{SchemaValidator, UriTemplate};

impl CallContext {
    /// Returns the tool `name` if the caller may call it, or an error that suggests a similar name.
    pub fn find_tool(&self, name: &str) -> Result<&Tool, CallError> {
        let is_callable = |tool: &&Tool| !tool.internal || self.can_call_internal_tools;
        let tools = self.server.manifest.tools.iter().filter(is_callable);
        self.require_allowed(tools.clone().find(|tool| tool.name == name), || {
            let internal_tools =
                tools.clone().filter(|tool| tool.internal && self.is_allowed(*tool));
            let names = self.iter_allowed_tools().chain(internal_tools).map(|tool| &*tool.name);
            create_not_found_error("tool", name, names)
        })
    }

    /// Checks the caller's scopes and arguments, then runs the guard and the pipeline. `tool` must
    /// come from [`Self::find_tool`] or [`Self::require_allowed`].
    pub async fn run_tool(
        &self,
        tool: &Tool,
        arguments: JsonObject,
    ) -> Result<ActionOutput, CallError> {
        self.check_write_access(&tool.name, tool.is_read_only())?;
        if let Some(missing_scope) = self.caller.find_missing_scope(tool) {
            return Err(CallError::refused(format!(
                "`{}` requires the scope `{missing_scope}`, which your token lacks.",
                tool.name
            )));
        }
        let compiled_tool = self.server.compile_tool(tool)?;
        let mut call = self.with_input(&compiled_tool.input, arguments)?;
        call.is_declared_read_only = tool.is_read_only();
        if let Some(guard) = &compiled_tool.guard {
            guard.check_call(&call).await?;
        }
        // Rate limits are checked after the guard, so that both requests of a confirmation count as
        // one call.
        call.check_rate_limits(tool).await?;
        compiled_tool.pipeline.run_pipeline(&call).await
    }

    pub async fn call_tool(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<ToolResponse, CallError> {
        let tool = self.find_tool(name)?;
        let compiled_tool = self.server.compile_tool(tool)?;
        let output = self.append_notices(self.run_tool(tool, arguments).await?);
        let max_length = output
            .result_chars
            .unwrap_or(compiled_tool.pipeline.resolve_limits(self).max_result_chars());
        let create_uri = || self.create_result_uri(name);
        match tool.format {
            ResultFormat::Json => ToolResponse::new(
                output,
                compiled_tool.output.as_ref(),
                self,
                max_length,
                create_uri,
            ),
            ResultFormat::Structured => {
                ToolResponse::with_structured_content(output, self, max_length, create_uri)
            }
            ResultFormat::Csv => ToolResponse::from_table(output, self, max_length, create_uri),
        }
    }

    /// Returns the resource that matches `uri`, if the caller may read it, and the URI's variables.
    pub fn find_resource(&self, uri: &str) -> Result<(&Resource, JsonObject), CallError> {
        let (resource, arguments) = self.match_resource(uri).unzip();
        let resource = self.require_allowed(resource, || {
            create_not_found_error(
                "resource",
                uri,
                self.iter_allowed_resources().map(|resource| &*resource.uri),
            )
        })?;
        Ok((resource, arguments.unwrap_or_default()))
    }

    /// Whether `uri` names a resource that `allow` denies to the caller.
    pub(super) fn is_denied_uri(&self, uri: &str) -> bool {
        self.match_resource(uri).is_some_and(|(resource, _)| !self.is_allowed(resource))
    }

    /// Returns the resource that matches `uri`, and the URI's variables. A fixed URI takes
    /// precedence over a template.
    pub(super) fn match_resource(&self, uri: &str) -> Option<(&Resource, JsonObject)> {
        let iter_resources = || self.server.manifest.resources.iter();
        let fixed_resource = iter_resources()
            .find(|resource| resource.has_fixed_uri() && resource.uri == uri)
            .map(|resource| (resource, JsonObject::new()));
        let find_templated_resource = || {
            iter_resources().find_map(|resource| {
                Some((resource, UriTemplate::new(&resource.uri).capture_variables(uri)?))
            })
        };
        fixed_resource.or_else(find_templated_resource)
    }

    pub async fn read_resource(&self, uri: &str) -> Result<Vec<ResourceContents>, CallError> {
        let (resource, arguments) = self.find_resource(uri)?;
        self.check_write_access(&resource.name, resource.pipeline.is_read_only())?;
        let compiled_resource = self.server.compile_resource(resource)?;
        let call = self.with_input(&compiled_resource.input, arguments)?;
        call.check_rate_limits(resource).await?;
        let content = call.run_pipeline_to_content(&compiled_resource.pipeline).await?;
        Ok(content.into_resource_contents(uri, resource.mime_type.as_deref()))
    }

    pub async fn get_prompt(
        &self,
        name: &str,
        mut arguments: JsonObject,
    ) -> Result<model::GetPromptResult, CallError> {
        let prompts = &self.server.manifest.prompts;
        let prompt = prompts.iter().find(|prompt| prompt.name == name);
        let prompt = self.require_allowed(prompt, || {
            create_not_found_error(
                "prompt",
                name,
                self.iter_allowed_prompts().map(|prompt| &*prompt.name),
            )
        })?;
        self.check_write_access(name, prompt.is_read_only())?;
        // A client's form sends "" for a field that the user left blank.
        for (name, _, _) in
            prompt.input.properties().iter().filter(|(_, _, is_required)| !is_required)
        {
            arguments.retain(|key, value| key != name || value != "");
        }
        let compiled_prompt = self.server.compile_prompt(prompt)?;
        let call = self.with_input(&compiled_prompt.input, arguments)?;
        call.check_rate_limits(prompt).await?;
        let messages = if prompt.messages.is_empty() {
            let content = call.run_pipeline_to_content(&compiled_prompt.pipeline).await?;
            let blocks = content.into_blocks(|| self.create_result_uri(name)).into_iter();
            blocks.map(|block| PromptMessage::new(model::Role::User, block)).collect()
        } else {
            call.render_messages(prompt, compiled_prompt).await?
        };
        let mut result = model::GetPromptResult::new(messages);
        result.description = prompt.description.as_deref().map(str::to_owned);
        Ok(result)
    }

    /// Runs the prompt's pipeline, and then each message with its output as `result`.
    async fn render_messages(
        &self,
        prompt: &Prompt,
        compiled_prompt: &CompiledPrompt,
    ) -> Result<Vec<PromptMessage>, CallError> {
        let mut output = compiled_prompt.pipeline.run_pipeline(self).await?;
        output.apply_text();
        let call = self.with_split_binding("result", self.bind_output(&output));
        let mut messages = Vec::new();
        for (message, compiled_message) in prompt.messages.iter().zip(&compiled_prompt.messages) {
            let role =
                if message.role == Role::User { model::Role::User } else { model::Role::Assistant };
            let blocks = call.render_message(&prompt.name, message, compiled_message).await;
            let blocks = blocks.map_err(|error| error.with_notices(&output.notices))?.into_iter();
            messages.extend(blocks.map(|block| PromptMessage::new(role.clone(), block)));
        }
        // Notices are placed before the messages, so that the prompt's last message stays last.
        let notices = output.notices.into_iter().map(|mut notice| {
            self.redact_text(&mut notice, RedactionPolicy::Result);
            PromptMessage::new(model::Role::User, ContentBlock::text(notice))
        });
        Ok(notices.chain(messages).collect())
    }

    async fn render_message(
        &self,
        prompt_name: &str,
        message: &Message,
        compiled_message: &CompiledMessage,
    ) -> Result<Vec<ContentBlock>, CallError> {
        let content = self.run_pipeline_to_content(&compiled_message.pipeline).await?;
        let Some(uri) = &compiled_message.uri else {
            return Ok(content.into_blocks(|| self.create_result_uri(prompt_name)));
        };
        let mut uri = uri.render_text(self.get_redacted_scope())?;
        self.redact_text(&mut uri, RedactionPolicy::Result);
        let contents = content.into_resource_contents(&uri, message.mime_type.as_deref());
        Ok(contents.into_iter().map(ContentBlock::resource).collect())
    }

    fn check_write_access(&self, name: &str, is_read_only: bool) -> Result<(), CallError> {
        if self.server.is_read_only && !is_read_only {
            return Err(CallError::refused(format!(
                "`{name}` has side effects, and this server was started read-only."
            )));
        }
        Ok(())
    }

    fn with_input(
        &self,
        schema: &SchemaValidator,
        arguments: JsonObject,
    ) -> Result<Self, CallError> {
        Ok(self.with_binding(
            "input",
            schema.check_arguments(arguments, self.server.create_schema_context())?,
        ))
    }

    async fn run_pipeline_to_content(
        &self,
        pipeline: &Pipeline,
    ) -> Result<ResultContent, CallError> {
        let output = self.redact_output(self.append_notices(pipeline.run_pipeline(self).await?))?;
        Ok(ResultContent::new(output).truncate(pipeline.resolve_limits(self).max_result_chars()))
    }

    /// Appends the notices that apply only when `output` is sent to the client.
    fn append_notices(&self, mut output: ActionOutput) -> ActionOutput {
        output
            .notices
            .extend(output.response.as_mut().and_then(|response| response.header_notice.take()));
        output.notices.extend(self.get_unknown_write_notice().map(|notice| format!("[{notice}]")));
        output
    }

    fn create_result_uri(&self, name: &str) -> String {
        format!("result://{}/{name}", self.server.manifest.name)
    }
}

fn create_not_found_error<'a>(
    kind: &str,
    name: &str,
    declared_names: impl Iterator<Item = &'a str>,
) -> CallError {
    let hint = find_closest_name(name, declared_names)
        .map(|suggestion| format!(" Did you mean `{suggestion}`?"))
        .unwrap_or_default();
    CallError::not_found(format!("There is no {kind} `{name}`.{hint}"))
}
