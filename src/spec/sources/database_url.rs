//! Parses the URL of a database server.

use crate::runtime::Template;
use crate::spec::{Node, ParseContext, TemplateScope};

/// Reads a database URL template. `parse_password` returns the URL's password, or an error message
/// if the URL is invalid.
pub fn read_url(
    context: &mut ParseContext,
    node: &Node,
    parse_password: impl Fn(&str) -> Result<Option<String>, String>,
) -> Option<Template> {
    let url = context.read_template(node, TemplateScope::SOURCE)?;
    let hint =
        "read the whole URL from a variable with `secret: true`, as \"{{ env.DATABASE_URL }}\"";
    match parse_password(&url.source) {
        Err(reason) if url.is_literal() => {
            context.report_error(&node.span, format!("the database URL {reason}"), hint);
        }
        Ok(Some(password)) if !password.contains('{') => {
            context.register_secret(&node.span);
            context.report_warning(
                &node.span,
                "the password in the database URL would be compiled into the server",
                hint,
            );
        }
        _ => {}
    }
    Some(url)
}
