//! Response types: the types of action results, parsed on demand from the manifest's text.
//!
//! An importer sets `Pipeline::returns` to a JSON Schema, of which only `type`, `nullable`,
//! `properties`, `required`, `additionalProperties`, `patternProperties`, `items`, `enum`, `const`,
//! `anyOf`, `oneOf`, `allOf` and `$ref` are read. A `$ref` is a JSON pointer into the same schema,
//! or `#/$defs/NAME` for an entry of `Manifest::response_types`. An object has exactly its
//! `properties`, unless it declares none or sets `additionalProperties`.

mod parse;
mod resolve;
mod typescript;

use std::rc::Rc;

use crate::runtime::Json;

pub use resolve::{TypeResolver, merge_object_alternatives};
pub use typescript::MAX_RETURNS_LENGTH;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ResponseType {
    #[default]
    Unknown,
    Null,
    Boolean,
    Integer,
    Number,
    String,
    /// A string enum with these allowed values.
    Enum(Rc<[String]>),
    Array(Rc<ResponseType>),
    Object(Rc<ObjectType>),
    Union(Rc<[ResponseType]>),
    Intersection(Rc<[ResponseType]>),
    Reference(Rc<Reference>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectType {
    pub fields: Vec<Field>,
    /// The value type of the keys that are not in `fields`, for a map.
    pub additional_properties: Option<ResponseType>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub value: ResponseType,
    pub is_required: bool,
}

/// A `$ref`, and the schema that contains it.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    pub target: String,
    root: Rc<Json>,
}

impl ResponseType {
    pub fn array(item: Self) -> Self {
        Self::Array(Rc::new(item))
    }

    /// Creates an object whose fields are all required.
    pub fn object(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        let fields =
            fields.into_iter().map(|(name, value)| Field { name, value, is_required: true });
        Self::Object(Rc::new(ObjectType { fields: fields.collect(), additional_properties: None }))
    }

    pub fn map(value: Self) -> Self {
        Self::Object(Rc::new(ObjectType { fields: Vec::new(), additional_properties: Some(value) }))
    }

    /// Returns the union of `members`, or `Unknown` if `members` is empty.
    pub fn union(members: impl IntoIterator<Item = Self>) -> Self {
        Self::combine_members(members.into_iter().collect(), Self::Union)
    }

    fn combine_members(mut members: Vec<Self>, constructor: fn(Rc<[Self]>) -> Self) -> Self {
        if members.len() > 1 {
            constructor(members.into())
        } else {
            members.pop().unwrap_or_default()
        }
    }
}

impl ObjectType {
    pub fn find_field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// Returns whether the object may have keys other than `fields`.
    pub fn is_open(&self) -> bool {
        self.additional_properties.is_some() || self.fields.is_empty()
    }
}

impl Reference {
    /// Returns the key in `Manifest::response_types`, or `None` if the reference is schema-local.
    pub fn get_shared_name(&self) -> Option<&str> {
        self.target.strip_prefix("#/$defs/").filter(|_| self.find_local_schema().is_none())
    }

    fn find_local_schema(&self) -> Option<&Json> {
        self.root.pointer(self.target.strip_prefix('#')?)
    }

    /// Returns the name of the definition, without its source's prefix.
    pub fn name(&self) -> &str {
        let name = self.target.rsplit('/').next().unwrap_or_default();
        name.split_once('.').map_or(name, |(_, unprefixed_name)| unprefixed_name)
    }
}
