//! The nodes that declare one operation.

use super::tree::Node;

/// An operation and its path item. Each is a pair of the declared node and its `$ref` target.
pub struct OperationNodes<'d> {
    pub operation: [Node<'d>; 2],
    pub item: [Node<'d>; 2],
}

impl<'d> OperationNodes<'d> {
    pub fn get(&self, key: &str) -> Option<Node<'d>> {
        self.operation.iter().find_map(|node| node.get(key))
    }

    /// Returns the value of `key` in the path item, which applies to all of its operations.
    pub fn get_from_path_item(&self, key: &str) -> Option<Node<'d>> {
        self.item.iter().find_map(|node| node.get(key))
    }

    pub fn get_str(&self, key: &str) -> Option<&'d str> {
        self.operation.iter().find_map(|node| node.get_str(key))
    }
}
