"""Reads the CPU time and peak memory of a process and its descendants. Requires Linux."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def list_process_tree(root_pid: int) -> list[int]:
    pids = [root_pid]
    for thread in Path(f"/proc/{root_pid}/task").iterdir():
        child_pids = []
        # The thread may have exited since the directory was read.
        with suppress(FileNotFoundError, ProcessLookupError):
            child_pids = (thread / "children").read_text().split()
        for child_pid in child_pids:
            pids += list_process_tree(int(child_pid))
    return pids


def read_cpu_nanoseconds(root_pid: int) -> int:
    # The id of each process's CPU clock, as clock_getcpuclockid(3) computes it.
    return sum(time.clock_gettime_ns((~pid << 3) | 2) for pid in list_process_tree(root_pid))


def read_peak_mib(root_pid: int) -> float:
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in list_process_tree(root_pid))
    return sum(int(kib) for kib in re.findall(r"^VmHWM:\s*(\d+) kB", statuses, re.MULTILINE)) / 1024


def measure_cpu_microseconds(root_pid: int, make_call: Callable[[], None], call_count: int) -> float:
    """Returns the mean CPU time that the process tree spends on one `make_call`."""
    start_nanoseconds = read_cpu_nanoseconds(root_pid)
    for _ in range(call_count):
        make_call()
    return (read_cpu_nanoseconds(root_pid) - start_nanoseconds) / call_count / 1000
