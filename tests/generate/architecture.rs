//! Checks the source tree against the rules in ARCHITECTURE.md.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path};

use regex::Regex;

use crate::support::get_repository_root;

/// Returns the code of each Rust file under `directory` without comments, keyed by relative path.
fn read_sources(directory: &Path) -> BTreeMap<String, String> {
    let comment_pattern = Regex::new(r"(?m)^\s*//.*$").unwrap();
    let (mut sources, mut pending_paths) = (BTreeMap::new(), vec![directory.to_owned()]);
    while let Some(path) = pending_paths.pop() {
        if path.is_dir() {
            pending_paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(directory).unwrap().to_string_lossy().replace('\\', "/");
            let code =
                comment_pattern.replace_all(&fs::read_to_string(&path).unwrap(), "").into_owned();
            sources.insert(name, code);
        }
    }
    sources
}

/// Asserts that the subdirectories of `directory`, whose module is `prefix`, have no import cycle.
fn assert_acyclic(directory: &str, prefix: &str) {
    let sources = read_sources(&get_repository_root().join(directory));
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    let reference_pattern = Regex::new(&format!(r"{prefix}::(\w+|\{{[^;]*\}};)")).unwrap();
    let grouped_name_pattern = Regex::new(r"[{,]\s*(\w+)").unwrap();
    for (path, code) in &sources {
        let Some((importer, _)) = path.split_once('/') else { continue };
        let targets = imports.entry(importer).or_default();
        for captures in reference_pattern.captures_iter(code) {
            let target = captures.get(1).unwrap().as_str();
            let names = grouped_name_pattern
                .captures_iter(target)
                .map(|name| name.get(1).unwrap().as_str());
            targets.extend(names.chain([target]).filter(|name| *name != importer));
        }
    }
    assert!(imports.values().flatten().any(|target| imports.contains_key(target)));
    let find_leaf = |imports: &BTreeMap<&str, BTreeSet<&str>>| {
        let is_leaf =
            |targets: &BTreeSet<_>| targets.iter().all(|name| !imports.contains_key(name));
        imports.iter().find(|(_, targets)| is_leaf(targets)).map(|(name, _)| name.to_string())
    };
    while let Some(leaf) = find_leaf(&imports) {
        imports.remove(leaf.as_str());
    }
    let remaining_modules = BTreeSet::from_iter(imports.keys().copied());
    imports
        .values_mut()
        .for_each(|targets| targets.retain(|name| remaining_modules.contains(name)));
    assert!(
        imports.is_empty(),
        "these directories are in an import cycle, or depend on one: {imports:#?}"
    );
}

#[test]
fn directories_have_no_import_cycle() {
    assert_acyclic("src", "crate");
    assert_acyclic("src/runtime", "runtime");
}

#[test]
fn the_compiler_does_not_downcast() {
    let sources = read_sources(&get_repository_root().join("src"));
    let downcast_pattern = Regex::new(r"downcast|dyn Any|\.is::<").unwrap();
    let compiler_sources = sources.iter().filter(|(path, _)| !path.starts_with("runtime/"));
    let paths =
        compiler_sources.filter(|(_, code)| downcast_pattern.is_match(code)).map(|(path, _)| path);
    assert_eq!(Vec::from_iter(paths), [] as [&String; 0]);
}

#[test]
fn the_manifest_has_no_runtime_state() {
    let runtime_state_pattern = Regex::new(r"\bdyn |Lock\b|Mutex|Cell\b|Arc<|crate::").unwrap();
    for (path, code) in read_sources(&get_repository_root().join("src/runtime/manifest")) {
        assert_eq!(runtime_state_pattern.find(&code).map(|found| found.as_str()), None, "{path}");
    }
}

#[test]
fn every_file_that_the_architecture_document_names_exists() {
    let root = get_repository_root();
    let document = fs::read_to_string(root.join("ARCHITECTURE.md")).unwrap();
    let path_pattern = Regex::new(r"`([\w.]+/[\w./]*\.(?:rs|md|txt|yaml))`").unwrap();
    let paths = path_pattern.captures_iter(&document).map(|captures| captures[1].to_owned());
    let (existing_paths, missing_paths): (Vec<_>, Vec<_>) = paths.partition(|path| {
        ["", "src", "src/runtime"].iter().any(|base| root.join(base).join(path).exists())
    });
    assert!(!existing_paths.is_empty() && missing_paths.is_empty(), "{missing_paths:?}");
}
