//! The runtime's own source, and the part of it that a crate takes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use serde_json::json;
use toml_edit::{DocumentMut, Item};

use super::{File, Files, Input, template};

static RUNTIME: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/runtime");

pub const ENGINE: &str = "engine";

/// Runtime modules by name, each with the crates that it needs.
pub type Modules = BTreeMap<String, Crates>;

/// Crates by name, each with the features to turn on.
pub type Crates = BTreeMap<String, BTreeSet<String>>;

pub fn module_names() -> impl Iterator<Item = &'static str> {
    let directories =
        RUNTIME.dirs().flat_map(|parent| std::iter::once(parent).chain(parent.dirs()));
    directories
        .filter(|directory| directory.contains(directory.path().join("needs.toml")))
        .filter_map(|directory| directory.path().to_str())
}

/// These modules, the engine, and every module that their `needs.toml` files lead to.
pub fn closure<'a>(used: impl IntoIterator<Item = &'a str>) -> Result<Modules> {
    let strings = |list: &Item| -> Vec<String> {
        let items = list.as_array().into_iter().flatten();
        items.filter_map(|item| item.as_str().map(str::to_owned)).collect()
    };
    let mut pending: Vec<_> = used.into_iter().chain([ENGINE]).map(str::to_owned).collect();
    let mut modules = Modules::new();
    while let Some(name) = pending.pop() {
        if modules.contains_key(&name) {
            continue;
        }
        let text =
            RUNTIME.get_file(format!("{name}/needs.toml")).and_then(|file| file.contents_utf8());
        let needs: DocumentMut =
            text.with_context(|| format!("the runtime has no module {name}"))?.parse()?;
        pending.extend(needs.get("modules").map(strings).unwrap_or_default());
        let crates = needs.get("crates").and_then(Item::as_table).into_iter().flatten();
        let crates =
            crates.map(|(name, list)| (name.to_owned(), strings(list).into_iter().collect()));
        modules.insert(name, crates.collect());
    }
    Ok(modules)
}

pub(super) fn render(input: Input<'_>, modules: &Modules, files: &mut Files) -> Result<()> {
    let mut folders: Vec<_> = modules.keys().filter_map(|name| RUNTIME.get_dir(name)).collect();
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files().filter(|file| !file.path().ends_with("needs.toml")) {
            let path = file.path().to_string_lossy().replace('\\', "/");
            let copy = File { contents: file.contents().into(), ..File::new("") };
            files.insert(format!("src/runtime/{path}"), copy);
        }
    }
    let mut top_level = BTreeSet::new();
    for name in modules.keys() {
        let (group, member) = name.split_once('/').unwrap_or((name, ""));
        top_level.insert(group);
        if !member.is_empty() {
            let index = files.entry(format!("src/runtime/{group}/mod.rs")).or_insert(File::new(""));
            index.contents.to_mut().extend(format!("pub mod {member};\n").bytes());
        }
    }
    let context = json!({"header": input.header(), "modules": top_level});
    files.insert("src/runtime/mod.rs".into(), File::new(template("runtime.rs.j2", context)?));
    Ok(())
}
