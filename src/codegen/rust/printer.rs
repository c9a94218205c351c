//! Formats an expression on one line, or one argument or method per line if it is too wide.
//!
//! Generated code is marked `#[rustfmt::skip]`, so the layout need not match rustfmt's.

use super::{MAX_LINE_WIDTH, measure_width};

const INDENT_WIDTH: usize = 4;

/// An expression whose names and literals are already formatted as strings.
pub enum LayoutNode {
    /// A name or a literal, as one or more lines.
    Atom(Vec<String>),
    /// Comma-separated `items` between `open_delimiter`, such as `Tool::new(`, and
    /// `close_delimiter`.
    List { open_delimiter: String, items: Vec<LayoutNode>, close_delimiter: char },
    /// A receiver followed by method calls.
    Chain(Vec<LayoutNode>),
}

impl LayoutNode {
    /// Returns the remainder of `available_width` after printing the node on one line, or `None` on
    /// overflow.
    fn measure_remaining_width(&self, available_width: usize) -> Option<usize> {
        match self {
            Self::Atom(lines) if lines.len() > 1 => None,
            Self::Atom(lines) => available_width.checked_sub(measure_width(&lines[0])),
            Self::List { open_delimiter, items, .. } => {
                let punctuation_width =
                    open_delimiter.len() + 1 + 2 * items.len().saturating_sub(1);
                let available_width = available_width.checked_sub(punctuation_width)?;
                items.iter().try_fold(available_width, |available_width, item| {
                    item.measure_remaining_width(available_width)
                })
            }
            Self::Chain(chain_nodes) => {
                chain_nodes.iter().try_fold(available_width, |available_width, chain_node| {
                    chain_node.measure_remaining_width(available_width)
                })
            }
        }
    }

    /// Appends the expression as the only statement of a function.
    pub fn print_body(&self, output: &mut String) {
        start_line(output, INDENT_WIDTH);
        self.print_with_indent(output, INDENT_WIDTH);
    }

    /// Appends the expression at the start of a line that is indented by `indent` columns.
    fn print_with_indent(&self, output: &mut String, indent: usize) {
        // One column is reserved for a trailing comma.
        if self.measure_remaining_width(MAX_LINE_WIDTH.saturating_sub(indent + 1)).is_some() {
            return self.print_single_line(output);
        }
        match self {
            Self::Atom(lines) => {
                output.push_str(&lines[0]);
                // Continuation lines of a non-raw string literal align with the text after its
                // opening quote.
                let indent = indent + usize::from(lines[0].starts_with('"'));
                for line in &lines[1..] {
                    start_line(output, indent);
                    output.push_str(line);
                }
            }
            Self::List { open_delimiter, items, close_delimiter } => {
                output.push_str(open_delimiter);
                for item in items {
                    start_line(output, indent + INDENT_WIDTH);
                    item.print_with_indent(output, indent + INDENT_WIDTH);
                    output.push(',');
                }
                start_line(output, indent);
                output.push(*close_delimiter);
            }
            Self::Chain(chain_nodes) => {
                chain_nodes[0].print_with_indent(output, indent);
                for chain_node in &chain_nodes[1..] {
                    start_line(output, indent + INDENT_WIDTH);
                    chain_node.print_with_indent(output, indent + INDENT_WIDTH);
                }
            }
        }
    }

    fn print_single_line(&self, output: &mut String) {
        match self {
            Self::Atom(lines) => output.push_str(&lines[0]),
            Self::List { open_delimiter, items, close_delimiter } => {
                output.push_str(open_delimiter);
                for (index, item) in items.iter().enumerate() {
                    output.push_str(if index == 0 { "" } else { ", " });
                    item.print_single_line(output);
                }
                output.push(*close_delimiter);
            }
            Self::Chain(chain_nodes) => {
                chain_nodes.iter().for_each(|chain_node| chain_node.print_single_line(output))
            }
        }
    }
}

fn start_line(output: &mut String, indent: usize) {
    output.push('\n');
    output.extend(std::iter::repeat_n(' ', indent));
}
