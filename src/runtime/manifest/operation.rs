//! The `operation` action: a request that an OpenAPI document describes.
//!
//! Only settings that differ from OpenAPI's defaults are stored. A `{name}` placeholder in the path
//! is replaced by the argument `name`, and an argument that is not a parameter is a body field.

use serde::{Deserialize, Serialize};

use super::{Binding, CowStr, appenders, setters};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub source: CowStr,
    pub method: CowStr,
    /// The path template, which contains `{argument}` placeholders and may end in a fixed query
    /// string.
    pub path: CowStr,
    /// The operation's own base URL, used unless the source's `url` is set.
    pub server: Option<CowStr>,
    /// The `Accept` header. Defaults to `application/json`.
    pub accept: Option<CowStr>,
    /// The response headers that the document declares, which are included in the result.
    pub response_headers: Vec<CowStr>,
    pub parameters: Vec<Parameter>,
    pub body: Option<Box<RequestBody>>,
    /// Alternative sets of scheme names. An empty set allows an unauthenticated request.
    pub security: Vec<Vec<CowStr>>,
    /// The argument binding, present when the tool's input differs from the operation's arguments.
    pub binding: Option<Box<Binding>>,
}

// Generated code for a large API calls these builder methods thousands of times, so inlining them
// would increase build time.
impl Operation {
    #[inline(never)]
    pub fn new(
        source: impl Into<CowStr>,
        method: impl Into<CowStr>,
        path: impl Into<CowStr>,
    ) -> Self {
        Self { source: source.into(), method: method.into(), path: path.into(), ..Self::default() }
    }

    setters!(server: CowStr, accept: CowStr);

    #[must_use]
    #[inline(never)]
    pub fn response_headers(mut self, names: &[&'static str]) -> Self {
        self.response_headers.extend(names.iter().map(|&name| name.into()));
        self
    }

    /// Adds query parameters with default settings.
    #[must_use]
    #[inline(never)]
    pub fn query(mut self, names: &[&'static str]) -> Self {
        self.parameters.extend(names.iter().map(|&name| Parameter::query(name)));
        self
    }

    appenders!(parameter -> parameters: Parameter);

    #[must_use]
    #[inline(never)]
    pub fn body(mut self, body: RequestBody) -> Self {
        self.body = Some(Box::new(body));
        self
    }

    /// Adds `schemes` as one security alternative.
    #[must_use]
    #[inline(never)]
    pub fn security(mut self, schemes: &[&'static str]) -> Self {
        self.security.push(schemes.iter().map(|&scheme| scheme.into()).collect());
        self
    }

    #[must_use]
    pub fn bind(mut self, binding: Binding) -> Self {
        self.binding = Some(Box::new(binding));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ParameterLocation {
    Path,
    Query,
    /// The entire query string, as one value.
    QueryString,
    Header,
    Cookie,
    /// A field of the body.
    Field,
    /// A file part of a multipart body.
    File,
    /// A multipart part that is a file if its value is a `data:` URL.
    FieldOrFile,
}

/// OpenAPI's serialization styles for lists and objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    /// Serializes a list as `a,b`.
    Simple,
    /// Serializes a list as `.a,b`.
    Label,
    /// Serializes a list as `;name=a,b`.
    Matrix,
    /// Serializes a list as `name=a,b`, or as `name=a&name=b` if exploded.
    Form,
    Spaces,
    Pipes,
    Tabs,
    /// Serializes an object as `name[key]=a&name[list][0]=b`.
    DeepObject,
    /// The whole value as JSON text.
    Json,
    /// Serializes a list as repeated `name=value` pairs, and an object as JSON text. The default
    /// for body fields.
    Repeated,
}

/// One argument's location and encoding in a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub location: ParameterLocation,
    pub argument: CowStr,
    /// The parameter's name in the request. Defaults to `argument`.
    pub wire_name: Option<CowStr>,
    pub style: Style,
    pub explode: bool,
    /// Whether percent escapes, and reserved characters that do not delimit the value, are left
    /// unencoded.
    pub allow_reserved: bool,
    /// Whether the value may span several path segments.
    pub keeps_slashes: bool,
    /// The delimiters of nested lists: one character for each level, outermost first.
    pub inner_delimiters: Option<CowStr>,
    /// The media type of a multipart part.
    pub media_type: Option<CowStr>,
}

macro_rules! parameter_constructors {
    ($($name:ident: $location:ident),*) => {$(
        #[inline(never)]
        pub fn $name(argument: impl Into<CowStr>) -> Self {
            Self::new(ParameterLocation::$location, argument.into())
        }
    )*};
}

impl Parameter {
    /// Creates a parameter with the default style for `location`.
    pub fn new(location: ParameterLocation, argument: CowStr) -> Self {
        use ParameterLocation::{
            Cookie, Field, FieldOrFile, File, Header, Path, Query, QueryString,
        };
        let style = match location {
            Path | Header => Style::Simple,
            Query | QueryString | Cookie => Style::Form,
            Field | File | FieldOrFile => Style::Repeated,
        };
        Self {
            location,
            argument,
            wire_name: None,
            style,
            explode: style != Style::Simple,
            allow_reserved: false,
            keeps_slashes: false,
            inner_delimiters: None,
            media_type: None,
        }
    }

    parameter_constructors!(path: Path, query: Query, query_string: QueryString, header: Header);
    parameter_constructors!(cookie: Cookie, field: Field, file: File, field_or_file: FieldOrFile);
    setters!(wire_name: CowStr, style: Style, explode: bool, allow_reserved: bool);
    setters!(keeps_slashes: bool, inner_delimiters: CowStr, media_type: CowStr);

    pub fn name(&self) -> &str {
        self.wire_name.as_deref().unwrap_or(&self.argument)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Json,
    Form,
    Multipart,
    /// Text that is sent unchanged.
    Text,
    /// The bytes of a `data:` URL, or text.
    Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestBody {
    pub format: Format,
    /// The media type. For `Format::Bytes` it may be a list or a wildcard, in which case a `data:`
    /// URL's own type is sent.
    pub media_type: CowStr,
    /// The argument that contains the whole body. If `None`, each field is an argument.
    pub argument: Option<CowStr>,
    /// Whether the body is sent even if it has no fields.
    pub required: bool,
    /// The fields that are files, or have a non-default name or style.
    pub fields: Vec<Parameter>,
    /// The location of every field that is not in `fields`.
    pub default_location: ParameterLocation,
}

macro_rules! body_constructors {
    ($($name:ident: $format:ident),*) => {$(
        #[inline(never)]
        pub fn $name() -> Self {
            Self::new(Format::$format)
        }
    )*};
}

impl RequestBody {
    /// Creates a body with the default media type for `format`.
    pub fn new(format: Format) -> Self {
        let media_type = match format {
            Format::Json => "application/json",
            Format::Form => "application/x-www-form-urlencoded",
            Format::Multipart => "multipart/form-data",
            Format::Text => "text/plain",
            Format::Bytes => "application/octet-stream",
        };
        Self {
            format,
            media_type: media_type.into(),
            argument: None,
            required: false,
            fields: Vec::new(),
            default_location: ParameterLocation::Field,
        }
    }

    body_constructors!(json: Json, form: Form, multipart: Multipart, text: Text, bytes: Bytes);
    setters!(media_type: CowStr, argument: CowStr, required: bool);
    setters!(default_location: ParameterLocation);
    appenders!(field -> fields: Parameter);

    /// Adds fields in the `deepObject` style.
    #[must_use]
    #[inline(never)]
    pub fn deep_fields(mut self, names: &[&'static str]) -> Self {
        let fields = names.iter().map(|&name| Parameter::field(name).style(Style::DeepObject));
        self.fields.extend(fields);
        self
    }
}
