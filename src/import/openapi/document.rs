//! Loads a document's files and resolves the `$ref`s between them.
//!
//! A file is loaded on first reference. It must be JSON or YAML under the root directory, so that a
//! document cannot copy an unrelated file into a server.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::limits::{MAX_DOCUMENT_BYTES, MAX_FILES, MAX_REFERENCE_CHAIN_LENGTH};
use super::tree::{DocumentTree, Node, NodeKind};
use crate::import::collections::HashMap;

/// An import failure's message and the document node that caused it.
#[derive(Clone)]
pub struct ImportError<'d> {
    pub reason: String,
    pub node: Node<'d>,
}

impl<'d> ImportError<'d> {
    pub fn new(node: Node<'d>, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), node }
    }
}

/// Owns the parsed files, so that nodes stay valid while more files are loaded.
pub struct FileArena {
    main_tree: DocumentTree,
    referenced_files: OnceCell<Box<[OnceCell<Box<DocumentTree>>]>>,
}

impl FileArena {
    pub fn new(main_tree: DocumentTree) -> Self {
        Self { main_tree, referenced_files: OnceCell::new() }
    }
}

/// The target of a reference, or the reason why it cannot be resolved.
type ResolveResult<'d> = Result<Node<'d>, String>;

pub struct Document<'d> {
    pub root: Node<'d>,
    pub is_swagger: bool,
    /// Whether the sibling keywords of `$ref` are ignored, as before OpenAPI 3.1.
    pub ignores_ref_siblings: bool,
    arena: &'d FileArena,
    /// The directory that referenced files must be in. `None` forbids references to other files.
    root_directory: Option<PathBuf>,
    files: RefCell<HashMap<PathBuf, Result<&'d DocumentTree, String>>>,
    missing_files: RefCell<BTreeSet<PathBuf>>,
    reference_cache: RefCell<HashMap<(Node<'d>, &'d str), ResolveResult<'d>>>,
    /// A key index for each map that a JSON pointer traverses, which may have thousands of keys.
    key_indexes: RefCell<HashMap<Node<'d>, HashMap<&'d str, Node<'d>>>>,
    /// The schemas named by `$id`, `$anchor` and `$defs`, per file.
    names: RefCell<HashMap<Node<'d>, HashMap<String, Node<'d>>>>,
    byte_count: Cell<usize>,
}

impl<'d> Document<'d> {
    pub fn new(arena: &'d FileArena, root_directory: Option<&Path>) -> Self {
        let main_tree =
            arena.main_tree.path.canonicalize().ok().map(|path| (path, Ok(&arena.main_tree)));
        let version = arena.main_tree.root().get_str("openapi");
        Self {
            root: arena.main_tree.root(),
            is_swagger: version.is_none(),
            ignores_ref_siblings: version
                .is_none_or(|version| version == "3" || version.starts_with("3.0")),
            arena,
            root_directory: root_directory
                .and_then(|root_directory| root_directory.canonicalize().ok()),
            files: RefCell::new(main_tree.into_iter().collect()),
            missing_files: RefCell::default(),
            reference_cache: RefCell::default(),
            key_indexes: RefCell::default(),
            names: RefCell::default(),
            byte_count: Cell::new(arena.main_tree.byte_count()),
        }
    }

    /// Returns the paths of all referenced files, including missing ones.
    pub fn list_files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = self.files.borrow().keys().cloned().collect();
        files.extend(self.missing_files.borrow().iter().cloned());
        files.sort();
        files
    }

    /// Subtracts `byte_count` from the expansion budget.
    pub fn consume_budget(&self, byte_count: usize) {
        self.root.tree.budget.consume_budget(byte_count);
    }

    pub fn refund_budget(&self, byte_count: usize) {
        self.root.tree.budget.refund_budget(byte_count);
    }

    pub fn is_budget_exhausted(&self) -> bool {
        !self.root.tree.budget.consume_budget(0)
    }

    /// Follows a chain of references to the final node.
    pub fn resolve_node(&self, mut node: Node<'d>) -> Result<Node<'d>, ImportError<'d>> {
        for _ in 0..MAX_REFERENCE_CHAIN_LENGTH {
            match self.follow_reference(node)? {
                Some(target) => node = target,
                None => return Ok(node),
            }
        }
        let reason = format!(
            "the `$ref` chain is circular or longer than {MAX_REFERENCE_CHAIN_LENGTH} references"
        );
        Err(ImportError::new(node, reason))
    }

    /// Returns the resolved value of `key`, or `None` if it is absent or its reference is invalid.
    pub fn get(&self, node: Node<'d>, key: &str) -> Option<Node<'d>> {
        self.resolve_node(node.get(key)?).ok()
    }

    /// Returns the target of the `$ref` in `node`, if it has one.
    pub fn follow_reference(&self, node: Node<'d>) -> Result<Option<Node<'d>>, ImportError<'d>> {
        node.get("$ref")
            .filter(|reference_node| reference_node.kind() == NodeKind::String)
            .map(|reference_node| self.resolve_reference(reference_node))
            .transpose()
    }

    /// Returns the target of the reference string `reference_node`.
    pub fn resolve_reference(&self, reference_node: Node<'d>) -> Result<Node<'d>, ImportError<'d>> {
        let reference = reference_node.as_str().unwrap_or_default().trim();
        let mut reference_cache = self.reference_cache.borrow_mut();
        let cached_target =
            reference_cache.entry((reference_node.tree.root(), reference)).or_insert_with(|| {
                self.resolve_pointer_reference(reference_node.tree, reference).or_else(|reason| {
                    self.find_named_schema(reference_node.tree, reference).ok_or(reason)
                })
            });
        cached_target
            .clone()
            .map_err(|reason| ImportError::new(reference_node, format!("`{reference}` {reason}")))
    }

    /// Returns `components.schemas`, or Swagger's `definitions`.
    pub fn get_named_schemas(&self) -> Option<Node<'d>> {
        self.get(self.root, "definitions")
            .or_else(|| self.get(self.get(self.root, "components")?, "schemas"))
    }

    fn resolve_pointer_reference(
        &self,
        base_tree: &'d DocumentTree,
        reference: &str,
    ) -> Result<Node<'d>, String> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let tree = if file.is_empty() { base_tree } else { self.open_file(base_tree, file)? };
        let decoded_pointer = percent_decode_str(pointer).decode_utf8_lossy();
        let target_node = self
            .evaluate_pointer(tree.root(), &decoded_pointer)
            .or_else(|| self.evaluate_pointer(tree.root(), pointer));
        // A file of a multi-file document often uses a local reference to the main file's
        // components.
        let find_in_main_file =
            || self.evaluate_pointer(self.root, &decoded_pointer).filter(|_| file.is_empty());
        let target_node = target_node
            .or_else(find_in_main_file)
            .or_else(|| self.find_named_schema(tree, &format!("#{decoded_pointer}")));
        target_node.ok_or_else(|| "cannot be resolved".to_owned())
    }

    fn evaluate_pointer(&self, root: Node<'d>, pointer: &str) -> Option<Node<'d>> {
        let mut keys = pointer.split('/').filter(|key| !key.is_empty());
        keys.try_fold(root, |node, key| {
            if node.kind() == NodeKind::List {
                return node.iter_items().nth(key.parse().ok()?);
            }
            let mut key_indexes = self.key_indexes.borrow_mut();
            let index = key_indexes.entry(node).or_insert_with(|| node.iter_entries().collect());
            index.get(&*unescape_pointer_token(key)).copied()
        })
    }

    /// Looks up `$id`, `$anchor`, nested `$defs`, or a bare schema name as in Swagger 1.
    fn find_named_schema(&self, tree: &'d DocumentTree, reference: &str) -> Option<Node<'d>> {
        let mut names = self.names.borrow_mut();
        let names = names.entry(tree.root()).or_insert_with(|| index_schema_names(tree));
        names.get(reference).or_else(|| names.get(&format!("#/definitions/{reference}"))).copied()
    }

    fn open_file(&self, base_tree: &DocumentTree, file: &str) -> Result<&'d DocumentTree, String> {
        if file.contains("://") || file.starts_with("//") {
            return Err(
                "is a URL, which is never fetched; save that file in the document's directory"
                    .into(),
            );
        }
        let root_directory = self.root_directory.as_ref().ok_or(
            "refers to another file, which is not allowed in a fetched document; download all of its files",
        )?;
        let decoded_path = percent_decode_str(file).decode_utf8_lossy().replace('\\', "/");
        let path = base_tree.path.parent().unwrap_or(Path::new("")).join(decoded_path);
        let path = path.canonicalize().map_err(|error| {
            self.missing_files.borrow_mut().insert(path.clone());
            format!("cannot be read: {error}")
        })?;
        if let Some(cached_file) = self.files.borrow().get(&path) {
            return cached_file.clone();
        }
        let relative_path = path.strip_prefix(root_directory).map_err(
            |_| "is outside the root directory; set the source's `root`, or `--root`, to a directory that contains both files",
        )?;
        let extension = path.extension().unwrap_or_default();
        if relative_path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))
            || !["json", "yaml", "yml"]
                .iter()
                .any(|allowed_extension| extension.eq_ignore_ascii_case(allowed_extension))
        {
            return Err("is hidden, or is not a .json, .yaml or .yml file".into());
        }
        let tree = self.load_file(&path);
        self.files.borrow_mut().insert(path, tree.clone());
        tree
    }

    fn load_file(&self, path: &Path) -> Result<&'d DocumentTree, String> {
        let slots = self
            .arena
            .referenced_files
            .get_or_init(|| (0..MAX_FILES).map(|_| OnceCell::new()).collect());
        let slot = slots
            .get(self.files.borrow().len())
            .filter(|_| self.byte_count.get() <= MAX_DOCUMENT_BYTES);
        let slot = slot.ok_or_else(|| {
            format!(
                "exceeds the limit of {MAX_FILES} files or {} MB",
                MAX_DOCUMENT_BYTES / 1_000_000
            )
        })?;
        let mut tree = DocumentTree::read_file(path)
            .map_err(|error| format!("cannot be loaded: {}", error.message))?;
        self.byte_count.update(|byte_count| byte_count + tree.byte_count());
        tree.budget = self.root.tree.budget.clone();
        tree.budget.add_file(tree.byte_count());
        Ok(slot.get_or_init(|| Box::new(tree)))
    }
}

fn index_schema_names(tree: &DocumentTree) -> HashMap<String, Node<'_>> {
    let mut names = HashMap::default();
    for (map, (key, value)) in
        tree.iter_maps().flat_map(|map| std::iter::repeat(map).zip(map.iter_entries()))
    {
        let prefix_names = |name_prefix: String| {
            value.iter_entries().map(move |(name, schema)| (name_prefix.clone() + name, schema))
        };
        match (key, value.as_str()) {
            ("$id", Some(id)) => names.extend([(id.to_owned(), map)]),
            ("$anchor", Some(anchor)) => names.extend([(format!("#{anchor}"), map)]),
            ("$defs" | "definitions", _) => names.extend(prefix_names(format!("#/{key}/"))),
            ("schemas", _) => names.extend(prefix_names(String::new())),
            _ => {}
        }
    }
    names
}

/// Unescapes one reference token of a JSON pointer.
pub fn unescape_pointer_token(escaped_token: &str) -> String {
    escaped_token.replace("~1", "/").replace("~0", "~")
}
