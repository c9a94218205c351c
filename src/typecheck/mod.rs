//! Infers the types of `select` expressions and templates from response types.
//!
//! The analysis reports the type that each tool returns, the response fields that the tool reads,
//! and the invalid accesses. An unsupported expression has the type `Unknown`, on which every
//! access succeeds, so a mismatch is reported only if no alternative of a type allows the access.

mod access;
mod live;
mod output_schema;
mod pipeline;
mod select;
mod template;
mod visit;

pub use live::describe_statements;
pub use output_schema::build_output_schema;
pub use pipeline::{analyze_prompt, analyze_resource, analyze_tool};
pub use visit::visit_pipelines;

use crate::runtime::response_type::{ResponseType, TypeResolver};

/// The keys and list indexes from the root of a spec to one of its nodes.
pub type KeyPath = Vec<String>;

/// The inferred types, reads and mismatches of one tool, resource or prompt.
#[derive(Default)]
pub struct TypeAnalysis {
    /// The type of the result that the client receives.
    pub result: ResponseType,
    pub reads: Vec<FieldRead>,
    pub mismatches: Vec<TypeMismatch>,
    /// Whether any action of the tool, resource or prompt has a response type.
    pub has_response_type: bool,
}

/// One use of a value by an expression.
pub struct FieldRead {
    /// The name of the step that contains the expression, or an empty string.
    pub step_name: String,
    /// The path of the value, such as `result.items[].name`.
    pub path: String,
    /// The type of the value, or `None` for a field that its object does not declare.
    pub value: Option<ResponseType>,
    /// Whether the value is rendered or sent with all of its fields.
    pub is_forwarded: bool,
}

/// An access that the type of its operand does not allow.
pub struct TypeMismatch {
    /// The key path of the expression's node, or of the action that contains the expression.
    pub key_path: KeyPath,
    /// The expression's source text in the manifest.
    pub source: String,
    /// The byte offset of the access in `source`.
    pub offset: usize,
    /// The path of the operand.
    pub operand: String,
    pub kind: MismatchKind,
}

pub enum MismatchKind {
    /// The operand is an object without the field `name`.
    MissingField {
        name: String,
        known_fields: Vec<String>,
    },
    /// The operand has no fields. `actual` is its type, in TypeScript's notation.
    NotObject {
        name: String,
        actual: String,
        is_array: bool,
    },
    NotArray {
        actual: String,
    },
}

/// The type of an expression, and the path that names it in messages.
#[derive(Clone, Default, PartialEq)]
struct TypedValue {
    value_type: ResponseType,
    path: String,
}

struct TypeChecker<'a> {
    resolver: &'a TypeResolver<'a>,
    analysis: TypeAnalysis,
    /// The location of the expression that is being checked.
    key_path: KeyPath,
    step_name: String,
    source: String,
    /// Whether the current pass only infers a type, and its analysis is discarded.
    is_speculative: bool,
}

impl TypedValue {
    fn new(value_type: ResponseType, path: impl Into<String>) -> Self {
        Self { value_type, path: path.into() }
    }

    fn with_type(&self, value_type: ResponseType) -> Self {
        Self::new(value_type, &self.path)
    }

    fn union(self, other: Self) -> Self {
        let path = if self.path.is_empty() { other.path } else { self.path };
        Self::new(ResponseType::union([self.value_type, other.value_type]), path)
    }

    /// Converts this value to an array with elements of the same type.
    fn into_array(self) -> Self {
        Self::new(
            ResponseType::array(self.value_type),
            self.path.strip_suffix("[]").unwrap_or(&self.path),
        )
    }
}

impl From<ResponseType> for TypedValue {
    fn from(value_type: ResponseType) -> Self {
        Self::new(value_type, "")
    }
}

/// Returns the type of an array literal.
fn build_array_type(elements: Vec<ResponseType>) -> ResponseType {
    ResponseType::array(ResponseType::Union(elements.into()))
}

/// Returns the type of an object literal. An empty literal is usually a fallback value, so its type
/// is the empty union.
fn build_object_type(fields: Vec<(String, ResponseType)>) -> ResponseType {
    if fields.is_empty() { ResponseType::Union([].into()) } else { ResponseType::object(fields) }
}
