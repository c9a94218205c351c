//! The fixture files that a mock or an expectation references with `file`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;

use crate::files;
use crate::runtime::invoke::MockBody;

const FIXTURE_DIRECTORY: &str = "fixtures";
const HASH_LENGTH: usize = 8;
/// Media type prefixes whose bodies are treated as binary even if they are valid UTF-8.
const BINARY_TYPE_PREFIXES: [&str; 5] = ["image/", "audio/", "video/", "font/", "application/pdf"];

pub struct Fixtures {
    pub project_root: PathBuf,
    /// The contents of new files, keyed by relative path, until [`Self::write_staged_files`] writes
    /// them.
    staged_files: BTreeMap<String, Vec<u8>>,
}

impl Fixtures {
    pub fn new(project_root: PathBuf) -> Self {
        Self { project_root, staged_files: BTreeMap::new() }
    }

    pub fn read_body(&self, name: &str, content_type: Option<&str>) -> Result<MockBody> {
        let read_fixture = || {
            fs::read(self.project_root.join(name)).with_context(|| format!("cannot read {name}"))
        };
        let bytes = self.staged_files.get(name).cloned().map_or_else(read_fixture, Ok)?;
        let is_binary_type = content_type.is_some_and(|value| {
            BINARY_TYPE_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
                && !value.contains("xml")
        });
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        if name.ends_with(".json") && !has_errors {
            serde_json::from_str::<IgnoredAny>(&text)
                .with_context(|| format!("{name} is not valid JSON"))?;
            return Ok(MockBody::Json(text.into_owned()));
        }
        let is_binary = is_binary_type || has_errors || text.contains('\0');
        Ok(if is_binary { MockBody::Bytes(bytes) } else { MockBody::Text(text.into_owned()) })
    }

    /// Stages `contents` and returns its relative path, which contains a hash to avoid collisions.
    pub fn stage_file(&mut self, stem: &str, extension: &str, contents: Vec<u8>) -> String {
        let hash = &files::hash_contents(&contents)[..HASH_LENGTH];
        let name = format!("{FIXTURE_DIRECTORY}/{stem}-{hash}.{extension}");
        self.staged_files.insert(name.clone(), contents);
        name
    }

    pub fn write_staged_files(&self) -> Result<()> {
        self.staged_files.iter().try_for_each(|(name, contents)| {
            files::write_atomically(&self.project_root.join(name), contents)
        })
    }
}
