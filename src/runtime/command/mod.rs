//! The `command` action: a program and its arguments, run without a shell.

mod arguments;
mod output;
mod process;
pub mod program;
mod tree;

use arguments::Argument;
pub use arguments::reads_caller_input;
pub use output::{decode_text, format_excerpt};
pub use process::{ProcessOutput, read_last_bytes, run_process};
pub use tree::ProcessTree;

use crate::runtime::manifest;
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, CallErrorKind, CowStr, Effect,
    EffectKind, OutputValue, Response, Scope, Template, WriteStatus, to_plain_text,
};

pub struct CommandAction {
    program: Template,
    arguments: Vec<Argument>,
    env: Vec<(CowStr, Template)>,
}

/// A command's rendered program, arguments and variables.
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl CommandAction {
    pub fn new(config: &manifest::Command) -> Self {
        let manifest::Command { program, arguments, env } = config;
        Self {
            program: Template::from(program),
            arguments: arguments.iter().map(Argument::new).collect(),
            env: Template::from_pairs(env),
        }
    }

    pub fn render_invocation(&self, scope: &Scope) -> Result<Invocation, CallError> {
        let argv = arguments::render_argv(&self.program, &self.arguments, scope)?;
        Ok(Invocation { argv, env: render_env(&self.env, scope)? })
    }

    async fn run_command(&self, call: &CallContext) -> Result<ActionOutput, CallError> {
        let Invocation { argv, env } = self.render_invocation(&call.scope)?;
        let result = match call.interceptor() {
            Some(interceptor) => {
                Ok(convert_mock_output(&interceptor.intercept_effect(&create_effect(&argv, &env))?))
            }
            None => {
                let span = call.begin_effect(|| create_effect(&argv, &env));
                let result = run_process(&argv, &env, call.limits.max_read_bytes()).await;
                if let Some(span) = span {
                    span.finish_span(
                        result
                            .as_ref()
                            .map(convert_to_mock_output)
                            .as_ref()
                            .map_err(|error| *error),
                    );
                }
                result
            }
        };
        // The exit code determines the `WriteStatus`, which is unknown if the program was killed.
        let was_killed = match &result {
            Ok(process) => process.exit_code.is_none(),
            Err(error) => matches!(error.kind, CallErrorKind::Upstream),
        };
        if was_killed {
            call.record_write(WriteStatus::Unknown);
        }
        let process_output = result?;
        crate::runtime::offload_if_large(process_output.stdout.len()).await;
        output::convert_output(process_output, &argv[0], call)
    }
}

impl Action for CommandAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(self.run_command(call))
    }
}

/// Renders a program's variables, which may contain secrets. A variable with no value is omitted.
pub fn render_env(
    env: &[(CowStr, Template)],
    scope: &Scope,
) -> Result<Vec<(String, String)>, CallError> {
    let (scope, mut rendered_variables) = (scope.with_secrets(), Vec::new());
    for (name, value) in env {
        rendered_variables
            .extend(value.render_optional(&scope)?.map(|value| (name.to_string(), value)));
    }
    Ok(rendered_variables)
}

fn create_effect(argv: &[String], env: &[(String, String)]) -> Effect {
    let quote_argument = |argument: &str| {
        let is_shell_safe =
            |character: char| character.is_alphanumeric() || "-_=./:,@%+".contains(character);
        if !argument.is_empty() && argument.chars().all(is_shell_safe) {
            return argument.to_owned();
        }
        format!("'{}'", argument.replace('\'', r"'\''"))
    };
    let mut details =
        argv.iter().map(|argument| quote_argument(argument)).collect::<Vec<_>>().join(" ");
    // Values are not quoted, because redaction would not match an escaped secret.
    details.extend(env.iter().map(|(name, value)| format!("\n{name}={value}")));
    Effect { kind: EffectKind::Command, summary: argv.join(" "), details }
}

/// Converts `process` to a mock's output. This is the inverse of [`convert_mock_output`].
fn convert_to_mock_output(process: &ProcessOutput) -> ActionOutput {
    let stdout = String::from_utf8(process.stdout.clone())
        .map_or_else(|error| OutputValue::Bytes(error.into_bytes()), OutputValue::Text);
    let status =
        process.exit_code.and_then(|exit_code| u16::try_from(exit_code).ok()).unwrap_or(255);
    let stderr = (Response::STDERR_HEADER.to_owned(), decode_text(&process.stderr, "stderr").0);
    ActionOutput { response: Some(Response::new(status, vec![stderr])), ..stdout.into() }
}

/// Uses the body of `mock_output` as stdout, or as stderr if the mock fails and sets no stderr.
fn convert_mock_output(mock_output: &ActionOutput) -> ProcessOutput {
    let exit_code = mock_output.response.as_ref().map_or(0, |response| response.status);
    let bytes = match &mock_output.value {
        OutputValue::Bytes(bytes) => bytes.clone(),
        _ => to_plain_text(&mock_output.to_json()).into_owned().into_bytes(),
    };
    let stderr = mock_output
        .response
        .as_ref()
        .and_then(|response_head| response_head.get_header(Response::STDERR_HEADER));
    let (stdout, stderr) = match stderr {
        None if exit_code != 0 => (Vec::new(), bytes),
        stderr => (bytes, stderr.unwrap_or_default().into()),
    };
    ProcessOutput { exit_code: Some(exit_code.into()), stdout, stderr }
}
