# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: deploy-status
version: 0.1.0
description: Reports which version is deployed to each environment.

env:
  INTERNAL_API_URL: { description: Base URL of the deploy API }
  INTERNAL_API_TOKEN: { description: A token for the deploy API, secret: true }

sources:
  api:
    url: "{{ env.INTERNAL_API_URL }}"
    auth: { bearer: "{{ env.INTERNAL_API_TOKEN }}" }

tools:
  # Returns a constant, so it works without the API.
  list_environments:
    description: Use this when you need the names of the environments.
    value: [staging, production]

  # Sends one request, and formats the JSON response with a template.
  get_deploy_status:
    description: Use this when you need to know what is running in an environment.
    input:
      environment: { type: string, enum: [staging, production], description: The environment to check }
    http: { method: GET, path: "/deploys/{{ input.environment }}/status" }
    text: "{{ input.environment }} runs {{ result.version }} (commit {{ result.commit }})."
    errors: { 404: "Nothing is deployed to {{ input.environment }} yet." }

# `mcpgen test` runs these offline.
tests:
  - name: reports the deployed version
    call: get_deploy_status
    input: { environment: staging }
    mock: { http: GET /deploys/staging/status, json: { version: 2.4.1, commit: 9f3c2ab } }
    expect: { text: staging runs 2.4.1 (commit 9f3c2ab). }
  - name: explains a 404
    call: get_deploy_status
    input: { environment: production }
    mock: { http: GET /deploys/production/status, status: 404 }
    expect: { error: true, text: Nothing is deployed to production yet. }
