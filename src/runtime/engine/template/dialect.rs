//! The minijinja environments, which print values as JSON and limit the steps of a rendering.

use std::io;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, Output, State, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use super::filters::{PathSegments, register_filters};
use super::serialize::format_value;
use super::{arithmetic, create_error, dates, generated, instrument, ordering, text_filters};

/// The step limit of a rendering. minijinja also counts a step per 64 allocated bytes, so the limit
/// bounds memory too.
pub const MAX_STEPS: u64 = 5_000_000;
pub const MAX_OUTPUT_BYTES: usize = 64_000_000;
const COMPONENT_ENCODE_SET: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Percent-encodes every character outside the unreserved set of RFC 3986.
pub fn encode_component(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, COMPONENT_ENCODE_SET)
}

/// Encodes one `name=value` pair of a query string or a form.
pub fn encode_pair(name: &str, value: &str) -> String {
    format!("{}={}", encode_component(name), encode_component(value))
}

/// Creates an environment with mcpgen's settings and minijinja's own filters.
pub fn create_base_environment(undefined_behavior: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(undefined_behavior);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(true);
    environment.set_fuel(Some(MAX_STEPS));
    environment
}

pub fn get_environment() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = create_base_environment(UndefinedBehavior::SemiStrict);
        environment.set_formatter(|output, state, value| {
            Ok(output.write_str(&format_value(state, value)?)?)
        });
        environment.set_unknown_method_callback(instrument::call_inserted_method);
        generated::register_generators(&mut environment);
        register_filters(&mut environment);
        text_filters::register_text_filters(&mut environment);
        dates::register_date_filters(&mut environment);
        arithmetic::register_arithmetic(&mut environment);
        ordering::register_ordering(&mut environment);
        environment
    });
    &ENVIRONMENT
}

/// Returns the environment in which a field of an undefined value is undefined instead of an error.
pub fn get_chainable_environment() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = get_environment().clone();
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment
    });
    &ENVIRONMENT
}

/// A formatter that percent-encodes `value` as a URL path segment.
pub fn write_path_segment(
    output: &mut Output<'_>,
    state: &mut State<'_, '_>,
    value: &Value,
) -> Result<(), Error> {
    // An inline `if` without `else` intentionally prints nothing.
    if value.is_undefined() {
        return Ok(());
    }
    let text = format_value(state, value)?;
    let preserves_slashes = value.downcast_object_ref::<PathSegments>().is_some();
    for (index, segment) in
        text.split(|character| preserves_slashes && character == '/').enumerate()
    {
        if value.is_none() || matches!(segment, "" | "." | "..") {
            return Err(create_error("a URL path segment must not be empty, null, `.` or `..`"));
        }
        write!(output, "{}{}", if index > 0 { "/" } else { "" }, encode_component(segment))?;
    }
    Ok(())
}

#[derive(Default)]
pub struct BoundedOutput(Vec<u8>);

impl BoundedOutput {
    pub fn into_string(self) -> String {
        String::from_utf8(self.0).expect("template output is valid UTF-8")
    }
}

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
