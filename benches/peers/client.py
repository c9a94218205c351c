"""A minimal MCP client for stdio and Streamable HTTP, with one request in flight at a time."""

import http.client
import itertools
import json
import os
import select
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from process import Command, start_process

Json = dict[str, Any]
Transport = Literal["stdio", "Streamable HTTP"]

LOOPBACK = "127.0.0.1"
PROTOCOL_VERSION = "2025-11-25"
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Server:
    """A server's launch configuration. `stdio_flags` or `http_flags` is None if that transport is unsupported."""

    command: Command
    environment: Mapping[str, str] = field(default_factory=dict)
    stdio_flags: Sequence[str] | None = ()
    # `{port}` is replaced with a free port.
    http_flags: Sequence[str] | None = None


class Client(ABC):
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.request_ids = itertools.count(1)
        # A `time.perf_counter` value, recorded before parsing to exclude the client's parse time.
        self.last_response_time = 0.0

    @abstractmethod
    def send_message(self, message: Json) -> Iterator[bytes]:
        """Sends `message` immediately, and returns an iterator over the incoming messages."""

    def send_request(self, method: str, params: Json) -> Json:
        request_id = next(self.request_ids)
        for text in self.send_message({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}):
            self.last_response_time = time.perf_counter()
            message = json.loads(text)
            if message.get("id") == request_id and "method" not in message:
                if "error" in message:
                    raise ValueError(f"`{method}` failed: {message['error']}")
                result: Json = message["result"]
                return result
        raise ConnectionError(f"the server closed the stream before the response to `{method}`")

    def initialize_session(self) -> None:
        client_info = {"name": "mcpgen-benchmark", "version": "1"}
        params = {"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client_info}
        self.send_request("initialize", params)
        self.send_message({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def list_tools(self) -> list[Json]:
        tools: list[Json] = []
        params: Json = {}
        while True:
            page = self.send_request("tools/list", params)
            tools += page["tools"]
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}

    def call_tool(self, name: str, arguments: Json) -> str:
        """Returns the result's text content."""
        result = self.send_request("tools/call", {"name": name, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise ValueError(f"tool `{name}` failed: {text[:300]}")
        return text


class StdioClient(Client):
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        super().__init__(process)
        self.lines = self.read_lines()

    def read_lines(self) -> Iterator[bytes]:
        assert self.process.stdout
        partial_line: list[bytes] = []
        while select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]:
            if not (chunk := os.read(self.process.stdout.fileno(), 1 << 16)):
                return
            *terminated_segments, remainder = chunk.split(b"\n")
            for segment in terminated_segments:
                yield b"".join([*partial_line, segment])
                partial_line.clear()
            partial_line.append(remainder)
        raise TimeoutError(f"timed out reading the server's stdout after {TIMEOUT_SECONDS} s")

    def send_message(self, message: Json) -> Iterator[bytes]:
        assert self.process.stdin
        self.process.stdin.write(f"{json.dumps(message)}\n".encode())
        return self.lines


class HttpClient(Client):
    def __init__(self, process: subprocess.Popen[bytes], connection: http.client.HTTPConnection) -> None:
        super().__init__(process)
        self.connection = connection
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}

    def wait_until_connected(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.poll() is None:
            try:
                return self.connection.connect()
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.0005)
        raise ConnectionError(f"the server exited with code {self.process.returncode} before listening")

    def send_message(self, message: Json) -> Iterator[bytes]:
        self.connection.request("POST", "/mcp", json.dumps(message), self.headers)
        response = self.connection.getresponse()
        body = response.read()
        if response.status >= 300:
            raise ValueError(f"`{message['method']}` returned HTTP {response.status}: {body[:300]!r}")
        self.headers["MCP-Protocol-Version"] = PROTOCOL_VERSION
        if session_id := response.headers["Mcp-Session-Id"]:
            self.headers["Mcp-Session-Id"] = session_id
        if response.headers.get_content_type() != "text/event-stream":
            return iter([body] if body else [])
        fields = (line.partition(b":") for line in body.splitlines())
        return (value for name, _, value in fields if name == b"data" and value.strip())


def find_free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def start_session(server: Server, transport: Transport) -> Iterator[tuple[Client, float]]:
    """Starts `server`, and yields an initialized client and the launch time, from `time.perf_counter`."""
    is_stdio, port = transport == "stdio", find_free_port()
    flags = server.stdio_flags if is_stdio else server.http_flags
    assert flags is not None, f"{server.command[0]} does not support {transport}"
    command = [*server.command, *(flag.format(port=port) for flag in flags)]
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=TIMEOUT_SECONDS)
    launch_time = time.perf_counter()
    with start_process(command, server.environment, is_stdio) as process, closing(connection):
        client = StdioClient(process) if is_stdio else HttpClient(process, connection)
        if isinstance(client, HttpClient):
            client.wait_until_connected()
        client.initialize_session()
        yield client, launch_time
