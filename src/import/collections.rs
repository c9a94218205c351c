//! Maps and sets with a fast hasher. An importer builds several for each schema of a document.

use foldhash::fast::RandomState;
pub use foldhash::{HashMap, HashSet};

pub type IndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;
pub type IndexSet<T> = indexmap::IndexSet<T, RandomState>;
