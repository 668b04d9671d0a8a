"""What work costs in a state that is crowded with layers, sources or forgotten classes.

Each figure is the CPU time of a crowded worker over that of a plain one. The messages are short,
so that reading them hides little of the difference.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path

from benchmarks.footprint import Writer
from benchmarks.process import Running, Settings, cpu_seconds, encoded, running
from benchmarks.throughput import spread
from tests.support import streamnb

_WORDS = 20
_FEW_LAYERS, _LAYERS = 1000, 9999  # with their parent, as many as `limits.models` allows
_FEW_SOURCES, _SOURCES = 10, 100_000
_FORGOTTEN = 997
_LESSONS = 1000  # that a model has before it is crowded
_BATCH, _BATCHES = 100, 20  # of one turn


def measure(rounds: int) -> Iterator[str]:
    yield _layers()
    yield _sources(rounds)
    yield _forgotten_classes(rounds)


@contextmanager
def _new_worker(settings: Settings = None) -> Iterator[tuple[Running, Path]]:
    """With its state. It is killed at the end, to spare the wait for a last snapshot."""
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), settings) as worker:
        yield worker, Path(folder)
        worker.process.kill()


def _layers() -> str:
    """Each has one lesson. There is a single round, because it takes long."""
    few, many = map(_rebuild_seconds, (_FEW_LAYERS, _LAYERS))
    return (
        f"`rebuild` of {_LAYERS:,} layers, beside {_FEW_LAYERS:,}: "
        f"{many / few:.1f} times the cost, and {many:.1f} s of CPU time"
    )


def _rebuild_seconds(layers: int) -> float:
    with _new_worker({"spamd__personal_models": True}) as (worker, state):
        worker.send(Writer().lessons(10, _WORDS))
        worker.send(Writer().personal_lessons(layers, 1, _WORDS))
        before = cpu_seconds(worker.process.pid)
        streamnb("rebuild", "--state", state)
        return cpu_seconds(worker.process.pid) - before


def _sources(rounds: int) -> str:
    """Both models have the same lessons."""
    with _new_worker() as (plain, _), _new_worker() as (crowded, _):
        sides = []
        for worker, sources in (plain, _FEW_SOURCES), (crowded, _SOURCES):
            worker.send(_lesson(id, sources) for id in range(_SOURCES))
            sides.append((worker, map(_correction, range(_SOURCES), repeat(sources))))
        cost = _cost_of_batches(sides, rounds)
    return f"a correction with {_SOURCES:,} sources, beside {_FEW_SOURCES}: {cost}"


def _lesson(id: int, sources: int) -> bytes:
    text = f"t{id % 2} w{id % 1009} w{id % 101}"
    return encoded(id=id, text=text, label=f"class {id % 2}", source=f"source {id % sources}")


def _correction(id: int, sources: int) -> bytes:
    return encoded(id=id, label=f"class {1 - id % 2}", source=f"source {id % sources}")


def _forgotten_classes(rounds: int) -> str:
    names, writer = [f"gone {n}" for n in range(_FORGOTTEN)], Writer()
    count = _LESSONS + (rounds + 1) * _BATCHES * _BATCH
    with _new_worker() as (plain, _), _new_worker() as (crowded, _):
        sides = [(worker, Writer().lessons(count, _WORDS)) for worker in (plain, crowded)]
        for worker, lessons in sides:
            worker.send(islice(lessons, _LESSONS))
        crowded.send(encoded(id=name, mail=writer.message(_WORDS)[0], label=name) for name in names)
        crowded.send(encoded(id=name, forget=True) for name in names)
        cost = _cost_of_batches(sides, rounds)
    return f"a batch of {_BATCH} lessons after {_FORGOTTEN} forgotten classes, beside none: {cost}"


def _cost_of_batches(sides: Sequence[tuple[Running, Iterator[bytes]]], rounds: int) -> str:
    """The sides take turns. The first is left out, as it pays for what came before."""
    _, *turns = ([_turn_seconds(*side) for side in sides] for _ in range(rounds + 1))
    return f"{spread([crowded / plain for plain, crowded in turns])} times the cost"


def _turn_seconds(worker: Running, events: Iterator[bytes]) -> float:
    before = cpu_seconds(worker.process.pid)
    for _ in range(_BATCHES):
        worker.send(islice(events, _BATCH))
    return cpu_seconds(worker.process.pid) - before
