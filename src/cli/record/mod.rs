//! `call --record`: converts a recording to a test, replays it, and appends it to the spec.

mod spec_edit;
mod yaml;

use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail, ensure};
use serde_json::json;

use super::load::ProjectPaths;
use super::runner::{Runner, extract_text};
use super::test::{Harness, extract_json};
use crate::runtime::invoke::{
    InvokeErrorKind, InvokeResponse, Mock, MockBody, MockKind, Recording, SimulatedCaller, Target,
};
use crate::runtime::{Json, JsonObject, Manifest, Response};

/// The size limit of an inline body. A larger body is written to a fixture file.
const MAX_INLINE_BYTES: usize = 2048;
const MAX_FILE_STEM_LENGTH: usize = 60;

pub struct Recorder {
    spec_file: PathBuf,
    harness: Harness,
    caller: Json,
    /// The test's target key, such as `call`, and the value of that key.
    target: (&'static str, String),
}

impl Recorder {
    pub fn new(
        project_paths: &ProjectPaths,
        manifest: &Manifest,
        target: &Target,
        caller: Option<&SimulatedCaller>,
    ) -> Result<Self> {
        Ok(Self {
            spec_file: project_paths.spec_file.canonicalize()?,
            harness: Harness::new(project_paths, manifest)?,
            caller: json!(caller),
            target: match target {
                Target::Tool(name) => ("call", name.clone()),
                Target::Resource(uri) => ("read", uri.clone()),
                Target::Prompt(name) => ("prompt", name.clone()),
            },
        })
    }

    /// Appends the recorded test to the spec. Writes nothing unless the test passes.
    pub fn record_test(mut self, runner: &Runner, live_response: InvokeResponse) -> Result<()> {
        match live_response.error_kind {
            Some(InvokeErrorKind::Interrupted) => bail!("the call was interrupted"),
            Some(InvokeErrorKind::UnsetVariable) => {
                bail!("a required environment variable is not set")
            }
            _ => {}
        }
        let recording = live_response
            .recording
            .context("the server returned no recording")?
            .map_err(Error::msg)?;
        let is_error = live_response.result["isError"] == true;
        ensure!(
            !is_error || !recording.mocks.is_empty(),
            "the call failed before sending a request, so there is no mock to record"
        );
        let mut test = self.build_test(recording);

        let mut replay_response = self.harness.invoke_test(runner, &test)?;
        if !replay_response.mock_failures.is_empty() {
            // Removes `sent`, because a request body can differ between runs, as a multipart
            // boundary does.
            iter_mocks(&mut test).for_each(|mock| _ = mock.shift_remove("sent"));
            replay_response = self.harness.invoke_test(runner, &test)?;
        }
        ensure!(
            replay_response.mock_failures.is_empty()
                && (replay_response.result["isError"] == true) == is_error,
            "the result differs when the call is replayed against its mocks:\n{}\n{}",
            replay_response.mock_failures.join("\n"),
            extract_text(&replay_response.result)
        );
        self.minimize_test(runner, &mut test, &replay_response);
        test["expect"] = self.build_expectation(&replay_response.result);
        let failures = self.harness.run_test(runner, &test)?;
        ensure!(
            failures.is_empty(),
            "the call's result differs between runs:\n{}",
            failures.join("\n")
        );

        let contents = spec_edit::append_test(&self.spec_file, &test)?;
        self.harness.fixtures.write_staged_files()?;
        crate::files::write_atomically(&self.spec_file, &contents)?;
        eprintln!("Recorded a test of `{}`. Run it with `mcpgen test`.", self.target.1);
        if extract_text(&replay_response.result) != extract_text(&live_response.result) {
            eprintln!(
                "note: the test's expected result differs from the printed result, because mocks contain no secrets or notices"
            );
        }
        Ok(())
    }

    fn build_test(&mut self, recording: Recording) -> Json {
        let Recording { arguments, env, generated, mocks } = recording;
        let mocks: Vec<Json> = mocks.into_iter().map(|mock| self.convert_mock(mock)).collect();
        let mut test = json!({
            self.target.0: self.target.1,
            "input": arguments,
            "caller": self.caller,
            "env": env,
            "now": generated.now,
            "uuids": generated.uuids,
            "mock": mocks,
        });
        remove_empty_members(&mut test);
        test
    }

    fn convert_mock(&mut self, mock: Mock) -> Json {
        let Mock { kind, pattern, status, headers, body, mut sent } = mock;
        let is_command = kind == MockKind::Command;
        let status = status.filter(|status| *status != if is_command { 0 } else { 200 });
        let mut headers = Response::new(0, headers).join_headers();
        let stderr = is_command.then(|| headers.shift_remove(Response::STDERR_HEADER)).flatten();
        let extension = headers.get("content-type").and_then(Json::as_str).and_then(find_extension);
        sent.retain(|text| {
            !text.is_empty() && text.len() <= MAX_INLINE_BYTES && !text.contains('\u{fffd}')
        });
        let mut json = json!({
            kind.get_spec_key(): pattern,
            "sent": sent,
            "status": status,
            "headers": headers,
            "stderr": stderr.filter(|text| status.is_some() || text != ""),
        });
        remove_empty_members(&mut json);
        let (key, value) = match body {
            MockBody::Text(text) if text.is_empty() => return json,
            MockBody::Text(text) => self.store_text(text),
            MockBody::Json(text) => self.store_json(text.parse().unwrap_or(Json::String(text))),
            MockBody::Bytes(bytes) => self.store_file(extension.unwrap_or("bin"), bytes),
            MockBody::Error(message) => ("error", message.into()),
        };
        json[key] = value;
        json
    }

    /// Removes each variable and response header that the result does not depend on.
    fn minimize_test(&self, runner: &Runner, test: &mut Json, expected: &InvokeResponse) {
        let mut try_edit = |edit: &dyn Fn(&mut Json)| {
            let mut candidate_test = test.clone();
            edit(&mut candidate_test);
            iter_mocks(&mut candidate_test)
                .for_each(|mock| mock.retain(|key, value| key != "headers" || *value != json!({})));
            remove_empty_members(&mut candidate_test);
            // A removal can invalidate the test, so an invocation error counts as a changed result.
            let is_result_unchanged =
                self.harness.invoke_test(runner, &candidate_test).is_ok_and(|replay_response| {
                    replay_response.mock_failures.is_empty()
                        && replay_response.result == expected.result
                });
            if is_result_unchanged {
                *test = candidate_test;
            }
            test.clone()
        };
        let mut current_test =
            try_edit(&|test| iter_mocks(test).for_each(|mock| _ = mock.shift_remove("headers")));
        let list_keys = |json: Option<&Json>| {
            Vec::from_iter(
                json.and_then(Json::as_object).into_iter().flat_map(JsonObject::keys).cloned(),
            )
        };
        let variables = list_keys(current_test.get("env"));
        let headers = iter_mocks(&mut current_test).flat_map(|mock| list_keys(mock.get("headers")));
        for name in headers.collect::<std::collections::BTreeSet<_>>() {
            try_edit(&|test| {
                iter_mocks(test).for_each(|mock| remove_key(mock.get_mut("headers"), &name))
            });
        }
        for name in variables {
            try_edit(&|test| remove_key(test.get_mut("env"), &name));
        }
    }

    fn build_expectation(&mut self, result: &Json) -> Json {
        let text = extract_text(result);
        let is_error = result["isError"] == true;
        let json = extract_json(result, &text);
        // Structured content omits the rendered `text`, which is the model's input.
        let first_block = result["content"][0]["text"].as_str().unwrap_or(&text);
        let is_json = (json.is_object() || json.is_array()) && first_block.parse::<Json>().is_ok();
        let (key, value) =
            if is_json && !is_error { self.store_json(json) } else { self.store_text(text) };
        if is_error { json!({"error": true, key: value}) } else { json!({key: value}) }
    }

    /// Returns the key and value that represent `json` in a mock or an expectation.
    fn store_json(&mut self, json: Json) -> (&'static str, Json) {
        match json.to_string().len() {
            ..=MAX_INLINE_BYTES if yaml::is_representable(&json) => ("json", json),
            _ => self.store_file("json", format!("{json:#}\n").into_bytes()),
        }
    }

    fn store_text(&mut self, text: String) -> (&'static str, Json) {
        match text.len() {
            ..=MAX_INLINE_BYTES => ("text", text.into()),
            _ => self.store_file("txt", text.into_bytes()),
        }
    }

    fn store_file(&mut self, extension: &str, contents: Vec<u8>) -> (&'static str, Json) {
        let stem = self.target.1.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let stem = &stem[..stem.len().min(MAX_FILE_STEM_LENGTH)];
        ("file", self.harness.fixtures.stage_file(stem, extension, contents).into())
    }
}

fn find_extension(content_type: &str) -> Option<&'static str> {
    let subtype = content_type.split(';').next()?.split_once('/')?.1.trim();
    ["gif", "jpeg", "pdf", "png", "webp", "zip"].into_iter().find(|extension| *extension == subtype)
}

fn iter_mocks(test: &mut Json) -> impl Iterator<Item = &mut JsonObject> {
    test.get_mut("mock")
        .and_then(Json::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Json::as_object_mut)
}

fn remove_key(object: Option<&mut Json>, key: &str) {
    if let Some(Json::Object(members)) = object {
        members.shift_remove(key);
    }
}

fn remove_empty_members(object: &mut Json) {
    if let Json::Object(members) = object {
        members.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
}
