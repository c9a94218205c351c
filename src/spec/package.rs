//! The `package` key: packaging and publishing settings.

use super::{Key, Node, ParseContext, ValueType, names};

#[derive(Clone, Debug, Default)]
pub struct Package {
    pub npm: Option<String>,
    pub registry: Option<String>,
    /// The URL of the source repository.
    pub repository: Option<String>,
    /// The npm access level: `public` or `restricted`.
    pub access: Option<String>,
    /// The name in the MCP registry.
    pub mcp_name: Option<String>,
    pub workflow: bool,
}

pub const KEY: Key =
    Key::new("package", ValueType::Object(&[KEYS]), "Packaging and publishing settings.");

const KEYS: &[Key] = &[
    Key::new(
        "npm",
        ValueType::String,
        "The npm package's name, such as \"@corp/deploy-status-mcp\".",
    ),
    Key::new("registry", ValueType::String, "The URL of a private npm registry."),
    Key::new(
        "repository",
        ValueType::String,
        "The source repository's URL, or OWNER/NAME on GitHub. Required for npm's trusted publishing.",
    ),
    Key::new(
        "access",
        ValueType::Enum(&["public", "restricted"]),
        "The npm package's access level. npm's default for a scoped package is `restricted`.",
    ),
    Key::new(
        "mcp_name",
        ValueType::String,
        "The name in the MCP registry, such as `io.github.corp/deploy-status`.",
    ),
    Key::new(
        "workflow",
        ValueType::Boolean,
        "Whether to generate GitHub workflows that check for drift, refresh sources and publish.",
    ),
];

pub fn read_package(context: &mut ParseContext, root: &Node) -> Package {
    let Some(node) = root.get(KEY.name) else { return Package::default() };
    let mut read_validated_string =
        |key: &str, is_valid: fn(&str) -> bool, message: &str, hint: &str| {
            let value = node.get(key)?;
            if !is_valid(value.as_str()?) {
                context.report_error(&value.span, message, hint);
            }
            value.as_str().map(str::to_owned)
        };
    let package = Package {
        npm: read_validated_string(
            "npm",
            is_npm_name,
            "`package.npm` is not a valid npm package name",
            "use a-z, 0-9, `-`, `_` and `.`, as in \"@corp/deploy-status-mcp\"",
        ),
        registry: read_validated_string(
            "registry",
            is_registry_url,
            "`package.registry` is not a valid registry URL",
            "write an http:// or https:// URL, without a user or password",
        ),
        repository: read_validated_string(
            "repository",
            |text| parse_repository(text).is_some(),
            "`package.repository` is not a valid repository URL",
            "write a URL without credentials, such as https://github.com/corp/deploy-status",
        )
        .and_then(|text| parse_repository(&text)),
        access: node.get_string("access").map(String::from),
        mcp_name: read_validated_string(
            "mcp_name",
            is_mcp_name,
            "`package.mcp_name` is not a valid MCP registry name",
            "write a namespace and a name, as in `io.github.corp/deploy-status`",
        ),
        workflow: node.get_bool("workflow").unwrap_or(false),
    };
    check_publishing_settings(context, node, &package);
    package
}

/// Reports the settings that npm would reject only when a release is published.
fn check_publishing_settings(context: &mut ParseContext, node: &Node, package: &Package) {
    let Some(name) = &package.npm else { return };
    if let Some(access_node) = node.get("access")
        && access_node.as_str() == Some("restricted")
        && !name.starts_with('@')
    {
        context.report_error(
            &access_node.span,
            format!(
                "`access: restricted` requires a scoped package, but `package.npm` is `{name}`"
            ),
            format!("add a scope, as in \"@corp/{name}\""),
        );
    }
    if package.workflow && package.registry.is_none() && !node.contains_key("repository") {
        context.report_warning(
            &node.key_span,
            "the release workflow uses npm's trusted publishing, which requires `package.repository`",
            "add `repository: OWNER/NAME`, or `registry` to publish to a private registry with a token",
        );
    }
}

pub fn is_npm_name(name: &str) -> bool {
    // npm allows 214 characters, and each platform's package adds a suffix.
    const MAX_NPM_NAME_LENGTH: usize = 190;
    let is_valid_segment = |segment: &str| {
        segment.starts_with(|character: char| character.is_ascii_alphanumeric())
            && segment
                .chars()
                .all(|character| matches!(character, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
    };
    let scoped_name = name.strip_prefix('@').and_then(|name| name.split_once('/'));
    name.len() <= MAX_NPM_NAME_LENGTH
        && scoped_name.map_or_else(
            || is_valid_segment(name),
            |(scope, name)| is_valid_segment(scope) && is_valid_segment(name),
        )
}

fn is_mcp_name(name: &str) -> bool {
    name.len() <= 200
        && name.split_once('/').is_some_and(|(namespace, name)| {
            names::is_alphanumeric_with_extra_chars(namespace, ".-")
                && names::is_alphanumeric_with_extra_chars(name, "._-")
        })
}

fn is_registry_url(text: &str) -> bool {
    names::is_alphanumeric_with_extra_chars(text, ":/.-_~%@[]")
        && url::Url::parse(text).is_ok_and(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        })
}

/// Expands `[github:]OWNER/NAME` and `git@HOST:PATH` to a URL. Credentials are rejected, because
/// the URL is published.
fn parse_repository(text: &str) -> Option<String> {
    let shorthand = text.trim_prefix("github:").split_once('/').filter(|(owner, name)| {
        names::is_alphanumeric_with_extra_chars(owner, "-_")
            && names::is_alphanumeric_with_extra_chars(name, "-_.")
    });
    if let Some((owner, name)) = shorthand {
        return Some(format!("git+https://github.com/{owner}/{}.git", name.trim_suffix(".git")));
    }
    if let Some((host, path)) =
        text.strip_prefix("git@").and_then(|address| address.split_once(':'))
    {
        return parse_repository(&format!("git+ssh://git@{host}/{path}"));
    }
    let url = url::Url::parse(text).ok()?;
    let is_valid = match url.scheme().trim_prefix("git+") {
        "http" | "https" | "git" => url.username().is_empty(),
        scheme => scheme == "ssh",
    };
    (is_valid && url.has_host() && url.password().is_none()).then(|| text.to_owned())
}
