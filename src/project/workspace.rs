//! Detects whether the project is a member of an enclosing Cargo workspace.

use std::path::{Component, Path};

use regex::Regex;
use toml_edit::{DocumentMut, Item};

use crate::runtime::read_text;

/// Returns whether `root` is a workspace member, which uses the workspace's lockfile and profiles.
pub fn is_workspace_member(root: &Path) -> bool {
    let Ok(root) = root.canonicalize() else { return false };
    let check_membership = |directory: &Path| {
        let cargo_toml: DocumentMut =
            read_text(&directory.join("Cargo.toml")).ok()?.parse().ok()?;
        let (workspace, relative_path) =
            (cargo_toml.get("workspace")?, root.strip_prefix(directory).ok()?);
        let read_patterns = |key| {
            let array_items = workspace.get(key).and_then(Item::as_array).into_iter().flatten();
            array_items
                .filter_map(|pattern| pattern.as_str())
                .map(|pattern| to_slash_path(Path::new(pattern)))
        };
        let relative_path = to_slash_path(relative_path);
        let is_excluded = read_patterns("exclude")
            .any(|excluded_path| Path::new(&relative_path).starts_with(excluded_path));
        Some(read_patterns("members").any(|member| {
            member == relative_path || (!is_excluded && matches_glob(&member, &relative_path))
        }))
    };
    root.ancestors().skip(1).find_map(check_membership).unwrap_or(false)
}

fn to_slash_path(path: &Path) -> String {
    let path_components =
        path.components().filter(|path_component| *path_component != Component::CurDir);
    Vec::from_iter(
        path_components.map(|path_component| path_component.as_os_str().to_string_lossy()),
    )
    .join("/")
}

fn matches_glob(glob: &str, path: &str) -> bool {
    let wildcards = [
        (r"\*\*/", "(.+/)?"),
        (r"\*\*", ".+"),
        (r"\*", "[^/]*"),
        (r"\?", "[^/]"),
        (r"\[!", "[^"),
        (r"\[", "["),
        (r"\]", "]"),
        (r"\-", "-"),
    ];
    let pattern = wildcards.iter().fold(regex::escape(glob), |pattern, (wildcard, replacement)| {
        pattern.replace(wildcard, replacement)
    });
    Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(path))
}
