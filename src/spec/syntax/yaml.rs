//! Parses YAML 1.2 text into a tree with spans, and expands aliases and merge keys.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError};

use super::{
    Node, NodeKind, Span,
    hints::{UNICODE_SPACE_HINT, UNICODE_SPACES},
    scalar::resolve_scalar,
};
use crate::spec::ParseContext;

const MAX_NESTING_DEPTH: usize = 64;
/// The maximum number of nodes, including mapping keys.
const MAX_NODES: usize = 2_000_000;
/// The limit on alias expansion, counting each node as [`NODE_BYTES`] plus its text.
const MAX_ALIAS_BYTES: usize = 64_000_000;
const NODE_BYTES: usize = 100;
const MAX_RECOVERY_ATTEMPTS: usize = 10;
/// The masks for `{{` and `}}`. Each mask is two bytes long, so offsets are preserved.
const MASK_DELIMITERS: [&str; 2] = ["«", "»"];
const QUOTE_TEMPLATE_HINT: &str =
    "YAML parses an unquoted `{` as the start of a mapping, so quote the whole value";

/// Removes the byte order mark, and converts line endings to `\n`.
pub fn normalize_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Parses `text`. Returns `None` after an unrecoverable syntax error.
pub fn parse_yaml(text: &str, context: &mut ParseContext) -> Option<Node> {
    let mut masked_text = Cow::Borrowed(text);
    for _ in 0..MAX_RECOVERY_ATTEMPTS {
        let FatalError(span, message, hint) =
            match TreeBuilder::build_tree(&masked_text, text, context) {
                Ok(root) => return Some(root),
                Err(error) => error,
            };
        context.report_error(&span, message, hint);
        if masked_text.get(span.clone()) != Some("{{") {
            break;
        }
        // Mask the unquoted template's braces and parse again, to report the remaining errors.
        let end =
            masked_text[span.start..].find('\n').map_or(masked_text.len(), |end| span.start + end);
        let tags = masked_text[span.start..end]
            .split("{{")
            .map(|tag| tag.replacen("}}", MASK_DELIMITERS[1], 1));
        let line = tags.collect::<Vec<_>>().join(MASK_DELIMITERS[0]);
        masked_text.to_mut().replace_range(span.start..end, &line);
    }
    None
}

/// An error that stops parsing, with its span, message and hint.
struct FatalError(Span, String, &'static str);

struct TreeBuilder<'a> {
    text: &'a str,
    unmasked_text: &'a str,
    open_collections: Vec<Collection>,
    anchors: HashMap<usize, (Node, NodeSize)>,
    alias_bytes: usize,
    node_count: usize,
    root: Option<Node>,
}

/// An open sequence or mapping. A mapping's children alternate between keys and values.
struct Collection {
    start: usize,
    is_map: bool,
    anchor: usize,
    children: Vec<Node>,
    size: NodeSize,
}

#[derive(Clone, Copy)]
struct NodeSize {
    bytes: usize,
    depth: usize,
}

impl<'a> TreeBuilder<'a> {
    fn build_tree(
        text: &'a str,
        unmasked_text: &'a str,
        context: &mut ParseContext,
    ) -> Result<Node, FatalError> {
        let mut builder = Self {
            text,
            unmasked_text,
            open_collections: Vec::new(),
            anchors: HashMap::new(),
            alias_bytes: 0,
            node_count: 0,
            root: None,
        };
        let options = granit_parser::options! { emit_comments: false };
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| build_syntax_error(text, &error))?;
            builder.handle_event(event, span.byte_range().unwrap_or_default(), context)?;
        }
        Ok(builder.root.unwrap_or(Node::new(NodeKind::Null, 0..0)))
    }

    fn handle_event(
        &mut self,
        event: Event<'_>,
        span: Span,
        context: &mut ParseContext,
    ) -> Result<(), FatalError> {
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom() && tag.original() != "!") {
            let message = format!("unsupported YAML tag `{}`", tag.original());
            context.report_error(
                &span,
                message,
                "remove the tag, or quote a string that starts with `!`",
            );
        }
        match event {
            Event::DocumentStart { .. }
                if self.root.as_ref().is_some_and(|root| matches!(root.kind, NodeKind::Null)) =>
            {
                self.root = None;
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node_size = NodeSize { bytes: NODE_BYTES + value.len(), depth: 0 };
                let kind = if span.is_empty()
                    && matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none()
                {
                    NodeKind::Null
                } else if self.text.get(span.clone()) != self.unmasked_text.get(span.clone()) {
                    NodeKind::String(
                        value.replace(MASK_DELIMITERS[0], "{{").replace(MASK_DELIMITERS[1], "}}"),
                    )
                } else {
                    resolve_scalar(value.into_owned(), style, tag.as_deref())
                };
                self.add_node(Node::new(kind, span), node_size, anchor_id)?;
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin_collection(span, false, anchor_id)?
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin_collection(span, true, anchor_id)?
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.end_collection(span.end, context)?
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, node_size)) = self.anchors.get(&anchor_id) else {
                    let message =
                        "recursive YAML alias: the alias is inside the node that it references"
                            .into();
                    return Err(FatalError(
                        span,
                        message,
                        "a node cannot contain itself; replace the alias with a value",
                    ));
                };
                let (mut node, node_size) = (node.clone(), *node_size);
                self.consume_alias_budget(&span, node_size)?;
                node.key_span = span;
                self.add_node(node, node_size, 0)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn begin_collection(
        &mut self,
        span: Span,
        is_map: bool,
        anchor: usize,
    ) -> Result<(), FatalError> {
        let size = NodeSize { bytes: NODE_BYTES, depth: 1 };
        self.check_depth(&span, size)?;
        self.open_collections.push(Collection {
            start: span.start,
            is_map,
            anchor,
            children: Vec::new(),
            size,
        });
        Ok(())
    }

    fn end_collection(&mut self, end: usize, context: &mut ParseContext) -> Result<(), FatalError> {
        let Some(Collection { start, is_map, anchor, children, size }) =
            self.open_collections.pop()
        else {
            return Ok(());
        };
        let span = start..end.max(start);
        let source_text = self.text.get(start..).unwrap_or_default();
        let kind = if is_map && source_text.starts_with("{{") {
            context.report_error(&(start..start + 2), "unquoted template", QUOTE_TEMPLATE_HINT);
            NodeKind::Error
        } else if is_map {
            self.build_mapping(children, context)
        } else {
            NodeKind::List(children)
        };
        self.add_node(Node::new(kind, span), size, anchor)
    }

    fn add_node(&mut self, node: Node, size: NodeSize, anchor: usize) -> Result<(), FatalError> {
        self.node_count += 1;
        if self.node_count > MAX_NODES {
            let message = format!("the spec exceeds the limit of {MAX_NODES} YAML nodes");
            return Err(FatalError(
                node.span,
                message,
                "move the data to a file, and load the file with the `file` action",
            ));
        }
        if anchor != 0 {
            self.consume_alias_budget(&node.span, NodeSize { depth: 0, ..size })?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open_collections.last_mut() {
            Some(parent) => {
                parent.size.bytes += size.bytes;
                parent.size.depth = parent.size.depth.max(size.depth + 1);
                parent.children.push(node);
            }
            None if self.root.is_none() => self.root = Some(node),
            None if matches!(node.kind, NodeKind::Null) => {}
            None => {
                let message = "a second YAML document starts here".into();
                return Err(FatalError(
                    node.span,
                    message,
                    "a spec is one document: remove the `---`",
                ));
            }
        }
        Ok(())
    }

    fn consume_alias_budget(&mut self, span: &Span, size: NodeSize) -> Result<(), FatalError> {
        self.alias_bytes += size.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            let message = format!(
                "YAML alias expansion exceeds the limit of {} MB",
                MAX_ALIAS_BYTES / 1_000_000
            );
            return Err(FatalError(span.clone(), message, "reduce the number of nested aliases"));
        }
        self.check_depth(span, size)
    }

    fn check_depth(&self, span: &Span, size: NodeSize) -> Result<(), FatalError> {
        if self.open_collections.len() + size.depth > MAX_NESTING_DEPTH {
            return Err(build_depth_error(span.clone()));
        }
        Ok(())
    }

    /// Builds a mapping. Explicit keys override merged keys, and the first merge takes precedence.
    fn build_mapping(&self, children: Vec<Node>, context: &mut ParseContext) -> NodeKind {
        let (mut entries, mut merged_entries, mut seen_keys) =
            (Vec::new(), Vec::new(), HashSet::new());
        let mut children = children.into_iter();
        while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
            let source_text = self.text.get(key.span.clone()).unwrap_or_default();
            value.key_span = key.key_span;
            let name = match key.kind {
                NodeKind::String(name) | NodeKind::Number(_, name) | NodeKind::Boolean(_, name) => {
                    name
                }
                NodeKind::Null => source_text.to_owned(),
                NodeKind::Error => continue,
                NodeKind::List(_) | NodeKind::Map(_) => {
                    // The inner braces of `{{ x }}` parse as a key, and are reported with the outer
                    // braces.
                    if !self.text[..key.span.start].ends_with('{') {
                        context.report_error(
                            &key.span,
                            "a mapping key must be a string",
                            "put the key in quotes",
                        );
                    }
                    continue;
                }
            };
            if source_text == "<<" {
                merged_entries.extend(collect_merge_entries(value, context));
            } else if seen_keys.insert(name.clone()) {
                entries.push((name, value));
            } else {
                let hint = "rename or remove one of the duplicate keys";
                context.report_error(&value.key_span, format!("duplicate key `{name}`"), hint);
            }
        }
        merged_entries.retain(|(name, _)| seen_keys.insert(name.clone()));
        merged_entries.append(&mut entries);
        NodeKind::Map(merged_entries)
    }
}

fn build_depth_error(span: Span) -> FatalError {
    let message = format!("YAML nesting exceeds the limit of {MAX_NESTING_DEPTH} levels");
    FatalError(span, message, "flatten this value")
}

fn build_syntax_error(text: &str, error: &ScanError) -> FatalError {
    let offset = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(text.len()));
    let reason = error.info();
    // Because of lookahead, the YAML parser may reach its own recursion limit first.
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return build_depth_error(offset..offset + 1);
    }
    let line_start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    if let Some(template) = find_unquoted_template(line, offset - line_start) {
        let start = line_start + template;
        return FatalError(start..start + 2, "unquoted template".into(), QUOTE_TEMPLATE_HINT);
    }
    let hint = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces: YAML does not allow tabs in indentation"
    } else if line.starts_with("```") {
        "remove the Markdown code fence around the spec"
    } else if text[..line_start + line.len()]
        .rsplit('\n')
        .take(2)
        .any(|line| line.contains(UNICODE_SPACES))
    {
        UNICODE_SPACE_HINT
    } else if matches!(error.kind(), ErrorKind::MappingValueNotAllowed) {
        "check this line's indentation, and quote a string that contains `: `"
    } else if matches!(
        error.kind(),
        ErrorKind::UnknownQuotedScalarEscape
            | ErrorKind::InvalidQuotedScalarHexEscape
            | ErrorKind::InvalidUnicodeEscape
    ) {
        "inside \"...\" a backslash starts an escape; use '...' for patterns and Windows paths"
    } else if matches!(error.kind(), ErrorKind::UnknownAnchor | ErrorKind::MissingAnchorOrAliasName)
    {
        "define `&name` before `*name`, and quote a string that starts with `*` or `&`"
    } else {
        "check the indentation, quotes and brackets here and on the lines above"
    };
    FatalError(offset..offset + 1, format!("invalid YAML: {reason}"), hint)
}

/// Returns the offset in `line` of an unquoted `{{` or `{%` at or before `error_offset`.
fn find_unquoted_template(line: &str, error_offset: usize) -> Option<usize> {
    let mut quote = None;
    for (offset, character) in line.char_indices().take_while(|&(offset, _)| offset <= error_offset)
    {
        let (line_prefix, line_suffix) = line.split_at(offset);
        match quote {
            Some(opening_quote) if character == opening_quote => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            None if line_suffix.starts_with("{{") || line_suffix.starts_with("{%") => {
                let needs_quotes = line_prefix.trim_end().ends_with([':', '-'])
                    || line_prefix.contains(['{', '[']);
                return needs_quotes.then_some(offset);
            }
            _ => {}
        }
    }
    None
}

fn collect_merge_entries(value: Node, context: &mut ParseContext) -> Vec<(String, Node)> {
    let key_span = value.key_span.clone();
    let sources = if let NodeKind::List(items) = value.kind { items } else { vec![value] };
    let mut entries = Vec::new();
    for source in sources {
        match source.kind {
            NodeKind::Map(source_entries) => entries.extend(source_entries),
            _ => context.report_error(
                &key_span,
                "the merge key `<<` requires a mapping or a list of mappings",
                "write `<<: *name`",
            ),
        }
    }
    entries
}
