//! Formats changes as text for a terminal, and as Markdown for a pull request.

use super::{Change, Changes, SubjectKind, format_code_span};

/// The report's length limit, because GitHub rejects a comment of more than 65,536 characters.
const MAX_MARKDOWN_LENGTH: usize = 60_000;

impl Changes {
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (heading, changes) in self.iter_sections() {
            text += &format!("{heading}:\n");
            text.extend(changes.iter().map(|change| format!("  {}\n", change.to_line())));
            text.push('\n');
        }
        text + &self.format_summary() + "\n"
    }

    pub fn to_markdown(&self, server: &str) -> String {
        let mut text =
            format!("## Changes to {}\n\n{}\n", format_code_span(server), self.format_summary());
        for (heading, changes) in self.iter_sections() {
            text += &format!("\n### {heading}\n\n");
            for (index, change) in changes.iter().enumerate() {
                if text.len() > MAX_MARKDOWN_LENGTH {
                    text += &format!("- {} more; `mcpgen diff` lists all\n", changes.len() - index);
                    break;
                }
                text += &format!("- {}\n", change.to_line());
            }
        }
        text
    }

    fn iter_sections(&self) -> impl Iterator<Item = (&str, &Vec<Change>)> {
        let sections =
            [("Breaking", &self.breaking), ("Wider access", &self.wider), ("Safe", &self.safe)];
        sections.into_iter().filter(|(_, changes)| !changes.is_empty())
    }

    fn format_summary(&self) -> String {
        let wider_summary = match self.wider.len() {
            0 => String::new(),
            wider_count => format!(" {wider_count} with wider access,"),
        };
        match (self.breaking.len(), self.safe.len()) {
            (0, 0) if wider_summary.is_empty() => "Clients see no change.".to_owned(),
            (1, safe_count) => format!("1 breaking change,{wider_summary} {safe_count} safe."),
            (breaking_count, safe_count) => {
                format!("{breaking_count} breaking changes,{wider_summary} {safe_count} safe.")
            }
        }
    }
}

impl Change {
    fn to_line(&self) -> String {
        let kind = match self.kind {
            SubjectKind::Server => "server",
            SubjectKind::Variable => "variable",
            SubjectKind::Tool => "tool",
            SubjectKind::Resource => "resource",
            SubjectKind::Prompt => "prompt",
        };
        format!("{kind} {}: {}", format_code_span(&self.name), self.change)
    }
}
