//! `mcpgen from-database`. Extends the SQL dialect's starter spec with tools for each table.

mod schema_inspector;
mod spec_text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

use super::api_project::parse_server_name;
use super::format_count;
use super::new_project::NewProject;
use crate::import::database::{Table, build_tools};
use crate::import::names::{format_variable_name, to_snake_case};
use crate::runtime::find_closest_name;
use crate::runtime::sql::query::Dialect;
use crate::{diagnostic, spec};
use schema_inspector::SchemaInspector;

/// The suffix of the variable that contains the URL, or a SQLite file's path.
const VARIABLE_SUFFIX: &str = "database_url";

#[derive(clap::Args)]
pub struct Args {
    /// A postgres:// or mysql:// URL, or a SQLite file [default: the variable NAME_DATABASE_URL]
    #[arg(value_name = "URL|FILE", required_unless_present = "name")]
    database: Option<String>,
    /// The server's name [default: from the database's name]
    #[arg(long, value_parser = parse_server_name)]
    name: Option<String>,
    /// The project directory [default: the server's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Add tools that get and list the rows of this table or view; may be repeated
    #[arg(long)]
    table: Vec<String>,
    /// Also add tools that create, update and delete each table's rows
    #[arg(long)]
    write: bool,
}

pub fn run_from_database(args: Args) -> Result<ExitCode> {
    let (dialect, address) = parse_address(&read_database_argument(&args)?)?;
    let name = args.name.clone().unwrap_or_else(|| derive_server_name(&address, dialect));
    let project = NewProject::create(args.out.as_deref().unwrap_or(Path::new(&name)))?;
    let variable = format_variable_name(&name, VARIABLE_SUFFIX);
    let starter_spec = spec_text::adapt_starter(dialect, &name, &variable)?;
    let inspector =
        SchemaInspector::new(project.load_spec(&starter_spec)?.0.manifest, dialect, &address)?;

    let (tables, mut tools, mut imported_names) =
        (inspector.list_tables()?, Vec::new(), Vec::new());
    for requested_name in &args.table {
        let table = find_table(&tables, requested_name)?;
        if imported_names.contains(&table.format_qualified_name()) {
            continue;
        }
        imported_names.push(table.format_qualified_name());
        let table_tools =
            build_tools(table, &inspector.describe_table(table)?, dialect, args.write);
        if !table_tools.iter().any(|tool| tool.not_found_condition.is_some()) {
            eprintln!(
                "note: table `{requested_name}` has no readable primary key, so no single-row tools are generated"
            );
        }
        tools.extend(table_tools);
    }
    if args.write && args.table.is_empty() {
        eprintln!(
            "note: `--write` has no effect unless `--table` is given, and no write tools are generated"
        );
    }
    let text = spec_text::insert_tools(&starter_spec, &name, &tools)?;
    let (spec, warnings) = project.load_spec(&text)?;
    anstream::eprint!("{}", diagnostic::render_diagnostics(&warnings));
    eprintln!(
        "Found {}, and wrote {}.",
        format_count(tables.len(), "readable table"),
        format_count(spec.manifest.tools.len(), "tool")
    );
    project.write_files(&text, &spec)?;
    Ok(ExitCode::SUCCESS)
}

fn read_database_argument(args: &Args) -> Result<String> {
    let variable = format_variable_name(args.name.as_deref().unwrap_or_default(), VARIABLE_SUFFIX);
    let argument = args.database.clone().or_else(|| std::env::var(&variable).ok());
    argument.with_context(|| {
        format!("missing database: pass a database URL or a SQLite file path, or set {variable}")
    })
}

/// Returns the dialect, and the URL or absolute file path. Errors omit text that may contain a
/// password.
fn parse_address(argument: &str) -> Result<(Dialect, String)> {
    let scheme = argument.split_once("://").and_then(|(scheme, _)| scheme.split('+').next());
    let path = match scheme {
        Some("postgres" | "postgresql") => return Ok((Dialect::Postgres, argument.to_owned())),
        Some("mysql" | "mariadb") => return Ok((Dialect::Mysql, argument.to_owned())),
        Some("sqlite" | "file") => argument.split_once("://").map_or(argument, |(_, path)| path),
        None if Path::new(argument).exists() || !argument.contains(['=', '@']) => argument,
        _ => {
            bail!(
                "unsupported database URL; expected a postgres:// or mysql:// URL, or a SQLite file path"
            )
        }
    };
    ensure!(Path::new(path).is_file(), "SQLite file {path} does not exist");
    let path = std::path::absolute(path)?;
    Ok((
        Dialect::Sqlite,
        path.to_str()
            .with_context(|| format!("the database path {path:?} is not valid UTF-8"))?
            .to_owned(),
    ))
}

fn derive_server_name(address: &str, dialect: Dialect) -> String {
    let database = match dialect {
        Dialect::Sqlite => {
            Path::new(address).file_stem().map(|stem| stem.to_string_lossy().into_owned())
        }
        // An `@` after the authority means that the path is part of an unencoded password.
        Dialect::Postgres | Dialect::Mysql => url::Url::parse(address)
            .ok()
            .filter(|url| !url[url::Position::BeforePath..].contains('@'))
            .map(|url| percent_decode_str(url.path()).decode_utf8_lossy().into_owned()),
    };
    let name = to_snake_case(&database.unwrap_or_default()).replace('_', "-");
    let mut candidates = [name.clone(), format!("{name}-db")].into_iter();
    candidates.find(|name| spec::check_server_name(name).is_ok()).unwrap_or("database".into())
}

/// Finds the table for `name`, which is a table name or `schema.table`.
fn find_table<'a>(tables: &'a [Table], name: &str) -> Result<&'a Table> {
    let is_match = |table: &&Table| table.name == name || table.format_qualified_name() == name;
    match Vec::from_iter(tables.iter().filter(is_match))[..] {
        [table] => Ok(table),
        [] => {
            let hint = match find_closest_name(name, tables.iter().map(|table| &*table.name)) {
                Some(closest_name) => format!("Did you mean `{closest_name}`?"),
                None => {
                    "Check the table's name, and that the role has the SELECT privilege.".to_owned()
                }
            };
            bail!("the database has no readable table `{name}`\n{hint}")
        }
        ref matching_tables => {
            let names =
                Vec::from_iter(matching_tables.iter().map(|table| table.format_qualified_name()));
            bail!("table name `{name}` is ambiguous; use one of {}", names.join(", "))
        }
    }
}
