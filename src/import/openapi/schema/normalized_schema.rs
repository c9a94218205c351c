//! A schema with `$ref`, `allOf` and version differences resolved.

use std::rc::Rc;

use super::SchemaId;
use crate::import::collections::{IndexMap, IndexSet};
use crate::import::openapi::document::ImportError;
use crate::import::openapi::tree::{Node, NodeKind};
use crate::runtime::Json;

#[derive(Clone, Default)]
pub struct NormalizedSchema<'d> {
    /// The registry ID, or `None` for a synthesized schema.
    pub id: Option<SchemaId>,
    pub types: TypeSet,
    /// The type to advertise if `types` allows any type.
    pub advertised_types: TypeSet,
    pub is_nullable: bool,
    pub description: Option<&'d str>,
    /// Sentences that are appended to the description, for constraints that are not enforced.
    pub notes: Vec<String>,
    pub format: Option<&'d str>,
    pub default_value: Option<Json>,
    pub is_binary: bool,
    /// The `contentMediaType`, unless `contentEncoding` is set.
    pub media_type: Option<&'d str>,
    /// Whether the schema is `type: object` with no keyword that describes its properties.
    pub is_propertyless_object: bool,
    /// The XML Object, which maps the value to an element or an attribute.
    pub xml: Option<Node<'d>>,
    pub is_read_only: bool,
    pub is_deprecated: bool,
    /// The values of `enum` or `const`. An empty list allows any value.
    pub enum_values: Vec<Json>,
    /// Assertion keywords without subschemas, such as `minimum` and `pattern`.
    pub constraints: Vec<(&'static str, Json)>,
    /// Additional patterns that are not in `constraints`, which are enforced but not advertised.
    pub extra_patterns: Vec<&'d str>,
    pub properties: IndexMap<&'d str, SchemaId>,
    pub required_names: IndexSet<&'d str>,
    pub additional_properties: AdditionalProperties,
    pub items: Option<SchemaId>,
    pub tuple_items: Vec<SchemaId>,
    /// The branches of each `anyOf` and `oneOf`. A value may match several branches, since they
    /// often overlap.
    pub unions: Vec<Vec<UnionBranch>>,
    /// The last segment of the `$ref` that referenced the schema.
    pub name: Option<&'d str>,
    /// An identifier that is equal for schemas that differ only in their annotations.
    pub identity: usize,
    pub reference_error: Option<Box<ImportError<'d>>>,
}

#[derive(Clone)]
pub struct UnionBranch {
    pub id: SchemaId,
    /// The discriminator property, and the value that selects this branch.
    pub tag: Option<(String, String)>,
}

/// The value of `additionalProperties`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum AdditionalProperties {
    #[default]
    Unspecified,
    Forbidden,
    Allowed(Option<SchemaId>),
}

impl<'d> NormalizedSchema<'d> {
    pub fn with_types(types: TypeSet) -> Self {
        Self { types, ..Self::default() }
    }

    /// Returns whether the schema has subschemas.
    pub fn is_compound(&self) -> bool {
        !self.properties.is_empty()
            || !self.unions.is_empty()
            || !self.tuple_items.is_empty()
            || self.items.is_some()
            || matches!(self.additional_properties, AdditionalProperties::Allowed(Some(_)))
    }

    /// Returns whether the schema has no type, enum or subschema.
    pub fn is_any(&self) -> bool {
        self.types == TypeSet::ANY && self.enum_values.is_empty() && !self.is_compound()
    }

    /// Moves the `pattern` of `schema`, if any, from its constraints to its description.
    pub fn move_pattern_to_description(mut schema: Rc<Self>) -> Rc<Self> {
        if let Some(index) = schema.constraints.iter().position(|(key, _)| *key == "pattern") {
            let mutable_schema = Rc::make_mut(&mut schema);
            let (_, pattern) = mutable_schema.constraints.remove(index);
            mutable_schema.describe_pattern(pattern.as_str().unwrap_or_default());
            mutable_schema.extra_patterns.clear();
            mutable_schema.name = None;
        }
        schema
    }

    pub fn get_pattern(&self) -> Option<&str> {
        self.constraints.iter().find(|(key, _)| *key == "pattern")?.1.as_str()
    }

    /// Returns `minProperties`, or 0.
    pub fn get_min_properties(&self) -> u64 {
        let bound = self.constraints.iter().find(|(key, _)| *key == "minProperties");
        bound.and_then(|(_, minimum)| minimum.as_u64()).unwrap_or(0)
    }

    pub fn describe_pattern(&mut self, pattern: &str) {
        self.notes.push(format!("Should match `{pattern}`."));
    }

    /// Fails if one of the merged references is unresolved.
    pub fn check_references(&self) -> Result<(), ImportError<'d>> {
        self.reference_error.as_deref().cloned().map_or(Ok(()), Err)
    }
}

/// A set of JSON types, excluding null. The empty set means any type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeSet(u8);

impl TypeSet {
    pub const ANY: Self = Self(0);
    pub const STRING: Self = Self(1);
    pub const INTEGER: Self = Self(2);
    /// The `number` type, which includes `integer`.
    pub const NUMBER: Self = Self(2 | 4);
    pub const BOOLEAN: Self = Self(8);
    pub const ARRAY: Self = Self(16);
    pub const OBJECT: Self = Self(32);

    /// Parses a JSON type `name`, or a programming language's type name, which some documents use.
    pub fn from_name(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "string" | "str" | "text" | "file" | "date" | "datetime" | "uuid" => Self::STRING,
            "integer" | "int" | "long" | "int32" | "int64" => Self::INTEGER,
            "number" | "float" | "double" | "decimal" => Self::NUMBER,
            "boolean" | "bool" => Self::BOOLEAN,
            "array" | "list" => Self::ARRAY,
            "object" | "dict" | "map" => Self::OBJECT,
            _ => Self::ANY,
        }
    }

    pub fn from_value(value: &Json) -> Self {
        match value {
            Json::Null => Self::ANY,
            Json::Bool(_) => Self::BOOLEAN,
            Json::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {
                Self::INTEGER
            }
            Json::Number(_) => Self::NUMBER,
            Json::String(_) => Self::STRING,
            Json::Array(_) => Self::ARRAY,
            Json::Object(_) => Self::OBJECT,
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Returns the intersection, or the union if the sets are disjoint and therefore contradictory.
    pub fn intersection(self, other: Self) -> Self {
        if self.0 & other.0 == 0 { self.union(other) } else { Self(self.0 & other.0) }
    }

    pub fn allows_type(self, other: Self) -> bool {
        self == Self::ANY || self.0 & other.0 == other.0
    }

    pub fn iter_names(self) -> impl Iterator<Item = &'static str> {
        let numeric_type_name = if self.0 & 4 == 0 { "integer" } else { "number" };
        let names =
            [(1, "string"), (2, numeric_type_name), (8, "boolean"), (16, "array"), (32, "object")];
        names.into_iter().filter(move |(bit, _)| self.0 & bit != 0).map(|(_, name)| name)
    }

    /// Converts `node` to a type in this set, since `enum: [1, 2]` often denotes strings.
    pub fn convert_value(self, node: Node<'_>) -> Option<Json> {
        let value = node.to_json();
        let converted_value = match node.kind() {
            NodeKind::Null => return None,
            _ if self.allows_type(Self::from_value(&value)) => return Some(value),
            _ if self.allows_type(Self::STRING) => node.as_str().map(Json::from),
            _ if self.allows_type(Self::BOOLEAN) => node.as_bool().map(Json::from),
            _ => node.as_number().map(Json::from),
        };
        converted_value.filter(|value| self.allows_type(Self::from_value(value)))
    }
}
