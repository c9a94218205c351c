//! Usage errors, with suggestions that clap does not provide.

use clap::ValueEnum;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::{package::PackageFormat, register::Client};

/// Exits with a clap usage error, for constraints that clap cannot express.
pub fn exit_with_usage_error(message: &str) -> ! {
    clap::Error::raw(ErrorKind::ValueValidation, format!("{message}\n")).exit()
}

pub fn add_suggestion(mut error: clap::Error) -> clap::Error {
    if let Some(suggestion) = find_suggestion(&error) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![suggestion.into()]));
    }
    error
}

fn find_suggestion(error: &clap::Error) -> Option<String> {
    let invalid_argument =
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
    let is_call = std::env::args_os().nth(1).is_some_and(|command| command == "call");
    Some(match (error.kind(), invalid_argument?.to_string().as_str()) {
        (ErrorKind::InvalidSubcommand, "init" | "create") => {
            "`mcpgen new` creates a project".into()
        }
        (ErrorKind::InvalidSubcommand, "run" | "start") => "`mcpgen serve` runs the server".into(),
        (ErrorKind::InvalidSubcommand, "build" | "compile") => {
            "`mcpgen generate` writes the crate, and `cargo build --release` builds it".into()
        }
        (ErrorKind::MissingRequiredArgument, "--client <CLIENT>") => {
            format_allowed_values::<Client>()
        }
        (ErrorKind::MissingRequiredArgument, "--format <FORMAT>") => {
            format_allowed_values::<PackageFormat>()
        }
        (ErrorKind::UnknownArgument, "--dir") => {
            "only `call` accepts `--dir`; see the usage for the position of the directory argument"
                .into()
        }
        (ErrorKind::UnknownArgument, flag)
            if is_call && error.get(ContextKind::SuggestedArg).is_none() =>
        {
            format!("pass a tool argument as {}=VALUE", flag.trim_start_matches('-'))
        }
        _ => return None,
    })
}

fn format_allowed_values<T: ValueEnum>() -> String {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    let names: Vec<_> = values.map(|value| value.get_name().to_owned()).collect();
    format!("choose one of {}", names.join(", "))
}
