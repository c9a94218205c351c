//! Determines each body field's serialized name, its style, and whether it is a file.

use std::rc::Rc;

use super::BodyContent;
use crate::import::openapi::media;
use crate::import::openapi::parameters::apply_style;
use crate::import::openapi::schema::{
    AdditionalProperties, Field, NormalizedSchema, SchemaRegistry, TypeSet,
};
use crate::runtime::manifest::{Format, Parameter, ParameterLocation, Style};

/// Returns the location of fields that the schema does not declare. A free-form body declares none.
pub fn get_additional_field_location<'d>(
    content: &BodyContent<'d>,
    is_free_form: bool,
    schemas: &mut SchemaRegistry<'_, 'd>,
) -> ParameterLocation {
    match content.schema.additional_properties {
        _ if content.request_body.format != Format::Multipart => ParameterLocation::Field,
        AdditionalProperties::Allowed(Some(id)) => {
            get_part_location(&schemas.get_schema(id), None, schemas)
        }
        AdditionalProperties::Allowed(None) => ParameterLocation::FieldOrFile,
        AdditionalProperties::Unspecified if is_free_form => ParameterLocation::FieldOrFile,
        AdditionalProperties::Unspecified | AdditionalProperties::Forbidden => {
            ParameterLocation::Field
        }
    }
}

/// Returns the serialization settings of `field`, or `None` if they are the defaults.
pub fn build_field_encoding<'d>(
    content: &BodyContent<'d>,
    field: &Field<'d>,
    argument: &str,
    schemas: &mut SchemaRegistry<'_, 'd>,
) -> Option<Parameter> {
    let (format, types) = (content.request_body.format, field.schema.types);
    let default_parameter = Parameter::field(argument.to_owned());
    let wire_name = (argument != field.name).then(|| field.name.to_owned().into());
    let named_parameter = Parameter { wire_name, ..default_parameter.clone() };
    let mut parameter = named_parameter.clone();
    let encoding = content.encodings.get(field.name).copied();
    if let (Some(encoding), Format::Form | Format::Multipart) = (encoding, format) {
        let is_swagger_list = encoding.get("in").is_some() && types == TypeSet::ARRAY;
        apply_style(&mut parameter, encoding, is_swagger_list);
    }
    let media_type = encoding.and_then(|encoding| encoding.get_str("contentType"));
    let media_type = media_type.filter(|media_type| media_type.is_ascii());
    let is_json = media_type.is_some_and(media::is_json);
    if is_json && parameter.style == Style::Repeated && types != TypeSet::STRING {
        parameter.style = Style::Json;
    }
    if format == Format::Multipart {
        match get_part_location(&field.schema, media_type, schemas) {
            ParameterLocation::File => {
                parameter = Parameter { location: ParameterLocation::File, ..named_parameter }
            }
            location if parameter.style == Style::Repeated => parameter.location = location,
            _ => {}
        }
        let schema_media_type = get_item_schema(&field.schema, schemas)
            .media_type
            .filter(|media_type| media::is_concrete(media_type));
        parameter.media_type =
            media_type.or(schema_media_type).map(|media_type| media_type.to_owned().into());
    }
    let can_upload = content.allows_multipart || format == Format::Multipart;
    if can_upload
        && parameter.location == ParameterLocation::Field
        && is_uri(&field.schema, schemas)
    {
        // drf-spectacular describes a file field as `format: uri`.
        parameter.location = ParameterLocation::FieldOrFile;
    }
    let is_scalar = !types.allows_type(TypeSet::OBJECT) && !types.allows_type(TypeSet::ARRAY);
    let is_upload =
        format == Format::Multipart && parameter.location == ParameterLocation::FieldOrFile;
    if (is_scalar || is_upload) && parameter.style != Style::Json {
        (parameter.style, parameter.explode) = (default_parameter.style, default_parameter.explode);
    }
    let undeclared_field =
        Parameter { location: content.request_body.default_location, ..default_parameter };
    Some(parameter).filter(|parameter| content.has_fields() && *parameter != undeclared_field)
}

/// Determines whether a multipart field is a file. `media_type` is its `encoding.contentType`.
fn get_part_location<'d>(
    schema: &Rc<NormalizedSchema<'d>>,
    media_type: Option<&str>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) -> ParameterLocation {
    let item = get_item_schema(schema, schemas);
    let is_bytes = media_type.and_then(media::detect_format) == Some(Format::Bytes);
    if schemas.contains_files(schema)
        || (is_bytes && (item.is_any() || item.types == TypeSet::STRING))
    {
        ParameterLocation::File
    } else if item.is_any() {
        // Since OpenAPI 3.1 a file has no `type`, but an incompletely described field may also omit
        // `type`.
        ParameterLocation::FieldOrFile
    } else {
        ParameterLocation::Field
    }
}

/// Returns whether the value, its items or one of its alternatives has `format: uri`.
fn is_uri<'d>(schema: &Rc<NormalizedSchema<'d>>, schemas: &mut SchemaRegistry<'_, 'd>) -> bool {
    let item = get_item_schema(schema, schemas);
    schemas.get_branches(&item).iter().chain([&item]).any(|branch| branch.format == Some("uri"))
}

/// Returns the schema of one multipart part: the item schema of an array, or else `schema`.
fn get_item_schema<'d>(
    schema: &Rc<NormalizedSchema<'d>>,
    schemas: &mut SchemaRegistry<'_, 'd>,
) -> Rc<NormalizedSchema<'d>> {
    match schema.items {
        Some(items) => schemas.get_schema(items),
        None if schema.types == TypeSet::ARRAY => schemas.read_schema(None),
        None => schema.clone(),
    }
}
