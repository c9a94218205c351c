//! Loads a schema, and checks the rules that operations depend on.
//!
//! Deployed schemas violate other rules of the specification, for example with undeclared
//! directives, and their users cannot change them. Those rules are not checked.

use std::path::Path;

use apollo_compiler::ast::{DirectiveList, Document, FieldDefinition, OperationType};
use apollo_compiler::collections::IndexMap;
use apollo_compiler::schema::{Component, ExtendedType};
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Schema};

use super::introspection;
use super::syntax::SourceFiles;
use crate::diagnostic::{Diagnostic, Severity};

const MAX_REPORTED_REFERENCES: usize = 100;

/// Parses SDL or introspection JSON.
pub fn parse_schema_document(
    text: String,
    path: &Path,
    sources: &mut SourceFiles,
) -> Result<Document, Box<Diagnostic>> {
    if !text.trim_start().starts_with('{') {
        return sources.parse_document(text, path);
    }
    let sdl = introspection::convert_to_sdl(&text, path)?;
    sources.parse_document(sdl, Path::new(&format!("{} (as SDL)", path.display())))
}

/// Builds and validates the schema. Returns `None` only after adding an error to `diagnostics`.
pub fn build_schema(
    document: &Document,
    path: &Path,
    sources: &SourceFiles,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Valid<Schema>> {
    let builder = Schema::builder().adopt_orphan_extensions().ignore_builtin_redefinitions();
    let (schema, build_errors) = match builder.add_ast(document).build() {
        Ok(schema) => (schema, None),
        Err(build_failure) => (build_failure.partial, Some(build_failure.errors)),
    };
    if schema.root_operation(OperationType::Query).is_none()
        && schema.root_operation(OperationType::Mutation).is_none()
    {
        let message = format!("{} has no query or mutation type", path.display());
        let hint =
            "expected a schema with `type Query`; list files of operations under `operations`";
        diagnostics.push(Diagnostic::error(message).hint(hint));
        return None;
    }
    diagnostics.extend(build_errors.iter().flat_map(|errors| sources.convert_errors(errors)).map(
        |error| Diagnostic {
            severity: Severity::Warning,
            ..error.hint("the invalid definition is ignored")
        },
    ));
    let errors = check_references(&schema, sources);
    let is_valid = errors.is_empty();
    diagnostics.extend(errors);
    is_valid.then(|| Valid::assume_valid(schema))
}

/// Checks that each type reference resolves to a type of the required kind.
fn check_references(schema: &Schema, sources: &SourceFiles) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    let mut check_reference =
        |name: &Name, expected: &str, is_expected: fn(&ExtendedType) -> bool| {
            let error = match schema.types.get(name) {
                _ if errors.len() >= MAX_REPORTED_REFERENCES => return,
                Some(definition) if is_expected(definition) => return,
                Some(_) => Diagnostic::error(format!("`{name}` is not {expected}")),
                None => Diagnostic::error(format!("the type `{name}` is not defined"))
                    .hint(format!("define the type, for example as `scalar {name}`")),
            };
            errors.push(sources.attach_location(error, name.location()));
        };
    for (_, name) in schema.schema_definition.iter_root_operations() {
        check_reference(name, "an object type", ExtendedType::is_object);
    }
    for definition in schema.types.values() {
        let mut inputs = Vec::new();
        for field in get_fields(definition).into_iter().flat_map(IndexMap::values) {
            check_reference(
                field.ty.inner_named_type(),
                "an output type",
                ExtendedType::is_output_type,
            );
            inputs.extend(field.arguments.iter().map(|argument| &argument.ty));
        }
        if let Some(input) = definition.as_input_object() {
            inputs.extend(input.fields.values().map(|field| &field.ty));
        }
        for input in inputs {
            check_reference(input.inner_named_type(), "an input type", ExtendedType::is_input_type);
        }
        for member in definition.as_union().into_iter().flat_map(|union| &union.members) {
            check_reference(member, "an object type", ExtendedType::is_object);
        }
    }
    errors
}

/// Returns the fields of an object type or an interface.
pub fn get_fields(
    definition: &ExtendedType,
) -> Option<&IndexMap<Name, Component<FieldDefinition>>> {
    match definition {
        ExtendedType::Object(object) => Some(&object.fields),
        ExtendedType::Interface(interface) => Some(&interface.fields),
        _ => None,
    }
}

/// Returns the `reason` of `@deprecated`, or an empty string if the directive has no reason.
pub fn find_deprecation_reason(directives: &DirectiveList) -> Option<&str> {
    let reason = directives.get("deprecated")?.specified_argument_by_name("reason");
    Some(reason.and_then(|reason| reason.as_str()).unwrap_or_default())
}
