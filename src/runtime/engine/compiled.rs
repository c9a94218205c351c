//! The executable form of tools, resources and prompts, built from the manifest on first use.

use super::{CallError, Guard, Pipeline, SchemaValidator, ServerState, Template, get_or_try_init};
use crate::runtime::manifest::{Prompt, Resource, Tool};

pub struct CompiledTool {
    pub input: SchemaValidator,
    pub output: Option<SchemaValidator>,
    pub guard: Option<Box<dyn Guard>>,
    pub pipeline: Pipeline,
}

pub struct CompiledResource {
    pub input: SchemaValidator,
    pub pipeline: Pipeline,
}

pub struct CompiledPrompt {
    pub input: SchemaValidator,
    pub pipeline: Pipeline,
    /// The compiled messages, in the order of the manifest's messages.
    pub messages: Vec<CompiledMessage>,
}

pub struct CompiledMessage {
    pub uri: Option<Template>,
    pub pipeline: Pipeline,
}

/// One lazily initialized slot for each element of a manifest list.
pub(super) struct LazySlots<T>(Vec<std::sync::OnceLock<Box<T>>>);

impl<T> LazySlots<T> {
    pub fn new(length: usize) -> Self {
        Self(std::iter::repeat_with(Default::default).take(length).collect())
    }

    /// Returns the slot for `element`, which must be a reference into `elements`.
    pub fn get_or_create<E>(
        &self,
        elements: &[E],
        element: &E,
        create_value: impl FnOnce() -> Result<T, CallError>,
    ) -> Result<&T, CallError> {
        let index = elements.element_offset(element).expect("the element is in the manifest list");
        get_or_try_init(&self.0[index], || create_value().map(Box::new)).map(|value| &**value)
    }
}

impl ServerState {
    pub fn compile_tool(&self, tool: &Tool) -> Result<&CompiledTool, CallError> {
        self.compiled_tools.get_or_create(&self.manifest.tools, tool, || {
            let confirmation = tool.confirm.as_ref();
            Ok(CompiledTool {
                input: SchemaValidator::new(&tool.input),
                output: tool.output.as_ref().map(SchemaValidator::new),
                guard: confirmation
                    .map(|text| self.factory.create_confirmation(text))
                    .transpose()?,
                pipeline: Pipeline::new(&tool.pipeline, self)?,
            })
        })
    }

    pub fn compile_resource(&self, resource: &Resource) -> Result<&CompiledResource, CallError> {
        self.compiled_resources.get_or_create(&self.manifest.resources, resource, || {
            Ok(CompiledResource {
                input: SchemaValidator::new(&resource.input),
                pipeline: Pipeline::new(&resource.pipeline, self)?,
            })
        })
    }

    pub fn compile_prompt(&self, prompt: &Prompt) -> Result<&CompiledPrompt, CallError> {
        self.compiled_prompts.get_or_create(&self.manifest.prompts, prompt, || {
            let messages = prompt.messages.iter().map(|message| {
                let pipeline = Pipeline::new(&message.pipeline, self)?;
                Ok(CompiledMessage { uri: message.uri.as_ref().map(Template::from), pipeline })
            });
            Ok(CompiledPrompt {
                input: SchemaValidator::new(&prompt.input),
                pipeline: Pipeline::new(&prompt.pipeline, self)?,
                messages: messages.collect::<Result<_, CallError>>()?,
            })
        })
    }
}
