//! The `steps` action: pipelines in sequence, each with access to the results of the earlier steps.

mod execution_log;
mod repeat;
mod step;

use std::time::Duration;

use repeat::Repeat;
use step::Step;

use crate::runtime::ServerState;
use crate::runtime::manifest;
use crate::runtime::{Action, ActionOutput, BoxFuture, CallContext, CallError, Json};
use execution_log::ExecutionLog;

/// Subtracted from the deadline, so that a step times out first and the error can list the writes.
const DEADLINE_MARGIN: Duration = Duration::from_millis(10);

pub struct StepsAction {
    steps: Vec<Step>,
}

impl StepsAction {
    pub fn new(config: &manifest::Steps, server: &ServerState) -> Result<Self, CallError> {
        let manifest::Steps { steps } = config;
        Ok(Self {
            steps: steps.iter().map(|step| Step::new(step, server)).collect::<Result<_, _>>()?,
        })
    }

    async fn run_steps(
        &self,
        outer_call: &CallContext,
        execution_log: &ExecutionLog,
    ) -> Result<ActionOutput, CallError> {
        let mut call = outer_call.clone();
        call.deadline = call.deadline.map(|deadline| deadline - DEADLINE_MARGIN);
        // Nested steps can also read the results of the enclosing list.
        let mut results = outer_call.get_split_binding("steps").unwrap_or_default();
        let mut last_output = ActionOutput::from(Json::Null);
        for step in &self.steps {
            last_output = step
                .run_step(&call.with_split_binding("steps", results.clone()), execution_log)
                .await?;
            if !step.name.is_empty() {
                results = results.with_field(step.name.clone(), call.bind_output(&last_output));
            }
        }
        last_output.steps = Some(results);
        Ok(last_output)
    }
}

impl Action for StepsAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let execution_log = ExecutionLog::default();
            let result = self.run_steps(call, &execution_log).await;
            execution_log.annotate_result(result)
        })
    }
}
