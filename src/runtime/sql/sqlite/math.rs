//! SQLite's standard math functions, which the bundled build omits.
//!
//! As in SQLite, an argument that is not numeric or is outside the domain returns NULL.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

type UnaryFunction = fn(f64) -> f64;
type BinaryFunction = fn(f64, f64) -> f64;

/// Functions that return an integer argument unchanged.
const ROUNDING_FUNCTIONS: &[(&str, UnaryFunction)] =
    &[("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
const UNARY_FUNCTIONS: &[(&str, UnaryFunction)] = &[
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |operand| map_non_positive_to_nan(operand).ln()),
    ("log", |operand| map_non_positive_to_nan(operand).log10()),
    ("log10", |operand| map_non_positive_to_nan(operand).log10()),
    ("log2", |operand| map_non_positive_to_nan(operand).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];
const BINARY_FUNCTIONS: &[(&str, BinaryFunction)] = &[
    ("atan2", f64::atan2),
    ("log", |base, operand| {
        map_non_positive_to_nan(operand).ln() / map_non_positive_to_nan(base.ln())
    }),
    ("mod", |operand, second_operand| operand % second_operand),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub fn register_functions(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    for &(name, function) in ROUNDING_FUNCTIONS {
        connection.create_scalar_function(name, 1, flags, move |context| {
            Ok(match get_number(context, 0) {
                Value::Real(real) => Value::Real(function(real)),
                integer_or_null => integer_or_null,
            })
        })?;
    }
    for &(name, function) in UNARY_FUNCTIONS {
        connection.create_scalar_function(name, 1, flags, move |context| {
            Ok(get_real(context, 0).map(function))
        })?;
    }
    for &(name, function) in BINARY_FUNCTIONS {
        connection.create_scalar_function(name, 2, flags, move |context| {
            Ok(get_real(context, 0)
                .zip(get_real(context, 1))
                .map(|(operand, second_operand)| function(operand, second_operand)))
        })?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))
}

/// Returns NaN, which SQLite converts to NULL, if `operand` is not positive.
fn map_non_positive_to_nan(operand: f64) -> f64 {
    if operand > 0.0 { operand } else { f64::NAN }
}

/// Returns the argument at `index` as an integer, a real or NULL. Numeric text is converted.
fn get_number(context: &Context<'_>, index: usize) -> Value {
    let parse_number = |bytes| {
        let text = str::from_utf8(bytes).ok()?.trim_ascii();
        // Rust also parses `inf` and `nan`, which SQLite does not.
        let parse_real = || {
            text.parse().ok().filter(|_| text.contains(|character: char| character.is_numeric()))
        };
        text.parse().ok().map(Value::Integer).or_else(|| parse_real().map(Value::Real))
    };
    match context.get_raw(index) {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(bytes) => parse_number(bytes).unwrap_or(Value::Null),
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
    }
}

fn get_real(context: &Context<'_>, index: usize) -> Option<f64> {
    match get_number(context, index) {
        Value::Integer(integer) => Some(integer as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}
