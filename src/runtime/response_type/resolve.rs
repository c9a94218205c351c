//! Resolves references, unions and intersections, parsing each definition on first use.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::parse::parse_schema;
use super::{Field, ObjectType, Reference, ResponseType};
use crate::runtime::CowStr;
use crate::runtime::manifest::JsonText;

/// The step limit of one [`TypeResolver::resolve_alternatives`] call, which returns `Unknown` if
/// the limit is exceeded.
const MAX_RESOLUTION_STEPS: usize = 50_000;
const MAX_RESOLUTION_DEPTH: usize = 100;
/// Above this number of combinations, an intersection merges each union's object types.
const MAX_COMBINATIONS: usize = 64;

/// The address of the containing schema (0 for a shared definition), and the definition's `$ref`.
type DefinitionKey = (usize, String);

pub struct TypeResolver<'a> {
    definitions: HashMap<&'a str, &'a str>,
    /// Each entry retains its reference, so that the address in its key is not reused.
    parsed_definitions: RefCell<HashMap<DefinitionKey, (Rc<Reference>, ResponseType)>>,
}

struct ResolutionState {
    remaining_steps: usize,
    /// The definitions that are being resolved, to detect cycles.
    stack: Vec<DefinitionKey>,
}

impl<'a> TypeResolver<'a> {
    /// `definitions` is `Manifest::response_types`.
    pub fn new(definitions: &'a [(CowStr, JsonText)]) -> Self {
        let definitions = definitions.iter().map(|(name, text)| (&**name, &**text)).collect();
        Self { definitions, parsed_definitions: RefCell::default() }
    }

    /// Parses a JSON Schema, such as `Pipeline::returns`.
    pub fn parse_schema_text(&self, schema: &str) -> ResponseType {
        let root = Rc::new(serde_json::from_str(schema).unwrap_or_default());
        parse_schema(&root, &root)
    }

    /// Returns the alternatives of `value`, with unions, intersections and references expanded.
    pub fn resolve_alternatives(&self, value: &ResponseType) -> Vec<ResponseType> {
        let mut resolution =
            ResolutionState { remaining_steps: MAX_RESOLUTION_STEPS, stack: Vec::new() };
        self.expand_type(value, &mut resolution, 0).unwrap_or_else(|| vec![ResponseType::Unknown])
    }

    /// Lists the path of each field of `value`, breadth first, through at most `max_depth` objects.
    /// Arrays and maps add no path segment, and a recursive type is listed once.
    pub fn list_fields(
        &self,
        value: &ResponseType,
        max_depth: usize,
    ) -> Vec<(Vec<String>, ResponseType)> {
        let mut pending_types = std::collections::VecDeque::from([(Vec::new(), value.clone())]);
        let (mut fields, mut paths, mut visited_keys) =
            (Vec::new(), HashSet::new(), HashSet::new());
        while let Some((path, value)) = pending_types.pop_front() {
            if let ResponseType::Reference(reference) = &value
                && !visited_keys.insert(get_definition_key(reference))
            {
                continue;
            }
            if paths.len() + pending_types.len() > MAX_RESOLUTION_STEPS || path.len() >= max_depth {
                continue;
            }
            for alternative in self.resolve_alternatives(&value) {
                let object = match alternative {
                    ResponseType::Object(object) => object,
                    ResponseType::Array(item) if paths.insert((path.clone(), true)) => {
                        pending_types.push_front((path.clone(), ResponseType::clone(&item)));
                        continue;
                    }
                    _ => continue,
                };
                if let Some(additional_properties) = &object.additional_properties
                    && paths.insert((path.clone(), true))
                {
                    pending_types.push_back((path.clone(), additional_properties.clone()));
                }
                for Field { name, value, .. } in &object.fields {
                    let path = [&path[..], std::slice::from_ref(name)].concat();
                    if paths.insert((path.clone(), false)) {
                        fields.push((path.clone(), value.clone()));
                    }
                    pending_types.push_back((path, value.clone()));
                }
            }
        }
        fields
    }

    /// Returns the type that `reference` refers to.
    pub fn resolve_reference(&self, reference: &Rc<Reference>) -> ResponseType {
        let mut parsed_types = self.parsed_definitions.borrow_mut();
        let entry = parsed_types.entry(get_definition_key(reference)).or_insert_with(|| {
            let root = &reference.root;
            let local_type = reference.find_local_schema().map(|schema| parse_schema(schema, root));
            let parse_shared_type = || {
                Some(self.parse_schema_text(self.definitions.get(reference.get_shared_name()?)?))
            };
            (reference.clone(), local_type.or_else(parse_shared_type).unwrap_or_default())
        });
        entry.1.clone()
    }

    /// Expands `value` into its alternatives. Returns `None` if the step or depth limit is
    /// exceeded.
    fn expand_type(
        &self,
        value: &ResponseType,
        resolution: &mut ResolutionState,
        depth: usize,
    ) -> Option<Vec<ResponseType>> {
        resolution.consume_steps(1).filter(|()| depth < MAX_RESOLUTION_DEPTH)?;
        let mut alternatives = Vec::new();
        match value {
            ResponseType::Reference(reference) => {
                let key = get_definition_key(reference);
                if resolution.stack.contains(&key) {
                    return Some(vec![ResponseType::Unknown]);
                }
                resolution.stack.push(key);
                alternatives =
                    self.expand_type(&self.resolve_reference(reference), resolution, depth + 1)?;
                resolution.stack.pop();
            }
            ResponseType::Union(members) => {
                for member in members.iter() {
                    alternatives.extend(self.expand_type(member, resolution, depth + 1)?);
                }
            }
            ResponseType::Intersection(members) => {
                alternatives.push(ResponseType::Unknown);
                for member in members.iter() {
                    let member_alternatives = self.expand_type(member, resolution, depth + 1)?;
                    alternatives = intersect_alternatives(alternatives, member_alternatives);
                    resolution.consume_steps(alternatives.len())?;
                }
            }
            other_type => alternatives.push(other_type.clone()),
        }
        Some(alternatives)
    }
}

impl ResolutionState {
    fn consume_steps(&mut self, step_count: usize) -> Option<()> {
        self.remaining_steps = self.remaining_steps.checked_sub(step_count)?;
        Some(())
    }
}

fn get_definition_key(reference: &Reference) -> DefinitionKey {
    let is_local = reference.find_local_schema().is_some();
    (if is_local { Rc::as_ptr(&reference.root) as usize } else { 0 }, reference.target.clone())
}

fn intersect_alternatives(
    mut left_types: Vec<ResponseType>,
    mut right_types: Vec<ResponseType>,
) -> Vec<ResponseType> {
    if left_types.len().min(right_types.len()) > 1
        && left_types.len() * right_types.len() > MAX_COMBINATIONS
    {
        (left_types, right_types) =
            (merge_object_alternatives(left_types), merge_object_alternatives(right_types));
    }
    let pairs = left_types
        .iter()
        .flat_map(|left_type| right_types.iter().map(move |right_type| (left_type, right_type)));
    let mut alternatives: Vec<_> = pairs
        .filter_map(|(left_type, right_type)| intersect_types(left_type, right_type))
        .collect();
    let is_null = |alternative: &ResponseType| matches!(alternative, ResponseType::Null);
    if alternatives.iter().all(is_null) {
        // The intersection has no non-null alternative, so the union of `left_types` and
        // `right_types` is returned.
        return [left_types, right_types].concat();
    }
    // API documents often mark only one member as nullable when the whole intersection is nullable.
    if left_types.iter().chain(&right_types).any(is_null) && !alternatives.iter().any(is_null) {
        alternatives.push(ResponseType::Null);
    }
    alternatives
}

fn intersect_types(left_type: &ResponseType, right_type: &ResponseType) -> Option<ResponseType> {
    Some(match (left_type, right_type) {
        (ResponseType::Unknown, other_type) | (other_type, ResponseType::Unknown) => {
            other_type.clone()
        }
        (ResponseType::Object(left_type), ResponseType::Object(right_type)) => {
            ResponseType::Object(Rc::new(merge_objects(
                ObjectType::clone(left_type),
                right_type,
                true,
            )))
        }
        (ResponseType::Array(left_type), ResponseType::Array(right_type)) => {
            ResponseType::array(ResponseType::Intersection(
                [ResponseType::clone(left_type), ResponseType::clone(right_type)].into(),
            ))
        }
        (ResponseType::String | ResponseType::Enum(_), narrower_type @ ResponseType::Enum(_))
        | (narrower_type @ ResponseType::Enum(_), ResponseType::String)
        | (ResponseType::Number, narrower_type @ ResponseType::Integer)
        | (narrower_type @ ResponseType::Integer, ResponseType::Number) => narrower_type.clone(),
        _ => (left_type == right_type).then(|| left_type.clone())?,
    })
}

/// Merges the object types in `alternatives` into one object with all of their fields, which is the
/// last element of the result.
pub fn merge_object_alternatives(alternatives: Vec<ResponseType>) -> Vec<ResponseType> {
    let (mut merged_object, mut non_object_types) = (None, Vec::new());
    for alternative in alternatives {
        match alternative {
            ResponseType::Object(object) => {
                merged_object = Some(match merged_object {
                    Some(merged_object) => merge_objects(merged_object, &object, false),
                    None => Rc::unwrap_or_clone(object),
                });
            }
            other_type if non_object_types.contains(&other_type) => {}
            other_type => non_object_types.push(other_type),
        }
    }
    non_object_types.extend(merged_object.map(|object| ResponseType::Object(Rc::new(object))));
    non_object_types
}

fn merge_objects(
    mut merged_object: ObjectType,
    other_object: &ObjectType,
    is_intersection: bool,
) -> ObjectType {
    let combine_types = |left_type: &ResponseType, right_type: &ResponseType| {
        let members = [left_type.clone(), right_type.clone()].into();
        if is_intersection {
            ResponseType::Intersection(members)
        } else {
            ResponseType::Union(members)
        }
    };
    for field in merged_object.fields.iter_mut().filter(|_| !is_intersection) {
        field.is_required &=
            other_object.find_field(&field.name).is_some_and(|other_field| other_field.is_required);
    }
    for field in &other_object.fields {
        let is_required = field.is_required && is_intersection;
        match merged_object
            .fields
            .iter_mut()
            .find(|existing_field| existing_field.name == field.name)
        {
            Some(existing_field) => {
                existing_field.value = combine_types(&existing_field.value, &field.value);
                existing_field.is_required |= is_required;
            }
            None => merged_object.fields.push(Field { is_required, ..field.clone() }),
        }
    }
    merged_object.additional_properties =
        match (merged_object.additional_properties, &other_object.additional_properties) {
            (Some(left_type), Some(right_type)) => Some(combine_types(&left_type, right_type)),
            (left_type, right_type) => left_type.or(right_type.clone()),
        };
    merged_object
}
