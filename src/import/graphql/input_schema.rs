//! Converts an operation's variables to two JSON Schemas. The advertised schema is inlined. The
//! enforced schema is exact and refers to shared definitions, so it can be recursive.

use apollo_compiler::ast::{InputValueDefinition, Type, Value};
use apollo_compiler::schema::{ExtendedType, InputObjectType};
use apollo_compiler::{Name, Schema};
use indexmap::IndexSet;
use serde_json::json;

use super::scalars::{get_built_in_type, infer_json_type};
use super::schema::find_deprecation_reason;
use crate::import::budget::ExpansionBudget;
use crate::import::description::{append_sentence, format_list, truncate_description};
use crate::import::detail_level::{DETAIL_LEVELS, DetailLevel};
use crate::import::names::sanitize_argument_name;
use crate::runtime::manifest::{self, JsonText};
use crate::runtime::{CowStr, Json, JsonObject};

/// The estimated size of a schema in bytes, excluding its name, description and values.
const SCHEMA_OVERHEAD: usize = 32;
/// The maximum depth of typed nested lists. Deeper levels are untyped, which bounds the schema's
/// depth.
const MAX_LIST_DEPTH: usize = 4;
const MAX_DEFAULT_LENGTH: usize = 100;

pub struct InputSchemaBuilder<'a> {
    schema: &'a Schema,
    budget: &'a ExpansionBudget,
    definition_prefix: String,
    /// The enums and input objects that enforced schemas refer to.
    referenced_types: IndexSet<Name>,
}

impl<'a> InputSchemaBuilder<'a> {
    pub fn new(schema: &'a Schema, budget: &'a ExpansionBudget, source: &str) -> Self {
        let definition_prefix = format!("{}.", sanitize_argument_name(source));
        Self { schema, budget, definition_prefix, referenced_types: IndexSet::new() }
    }

    pub fn build_input_schema(&mut self, arguments: &[InputValueDefinition]) -> manifest::Schema {
        let advertised_schema = DETAIL_LEVELS.into_iter().find_map(|detail_level| {
            let (schema, budget) = (self.schema, self.budget);
            let mut writer = AdvertisedSchemaWriter {
                schema,
                budget,
                detail_level,
                ancestors: Vec::new(),
                byte_count: 0,
            };
            let text = writer.write_object(arguments.iter())?.to_string();
            (text.len() <= detail_level.max_size).then_some(text)
        });
        let schema =
            advertised_schema.map_or_else(manifest::Schema::default, manifest::Schema::imported);
        if arguments.is_empty() {
            return schema;
        }
        schema.enforced(&self.write_enforced_object(arguments.iter(), false))
    }

    /// Returns every definition that the enforced schemas refer to, directly or transitively.
    pub fn write_definitions(&mut self) -> Vec<(CowStr, JsonText)> {
        let mut definitions = Vec::new();
        while let Some(name) = self.referenced_types.get_index(definitions.len()).cloned() {
            // A definition accepts null, and a non-null reference adds a `type`.
            let definition = match self.schema.types.get(&name) {
                Some(ExtendedType::InputObject(input)) => self.write_input_object(input),
                Some(ExtendedType::Enum(enum_type)) => {
                    let values = enum_type.values.keys().map(|value| Json::from(value.as_str()));
                    json!({"enum": Json::from_iter(values.chain([Json::Null]))})
                }
                _ => json!({}),
            };
            definitions
                .push((format!("{}{name}", self.definition_prefix).into(), (&definition).into()));
        }
        definitions
    }

    fn write_input_object(&mut self, input: &InputObjectType) -> Json {
        let is_one_of = input.directives.has("oneOf");
        let mut json =
            self.write_enforced_object(input.fields.values().map(|field| &***field), is_one_of);
        json["type"] = json!(["object", "null"]);
        json["additionalProperties"] = false.into();
        if is_one_of {
            add_one_of_constraint(&mut json);
        }
        json
    }

    /// Writes the enforced schema of an object. The validator treats null in a non-nullable
    /// property as omitted.
    fn write_enforced_object<'f>(
        &mut self,
        fields: impl Iterator<Item = &'f InputValueDefinition> + Clone,
        rejects_null: bool,
    ) -> Json {
        let properties = fields.clone().map(|field| {
            let is_nullable = !field.ty.is_non_null() && !rejects_null;
            (field.name.to_string(), self.write_enforced_type(&field.ty, is_nullable))
        });
        build_object_schema(properties.collect(), fields)
    }

    fn write_enforced_type(&mut self, graphql_type: &Type, is_nullable: bool) -> Json {
        let write_types = |names: &[&str]| match (names, is_nullable) {
            ([name], false) => json!({"type": name}),
            _ => {
                json!({"type": Json::from_iter(names.iter().copied().chain(is_nullable.then_some("null")))})
            }
        };
        if graphql_type.is_list() {
            let mut json = write_types(&["array"]);
            json["items"] = self.write_enforced_type(
                graphql_type.item_type(),
                !graphql_type.item_type().is_non_null(),
            );
            return json;
        }
        let name = graphql_type.inner_named_type();
        let json_type = match (self.schema.types.get(name), get_built_in_type(name)) {
            (Some(ExtendedType::InputObject(_)), _) => "object",
            (Some(ExtendedType::Enum(_)), _) => "string",
            _ if name == "ID" => return write_types(&["string", "integer"]),
            (_, Some(json_type)) => return write_types(&[json_type]),
            _ if is_nullable => return json!({}),
            _ => return write_types(&["string", "number", "boolean", "object", "array"]),
        };
        self.referenced_types.insert(name.clone());
        let mut json = write_types(&[json_type]);
        json["$ref"] = format!("#/$defs/{}{name}", self.definition_prefix).into();
        json
    }
}

/// Writes a schema without `$ref` or type arrays, which some clients reject. Its methods return
/// `None` once the schema exceeds the size limit of `detail_level`.
struct AdvertisedSchemaWriter<'a> {
    schema: &'a Schema,
    budget: &'a ExpansionBudget,
    detail_level: DetailLevel,
    /// The input objects that enclose the current value.
    ancestors: Vec<&'a Name>,
    byte_count: usize,
}

impl<'a> AdvertisedSchemaWriter<'a> {
    fn add_size(&mut self, bytes: usize) -> Option<()> {
        self.byte_count += bytes;
        (self.budget.consume_budget(bytes) && self.byte_count <= self.detail_level.max_size)
            .then_some(())
    }

    fn write_object<'f>(
        &mut self,
        fields: impl Iterator<Item = &'f InputValueDefinition> + Clone,
    ) -> Option<Json> {
        let properties =
            fields.clone().map(|field| Some((field.name.to_string(), self.write_field(field)?)));
        Some(build_object_schema(properties.collect::<Option<_>>()?, fields))
    }

    fn write_field(&mut self, field: &InputValueDefinition) -> Option<Json> {
        let max_length =
            self.detail_level.max_description_lengths[usize::from(!self.ancestors.is_empty())];
        let mut description_suffixes = Vec::new();
        if let Some(reason) = find_deprecation_reason(&field.directives) {
            description_suffixes
                .push(format!("Deprecated. {}", truncate_description(reason, max_length)));
        }
        let mut json = self.write_type(&field.ty, 0, &mut description_suffixes)?;
        let text = field.description.as_deref().filter(|_| max_length > 0).unwrap_or_default();
        let mut description = truncate_description(text, max_length);
        description_suffixes.iter().for_each(|description_suffix| {
            append_sentence(&mut description, description_suffix.trim_end_matches([' ', '…']))
        });
        self.add_size(SCHEMA_OVERHEAD + field.name.len() + description.len())?;
        if !description.is_empty() {
            json["description"] = description.into();
        }
        let default_json =
            field.default_value.as_ref().map(|value| convert_value(value, &field.ty));
        if let Some(default_json) = default_json
            .filter(|value| !value.is_null() && value.to_string().len() <= MAX_DEFAULT_LENGTH)
        {
            json["default"] = default_json;
        }
        Some(json)
    }

    /// Returns the schema of `graphql_type`, and appends the constraints that it omits to
    /// `description_suffixes`.
    fn write_type(
        &mut self,
        graphql_type: &Type,
        list_depth: usize,
        description_suffixes: &mut Vec<String>,
    ) -> Option<Json> {
        if graphql_type.is_list() {
            let is_typed = list_depth < MAX_LIST_DEPTH;
            let items = if is_typed {
                self.write_type(graphql_type.item_type(), list_depth + 1, description_suffixes)?
            } else {
                json!({})
            };
            return Some(json!({"type": "array", "items": items}));
        }
        let schema = self.schema;
        Some(match schema.types.get(graphql_type.inner_named_type())? {
            ExtendedType::InputObject(input) => {
                self.write_input_object(input, description_suffixes)?
            }
            ExtendedType::Enum(enum_type) => {
                let iter_values = || enum_type.values.keys().map(Name::as_str);
                if (1..=self.detail_level.max_enum_length).contains(&enum_type.values.len()) {
                    self.add_size(iter_values().map(str::len).sum())?;
                    json!({"type": "string", "enum": Json::from_iter(iter_values())})
                } else {
                    self.budget.consume_budget(enum_type.values.len());
                    description_suffixes.push(format!("One of {}.", format_list(iter_values())));
                    json!({"type": "string"})
                }
            }
            ExtendedType::Scalar(scalar) => {
                if get_built_in_type(&scalar.name).is_none() {
                    let max_length = self.detail_level.max_description_lengths[1];
                    description_suffixes.push(
                        match scalar.description.as_deref().filter(|_| max_length > 0) {
                            Some(text) => {
                                format!(
                                    "`{}`: {}",
                                    scalar.name,
                                    truncate_description(text, max_length)
                                )
                            }
                            None => format!("A `{}` value.", scalar.name),
                        },
                    );
                }
                infer_json_type(scalar).map_or_else(|| json!({}), |name| json!({"type": name}))
            }
            _ => json!({}),
        })
    }

    fn write_input_object(
        &mut self,
        input: &'a InputObjectType,
        description_suffixes: &mut Vec<String>,
    ) -> Option<Json> {
        let is_one_of = input.directives.has("oneOf");
        description_suffixes.extend(is_one_of.then(|| "Set exactly one field.".to_owned()));
        let is_recursive = self.ancestors.contains(&&input.name);
        if is_recursive || self.ancestors.len() >= self.detail_level.max_depth {
            self.budget.consume_budget(input.fields.len());
            let names = input.fields.keys().map(Name::as_str);
            description_suffixes.push(match is_recursive {
                true => format!("Has the same fields as the enclosing `{}`.", input.name),
                // The remaining size is reserved for the enclosing objects' own fields.
                false if self.byte_count > self.detail_level.max_size / 2 => {
                    format!("A `{}` object.", input.name)
                }
                false => format!("Its fields are {}.", format_list(names)),
            });
            return Some(json!({"type": "object", "additionalProperties": true}));
        }
        self.ancestors.push(&input.name);
        let mut json = self.write_object(input.fields.values().map(|field| &***field))?;
        self.ancestors.pop();
        if is_one_of {
            add_one_of_constraint(&mut json);
        }
        Some(json)
    }
}

fn build_object_schema<'f>(
    properties: JsonObject,
    fields: impl Iterator<Item = &'f InputValueDefinition>,
) -> Json {
    let mut json = json!({"type": "object"});
    json["properties"] = properties.into();
    let required_names =
        Vec::from_iter(fields.filter(|field| field.is_required()).map(|field| field.name.as_str()));
    if !required_names.is_empty() {
        json["required"] = required_names.into();
    }
    json
}

fn add_one_of_constraint(json: &mut Json) {
    json["minProperties"] = 1.into();
    json["maxProperties"] = 1.into();
}

/// Converts `value` to JSON, coercing a single value to a list and an integer to an `ID` if
/// `graphql_type` requires it.
fn convert_value(value: &Value, graphql_type: &Type) -> Json {
    match value {
        Value::Null | Value::Variable(_) => Json::Null,
        Value::List(items) => {
            items.iter().map(|item| convert_value(item, graphql_type.item_type())).collect()
        }
        _ if graphql_type.is_list() => json!([convert_value(value, graphql_type.item_type())]),
        Value::Object(fields) => {
            let unknown_type = Type::Named(apollo_compiler::name!("Unknown"));
            fields
                .iter()
                .map(|(name, value)| (name.as_str(), convert_value(value, &unknown_type)))
                .collect()
        }
        Value::Enum(name) => name.as_str().into(),
        Value::String(text) => text.as_str().into(),
        Value::Boolean(boolean) => (*boolean).into(),
        Value::Int(digits) if graphql_type.inner_named_type() == "ID" => digits.as_str().into(),
        Value::Int(_) | Value::Float(_) => value.to_string().parse().unwrap_or_default(),
    }
}
