//! Derives valid, unique Rust identifiers from arbitrary names.

use std::collections::{HashMap, HashSet};

use heck::{ToSnakeCase, ToUpperCamelCase};

/// The maximum identifier length, chosen so that no signature or field wraps.
const MAX_IDENTIFIER_LENGTH: usize = 64;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self Self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// File names that Windows reserves for devices.
const WINDOWS_DEVICE_NAMES: &str = "aux con nul prn com1 com2 com3 com4 com5 com6 com7 com8 com9 \
    lpt1 lpt2 lpt3 lpt4 lpt5 lpt6 lpt7 lpt8 lpt9";

/// The identifiers of one Rust scope.
#[derive(Default)]
pub struct IdentifierScope {
    allocated_names: HashSet<String>,
    /// The last numeric suffix used for each duplicated name.
    suffix_counters: HashMap<String, usize>,
}

impl IdentifierScope {
    pub fn with_reserved<'a>(reserved_names: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            allocated_names: reserved_names.into_iter().map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    /// Allocates a function or field name, prepending `prefix` if `text` is empty or starts with a
    /// digit.
    pub fn allocate_snake_case(&mut self, text: &str, prefix: &str) -> String {
        self.allocate_name(replace_non_ascii(text).to_snake_case(), prefix, "_", KEYWORDS)
    }

    /// Allocates a module name that is also a valid file name.
    pub fn allocate_module_name(&mut self, text: &str, prefix: &str) -> String {
        self.allocate_name(
            replace_non_ascii(text).to_snake_case(),
            prefix,
            "_",
            &[KEYWORDS, WINDOWS_DEVICE_NAMES].join(" "),
        )
    }

    /// Allocates a type or variant name.
    pub fn allocate_camel_case(&mut self, text: &str, prefix: &str) -> String {
        self.allocate_name(replace_non_ascii(text).to_upper_camel_case(), prefix, "", KEYWORDS)
    }

    fn allocate_name(
        &mut self,
        mut name: String,
        prefix: &str,
        separator: &str,
        reserved_words: &str,
    ) -> String {
        if name.is_empty() {
            name = prefix.to_owned();
        } else if name.starts_with(|character: char| character.is_ascii_digit()) {
            name = [prefix, &name].join(separator);
        } else if name.len() <= "continue".len()
            && reserved_words.split(' ').any(|word| word == name)
        {
            name.push_str(if separator.is_empty() { prefix } else { separator });
        }
        name.truncate(MAX_IDENTIFIER_LENGTH);
        let mut unique_name = name.clone();
        while !self.allocated_names.insert(unique_name.clone()) {
            let suffix_counter = self.suffix_counters.entry(name.clone()).or_insert(1);
            *suffix_counter += 1;
            unique_name = format!("{}{separator}{suffix_counter}", name.trim_end_matches('_'));
        }
        unique_name
    }
}

fn replace_non_ascii(text: &str) -> String {
    text.replace(|character: char| !character.is_ascii(), " ")
}
