//! Plans changes to `Cargo.toml` and `Cargo.lock`, which both mcpgen and the user edit.

use anyhow::{Context, Result};
use toml_edit::DocumentMut;

use super::cargo_lock::LockUpdater;
use super::cargo_toml::{self, CargoTomlMerge};
use super::path_state::PathState;
use super::{Conflict, FileChange, Plan, workspace};
use crate::codegen::GeneratedFiles;
use crate::files::hash_contents;
use crate::runtime::read_text;

pub const CARGO_TOML: &str = "Cargo.toml";
pub const CARGO_LOCK: &str = "Cargo.lock";

impl Plan<'_> {
    pub(super) fn plan_cargo_files(&mut self, files: &GeneratedFiles) -> Result<()> {
        let get_file_text =
            |path| -> Result<_> { Ok(str::from_utf8(&files.get(path).context(path)?.contents)?) };
        let mut rendered_document: DocumentMut = get_file_text(CARGO_TOML)?.parse()?;
        if workspace::is_workspace_member(&self.root) {
            rendered_document.retain(|key, _| !["workspace", "profile"].contains(&key));
            return self.plan_cargo_toml(&rendered_document).map(drop);
        }
        let cargo_toml = self.plan_cargo_toml(&rendered_document)?;
        self.plan_cargo_lock(get_file_text(CARGO_LOCK)?, &cargo_toml, &rendered_document)
    }

    /// Plans the merge into `Cargo.toml`, and returns the merged document.
    fn plan_cargo_toml(&mut self, rendered_document: &DocumentMut) -> Result<DocumentMut> {
        let state = PathState::read(&self.root, CARGO_TOML)?;
        let (old_document, mut conflict_reason) = self.read_cargo_toml(&state, rendered_document);
        let mut merged_document = old_document.clone().unwrap_or_else(|| rendered_document.clone());
        let merge_result = CargoTomlMerge::merge_documents(
            &mut merged_document,
            rendered_document,
            &self.old_lockfile.cargo_keys,
        );
        self.new_lockfile.cargo_keys = merge_result.keys;
        if conflict_reason.is_none() && !merge_result.version_conflicts.is_empty() {
            let required_versions = merge_result.version_conflicts.join(" and ");
            conflict_reason =
                Some(format!("excludes {required_versions}, which the server requires"));
        }
        if conflict_reason.is_none() {
            let format_note = |key| {
                format!("`{key}` in Cargo.toml was reset, because mcpgen sets it from the spec.")
            };
            self.notes.extend(merge_result.reset_keys.iter().map(format_note));
        }
        let mut text = merged_document.to_string();
        if old_document.is_none_or(|old_document| old_document.to_string() != text) {
            if state.contents.as_ref().is_some_and(|old_contents| old_contents.contains(&b'\r')) {
                text = text.replace("\r\n", "\n").replace('\n', "\r\n");
            }
            self.changes.extend(FileChange::plan_write(
                CARGO_TOML,
                state,
                text.into_bytes().into(),
                conflict_reason.map(Conflict::forceable),
            ));
        }
        Ok(merged_document)
    }

    /// Returns the existing `Cargo.toml`, and the conflict that prevents merging into it, if any.
    fn read_cargo_toml(
        &self,
        state: &PathState,
        rendered_document: &DocumentMut,
    ) -> (Option<DocumentMut>, Option<String>) {
        if state.contents.as_ref().is_none_or(|bytes| bytes.trim_ascii().is_empty()) {
            return (None, None);
        }
        let parse_document =
            || -> Result<DocumentMut> { Ok(read_text(&self.root.join(CARGO_TOML))?.parse()?) };
        match parse_document() {
            Err(error) => {
                (None, Some(format!("is not valid TOML: {}", format!("{error:#}").trim_end())))
            }
            Ok(old_document)
                if self.old_lockfile.generator_version.is_none()
                    && get_package_name(&old_document) != get_package_name(rendered_document) =>
            {
                let expected_name = get_package_name(rendered_document).unwrap_or_default();
                let reason = format!(
                    "belongs to another crate: its `package.name` is not `{expected_name}`"
                );
                (Some(old_document), Some(reason))
            }
            Ok(old_document) => (Some(old_document), None),
        }
    }

    fn plan_cargo_lock(
        &mut self,
        seed_text: &str,
        cargo_toml: &DocumentMut,
        rendered_document: &DocumentMut,
    ) -> Result<()> {
        self.new_lockfile.seed_hash = hash_contents(seed_text.as_bytes());
        let updater = LockUpdater {
            seed_text,
            previous_seed_hash: &self.old_lockfile.seed_hash,
            previous_package_name: self
                .old_lockfile
                .cargo_keys
                .get("package.name")
                .map(|name| name.trim_matches('"')),
            cargo_toml,
            has_only_generated_dependencies: cargo_toml::has_only_generated_dependencies(
                cargo_toml,
                rendered_document,
            ),
        };
        let state = PathState::read(&self.root, CARGO_LOCK)?;
        let current_text = state.contents.as_deref().map(String::from_utf8_lossy);
        let (lock_update, conflict) = match updater.compute_update(current_text.as_deref()) {
            Ok(lock_update) => (lock_update, None),
            Err(error) => {
                let reason = format!("is not a valid Cargo lockfile: {error:#}");
                let conflict = Conflict::forceable(reason.trim_end());
                (updater.compute_update(None)?, Some(conflict))
            }
        };
        self.needs_cargo = lock_update.needs_cargo && !state.is_symlink;
        if let Some(new_contents) = lock_update.contents {
            let new_contents = new_contents.into_bytes().into();
            self.changes.extend(FileChange::plan_write(CARGO_LOCK, state, new_contents, conflict));
        }
        Ok(())
    }
}

fn get_package_name(cargo_toml: &DocumentMut) -> Option<&str> {
    cargo_toml.get("package")?.get("name")?.as_str()
}
