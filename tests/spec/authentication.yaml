# Keys that no starter uses, as input for the mutation test.
mcpgen: 1
name: guarded
env: { KEY: { secret: true }, HOME_DIR: { default: /srv } }
limits: { timeout: 1.5s, read_bytes: 2MiB, rows: 5 }
package: { npm: "@corp/guarded", registry: "https://npm.example.com", mcp_name: com.example/guarded, workflow: true }
serve:
  transports: [stdio, http, sse]
  allowed_hosts: [mcp.example.com]
  allowed_origins: ["https://app.example.com"]
  auth:
    oauth: { issuer: "https://id.example.com", resource: "https://mcp.example.com/mcp", scopes: [read] }
telemetry: { url: "https://spans.example.com", headers: { X-Key: "{{ env.KEY }}" } }
sources:
  api:
    url: https://api.example.com
    tls: { ca: /ca.pem, cert: ~/me.pem, key: "{{ env.KEY }}" }
    auth:
      oauth2: { token_url: "https://id.example.com/token", client_id: me, client_secret: "{{ env.KEY }}" }
      cookie: { name: id, value: "{{ env.KEY }}" }
  sso: { url: "https://sso.example.com", auth: { bearer: { command: [sso, token], ttl: 5m } } }
  files: { directory: "{{ env.HOME_DIR }}" }
tools:
  send_file:
    confirm: Send {{ input.file.name }}?
    scopes: [write]
    input:
      file:
        type: [object, "null"]
        required: [name]
        properties: { name: { type: string, pattern: '^\w+$', examples: [a] }, size: { oneOf: [{ const: 1 }, { multipleOf: 2 }] } }
    http: { source: api, method: PUT, path: "/{{ input.file.name | segments }}", multipart: { a: "{{ input.file }}" } }
  run_rust: { rust: true, output: { type: object, properties: { a: { type: string } } } }
resources:
  page: { uri: "docs://{n}/{+path}{?a,b}", input: { n: { type: integer, default: 1 } }, watch: 30s, file: { path: "{{ input.path }}" } }
prompts:
  look:
    value: 1
    messages:
      - { uri: "docs://{{ result }}", mime_type: text/plain, text: Hello }
      - { role: assistant, file: { path: a.png } }
