"""The parsed command-line options, which `--help` documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    sections: list[str]
    mcpgen: Path
    only: Sequence[str]
    compiled: list[tuple[str, Path]]
    peers_directory: Path
    work_directory: Path
    document: Path | None
    postgres: str | None
    mysql: str | None
    rounds: int
    calls: int
    min_ratio: float
    prepare_only: bool
