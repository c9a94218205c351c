//! An operation's request body, in each of its formats.

use std::borrow::Cow;

use super::style::iter_items;
use crate::runtime::http::{BinaryContent, Multipart, Request};
use crate::runtime::manifest::{Format, Parameter, ParameterLocation, RequestBody, Style};
use crate::runtime::{CallError, Json, to_plain_text};

impl RequestBody {
    /// Adds the body to `request`. `arguments` excludes the operation's parameters.
    pub(super) fn add_to_request<'a>(
        &self,
        request: &mut Request,
        mut arguments: impl Iterator<Item = (&'a str, &'a Json)>,
    ) -> Result<(), CallError> {
        let Some(argument) = &self.argument else {
            let fields: Vec<_> =
                arguments.map(|(name, value)| (self.get_field(name), value)).collect();
            let is_omitted = fields.is_empty() && !self.required;
            return if is_omitted { Ok(()) } else { self.set_fields(request, &fields) };
        };
        let Some((_, value)) = arguments.find(|(name, _)| name == argument) else {
            return if self.required { self.set_fields(request, &[]) } else { Ok(()) };
        };
        let has_file = self.fields.iter().any(|field| is_upload(field, &value[&*field.argument]));
        match (self.format, value) {
            (Format::Json, _) if !has_file => request.set_body(&self.media_type, value.to_string()),
            (_, Json::Null) => Ok(()),
            (Format::Json | Format::Form | Format::Multipart, Json::Object(fields)) => {
                let fields = fields.iter().map(|(name, value)| (self.get_field(name), value));
                self.set_fields(request, &fields.collect::<Vec<_>>())
            }
            (Format::Bytes, _) => {
                let file = BinaryContent::parse(argument, &to_plain_text(value))?;
                let allows_multiple_types = self.media_type.contains([',', '*']);
                let file_type = file.media_type.as_deref().filter(|_| allows_multiple_types);
                let media_type = file_type.or(find_concrete_type(&self.media_type));
                request.set_body(media_type.unwrap_or("application/octet-stream"), file.bytes)
            }
            _ => {
                let text = to_plain_text(value).into_owned();
                if text.is_ascii() {
                    request.set_body(&self.media_type, text)
                } else {
                    request.set_body(&set_utf8_charset(&self.media_type), text)
                }
            }
        }
    }

    fn get_field(&self, name: &str) -> Cow<'_, Parameter> {
        let declared_field = self.fields.iter().find(|field| field.argument == name);
        declared_field.map_or_else(
            || Cow::Owned(Parameter::new(self.default_location, name.to_owned().into())),
            Cow::Borrowed,
        )
    }

    fn set_fields(
        &self,
        request: &mut Request,
        fields: &[(Cow<'_, Parameter>, &Json)],
    ) -> Result<(), CallError> {
        match self.format {
            Format::Multipart => set_multipart_body(request, &self.media_type, fields),
            _ if fields.iter().any(|(field, value)| is_upload(field, value)) => {
                if let Some((field, _)) = fields.iter().find(|(_, value)| value.is_null()) {
                    return Err(CallError::input(format!(
                        "`{}` is null, which a multipart file upload cannot represent. Omit the \
                         argument, or set it in a separate call.",
                        field.argument
                    )));
                }
                set_multipart_body(request, "multipart/form-data", fields)
            }
            Format::Form => {
                let mut pairs = Vec::new();
                for (field, value) in fields {
                    pairs.extend(field.encode_for_query(value)?);
                }
                request.set_body(&self.media_type, pairs.join("&"))
            }
            Format::Json | Format::Text | Format::Bytes => {
                let object = fields.iter().map(|(field, value)| (field.name(), (*value).clone()));
                request.set_body(&self.media_type, object.collect::<Json>().to_string())
            }
        }
    }
}

/// Whether `value` is a `data:` URL for a field that accepts a file.
fn is_upload(field: &Parameter, value: &Json) -> bool {
    field.location == ParameterLocation::FieldOrFile
        && iter_items(value).filter_map(Json::as_str).any(|text| text.starts_with("data:"))
}

/// Replaces any charset in `media_type` with UTF-8, because text is always sent as UTF-8.
fn set_utf8_charset(media_type: &str) -> String {
    let is_charset =
        |parameter: &str| parameter.trim().to_ascii_lowercase().starts_with("charset=");
    let retained_parameters = media_type.split(';').filter(|parameter| !is_charset(parameter));
    retained_parameters.chain([" charset=utf-8"]).collect::<Vec<_>>().join(";")
}

fn set_multipart_body(
    request: &mut Request,
    media_type: &str,
    fields: &[(Cow<'_, Parameter>, &Json)],
) -> Result<(), CallError> {
    let mut multipart = Multipart::new()?;
    for (field, value) in fields {
        add_parts(&mut multipart, field, value)?;
    }
    multipart.attach_to_request(request, media_type)
}

fn add_parts(parts: &mut Multipart, field: &Parameter, value: &Json) -> Result<(), CallError> {
    let declared_type = field.media_type.as_deref().and_then(find_concrete_type);
    if field.style != Style::Repeated {
        let declared_type =
            declared_type.or((field.style == Style::Json).then_some("application/json"));
        for (name, items) in field.serialize_unencoded_pairs(value)? {
            parts.add_field(&name, declared_type, &items.join(field.style.delimiter()));
        }
        return Ok(());
    }
    for item in iter_items(value) {
        match item {
            Json::String(text) if field.location != ParameterLocation::Field => {
                let file = BinaryContent::parse(&field.argument, text)?;
                let was_decoded = file.bytes != text.as_bytes();
                if was_decoded || field.location == ParameterLocation::File {
                    parts.add_file(field.name(), &file, declared_type);
                } else {
                    parts.add_field(field.name(), declared_type, text);
                }
            }
            Json::Object(_) | Json::Array(_) => {
                parts.add_field(
                    field.name(),
                    declared_type.or(Some("application/json")),
                    &item.to_string(),
                );
            }
            scalar => parts.add_field(field.name(), declared_type, &to_plain_text(scalar)),
        }
    }
    Ok(())
}

/// Returns the first type in a comma-separated list that is not a wildcard.
fn find_concrete_type(media_types: &str) -> Option<&str> {
    media_types.split(',').map(str::trim).find(|media_type| !media_type.contains('*'))
}
