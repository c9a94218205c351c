//! Renders `Cargo.toml` and `Cargo.lock` with only the required crates, at their tested versions.

pub mod lock;

use anyhow::Result;
use serde_json::json;

use super::runtime::{CrateFeatures, ModuleDependencies};
use super::rust::{IdentifierScope, extract_summary};
use super::{FileOwner, GeneratedFile, GeneratedFiles, render_template};
use crate::runtime::Manifest;
use lock::CargoLock;

/// Returns the library name. Its suffix prevents collisions with keywords, crates and the binary.
pub fn derive_library_name(server_name: &str) -> String {
    let short_name = &server_name[..server_name.floor_char_boundary(32)];
    IdentifierScope::default().allocate_snake_case(&format!("{short_name} server"), "mcp")
}

pub fn render_cargo_files(
    manifest: &Manifest,
    modules: &ModuleDependencies,
    files: &mut GeneratedFiles,
) -> Result<()> {
    let name = &*manifest.name;
    let mut crates = CrateFeatures::new();
    for (name, features) in modules.values().flatten() {
        crates.entry(name.clone()).or_default().extend(features.iter().cloned());
    }
    let lockfile = CargoLock::for_modules(name, &manifest.version, modules.keys(), crates.keys())?;
    let dependencies = crates.iter().map(|(name, features)| {
        // Cargo warns about build metadata in a version requirement.
        let version = lockfile.get_dependency_version(name)?;
        let version = version.split('+').next();
        Ok(json!({"name": name, "version": version, "features": features}))
    });
    let context = json!({
        "name": name,
        "version": manifest.version,
        "description": extract_summary(manifest.description.as_deref().unwrap_or("An MCP server")),
        "library": derive_library_name(name),
        "rust_version": env!("CARGO_PKG_RUST_VERSION"),
        "dependencies": dependencies.collect::<Result<Vec<_>>>()?,
        // Enables unwinding, so that a handler's panic fails only its own call.
        "unwinds": modules.contains_key("handler"),
    });
    let cargo_toml = render_template("Cargo.toml.j2", context)?;
    files.insert("Cargo.toml".into(), GeneratedFile::new(cargo_toml).owned_by(FileOwner::Shared));
    files.insert(
        "Cargo.lock".into(),
        GeneratedFile::new(lockfile.to_string()).owned_by(FileOwner::Shared),
    );
    Ok(())
}
