//! Evaluates a JMESPath syntax tree on JSON text, copying only what it selects.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use jmespath::ast::{Ast, Comparator};

use super::super::json::text::{
    JsonType, deduplicate_keys, find_member, get_offset, is_literal_of, iter_elements,
    iter_members, read_value,
};
use super::builder::{ByteBudget, ContainerBuilder, build_array};
use super::compare::{are_equal, compare_values, is_truthy};
use super::{EvaluationResult, functions};

pub const NULL: Cow<'static, str> = Cow::Borrowed("null");
/// The range of object sizes, in bytes, that are indexed. A smaller object is faster to rescan, and
/// a larger object's index uses too much memory.
const INDEXED_OBJECT_LENGTHS: Range<usize> = 64..1 << 20;
const TYPICAL_MEMBER_COUNT: usize = 16;

/// The value of `@`. Its members are indexed once for all the fields that are read from it.
pub struct CurrentNode<'a> {
    text: &'a str,
    members: OnceCell<Vec<(&'a str, &'a str)>>,
}

impl<'a> CurrentNode<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, members: OnceCell::new() }
    }

    /// Returns the last member called `name`.
    fn find_member(&self, name: &str) -> Option<&'a str> {
        if JsonType::from_json_text(self.text) != JsonType::Object {
            return None;
        }
        if !INDEXED_OBJECT_LENGTHS.contains(&self.text.len()) {
            return find_member(self.text, name);
        }
        let members = self.members.get_or_init(|| {
            let mut members = Vec::with_capacity(TYPICAL_MEMBER_COUNT);
            members.extend(iter_members(self.text));
            members
        });
        members.iter().rfind(|(key, _)| is_literal_of(key, name)).map(|(_, value)| *value)
    }
}

pub struct Evaluator<'e> {
    literals: &'e BTreeMap<usize, String>,
    pub budget: ByteBudget,
}

impl<'e> Evaluator<'e> {
    pub fn new(literals: &'e BTreeMap<usize, String>, input_length: usize) -> Self {
        Self { literals, budget: ByteBudget::new(input_length) }
    }

    pub fn evaluate_ast_on_json<'a>(&'a self, ast: &Ast, text: &'a str) -> EvaluationResult<'a> {
        self.evaluate_ast(ast, &CurrentNode::new(text))
    }

    pub fn evaluate_ast<'a>(
        &'a self,
        ast: &Ast,
        current_node: &CurrentNode<'a>,
    ) -> EvaluationResult<'a> {
        let current_type = JsonType::from_json_text(current_node.text);
        match ast {
            Ast::Identity { .. } => Ok(current_node.text.into()),
            Ast::Literal { offset, .. } => Ok(self.literals[offset].as_str().into()),
            Ast::Field { name, .. } => Ok(current_node.find_member(name).map_or(NULL, Cow::from)),
            Ast::Subexpr { lhs, rhs, .. } => match self.evaluate_ast(lhs, current_node)? {
                Cow::Borrowed(left) => self.evaluate_ast_on_json(rhs, left),
                Cow::Owned(left) => Ok(self.evaluate_ast_on_json(rhs, &left)?.into_owned().into()),
            },
            Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => {
                let left = self.evaluate_ast(lhs, current_node)?;
                let is_short_circuit = is_truthy(&left) == matches!(ast, Ast::Or { .. });
                if is_short_circuit { Ok(left) } else { self.evaluate_ast(rhs, current_node) }
            }
            Ast::Not { node, .. } => {
                Ok(encode_boolean(!is_truthy(&self.evaluate_ast(node, current_node)?)))
            }
            Ast::Condition { predicate, then, .. } => {
                let is_match = is_truthy(&self.evaluate_ast(predicate, current_node)?);
                if is_match { self.evaluate_ast(then, current_node) } else { Ok(NULL) }
            }
            Ast::Comparison { comparator, lhs, rhs, .. } => apply_comparator(
                comparator,
                &self.evaluate_ast(lhs, current_node)?,
                &self.evaluate_ast(rhs, current_node)?,
            ),
            Ast::Projection { .. }
            | Ast::Flatten { .. }
            | Ast::ObjectValues { .. }
            | Ast::MultiList { .. }
            | Ast::MultiHash { .. } => {
                let mut output = ContainerBuilder::new(&self.budget);
                self.write_value(ast, current_node, &mut output)?;
                Ok(output.into_value())
            }
            Ast::Index { .. } | Ast::Slice { .. } if current_type != JsonType::Array => Ok(NULL),
            Ast::Index { idx, .. } => {
                Ok(find_element(current_node.text, *idx).map_or(NULL, Cow::from))
            }
            Ast::Slice { start, stop, step, .. } => {
                self.slice_array(current_node.text, *start, *stop, *step)
            }
            Ast::Function { name, args, .. } => {
                functions::call_function(self, name, args, current_node)
            }
            Ast::Expref { .. } => Err("`&` is valid only in an argument of a function".to_owned()),
        }
    }

    /// Pushes the value of `ast` to `output`. A container that `ast` builds is not copied.
    fn write_value<'a>(
        &'a self,
        ast: &Ast,
        current_node: &CurrentNode<'a>,
        output: &mut ContainerBuilder<'_>,
    ) -> Result<(), String> {
        match ast {
            Ast::Field { name, .. } => {
                output.push_element(current_node.find_member(name).unwrap_or(&NULL))
            }
            Ast::Subexpr { lhs, rhs, .. } if matches!(**lhs, Ast::Identity { .. }) => {
                self.write_value(rhs, current_node, output)
            }
            Ast::Subexpr { lhs, rhs, .. } => self.write_value(
                rhs,
                &CurrentNode::new(&self.evaluate_ast(lhs, current_node)?),
                output,
            ),
            Ast::Condition { predicate, then, .. } => {
                match is_truthy(&self.evaluate_ast(predicate, current_node)?) {
                    true => self.write_value(then, current_node, output),
                    false => output.push_element(&NULL),
                }
            }
            Ast::Projection { lhs, rhs, .. } => {
                self.write_projection(lhs, rhs, current_node, output)
            }
            Ast::Flatten { offset, .. } | Ast::ObjectValues { offset, .. } => {
                self.write_projection(ast, &Ast::Identity { offset: *offset }, current_node, output)
            }
            Ast::MultiList { .. } | Ast::MultiHash { .. } if current_node.text == NULL => {
                output.push_element(&NULL)
            }
            Ast::MultiList { elements, .. } => output.push_container(["[", "]"], |output| {
                elements
                    .iter()
                    .try_for_each(|element| self.write_value(element, current_node, output))
            }),
            Ast::MultiHash { elements, .. } => output.push_container(["{", "}"], |output| {
                elements.iter().try_for_each(|pair| {
                    output.push_key(&pair.key)?;
                    self.write_value(&pair.value, current_node, output)
                })
            }),
            _ => output.push_element(&self.evaluate_ast(ast, current_node)?),
        }
    }

    /// Evaluates `rhs` on each element of `lhs`. The operand of `[]` or `*` is not copied first.
    fn write_projection<'a>(
        &'a self,
        lhs: &Ast,
        rhs: &Ast,
        current_node: &CurrentNode<'a>,
        output: &mut ContainerBuilder<'_>,
    ) -> Result<(), String> {
        let (operand, expected_type) = match lhs {
            Ast::ObjectValues { node, .. } => (&**node, JsonType::Object),
            Ast::Flatten { node, .. } => (&**node, JsonType::Array),
            _ => (lhs, JsonType::Array),
        };
        let container = self.evaluate_ast(operand, current_node)?;
        if JsonType::from_json_text(&container) != expected_type {
            return output.push_element(&NULL);
        }
        output.push_container(["[", "]"], |output| {
            let mut project_element = |element: &str| {
                output.push_non_null_element(|output| {
                    self.write_value(rhs, &CurrentNode::new(element), output)
                })
            };
            match lhs {
                Ast::ObjectValues { .. } => iter_members(&deduplicate_keys(&container))
                    .try_for_each(|(_, value)| project_element(value)),
                _ => iter_elements(&container).try_for_each(|element| {
                    if matches!(lhs, Ast::Flatten { .. })
                        && JsonType::from_json_text(element) == JsonType::Array
                    {
                        iter_elements(element).try_for_each(&mut project_element)
                    } else {
                        project_element(element)
                    }
                }),
            }
        })
    }

    pub fn slice_array(
        &self,
        array: &str,
        start: Option<i32>,
        stop: Option<i32>,
        step: i32,
    ) -> EvaluationResult<'static> {
        // Counting scans the array, so it is done only for a negative bound.
        let resolve_bound = |bound: i32, index_offset: i64| {
            let base_index = if bound < 0 { iter_elements(array).count() as i64 } else { 0 };
            (base_index + i64::from(bound) + index_offset).max(0) as usize
        };
        let (lower_bound, upper_bound, index_offset) =
            if step > 0 { (start, stop, 0) } else { (stop, start, 1) };
        let elements = iter_elements(array)
            .take(upper_bound.map_or(usize::MAX, |bound| resolve_bound(bound, index_offset)))
            .skip(lower_bound.map_or(0, |bound| resolve_bound(bound, index_offset)));
        let stride = step.unsigned_abs() as usize;
        if step > 0 {
            return build_array(&self.budget, elements.step_by(stride));
        }
        let offsets = elements.map(|element| convert_offset_to_u32(get_offset(array, element)));
        let reversed_offsets =
            offsets.collect::<Result<Vec<_>, _>>()?.into_iter().rev().step_by(stride);
        build_array(
            &self.budget,
            reversed_offsets.map(|offset| read_value(&array[offset as usize..])),
        )
    }
}

/// Converts `offset` to 32 bits, so that an index of small elements is not much larger than the
/// elements.
pub fn convert_offset_to_u32(offset: usize) -> Result<u32, String> {
    u32::try_from(offset).map_err(|_| "an array exceeds the limit of 4 GB".to_owned())
}

pub fn encode_boolean(boolean: bool) -> Cow<'static, str> {
    if boolean { "true" } else { "false" }.into()
}

fn find_element(array: &str, index: i32) -> Option<&str> {
    let absolute_index = index.unsigned_abs() as usize;
    let index = if index < 0 {
        iter_elements(array).count().checked_sub(absolute_index)?
    } else {
        absolute_index
    };
    iter_elements(array).nth(index)
}

fn apply_comparator(comparator: &Comparator, left: &str, right: &str) -> EvaluationResult<'static> {
    Ok(encode_boolean(match comparator {
        Comparator::Equal => are_equal(left, right)?,
        Comparator::NotEqual => !are_equal(left, right)?,
        _ if left == "null" || right == "null" => return Ok(NULL),
        Comparator::LessThan => compare_values(left, right)?.is_lt(),
        Comparator::LessThanEqual => compare_values(left, right)?.is_le(),
        Comparator::GreaterThan => compare_values(left, right)?.is_gt(),
        Comparator::GreaterThanEqual => compare_values(left, right)?.is_ge(),
    }))
}
