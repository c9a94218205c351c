//! Derives from a manifest which runtime modules its crate must compile.

use std::collections::BTreeSet;

use super::filter_modules::find_filter_modules;
use crate::runtime::manifest::{
    Action, CallerAuth, Credential, HttpListener, HttpSource, JsonText, Manifest, McpTransport,
    Schema, Source,
};

/// Returns the modules that `manifest` uses directly, as paths relative to `src/runtime`.
pub fn find_required_modules(manifest: &Manifest) -> BTreeSet<&'static str> {
    let mut modules = BTreeSet::new();
    modules.extend(manifest.actions().flat_map(get_action_modules));
    for (_, source) in &manifest.sources {
        modules.insert(get_source_module(source));
    }
    let http_sources = manifest.sources.iter().filter_map(|(_, source)| source.as_http());
    modules.extend(http_sources.clone().any(|source| source.cookies).then_some("auth/cookies"));
    let credentials = http_sources.chain(&manifest.telemetry).flat_map(HttpSource::credentials);
    modules.extend(credentials.map(get_credential_module));
    if let Some(HttpListener { auth, sse, store, metrics, allowed_hosts: _, allowed_origins: _ }) =
        &manifest.listener
    {
        modules.insert("transport/http_server");
        modules.extend(sse.then_some("transport/sse"));
        modules.extend(store.is_some().then_some("store"));
        modules.extend(metrics.then_some("transport/metrics"));
        modules.extend(auth.as_ref().map(get_caller_auth_module));
    }
    modules.extend(manifest.telemetry.is_some().then_some("otel"));
    modules.extend(manifest.has_rate_limits().then_some("rate_limit"));
    let has_confirmation = manifest.tools.iter().any(|tool| tool.confirm.is_some());
    modules.extend(has_confirmation.then_some("input_request"));
    let has_pattern = list_schemas(manifest).any(|schema| schema.contains("\"pattern"));
    modules.extend(has_pattern.then_some("pattern"));
    modules.extend(find_filter_modules(manifest));
    modules
}

fn get_action_modules(action: &Action) -> &'static [&'static str] {
    match action {
        Action::Value(_) => &[],
        Action::Http(_) => &["http"],
        Action::Operation(_) => &["operation"],
        Action::GraphQl(_) => &["graphql"],
        Action::Mcp(_) => &["mcp/client"],
        Action::Sql(_) => &["sql/query"],
        Action::Command(_) => &["command"],
        Action::File(_) | Action::EmbeddedFile(_) => &["file"],
        Action::Steps(_) => &["steps"],
        // `mcpgen call` and `test` run the binary through `invoke`, and a handler's forms and
        // templates may use any filter.
        Action::Handler(_) => &["digest", "handler", "invoke", "pattern"],
        Action::Search(_) => &["search"],
    }
}

fn get_source_module(source: &Source) -> &'static str {
    match source {
        Source::Http(_) => "http",
        Source::Sqlite(_) => "sql/sqlite",
        Source::Postgres(_) => "sql/postgres",
        Source::Mysql(_) => "sql/mysql",
        Source::Directory(_) => "file",
        Source::Mcp(source) => match source.transport {
            McpTransport::Command(_) => "mcp/child_process",
            McpTransport::Http(_) => "mcp/streamable_http",
        },
    }
}

fn get_credential_module(credential: &Credential) -> &'static str {
    match credential {
        Credential::Bearer(_) | Credential::Basic(_) | Credential::ApiKey(_) => "http",
        Credential::OAuth2(oauth2) if oauth2.has_login() => "auth/login",
        Credential::OAuth2(_) | Credential::Caller(_) => "auth/token",
        Credential::TokenCommand(_) => "auth/token_command",
        Credential::TokenExchange(_) => "auth/token_exchange",
    }
}

fn get_caller_auth_module(auth: &CallerAuth) -> &'static str {
    match auth {
        CallerAuth::Disabled | CallerAuth::StaticBearer(_) | CallerAuth::NamedTokens(_) => {
            "transport/http_server"
        }
        CallerAuth::OAuth(_) => "auth/oauth",
    }
}

/// Returns every schema that the server validates values against.
fn list_schemas(manifest: &Manifest) -> impl Iterator<Item = &JsonText> {
    let tools = manifest
        .tools
        .iter()
        .flat_map(|tool| tool.declared_output().into_iter().chain([&tool.input]));
    let resources = manifest.resources.iter().map(|resource| &resource.input);
    let prompts = manifest.prompts.iter().map(|prompt| &prompt.input);
    let bindings = manifest.actions().filter_map(|action| Some(&action.binding()?.schema));
    let schemas = tools.chain(resources).chain(prompts).chain(bindings).map(Schema::effective);
    schemas.chain(manifest.definitions.iter().map(|(_, definition)| definition))
}
