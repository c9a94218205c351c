//! Arithmetic in which `+`, `-` and `*` are exact for decimals, where minijinja would use floats.

use std::sync::LazyLock;

use minijinja::value::Rest;
use minijinja::{Environment, Error, Expression, State, UndefinedBehavior, Value};

use super::super::json::number::{self, DecimalSum};
use super::dialect::create_base_environment;
use super::document::convert_number;
use super::filters::to_approximate_number;
use super::instrument::ARITHMETIC_FILTER;
use super::ordering::is_number;
use super::{RenderContext, create_error};

const OPERATORS: [&str; 6] = ["+", "-", "*", "/", "//", "%"];
/// The number of allocated bytes for which minijinja consumes one unit of fuel.
const BYTES_PER_STEP: usize = 64;

pub fn register_arithmetic(environment: &mut Environment<'static>) {
    environment.add_filter(
        ARITHMETIC_FILTER,
        |state: &State<'_, '_>, left: &Value, operator: &str, right: &Value, range: Rest<usize>| {
            apply_operator(state, left, operator, right).or_else(|error| {
                let &[start_offset, end_offset] = &range[..] else { return Err(error) };
                RenderContext::try_from_state(state)?
                    .operator_error
                    .get_or_init(|| (error, start_offset..end_offset));
                Err(create_error(format!("the `{operator}` operator failed")))
            })
        },
    );
}

fn apply_operator(
    state: &State<'_, '_>,
    left: &Value,
    operator: &str,
    right: &Value,
) -> Result<Value, Error> {
    if !is_number(left) || !is_number(right) || (left.is_integer() && right.is_integer()) {
        let result = apply_builtin_operator(left, operator, right)?;
        let length = result.as_str().map(str::len).or_else(|| result.len());
        state.consume_fuel((length.unwrap_or(0) / BYTES_PER_STEP) as u64)?;
        return Ok(result);
    }
    let is_approximate = is_rounded_float(left) || is_rounded_float(right);
    let [left_text, right_text] = [left, right].map(format_number);
    let exact_result = match (operator, left_text.zip(right_text)) {
        ("+", Some((left, right))) => add_numbers(&left, &right),
        ("-", Some((left, right))) => {
            add_numbers(&left, &right.strip_prefix('-').map_or(format!("-{right}"), str::to_owned))
        }
        ("*", Some((left, right))) if !is_approximate => {
            state.consume_fuel((left.len() * right.len()) as u64)?;
            number::multiply_numbers(&left, &right)
        }
        _ => {
            let [left, right] = [left, right].map(to_approximate_number);
            return apply_builtin_operator(&left, operator, &right);
        }
    };
    let exact_result = convert_number(&exact_result.map_err(create_error)?);
    Ok(if is_approximate { to_approximate_number(&exact_result) } else { exact_result })
}

fn add_numbers(left: &str, right: &str) -> Result<String, String> {
    let mut sum = DecimalSum::default();
    sum.add(left)?;
    sum.add(right)?;
    Ok(sum.to_total())
}

fn as_float(value: &Value) -> Option<f64> {
    (value.is_number() && !value.is_integer()).then(|| f64::try_from(value.clone()).ok())?
}

/// Returns the number in JSON notation, or `None` if it is not finite.
fn format_number(value: &Value) -> Option<String> {
    match as_float(value) {
        Some(float) => float.is_finite().then(|| format!("{float:e}")),
        None => Some(value.to_string()),
    }
}

/// Whether `value` uses the full precision of a float, as a rounded quotient such as `1 / 3` does.
fn is_rounded_float(value: &Value) -> bool {
    as_float(value).is_some_and(|float| {
        let text = format!("{float:e}");
        let digits = text.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit);
        digits.count() > f64::DIGITS as usize
    })
}

/// Evaluates `left operator right` as an expression, because minijinja has no other API for its
/// operators.
fn apply_builtin_operator(left: &Value, operator: &str, right: &Value) -> Result<Value, Error> {
    static ENVIRONMENT: LazyLock<Environment<'static>> =
        LazyLock::new(|| create_base_environment(UndefinedBehavior::SemiStrict));
    static EXPRESSIONS: LazyLock<[Expression<'static, 'static>; 6]> = LazyLock::new(|| {
        OPERATORS.map(|operator| {
            let source = format!("left {operator} right");
            ENVIRONMENT
                .compile_expression_owned(source)
                .expect("the built-in operator expression compiles")
        })
    });
    let index = OPERATORS.iter().position(|supported_operator| *supported_operator == operator);
    let index = index.ok_or_else(|| create_error(format!("unknown operator `{operator}`")))?;
    EXPRESSIONS[index].eval(Value::from_pairs([("left", left.clone()), ("right", right.clone())]))
}
