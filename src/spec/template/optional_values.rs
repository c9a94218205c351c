//! Checks templates that render values which may be undefined.

use std::collections::HashSet;

use super::scan::Reference;
use crate::runtime::Template;
use crate::spec::{Node, ParseContext};

/// Warns about the first optional input that is rendered without a guard.
pub fn check_optional_inputs(context: &mut ParseContext, node: &Node, references: &[Reference]) {
    let iter_inputs = || {
        references.iter().filter_map(|reference| match reference {
            Reference::Name { root, field, is_rendered, span, .. } if root == "input" => {
                Some((field.as_deref(), *is_rendered, span))
            }
            _ => None,
        })
    };
    let guarded_names: HashSet<_> =
        iter_inputs().filter(|(_, is_rendered, _)| !is_rendered).map(|(name, ..)| name).collect();
    let is_optional = |name: &str| context.inputs.get(name).is_some_and(|input| input.is_optional);
    let mut unguarded_inputs = iter_inputs()
        .filter(|(name, ..)| !guarded_names.contains(name) && !guarded_names.contains(&None));
    if let Some((Some(name), _, span)) =
        unguarded_inputs.find(|(name, ..)| name.is_some_and(is_optional))
    {
        let hint = format!(
            "set a `default`, or reference the input inside `{{% if input.{name} %}}`; in `query` or `json` an unset value is omitted"
        );
        let message = format!("this template fails when the optional input `{name}` is not set");
        context.report_warning(&context.locate_range(node, span.clone()), message, hint);
    }
}

/// Reports `previous` in string interpolation, which fails in the first iteration. A single
/// expression with `previous` is omitted instead.
pub fn check_first_iteration(
    context: &mut ParseContext,
    node: &Node,
    template: &Template,
    references: &[Reference],
) {
    let previous_reference = references.iter().find_map(|reference| match reference {
        Reference::Name { root, field: Some(_), span, .. } if root == "previous" => Some(span),
        _ => None,
    });
    if let Some(span) = previous_reference
        .filter(|_| template.as_single_expression().is_none() && !template.source.contains("if "))
    {
        let hint = "make the whole value one `{{ expression }}`, which is omitted when undefined, or guard the expression with `if previous`";
        context.report_error(
            &context.locate_range(node, span.clone()),
            "`previous` is undefined in the first iteration, so this template fails",
            hint,
        );
    }
}
