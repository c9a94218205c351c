mcpgen: 1
name: data-actions
version: 1.0.0
description: Every data action, for the tests that run served and compiled.

env:
  SQLITE_PATH: { optional: true }
  DATABASE_URL: { optional: true, secret: true }
  DATABASE_CA: { optional: true }
  FOLDER: { optional: true }
  ALLOW: { default: false }
  LIMIT: { default: 10, optional: true }
  TOKEN: { optional: true, secret: true }

sources:
  lite: { sqlite: "{{ env.SQLITE_PATH }}" }
  pg:
    postgres: "{{ env.DATABASE_URL }}"
    tls: { ca: "{{ env.DATABASE_CA }}" }
    limits: { concurrency: 4 }
  folder: { directory: "{{ env.FOLDER }}", limits: { read_bytes: 1000, rows: 8 } }
  everything: { directory: "{{ env.FOLDER }}", dotfiles: true }

x-sql: &sql
  sql: { type: string }
  params: { type: object, additionalProperties: true, default: {} }
x-tight: &tight { timeout: 1s, rows: 3, read_bytes: 2000 }
x-find: &find
  name: { type: string, optional: true }
  least: { type: integer, default: 0 }

tools:
  compare_settings: { value: ["{{ not env.ALLOW }}", "{{ 50 > env.LIMIT }}", "{{ env.LIMIT }}"] }
  lite_halve:
    input: &halves { a: { type: number }, i: { type: integer } }
    sql: { source: lite, statement: &halve "SELECT :a / 2 AS a, :i / 2 AS i, :p / 2 AS p", params: &same { p: "{{ input.a }}" } }
  pg_halve: { input: *halves, sql: { source: pg, statement: *halve, params: *same } }
  lite_read: { input: *sql, sql: { source: lite, statement_from: sql, params: "{{ input.params }}" } }
  lite_tight: { input: *sql, sql: { source: lite, statement_from: sql }, limits: *tight }
  lite_write: { input: *sql, sql: { source: lite, statement_from: sql, write: true }, limits: { rows: 3 } }
  lite_find:
    input: *find
    sql:
      source: lite
      statement: &find_pets |
        SELECT *, ':name' AS quoted -- :comment
        FROM pets WHERE (:name IS NULL OR name = :name) AND id >= :least ORDER BY id;
  lite_count:
    input: { to: { type: integer } }
    sql:
      source: lite
      statement: WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :to) SELECT max(i) AS n FROM n
  pg_read: { input: *sql, sql: { source: pg, statement_from: sql, params: "{{ input.params }}" } }
  pg_tight: { input: *sql, sql: { source: pg, statement_from: sql }, limits: *tight }
  pg_write: { input: *sql, sql: { source: pg, statement_from: sql, write: true }, limits: { rows: 3 } }
  pg_forget: { sql: { source: pg, statement: SELECT forget() } }
  pg_find: { input: *find, sql: { source: pg, statement: *find_pets } }

  # The scripts come from the tests, so the input is trusted.
  run_script: &script
    input: { script: { type: string } }
    command:
      run: [sh, -c, 'eval "$SCRIPT"']
      env: { SCRIPT: "{{ input.script }}", TOKEN: "{{ env.TOKEN }}" }
    errors: { 7: "Seven: {{ result }}" }
  run_tight: { <<: *script, limits: *tight }
  run_selecting: { <<: *script, select: "items[].id" }
  run_missing: { command: [no-such-program-anywhere] }
  run_inner: { input: { word: { type: string } }, command: [env, --, echo, "{{ input.word }}"] }
  show_arguments:
    input:
      word: { type: string }
      label: { type: string, optional: true }
      count: { type: integer, optional: true }
      all: { type: boolean, default: false }
      files: { type: array, items: { type: string }, default: [] }
      rest: { type: string, optional: true }
    command:
      - printf
      - "<%s>"
      - "{{ input.word }}"
      - [--label, "{{ input.label }}"]
      - ["--count={{ input.count }}"]
      - "{{ '--all' if input.all }}"
      - "{{ input.files }}"
      - [--, "{{ input.rest }}"]

  read_file: { input: &path { path: { type: string } }, file: { source: folder, path: "{{ input.path }}" } }
  read_any: { input: *path, file: { source: everything, path: "{{ input.path }}" } }
  list_files: { input: *path, file: { source: folder, list: "{{ input.path }}" } }
  get_logo: { file: { embed: assets/logo.png } }

resources:
  note: { uri: "note://{+name}", file: { source: folder, path: "notes/{{ input.name }}.md" } }
  guide: { uri: "docs://guide", file: { embed: assets/guide.md } }
  pet: { uri: "pet://{id}", input: { id: { type: integer } }, sql: { source: lite, statement: "SELECT name FROM pets WHERE id = :id" } }

prompts:
  greet: { command: [echo, hello], text: "Say {{ result }}." }
