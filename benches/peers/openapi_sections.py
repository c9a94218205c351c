"""The `small`, `large` and `generation` sections, whose input is an OpenAPI document."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from client import LOOPBACK, Json, Server
from installer import GITHUB_DOCUMENT, NPM_INSTALL, PEERS
from mcpgen_servers import MODES, UPSTREAM_URL, prepare_mcpgen_servers
from options import Options
from peer_servers import configure_fastmcp, configure_toolbox, prepare_peer_servers
from process import Command, run_command
from table import Sample, Table, measure_table
from upstream import ARGUMENTS, TOOL_NAME, start_upstream
from workloads import compare_calls, sample_tool_list

SMALL_DOCUMENT = Path(__file__).resolve().with_name("inventory.json")
GENERATOR = "openapi-mcp-generator"
DEFAULT_TRANSPORT_LABEL = "stdio (rmcp-openapi has only HTTP)"


def get_large_document(options: Options) -> Path:
    return options.document or GITHUB_DOCUMENT.ensure_installed(options.peers_directory)


def prepare_document_servers(options: Options, section: str, document: Path, url: str) -> dict[str, Server]:
    """Returns mcpgen's servers, and the peers that read `document` when they start."""
    source = {"openapi": "openapi.json", "url": UPSTREAM_URL, "expose": "all"}
    factories: dict[str, Callable[[Path], Server]] = {
        "rmcp-openapi": lambda executable: Server(
            [executable, document, "--base-url", url],
            {"RMCP_OPENAPI_LOG": "error"},
            stdio_flags=None,
            http_flags=["--bind-address", LOOPBACK, "--port", "{port}"],
        ),
        # Only stdio: over HTTP, ivotoby responds to a call with 202 and no body, which violates Streamable HTTP.
        "ivotoby": lambda script: Server(
            ["node", script, "--openapi-spec", document, "--api-base-url", url, "--verbose", "false"],
            stdio_flags=["--transport", "stdio"],
        ),
        "fastmcp": lambda python: configure_fastmcp(python, url, "--document", document),
    }
    servers = prepare_mcpgen_servers(options, section, source, {"openapi.json": document.read_bytes()}, url)
    return servers | prepare_peer_servers(options, factories)


def build_generator_command(script: Path, document: Path, output_directory: Path) -> Command:
    base_url = f"http://{LOOPBACK}"
    return ["node", script, "--input", document, "--output", output_directory, "--base-url", base_url, "--force"]


def build_generated_peer(script: Path, options: Options, url: str) -> Server:
    """Builds openapi-mcp-generator's server for stdio only, because its HTTP listener cannot bind to loopback only."""
    project = options.work_directory / GENERATOR
    run_command(build_generator_command(script, SMALL_DOCUMENT, project))
    run_command(NPM_INSTALL, project)
    run_command(["npm", "run", "build", "--no-update-notifier"], project)
    return Server(["node", project / "build/index.js"], {"API_BASE_URL": url, "DOTENV_CONFIG_QUIET": "true"})


def configure_toolbox_api(executable: Path, options: Options, url: str) -> Server:
    """Toolbox does not read OpenAPI, so only the operation that is called is declared."""
    source: Json = {"type": "http", "baseUrl": url, "allowedIpRanges": [f"{LOOPBACK}/32"]}
    tool: Json = {
        "name": TOOL_NAME,
        "type": "http",
        "description": "List the items in a warehouse",
        "method": "GET",
        "path": "/warehouses/{{.warehouse}}/inventory",
        "pathParams": [{"name": "warehouse", "type": "string", "description": "The warehouse's name"}],
    }
    return configure_toolbox(executable, options, source, tool)


def compare_small_api(options: Options) -> Iterator[Table]:
    with start_upstream() as upstream:
        factories = {
            "toolbox": partial(configure_toolbox_api, options=options, url=upstream.url),
            GENERATOR: partial(build_generated_peer, options=options, url=upstream.url),
        }
        servers = prepare_document_servers(options, "small", SMALL_DOCUMENT, upstream.url)
        servers |= prepare_peer_servers(options, factories)
        if options.prepare_only:
            return
        call_overrides = {"ivotoby": ("get-inventory", ARGUMENTS)}
        yield compare_calls(f"Three operations, {DEFAULT_TRANSPORT_LABEL}", servers, upstream, options, call_overrides)
        servers = {contender: server for contender, server in servers.items() if server.http_flags}
        yield compare_calls(
            "Three operations, Streamable HTTP", servers, upstream, options, call_overrides, "Streamable HTTP"
        )


def compare_large_api(options: Options) -> Iterator[Table]:
    """Omits Toolbox, and openapi-mcp-generator, whose server for GitHub's document does not compile."""
    document = get_large_document(options)
    with start_upstream() as upstream:
        servers = prepare_document_servers(options, "large", document, upstream.url)
        if not options.prepare_only:
            samplers = {contender: partial(sample_tool_list, server) for contender, server in servers.items()}
            yield measure_table(f"`{document.name}`, {DEFAULT_TRANSPORT_LABEL}", samplers, options.rounds)


def sample_generation(
    build_command: Callable[[Path, Path], Command], output_file: str, documents: dict[str, Path]
) -> Sample:
    sample = {}
    for column, document in documents.items():
        with tempfile.TemporaryDirectory() as directory:
            output_directory = Path(directory, "server")
            start_time = time.perf_counter()
            run_command(build_command(document, output_directory))
            sample[column] = (time.perf_counter() - start_time) * 1000
            if not (output_directory / output_file).exists():
                raise FileNotFoundError(f"generation from {document} did not write {output_file}")
    return sample


def compare_generation(options: Options) -> Iterator[Table]:
    """Measures code generation time, excluding compilation."""
    large_document = get_large_document(options)
    documents = {"Three operations": SMALL_DOCUMENT, f"`{large_document.name}`": large_document}

    def build_mcpgen_command(document: Path, output_directory: Path) -> Command:
        flags = ["--name", "bench", "--expose", "all", "--base-url", f"http://{LOOPBACK}"]
        return [options.mcpgen, "from-openapi", document, "--out", output_directory, *flags]

    samplers = {}
    if any(mode in options.only for mode in MODES):
        samplers["from-openapi"] = partial(sample_generation, build_mcpgen_command, "src/main.rs", documents)
    if GENERATOR in options.only:
        build_command = partial(build_generator_command, PEERS[GENERATOR].ensure_installed(options.peers_directory))
        samplers[GENERATOR] = partial(sample_generation, build_command, "src/index.ts", documents)
    if not options.prepare_only:
        yield measure_table("Generation, ms", samplers, options.rounds)
