//! Generates unique names that every client accepts.

use std::borrow::Cow;

use heck::{ToShoutySnakeCase, ToSnakeCase};

use crate::import::collections::{HashMap, HashSet};

/// The maximum argument name length that Anthropic's API accepts.
pub const MAX_ARGUMENT_NAME_LENGTH: usize = 64;
/// The maximum combined length of a server name and a tool name. Cursor hides a tool that exceeds
/// this limit.
pub const MAX_QUALIFIED_NAME_LENGTH: usize = 59;

/// Allocates unique names of at most `max_length` bytes.
pub struct NameAllocator {
    max_length: usize,
    allocated_names: HashSet<String>,
    last_suffixes: HashMap<String, usize>,
}

impl NameAllocator {
    pub fn new(max_length: usize) -> Self {
        Self { max_length, allocated_names: HashSet::default(), last_suffixes: HashMap::default() }
    }

    /// Reserves `name` unchanged. Returns false if it is already allocated.
    pub fn reserve_name(&mut self, name: &str) -> bool {
        !self.allocated_names.contains(name) && self.allocated_names.insert(name.to_owned())
    }

    /// Allocates `name`, with the suffix `_2`, `_3`, … if `name` is already allocated.
    pub fn allocate_name(&mut self, name: &str) -> String {
        let mut candidate = name[..name.floor_char_boundary(self.max_length)].to_owned();
        while !self.reserve_name(&candidate) {
            let suffix_counter = self.last_suffixes.entry(name.to_owned()).or_insert(1);
            *suffix_counter += 1;
            let suffix = format!("_{suffix_counter}");
            let stem = &name[..name.floor_char_boundary(self.max_length - suffix.len())];
            candidate = format!("{}{suffix}", stem.trim_end_matches('_'));
        }
        candidate
    }

    /// Allocates a name for each `(name, is_exact)` request. Exact requests have priority.
    pub fn allocate_names(&mut self, requests: Vec<(String, bool)>) -> Vec<String> {
        let reserve_exact_name = |(name, is_exact): &(String, bool)| {
            *is_exact && name.len() <= self.max_length && self.reserve_name(name)
        };
        let reserved_flags: Vec<bool> = requests.iter().map(reserve_exact_name).collect();
        let named_requests = requests.into_iter().zip(reserved_flags);
        named_requests
            .map(
                |((name, _), is_reserved)| {
                    if is_reserved { name } else { self.allocate_name(&name) }
                },
            )
            .collect()
    }
}

/// Replaces each sequence of characters outside `[a-zA-Z0-9_.-]` with `_`, and strips such
/// sequences at both ends.
pub fn sanitize_argument_name(name: &str) -> Cow<'_, str> {
    let is_invalid = |character: char| {
        !character.is_ascii_alphanumeric() && !matches!(character, '_' | '.' | '-')
    };
    let sanitized_name: Cow<'_, str> = if name.contains(is_invalid) {
        name.split(is_invalid)
            .filter(|segment| !segment.is_empty())
            .collect::<Vec<_>>()
            .join("_")
            .into()
    } else {
        name.into()
    };
    if sanitized_name.is_empty() { "argument".into() } else { sanitized_name }
}

pub fn to_snake_case(text: &str) -> String {
    text.replace(|character: char| !character.is_ascii_alphanumeric(), " ").to_snake_case()
}

/// Returns `CASE_FOO_AUTH` for the server `case` and the suffix `fooAuth`.
pub fn format_variable_name(server: &str, suffix: &str) -> String {
    let name =
        format!("{}_{}", to_snake_case(server), to_snake_case(&suffix.replace("OAuth", "Oauth")))
            .to_shouty_snake_case();
    if name.starts_with(|first_char: char| first_char.is_ascii_digit()) {
        format!("API_{name}")
    } else {
        name
    }
}

/// Returns whether a variable, header or parameter called `name` usually contains a credential.
pub fn is_credential_name(name: &str) -> bool {
    let name = name.to_snake_case();
    let credential_suffixes = [
        "token",
        "secret",
        "password",
        "passwd",
        "apikey",
        "api_key",
        "access_key",
        "secret_key",
        "private_key",
        "authorization",
    ];
    let has_suffix = |word: &&str| {
        name.strip_suffix(*word)
            .is_some_and(|name_prefix| name_prefix.is_empty() || name_prefix.ends_with('_'))
    };
    credential_suffixes.iter().any(has_suffix)
        && !["page", "next", "sync", "continuation"].iter().any(|word| name.contains(word))
}
