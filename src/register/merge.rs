//! Merges a new entry into an existing entry, preserving the user's settings.

use std::path::Path;

use anyhow::{Result, bail};
use url::Url;

use crate::runtime::{Json, JsonObject};

/// The keys that specify how to connect to the server. mcpgen overwrites them.
const CONNECTION_KEYS: [&str; 7] =
    ["type", "transport", "command", "args", "url", "serverUrl", "httpUrl"];
/// The keys that clients accept only for a local server.
const LOCAL_KEYS: [&str; 5] = ["env", "environment", "env_vars", "envFile", "cwd"];
const REMOTE_KEYS: [&str; 4] =
    ["headers", "http_headers", "env_http_headers", "bearer_token_env_var"];

/// Merges `desired_value` into `existing_value`. References to the spec's variables,
/// `variable_names`, are replaced by the references in `desired_value`.
pub fn merge_entries(
    existing_value: &Json,
    desired_value: &Json,
    variable_names: &[String],
) -> Result<Json> {
    let (Some(existing_value), Some(desired_value)) =
        (existing_value.as_object(), desired_value.as_object())
    else {
        return Ok(desired_value.clone());
    };
    let is_local = desired_value.contains_key("command");
    let incompatible_keys: &[&str] = if is_local { &REMOTE_KEYS } else { &LOCAL_KEYS };
    let flags = extract_server_flags(existing_value);
    // A token configured for one host must not be sent to another.
    let changes_host = !is_local && get_host(existing_value) != get_host(desired_value);
    let dropped_keys =
        incompatible_keys.iter().chain(REMOTE_KEYS.iter().filter(|_| changes_host)).copied();
    let manual_setting_key = dropped_keys
        .filter(|&key| key != "env_http_headers")
        .find(|&key| has_literal_value(existing_value.get(key)));
    if let Some(key) = manual_setting_key.or((!is_local && !flags.is_empty()).then_some("args")) {
        bail!(
            "the existing entry has custom settings under \"{key}\", which cannot be kept when the transport or host changes\nBack up the settings, delete the entry with --remove, and register again."
        );
    }

    let mut merged_fields = existing_value.clone();
    merged_fields.retain(|key, value| {
        let is_stale =
            incompatible_keys.contains(&key.as_str()) || CONNECTION_KEYS.contains(&key.as_str());
        !is_stale || desired_value.contains_key(key) || is_local && value == "stdio"
    });
    for key in ["env", "environment"] {
        if let Some(Json::Object(env)) = merged_fields.get_mut(key) {
            env.retain(|name, value| {
                let is_generated = variable_names.contains(name)
                    && value.as_str().and_then(parse_reference) == Some(name.as_str());
                let replacement = desired_value.get(key).and_then(|env| env.get(name));
                if is_generated && let Some(replacement) = replacement {
                    value.clone_from(replacement);
                }
                !is_generated || replacement.is_some()
            });
        }
    }
    for (key, value) in desired_value {
        match (merged_fields.get_mut(key), value) {
            (Some(Json::Object(existing_value)), Json::Object(desired_value))
                if key != "command" =>
            {
                insert_missing_entries(existing_value, desired_value)
            }
            (Some(Json::Array(existing_value)), Json::Array(desired_value))
                if key == "env_vars" =>
            {
                let missing_items: Vec<_> = desired_value
                    .iter()
                    .filter(|item| !existing_value.contains(item))
                    .cloned()
                    .collect();
                existing_value.extend(missing_items);
            }
            (Some(Json::String(_)), _) if key == "bearer_token_env_var" => {}
            (_, Json::Array(arguments)) if key != "env_vars" => {
                merged_fields.insert(key.clone(), append_flags(arguments, &flags).into());
            }
            _ => drop(merged_fields.insert(key.clone(), value.clone())),
        }
    }
    Ok(merged_fields.into())
}

/// Returns whether `existing_value` and `desired_value` start different programs, so that
/// `merge_entries` would drop the existing arguments.
pub fn is_different_program(existing_value: &Json, desired_value: &Json, server: &str) -> bool {
    let [existing_arguments, desired_arguments] = [existing_value, desired_value]
        .map(|entry| Vec::from_iter(entry.as_object().into_iter().flat_map(iter_arguments)));
    let program = existing_arguments.first().and_then(|command| Path::new(command).file_stem());
    let is_same_program = program.is_some_and(|program| program == server || program == "mcpgen")
        || (desired_arguments
            .iter()
            .take_while(|argument| **argument != "--env-file" && **argument != "--read-only")
            .last())
        .is_some_and(|package| existing_arguments.contains(package));
    existing_arguments.len() > 1 && !is_same_program
}

/// Iterates over the command and its arguments, which some clients keep in one list.
fn iter_arguments(entry: &JsonObject) -> impl Iterator<Item = &str> {
    let values = ["command", "args"].into_iter().filter_map(|key| entry.get(key));
    let arguments = values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    arguments.filter_map(Json::as_str)
}

fn get_host(entry: &JsonObject) -> Option<String> {
    let url = ["url", "serverUrl", "httpUrl"].into_iter().find_map(|key| entry.get(key)?.as_str());
    Url::parse(url?).ok()?.host_str().map(str::to_owned)
}

fn insert_missing_entries(existing_value: &mut JsonObject, desired_value: &JsonObject) {
    for (name, value) in desired_value {
        // Header names, and variable names on Windows, are case-insensitive.
        let matching_key = existing_value
            .keys()
            .find(|item| item.eq_ignore_ascii_case(name) && !desired_value.contains_key(*item));
        if matching_key.is_none()
            && existing_value.get(name).is_none_or(|current_value| current_value == "")
        {
            existing_value.insert(name.clone(), value.clone());
        } else if name == "PATH"
            && let (Some(Json::String(path)), Some(desired_path)) =
                (existing_value.get_mut(name), value.as_str())
            && let Some((node_directory, _)) = desired_path.split_once(':')
            && !path.split(':').any(|directory| directory == node_directory)
        {
            *path = format!("{node_directory}:{path}");
        }
    }
}

/// Appends the user's `flags` to `arguments`. For a duplicate flag, the user's value takes
/// precedence.
fn append_flags(arguments: &[Json], flags: &[Json]) -> Vec<Json> {
    let get_flag_name = |argument: &Json| Some(argument.as_str()?.split('=').next()?.to_owned());
    let (mut result, mut arguments) = (Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        let is_flag = get_flag_name(argument)
            .is_some_and(|name| name == "--read-only" || name == "--env-file");
        if !is_flag || !flags.iter().any(|flag| get_flag_name(flag) == get_flag_name(argument)) {
            result.push(argument.clone());
        } else if argument == "--env-file" {
            arguments.next();
        }
    }
    result.extend_from_slice(flags);
    result
}

/// Returns the value of the entry's `--env-file` flag.
pub fn find_env_file(entry: &Json) -> Option<&str> {
    let mut arguments = iter_arguments(entry.as_object()?);
    let flag = arguments.find(|argument| argument.starts_with("--env-file"))?;
    flag.strip_prefix("--env-file=").or_else(|| arguments.next())
}

/// Converts an entry of VS Code's own `mcp.json` to the portable format. Returns `None` if it has
/// a setting that the portable format lacks, or a literal value, which may be a secret.
pub fn convert_to_portable_entry(entry: &Json) -> Option<Json> {
    let is_portable = entry.as_object()?.iter().all(|(key, value)| match key.as_str() {
        "type" | "command" | "args" | "url" => !value.to_string().contains("${"),
        "env" | "headers" => !has_literal_value(Some(value)),
        _ => false,
    });
    let mut portable_entry: JsonObject =
        serde_json::from_str(&entry.to_string().replace("${env:", "${")).ok()?;
    portable_entry.retain(|_, value| value != "stdio");
    is_portable.then(|| portable_entry.into())
}

/// Returns the server flags that the user added. Dropping `--read-only` would silently allow
/// writes.
fn extract_server_flags(entry: &JsonObject) -> Vec<Json> {
    let mut arguments = iter_arguments(entry);
    let mut flags = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument {
            "--env-file" => {
                flags.extend([argument].into_iter().chain(arguments.next()).map(Json::from))
            }
            flag if flag == "--read-only" || flag.starts_with("--env-file=") => {
                flags.push(argument.into())
            }
            _ => {}
        }
    }
    flags
}

/// Whether `map` contains a value that is neither empty nor a variable reference.
fn has_literal_value(map: Option<&Json>) -> bool {
    let is_reference = |text: &str| {
        let text = text.trim_prefix("Bearer ");
        text.is_empty() || parse_reference(text).is_some()
    };
    let mut values = map.and_then(Json::as_object).into_iter().flat_map(JsonObject::values);
    values.any(|value| !value.as_str().is_some_and(is_reference))
}

/// Returns the variable's name, if `text` is one reference in any client's syntax.
fn parse_reference(text: &str) -> Option<&str> {
    let unprefixed_text = ["${env:", "{env:", "${"]
        .iter()
        .find_map(|opening_delimiter| text.strip_prefix(opening_delimiter))?;
    let name = unprefixed_text.strip_suffix('}')?.trim_suffix(":-");
    name.chars()
        .all(|character| character.is_ascii_alphanumeric() || character == '_')
        .then_some(name)
}
