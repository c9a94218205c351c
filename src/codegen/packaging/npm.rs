//! The npm launcher package, which locates and runs the server's binary.

use serde_json::json;

use crate::codegen::{GeneratedFile, GeneratedFiles, text_format::collapse_whitespace};
use crate::runtime::{Json, Manifest};
use crate::spec::Package;

const LAUNCHER_SCRIPT: &str = include_str!("../../../templates/npm/launch.js");

pub fn get_package_name(server: &Manifest, package: &Package) -> String {
    let suffix = if server.name.ends_with("-mcp") { "" } else { "-mcp" };
    package.npm.clone().unwrap_or_else(|| format!("{}{suffix}", server.name))
}

/// Extracts the scope of a package name: `corp` from `@corp/server`.
pub fn parse_scope(name: &str) -> Option<&str> {
    Some(name.strip_prefix('@')?.split_once('/')?.0)
}

/// Returns the file name that `npm pack` uses.
pub fn get_tarball_name(name: &str, version: &str) -> String {
    format!("{}-{version}.tgz", name.trim_start_matches('@').replace('/', "-"))
}

/// Returns the npm option that selects the private registry, and the registry URL. Without the
/// option, npm would run any public package with the same name.
pub(super) fn get_registry_option<'a>(
    name: &str,
    package: &'a Package,
) -> Option<(String, &'a str)> {
    let option =
        parse_scope(name).map_or("--registry".to_owned(), |scope| format!("--@{scope}:registry"));
    Some((option, package.registry.as_deref()?))
}

pub fn get_description(server: &Manifest) -> String {
    let line = collapse_whitespace(server.description.as_deref().unwrap_or_default());
    if line.is_empty() { format!("The {} MCP server.", server.name) } else { line }
}

/// Renders a `package.json` from the common fields, followed by each object in `fields`.
pub fn render_package_json(
    name: &str,
    server: &Manifest,
    package: &Package,
    fields: &[Json],
) -> GeneratedFile {
    let mut manifest =
        json!({"name": name, "version": server.version, "description": get_description(server)});
    for (key, value) in fields.iter().filter_map(Json::as_object).flatten() {
        manifest[key] = value.clone();
    }
    if let Some(url) = &package.repository {
        manifest["repository"] = json!({"type": "git", "url": url});
    }
    if let Some(access) = &package.access {
        manifest["publishConfig"]["access"] = access.as_str().into();
    }
    if let Some(url) = &package.registry {
        manifest["publishConfig"]["registry"] = url.as_str().into();
        // A scoped registry in the publisher's `.npmrc` would override the `registry` key.
        if let Some(scope) = parse_scope(name) {
            manifest["publishConfig"][format!("@{scope}:registry")] = url.as_str().into();
        }
    }
    GeneratedFile::new(format!("{manifest:#}\n"))
}

/// Renders the launcher's files, and adds `fields` to its `package.json`.
pub fn render_launcher(server: &Manifest, package: &Package, fields: Json) -> GeneratedFiles {
    let launcher_fields = json!({
        "keywords": ["mcp", "mcp-server"],
        "type": "commonjs",
        "bin": {&*server.name: "launch.js"},
        "files": ["launch.js"],
        "engines": {"node": ">=26"},
    });
    let manifest = render_package_json(
        &get_package_name(server, package),
        server,
        package,
        &[launcher_fields, fields],
    );
    GeneratedFiles::from([
        ("package.json".into(), manifest),
        ("launch.js".into(), GeneratedFile::new(LAUNCHER_SCRIPT).executable()),
    ])
}
