//! The introspection query, and the conversion of its result to SDL.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use apollo_compiler::Name;
use serde::Deserialize;

use crate::diagnostic::Diagnostic;
use crate::runtime::{Json, truncate_with_ellipsis};

const BUILT_IN_SCALARS: [&str; 5] = ["Boolean", "Float", "ID", "Int", "String"];
const BUILT_IN_DIRECTIVES: [&str; 4] = ["deprecated", "include", "skip", "specifiedBy"];
/// The `ofType` nesting depth that `[[[[T!]!]!]!]!` requires.
const TYPE_REFERENCE_DEPTH: usize = 9;

/// Returns the introspection queries, newest first. An older server rejects newer fields.
pub fn build_queries() -> [String; 3] {
    let type_reference_selection = (0..TYPE_REFERENCE_DEPTH)
        .fold("kind name".to_owned(), |inner_selection, _| {
            format!("kind name ofType {{ {inner_selection} }}")
        });
    let build_query = |one_of_field: &str, deprecation_filter: &str, deprecation_fields: &str| {
        format!(
            "query IntrospectionQuery {{ __schema {{ \
               queryType {{ name }} mutationType {{ name }} subscriptionType {{ name }} \
               directives {{ name locations args {{ ...InputValue }} }} \
               types {{ kind name description {one_of_field} \
                 fields(includeDeprecated: true) {{ name description isDeprecated deprecationReason \
                   args{deprecation_filter} {{ ...InputValue }} type {{ ...TypeRef }} }} \
                 inputFields{deprecation_filter} {{ ...InputValue }} \
                 enumValues(includeDeprecated: true) {{ name description isDeprecated deprecationReason }} \
                 interfaces {{ name }} possibleTypes {{ name }} }} }} }} \
             fragment InputValue on __InputValue {{ name description defaultValue {deprecation_fields} type {{ ...TypeRef }} }} \
             fragment TypeRef on __Type {{ {type_reference_selection} }}"
        )
    };
    let (deprecation_filter, deprecation_fields) =
        ("(includeDeprecated: true)", "isDeprecated deprecationReason");
    [
        build_query("isOneOf", deprecation_filter, deprecation_fields),
        build_query("", deprecation_filter, deprecation_fields),
        build_query("", "", ""),
    ]
}

/// An introspection response, or only its `data` field.
#[derive(Deserialize)]
struct IntrospectionResponse {
    data: Option<Box<IntrospectionResponse>>,
    #[serde(rename = "__schema")]
    schema: Option<Schema>,
    errors: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schema {
    query_type: Option<NamedReference>,
    mutation_type: Option<NamedReference>,
    subscription_type: Option<NamedReference>,
    types: Vec<TypeDefinition>,
    directives: Option<Vec<Directive>>,
}

#[derive(Deserialize)]
struct NamedReference {
    name: Name,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum TypeKind {
    Scalar,
    Object,
    Interface,
    Union,
    Enum,
    InputObject,
    List,
    NonNull,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeDefinition {
    kind: TypeKind,
    name: Name,
    description: Option<String>,
    is_one_of: Option<bool>,
    fields: Option<Vec<Member>>,
    input_fields: Option<Vec<Member>>,
    enum_values: Option<Vec<Member>>,
    interfaces: Option<Vec<NamedReference>>,
    possible_types: Option<Vec<NamedReference>>,
}

/// A field, argument, input field or enum value.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    name: Name,
    description: Option<String>,
    args: Option<Vec<Member>>,
    r#type: Option<TypeReference>,
    default_value: Option<String>,
    is_deprecated: Option<bool>,
    deprecation_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeReference {
    kind: TypeKind,
    name: Option<Name>,
    of_type: Option<Box<TypeReference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Directive {
    name: Name,
    locations: Option<Vec<Name>>,
    args: Option<Vec<Member>>,
    is_repeatable: Option<bool>,
}

pub fn convert_to_sdl(json: &str, path: &Path) -> Result<String, Box<Diagnostic>> {
    let build_error = |reason: &str| {
        let reason = truncate_with_ellipsis(reason, 500);
        let message = format!("{} is not a GraphQL introspection result: {reason}", path.display());
        Box::new(Diagnostic::error(message))
    };
    let IntrospectionResponse { data, schema, errors } =
        serde_json::from_str(json).map_err(|error| build_error(&error.to_string()))?;
    // If the response has `errors`, the schema may be missing types or fields.
    if let Some(first_error) = errors.as_ref().and_then(|errors| errors.get(0)) {
        let error = build_error(&format!(
            "the response has the error {}",
            first_error.get("message").unwrap_or(first_error)
        ));
        return Err(error
            .hint("if introspection is disabled, import the schema's SDL file")
            .into());
    }
    let schema = schema.or_else(|| data?.schema);
    Ok(schema.ok_or_else(|| build_error("expected `__schema` or `data.__schema`"))?.to_string())
}

impl Display for Schema {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "schema {{")?;
        let root_types = [&self.query_type, &self.mutation_type, &self.subscription_type];
        for (keyword, root) in ["query", "mutation", "subscription"].into_iter().zip(root_types) {
            root.iter().try_for_each(|root| writeln!(formatter, "  {keyword}: {root}"))?;
        }
        writeln!(formatter, "}}")?;
        for directive in self.directives.iter().flatten() {
            if directive.locations.is_some() && !BUILT_IN_DIRECTIVES.contains(&&*directive.name) {
                write!(formatter, "directive @{}", directive.name)?;
                write_list(formatter, ["(", ", ", ")"], &directive.args)?;
                formatter.write_str(if directive.is_repeatable == Some(true) {
                    " repeatable"
                } else {
                    ""
                })?;
                write_list(formatter, [" on ", " | ", "\n"], &directive.locations)?;
            }
        }
        let is_built_in = |name: &str| name.starts_with("__") || BUILT_IN_SCALARS.contains(&name);
        let mut definitions = self.types.iter().filter(|definition| !is_built_in(&definition.name));
        definitions.try_for_each(|definition| writeln!(formatter, "{definition}"))
    }
}

impl Display for TypeDefinition {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (keyword, members) = match self.kind {
            TypeKind::Object => ("type", &self.fields),
            TypeKind::Interface => ("interface", &self.fields),
            TypeKind::Enum => ("enum", &self.enum_values),
            TypeKind::InputObject => ("input", &self.input_fields),
            TypeKind::Union => ("union", &None),
            TypeKind::Scalar | TypeKind::List | TypeKind::NonNull => ("scalar", &None),
        };
        write_description(formatter, self.description.as_deref())?;
        write!(formatter, "{keyword} {}", self.name)?;
        match self.kind {
            TypeKind::Object | TypeKind::Interface => {
                write_list(formatter, [" implements ", " & ", ""], &self.interfaces)?
            }
            TypeKind::Union => write_list(formatter, [" = ", " | ", ""], &self.possible_types)?,
            _ if self.is_one_of == Some(true) => formatter.write_str(" @oneOf")?,
            _ => {}
        }
        write_list(formatter, [" {\n  ", "\n  ", "\n}"], members)
    }
}

impl Display for Member {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write_description(formatter, self.description.as_deref())?;
        formatter.write_str(&self.name)?;
        write_list(formatter, ["(", ", ", ")"], &self.args)?;
        self.r#type.iter().try_for_each(|reference| write!(formatter, ": {reference}"))?;
        self.default_value.iter().try_for_each(|literal| write!(formatter, " = {literal}"))?;
        match (self.is_deprecated, self.deprecation_reason.as_deref()) {
            (Some(true), Some(reason)) => {
                write!(formatter, " @deprecated(reason: {})", Json::from(reason))
            }
            (Some(true), None) => formatter.write_str(" @deprecated"),
            _ => Ok(()),
        }
    }
}

impl Display for TypeReference {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match (self.kind, &self.of_type) {
            (TypeKind::List, Some(inner_type)) => write!(formatter, "[{inner_type}]"),
            (TypeKind::NonNull, Some(inner_type)) => write!(formatter, "{inner_type}!"),
            // A missing name becomes a syntax error at this reference.
            _ => formatter.write_str(self.name.as_deref().unwrap_or("?")),
        }
    }
}

impl Display for NamedReference {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// Writes `description` as a JSON string literal, which is also valid GraphQL.
fn write_description(formatter: &mut Formatter<'_>, description: Option<&str>) -> fmt::Result {
    let description = description.filter(|text| !text.is_empty());
    description.into_iter().try_for_each(|text| write!(formatter, "{} ", Json::from(text)))
}

/// Writes `items` with their delimiters, or nothing if `items` is empty, because the grammar
/// forbids empty lists.
fn write_list(
    formatter: &mut Formatter<'_>,
    [prefix, separator, suffix]: [&str; 3],
    items: &Option<Vec<impl Display>>,
) -> fmt::Result {
    let Some([first_item, remaining_items @ ..]) = items.as_deref() else { return Ok(()) };
    write!(formatter, "{prefix}{first_item}")?;
    remaining_items.iter().try_for_each(|item| write!(formatter, "{separator}{item}"))?;
    formatter.write_str(suffix)
}
