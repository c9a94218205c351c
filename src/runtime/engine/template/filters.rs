//! Replacements for minijinja's filters that print `True` and `None`, or that round numbers.

use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::{borrow::Cow, fmt};

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior, Value};

use super::super::json::number::DecimalSum;
use super::dialect::{BoundedOutput, create_base_environment};
use super::document::{BigNumber, convert_number};
use super::ordering::{get_type_name, is_number};
use super::serialize::{JsonView, format_value};
use super::{RenderContext, create_error};

/// Built-in filters, each with the number of its leading arguments that the filter converts to
/// strings.
const STRING_FILTERS: [(&str, usize); 10] = [
    ("capitalize", 1),
    ("e", 1),
    ("escape", 1),
    ("indent", 1),
    ("lower", 1),
    ("replace", 3),
    ("safe", 1),
    ("title", 1),
    ("trim", 1),
    ("upper", 1),
];

pub fn register_filters(environment: &mut Environment<'static>) {
    for (name, string_argument_count) in STRING_FILTERS {
        environment.add_filter(
            name,
            move |state: &State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
                let mut arguments = arguments.into_values();
                for argument in arguments
                    .iter_mut()
                    .take(string_argument_count)
                    .filter(|argument| !argument.is_kwargs() && !argument.is_undefined())
                {
                    *argument = convert_to_string(state, argument)?;
                }
                apply_builtin_filter(state, name, &arguments)
            },
        );
    }
    for name in ["float", "int", "round"] {
        // These filters explicitly reduce precision, so they also accept a decimal that no float
        // represents exactly.
        environment.add_filter(
            name,
            move |state: &State<'_, '_>, arguments: Rest<ValueOrKwargs>| {
                let mut arguments = arguments.into_values();
                check_numeric_conversion(state, &arguments)?;
                if let Some(first_argument) = arguments.first_mut() {
                    *first_argument = to_approximate_number(first_argument);
                }
                apply_builtin_filter(state, name, &arguments)
            },
        );
    }
    environment.add_filter("format", format_printf);
    environment.add_filter("join", join_elements);
    environment.add_filter("pprint", |state: &State<'_, '_>, value: &Value| {
        encode_json(state, value, true)
    });
    environment.add_filter("segments", |state: &State<'_, '_>, path: &Value| {
        if path.is_none() {
            return Err(create_error("expected a path, found null"));
        }
        Ok(Value::from_object(PathSegments(format_defined_value(state, path)?.into_owned())))
    });
    environment.add_filter("string", convert_to_string);
    environment.add_filter("sum", sum_elements);
    environment.add_filter(
        "tojson",
        |state: &State<'_, '_>, value: &Value, indent: Option<usize>, options: Kwargs| {
            let is_indented = indent.or(options.get("indent")?).is_some();
            options.assert_all_used()?;
            encode_json(state, value, is_indented)
        },
    );
    environment.add_filter("urlencode", encode_for_url);
}

/// Rejects the values that minijinja converts to 0 or to the largest integer, unless `arguments`
/// has a default.
fn check_numeric_conversion(state: &State<'_, '_>, arguments: &[Value]) -> Result<(), Error> {
    let [value, other_arguments @ ..] = arguments else { return Ok(()) };
    let is_default = |argument: &Value| {
        !argument.is_kwargs()
            || argument.get_attr("default").is_ok_and(|default_value| !default_value.is_undefined())
    };
    let is_nonfinite = |text: &str| text.parse::<f64>().is_ok_and(|float| !float.is_finite());
    let is_first_iteration = || {
        RenderContext::from_state(state)
            .is_some_and(|context| context.scope.get("previous").is_none())
    };
    if value.as_str().is_some_and(is_nonfinite) {
        Err(create_error("the string is not a finite number"))
    } else if other_arguments.first().is_some_and(is_default) {
        Ok(())
    } else if value.is_none() {
        Err(create_error("expected a number, found null; if null means 0, write `(value or 0)`"))
    } else if value.is_undefined() && !is_first_iteration() {
        Err(ErrorKind::UndefinedError.into())
    } else {
        Ok(())
    }
}

/// Applies a built-in filter through an environment, which is minijinja's only API for some filters
/// and their size limits.
fn apply_builtin_filter(
    state: &State<'_, '_>,
    name: &str,
    arguments: &[Value],
) -> Result<Value, Error> {
    static ENVIRONMENTS: LazyLock<[Environment<'static>; 2]> = LazyLock::new(|| {
        [UndefinedBehavior::SemiStrict, UndefinedBehavior::Chainable].map(create_base_environment)
    });
    ENVIRONMENTS[usize::from(is_chainable(state))].empty_state().apply_filter(name, arguments)
}

/// Whether the expression reads `previous`, which is undefined in the first iteration of `repeat`.
pub fn is_chainable(state: &State<'_, '_>) -> bool {
    state.undefined_behavior() == UndefinedBehavior::Chainable
}

pub fn require_defined(value: &Value) -> Result<&Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

pub fn collect_elements(state: &State<'_, '_>, sequence: &Value) -> Result<Vec<Value>, Error> {
    let sequence = if is_chainable(state) { sequence } else { require_defined(sequence)? };
    let elements = sequence.try_iter()?.checked();
    elements.map(|element| state.consume_fuel(1).and(element)).collect()
}

/// Returns the value at the dotted `path` in `element`, or `element` if there is no path.
pub fn get_attribute(element: &Value, path: Option<&str>) -> Result<Value, Error> {
    path.into_iter().flat_map(|path| path.split('.')).try_fold(element.clone(), |parent, key| {
        let child =
            parent.get_item(&key.parse::<usize>().map_or_else(|_| key.into(), Value::from))?;
        if child.is_undefined() {
            return Err(create_error(format!("an element has no field `{key}`")));
        }
        Ok(child)
    })
}

/// Converts a big decimal to the nearest float, and returns any other value unchanged.
pub fn to_approximate_number(value: &Value) -> Value {
    let decimal = value.downcast_object_ref::<BigNumber>().filter(|number| number.0.contains('.'));
    let float = decimal.and_then(|number| number.0.parse::<f64>().ok());
    // At or above 1e15, conversion to a float could also change the integer part.
    float.filter(|float| float.abs() < 1e15).map_or_else(|| value.clone(), Value::from)
}

fn format_defined_value<'a>(
    state: &State<'_, '_>,
    value: &'a Value,
) -> Result<Cow<'a, str>, Error> {
    format_value(state, require_defined(value)?)
}

fn convert_to_string(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::String => Ok(value.clone()),
        _ => Ok(Value::from(&*format_defined_value(state, value)?)),
    }
}

/// Applies `convert_value` to the defined values of `value` if it is an object, or else to `value`.
fn map_members(
    value: &Value,
    convert_value: impl Fn(&Value) -> Result<Value, Error>,
) -> Result<Value, Error> {
    let object = value.as_object().filter(|_| value.kind() == ValueKind::Map);
    let Some(members) = object.and_then(|object| object.try_iter_pairs()) else {
        return convert_value(value);
    };
    let members = members.filter(|(_, value)| !value.is_undefined());
    let converted_members = members.map(|(key, value)| Ok((key, convert_value(&value)?)));
    Ok(Value::from_pairs(converted_members.collect::<Result<Vec<_>, Error>>()?))
}

fn format_printf(
    state: &State<'_, '_>,
    format: &str,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let convert_argument = |value: &Value| match to_approximate_number(value) {
        number if number.is_number() => Ok(number),
        _ => convert_to_string(state, value),
    };
    let has_named_fields = format.contains("%(");
    let mut converted_arguments = vec![Value::from(format)];
    for argument in &arguments.into_values() {
        converted_arguments.push(if has_named_fields {
            map_members(argument, convert_argument)?
        } else {
            convert_argument(argument)?
        });
    }
    apply_builtin_filter(state, "format", &converted_arguments)
}

fn join_elements(
    state: &State<'_, '_>,
    sequence: &Value,
    separator: Option<&str>,
    options: Kwargs,
) -> Result<String, Error> {
    let attribute = options.get("attribute")?;
    options.assert_all_used()?;
    let mut output = BoundedOutput::default();
    for (index, element) in collect_elements(state, sequence)?.iter().enumerate() {
        let separator = separator.filter(|_| index > 0).unwrap_or("");
        let element = get_attribute(element, attribute)?;
        write!(output, "{separator}{}", format_defined_value(state, &element)?)
            .map_err(|_| ErrorKind::WriteFailure)?;
    }
    Ok(output.into_string())
}

fn sum_elements(
    state: &State<'_, '_>,
    sequence: &Value,
    attribute: Option<&str>,
    initial_value: Option<Value>,
    options: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(options.get("attribute")?);
    let initial_value = initial_value.or(options.get("start")?).unwrap_or(Value::from(0));
    options.assert_all_used()?;
    let elements = collect_elements(state, sequence)?;
    let terms = elements.iter().map(|element| get_attribute(element, attribute));
    if !is_number(&initial_value) {
        // `sum(start=[])` concatenates lists.
        let terms = terms.collect::<Result<Value, Error>>()?;
        return apply_builtin_filter(state, "sum", &[terms, Value::from(()), initial_value]);
    }
    let mut sum = DecimalSum::default();
    for term in std::iter::once(Ok(initial_value)).chain(terms) {
        let term = term?;
        let text = match term.kind() {
            ValueKind::Bool => u8::from(term.is_true()).to_string(),
            _ if is_number(&term) => JsonView::new(&term, None).to_text()?,
            _ => {
                return Err(create_error(format!(
                    "expected numbers to sum, found {}",
                    get_type_name(&term)
                )));
            }
        };
        sum.add(&text).map_err(create_error)?;
    }
    Ok(convert_number(&sum.to_total()))
}

fn encode_for_url(state: &State<'_, '_>, value: &Value) -> Result<String, Error> {
    // A null member is omitted, as it is from an action's `query`.
    let is_object = value.kind() == ValueKind::Map;
    let convert_value = |value: &Value| {
        if is_object && value.is_none() {
            Ok(value.clone())
        } else {
            convert_to_string(state, value)
        }
    };
    minijinja::filters::urlencode(&map_members(value, convert_value)?)
}

/// Encodes `value` as JSON. minijinja's `tojson` is not used, because it escapes HTML and cannot
/// print an arbitrary-precision number.
fn encode_json(state: &State<'_, '_>, value: &Value, is_indented: bool) -> Result<String, Error> {
    let context = RenderContext::from_state(state);
    let json = JsonView::new(require_defined(value)?, context.as_deref());
    if is_indented { Ok(format!("{:#}", json.to_json()?)) } else { json.to_text() }
}

/// A string whose slashes separate URL path segments.
#[derive(Debug)]
pub struct PathSegments(String);

impl Object for PathSegments {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
