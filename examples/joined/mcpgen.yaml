# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: joined
version: 1.0.0
description: Briefs the on-call engineer from a database, a GraphQL API and another MCP server.

env:
  SERVICES_DB: { description: The absolute path of the SQLite database of services }
  TRACKER_URL: { description: The incident tracker's GraphQL endpoint }
  RUNBOOKS_URL: { description: "The runbook server's endpoint, as in `mcpgen serve runbooks.yaml --http 8000`" }

sources:
  catalog: { sqlite: "{{ env.SERVICES_DB }}" }
  tracker: { graphql: tracker.graphql, url: "{{ env.TRACKER_URL }}", operations: [queries/], expose: none }
  runbooks: { mcp: { url: "{{ env.RUNBOOKS_URL }}" }, expose: none }

tools:
  get_service_briefing:
    description: Use this when someone is paged for a service, and needs its owner, open incidents and runbook.
    input:
      service: { type: string, description: The service's name }
    steps:
      - name: service
        sql: { statement: "SELECT team, runbook FROM services WHERE name = :service" }
        fail: { when: "result | length == 0", message: "There is no service `{{ input.service }}`." }
        select: "[0]"
      - name: incidents
        operation: { id: open_incidents, arguments: { service: "{{ input.service }}" } }
        select: "incidents[].title"
      - name: runbook
        operation: { id: get_runbook, arguments: { name: "{{ steps.service.runbook }}" } }
        select: first_step
      - value:
          team: "{{ steps.service.team }}"
          open_incidents: "{{ steps.incidents }}"
          first_step: "{{ steps.runbook }}"

tests:
  - call: get_service_briefing
    input: { service: checkout }
    env: { TRACKER_URL: "https://tracker.example.com/graphql" }
    mock:
      - { sql: "SELECT team, runbook *", json: [{ team: payments, runbook: database }] }
      - { http: POST /graphql, sent: checkout, json: { data: { incidents: [{ title: Slow queries }] } } }
      - { mcp: get_runbook, sent: database, json: { name: database, first_step: Check replication lag. } }
    expect: { json: { team: payments, open_incidents: [Slow queries], first_step: Check replication lag. } }

  - name: an unknown service stops before the other sources are called
    call: get_service_briefing
    input: { service: billing }
    mock: { sql: "*", json: [] }
    expect: { error: true, contains: There is no service `billing`. }
