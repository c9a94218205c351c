//! The pipeline of a tool, resource, prompt or step: one action, then `fail`, `select` and `text`.

use serde::{Deserialize, Serialize};

use super::{Action, CowStr, JsonText, Limits, TemplateText};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub action: Option<Box<Action>>,
    /// The type of the action's result, as `response_type` defines it. A server's manifest sets
    /// this field only on unlisted tools.
    pub returns: Option<JsonText>,
    pub fail: Option<Box<FailureRule>>,
    /// A JMESPath expression.
    pub select: Option<CowStr>,
    pub text: Option<TemplateText>,
    /// Error messages by status: `404`, `4xx` or `default`.
    pub errors: Vec<(CowStr, TemplateText)>,
    pub limits: Limits,
}

impl Pipeline {
    pub fn new(action: impl Into<Action>) -> Self {
        Self { action: Some(Box::new(action.into())), ..Self::default() }
    }

    pub fn is_read_only(&self) -> bool {
        self.action.as_deref().is_none_or(Action::is_read_only)
    }

    /// Returns this pipeline's action and the actions of all nested steps, in pre-order.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        let (mut root, mut stack) = (self.action.as_deref(), Vec::new());
        std::iter::from_fn(move || {
            let action = root.take().or_else(|| stack.pop())?;
            let steps = action.steps().iter().rev();
            stack.extend(steps.filter_map(|step| step.pipeline.action.as_deref()));
            Some(action)
        })
    }
}

/// A rule that fails the call when a successful response matches a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureRule {
    pub when: TemplateText,
    pub message: TemplateText,
}

impl FailureRule {
    pub fn new(when: impl Into<TemplateText>, message: impl Into<TemplateText>) -> Self {
        Self { when: when.into(), message: message.into() }
    }
}

/// Defines the builder methods for a `pipeline` field.
macro_rules! pipeline_setters {
    () => {
        #[must_use]
        pub fn action(mut self, action: impl Into<super::Action>) -> Self {
            self.pipeline.action = Some(Box::new(action.into()));
            self
        }

        #[must_use]
        #[inline(never)]
        pub fn returns(mut self, schema: impl Into<super::JsonText>) -> Self {
            self.pipeline.returns = Some(schema.into());
            self
        }

        #[must_use]
        pub fn fail(mut self, rule: super::FailureRule) -> Self {
            self.pipeline.fail = Some(Box::new(rule));
            self
        }

        #[must_use]
        pub fn select(mut self, expression: impl Into<CowStr>) -> Self {
            self.pipeline.select = Some(expression.into());
            self
        }

        #[must_use]
        pub fn text(mut self, text: impl Into<TemplateText>) -> Self {
            self.pipeline.text = Some(text.into());
            self
        }

        /// Sets the error message for `status`: `404`, `4xx` or `default`.
        #[must_use]
        pub fn on_status(
            mut self,
            status: impl Into<CowStr>,
            message: impl Into<TemplateText>,
        ) -> Self {
            self.pipeline.errors.push((status.into(), message.into()));
            self
        }

        #[must_use]
        pub fn limits(mut self, limits: super::Limits) -> Self {
            self.pipeline.limits = limits;
            self
        }
    };
}
pub(super) use pipeline_setters;
