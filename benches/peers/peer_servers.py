"""Selects peers, and configures the peers shared by several sections."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from client import LOOPBACK, Json, Server
from installer import PEERS
from options import Options


def prepare_peer_servers(options: Options, factories: Mapping[str, Callable[[Path], Server]]) -> dict[str, Server]:
    """Installs the peers that `--only` selects, and passes each peer's executable to its factory."""
    return {
        name: create_server(PEERS[name].ensure_installed(options.peers_directory))
        for name, create_server in factories.items()
        if name in options.only
    }


def configure_toolbox(executable: Path, options: Options, source: Json, tool: Json) -> Server:
    """Toolbox exports telemetry only if a flag enables it."""
    documents = [{"kind": "source", "name": "upstream", **source}, {"kind": "tool", "source": "upstream", **tool}]
    config_path = options.work_directory / f"toolbox-{source['type']}.yaml"
    config_path.write_text("\n---\n".join(map(json.dumps, documents)))
    return Server(
        [executable, "--config", config_path, "--disable-version-check", "--disable-reload", "--log-level", "ERROR"],
        stdio_flags=["--stdio"],
        http_flags=["--address", LOOPBACK, "--port", "{port}"],
    )


def configure_fastmcp(python: Path, *arguments: str | Path) -> Server:
    # `-P` excludes the script's directory from `sys.path`, so its modules cannot shadow FastMCP's imports.
    return Server(
        [python, "-P", Path(__file__).with_name("fastmcp_server.py"), *arguments],
        {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "WARNING"},
        http_flags=["--port", "{port}"],
    )
