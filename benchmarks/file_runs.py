"""The time of `streamnb run` on a file, in several processes that take turns batch by batch.

A shared machine's speed changes from one second to the next. Runs that follow each other meet
different machines, and the ratio of their times is then off by up to a half.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from benchmarks.process import Python, cpu_seconds

_LOADING_EVENTS = 500
_BATCH_DONE, _RUN_DONE = b"b", b"r"

# For any release. It writes a byte after each batch and each file, and waits for one to go on.
_RUN_EACH = f"""
import os, sys
from streamnb.cli import streams
from streamnb.cli.main import app

def pause(done):
    os.write(1, done)
    if not os.read(0, 1):
        sys.exit()

def batches(*arguments, theirs=streams.batches):
    for batch in theirs(*arguments):
        yield batch
        pause({_BATCH_DONE!r})

streams.batches = batches
_, folder, *files = sys.argv
sys.stdout, sys.stderr = open(f"{{folder}}/out", "w"), open(f"{{folder}}/said", "w", 1)
for number, file in enumerate(files):
    if app(["run", file, "--state", f"{{folder}}/{{number}}"], standalone_mode=False):
        break
    pause({_RUN_DONE!r})
"""


class Seconds(NamedTuple):
    cpu: float
    wall: float


def run_seconds(runs: Sequence[tuple[Path, Python]]) -> list[Seconds]:
    """Of each run and its readers, from an empty state to the end, less start-up.

    A first run loads the code. Start-up is then what a run on a single event takes.
    """
    with ExitStack() as stack:
        runners = [stack.enter_context(_runner(file, python)) for file, python in runs]
        for runner in runners:
            while runner.wait() != _RUN_DONE:
                runner.go_on()
        start_ups, wholes = _next_run(runners), _next_run(runners)
    return [
        Seconds(whole.cpu - start_up.cpu, whole.wall - start_up.wall)
        for start_up, whole in zip(start_ups, wholes, strict=True)
    ]


class _Runner:
    def __init__(self, process: "subprocess.Popen[bytes]", said: Path) -> None:
        assert process.stdin and process.stdout
        self.pid, self._said = process.pid, said
        self._input, self._output = process.stdin, process.stdout

    def go_on(self) -> None:
        self._input.write(b".")

    def wait(self) -> bytes:
        if not (done := self._output.read(1)):
            raise RuntimeError(f"streamnb run failed: {self._said.read_text()}")
        return done


@contextmanager
def _runner(file: Path, python: Python) -> Iterator[_Runner]:
    with tempfile.TemporaryDirectory() as folder:
        loading, single = Path(folder, "loading"), Path(folder, "single")
        with file.open("rb") as lines:
            start = list(islice(lines, _LOADING_EVENTS))
        loading.write_bytes(b"".join(start))
        single.write_bytes(start[0])
        command = [*python, "-c", _RUN_EACH, folder, *map(str, (loading, single, file))]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0) as process:
            yield _Runner(process, Path(folder, "said"))


def _next_run(runners: list[_Runner]) -> list[Seconds]:
    before = {runner: _cpu_seconds_at_rest(runner.pid) for runner in runners}
    wall, running = dict.fromkeys(runners, 0.0), runners.copy()
    while running:
        for runner in running.copy():
            started = time.perf_counter()
            runner.go_on()
            if runner.wait() == _RUN_DONE:
                running.remove(runner)
            wall[runner] += time.perf_counter() - started
    return [Seconds(cpu_seconds(runner.pid) - before[runner], wall[runner]) for runner in runners]


def _cpu_seconds_at_rest(pid: int) -> float:
    """A reader that the first run started may still be loading its kernels when that ends."""
    before = -1.0
    while (used := cpu_seconds(pid)) - before > 0.002:
        before = used
        time.sleep(0.05)
    return used
