//! Builds an `InvokeRequest` from a test's call, variables and mocks.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Fixtures, as_optional_list};
use crate::runtime::invoke::{
    InvokeRequest, Mock, MockBody, MockKind, Mode, Target, format_placeholder_value,
};
use crate::runtime::manifest::HttpSource;
use crate::runtime::template::GeneratedValues;
use crate::runtime::{Json, Manifest, Response, Template, to_plain_text};

/// Returns placeholder values for required variables, so that tests never read the real
/// environment.
pub fn create_placeholder_variables(manifest: &Manifest) -> BTreeMap<String, String> {
    let iter_http_sources = || manifest.sources.iter().filter_map(|(_, source)| source.as_http());
    let mut values = BTreeMap::new();
    for variable in manifest.variables.iter().filter(|variable| variable.default.is_none()) {
        let is_base_url = |api: &HttpSource| {
            api.url.starts_with("{{")
                && Template::from(&api.url).iter_env_variables().next() == Some(&variable.name)
        };
        if iter_http_sources().any(is_base_url) {
            values.insert(variable.name.to_string(), "http://api.invalid".to_owned());
        } else if !variable.optional
            || (variable.secret && iter_http_sources().any(|api| !api.schemes.is_empty()))
        {
            values.insert(variable.name.to_string(), format_placeholder_value(&variable.name));
        }
    }
    values
}

pub fn build_request(
    test: &Json,
    mut env: BTreeMap<String, String>,
    fixtures: &Fixtures,
) -> Result<InvokeRequest> {
    let root = &fixtures.project_root;
    for (name, value) in iter_string_entries(&test["env"]) {
        // Directory sources require absolute paths, so `./` is resolved against the project root.
        let relative_path = value.strip_prefix("./").or((value == ".").then_some(""));
        env.insert(
            name,
            relative_path.map_or(value.clone(), |relative_path| {
                root.join(relative_path).display().to_string()
            }),
        );
    }
    let get_string = |key: &str| test[key].as_str().map(str::to_owned);
    let target =
        get_string("read").map(Target::Resource).or(get_string("prompt").map(Target::Prompt));
    let mocks = as_optional_list(&test["mock"]).iter().map(|mock| parse_mock(mock, fixtures));
    Ok(InvokeRequest {
        target: target.unwrap_or_else(|| Target::Tool(get_string("call").unwrap_or_default())),
        arguments: test["input"].as_object().cloned().unwrap_or_default(),
        caller: test.get("caller").map(|caller| {
            serde_json::from_value(caller.clone()).expect("the spec parser validated `caller`")
        }),
        mode: Mode::Test {
            env,
            mocks: mocks.collect::<Result<_>>()?,
            generated: GeneratedValues::new(get_string("now"), list_strings(&test["uuids"])),
        },
        trace: false,
    })
}

fn parse_mock(mock: &Json, fixtures: &Fixtures) -> Result<Mock> {
    let (kind, pattern) = MockKind::ALL
        .into_iter()
        .find_map(|kind| Some((kind, mock[kind.get_spec_key()].as_str()?)))
        .context("a mock has no `http`, `sql`, `command` or `mcp` key")?;
    let get_text = |key| mock.get(key).map(|text| to_plain_text(text).into_owned());
    let headers =
        iter_string_entries(&mock["headers"]).map(|(name, value)| (name.to_lowercase(), value));
    let stderr = get_text("stderr").map(|text| (Response::STDERR_HEADER.to_owned(), text));
    let headers: Vec<_> = headers.chain(stderr).collect();
    let body = if let Some(name) = get_text("file") {
        let content_type = headers.iter().find(|(name, _)| name == "content-type");
        fixtures.read_body(&name, content_type.map(|(_, value)| value.as_str()))?
    } else {
        (mock.get("json").map(|json| MockBody::Json(json.to_string())))
            .or_else(|| get_text("text").map(MockBody::Text))
            .or_else(|| get_text("error").map(MockBody::Error))
            .unwrap_or_else(|| {
                MockBody::Text(if kind == MockKind::Sql { "[]" } else { "" }.to_owned())
            })
    };
    Ok(Mock {
        kind,
        pattern: pattern.to_owned(),
        status: mock["status"].as_u64().and_then(|status| status.try_into().ok()),
        headers,
        body,
        sent: list_strings(&mock["sent"]),
    })
}

fn list_strings(json: &Json) -> Vec<String> {
    as_optional_list(json).iter().map(|text| to_plain_text(text).into_owned()).collect()
}

fn iter_string_entries(json: &Json) -> impl Iterator<Item = (String, String)> {
    json.as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.clone(), to_plain_text(value).into_owned()))
}
