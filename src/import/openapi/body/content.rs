//! Selects the media type of a request body, for all OpenAPI versions.

use std::rc::Rc;

use crate::import::collections::HashMap;
use crate::import::openapi::document::{Document, ImportError};
use crate::import::openapi::limits::MAX_ALTERNATIVES;
use crate::import::openapi::media;
use crate::import::openapi::operation_nodes::OperationNodes;
use crate::import::openapi::parameters::{DeclaredLocation, DeclaredParameter};
use crate::import::openapi::schema::{Field, NormalizedSchema, SchemaRegistry, TypeSet};
use crate::import::openapi::tree::Node;
use crate::runtime::CowStr;
use crate::runtime::manifest::{Format, ParameterLocation, RequestBody};

/// A media type and the node that contains its `schema`.
type MediaTypeEntry<'d> = (&'d str, Node<'d>);

/// The request body's declaration for the selected media type.
pub struct BodyContent<'d> {
    pub(super) request_body: RequestBody,
    pub(super) schema: Rc<NormalizedSchema<'d>>,
    pub(super) description: Option<&'d str>,
    /// The serialization of each field: `encoding` entries, or Swagger's `formData` parameters.
    pub(super) encodings: HashMap<&'d str, Node<'d>>,
    /// Whether `multipart/form-data` is among the operation's media types.
    pub(super) allows_multipart: bool,
    /// Whether this is a POST or PUT JSON body that omits `required`, usually unintentionally.
    pub(super) is_presumed_required: bool,
}

impl<'d> BodyContent<'d> {
    /// Returns whether the body is serialized from fields rather than sent as text or bytes.
    pub(super) fn has_fields(&self) -> bool {
        matches!(self.request_body.format, Format::Json | Format::Form | Format::Multipart)
    }

    /// Selects the request body's media type, and removes Swagger's `body` and `formData`
    /// parameters from `declared_parameters`.
    pub fn select_content(
        document: &Document<'d>,
        nodes: &OperationNodes<'d>,
        method: &str,
        declared_parameters: &mut Vec<DeclaredParameter<'d>>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<Option<Self>, ImportError<'d>> {
        let body_parameter = declared_parameters
            .extract_if(.., |parameter| parameter.location == DeclaredLocation::Body)
            .last()
            .and_then(|parameter| parameter.node);
        let form_parameters: Vec<_> = declared_parameters
            .extract_if(.., |parameter| parameter.is_in(ParameterLocation::Field))
            .collect();
        let iter_consumed_types = || {
            let consumes_node = nodes.get("consumes").or(document.root.get("consumes"));
            consumes_node.into_iter().flat_map(Node::iter_strings).take(MAX_ALTERNATIVES)
        };
        let (body_node, media_types): (_, Vec<_>) = match (nodes.get("requestBody"), body_parameter)
        {
            (Some(unresolved_body), _) => {
                let body = document.resolve_node(unresolved_body)?;
                (body, list_media_types(body, document)?)
            }
            (None, Some(body)) => {
                let default_type = iter_consumed_types().next().is_none().then_some("*/*");
                (
                    body,
                    iter_consumed_types()
                        .chain(default_type)
                        .map(|media_type| (media_type, body))
                        .collect(),
                )
            }
            (None, None) if form_parameters.is_empty() => return Ok(None),
            (None, None) => {
                return Self::from_form_data(&form_parameters, iter_consumed_types(), schemas)
                    .map(Some);
            }
        };
        let Some(mut content) = Self::select_media_type(&media_types, method, document, schemas)?
        else {
            return Ok(None);
        };
        content.request_body.required = body_node.is_set("required");
        content.is_presumed_required = body_node.get("required").is_none()
            && matches!(method, "POST" | "PUT")
            && content.request_body.format == Format::Json;
        content.description = body_node.get_str("description");
        Ok(Some(content))
    }

    fn select_media_type(
        media_types: &[MediaTypeEntry<'d>],
        method: &str,
        document: &Document<'d>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<Option<Self>, ImportError<'d>> {
        let Some(&preferred_entry) =
            media_types.iter().min_by_key(|(media_type, _)| media::rank_media_type(media_type))
        else {
            return Ok(None);
        };
        let multipart_entry = media_types
            .iter()
            .find(|(media_type, _)| media::detect_format(media_type) == Some(Format::Multipart));
        let preferred_schema = schemas.read_schema(preferred_entry.1.get("schema"));
        let mut has_files = |schema: &NormalizedSchema<'d>| {
            schemas.get_fields(schema).iter().any(|field| schemas.contains_files(&field.schema))
        };
        let (media_type, media_node) = multipart_entry
            .copied()
            .filter(|_| has_files(&preferred_schema))
            .unwrap_or(preferred_entry);
        let mut schema = schemas.read_schema(media_node.get("schema"));
        // A PATCH that references a named schema reuses the full resource's `required` list.
        if media::get_essence(media_type).contains("merge-patch")
            || (method == "PATCH" && schema.name.is_some())
        {
            schema = schemas.read_patch_schema(media_node.get("schema"));
        }
        schema.check_references()?;
        let format = match media::detect_format(media_type) {
            _ if schema.is_binary => Format::Bytes,
            None if media_node.get("schema").is_none() => Format::Bytes,
            // A string is sent as text only in OpenAPI 3, where a wildcard is explicit. Swagger
            // defaults to JSON.
            None if schema.types == TypeSet::STRING && !document.is_swagger => Format::Text,
            None => Format::Json,
            Some(Format::Form | Format::Multipart)
                if !schema.types.allows_type(TypeSet::OBJECT) =>
            {
                Format::Text
            }
            Some(format) => format,
        };
        let mut request_body = RequestBody::new(format);
        if format == Format::Bytes {
            request_body.media_type = list_binary_types(media_types, media_type);
        } else if format == Format::Multipart && media::is_concrete(media_type) {
            request_body.media_type = media::get_essence(media_type).into_owned().into();
        } else if media::is_concrete(media_type) {
            request_body.media_type = media_type.trim().to_owned().into();
        }
        let allows_multipart = media_types
            .iter()
            .any(|(media_type, _)| media::get_essence(media_type) == "multipart/form-data");
        let encodings = media_node.get_entries("encoding").collect();
        Ok(Some(Self {
            request_body,
            schema,
            description: None,
            encodings,
            allows_multipart,
            is_presumed_required: false,
        }))
    }

    /// Converts Swagger's `formData` parameters to the fields of one object.
    fn from_form_data(
        declared_parameters: &[DeclaredParameter<'d>],
        consumed_types: impl Iterator<Item = &'d str>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<Self, ImportError<'d>> {
        let (mut form_fields, mut encodings) = (Vec::new(), HashMap::default());
        for (parameter, node) in
            declared_parameters.iter().filter_map(|parameter| Some((parameter, parameter.node?)))
        {
            let name = node.get_str("name").unwrap_or_default();
            form_fields.push(Field {
                name,
                schema: parameter.read_schema(schemas)?,
                is_required: parameter.is_required,
            });
            encodings.insert(name, node);
        }
        let formats: Vec<_> = consumed_types.filter_map(media::detect_format).collect();
        let allows_multipart = formats.contains(&Format::Multipart);
        let is_multipart = form_fields.iter().any(|field| schemas.contains_files(&field.schema))
            || (allows_multipart && !formats.contains(&Format::Form));
        let request_body =
            RequestBody::new(if is_multipart { Format::Multipart } else { Format::Form });
        let request_body = request_body.required(form_fields.iter().any(|field| field.is_required));
        let schema = Rc::new(schemas.build_object(&form_fields));
        Ok(Self {
            request_body,
            schema,
            description: None,
            encodings,
            allows_multipart,
            is_presumed_required: false,
        })
    }
}

/// Lists the media types of a `requestBody`. Some invalid documents put `schema` directly in it.
fn list_media_types<'d>(
    body: Node<'d>,
    document: &Document<'d>,
) -> Result<Vec<MediaTypeEntry<'d>>, ImportError<'d>> {
    let content = body.get("content").map(|content| document.resolve_node(content)).transpose()?;
    let media_entries = content.into_iter().flat_map(Node::iter_entries).take(MAX_ALTERNATIVES);
    let media_entries = media_entries
        .map(|(media_type, media_node)| Ok((media_type, document.resolve_node(media_node)?)));
    media_entries.chain(body.get("schema").map(|_| Ok(("*/*", body)))).collect()
}

/// Lists the media types allowed for a binary body, among which a `data:` URL selects one.
fn list_binary_types(media_types: &[MediaTypeEntry<'_>], selected_type: &str) -> CowStr {
    let is_file = |media_type: &&str| {
        *media_type == selected_type.trim()
            || media::detect_format(media_type) == Some(Format::Bytes)
    };
    let binary_types = media_types.iter().map(|(media_type, _)| media_type.trim()).filter(is_file);
    let binary_types: Vec<_> = binary_types
        .filter(|media_type| media_type.is_ascii() && media_type.contains('/'))
        .collect();
    if binary_types.is_empty() { "*/*".into() } else { binary_types.join(", ").into() }
}
