//! The items that `allow` and `limits.rate` apply to.

use super::{Action, Manifest, Pipeline, Prompt, Rate, Resource, TemplateText, Tool};

/// A tool, resource or prompt. Both the item's own rules and the rules of its sources apply.
pub trait Protected: Sync {
    /// The item type, as named in error messages.
    const KIND: &'static str;

    fn name(&self) -> &str;

    fn condition(&self) -> Option<&TemplateText>;

    /// Returns the item's pipelines, starting with its top-level pipeline.
    fn pipelines(&self) -> impl Iterator<Item = &Pipeline>;

    fn rate(&self) -> Option<Rate> {
        self.pipelines().next()?.limits.rate
    }

    /// Returns the source of each action, nested steps included.
    fn sources(&self) -> impl Iterator<Item = &str> {
        let actions = self.pipelines().flat_map(Pipeline::actions);
        actions.filter_map(Action::source).map(|name| &**name)
    }
}

impl Protected for Tool {
    const KIND: &'static str = "tool";

    fn name(&self) -> &str {
        &self.name
    }

    fn condition(&self) -> Option<&TemplateText> {
        self.allow.as_ref()
    }

    fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        std::iter::once(&self.pipeline)
    }
}

impl Protected for Resource {
    const KIND: &'static str = "resource";

    fn name(&self) -> &str {
        &self.name
    }

    fn condition(&self) -> Option<&TemplateText> {
        self.allow.as_ref()
    }

    fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        std::iter::once(&self.pipeline)
    }
}

impl Protected for Prompt {
    const KIND: &'static str = "prompt";

    fn name(&self) -> &str {
        &self.name
    }

    fn condition(&self) -> Option<&TemplateText> {
        self.allow.as_ref()
    }

    fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        Prompt::pipelines(self)
    }
}

impl Manifest {
    /// Returns every `allow` condition in the manifest.
    pub fn allow_conditions(&self) -> impl Iterator<Item = &TemplateText> {
        let tools = self.tools.iter().filter_map(Protected::condition);
        let resources = self.resources.iter().filter_map(Protected::condition);
        let prompts = self.prompts.iter().filter_map(Protected::condition);
        let sources = self.source_conditions.iter().map(|(_, condition)| condition);
        tools.chain(resources).chain(prompts).chain(sources)
    }

    pub fn find_source_condition(&self, source: &str) -> Option<&TemplateText> {
        self.source_conditions.iter().find(|(name, _)| name == source).map(|(_, text)| text)
    }

    /// Returns the `allow` conditions that must all be true for `item`.
    pub fn list_conditions<'a>(
        &'a self,
        item: &'a impl Protected,
    ) -> impl Iterator<Item = &'a TemplateText> {
        let inherited_conditions =
            item.sources().filter_map(|source| self.find_source_condition(source));
        item.condition().into_iter().chain(inherited_conditions)
    }

    pub fn has_rate_limits(&self) -> bool {
        self.limits.rate.is_some()
            || self.sources.iter().any(|(_, source)| source.limits().rate.is_some())
            || self.tools.iter().any(|tool| tool.rate().is_some())
            || self.resources.iter().any(|resource| resource.rate().is_some())
            || self.prompts.iter().any(|prompt| prompt.rate().is_some())
    }
}
