//! Emits GraphQL operations.

use super::operation::emit_binding;
use crate::codegen::rust::Expr;
use crate::runtime::manifest::GraphQl;

pub fn emit_graphql(operation: &GraphQl) -> Expr<'_> {
    let GraphQl { source, operation_name, document, is_mutation, needs_page_size, binding } =
        operation;
    Expr::call("GraphQl::new", [source.into(), operation_name.into(), document.into()])
        .call_if_true("is_mutation", *is_mutation)
        .call_if_true("needs_page_size", *needs_page_size)
        .call_for_each("bind", binding.as_deref().map(emit_binding))
}
