//! Adds a server to an AI client's configuration, or removes it.
//!
//! Only the connection settings in the server's own entry are modified.

mod client;
mod config_location;
mod connection;
mod entry;
mod file;
mod gemini;
mod json;
mod merge;
mod toml;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::client::{Client, Scope};
pub use self::config_location::ConfigLocation;
pub use self::connection::Connection;
pub use self::entry::ServerEntry;
use crate::runtime::Json;

/// A parsed configuration file that preserves its formatting.
trait ConfigDocument: std::fmt::Display {
    /// Returns the value at the path `keys`. Fails if an ancestor is not a map.
    fn get(&self, keys: &[String]) -> Result<Option<Json>>;

    /// Sets or removes the value at `keys`, creating missing ancestors. `keys` must be valid for
    /// `get`.
    fn set(&mut self, keys: &[String], value: Option<&Json>);
}

#[derive(Debug, PartialEq, Eq)]
pub enum EntryChange {
    Added,
    Updated,
    Unchanged,
    /// A different program had the same name. Its entry is saved in `backup_path`.
    Replaced {
        backup_path: PathBuf,
    },
    Removed,
    /// There was no entry to remove.
    Absent,
}

/// The result of `register_entry`, and the saved entry.
pub struct Registration {
    pub change: EntryChange,
    pub entry: Json,
    /// The file that previously contained the entry, if the entry was moved.
    pub previous_file: Option<PathBuf>,
}

impl ConfigLocation {
    /// Renders a configuration with only `entry`. The existing file is not read, as it may contain
    /// secrets.
    pub fn render_snippet(&self, entry: &ServerEntry) -> Result<String> {
        let mut document = self.parse_document("")?;
        document.set(&self.keys, Some(&entry.fields));
        Ok(document.to_string())
    }

    /// Returns the location to update: VS Code's own file if it has an entry that cannot be moved
    /// to the portable file, otherwise `self`.
    pub fn resolve_update_location(self) -> Self {
        match self.find_editor_entry() {
            Some((location, entry)) if merge::convert_to_portable_entry(&entry).is_none() => {
                location
            }
            _ => self,
        }
    }

    pub fn register_entry(&self, entry: &ServerEntry) -> Result<Registration> {
        let editor_entry = self.find_editor_entry().and_then(|(location, entry)| {
            Some((location, merge::convert_to_portable_entry(&entry)?))
        });
        let registration = match &editor_entry {
            Some((location, moved_entry)) => {
                let fields =
                    merge::merge_entries(moved_entry, &entry.fields, &entry.variable_names)
                        .with_context(|| format!("{} was not modified", location.file.display()))?;
                let mut registration = self.save_entry(&fields, &entry.variable_names)?;
                if merge::is_different_program(moved_entry, &entry.fields, self.get_server_name()) {
                    registration.change = location.back_up_entry(moved_entry)?;
                }
                location.remove_entry()?;
                registration.previous_file = Some(location.file.clone());
                registration
            }
            _ => self.save_entry(&entry.fields, &entry.variable_names)?,
        };
        if let Some(file) = &entry.env_file
            && merge::find_env_file(&registration.entry) == file.path.to_str()
        {
            file.add_assignments()?;
        }
        Ok(registration)
    }

    /// Removes the entry from every candidate file, and returns the locations that contained it.
    pub fn remove_from_all_locations(&self) -> Result<Vec<Self>> {
        let mut removed_locations = Vec::new();
        if self.remove_entry()? {
            removed_locations.push(self.clone());
        }
        let fallback_location =
            self.find_default_gemini_location().filter(|_| removed_locations.is_empty());
        for location in self.find_editor_location().into_iter().chain(fallback_location) {
            if location.remove_entry()? {
                removed_locations.push(location);
            }
        }
        Ok(removed_locations)
    }

    /// Returns the entry in VS Code's own `mcp.json`, or `None` if it is absent or the file is
    /// invalid.
    fn find_editor_entry(&self) -> Option<(Self, Json)> {
        let location = self.find_editor_location()?;
        let entry = location.edit_entry(|_, _, existing_entry| Ok(existing_entry)).ok()??;
        Some((location, entry))
    }

    fn save_entry(&self, fields: &Json, variable_names: &[String]) -> Result<Registration> {
        self.edit_entry(|document, keys, existing_entry| {
            let merged_fields = existing_entry
                .as_ref()
                .map(|existing_entry| merge::merge_entries(existing_entry, fields, variable_names));
            let merged_fields = merged_fields.transpose()?.unwrap_or_else(|| fields.clone());
            update_value(document, keys, existing_entry.as_ref(), Some(&merged_fields));
            let change = match &existing_entry {
                None => EntryChange::Added,
                Some(existing_entry) if *existing_entry == merged_fields => EntryChange::Unchanged,
                Some(existing_entry)
                    if merge::is_different_program(
                        existing_entry,
                        fields,
                        self.get_server_name(),
                    ) =>
                {
                    self.back_up_entry(existing_entry)?
                }
                Some(_) => EntryChange::Updated,
            };
            Ok(Registration { change, entry: merged_fields, previous_file: None })
        })
    }

    fn back_up_entry(&self, entry: &Json) -> Result<EntryChange> {
        let backup_path =
            file::write_backup(&self.file, self.get_server_name(), &format!("{entry:#}\n"))?;
        Ok(EntryChange::Replaced { backup_path })
    }

    /// Removes the server's entry, and returns whether it existed.
    fn remove_entry(&self) -> Result<bool> {
        self.edit_entry(|document, keys, existing_entry| {
            update_value(document, keys, existing_entry.as_ref(), None);
            Ok(existing_entry.is_some())
        })
    }

    fn edit_entry<T>(
        &self,
        change: impl Fn(&mut dyn ConfigDocument, &[String], Option<Json>) -> Result<T>,
    ) -> Result<T> {
        let edit_result = file::edit_file(&self.file, self.scope, |text| {
            let mut document = self.parse_document(text)?;
            let original_text = document.to_string();
            let keys = self.resolve_keys(&*document);
            let existing_entry = document.get(&keys)?;
            let result = change(&mut *document, &keys, existing_entry)?;
            Ok((
                Some(document.to_string()).filter(|updated_text| *updated_text != original_text),
                result,
            ))
        });
        edit_result.with_context(|| format!("{} was not modified", self.file.display()))
    }

    fn parse_document(&self, text: &str) -> Result<Box<dyn ConfigDocument>> {
        Ok(match self.client {
            Client::Codex => Box::new(toml::TomlDocument::parse(text)?),
            _ => Box::new(json::JsoncDocument::parse(text)?),
        })
    }

    /// Returns the entry's key path. OpenCode 2 stores servers under `mcp.servers`, and also reads
    /// them directly under `mcp`.
    fn resolve_keys(&self, document: &dyn ConfigDocument) -> Vec<String> {
        let get_value = |keys: &[String]| document.get(keys).ok().flatten();
        let mut keys = self.keys.clone();
        if self.client == Client::Opencode && get_value(&keys).is_none() {
            let servers = get_value(&["mcp".to_owned(), "servers".to_owned()]);
            if servers.is_some_and(|servers| servers.is_object() && !servers["type"].is_string()) {
                keys.insert(1, "servers".to_owned());
            }
        }
        keys
    }
}

/// Sets only the values that differ, which preserves the comments on unchanged values.
fn update_value(
    document: &mut dyn ConfigDocument,
    keys: &[String],
    old_value: Option<&Json>,
    new_value: Option<&Json>,
) {
    match (old_value, new_value) {
        _ if old_value == new_value => {}
        (Some(Json::Object(old_value)), Some(Json::Object(new_value))) => {
            for key in
                new_value.keys().chain(old_value.keys().filter(|key| !new_value.contains_key(*key)))
            {
                let keys = [keys, std::slice::from_ref(key)].concat();
                update_value(document, &keys, old_value.get(key), new_value.get(key));
            }
        }
        _ => document.set(keys, new_value),
    }
}
