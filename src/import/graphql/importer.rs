//! Converts each operation to a description, an input schema, a response type and an action.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use apollo_compiler::ast::{InputValueDefinition, Type, Value};
use apollo_compiler::executable::Operation;
use apollo_compiler::parser::SourceSpan;
use apollo_compiler::{ExecutableDocument, Name, Node, Schema};

use super::documents::{collect_fragment_names, load_documents};
use super::input_schema::InputSchemaBuilder;
use super::response_type::ResponseTypeWriter;
use super::root_fields::import_root_fields;
use super::schema::{build_schema, find_deprecation_reason, parse_schema_document};
use super::syntax::{SourceFiles, read_file};
use crate::diagnostic::Diagnostic;
use crate::import::budget::ExpansionBudget;
use crate::import::description::{append_sentence, truncate_description};
use crate::import::names::{MAX_ARGUMENT_NAME_LENGTH, to_snake_case};
use crate::import::operation::{ImportedOperation, OperationEntry, Route, ToolHints};
use crate::runtime::CowStr;
use crate::runtime::manifest::{GraphQl, JsonText};

/// The maximum description length, which is below the lowest client limit of 2,048 characters.
const MAX_DESCRIPTION_LENGTH: usize = 1_500;
const MAX_REASON_LENGTH: usize = 300;
/// The estimated size of a tool in bytes, excluding its schemas and document.
const TOOL_COST: usize = 1_000;
const DESTRUCTIVE_VERBS: [&str; 3] = ["delete", "destroy", "remove"];

pub struct ImportOptions<'a> {
    /// The path of the schema, as SDL or introspection JSON.
    pub schema_file: &'a Path,
    /// The operation documents. If `None`, an operation is generated for each root field.
    pub operation_files: Option<&'a [PathBuf]>,
    pub source: &'a str,
    /// Whether to import the type of each response, which most commands do not need.
    pub includes_response_types: bool,
}

pub struct GraphQlImport {
    pub operations: Vec<OperationEntry>,
    pub definitions: Vec<(CowStr, JsonText)>,
}

/// Imports the schema in `options`. Returns `None` only after adding an error to `diagnostics`.
pub fn import_schema(
    options: &ImportOptions<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<GraphQlImport> {
    let (path, mut sources) = (options.schema_file, SourceFiles::default());
    let parsed_document =
        read_file(path).and_then(|text| parse_schema_document(text, path, &mut sources));
    let parsed_document = parsed_document.map_err(|error| diagnostics.push(*error)).ok()?;
    let schema = build_schema(&parsed_document, path, &sources, diagnostics)?;
    let document = match options.operation_files {
        Some(files) => Some(load_documents(files, &schema, &mut sources, diagnostics)?),
        None => None,
    };
    let budget = ExpansionBudget::new(sources.byte_count);
    let input_builder = InputSchemaBuilder::new(&schema, &budget, options.source);
    let mut importer =
        Importer { schema: &schema, budget: &budget, sources: &sources, options, input_builder };
    let operations = match &document {
        Some(document) => {
            let operations = document.operations.iter().take_while(|_| budget.consume_budget(1));
            operations
                .map(|operation| importer.import_operation(operation, document, false))
                .collect()
        }
        None => import_root_fields(&mut importer),
    };
    if !budget.consume_budget(0) {
        let (path, limit_mb) = (path.display(), budget.total_bytes() / 1_000_000);
        let message =
            format!("the operations of {path} exceed the expansion limit of {limit_mb} MB");
        diagnostics.push(Diagnostic::error(message));
        return None;
    }
    Some(GraphQlImport { operations, definitions: importer.input_builder.write_definitions() })
}

pub(super) struct Importer<'a> {
    pub schema: &'a Schema,
    pub budget: &'a ExpansionBudget,
    sources: &'a SourceFiles,
    options: &'a ImportOptions<'a>,
    input_builder: InputSchemaBuilder<'a>,
}

impl Importer<'_> {
    /// Imports `operation` with the fragments in `document`. Its tag is the stem of its file, if
    /// any.
    pub fn import_operation(
        &mut self,
        operation: &Node<Operation>,
        document: &ExecutableDocument,
        needs_page_size: bool,
    ) -> OperationEntry {
        let name = operation.name.as_deref().unwrap_or_default();
        let method = operation.operation_type.name().to_owned();
        let route = Route {
            method,
            path: name.to_owned(),
            id: Some(name.to_owned()),
            is_id_tool_name: false,
        };
        let location = self.sources.find_location(operation.location());
        let tag =
            location.and_then(|location| Some(location.file.file_stem()?.to_str()?.to_owned()));
        let imported_operation = match find_unsupported_feature(operation) {
            Some(reason) => Err(self.warn_skipped_operation(
                &route,
                &reason,
                operation.name.as_ref().and_then(Name::location),
            )),
            None => Ok(self.convert_operation(operation, document, &route, needs_page_size)),
        };
        OperationEntry { route, tags: Vec::from_iter(tag), import_result: imported_operation }
    }

    pub fn warn_skipped_operation(
        &self,
        route: &Route,
        reason: &str,
        span: Option<SourceSpan>,
    ) -> Diagnostic {
        self.sources
            .attach_location(Diagnostic::warning(format!("skipped {route}: {reason}")), span)
    }

    fn convert_operation(
        &mut self,
        operation: &Node<Operation>,
        document: &ExecutableDocument,
        route: &Route,
        needs_page_size: bool,
    ) -> ImportedOperation {
        let mut text = operation.serialize().no_indent().to_string();
        for name in collect_fragment_names(document, [&**operation]) {
            text += &format!(" {}", document.fragments[&name].serialize().no_indent());
        }
        self.budget.consume_budget(TOOL_COST + 4 * text.len());
        let mut arguments = self.describe_variables(operation, document);
        if let Some(first_argument) =
            arguments.iter_mut().find(|argument| needs_page_size && argument.name == "first")
        {
            let mut description =
                first_argument.description.as_deref().unwrap_or_default().to_owned();
            let page_size = GraphQl::DEFAULT_PAGE_SIZE;
            append_sentence(&mut description, &format!("The default page size is {page_size}."));
            first_argument.description = Some(Node::new_str(&description));
        }
        let writer = ResponseTypeWriter { schema: self.schema, document, budget: self.budget };
        let is_destructive = operation.is_mutation()
            && operation.root_fields(document).any(|field| {
                to_snake_case(&field.name).split('_').any(|word| DESTRUCTIVE_VERBS.contains(&word))
            });
        let action = GraphQl::new(self.options.source.to_owned(), route.path.clone(), text);
        ImportedOperation {
            description: self.build_description(operation, document, route),
            input: self.input_builder.build_input_schema(&arguments),
            action: action
                .is_mutation(operation.is_mutation())
                .needs_page_size(needs_page_size)
                .into(),
            hints: ToolHints {
                destructive: is_destructive.then_some(true),
                ..ToolHints::default()
            },
            response_schema: self
                .options
                .includes_response_types
                .then(|| (&writer.write_data_schema(&operation.selection_set)).into()),
        }
    }

    /// Builds the description from the comment above the operation, or else from the description of
    /// its only root field.
    fn build_description(
        &self,
        operation: &Node<Operation>,
        document: &ExecutableDocument,
        route: &Route,
    ) -> String {
        let field = match Vec::from_iter(operation.root_fields(document).take(2))[..] {
            [single_field] => Some(&single_field.definition),
            _ => None,
        };
        let comment = self.sources.find_leading_comment(operation.location());
        let text = comment.as_deref().or_else(|| field?.description.as_deref());
        let mut description =
            truncate_description(text.unwrap_or_default(), MAX_DESCRIPTION_LENGTH);
        if description.is_empty() {
            let name = truncate_description(&route.path, MAX_REASON_LENGTH);
            description = format!("Runs the GraphQL {} `{name}`.", route.method);
        }
        match field.and_then(|field| find_deprecation_reason(&field.directives)) {
            Some(reason) => {
                let reason = truncate_description(reason, MAX_REASON_LENGTH);
                format!("Deprecated. {description}\n\n{reason}").trim_end().to_owned()
            }
            None => description,
        }
    }

    /// Builds each variable's definition from its comment, and from an argument or input field that
    /// the variable sets.
    fn describe_variables(
        &self,
        operation: &Operation,
        document: &ExecutableDocument,
    ) -> Vec<InputValueDefinition> {
        let mut usages = HashMap::new();
        for field in operation.all_fields(document) {
            for argument in &field.arguments {
                if let Some(definition) = field.definition.argument_by_name(&argument.name) {
                    collect_usages(self.schema, &argument.value, definition, &mut usages);
                }
            }
        }
        let arguments = operation.variables.iter().map(|variable| {
            let usage = usages.get(&variable.name);
            let comment = self.sources.find_leading_comment(variable.location());
            let mut variable_type = variable.ty.clone();
            let mut default_value = variable.default_value.clone();
            if !variable_type.is_non_null()
                && let Some(usage) = usage
            {
                default_value = default_value.or_else(|| usage.default_value.clone());
                // The GraphQL server rejects null for a non-null argument, although the variable's
                // type is nullable.
                if usage.ty.is_non_null() {
                    variable_type = Type::clone(&variable_type).non_null().into();
                }
            }
            InputValueDefinition {
                description: comment
                    .map(|text| Node::new_str(&text))
                    .or_else(|| usage?.description.clone()),
                name: variable.name.clone(),
                ty: variable_type,
                default_value,
                directives: usage.map(|usage| usage.directives.clone()).unwrap_or_default(),
            }
        });
        arguments.collect()
    }
}

/// Maps each variable in `value` to the first argument or input field that it sets.
fn collect_usages<'d>(
    schema: &'d Schema,
    value: &'d Value,
    definition: &'d InputValueDefinition,
    usages: &mut HashMap<&'d Name, &'d InputValueDefinition>,
) {
    if let Value::Variable(name) = value {
        usages.entry(name).or_insert(definition);
    }
    let Some(input) = schema.get_input_object(definition.ty.inner_named_type()) else { return };
    for (name, value) in value.as_object().unwrap_or_default() {
        if let Some(field) = input.fields.get(name) {
            collect_usages(schema, value, field, usages);
        }
    }
}

fn find_unsupported_feature(operation: &Operation) -> Option<String> {
    if operation.is_subscription() {
        return Some("subscriptions are not supported".to_owned());
    }
    let mut names = std::collections::HashSet::new();
    operation.variables.iter().find_map(|variable| {
        let name = truncate_description(&variable.name, MAX_REASON_LENGTH);
        if name.len() > MAX_ARGUMENT_NAME_LENGTH {
            return Some(format!(
                "the argument name `{name}` exceeds {MAX_ARGUMENT_NAME_LENGTH} characters"
            ));
        }
        (!names.insert(&variable.name)).then(|| format!("the argument `{name}` is declared twice"))
    })
}
