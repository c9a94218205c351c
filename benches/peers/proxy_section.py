"""The `mcp` section. Every contender serves stdio, and forwards calls to one Streamable HTTP server.

mcpgen lists tools from the snapshot `api.mcp.json` and connects on the first call. The peers connect during start-up.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from client import Server
from mcpgen_servers import UPSTREAM_URL, prepare_mcpgen_servers
from options import Options
from peer_servers import configure_fastmcp, prepare_peer_servers
from table import Table
from upstream import MCP_TOOL, encode_json, start_upstream
from workloads import compare_calls


def compare_proxies(options: Options) -> Iterator[Table]:
    files = {"api.mcp.json": encode_json({"tools": [MCP_TOOL]}).encode()}
    with start_upstream() as upstream:
        url = f"{upstream.url}/mcp"
        factories: dict[str, Callable[[Path], Server]] = {
            "mcp-remote": lambda script: Server(["node", script, url, "--transport", "http-only", "--silent"]),
            "fastmcp": lambda python: configure_fastmcp(python, url),
        }
        servers = prepare_mcpgen_servers(options, "mcp", {"mcp": {"url": UPSTREAM_URL}}, files, url)
        servers |= prepare_peer_servers(options, factories)
        if not options.prepare_only:
            yield compare_calls("MCP proxy, stdio", servers, upstream, options)
