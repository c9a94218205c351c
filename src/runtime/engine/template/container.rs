//! An array or object of a document, as a template value.
//!
//! The container stores offsets and converts a child on each read, so memory usage is close to the
//! size of the text. Only large children are cached, because scanning for their end is slow.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectExt, ObjectRepr};

use super::super::json::text::{
    JsonType, decode_string, find_member, get_offset, is_empty_container, iter_elements,
    iter_members, read_value,
};
use super::document::Document;

/// The minimum size of a value that is indexed or cached. Shorter text is rescanned.
const MIN_LARGE_VALUE_BYTES: usize = 1024;
/// The sentinel that replaces the offset of a duplicate key while an index is built.
const REMOVED_OFFSET: u32 = u32::MAX;

pub struct LazyContainer {
    document: Arc<Document>,
    range: Range<usize>,
    depth: usize,
    index: OnceLock<Box<ChildIndex>>,
}

/// An index of a container's children. Offsets are relative to the container.
#[derive(Default)]
struct ChildIndex {
    /// The offset of each element, or of each distinct key.
    offsets: Vec<u32>,
    /// The hash and offset of each distinct key, sorted by hash and then by key.
    keys: Vec<(u32, u32)>,
    hasher: RandomState,
    /// The range and cached value of each large child, sorted by offset.
    large_values: Vec<(Range<usize>, OnceLock<Value>)>,
}

impl ChildIndex {
    fn new(container: &str) -> Self {
        let mut index = Self::default();
        if JsonType::from_json_text(container) == JsonType::Array {
            iter_elements(container)
                .for_each(|element| index.push_child(container, element, element));
            return index;
        }
        for (member_index, (key, value)) in (0..).zip(iter_members(container)) {
            index.keys.push((index.hash_key(&decode_string(key)), member_index));
            index.push_child(container, key, value);
        }
        let Self { offsets, keys, .. } = &mut index;
        let read_key_at = |offsets: &[u32], member_index: u32| {
            read_key(container, offsets[member_index as usize])
        };
        keys.sort_unstable_by(|left, right| {
            let compare_keys = || read_key_at(offsets, left.1).cmp(&read_key_at(offsets, right.1));
            left.0.cmp(&right.0).then_with(compare_keys).then(left.1.cmp(&right.1))
        });
        // A duplicate key keeps its first position and its last value.
        keys.dedup_by(|duplicate_entry, first_entry| {
            let is_duplicate = duplicate_entry.0 == first_entry.0
                && read_key_at(offsets, duplicate_entry.1) == read_key_at(offsets, first_entry.1);
            if is_duplicate {
                offsets[first_entry.1 as usize] =
                    std::mem::replace(&mut offsets[duplicate_entry.1 as usize], REMOVED_OFFSET);
            }
            is_duplicate
        });
        keys.iter_mut()
            .for_each(|(_, member_index)| *member_index = offsets[*member_index as usize]);
        offsets.retain(|&offset| offset != REMOVED_OFFSET);
        index
    }

    /// Adds a child to the index. `child_start` is the child's first token: the element itself, or
    /// the member's key.
    fn push_child(&mut self, container: &str, child_start: &str, value: &str) {
        self.offsets.push(get_offset(container, child_start) as u32);
        if value.len() >= MIN_LARGE_VALUE_BYTES {
            let offset = get_offset(container, value);
            self.large_values.push((offset..offset + value.len(), OnceLock::new()));
        }
    }

    fn hash_key(&self, key: &str) -> u32 {
        self.hasher.hash_one(key) as u32
    }
}

fn read_key(object: &str, offset: u32) -> Cow<'_, str> {
    decode_string(read_value(&object[offset as usize..]))
}

impl LazyContainer {
    /// Creates a container for `range` of `document`. `range` must be shorter than 4 GB.
    pub fn new(document: Arc<Document>, range: Range<usize>, depth: usize) -> Self {
        Self { document, range, depth, index: OnceLock::new() }
    }

    pub fn get_text(&self) -> &str {
        &self.document.get_text()[self.range.clone()]
    }

    fn is_array(&self) -> bool {
        JsonType::from_json_text(self.get_text()) == JsonType::Array
    }

    fn get_index(&self) -> &ChildIndex {
        self.index.get_or_init(|| Box::new(ChildIndex::new(self.get_text())))
    }

    fn convert_child(&self, child: &str) -> Value {
        self.document.convert_value(child, self.depth + 1)
    }

    /// Converts the child at `offset`. `read_text` is called only for a small child.
    fn read_child<'a>(&self, offset: usize, read_text: impl FnOnce() -> &'a str) -> Value {
        let large_values = &self.get_index().large_values;
        match large_values.binary_search_by_key(&offset, |(range, _)| range.start) {
            Ok(position) => {
                let (range, value) = &large_values[position];
                value.get_or_init(|| self.convert_child(&self.get_text()[range.clone()])).clone()
            }
            Err(_) => self.convert_child(read_text()),
        }
    }

    /// An element ends before the next element or the closing bracket, so it is not scanned again.
    fn read_element(&self, position: usize) -> Option<Value> {
        let (array, offsets) = (self.get_text(), &self.get_index().offsets);
        let start = *offsets.get(position)? as usize;
        let end = offsets.get(position + 1).map_or(array.len() - 1, |&offset| offset as usize);
        Some(self.read_child(start, || {
            array[start..end].trim_ascii_end().trim_suffix(',').trim_ascii_end()
        }))
    }

    fn read_member_value(&self, key_offset: u32) -> Value {
        let member_text = &self.get_text()[key_offset as usize..];
        let value =
            member_text[read_value(member_text).len()..].trim_ascii_start()[1..].trim_ascii_start();
        self.read_child(get_offset(self.get_text(), value), || read_value(value))
    }
}

impl Object for LazyContainer {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(key) => self.get_value_by_str(key),
            None if self.is_array() => self.read_element(key.as_usize()?),
            None => None,
        }
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let object = (!self.is_array()).then(|| self.get_text())?;
        if object.len() < MIN_LARGE_VALUE_BYTES {
            return find_member(object, key).map(|value| self.convert_child(value));
        }
        let index = self.get_index();
        let hash = index.hash_key(key);
        let position = index.keys.binary_search_by(|&(other_hash, offset)| {
            other_hash.cmp(&hash).then_with(|| (*read_key(object, offset)).cmp(key))
        });
        Some(self.read_member_value(index.keys[position.ok()?].1))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        if self.is_array() {
            return Enumerator::Seq(self.get_index().offsets.len());
        }
        self.mapped_rev_key_value_enumerator(|object| {
            Box::new(object.get_index().offsets.iter().map(|&offset| {
                (
                    Value::from(&*read_key(object.get_text(), offset)),
                    object.read_member_value(offset),
                )
            }))
        })
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.get_index().offsets.len())
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !is_empty_container(self.get_text())
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get_text())
    }
}

/// Formats only this container, not the whole document.
impl fmt::Debug for LazyContainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get_text())
    }
}
