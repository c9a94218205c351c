mcpgen: 1
name: mysql-actions
version: 1.0.0
description: Runs SQL on MySQL.
env:
  DATABASE_URL: { description: The URL, secret: true }
  CA: { description: The CA's path, optional: true }
sources:
  db: { mysql: "{{ env.DATABASE_URL }}", tls: { ca: "{{ env.CA }}" }, limits: { concurrency: 1 } }
serve: { transports: [stdio] }
tools:
  read: &read
    description: Use this to run SQL.
    input: { sql: { type: string }, params: { type: object, default: {} } }
    sql: { statement_from: sql, params: "{{ input.params }}" }
  read_few: { <<: *read, limits: { rows: 2, read_bytes: 1000 } }
  read_briefly: { <<: *read, limits: { timeout: 1s } }
  write:
    <<: *read
    sql: { statement_from: sql, params: "{{ input.params }}", write: true }
  find_pets:
    description: Use this to find pets.
    input: { ids: { type: array, items: { type: integer } } }
    sql: SELECT id, name FROM pets WHERE id IN (:ids) ORDER BY id LIMIT 10
  read_stateful_view:
    description: Use this to read a view that changes the session.
    sql: SELECT * FROM stateful_view
