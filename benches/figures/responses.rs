//! Measures the cost of reading 25 MB responses with `select`, a template or `steps`.

use std::{thread, time::Duration, time::Instant};

use serde_json::json;

use crate::measurement::{Server, measure_cpu_per_call, measure_median, read_peak_mib};
use crate::support::{Client, MockResponse, MockUpstream, Project, ServerMode};
use crate::{build_server_command, print_table_header};

const RESPONSE_BYTES: usize = 25_000_000;

/// The layout of a `{"items": …}` response, whose child nodes are repeated up to `RESPONSE_BYTES`.
struct ResponseLayout {
    name: &'static str,
    brackets: [char; 2],
    format_child: fn(usize) -> String,
    select: &'static str,
    text: &'static str,
}

const RESPONSE_LAYOUTS: [ResponseLayout; 6] = [
    ResponseLayout {
        name: "Rows of 95 bytes",
        brackets: ['[', ']'],
        format_child: |id| {
            json!({"id": id, "commit": format!("{:040x}", id * 7919), "by": "release-bot", "healthy": id % 7 > 0}).to_string()
        },
        select: "items[?healthy].{id: id, commit: commit}",
        text: "{% for row in result.items %}{{ row.id }}\n{% endfor %}",
    },
    ResponseLayout {
        name: "Nested rows of 2 KB, indented",
        brackets: ['[', ']'],
        format_child: |id| {
            let user = json!({"login": format!("user{id}"), "url": "https://api.example/users/1", "admin": false});
            format!(
                "{:#}",
                json!({"id": id, "user": user, "reviewers": vec![&user; 8], "body": "A \"quoted\" line of tëxt.\n".repeat(30)})
            )
        },
        select: "items[].{id: id, author: user.login, reviewers: reviewers[].login}",
        text: "{% for row in result.items %}{{ row.id }} {{ row.user.login }}\n{% endfor %}",
    },
    ResponseLayout {
        name: "Objects of 8 bytes",
        brackets: ['[', ']'],
        format_child: |index| format!(r#"{{"a":{}}}"#, index % 10),
        select: "items[].a",
        text: "{{ result.items | length }} {{ result.items[-1].a }}",
    },
    ResponseLayout {
        name: "One-digit numbers",
        brackets: ['[', ']'],
        format_child: |index| (index % 10).to_string(),
        select: "{count: length(items), first: items[:100]}",
        text: "{{ result.items | length }} {{ result.items[-1] }}",
    },
    ResponseLayout {
        name: "One object of small members",
        brackets: ['{', '}'],
        format_child: |index| format!(r#""k{index}":{}"#, index % 10),
        select: "items.[k1, k1000]",
        text: "{{ result.items | length }} {{ result.items.k1000 }}",
    },
    ResponseLayout {
        name: "Rows, a few with a secret",
        brackets: ['[', ']'],
        format_child: |id| {
            json!({"id": id, "note": if id % 10_000 == 0 { "a-token-to-redact" } else { "nothing to redact in this row" }}).to_string()
        },
        select: "items[].id",
        text: "{{ result.items | length }} {{ result.items[0].note }}",
    },
];

fn create_body(layout: &ResponseLayout) -> String {
    let mut body = format!(r#"{{"items":{}{}"#, layout.brackets[0], (layout.format_child)(0));
    let mut children = (1..).map(layout.format_child);
    while body.len() < RESPONSE_BYTES {
        body.push(',');
        body.extend(children.next());
    }
    body + &format!("{}}}", layout.brackets[1])
}

fn create_project() -> Project {
    let mut tools = json!({});
    for (index, ResponseLayout { select, text, .. }) in RESPONSE_LAYOUTS.iter().enumerate() {
        let http_action = json!({"path": "/"});
        let steps = json!([{"name": "first", "http": http_action}, {"value": text.replace("result.", "steps.first.")}]);
        for (kind, mut tool) in [
            ("plain", json!({"http": http_action})),
            ("select", json!({"http": http_action, "select": select})),
            ("text", json!({"http": http_action, "text": text})),
            ("steps", json!({"steps": steps})),
        ] {
            tool["description"] = "Reads a large response.".into();
            tools[format!("{kind}{index}")] = tool;
        }
    }
    let source =
        json!({"url": "{{ env.BENCH_BASE_URL }}", "auth": {"bearer": "{{ env.BENCH_TOKEN }}"}});
    let variables = json!({"BENCH_BASE_URL": {}, "BENCH_TOKEN": {"secret": true}});
    Project::new(&json!({"mcpgen": 1, "name": "responses", "env": variables, "sources": {"api": source}, "tools": tools}).to_string())
}

pub fn benchmark_responses() {
    print_table_header(&[
        "25 MB: CPU ms, peak memory over its size",
        "Passed through",
        "`select`",
        "Template",
        "`steps`",
        "Slowest `ping` ms",
    ]);
    let project = create_project();
    for (index, layout) in RESPONSE_LAYOUTS.iter().enumerate() {
        let body = create_body(layout);
        let api = MockUpstream::new(move |_| MockResponse::json(200, &body));
        let mut max_ping_latency = Duration::ZERO;
        let table_cells = ["plain", "select", "text", "steps"].map(|kind| {
            let tool = format!("{kind}{index}");
            let mut client =
                Client::spawn(&mut build_server_command(&project, ServerMode::Compiled, &api));
            client.initialize(json!({}));
            let cpu_microseconds =
                measure_median(5, || measure_cpu_per_call(&mut client, &tool, &json!({}), 1));
            max_ping_latency = max_ping_latency.max(measure_max_ping_latency(&mut client, &tool));
            let peak_bytes = read_peak_mib(client.pid()) * f64::from(1 << 20);
            format!("{:.0}, {:.1}x", cpu_microseconds / 1e3, peak_bytes / RESPONSE_BYTES as f64)
        });
        println!(
            "| {} | {} | {:.0} |",
            layout.name,
            table_cells.join(" | "),
            max_ping_latency.as_secs_f64() * 1e3
        );
    }
}

/// Pings every millisecond during a call of `tool`, and returns the maximum latency.
fn measure_max_ping_latency(client: &mut Client, tool: &str) -> Duration {
    let id = client.start_request("tools/call", json!({"name": tool}));
    let mut max_latency = Duration::ZERO;
    while client.pending_messages.is_empty() {
        let start_time = Instant::now();
        client.request_result("ping", json!({}));
        max_latency = max_latency.max(start_time.elapsed());
        thread::sleep(Duration::from_millis(1));
    }
    client.wait_for_response(id);
    max_latency
}
