//! Distribution files: `mcp.json`, the npm launcher and GitHub workflows.

mod access;
mod launch;
pub mod npm;

use anyhow::Result;
use serde_json::json;

pub use self::access::{ClientAuth, HttpAccess};
pub use self::launch::{LaunchCommand, quote_shell_word};
use super::{CodegenInput, GeneratedFile, GeneratedFiles, render_template};

pub fn render_packaging(input: CodegenInput<'_>, files: &mut GeneratedFiles) -> Result<()> {
    let CodegenInput { manifest, package, .. } = input;
    files.insert(
        "mcp.json".into(),
        GeneratedFile::new(
            LaunchCommand::create_portable(manifest, package).render_config(manifest),
        ),
    );
    // This launcher runs the local cargo build. `mcpgen package` creates the published launcher.
    let launcher = npm::render_launcher(manifest, package, json!({"private": true}));
    files.extend(launcher.into_iter().map(|(path, file)| (format!("npm/{path}"), file)));
    if package.workflow {
        render_workflows(input, files)?;
    }
    Ok(())
}

/// Returns the Markdown of the README section "Add it to a client".
pub fn render_registration_text(input: CodegenInput<'_>) -> Result<String> {
    render_template(
        "package/register.md.j2",
        json!({"name": input.manifest.name, "package": input.package.npm}),
    )
}

fn render_workflows(input: CodegenInput<'_>, files: &mut GeneratedFiles) -> Result<()> {
    let CodegenInput { manifest, package, .. } = input;
    let env_context = json!({"name": manifest.name, "mcpgen_version": env!("CARGO_PKG_VERSION")});
    let context = json!({
        "header": input.format_header(),
        "name": manifest.name,
        "version": manifest.version,
        "launcher": package.npm.as_ref().map(|name| npm::get_tarball_name(name, &manifest.version)),
        "registry": package.registry,
        "has_handlers": manifest.has_handlers(),
        "env": render_template("package/workflow-env.yml.j2", env_context)?,
        "install": render_template("package/workflow-install.yml.j2", json!({}))?,
    });
    for workflow_name in ["check", "refresh", "release"] {
        let workflow =
            render_template(&format!("package/{workflow_name}.yml.j2"), context.clone())?;
        files.insert(
            format!(".github/workflows/{}-{workflow_name}.yml", manifest.name),
            GeneratedFile::new(workflow),
        );
    }
    Ok(())
}
