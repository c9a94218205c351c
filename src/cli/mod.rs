//! Argument parsing, output and exit codes, with one module per command.
//!
//! Results go to stdout and all other output to stderr. The exit code is 0 for success; 1 for
//! invalid input, outdated files, a breaking change or a failed call; and 2 for a usage error.

mod api_project;
mod call;
mod completions;
mod describe;
mod diff;
mod from_database;
mod from_graphql;
mod from_openapi;
mod generate;
mod list;
mod load;
mod login;
mod new;
mod new_project;
mod package;
mod record;
mod register;
mod runner;
mod schema;
mod serve;
mod test;
mod usage;
mod validate;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::runtime::Json;

#[derive(Parser)]
#[command(
    name = "mcpgen",
    version,
    about,
    after_help = "Start with `mcpgen new NAME` or `mcpgen from-openapi FILE`."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a project from a template, and generate its server
    New(new::Args),
    /// Create a project from an OpenAPI document, and generate its server
    FromOpenapi(from_openapi::Args),
    /// Create a project from a GraphQL schema, and generate its server
    FromGraphql(from_graphql::Args),
    /// Create a project from a SQLite, PostgreSQL or MySQL database, and generate its server
    FromDatabase(from_database::Args),
    /// Write the server's crate, mcp.json and npm launcher from the spec
    Generate(generate::Args),
    /// Report every error and warning in the spec
    Validate(validate::Args),
    /// Run the server from the spec, without compiling it
    Serve(serve::Args),
    /// List the spec's tools, resources and prompts
    List(list::Args),
    /// Print one tool's arguments and the type of its result
    Describe(describe::Args),
    /// Call one tool and print its result
    Call(call::Args),
    /// Log in to the APIs that use an interactive OAuth login, and store the tokens
    Login(login::Args),
    /// Run the spec's tests against its mocks
    Test(test::Args),
    /// Compare the client-visible interfaces of two specs
    Diff(diff::Args),
    /// Add the server to an AI client's configuration
    Register(register::Args),
    /// Package the server for distribution
    Package(package::Args),
    /// Create mcpgen's own npm packages
    #[command(hide = true)]
    PackageSelf(package::SelfArgs),
    /// Print the JSON Schema of mcpgen.yaml, for editors
    Schema(schema::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| usage::add_suggestion(error).exit());
    let result = match cli.command {
        Command::New(args) => new::run_new(args),
        Command::FromOpenapi(args) => from_openapi::run_from_openapi(args),
        Command::FromGraphql(args) => from_graphql::run_from_graphql(args),
        Command::FromDatabase(args) => from_database::run_from_database(args),
        Command::Generate(args) => generate::run_generate(args),
        Command::Validate(args) => validate::run_validate(args),
        Command::Serve(args) => serve::run_serve(args),
        Command::List(args) => list::run_list(args),
        Command::Describe(args) => describe::run_describe(args),
        Command::Call(args) => call::run_call(args),
        Command::Login(args) => login::run_login(args),
        Command::Test(args) => test::run_tests(args),
        Command::Diff(args) => diff::run_diff(args),
        Command::Register(args) => register::run_register(args),
        Command::Package(args) => package::run_package(args),
        Command::PackageSelf(args) => package::run_package_self(args),
        Command::Schema(args) => schema::run_schema(args),
        Command::Completions(args) => completions::run_completions(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Prints a result to stdout. A closed pipe, as with `| head`, is not an error.
fn print_text(text: impl std::fmt::Display) -> anyhow::Result<()> {
    match write!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn print_json(json: &Json) -> anyhow::Result<()> {
    print_text(format!("{json:#}\n"))
}

/// Formats `item_count` with a pluralized `noun`: `1 file`, `2 files`.
fn format_count(item_count: usize, noun: &str) -> String {
    format!("{item_count} {noun}{}", if item_count == 1 { "" } else { "s" })
}

fn to_exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
