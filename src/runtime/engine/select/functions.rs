//! The functions of JMESPath, and `group_by`, `items`, `from_items` and `zip` of JMESPath
//! Community.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;

use jmespath::ast::Ast;
use serde_json::Number;

use super::super::json::number::{DecimalSum, round_to_integer};
use super::super::json::text::{
    JsonType, decode_string, deduplicate_keys, encode_string, get_offset, iter_elements,
    iter_members, read_value,
};
use super::EvaluationResult;
use super::builder::{ContainerBuilder, build_array};
use super::compare::{are_equal, compare_values};
use super::evaluator::{CurrentNode, Evaluator, NULL, convert_offset_to_u32, encode_boolean};

/// The types that a parameter accepts.
type ParameterTypes = &'static [JsonType];

const NUMBER_TYPES: ParameterTypes = &[JsonType::Number];
const STRING_TYPES: ParameterTypes = &[JsonType::String];
const ARRAY_TYPES: ParameterTypes = &[JsonType::Array];
const OBJECT_TYPES: ParameterTypes = &[JsonType::Object];
const SEQUENCE_TYPES: ParameterTypes = &[JsonType::Array, JsonType::String];
const COLLECTION_TYPES: ParameterTypes = &[JsonType::Array, JsonType::String, JsonType::Object];
const ORDERED_TYPES: ParameterTypes = &[JsonType::Number, JsonType::String];
const ALL_TYPES: ParameterTypes = &[
    JsonType::Null,
    JsonType::Boolean,
    JsonType::Number,
    JsonType::String,
    JsonType::Array,
    JsonType::Object,
];
/// An `&expression`, which is not a JSON value.
const EXPRESSION_PARAMETER: ParameterTypes = &[];

pub struct Signature {
    pub name: &'static str,
    parameters: &'static [ParameterTypes],
    /// Whether the last parameter may be repeated.
    is_variadic: bool,
}

pub const SIGNATURES: &[Signature] = &[
    Signature::new("abs", &[NUMBER_TYPES]),
    Signature::new("avg", &[ARRAY_TYPES]),
    Signature::new("ceil", &[NUMBER_TYPES]),
    Signature::new("contains", &[SEQUENCE_TYPES, ALL_TYPES]),
    Signature::new("ends_with", &[STRING_TYPES, STRING_TYPES]),
    Signature::new("floor", &[NUMBER_TYPES]),
    Signature::new("from_items", &[ARRAY_TYPES]),
    Signature::new("group_by", &[ARRAY_TYPES, EXPRESSION_PARAMETER]),
    Signature::new("items", &[OBJECT_TYPES]),
    Signature::new("join", &[STRING_TYPES, ARRAY_TYPES]),
    Signature::new("keys", &[OBJECT_TYPES]),
    Signature::new("length", &[COLLECTION_TYPES]),
    Signature::new("map", &[EXPRESSION_PARAMETER, ARRAY_TYPES]),
    Signature::new("max", &[ARRAY_TYPES]),
    Signature::new("max_by", &[ARRAY_TYPES, EXPRESSION_PARAMETER]),
    Signature::new_variadic("merge", &[OBJECT_TYPES]),
    Signature::new("min", &[ARRAY_TYPES]),
    Signature::new("min_by", &[ARRAY_TYPES, EXPRESSION_PARAMETER]),
    Signature::new_variadic("not_null", &[ALL_TYPES]),
    Signature::new("reverse", &[SEQUENCE_TYPES]),
    Signature::new("sort", &[ARRAY_TYPES]),
    Signature::new("sort_by", &[ARRAY_TYPES, EXPRESSION_PARAMETER]),
    Signature::new("starts_with", &[STRING_TYPES, STRING_TYPES]),
    Signature::new("sum", &[ARRAY_TYPES]),
    Signature::new("to_array", &[ALL_TYPES]),
    Signature::new("to_number", &[ALL_TYPES]),
    Signature::new("to_string", &[ALL_TYPES]),
    Signature::new("type", &[ALL_TYPES]),
    Signature::new("values", &[OBJECT_TYPES]),
    Signature::new_variadic("zip", &[ARRAY_TYPES]),
];

impl Signature {
    const fn new(name: &'static str, parameters: &'static [ParameterTypes]) -> Self {
        Self { name, parameters, is_variadic: false }
    }

    const fn new_variadic(name: &'static str, parameters: &'static [ParameterTypes]) -> Self {
        Self { name, parameters, is_variadic: true }
    }

    fn get_parameter(&self, index: usize) -> ParameterTypes {
        self.parameters[index.min(self.parameters.len() - 1)]
    }

    /// Validates the count of `arguments` and the positions of expression references.
    pub fn check_call(&self, arguments: &[Ast]) -> Result<(), String> {
        let (name, expected_count, actual_count) =
            (self.name, self.parameters.len(), arguments.len());
        if actual_count < expected_count || (actual_count > expected_count && !self.is_variadic) {
            let count_qualifier = if self.is_variadic { "at least " } else { "" };
            let plural_suffix = if expected_count == 1 { "" } else { "s" };
            return Err(format!(
                "`{name}` expects {count_qualifier}{expected_count} argument{plural_suffix}, found {actual_count}"
            ));
        }
        for (index, argument) in arguments.iter().enumerate() {
            let expects_expression = self.get_parameter(index) == EXPRESSION_PARAMETER;
            if expects_expression != matches!(argument, Ast::Expref { .. }) {
                let requirement = if expects_expression { "must" } else { "must not" };
                return Err(format!(
                    "argument {} of `{name}` {requirement} start with `&`",
                    index + 1
                ));
            }
        }
        Ok(())
    }
}

pub fn find_signature(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().find(|signature| signature.name == name)
}

pub fn call_function<'a>(
    evaluator: &'a Evaluator<'_>,
    name: &str,
    arguments: &[Ast],
    current_node: &CurrentNode<'a>,
) -> EvaluationResult<'a> {
    let signature = find_signature(name).ok_or_else(|| format!("unknown function `{name}`"))?;
    let mut call = FunctionCall { evaluator, key_expression: &Ast::Identity { offset: 0 } };
    let mut values = Vec::with_capacity(arguments.len());
    for (index, argument) in arguments.iter().enumerate() {
        if let Ast::Expref { ast, .. } = argument {
            call.key_expression = ast;
            continue;
        }
        let value = evaluator.evaluate_ast(argument, current_node)?;
        check_type(&value, signature.get_parameter(index), "a value")
            .map_err(|reason| format!("in argument {} of `{name}`, {reason}", index + 1))?;
        values.push(value);
    }
    call.apply_function(name, &values).map_err(|reason| format!("in `{name}`, {reason}"))
}

fn check_type<'a>(
    value: &'a str,
    expected: ParameterTypes,
    value_label: &str,
) -> Result<&'a str, String> {
    let actual_type = JsonType::from_json_text(value);
    if expected.contains(&actual_type) {
        return Ok(value);
    }
    let names: Vec<_> = expected.iter().map(|json_type| json_type.name()).collect();
    Err(format!(
        "expected {value_label} of type {}, found {}",
        names.join(" or "),
        actual_type.name()
    ))
}

struct FunctionCall<'a> {
    evaluator: &'a Evaluator<'a>,
    /// The `&expression` argument, or `@` if the function has none.
    key_expression: &'a Ast,
}

impl FunctionCall<'_> {
    /// Applies the function `name` to `values`, the arguments other than `key_expression`, which
    /// are already checked against the signature.
    fn apply_function(&self, name: &str, values: &[Cow<'_, str>]) -> EvaluationResult<'static> {
        let budget = &self.evaluator.budget;
        let (first_value, last_value) = (&*values[0], &*values[values.len() - 1]);
        let copy_value =
            |value: &str| budget.consume_bytes(value.len()).map(|()| value.to_owned().into());
        Ok(match (name, JsonType::from_json_text(first_value)) {
            ("abs", _) => copy_value(first_value.trim_start_matches('-'))?,
            ("avg", _) => sum_elements(first_value)?.to_mean().map_or(NULL, Cow::from),
            ("ceil", _) => round_to_integer(first_value, Ordering::Greater)?.into(),
            ("contains", JsonType::String) => encode_boolean(
                JsonType::from_json_text(last_value) == JsonType::String
                    && decode_string(first_value).contains(&*decode_string(last_value)),
            ),
            ("contains", _) => {
                let mut equality_results =
                    iter_elements(first_value).map(|element| are_equal(element, last_value));
                encode_boolean(
                    equality_results.find(|result| *result != Ok(false)).unwrap_or(Ok(false))?,
                )
            }
            ("ends_with", _) => {
                encode_boolean(decode_string(first_value).ends_with(&*decode_string(last_value)))
            }
            ("floor", _) => round_to_integer(first_value, Ordering::Less)?.into(),
            ("from_items", _) => self.build_object(iter_elements(first_value).map(split_pair))?,
            ("group_by", _) => self.group_elements(first_value)?,
            ("items", _) => build_array(
                budget,
                iter_members(&deduplicate_keys(first_value))
                    .map(|(key, value)| format!("[{key},{value}]")),
            )?,
            ("join", _) => self.join_strings(&decode_string(first_value), last_value)?,
            ("keys", _) => build_array(
                budget,
                iter_members(&deduplicate_keys(first_value)).map(|(key, _)| key),
            )?,
            ("length", JsonType::String) => {
                decode_string(first_value).chars().count().to_string().into()
            }
            ("length", JsonType::Array) => iter_elements(first_value).count().to_string().into(),
            ("length", _) => {
                iter_members(&deduplicate_keys(first_value)).count().to_string().into()
            }
            ("map", _) => {
                let mut array = ContainerBuilder::new_array(budget);
                for element in iter_elements(first_value) {
                    array.push_element(
                        &self.evaluator.evaluate_ast_on_json(self.key_expression, element)?,
                    )?;
                }
                array.finish()
            }
            ("max" | "max_by", _) => {
                copy_value(self.find_extremum(first_value, Ordering::Greater)?)?
            }
            ("merge", _) => {
                self.build_object(values.iter().flat_map(|value| iter_members(value)).map(Ok))?
            }
            ("min" | "min_by", _) => copy_value(self.find_extremum(first_value, Ordering::Less)?)?,
            ("not_null", _) => {
                copy_value(values.iter().find(|value| **value != NULL).unwrap_or(&NULL))?
            }
            ("reverse", JsonType::String) => copy_value(&encode_string(
                &decode_string(first_value).chars().rev().collect::<String>(),
            ))?,
            ("reverse", _) => self.evaluator.slice_array(first_value, None, None, -1)?,
            ("sort" | "sort_by", _) => self.sort_elements(first_value)?,
            ("starts_with", _) => {
                encode_boolean(decode_string(first_value).starts_with(&*decode_string(last_value)))
            }
            ("sum", _) => sum_elements(first_value)?.to_total().into(),
            ("to_array", JsonType::Array)
            | ("to_number", JsonType::Number)
            | ("to_string", JsonType::String) => copy_value(first_value)?,
            ("to_array", _) => build_array(budget, [first_value])?,
            ("to_number", JsonType::String) => decode_string(first_value)
                .parse::<Number>()
                .map_or(NULL, |number| number.to_string().into()),
            ("to_number", _) => NULL,
            ("to_string", _) => copy_value(&encode_string(first_value))?,
            ("type", json_type) => encode_string(json_type.name()).into(),
            ("values", _) => build_array(
                budget,
                iter_members(&deduplicate_keys(first_value)).map(|(_, value)| value),
            )?,
            ("zip", _) => {
                let mut iterators: Vec<_> =
                    values.iter().map(|array| iter_elements(array)).collect();
                let tuples = std::iter::from_fn(|| {
                    let tuple: Option<Vec<_>> = iterators.iter_mut().map(Iterator::next).collect();
                    Some(format!("[{}]", tuple?.join(",")))
                });
                build_array(budget, tuples)?
            }
            _ => unreachable!("`{name}` has a signature but no implementation"),
        })
    }

    fn build_object<'a>(
        &self,
        members: impl Iterator<Item = Result<(&'a str, &'a str), String>>,
    ) -> EvaluationResult<'static> {
        let mut object = ContainerBuilder::new_object(&self.evaluator.budget);
        for member in members {
            let (key, value) = member?;
            object.push_member(key, value)?;
        }
        Ok(deduplicate_keys(&object.finish()).into_owned().into())
    }

    fn join_strings(&self, separator: &str, array: &str) -> EvaluationResult<'static> {
        let mut joined_text = String::new();
        for (index, element) in iter_elements(array).enumerate() {
            let string = decode_string(check_type(element, STRING_TYPES, "an element")?);
            self.evaluator.budget.consume_bytes(separator.len() + string.len())?;
            joined_text.extend([if index == 0 { "" } else { separator }, &string]);
        }
        Ok(encode_string(&joined_text).into())
    }

    fn evaluate_sort_key<'a>(&'a self, element: &'a str) -> EvaluationResult<'a> {
        let key = self.evaluator.evaluate_ast_on_json(self.key_expression, element)?;
        check_type(&key, ORDERED_TYPES, "a sort key")?;
        Ok(key)
    }

    fn find_extremum<'a>(
        &'a self,
        array: &'a str,
        target_ordering: Ordering,
    ) -> Result<&'a str, String> {
        let mut extremum: Option<(Cow<'_, str>, &str)> = None;
        for element in iter_elements(array) {
            let key = self.evaluate_sort_key(element)?;
            match &extremum {
                Some((extremum_key, _))
                    if compare_values(&key, extremum_key)? != target_ordering => {}
                _ => extremum = Some((key, element)),
            }
        }
        Ok(extremum.map_or("null", |(_, element)| element))
    }

    fn sort_elements(&self, array: &str) -> EvaluationResult<'static> {
        // Each entry has the offsets of a key in `keys` and of its element in `array`.
        let (mut keys, mut entries) = (String::new(), Vec::new());
        for element in iter_elements(array) {
            let (key, key_offset) = (self.evaluate_sort_key(element)?, keys.len());
            self.evaluator.budget.consume_bytes(key.len())?;
            keys.extend([&key, ","]);
            if JsonType::from_json_text(&keys) != JsonType::from_json_text(&key) {
                compare_values(read_value(&keys), &key)?;
            }
            entries.push((
                convert_offset_to_u32(key_offset)?,
                convert_offset_to_u32(get_offset(array, element))?,
            ));
        }
        let read_key = |offset: u32| read_value(&keys[offset as usize..]);
        entries.sort_unstable_by(|left, right| {
            let ordering = compare_values(read_key(left.0), read_key(right.0));
            ordering
                .expect("the sort keys are all numbers or all strings")
                .then(left.1.cmp(&right.1))
        });
        drop(keys);
        let elements = entries.iter().map(|(_, offset)| read_value(&array[*offset as usize..]));
        build_array(&self.evaluator.budget, elements)
    }

    /// Groups the elements of `array` by key, in order of first occurrence. An element whose key is
    /// null is omitted.
    fn group_elements(&self, array: &str) -> EvaluationResult<'static> {
        let budget = &self.evaluator.budget;
        let (mut groups, mut group_indices) = (Vec::new(), HashMap::new());
        for element in iter_elements(array) {
            check_type(element, OBJECT_TYPES, "an element")?;
            let key = self.evaluator.evaluate_ast_on_json(self.key_expression, element)?;
            if key == NULL {
                continue;
            }
            check_type(&key, STRING_TYPES, "a group key")?;
            let index = *group_indices.entry(key.clone()).or_insert_with(|| {
                groups.push((key, ContainerBuilder::new_array(budget)));
                groups.len() - 1
            });
            groups[index].1.push_element(element)?;
        }
        let mut object = ContainerBuilder::new_object(budget);
        for (key, group) in groups {
            object.push_member(&key, &group.finish())?;
        }
        Ok(object.finish())
    }
}

fn sum_elements(array: &str) -> Result<DecimalSum, String> {
    let mut sum = DecimalSum::default();
    iter_elements(array)
        .try_for_each(|element| sum.add(check_type(element, NUMBER_TYPES, "an element")?))?;
    Ok(sum)
}

fn split_pair(pair: &str) -> Result<(&str, &str), String> {
    let mut elements = iter_elements(check_type(pair, ARRAY_TYPES, "an element")?);
    match (elements.next(), elements.next(), elements.next()) {
        (Some(key), Some(value), None) => Ok((check_type(key, STRING_TYPES, "a key")?, value)),
        _ => Err("expected each element to be a [key, value] pair".to_owned()),
    }
}
