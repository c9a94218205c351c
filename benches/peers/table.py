"""Samples contenders round-robin, and renders their medians as a Markdown table."""

import http.client
import statistics
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from installer import PEERS

# Values by column heading.
Sample = dict[str, float]

# These columns are not cost metrics, so `compute_ratios` skips them.
TOOL_COUNT_COLUMN = "Tools"
LIST_SIZE_COLUMN = "`tools/list` KB"


def get_label(contender: str) -> str:
    if peer := PEERS.get(contender):
        return f"{peer.name} {peer.version}"
    return f"**mcpgen, {contender}**"


def format_value(value: float) -> str:
    return f"{value:,.1f}" if value < 100 and isinstance(value, float) else f"{value:,.0f}"


@dataclass(frozen=True)
class Table:
    title: str
    rows: dict[str, Sample]
    failed_contenders: list[str]

    def compute_ratios(self) -> dict[str, Sample]:
        """Divides each column's lowest cost among the peers by the cost of each of mcpgen's modes."""
        peer_rows = [row for contender, row in self.rows.items() if contender in PEERS]
        return {
            mode: {
                column: min(peer_row[column] for peer_row in peer_rows) / value
                for column, value in row.items()
                if column not in (TOOL_COUNT_COLUMN, LIST_SIZE_COLUMN)
            }
            for mode, row in self.rows.items()
            if mode not in PEERS and peer_rows
        }

    def meets_ratio(self, min_ratio: float) -> bool:
        return all(ratio >= min_ratio for row in self.compute_ratios().values() for ratio in row.values())

    def render_markdown(self) -> str:
        columns = list(next(iter(self.rows.values()), {}))
        lines = [[self.title, *columns], ["---"] * (len(columns) + 1)]
        for contender, row in self.rows.items():
            lines.append([get_label(contender), *(format_value(row[column]) for column in columns)])
        for contender in self.failed_contenders:
            lines.append([f"{get_label(contender)}: FAILED", *[""] * len(columns)])
        for mode, ratios in self.compute_ratios().items():
            cells = (f"{ratios[column]:.1f}x" if column in ratios else "" for column in columns)
            lines.append([f"Best peer over {mode}", *cells])
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def measure_table(title: str, samplers: Mapping[str, Callable[[], Sample]], round_count: int) -> Table:
    """Calls every sampler once per round, so that all run under the same load. A sampler that raises is removed."""
    samples: dict[str, list[Sample]] = {contender: [] for contender in samplers}
    failed_contenders = []
    for _ in range(round_count):
        for contender in list(samples):
            try:
                samples[contender].append(samplers[contender]())
            except (OSError, ValueError, http.client.HTTPException, subprocess.CalledProcessError) as error:
                print(f"{title}: {contender}:", *traceback.format_exception_only(error), file=sys.stderr)
                failed_contenders.append(contender)
                del samples[contender]
    rows = {
        contender: {column: statistics.median(sample[column] for sample in series) for column in series[0]}
        for contender, series in samples.items()
    }
    return Table(title, rows, failed_contenders)
