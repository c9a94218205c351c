//! Emits actions.

use super::mcp::emit_mcp_call;
use super::{graphql::emit_graphql, http::emit_http, operation::emit_operation, steps::emit_steps};
use crate::codegen::rust::Expr;
use crate::runtime::manifest::{
    Action, Argument, Command, EmbeddedFile, File, Handler, SearchAction, Sql, SqlStatement, Value,
};

pub fn emit_action(action: &Action) -> Expr<'_> {
    match action {
        Action::Value(Value { value }) => Expr::unary_call("Value::new", value),
        Action::Http(http) => emit_http(http),
        Action::Operation(operation) => emit_operation(operation),
        Action::GraphQl(operation) => emit_graphql(operation),
        Action::Mcp(call) => emit_mcp_call(call),
        Action::Sql(sql) => emit_sql(sql),
        Action::Command(command) => emit_command(command),
        Action::File(File { source, path, is_listing }) => {
            let constructor = if *is_listing { "File::list" } else { "File::read" };
            Expr::call(constructor, [source.into(), path.into()])
        }
        Action::EmbeddedFile(EmbeddedFile { name, bytes }) => {
            Expr::call("EmbeddedFile::new", [name.into(), Expr::include_bytes(name, bytes)])
        }
        Action::Steps(steps) => emit_steps(steps),
        Action::Handler(Handler { name }) => Expr::unary_call("Handler::new", name),
        Action::Search(action) => Expr::path(match action {
            SearchAction::Search => "SearchAction::Search",
            SearchAction::Describe => "SearchAction::Describe",
            SearchAction::CallRead => "SearchAction::CallRead",
            SearchAction::CallWrite => "SearchAction::CallWrite",
        }),
    }
}

fn emit_sql(
    Sql { source, statement, params, write, optional, float_parameters }: &Sql,
) -> Expr<'_> {
    let (constructor, argument) = match statement {
        SqlStatement::Fixed(text) => ("Sql::new", text),
        SqlStatement::FromInput(input_name) => ("Sql::from_input", input_name),
    };
    Expr::call(constructor, [source.into(), argument.into()])
        .call_for_each("params", params)
        .call_for_each("optional", optional)
        .call_for_each("real", float_parameters)
        .call_if_true("write", *write)
}

pub fn emit_command(Command { program, arguments, env }: &Command) -> Expr<'_> {
    let root = Expr::unary_call("Command::new", program);
    let chain = arguments.iter().fold(root, |chain, argument| match argument {
        Argument::Single(template) => chain.call_setter("arg", template),
        Argument::Optional(group) => chain.call_setter("optional", Expr::slice(group)),
    });
    chain.call_for_each_pair("env", env)
}
