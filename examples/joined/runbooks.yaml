# The MCP server that mcpgen.yaml uses as its `runbooks` source.
mcpgen: 1
name: runbooks
version: 1.0.0
description: The team's runbooks.
tools:
  get_runbook:
    description: Use this when you need the first step of a runbook.
    input:
      name: { type: string, enum: [database, network], description: The runbook's name }
    output:
      name: { type: string }
      first_step: { type: string }
    value:
      name: "{{ input.name }}"
      first_step: "{{ 'Check replication lag.' if input.name == 'database' else 'Check the load balancer.' }}"
