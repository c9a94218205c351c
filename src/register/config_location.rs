//! Locates each client's configuration file and the key path of a server's entry.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use super::{Client, Scope};
use crate::codegen::packaging::LaunchCommand;

const GEMINI_FILE: &str = ".gemini/settings.json";

/// The file and key path of one server's entry.
#[derive(Clone)]
pub struct ConfigLocation {
    pub client: Client,
    pub scope: Scope,
    pub file: PathBuf,
    pub(super) keys: Vec<String>,
    /// Whether this is VS Code's own `mcp.json`, whose format differs from its portable files.
    pub(super) is_editor_format: bool,
}

impl ConfigLocation {
    /// Locates the entry of `server`. The project and local scopes refer to the current directory,
    /// as in the clients' own commands.
    pub fn find(client: Client, scope: Scope, server: &str) -> Result<Self> {
        let servers_key = match client {
            Client::Opencode => "mcp",
            Client::Codex => "mcp_servers",
            Client::Zed => "context_servers",
            _ => "mcpServers",
        };
        let mut keys = vec![servers_key.to_owned(), server.to_owned()];
        let client_name = client.get_display_name();
        let file = match (scope, client) {
            (Scope::User, _) => get_user_file(client)?,
            (Scope::Project, _) => get_project_file(client).with_context(|| {
                format!("{client_name} has no project scope; use `--scope user`")
            })?,
            (Scope::Local, Client::ClaudeCode) => {
                keys.splice(..0, ["projects".to_owned(), get_claude_code_project_key()?]);
                get_user_file(client)?
            }
            (Scope::Managed, Client::ClaudeCode) => Path::new(match env::consts::OS {
                "macos" => "/Library/Application Support/ClaudeCode",
                "windows" => r"C:\Program Files\ClaudeCode",
                _ => "/etc/claude-code",
            })
            .join("managed-mcp.json"),
            _ => bail!(
                "only Claude Code supports the local and managed scopes; for {client_name}, use `--scope user`"
            ),
        };
        let jsonc_path = Some(file.with_extension("jsonc"))
            .filter(|candidate_path| client == Client::Opencode && candidate_path.exists());
        let file = normalize_separators(&jsonc_path.unwrap_or(file));
        Ok(Self { client, scope, file, keys, is_editor_format: false })
    }

    /// Returns the entry's location in VS Code's own `mcp.json`, which its portable files
    /// supersede.
    pub(super) fn find_editor_location(&self) -> Option<Self> {
        let file = match (self.client, self.scope) {
            (Client::Vscode, Scope::User) => {
                get_application_directory(&env::home_dir()?).join("Code/User/mcp.json")
            }
            (Client::Vscode, _) => ".vscode/mcp.json".into(),
            _ => return None,
        };
        let keys = vec!["servers".to_owned(), self.get_server_name().to_owned()];
        Some(Self { file: normalize_separators(&file), keys, is_editor_format: true, ..*self })
    }

    /// Returns the entry's location in Gemini CLI's default file, if `GEMINI_CLI_HOME` selects a
    /// different file.
    pub(super) fn find_default_gemini_location(&self) -> Option<Self> {
        let file = normalize_separators(&env::home_dir()?.join(GEMINI_FILE));
        (self.client == Client::Gemini && self.scope == Scope::User && file != self.file)
            .then(|| Self { file, keys: self.keys.clone(), ..*self })
    }

    /// Formats a reference to the environment variable `name`, or returns `None` if the file has no
    /// interpolation syntax.
    pub(super) fn format_reference(&self, name: &str, is_required: bool) -> Option<String> {
        match self.client {
            Client::ClaudeCode | Client::Gemini | Client::Vscode if !self.is_editor_format => {
                Some(LaunchCommand::format_reference(name, is_required))
            }
            Client::Opencode => Some(format!("{{env:{name}}}")),
            Client::ClaudeDesktop | Client::Codex | Client::Zed => None,
            _ => Some(format!("${{env:{name}}}")),
        }
    }

    /// Whether the client would corrupt the current value of the variable `name` by substituting
    /// it.
    pub(super) fn corrupts_value(&self, name: &str) -> bool {
        env::var(name).is_ok_and(|value| value.contains(self.client.get_corrupted_characters()))
    }

    pub fn get_server_name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }
}

/// Returns `path` with only the platform's separator.
fn normalize_separators(path: &Path) -> PathBuf {
    path.components().collect()
}

fn get_project_file(client: Client) -> Option<PathBuf> {
    let file = match client {
        Client::ClaudeCode | Client::Vscode => ".mcp.json",
        Client::Cursor => ".cursor/mcp.json",
        Client::Devin => ".devin/mcp_config.json",
        Client::Opencode => "opencode.json",
        Client::Codex => ".codex/config.toml",
        Client::Gemini => GEMINI_FILE,
        Client::Zed => ".zed/settings.json",
        Client::ClaudeDesktop | Client::Windsurf => return None,
    };
    Some(file.into())
}

fn get_user_file(client: Client) -> Result<PathBuf> {
    let home_directory = env::home_dir().context("cannot find your home directory; set HOME")?;
    Ok(match client {
        Client::ClaudeCode => {
            get_env_directory("CLAUDE_CONFIG_DIR").unwrap_or(home_directory).join(".claude.json")
        }
        Client::ClaudeDesktop => find_claude_msix_directory()
            .unwrap_or_else(|| get_application_directory(&home_directory).join("Claude"))
            .join("claude_desktop_config.json"),
        Client::Cursor => home_directory.join(".cursor/mcp.json"),
        Client::Windsurf => home_directory.join(".codeium/windsurf/mcp_config.json"),
        Client::Devin => get_tool_directory(&home_directory).join("devin/mcp_config.json"),
        Client::Vscode => get_env_directory("COPILOT_HOME")
            .unwrap_or_else(|| home_directory.join(".copilot"))
            .join("mcp-config.json"),
        Client::Opencode => get_xdg_directory(&home_directory).join("opencode/opencode.json"),
        Client::Codex => get_env_directory("CODEX_HOME")
            .unwrap_or_else(|| home_directory.join(".codex"))
            .join("config.toml"),
        Client::Gemini => {
            get_env_directory("GEMINI_CLI_HOME").unwrap_or(home_directory).join(GEMINI_FILE)
        }
        Client::Zed if cfg!(target_os = "macos") => {
            home_directory.join(".config/zed/settings.json")
        }
        Client::Zed => get_tool_directory(&home_directory).join("zed/settings.json"),
    })
}

fn get_xdg_directory(home_directory: &Path) -> PathBuf {
    get_env_directory("XDG_CONFIG_HOME").unwrap_or_else(|| home_directory.join(".config"))
}

/// Returns the parent of a command-line tool's configuration directory.
fn get_tool_directory(home_directory: &Path) -> PathBuf {
    if cfg!(windows) {
        return get_env_directory("APPDATA")
            .unwrap_or_else(|| home_directory.join("AppData/Roaming"));
    }
    get_xdg_directory(home_directory)
}

/// Returns the parent of a desktop application's configuration directory.
fn get_application_directory(home_directory: &Path) -> PathBuf {
    if cfg!(target_os = "macos") {
        return home_directory.join("Library/Application Support");
    }
    get_tool_directory(home_directory)
}

fn get_env_directory(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Finds the virtualized `%APPDATA%` that Claude Desktop uses when installed as an MSIX package.
fn find_claude_msix_directory() -> Option<PathBuf> {
    let packages_directory =
        get_env_directory("LOCALAPPDATA").filter(|_| cfg!(windows))?.join("Packages");
    let package_entries = fs::read_dir(packages_directory).ok()?.flatten();
    package_entries
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| package.path().join(r"LocalCache\Roaming\Claude"))
        .find(|directory| directory.is_dir())
}

/// Returns Claude Code's project key: the repository's main work tree, or else the current
/// directory.
fn get_claude_code_project_key() -> Result<String> {
    let current_directory = env::current_dir()?;
    let root = current_directory
        .ancestors()
        .find(|directory| directory.join(".git").exists())
        .unwrap_or(&current_directory);
    let git_file_contents = fs::read_to_string(root.join(".git")).unwrap_or_default();
    let main_work_tree = git_file_contents
        .strip_prefix("gitdir: ")
        .and_then(|git_directory| git_directory.rsplit_once("/.git/worktrees/"));
    let root = main_work_tree
        .map(|(path, _)| Path::new(path))
        .filter(|path| path.is_absolute())
        .unwrap_or(root);
    Ok(root.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}
