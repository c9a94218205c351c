//! The subset of Rust expressions that builder code uses.

use crate::runtime::manifest::{CowStr, JsonText};

/// A Rust expression. Strings, JSON, numbers and booleans convert to `Expr`.
///
/// A path that starts with a type, such as `Tool::new`, imports that type from the manifest module.
#[derive(Clone, Debug)]
pub struct Expr<'a>(pub(super) ExprKind<'a>);

#[derive(Clone, Debug)]
pub(super) enum ExprKind<'a> {
    Verbatim(String),
    Path(&'static str),
    String(&'a str),
    Json(&'a str),
    Call(&'static str, Vec<Expr<'a>>),
    MethodChain(Box<Expr<'a>>, Vec<(&'static str, Vec<Expr<'a>>)>),
    Slice(Vec<Expr<'a>>),
    IncludeBytes { file_name: &'a str, bytes: &'a [u8] },
}

impl<'a> Expr<'a> {
    /// Builds `path(arguments…)`.
    pub fn call(path: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self(ExprKind::Call(path, arguments.into_iter().collect()))
    }

    /// Builds `path(argument)`.
    pub fn unary_call(path: &'static str, argument: impl Into<Self>) -> Self {
        Self::call(path, [argument.into()])
    }

    /// Builds the path of a constant or a unit variant, such as `OnError::Continue`.
    pub fn path(path: &'static str) -> Self {
        Self(ExprKind::Path(path))
    }

    /// Builds an expression that prints `code` unchanged.
    pub fn verbatim(code: impl Into<String>) -> Self {
        Self(ExprKind::Verbatim(code.into()))
    }

    /// Builds `&[items…]`.
    pub fn slice(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(ExprKind::Slice(items.into_iter().map(Into::into).collect()))
    }

    /// Builds `(first_item, second_item)`.
    pub fn pair(first_item: impl Into<Self>, second_item: impl Into<Self>) -> Self {
        Self::call("", [first_item.into(), second_item.into()])
    }

    /// Builds `include_bytes!` for a file that is added to the crate and named after `file_name`.
    pub fn include_bytes(file_name: &'a str, bytes: &'a [u8]) -> Self {
        Self(ExprKind::IncludeBytes { file_name, bytes })
    }

    pub fn call_method(self, name: &'static str, arguments: Vec<Self>) -> Self {
        let (receiver, mut calls) = match self.0 {
            ExprKind::MethodChain(receiver, calls) => (receiver, calls),
            receiver => (Box::new(Self(receiver)), Vec::new()),
        };
        calls.push((name, arguments));
        Self(ExprKind::MethodChain(receiver, calls))
    }

    /// Appends `.name(value)`.
    #[must_use]
    pub fn call_setter(self, name: &'static str, value: impl Into<Self>) -> Self {
        self.call_method(name, vec![value.into()])
    }

    /// Appends `.name(value)` for each item of a list or an `Option`.
    #[must_use]
    pub fn call_for_each(
        self,
        name: &'static str,
        values: impl IntoIterator<Item = impl Into<Self>>,
    ) -> Self {
        values.into_iter().fold(self, |chain, value| chain.call_setter(name, value))
    }

    /// Appends `.name(key, value)` for each entry.
    #[must_use]
    pub fn call_for_each_entry(
        self,
        name: &'static str,
        entries: impl IntoIterator<Item = (impl Into<Self>, impl Into<Self>)>,
    ) -> Self {
        let arguments = entries.into_iter().map(|(key, value)| vec![key.into(), value.into()]);
        arguments.fold(self, |chain, arguments| chain.call_method(name, arguments))
    }

    /// Appends `.name(key, value)` for each of the string `pairs`.
    #[must_use]
    pub fn call_for_each_pair(self, name: &'static str, pairs: &'a [(CowStr, CowStr)]) -> Self {
        self.call_for_each_entry(name, pairs.iter().map(|(key, value)| (key, value)))
    }

    /// Appends `.name(true)` if `value` is true.
    #[must_use]
    pub fn call_if_true(self, name: &'static str, value: bool) -> Self {
        self.call_for_each(name, value.then_some(true))
    }
}

impl<'a> From<&'a CowStr> for Expr<'a> {
    fn from(text: &'a CowStr) -> Self {
        Self(ExprKind::String(text))
    }
}

impl<'a> From<&'a JsonText> for Expr<'a> {
    fn from(json: &'a JsonText) -> Self {
        Self(ExprKind::Json(json))
    }
}

impl From<bool> for Expr<'_> {
    fn from(value: bool) -> Self {
        Self::verbatim(value.to_string())
    }
}

impl From<u32> for Expr<'_> {
    fn from(number: u32) -> Self {
        let mut digits = number.to_string();
        if number >= 10_000 {
            for index in (1..digits.len() - 2).rev().step_by(3) {
                digits.insert(index, '_');
            }
        }
        Self::verbatim(digits)
    }
}
