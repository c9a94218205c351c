//! Stores a file's nodes in preorder: each list or map is followed by its descendants.

use std::ops::Range;

use crate::import::openapi::limits::MAX_VALUES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Null,
    Bool,
    Number,
    String,
    List,
    Map,
    /// A YAML alias. A `Node` never has this kind, because it points at the alias's target.
    Alias,
    /// YAML's `<<` key, whose entries have been copied to the end of its map.
    Merge,
}

/// A node's data. The struct is packed, because a large document has millions of nodes.
#[derive(Clone, Copy)]
#[repr(Rust, packed(2))]
struct NodeData {
    kind: NodeKind,
    /// Whether the node is a scalar whose text is in the file rather than in `copied_text`.
    is_in_source_text: bool,
    /// The offset of a scalar's text, or the index of an alias's target.
    start: u32,
    /// The length of a scalar's text, or the descendant count of a list or map.
    length: u32,
}

/// A file's nodes, addressed by index. Each method's `file` parameter must be the text from which
/// they were parsed.
#[derive(Default)]
pub struct NodeArena {
    nodes: Vec<NodeData>,
    /// The text of scalars that differs from their source, for example because of escapes.
    copied_text: String,
}

impl NodeArena {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn check_node_count(&self) -> Result<(), String> {
        if self.len() > MAX_VALUES {
            return Err(format!("the file exceeds the limit of {MAX_VALUES} values"));
        }
        Ok(())
    }

    /// Appends a scalar. `text` is copied only if it is not a slice of `file`.
    #[inline]
    pub fn push_scalar(&mut self, kind: NodeKind, text: &str, file: &str) {
        let range = file.substr_range(text);
        let is_in_source_text = range.is_some();
        let start = range.map_or(self.copied_text.len(), |range| range.start) as u32;
        if !is_in_source_text {
            self.copied_text.push_str(text);
        }
        self.nodes.push(NodeData { kind, is_in_source_text, start, length: text.len() as u32 });
    }

    pub fn push_alias(&mut self, target: usize) {
        self.nodes.push(NodeData {
            kind: NodeKind::Alias,
            is_in_source_text: false,
            start: target as u32,
            length: 0,
        });
    }

    /// Starts a list or map, which contains every node pushed until [`Self::end_collection`].
    pub fn begin_collection(&mut self, kind: NodeKind) -> usize {
        self.nodes.push(NodeData { kind, is_in_source_text: false, start: 0, length: 0 });
        self.len() - 1
    }

    pub fn end_collection(&mut self, collection_index: usize) {
        self.nodes[collection_index].length = (self.len() - collection_index - 1) as u32;
    }

    /// Removes the most recently started list or map and its descendants.
    pub fn discard_collection(&mut self, collection_index: usize) {
        self.nodes.truncate(collection_index);
    }

    #[inline]
    pub fn get_kind(&self, index: usize) -> NodeKind {
        self.nodes[index].kind
    }

    #[inline]
    pub fn get_text<'a>(&'a self, index: usize, file: &'a str) -> &'a str {
        let NodeData { is_in_source_text, start, length, .. } = self.nodes[index];
        &(if is_in_source_text { file } else { &self.copied_text })
            [start as usize..(start + length) as usize]
    }

    /// Returns whether the scalar at `index` equals `text`. Comparing lengths first usually avoids
    /// reading `file`.
    #[inline]
    pub fn is_text(&self, index: usize, file: &str, text: &str) -> bool {
        self.nodes[index].length as usize == text.len() && self.get_text(index, file) == text
    }

    /// Returns the node's file offset, or that of the nearest preceding scalar, usually its key.
    pub fn get_offset(&self, index: usize) -> usize {
        const MAX_LOOKBEHIND: usize = 1_000;
        let preceding_nodes = &self.nodes[index.saturating_sub(MAX_LOOKBEHIND)..=index];
        preceding_nodes
            .iter()
            .rfind(|node| node.is_in_source_text)
            .map_or(0, |node| node.start as usize)
    }

    pub fn get_descendant_range(&self, index: usize) -> Range<usize> {
        let NodeData { kind, length, .. } = self.nodes[index];
        let descendant_count =
            if matches!(kind, NodeKind::List | NodeKind::Map) { length as usize } else { 0 };
        index + 1..index + 1 + descendant_count
    }

    /// Iterates over the children of the node at `index`, if it has the given `kind`.
    #[inline]
    pub fn iter_children(&self, index: usize, kind: NodeKind) -> impl Iterator<Item = usize> {
        let mut next_index = index + 1;
        let end_index = if self.get_kind(index) == kind {
            next_index + self.nodes[index].length as usize
        } else {
            0
        };
        std::iter::from_fn(move || {
            let (child_index, node) = (next_index, *self.nodes[..end_index].get(next_index)?);
            next_index += 1;
            match node.kind {
                NodeKind::Alias => return Some(node.start as usize),
                NodeKind::List | NodeKind::Map => next_index += node.length as usize,
                _ => {}
            }
            Some(child_index)
        })
    }

    /// Iterates over the key and value indexes of a map. Keys are always scalars.
    #[inline]
    pub fn iter_pairs(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        self.iter_raw_pairs(index).filter(|&(key, _)| self.get_kind(key) != NodeKind::Merge)
    }

    /// Like [`Self::iter_pairs`], but includes YAML's `<<` keys.
    #[inline]
    pub fn iter_raw_pairs(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut children = self.iter_children(index, NodeKind::Map);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }
}
