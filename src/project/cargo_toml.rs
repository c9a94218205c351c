//! Merges the rendered `Cargo.toml` into the user's file.
//!
//! Keys derived from the spec are always set. Other generated keys are updated only while they have
//! the value that mcpgen last wrote, so the user's edits and deletions are preserved.

use std::collections::BTreeSet;

use semver::{Version, VersionReq};
use toml_edit::{Array, Decor, DocumentMut, InlineTable, Item, RawString, TableLike, Value};

use super::lockfile::CargoKeys;
use crate::codegen::cargo::lock::get_release_series;

/// Keys that must match the spec and the generated source.
const FIXED_KEYS: [&str; 5] =
    ["package.name", "package.version", "package.description", "package.edition", "lib.name"];

const WORKSPACE_KEY: &str = "workspace";

#[derive(Default)]
pub struct CargoTomlMerge {
    /// The keys that mcpgen manages after the merge.
    pub keys: CargoKeys,
    /// Fixed keys that the user had changed.
    pub reset_keys: Vec<String>,
    /// Dependencies whose user-set version is incompatible with the runtime.
    pub version_conflicts: Vec<String>,
}

impl CargoTomlMerge {
    /// Merges `rendered_document` into `current_document`. `previous_keys` contains the keys that
    /// mcpgen set in the previous run.
    pub fn merge_documents(
        current_document: &mut DocumentMut,
        rendered_document: &DocumentMut,
        previous_keys: &CargoKeys,
    ) -> Self {
        let mut merge_result = Self::default();
        merge_result.merge_table(
            "",
            current_document.as_table_mut(),
            rendered_document.as_table(),
            previous_keys,
        );
        for (path, old_value) in
            previous_keys.iter().filter(|(path, _)| !merge_result.keys.contains_key(*path))
        {
            remove_key(current_document.as_item_mut(), path, old_value);
        }
        merge_result
    }

    fn merge_table(
        &mut self,
        prefix: &str,
        current_table: &mut dyn TableLike,
        rendered_table: &dyn TableLike,
        previous_keys: &CargoKeys,
    ) {
        for (key, generated_item) in rendered_table.iter() {
            let path = format!("{prefix}{key}");
            if let Some(table) = generated_item.as_table().filter(|_| path != WORKSPACE_KEY) {
                let prefix = path + ".";
                let existing_item = current_table.entry(key).or_insert_with(|| {
                    let mut empty_table = toml_edit::Table::new();
                    empty_table.set_implicit(true);
                    empty_table.into()
                });
                if let Some(existing_item) = existing_item.as_table_like_mut() {
                    self.merge_table(&prefix, existing_item, table, previous_keys);
                }
                continue;
            }
            let (old_value, new_value) =
                (previous_keys.get(&path), to_canonical_toml(generated_item));
            let is_fixed = FIXED_KEYS.contains(&&*path);
            let is_dependency = prefix == "dependencies.";
            match current_table.get_mut(key) {
                // The user deleted the key.
                None if old_value.is_some() && !is_fixed && !is_dependency => {}
                None => drop(current_table.insert(key, clone_detached(generated_item))),
                Some(existing_item)
                    if to_canonical_toml(existing_item) == new_value || path == WORKSPACE_KEY => {}
                Some(existing_item) if is_dependency => {
                    if !self.merge_dependency(key, existing_item, generated_item, old_value) {
                        continue;
                    }
                }
                Some(existing_item) if old_value == Some(&to_canonical_toml(existing_item)) => {
                    assign_value(existing_item, generated_item)
                }
                Some(existing_item) if is_fixed && existing_item.get(WORKSPACE_KEY).is_none() => {
                    self.reset_keys.push(path.clone());
                    assign_value(existing_item, generated_item);
                }
                // The user set this key before mcpgen generated it, so it is not recorded.
                Some(_) if old_value.is_none() => continue,
                // The user changed the key's value.
                Some(_) => {}
            }
            self.keys.insert(path, new_value);
        }
    }

    /// Adds the required version and features to `existing_item`. Returns false if the user added
    /// the entry.
    fn merge_dependency(
        &mut self,
        name: &str,
        existing_item: &mut Item,
        generated_item: &Item,
        old_value: Option<&String>,
    ) -> bool {
        let old_value =
            old_value.and_then(|old_value| old_value.parse::<Value>().ok()).map(Item::Value);
        let (required_version, current_requirement) =
            (get_requirement(generated_item).unwrap_or_default(), get_requirement(existing_item));
        let is_unmodified = current_requirement.is_some()
            && current_requirement == old_value.as_ref().and_then(get_requirement);
        let has_version_conflict = !is_unmodified
            && current_requirement.is_some_and(|current_requirement| {
                !is_compatible(current_requirement, required_version)
            });
        if has_version_conflict {
            self.version_conflicts.push(format!("{name} {required_version}"));
        }
        let (current_features, previous_features, required_features) = (
            get_features(existing_item),
            old_value.as_ref().map(get_features).unwrap_or_default(),
            get_features(generated_item),
        );
        let merged_features = &(&current_features - &previous_features) | &required_features;
        let should_set_version = (is_unmodified || has_version_conflict)
            && current_requirement != Some(required_version);
        if existing_item.is_str() && (should_set_version || merged_features != current_features) {
            let table =
                InlineTable::from_iter([("version", current_requirement.unwrap_or_default())]);
            assign_value(existing_item, &Item::Value(table.into()));
        }
        let mut set_entry = |key: &str, value: Value| {
            if let Some(entry) = existing_item.get_mut(key) {
                assign_value(entry, &value.into());
            }
            existing_item.as_inline_table_mut().map(InlineTable::fmt);
        };
        if should_set_version {
            set_entry("version", required_version.into());
        }
        if merged_features != current_features {
            set_entry("features", Array::from_iter(merged_features).into());
        }
        old_value.is_some()
    }
}

fn get_requirement(dependency: &Item) -> Option<&str> {
    dependency.as_str().or_else(|| dependency.get("version")?.as_str())
}

fn get_features(dependency: &Item) -> BTreeSet<String> {
    let array_items = dependency.get("features").and_then(Item::as_array).into_iter().flatten();
    array_items.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Returns whether `requirement` matches `tested_version` or specifies a semver-compatible version.
fn is_compatible(requirement: &str, tested_version: &str) -> bool {
    let (Ok(requirement), Ok(tested_version)) =
        (VersionReq::parse(requirement), Version::parse(tested_version))
    else {
        return false;
    };
    let is_same_series = |comparator: &semver::Comparator| {
        get_release_series(&Version::new(comparator.major, comparator.minor.unwrap_or(0), 0))
            == get_release_series(&tested_version)
    };
    requirement.matches(&tested_version)
        || requirement.comparators.first().is_some_and(is_same_series)
}

/// Formats `item` as one line of TOML, independent of spacing, quotes, comments and key order.
fn to_canonical_toml(item: &Item) -> String {
    if let Some(table) = item.as_table_like() {
        let entries = table
            .iter()
            .filter(|(key, value)| *key != "features" || to_canonical_toml(value) != "[]");
        let entries = BTreeSet::from_iter(
            entries.map(|(key, value)| format!("{key} = {}", to_canonical_toml(value))),
        );
        return format!("{{{}}}", Vec::from_iter(entries).join(", "));
    }
    match item.as_value() {
        Some(Value::Array(items)) => {
            let items = BTreeSet::from_iter(
                items.iter().map(|item| to_canonical_toml(&item.clone().into())),
            );
            format!("[{}]", Vec::from_iter(items).join(", "))
        }
        Some(Value::String(text)) => Value::from(text.value()).to_string(),
        Some(other_value) => other_value.clone().decorated("", "").to_string(),
        None => String::new(),
    }
}

/// Clones `item` without its position in the source document.
fn clone_detached(item: &Item) -> Item {
    if item.is_table() { toml_edit::table() } else { item.clone() }
}

/// Replaces a value, and preserves its surrounding and nested comments.
fn assign_value(item: &mut Item, new_value: &Item) {
    let Some(mut new_value) = new_value.as_value().cloned() else { return };
    if let (Some(old_array), Some(new_array)) = (item.as_array_mut(), new_value.as_array()) {
        let contains_value = |array_items: &Array, value: &Value| {
            array_items.iter().any(|other_value| other_value.as_str() == value.as_str())
        };
        old_array.retain(|value| contains_value(new_array, value));
        let added_values: Vec<_> = new_array
            .iter()
            .filter(|value| !contains_value(old_array, value))
            .filter_map(Value::as_str)
            .collect();
        added_values.into_iter().for_each(|value| old_array.push(value));
        if !old_array.to_string().contains('\n') {
            old_array.fmt();
        }
        return;
    }
    *new_value.decor_mut() = item.as_value().map(Value::decor).cloned().unwrap_or_default();
    *item = new_value.into();
}

/// Removes the key at `path` if its value is still `old_value`, and any tables left empty. The
/// key's comments move above the table header.
fn remove_key(parent: &mut Item, path: &str, old_value: &str) {
    let (key, remaining_path) = path
        .split_once('.')
        .map_or((path, None), |(key, remaining_path)| (key, Some(remaining_path)));
    let Some(table) = parent.as_table_mut() else { return };
    let Some((key_with_decor, item)) = table.get_key_value_mut(key) else { return };
    let is_removable = match remaining_path {
        Some(remaining_path) => {
            remove_key(item, remaining_path, old_value);
            item.as_table()
                .is_some_and(|table| table.is_empty() && extract_comments(table.decor()).is_empty())
        }
        None => to_canonical_toml(item) == old_value,
    };
    if is_removable {
        let item_decor =
            item.as_value().map(Value::decor).or(item.as_table().map(toml_edit::Table::decor));
        let preserved_comments = extract_comments(key_with_decor.leaf_decor())
            + &item_decor.map(extract_comments).unwrap_or_default();
        table.remove(key);
        if !preserved_comments.is_empty() {
            let existing_prefix =
                table.decor().prefix().and_then(RawString::as_str).unwrap_or("\n").to_owned();
            table.decor_mut().set_prefix(existing_prefix + &preserved_comments);
        }
    }
}

fn extract_comments(decor: &Decor) -> String {
    let decorations =
        [decor.prefix(), decor.suffix()].into_iter().flatten().filter_map(RawString::as_str);
    let lines = decorations.flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty());
    lines.fold(String::new(), |text, line| text + line + "\n")
}

/// Returns whether `current_document` has exactly the rendered dependencies, so that the rendered
/// lockfile is valid for it.
pub fn has_only_generated_dependencies(
    current_document: &DocumentMut,
    rendered_document: &DocumentMut,
) -> bool {
    let dependency_keys = [
        "dependencies",
        "dev-dependencies",
        "build-dependencies",
        "target",
        "patch",
        "replace",
        "features",
    ];
    let get_section = |cargo_toml: &DocumentMut, key| {
        cargo_toml.get(key).map(to_canonical_toml).filter(|text| text != "{}")
    };
    dependency_keys
        .into_iter()
        .all(|key| get_section(current_document, key) == get_section(rendered_document, key))
        && get_section(current_document, WORKSPACE_KEY).is_none()
}
