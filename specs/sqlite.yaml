mcpgen: 1
name: sqlite
version: 0.1.0
description: Explores a SQLite database, read-only.
instructions: List the tables and describe the ones you need before you write a query.

env:
  SQLITE_PATH: { description: The absolute path of the database file }

sources:
  db: { sqlite: "{{ env.SQLITE_PATH }}" }

tools:
  list_tables:
    description: Lists the tables and views. Use this first, to learn what the database holds.
    sql:
      statement: |
        SELECT name, type FROM sqlite_schema
        WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
        ORDER BY name

  describe_table:
    description: Gives a table's columns, with their types and keys, and its definition. Use this before you query it.
    input:
      table: { type: string, description: "The table's name, from list_tables" }
    sql:
      statement: |
        SELECT c.name, c.type, NOT c."notnull" AS nullable, c.dflt_value AS "default",
          c.hidden > 0 AS generated, NULLIF(c.pk, 0) AS primary_key,
          (SELECT group_concat(k."table", ', ') FROM pragma_foreign_key_list(:table) AS k WHERE k."from" = c.name) AS refers_to,
          -- SQLite keeps comments and CHECK constraints only in this text.
          (SELECT sql FROM sqlite_schema WHERE name = :table COLLATE NOCASE AND c.cid = 0) AS table_definition
        FROM pragma_table_xinfo(:table) AS c
        WHERE c.hidden <> 1
        ORDER BY c.cid
    fail:
      when: "{{ result | length == 0 }}"
      message: There is no table `{{ input.table }}`. Call list_tables for the names.

  run_query:
    description: Runs one read-only SQLite query and gives its rows. Use this to answer questions about the data.
    input:
      query: { type: string, description: One SELECT statement. At most 1000 rows come back. }
    sql: { statement_from: query }

tests:
  - call: list_tables
    mock: { sql: "SELECT name, type FROM sqlite_schema *", json: [{ name: orders, type: table }] }
    expect: { json: [{ name: orders, type: table }] }

  - name: an unknown table is named
    call: describe_table
    input: { table: odrers }
    mock: { sql: "*pragma_table_xinfo(:table)*", json: [], sent: ':table = "odrers"' }
    expect: { error: true, contains: There is no table `odrers` }

  - call: run_query
    input: { query: SELECT count(1) AS orders FROM orders }
    mock: { sql: SELECT count(1) AS orders FROM orders, json: [{ orders: 3 }] }
    expect: { json: [{ orders: 3 }] }

  - name: a write is refused
    call: run_query
    input: { query: DELETE FROM orders }
    expect: { error: true, contains: read-only }
