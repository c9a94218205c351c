//! Writes a type in TypeScript's notation, within a length limit.
//!
//! Every object starts as `object`, and is expanded breadth first up to the length limit.

use std::rc::Rc;

use super::{ObjectType, ResponseType, TypeResolver, merge_object_alternatives};
use crate::runtime::Json;

/// The maximum length of `returns` in `describe` and `describe_tool`, in bytes.
pub const MAX_RETURNS_LENGTH: usize = 2000;
/// Above this length, a union of string literals is written as `string`.
const MAX_ENUM_LENGTH: usize = 80;
const MAX_ARRAY_DEPTH: usize = 4;
/// Above this object count, a union's objects are merged into one object type.
const MAX_OBJECT_ALTERNATIVES: usize = 4;

enum TypeTerm {
    Keyword(String),
    Array(Vec<TypeTerm>),
    /// An index into [`TypeScriptWriter::objects`].
    Object(usize),
}

struct ObjectNode {
    object: Rc<ObjectType>,
    parent: Option<usize>,
    /// Each member's key (with a `?` suffix if optional) and type. `None` until the object is
    /// expanded.
    members: Option<Vec<(String, Vec<TypeTerm>)>>,
    /// The number of members written with their types, and the number written at least by name.
    typed_member_count: usize,
    named_member_count: usize,
}

struct TypeScriptWriter<'a> {
    resolver: &'a TypeResolver<'a>,
    objects: Vec<ObjectNode>,
    root: Vec<TypeTerm>,
    max_length: usize,
}

impl TypeResolver<'_> {
    /// Formats `value` in at most `max_length` bytes. `max_length` must be at least the length of
    /// `unknown`.
    pub fn format_typescript(&self, value: &ResponseType, max_length: usize) -> String {
        let mut writer =
            TypeScriptWriter { resolver: self, objects: Vec::new(), root: Vec::new(), max_length };
        writer.root = writer.build_terms(value, None, 0);
        if !writer.is_within_limit() {
            return "unknown".to_owned();
        }
        let mut level_indices = 0..writer.objects.len();
        while !level_indices.is_empty() {
            let oversized_indices: Vec<_> =
                level_indices.clone().filter(|&index| !writer.expand_node(index)).collect();
            if let Some(&index) = oversized_indices.first() {
                writer.expand_node_partially(index);
                break;
            }
            level_indices = level_indices.end..writer.objects.len();
        }
        writer.format_terms(&writer.root)
    }
}

impl TypeScriptWriter<'_> {
    fn build_terms(
        &mut self,
        value: &ResponseType,
        parent: Option<usize>,
        array_depth: usize,
    ) -> Vec<TypeTerm> {
        let mut alternatives = self.resolver.resolve_alternatives(value);
        let object_count =
            alternatives.iter().filter(|value| matches!(value, ResponseType::Object(_))).count();
        if object_count > MAX_OBJECT_ALTERNATIVES {
            alternatives = merge_object_alternatives(alternatives);
        }
        let has_unknown = alternatives.iter().any(|value| matches!(value, ResponseType::Unknown));
        if has_unknown || array_depth > MAX_ARRAY_DEPTH {
            return vec![TypeTerm::Keyword("unknown".to_owned())];
        }
        let (mut terms, mut elements, mut literals) = (Vec::new(), Vec::new(), Vec::new());
        let (mut has_string, mut has_null) = (false, false);
        for alternative in alternatives {
            match alternative {
                ResponseType::Object(object) => {
                    terms.push(TypeTerm::Object(self.objects.len()));
                    let (members, typed_member_count, named_member_count) = Default::default();
                    self.objects.push(ObjectNode {
                        object,
                        parent,
                        members,
                        typed_member_count,
                        named_member_count,
                    });
                }
                ResponseType::Array(element) => elements.push(ResponseType::clone(&element)),
                ResponseType::Enum(values) => {
                    literals.extend(values.iter().map(|text| quote_string(text)))
                }
                ResponseType::String => has_string = true,
                ResponseType::Null => has_null = true,
                ResponseType::Boolean => terms.push(TypeTerm::Keyword("boolean".to_owned())),
                _ => terms.push(TypeTerm::Keyword("number".to_owned())),
            }
        }
        if has_string || literals.join(" | ").len() > MAX_ENUM_LENGTH {
            literals = vec!["string".to_owned()];
        }
        terms.extend(literals.into_iter().map(TypeTerm::Keyword));
        if !elements.is_empty() {
            terms.push(TypeTerm::Array(self.build_terms(
                &ResponseType::union(elements),
                parent,
                array_depth + 1,
            )));
        }
        terms.extend(has_null.then(|| TypeTerm::Keyword("null".to_owned())));
        terms
    }

    /// Expands the object at `index`. Returns false, and leaves the object collapsed, if its
    /// members exceed `max_length`.
    fn expand_node(&mut self, index: usize) -> bool {
        let object = self.objects[index].object.clone();
        let mut ancestors =
            std::iter::successors(self.objects[index].parent, |&node| self.objects[node].parent);
        if ancestors.any(|ancestor| self.objects[ancestor].object == object) {
            return true;
        }
        let mut members = Vec::new();
        for field in &object.fields {
            let key = format_key(&field.name) + if field.is_required { "" } else { "?" };
            members.push((key, self.build_terms(&field.value, Some(index), 0)));
        }
        if let Some(additional_properties) =
            object.additional_properties.as_ref().filter(|_| members.is_empty())
        {
            let terms = self.build_terms(additional_properties, Some(index), 0);
            members.push(("[key: string]".to_owned(), terms));
        }
        let member_count = members.len();
        self.objects[index].members = Some(members);
        self.try_member_counts(index, member_count, member_count)
    }

    /// Writes as many member names as `max_length` allows, and then as many member types.
    fn expand_node_partially(&mut self, index: usize) {
        let candidate_counts: Vec<_> = (1..=self.objects[index].object.fields.len()).collect();
        let named_count = candidate_counts
            .partition_point(|&member_count| self.try_member_counts(index, 0, member_count));
        let typed_count = candidate_counts[..named_count].partition_point(|&member_count| {
            self.try_member_counts(index, member_count, named_count)
        });
        self.try_member_counts(index, typed_count, named_count);
    }

    /// Sets `typed_member_count` and `named_member_count` of the object at `index`, or collapses
    /// the object if the output exceeds `max_length`.
    fn try_member_counts(&mut self, index: usize, typed_count: usize, named_count: usize) -> bool {
        let node = &mut self.objects[index];
        (node.typed_member_count, node.named_member_count) = (typed_count, named_count);
        let is_within_limit = self.is_within_limit();
        if !is_within_limit {
            self.objects[index].named_member_count = 0;
        }
        is_within_limit
    }

    fn is_within_limit(&self) -> bool {
        self.format_terms(&self.root).len() <= self.max_length
    }

    fn format_terms(&self, terms: &[TypeTerm]) -> String {
        let formatted_terms = self.format_distinct_terms(terms);
        if formatted_terms.is_empty() { "unknown".to_owned() } else { formatted_terms.join(" | ") }
    }

    fn format_distinct_terms(&self, terms: &[TypeTerm]) -> Vec<String> {
        let mut texts = Vec::new();
        for term in terms {
            let text = match term {
                TypeTerm::Keyword(keyword) => keyword.clone(),
                TypeTerm::Object(index) => self.format_object(&self.objects[*index]),
                TypeTerm::Array(elements) => match &self.format_distinct_terms(elements)[..] {
                    [] => "unknown[]".to_owned(),
                    [element] => format!("{element}[]"),
                    elements => format!("({})[]", elements.join(" | ")),
                },
            };
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
        texts
    }

    fn format_object(&self, node: &ObjectNode) -> String {
        let Some(members) = node.members.as_ref().filter(|_| node.named_member_count > 0) else {
            return "object".to_owned();
        };
        let typed_members = members[..node.typed_member_count].iter();
        let mut member_texts: Vec<_> = typed_members
            .map(|(key, terms)| format!("{key}: {}", self.format_terms(terms)))
            .collect();
        let named_members = members[node.typed_member_count..node.named_member_count].iter();
        let mut names: Vec<_> =
            named_members.map(|(key, _)| key.trim_end_matches('?').replace("*/", "*\\/")).collect();
        let omitted_count = members.len() - node.named_member_count;
        names.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
        member_texts.extend((!names.is_empty()).then(|| format!("/* {} */", names.join(", "))));
        format!("{{ {} }}", member_texts.join("; "))
    }
}

fn format_key(name: &str) -> String {
    let is_identifier = name.starts_with(|character: char| !character.is_ascii_digit())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '$'));
    if is_identifier { name.to_owned() } else { quote_string(name) }
}

fn quote_string(text: &str) -> String {
    Json::from(text).to_string()
}
