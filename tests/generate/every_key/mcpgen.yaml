# Uses every key of the spec format, with values that differ from the defaults. A test enforces that.
mcpgen: 1
name: every-key
version: 1.2.3
title: Every key
description: Uses every spec key.
instructions: Call the tools in any order.
limits: { timeout: 20s, read_bytes: 2MiB, result_chars: 12345, rows: 500, concurrency: 8, rate: 120/m }
package: { npm: "@corp/every-key", registry: "https://npm.example.com", repository: corp/every-key, access: restricted, mcp_name: com.example/every-key, workflow: true }

env:
  KEY: { description: A credential, secret: true }
  DATA_DIRECTORY: { default: /srv/data }
  PAGE_SIZE: { default: 50 }
  REGION: { optional: true }

serve:
  transports: [stdio, http, sse]
  allowed_hosts: [mcp.example.com]
  allowed_origins: ["https://app.example.com"]
  store: "redis://cache.example.com"
  metrics: true
  auth:
    oauth:
      issuer: https://id.example.com
      resource: https://mcp.example.com/mcp
      audience: api://every-key
      jwks_url: https://id.example.com/keys
      scopes: [read]
      algorithms: [ES256]
      introspection: { url: https://id.example.com/introspect, client_id: every-key, client_secret: "{{ env.KEY }}" }
      tls: { ca: /etc/issuer.pem }

telemetry: { url: "https://spans.example.com", headers: { X-Key: "{{ env.KEY }}" } }

sources:
  api:
    url: https://api.example.com
    headers: { X-Region: "{{ env.REGION }}" }
    tls: { ca: /etc/ca.pem, cert: ~/client.pem, key: "{{ env.KEY }}" }
    fail: { when: result.error, message: "{{ result.error }}" }
    limits: { timeout: 5s }
    allow: caller.claims.team == 'ops'
    auth:
      oauth2:
        token_url: https://id.example.com/token
        client_id: every-key
        client_secret: "{{ env.KEY }}"
        refresh_token: "{{ env.KEY }}"
        scopes: [orders]
        params: { audience: api }
        client_auth: body
        authorization_url: https://id.example.com/authorize
        device_url: https://id.example.com/device
        redirect_url: http://127.0.0.1:8123/callback
        username: robot
        password: "{{ env.KEY }}"
      cookie: { name: session, value: "{{ env.KEY }}" }
      query: { name: key, value: "{{ env.KEY }}" }
      header: { name: X-Key, value: "{{ env.KEY }}" }
  delegated:
    url: https://tickets.example.com
    cookies: true
    auth:
      token_exchange:
        token_url: https://id.example.com/token
        client_id: every-key
        client_secret: "{{ env.KEY }}"
        audience: api://tickets
        scopes: [tickets]
        params: { resource: "https://tickets.example.com" }
        client_auth: basic
        flow: on_behalf_of
  tenants: { postgres: "postgres://app@db.example.com/tenants", settings: { app.user_id: "{{ caller.id }}" } }
  legacy: { url: "https://legacy.example.com", auth: { basic: { username: robot, password: "{{ env.KEY }}" } } }
  static_token: { url: "https://static.example.com", auth: { bearer: "{{ env.KEY }}" } }
  sso: { url: "https://sso.example.com", auth: { bearer: { command: [sso, token], env: { SSO_KEY: "{{ env.KEY }}" }, ttl: 2m } } }
  personal: { url: "https://me.example.com", auth: { caller: { from: X-Api-Token, header: X-Token, local: "{{ env.KEY }}" } } }
  pets:
    openapi: pets.yaml
    root: .
    overlays: [overlay.yaml]
    include: { tags: [pets], paths: ["/pets*"], methods: [GET, POST] }
    exclude: { ids: [deletePet] }
    expose: search
    output_schemas: true
  tracker: { graphql: tracker.graphql, url: https://tracker.example.com/graphql, operations: [issues.graphql] }
  local: { sqlite: ~/local.db, fail: { when: result.error, message: Failed. }, limits: { rows: 10 } }
  billing: { mysql: "{{ env.KEY }}", tls: { ca: /etc/mysql.pem }, fail: { when: result.error, message: Failed. }, limits: { concurrency: 4 } }
  shop: { postgres: "{{ env.KEY }}", tls: { ca: /etc/postgres.pem }, limits: { concurrency: 4 } }
  files: { directory: "{{ env.DATA_DIRECTORY }}", dotfiles: true, limits: { read_bytes: 1MB } }
  wiki: { mcp: { command: [wiki-server, --stdio], env: { WIKI_KEY: "{{ env.KEY }}" } }, fail: { when: result.error, message: Failed. }, limits: { timeout: 1m } }
  remote_wiki: { mcp: { url: "https://wiki.example.com/mcp" }, auth: { bearer: "{{ env.KEY }}" }, expose: none }

tools:
  search_handbook:
    description: Use this when you need a page of the handbook.
    operation: { source: remote_wiki, id: search_pages, arguments: { space: handbook } }
  get_constant:
    title: Constant
    description: Use this for the `value` action.
    annotations: { read_only: true, destructive: false, idempotent: true, open_world: false }
    output: { page_size: { type: integer } }
    value: { page_size: "{{ env.PAGE_SIZE }}" }
  create_order:
    description: Use this for the `http` action.
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true }
    confirm: Order {{ input.item }}?
    scopes: [write]
    input:
      item: { type: string, pattern: '^\w+$', description: The item's code }
      note: { type: [string, "null"], optional: true, description: A note }
    http:
      source: api
      method: POST
      path: /orders/{{ input.item }}
      query: { dry: false }
      headers: { X-Note: "{{ input.note }}" }
      json: { item: "{{ input.item }}" }
    fail: { when: result.rejected, message: The order was rejected. }
    select: "{id: id}"
    text: Created order {{ result.id }}.
    errors: { 404: There is no such item. }
    limits: { timeout: 3s }
  send_form: { description: Use this for a form body., http: { source: legacy, method: POST, path: /form, form: { a: b } } }
  send_parts: { description: Use this for a multipart body., http: { source: sso, method: POST, path: /parts, multipart: { a: b } } }
  send_text: { description: Use this for a raw body., http: { source: personal, method: PUT, path: /text, body: Hello } }
  find_available_pets:
    description: Use this for the `operation` action.
    format: csv
    operation:
      id: findPets
      arguments: { status: available }
      hide: [debug]
      require: [q]
      rename: { q: words }
      describe: { words: Part of a pet's name. }
  update_price:
    description: Use this for the `sql` action.
    input:
      price: { type: number, description: The new price }
      name: { type: string, optional: true, description: The product }
    sql:
      source: shop
      statement: UPDATE products SET price = :price, region = :region WHERE name = :name
      params: { region: north }
      write: true
  run_query:
    description: Use this for a caller's own statement.
    input:
      type: object
      properties: { sql: { type: string, description: A SELECT statement } }
      required: [sql]
      additionalProperties: false
    sql: { source: local, statement_from: sql }
  list_commits:
    description: Use this for the `command` action.
    input:
      author: { type: string, optional: true, description: An author }
    command: { run: [git, log, [--author, "{{ input.author }}"]], env: { GIT_TOKEN: "{{ env.KEY }}" } }
  list_files: { description: Use this to list a directory., file: { list: reports } }
  get_document: { description: Use this for an embedded file., file: { embed: overlay.yaml } }
  archive_orders:
    description: Use this for the `steps` action.
    source: static_token
    steps:
      - name: orders
        http: { path: /orders, url: "{{ previous.links.next }}" }
        repeat: { until: not response.links.next, max: 5 }
        select: "[].id"
      - name: job
        http: { path: /job }
        repeat: { until: result.done, every: 2s }
        text: "{{ result.id }}"
        on_error: { value: none }
      - when: steps.orders
        each: steps.orders
        http: { method: POST, path: "/orders/{{ item }}/check" }
        read_only: true
        on_error: continue

resources:
  report:
    uri: "reports://{+path}"
    title: Report
    description: A report file.
    mime_type: text/markdown
    watch: 30s
    file: { path: "{{ input.path }}" }

prompts:
  review:
    title: Review
    description: Reviews a report.
    input:
      topic: { type: string, description: The topic }
    value: 1
    messages:
      - { uri: "reports://{{ result }}", mime_type: text/plain, text: "Review {{ input.topic }}." }
      - { role: assistant, text: Starting now. }

tests:
  - name: an order is created
    call: create_order
    caller: { id: ada, claims: { team: ops } }
    input: { item: tea }
    env: { REGION: north }
    mock: { http: POST /orders/tea, status: 201, headers: { Location: /orders/7 }, json: { id: 7 }, sent: tea }
    expect: { error: false, contains: order 7, lacks: tea }
  - { read: "reports://missing.md", expect: { error: true } }
  - { prompt: review, input: { topic: sales } }
  - { call: get_constant, now: "2027-01-01T00:00:00Z", uuids: [00000000-0000-4000-8000-000000000000], mock: { command: "*", stderr: Done. } }
