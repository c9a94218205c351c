"""Calls `get_issue` with each id through the official Python client, and prints the results.

Usage: python output_schemas.py MCPGEN PROJECT ID...
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters, stdio_client


async def print_results(mode: str) -> None:
    command, project, *issue_ids = sys.argv[1:]
    server_parameters = StdioServerParameters(command=command, args=["serve", project])
    async with Client(stdio_client(server_parameters), mode=mode) as client:
        tool_list = await client.list_tools()
        assert all(tool.output_schema for tool in tool_list.tools)
        results = {issue_id: await client.call_tool("get_issue", {"id": issue_id}) for issue_id in issue_ids}
    print(json.dumps({key: result.model_dump(mode="json", by_alias=True) for key, result in results.items()}))


for mode in ("legacy", "auto"):
    asyncio.run(print_results(mode))
