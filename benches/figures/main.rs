//! `cargo bench`: prints mcpgen's measurements as Markdown tables. Requires Linux for `/proc`.
//!
//! Arguments select the sections to run: `cargo bench -- calls responses`.

#[path = "../../tests/support/mod.rs"]
pub mod support;

mod access;
mod builds;
mod inputs;
mod measurement;
mod responses;

use std::process::Command;

use serde_json::json;

use measurement::{
    HttpClient, Server, measure_cpu_per_call, measure_median, read_peak_mib, time_command,
};
use support::{Client, MockResponse, MockUpstream, Project, ServerMode, create_mcpgen_command};

fn main() {
    let selected_names: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let sections: [(&str, fn()); 9] = [
        ("calls", benchmark_calls),
        ("access", access::benchmark_access),
        ("large", benchmark_large_spec),
        ("packaging", benchmark_packaging),
        ("actions", benchmark_actions),
        ("responses", responses::benchmark_responses),
        ("builds", builds::benchmark_builds),
        ("commands", benchmark_commands),
        ("graphql", benchmark_graphql),
    ];
    for (name, run_section) in sections.into_iter().filter(|(name, _)| {
        selected_names.is_empty() || selected_names.iter().any(|item| item == name)
    }) {
        println!("\n## {name}\n");
        run_section();
    }
}

fn print_table_header(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

const MODES: [(&str, ServerMode); 2] =
    [("compiled", ServerMode::Compiled), ("served", ServerMode::Served)];

fn build_server_command(project: &Project, mode: ServerMode, api: &MockUpstream) -> Command {
    connect_to_api(project.create_server_command(mode), api)
}

fn connect_to_api(mut command: Command, api: &MockUpstream) -> Command {
    command.env("BENCH_BASE_URL", &api.url).env("BENCH_TOKEN", "a-token-to-redact");
    command
}

/// Packages the project as a skill, and returns a command for the skill's runtime.
fn build_packaged_command(project: &Project, api: &MockUpstream) -> Command {
    let paths = project.run_mcpgen(&["package", "--format", "skill"]).assert_exit_code(0).stdout;
    let manifest =
        project.resolve_path(paths.lines().find(|path| path.ends_with(".manifest")).unwrap());
    connect_to_api(Command::new(manifest.with_file_name("bench")), api)
}

fn list_server_commands(project: &Project, api: &MockUpstream) -> [(&'static str, Command); 3] {
    let [compiled_server, interpreted_server] =
        MODES.map(|(name, mode)| (name, build_server_command(project, mode, api)));
    [compiled_server, ("packaged", build_packaged_command(project, api)), interpreted_server]
}

/// Responds to `/things0/N` with N rows of about 95 bytes each.
fn start_api() -> MockUpstream {
    MockUpstream::new(|request| {
        MockResponse::json(
            200,
            inputs::create_rows(request.path().rsplit('/').next().unwrap().parse().unwrap()),
        )
    })
}

fn create_imported_project(operation_count: usize) -> Project {
    let project = Project::empty();
    project.write("api.json", inputs::create_openapi_document(operation_count));
    project
        .run_mcpgen(&[
            "from-openapi",
            "api.json",
            "--name",
            "bench",
            "--out",
            ".",
            "--expose",
            "all",
        ])
        .assert_exit_code(0);
    project.append("mcpgen.yaml", &inputs::create_tests_yaml(operation_count));
    project
}

/// Returns the milliseconds from process start to the `tools/list` response, and the connected
/// client.
fn measure_startup(command: &mut Command) -> (f64, Client) {
    let mut client = None;
    let median_ms = measure_median(15, || {
        client = None;
        let start_time = std::time::Instant::now();
        let client = client.insert(Client::spawn(command));
        client.initialize(json!({}));
        assert!(!client.list_tools().is_empty());
        start_time.elapsed().as_secs_f64() * 1e3
    });
    (median_ms, client.unwrap())
}

fn benchmark_calls() {
    print_table_header(&[
        "Three operations",
        "Start ms",
        "CPU µs, 1 KB",
        "CPU µs, 40 KB",
        "Peak MiB",
    ]);
    let (project, api) = (create_imported_project(3), start_api());
    let measure_row = |label: String, startup_time: String, server: &mut dyn Server| {
        let [small_response_cpu_time, large_response_cpu_time] = [10, 420].map(|rows| {
            measure_cpu_per_call(server, "get_thing0", &json!({"id": rows.to_string()}), 2000)
        });
        println!(
            "| {label} | {startup_time} | {small_response_cpu_time:.0} | {large_response_cpu_time:.0} | {:.1} |",
            read_peak_mib(server.pid())
        );
    };
    for (name, mut command) in list_server_commands(&project, &api) {
        let (median_ms, mut client) = measure_startup(&mut command);
        measure_row(format!("{name}, stdio"), format!("{median_ms:.1}"), &mut client);
        let mut http_client = HttpClient::spawn(&mut command);
        measure_row(format!("{name}, HTTP"), String::new(), &mut http_client);
        // The fast path accepts only the standard `Accept` header.
        http_client.accept_header = "application/json;q=1, text/event-stream";
        measure_row(format!("{name}, HTTP without the fast path"), String::new(), &mut http_client);
    }
}

fn benchmark_large_spec() {
    print_table_header(&["1,200 operations", "Start ms", "Peak MiB"]);
    let (project, api) = (create_imported_project(1200), start_api());
    for (name, mut command) in list_server_commands(&project, &api) {
        let (median_ms, client) = measure_startup(&mut command);
        println!("| {name} | {median_ms:.0} | {:.1} |", read_peak_mib(client.pid()));
    }
}

/// Uses the document at `OPENAPI_DOCUMENT`, or a generated document with 1,200 operations. With
/// `expose: search` the tool list is short, which maximizes the manifest's share of start-up time.
fn benchmark_packaging() {
    print_table_header(&["Large API, `expose: search`", "Start ms", "Peak MiB"]);
    let (project, api) = (Project::empty(), start_api());
    let document = std::env::var("OPENAPI_DOCUMENT").unwrap_or_else(|_| {
        project.write("api.json", inputs::create_openapi_document(1200));
        "api.json".to_owned()
    });
    project
        .run_mcpgen(&[
            "from-openapi",
            &document,
            "--name",
            "bench",
            "--out",
            ".",
            "--expose",
            "search",
        ])
        .assert_exit_code(0);
    for (name, mut command) in list_server_commands(&project, &api) {
        let (median_ms, client) = measure_startup(&mut command);
        println!("| {name} | {median_ms:.1} | {:.1} |", read_peak_mib(client.pid()));
    }
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).args(["package", "--format", "npm"]);
    let median_ms = measure_median(5, || time_command(&mut command).0);
    println!("\n`package --format npm`: {median_ms:.0} ms");
}

fn benchmark_actions() {
    print_table_header(&[
        "CPU µs a call",
        "Compiled, 10 rows",
        "400",
        "4,000",
        "Served, 10 rows",
        "400",
        "4,000",
    ]);
    let (project, api) = (Project::new(inputs::ACTIONS_SPEC), start_api());
    inputs::write_fixtures(&project);
    let mut clients = MODES.map(|(_, mode)| {
        Client::spawn(build_server_command(&project, mode, &api).env("DATA", project.root()))
    });
    for tool in clients[0].list_tools().iter().filter_map(|tool| tool["name"].as_str()) {
        let measurements = clients.iter_mut().flat_map(|client| {
            inputs::ROW_COUNTS.map(|rows| {
                let arguments = json!({"rows": rows});
                format!(
                    "{:.0}",
                    measure_median(5, || measure_cpu_per_call(client, tool, &arguments, 100))
                )
            })
        });
        println!("| `{tool}` | {} |", measurements.collect::<Vec<_>>().join(" | "));
    }
}

fn benchmark_commands() {
    const OPERATION_COUNTS: [usize; 3] = [3, 1200, 12_000];
    print_table_header(&["Milliseconds (peak MiB)", "3 operations", "1,200", "12,000"]);
    let projects = OPERATION_COUNTS.map(create_imported_project);
    let lines = [
        "from-openapi api.json --name bench --out fresh --expose all",
        "validate",
        "generate",
        "generate --check",
        "list",
        "call get_thing0 id=1 --dry-run",
        "diff . .",
        "register --client cursor --print",
        "test",
        "package --format npm --out fresh",
        "new bench --out fresh",
    ];
    for line in lines {
        let measurements = projects.iter().map(|project| {
            let mut peak_mib = 0.0;
            let median_ms = measure_median(5, || {
                let _ = std::fs::remove_dir_all(project.resolve_path("fresh"));
                let median_ms;
                (median_ms, peak_mib) = time_command(
                    create_mcpgen_command()
                        .current_dir(project.root())
                        .env("BENCH_TOKEN", "token")
                        .args(line.split(' ')),
                );
                median_ms
            });
            format!("{median_ms:.0} ({peak_mib:.0})")
        });
        let label = [" api.json", " --out"]
            .iter()
            .fold(line, |remainder, delimiter| remainder.split(delimiter).next().unwrap());
        println!("| `{label}` | {} |", measurements.collect::<Vec<_>>().join(" | "));
    }
}

/// The GraphQL benchmark requires the packages that `npm ci --prefix tests/clients` installs.
fn benchmark_graphql() {
    print_table_header(&["GitHub's GraphQL schema", "`from-graphql` ms", "Peak MiB"]);
    let package =
        support::get_repository_root().join("tests/clients/node_modules/@octokit/graphql-schema");
    for file in ["schema.graphql", "schema.json"] {
        let mut peak_mib = 0.0;
        let median_ms = measure_median(5, || {
            let (project, mut command) = (Project::empty(), create_mcpgen_command());
            command.current_dir(project.root()).arg("from-graphql").arg(package.join(file));
            let median_ms;
            (median_ms, peak_mib) = time_command(command.args(["--name", "github"]));
            median_ms
        });
        println!("| `{file}` | {median_ms:.0} | {peak_mib:.0} |");
    }
}
