//! Parses the `limits` key of the spec, a source, a tool or a step.

use super::{Key, Node, ParseContext, ValueType, syntax::parse_millis};
use crate::runtime::manifest::{Limits, Rate};

pub const KEY: Key = Key::new(
    "limits",
    ValueType::Named("limits", || ValueType::Object(&[KEYS])),
    "Resource limits for a call. Tool limits override source limits, which override top-level limits.",
);

const KEYS: &[Key] = &[
    Key::new("timeout", ValueType::Duration, "The timeout of an action. The default is 30s."),
    Key::new(
        "read_bytes",
        ValueType::Size,
        "The maximum size of a response, a file or a command's output. The default is 32MB.",
    ),
    Key::new(
        "result_chars",
        ValueType::Integer(1),
        "The maximum number of characters in a result. The default is 50000.",
    ),
    Key::new(
        "rows",
        ValueType::Integer(1),
        "The maximum number of rows from a query, or of elements in a step's `each`. The default is 1000.",
    ),
    Key::new(
        "concurrency",
        ValueType::Integer(1),
        "The maximum number of concurrent calls; further calls are queued. The default is 64.",
    ),
    Key::new(
        "rate",
        ValueType::Scalar,
        "The maximum call rate of each caller, such as `120/m`. The rates of the spec, the source and the tool all apply.",
    ),
];

/// Reads the limits under the `limits` key of `parent`.
pub fn read_limits(parent: &Node) -> Limits {
    let get_limit = |key: &str| parent.get(KEY.name)?.get(key);
    Limits {
        timeout_ms: get_limit("timeout").and_then(Node::as_millis),
        read_bytes: get_limit("read_bytes").and_then(Node::as_byte_count),
        result_chars: get_limit("result_chars").and_then(Node::as_u32),
        rows: get_limit("rows").and_then(Node::as_u32),
        concurrency: get_limit("concurrency").and_then(Node::as_u32),
        rate: get_limit("rate").and_then(Node::as_str).and_then(parse_rate),
    }
}

/// Parses `CALLS/PERIOD`, where the period is a unit or a duration with a unit: `120/m`, `5/10s`.
fn parse_rate(text: &str) -> Option<Rate> {
    let (call_count, period) = text.split_once('/')?;
    let period = match period.trim() {
        "sec" | "second" => "s",
        "minute" => "m",
        "hour" => "h",
        "day" => "d",
        period => period,
    };
    let has_count = period.starts_with(|character: char| !character.is_ascii_alphabetic());
    let period_ms = parse_millis(&format!("{}{period}", if has_count { "" } else { "1" }))?;
    let call_count = call_count.trim().parse().ok().filter(|call_count| *call_count > 0)?;
    period
        .ends_with(|character: char| character.is_ascii_alphabetic())
        .then(|| Rate::new(call_count, period_ms))
}

/// Reports each invalid `limits.rate`, and each `limits.rate` on a step or a prompt message.
pub fn check_rates(context: &mut ParseContext, root: &Node) {
    let sections = ["sources", "tools", "resources", "prompts"];
    let items = sections.into_iter().flat_map(|section| root.get_entries(section));
    let mut pending_nodes =
        Vec::from_iter(items.map(|(_, item)| (item, false)).chain([(root, false)]));
    while let Some((node, is_nested)) = pending_nodes.pop() {
        let children = node.get_items("steps").iter().chain(node.get_items("messages"));
        pending_nodes.extend(children.map(|child| (child, true)));
        let Some(rate_node) = node.get(KEY.name).and_then(|limits| limits.get("rate")) else {
            continue;
        };
        if is_nested {
            let message = "`limits.rate` counts calls, so it cannot be set on a step or a message";
            context.report_error(
                &rate_node.key_span,
                message,
                "set `limits.rate` on the tool or on the source",
            );
        } else if let Some(text) = rate_node.as_str().filter(|text| parse_rate(text).is_none()) {
            let hint = "write a positive number of calls and a period of at most 49 days, such as `120/m`, `1000/d` or `5/10s`";
            context.report_error(
                &rate_node.span,
                format!("`rate` value `{text}` is not a valid rate"),
                hint,
            );
        }
    }
}
