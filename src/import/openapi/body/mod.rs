//! Converts a request body to one argument per field, or to the single argument `body`.
//!
//! `content` selects the media type, and `encoding` determines how each field is serialized.

mod content;
mod encoding;

use std::rc::Rc;

pub use content::BodyContent;

use super::document::ImportError;
use super::limits::MAX_ARGUMENTS;
use super::parameters::DeclaredParameter;
use super::schema::{
    AdditionalProperties, Argument, Field, NormalizedSchema, OperationInput, Requirement,
    SchemaRegistry, TypeSet,
};
use super::{description, media};
use crate::import::collections::HashSet;
use crate::import::names::{NameAllocator, sanitize_argument_name};
use crate::runtime::manifest::{Format, Parameter, ParameterLocation, RequestBody};

/// The maximum number of required `readOnly` fields that become optional arguments.
const MAX_READ_ONLY_ARGUMENTS: usize = 20;
const FILE_NOTE: &str =
    "A file: a data: URL such as data:image/png;name=a.png;base64,… or plain text.";
const FIELD_OR_FILE_NOTE: &str =
    "To send a file, pass a data: URL such as data:image/png;name=a.png;base64,….";
const FILE_NOTES: [(ParameterLocation, &str); 2] =
    [(ParameterLocation::File, FILE_NOTE), (ParameterLocation::FieldOrFile, FIELD_OR_FILE_NOTE)];
const READ_ONLY_NOTE: &str = "Read-only: set it only if the API requires it.";

pub struct ImportedBody<'d> {
    content: BodyContent<'d>,
    fields: Vec<Field<'d>>,
    /// Whether the body is the single argument `body`.
    is_single_argument: bool,
    /// Whether the body is an object for which `{}` is valid.
    may_be_empty: bool,
}

impl<'d> ImportedBody<'d> {
    /// Plans the body's arguments. Returns `None` for an optional body that allows no fields.
    pub fn plan_arguments(
        content: BodyContent<'d>,
        parameters: &[DeclaredParameter<'d>],
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<Option<Self>, ImportError<'d>> {
        let schema = content.schema.clone();
        let mut fields = schemas.get_fields(&schema);
        fields
            .iter()
            .filter(|field| field.is_required)
            .try_for_each(|field| field.schema.check_references())?;
        schema.items.iter().try_for_each(|&items| schemas.get_schema(items).check_references())?;
        // Branches that only combine declared properties do not prevent flattening.
        let has_only_declared_properties = |branch: &Rc<NormalizedSchema<'d>>| {
            branch.types.allows_type(TypeSet::OBJECT)
                && branch.unions.is_empty()
                && branch.properties.keys().all(|name| schema.properties.contains_key(name))
        };
        let is_object =
            schema.types == TypeSet::OBJECT || (schema.types == TypeSet::ANY && !fields.is_empty());
        let can_flatten = content.has_fields()
            && is_object
            && schemas.get_branches(&schema).iter().all(has_only_declared_properties);
        let is_empty_body = can_flatten
            && fields.is_empty()
            && schema.additional_properties == AdditionalProperties::Forbidden;
        if is_empty_body && !content.request_body.required {
            return Ok(None);
        }
        let parameter_names: HashSet<_> = parameters
            .iter()
            .map(|parameter| sanitize_argument_name(&parameter.argument))
            .collect();
        let has_name_collision = fields
            .iter()
            .any(|field| parameter_names.contains(&sanitize_argument_name(field.name)));
        let is_single_argument = !is_empty_body
            && (!can_flatten
                || fields.is_empty()
                || has_name_collision
                || fields.len() > MAX_ARGUMENTS / 2);
        let may_be_empty = can_flatten
            && fields.is_empty()
            && schema.unions.is_empty()
            && schema.required_names.iter().all(|name| schema.properties.contains_key(name))
            && schema.get_min_properties() == 0
            && !content.request_body.media_type.contains("json-patch");
        if !is_single_argument {
            let read_only_fields = schemas
                .get_required_read_only_fields(&schema)
                .into_iter()
                .take(MAX_READ_ONLY_ARGUMENTS);
            fields
                .extend(read_only_fields.filter(|field| {
                    !parameter_names.contains(&sanitize_argument_name(field.name))
                }));
        }
        Ok(Some(Self { content, fields, is_single_argument, may_be_empty }))
    }

    pub fn is_single_argument(&self) -> bool {
        self.is_single_argument
    }

    /// Adds the body's arguments to `input`.
    pub fn import_arguments(
        mut self,
        names: &mut NameAllocator,
        input: &mut OperationInput<'d>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> RequestBody {
        let is_free_form = self.is_single_argument && self.fields.is_empty();
        self.content.request_body.default_location =
            encoding::get_additional_field_location(&self.content, is_free_form, schemas);
        if self.is_single_argument {
            self.import_single_argument(names.allocate_name("body"), input, schemas)
        } else {
            self.import_fields(names, input, schemas)
        }
    }

    fn import_single_argument(
        self,
        name: String,
        input: &mut OperationInput<'d>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> RequestBody {
        let branches = schemas.get_branches(&self.content.schema);
        let branch_fields: Vec<_> =
            branches.iter().flat_map(|branch| schemas.get_fields(branch)).collect();
        let mut seen_names = HashSet::default();
        let fields =
            self.fields.iter().chain(&branch_fields).filter(|field| seen_names.insert(field.name));
        let encodings = fields
            .filter_map(|field| {
                encoding::build_field_encoding(&self.content, field, field.name, schemas)
            })
            .collect();
        let mut argument = self.build_single_argument(name, schemas);
        if self.content.is_presumed_required && self.fields.iter().any(|field| field.is_required) {
            argument.requirement = Requirement::AdvertisedAsRequired;
        }
        let mut request_body = self.content.request_body;
        request_body.fields = encodings;
        request_body.argument = Some(argument.name.clone().into());
        request_body.required &= self.may_be_empty;
        for (location, note) in FILE_NOTES {
            let fields = request_body.fields.iter().filter(|field| field.location == location);
            let other_fields_label =
                (request_body.default_location == location).then_some("any other field");
            let names =
                description::format_list(fields.map(Parameter::name).chain(other_fields_label));
            argument.notes.extend((!names.is_empty()).then(|| format!("For {names}: {note}")));
        }
        input.arguments.push(argument);
        request_body
    }

    fn import_fields(
        self,
        names: &mut NameAllocator,
        input: &mut OperationInput<'d>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> RequestBody {
        let get_request_name = |field: &Field<'d>| {
            let name = sanitize_argument_name(field.name).into_owned();
            let is_exact = name == field.name;
            (name, is_exact)
        };
        let names = names.allocate_names(self.fields.iter().map(get_request_name).collect());
        let (constraint_notes, mut encodings) = (self.describe_constraints(schemas), Vec::new());
        for (field, name) in self.fields.iter().zip(names) {
            let encoding = encoding::build_field_encoding(&self.content, field, &name, schemas);
            let location = encoding
                .as_ref()
                .map_or(self.content.request_body.default_location, |parameter| parameter.location);
            let mut argument = self.build_field_argument(field, name, location);
            let field_constraint_notes =
                constraint_notes.iter().filter(|(field_name, _)| *field_name == field.name);
            argument
                .notes
                .extend(field_constraint_notes.map(|(_, constraint_note)| constraint_note.clone()));
            encodings.extend(encoding);
            input.arguments.push(argument);
        }
        input.additional_properties = self.content.schema.additional_properties;
        RequestBody { fields: encodings, ..self.content.request_body }
    }

    fn build_field_argument(
        &self,
        field: &Field<'d>,
        name: String,
        location: ParameterLocation,
    ) -> Argument<'d> {
        let request_body = &self.content.request_body;
        let mut argument = Argument {
            is_in_body: true,
            sends_null: request_body.format == Format::Json,
            ..Argument::new(name, field.schema.clone(), field.is_required)
        };
        if field.is_required && !request_body.required {
            argument.requirement = if self.content.is_presumed_required {
                Requirement::AdvertisedAsRequired
            } else {
                Requirement::RequiredWithBody
            };
        }
        let is_file = (location == ParameterLocation::File && field.schema.is_binary)
            || (location == ParameterLocation::FieldOrFile && field.schema.format == Some("uri"));
        if is_file && !field.schema.constraints.is_empty() {
            // Length constraints apply to the file, not to its `data:` URL.
            Rc::make_mut(&mut argument.schema).constraints.clear();
        }
        let file_note = FILE_NOTES
            .iter()
            .find(|(note_location, _)| *note_location == location)
            .map(|(_, note)| *note);
        let notes =
            file_note.into_iter().chain(field.schema.is_read_only.then_some(READ_ONLY_NOTE));
        argument.notes.extend(notes.map(str::to_owned));
        argument.add_wire_name_note(field.name);
        argument
    }

    /// Describes the body-level constraints, each paired with the first field that it concerns.
    fn describe_constraints(&self, schemas: &mut SchemaRegistry<'_, 'd>) -> Vec<(&'d str, String)> {
        let schema = &self.content.schema;
        let branches = schemas.get_branches(schema);
        let mut constraint_notes = Vec::new();
        if let Some(first_branch) = branches.first()
            && branches.iter().all(|branch| !branch.required_names.is_empty())
        {
            let format_group = |branch: &Rc<NormalizedSchema<'d>>| {
                Vec::from_iter(branch.required_names.iter().copied()).join(" with ")
            };
            let groups = description::format_list(branches.iter().map(format_group));
            constraint_notes
                .push((first_branch.required_names[0], format!("Set one of: {groups}.")));
        }
        if let Some(first_field) = self.fields.first() {
            constraint_notes
                .extend(schema.notes.iter().map(|note| (first_field.name, note.clone())));
        }
        constraint_notes
    }

    fn build_single_argument(
        &self,
        name: String,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Argument<'d> {
        let BodyContent { request_body, schema, description, .. } = &self.content;
        let is_scalar = schema.types.iter_names().count() == 1
            && !schema.types.allows_type(TypeSet::OBJECT)
            && schema.types != TypeSet::ARRAY;
        let is_xml = request_body.format == Format::Text
            && media::get_essence(&request_body.media_type).ends_with("xml");
        let xml_note = is_xml.then(|| schemas.describe_xml(schema)).flatten();
        let mut notes = Vec::new();
        let schema = match request_body.format {
            Format::Json
                if request_body.media_type.contains("json-patch")
                    && schema.types == TypeSet::OBJECT =>
            {
                // A JSON Patch is an array even if the document declares an object.
                Rc::new(NormalizedSchema {
                    advertised_types: TypeSet::ARRAY,
                    ..NormalizedSchema::default()
                })
            }
            Format::Json => schema.clone(),
            Format::Form | Format::Multipart if schema.is_any() => {
                Rc::new(NormalizedSchema::with_types(TypeSet::OBJECT))
            }
            Format::Form | Format::Multipart => schema.clone(),
            Format::Text if is_scalar && xml_note.is_none() => {
                notes.push(format!("Sent as {}.", request_body.media_type));
                schema.clone()
            }
            Format::Text | Format::Bytes => {
                notes.push(match request_body.format {
                    Format::Text => {
                        format!("The text of the body, as {}.", request_body.media_type)
                    }
                    _ => format!("{FILE_NOTE} Sent as {}.", request_body.media_type),
                });
                let fields = description::format_list(
                    schemas.get_fields(schema).iter().map(|field| field.name),
                );
                notes.extend(
                    xml_note.or((!fields.is_empty()).then(|| format!("Has fields {fields}."))),
                );
                Rc::new(NormalizedSchema {
                    description: schema.description,
                    ..NormalizedSchema::with_types(TypeSet::STRING)
                })
            }
        };
        let sends_null = request_body.format == Format::Json && request_body.required;
        Argument {
            description: *description,
            notes,
            is_in_body: true,
            sends_null,
            ..Argument::new(name, schema, request_body.required && !self.may_be_empty)
        }
    }
}
