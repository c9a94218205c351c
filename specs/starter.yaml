# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: starter
version: 0.1.0
description: Greets people and looks up GitHub repositories.

env:
  GITHUB_API_URL: { description: Base URL of GitHub's API, default: "https://api.github.com" }
  GITHUB_TOKEN: { description: A token for private repositories, secret: true, optional: true }

sources:
  github:
    url: "{{ env.GITHUB_API_URL }}"
    auth: { bearer: "{{ env.GITHUB_TOKEN }}" }

tools:
  # Works without any configuration.
  say_hello:
    description: Use this when you want to greet someone by name.
    input:
      name: { type: string, description: Who to greet, default: world }
    text: Hello, {{ input.name }}!

  # Calls an HTTP API, and selects fields from the response.
  get_repository:
    description: Use this when you need the description, language or stars of a GitHub repository.
    input:
      owner: { type: string, description: The user or organization that owns it }
      repo: { type: string, description: The name of the repository }
    http: { method: GET, path: "/repos/{{ input.owner }}/{{ input.repo }}" }
    select: "{name: full_name, description: description, language: language, stars: stargazers_count}"
    errors:
      404: There is no repository {{ input.owner }}/{{ input.repo }}, or it is private.

# `mcpgen test` runs these offline.
tests:
  - call: say_hello
    input: { name: Ada }
    expect: { text: "Hello, Ada!" }
  - call: get_repository
    input: { owner: octo, repo: demo }
    mock:
      http: GET /repos/octo/demo
      json: { full_name: octo/demo, description: A demo, language: Rust, stargazers_count: 7, id: 1 }
    expect:
      json: { name: octo/demo, description: A demo, language: Rust, stars: 7 }
