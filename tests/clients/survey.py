"""Prints the official Python client's results for `tools/list`, `tools/call`, `resources/read` and `prompts/get`.

Usage: python survey.py SERVER_BINARY
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, stdio_client
from pydantic import BaseModel


async def exercise_server(mode: str) -> None:
    server_parameters = StdioServerParameters(command=sys.argv[1], env=dict(os.environ))
    async with Client(stdio_client(server_parameters), mode=mode) as client:
        results: dict[str, BaseModel] = {
            "tools": await client.list_tools(),
            "call": await client.call_tool("get_stock", {"item": "茶"}),
            "read": await client.read_resource("stock://items/tea"),
            "get": await client.get_prompt("order_item", {"item": "tea"}),
        }
    print(json.dumps({key: result.model_dump(mode="json", by_alias=True) for key, result in results.items()}))


for mode in ("legacy", "auto"):
    asyncio.run(exercise_server(mode))
