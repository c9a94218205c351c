//! Builds a tool's input schemas: a compact schema to advertise, and a complete schema to enforce.

use std::rc::Rc;

use super::schema_writer::SchemaWriter;
use super::{AdditionalProperties, NormalizedSchema, SchemaRegistry};
use crate::import::detail_level::{DETAIL_LEVELS, DetailLevel};
use crate::runtime::manifest::Schema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Requirement {
    Optional,
    Required,
    /// The argument is required only if some field of the optional body is set.
    RequiredWithBody,
    /// The argument is enforced as `RequiredWithBody` but advertised as required, since the body is
    /// probably mandatory.
    AdvertisedAsRequired,
}

impl Requirement {
    pub(super) fn is_advertised_as_required(self) -> bool {
        matches!(self, Self::Required | Self::AdvertisedAsRequired)
    }
}

#[derive(Clone)]
pub struct Argument<'d> {
    pub name: String,
    pub schema: Rc<NormalizedSchema<'d>>,
    /// Overrides the schema's description.
    pub description: Option<&'d str>,
    pub notes: Vec<String>,
    pub requirement: Requirement,
    pub is_in_body: bool,
    /// Whether a null value is sent, which only JSON supports. Otherwise a null argument is treated
    /// as omitted.
    pub sends_null: bool,
}

impl<'d> Argument<'d> {
    pub fn new(name: String, schema: Rc<NormalizedSchema<'d>>, is_required: bool) -> Self {
        let requirement = if is_required { Requirement::Required } else { Requirement::Optional };
        Self {
            name,
            schema,
            description: None,
            notes: Vec::new(),
            requirement,
            is_in_body: false,
            sends_null: false,
        }
    }

    /// Appends `wire_name` to the argument's description if it differs from the argument name.
    pub fn add_wire_name_note(&mut self, wire_name: &str) {
        if self.name != wire_name {
            self.notes.push(format!("The API calls it `{wire_name}`."));
        }
    }
}

#[derive(Default)]
pub struct OperationInput<'d> {
    pub arguments: Vec<Argument<'d>>,
    /// Whether undeclared arguments are accepted as body fields.
    pub additional_properties: AdditionalProperties,
}

impl OperationInput<'_> {
    pub(super) fn filter_names(&self, predicate: impl Fn(&Argument<'_>) -> bool) -> Vec<&str> {
        let selected_arguments = self.arguments.iter().filter(|argument| predicate(argument));
        selected_arguments.map(|argument| &*argument.name).collect()
    }
}

impl<'d> SchemaRegistry<'_, 'd> {
    pub fn build_input_schema(&mut self, input: &OperationInput<'d>) -> Schema {
        let (advertised_schema, is_exact) =
            SchemaWriter::write_input(self, input, Some(DETAIL_LEVELS[0])).unwrap_or_else(|| {
                let start_level_index = self.find_body_detail_level(input).max(1);
                let try_write_input = |&detail_level: &DetailLevel| {
                    SchemaWriter::write_input(self, input, Some(detail_level))
                };
                DETAIL_LEVELS[start_level_index..]
                    .iter()
                    .find_map(try_write_input)
                    .unwrap_or_default()
            });
        let schema = Schema::imported(advertised_schema);
        match (!is_exact).then(|| SchemaWriter::write_input(self, input, None)).flatten() {
            Some((enforced_schema, _)) => schema.enforced(enforced_schema),
            None => schema,
        }
    }

    /// Returns the index of the first detail level at which the body is within `max_size`. The
    /// index is cached because thousands of operations may share one large body.
    fn find_body_detail_level(&mut self, input: &OperationInput<'d>) -> usize {
        let arguments: Vec<_> =
            input.arguments.iter().filter(|argument| argument.is_in_body).cloned().collect();
        let key: Option<Vec<_>> = arguments
            .iter()
            .map(|argument| Some((argument.schema.id?, argument.requirement)))
            .collect();
        let Some(key) = key else { return 0 };
        if let Some(&cached_index) = self.detail_level_cache.get(&key) {
            return cached_index;
        }
        let body = OperationInput { arguments, ..OperationInput::default() };
        let level_index = DETAIL_LEVELS.iter().position(|&detail_level| {
            SchemaWriter::write_input(self, &body, Some(detail_level)).is_some()
        });
        *self
            .detail_level_cache
            .entry(key)
            .or_insert(level_index.unwrap_or(DETAIL_LEVELS.len() - 1))
    }
}
