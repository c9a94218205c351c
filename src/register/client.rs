//! The supported clients, and the differences between their configuration formats.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Windsurf,
    #[value(alias = "devin-desktop")]
    Devin,
    #[value(alias = "vs-code")]
    Vscode,
    Opencode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Zed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scope {
    /// For the current user, in every project
    User,
    /// For all users of the current directory, in a file to commit
    Project,
    /// For the current user, in the current repository (Claude Code)
    Local,
    /// For all users of a machine (Claude Code; with --print only)
    Managed,
}

impl Scope {
    /// Whether the file is used on other machines, and therefore must not contain local paths.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Project | Self::Managed)
    }
}

impl Client {
    pub fn get_display_name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Cursor => "Cursor",
            Self::Windsurf => "Windsurf",
            Self::Devin => "Devin Desktop",
            Self::Vscode => "VS Code",
            Self::Opencode => "OpenCode",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Zed => "Zed",
        }
    }

    /// Returns the characters that this client corrupts when it substitutes a variable's value.
    pub(super) fn get_corrupted_characters(self) -> &'static [char] {
        match self {
            // Gemini CLI expands the value a second time.
            Self::Gemini => &['$'],
            // OpenCode inserts the value into the JSON text without escaping it.
            Self::Opencode => &['"', '\\'],
            _ => &[],
        }
    }
}
