//! A source file of builder functions, with the imports and embedded files that they use.

use std::collections::{BTreeMap, BTreeSet};

use super::expr::{Expr, ExprKind};
use super::printer::LayoutNode;
use super::{IdentifierScope, format_doc_comment, literal};

/// The files that `include_bytes!` expressions refer to.
#[derive(Default)]
pub struct EmbeddedFiles<'a> {
    /// File contents by path relative to `src`.
    pub contents: BTreeMap<String, &'a [u8]>,
    stems: IdentifierScope,
}

impl<'a> EmbeddedFiles<'a> {
    /// Returns the path of the embedded file that contains `bytes`, adding the file if necessary.
    fn add_file(&mut self, source_path: &str, bytes: &'a [u8]) -> String {
        if let Some((path, _)) =
            self.contents.iter().find(|(_, existing_bytes)| **existing_bytes == bytes)
        {
            return path.clone();
        }
        let file_name = source_path.rsplit(['/', '\\']).next().unwrap_or(source_path);
        let is_valid_extension = |extension: &str| {
            (1..9).contains(&extension.len())
                && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let (stem, extension) = file_name
            .rsplit_once('.')
            .filter(|(_, extension)| is_valid_extension(extension))
            .unwrap_or((file_name, "bin"));
        let path =
            format!("embedded/{}.{extension}", self.stems.allocate_module_name(stem, "file"));
        self.contents.insert(path.clone(), bytes);
        path
    }
}

pub struct SourceFile<'a, 'e> {
    embedded_files: &'e mut EmbeddedFiles<'a>,
    /// The number of directories between `src` and the file.
    depth: usize,
    indents_json: bool,
    imported_types: BTreeSet<&'static str>,
    functions: String,
}

impl<'a, 'e> SourceFile<'a, 'e> {
    pub fn new(
        embedded_files: &'e mut EmbeddedFiles<'a>,
        depth: usize,
        indents_json: bool,
    ) -> Self {
        let (imported_types, functions) = Default::default();
        Self { embedded_files, depth, indents_json, imported_types, functions }
    }

    /// Imports the manifest type that `path` starts with, if it starts with a type.
    pub fn import_type(&mut self, path: &'static str) {
        if path.starts_with(|character: char| character.is_ascii_uppercase()) {
            self.imported_types.extend(path.split("::").next());
        }
    }

    /// Adds `pub fn name() -> return_type { body }`.
    pub fn add_function(
        &mut self,
        doc_comment: &str,
        name: &str,
        return_type: &str,
        body: Expr<'a>,
    ) {
        let (doc_comment, body) = (format_doc_comment("///", doc_comment), self.lower_expr(body));
        self.functions += &format!("\n{doc_comment}pub fn {name}() -> {return_type} {{");
        body.print_body(&mut self.functions);
        self.functions += "\n}\n";
    }

    /// Returns `header`, followed by the imports and the functions.
    pub fn into_text(self, header: &str) -> String {
        let imports = match Vec::from_iter(self.imported_types).as_slice() {
            [] => String::new(),
            [name] => format!("\nuse crate::runtime::manifest::{name};\n"),
            names => {
                let lines = names.chunks(6).map(|names| names.join(", "));
                match Vec::from_iter(lines).as_slice() {
                    [line] => format!("\nuse crate::runtime::manifest::{{{line}}};\n"),
                    lines => format!(
                        "\nuse crate::runtime::manifest::{{\n    {},\n}};\n",
                        lines.join(",\n    ")
                    ),
                }
            }
        };
        [header, &imports, &self.functions].concat()
    }

    fn lower_expr(&mut self, expr: Expr<'a>) -> LayoutNode {
        match expr.0 {
            ExprKind::Verbatim(code) => LayoutNode::Atom(vec![code]),
            ExprKind::Path(path) => {
                self.import_type(path);
                LayoutNode::Atom(vec![path.to_owned()])
            }
            ExprKind::String(text) => LayoutNode::Atom(literal::format_text_lines(text)),
            ExprKind::Json(json) => {
                LayoutNode::Atom(literal::format_json_lines(json, self.indents_json))
            }
            ExprKind::Call(path, arguments) => {
                self.import_type(path);
                self.lower_list(format!("{path}("), arguments, ')')
            }
            ExprKind::MethodChain(receiver, calls) => {
                let mut chain_nodes = vec![self.lower_expr(*receiver)];
                for (name, arguments) in calls {
                    chain_nodes.push(self.lower_list(format!(".{name}("), arguments, ')'));
                }
                LayoutNode::Chain(chain_nodes)
            }
            ExprKind::Slice(items) => self.lower_list("&[".to_owned(), items, ']'),
            ExprKind::IncludeBytes { file_name, bytes } => {
                let path =
                    "../".repeat(self.depth) + &self.embedded_files.add_file(file_name, bytes);
                let path = literal::format_string_literal(&path);
                LayoutNode::Atom(vec![format!("include_bytes!({path})")])
            }
        }
    }

    fn lower_list(
        &mut self,
        open_delimiter: String,
        items: Vec<Expr<'a>>,
        close_delimiter: char,
    ) -> LayoutNode {
        let items = items.into_iter().map(|item| self.lower_expr(item)).collect();
        LayoutNode::List { open_delimiter, items, close_delimiter }
    }
}
