//! Reports the results of type checking at their locations in the spec.

use std::collections::HashMap;
use std::path::Path;

use super::ResponseTypeMode;
use crate::diagnostic::Diagnostic;
use crate::runtime::response_type::TypeResolver;
use crate::spec::syntax::Span;
use crate::spec::{Node, ParseContext, actions};
use crate::typecheck::{self, KeyPath, MismatchKind, TypeMismatch};

/// The node of each tool, resource and prompt, by section and name.
struct NodeIndex<'n>(HashMap<(&'n str, &'n str), &'n Node>);

impl<'n> NodeIndex<'n> {
    fn new(root: &'n Node) -> Self {
        let entries = root.entries().flat_map(|(section, owners)| {
            owners.entries().map(move |(name, node)| ((section, name), node))
        });
        Self(entries.collect())
    }

    fn find_node(&self, key_path: &KeyPath) -> Option<&'n Node> {
        let [section, name, keys @ ..] = &key_path[..] else { return None };
        let owner: &'n Node = self.0.get(&(section.as_str(), name.as_str()))?;
        keys.iter().try_fold(owner, |node, key| {
            node.get(key).or_else(|| node.items().get(key.parse::<usize>().ok()?))
        })
    }
}

pub fn check_expressions(context: &mut ParseContext, root: &Node) {
    let index = NodeIndex::new(root);
    if let ResponseTypeMode::LiveCheck { env_file } = &context.options.response_types {
        check_statements(context, &index, env_file.as_deref());
    }
    let manifest = &context.manifest;
    let resolver = TypeResolver::new(&manifest.response_types);
    let tools = (manifest.tools.iter())
        .filter(|tool| index.0.contains_key(&("tools", &*tool.name)))
        .map(|tool| (typecheck::analyze_tool(&resolver, tool), tool.declared_output().is_some()));
    let resources =
        manifest.resources.iter().map(|item| typecheck::analyze_resource(&resolver, item));
    let prompts = manifest.prompts.iter().map(|item| typecheck::analyze_prompt(&resolver, item));
    let mismatches: Vec<_> = tools
        .chain(resources.chain(prompts).map(|analysis| (analysis, false)))
        .filter(|(analysis, has_output)| analysis.has_response_type || *has_output)
        .flat_map(|(analysis, _)| analysis.mismatches)
        .collect();
    for mismatch in &mismatches {
        if let Some(node) = index.find_node(&mismatch.key_path) {
            report_mismatch(context, node, mismatch);
        }
    }
}

fn check_statements(context: &mut ParseContext, index: &NodeIndex<'_>, env_file: Option<&Path>) {
    let variables = context.variables.values().cloned().collect();
    let failures = match typecheck::describe_statements(&mut context.manifest, variables, env_file)
    {
        Ok(failures) => failures,
        Err(error) => return context.add_diagnostic(Diagnostic::error(format!("{error:#}"))),
    };
    for (key_path, reason) in failures {
        if let Some(sql) = index.find_node(&key_path).and_then(|node| node.get("sql")) {
            let span = &sql.get("statement").unwrap_or(sql).span;
            context.report_error(span, "the database cannot prepare this statement", reason);
        }
    }
}

fn report_mismatch(context: &mut ParseContext, node: &Node, mismatch: &TypeMismatch) {
    let operand = match &*mismatch.operand {
        "" => "this value".to_owned(),
        path => format!("`{path}`"),
    };
    let (name, message, hint) = match &mismatch.kind {
        MismatchKind::MissingField { name, known_fields: available_fields } => {
            let available_fields = available_fields.iter().map(String::as_str);
            let hint =
                context.suggest_or_list_names(name, available_fields, "the available fields are");
            (&**name, format!("{operand} has no field `{name}`"), hint)
        }
        MismatchKind::NotObject { name, actual, is_array } => {
            let hint = if *is_array {
                format!(
                    "{operand} is an array, so read `{name}` from its elements; its type is `{actual}`"
                )
            } else {
                format!("the value's type is `{actual}`")
            };
            (&**name, format!("{operand} has no field `{name}`"), hint)
        }
        MismatchKind::NotArray { actual } => {
            ("", format!("{operand} is not an array"), format!("the value's type is `{actual}`"))
        }
    };
    let message = format!("in `{}`, {message}", mismatch.key_path[1]);
    for span in locate_access(context, node, mismatch, name) {
        context.report_warning(&span, &message, &hint);
    }
}

/// Returns the spec spans of the access in `mismatch`. The manifest's expression is the spec's
/// expression with inserted text, so the access is located by the number of preceding occurrences
/// of `name`. Identical strings under `node` each produce a span.
fn locate_access(
    context: &ParseContext,
    node: &Node,
    mismatch: &TypeMismatch,
    name: &str,
) -> Vec<Span> {
    let occurrence =
        find_words(&mismatch.source, name).take_while(|&offset| offset < mismatch.offset).count();
    let mut pending_nodes =
        vec![actions::find_actions(node).next().map_or(node, |(_, action)| action)];
    let mut candidates = Vec::new();
    while let Some(node) = pending_nodes.pop() {
        pending_nodes.extend(node.children());
        let text = node.as_str().filter(|text| is_subsequence(text.trim(), &mismatch.source));
        candidates.extend(text.map(|text| (node, text)));
    }
    let Some(max_length) = candidates.iter().map(|(_, text)| text.trim().len()).max() else {
        return vec![node.span.clone()];
    };
    candidates.retain(|(_, text)| text.trim().len() == max_length);
    let locate_name = |(node, text): (&Node, &str)| match find_words(text, name).nth(occurrence) {
        Some(offset) => context.locate_range(node, offset..offset + name.len()),
        None => node.span.clone(),
    };
    candidates.into_iter().map(locate_name).collect()
}

/// Returns the offset of each occurrence of `word` that is not part of a longer identifier.
fn find_words(text: &str, word: &str) -> impl Iterator<Item = usize> {
    let is_identifier_char = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(word).map(|(offset, _)| offset).filter(move |&offset| {
        !word.is_empty()
            && !text[..offset].ends_with(is_identifier_char)
            && !text[offset + word.len()..].starts_with(is_identifier_char)
    })
}

fn is_subsequence(subsequence: &str, text: &str) -> bool {
    let mut characters = text.chars();
    subsequence.chars().all(|expected| characters.any(|actual| actual == expected))
}
