//! Infers the type of a JMESPath expression.

use jmespath::Variable;
use jmespath::ast::Ast;

use super::{TypeChecker, TypedValue, build_array_type, build_object_type};
use crate::runtime::SelectExpression;
use crate::runtime::response_type::{ResponseType, merge_object_alternatives};

impl TypeChecker<'_> {
    pub(super) fn check_select(&mut self, expression: &str, input: ResponseType) -> ResponseType {
        let select_expression = SelectExpression::new(expression.to_owned());
        let Ok(ast) = select_expression.get_ast() else { return ResponseType::Unknown };
        expression.clone_into(&mut self.source);
        self.infer_select(ast, &TypedValue::new(input, "result")).value_type
    }

    fn infer_select(&mut self, ast: &Ast, current_value: &TypedValue) -> TypedValue {
        match ast {
            Ast::Identity { .. } => current_value.clone(),
            Ast::Literal { value, .. } => infer_literal(value).into(),
            Ast::Field { name, offset } => self.read_field(current_value, name, *offset),
            Ast::Index { offset, .. } => self.read_element(current_value, *offset),
            Ast::Slice { offset, .. } => self.read_element(current_value, *offset).into_array(),
            Ast::Subexpr { lhs, rhs, .. } => {
                let left_value = self.infer_select(lhs, current_value);
                self.infer_select(rhs, &left_value)
            }
            Ast::Projection { lhs, rhs, offset } => {
                let array = self.infer_select(lhs, current_value);
                let element = self.read_element(&array, *offset);
                self.infer_select(rhs, &element).into_array()
            }
            Ast::Flatten { node, offset } => {
                let array = self.infer_select(node, current_value);
                let element = self.read_element(&array, *offset);
                element.with_type(self.flatten_type(&element.value_type)).into_array()
            }
            Ast::ObjectValues { node, .. } => {
                let object = self.infer_select(node, current_value);
                self.get_member(&object).into_array()
            }
            Ast::Or { lhs, rhs, .. } => {
                self.infer_select(lhs, current_value).union(self.infer_select(rhs, current_value))
            }
            Ast::And { lhs, rhs, .. } | Ast::Condition { predicate: lhs, then: rhs, .. } => {
                self.infer_select(lhs, current_value);
                self.infer_select(rhs, current_value)
            }
            Ast::Comparison { lhs, rhs, .. } => {
                self.infer_select(lhs, current_value);
                self.infer_select(rhs, current_value);
                ResponseType::Boolean.into()
            }
            Ast::Not { node, .. } => {
                self.infer_select(node, current_value);
                ResponseType::Boolean.into()
            }
            Ast::MultiList { elements, .. } => {
                let types =
                    elements.iter().map(|node| self.infer_select(node, current_value).value_type);
                build_array_type(types.collect()).into()
            }
            Ast::MultiHash { elements, .. } => {
                let fields = elements.iter().map(|pair| {
                    (pair.key.clone(), self.infer_select(&pair.value, current_value).value_type)
                });
                ResponseType::object(fields).into()
            }
            Ast::Function { name, args, .. } => self.infer_function(name, args, current_value),
            Ast::Expref { .. } => TypedValue::default(),
        }
    }

    fn infer_function(
        &mut self,
        name: &str,
        arguments: &[Ast],
        current_value: &TypedValue,
    ) -> TypedValue {
        let (mut values, mut key_expression) = (Vec::new(), None);
        for argument in arguments {
            match argument {
                Ast::Expref { ast, .. } => key_expression = Some(ast),
                _ => values.push(self.infer_select(argument, current_value)),
            }
        }
        let first_argument = values.first().cloned().unwrap_or_default();
        let element = self.get_element(&first_argument);
        let key = key_expression.map(|ast| self.infer_select(ast, &element));
        match name {
            "map" => key.unwrap_or_default().into_array(),
            "reverse" | "sort" | "sort_by" => first_argument,
            "max" | "max_by" | "min" | "min_by" => element,
            "group_by" => ResponseType::map(first_argument.value_type).into(),
            "values" => self.get_member(&first_argument).into_array(),
            "to_array" => first_argument
                .with_type(ResponseType::array(self.flatten_type(&first_argument.value_type))),
            "not_null" => values.into_iter().reduce(TypedValue::union).unwrap_or_default(),
            "merge" => {
                let objects = values.iter().flat_map(|value| self.resolve_non_null(value));
                ResponseType::union(merge_object_alternatives(objects.collect())).into()
            }
            "to_string" => {
                self.record_forwarded_value(&first_argument);
                ResponseType::String.into()
            }
            "keys" => ResponseType::array(ResponseType::String).into(),
            "join" | "type" => ResponseType::String.into(),
            "contains" | "ends_with" | "starts_with" => ResponseType::Boolean.into(),
            "ceil" | "floor" | "length" => ResponseType::Integer.into(),
            "abs" | "avg" | "sum" | "to_number" => ResponseType::Number.into(),
            _ => TypedValue::default(),
        }
    }

    /// Replaces each array among the alternatives of `value` with its element type.
    pub(super) fn flatten_type(&self, value: &ResponseType) -> ResponseType {
        let members =
            self.resolver.resolve_alternatives(value).into_iter().map(|member| match member {
                ResponseType::Array(element) => ResponseType::clone(&element),
                other_type => other_type,
            });
        ResponseType::Union(members.collect())
    }
}

fn infer_literal(literal: &Variable) -> ResponseType {
    match literal {
        Variable::Null => ResponseType::Null,
        Variable::Bool(_) => ResponseType::Boolean,
        Variable::Number(number) if number.is_i64() => ResponseType::Integer,
        Variable::Number(_) => ResponseType::Number,
        Variable::String(_) => ResponseType::String,
        Variable::Array(elements) => {
            build_array_type(elements.iter().map(|element| infer_literal(element)).collect())
        }
        Variable::Object(members) => build_object_type(
            members.iter().map(|(key, value)| (key.clone(), infer_literal(value))).collect(),
        ),
        Variable::Expref(_) => ResponseType::Unknown,
    }
}
