"""Real processes of streamnb, with their CPU time and memory as Linux reports them."""

import json
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from tests import released
from tests.support import environment

Python = list[str]  # a command that starts Python, with one streamnb or the other on its path
OURS: Python = [sys.executable]
Settings = dict[str, object] | None  # as for `environment`
_MARK = b'{"id": "mark", "model": "mark", "text": ""}\n'


def sides() -> tuple[Python, Python]:
    """This streamnb, and the latest release."""
    return OURS, ["env", f"PYTHONPATH={released.installed(released.LATEST)}", *released.PYTHON]


class Running:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._input, self._output = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)

    def send(self, events: Iterable[bytes]) -> int:
        """Wait until all these events are through, and return how many predictions they got."""

        def write() -> None:
            self._input.writelines(event + b"\n" for event in events)
            self._input.write(_MARK)
            self._input.flush()

        (writer := threading.Thread(target=write, daemon=True)).start()
        for count, line in enumerate(self._output):
            if line.startswith(b'{"id":"mark"'):
                writer.join()
                return count
        raise RuntimeError(f"streamnb run ended with status {self.process.wait()}")

    def megabytes(self, which: str = "VmRSS") -> float:
        """Resident now, or with "VmHWM" at most. Readers share most of theirs with the worker."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{which}:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def running(
    state: Path, settings: Settings = None, memory_cap: int | None = None
) -> Iterator[Running]:
    """It has started, and folded its log, when this returns."""
    command = [sys.executable, "-m", "streamnb", "run", "--state", str(state)]
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=nothing,
        bufsize=2**20,
        env=environment(**settings or {}),
    ) as process:
        if memory_cap:
            resource.prlimit(process.pid, resource.RLIMIT_AS, (memory_cap, memory_cap))
        (worker := Running(process)).send([])
        yield worker


def cpu_seconds(*pids: int) -> float:
    """Of these processes and their children, with the threads that have ended."""
    total = 0.0
    for pid in pids:
        total += time.clock_gettime(~pid << 3 | 2)  # the id of a process's CPU clock on Linux
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(FileNotFoundError, ProcessLookupError):
                total += cpu_seconds(*map(int, children.read_text().split()))
    return total


def encoded(**event: object) -> bytes:
    return json.dumps(event).encode()
