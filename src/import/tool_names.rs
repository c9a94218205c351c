//! Assigns a tool name to each imported operation.
//!
//! An operation keeps its locked name while its locator or its id is unchanged. The name of a
//! removed operation stays in the lockfile, so that it is never reassigned.

use std::collections::BTreeMap;

use super::names::{MAX_QUALIFIED_NAME_LENGTH, NameAllocator};
use crate::import::collections::HashMap;

/// The lower bound on a tool name's length limit, regardless of the server name.
const MIN_NAME_LENGTH_LIMIT: usize = 24;
const STOP_WORDS: [&str; 14] =
    ["a", "an", "the", "of", "for", "to", "in", "on", "by", "and", "from", "with", "using", "api"];

/// Maps `SOURCE LOCATOR (ID)` to a tool name. It is stored in `mcpgen.lock`.
pub type ToolNames = BTreeMap<String, String>;

/// An operation, from any importer, that needs a tool name.
pub trait ToolCandidate {
    /// Returns `LOCATOR` or `LOCATOR (ID)`, such as `GET /pets (listPets)`.
    fn format_lock_key(&self) -> String;

    /// Returns the name, before it is shortened or made unique.
    fn derive_tool_name(&self) -> String;

    /// Returns a shorter name, which is preferred if it is unique among the candidates.
    fn derive_short_name(&self) -> Option<String> {
        None
    }
}

/// Returns a name for each candidate, avoiding `reserved_names`, and the source's new lockfile
/// entries.
pub fn assign_tool_names<'a>(
    server: &str,
    source: &str,
    candidates: &[&impl ToolCandidate],
    locked_names: &ToolNames,
    reserved_names: impl Iterator<Item = &'a str>,
) -> (Vec<String>, ToolNames) {
    let prefix = format!("{source} ");
    let keys: Vec<_> =
        candidates.iter().map(|candidate| prefix.clone() + &candidate.format_lock_key()).collect();
    let source_entries = locked_names.iter().filter(|(key, _)| key.starts_with(&prefix));
    let (mut retained_names, obsolete_entries) =
        match_locked_names(&keys, source_entries.map(|(key, name)| (&**key, &**name)).collect());

    let max_length =
        MAX_QUALIFIED_NAME_LENGTH.saturating_sub(server.len()).max(MIN_NAME_LENGTH_LIMIT);
    let mut names = NameAllocator::new(max_length);
    let mut unavailable_names: Vec<&str> = reserved_names.collect();
    unavailable_names.extend(obsolete_entries.values());
    unavailable_names.iter().for_each(|name| _ = names.reserve_name(name));
    // Locked names are revalidated, because the lockfile may have been edited or the server
    // renamed.
    for (name, candidate) in retained_names.iter_mut().zip(candidates) {
        let is_valid = |name: &str| {
            name.len() <= max_length
                && (is_snake_case(name) || name == candidate.derive_tool_name())
        };
        *name = name.filter(|name| is_valid(name) && names.reserve_name(name));
    }
    unavailable_names.extend(retained_names.iter().flatten());

    let unnamed_candidates =
        candidates.iter().zip(&retained_names).filter(|(_, name)| name.is_none());
    let unnamed_candidates: Vec<_> = unnamed_candidates.map(|(candidate, _)| *candidate).collect();
    let name_requests =
        derive_names(&unnamed_candidates, &unavailable_names).into_iter().map(|name| match name {
            name if name.len() <= max_length => (name, true),
            name => (shorten_name(&name, max_length), false),
        });
    let mut new_names = names.allocate_names(name_requests.collect()).into_iter();
    let assigned_names: Vec<_> = retained_names
        .iter()
        .filter_map(|name| name.map(str::to_owned).or_else(|| new_names.next()))
        .collect();
    let obsolete_entries =
        obsolete_entries.into_iter().map(|(key, name)| (key.to_owned(), name.to_owned()));
    let lock_entries =
        obsolete_entries.chain(keys.into_iter().zip(assigned_names.iter().cloned())).collect();
    (assigned_names, lock_entries)
}

/// Returns each candidate's short name if that is unique and available, or else its full name.
fn derive_names(candidates: &[&impl ToolCandidate], unavailable_names: &[&str]) -> Vec<String> {
    let preferred_names = Vec::from_iter(candidates.iter().map(|candidate| {
        candidate.derive_short_name().unwrap_or_else(|| candidate.derive_tool_name())
    }));
    let mut name_counts = HashMap::<&str, usize>::default();
    for name in preferred_names.iter().map(String::as_str).chain(unavailable_names.iter().copied())
    {
        *name_counts.entry(name).or_default() += 1;
    }
    let select_name = |(candidate, name): (_, &String)| match name_counts[name.as_str()] {
        1 => name.clone(),
        _ => ToolCandidate::derive_tool_name(candidate),
    };
    candidates.iter().copied().zip(&preferred_names).map(select_name).collect()
}

/// Returns the locked name of each key, if any, and the lockfile entries that matched no key.
fn match_locked_names<'r>(
    keys: &[String],
    mut locked_names: HashMap<&'r str, &'r str>,
) -> (Vec<Option<&'r str>>, BTreeMap<&'r str, &'r str>) {
    let mut names: Vec<_> = keys.iter().map(|key| locked_names.remove(key.as_str())).collect();
    let mut unmatched_names: BTreeMap<_, _> = locked_names.into_iter().collect();
    for get_identifier in [get_locator, get_operation_id] {
        let mut keys_by_identifier: HashMap<_, _> =
            unmatched_names.keys().filter_map(|&key| Some((get_identifier(key)?, key))).collect();
        for (key, name) in keys.iter().zip(&mut names) {
            if name.is_none() && !keys_by_identifier.is_empty() {
                *name = get_identifier(key).and_then(|identifier| {
                    unmatched_names.remove(keys_by_identifier.remove(&identifier)?)
                });
            }
        }
    }
    (names, unmatched_names)
}

/// Returns the locator of `key` without its placeholder names.
fn get_locator(key: &str) -> Option<String> {
    let segments = key.split(" (").next()?.split('{');
    Some(segments.filter_map(|segment| segment.rsplit('}').next()).collect::<Vec<_>>().join("{}"))
}

fn get_operation_id(key: &str) -> Option<String> {
    Some(key.split_once(" (")?.1.to_owned())
}

fn is_snake_case(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.split('_').all(|word| !word.is_empty() && word.bytes().all(is_allowed))
}

/// Removes stop words and duplicates, then abbreviates the longest words, then removes middle
/// words.
fn shorten_name(name: &str, max_length: usize) -> String {
    const MAX_WORDS: usize = 32;
    let mut words: Vec<&str> = name.split('_').collect();
    // No name can contain more words, and each iteration below is quadratic in the word count.
    if words.len() > 2 * MAX_WORDS {
        words.drain(MAX_WORDS..words.len() - MAX_WORDS);
    }
    while words.iter().map(|word| word.len() + 1).sum::<usize>() > max_length + 1 && words.len() > 1
    {
        let stop_word_index = (1..words.len()).find(|&index| STOP_WORDS.contains(&words[index]));
        let find_duplicate_word =
            || (1..words.len()).find(|&index| words[index + 1..].contains(&words[index]));
        // The first and last words are the most informative, and a word with digits is a version.
        let can_abbreviate = |&index: &usize| {
            words[index].len() > 6 && words[index].bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        let abbreviation_index = (1..words.len() - 1)
            .rev()
            .filter(can_abbreviate)
            .max_by_key(|&index| words[index].len());
        match (stop_word_index.or_else(find_duplicate_word), abbreviation_index) {
            (Some(index), _) => drop(words.remove(index)),
            (None, Some(index)) => words[index] = &words[index][..5],
            (None, None) => drop(words.remove(words.len() / 2)),
        }
    }
    words.join("_")
}
