# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: chat
version: 0.1.0
description: Reads and posts in Slack, and finds issues in Linear.

env:
  SLACK_API_URL: { description: Base URL of Slack's API, default: "https://slack.com/api" }
  # Without chat:write.public, the bot can post only in channels that it has joined.
  SLACK_BOT_TOKEN: { description: "A bot token with channels:read, chat:write and chat:write.public", secret: true }
  LINEAR_API_URL: { description: Base URL of Linear's API, default: "https://api.linear.app" }
  LINEAR_API_KEY: { description: A personal API key, secret: true }

# Both APIs can report a failure with a 200, which `fail` turns into an error.
sources:
  slack:
    url: "{{ env.SLACK_API_URL }}"
    auth: { bearer: "{{ env.SLACK_BOT_TOKEN }}" }
    fail: { when: "{{ not result.ok }}", message: "Slack refused: {{ result.error }}" }
  linear:
    url: "{{ env.LINEAR_API_URL }}"
    auth:
      header: { Authorization: "{{ env.LINEAR_API_KEY }}" }
    fail:
      when: "{{ result.errors }}"
      message: "Linear refused: {{ result.errors | map(attribute='message') | join('; ') }}"

tools:
  list_channels:
    description: Use this when you need the id or name of a public Slack channel.
    steps:
      - name: channels
        http:
          source: slack
          path: /conversations.list
          # The first page has no `previous`, so its request has no cursor.
          query: { exclude_archived: true, limit: 200, cursor: "{{ previous.result.response_metadata.next_cursor }}" }
        repeat:
          until: "{{ not (result.response_metadata and result.response_metadata.next_cursor) }}"
          max: 10
        select: "channels[].{id: id, name: name}"

  post_message:
    description: Use this when you want to post a message in a Slack channel.
    annotations: { destructive: false }
    input:
      channel: { type: string, description: The channel's id from list_channels }
      text: { type: string, minLength: 1, description: The message }
      thread: { type: string, optional: true, description: The timestamp of a message to reply to }
    http:
      source: slack
      method: POST
      path: /chat.postMessage
      json: { channel: "{{ input.channel }}", text: "{{ input.text }}", thread_ts: "{{ input.thread }}" }
    text: Posted in {{ result.channel }} with the timestamp {{ result.ts }}.

  find_issues:
    description: Use this when you need the Linear issues whose title contains a phrase.
    # A POST counts as a write unless it is declared otherwise.
    annotations: { read_only: true }
    input:
      words: { type: string, minLength: 1, description: Text that the title must contain }
      limit: { type: integer, minimum: 1, maximum: 100, default: 20, description: The maximum number of issues }
    http:
      source: linear
      method: POST
      path: /graphql
      json:
        # Input goes in `variables`, so it can never change the query.
        query: |
          query ($words: String!, $limit: Int!) {
            issues(first: $limit, filter: { title: { containsIgnoreCase: $words } }) {
              nodes { identifier title url state { name } }
              pageInfo { hasNextPage }
            }
          }
        variables: { words: "{{ input.words }}", limit: "{{ input.limit }}" }
    select: "data.issues.{issues: nodes[].{id: identifier, title: title, state: state.name, url: url}, more: pageInfo.hasNextPage}"

tests:
  - name: every page is read
    call: list_channels
    mock:
      - http: GET /conversations.list?exclude_archived=true&limit=200
        json: { ok: true, channels: [{ id: C1, name: general }], response_metadata: { next_cursor: abc } }
      - http: GET /conversations.list?exclude_archived=true&limit=200&cursor=abc
        json: { ok: true, channels: [{ id: C2, name: deploys }], response_metadata: { next_cursor: "" } }
    expect:
      json: [{ id: C1, name: general }, { id: C2, name: deploys }]
  - call: post_message
    input: { channel: C1, text: Shipped }
    mock:
      http: POST /chat.postMessage
      sent: '{"channel":"C1","text":"Shipped"}'
      json: { ok: true, channel: C1, ts: "1700000000.000100" }
    expect: { text: Posted in C1 with the timestamp 1700000000.000100. }
  - name: a 200 response with `ok` false is an error
    call: post_message
    input: { channel: C9, text: Shipped }
    mock: { http: POST /chat.postMessage, json: { ok: false, error: channel_not_found } }
    expect: { error: true, text: "Slack refused: channel_not_found" }
  - call: find_issues
    input: { words: login }
    mock:
      http: POST /graphql
      sent: '"variables":{"words":"login","limit":20}'
      json:
        data:
          issues:
            nodes: [{ identifier: ENG-7, title: Fix login, url: "https://linear.app/i/ENG-7", state: { name: Todo } }]
            pageInfo: { hasNextPage: false }
    expect:
      json: { issues: [{ id: ENG-7, title: Fix login, state: Todo, url: "https://linear.app/i/ENG-7" }], more: false }
  - name: a 200 response with `errors` is an error
    call: find_issues
    input: { words: login }
    mock: { http: POST /graphql, json: { errors: [{ message: Entity not found }] } }
    expect: { error: true, text: "Linear refused: Entity not found" }
  - name: Linear reports its rate limit with status 400
    call: find_issues
    input: { words: login }
    mock: { http: POST /graphql, status: 400, json: { errors: [{ message: Rate limit exceeded }] } }
    expect: { error: true, contains: Rate limit exceeded }
