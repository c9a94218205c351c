//! Reads the user's operations and fragments, and validates them against the schema.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use apollo_compiler::ast::{self, Definition};
use apollo_compiler::executable::{Operation, Selection};
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Name, Schema};
use indexmap::IndexSet;

use super::schema::get_fields;
use super::syntax::{SourceFiles, read_file};
use crate::diagnostic::{Diagnostic, SourceLocation};
use crate::runtime::find_closest_name;

/// Returns `path` and, if it is a directory, its subdirectories and GraphQL files in name order.
/// Hidden entries and symlinks to directories are skipped.
pub fn list_document_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = vec![path.to_owned()];
    if !path.metadata()?.is_dir() {
        return Ok(paths);
    }
    let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let is_document = path.extension().is_some_and(|name| {
            name.eq_ignore_ascii_case("graphql") || name.eq_ignore_ascii_case("gql")
        });
        if entry.file_type()?.is_dir() || (is_document && path.is_file()) {
            paths.extend(list_document_files(&path)?);
        }
    }
    Ok(paths)
}

/// Merges `files` into one document. Returns `None` only after adding an error to `diagnostics`.
pub fn load_documents(
    files: &[PathBuf],
    schema: &Valid<Schema>,
    sources: &mut SourceFiles,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Valid<ExecutableDocument>> {
    let (mut parsed_documents, mut errors) = (Vec::new(), Vec::new());
    for file in files {
        match read_file(file).and_then(|text| sources.parse_document(text, file)) {
            Ok(document) => parsed_documents.push(document),
            Err(error) => errors.push(*error),
        }
    }
    let definitions = parsed_documents.iter().flat_map(|document| &document.definitions);
    for operation in definitions.filter_map(Definition::as_operation_definition) {
        if operation.name.is_none() {
            let hint = "the operation's name becomes the tool's name, as in `query GetUser { … }`";
            let error = Diagnostic::error("the GraphQL operation has no name").hint(hint);
            errors.push(sources.attach_location(error, operation.location()));
        }
    }
    let validation_result = if errors.is_empty() {
        validate_documents(&parsed_documents, schema, sources)
    } else {
        Err(errors)
    };
    validation_result.map_err(|errors| diagnostics.extend(errors)).ok()
}

fn validate_documents(
    parsed_documents: &[ast::Document],
    schema: &Valid<Schema>,
    sources: &SourceFiles,
) -> Result<Valid<ExecutableDocument>, Vec<Diagnostic>> {
    let mut build_errors = DiagnosticList::new(Default::default());
    let mut builder = ExecutableDocument::builder(Some(schema), &mut build_errors);
    parsed_documents.iter().for_each(|document| builder.add_ast_document(document, true));
    let mut document = builder.build();
    // Validation would add cascading errors, such as an unused variable.
    if !build_errors.is_empty() {
        let unknown_fields = find_unknown_fields(parsed_documents, schema, sources);
        let add_hint = |mut error: Diagnostic| {
            let field = error
                .location
                .as_ref()
                .and_then(|location| unknown_fields.get(&get_position(location)));
            error.hint = field.and_then(|(parent, name)| suggest_field(schema, parent, name));
            error
        };
        return Err(sources.convert_errors(&build_errors).map(add_hint).collect());
    }
    // An unused fragment is invalid in a request, but normal in a shared file.
    let used_fragments =
        collect_fragment_names(&document, document.operations.iter().map(|operation| &**operation));
    document.fragments.retain(|name, _| used_fragments.contains(name));
    document
        .validate(schema)
        .map_err(|validation_error| sources.convert_errors(&validation_error.errors).collect())
}

/// Returns the fragments that `operations` use, directly or through other fragments.
pub fn collect_fragment_names<'d>(
    document: &'d ExecutableDocument,
    operations: impl IntoIterator<Item = &'d Operation>,
) -> IndexSet<Name> {
    let mut names = IndexSet::new();
    let mut pending_selections =
        Vec::from_iter(operations.into_iter().map(|operation| &operation.selection_set));
    while let Some(selection_set) = pending_selections.pop() {
        pending_selections.extend(selection_set.selections.iter().filter_map(|selection| {
            match selection {
                Selection::Field(field) => Some(&field.selection_set),
                Selection::InlineFragment(fragment) => Some(&fragment.selection_set),
                Selection::FragmentSpread(spread) => {
                    let fragment = spread.fragment_def(document)?;
                    names.insert(fragment.name.clone()).then_some(&fragment.selection_set)
                }
            }
        }));
    }
    names
}

fn get_position(location: &SourceLocation) -> (PathBuf, usize) {
    (location.file.clone(), location.span.start)
}

/// Maps the position of each field that its parent type does not define to the parent type and the
/// field name.
fn find_unknown_fields<'d>(
    parsed_documents: &'d [ast::Document],
    schema: &'d Schema,
    sources: &SourceFiles,
) -> HashMap<(PathBuf, usize), (&'d Name, &'d Name)> {
    let definitions = parsed_documents.iter().flat_map(|document| &document.definitions);
    let mut pending_selections =
        Vec::from_iter(definitions.filter_map(|definition| match definition {
            Definition::OperationDefinition(operation) => {
                Some((schema.root_operation(operation.operation_type)?, &operation.selection_set))
            }
            Definition::FragmentDefinition(fragment) => {
                Some((&fragment.type_condition, &fragment.selection_set))
            }
            _ => None,
        }));
    let mut unknown_fields = HashMap::new();
    while let Some((parent, selections)) = pending_selections.pop() {
        for selection in selections {
            match selection {
                ast::Selection::Field(field) => match schema.type_field(parent, &field.name) {
                    Ok(definition) => pending_selections
                        .push((definition.ty.inner_named_type(), &field.selection_set)),
                    Err(_) => unknown_fields.extend(
                        sources
                            .find_location(field.name.location())
                            .map(|location| (get_position(&location), (parent, &field.name))),
                    ),
                },
                ast::Selection::InlineFragment(fragment) => {
                    pending_selections.push((
                        fragment.type_condition.as_ref().unwrap_or(parent),
                        &fragment.selection_set,
                    ));
                }
                ast::Selection::FragmentSpread(_) => {}
            }
        }
    }
    unknown_fields
}

fn suggest_field(schema: &Schema, parent: &Name, name: &Name) -> Option<String> {
    let Some(fields) = get_fields(schema.types.get(parent)?) else {
        return Some("select the fields of a union in a fragment: `... on TYPE { … }`".to_owned());
    };
    let iter_names = || fields.keys().map(Name::as_str);
    Some(match find_closest_name(name, iter_names()) {
        Some(closest_name) => format!("did you mean `{closest_name}`?"),
        None => format!(
            "the fields of `{parent}` are {}",
            crate::import::description::format_list(iter_names())
        ),
    })
}
