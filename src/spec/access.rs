//! Parses the `allow` key of a tool, resource, prompt or source.

use super::{Key, Node, ParseContext, TemplateScope, ValueType};
use crate::runtime::manifest::{CallerAuth, TemplateText};

pub const KEY: Key = Key::new(
    "allow",
    ValueType::Scalar,
    "A condition on `caller`, such as `caller.claims.team == 'ops'`. If the condition is false, the caller can neither list nor use the tool, resource or prompt. A source's condition applies to each tool, resource and prompt that uses the source.",
);

/// Reads the condition under the `allow` key of `parent`.
pub fn read_allow(context: &mut ParseContext, parent: &Node) -> Option<TemplateText> {
    let scope = TemplateScope::PUBLIC.with_caller();
    Some(context.read_condition(parent.get(KEY.name)?, scope)?.into())
}

/// Reads each source's `allow`, and warns of conditions that no caller can satisfy.
/// Must run after `serve` is read.
pub fn read_source_conditions(context: &mut ParseContext, root: &Node) {
    for (name, source) in root.get_entries("sources") {
        let entry = read_allow(context, source).map(|text| (name.to_owned().into(), text));
        context.manifest.source_conditions.extend(entry);
    }
    let auth = context.manifest.listener.as_ref().and_then(|listener| listener.auth.as_ref());
    if auth.is_some_and(CallerAuth::identifies_callers) || context.error_count() > 0 {
        return;
    }
    let sections = ["sources", "tools", "resources", "prompts"];
    let items = sections.into_iter().flat_map(|section| root.get_entries(section));
    for condition in items.filter_map(|(_, item)| item.get(KEY.name)) {
        context.report_warning(
            &condition.key_span,
            "`allow` rejects every client, because `serve.auth` does not identify callers",
            "set `serve.auth.oauth` or `serve.auth.tokens`",
        );
    }
}
