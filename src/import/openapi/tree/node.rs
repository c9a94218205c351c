//! A node of a parsed file. Reading a node consumes the document's expansion budget.

use std::hash::{Hash, Hasher};

use super::{DocumentTree, NodeKind, yaml};
use crate::diagnostic::Diagnostic;
use crate::runtime::Json;

/// A reference to a node. An accessor that does not match the node's kind returns `None` or an
/// empty iterator.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    pub tree: &'d DocumentTree,
    pub(super) index: usize,
}

impl<'d> Node<'d> {
    pub fn kind(self) -> NodeKind {
        self.tree.arena.get_kind(self.index)
    }

    /// Returns the source text of any non-null scalar, since YAML parses many intended strings as
    /// numbers.
    pub fn as_str(self) -> Option<&'d str> {
        if !matches!(self.kind(), NodeKind::Bool | NodeKind::Number | NodeKind::String) {
            return None;
        }
        let text = self.tree.arena.get_text(self.index, &self.tree.text);
        self.tree.budget.consume_budget(text.len() / 16);
        Some(text)
    }

    /// Parses a boolean, which may be quoted or be YAML 1.1's `yes`, `no`, `on` or `off`.
    pub fn as_bool(self) -> Option<bool> {
        let text = self.as_str()?;
        let matches_any =
            |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        matches_any(["true", "yes", "on"])
            .then_some(true)
            .or(matches_any(["false", "no", "off"]).then_some(false))
    }

    /// Parses a number, which may be quoted.
    pub fn as_number(self) -> Option<serde_json::Number> {
        yaml::parse_number(self.as_str()?)
    }

    pub fn iter_items(self) -> impl Iterator<Item = Self> {
        let items = self.tree.arena.iter_children(self.index, NodeKind::List);
        items.map_while(move |index| {
            self.tree.budget.consume_budget(1).then_some(Self { index, ..self })
        })
    }

    /// Iterates over the scalar items of a list, or over a single scalar.
    pub fn iter_strings(self) -> impl Iterator<Item = &'d str> {
        self.as_str().into_iter().chain(self.iter_items().filter_map(Self::as_str))
    }

    /// Iterates over a map's entries in file order, including duplicate keys.
    pub fn iter_entries(self) -> impl Iterator<Item = (&'d str, Self)> {
        let DocumentTree { arena, text, budget, .. } = self.tree;
        arena
            .iter_pairs(self.index)
            .map(move |(key, index)| (arena.get_text(key, text), Self { index, ..self }))
            .take_while(|(key, _)| budget.consume_budget(1 + key.len() / 16))
    }

    /// Returns the value of the last entry named `key`, as most parsers do. Null counts as absent.
    pub fn get(self, key: &str) -> Option<Self> {
        let DocumentTree { arena, text, budget, .. } = self.tree;
        let pairs =
            arena.iter_pairs(self.index).take_while(|_| budget.consume_budget(1 + key.len() / 16));
        let (_, index) = pairs.filter(|&(name, _)| arena.is_text(name, text, key)).last()?;
        Some(Self { index, ..self }).filter(|value| value.kind() != NodeKind::Null)
    }

    /// Returns the trimmed string value of `key`, unless it is empty.
    pub fn get_str(self, key: &str) -> Option<&'d str> {
        self.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn is_set(self, key: &str) -> bool {
        self.get(key).and_then(Self::as_bool) == Some(true)
    }

    pub fn get_items(self, key: &str) -> impl Iterator<Item = Self> + use<'d> {
        self.get(key).into_iter().flat_map(Self::iter_items)
    }

    pub fn get_entries(self, key: &str) -> impl Iterator<Item = (&'d str, Self)> + use<'d> {
        self.get(key).into_iter().flat_map(Self::iter_entries)
    }

    /// Returns whether `node` is a descendant of this list or map in the file.
    pub fn contains(self, node: Self) -> bool {
        std::ptr::eq(self.tree, node.tree)
            && self.tree.arena.get_descendant_range(self.index).contains(&node.index)
    }

    /// Estimates the size in bytes of a copy of the value.
    pub fn estimate_size(self) -> usize {
        let child_sizes = self
            .iter_items()
            .map(Self::estimate_size)
            .chain(self.iter_entries().map(|(key, value)| key.len() + value.estimate_size()));
        16 + self.as_str().map_or(0, str::len) + child_sizes.sum::<usize>()
    }

    pub fn to_json(self) -> Json {
        match self.kind() {
            NodeKind::Bool => self.as_bool().into(),
            NodeKind::Number => self.as_number().into(),
            NodeKind::String => self.as_str().into(),
            NodeKind::List => self.iter_items().map(Self::to_json).collect(),
            NodeKind::Map => {
                self.iter_entries().map(|(key, value)| (key, value.to_json())).collect()
            }
            NodeKind::Null | NodeKind::Alias | NodeKind::Merge => Json::Null,
        }
    }

    /// Sets the location of `diagnostic` to this node.
    pub fn attach_location(self, mut diagnostic: Diagnostic) -> Diagnostic {
        let offset = self.tree.arena.get_offset(self.index);
        diagnostic.location =
            self.tree.has_source_locations.then(|| self.tree.get_location(offset));
        diagnostic
    }
}

/// Nodes are equal if they have the same index in the same tree.
impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.tree, other.tree)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.tree) as usize).wrapping_add(self.index << 20).hash(state);
    }
}
