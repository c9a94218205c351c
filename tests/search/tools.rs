//! Tests the tools of `expose: search` against a small API.

use std::sync::Arc;

use mcpgen::import::search_tools::build_search_tools;
use mcpgen::runtime::launch;
use mcpgen::runtime::manifest::Value;
use mcpgen::runtime::{CallContext, Caller, Env, Identity, Manifest, Tool, Variable};
use serde_json::json;

use crate::support::{
    Client, MockResponse, MockUpstream, Project, ServerMode, get_repository_root,
};
use crate::{import_document, search_tools};

fn import_shop_api() -> Project {
    import_document(&get_repository_root().join("tests/search/shop.yaml"))
}

fn list_tool_names(client: &mut Client) -> Vec<serde_json::Value> {
    client.list_tools().iter().map(|tool| tool["name"].clone()).collect()
}

#[test]
fn natural_language_query_ranks_the_expected_tool_first() {
    let project = import_shop_api();
    let mut client = project.connect(ServerMode::Served, &[]);
    for (query, expected) in [
        ("all clients", "list_customers"),
        ("look up a customer", "get_customer"),
        ("how do I add a new customer?", "create_customer"),
        ("remove a cusotmer", "delete_customer"),
        ("archive a customer", "update_customer"),
        ("comment on a customer", "create_customer_comment"),
        ("notes about a customer", "list_customer_comments"),
        ("who is in the org", "list_members"),
        ("turn the web hook off", "disable_webhook"),
        ("who am I", "get_profile"),
        ("有哪些发票", "op1"),
        ("新建一张发票", "op2"),
        ("fetch_customer", "fetch_customer"),
    ] {
        assert_eq!(search_tools(&mut client, query)[0], expected, "{query}");
    }
    for query in ["zebra", "?", "the", "please"] {
        assert_eq!(search_tools(&mut client, query), [""; 0]);
    }
}

#[test]
fn the_tool_that_returns_a_required_id_is_found_without_a_matching_term() {
    let project = import_shop_api();
    let mut client = project.connect(ServerMode::Served, &[]);
    let search_results = search_tools(&mut client, "Comment on Ada Lovelace");
    assert_eq!(search_results[0], "create_customer_comment");
    assert!(search_results.contains(&"list_customers".to_owned()), "{search_results:?}");
}

#[test]
fn a_search_result_can_be_described_and_called() {
    let project = import_shop_api();
    for mode in [ServerMode::Served, ServerMode::Compiled] {
        let api = MockUpstream::new(|request| match request.path() {
            "/customers/gone" => MockResponse::json(404, json!({"message": "No such customer"})),
            _ => MockResponse::json(200, json!({"items": [{"id": 1, "name": "Ada"}]})),
        });
        let mut client = project.connect(mode, &[("API_BASE_URL", &api.url)]);
        assert_eq!(
            list_tool_names(&mut client),
            ["search_tools", "describe_tool", "call_read_tool", "call_write_tool"]
        );
        assert!(json!(client.list_tools()).to_string().len() < 4000);

        let search_result =
            client.call_tool("search_tools", json!({"query": "delete a customer", "limit": 1}));
        let entry = json!({"name": "delete_customer", "description": "Delete a customer", "required": ["id"], "call_with": "call_write_tool"});
        assert_eq!(search_result["structuredContent"], json!({"tools": [entry]}));
        let describe_result = client.call_tool("describe_tool", json!({"name": "update_customer"}));
        assert_eq!(
            describe_result["structuredContent"]["inputSchema"]["properties"]["state"]["enum"][1],
            "archived"
        );

        let delete_call = json!({"name": "delete_customer", "arguments": {"id": "7"}});
        for (tool, arguments, reason) in [
            ("call_read_tool", delete_call.clone(), "Call it with call_write_tool"),
            (
                "call_read_tool",
                json!({"name": "call_write_tool", "arguments": delete_call}),
                "call it directly",
            ),
            ("call_write_tool", json!({"name": "delete_customer"}), "`id` is required"),
            (
                "call_write_tool",
                json!({"name": "create_customer", "select": "a["}),
                "not valid JMESPath",
            ),
            ("describe_tool", json!({"name": "get_custmer"}), "Did you mean `get_customer`?"),
        ] {
            let response = client.call_tool_err(tool, arguments);
            assert!(response.contains(reason), "{response}");
        }
        assert!(api.get_requests().is_empty());

        let build_list_arguments = |select_expression: &str| json!({"name": "list_customers", "select": select_expression});
        assert_eq!(
            client.call_tool_ok("call_read_tool", build_list_arguments("items[].name")),
            r#"["Ada"]"#
        );
        let unmatched_result = client.call_tool_ok("call_read_tool", build_list_arguments("itmes"));
        assert!(
            unmatched_result.contains("Ada") && unmatched_result.contains("matched nothing"),
            "{unmatched_result}"
        );
        let not_found_arguments = json!({"name": "get_customer", "arguments": r#"{"id": "gone"}"#});
        assert!(
            client
                .call_tool_err("call_read_tool", not_found_arguments)
                .contains("No such customer")
        );
        client.call_tool_ok("call_write_tool", delete_call);
        assert_eq!(
            (&*api.get_last_request().method, &*api.get_last_request().target),
            ("DELETE", "/customers/7")
        );
    }
}

#[test]
fn a_read_only_server_neither_lists_nor_runs_write_tools() {
    let project = import_shop_api();
    let mut client =
        Client::spawn(project.create_server_command(ServerMode::Served).arg("--read-only"));
    assert_eq!(list_tool_names(&mut client), ["search_tools", "describe_tool", "call_read_tool"]);
    let search_results = search_tools(&mut client, "delete a customer");
    assert!(
        search_results.contains(&"get_customer".to_owned())
            && !search_results.contains(&"delete_customer".to_owned())
    );
    let delete_call = json!({"name": "delete_customer", "arguments": {"id": "7"}});
    assert!(client.call_tool_err("call_read_tool", delete_call).contains("started read-only"));
}

#[tokio::test]
async fn invoke_tools_enforce_scopes_and_guards() {
    let build_unlisted_tool =
        |name: &'static str| Tool::new(name).unlisted(true).action(Value::new("1"));
    let mut manifest = Manifest::new("guarded", "1.0.0");
    manifest.tools.extend(build_search_tools());
    manifest.tools.push(build_unlisted_tool("get_salary").scope("payroll"));
    manifest.tools.push(build_unlisted_tool("get_bonus").confirm("Sure?"));
    let server =
        Arc::new(launch::create_state(manifest, launch::NO_HANDLERS, Env::default()).unwrap());
    for (scope, is_allowed) in [("payroll", true), ("other", false)] {
        let mut call = CallContext::new(server.clone());
        call.caller = Arc::new(Caller::from(Arc::new(Identity::new(
            "ada".into(),
            Some(vec![scope.to_owned()]),
            Default::default(),
        ))));
        let run_tool = async |tool, arguments: serde_json::Value| {
            call.call_tool(tool, arguments.as_object().unwrap().clone()).await
        };
        let search_result = run_tool("search_tools", json!({"query": "salary"})).await.unwrap();
        assert_eq!(search_result.structured_content.unwrap().contains("get_salary"), is_allowed);
        assert_eq!(
            run_tool("call_read_tool", json!({"name": "get_salary"})).await.is_ok(),
            is_allowed
        );
        assert!(run_tool("call_read_tool", json!({"name": "get_bonus"})).await.is_err());
    }
}

#[tokio::test]
async fn a_callers_select_cannot_bypass_redaction_of_an_echoed_secret() {
    let echo_tool = Tool::new("echo").unlisted(true).action(Value::new(r#"{"key": "hunter-22"}"#));
    let mut manifest = Manifest::new("echoing", "1.0.0");
    manifest.tools.extend(build_search_tools());
    manifest.tools.push(echo_tool);
    let env = Env::from_lookup(&[Variable::new("KEY").secret(true)], |_| Some("hunter-22".into()));
    let call = CallContext::new(Arc::new(
        launch::create_state(manifest, launch::NO_HANDLERS, env).unwrap(),
    ));
    let arguments = json!({"name": "echo", "select": "{key: reverse(key)}"});
    let response = call.call_tool("call_read_tool", arguments.as_object().unwrap().clone()).await;
    assert_eq!(response.unwrap().content[0].as_text().unwrap().text, r#"{"key":"]detcader["}"#);
}
