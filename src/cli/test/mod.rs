//! `mcpgen test`.

mod expectations;
mod fixtures;
mod request;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde_json::json;

pub(super) use expectations::extract_json;
pub(super) use fixtures::Fixtures;

use super::{
    load::{ProjectArg, ProjectPaths},
    print_json, print_text,
    runner::Runner,
    to_exit_code,
};
use crate::runtime::invoke::{InvokeErrorKind, InvokeResponse, MockBody};
use crate::runtime::{Json, Manifest, as_list};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

struct TestResult<'a> {
    name: &'a str,
    failures: Vec<String>,
}

/// The placeholder variables and fixtures that all tests of a project share.
pub(super) struct Harness {
    placeholders: BTreeMap<String, String>,
    pub fixtures: Fixtures,
}

impl Harness {
    pub fn new(project_paths: &ProjectPaths, manifest: &Manifest) -> Result<Self> {
        Ok(Self {
            placeholders: request::create_placeholder_variables(manifest),
            fixtures: Fixtures::new(std::path::absolute(&project_paths.root)?),
        })
    }

    /// Runs the test's call against its mocks.
    pub fn invoke_test(&self, runner: &Runner, test: &Json) -> Result<InvokeResponse> {
        let response = runner.invoke_request(request::build_request(
            test,
            self.placeholders.clone(),
            &self.fixtures,
        )?)?;
        // Without this check, an interrupted test with `error: true` would pass.
        ensure!(
            response.error_kind != Some(InvokeErrorKind::Interrupted),
            "the tests were interrupted"
        );
        Ok(response)
    }

    /// Runs `test`, and returns a message for each failure.
    pub fn run_test(&self, runner: &Runner, test: &Json) -> Result<Vec<String>> {
        let mut expectations = test["expect"].clone();
        if let Some(name) = test["expect"]["file"].as_str() {
            match self.fixtures.read_body(name, None)? {
                MockBody::Json(json) => expectations["json"] = json.parse()?,
                MockBody::Text(text) => expectations["text"] = text.into(),
                MockBody::Bytes(_) | MockBody::Error(_) => {
                    bail!("the `expect.file` fixture {name} is not JSON or UTF-8 text")
                }
            }
        }
        Ok(expectations::check_expectations(&expectations, self.invoke_test(runner, test)?))
    }
}

pub fn run_tests(args: Args) -> Result<ExitCode> {
    let project_paths = args.project.find_paths()?;
    let mut spec = project_paths.load_with_internal_tools()?;
    let tests = std::mem::take(&mut spec.tests);
    ensure!(
        !tests.is_empty(),
        "{} has no `tests`\nAdd a test, as in `tests: [{{ call: TOOL, expect: {{ contains: TEXT }} }}]`.",
        project_paths.spec_file.display()
    );
    let harness = Harness::new(&project_paths, &spec.manifest)?;
    let runner = Runner::new(&project_paths, spec)?;

    let mut results = Vec::new();
    for test in &tests {
        let name = ["name", "call", "read", "prompt"].iter().find_map(|key| test[key].as_str());
        let failures = harness.run_test(&runner, test)?;
        results.push(TestResult { name: name.unwrap_or_default(), failures });
    }
    let passed_count = results.iter().filter(|result| result.failures.is_empty()).count();
    let failed_count = results.len() - passed_count;
    if args.json {
        let tests: Json = results.iter().map(TestResult::to_json).collect();
        print_json(&json!({"passed": passed_count, "failed": failed_count, "tests": tests}))?;
    } else {
        let lines: String = results.iter().map(TestResult::to_text).collect();
        print_text(format!("{lines}{passed_count} passed, {failed_count} failed\n"))?;
    }
    Ok(to_exit_code(failed_count == 0))
}

impl TestResult<'_> {
    fn to_json(&self) -> Json {
        json!({"name": self.name, "passed": self.failures.is_empty(), "faults": self.failures})
    }

    fn to_text(&self) -> String {
        let status = if self.failures.is_empty() { "ok" } else { "FAILED" };
        let failure_lines = self.failures.iter().flat_map(|failure| failure.lines());
        failure_lines.fold(format!("{status:6} {}\n", self.name), |text, line| {
            text + "       " + line + "\n"
        })
    }
}

/// Returns the items of `json`, which is null, a single value or an array.
fn as_optional_list(json: &Json) -> &[Json] {
    if json.is_null() { &[] } else { as_list(json) }
}
