//! Parses YAML into a node arena. An alias is one node, but its expanded size counts toward the
//! limits.

use std::collections::BTreeMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarKind};
use serde_json::Number;

use super::{NodeArena, NodeKind, ParseError};
use crate::import::collections::HashSet;
use crate::import::openapi::limits::{MAX_ALIASED_VALUES, MAX_NESTING_DEPTH, format_depth_error};

/// A list or map whose end event has not been read yet.
struct OpenCollection {
    index: usize,
    anchor_id: usize,
    child_count: usize,
    expanded_size: ExpandedSize,
    has_merge_key: bool,
}

/// The size of a value after alias expansion.
#[derive(Clone, Copy)]
struct ExpandedSize {
    /// The number of values. A long string counts as several values.
    value_count: usize,
    depth: usize,
}

#[derive(Default)]
struct ArenaBuilder<'a> {
    file: &'a str,
    arena: NodeArena,
    open_collections: Vec<OpenCollection>,
    /// The index and size of each anchored node, keyed by anchor ID, which increases through the
    /// file.
    anchors: BTreeMap<usize, (usize, ExpandedSize)>,
    aliased_value_count: usize,
}

/// Parses the first non-empty document in `text`.
pub fn parse_yaml(text: &str) -> Result<NodeArena, ParseError> {
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = ArenaBuilder { file: text, ..ArenaBuilder::default() };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let is_too_deep = matches!(error.kind(), ErrorKind::RecursionLimitExceeded);
            ParseError {
                reason: if is_too_deep { format_depth_error() } else { error.info() },
                offset: error.marker().byte_offset().unwrap_or(0),
                is_syntax_error: !is_too_deep,
            }
        })?;
        if matches!(event, Event::DocumentEnd { .. }) {
            if builder.arena.len() > 0 && builder.arena.get_kind(0) != NodeKind::Null {
                return Ok(builder.arena);
            }
            builder = ArenaBuilder { file: text, ..ArenaBuilder::default() };
        }
        let offset = span.start.byte_offset().unwrap_or(0);
        builder.handle_event(&event, offset).map_err(|reason| ParseError {
            reason,
            offset,
            is_syntax_error: false,
        })?;
    }
    builder.arena.push_scalar(NodeKind::Null, "", text);
    Ok(builder.arena)
}

/// Fixes unambiguous YAML syntax errors, preserving line numbers. Returns `None` if nothing
/// changed.
pub fn repair_syntax(text: &str) -> Option<String> {
    // Incorrectly decoded descriptions contain unprintable characters.
    let is_unprintable = |character: char| {
        (character.is_control() && !"\t\n\r".contains(character))
            || matches!(character, '\u{fffe}' | '\u{ffff}')
    };
    // If indentation mixes tabs and spaces, the tab width is ambiguous.
    let is_tab_indented = !text.lines().any(|line| line.starts_with(' '));
    let mut repaired_text = String::with_capacity(text.len());
    for line in text.lines().map(str::trim_end) {
        let content = if is_tab_indented { line.trim_start_matches('\t') } else { line };
        repaired_text.extend([
            &"  ".repeat(line.len() - content.len()),
            &content.replace(is_unprintable, "\u{fffd}"),
            "\n",
        ]);
    }
    (repaired_text != text).then_some(repaired_text)
}

impl ArenaBuilder<'_> {
    fn handle_event(&mut self, event: &Event<'_>, offset: usize) -> Result<(), String> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_string = style.kind() != ScalarKind::Plain
                    || tag.as_ref().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let kind =
                    if is_string { NodeKind::String } else { self.classify_plain_scalar(value) };
                self.push_scalar(kind, value, offset, *anchor_id)
            }
            Event::Alias { anchor_id, .. } => self.push_alias(*anchor_id),
            Event::SequenceStart { anchor_id, .. } => {
                self.begin_collection(NodeKind::List, *anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin_collection(NodeKind::Map, *anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end_collection(),
            _ => Ok(()),
        }
    }

    fn expects_key(&self) -> bool {
        let is_map = |parent: &OpenCollection| self.arena.get_kind(parent.index) == NodeKind::Map;
        self.open_collections
            .last()
            .is_some_and(|parent| parent.child_count % 2 == 0 && is_map(parent))
    }

    fn classify_plain_scalar(&self, text: &str) -> NodeKind {
        match text {
            "<<" if self.expects_key() => NodeKind::Merge,
            _ if self.expects_key() => NodeKind::String,
            "" | "~" | "null" | "Null" | "NULL" => NodeKind::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => NodeKind::Bool,
            _ if parse_number(text).is_some() => NodeKind::Number,
            _ => NodeKind::String,
        }
    }

    fn push_scalar(
        &mut self,
        kind: NodeKind,
        text: &str,
        offset: usize,
        anchor_id: usize,
    ) -> Result<(), String> {
        if let (NodeKind::Merge, Some(parent)) = (kind, self.open_collections.last_mut()) {
            parent.has_merge_key = true;
        }
        // The parser sometimes copies text that is identical to its source.
        let source_text =
            self.file.get(offset..offset + text.len()).filter(|source_text| *source_text == text);
        let index = self.arena.len();
        self.arena.push_scalar(kind, source_text.unwrap_or(text), self.file);
        self.finish_value(
            index,
            anchor_id,
            ExpandedSize { value_count: 1 + text.len() / 32, depth: 0 },
        )
    }

    fn push_alias(&mut self, anchor_id: usize) -> Result<(), String> {
        let &(target, expanded_size) =
            self.anchors.get(&anchor_id).ok_or("the YAML alias is recursive")?;
        self.aliased_value_count += expanded_size.value_count;
        if self.aliased_value_count > MAX_ALIASED_VALUES {
            return Err(format!(
                "YAML alias expansion exceeds the limit of {MAX_ALIASED_VALUES} values"
            ));
        }
        if self.expects_key() && expanded_size.depth > 0 {
            return Err("a mapping key must be a scalar, not a list or mapping".into());
        }
        self.arena.push_alias(target);
        self.finish_value(target, 0, expanded_size)
    }

    fn begin_collection(&mut self, kind: NodeKind, anchor_id: usize) -> Result<(), String> {
        let (index, expanded_size) =
            (self.arena.begin_collection(kind), ExpandedSize { value_count: 1, depth: 1 });
        self.open_collections.push(OpenCollection {
            index,
            anchor_id,
            child_count: 0,
            expanded_size,
            has_merge_key: false,
        });
        self.check_depth(0)
    }

    fn end_collection(&mut self) -> Result<(), String> {
        let Some(collection) = self.open_collections.pop() else { return Ok(()) };
        self.arena.end_collection(collection.index);
        if collection.has_merge_key {
            self.apply_merge_keys(collection.index);
        }
        // An unquoted `{{placeholder}}` parses as a map with a map as its key. That key becomes "".
        if self.expects_key() {
            while let Some(nested_anchor) = self
                .anchors
                .last_entry()
                .filter(|last_anchor| last_anchor.get().0 >= collection.index)
            {
                nested_anchor.remove();
            }
            self.arena.discard_collection(collection.index);
            self.arena.push_scalar(NodeKind::String, "", self.file);
        }
        self.finish_value(collection.index, collection.anchor_id, collection.expanded_size)
    }

    /// Adds a completed value to its parent's size and checks the limits. `anchor_id` is 0 if the
    /// value has no anchor.
    fn finish_value(
        &mut self,
        index: usize,
        anchor_id: usize,
        expanded_size: ExpandedSize,
    ) -> Result<(), String> {
        if anchor_id != 0 {
            self.anchors.insert(anchor_id, (index, expanded_size));
        }
        if let Some(parent) = self.open_collections.last_mut() {
            parent.child_count += 1;
            parent.expanded_size.value_count += expanded_size.value_count;
            parent.expanded_size.depth = parent.expanded_size.depth.max(expanded_size.depth + 1);
        }
        self.arena.check_node_count()?;
        self.check_depth(expanded_size.depth)
    }

    fn check_depth(&self, child_depth: usize) -> Result<(), String> {
        if self.open_collections.len() + child_depth > MAX_NESTING_DEPTH {
            return Err(format_depth_error());
        }
        Ok(())
    }

    /// Appends the `<<` entries to the map that just ended, except for keys that it already has.
    fn apply_merge_keys(&mut self, map_index: usize) {
        let arena = &self.arena;
        let mut keys: HashSet<_> =
            arena.iter_pairs(map_index).map(|(key, _)| arena.get_text(key, self.file)).collect();
        let merge_pairs = arena
            .iter_raw_pairs(map_index)
            .filter(|&(key, _)| arena.get_kind(key) == NodeKind::Merge);
        let added_pairs: Vec<_> = merge_pairs
            .flat_map(|(_, value)| {
                std::iter::once(value).chain(arena.iter_children(value, NodeKind::List))
            })
            .flat_map(|merged_map| arena.iter_pairs(merged_map))
            .filter(|&(key, _)| keys.insert(arena.get_text(key, self.file)))
            .collect();
        for (key, value) in added_pairs {
            self.arena.push_alias(key);
            self.arena.push_alias(value);
        }
        self.arena.end_collection(map_index);
    }
}

/// Parses a JSON or YAML number. A leading zero indicates an identifier, which stays a string.
pub fn parse_number(text: &str) -> Option<Number> {
    let unsigned_text = text.trim_prefix(['+', '-']);
    if !unsigned_text
        .starts_with(|first_char: char| first_char.is_ascii_digit() || first_char == '.')
    {
        return None;
    }
    let parse_with_radix =
        |prefix, radix| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    let has_outer_decimal_point = unsigned_text.starts_with('.') || unsigned_text.ends_with('.');
    let number = match parse_with_radix("0x", 16).or_else(|| parse_with_radix("0o", 8)) {
        Some(integer) => integer.into(),
        None if has_outer_decimal_point => Number::from_f64(text.parse().ok()?)?,
        None => text.trim_start_matches('+').parse().ok()?,
    };
    Some(number).filter(|number| number.as_f64().is_some())
}
