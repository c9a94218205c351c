//! Generates an operation for each field of the query and mutation types.

use apollo_compiler::ast::{FieldDefinition, OperationType, Value, VariableDefinition};
use apollo_compiler::executable::{Field, Operation, SelectionSet};
use apollo_compiler::{ExecutableDocument, Name, Node, Schema};

use super::importer::Importer;
use super::selection::{SelectionBuilder, has_required_argument, is_connection};
use crate::import::operation::OperationEntry;

const NAMESPACE_SUFFIXES: [&str; 5] = ["Mutation", "Mutations", "Namespace", "Operations", "Ops"];

pub fn import_root_fields(importer: &mut Importer<'_>) -> Vec<OperationEntry> {
    let (schema, budget) = (importer.schema, importer.budget);
    let mut selection_builder = SelectionBuilder::new(schema, budget);
    let mut entries = Vec::new();
    for operation_type in [OperationType::Query, OperationType::Mutation] {
        let root = schema.root_operation(operation_type).and_then(|name| schema.get_object(name));
        let Some(root) = root else { continue };
        for definition in root.fields.values().take_while(|_| budget.consume_budget(1)) {
            let selection_set = selection_builder
                .build_selection(definition.ty.inner_named_type(), operation_type.is_mutation());
            let operation = build_operation(operation_type, &root.name, definition, selection_set);
            let mut entry = importer.import_operation(
                &Node::new(operation),
                &ExecutableDocument::new(),
                needs_page_size(schema, definition),
            );
            if operation_type.is_mutation() && is_namespace(schema, definition) {
                let reason = "the field's type contains nested mutations, which a default selection would run";
                let warning = importer.warn_skipped_operation(
                    &entry.route,
                    reason,
                    definition.name.location(),
                );
                entry.import_result =
                    Err(warning.hint("write each mutation in a file under `operations`"));
            }
            entries.push(entry);
        }
    }
    entries
}

/// Builds an operation that is named after its root field and has a variable for each argument.
fn build_operation(
    operation_type: OperationType,
    root_type: &Name,
    definition: &Node<FieldDefinition>,
    selection_set: SelectionSet,
) -> Operation {
    let mut field =
        Field { selection_set, ..Field::new(definition.name.clone(), definition.clone()) };
    let mut variables = Vec::new();
    for argument in &definition.arguments {
        let name = argument.name.clone();
        // An omitted variable selects the server's current default, even for a non-null argument.
        let variable_type = if argument.is_required() {
            argument.ty.clone()
        } else {
            (*argument.ty).clone().nullable().into()
        };
        field = field.with_argument(name.clone(), Value::Variable(name.clone()));
        variables.push(
            VariableDefinition {
                name,
                ty: variable_type,
                default_value: None,
                directives: Default::default(),
            }
            .into(),
        );
    }
    let mut selection_set = SelectionSet::new(root_type.clone());
    selection_set.push(field);
    let name = Some(definition.name.clone());
    Operation { operation_type, name, variables, directives: Default::default(), selection_set }
}

/// Returns whether `field` needs a page size. Many servers reject a connection query with neither
/// `first` nor `last`.
fn needs_page_size(schema: &Schema, field: &FieldDefinition) -> bool {
    let is_optional_size = |name: &str| {
        field.argument_by_name(name).map(|argument| {
            argument.ty.inner_named_type() == "Int"
                && argument.ty.is_named()
                && !argument.ty.is_non_null()
                && argument.default_value.is_none()
        })
    };
    is_connection(schema, field.ty.inner_named_type())
        && is_optional_size("first") == Some(true)
        && is_optional_size("last").unwrap_or(field.argument_by_name("before").is_none())
}

/// Returns whether the fields of the type that `mutation` returns are probably mutations
/// themselves.
fn is_namespace(schema: &Schema, mutation: &FieldDefinition) -> bool {
    let Some(object) = schema.get_object(mutation.ty.inner_named_type()) else { return false };
    let iter_fields = || object.fields.values();
    if NAMESPACE_SUFFIXES.iter().any(|suffix| object.name.ends_with(suffix)) {
        // Graphene also uses these suffixes for a mutation's result type.
        return mutation.arguments.is_empty()
            || iter_fields().any(|field| !field.arguments.is_empty());
    }
    schema.root_operation(OperationType::Mutation) == Some(&object.name)
        || iter_fields().filter(|field| has_required_argument(field)).count() * 2
            >= object.fields.len().max(1)
}
