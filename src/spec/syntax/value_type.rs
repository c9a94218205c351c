//! Declarations of keys and their types, used by both validation and `mcpgen schema`.

use super::Node;

#[derive(Clone, Copy)]
pub enum ValueType {
    /// Any YAML value.
    Any,
    /// A string.
    String,
    /// A string, or a number or boolean that is read as its source text.
    Scalar,
    Boolean,
    Number,
    /// An integer with this minimum.
    Integer(u32),
    /// A duration such as `30s`, which [`Node::as_millis`] parses.
    Duration,
    /// A size such as `32MB`, which [`Node::as_byte_count`] parses.
    Size,
    /// One of these strings.
    Enum(&'static [&'static str]),
    List(&'static ValueType),
    /// A mapping with arbitrary keys and values of this type.
    Map(&'static ValueType),
    /// A mapping with declared keys, in groups that several mappings can share.
    Object(&'static [&'static [Key]]),
    /// The best-matching of these types, chosen by node kind and then by keys.
    Union(&'static [ValueType]),
    /// The first type if the predicate is true, and otherwise the second.
    Conditional(fn(&Node) -> bool, &'static [ValueType; 2]),
    /// A recursive or shared type. The editor schema defines it once, under this name.
    Named(&'static str, fn() -> ValueType),
}

impl ValueType {
    /// A string or a list of strings, which [`Node::items`] reads.
    pub const STRINGS: Self = Self::Union(&[Self::Scalar, Self::List(&Self::Scalar)]);

    /// Returns the key groups of a [`Self::Object`], or an empty slice for any other type.
    pub fn key_groups(self) -> &'static [&'static [Key]] {
        if let Self::Object(groups) = self { groups } else { &[] }
    }
}

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub value_type: ValueType,
    /// The text that editors show, and that the hint for a missing required key quotes.
    pub description: &'static str,
    pub is_required: bool,
}

impl Key {
    /// Matches every key that starts with `x-`.
    pub const EXTENSIONS: Self = Self::new(
        "x-",
        ValueType::Any,
        "Extension data, such as YAML anchors, that mcpgen ignores.",
    );

    pub const fn new(name: &'static str, value_type: ValueType, description: &'static str) -> Self {
        Self { name, value_type, description, is_required: false }
    }

    #[must_use]
    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(super) fn is_extensions(&self) -> bool {
        self.name == Self::EXTENSIONS.name
    }

    pub(super) fn matches_name(&self, name: &str) -> bool {
        name == self.name || (self.is_extensions() && name.starts_with(self.name))
    }
}

pub(super) fn flatten_keys(
    groups: &[&'static [Key]],
) -> impl Iterator<Item = &'static Key> + Clone {
    groups.iter().copied().flatten()
}
