"""Runs FastMCP for an OpenAPI document, or as a proxy. Requires the peers' virtual environment."""

import argparse
import asyncio
import json
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path

# Imported dynamically, because these packages are not installed in mypy's environment.
fastmcp = import_module("fastmcp")
httpx2 = import_module("httpx2")


async def run_server(upstream_url: str, document: Path | None, port: int | None) -> None:
    async with AsyncExitStack() as stack:
        if document:
            client = httpx2.AsyncClient(base_url=upstream_url)
            server = fastmcp.FastMCP.from_openapi(json.loads(document.read_bytes()), client=client)
        else:
            # With a connected client the proxy reuses one session, as mcpgen does. The default is a session per request.
            client = await stack.enter_async_context(fastmcp.Client(upstream_url))
            server = import_module("fastmcp.server").create_proxy(client)
        if port:
            await server.run_http_async(
                show_banner=False, host="127.0.0.1", port=port, json_response=True, log_level="warning"
            )
        else:
            await server.run_stdio_async(show_banner=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("upstream_url")
    parser.add_argument("--document", type=Path, help="the OpenAPI document (default: proxy an MCP server)")
    parser.add_argument("--port", type=int, help="the HTTP port (default: serve stdio)")
    asyncio.run(run_server(**vars(parser.parse_args())))
