//! The top level of a spec.

use super::response_types;
use super::syntax::{self, NodeKind, NodeLabel};
use super::{Key, Node, Package, ParseContext, ValueType, access, actions, package};
use super::{credentials, env, limits, names, prompts, resources, serve, sources, tests, tools};
use crate::runtime::{CowStr, Json};

const FORMAT_VERSION: u32 = 1;

pub const VALUE_TYPE: ValueType = ValueType::Object(&[KEYS, serve::KEYS]);

const KEYS: &[Key] = &[
    Key::new("mcpgen", ValueType::Integer(1), "The spec format version: write `mcpgen: 1`.")
        .required(),
    Key::new(
        "name",
        ValueType::String,
        "The name of the server, its crate and its binary, such as `deploy-status`.",
    )
    .required(),
    Key::new(
        "version",
        ValueType::Scalar,
        "The server's version, such as 1.0.0. The default is 0.1.0.",
    ),
    Key::new("title", ValueType::String, "A human-readable display name."),
    Key::new("description", ValueType::String, "A one-sentence description of the server."),
    Key::new(
        "instructions",
        ValueType::String,
        "Instructions for the model on using the tools together.",
    ),
    env::KEY,
    sources::KEY,
    tools::KEY,
    resources::KEY,
    prompts::KEY,
    limits::KEY,
    package::KEY,
    tests::KEY,
    Key::EXTENSIONS,
];

/// Populates `context.manifest`, and returns the package settings and the tests.
pub fn read_server(context: &mut ParseContext, mut root: Node) -> Option<(Package, Vec<Json>)> {
    if !is_supported_format(context, &root) {
        return None;
    }
    sources::reject_unsupported_kinds(context, &mut root);
    syntax::validate_node(context, &mut root, VALUE_TYPE, &NodeLabel::Spec);
    sources::declare_sources(context, &root);
    actions::source_inheritance::inherit_sources(context, &mut root);
    let root = &root;
    context.manifest.name = read_name(context, root).unwrap_or_default();
    context.manifest.version = read_version(context, root).unwrap_or("0.1.0".into());
    context.manifest.title = root.get_string("title");
    context.manifest.description = root.get_string("description");
    context.manifest.instructions = root.get_string("instructions");
    context.manifest.limits = limits::read_limits(root);
    env::read_variables(context, root);
    let initial_error_count = context.error_count();
    context.checks_types = response_types::requires_type_check(context, root);
    sources::read_sources(context, root);
    let imports_succeeded = context.error_count() == initial_error_count
        && !root.get("sources").is_some_and(Node::contains_error);
    tools::read_tools(context, root);
    resources::read_resources(context, root);
    prompts::read_prompts(context, root);
    tools::add_imported_tools(context, root);
    serve::read_serve_and_telemetry(context, root);
    access::read_source_conditions(context, root);
    limits::check_rates(context, root);
    for (_, node) in root.entries().filter(|(key, _)| *key != tests::KEY.name) {
        credentials::warn_about_credentials(context, node);
    }
    response_types::apply_response_types(context, root);
    let manifest = &context.manifest;
    if context.error_count() == 0
        && manifest.client_tools().count() + manifest.resources.len() + manifest.prompts.len() == 0
    {
        context.report_warning(
            &root.key_span,
            "the spec declares no tools, resources or prompts",
            "add `tools`, `resources` or `prompts`",
        );
    }
    Some((
        package::read_package(context, root),
        tests::read_tests(context, root, imports_succeeded),
    ))
}

/// Rejects other file types and newer formats early, because further errors would be misleading.
fn is_supported_format(context: &mut ParseContext, root: &Node) -> bool {
    let format_node = root.get("mcpgen");
    if let Some(node) = format_node.filter(|node| node.as_u32() > Some(FORMAT_VERSION)) {
        let message = format!(
            "unsupported spec format version in `mcpgen`: the latest supported version is {FORMAT_VERSION}"
        );
        context.report_error(&node.span, message, "upgrade mcpgen");
    } else if let Some(node) = root
        .get("openapi")
        .or(root.get("swagger"))
        .filter(|_| format_node.is_none() && root.contains_key("info"))
    {
        context.report_error(
            &node.key_span,
            "the file is an OpenAPI document, not a spec",
            "import the document with `mcpgen from-openapi FILE`",
        );
    } else if matches!(root.kind, NodeKind::Null) {
        context.report_error(
            &root.span,
            "the spec is empty",
            "start with `mcpgen: 1` and a `name`, or run `mcpgen new NAME`",
        );
    } else {
        return true;
    }
    false
}

fn read_name(context: &mut ParseContext, root: &Node) -> Option<CowStr> {
    let node = root.get("name")?;
    let name = node.as_str()?;
    if let Err(hint) = names::check_server_name(name) {
        context.report_error(
            &node.span,
            format!("server name `{name}` is not a valid crate and binary name"),
            hint,
        );
        return None;
    }
    root.get_string("name")
}

/// Reads `version`. Cargo and npm require three components, so `1` and `1.0` are padded with zeros.
fn read_version(context: &mut ParseContext, root: &Node) -> Option<CowStr> {
    let node = root.get("version")?;
    let text = node.as_str()?;
    let version = ["", ".0", ".0.0"]
        .iter()
        .find_map(|version_suffix| semver::Version::parse(&format!("{text}{version_suffix}")).ok());
    if version.is_none() {
        context.report_error(
            &node.span,
            format!("`version` value `{text}` is not a semantic version"),
            "write MAJOR.MINOR.PATCH, as in `1.0.0`",
        );
    }
    Some(version?.to_string().into())
}
