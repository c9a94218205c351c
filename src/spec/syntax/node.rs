//! A YAML value with its source span.

use serde_json::Number;

use super::units;
use crate::runtime::Json;

/// Byte offsets in the spec's text.
pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
    /// The span of the node's key, or `span` if there is no key. Errors about a whole mapping use
    /// this span.
    pub key_span: Span,
}

/// Scalars keep their source text, because `version: 1.10` must not become `1.1`.
#[derive(Clone, Debug)]
pub enum NodeKind {
    Null,
    Boolean(bool, String),
    Number(Number, String),
    String(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    /// Replaces a value whose error is already reported.
    Error,
}

impl Node {
    pub fn new(kind: NodeKind, span: Span) -> Self {
        Self { kind, key_span: span.clone(), span }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Returns a mapping's entries in order. Empty for other node kinds.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries =
            if let NodeKind::Map(entries) = &self.kind { entries.as_slice() } else { &[] };
        entries.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn entries_mut(&mut self) -> &mut [(String, Self)] {
        if let NodeKind::Map(entries) = &mut self.kind { entries } else { &mut [] }
    }

    /// Returns the entries of the mapping under `key`.
    pub fn get_entries(&self, key: &str) -> impl Iterator<Item = (&str, &Self)> {
        self.get(key).into_iter().flat_map(Self::entries)
    }

    /// Returns a list's items. A scalar or mapping is treated as a list of one item.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            NodeKind::List(items) => items,
            NodeKind::Null | NodeKind::Error => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Returns the items of the list under `key`.
    pub fn get_items(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    /// Returns a string's value, or the source text of a number or boolean.
    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::String(text) | NodeKind::Number(_, text) | NodeKind::Boolean(_, text) => {
                Some(text)
            }
            _ => None,
        }
    }

    /// Returns an owned copy of the string under `key`.
    pub fn get_string(&self, key: &str) -> Option<crate::runtime::CowStr> {
        Some(self.get(key)?.as_str()?.to_owned().into())
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let NodeKind::Boolean(boolean, _) = self.kind { Some(boolean) } else { None }
    }

    pub fn get_bool(&self, key: &str) -> Option<bool> {
        self.get(key)?.as_bool()
    }

    pub fn as_u32(&self) -> Option<u32> {
        if let NodeKind::Number(number, _) = &self.kind {
            number.as_str().parse().ok()
        } else {
            None
        }
    }

    /// Parses a [`ValueType::Duration`](super::ValueType::Duration).
    pub fn as_millis(&self) -> Option<u32> {
        units::parse_millis(self.as_str()?)
    }

    /// Parses a [`ValueType::Size`](super::ValueType::Size).
    pub fn as_byte_count(&self) -> Option<u32> {
        units::parse_bytes(self.as_str()?)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, NodeKind::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, NodeKind::List(_))
    }

    pub fn is_empty_list(&self) -> bool {
        matches!(&self.kind, NodeKind::List(items) if items.is_empty())
    }

    /// Returns whether this node replaces a value whose error is already reported.
    pub fn is_error(&self) -> bool {
        matches!(self.kind, NodeKind::Error)
    }

    /// Returns whether this node or a descendant is an error node. Used to suppress cascading
    /// errors.
    pub fn contains_error(&self) -> bool {
        self.is_error() || self.children().any(Self::contains_error)
    }

    /// Returns a list's items or a mapping's values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if self.is_list() { self.items() } else { &[] };
        items.iter().chain(self.entries().map(|(_, value)| value))
    }

    pub fn to_json(&self) -> Json {
        match &self.kind {
            NodeKind::Null | NodeKind::Error => Json::Null,
            NodeKind::Boolean(boolean, _) => (*boolean).into(),
            NodeKind::Number(number, _) => number.clone().into(),
            NodeKind::String(text) => text.as_str().into(),
            NodeKind::List(items) => items.iter().map(Self::to_json).collect(),
            NodeKind::Map(_) => {
                self.entries().map(|(name, value)| (name, value.to_json())).collect()
            }
        }
    }
}
