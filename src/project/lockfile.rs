//! `mcpgen.lock` records the output of the last generation, so that user edits can be detected.

use std::collections::BTreeMap;
use std::{fmt, io::ErrorKind, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use semver::Version;
use toml_edit::{Document, Item, Key, Value};

use crate::runtime::read_text;

pub const FILE_NAME: &str = "mcpgen.lock";
const FORMAT_VERSION: i64 = 1;

/// Each key of `Cargo.toml` that mcpgen set, with its value as TOML.
pub type CargoKeys = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lockfile {
    /// The version of mcpgen that wrote the file. `None` if the project was never generated.
    pub generator_version: Option<Version>,
    /// The hash of the rendered `Cargo.lock`, before any merge or update by cargo.
    pub seed_hash: String,
    /// Each file's accepted hashes. During a run, both the old and the new hash are listed.
    pub files: BTreeMap<String, Vec<String>>,
    pub cargo_keys: CargoKeys,
    pub tools: BTreeMap<String, String>,
}

impl Lockfile {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(FILE_NAME);
        let build_invalid_lockfile_error = |error: anyhow::Error| {
            anyhow!(
                "{} is invalid: {}\nRestore the lockfile from version control, or delete it and run `mcpgen generate --force`.",
                path.display(),
                format!("{error:#}").trim_end()
            )
        };
        if path.exists() && !path.is_file() {
            return Err(build_invalid_lockfile_error(anyhow!("the path is not a file")));
        }
        let text = match read_text(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Ok(text) if text.is_empty() => return Ok(Self::default()),
            text => text.map_err(|error| build_invalid_lockfile_error(error.into()))?,
        };
        let document =
            Document::parse(text).map_err(|error| build_invalid_lockfile_error(error.into()))?;
        match document.get("format").and_then(Item::as_integer) {
            Some(FORMAT_VERSION) => {
                Self::from_document(&document).map_err(build_invalid_lockfile_error)
            }
            Some(format_version) if format_version > FORMAT_VERSION => bail!(
                "{} has lockfile format {format_version}, but this version of mcpgen supports format {FORMAT_VERSION}\nUpdate mcpgen.",
                path.display()
            ),
            _ => Err(build_invalid_lockfile_error(anyhow!("missing or invalid key `format`"))),
        }
    }

    fn from_document(document: &Document<String>) -> Result<Self> {
        let read_string = |key| {
            document
                .get(key)
                .and_then(Item::as_str)
                .with_context(|| format!("missing string key `{key}`"))
        };
        let read_table = |name| -> Result<BTreeMap<_, _>> {
            let entries = document.get(name).and_then(Item::as_table).into_iter().flatten();
            let read_entry = |(key, value): (&str, &Item)| {
                let value = value.as_str().with_context(|| format!("`{key}` is not a string"))?;
                Ok((key.to_owned(), value.to_owned()))
            };
            entries.map(read_entry).collect()
        };
        let mut files = BTreeMap::new();
        for (path, hashes) in read_table("files")? {
            let is_valid_segment = |segment: &str| {
                !segment.trim_matches(['.', ' ']).is_empty() && !segment.contains(['\\', ':', '\0'])
            };
            ensure!(
                path.split('/').all(is_valid_segment),
                "{path:?} is not a path inside the project"
            );
            files.insert(path, hashes.split(' ').map(str::to_owned).collect());
        }
        let version_text = read_string("generator")?;
        Ok(Self {
            generator_version: Some(version_text.parse().with_context(|| {
                format!("`generator` value `{version_text}` is not a semantic version")
            })?),
            seed_hash: read_string("seed")?.to_owned(),
            files,
            cargo_keys: read_table("manifest")?,
            tools: read_table("tools")?,
        })
    }

    pub fn has_hash(&self, path: &str, hash: &str) -> bool {
        self.files
            .get(path)
            .is_some_and(|hashes| hashes.iter().any(|stored_hash| stored_hash == hash))
    }

    /// Returns the lockfile to write during the update to `next_lockfile`. It remains valid if the
    /// update is interrupted.
    pub fn merge_for_transition(&self, next_lockfile: &Self) -> Self {
        let mut transitional_lockfile = Self {
            generator_version: next_lockfile.generator_version.clone(),
            tools: next_lockfile.tools.clone(),
            ..self.clone()
        };
        for (path, hash) in
            next_lockfile.files.iter().filter(|(path, hash)| !self.has_hash(path, &hash[0]))
        {
            transitional_lockfile.files.entry(path.clone()).or_default().extend_from_slice(hash);
        }
        // Only dependency keys are recorded in advance. Any other key that is recorded but not yet
        // written would be treated as deleted by the user.
        for (key, value) in
            next_lockfile.cargo_keys.iter().filter(|(key, _)| key.starts_with("dependencies."))
        {
            transitional_lockfile.cargo_keys.entry(key.clone()).or_insert_with(|| value.clone());
        }
        transitional_lockfile
    }
}

impl fmt::Display for Lockfile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "# Written by `mcpgen generate`. Commit it, and do not edit it.\nformat = {FORMAT_VERSION}"
        )?;
        self.generator_version
            .iter()
            .try_for_each(|version| writeln!(formatter, "generator = \"{version}\""))?;
        writeln!(formatter, "seed = {}", Value::from(&self.seed_hash))?;
        let files =
            self.files.iter().map(|(path, hashes)| (path.clone(), hashes.join(" "))).collect();
        for (name, table) in
            [("files", &files), ("manifest", &self.cargo_keys), ("tools", &self.tools)]
        {
            if !table.is_empty() {
                writeln!(formatter, "\n[{name}]")?;
            }
            for (key, value) in table {
                writeln!(formatter, "{} = {}", Key::new(key), Value::from(value))?;
            }
        }
        Ok(())
    }
}
