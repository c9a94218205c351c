"""Compares mcpgen's servers with other MCP servers, and prints Markdown tables.

Installs the pinned peers on first use. `sql` runs only the served mode. Requires Linux, Python 3.11, npm and cargo.
Exits with 1 if a contender fails, or if a ratio is below --min-ratio.
"""

import argparse
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from graphql_section import compare_graphql
from installer import PEERS
from mcpgen_servers import MODES
from openapi_sections import compare_generation, compare_large_api, compare_small_api
from options import Options
from proxy_section import compare_proxies
from sql_section import compare_sql
from table import Table

TARGET_DIRECTORY = Path(__file__).resolve().parents[2] / "target"
SECTIONS: dict[str, Callable[[Options], Iterator[Table]]] = {
    "small": compare_small_api,
    "large": compare_large_api,
    "generation": compare_generation,
    "sql": compare_sql,
    "graphql": compare_graphql,
    "mcp": compare_proxies,
}
COMPILED_SECTIONS = ("small", "large", "graphql", "mcp")
CONTENDERS = (*MODES, *PEERS)


def parse_path(text: str) -> Path:
    return Path(text).absolute()


def parse_executable(text: str) -> Path:
    if path := shutil.which(text):
        return parse_path(path)
    raise argparse.ArgumentTypeError(f"`{text}` is not an executable file")


def parse_count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected a positive integer, found `{text}`")


def parse_section(text: str) -> str:
    if text in SECTIONS:
        return text
    raise argparse.ArgumentTypeError(f"unknown section `{text}`; expected one of {', '.join(SECTIONS)}")


def parse_contenders(text: str) -> list[str]:
    names = text.split(",")
    if unknown_names := [name for name in names if name not in CONTENDERS]:
        raise argparse.ArgumentTypeError(f"unknown contender `{unknown_names[0]}`; expected {', '.join(CONTENDERS)}")
    return names


def parse_compiled_server(text: str) -> tuple[str, Path]:
    section, _, path = text.partition("=")
    if section not in COMPILED_SECTIONS:
        raise argparse.ArgumentTypeError(
            f"expected SECTION=PATH with SECTION in {', '.join(COMPILED_SECTIONS)}, found `{text}`"
        )
    return section, parse_executable(path)


def parse_options() -> Options:
    parser = argparse.ArgumentParser(prog="python3 benches/peers", description=__doc__)
    add_argument = parser.add_argument
    add_argument("sections", nargs="*", type=parse_section, help=f"{', '.join(SECTIONS)} (default: all)")
    add_argument(
        "--mcpgen",
        type=parse_executable,
        default=str(TARGET_DIRECTORY / "release/mcpgen"),
        metavar="PATH",
        help="mcpgen, with mcpgen-runtime in the same directory (default: target/release/mcpgen, from `cargo build --release`)",
    )
    add_argument(
        "--only",
        type=parse_contenders,
        default=CONTENDERS,
        metavar="NAME,...",
        help=f"the contenders to run: {', '.join(CONTENDERS)} (default: all)",
    )
    add_argument(
        "--compiled",
        type=parse_compiled_server,
        action="append",
        default=[],
        metavar="SECTION=PATH",
        help="a prebuilt server of the section's project in the work directory; may be repeated",
    )
    add_argument(
        "--peers-directory",
        type=parse_path,
        default=TARGET_DIRECTORY / "peers",
        metavar="DIR",
        help="the installation directory for peers (default: target/peers)",
    )
    add_argument(
        "--work-directory",
        type=parse_path,
        default=TARGET_DIRECTORY / "peers-work",
        metavar="DIR",
        help="where projects are generated and, without CARGO_TARGET_DIR, built (default: target/peers-work)",
    )
    add_argument(
        "--document",
        type=parse_path,
        metavar="PATH",
        help="the large OpenAPI document, as JSON (default: GitHub's, from the npm package @octokit/openapi)",
    )
    database_help = "a temporary database for `sql`, in which one table is created and dropped; include a password"
    add_argument("--postgres", metavar="URL", help=f"{database_help}; requires psql")
    add_argument("--mysql", metavar="URL", help=f"{database_help}; requires mariadb, and no server uses TLS")
    add_argument("--rounds", type=parse_count, default=5, help="the number of samples per median (default: 5)")
    add_argument("--calls", type=parse_count, default=1000, help="the number of small calls per round (default: 1000)")
    add_argument("--min-ratio", type=float, default=0, help="the minimum ratio of the best peer's cost to mcpgen's")
    add_argument("--prepare-only", action="store_true", help="install and build without measuring")
    return Options(**vars(parser.parse_intermixed_args()))


def main() -> int:
    options = parse_options()
    options.work_directory.mkdir(parents=True, exist_ok=True)
    exit_code = 0
    for section in options.sections or SECTIONS:
        try:
            for table in SECTIONS[section](options):
                if table.rows or table.failed_contenders:
                    print(table.render_markdown(), flush=True)
                if table.failed_contenders or not table.meets_ratio(options.min_ratio):
                    exit_code = 1
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            print(f"Section `{section}`:", *traceback.format_exception_only(error), file=sys.stderr)
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
