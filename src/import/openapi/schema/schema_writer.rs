//! Serializes normalized schemas as JSON Schema.
//!
//! An advertised schema has no `$ref`, `const`, list of types or array without `items`, because
//! each is rejected by at least one client. Required properties are truncated last, so that
//! arguments that satisfy the advertised schema also satisfy the enforced schema.

use std::rc::Rc;

use serde_json::json;

use super::json_writer::JsonWriter;
use super::normalized_schema::UnionBranch;
use super::{
    AdditionalProperties, Argument, Field, NormalizedSchema, OperationInput, Requirement, SchemaId,
    SchemaRegistry, TypeSet,
};
use crate::import::detail_level::{DetailLevel, MINIMAL_DETAIL};
use crate::import::openapi::description::{self, format_values};
use crate::runtime::Json;

/// The maximum nesting depth of inlined schemas.
const MAX_INLINE_DEPTH: usize = 16;
const ANY_VALUE_DESCRIPTION: &str = "Any value.";

/// The position of a schema within the input schema.
#[derive(Default)]
struct WriteContext<'a> {
    depth: usize,
    /// Whether the value and all of its ancestors are required.
    is_required: bool,
    drops_null: bool,
    is_argument: bool,
    description: Option<&'a str>,
    notes: Vec<String>,
}

impl WriteContext<'_> {
    fn for_child(&self, depth_increment: usize, is_required: bool) -> Self {
        Self {
            depth: self.depth + depth_increment,
            is_required: self.is_required && is_required,
            ..Self::default()
        }
    }
}

pub(super) struct SchemaWriter<'w, 'a, 'd> {
    schemas: &'w mut SchemaRegistry<'a, 'd>,
    /// The advertised detail level, or `None` to write the complete, enforced schema.
    detail_level: Option<DetailLevel>,
    json: JsonWriter,
    /// The number of output bytes already subtracted from the expansion budget.
    consumed_bytes: usize,
    ancestors: Vec<usize>,
    /// Whether the output accepts exactly the same values as the complete schema.
    is_exact: bool,
}

impl<'w, 'a, 'd> SchemaWriter<'w, 'a, 'd> {
    fn new(schemas: &'w mut SchemaRegistry<'a, 'd>, detail_level: Option<DetailLevel>) -> Self {
        Self {
            schemas,
            detail_level,
            json: JsonWriter::new(),
            consumed_bytes: 0,
            ancestors: Vec::new(),
            is_exact: true,
        }
    }

    /// Returns the JSON text and whether it is exact, or `None` if it exceeds the size limit.
    pub fn write_input(
        schemas: &'w mut SchemaRegistry<'a, 'd>,
        input: &OperationInput<'d>,
        detail_level: Option<DetailLevel>,
    ) -> Option<(String, bool)> {
        let mut writer = Self::new(schemas, detail_level);
        writer.json.open_bracket(b'{');
        writer.json.write_key("type").write_value("object");
        writer.json.write_key("properties").open_bracket(b'{');
        input.arguments.iter().for_each(|argument| writer.write_argument(argument));
        writer.json.close_bracket(b'}');
        writer.write_required_names(&input.filter_names(|argument| match detail_level {
            Some(_) => argument.requirement.is_advertised_as_required(),
            None => argument.requirement == Requirement::Required,
        }));
        if let AdditionalProperties::Allowed(_) = input.additional_properties {
            writer
                .write_additional_properties(input.additional_properties, &WriteContext::default());
        }
        let required_body_names = input.filter_names(|argument| {
            matches!(
                argument.requirement,
                Requirement::RequiredWithBody | Requirement::AdvertisedAsRequired
            )
        });
        writer.is_exact &= required_body_names.is_empty();
        if detail_level.is_none() && !required_body_names.is_empty() {
            // Null arguments that are treated as omitted are removed before revalidation.
            let forbidden_properties: Json = input
                .filter_names(|argument| argument.is_in_body)
                .into_iter()
                .map(|name| (name, false))
                .collect();
            writer.json.write_key("if").write_value(&json!({"properties": forbidden_properties}));
            writer.json.write_key("else").write_value(&json!({"required": required_body_names}));
        }
        writer.json.close_bracket(b'}');
        if writer.exceeds_size_limit() {
            // Discarded output uses CPU time but no memory, so three quarters of its cost is
            // returned to the budget.
            writer.schemas.document.refund_budget(writer.consumed_bytes / 4 * 3);
            return None;
        }
        Some((writer.json.into_string(), writer.is_exact))
    }

    pub fn write_definition(
        schemas: &'w mut SchemaRegistry<'a, 'd>,
        schema: &NormalizedSchema<'d>,
    ) -> String {
        let mut writer = Self::new(schemas, None);
        if !writer.exceeds_size_limit() {
            writer.write_inline_schema(schema, WriteContext::default());
            writer.consume_output_budget();
        }
        writer.json.into_string()
    }

    fn write_argument(&mut self, argument: &Argument<'d>) {
        let mut notes = argument.notes.clone();
        notes.extend(
            (argument.requirement == Requirement::RequiredWithBody)
                .then(|| "Required in the body.".to_owned()),
        );
        self.json.write_key(&argument.name);
        let context = WriteContext {
            depth: 0,
            is_required: argument.requirement.is_advertised_as_required(),
            drops_null: !argument.sends_null,
            is_argument: true,
            description: argument.description,
            notes,
        };
        self.write_schema(&argument.schema, context);
    }

    fn write_child(&mut self, id: SchemaId, context: WriteContext<'_>) {
        let schema = self.schemas.get_schema(id);
        self.write_schema(&schema, context);
    }

    fn write_schema(&mut self, schema: &Rc<NormalizedSchema<'d>>, context: WriteContext<'_>) {
        // An unnamed schema can be recursive too, through `properties: {$ref}` or a discriminator.
        let is_deep_or_recursive =
            self.ancestors.len() >= MAX_INLINE_DEPTH || self.ancestors.contains(&schema.identity);
        let is_shared = (schema.name.is_some() || is_deep_or_recursive)
            && (schema.is_compound() || schema.enum_values.len() > 8);
        if self.exceeds_size_limit() {
            self.json.write_value(&true);
        } else if self.detail_level.is_none() && is_shared {
            self.json.write_value(
                &json!({"$ref": format!("#/$defs/{}", self.schemas.definitions.register_definition(schema))}),
            );
        } else {
            self.write_inline_schema(schema, context);
        }
    }

    fn write_inline_schema(
        &mut self,
        schema: &NormalizedSchema<'d>,
        mut context: WriteContext<'_>,
    ) {
        let is_nullable = schema.is_nullable && !context.drops_null && !schema.is_any();
        let mut fields = self.schemas.get_fields(schema);
        let is_truncated = self.truncate_fields(schema, &mut fields, &mut context);
        self.json.open_bracket(b'{');
        let start_offset = self.json.len();
        self.write_types(schema, is_nullable, is_truncated);
        self.write_enum(schema, is_nullable, &mut context);
        self.write_annotations(schema, is_nullable, &context);
        schema
            .constraints
            .iter()
            .for_each(|(key, value)| self.json.write_key(key).write_value(value));
        self.write_extra_patterns(schema);
        if !is_truncated {
            self.ancestors.push(schema.identity);
            self.write_object(schema, &fields, &context);
            self.write_array(schema, &context);
            self.write_unions(schema, is_nullable, &context);
            self.ancestors.pop();
        }
        if schema.types.union(schema.advertised_types) == TypeSet::ARRAY
            && (is_truncated || schema.items.is_none())
        {
            self.write_untyped_items();
        }
        if self.detail_level.is_some() && self.json.len() == start_offset {
            self.json.write_key("description").write_value(ANY_VALUE_DESCRIPTION);
        }
        self.json.close_bracket(b'}');
    }

    /// Removes the fields that exceed the detail level. Returns true if all subschemas are omitted.
    fn truncate_fields(
        &mut self,
        schema: &NormalizedSchema<'d>,
        fields: &mut Vec<Field<'d>>,
        context: &mut WriteContext<'_>,
    ) -> bool {
        let Some(detail_level) = self.detail_level.filter(|_| schema.is_compound()) else {
            return false;
        };
        let is_recursive = self.ancestors.contains(&schema.identity);
        let is_deep_union = context.depth > detail_level.max_depth
            && !context.is_required
            && !schema.unions.is_empty();
        let is_truncated = is_recursive
            || is_deep_union
            || self.ancestors.len() >= MAX_INLINE_DEPTH
            || detail_level == MINIMAL_DETAIL;
        if is_recursive {
            let name = schema.name.unwrap_or("value");
            context.notes.push(format!("Has the same schema as the enclosing {name}."));
        } else if context.depth >= detail_level.max_depth {
            let omitted_fields: Vec<_> = fields
                .extract_if(.., |field| !(field.is_required && context.is_required))
                .collect();
            if !omitted_fields.is_empty() {
                self.is_exact = false;
                context.notes.push(format!(
                    "Has fields {}.",
                    description::format_list(omitted_fields.iter().map(|field| field.name))
                ));
            }
        }
        self.is_exact &= !is_truncated;
        is_truncated
    }

    fn write_types(
        &mut self,
        schema: &NormalizedSchema<'d>,
        is_nullable: bool,
        is_truncated: bool,
    ) {
        if self.detail_level.is_some() && schema.advertised_types != TypeSet::ANY {
            self.is_exact = false;
            schema
                .advertised_types
                .iter_names()
                .for_each(|name| self.json.write_key("type").write_value(name));
        }
        let mut names: Vec<_> = schema.types.iter_names().collect();
        if self.detail_level.is_none() && is_nullable && !names.is_empty() {
            names.push("null");
        }
        match (names.as_slice(), self.detail_level) {
            ([], _) => {}
            ([name], _) => self.json.write_key("type").write_value(name),
            (_, None) => self.json.write_key("type").write_value(&names),
            (_, Some(_)) if !schema.unions.is_empty() && !is_truncated => self.is_exact = false,
            (_, Some(_)) => {
                self.json.write_key("anyOf").open_bracket(b'[');
                for name in names {
                    self.json.open_bracket(b'{');
                    self.json.write_key("type").write_value(name);
                    if name == "array" {
                        self.write_untyped_items();
                    }
                    self.json.close_bracket(b'}');
                }
                self.json.close_bracket(b']');
            }
        }
    }

    fn write_enum(
        &mut self,
        schema: &NormalizedSchema<'d>,
        is_nullable: bool,
        context: &mut WriteContext<'_>,
    ) {
        let get_max_length = |detail_level: DetailLevel| {
            detail_level.max_enum_length * if context.is_required { 100 } else { 1 }
        };
        if self
            .detail_level
            .is_some_and(|detail_level| schema.enum_values.len() > get_max_length(detail_level))
        {
            self.is_exact = false;
            context.notes.push(format!("One of {}.", format_values(&schema.enum_values)));
        } else if self.detail_level.is_some() && schema.enum_values.iter().any(|value| value == "")
        {
            // Gemini rejects every request if any tool has an `enum` that contains "".
            self.is_exact = false;
            let values: Vec<_> = schema.enum_values.iter().filter(|&value| value != "").collect();
            if !values.is_empty() {
                self.json.write_key("enum").write_value(&values);
                context.notes.push("May also be an empty string.".to_owned());
            } else if schema.constraints.iter().all(|(key, _)| *key != "maxLength") {
                self.json.write_key("maxLength").write_value(&0);
            }
        } else if !schema.enum_values.is_empty() {
            let null_value = (is_nullable && self.detail_level.is_none()).then_some(&Json::Null);
            self.json
                .write_key("enum")
                .write_value(&schema.enum_values.iter().chain(null_value).collect::<Vec<_>>());
        }
    }

    fn write_annotations(
        &mut self,
        schema: &NormalizedSchema<'d>,
        is_nullable: bool,
        context: &WriteContext<'_>,
    ) {
        let Some(DetailLevel { max_description_lengths: [argument_length, nested_length], .. }) =
            self.detail_level
        else {
            return;
        };
        self.is_exact &= !is_nullable;
        let max_length = if context.is_argument { argument_length } else { nested_length };
        let description = context.description.or(schema.description).filter(|_| max_length > 0);
        let mut text = description
            .map(|text| description::truncate_description(text, max_length))
            .unwrap_or_default();
        let boolean_notes = [(schema.is_deprecated, "Deprecated."), (is_nullable, "May be null.")];
        let boolean_notes = boolean_notes
            .into_iter()
            .filter_map(|(is_applicable, note)| (is_applicable && max_length > 0).then_some(note));
        let notes = context
            .notes
            .iter()
            .chain(&schema.notes)
            .map(String::as_str)
            .filter(|_| argument_length > 0);
        notes.chain(boolean_notes).for_each(|note| description::append_sentence(&mut text, note));
        if !text.is_empty() {
            self.json.write_key("description").write_value(&text);
        }
        if let Some(format) = schema.format.filter(|_| schema.types == TypeSet::STRING) {
            self.json.write_key("format").write_value(format);
        }
        if let Some(default_value) = schema.default_value.as_ref().filter(|_| max_length > 0) {
            self.json.write_key("default").write_value(default_value);
        }
    }

    fn write_extra_patterns(&mut self, schema: &NormalizedSchema<'d>) {
        self.is_exact &= schema.extra_patterns.is_empty();
        // With several unions, `write_unions` writes `allOf`, so that key is unavailable for
        // `extra_patterns`.
        if self.detail_level.is_none()
            && !schema.extra_patterns.is_empty()
            && schema.unions.len() <= 1
        {
            let patterns = schema.extra_patterns.iter().map(|pattern| json!({"pattern": pattern}));
            self.json.write_key("allOf").write_value(&patterns.collect::<Json>());
        }
    }

    fn write_object(
        &mut self,
        schema: &NormalizedSchema<'d>,
        fields: &[Field<'d>],
        context: &WriteContext<'_>,
    ) {
        if !fields.is_empty() {
            self.json.write_key("properties").open_bracket(b'{');
            for field in fields {
                self.json.write_key(field.name);
                self.write_schema(&field.schema, context.for_child(1, field.is_required));
            }
            self.json.close_bracket(b'}');
        }
        let declared_names =
            fields.iter().filter(|field| field.is_required).map(|field| field.name);
        let undeclared_names =
            schema.required_names.iter().filter(|name| !schema.properties.contains_key(*name));
        self.write_required_names(
            &declared_names.chain(undeclared_names.copied()).collect::<Vec<_>>(),
        );
        // An omitted property must not be validated as an additional property.
        if fields.len() == schema.properties.len() {
            self.write_additional_properties(schema.additional_properties, context);
        }
    }

    fn write_additional_properties(
        &mut self,
        additional_properties: AdditionalProperties,
        context: &WriteContext<'_>,
    ) {
        match additional_properties {
            AdditionalProperties::Unspecified => {}
            AdditionalProperties::Forbidden => {
                self.json.write_key("additionalProperties").write_value(&false)
            }
            AdditionalProperties::Allowed(None) => {
                self.json.write_key("additionalProperties").write_value(&true)
            }
            AdditionalProperties::Allowed(Some(id)) => {
                self.json.write_key("additionalProperties");
                self.write_child(id, context.for_child(1, false));
            }
        }
    }

    fn write_array(&mut self, schema: &NormalizedSchema<'d>, context: &WriteContext<'_>) {
        if !schema.tuple_items.is_empty() {
            self.json.write_key("prefixItems").open_bracket(b'[');
            schema
                .tuple_items
                .iter()
                .for_each(|&id| self.write_child(id, context.for_child(0, true)));
            self.json.close_bracket(b']');
        }
        if let Some(id) = schema.items {
            self.json.write_key("items");
            self.write_child(id, context.for_child(0, true));
        }
    }

    fn write_untyped_items(&mut self) {
        if self.detail_level.is_some() {
            self.json
                .write_key("items")
                .write_value(&json!({"description": ANY_VALUE_DESCRIPTION}));
        }
    }

    fn write_unions(
        &mut self,
        schema: &NormalizedSchema<'d>,
        is_nullable: bool,
        context: &WriteContext<'_>,
    ) {
        let [first_union, remaining_unions @ ..] = schema.unions.as_slice() else { return };
        self.write_union(first_union, is_nullable, context);
        if !remaining_unions.is_empty() {
            self.json.write_key("allOf").open_bracket(b'[');
            for branches in remaining_unions {
                self.json.open_bracket(b'{');
                self.write_union(branches, is_nullable, context);
                self.json.close_bracket(b'}');
            }
            self.json.close_bracket(b']');
        }
    }

    fn write_union(
        &mut self,
        branches: &[UnionBranch],
        is_nullable: bool,
        context: &WriteContext<'_>,
    ) {
        self.json.write_key("anyOf").open_bracket(b'[');
        for branch in branches {
            let schema = self.schemas.get_schema(branch.id);
            let undeclared_tags = branch.tag.iter().filter(|(property, _)| {
                let declared_property = schema.properties.get(property.as_str());
                declared_property
                    .is_none_or(|&id| self.schemas.get_schema(id).enum_values.len() != 1)
            });
            let notes = undeclared_tags
                .map(|(property, value)| format!("Set `{property}` to `{value}`."))
                .collect();
            self.write_schema(
                &schema,
                WriteContext {
                    drops_null: context.drops_null,
                    notes,
                    ..context.for_child(0, true)
                },
            );
        }
        if is_nullable && self.detail_level.is_none() {
            self.json.write_value(&json!({"type": "null"}));
        }
        self.json.close_bracket(b']');
    }

    fn write_required_names(&mut self, names: &[&str]) {
        if !names.is_empty() {
            self.json.write_key("required").write_value(names);
        }
    }

    /// Subtracts the output written since the previous call from the expansion budget.
    fn consume_output_budget(&mut self) {
        self.schemas.document.consume_budget(self.json.len() - self.consumed_bytes);
        self.consumed_bytes = self.json.len();
    }

    fn exceeds_size_limit(&mut self) -> bool {
        self.consume_output_budget();
        self.detail_level.is_some_and(|detail_level| self.json.len() > detail_level.max_size)
            || self.schemas.document.is_budget_exhausted()
    }
}
