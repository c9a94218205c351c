//! Tests the `validate` diagnostics and dry-run output of the actions.

use crate::support::{Project, assert_contains};

fn create_project(sources: &str, action: &str) -> Project {
    Project::new(&format!(
        "mcpgen: 1\nname: case\nversion: 1.0.0\ndescription: A case.\nenv: {{ KEY: {{ secret: true }} }}\n\
         sources: {{ {sources} }}\ntools:\n  get_thing:\n    description: Use this to get the thing.\n    input:\n      \
         name: {{ type: string }}\n      tag: {{ type: string, optional: true }}\n      \
         mode: {{ type: string, enum: [--all, short], default: short }}\n    {action}\n"
    ))
}

const SOURCES: &str = "db: { sqlite: /data/x.db }, docs: { directory: ~/docs }";

#[test]
fn action_errors_are_reported() {
    for (action, exit_code, message) in [
        ("sql: SELECT :nmae", 1, "did you mean `name`?"),
        ("sql: SELECT '{{ input.name }}'", 1, "not a template"),
        ("sql: SELECT 1; SELECT 2", 1, "more than one statement"),
        ("sql: DELETE FROM t", 1, "set `write: true`"),
        ("sql: SELCT 1", 1, "did you mean `SELECT`?"),
        ("sql: { statement_from: tag }", 1, "must be a required string"),
        ("sql: { statement: SELECT 1, statement_from: name }", 1, "cannot be used together"),
        ("sql: { statement: SELECT 1, source: docs }", 1, "`docs` has type `directory`"),
        ("sql: { statement: 'SELECT :k', params: { k: '{{ env.KEY }}' } }", 1, "the secret `KEY`"),
        ("sql: { statement: SELECT 1, params: { k: 1 } }", 0, "has no parameter `:k`"),
        ("command: []", 1, "no program"),
        ("command: [git status]", 1, "write `[git, status]`"),
        ("command: [./run.sh]", 1, "relative"),
        ("command: ['{{ input.name }}']", 1, "which program"),
        ("command: [echo, '{{ env.KEY }}']", 1, "the secret `KEY`"),
        ("command: [sudo, /bin/bash, -lc, 'echo {{ input.name }}']", 1, "would run as code"),
        ("command: [python3, -c, 'print({{ input.name }})']", 1, "would run as code"),
        ("command: [cmd.exe, /C, dir, '{{ input.name }}']", 1, "would run as code"),
        ("command: [ls, '--{{ input.name }}']", 1, "select the option name"),
        ("command: [ls, '{{ input.mode }}']", 1, "remove the dashes"),
        ("command: [ls, --tag, '{{ input.tag }}']", 0, "nested list"),
        ("file: { path: ../x }", 1, "outside the source's directory"),
        ("file: { embed: absent.md }", 1, "file not found"),
        ("file: { embed: '{{ input.name }}' }", 1, "cannot be a template"),
        ("file: {}", 1, "expected one of"),
    ] {
        let output =
            create_project(SOURCES, action).run_mcpgen(&["validate"]).assert_exit_code(exit_code);
        assert_contains(&(output.stdout + &output.stderr), message);
    }
}

#[test]
fn source_errors_are_reported() {
    for (source, code, message) in [
        ("{ sqlite: x.db }", 1, "relative"),
        ("{ sqlite: 'sqlite:///x.db' }", 1, "a file path, not a URL"),
        ("{ directory: docs }", 1, "relative"),
        ("{ postgres: 'mysql://db' }", 1, "must have the format postgres://"),
        ("{ postgres: 'postgres://u:hunter2@db' }", 0, "compiled into the server"),
    ] {
        let output = create_project(&format!("it: {source}"), "value: 1")
            .run_mcpgen(&["validate"])
            .assert_exit_code(code);
        assert_contains(&(output.stdout + &output.stderr), message);
    }
}

#[test]
fn a_dry_run_prints_the_effect_without_executing_it() {
    for (action, expected_output) in [
        (
            "sql: { statement: 'DELETE FROM t WHERE a IN (:name, :tag)', write: true }",
            ":name = \"a b\"\n:tag = null",
        ),
        ("sql: \"SELECT '{{1,2},{3,4}}'\"", "{{1,2},{3,4}}"),
        ("command: [python3, /x.py, -c, '{{ input.name }}']", "python3 /x.py -c 'a b'"),
    ] {
        let output = create_project(SOURCES, action).run_mcpgen(&[
            "call",
            "get_thing",
            "name=a b",
            "--dry-run",
        ]);
        assert_contains(&output.assert_exit_code(0).stdout, expected_output);
    }
}

#[test]
fn input_cannot_become_a_script_or_a_program() {
    let validate_command = |argv: &str| {
        let argv = Vec::from_iter(
            argv.split(' ').map(|argument| argument.replace('@', "{{ input.name }}")),
        );
        create_project(SOURCES, &format!("command: {argv:?}")).run_mcpgen(&["validate"])
    };
    let script_cases = "bash -c -- @, bash -c -e @, bash -euo pipefail -c @, bash -c +x @, sh @, node --eval=@, \
        node --eval @, node -pe @, node -p -e @, node -r x -e @, python3 -c@, python3 -W ignore -c @, python -m @, \
        perl -e 1 -e @, ruby -I lib -e @, awk @, awk -F : -v a=1 @, sed -n @, sed -e p file -e @, su root -c @, \
        env A=1 awk @, env -S @, docker exec box sh -c -- @, ssh -p 22 host ls @, powershell @, deno eval @, \
        mysql -e @, mysql db -Ne @, mysql -e@, mariadb --exec=@, mysql --loose-init_command @, psql -Atc @, \
        psql db --comm @, psql -c 1 -c@, psql -o @, docker exec db psql -c @, sqlite3 x.db @, sqlite3 -cmd @ x.db, \
        sqlite3 -separator : x.db .tables @";
    let program_cases = "env @, env -u A B=1 @, sudo -u root @, timeout 5 @, nohup nice -n 5 @, xargs @, find . -exec @";
    for (cases, message) in [(script_cases, "would run as code"), (program_cases, "which program")]
    {
        for case in cases.split(", ") {
            let output = validate_command(case);
            assert!(output.stderr.contains(message), "{case}: {}", output.stderr);
        }
    }
    let data_argument_cases = "sh -c echo sh @, bash /x.sh -c @, node -e 1 @, node /x.js --eval=@, python3 -m tool -c @, \
        awk -v a=@ 1, awk 1 @, awk -f /x.awk @, sed -n p @, env A=@ ls, env ls @, sudo -u @ ls, timeout 5 ls @, \
        ssh @ uptime, kubectl get node @, kubectl set env @, grep awk @, pwsh -File /x.ps1 @, \
        mysql -e 1 @, mysql -uadmine @, mysql --database=@, psql -v name=@ -f /x.sql, psql -c 1 -d @, \
        sqlite3 @ .tables, sqlite3 x.db -separator @ .tables";
    for case in data_argument_cases.split(", ") {
        let output = validate_command(case);
        assert!(!output.stderr.contains("error"), "{case}: {}", output.stderr);
        output.assert_exit_code(0);
    }
}
