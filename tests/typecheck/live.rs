//! Tests `validate --live`, which prepares statements on a real database.

use crate::support::{Project, assert_contains, assert_contains_all};

const SPEC: &str = "mcpgen: 1
name: case
env: { DATABASE: { description: The database } }
sources:
  db: { sqlite: '{{ env.DATABASE }}' }
tools:
  list_users:
    description: Lists the users above an id.
    input: { id: { type: integer, description: The lower bound } }
    sql: SELECT id, name AS login FROM users WHERE id > :id
    select: '[].login'
  delete_users:
    description: Deletes all of the users.
    sql: { statement: DELETE FROM users, write: true }
    text: '{{ result.rows_affected }}'
";

#[test]
fn sqlite_columns_are_checked_without_running_the_statement() {
    let project = Project::new(SPEC);
    let connection = rusqlite::Connection::open(project.resolve_path("case.db")).unwrap();
    connection
        .execute_batch("CREATE TABLE users (id, name); INSERT INTO users VALUES (1, 'a')")
        .unwrap();
    project.write(".env", format!("DATABASE={}", project.resolve_path("case.db").display()));
    let validate_spec = |spec: &str| {
        project.write("mcpgen.yaml", spec);
        project.run_mcpgen(&["validate", "--strict", "--live", "--env-file", ".env"])
    };
    validate_spec(SPEC).assert_exit_code(0);
    assert_eq!(connection.query_row("SELECT count(*) FROM users", [], |row| row.get(0)), Ok(1));

    let output = validate_spec(&SPEC.replace("[].login", "[].logn")).assert_exit_code(1);
    assert_contains_all(&output.stderr, &["mcpgen.yaml:11:", "did you mean `login`?"]);
    project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);

    let output = validate_spec(&SPEC.replace("name AS", "nmae AS")).assert_exit_code(1);
    assert_contains_all(&output.stderr, &["mcpgen.yaml:10:", "no such column: nmae"]);
    assert_contains(
        &project.run_mcpgen(&["validate", "--live"]).assert_exit_code(1).stderr,
        "DATABASE",
    );
}
