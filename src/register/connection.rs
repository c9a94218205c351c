//! The command or URL that a client uses to connect to the server.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use url::Url;

use super::{Client, ConfigLocation};
use crate::codegen::packaging::LaunchCommand;
use crate::runtime::Manifest;
use crate::spec::Spec;

const SYSTEM_SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

pub enum Connection {
    /// A local command. `search_path` is the `PATH` that the command requires, if the client does
    /// not set `PATH`.
    Local {
        launch: LaunchCommand,
        search_path: Option<String>,
    },
    Remote(Url),
}

impl Connection {
    /// Builds a local connection. Unless the scope is shared, the command may be an absolute path,
    /// which requires no installation.
    pub fn for_local_server(
        spec: &Spec,
        spec_file: &Path,
        config_location: &ConfigLocation,
    ) -> Result<Self> {
        let portable_launch = LaunchCommand::create_portable(&spec.manifest, &spec.package);
        let mut search_path = None;
        let launch = match &spec.package.npm {
            _ if config_location.scope.is_shared() => portable_launch,
            // On Windows, npx is a batch file, which some clients cannot spawn.
            Some(_) if cfg!(windows) => LaunchCommand::new(
                "cmd",
                ["/c".to_owned()].into_iter().chain(portable_launch.to_argv()),
            ),
            // Claude Desktop does not inherit the shell's PATH, which npx searches for `node`.
            Some(_) if config_location.client == Client::ClaudeDesktop => {
                let npx_path = find_program_directory(&portable_launch.command)?
                    .join(&portable_launch.command);
                let node_directory = find_program_directory("node")?;
                search_path = Some(format!("{}:{SYSTEM_SEARCH_PATH}", node_directory.display()));
                LaunchCommand::new(npx_path.to_string_lossy(), portable_launch.args)
            }
            Some(_) => portable_launch,
            None => find_local_command(&spec.manifest.name, &std::path::absolute(spec_file)?)?,
        };
        Ok(Self::Local { launch, search_path })
    }

    pub fn for_remote_server(url: &str, manifest: &Manifest) -> Result<Self> {
        let secrets = manifest.variables.iter().filter(|variable| variable.secret);
        let mut values = secrets.filter_map(|variable| env::var(&*variable.name).ok());
        let contains_secret = values.any(|value| value.len() >= 8 && url.contains(&value));
        let url = match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => bail!(
                "--url must be an absolute HTTP or HTTPS URL, such as https://mcp.example.com/mcp"
            ),
        };
        if contains_secret || !url.username().is_empty() || url.password().is_some() {
            bail!(
                "--url contains a credential, which would be saved in the configuration file; remove the credential from the URL"
            );
        }
        Ok(Self::Remote(url))
    }

    /// Whether the command is `mcpgen serve` rather than a compiled server.
    pub fn serves_spec(&self) -> bool {
        matches!(self, Self::Local { launch, .. } if launch.args.first().is_some_and(|word| word == "serve"))
    }
}

/// Returns the first available command: the project's release build, its installed binary, or
/// `mcpgen serve`.
fn find_local_command(name: &str, spec_file: &Path) -> Result<LaunchCommand> {
    let file = format!("{name}{}", env::consts::EXE_SUFFIX);
    let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let release_directory = spec_file.with_file_name("target").join("release");
    let directories = [release_directory]
        .into_iter()
        .chain(cargo_home.map(|cargo_directory| cargo_directory.join("bin")));
    Ok(match directories.map(|directory| directory.join(&file)).find(|binary| binary.is_file()) {
        Some(binary) => LaunchCommand::new(binary.to_string_lossy(), []),
        None => {
            let serve_arguments = ["serve".to_owned(), spec_file.to_string_lossy().into_owned()];
            LaunchCommand::new(env::current_exe()?.to_string_lossy(), serve_arguments)
        }
    })
}

/// Returns the directory of `program` with symlinks resolved, because fnm's symlink exists only for
/// one shell session.
fn find_program_directory(program: &str) -> Result<PathBuf> {
    let file = which::which_global(program).with_context(|| {
        format!(
            "Claude Desktop requires the path of {program}, which is not on PATH; install Node.js"
        )
    })?;
    Ok(file.with_file_name("").canonicalize()?)
}
