//! The synthetic API, responses and data that the benchmark uses.

use serde_json::{Value, json};

use crate::support::Project;

pub const ROW_COUNTS: [usize; 3] = [10, 400, 4000];

pub const ACTIONS_SPEC: &str = r#"mcpgen: 1
name: actions
version: 1.0.0
env: { BENCH_BASE_URL: {}, BENCH_TOKEN: { secret: true }, DATA: {} }
limits: { result_chars: 1000000, rows: 10000 }
sources:
  api: { url: "{{ env.BENCH_BASE_URL }}", auth: { bearer: "{{ env.BENCH_TOKEN }}" } }
  db: { sqlite: "{{ env.DATA }}/rows.db" }
  data: { directory: "{{ env.DATA }}" }
tools:
  http:
    description: &about One action.
    input: &rows { rows: { type: integer } }
    http: &get { path: "/things/{{ input.rows }}" }
  http_select: { description: *about, input: *rows, http: *get, select: "history[?healthy].{id: id, commit: commit}" }
  http_text: { description: *about, input: *rows, http: *get, text: "{% for row in result.history %}{{ row.id }} {{ row.commit }}\n{% endfor %}" }
  http_cut: { description: *about, input: *rows, http: *get, limits: { result_chars: 500 } }
  steps: { description: *about, input: *rows, steps: [{ name: first, http: *get }, { name: second, http: *get }] }
  value: { description: *about, input: *rows, value: "{{ range(input.rows) }}" }
  sql: { description: *about, input: *rows, sql: { statement: "SELECT * FROM history LIMIT :rows" } }
  file: { description: *about, input: *rows, file: { path: "{{ input.rows }}.json" } }
  command: { description: *about, input: *rows, command: [cat, "{{ env.DATA }}/{{ input.rows }}.json"] }
"#;

pub fn create_rows(row_count: usize) -> Value {
    let build_row = |id: usize| json!({"id": id, "commit": format!("{:040x}", id * 7919), "by": "release-bot", "healthy": !id.is_multiple_of(7)});
    json!({"version": "4.2.0", "history": (0..row_count).map(build_row).collect::<Value>()})
}

pub fn write_fixtures(project: &Project) {
    ROW_COUNTS.into_iter().for_each(|row_count| {
        project.write(&format!("{row_count}.json"), create_rows(row_count).to_string())
    });
    let database = rusqlite::Connection::open(project.resolve_path("rows.db")).unwrap();
    let create_table_sql = "CREATE TABLE history AS SELECT value ->> 'id' AS id, value ->> 'commit' AS sha, value ->> 'by' AS author FROM json_each(?1, '$.history')";
    database.execute(create_table_sql, [create_rows(4000).to_string()]).unwrap();
}

/// Creates a document of about 9 KB per operation, mostly responses and examples, as in large
/// public documents.
pub fn create_openapi_document(operation_count: usize) -> String {
    let build_string_schema = |subject: &str| json!({"type": "string", "description": format!("The {subject}, as the service last saw it.")});
    let (mut paths, mut schemas) = (json!({}), json!({}));
    for operation_index in 0..operation_count {
        let (resource_index, method) =
            (operation_index / 3, ["get", "put", "delete"][operation_index % 3]);
        let fields: Value = (0..8)
            .map(|field| {
                (
                    format!("field{field}"),
                    build_string_schema(&format!("field {field} of thing {resource_index}")),
                )
            })
            .collect();
        schemas[format!("Thing{resource_index}")] = json!({"type": "object", "properties": fields});
        let content = json!({"application/json": {"schema": {"$ref": format!("#/components/schemas/Thing{resource_index}")}, "example": create_rows(if method == "put" { 12 } else { 24 })}});
        let operation = &mut paths[format!("/things{resource_index}/{{id}}")][method];
        *operation = json!({
            "operationId": format!("{method}Thing{resource_index}"),
            "tags": [format!("group{}", resource_index / 10)],
            "description": format!("Use this to {method} thing {resource_index}. ").repeat(6),
            "parameters": [{"name": "id", "in": "path", "required": true, "schema": build_string_schema("id")}, {"name": "view", "in": "query", "schema": build_string_schema("view")}],
            "responses": {"200": {"description": "The thing", "content": content}},
        });
        if method == "put" {
            operation["requestBody"] = json!({"content": content});
        }
    }
    let document = json!({
        "openapi": "3.0.3",
        "info": {"title": "Bench", "version": "1"},
        "servers": [{"url": "https://bench.invalid"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    });
    format!("{document:#}")
}

/// Returns a spec's `tests`: one test per thirty operations of [`create_openapi_document`].
pub fn create_tests_yaml(operation_count: usize) -> String {
    let build_test = |resource_index| {
        format!(
            "  - {{ call: get_thing{resource_index}, input: {{ id: a }}, mock: {{ http: GET /things{resource_index}/a, json: [7] }}, expect: {{ contains: '7' }} }}\n"
        )
    };
    (0..operation_count.div_ceil(30))
        .map(build_test)
        .fold("\ntests:\n".to_owned(), |tests_yaml, item| tests_yaml + &item)
}
