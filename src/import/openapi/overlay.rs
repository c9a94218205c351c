//! Applies Overlay 1.0 and 1.1 documents, whose actions select their targets by JSONPath.

use serde_json_path::{JsonPath, PathElement};

use super::document::unescape_pointer_token;
use super::limits::{MAX_NESTING_DEPTH, MAX_OVERLAY_BYTES};
use super::tree::{DocumentTree, Node, NodeKind};
use crate::diagnostic::Diagnostic;
use crate::runtime::Json;

/// Applies each action in order. An unmatched action is only a warning, since APIs change.
pub fn apply_overlay(
    overlay: &DocumentTree,
    document: &mut Json,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let root = overlay.root();
    let is_overlay = root.get_str("overlay").is_some_and(|version| version.starts_with('1'));
    let Some(actions) = root
        .get("actions")
        .filter(|actions_node| is_overlay && actions_node.kind() == NodeKind::List)
    else {
        let message = format!("{} is not an Overlay document", overlay.path.display());
        let hint = "expected `overlay: 1.0.0` or `1.1.0`, and a list of `actions`";
        return diagnostics.push(Diagnostic::error(message).hint(hint));
    };
    let mut remaining_bytes = MAX_OVERLAY_BYTES;
    for action in actions.iter_items() {
        if let Err(diagnostic) = apply_action(action, document, &mut remaining_bytes) {
            diagnostics.push(action.get("target").unwrap_or(action).attach_location(*diagnostic));
        }
        if remaining_bytes == 0 {
            return;
        }
    }
}

/// Applies one overlay action. `remaining_bytes` limits growth, since each `copy` can double the
/// document's size.
fn apply_action(
    action: Node<'_>,
    document: &mut Json,
    remaining_bytes: &mut usize,
) -> Result<(), Box<Diagnostic>> {
    let parse_path = |key: &str| {
        let text = action.get_str(key).ok_or_else(|| format!("the overlay action has no `{key}`"));
        let parse_json_path = |text| {
            JsonPath::parse(text)
                .map_err(|error| format!("`{text}` is not a valid JSONPath: {error}"))
        };
        text.and_then(parse_json_path).map_err(|message| Box::new(Diagnostic::error(message)))
    };
    let located_nodes = parse_path("target")?.query_located(document).dedup();
    let mut targets: Vec<(String, Option<usize>)> = located_nodes
        .locations()
        .map(|location| {
            (location.to_json_pointer(), location.last().and_then(PathElement::as_index))
        })
        .collect();
    if targets.is_empty() {
        return Err(Diagnostic::warning(
            "the `target` of the overlay action matches nothing in the document",
        )
        .into());
    }
    if action.is_set("remove") {
        // Sort the targets by descending depth and index, so that no removal shifts another target.
        targets.sort_by_key(|(pointer, index)| {
            std::cmp::Reverse((pointer.matches('/').count(), *index))
        });
        targets.iter().for_each(|(pointer, index)| remove_value(document, pointer, *index));
        return Ok(());
    }
    let update = match (action.get("update"), action.get("copy")) {
        (Some(update), _) => update.to_json(),
        (None, Some(_)) => parse_path("copy")?
            .query(document)
            .exactly_one()
            .map_err(|error| {
                let match_count = error.as_more_than_one().unwrap_or(0);
                Diagnostic::error(format!(
                    "`copy` matches {match_count} values; expected exactly 1"
                ))
            })?
            .clone(),
        (None, None) => return Ok(()),
    };
    let max_depth = targets.iter().map(|(pointer, _)| pointer.matches('/').count()).max();
    if max_depth.unwrap_or(0) + measure_depth(&update) > MAX_NESTING_DEPTH {
        let message =
            format!("the overlay action exceeds the nesting limit of {MAX_NESTING_DEPTH} levels");
        return Err(Diagnostic::error(message).into());
    }
    let added_bytes = update.to_string().len().saturating_mul(targets.len());
    *remaining_bytes = remaining_bytes.saturating_sub(added_bytes);
    if *remaining_bytes == 0 {
        let message =
            format!("the overlay adds more than the limit of {} MB", MAX_OVERLAY_BYTES / 1_000_000);
        return Err(Diagnostic::error(message).into());
    }
    for (pointer, _) in targets {
        match document.pointer_mut(&pointer) {
            Some(Json::Array(items)) if !update.is_array() => items.push(update.clone()),
            Some(target) => merge_value(target, &update),
            None => {}
        }
    }
    Ok(())
}

fn measure_depth(value: &Json) -> usize {
    match value {
        Json::Array(items) => 1 + items.iter().map(measure_depth).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn remove_value(document: &mut Json, pointer: &str, index: Option<usize>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    match (document.pointer_mut(parent), index) {
        (Some(Json::Array(items)), Some(index)) if index < items.len() => drop(items.remove(index)),
        (Some(Json::Object(fields)), _) => drop(fields.shift_remove(&unescape_pointer_token(key))),
        _ => {}
    }
}

fn merge_value(target: &mut Json, update: &Json) {
    match (target, update) {
        (Json::Object(fields), Json::Object(updates)) => {
            for (key, update) in updates {
                merge_value(fields.entry(key).or_insert(Json::Null), update);
            }
        }
        (Json::Array(items), Json::Array(new_items)) => items.extend(new_items.iter().cloned()),
        (target, update) => *target = update.clone(),
    }
}
