//! The `sql` action.

use std::collections::HashSet;

use super::SOURCE_KEY;
use crate::runtime::manifest::{Action, Sql, SqlStatement};
use crate::runtime::sql::mysql::find_side_effect;
use crate::runtime::sql::query::{Dialect, Statement, tokenize_sql};
use crate::runtime::{CowStr, Template};
use crate::spec::sources::postgres::reject_free_form_statement;
use crate::spec::{Key, Node, ParseContext, SourceKind, TemplateScope, ValueType};

pub const KEY: Key = Key::new(
    "sql",
    ValueType::Named("sql", || ValueType::Union(&[ValueType::Object(&[KEYS]), ValueType::String])),
    "One SQL statement on a `sqlite`, `postgres` or `mysql` source. The result is the list of rows.",
);

pub const SOURCE_KINDS: &[SourceKind] =
    &[SourceKind::Sqlite, SourceKind::Postgres, SourceKind::Mysql];

const KEYS: &[Key] = &[
    Key::new(
        "statement",
        ValueType::String,
        "The SQL statement. Each `:name` parameter is bound to the input of that name.",
    ),
    Key::new(
        "statement_from",
        ValueType::String,
        "The name of the input that contains the statement.",
    ),
    SOURCE_KEY,
    Key::new(
        "params",
        ValueType::Union(&[ValueType::Map(&ValueType::Any), ValueType::String]),
        "Values for parameters that are not inputs, such as `{ id: \"{{ item.id }}\" }`.",
    ),
    Key::new("write", ValueType::Boolean, "If `true`, the statement may modify the database."),
];

pub fn read_sql(context: &mut ParseContext, node: &Node, scope: TemplateScope) -> Option<Action> {
    let source = context.resolve_source(KEY.name, node, SOURCE_KINDS);
    match source.as_ref().map(|name| context.source_kinds[name]) {
        Some(SourceKind::Sqlite) => {
            read_sql_for_dialect(context, Dialect::Sqlite, node, source, scope)
        }
        Some(SourceKind::Postgres) => {
            read_sql_for_dialect(context, Dialect::Postgres, node, source, scope)
        }
        Some(SourceKind::Mysql) => {
            read_sql_for_dialect(context, Dialect::Mysql, node, source, scope)
        }
        // `resolve_source` reported the error. The statement cannot be parsed without a dialect.
        None
        | Some(
            SourceKind::Http
            | SourceKind::OpenApi
            | SourceKind::GraphQl
            | SourceKind::Directory
            | SourceKind::Mcp,
        ) => {
            context.read_json_template_at(node, "params", scope);
            context.mark_all_inputs_used();
            None
        }
    }
}

fn read_sql_for_dialect(
    context: &mut ParseContext,
    dialect: Dialect,
    node: &Node,
    source: Option<String>,
    scope: TemplateScope,
) -> Option<Action> {
    let params = context.read_json_template_at(node, "params", scope);
    let statement_node = if node.is_map() {
        context.get_exactly_one_entry(node, &["statement", "statement_from"])
    } else {
        Some(("statement", node))
    };
    let Some((key, statement_node, text)) =
        statement_node.and_then(|(key, entry)| Some((key, entry, entry.as_str()?)))
    else {
        context.mark_all_inputs_used();
        return None;
    };
    let (statement, optional_parameters) = if key == "statement" {
        (
            SqlStatement::Fixed(text.to_owned().into()),
            check_statement(context, dialect, node, statement_node),
        )
    } else {
        check_input(context, text, statement_node);
        if let Some(source) = &source {
            reject_free_form_statement(context, source, statement_node);
        }
        (SqlStatement::FromInput(text.to_owned().into()), Vec::new())
    };
    let mut sql =
        Sql::with_statement(source?.into(), statement).write(node.get_bool("write") == Some(true));
    (sql.params, sql.optional) = (params, optional_parameters);
    sql.float_parameters = find_number_parameters(context, dialect, node, &sql.statement);
    Some(sql.into())
}

/// Returns the parameters that are bound to a `number` input, by name or through `params`.
fn find_number_parameters(
    context: &ParseContext,
    dialect: Dialect,
    action: &Node,
    statement: &SqlStatement,
) -> Vec<CowStr> {
    let names: indexmap::IndexSet<String> = match statement {
        SqlStatement::Fixed(text) => Statement::parse(text, dialect)
            .map(|statement| statement.parameters.into_iter().map(|entry| entry.name).collect())
            .unwrap_or_default(),
        SqlStatement::FromInput(_) => context.inputs.keys().cloned().collect(),
    };
    let is_number = |name: &String| {
        let param = action.get("params").and_then(|params| params.get(name));
        let template =
            param.map(|param| Template::new(param.as_str().unwrap_or_default().to_owned()));
        let input = template.as_ref().map_or(Some(name.as_str()), |template| {
            template.as_single_expression()?.trim().strip_prefix("input.")
        });
        input.and_then(|input| context.inputs.get(input)).is_some_and(|input| {
            let schemas = input.schema["anyOf"].as_array().into_iter().flatten();
            schemas.chain([&input.schema]).any(|schema| schema["type"] == "number")
        })
    };
    names.into_iter().filter(is_number).map(CowStr::from).collect()
}

fn check_input(context: &mut ParseContext, name: &str, node: &Node) {
    if name.contains("{{") {
        let hint = "write only the input name, as in `statement_from: query`";
        context.report_error(
            &node.span,
            "`statement_from` must be an input name, not a template",
            hint,
        );
    } else if let Some(input) = context.mark_input_used(name, &node.span)
        && (input.schema["type"] != "string" || input.is_optional)
    {
        let hint = format!("declare the input as `{name}: {{ type: string }}`");
        context.report_error(
            &node.span,
            format!("the input `{name}` must be a required string"),
            hint,
        );
    }
    // The caller's statement may bind any other input.
    context.mark_all_inputs_used();
}

/// Checks the statement, and returns the names of its optional parameters.
fn check_statement(
    context: &mut ParseContext,
    dialect: Dialect,
    action: &Node,
    node: &Node,
) -> Vec<CowStr> {
    let text = node.as_str().unwrap_or_default();
    let parse_result = match find_template_tag(context, dialect, text) {
        Some(tag) => Err((
            context.locate_substring(node, tag),
            "a SQL statement is not a template, because interpolation would allow SQL injection"
                .to_owned(),
            "write `:name` for the input `name`, with no quotes; set other values in `params`",
        )),
        None => Statement::parse(text, dialect).map_err(|reason| {
            let hint = "write one statement, with `:name` for each value; use `steps` for multiple statements";
            (node.span.clone(), format!("the SQL statement {reason}"), hint)
        }),
    };
    let statement = match parse_result {
        Ok(statement) => statement,
        Err((span, message, hint)) => {
            context.mark_all_inputs_used();
            context.report_error(&span, message, hint);
            return Vec::new();
        }
    };
    if !statement.is_query() && action.get_bool("write") != Some(true) {
        let keywords = ["SELECT", "WITH", "VALUES", "EXPLAIN"];
        let hint = "set `write: true` if the statement modifies the database";
        let hint = context.suggest_name(&statement.keyword, keywords, hint);
        let message = format!("`{}` does not start a read-only query", statement.keyword);
        context.report_error(&node.span, message, hint);
    } else if dialect == Dialect::Mysql
        && action.get_bool("write") != Some(true)
        && let Some(reason) = find_side_effect(&statement)
    {
        let message = format!("the SQL statement is not read-only: {reason}");
        context.report_error(&node.span, message, "remove the side effect, or set `write: true`");
    }
    let params = action.get("params");
    for (name, value) in action.get_entries("params") {
        if !statement.parameters.iter().any(|parameter| parameter.name == name) {
            let hint = format!("write `:{name}` in the statement, or remove the parameter");
            context.report_warning(
                &value.key_span,
                format!("the statement has no parameter `:{name}`"),
                hint,
            );
        }
    }
    let (mut optional_parameters, mut seen_names) = (Vec::new(), HashSet::new());
    for parameter in
        statement.parameters.iter().filter(|parameter| seen_names.insert(&parameter.name))
    {
        let name = &*parameter.name;
        let is_optional = match params {
            Some(params) if params.contains_key(name) => true,
            // The keys of a `params` expression are known only at run time.
            Some(params) if !params.is_map() && !context.inputs.contains_key(name) => false,
            _ => {
                let span = context.locate_range(node, parameter.range.clone());
                context.mark_input_used(name, &span).is_some_and(|input| input.is_optional)
            }
        };
        optional_parameters.extend(is_optional.then(|| name.to_owned().into()));
    }
    optional_parameters
}

/// Finds a template tag by its variable reference, since braces alone may be an array literal such
/// as `'{{1,2},{3,4}}'`.
fn find_template_tag<'a>(
    context: &ParseContext,
    dialect: Dialect,
    text: &'a str,
) -> Option<&'a str> {
    let tokens = tokenize_sql(text, dialect).unwrap_or_default();
    // A quoted column name is a template tag only if it references a declared input.
    let is_identifier = |offset: usize, tag: &str| {
        let quote = if dialect == Dialect::Mysql { '`' } else { '"' };
        let token = tokens.get(tokens.partition_point(|token| token.end_offset() <= offset));
        let input =
            tag.split_once("input.").and_then(|(_, suffix)| suffix.split([' ', '|', '}']).next());
        token.is_some_and(|token| token.text.starts_with(quote))
            && input.is_none_or(|input| !context.inputs.contains_key(input))
    };
    text.match_indices('{').find_map(|(offset, _)| {
        let tag_body =
            text[offset..].strip_prefix("{{").or_else(|| text[offset..].strip_prefix("{% if"))?;
        let is_name = |root: &&str| tag_body.trim_start().starts_with(root);
        let end_offset =
            text[offset..].find('}').map_or(text.len(), |brace_offset| offset + brace_offset + 1);
        ["input.", "input[", "env.", "steps.", "item.", "item ", "previous."]
            .iter()
            .any(is_name)
            .then(|| &text[offset..end_offset])
            .filter(|tag| !is_identifier(offset, tag))
    })
}
