//! Ordering that fails for values of different types, which minijinja would order by type.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use minijinja::value::{DynObject, Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::super::json::number;
use super::document::BigNumber;
use super::filters::{collect_elements, get_attribute, is_chainable, require_defined};
use super::instrument::OPERAND_FILTER;
use super::{RenderContext, create_error};

pub fn register_ordering(environment: &mut Environment<'static>) {
    environment.add_filter(OPERAND_FILTER, wrap_operand);
    environment.add_filter("sort", sort_elements);
    environment.add_filter("dictsort", sort_members);
    for (name, target_ordering) in [("min", Ordering::Less), ("max", Ordering::Greater)] {
        environment.add_filter(
            name,
            move |state: &State<'_, '_>, sequence: &Value, options: Kwargs| {
                find_extremum(state, sequence, &options, target_ordering)
            },
        );
    }
    let mut add_tests = |names: &[&'static str], predicate: fn(Ordering) -> bool| {
        for name in names {
            environment.add_test(*name, move |left: &Value, right: &Value| {
                compare_values(left, right, true).map(predicate)
            });
        }
    };
    add_tests(&["lt", "lessthan", "<"], Ordering::is_lt);
    add_tests(&["le", "<="], Ordering::is_le);
    add_tests(&["gt", "greaterthan", ">"], Ordering::is_gt);
    add_tests(&["ge", ">="], Ordering::is_ge);
}

pub fn get_type_name(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "undefined",
        ValueKind::None => "null",
        ValueKind::Bool => "boolean",
        ValueKind::String => "string",
        ValueKind::Seq | ValueKind::Iterable => "array",
        ValueKind::Map => "object",
        _ if is_number(value) => "number",
        _ => "a non-JSON value",
    }
}

pub fn is_number(value: &Value) -> bool {
    value.is_number() || value.downcast_object_ref::<BigNumber>().is_some()
}

fn compare_values(left: &Value, right: &Value, is_case_sensitive: bool) -> Result<Ordering, Error> {
    let mut first_error = None;
    let ordering = compare_and_record_error(left, right, is_case_sensitive, &mut first_error);
    first_error.map_or(Ok(ordering), Err)
}

/// Compares two values. If they are incomparable, records an error and orders by type name, since
/// `sort_by` may panic without a total order.
fn compare_and_record_error(
    left: &Value,
    right: &Value,
    is_case_sensitive: bool,
    first_error: &mut Option<Error>,
) -> Ordering {
    match (left.kind(), right.kind()) {
        (ValueKind::String, ValueKind::String) if !is_case_sensitive => {
            let [left, right] = [left, right].map(|value| {
                value
                    .as_str()
                    .into_iter()
                    .flat_map(str::bytes)
                    .map(|byte| byte.to_ascii_lowercase())
            });
            left.cmp(right)
        }
        (ValueKind::String, ValueKind::String)
        | (ValueKind::Number, ValueKind::Number)
        | (ValueKind::Bool, ValueKind::Bool) => left.cmp(right),
        (ValueKind::Seq | ValueKind::Iterable, ValueKind::Seq | ValueKind::Iterable) => {
            let pairs =
                left.try_iter().into_iter().flatten().zip(right.try_iter().into_iter().flatten());
            pairs
                .map(|(left, right)| {
                    compare_and_record_error(&left, &right, is_case_sensitive, first_error)
                })
                .find(|ordering| ordering.is_ne())
                .unwrap_or_else(|| left.len().cmp(&right.len()))
        }
        _ if is_number(left) && is_number(right) => {
            number::compare_numbers(&left.to_string(), &right.to_string())
        }
        _ => {
            // The error names only the types, because a value could be part of a secret, which
            // redaction would not match.
            let (left_type, right_type) = (get_type_name(left), get_type_name(right));
            first_error.get_or_insert_with(|| {
                create_error(format!("cannot order {left_type} and {right_type}"))
            });
            left_type.cmp(right_type)
        }
    }
}

/// An operand of `<`, `<=`, `>` or `>=`.
#[derive(Debug)]
struct Operand {
    value: Value,
    context: Arc<RenderContext>,
    /// The source range of the whole comparison.
    range: Range<usize>,
}

fn wrap_operand(
    state: &State<'_, '_>,
    value: Value,
    start_offset: usize,
    end_offset: usize,
) -> Result<Value, Error> {
    let context = RenderContext::try_from_state(state)?;
    // In the first iteration of `repeat`, `previous.round` is undefined and precedes every value.
    if !is_chainable(state) || context.scope.get("previous").is_some() {
        require_defined(&value)?;
    }
    Ok(Value::from_object(Operand { value, context, range: start_offset..end_offset }))
}

impl Object for Operand {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        let (left, right) = (&self.value, &other.downcast_ref::<Self>()?.value);
        if left.is_undefined() || right.is_undefined() {
            return Some(left.cmp(right));
        }
        Some(compare_values(left, right, true).unwrap_or_else(|error| {
            self.context.operator_error.get_or_init(|| (error, self.range.clone()));
            Ordering::Equal
        }))
    }
}

/// Pairs each element of `sequence` with its sort key: the element itself, or the fields that
/// `attribute` names.
fn collect_keyed_elements(
    state: &State<'_, '_>,
    sequence: &Value,
    options: &Kwargs,
) -> Result<Vec<(Value, Value)>, Error> {
    let attribute: Option<&str> = options.get("attribute")?;
    let get_key = |element: &Value| match attribute {
        Some(paths) if paths.contains(',') => {
            let paths = paths.split(',').map(str::trim).filter(|path| !path.is_empty());
            paths.map(|path| get_attribute(element, Some(path))).collect()
        }
        path => get_attribute(element, path),
    };
    collect_elements(state, sequence)?
        .into_iter()
        .map(|element| Ok((get_key(&element)?, element)))
        .collect()
}

fn get_boolean_option(options: &Kwargs, name: &str) -> Result<bool, Error> {
    Ok(options.get::<Option<bool>>(name)? == Some(true))
}

fn find_extremum(
    state: &State<'_, '_>,
    sequence: &Value,
    options: &Kwargs,
    direction: Ordering,
) -> Result<Value, Error> {
    let is_case_sensitive = get_boolean_option(options, "case_sensitive")?;
    let mut entries = collect_keyed_elements(state, sequence, options)?.into_iter();
    options.assert_all_used()?;
    let Some(mut extremum) = entries.next() else { return Ok(Value::UNDEFINED) };
    for entry in entries {
        if compare_values(&entry.0, &extremum.0, is_case_sensitive)? == direction {
            extremum = entry;
        }
    }
    Ok(extremum.1)
}

fn sort_elements(state: &State<'_, '_>, sequence: &Value, options: Kwargs) -> Result<Value, Error> {
    sort_keyed_entries(collect_keyed_elements(state, sequence, &options)?, &options)
}

fn sort_members(state: &State<'_, '_>, object: &Value, options: Kwargs) -> Result<Value, Error> {
    let key_index = usize::from(options.get::<Option<&str>>("by")? == Some("value"));
    let pairs = collect_elements(state, &minijinja::filters::items(require_defined(object)?)?)?;
    let entries = pairs.into_iter().map(|pair| Ok((pair.get_item_by_index(key_index)?, pair)));
    sort_keyed_entries(entries.collect::<Result<_, Error>>()?, &options)
}

fn sort_keyed_entries(mut entries: Vec<(Value, Value)>, options: &Kwargs) -> Result<Value, Error> {
    let is_case_sensitive = get_boolean_option(options, "case_sensitive")?;
    let is_reversed = get_boolean_option(options, "reverse")?;
    options.assert_all_used()?;
    let mut first_error = None;
    entries.sort_by(|(left, _), (right, _)| {
        let ordering = compare_and_record_error(left, right, is_case_sensitive, &mut first_error);
        if is_reversed { ordering.reverse() } else { ordering }
    });
    first_error.map_or_else(|| Ok(entries.into_iter().map(|(_, element)| element).collect()), Err)
}
