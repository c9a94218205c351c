//! The spec's syntax: YAML parsing, and validation of keys and types.

mod editor_schema;
mod hints;
mod node;
mod scalar;
mod units;
mod validate;
mod value_type;
mod yaml;

pub use editor_schema::build_editor_schema;
pub use hints::suggest_key;
pub use node::{Node, NodeKind, Span};
pub use units::parse_millis;
pub use validate::{NodeLabel, validate_node};
pub use value_type::{Key, ValueType};
pub use yaml::{normalize_text, parse_yaml};
