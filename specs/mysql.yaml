mcpgen: 1
name: mysql
version: 0.1.0
description: Explores a MySQL or MariaDB database, read-only.
instructions: List the tables and describe the ones you need before you write a query.

env:
  # Use an account that may only SELECT what the model should see: a query can do all that its account can read.
  DATABASE_URL:
    description: A URL such as mysql://reader:password@host:3306/database
    secret: true

sources:
  db: { mysql: "{{ env.DATABASE_URL }}" }

tools:
  list_tables:
    description: Lists the readable tables and views. Use this first, to learn what the database holds.
    input:
      schema: { type: string, optional: true, description: "The database, if not the connection's own" }
    sql:
      statement: |
        SELECT table_schema AS `schema`, table_name AS name, LOWER(table_type) AS type,
          IF(table_type = 'VIEW', NULL, NULLIF(table_comment, '')) AS comment
        FROM information_schema.tables
        WHERE (table_schema = COALESCE(:schema, DATABASE()) OR (COALESCE(:schema, DATABASE()) IS NULL
            AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')))
          AND (HEX(table_schema), HEX(table_name)) IN (
            SELECT HEX(table_schema), HEX(table_name) FROM information_schema.columns
            WHERE (table_schema = COALESCE(:schema, DATABASE()) OR COALESCE(:schema, DATABASE()) IS NULL)
              AND privileges LIKE '%select%'
          )
        ORDER BY 1, 2

  describe_table:
    description: Gives a table's columns, with their types, keys, enum values and comments. Use this before you query it.
    input:
      table: { type: string, description: "The table's name, from list_tables" }
      schema: { type: string, optional: true, description: "The database, if not the connection's own" }
    sql:
      statement: |
        WITH readable AS (
          SELECT * FROM information_schema.columns
          WHERE table_schema = COALESCE(:schema, DATABASE()) AND table_name = :table
            AND privileges LIKE '%select%'
        ), key_columns AS (
          SELECT column_name, seq_in_index FROM information_schema.statistics
          WHERE table_schema = COALESCE(:schema, DATABASE()) AND table_name = :table
            AND index_name = 'PRIMARY'
        )
        SELECT c.column_name AS name, c.column_type AS type, c.is_nullable = 'YES' AS nullable,
          c.column_default AS `default`, COALESCE(c.generation_expression, '') <> '' AS `generated`,
          NULLIF(c.extra, '') AS extra,
          -- The column's position in the key, if the account may read the whole key.
          (
            SELECT k.seq_in_index FROM key_columns k
            WHERE k.column_name = c.column_name AND NOT EXISTS (
              SELECT 1 FROM key_columns WHERE column_name NOT IN (SELECT column_name FROM readable)
            )
          ) AS primary_key,
          (
            SELECT GROUP_CONCAT(f.referenced_table_name, '.', f.referenced_column_name SEPARATOR ', ')
            FROM information_schema.key_column_usage f
            WHERE f.table_schema = COALESCE(:schema, DATABASE()) AND f.table_name = :table
              AND f.column_name = c.column_name
          ) AS refers_to,
          NULLIF(c.column_comment, '') AS comment
        FROM readable c
        ORDER BY c.ordinal_position
    fail:
      when: "{{ result | length == 0 }}"
      message: There is no table `{{ input.table }}`. Call list_tables for the names.

  run_query:
    description: Runs one read-only MySQL query and gives its rows. Use this to answer questions about the data.
    input:
      query: { type: string, description: One SELECT statement. At most 1000 rows come back. }
    sql: { statement_from: query }

tests:
  - name: no database needs to be named
    call: list_tables
    mock:
      sql: "*FROM information_schema.tables*"
      json: [{ schema: shop, name: orders, type: base table }]
      sent: ":schema = null"
    expect: { contains: orders }

  - name: an unknown table is named
    call: describe_table
    input: { table: odrers }
    mock: { sql: "*FROM information_schema.columns*", json: [], sent: ':table = "odrers"' }
    expect: { error: true, contains: There is no table `odrers` }

  - call: run_query
    input: { query: SELECT count(1) AS orders FROM orders }
    mock: { sql: SELECT count(1) AS orders FROM orders, json: [{ orders: 3 }] }
    expect: { json: [{ orders: 3 }] }

  - name: a second statement is refused
    call: run_query
    input: { query: SELECT 1; DROP TABLE orders }
    expect: { error: true, contains: more than one statement }
