//! Collects an operation's parameters, names their arguments and determines their serialization.

use std::rc::Rc;

use super::document::{Document, ImportError};
use super::media;
use super::schema::{Argument, NormalizedSchema, SchemaRegistry, TypeSet, is_scalar_example};
use super::tree::Node;
use crate::import::collections::{HashMap, IndexMap};
use crate::import::names::{MAX_ARGUMENT_NAME_LENGTH, NameAllocator, sanitize_argument_name};
use crate::runtime::CowStr;
use crate::runtime::manifest::{Parameter, ParameterLocation, Style};

/// Header parameters to ignore: `accept` and `content-type`, as OpenAPI requires, and the headers
/// that the HTTP client sets.
const IGNORED_HEADERS: [&str; 7] = [
    "accept",
    "content-type",
    "content-length",
    "accept-encoding",
    "transfer-encoding",
    "connection",
    "host",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeclaredLocation {
    /// A parameter location. Swagger's `formData` maps to [`ParameterLocation::Field`].
    In(ParameterLocation),
    /// Swagger's `in: body`.
    Body,
}

pub struct DeclaredParameter<'d> {
    /// The parameter's name in the HTTP request.
    pub name: String,
    pub location: DeclaredLocation,
    /// The parameter's declaration, or `None` if it appears only in the path template.
    pub node: Option<Node<'d>>,
    pub is_required: bool,
    pub preserves_slashes: bool,
    /// The argument name, which is provisional until [`assign_argument_names`] has run.
    pub argument: String,
}

/// Merges the path item's and the operation's parameters. For an equal name and location, the later
/// declaration takes precedence.
pub fn collect_parameters<'d>(
    document: &Document<'d>,
    parameter_lists: [Option<Node<'d>>; 2],
) -> Result<Vec<DeclaredParameter<'d>>, ImportError<'d>> {
    let mut parameters = IndexMap::default();
    for parameter_list in parameter_lists.into_iter().flatten() {
        for unresolved_node in document.resolve_node(parameter_list)?.iter_items() {
            let node = document.resolve_node(unresolved_node)?;
            document.consume_budget(size_of::<DeclaredParameter<'_>>() + size_of::<Parameter>());
            let location = match node.get_str("in").map(str::to_ascii_lowercase).as_deref() {
                Some("path") => DeclaredLocation::In(ParameterLocation::Path),
                Some("query") => DeclaredLocation::In(ParameterLocation::Query),
                Some("querystring") => DeclaredLocation::In(ParameterLocation::QueryString),
                Some("header") => DeclaredLocation::In(ParameterLocation::Header),
                Some("cookie") => DeclaredLocation::In(ParameterLocation::Cookie),
                Some("formdata" | "form") => DeclaredLocation::In(ParameterLocation::Field),
                Some("body") => DeclaredLocation::Body,
                _ => {
                    return Err(ImportError::new(
                        unresolved_node,
                        "a parameter's `in` must be path, query, header or cookie",
                    ));
                }
            };
            let name = match (node.get_str("name"), location) {
                (_, DeclaredLocation::Body) => "body",
                (Some(name), _) => name,
                (None, DeclaredLocation::In(ParameterLocation::QueryString)) => "query",
                // Skips the empty parameter entries that export tools emit.
                (None, _) if !node.is_set("required") => continue,
                (None, _) => {
                    return Err(ImportError::new(unresolved_node, "a parameter has no `name`"));
                }
            };
            document.consume_budget(name.len());
            let is_header = location == DeclaredLocation::In(ParameterLocation::Header);
            let key = if is_header { name.to_ascii_lowercase() } else { name.to_owned() };
            if is_header
                && (IGNORED_HEADERS.contains(&&*key) || http::HeaderName::try_from(name).is_err())
            {
                continue;
            }
            let parameter = DeclaredParameter {
                node: Some(node),
                ..DeclaredParameter::new(name, location, node.is_set("required"))
            };
            parameters.insert((location, key), parameter);
        }
    }
    Ok(parameters.into_values().collect())
}

/// Assigns unique argument names and returns the allocator. `body` is reserved if
/// `has_body_argument`.
pub fn assign_argument_names(
    declared_parameters: &mut [DeclaredParameter<'_>],
    has_body_argument: bool,
) -> NameAllocator {
    let mut name_counts: HashMap<&str, usize> =
        HashMap::from_iter([("body", usize::from(has_body_argument))]);
    declared_parameters
        .iter()
        .for_each(|parameter| *name_counts.entry(&parameter.argument).or_default() += 1);
    let build_name_request = |parameter: &DeclaredParameter<'_>| {
        let suffix = match parameter.location {
            _ if name_counts[&*parameter.argument] == 1 => "",
            DeclaredLocation::In(ParameterLocation::Query | ParameterLocation::QueryString) => {
                "_query"
            }
            DeclaredLocation::In(ParameterLocation::Header) => "_header",
            DeclaredLocation::In(ParameterLocation::Cookie) => "_cookie",
            _ => "",
        };
        let name = sanitize_argument_name(&parameter.argument).into_owned() + suffix;
        let is_exact = name == parameter.argument;
        (name, is_exact)
    };
    let name_requests: Vec<_> = declared_parameters.iter().map(build_name_request).collect();
    let mut names = NameAllocator::new(MAX_ARGUMENT_NAME_LENGTH);
    declared_parameters
        .iter_mut()
        .zip(names.allocate_names(name_requests))
        .for_each(|(parameter, name)| parameter.argument = name);
    names
}

impl<'d> DeclaredParameter<'d> {
    pub fn new(name: &str, location: DeclaredLocation, is_required: bool) -> Self {
        Self {
            name: name.to_owned(),
            location,
            node: None,
            is_required,
            preserves_slashes: false,
            argument: name.to_owned(),
        }
    }

    pub fn is_in(&self, location: ParameterLocation) -> bool {
        self.location == DeclaredLocation::In(location)
    }

    /// Reads the parameter's schema. Swagger and some invalid 3.x documents declare schema keywords
    /// on the parameter itself.
    pub fn read_schema(
        &self,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<Rc<NormalizedSchema<'d>>, ImportError<'d>> {
        let Some(node) = self.node else {
            return Ok(Rc::new(NormalizedSchema::with_types(TypeSet::ANY)));
        };
        let content_schema =
            node.get_entries("content").next().and_then(|(_, media_node)| media_node.get("schema"));
        let schema = schemas.read_schema(node.get("schema").or(content_schema).or(Some(node)));
        schema.check_references().map(|()| schema)
    }

    /// Returns the argument and its `Parameter`, which is omitted for a default path parameter.
    pub fn import_argument(
        &self,
        document: &Document<'d>,
        schemas: &mut SchemaRegistry<'_, 'd>,
    ) -> Result<(Argument<'d>, Option<Parameter>), ImportError<'d>> {
        let DeclaredLocation::In(location) = self.location else {
            unreachable!("the body parameter was already removed")
        };
        let mut schema = self.read_schema(schemas)?;
        let default_parameter = Parameter::new(location, self.argument.clone().into());
        let mut parameter = default_parameter.clone();
        if let Some(node) = self.node {
            let media_type = node.get_entries("content").next().map(|(media_type, _)| media_type);
            match media_type {
                Some(media_type) if media::is_json(media_type) => parameter.style = Style::Json,
                Some(_) => {}
                None => apply_style(
                    &mut parameter,
                    node,
                    document.is_swagger && schema.types == TypeSet::ARRAY,
                ),
            }
            // Azure's and GitHub's extensions for a value that spans path segments.
            parameter.allow_reserved |= node.is_set("x-ms-skip-url-encoding");
            parameter.keeps_slashes = node.is_set("x-multi-segment");
        }
        parameter.keeps_slashes |= self.preserves_slashes;
        if schema.is_propertyless_object {
            let mut entries = self.node.into_iter().flat_map(Node::iter_entries);
            if parameter.style != Style::Json
                && entries.any(|(key, value)| is_scalar_example(key, value))
            {
                Rc::make_mut(&mut schema).types = TypeSet::ANY;
            }
        } else if schema.is_any() && parameter.style != Style::Json {
            schema = Rc::new(NormalizedSchema {
                advertised_types: TypeSet::STRING,
                ..(*schema).clone()
            });
        }
        if location == ParameterLocation::Path
            && !parameter.keeps_slashes
            && !parameter.allow_reserved
            && let Some(pattern) = schema.get_pattern().and_then(anchor_resource_name_pattern)
        {
            // The pattern is enforced because a value with other segments would select another
            // route.
            parameter.keeps_slashes = true;
            let constraints = &mut Rc::make_mut(&mut schema).constraints;
            constraints.retain(|(key, _)| *key != "pattern");
            constraints.push(("pattern", pattern.into()));
        } else if location == ParameterLocation::Path {
            // APIs accept aliases such as `me` that their path patterns do not match.
            schema = NormalizedSchema::move_pattern_to_description(schema);
        }
        let mut argument = Argument::new(
            self.argument.clone(),
            schema,
            self.is_required || location == ParameterLocation::Path,
        );
        argument.description = self.node.and_then(|node| node.get_str("description"));
        if self.node.is_some_and(|node| node.is_set("deprecated")) && !argument.schema.is_deprecated
        {
            argument.notes.push("Deprecated.".to_owned());
        }
        let sends_name = location != ParameterLocation::QueryString
            && (location != ParameterLocation::Path || parameter.style == Style::Matrix);
        argument.add_wire_name_note(&self.name);
        if self.argument != self.name {
            parameter.wire_name = sends_name.then(|| self.name.clone().into());
        }
        Ok((
            argument,
            Some(parameter).filter(|parameter| {
                location != ParameterLocation::Path || *parameter != default_parameter
            }),
        ))
    }
}

/// Returns `pattern` with anchors if it matches a resource name, as `shelves/[^/]+/books/[^/]+`
/// does.
fn anchor_resource_name_pattern(pattern: &str) -> Option<String> {
    let unanchored_pattern = pattern.trim_prefix('^').trim_suffix('$');
    let glob = unanchored_pattern.replace(r"\/", "/").replace("[^/]+", "*").replace("[^/]*", "*");
    let is_wildcard = |segment: &str| matches!(segment, "*" | ".+" | ".*");
    let is_collection = |segment: &str| {
        !segment.is_empty()
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let iter_segments = || glob.split('/');
    let is_resource_name = iter_segments().any(is_wildcard)
        && iter_segments().any(is_collection)
        && iter_segments().all(|segment| is_wildcard(segment) || is_collection(segment));
    is_resource_name.then(|| format!("^{unanchored_pattern}$"))
}

/// Reads the delimiters of nested arrays, each of which has its own `collectionFormat` in Swagger.
fn read_inner_delimiters(list_node: Node<'_>) -> Option<CowStr> {
    let levels = std::iter::successors(list_node.get("items"), |level| level.get("items"));
    let nested_arrays = levels.take_while(|level| level.get_str("type") == Some("array"));
    let get_delimiter = |list_node: Node<'_>| match list_node.get_str("collectionFormat") {
        Some("ssv") => ' ',
        Some("tsv") => '\t',
        Some("pipes") => '|',
        _ => ',',
    };
    Some(nested_arrays.map(get_delimiter).collect::<String>())
        .filter(|delimiters| !delimiters.is_empty())
        .map(CowStr::from)
}

/// Reads `style`, `explode` and `allowReserved`, or Swagger's `collectionFormat`.
pub fn apply_style(parameter: &mut Parameter, node: Node<'_>, is_swagger_list: bool) {
    let is_named =
        !matches!(parameter.location, ParameterLocation::Path | ParameterLocation::Header);
    let default_style = if is_named { Style::Form } else { Style::Simple };
    parameter.inner_delimiters = is_swagger_list.then(|| read_inner_delimiters(node)).flatten();
    let explode = node.get("explode").and_then(Node::as_bool);
    let collection_format = node.get_str("collectionFormat").or(is_swagger_list.then_some("csv"));
    let (style, default_explode) = match node.get_str("style").or(collection_format) {
        Some("csv") => (default_style, false),
        Some("multi" | "form" | "cookie") => (default_style, is_named),
        Some("simple") => (default_style, false),
        Some("label") if !is_named => (Style::Label, false),
        Some("matrix") if !is_named => (Style::Matrix, false),
        Some("ssv" | "spaceDelimited") => (Style::Spaces, false),
        Some("pipes" | "pipeDelimited") => (Style::Pipes, false),
        Some("tsv" | "tabDelimited") => (Style::Tabs, false),
        Some("deepObject") if is_named => (Style::DeepObject, true),
        _ if explode.is_some() || node.get("allowReserved").is_some() => (default_style, is_named),
        _ => return,
    };
    parameter.style = style;
    parameter.explode = style == Style::DeepObject || explode.unwrap_or(default_explode);
    parameter.allow_reserved = node.is_set("allowReserved");
}
