//! A streaming JSON writer, which is several times faster than building a value first.

use serde::Serialize;

pub struct JsonWriter(Vec<u8>);

impl JsonWriter {
    /// Creates a writer with an initial capacity that avoids reallocation for most schemas.
    pub fn new() -> Self {
        Self(Vec::with_capacity(2_000))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn open_bracket(&mut self, bracket: u8) {
        self.write_separator();
        self.0.push(bracket);
    }

    pub fn close_bracket(&mut self, bracket: u8) {
        self.0.push(bracket);
    }

    pub fn write_key(&mut self, key: &str) -> &mut Self {
        self.write_value(key);
        self.0.push(b':');
        self
    }

    pub fn write_value(&mut self, value: &(impl Serialize + ?Sized)) {
        self.write_separator();
        serde_json::to_writer(&mut self.0, value).expect("the value is serializable as JSON");
    }

    pub fn into_string(mut self) -> String {
        self.0.shrink_to_fit();
        String::from_utf8(self.0).expect("the serialized JSON is valid UTF-8")
    }

    fn write_separator(&mut self) {
        if !matches!(self.0.last(), None | Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
    }
}
