//! Infers the types of a template's expressions, through its loops, assignments and filters.

use std::collections::HashMap;

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Filter, Macro, Stmt, UnaryOpKind};
use minijinja::value::ValueKind;

use super::{TypeChecker, TypedValue, build_array_type, build_object_type};
use crate::runtime::response_type::ResponseType;
use crate::runtime::template::get_environment;
use crate::runtime::{Json, Template};

/// The variables whose types are known. Any other variable is `Unknown`.
pub type Variables = HashMap<String, TypedValue>;

impl TypeChecker<'_> {
    /// Checks a template that is rendered to text.
    pub(super) fn check_template(&mut self, source: &str, variables: &Variables) {
        if let Some(template) = self.parse_template(source) {
            self.check_statement(&template, &mut variables.clone());
        }
    }

    /// Returns the value of `source` if it is a single expression, and otherwise a string.
    pub(super) fn evaluate_template(&mut self, source: &str, variables: &Variables) -> TypedValue {
        if Template::new(source.to_owned()).as_single_expression().is_some() {
            if let Some(Stmt::Template(template)) = self.parse_template(source)
                && let Some(Stmt::EmitExpr(emit_statement)) = template.children.first()
            {
                return self.infer_expression(&emit_statement.expr, variables);
            }
            return TypedValue::default();
        }
        self.check_template(source, variables);
        ResponseType::String.into()
    }

    /// Evaluates JSON whose strings are templates.
    pub(super) fn evaluate_json(&mut self, json: &Json, variables: &Variables) -> TypedValue {
        let mut infer_type = |json| self.evaluate_json(json, variables).value_type;
        TypedValue::from(match json {
            Json::Null => ResponseType::Null,
            Json::Bool(_) => ResponseType::Boolean,
            Json::Number(number) if number.is_i64() => ResponseType::Integer,
            Json::Number(_) => ResponseType::Number,
            Json::Array(elements) => build_array_type(elements.iter().map(infer_type).collect()),
            Json::Object(members) => build_object_type(
                members.iter().map(|(key, value)| (key.clone(), infer_type(value))).collect(),
            ),
            Json::String(source) => return self.evaluate_template(source, variables),
        })
    }

    fn parse_template<'s>(&mut self, source: &'s str) -> Option<Stmt<'s>> {
        source.clone_into(&mut self.source);
        minijinja::machinery::parse(source, "template", get_environment().syntax().clone()).ok()
    }

    fn check_block(&mut self, statements: &[Stmt<'_>], variables: &mut Variables) {
        statements.iter().for_each(|statement| self.check_statement(statement, variables));
    }

    fn check_statement(&mut self, statement: &Stmt<'_>, variables: &mut Variables) {
        match statement {
            Stmt::Template(template) => self.check_block(&template.children, variables),
            Stmt::EmitExpr(emit_statement) => {
                let value = self.infer_expression(&emit_statement.expr, variables);
                self.record_forwarded_value(&value);
            }
            Stmt::ForLoop(for_loop) => {
                let sequence = self.infer_expression(&for_loop.iter, variables);
                // In a recursive loop, `loop(children)` may bind the target to values of other
                // types.
                let element = if for_loop.recursive {
                    TypedValue::default()
                } else {
                    self.get_element(&sequence)
                };
                let mut loop_variables = variables.clone();
                self.bind_target(&for_loop.target, element, &mut loop_variables);
                self.infer_expressions(&for_loop.filter_expr, &loop_variables);
                self.check_block(&for_loop.body, &mut loop_variables);
                self.check_branches(&for_loop.else_body, &[], variables);
            }
            Stmt::IfCond(condition) => {
                self.infer_expression(&condition.expr, variables);
                self.check_branches(&condition.true_body, &condition.false_body, variables);
            }
            Stmt::WithBlock(block) => {
                let mut block_variables = variables.clone();
                for (target, expression) in &block.assignments {
                    let value = self.infer_expression(expression, &block_variables);
                    self.bind_target(target, value, &mut block_variables);
                }
                self.check_block(&block.body, &mut block_variables);
            }
            Stmt::Set(set_statement) => {
                let value = self.infer_expression(&set_statement.expr, variables);
                self.bind_target(&set_statement.target, value, variables);
            }
            Stmt::SetBlock(block) => {
                self.check_block(&block.body, variables);
                self.bind_target(&block.target, TypedValue::default(), variables);
            }
            Stmt::AutoEscape(block) => self.check_block(&block.body, variables),
            Stmt::FilterBlock(block) => self.check_block(&block.body, variables),
            Stmt::Macro(definition) => self.check_macro(definition, variables),
            Stmt::CallBlock(block) => {
                self.infer_expressions(
                    block.call.args.iter().map(get_argument_expression),
                    variables,
                );
                self.check_macro(&block.macro_decl, variables);
            }
            Stmt::Do(block) => {
                self.infer_expressions(
                    block.call.args.iter().map(get_argument_expression),
                    variables,
                );
            }
            _ => {}
        }
    }

    /// Checks both branches, and assigns each variable the union of its types in `first_branch` and
    /// `second_branch`.
    fn check_branches(
        &mut self,
        first_branch: &[Stmt<'_>],
        second_branch: &[Stmt<'_>],
        variables: &mut Variables,
    ) {
        let mut first_variables = variables.clone();
        self.check_block(first_branch, &mut first_variables);
        self.check_block(second_branch, variables);
        for (name, value) in first_variables {
            let merged_type = match variables.remove(&name) {
                Some(other_value) if other_value != value => value.union(other_value),
                _ => value,
            };
            variables.insert(name, merged_type);
        }
    }

    fn check_macro(&mut self, definition: &Macro<'_>, variables: &Variables) {
        let mut macro_variables = variables.clone();
        for parameter in &definition.args {
            self.bind_target(parameter, TypedValue::default(), &mut macro_variables);
        }
        self.check_block(&definition.body, &mut macro_variables);
    }

    fn bind_target(&mut self, target: &Expr<'_>, value: TypedValue, variables: &mut Variables) {
        let targets = match target {
            Expr::Var(variable) => {
                let path = if value.path.is_empty() { variable.id } else { &value.path };
                variables.insert(variable.id.to_owned(), TypedValue::new(value.value_type, path));
                return;
            }
            Expr::List(list_literal) => &list_literal.items,
            Expr::Tuple(tuple) => &tuple.items,
            _ => return,
        };
        for (index, target) in targets.iter().enumerate() {
            self.bind_target(target, self.get_tuple_element(&value, index), variables);
        }
    }

    /// Returns the element at `index` of a tuple. The pairs of `items` and `groupby` are modeled as
    /// objects whose field names are indexes.
    fn get_tuple_element(&self, value: &TypedValue, index: usize) -> TypedValue {
        if let [ResponseType::Object(object)] = &self.resolve_non_null(value)[..]
            && let Some(field) = object.find_field(&index.to_string())
        {
            return value.with_type(field.value.clone());
        }
        self.get_element(value)
    }

    fn infer_expressions<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr<'e>>,
        variables: &Variables,
    ) -> Vec<ResponseType> {
        let infer_type = |expression| self.infer_expression(expression, variables).value_type;
        expressions.into_iter().map(infer_type).collect()
    }

    fn infer_expression(&mut self, expression: &Expr<'_>, variables: &Variables) -> TypedValue {
        match expression {
            Expr::Var(variable) => variables.get(variable.id).cloned().unwrap_or_default(),
            Expr::Const(constant) => TypedValue::from(match constant.value.kind() {
                ValueKind::None => ResponseType::Null,
                ValueKind::Bool => ResponseType::Boolean,
                ValueKind::Number if constant.value.is_integer() => ResponseType::Integer,
                ValueKind::Number => ResponseType::Number,
                ValueKind::String => ResponseType::String,
                _ => ResponseType::Unknown,
            }),
            Expr::GetAttr(access_expression) => {
                let operand = self.infer_expression(&access_expression.expr, variables);
                let offset = (access_expression.span().end_offset as usize)
                    .saturating_sub(access_expression.name.len());
                self.read_field(&operand, access_expression.name, offset)
            }
            Expr::GetItem(access_expression) => {
                let operand = self.infer_expression(&access_expression.expr, variables);
                self.infer_subscript(&operand, &access_expression.subscript_expr, variables)
            }
            Expr::Slice(slice) => {
                let bounds = [&slice.start, &slice.stop, &slice.step].into_iter().flatten();
                self.infer_expressions(bounds, variables);
                self.infer_expression(&slice.expr, variables)
            }
            Expr::UnaryOp(operation) => {
                let operand = self.infer_expression(&operation.expr, variables);
                let is_negation = matches!(operation.op, UnaryOpKind::Not);
                if is_negation { ResponseType::Boolean.into() } else { operand }
            }
            Expr::BinOp(operation) => {
                let left_operand = self.infer_expression(&operation.left, variables);
                let right_operand = self.infer_expression(&operation.right, variables);
                match operation.op {
                    BinOpKind::ScOr | BinOpKind::Add => left_operand.union(right_operand),
                    BinOpKind::ScAnd => right_operand,
                    BinOpKind::Concat => ResponseType::String.into(),
                    BinOpKind::Eq | BinOpKind::Ne | BinOpKind::In => ResponseType::Boolean.into(),
                    BinOpKind::Lt | BinOpKind::Lte => ResponseType::Boolean.into(),
                    BinOpKind::Gt | BinOpKind::Gte => ResponseType::Boolean.into(),
                    _ => TypedValue::default(),
                }
            }
            Expr::Compare(comparison) => {
                let operands = comparison.ops.iter().map(|operation| &operation.expr);
                self.infer_expressions(operands.chain([&comparison.expr]), variables);
                ResponseType::Boolean.into()
            }
            Expr::Test(test) => {
                let arguments = test.args.iter().map(get_argument_expression);
                self.infer_expressions(arguments.chain([&test.expr]), variables);
                ResponseType::Boolean.into()
            }
            Expr::IfExpr(conditional_expression) => {
                self.infer_expression(&conditional_expression.test_expr, variables);
                let value = self.infer_expression(&conditional_expression.true_expr, variables);
                match &conditional_expression.false_expr {
                    Some(false_expression) => {
                        value.union(self.infer_expression(false_expression, variables))
                    }
                    None => value,
                }
            }
            Expr::Filter(filter) => self.infer_filter(filter, variables),
            Expr::Call(call) => {
                // The name of a method is not a field.
                let callee =
                    if let Expr::GetAttr(method) = &call.expr { &method.expr } else { &call.expr };
                let arguments = call.args.iter().map(get_argument_expression);
                self.infer_expressions(arguments.chain([callee]), variables);
                TypedValue::default()
            }
            Expr::List(list) => {
                build_array_type(self.infer_expressions(&list.items, variables)).into()
            }
            Expr::Tuple(tuple) => {
                build_array_type(self.infer_expressions(&tuple.items, variables)).into()
            }
            Expr::Map(map_literal) => {
                self.infer_expressions(&map_literal.keys, variables);
                let values = self.infer_expressions(&map_literal.values, variables);
                let names =
                    map_literal.keys.iter().map(|key| Some(get_string_constant(key)?.0.to_owned()));
                let fields: Option<Vec<_>> =
                    names.zip(values).map(|(name, value)| Some((name?, value))).collect();
                fields.map(build_object_type).unwrap_or_default().into()
            }
        }
    }

    fn infer_subscript(
        &mut self,
        operand: &TypedValue,
        subscript: &Expr<'_>,
        variables: &Variables,
    ) -> TypedValue {
        if let Some((name, offset)) = get_string_constant(subscript) {
            return self.read_field(operand, name, offset);
        }
        if let Some(index) = subscript.as_const().and_then(|constant| constant.as_usize()) {
            return self.get_tuple_element(operand, index);
        }
        self.infer_expression(subscript, variables);
        let alternatives = self.resolve_non_null(operand);
        let is_array =
            alternatives.iter().all(|alternative| matches!(alternative, ResponseType::Array(_)));
        if is_array { self.get_element(operand) } else { self.get_member(operand) }
    }

    fn infer_filter(&mut self, filter: &Filter<'_>, variables: &Variables) -> TypedValue {
        let operand = filter.expr.as_ref().map(|operand| self.infer_expression(operand, variables));
        let operand = operand.unwrap_or_default();
        let arguments =
            self.infer_expressions(filter.args.iter().map(get_argument_expression), variables);
        let element = self.get_element(&operand);
        let attribute = find_attribute_argument(filter).and_then(get_string_constant);
        if filter.name == "attr" {
            let field = attribute.map(|(name, offset)| self.read_field(&operand, name, offset));
            return field.unwrap_or_default();
        }
        let key = attribute.map(|(paths, offset)| self.read_attributes(&element, paths, offset));
        match filter.name {
            "default" | "d" => {
                operand.union(arguments.into_iter().next().unwrap_or(ResponseType::String).into())
            }
            "reverse" | "safe" => operand,
            "list" | "sort" | "unique" | "select" | "reject" | "selectattr" | "rejectattr" => {
                element.into_array()
            }
            "first" | "last" | "min" | "max" => element,
            "map" if arguments.len() == 1 => key.unwrap_or_default().into_array(),
            "batch" | "slice" => {
                operand.with_type(ResponseType::array(ResponseType::array(element.value_type)))
            }
            "items" | "dictsort" => {
                let member = self.get_member(&operand);
                let pair = [("0", ResponseType::String), ("1", member.value_type.clone())];
                member.with_type(build_tuple_type(pair)).into_array()
            }
            "groupby" => {
                let (key, group) =
                    (key.unwrap_or_default(), ResponseType::array(element.value_type));
                operand.with_type(ResponseType::array(build_tuple_type([
                    ("0", key.value_type.clone()),
                    ("1", group.clone()),
                    ("grouper", key.value_type),
                    ("list", group),
                ])))
            }
            "tojson" | "string" | "pprint" | "urlencode" | "join" => {
                self.record_forwarded_value(&operand);
                ResponseType::String.into()
            }
            "length" | "count" | "int" => ResponseType::Integer.into(),
            "abs" | "float" | "round" | "sum" => ResponseType::Number.into(),
            "capitalize" | "lower" | "replace" | "title" | "trim" | "upper" => {
                ResponseType::String.into()
            }
            _ => TypedValue::default(),
        }
    }

    /// Reads each of the comma-separated `paths`, such as `owner.name`, and returns the last value.
    fn read_attributes(
        &mut self,
        element: &TypedValue,
        paths: &str,
        mut offset: usize,
    ) -> TypedValue {
        let mut value = TypedValue::default();
        for path in paths.split(',') {
            value = element.clone();
            for segment in path.split('.') {
                value = match segment.trim().parse() {
                    Ok(index) => self.get_tuple_element(&value, index),
                    Err(_) => self.read_field(&value, segment.trim(), offset),
                };
                offset += segment.len() + 1;
            }
        }
        value
    }
}

fn build_tuple_type<const N: usize>(fields: [(&str, ResponseType); N]) -> ResponseType {
    ResponseType::object(fields.map(|(name, value)| (name.to_owned(), value)))
}

/// Returns the argument that names a field of the operand or of its elements.
fn find_attribute_argument<'f, 's>(filter: &'f Filter<'s>) -> Option<&'f Expr<'s>> {
    let is_positional = matches!(filter.name, "attr" | "groupby" | "selectattr" | "rejectattr");
    filter.args.iter().enumerate().find_map(|(index, argument)| match argument {
        CallArg::Pos(expression) if is_positional && index == 0 => Some(expression),
        CallArg::Kwarg("attribute", expression) => Some(expression),
        _ => None,
    })
}

fn get_argument_expression<'a, 's>(argument: &'a CallArg<'s>) -> &'a Expr<'s> {
    let (CallArg::Pos(expression)
    | CallArg::Kwarg(_, expression)
    | CallArg::PosSplat(expression)
    | CallArg::KwargSplat(expression)) = argument;
    expression
}

/// Returns a string literal's value, and its offset after the opening quote.
fn get_string_constant<'e>(expression: &'e Expr<'_>) -> Option<(&'e str, usize)> {
    let Expr::Const(constant) = expression else { return None };
    Some((constant.value.as_str()?, constant.span().start_offset as usize + 1))
}
