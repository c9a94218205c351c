"""The loopback server that every contender calls. It serves the same inventory as REST, GraphQL and MCP.

It runs in the harness's process, so its CPU time and memory are excluded from the contenders' measurements.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from client import LOOPBACK, PROTOCOL_VERSION, Json

TOOL_NAME = "get_inventory"
ARGUMENTS = {"warehouse": "north"}
MCP_TOOL = {
    "name": TOOL_NAME,
    "description": "Lists the items in a warehouse.",
    "inputSchema": {"type": "object", "properties": {"warehouse": {"type": "string"}}, "required": ["warehouse"]},
    "annotations": {"readOnlyHint": True},
}
ITEM_PREFIX = "sku-"


class Upstream(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), RequestHandler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.call_count = 0
        self.items: list[Json] = []

    def set_item_count(self, item_count: int) -> None:
        """Each item is about 95 bytes of JSON."""
        self.items = [
            {"id": index, "sku": f"{ITEM_PREFIX}{index:032}", "name": "Hexagon bolt", "available": index % 3 > 0}
            for index in range(item_count)
        ]

    def get_revision(self) -> str:
        return f"revision-{self.call_count:09}"

    def create_inventory(self) -> Json:
        """Each response has a new revision, so a cached or misrouted result fails verification."""
        self.call_count += 1
        return {"revision": self.get_revision(), "items": self.items}

    def verify_result(self, text: str, previous_call_count: int) -> None:
        if (request_count := self.call_count - previous_call_count) != 1:
            raise ValueError(f"expected 1 upstream request for the call, found {request_count}: {text[:300]}")
        if self.get_revision() not in text or text.count(ITEM_PREFIX) != len(self.items):
            raise ValueError(f"expected {self.get_revision()} and {len(self.items)} items, found: {text[:300]}")


class RequestHandler(BaseHTTPRequestHandler):
    server: Upstream
    protocol_version = "HTTP/1.1"
    # Large enough to send each response in one write, so that no contender waits for a second segment.
    wbufsize = 1 << 18
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            # Contenders are killed with their connections open.
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def send_json(self, status: HTTPStatus, value: Json | None = None) -> None:
        body = b"" if value is None else encode_json(value).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_GET(self) -> None:
        self.read_body()
        if self.path.rstrip("?") == "/warehouses/north/inventory":
            self.send_json(HTTPStatus.OK, self.server.create_inventory())
        else:
            # In Streamable HTTP, 405 on GET indicates that the server offers no SSE stream.
            self.send_json(HTTPStatus.METHOD_NOT_ALLOWED if self.path == "/mcp" else HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        body = self.read_body()
        if self.path == "/mcp":
            self.handle_mcp_message(json.loads(body))
        elif self.path.startswith("/graphql") and b"inventory" in body and b"north" in body:
            self.send_json(HTTPStatus.OK, {"data": {"inventory": self.server.create_inventory()}})
        else:
            self.send_json(HTTPStatus.NOT_FOUND)

    def handle_mcp_message(self, message: Json) -> None:
        if "id" not in message:
            self.send_json(HTTPStatus.ACCEPTED)
            return
        response = {"jsonrpc": "2.0", "id": message["id"]}
        match message:
            case {"method": "initialize"}:
                response["result"] = {
                    "protocolVersion": PROTOCOL_VERSION,
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "inventory", "version": "1"},
                }
            case {"method": "tools/list"}:
                response["result"] = {"tools": [MCP_TOOL]}
            case {"method": "tools/call", "params": {"arguments": {"warehouse": "north"}}}:
                text = encode_json(self.server.create_inventory())
                response["result"] = {"content": [{"type": "text", "text": text}]}
            case _:
                response["error"] = {"code": -32601, "message": "Method not found"}
        self.send_json(HTTPStatus.OK, response)


def encode_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@contextmanager
def start_upstream() -> Iterator[Upstream]:
    with Upstream() as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        try:
            yield upstream
        finally:
            upstream.shutdown()
