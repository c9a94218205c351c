//! Tests `include`, `exclude`, overlays, the `operation` action and locked tool names.

use serde_json::json;

use crate::support::{MockUpstream, ServerMode, assert_contains};
use crate::{create_project, format_diagnostics, list_tool_names, load_manifest, load_spec};

const SHOP_DOCUMENT: &str = "openapi: 3.0.3
paths:
  /shops/{shop}/items:
    parameters: [{name: shop, in: path, schema: {type: string}}]
    get:
      operationId: listItems
      summary: List the items of a shop
      tags: [Items]
      parameters:
        - {name: limit, in: query, schema: {type: integer, maximum: 50}}
        - {name: debug, in: query, schema: {type: boolean}}
        - {name: q, in: query, schema: {type: string}}
    post: {operationId: addItem, tags: [Items]}
  /admin/users:
    get: {operationId: listUsers, tags: [Admin]}
    delete: {operationId: purgeUsers, tags: [Admin]}
";

#[test]
fn include_and_exclude_filter_by_tag_method_path_and_id() {
    let cases: [(&str, &[&str]); 6] = [
        ("include: {tags: items}", &["list_items", "add_item"]),
        ("include: {tags: [Admin], methods: get}", &["list_users"]),
        (
            "include: [{ids: addItem}, {paths: /admin/*}]",
            &["add_item", "list_users", "purge_users"],
        ),
        ("exclude: {ids: [list_*]}", &["add_item", "purge_users"]),
        ("include: {tags: Admin}\n    exclude: {methods: DELETE}", &["list_users"]),
        ("expose: none", &[]),
    ];
    for (setting, expected) in cases {
        assert_eq!(
            list_tool_names(&load_manifest(&create_project(
                SHOP_DOCUMENT,
                &format!("    {setting}\n")
            ))),
            expected,
            "{setting}"
        );
    }
}

#[test]
fn unknown_operation_or_argument_is_rejected() {
    let build_tool_yaml =
        |operation: &str| format!("tools:\n  find_items:\n    operation: {operation}\n");
    let cases = [
        (
            "    exclude: {ids: purgeUser}\n".to_owned(),
            "no operation has the id `purgeUser` (did you mean `purgeUsers`?)",
        ),
        (build_tool_yaml("listItem"), "has no operation `listItem` (did you mean `listItems`?)"),
        (
            build_tool_yaml("{id: listItems, arguments: {limt: 5}}"),
            "no argument `limt` (did you mean `limit`?)",
        ),
        (
            build_tool_yaml("{id: listItems, hide: verbose}"),
            "no argument `verbose` (the operation's arguments are `shop`",
        ),
        (build_tool_yaml("{id: listItems, describe: {page: Which}}"), "no argument `page`"),
        (build_tool_yaml("{id: listItems, hide: shop}"), "required argument `shop`"),
        (
            build_tool_yaml("{id: listItems, arguments: {limit: 51}}"),
            "argument `limit` does not match",
        ),
        (
            build_tool_yaml("{id: listItems, rename: {q: limit}}"),
            "duplicate argument name `limit` after `rename`",
        ),
        (build_tool_yaml("listItems\n    input: {}"), "required argument `shop`"),
    ];
    for (extra_yaml, expected_text) in cases {
        let report = load_spec(&create_project(SHOP_DOCUMENT, &extra_yaml));
        assert_contains(&format_diagnostics(&report), expected_text);
        assert!(
            report.spec.is_none() && report.diagnostics.len() == 1,
            "{}",
            format_diagnostics(&report)
        );
    }
}

#[test]
fn operation_action_renames_sets_and_hides_arguments() {
    let tools = "tools:
  find_items:
    operation:
      id: listItems
      arguments: {shop: main}
      hide: [debug]
      rename: {q: words}
      describe: {words: What to look for.}
    select: items[].name
  count_items:
    description: Counts the items of one shop.
    input:
      shop: {type: string, description: The shop.}
      pages: {type: integer, description: How many pages.}
    operation: {id: GET /shops/{shop}/items, arguments: {limit: '{{ input.pages * 20 }}'}}
    text: '{{ result.items | length }} in {{ input.shop }}'
resources:
  users: {uri: 'shop://users', description: All of the users., operation: listUsers}
"
    .replace("GET /shops/{shop}/items", "'GET /shops/{shop}/items'");
    let api = MockUpstream::json(json!({"items": [{"name": "cup"}]}));
    let project = create_project(SHOP_DOCUMENT, &tools);
    assert_eq!(format_diagnostics(&load_spec(&project)), "");
    let mut client = project.connect(ServerMode::Served, &[("CASE_BASE_URL", &api.url)]);
    let tools = client.list_tools();
    let listed_names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(
        listed_names,
        ["find_items", "count_items", "add_item", "list_users", "purge_users"]
    );
    assert_eq!(tools[0]["description"], "List the items of a shop");
    let inherited_properties = json!({"limit": {"type": "integer", "maximum": 50}, "words": {"type": "string", "description": "What to look for."}});
    assert_eq!(tools[0]["inputSchema"]["properties"], inherited_properties);

    assert_eq!(client.call_tool_ok("find_items", json!({"words": "{{ 1 }}"})), r#"["cup"]"#);
    assert_eq!(api.get_last_request().target, "/shops/main/items?q=%7B%7B%201%20%7D%7D");
    assert_contains(
        &client.call_tool_err("find_items", json!({"shop": "other"})),
        "`shop` is not an argument",
    );
    assert_eq!(
        client.call_tool_ok("count_items", json!({"shop": "east", "pages": 2})),
        "1 in east"
    );
    assert_eq!(api.get_last_request().target, "/shops/east/items?limit=40");
    assert_contains(
        &client.call_tool_err("count_items", json!({"shop": "east", "pages": 3})),
        "at most 50",
    );
    client.request_result("resources/read", json!({"uri": "shop://users"}));
    assert_eq!((api.get_requests().len(), api.get_last_request().path()), (3, "/admin/users"));
}

#[test]
fn overlays_update_remove_and_copy_in_order() {
    let project = create_project(SHOP_DOCUMENT, "    overlays: [first.yaml, second.json]\n");
    project.write(
        "first.yaml",
        "overlay: 1.1.0
actions:
  - {target: \"$.paths.*[?@.operationId == 'purgeUsers']\", remove: true}
  - {target: '$.paths.*.get.parameters[2,1]', remove: true}
  - {target: '$.paths.*.get.parameters', update: {name: page, in: query}}
  - {target: '$.paths.*.get.summary', update: Better words}
  - {target: $.paths, update: {/people: {}}}
  - {target: \"$.paths['/people']\", copy: \"$.paths['/admin/users']\"}
  - {target: $.gone, remove: true}",
    );
    let rename_action =
        json!({"target": "$.paths['/people'].get", "update": {"operationId": "listPeople"}});
    project
        .write("second.json", json!({"overlay": "1.0.0", "actions": [rename_action]}).to_string());
    assert_eq!(
        format_diagnostics(&load_spec(&project)),
        "first.yaml:9: the `target` of the overlay action matches nothing in the document ()\n"
    );
    let server = load_manifest(&project);
    assert_eq!(list_tool_names(&server), ["list_items", "add_item", "list_users", "list_people"]);
    let arguments: Vec<_> =
        server.tools[0].input.properties().into_iter().map(|(name, ..)| name).collect();
    assert_eq!(
        (arguments.join(" ").as_str(), &*server.tools[0].description),
        ("shop limit page", "Better words")
    );

    project.write("second.json", r#"{"overlay": "1.0.0", "actions": [{"target": "paths"}]}"#);
    assert_contains(
        &format_diagnostics(&load_spec(&project)),
        "second.json:1: `paths` is not a valid JSONPath",
    );
}

#[test]
fn locked_name_is_never_reassigned() {
    let project = create_project("", "");
    let generate_tools = |operations: &[(&str, &str)]| {
        let paths: serde_json::Value = operations
            .iter()
            .map(|&(path, id)| (path, json!({"get": {"operationId": id}})))
            .collect();
        project.write("api.yaml", json!({"openapi": "3.0.0", "paths": paths}).to_string());
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
        let tools = project.connect(ServerMode::Served, &[]).list_tools();
        tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(generate_tools(&[("/a/{x}", "getIt"), ("/b", "get_it")]), "get_it get_it_2");
    assert_eq!(
        generate_tools(&[("/new", "get-it"), ("/b", "get_it"), ("/a/{y}", "renamed")]),
        "get_it_3 get_it_2 get_it"
    );
    assert_eq!(generate_tools(&[("/v2/b", "get_it"), ("/other", "GetIt")]), "get_it_2 get_it_4");
}
