//! Builds arrays and objects as JSON text, within a limit on the total bytes built.

use std::borrow::Cow;
use std::cell::Cell;

use super::super::json::text::encode_string;
use super::EvaluationResult;

const MIN_BUDGET_BYTES: usize = 64_000_000;
const BUDGET_BYTES_PER_INPUT_BYTE: usize = 32;

/// Limits the total bytes built. Callers may supply the expression, and each `| [@, @]` in it
/// doubles the size of the result.
pub struct ByteBudget {
    max_bytes: usize,
    consumed_bytes: Cell<usize>,
}

impl ByteBudget {
    pub fn new(input_length: usize) -> Self {
        let max_bytes =
            input_length.saturating_mul(BUDGET_BYTES_PER_INPUT_BYTE).max(MIN_BUDGET_BYTES);
        Self { max_bytes, consumed_bytes: Cell::new(0) }
    }

    #[inline]
    pub fn consume_bytes(&self, byte_count: usize) -> Result<(), String> {
        self.consumed_bytes.set(self.consumed_bytes.get().saturating_add(byte_count));
        if self.consumed_bytes.get() > self.max_bytes { Err(self.describe_limit()) } else { Ok(()) }
    }

    #[cold]
    fn describe_limit(&self) -> String {
        format!("the constructed values exceed the limit of {} bytes", self.max_bytes)
    }
}

/// Builds JSON text. Nested containers share one buffer, so an element needs no separate
/// allocation.
pub struct ContainerBuilder<'a> {
    text: String,
    budget: &'a ByteBudget,
}

impl<'a> ContainerBuilder<'a> {
    /// Creates a builder for one value of any type, which `into_value` returns.
    pub fn new(budget: &'a ByteBudget) -> Self {
        Self { text: String::new(), budget }
    }

    pub fn new_array(budget: &'a ByteBudget) -> Self {
        Self { text: "[".to_owned(), budget }
    }

    pub fn new_object(budget: &'a ByteBudget) -> Self {
        Self { text: "{".to_owned(), budget }
    }

    #[inline]
    pub fn push_element(&mut self, element: &str) -> Result<(), String> {
        self.budget.consume_bytes(element.len() + 1)?;
        if !matches!(self.text.as_bytes().last(), None | Some(b'[' | b'{' | b':')) {
            self.text.push(',');
        }
        self.text.push_str(element);
        Ok(())
    }

    pub fn push_member(&mut self, quoted_key: &str, value: &str) -> Result<(), String> {
        self.push_element(quoted_key)?;
        self.text.push(':');
        self.push_element(value)
    }

    /// Starts a member, whose value is the next element.
    pub fn push_key(&mut self, key: &str) -> Result<(), String> {
        if key.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
            return self.push_member(&encode_string(key), "");
        }
        self.push_element("\"")?;
        self.budget.consume_bytes(key.len())?;
        self.text.push_str(key);
        self.text.push_str("\":");
        Ok(())
    }

    /// Writes a nested container, with the content that `write_content` pushes.
    pub fn push_container(
        &mut self,
        [opening_delimiter, closing_delimiter]: [&str; 2],
        write_content: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        self.push_element(opening_delimiter)?;
        write_content(self)?;
        self.text.push_str(closing_delimiter);
        Ok(())
    }

    /// Appends the element that `write_element` pushes, unless the element is null.
    pub fn push_non_null_element(
        &mut self,
        write_element: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        let start_offset = self.text.len();
        write_element(self)?;
        // `null` is the only JSON value that ends with `l`.
        if self.text.ends_with('l') {
            self.text.truncate(start_offset);
        }
        Ok(())
    }

    pub fn into_value(self) -> Cow<'static, str> {
        self.text.into()
    }

    pub fn finish(mut self) -> Cow<'static, str> {
        self.text.push(if self.text.starts_with('[') { ']' } else { '}' });
        self.text.into()
    }
}

pub fn build_array(
    budget: &ByteBudget,
    elements: impl IntoIterator<Item = impl AsRef<str>>,
) -> EvaluationResult<'static> {
    let mut array = ContainerBuilder::new_array(budget);
    elements.into_iter().try_for_each(|element| array.push_element(element.as_ref()))?;
    Ok(array.finish())
}
