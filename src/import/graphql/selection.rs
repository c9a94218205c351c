//! Builds the default selection set of a root field, within a limit on its size.

use std::collections::hash_map::{Entry, HashMap};

use apollo_compiler::ast::FieldDefinition;
use apollo_compiler::executable::{Field, InlineFragment, SelectionSet};
use apollo_compiler::schema::{ExtendedType, Implementers};
use apollo_compiler::{Name, Node, Schema, collections, name};

use super::schema::{find_deprecation_reason, get_fields};
use crate::import::budget::ExpansionBudget;
use crate::import::names::is_credential_name;

const MAX_SELECTED_FIELDS: usize = 150;
const MAX_LEAF_FIELDS: usize = 120;
const MAX_SUMMARY_FIELDS: usize = 8;
/// The maximum number of fragments for a union. An interface with more implementations has no
/// fragments.
const MAX_FRAGMENTS: usize = 16;
/// The expansion budget cost of reading one field definition.
const FIELD_COST: usize = 16;
const IDENTIFYING_FIELDS: [&str; 15] = [
    "id",
    "identifier",
    "key",
    "code",
    "number",
    "name",
    "title",
    "login",
    "username",
    "slug",
    "handle",
    "url",
    "state",
    "status",
    "message",
];

/// Determines which scalar and enum fields of an object are selected.
#[derive(Clone, Copy, PartialEq)]
enum SelectionDetail {
    Full,
    /// The identifying fields, or all fields of a small type.
    Summary,
}

/// Selection plans, each with a detail level per depth. The first plan within
/// [`MAX_SELECTED_FIELDS`] is used.
const SELECTION_PLANS: [&[SelectionDetail]; 4] = [
    &[SelectionDetail::Full, SelectionDetail::Full, SelectionDetail::Summary],
    &[SelectionDetail::Full, SelectionDetail::Full],
    &[SelectionDetail::Full, SelectionDetail::Summary],
    &[SelectionDetail::Full],
];

pub struct SelectionBuilder<'a> {
    schema: &'a Schema,
    budget: &'a ExpansionBudget,
    implementers: collections::HashMap<Name, Implementers>,
    /// The types of the selection sets that enclose the current selection set.
    ancestors: Vec<Name>,
    field_count: usize,
    is_mutation: bool,
}

/// Returns whether `name` is a Relay connection type.
pub fn is_connection(schema: &Schema, name: &Name) -> bool {
    schema.types.get(name).and_then(get_fields).is_some_and(|fields| {
        fields.contains_key("pageInfo")
            && (fields.contains_key("nodes") || fields.contains_key("edges"))
    })
}

impl<'a> SelectionBuilder<'a> {
    pub fn new(schema: &'a Schema, budget: &'a ExpansionBudget) -> Self {
        let implementers = schema.implementers_map();
        Self {
            schema,
            budget,
            implementers,
            ancestors: Vec::new(),
            field_count: 0,
            is_mutation: false,
        }
    }

    /// Builds the default selection set of `type_name`, which is empty for a scalar or an enum.
    pub fn build_selection(&mut self, type_name: &Name, is_mutation: bool) -> SelectionSet {
        self.is_mutation = is_mutation;
        if self.is_leaf(type_name) {
            return SelectionSet::new(type_name.clone());
        }
        if is_connection(self.schema, type_name) {
            return self.select_connection(type_name);
        }
        self.select_within_limit(type_name)
    }

    fn select_within_limit(&mut self, type_name: &Name) -> SelectionSet {
        let full_selection = SELECTION_PLANS.into_iter().find_map(|plan| {
            self.field_count = 0;
            let selection = self.select_type(type_name, plan);
            (self.field_count <= MAX_SELECTED_FIELDS).then_some(selection)
        });
        let mut selection = full_selection
            .unwrap_or_else(|| self.select_type(type_name, &[SelectionDetail::Summary]));
        self.add_typename_if_empty(&mut selection);
        selection
    }

    /// Selects the page's items, `pageInfo`, and scalars such as `totalCount`.
    fn select_connection(&mut self, type_name: &Name) -> SelectionSet {
        let mut selection = self.select_type(type_name, &[SelectionDetail::Full]);
        let items =
            self.select_field(type_name, "nodes", Self::select_within_limit).or_else(|| {
                self.select_field(type_name, "edges", |builder, edge_type| {
                    let mut edge_selection =
                        builder.select_type(edge_type, &[SelectionDetail::Full]);
                    edge_selection.extend(builder.select_field(
                        edge_type,
                        "node",
                        Self::select_within_limit,
                    ));
                    edge_selection
                })
            });
        selection.extend(items);
        selection.extend(self.select_field(type_name, "pageInfo", |builder, page_type| {
            builder.select_type(page_type, &[SelectionDetail::Full])
        }));
        self.add_typename_if_empty(&mut selection);
        selection
    }

    /// Selects the composite field `name`, if it exists and has no required argument.
    fn select_field(
        &mut self,
        type_name: &Name,
        name: &str,
        select_subfields: impl FnOnce(&mut Self, &Name) -> SelectionSet,
    ) -> Option<Field> {
        let definition = self.schema.type_field(type_name, name).ok()?;
        let field_type = definition.ty.inner_named_type();
        if self.is_leaf(field_type) || has_required_argument(definition) {
            return None;
        }
        build_composite_field(definition, select_subfields(self, field_type))
    }

    /// Selects the fields of `type_name`. `plan` lists the detail level for each depth.
    fn select_type(&mut self, type_name: &Name, plan: &[SelectionDetail]) -> SelectionSet {
        let mut selection = SelectionSet::new(type_name.clone());
        if self.schema.get_object(type_name).is_none() {
            self.add_typename_if_empty(&mut selection);
        }
        self.ancestors.push(type_name.clone());
        selection.extend(self.select_fields(type_name, plan, None));
        self.add_fragments(&mut selection, plan);
        self.ancestors.pop();
        selection
    }

    /// Selects a type's fields, except those of `interface`, which are selected on the interface.
    fn select_fields(
        &mut self,
        type_name: &Name,
        plan: &[SelectionDetail],
        interface: Option<&Name>,
    ) -> Vec<Field> {
        let schema = self.schema;
        let Some(definitions) = schema.types.get(type_name).and_then(get_fields) else {
            return Vec::new();
        };
        if !self.budget.consume_budget(definitions.len() * FIELD_COST) {
            return Vec::new();
        }
        // Credential fields are selected at a mutation's top level, because they are the result of
        // a mutation such as `login`.
        let allows_credentials = self.is_mutation && self.ancestors.len() == 1;
        let is_selectable = |field: &&Node<FieldDefinition>| {
            find_deprecation_reason(&field.directives).is_none()
                && !has_required_argument(field)
                && !field.name.starts_with("__")
                && (allows_credentials || !is_credential(field))
        };
        let selectable_fields = definitions.values().map(|field| &field.node).filter(is_selectable);
        let (leaf_fields, mut composite_fields): (Vec<_>, Vec<_>) =
            selectable_fields.partition(|field| self.is_leaf(field.ty.inner_named_type()));
        let is_non_interface_field = |field: &&Node<FieldDefinition>| {
            interface.is_none_or(|interface| schema.type_field(interface, &field.name).is_err())
        };
        let leaf_fields =
            limit_leaf_fields(leaf_fields, plan[0]).into_iter().filter(is_non_interface_field);
        let mut fields =
            Vec::from_iter(leaf_fields.map(|leaf| Field::new(leaf.name.clone(), leaf.clone())));
        self.field_count += fields.len();
        composite_fields.retain(|field| {
            plan.len() > 1 && is_non_interface_field(field) && self.is_bounded(field)
        });
        for definition in composite_fields {
            if self.field_count > MAX_SELECTED_FIELDS {
                break;
            }
            let field_type = definition.ty.inner_named_type();
            let is_cycle = self.ancestors.contains(field_type);
            let plan = if is_cycle { &[SelectionDetail::Summary] } else { &plan[1..] };
            let field = build_composite_field(definition, self.select_type(field_type, plan));
            self.field_count += usize::from(field.is_some());
            fields.extend(field);
        }
        fields
    }

    /// Returns whether a nested composite field is unlikely to multiply the size of the response.
    fn is_bounded(&self, field: &FieldDefinition) -> bool {
        let field_type = field.ty.inner_named_type();
        let mut root_types = self.schema.schema_definition.iter_root_operations();
        field.arguments.is_empty()
            && (!field.ty.is_list() || self.ancestors.len() == 1)
            && !is_connection(self.schema, field_type)
            && root_types.all(|(_, root_type)| root_type.name != *field_type)
    }

    /// Adds an inline fragment for each possible type of a union or an interface.
    fn add_fragments(&mut self, selection: &mut SelectionSet, plan: &[SelectionDetail]) {
        let parent = selection.ty.clone();
        let members: Vec<Name> = match self.schema.types.get(&parent) {
            Some(ExtendedType::Union(union)) => {
                union.members.iter().take(MAX_FRAGMENTS).map(|member| member.name.clone()).collect()
            }
            // At summary detail, a nested interface has only its declared fields and no fragments.
            Some(ExtendedType::Interface(_))
                if plan[0] == SelectionDetail::Full || self.ancestors.len() == 1 =>
            {
                let object_types =
                    self.implementers.get(&parent).map(|implementers| &implementers.objects);
                let object_types =
                    object_types.filter(|object_types| object_types.len() <= MAX_FRAGMENTS);
                object_types.into_iter().flatten().cloned().collect()
            }
            _ => return,
        };
        // Summaries of one type are identical, so equal fields of different fragments can merge.
        let plan = if plan.len() > 1 { &[plan[0], SelectionDetail::Summary] } else { plan };
        let mut keys: HashMap<_, _> = selection
            .fields()
            .map(|field| (field.name.clone(), field.definition.clone()))
            .collect();
        for member in members {
            let fields = self.select_fields(&member, plan, Some(&parent)).into_iter();
            let fields = fields.filter_map(|field| assign_response_key(field, &member, &mut keys));
            let fragment =
                InlineFragment::with_type_condition(member.clone()).with_selections(fields);
            if !fragment.selection_set.is_empty() {
                selection.push(fragment);
            }
        }
    }

    /// Adds `__typename` to an empty selection set.
    fn add_typename_if_empty(&self, selection: &mut SelectionSet) {
        if selection.is_empty() {
            let type_name = selection.new_field(self.schema, name!("__typename"));
            selection.extend(type_name.ok());
        }
    }

    fn is_leaf(&self, type_name: &Name) -> bool {
        self.schema.types.get(type_name).is_none_or(ExtendedType::is_leaf)
    }
}

fn is_credential(field: &FieldDefinition) -> bool {
    field.ty.inner_named_type() == "String" && is_credential_name(&field.name)
}

pub fn has_required_argument(field: &FieldDefinition) -> bool {
    field.arguments.iter().any(|argument| argument.is_required())
}

fn build_composite_field(
    definition: &Node<FieldDefinition>,
    selection_set: SelectionSet,
) -> Option<Field> {
    let field = Field::new(definition.name.clone(), definition.clone());
    (!selection_set.is_empty()).then_some(Field { selection_set, ..field })
}

fn limit_leaf_fields(
    mut leaf_fields: Vec<&Node<FieldDefinition>>,
    detail: SelectionDetail,
) -> Vec<&Node<FieldDefinition>> {
    let is_identifying =
        |field: &&Node<FieldDefinition>| IDENTIFYING_FIELDS.contains(&&*field.name);
    let limit = if detail == SelectionDetail::Full { MAX_LEAF_FIELDS } else { MAX_SUMMARY_FIELDS };
    if leaf_fields.len() > limit {
        leaf_fields.sort_by_key(|field| !is_identifying(field));
        if detail == SelectionDetail::Summary && is_identifying(&leaf_fields[0]) {
            leaf_fields.retain(is_identifying);
        }
        leaf_fields.truncate(limit);
    }
    leaf_fields
}

/// Aliases `field` as `FIELD_TYPE` if it conflicts with an entry of `keys`. Fields with the same
/// response key must have the same type, even in different fragments.
fn assign_response_key(
    field: Field,
    member: &Name,
    keys: &mut HashMap<Name, Node<FieldDefinition>>,
) -> Option<Field> {
    let mut try_reserve_key = |key: &Name| match keys.entry(key.clone()) {
        Entry::Occupied(entry) => entry.get().name == field.name && entry.get().ty == *field.ty(),
        Entry::Vacant(entry) => {
            entry.insert(field.definition.clone());
            true
        }
    };
    if try_reserve_key(&field.name) {
        return Some(field);
    }
    let alias = Name::new(&format!("{}_{member}", field.name)).ok().filter(try_reserve_key)?;
    Some(field.with_alias(alias))
}
