//! A server's entry in each client's configuration format, and the remaining setup steps.

use std::path::Path;

use anyhow::{Result, bail};
use heck::ToShoutySnakeCase;
use serde_json::json;
use url::{Host, Url};

use super::gemini::{self, EnvFile};
use super::{Client, ConfigLocation, Connection, Scope, merge};
use crate::codegen::packaging::{ClientAuth, HttpAccess, LaunchCommand};
use crate::runtime::{Json, JsonObject, Manifest, Variable};
use crate::spec::Spec;

pub struct ServerEntry {
    pub fields: Json,
    /// The variables that the spec declares.
    pub(super) variable_names: Vec<String>,
    pub(super) env_file: Option<EnvFile>,
    /// The required values that the user must supply.
    required_values: Vec<RequiredValue>,
    /// Messages that are printed regardless of the file's contents.
    pub notes: Vec<String>,
}

/// A variable or header value that the user must supply.
struct RequiredValue {
    /// The map in the entry where the value can be set manually, under `key`.
    parent_key: &'static str,
    key: String,
    /// The environment variable from which the client reads the value, if the client supports
    /// variables.
    variable: Option<String>,
}

impl ServerEntry {
    pub fn new(
        spec: &Spec,
        config_location: &ConfigLocation,
        connection: &Connection,
    ) -> Result<Self> {
        let mut entry = match connection {
            Connection::Local { launch, search_path } => {
                let mut entry = Self::for_local_server(config_location, launch, &spec.manifest);
                if let Some(search_path) = search_path {
                    entry.fields["env"]["PATH"] = search_path.as_str().into();
                }
                entry.notes.push(describe_launch(launch, spec, config_location.scope));
                entry
            }
            Connection::Remote(url) => {
                Self::for_remote_server(config_location, url, &spec.manifest)?
            }
        };
        entry.notes.extend(describe_scope(config_location).map(str::to_owned));
        Ok(entry)
    }

    fn for_local_server(
        config_location: &ConfigLocation,
        launch: &LaunchCommand,
        manifest: &Manifest,
    ) -> Self {
        let (client, variables) = (config_location.client, &manifest.variables);
        let env_file = EnvFile::select(config_location, variables);
        let is_in_file = |variable: &Variable| {
            env_file
                .as_ref()
                .is_some_and(|file| file.names.iter().any(|name| *name == variable.name))
        };
        let needs_reference = |variable: &&Variable| match client {
            Client::Gemini => !gemini::is_inherited(variable) && !is_in_file(variable),
            // OpenCode and Zed pass every variable to a server, so a reference is unnecessary and
            // could corrupt a value.
            Client::Opencode | Client::Zed => false,
            _ => true,
        };
        // Claude Desktop's entry has empty placeholders, which the server treats as unset.
        let env: JsonObject = (variables.iter().filter(needs_reference))
            .map(|variable| {
                let reference =
                    config_location.format_reference(&variable.name, variable.is_required());
                (variable.name.to_string(), reference.unwrap_or_default().into())
            })
            .collect();
        let corrupted_names = env.keys().filter(|name| config_location.corrupts_value(name));
        let notes = corrupted_names
            .map(|name| describe_corruption(client, name, "Use `--scope user`."))
            .collect();

        let variable_names: Vec<_> =
            variables.iter().map(|variable| variable.name.to_string()).collect();
        let (command, mut args) = (&launch.command, launch.args.clone());
        if let Some(file) = &env_file {
            args.extend(["--env-file".to_owned(), file.path.to_string_lossy().into_owned()]);
        }
        let fields = match client {
            Client::Vscode if config_location.is_editor_format => {
                json!({"type": "stdio", "command": command, "args": args, "env": env})
            }
            Client::Opencode => {
                json!({"type": "local", "command": launch.to_argv(), "environment": env})
            }
            Client::Codex => json!({"command": command, "args": args, "env_vars": variable_names}),
            _ => LaunchCommand::new(command, args).to_entry(env),
        };
        let required_variables =
            variables.iter().filter(|variable| variable.is_required() && !is_in_file(variable));
        let required_values = required_variables
            .map(|variable| RequiredValue {
                parent_key: if client == Client::Opencode { "environment" } else { "env" },
                key: variable.name.to_string(),
                variable: (client != Client::ClaudeDesktop).then(|| variable.name.to_string()),
            })
            .collect();
        Self { fields, variable_names, env_file, required_values, notes }
    }

    fn for_remote_server(
        config_location: &ConfigLocation,
        url: &Url,
        manifest: &Manifest,
    ) -> Result<Self> {
        let client = config_location.client;
        let mut fields = match client {
            Client::ClaudeDesktop => bail!(
                "Claude Desktop's configuration file supports only local servers; add {url} under Settings > Connectors"
            ),
            Client::ClaudeCode | Client::Vscode | Client::Gemini => {
                json!({"type": "http", "url": url.as_str()})
            }
            Client::Opencode => json!({"type": "remote", "url": url.as_str()}),
            Client::Devin => json!({"transport": "http", "url": url.as_str()}),
            Client::Windsurf => json!({"serverUrl": url.as_str()}),
            Client::Cursor | Client::Codex | Client::Zed => json!({"url": url.as_str()}),
        };
        let access = HttpAccess::from_manifest(manifest);
        let mut required_values = Vec::new();
        for (header, prefix, variable) in list_required_headers(manifest, &access) {
            if config_location.corrupts_value(&variable) {
                bail!(describe_corruption(
                    client,
                    &variable,
                    "Use a value without that character."
                ));
            }
            match (client, config_location.format_reference(&variable, true)) {
                (_, Some(reference)) => {
                    fields["headers"][header] = format!("{prefix}{reference}").into()
                }
                (Client::Codex, _) if prefix.is_empty() => {
                    fields["env_http_headers"][header] = variable.as_str().into()
                }
                (Client::Codex, _) => fields["bearer_token_env_var"] = variable.as_str().into(),
                _ => {}
            }
            let parent_key = if client == Client::Codex { "http_headers" } else { "headers" };
            let variable = (client != Client::Zed).then_some(variable);
            required_values.push(RequiredValue { parent_key, key: header.to_owned(), variable });
        }
        let notes = describe_url(url, &access);
        Ok(Self { fields, variable_names: Vec::new(), env_file: None, required_values, notes })
    }

    /// Lists the remaining setup steps, given the entry saved in the file.
    pub fn list_setup_steps(
        &self,
        config_location: &ConfigLocation,
        saved_entry: &Json,
    ) -> Vec<String> {
        let client_name = config_location.client.get_display_name();
        let is_set = |value: &&RequiredValue| {
            let saved_value = &saved_entry[value.parent_key][&value.key];
            !saved_value.is_null()
                && saved_value != ""
                && *saved_value != self.fields[value.parent_key][&value.key]
        };
        let (mut variables, mut manual_settings) = (Vec::new(), Vec::new());
        for value in self.required_values.iter().filter(|value| !is_set(value)) {
            match &value.variable {
                Some(variable) if *variable == value.key => variables.push(variable.clone()),
                Some(variable) => variables.push(format!("{variable} (sent as {})", value.key)),
                None if value.key == "Authorization" => {
                    manual_settings.push((value.parent_key, "Authorization (`Bearer TOKEN`)"))
                }
                None => manual_settings.push((value.parent_key, &value.key)),
            }
        }
        let mut setup_steps = self.notes.clone();
        if !variables.is_empty() {
            setup_steps.push(format!(
                "Set these variables in the environment of {client_name}: {}.",
                variables.join(", ")
            ));
        }
        if let Some((file, path)) = self.env_file.as_ref().zip(merge::find_env_file(saved_entry)) {
            let hint = format!("Write the value in {path}, which the server reads.");
            let names = file.list_unset_names(Path::new(path)).into_iter();
            setup_steps
                .extend(names.map(|name| describe_corruption(config_location.client, name, &hint)));
        }
        if let Some((parent_key, _)) = manual_settings.first() {
            let keys: Vec<_> = manual_settings.iter().map(|(_, key)| *key).collect();
            let warning = if config_location.scope.is_shared() {
                " To avoid committing secrets to git, use `--scope user`."
            } else {
                ""
            };
            setup_steps.push(format!(
                "{client_name} has no syntax for variables. Set these keys under \"{parent_key}\" in the configuration file: {}.{warning}",
                keys.join(", ")
            ));
        }
        setup_steps
    }
}

fn describe_corruption(client: Client, variable: &str, hint: &str) -> String {
    let characters =
        client.get_corrupted_characters().iter().map(|character| format!("`{character}`"));
    let characters = Vec::from_iter(characters).join(" or ");
    format!(
        "{} would corrupt {variable}, because its value contains {characters}. {hint}",
        client.get_display_name()
    )
}

fn describe_launch(launch: &LaunchCommand, spec: &Spec, scope: Scope) -> String {
    let command = &launch.command;
    match &spec.package.npm {
        Some(package) => {
            format!("The entry runs {package} through npx, so the package must be published: see `mcpgen package`.")
        }
        None if scope.is_shared() => format!(
            "The entry runs `{command}` from PATH, so each user must run `cargo install --locked --path .` in the server's directory. \
             With `package.npm` in the spec, only Node.js is required."
        ),
        None if launch.args.is_empty() => {
            format!("The entry runs {command}; rebuild the binary after the spec changes.")
        }
        None => "The entry runs `mcpgen serve`. After `cargo build --release`, register again to use the binary.".into(),
    }
}

fn describe_scope(config_location: &ConfigLocation) -> Option<&'static str> {
    Some(match (config_location.client, config_location.scope) {
        (Client::ClaudeCode, Scope::Project) => {
            "Claude Code prompts each user to approve the server once."
        }
        (Client::Vscode, _) if config_location.is_editor_format => {
            "The entry has custom settings, so it stays in the editor's mcp.json instead of moving to the portable file."
        }
        (Client::Gemini, _) => "Gemini CLI starts servers only in a trusted directory.",
        (Client::Codex, Scope::Project) => {
            "Codex reads the configuration file only in a project that is trusted."
        }
        (_, Scope::Managed) => {
            "The managed configuration file disables all user-configured servers."
        }
        _ => return None,
    })
}

fn describe_url(url: &Url, access: &HttpAccess) -> Vec<String> {
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.domain() == Some("localhost"),
    };
    let mut notes = Vec::new();
    if !access.has_http {
        notes
            .push("The spec's `serve.transports` does not include `http`, so this server is not reachable by URL.");
    }
    if url.path() == "/" {
        notes.push("The URL has no path, but the server's endpoint is /mcp.");
    }
    if url.scheme() == "http" && !is_loopback {
        notes.push("HTTP without TLS sends tokens and data unencrypted; use https.");
    }
    if matches!(access.auth, Some(ClientAuth::OAuth { .. })) {
        notes.push("The client opens a browser for OAuth authentication.");
    }
    notes.into_iter().map(str::to_owned).collect()
}

/// Lists each header that a caller must send, with its value's prefix and variable name.
fn list_required_headers<'a>(
    manifest: &Manifest,
    access: &'a HttpAccess,
) -> Vec<(&'a str, &'static str, String)> {
    let format_variable_name =
        |suffix: &str| format!("{} {suffix}", manifest.name).to_shouty_snake_case();
    let mut headers = Vec::new();
    if let Some(ClientAuth::Bearer { variable: declared_variable }) = &access.auth {
        headers.push((
            "Authorization",
            "Bearer ",
            declared_variable.clone().unwrap_or_else(|| format_variable_name("token")),
        ));
    }
    for header in &access.caller_headers {
        let unprefixed_header = header.strip_prefix("X-").or_else(|| header.strip_prefix("x-"));
        headers.push((header, "", format_variable_name(unprefixed_header.unwrap_or(header))));
    }
    headers
}
