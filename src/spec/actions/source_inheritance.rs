//! Copies a `source` key from a tool, resource, prompt or step into its action.

use super::{file, http, operation, sql};
use crate::spec::syntax::NodeKind;
use crate::spec::{Node, ParseContext, SourceKind};

/// The key, source kinds and shorthand key of each action that has a source.
const SOURCE_ACTIONS: [(&str, &[SourceKind], &str); 4] = [
    (http::KEY.name, http::SOURCE_KINDS, "path"),
    (operation::KEY.name, operation::SOURCE_KINDS, "id"),
    (sql::KEY.name, sql::SOURCE_KINDS, "statement"),
    (file::KEY.name, file::SOURCE_KINDS, "path"),
];

pub fn inherit_sources(context: &mut ParseContext, root: &mut Node) {
    for (key, section_node) in root.entries_mut() {
        if matches!(key.as_str(), "tools" | "resources" | "prompts") {
            for (_, owner) in section_node.entries_mut() {
                inherit_source(context, owner, None);
            }
        }
    }
}

/// Copies the source into the actions of `owner`. Steps and messages inherit `parent_source` if its
/// kind matches. Returns whether `parent_source` was used.
fn inherit_source(
    context: &mut ParseContext,
    owner: &mut Node,
    parent_source: Option<&Node>,
) -> bool {
    let declared_source = owner.get("source").cloned();
    let source = declared_source.as_ref().or(parent_source);
    let source_kind = source.and_then(|source| context.source_kinds.get(source.as_str()?).copied());
    let mut is_used = false;
    for (key, action) in owner.entries_mut() {
        if let ("steps" | "messages", NodeKind::List(child_actions)) =
            (key.as_str(), &mut action.kind)
        {
            child_actions
                .iter_mut()
                .for_each(|child_action| is_used |= inherit_source(context, child_action, source));
        }
        let source_action = SOURCE_ACTIONS.iter().find(|(name, ..)| name == key);
        let (Some(source), Some((_, source_kinds, shorthand_key))) = (source, source_action) else {
            continue;
        };
        if let Some(source_node) = action.get("source") {
            if declared_source.is_some() && source_node.as_str() != source.as_str() {
                context.report_error(
                    &source_node.span,
                    "`source` is set to different values inside and outside the action",
                    "remove one of the two `source` keys",
                );
            }
            is_used |= declared_source.is_some() || source_node.as_str() == source.as_str();
        } else if declared_source.is_some()
            || source_kind.is_none_or(|source_kind| source_kinds.contains(&source_kind))
        {
            if action.as_str().is_some() {
                action.kind = NodeKind::Map(vec![((*shorthand_key).to_owned(), action.clone())]);
            }
            if let NodeKind::Map(keys) = &mut action.kind {
                keys.push(("source".to_owned(), source.clone()));
            }
            is_used = true;
        }
    }
    if let Some(declared_source) =
        declared_source.as_ref().filter(|_| !is_used && !owner.contains_error())
    {
        let hint = "remove `source`: only `http`, `operation`, `sql` and `file` have a source";
        context.report_error(&declared_source.key_span, "`source` is not used by any action", hint);
    }
    is_used && declared_source.is_none()
}
