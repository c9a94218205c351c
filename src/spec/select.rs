//! Parses `select`, which is a JMESPath expression.

use super::{Node, ParseContext};
use crate::runtime::SelectExpression;

pub fn read_select(context: &mut ParseContext, node: &Node) -> Option<SelectExpression> {
    let text = node.as_str()?;
    let select_expression = SelectExpression::new(text.to_owned());
    match select_expression.list_unknown_functions() {
        Ok(unknown_functions) => {
            for name in unknown_functions {
                let hint = context.suggest_or_list_names(
                    name,
                    SelectExpression::list_functions(),
                    "the functions include",
                );
                let span = context.locate_substring(node, &format!("{name}("));
                context.report_error(&span, format!("JMESPath has no function `{name}`"), hint);
            }
            if let Some(operator) =
                ["== \"", "==\"", "!= \"", "!=\""].iter().find(|operator| text.contains(*operator))
            {
                let message = "in JMESPath, \"...\" is a quoted identifier, so the expression does not compare with a string";
                context.report_warning(
                    &context.locate_substring(node, operator),
                    message,
                    "put a string literal in single quotes",
                );
            }
        }
        Err((offset, reason)) => {
            let hint = if text.contains("{{") {
                "`select` is not a template; use `text` or a `value` step to read the input"
            } else if text.starts_with(['.', '$']) {
                "a path starts with its first field, as in `items[].name`"
            } else {
                "write the expression as `items[].{id: id, name: name}`, with 'text' and `5` for literals"
            };
            let span = context.locate_range(node, *offset..offset + 1);
            let reason = reason.trim_start_matches("Parse error: ");
            context.report_error(
                &span,
                format!("the expression is not valid JMESPath: {reason}"),
                hint,
            );
        }
    }
    Some(select_expression)
}
