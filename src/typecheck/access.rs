//! Checks field and element accesses, for both `select` and templates.

use indexmap::IndexSet;

use super::{FieldRead, MismatchKind, TypeChecker, TypeMismatch, TypedValue};
use crate::runtime::response_type::ResponseType;

const MAX_TYPE_LENGTH_IN_MESSAGE: usize = 120;

impl TypeChecker<'_> {
    /// Returns the field `name` of `operand`. `offset` is the position of `name` in the source.
    pub(super) fn read_field(
        &mut self,
        operand: &TypedValue,
        name: &str,
        offset: usize,
    ) -> TypedValue {
        let alternatives = self.resolve_non_null(operand);
        let (mut members, mut known_fields) = (Vec::new(), IndexSet::new());
        let mut is_declared = false;
        for alternative in &alternatives {
            match alternative {
                ResponseType::Unknown => members.push(ResponseType::Unknown),
                ResponseType::Object(object) => {
                    if let Some(field) = object.find_field(name) {
                        is_declared = true;
                        members.push(field.value.clone());
                        continue;
                    }
                    known_fields.extend(object.fields.iter().map(|field| &field.name));
                    if object.is_open() {
                        members.push(object.additional_properties.clone().unwrap_or_default());
                    }
                }
                _ => {}
            }
        }
        let is_missing = members.is_empty() && !alternatives.is_empty();
        let separator = if operand.path.is_empty() { "" } else { "." };
        let field = TypedValue::new(
            ResponseType::union(members),
            format!("{}{separator}{name}", operand.path),
        );
        let is_undeclared = is_missing || (!is_declared && !known_fields.is_empty());
        self.record_read(&field.path, (!is_undeclared).then(|| field.value_type.clone()), false);
        if is_missing {
            let name = name.to_owned();
            let kind = if known_fields.is_empty() {
                let is_array =
                    alternatives.iter().any(|value| matches!(value, ResponseType::Array(_)));
                MismatchKind::NotObject { name, actual: self.format_type(operand), is_array }
            } else {
                MismatchKind::MissingField {
                    name,
                    known_fields: known_fields.into_iter().cloned().collect(),
                }
            };
            self.record_mismatch(operand, offset, kind);
        }
        field
    }

    /// Returns the element type of an array `operand`, and `Unknown` for any other operand.
    pub(super) fn get_element(&self, operand: &TypedValue) -> TypedValue {
        let elements = self.resolve_non_null(operand).into_iter().filter_map(|value| match value {
            ResponseType::Array(element) => Some(ResponseType::clone(&element)),
            ResponseType::Unknown => Some(ResponseType::Unknown),
            _ => None,
        });
        TypedValue::new(ResponseType::union(elements), format!("{}[]", operand.path))
    }

    /// Like [`Self::get_element`], but records a mismatch if `operand` cannot be an array.
    pub(super) fn read_element(&mut self, operand: &TypedValue, offset: usize) -> TypedValue {
        let alternatives = self.resolve_non_null(operand);
        let may_be_array = |alternative: &ResponseType| match alternative {
            ResponseType::Array(_) | ResponseType::Unknown => true,
            // Schema generators emit `type: object` for a type that they cannot inspect by
            // reflection.
            ResponseType::Object(object) => {
                object.fields.is_empty() && object.additional_properties.is_none()
            }
            _ => false,
        };
        if !alternatives.is_empty() && !alternatives.iter().any(may_be_array) {
            let actual = self.format_type(operand);
            self.record_mismatch(operand, offset, MismatchKind::NotArray { actual });
        }
        self.get_element(operand)
    }

    /// Returns the value of an arbitrary key of an object.
    pub(super) fn get_member(&self, operand: &TypedValue) -> TypedValue {
        let mut members = Vec::new();
        for alternative in self.resolve_non_null(operand) {
            let ResponseType::Object(object) = alternative else {
                members.push(ResponseType::Unknown);
                continue;
            };
            members.extend(object.fields.iter().map(|field| field.value.clone()));
            members.extend(
                object.is_open().then(|| object.additional_properties.clone().unwrap_or_default()),
            );
        }
        TypedValue::new(ResponseType::union(members), format!("{}.*", operand.path))
    }

    /// Records that `value` is printed or sent with all of its fields.
    pub(super) fn record_forwarded_value(&mut self, value: &TypedValue) {
        self.record_read(&value.path, Some(value.value_type.clone()), true);
    }

    pub(super) fn record_read(
        &mut self,
        path: &str,
        value: Option<ResponseType>,
        is_forwarded: bool,
    ) {
        if !path.is_empty() && !matches!(value, Some(ResponseType::Unknown)) {
            let (step, path) = (self.step_name.clone(), path.to_owned());
            self.analysis.reads.push(FieldRead { step_name: step, path, value, is_forwarded });
        }
    }

    pub(super) fn resolve_non_null(&self, value: &TypedValue) -> Vec<ResponseType> {
        let mut alternatives = self.resolver.resolve_alternatives(&value.value_type);
        alternatives.retain(|alternative| !matches!(alternative, ResponseType::Null));
        alternatives
    }

    fn format_type(&self, value: &TypedValue) -> String {
        self.resolver.format_typescript(&value.value_type, MAX_TYPE_LENGTH_IN_MESSAGE)
    }

    fn record_mismatch(&mut self, operand: &TypedValue, offset: usize, kind: MismatchKind) {
        self.analysis.mismatches.push(TypeMismatch {
            key_path: self.key_path.clone(),
            source: self.source.clone(),
            offset,
            operand: operand.path.clone(),
            kind,
        });
    }
}
