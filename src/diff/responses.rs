//! Compares the response fields that a tool, resource or prompt reads or forwards.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::{ChangeRecorder, format_code_span};
use crate::runtime::response_type::{ResponseType, TypeResolver, merge_object_alternatives};
use crate::runtime::{Manifest, list_referenced_names};
use crate::typecheck::{FieldRead, TypeAnalysis};

const MAX_CHANGES_PER_SUBJECT: usize = 20;
/// The maximum number of type pairs to compare for one value.
const MAX_COMPARISONS: usize = 50_000;

pub struct ResponseTypes<'a> {
    old_resolver: TypeResolver<'a>,
    new_resolver: TypeResolver<'a>,
    /// The shared definitions that, with their transitive references, are equal in both manifests.
    unchanged_definitions: HashSet<&'a str>,
    has_equal_definitions: bool,
}

/// The JSON types of a value, such as `integer` and `null`.
type KindSet = BTreeSet<&'static str>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum FieldChange {
    Removed,
    TypeChanged { old_kinds: KindSet, new_kinds: KindSet },
}

/// Identifies a member of a type by its `$ref`, or by the memory address of its object.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum TypeIdentity {
    Reference(String),
    Address(usize),
}

impl<'a> ResponseTypes<'a> {
    pub fn new(old_manifest: &'a Manifest, new_manifest: &'a Manifest) -> Self {
        Self {
            old_resolver: TypeResolver::new(&old_manifest.response_types),
            new_resolver: TypeResolver::new(&new_manifest.response_types),
            has_equal_definitions: old_manifest.response_types == new_manifest.response_types,
            unchanged_definitions: find_unchanged_definitions(old_manifest, new_manifest),
        }
    }

    pub fn compare_responses<T: PartialEq>(
        &self,
        recorder: &mut ChangeRecorder<'_>,
        analyze_item: fn(&TypeResolver<'_>, &T) -> TypeAnalysis,
        old_item: &T,
        new_item: &T,
    ) {
        if self.has_equal_definitions && old_item == new_item {
            return;
        }
        let (old_analysis, new_analysis) = (
            analyze_item(&self.old_resolver, old_item),
            analyze_item(&self.new_resolver, new_item),
        );
        if !(old_analysis.has_response_type && new_analysis.has_response_type) {
            return;
        }
        let mut changes = IndexMap::new();
        let old_reads: HashMap<_, _> = old_analysis
            .reads
            .iter()
            .map(|field_read| (get_read_key(field_read), field_read))
            .collect();
        for field_read in &new_analysis.reads {
            let Some(old_value) = old_reads
                .get(&get_read_key(field_read))
                .and_then(|old_read| old_read.value.as_ref())
            else {
                continue;
            };
            let field_changes = match &field_read.value {
                None => vec![(field_read.path.clone(), FieldChange::Removed)],
                Some(value) => {
                    self.find_changes(old_value, value, &field_read.path, field_read.is_forwarded)
                }
            };
            for (path, change) in field_changes {
                changes.entry((&*field_read.step_name, path)).or_insert((change, "reads"));
            }
        }
        // A field that `select` reads often also appears in the result, under another path.
        let read_changes: HashSet<_> = changes.values().map(|(change, _)| change.clone()).collect();
        for (path, change) in
            self.find_changes(&old_analysis.result, &new_analysis.result, "result", true)
        {
            if change == FieldChange::Removed || !read_changes.contains(&change) {
                changes.entry(("", path)).or_insert((change, "returns"));
            }
        }
        for ((step, path), (change, verb)) in changes.iter().take(MAX_CHANGES_PER_SUBJECT) {
            recorder.record_breaking_change(format_change(step, path, change, verb));
        }
        if let Some(omitted_count @ 1..) = changes.len().checked_sub(MAX_CHANGES_PER_SUBJECT) {
            recorder
                .record_breaking_change(format!("{omitted_count} more response fields changed"));
        }
    }

    /// Compares two types breadth-first, so that a shared definition is reported at its shortest
    /// path.
    fn find_changes(
        &self,
        old_type: &ResponseType,
        new_type: &ResponseType,
        path: &str,
        includes_fields: bool,
    ) -> Vec<(String, FieldChange)> {
        let mut pending_pairs =
            VecDeque::from([(path.to_owned(), old_type.clone(), new_type.clone())]);
        // The visited types are retained, so that their addresses are not reused.
        let (mut changes, mut visited_pairs) = (Vec::new(), HashMap::new());
        for _ in 0..MAX_COMPARISONS {
            let Some((path, old_type, new_type)) = pending_pairs.pop_front() else { break };
            if self.is_unchanged_reference(&old_type, &new_type) {
                continue;
            }
            let alternatives = [
                self.old_resolver.resolve_alternatives(&old_type),
                self.new_resolver.resolve_alternatives(&new_type),
            ];
            let [Some(old_kinds), Some(new_kinds)] =
                alternatives.each_ref().map(|types| list_kinds(types))
            else {
                continue;
            };
            let is_allowed = |kind: &&str| {
                old_kinds.contains(kind) || (*kind == "integer" && old_kinds.contains("number"))
            };
            if !new_kinds.iter().all(is_allowed) {
                changes.push((path.clone(), FieldChange::TypeChanged { old_kinds, new_kinds }));
            }
            let identities = (list_identities(&old_type), list_identities(&new_type));
            if !includes_fields || visited_pairs.insert(identities, (old_type, new_type)).is_some()
            {
                continue;
            }
            if let [Some(old_type), Some(new_type)] =
                alternatives.each_ref().map(|types| find_element_type(types))
            {
                pending_pairs.push_back((format!("{path}[]"), old_type, new_type));
            }
            let [old_type, new_type] =
                alternatives.map(|types| merge_object_alternatives(types).pop());
            let (Some(ResponseType::Object(old_type)), Some(ResponseType::Object(new_type))) =
                (old_type, new_type)
            else {
                continue;
            };
            for field in &old_type.fields {
                let path = format!("{path}.{}", field.name);
                match new_type.find_field(&field.name) {
                    Some(new_field) => pending_pairs.push_back((
                        path,
                        field.value.clone(),
                        new_field.value.clone(),
                    )),
                    None if new_type.fields.is_empty() => {}
                    None => changes.push((path, FieldChange::Removed)),
                }
            }
            if let (Some(old_type), Some(new_type)) =
                (&old_type.additional_properties, &new_type.additional_properties)
            {
                pending_pairs.push_back((format!("{path}.*"), old_type.clone(), new_type.clone()));
            }
        }
        changes
    }

    fn is_unchanged_reference(&self, old_type: &ResponseType, new_type: &ResponseType) -> bool {
        let (ResponseType::Reference(old_type), ResponseType::Reference(new_type)) =
            (old_type, new_type)
        else {
            return false;
        };
        old_type.target == new_type.target
            && old_type
                .get_shared_name()
                .is_some_and(|name| self.unchanged_definitions.contains(name))
    }
}

fn get_read_key(field_read: &FieldRead) -> (&str, &str, bool) {
    (&field_read.step_name, &field_read.path, field_read.is_forwarded)
}

fn find_unchanged_definitions<'a>(
    old_manifest: &'a Manifest,
    new_manifest: &'a Manifest,
) -> HashSet<&'a str> {
    let new_texts: HashMap<_, _> =
        new_manifest.response_types.iter().map(|(name, text)| (name, text)).collect();
    let (mut unchanged_names, mut changed_names) = (HashSet::new(), Vec::new());
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
    for (name, text) in &old_manifest.response_types {
        if new_texts.get(name) == Some(&text) {
            unchanged_names.insert(&**name);
        } else {
            changed_names.push(&**name);
        }
        for target in list_referenced_names(text) {
            dependents.entry(target).or_default().push(name);
        }
    }
    while let Some(name) = changed_names.pop() {
        let names = dependents.remove(name).into_iter().flatten();
        changed_names.extend(names.filter(|dependent| unchanged_names.remove(dependent)));
    }
    unchanged_names
}

/// Returns the JSON types of `alternatives`, or `None` if any type is unknown.
fn list_kinds(alternatives: &[ResponseType]) -> Option<KindSet> {
    let get_kind = |alternative: &ResponseType| match alternative {
        ResponseType::Null => Some("null"),
        ResponseType::Boolean => Some("boolean"),
        ResponseType::Integer => Some("integer"),
        ResponseType::Number => Some("number"),
        ResponseType::String | ResponseType::Enum(_) => Some("string"),
        ResponseType::Array(_) => Some("array"),
        ResponseType::Object(_) => Some("object"),
        ResponseType::Unknown
        | ResponseType::Union(_)
        | ResponseType::Intersection(_)
        | ResponseType::Reference(_) => None,
    };
    alternatives.iter().map(get_kind).collect::<Option<KindSet>>().filter(|kinds| !kinds.is_empty())
}

fn find_element_type(alternatives: &[ResponseType]) -> Option<ResponseType> {
    let elements: Vec<_> = alternatives
        .iter()
        .filter_map(|value| {
            if let ResponseType::Array(element) = value {
                Some(ResponseType::clone(element))
            } else {
                None
            }
        })
        .collect();
    (!elements.is_empty()).then(|| ResponseType::union(elements))
}

/// Returns the identities in `value`. Types with equal identities have equal fields and elements.
fn list_identities(value: &ResponseType) -> BTreeSet<TypeIdentity> {
    let (mut identities, mut pending_types) = (BTreeSet::new(), vec![value]);
    let mut visited_lists = IndexSet::new();
    while let Some(value) = pending_types.pop() {
        identities.extend(match value {
            ResponseType::Reference(reference) => {
                Some(TypeIdentity::Reference(reference.target.clone()))
            }
            ResponseType::Object(object) => Some(TypeIdentity::Address(Rc::as_ptr(object).addr())),
            ResponseType::Array(element) => Some(TypeIdentity::Address(Rc::as_ptr(element).addr())),
            ResponseType::Union(members) | ResponseType::Intersection(members) => {
                if visited_lists.insert(Rc::as_ptr(members)) {
                    pending_types.extend(members.iter());
                }
                None
            }
            _ => None,
        });
    }
    identities
}

fn format_change(step: &str, path: &str, change: &FieldChange, verb: &str) -> String {
    let subject = match path.strip_prefix("result.").or(path.strip_prefix("result")) {
        Some("") => "the response".to_owned(),
        field => format!("response field {}", format_code_span(field.unwrap_or(path))),
    };
    let reader_label =
        if step.is_empty() { "it".to_owned() } else { format!("step {}", format_code_span(step)) };
    let format_kinds =
        |kinds: &KindSet| format_code_span(Vec::from_iter(kinds.iter().copied()).join(" | "));
    let change_description = match change {
        FieldChange::Removed => "was removed".to_owned(),
        FieldChange::TypeChanged { old_kinds, new_kinds } => {
            format!("changed type from {} to {}", format_kinds(old_kinds), format_kinds(new_kinds))
        }
    };
    format!("{subject}, which {reader_label} {verb}, {change_description}")
}
