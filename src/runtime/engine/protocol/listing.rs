//! Builds the results of the list and completion requests.

use std::sync::Mutex;

use rmcp::model::{self, PromptArgument, Reference};
use serde::Serialize;

use crate::runtime::UriTemplate;
use crate::runtime::{CallContext, Json, Prompt, Resource, Tool, lock_mutex, log, to_plain_text};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    read_only_hint: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    destructive_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotent_hint: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_world_hint: Option<bool>,
}

/// Serializes the `tools` array of `tools/list` as JSON text.
pub fn serialize_tools(call: &CallContext) -> String {
    let listed_tools =
        call.server.iter_tools().filter(|tool| !tool.unlisted && call.is_allowed(*tool));
    let listed_tools = Vec::from_iter(listed_tools);
    let mut json = String::with_capacity(
        listed_tools
            .iter()
            .map(|tool| tool.description.len() + tool.input.advertised.len() + 256)
            .sum(),
    );
    json.push('[');
    for (index, tool) in listed_tools.into_iter().enumerate() {
        json += if index > 0 { "," } else { "" };
        json += &serialize_tool(tool);
    }
    json + "]"
}

/// Serializes one entry of `tools/list`. Schemas are inserted as text, without parsing.
pub fn serialize_tool(tool: &Tool) -> String {
    let annotations = Annotations {
        read_only_hint: tool.is_read_only(),
        destructive_hint: tool.destructive,
        idempotent_hint: tool.idempotent,
        open_world_hint: tool.open_world,
    };
    // Newlines are stripped because they delimit messages on stdio. In valid JSON they are only
    // whitespace.
    let strip_newlines = |schema: &str| {
        if schema.contains('\n') {
            schema.lines().map(str::trim).collect()
        } else {
            schema.to_owned()
        }
    };
    let fields = [
        ("name", serde_json::to_string(&tool.name).ok()),
        ("title", tool.title.as_ref().and_then(|title| serde_json::to_string(title).ok())),
        ("description", serde_json::to_string(&tool.description).ok()),
        ("inputSchema", Some(strip_newlines(&tool.input.advertised))),
        ("outputSchema", tool.output.as_ref().map(|output| strip_newlines(&output.advertised))),
        ("annotations", serde_json::to_string(&annotations).ok()),
    ];
    let fields = fields.into_iter().filter_map(|(key, json)| Some(format!("\"{key}\":{}", json?)));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

/// Notices about an incomplete resource enumeration. Actions append them through the call's state.
#[derive(Default)]
pub struct ListingNotices(Mutex<Vec<String>>);

impl ListingNotices {
    pub fn extend(&self, notices: impl IntoIterator<Item = String>) {
        lock_mutex(&self.0).extend(notices);
    }
}

/// Returns the fixed and enumerated resources, and a warning for each incomplete enumeration.
pub(super) async fn list_resources(call: &CallContext) -> (Vec<model::Resource>, Vec<String>) {
    let (mut listed_resources, mut warnings) =
        (list_fixed_resources(call.iter_allowed_resources()), Vec::new());
    for resource in call.iter_allowed_resources().filter(|resource| !resource.has_fixed_uri()) {
        if let Ok(compiled_resource) = call.server.compile_resource(resource)
            && let Some(action) = compiled_resource.pipeline.action()
        {
            let mut call = call.clone();
            call.limits = compiled_resource.pipeline.resolve_limits(&call);
            // An unreachable source must not prevent the other resources from being listed.
            let notices = call.get_or_init_state::<ListingNotices>();
            let inputs = action.list_inputs(&call).await.unwrap_or_else(|error| {
                notices.extend([error.message]);
                Vec::new()
            });
            for notice in std::mem::take(&mut *lock_mutex(&notices.0)) {
                let warning = call.redact_string(format!(
                    "The list of `{}` is incomplete. {notice}",
                    resource.name
                ));
                log::write_event("warn", &warning);
                warnings.push(warning);
            }
            let valid_inputs = inputs.iter().filter(|&input| {
                compiled_resource
                    .input
                    .check_arguments(input.clone(), call.server.create_schema_context())
                    .is_ok()
            });
            listed_resources.extend(valid_inputs.map(|input| {
                let name = input.values().map(to_plain_text).collect::<Vec<_>>().join("/");
                let mut entry = build_resource_entry(
                    resource,
                    UriTemplate::new(&resource.uri).expand_variables(input),
                    name,
                );
                entry.title = None;
                entry
            }));
        }
    }
    // A template may enumerate the URI of another resource that `allow` denies to the caller.
    listed_resources.retain(|entry| !call.is_denied_uri(&entry.uri));
    (listed_resources, warnings)
}

pub fn list_fixed_resources<'a>(
    resources: impl Iterator<Item = &'a Resource>,
) -> Vec<model::Resource> {
    let fixed_resources = resources.filter(|resource| resource.has_fixed_uri());
    fixed_resources
        .map(|resource| {
            build_resource_entry(resource, resource.uri.to_string(), resource.name.to_string())
        })
        .collect()
}

fn build_resource_entry(resource: &Resource, uri: String, name: String) -> model::Resource {
    let mut entry = model::Resource::new(uri, name);
    entry.title = clone_text(resource.title.as_deref());
    entry.description = clone_text(resource.description.as_deref());
    entry.mime_type = clone_text(resource.mime_type.as_deref());
    entry
}

pub fn list_resource_templates<'a>(
    resources: impl Iterator<Item = &'a Resource>,
) -> Vec<model::ResourceTemplate> {
    let templated_resources = resources.filter(|resource| !resource.has_fixed_uri());
    let entries = templated_resources.map(|resource| {
        let mut entry = model::ResourceTemplate::new(resource.uri.clone(), resource.name.clone());
        entry.title = clone_text(resource.title.as_deref());
        entry.description = clone_text(resource.description.as_deref());
        entry.mime_type = clone_text(resource.mime_type.as_deref());
        entry
    });
    entries.collect()
}

pub fn list_prompts<'a>(prompts: impl Iterator<Item = &'a Prompt>) -> Vec<model::Prompt> {
    let entries = prompts.map(|prompt| {
        let arguments = prompt.input.properties().into_iter().map(|(name, schema, is_required)| {
            let mut argument = PromptArgument::new(name).with_required(is_required);
            argument.description = clone_text(schema["description"].as_str());
            argument
        });
        let mut entry = model::Prompt::new(
            prompt.name.clone(),
            prompt.description.clone(),
            Some(arguments.collect()),
        );
        entry.title = clone_text(prompt.title.as_deref());
        entry
    });
    entries.collect()
}

/// Returns the enum values of `argument` that start with `prefix`, or `None` if `reference` or
/// `argument` is unknown.
pub fn list_completions(
    call: &CallContext,
    reference: &Reference,
    argument: &str,
    prefix: &str,
) -> Option<Vec<String>> {
    let schema = match reference {
        Reference::Prompt(prompt) => {
            &call.iter_allowed_prompts().find(|candidate| candidate.name == prompt.name)?.input
        }
        Reference::Resource(resource) => {
            &call.iter_allowed_resources().find(|candidate| candidate.uri == resource.uri)?.input
        }
        _ => return None,
    };
    let property = schema
        .properties()
        .into_iter()
        .find(|(name, _, _)| name == argument)
        .map(|(_, schema, _)| schema)?;
    let allowed_values = match (&property["enum"], property["type"].as_str()) {
        (Json::Array(allowed_values), _) => allowed_values.clone(),
        (_, Some("boolean")) => vec![true.into(), false.into()],
        _ => Vec::new(),
    };
    let allowed_values =
        allowed_values.iter().map(|allowed_value| to_plain_text(allowed_value).into_owned());
    Some(
        allowed_values
            .filter(|allowed_value| {
                allowed_value.to_lowercase().starts_with(&prefix.to_lowercase())
            })
            .collect(),
    )
}

fn clone_text(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}
