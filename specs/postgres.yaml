mcpgen: 1
name: postgres
version: 0.1.0
description: Explores a PostgreSQL database, read-only.
instructions: List the tables and describe the ones you need before you write a query.

env:
  # Use a role that may only SELECT what the model should see: a query can do all that its role can read.
  DATABASE_URL:
    description: A URL such as postgres://reader:password@host:5432/database
    secret: true

sources:
  db: { postgres: "{{ env.DATABASE_URL }}" }

tools:
  list_tables:
    description: Lists the readable tables and views. Use this first, to learn what the database holds.
    input:
      schema: { type: string, optional: true, description: Only those of this schema }
    sql:
      statement: |
        SELECT n.nspname AS schema, c.relname AS name,
          CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view'
            WHEN 'f' THEN 'foreign' ELSE 'base table' END AS type,
          obj_description(c.oid, 'pg_class') AS comment
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
          AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
          AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
          AND (:schema IS NULL OR n.nspname = :schema)
        ORDER BY 1, 2

  describe_table:
    description: Gives a table's columns, with their types, keys, enum values and comments. Use this before you query it.
    input:
      table: { type: string, description: "The table's name, from list_tables" }
      schema: { type: string, default: public, description: The table's schema }
    sql:
      statement: |
        SELECT a.attname AS name, format_type(a.atttypid, a.atttypmod) AS type,
          format_type(NULLIF(t.typbasetype, 0), NULL) AS base_type,
          NOT (a.attnotnull OR t.typnotnull) AS nullable,
          COALESCE(pg_get_expr(d.adbin, d.adrelid), t.typdefault) AS "default",
          a.attidentity <> '' OR a.attgenerated <> '' AS generated,
          -- The column's position in the key, if the role may read the whole key.
          (
            SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k
            WHERE k.conrelid = c.oid AND k.contype = 'p'
              AND (SELECT bool_and(has_column_privilege(c.oid, u, 'SELECT')) FROM unnest(k.conkey) u)
          ) AS primary_key,
          (
            SELECT array_agg(e.enumlabel::text ORDER BY e.enumsortorder) FROM pg_enum e
            WHERE e.enumtypid IN (t.oid, t.typbasetype, t.typelem)
          ) AS enum_values,
          ARRAY(
            SELECT pg_get_constraintdef(k.oid) FROM pg_constraint k
            WHERE k.conrelid = c.oid AND a.attnum = ANY (k.conkey) AND k.contype <> 'n'
          ) AS constraints,
          col_description(c.oid, a.attnum) AS comment
        FROM pg_attribute a
        JOIN pg_class c ON c.oid = a.attrelid
        JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
        WHERE n.nspname = :schema AND c.relname = :table AND a.attnum > 0 AND NOT a.attisdropped
          AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
        ORDER BY a.attnum
    fail:
      when: "{{ result | length == 0 }}"
      message: There is no table `{{ input.schema }}.{{ input.table }}`. Call list_tables for the names.

  run_query:
    description: Runs one read-only PostgreSQL query and gives its rows. Use this to answer questions about the data.
    input:
      query: { type: string, description: One SELECT statement. At most 1000 rows come back. }
    sql: { statement_from: query }

tests:
  - name: every schema is listed unless one is named
    call: list_tables
    mock:
      sql: "*FROM pg_class*"
      json: [{ schema: public, name: orders, type: base table }]
      sent: ":schema = null"
    expect: { contains: orders }

  - name: an unknown table is named
    call: describe_table
    input: { table: odrers }
    mock: { sql: "*FROM pg_attribute*", json: [], sent: ':table = "odrers"' }
    expect: { error: true, contains: There is no table `public.odrers` }

  - call: run_query
    input: { query: SELECT count(1) AS orders FROM orders }
    mock: { sql: SELECT count(1) AS orders FROM orders, json: [{ orders: 3 }] }
    expect: { json: [{ orders: 3 }] }

  - name: a second statement is refused
    call: run_query
    input: { query: SELECT 1; DROP TABLE orders }
    expect: { error: true, contains: more than one statement }
