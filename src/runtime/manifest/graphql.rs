//! A GraphQL operation, which is sent to an HTTP source.

use serde::{Deserialize, Serialize};

use super::{Binding, CowStr, setters};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GraphQl {
    pub source: CowStr,
    pub operation_name: CowStr,
    /// The operation and its fragments. Each argument is one of its variables.
    pub document: CowStr,
    pub is_mutation: bool,
    /// Whether the operation paginates a connection, and needs a default page size when neither
    /// `first` nor `last` is set.
    pub needs_page_size: bool,
    /// The argument binding, present when the tool's input differs from the operation's variables.
    pub binding: Option<Box<Binding>>,
}

// Generated code for a large schema calls these builder methods hundreds of times, so inlining them
// would increase build time.
impl GraphQl {
    /// The default value of `first` when `needs_page_size` is true.
    pub const DEFAULT_PAGE_SIZE: u32 = 20;

    #[inline(never)]
    pub fn new(
        source: impl Into<CowStr>,
        operation_name: impl Into<CowStr>,
        document: impl Into<CowStr>,
    ) -> Self {
        Self {
            source: source.into(),
            operation_name: operation_name.into(),
            document: document.into(),
            ..Self::default()
        }
    }

    setters!(is_mutation: bool, needs_page_size: bool);

    #[must_use]
    pub fn bind(mut self, binding: Binding) -> Self {
        self.binding = Some(Box::new(binding));
        self
    }
}
