//! Maps a tool's own input to the arguments of the imported operation that the tool calls.

use std::borrow::Cow;

use crate::runtime::{
    CallContext, CallError, CowStr, Json, JsonObject, JsonTemplate, SchemaValidator, manifest,
};

/// Resolves an operation's arguments. Without a binding, the tool's input is passed unchanged.
pub struct ArgumentResolver(Option<CompiledBinding>);

struct CompiledBinding {
    schema: SchemaValidator,
    forwarded_inputs: Vec<(CowStr, CowStr)>,
    arguments: Option<JsonTemplate>,
}

impl ArgumentResolver {
    pub fn new(binding: Option<&manifest::Binding>) -> Self {
        Self(binding.map(|manifest::Binding { schema, passed, arguments }| CompiledBinding {
            schema: SchemaValidator::new(schema),
            forwarded_inputs: passed.clone(),
            arguments: arguments.as_ref().map(JsonTemplate::from),
        }))
    }

    /// Returns the operation's arguments, validated against its schema.
    pub fn resolve_arguments<'a>(
        &self,
        call: &'a CallContext,
    ) -> Result<Cow<'a, JsonObject>, CallError> {
        let Some(binding) = &self.0 else { return Ok(Cow::Borrowed(call.input())) };
        let forward_input = |(input, argument): &(CowStr, CowStr)| {
            Some((argument.to_string(), call.input().get(&**input)?.clone()))
        };
        let mut arguments: JsonObject =
            binding.forwarded_inputs.iter().filter_map(forward_input).collect();
        if let Some(fixed_arguments) = &binding.arguments {
            arguments.extend(fixed_arguments.evaluate_object(&call.scope, "arguments")?);
        }
        match binding.schema.check_arguments(arguments, call.server.create_schema_context())? {
            Json::Object(validated_arguments) => Ok(Cow::Owned(validated_arguments)),
            _ => Ok(Cow::default()),
        }
    }
}
