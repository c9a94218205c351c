//! The `steps` action: a sequence of pipelines, each of which can read the earlier results.

use serde::{Deserialize, Serialize};

use super::pipeline::pipeline_setters;
use super::{CowStr, JsonText, Pipeline, TemplateText, appenders, setters};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps {
    pub steps: Vec<Step>,
}

impl Steps {
    pub fn new() -> Self {
        Self::default()
    }

    appenders!(step -> steps: Step);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The step name, which may be empty for the last step.
    pub name: CowStr,
    pub when: Option<TemplateText>,
    pub each: Option<JsonText>,
    pub repeat: Option<Repeat>,
    pub on_error: OnError,
    /// Overrides [`super::Action::is_read_only`].
    pub read_only: Option<bool>,
    pub pipeline: Pipeline,
}

impl Step {
    pub fn new(name: impl Into<CowStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    setters!(when: TemplateText, each: JsonText, repeat: Repeat);
    setters!(on_error: OnError, read_only: bool);
    pipeline_setters!();

    pub fn is_read_only(&self) -> bool {
        self.read_only.unwrap_or_else(|| self.pipeline.is_read_only())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum OnError {
    #[default]
    Stop,
    /// The step's result is null, and a notice reports the error.
    Continue,
    /// The step's result is this fallback value.
    Value(JsonText),
}

impl OnError {
    pub fn value(value: impl Into<JsonText>) -> Self {
        Self::Value(value.into())
    }
}

/// Repeats a step to paginate a list or to poll a job.
///
/// `until` and `previous` read the untransformed response, so the step's `select` and `text` are
/// stored in `Repeat`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    pub until: TemplateText,
    /// Whether the result concatenates all iterations, instead of containing only the last
    /// iteration.
    pub collects: bool,
    pub max: u32,
    pub interval_ms: u32,
    /// Whether reaching `max` iterations is an error. Set for results that cannot include a notice.
    pub fail_if_incomplete: bool,
    pub select: Option<CowStr>,
    pub text: Option<TemplateText>,
}

impl Repeat {
    pub fn pages(until: impl Into<TemplateText>, max: u32) -> Self {
        Self { collects: true, ..Self::poll(until, max) }
    }

    pub fn poll(until: impl Into<TemplateText>, max: u32) -> Self {
        Self { until: until.into(), max, ..Self::default() }
    }

    setters!(fail_if_incomplete: bool, select: CowStr, text: TemplateText);

    #[must_use]
    pub fn interval_ms(self, interval_ms: u32) -> Self {
        Self { interval_ms, ..self }
    }
}
