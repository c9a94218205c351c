//! Escapes values inside OData string literals, as in `/Guests('{name}')`.

/// Tracks whether the current position in a path template is inside a quoted literal.
#[derive(Default)]
pub(super) struct ODataLiteralTracker {
    /// The expression nesting depth. Literals occur only in a key predicate, a function call or a
    /// query option.
    expression_depth: usize,
    is_in_literal: bool,
}

impl ODataLiteralTracker {
    /// Advances over `text`, a part of the template that contains no placeholder.
    pub fn scan_template(&mut self, text: &str) {
        for (index, byte) in text.bytes().enumerate() {
            let is_quote = byte == b'\'' || text.as_bytes()[index..].starts_with(b"%27");
            match byte {
                _ if is_quote => self.is_in_literal ^= self.expression_depth > 0,
                _ if self.is_in_literal => {}
                b'(' | b'?' => self.expression_depth += 1,
                b')' => self.expression_depth = self.expression_depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    /// Doubles each apostrophe inside a literal. OData treats `%27` as an apostrophe too.
    pub fn escape_value(&self, encoded_value: String) -> String {
        if self.is_in_literal {
            encoded_value.replace('\'', "%27").replace("%27", "%27%27")
        } else {
            encoded_value
        }
    }
}
