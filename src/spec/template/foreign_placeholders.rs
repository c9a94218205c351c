//! Detects the placeholder syntax of other tools, which a template treats as literal text.

use super::TemplateScope;
use crate::spec::syntax::Span;
use crate::spec::{Node, ParseContext};

/// Reports the first `{id}` or `${NAME}` in `node`: an error if the placeholder is the whole value,
/// or else a warning.
pub fn check_placeholders(context: &mut ParseContext, node: &Node, scope: TemplateScope) {
    let text = node.as_str().unwrap_or_default();
    let Some((span, root, name)) = find_placeholder(context, text, scope) else { return };
    if let Some(input) = context.inputs.get_mut(name) {
        input.is_used = true;
    }
    let message = format_placeholder_message(&text[span.clone()]);
    let hint = format!("did you mean `{{{{ {root}.{name} }}}}`?");
    let report_diagnostic = if span.len() == text.len() {
        ParseContext::report_error
    } else {
        ParseContext::report_warning
    };
    report_diagnostic(context, &context.locate_range(node, span), message, hint);
}

pub fn format_placeholder_message(placeholder: &str) -> String {
    format!("`{placeholder}` is literal text and is not substituted")
}

/// Returns the placeholder's span, its intended root (`input` or `env`), and its name.
fn find_placeholder<'a>(
    context: &ParseContext,
    text: &'a str,
    scope: TemplateScope,
) -> Option<(Span, &'static str, &'a str)> {
    if let Some(name) = text.strip_prefix('$').filter(|name| context.variables.contains_key(*name))
    {
        return Some((0..text.len(), "env", name));
    }
    let mut depth = 0_usize;
    for (offset, brace) in text
        .match_indices(['{', '}'])
        .take_while(|(offset, _)| !text[*offset..].starts_with("{% raw"))
    {
        depth = if brace == "{" { depth + 1 } else { depth.saturating_sub(1) };
        let (preceding_text, following_text) = (&text[..offset], &text[offset + 1..]);
        let length = following_text
            .find(|character: char| !character.is_alphanumeric() && !"_.-".contains(character))
            .unwrap_or(0);
        // Nested braces are a template tag or a GraphQL selection, except inside a JSON string.
        if brace == "}"
            || length == 0
            || !following_text[length..].starts_with('}')
            || (depth > 1 && !preceding_text.ends_with('"'))
        {
            continue;
        }
        let name = following_text[..length].trim_start_matches("input.").trim_start_matches("env.");
        let span = offset - usize::from(preceding_text.ends_with('$'))..offset + length + 2;
        if scope.input && context.inputs.contains_key(name) {
            return Some((span, "input", name));
        }
        if context.variables.contains_key(name)
            || (preceding_text == "$" && span.len() == text.len())
        {
            return Some((span, "env", name));
        }
    }
    None
}
