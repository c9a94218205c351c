//! Runs the projects in `examples/` end to end.

use serde_json::json;

use crate::edit_file;
use crate::support::{
    Client, CommandOutput, MockResponse, MockUpstream, Project, ServerMode, assert_contains_all,
    create_cargo_command, create_mcpgen_command,
};

#[test]
fn deploy_status_is_committed_up_to_date_and_has_no_sql_driver() {
    let project = Project::example("deploy-status");
    let check_output = project.run_mcpgen(&["generate", "--check"]);
    assert_eq!(
        check_output.exit_code,
        Some(0),
        "run `mcpgen generate examples/deploy-status`:\n{}",
        check_output.stdout
    );
    let lockfile = project.read("Cargo.lock");
    assert!(
        lockfile.contains("\"reqwest\"")
            && !lockfile.contains("sqlite")
            && !lockfile.contains("postgres")
    );
}

#[test]
fn deploy_status_behaves_identically_served_and_compiled() {
    let project = Project::example("deploy-status");
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    // The first path segment selects the commit that the mock API returns for production.
    let api = MockUpstream::new(|request| match Vec::from_iter(request.path().split('/'))[..] {
        ["", _, "deploys", "staging", "status"] => {
            MockResponse::json(200, json!({"version": "2.4.1", "commit": "9f3c2ab"}))
        }
        ["", "nothing", ..] => MockResponse::json(404, json!({"error": "not found"})),
        ["", commit, ..] => MockResponse::json(200, json!({"version": "2.4.0", "commit": commit})),
        _ => MockResponse::new(400, ""),
    });
    for mode in [ServerMode::Served, ServerMode::Compiled] {
        let connect_client = |production_commit: &str| {
            let url = format!("{}/{production_commit}", api.url);
            project
                .connect(mode, &[("INTERNAL_API_URL", &url), ("INTERNAL_API_TOKEN", "t0ken-value")])
        };
        let mut client = connect_client("nothing");
        let tools = client.list_tools();
        assert_eq!(
            tools[0]["inputSchema"]["properties"]["environment"]["enum"],
            json!(["staging", "production"])
        );
        assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));

        let status = client.call_tool_ok("get_deploy_status", json!({"environment": "staging"}));
        assert_eq!(
            status.trim_end(),
            "staging runs 2.4.1.\n\n{\n  \"version\": \"2.4.1\",\n  \"commit\": \"9f3c2ab\"\n}"
        );
        assert_eq!(api.get_last_request().header("authorization"), Some("Bearer t0ken-value"));
        let not_found_error =
            client.call_tool_err("get_deploy_status", json!({"environment": "production"}));
        assert_eq!(not_found_error, "Nothing is deployed to production yet.");
        assert_contains_all(
            &client.call_tool_err("get_deploy_status", json!({"environment": "test"})),
            &["staging"],
        );

        for (production_commit, expected_text) in [
            ("9f3c2ab", "Staging and production both run commit 9f3c2ab."),
            ("71d0e44", "The commits differ: staging runs 9f3c2ab, and production runs 71d0e44."),
        ] {
            assert_eq!(
                connect_client(production_commit).call_tool_ok("compare_deploys", json!({})),
                expected_text
            );
        }
        let unset_variable_error = project
            .connect(mode, &[])
            .call_tool_err("get_deploy_status", json!({"environment": "staging"}));
        assert_contains_all(&unset_variable_error, &["INTERNAL_API_"]);
    }
}

#[test]
fn mixed_example_joins_an_operation_and_sql_in_a_handler_that_regeneration_preserves() {
    const HANDLER_PATH: &str = "src/handlers/find_late_orders.rs";
    let project = Project::example("mixed");
    let handler_source = project.read(HANDLER_PATH);
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    let new_input =
        "      note: { type: string, optional: true, description: Why }\n      service:\n";
    edit_file(&project, "mcpgen.yaml", "      service:\n", new_input);

    let database_path = project.resolve_path("shop.db");
    let orders_sql = "CREATE TABLE orders (id, customer, parcel);
        INSERT INTO orders VALUES (1, 'ada', 'P3'), (2, 'ada', 'P7'), (3, 'bob', 'P9');";
    rusqlite::Connection::open(&database_path).unwrap().execute_batch(orders_sql).unwrap();
    let carrier_api = MockUpstream::new(|request| {
        let day_count: u32 = request.path().strip_prefix("/parcels/P").unwrap().parse().unwrap();
        MockResponse::json(200, json!({"status": "moving", "days_in_transit": day_count}))
    });
    let variables =
        [("ORDERS_DB", database_path.to_str().unwrap()), ("MIXED_BASE_URL", &carrier_api.url)];
    let mut client = project.connect(ServerMode::Compiled, &variables);
    let mut list_late_orders = |arguments| {
        client.call_tool("find_late_orders", arguments)["structuredContent"]["late"].clone()
    };
    assert_eq!(list_late_orders(json!({"customer": "ada"})), json!([{"order": 2, "days_late": 2}]));
    assert_eq!(
        list_late_orders(json!({"customer": "ada", "service": "express"}))[0],
        json!({"order": 1, "days_late": 1})
    );
    project.run_mcpgen(&["test"]).assert_exit_code(0);

    edit_file(&project, "mcpgen.yaml", "[standard, express]", "[standard, express, overnight]");
    project.run_mcpgen(&["generate", "--force"]).assert_exit_code(0);
    assert_eq!(project.read(HANDLER_PATH), handler_source);
    let errors = CommandOutput::from_command(
        create_cargo_command(project.root()).args(["build", "--locked"]),
    )
    .assert_exit_code(101)
    .stderr;
    assert_contains_all(&errors, &["Service::Overnight` not covered", "due to 1 previous error"]);
}

#[test]
fn joined_example_reads_a_database_a_graphql_api_and_an_mcp_server_in_one_tool() {
    let project = Project::example("joined");
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
    project.run_mcpgen(&["test"]).assert_exit_code(0);

    let database_path = project.resolve_path("services.db");
    let services_sql = "CREATE TABLE services (name, team, runbook);
        INSERT INTO services VALUES ('gateway', 'platform', 'network');";
    rusqlite::Connection::open(&database_path).unwrap().execute_batch(services_sql).unwrap();
    let tracker_api =
        MockUpstream::json(json!({"data": {"incidents": [{"title": "Packet loss"}]}}));
    let runbooks_server = Client::spawn(
        create_mcpgen_command()
            .arg("serve")
            .arg(project.resolve_path("runbooks.yaml"))
            .args(["--http", "127.0.0.1:0"]),
    );
    let runbooks_url = format!("http://{}/mcp", runbooks_server.wait_for_http_address());
    let variables = [
        ("SERVICES_DB", database_path.to_str().unwrap()),
        ("TRACKER_URL", &tracker_api.url),
        ("RUNBOOKS_URL", &runbooks_url),
    ];
    let saved_tool_list = project.read("runbooks.mcp.json");
    let mut refresh_command = create_mcpgen_command();
    refresh_command.args(["generate", "--refresh"]).arg(project.root()).envs(variables);
    CommandOutput::from_command(&mut refresh_command).assert_exit_code(0);
    assert_eq!(project.read("runbooks.mcp.json"), saved_tool_list);

    for mode in [ServerMode::Served, ServerMode::Compiled] {
        let mut client = project.connect(mode, &variables);
        assert_eq!(
            client.call_tool("get_service_briefing", json!({"service": "gateway"}))["structuredContent"],
            json!({"team": "platform", "open_incidents": ["Packet loss"], "first_step": "Check the load balancer."})
        );
    }
}
