//! Keeps `Cargo.lock` valid for `--locked` when the server's dependencies change.
//!
//! The seed is the lockfile that mcpgen renders. An unmodified seed is replaced by the new seed. A
//! lockfile with the user's packages or versions is merged with the seed, then pruned by cargo
//! offline.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use toml_edit::{DocumentMut, Item};

use super::build;
use crate::codegen::cargo::lock::{CargoLock, PackageId};
use crate::files;

/// The inputs that determine the next contents of `Cargo.lock`.
pub struct LockUpdater<'a> {
    /// The lockfile rendered for the current spec.
    pub seed_text: &'a str,
    /// The hash of the previously rendered lockfile.
    pub previous_seed_hash: &'a str,
    /// The package name in the previous `Cargo.toml`.
    pub previous_package_name: Option<&'a str>,
    pub cargo_toml: &'a DocumentMut,
    pub has_only_generated_dependencies: bool,
}

pub struct LockUpdate {
    /// The new contents, or `None` if the existing file needs no change.
    pub contents: Option<String>,
    pub needs_cargo: bool,
}

impl LockUpdater<'_> {
    /// Computes the update of `Cargo.lock`. Fails if `current_text` is not a valid lockfile.
    pub fn compute_update(&self, current_text: Option<&str>) -> Result<LockUpdate> {
        let seed_update = LockUpdate {
            contents: Some(self.seed_text.to_owned()),
            needs_cargo: !self.has_only_generated_dependencies,
        };
        let is_seed = |text: &&str| {
            [self.previous_seed_hash, &files::hash_contents(self.seed_text.as_bytes())]
                .contains(&&*files::hash_contents(text.as_bytes()))
        };
        let Some(current_text) =
            current_text.filter(|text| !text.trim().is_empty() && !is_seed(text))
        else {
            return Ok(seed_update);
        };
        let (current_lock, seed_lock, embedded_lock) = (
            CargoLock::parse(current_text)?,
            CargoLock::parse(self.seed_text)?,
            CargoLock::embedded()?,
        );
        let is_embedded =
            |id: &PackageId| id.source.is_none() || embedded_lock.packages.contains_key(id);
        if self.has_only_generated_dependencies && current_lock.packages.keys().all(is_embedded) {
            return Ok(if current_lock == seed_lock {
                LockUpdate { contents: None, needs_cargo: false }
            } else {
                seed_update
            });
        }
        let lacks_generated_dependency = seed_lock.packages.iter().any(|(id, required_package)| {
            match current_lock.packages.get(id) {
                Some(locked_package) => !required_package.dependencies.iter().all(|dependency| {
                    locked_package.dependencies.iter().any(|id| id.name == dependency.name)
                }),
                None => id.source.is_none() && self.cargo_toml["package"]["version"].is_str(),
            }
        });
        let is_stale = lacks_generated_dependency
            || files::hash_contents(self.seed_text.as_bytes()) != self.previous_seed_hash;
        let needs_cargo = is_stale || !self.lists_every_dependency(&current_lock);
        Ok(LockUpdate {
            contents: is_stale.then(|| self.merge_graphs(&current_lock, &seed_lock).to_string()),
            needs_cargo,
        })
    }

    fn lists_every_dependency(&self, lock: &CargoLock) -> bool {
        let declared_dependencies =
            self.cargo_toml.get("dependencies").and_then(Item::as_table_like);
        let is_listed = |name: &str| {
            let local_packages = lock.packages.iter().filter(|(id, _)| id.source.is_none());
            local_packages
                .flat_map(|(_, package)| &package.dependencies)
                .any(|id| &*id.name == name)
        };
        (declared_dependencies.into_iter().flat_map(|table| table.iter())).all(|(key, entry)| {
            is_listed(entry.get("package").and_then(Item::as_str).unwrap_or(key))
        })
    }

    /// Merges `current_lock` and `seed_lock`. If a package has two compatible versions, the version
    /// in `current_lock` is kept.
    fn merge_graphs(&self, current_lock: &CargoLock, seed_lock: &CargoLock) -> CargoLock {
        let mut lock = current_lock.clone();
        let existing_ids: HashMap<_, _> =
            current_lock.packages.keys().map(|id| ((id.format_series(), &id.source), id)).collect();
        let get_pinned_id = |id: &PackageId| {
            let retained_id =
                existing_ids.get(&(id.format_series(), &id.source)).filter(|_| id.source.is_some());
            retained_id.copied().unwrap_or(id).clone()
        };
        for (id, package) in &seed_lock.packages {
            let mut merged_package = package.clone();
            merged_package.dependencies = package.dependencies.iter().map(get_pinned_id).collect();
            let is_old_root = |old_id: &&PackageId| {
                old_id.source.is_none()
                    && (old_id.name == id.name || self.previous_package_name == Some(&*old_id.name))
            };
            let old_id = match id.source {
                None => current_lock.packages.keys().find(is_old_root).cloned(),
                Some(_) => Some(get_pinned_id(id)),
            };
            if let Some(old_package) = old_id.and_then(|old_id| lock.packages.remove(&old_id)) {
                merged_package.checksum = old_package.checksum;
                merged_package.dependencies.extend(old_package.dependencies);
            }
            lock.packages.insert(get_pinned_id(id), merged_package);
        }
        lock
    }
}

/// Runs cargo offline to match the lockfile to `Cargo.toml`. Returns whether it succeeded.
pub fn update_offline(root: &Path) -> bool {
    let output =
        build::create_cargo_command(root).args(["update", "--workspace", "--offline"]).output();
    output.is_ok_and(|output| output.status.success())
}
