//! A generated crate's `Cargo.lock`, derived offline from mcpgen's `Cargo.lock`.
//!
//! `--locked` requires exactly the packages that the crate's features enable. Features are
//! additive, so the graph for a set of runtime modules is the union of each module's graph.
//! `edges.txt` stores those graphs as cargo resolved them; a test checks that the file is current.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, btree_map::Entry};
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use semver::Version;
use toml_edit::{Document, Item, Table};

const EMBEDDED_LOCK: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.lock"));
const DEPENDENCY_EDGES: &str = include_str!("edges.txt");

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PackageId {
    pub name: Arc<str>,
    pub version: Version,
    /// The package's source, or `None` for a path dependency.
    pub source: Option<Arc<str>>,
}

impl PackageId {
    /// Returns the name with its semver-compatible release series, such as `ring@0.17`.
    pub fn format_series(&self) -> String {
        format!("{}@{}", self.name, get_release_series(&self.version))
    }
}

/// Returns the prefix of `version` that semver-compatible releases share.
pub fn get_release_series(version: &Version) -> String {
    if version.major == 0 { format!("0.{}", version.minor) } else { version.major.to_string() }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Package {
    pub checksum: Option<Arc<str>>,
    pub dependencies: BTreeSet<PackageId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CargoLock {
    pub packages: BTreeMap<PackageId, Package>,
}

impl CargoLock {
    /// Returns the lockfile that mcpgen itself was built and tested with.
    pub fn embedded() -> Result<Self> {
        Self::parse_embedded(|_| true)
    }

    /// Parses only the packages whose name satisfies `is_required`. A crate needs less than half of
    /// them, and parsing is the largest cost of generating a small project.
    fn parse_embedded(is_required: impl Fn(&str) -> bool) -> Result<Self> {
        // The first string of each `[[package]]` table is its name.
        let tables = EMBEDDED_LOCK.split("\n\n");
        Self::from_documents(
            tables.filter(|table| table.split('"').nth(1).is_some_and(&is_required)),
        )
        .context("mcpgen's embedded Cargo.lock is invalid")
    }

    pub fn parse(text: &str) -> Result<Self> {
        Self::from_documents([text].into_iter())
    }

    fn from_documents<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut entries = Vec::new();
        for text in texts {
            let document = Document::parse(text)?;
            let tables = document.get("package").and_then(Item::as_array_of_tables);
            for table in tables.into_iter().flatten() {
                entries.push(PackageEntry::from_table(table)?);
            }
        }
        let ids_by_name = group_by_name(entries.iter().map(|entry| &entry.id));
        let resolve_reference = |reference: &String| {
            let same_name_ids = ids_by_name.get(reference.split(' ').next()?)?;
            same_name_ids
                .iter()
                .find(|id| format_reference(id, same_name_ids) == *reference)
                .copied()
                .cloned()
        };
        let packages = entries.iter().map(|PackageEntry { id, checksum, references }| {
            let dependencies = references.iter().filter_map(resolve_reference).collect();
            (id.clone(), Package { checksum: checksum.clone(), dependencies })
        });
        Ok(Self { packages: packages.collect() })
    }

    /// Returns the version of a direct dependency of the root package.
    pub fn get_dependency_version(&self, name: &str) -> Result<String> {
        Ok(self.find_direct_dependency(name)?.version.to_string())
    }

    fn find_direct_dependency(&self, name: &str) -> Result<&PackageId> {
        let local_packages = self.packages.iter().filter(|(id, _)| id.source.is_none());
        let dependency = local_packages
            .flat_map(|(_, package)| &package.dependencies)
            .find(|id| &*id.name == name);
        dependency.with_context(|| {
            format!(
                "the runtime requires the crate {name}, which is not a direct dependency of mcpgen"
            )
        })
    }

    /// Builds the lockfile of a crate with the runtime `modules` and direct dependencies `crates`.
    pub(super) fn for_modules<'a>(
        name: &str,
        version: &str,
        modules: impl Iterator<Item = &'a String>,
        crates: impl Iterator<Item = &'a String> + Clone,
    ) -> Result<Self> {
        let edges = read_dependency_edges(modules);
        let required_names: HashSet<_> = (edges.values().flatten())
            .filter_map(|series| series.split('@').next())
            .chain(crates.clone().map(String::as_str))
            .chain([env!("CARGO_PKG_NAME")])
            .collect();
        let embedded_lock = Self::parse_embedded(|name| required_names.contains(name))?;

        let version = version.parse().with_context(|| {
            format!("invalid version `{version}`; expected a semantic version such as 1.0.0")
        })?;
        let direct_dependencies = crates
            .map(|name| embedded_lock.find_direct_dependency(name).cloned())
            .collect::<Result<BTreeSet<_>>>()?;
        let mut pending_packages = Vec::from_iter(direct_dependencies.clone());
        let root = PackageId { name: name.into(), version, source: None };
        let mut packages =
            BTreeMap::from([(root, Package { checksum: None, dependencies: direct_dependencies })]);
        while let Some(id) = pending_packages.pop() {
            if let Entry::Vacant(entry) = packages.entry(id.clone()) {
                let (mut package, used_edges) =
                    (embedded_lock.packages[&id].clone(), edges.get(&*id.format_series()));
                package.dependencies.retain(|dependency| {
                    used_edges.is_some_and(|used_edges| {
                        used_edges.contains(&&*dependency.format_series())
                    })
                });
                pending_packages.extend(package.dependencies.iter().cloned());
                entry.insert(package);
            }
        }
        Ok(Self { packages })
    }
}

/// Returns the dependencies of each release series that `modules` use.
fn read_dependency_edges<'a>(
    modules: impl Iterator<Item = &'a String>,
) -> HashMap<&'static str, Vec<&'static str>> {
    let headings: Vec<_> = modules.map(|module| format!("[{module}]")).collect();
    let (mut edges, mut is_used) = (HashMap::<_, Vec<_>>::new(), false);
    for line in DEPENDENCY_EDGES.lines() {
        match line.split_once(": ") {
            Some((dependent_series, dependency_list)) if is_used => {
                edges.entry(dependent_series).or_default().extend(dependency_list.split(' '))
            }
            Some(_) => {}
            None => is_used = headings.iter().any(|heading| heading == line),
        }
    }
    edges
}

/// A `[[package]]` table whose dependency references are not yet resolved.
struct PackageEntry {
    id: PackageId,
    checksum: Option<Arc<str>>,
    references: Vec<String>,
}

impl PackageEntry {
    fn from_table(table: &Table) -> Result<Self> {
        let get_field = |key| table.get(key).and_then(Item::as_str);
        let id = PackageId {
            name: get_field("name").context("a `[[package]]` entry has no `name`")?.into(),
            version: get_field("version")
                .context("a `[[package]]` entry has no `version`")?
                .parse()?,
            source: get_field("source").map(Arc::from),
        };
        let listed_dependencies =
            table.get("dependencies").and_then(Item::as_array).into_iter().flatten();
        let references =
            listed_dependencies.filter_map(|item| item.as_str().map(str::to_owned)).collect();
        Ok(Self { id, checksum: get_field("checksum").map(Arc::from), references })
    }
}

fn group_by_name<'a>(
    ids: impl Iterator<Item = &'a PackageId>,
) -> HashMap<&'a str, Vec<&'a PackageId>> {
    let mut ids_by_name = HashMap::<_, Vec<_>>::new();
    for id in ids {
        ids_by_name.entry(&*id.name).or_default().push(id);
    }
    ids_by_name
}

/// Returns the shortest reference that distinguishes `id` from other packages with the same name.
fn format_reference<'a>(id: &'a PackageId, same_name_ids: &[&PackageId]) -> Cow<'a, str> {
    if same_name_ids.len() == 1 {
        return Cow::Borrowed(&id.name);
    }
    let shares_version =
        same_name_ids.iter().any(|other_id| *other_id != id && other_id.version == id.version);
    match id.source.as_deref().and_then(|source| source.split('#').next()) {
        Some(source) if shares_version => format!("{} {} ({source})", id.name, id.version).into(),
        _ => format!("{} {}", id.name, id.version).into(),
    }
}

/// Matches cargo's formatting, so that cargo does not rewrite the file.
impl fmt::Display for CargoLock {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# This file is automatically @generated by Cargo.")?;
        writeln!(formatter, "# It is not intended for manual editing.\nversion = 4")?;
        let ids_by_name = group_by_name(self.packages.keys());
        for (id, package) in &self.packages {
            writeln!(
                formatter,
                "\n[[package]]\nname = \"{}\"\nversion = \"{}\"",
                id.name, id.version
            )?;
            for (key, value) in [("source", &id.source), ("checksum", &package.checksum)] {
                if let Some(value) = value {
                    writeln!(formatter, "{key} = \"{value}\"")?;
                }
            }
            let mut references: Vec<_> = (package.dependencies.iter())
                .filter_map(|id| Some(format_reference(id, ids_by_name.get(&*id.name)?)))
                .collect();
            references.sort();
            if !references.is_empty() {
                writeln!(formatter, "dependencies = [\n \"{}\",\n]", references.join("\",\n \""))?;
            }
        }
        Ok(())
    }
}
