//! `mcpgen register`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;

use super::{load::ProjectArg, print_json, print_text};
use crate::register::{Client, ConfigLocation, Connection, EntryChange, Scope, ServerEntry};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// The client whose configuration to change
    #[arg(long, value_enum, ignore_case = true)]
    client: Client,
    /// The configuration scope
    #[arg(long, value_enum, default_value = "user")]
    scope: Scope,
    /// Register a remote server at this URL, such as https://mcp.example.com/mcp
    #[arg(long, conflicts_with = "remove")]
    url: Option<String>,
    /// Print the entry without changing the configuration
    #[arg(long, conflicts_with = "remove")]
    print: bool,
    /// Remove the server's entry
    #[arg(long)]
    remove: bool,
    /// Print the result as JSON
    #[arg(long, conflicts_with = "print")]
    json: bool,
}

pub fn run_register(args: Args) -> Result<ExitCode> {
    let project_paths = args.project.find_paths()?;
    let spec = project_paths.load_spec()?;
    let server_name = &spec.manifest.name;
    let config_location = ConfigLocation::find(args.client, args.scope, server_name)?;
    if args.scope == Scope::Managed && !args.print {
        bail!(
            "mcpgen does not change {}, because that file disables all user-configured servers\nUse --print, and have an administrator deploy the output.",
            config_location.file.display()
        );
    }
    if args.remove {
        match config_location.remove_from_all_locations()?.split_first() {
            None => print_change(&config_location, &EntryChange::Absent, &[], args.json)?,
            Some((first_location, other_locations)) => {
                let instructions = Vec::from_iter(
                    other_locations
                        .iter()
                        .map(|other_location| describe_removal(server_name, &other_location.file)),
                );
                print_change(first_location, &EntryChange::Removed, &instructions, args.json)?;
                instructions.iter().for_each(|line| eprintln!("{line}"));
            }
        }
        return Ok(ExitCode::SUCCESS);
    }

    let config_location =
        if args.print { config_location } else { config_location.resolve_update_location() };
    let connection = match &args.url {
        Some(url) => Connection::for_remote_server(url, &spec.manifest)?,
        None => Connection::for_local_server(&spec, &project_paths.spec_file, &config_location)?,
    };
    let mut entry = ServerEntry::new(&spec, &config_location, &connection)?;
    if connection.serves_spec() && spec.manifest.has_handlers() {
        let note = "The Rust handlers are compiled at startup. Run `cargo build` first, or the client may time out.";
        entry.notes.push(note.to_owned());
    }
    let instructions = if args.print {
        print_text(config_location.render_snippet(&entry)?)?;
        eprintln!("Add this entry to {}.", config_location.file.display());
        entry.list_setup_steps(&config_location, &entry.fields)
    } else {
        let registration = config_location.register_entry(&entry)?;
        let mut instructions = entry.list_setup_steps(&config_location, &registration.entry);
        instructions.extend(
            registration.previous_file.as_deref().map(|file| describe_removal(server_name, file)),
        );
        if registration.change != EntryChange::Unchanged {
            instructions
                .push(format!("Restart {} to load {server_name}.", args.client.get_display_name()));
        }
        print_change(&config_location, &registration.change, &instructions, args.json)?;
        instructions
    };
    instructions.iter().for_each(|line| eprintln!("{line}"));
    Ok(ExitCode::SUCCESS)
}

fn describe_removal(server_name: &str, file: &Path) -> String {
    format!("Removed the previous entry for {server_name} from {}.", file.display())
}

fn print_change(
    config_location: &ConfigLocation,
    change: &EntryChange,
    instructions: &[String],
    as_json: bool,
) -> Result<()> {
    let (name, file) =
        (config_location.get_server_name(), config_location.file.display().to_string());
    let mut backup_path = None;
    let (change, text) = match change {
        EntryChange::Added => ("added", format!("Added {name} to {file}")),
        EntryChange::Updated => ("updated", format!("Updated {name} in {file}")),
        EntryChange::Unchanged => ("unchanged", format!("{name} is already in {file}")),
        EntryChange::Removed => ("removed", format!("Removed {name} from {file}")),
        EntryChange::Absent => ("unchanged", format!("{name} is not in {file}")),
        EntryChange::Replaced { backup_path: saved_path } => {
            let saved_path = backup_path.insert(saved_path.display().to_string());
            let text = format!("Replaced another server named {name} in {file}");
            ("replaced", format!("{text}\nThe replaced entry is saved in {saved_path}"))
        }
    };
    if !as_json {
        return print_text(text + "\n");
    }
    print_json(
        &json!({"name": name, "file": file, "change": change, "backup": backup_path, "advice": instructions}),
    )
}
