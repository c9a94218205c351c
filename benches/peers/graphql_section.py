"""The `graphql` section. Every contender sends one query with the same selection set."""

from collections.abc import Iterator

from client import Server
from mcpgen_servers import UPSTREAM_URL, prepare_mcpgen_servers
from options import Options
from peer_servers import prepare_peer_servers
from table import Table
from upstream import start_upstream
from workloads import compare_calls

SCHEMA = """
type Query { inventory(warehouse: String!): Inventory! }
type Inventory { revision: String!, items: [Item!]! }
type Item { id: Int!, sku: String!, name: String!, available: Boolean! }
"""
SELECTION_SET = "{ revision items { id sku name available } }"
OPERATION = f"query GetInventory($warehouse: String!) {{ inventory(warehouse: $warehouse) {SELECTION_SET} }}"
# mcp-graphql's only tool takes a query string. It sends `variables` as a string, so the argument is inlined.
PEER_CALL = ("query-graphql", {"query": f'{{ inventory(warehouse: "north") {SELECTION_SET} }}'})


def compare_graphql(options: Options) -> Iterator[Table]:
    source = {"graphql": "schema.graphql", "url": UPSTREAM_URL, "operations": ["operations.graphql"]}
    files = {"schema.graphql": SCHEMA.encode(), "operations.graphql": OPERATION.encode()}
    with start_upstream() as upstream:
        url = f"{upstream.url}/graphql"
        servers = prepare_mcpgen_servers(options, "graphql", source, files, url)
        servers |= prepare_peer_servers(
            options, {"mcp-graphql": lambda script: Server(["node", script], {"ENDPOINT": url})}
        )
        if not options.prepare_only:
            yield compare_calls("GraphQL, stdio", servers, upstream, options, {"mcp-graphql": PEER_CALL})
