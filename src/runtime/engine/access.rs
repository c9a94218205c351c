//! Evaluates `allow` conditions, which determine the tools, resources and prompts visible to a
//! caller.

use std::collections::HashMap;

use crate::runtime::manifest::{Protected, TemplateText};
use crate::runtime::{
    CallContext, CallError, CallErrorKind, Manifest, Prompt, Resource, Template, Tool,
};

/// The manifest's distinct `allow` conditions, keyed by source text.
pub(super) struct AccessConditions(HashMap<TemplateText, Template>);

impl AccessConditions {
    pub fn new(manifest: &Manifest) -> Self {
        let condition_texts = manifest.allow_conditions();
        Self(condition_texts.map(|text| (text.clone(), Template::from(text))).collect())
    }
}

impl CallContext {
    /// Whether the `allow` conditions of `item` and of its sources are true for the caller.
    pub fn is_allowed(&self, item: &impl Protected) -> bool {
        self.find_denial(item).is_none()
    }

    /// Returns the tools that the caller may call, including unlisted tools.
    pub fn iter_allowed_tools(&self) -> impl Iterator<Item = &Tool> {
        self.server.iter_tools().filter(|tool| self.is_allowed(*tool))
    }

    pub fn iter_allowed_resources(&self) -> impl Iterator<Item = &Resource> {
        self.server.iter_resources().filter(|resource| self.is_allowed(*resource))
    }

    pub fn iter_allowed_prompts(&self) -> impl Iterator<Item = &Prompt> {
        self.server.iter_prompts().filter(|prompt| self.is_allowed(*prompt))
    }

    /// Returns `item` if it is allowed. For a denied item, the client receives the message of
    /// `create_not_found_error`, so that the item's existence is not disclosed.
    pub fn require_allowed<'a, T: Protected>(
        &self,
        item: Option<&'a T>,
        create_not_found_error: impl Fn() -> CallError,
    ) -> Result<&'a T, CallError> {
        let item = item.ok_or_else(&create_not_found_error)?;
        let Some(reason) = self.find_denial(item) else { return Ok(item) };
        let message = if self.client.is_some() || self.caller.address.is_some() {
            create_not_found_error().message
        } else {
            format!("The {} `{}` is not allowed. {reason}", T::KIND, item.name())
        };
        Err(CallError::new(CallErrorKind::Denied(reason), message))
    }

    /// Checks the `allow` of a source that is selected at run time, such as by a handler.
    pub fn check_source_access(&self, source: &str) -> Result<(), CallError> {
        let condition = self.server.manifest.find_source_condition(source);
        condition.and_then(|condition| self.describe_condition_failure(condition)).map_or(
            Ok(()),
            |reason| {
                let message = format!("The caller is not allowed to use the source `{source}`.");
                Err(CallError::new(CallErrorKind::Denied(reason), message))
            },
        )
    }

    fn find_denial(&self, item: &impl Protected) -> Option<String> {
        if self.server.conditions.0.is_empty() {
            return None;
        }
        self.server
            .manifest
            .list_conditions(item)
            .find_map(|text| self.describe_condition_failure(text))
    }

    /// Returns the reason that `condition` denies access. An evaluation error also denies access.
    fn describe_condition_failure(&self, condition: &str) -> Option<String> {
        if self.caller.identity.is_none() {
            return Some(
                "`allow` requires an authenticated caller, from `serve.auth.oauth`, `serve.auth.tokens` or `--caller`.".to_owned(),
            );
        }
        match self.server.conditions.0[condition].evaluate_condition(&self.scope) {
            Ok(true) => None,
            Ok(false) => Some(format!("The `allow` condition `{condition}` is false.")),
            Err(error) => Some(format!("The `allow` condition `{condition}` failed: {error}")),
        }
    }
}
