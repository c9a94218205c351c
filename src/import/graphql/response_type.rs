//! Converts a selection set to the response type of its `data`, as a JSON Schema.

use apollo_compiler::ast::{DirectiveList, Type};
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::{ExecutableDocument, Name, Schema};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::scalars::infer_json_type;
use crate::import::budget::ExpansionBudget;
use crate::runtime::{Json, JsonObject};

/// The depth beyond which values have an unknown type. Fragments can nest deeper than any single
/// file.
const MAX_DEPTH: usize = 40;
/// The maximum number of enum values. A larger enum is typed as a string.
const MAX_ENUM_VALUES: usize = 50;
/// The estimated memory usage of one selected field, in bytes.
const FIELD_COST: usize = 200;

pub struct ResponseTypeWriter<'a> {
    pub schema: &'a Schema,
    pub document: &'a ExecutableDocument,
    pub budget: &'a ExpansionBudget,
}

/// A selection set or a field, and whether a type condition or a directive can exclude it.
type WithConditionalFlag<T> = (T, bool);

impl<'a> ResponseTypeWriter<'a> {
    pub fn write_data_schema(&self, selection_set: &'a SelectionSet) -> Json {
        self.write_object(&[(selection_set, false)], 0)
    }

    /// Writes the object schema of the merged `selection_sets`. A field is optional if only some
    /// members of a union or interface have it.
    fn write_object(
        &self,
        selection_sets: &[WithConditionalFlag<&'a SelectionSet>],
        depth: usize,
    ) -> Json {
        let (mut properties, mut required_names) = (JsonObject::new(), Vec::new());
        for (key, fields) in self.collect_fields(selection_sets) {
            let is_repeated = fields.len() > 1;
            let children = fields.iter().map(|&(field, is_conditional)| {
                (&field.selection_set, is_conditional && is_repeated)
            });
            let schema = self.write_type(fields[0].0.ty(), &Vec::from_iter(children), depth + 1);
            properties.insert(key.to_string(), schema);
            if fields.iter().any(|(_, is_conditional)| !is_conditional) {
                required_names.push(key.as_str());
            }
        }
        let mut json = json!({"type": "object", "required": required_names});
        json["properties"] = properties.into();
        json
    }

    fn write_type(
        &self,
        graphql_type: &Type,
        selection_sets: &[WithConditionalFlag<&'a SelectionSet>],
        depth: usize,
    ) -> Json {
        let mut json = json!({});
        match self.schema.types.get(graphql_type.inner_named_type()) {
            _ if depth > MAX_DEPTH => return json,
            _ if graphql_type.is_list() => {
                json["type"] = "array".into();
                json["items"] =
                    self.write_type(graphql_type.item_type(), selection_sets, depth + 1);
            }
            Some(ExtendedType::Scalar(scalar)) => match infer_json_type(scalar) {
                Some(name) => json["type"] = name.into(),
                None => return json,
            },
            Some(ExtendedType::Enum(enum_type)) => {
                json["type"] = "string".into();
                if (1..=MAX_ENUM_VALUES).contains(&enum_type.values.len()) {
                    self.budget
                        .consume_budget(enum_type.values.keys().map(|name| name.len()).sum());
                    json["enum"] = enum_type.values.keys().map(Name::as_str).collect();
                }
            }
            _ => json = self.write_object(selection_sets, depth),
        }
        if !graphql_type.is_non_null() {
            json["nullable"] = true.into();
        }
        json
    }

    /// Groups the fields of `selection_sets` and of their fragments by response key, in document
    /// order.
    fn collect_fields(
        &self,
        selection_sets: &[WithConditionalFlag<&'a SelectionSet>],
    ) -> IndexMap<&'a Name, Vec<WithConditionalFlag<&'a Field>>> {
        let mut fields: IndexMap<_, Vec<_>> = IndexMap::new();
        for &(selection_set, is_conditional) in selection_sets {
            let mut visited_fragments = IndexSet::new();
            let mut selection_stack = vec![(selection_set.selections.iter(), is_conditional)];
            while let Some((selections, is_conditional)) = selection_stack.last_mut()
                && self.budget.consume_budget(FIELD_COST)
            {
                let Some(selection) = selections.next() else {
                    selection_stack.pop();
                    continue;
                };
                let is_conditional = *is_conditional || has_condition(selection.directives());
                let fragment = match selection {
                    Selection::Field(field) => {
                        fields
                            .entry(field.response_key())
                            .or_default()
                            .push((&**field, is_conditional));
                        continue;
                    }
                    Selection::InlineFragment(fragment) => Some(&fragment.selection_set),
                    Selection::FragmentSpread(spread) => spread
                        .fragment_def(self.document)
                        .filter(|&fragment| {
                            visited_fragments.insert((&fragment.name, is_conditional))
                        })
                        .map(|fragment| &fragment.selection_set),
                };
                selection_stack.extend(fragment.map(|fragment| {
                    let always_applies = fragment.ty == selection_set.ty
                        || self.schema.is_subtype(&fragment.ty, &selection_set.ty);
                    (fragment.selections.iter(), is_conditional || !always_applies)
                }));
            }
        }
        fields
    }
}

fn has_condition(directives: &DirectiveList) -> bool {
    directives.has("skip") || directives.has("include")
}
