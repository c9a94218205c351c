"""Per-round workloads: start a server, list its tools, call a tool, and read the peak memory."""

import math
from collections.abc import Mapping
from functools import partial

from client import Client, Json, Server, Transport, start_session
from meter import measure_cpu_microseconds, read_peak_mib
from options import Options
from table import LIST_SIZE_COLUMN, TOOL_COUNT_COLUMN, Sample, Table, measure_table
from upstream import ARGUMENTS, TOOL_NAME, Upstream, encode_json

# A tool's name and arguments.
ToolCall = tuple[str, Json]

# Tuples of column heading, item count per response, and call count as a fraction of `--calls`.
RESPONSE_SIZES = [("CPU µs, 1 KB response", 10, 1.0), ("CPU µs, 40 KB response", 420, 0.25)]
WARM_UP_FRACTION = 0.25


def measure_startup(client: Client, launch_time: float) -> tuple[Sample, list[Json]]:
    """Measures the time from `launch_time` until the last page of `tools/list` is received."""
    if not (tools := client.list_tools()):
        raise ValueError("`tools/list` returned no tools")
    return {"Start ms": (client.last_response_time - launch_time) * 1000}, tools


def sample_tool_list(server: Server) -> Sample:
    with start_session(server, get_default_transport(server)) as (client, launch_time):
        sample, tools = measure_startup(client, launch_time)
        sample[TOOL_COUNT_COLUMN] = len(tools)
        sample[LIST_SIZE_COLUMN] = len(encode_json(tools)) / 1000
        return sample | {"Peak MiB": read_peak_mib(client.process.pid)}


def sample_calls(server: Server, transport: Transport, upstream: Upstream, call: ToolCall, call_count: int) -> Sample:
    with start_session(server, transport) as (client, launch_time):
        sample, _ = measure_startup(client, launch_time)

        def make_verified_call() -> None:
            previous_call_count = upstream.call_count
            upstream.verify_result(client.call_tool(*call), previous_call_count)

        measure_calls = partial(measure_cpu_microseconds, client.process.pid, make_verified_call)
        for column, item_count, call_fraction in RESPONSE_SIZES:
            upstream.set_item_count(item_count)
            measure_calls(math.ceil(call_count * call_fraction * WARM_UP_FRACTION))
            sample[column] = measure_calls(math.ceil(call_count * call_fraction))
        return sample | {"Peak MiB": read_peak_mib(client.process.pid)}


def get_default_transport(server: Server) -> Transport:
    return "Streamable HTTP" if server.stdio_flags is None else "stdio"


def compare_calls(
    title: str,
    servers: Mapping[str, Server],
    upstream: Upstream,
    options: Options,
    call_overrides: Mapping[str, ToolCall] | None = None,
    transport: Transport | None = None,
) -> Table:
    """`call_overrides` replaces the default tool call per contender. `transport` defaults to stdio if supported."""
    samplers = {
        contender: partial(
            sample_calls,
            server,
            transport or get_default_transport(server),
            upstream,
            (call_overrides or {}).get(contender, (TOOL_NAME, ARGUMENTS)),
            options.calls,
        )
        for contender, server in servers.items()
    }
    return measure_table(title, samplers, options.rounds)
