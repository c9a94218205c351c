"""Runs build commands and servers as child processes."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

Command = Sequence[str | Path]


def run_command(command: Command, directory: Path | None = None) -> str:
    """Returns the command's stdout. Prints stdout and stderr only on a non-zero exit code."""
    result = subprocess.run(
        command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, file=sys.stderr)
    result.check_returncode()
    return result.stdout


@contextmanager
def start_process(
    command: Command, environment: Mapping[str, str], is_stdio: bool
) -> Iterator[subprocess.Popen[bytes]]:
    """Kills the process group on exit, and adds the end of the process's log to any exception.

    The process inherits only PATH and has an empty home directory, to isolate it from the user's
    proxies, telemetry exporters and credentials.
    """
    with (
        tempfile.TemporaryDirectory() as home_directory,
        tempfile.TemporaryFile() as log_file,
        subprocess.Popen(
            command,
            cwd=home_directory,
            env={"PATH": os.environ["PATH"], "HOME": home_directory, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if is_stdio else log_file,
            stderr=log_file,
            bufsize=0,
            process_group=0,
        ) as process,
    ):
        try:
            yield process
        except Exception as error:
            log_file.seek(0)
            error.add_note(f"The log of {command[0]} ends with: {log_file.read()[-1000:].decode(errors='replace')}")
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
