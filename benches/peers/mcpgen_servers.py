"""Generates a section's project, and prepares its compiled, packaged and served servers."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from client import LOOPBACK, Json, Server
from options import Options
from process import Command, run_command

MODES = ("compiled", "packaged", "served")
# The spec's template for the upstream's URL, whose port differs between runs.
UPSTREAM_URL = "{{ env.UPSTREAM_URL }}"


def write_project(options: Options, section: str, spec: Json, files: Mapping[str, bytes]) -> Path:
    """Returns the project directory. Its path is constant, so that cargo reuses the previous run's build."""
    project = options.work_directory / f"bench-{section}"
    project.mkdir(exist_ok=True)
    metadata = {"mcpgen": 1, "name": project.name, "version": "1.0.0", "description": "A benchmark server."}
    for name, content in {"mcpgen.yaml": json.dumps(metadata | spec, indent=2).encode(), **files}.items():
        (project / name).write_bytes(content)
    return project


def build_serve_command(options: Options, project: Path) -> Command:
    return [options.mcpgen, "serve", project]


def compile_server(options: Options, section: str, project: Path) -> Path:
    if prebuilt_server := dict(options.compiled).get(section):
        commands: Sequence[Command] = [[prebuilt_server], build_serve_command(options, project)]
        actual, expected = (json.loads(run_command([*command, "--print-manifest"])) for command in commands)
        if actual != expected:
            raise ValueError(
                f"--compiled: {prebuilt_server} is not a build of {project}; the `--print-manifest` outputs differ"
            )
        return prebuilt_server
    target_directory = Path(os.environ.get("CARGO_TARGET_DIR") or options.work_directory / "target").absolute()
    print(f"Building {project} in {target_directory}", file=sys.stderr)
    run_command(["cargo", "build", "--release", "--locked", "--target-dir", target_directory], project)
    return target_directory / "release" / project.name


def package_server(options: Options, project: Path) -> Path:
    """Returns the runtime's path in a `skill` package, a format that requires no extraction."""
    report = json.loads(run_command([options.mcpgen, "package", project, "--format", "skill", "--json"]))
    manifest_path = next(Path(path) for path in report["files"] if path.endswith(".manifest"))
    return manifest_path.with_name(project.name)


def prepare_mcpgen_servers(
    options: Options, section: str, source: Json, files: Mapping[str, bytes], upstream_url: str
) -> dict[str, Server]:
    """Returns a server per mode that `--only` selects, for a spec with one `source` and default settings."""
    spec = {"env": {"UPSTREAM_URL": {"description": "The upstream's URL"}}, "sources": {"api": source}}
    project = write_project(options, section, spec, files)
    run_command([options.mcpgen, "generate", project])
    commands: dict[str, Command] = {}
    if "compiled" in options.only:
        commands["compiled"] = [compile_server(options, section, project)]
    if "packaged" in options.only:
        commands["packaged"] = [package_server(options, project)]
    if "served" in options.only:
        commands["served"] = build_serve_command(options, project)
    return {
        mode: Server(command, {"UPSTREAM_URL": upstream_url}, http_flags=["--http", f"{LOOPBACK}:{{port}}"])
        for mode, command in commands.items()
    }
