"""The `sql` section: CPU time for one query through `mcpgen serve`, Toolbox and, on MySQL, DBHub."""

import dataclasses
import json
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from client import Client, Server, start_session
from databases import ROW_MARKER, Database
from mcpgen_servers import build_serve_command, write_project
from meter import measure_cpu_microseconds
from options import Options
from peer_servers import configure_toolbox, prepare_peer_servers
from table import Sample, Table, measure_table

TOOL_NAME = "list_orders"
TOOL_DESCRIPTION = "Use this to list the first orders."
QUERY = "SELECT * FROM bench_orders WHERE id <= {} ORDER BY id"
LAST_ID_SCHEMA = {"type": "integer", "description": "The last id"}
# Tuples of column heading, row count per result, and calls per batch as a fraction of `--calls`.
RESULT_SIZES = [("CPU µs, 1 row", 1, 0.2), ("CPU µs, 200 rows", 200, 0.02)]
# Server processes and their connection pools persist across rounds, and are sampled in short interleaved batches.
BATCHES_PER_ROUND = 10


def replace_query_string(url: str, query: str) -> str:
    return urlsplit(url)._replace(query=query).geturl()


def configure_mcpgen(options: Options, database: Database) -> Server:
    tool = {
        "description": TOOL_DESCRIPTION,
        "input": {"last": LAST_ID_SCHEMA},
        "sql": {"statement": QUERY.format(":last")},
    }
    spec = {"sources": {"db": {database.kind: database.address}}, "tools": {TOOL_NAME: tool}}
    return Server(build_serve_command(options, write_project(options, database.kind, spec, {})))


def configure_toolbox_query(executable: Path, options: Options, database: Database) -> Server:
    tool = {
        "name": TOOL_NAME,
        "type": f"{database.kind}-sql",
        "description": TOOL_DESCRIPTION,
        "statement": QUERY.format("$1" if database.kind == "postgres" else "?"),
        "parameters": [{"name": "last", **LAST_ID_SCHEMA}],
    }
    return configure_toolbox(executable, options, {"type": database.kind, **database.get_connection_fields()}, tool)


def configure_dbhub(script: Path, options: Options, database: Database) -> Server:
    config_path = options.work_directory / "dbhub.toml"
    config_path.write_text(f"""[[sources]]
id = "db"
dsn = {json.dumps(replace_query_string(database.address, "sslmode=disable"))}
[[tools]]
name = "{TOOL_NAME}"
source = "db"
description = "{TOOL_DESCRIPTION}"
statement = "{QUERY.format("?")}"
parameters = [{{ name = "last", type = "integer", description = "{LAST_ID_SCHEMA["description"]}" }}]
""")
    return Server(["node", script, "--transport=stdio", f"--config={config_path}"])


def prepare_servers(options: Options, database: Database) -> dict[str, Server]:
    factories: dict[str, Callable[[Path], Server]] = {
        "toolbox": partial(configure_toolbox_query, options=options, database=database)
    }
    if database.kind == "mysql":
        factories["dbhub"] = partial(configure_dbhub, options=options, database=database)
    servers = {"served": configure_mcpgen(options, database)} if "served" in options.only else {}
    return servers | prepare_peer_servers(options, factories)


def make_verified_call(client: Client, row_count: int) -> None:
    text = client.call_tool(TOOL_NAME, {"last": row_count})
    if text.count(ROW_MARKER) != row_count:
        raise ValueError(f"expected {row_count} rows, found: {text[:300]}")


def sample_queries(client: Client, call_count: int) -> Sample:
    return {
        column: measure_cpu_microseconds(
            client.process.pid, partial(make_verified_call, client, row_count), math.ceil(call_count * call_fraction)
        )
        for column, row_count, call_fraction in RESULT_SIZES
    }


def compare_sql(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as directory:
        # The configuration files contain the databases' passwords, so they are written to a temporary directory.
        options = dataclasses.replace(options, work_directory=Path(directory))
        databases = {"SQLite": Database("sqlite", f"{directory}/orders.db")}
        if options.postgres:
            databases["PostgreSQL"] = Database("postgres", options.postgres)
        if options.mysql:
            databases["MySQL or MariaDB"] = Database("mysql", replace_query_string(options.mysql, "ssl-mode=DISABLED"))
        for title, database in databases.items():
            servers = prepare_servers(options, database)
            if options.prepare_only:
                continue
            with database.create_temporary_table(), ExitStack() as stack:
                samplers = {}
                for contender, server in servers.items():
                    client, _ = stack.enter_context(start_session(server, "stdio"))
                    samplers[contender] = partial(sample_queries, client, options.calls)
                    # Warm-up run; the sample is discarded.
                    samplers[contender]()
                yield measure_table(f"{title}, one query", samplers, options.rounds * BATCHES_PER_ROUND)
