"""File to file, each event scored and labelled by its id: streamnb durable, its peers in memory."""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from operator import truediv
from pathlib import Path

from benchmarks.file_runs import Seconds, run_seconds
from benchmarks.peers import Peer
from benchmarks.process import sides
from streamnb.config.settings import Settings
from streamnb.config.worker import Limits
from streamnb.decoding import decode, input_of
from streamnb.errors import Rejected, StreamnbError
from streamnb.transport.files import InputOptions, open_inputs

DELAY = 500  # events between an event and its label


def events_in(corpus: Path) -> list[bytes]:
    """The labelled events in whatever `streamnb run` reads, as JSON."""
    inputs = open_inputs([str(corpus)], InputOptions(), Settings())
    events = []
    for payload in (p for input in inputs for _, chunk in input.chunks(1000) for p in chunk):
        with suppress(Rejected):
            if (event := decode(payload, Limits())).has_content and event.label is not None:
                events.append(input_of(payload))
    if not events:
        raise StreamnbError(f"{corpus} has no labelled events")
    return events


def eight_numbers(count: int = 20_000) -> list[bytes]:
    """Made up: normal in each of two classes, whose means differ in some of the fields."""
    chance, events = random.Random(0), []
    for _ in range(count):
        is_rare = chance.random() < 0.4
        numbers = {f"x{at}": chance.gauss(0.6 * (at % 3) * is_rare, 1) for at in range(8)}
        events.append(json.dumps({"features": numbers, "label": is_rare}).encode())
    return events


def with_labels_apart(events: Sequence[bytes], delay: int) -> Iterator[bytes]:
    """Each event without its label, and the label by id so many events later, or earlier."""
    bare, labels = [], []
    for id, event in enumerate(map(json.loads, events)):
        labels.append(json.dumps({"id": id, "label": event.pop("label")}).encode())
        bare.append(json.dumps(event | {"id": id}).encode())
    first, second = (bare, labels) if delay > 0 else (labels, bare)
    pairs = zip_longest(first, [None] * abs(delay) + second)
    return (line for pair in pairs for line in pair if line)


def write_events(path: Path, events: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(event + b"\n" for event in events)
    return path


def spread(values: Sequence[float], digits: int = 1) -> str:
    """The median, and the least and the greatest."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def times_as_fast(ours: Sequence[float], theirs: Sequence[float], digits: int = 2) -> str:
    """From the seconds of each round."""
    return spread(list(map(truediv, theirs, ours)), digits)


def peer_seconds(peer: Peer, file: Path) -> float:
    """It keeps each event's example until the label comes, and so reads the event once."""
    with file.open("rb") as lines, tempfile.TemporaryFile("w") as output:
        started, pending = time.process_time(), {}
        for event in map(json.loads, lines):
            id = event.get("id")
            if event.keys() != {"id", "label"}:
                pending[id] = peer.prepare(event)
                answer = {"id": id, "probabilities": peer.predict(pending[id])}
                print(json.dumps(answer), file=output)
            if "label" in event:
                peer.learn(pending.pop(id), str(event["label"]))
        return time.process_time() - started


def compare(
    corpus: str, events: Sequence[bytes], peers: dict[str, Callable[[list[str]], Peer]], rounds: int
) -> Iterator[str]:
    classes = sorted({str(e["label"]) for e in map(json.loads, events)})
    makers = {name: partial(make, classes) for name, make in peers.items()}
    for title, lines, beside in (
        (f"labels {DELAY} events late", with_labels_apart(events, DELAY), makers),
        (f"labels {DELAY} events early", with_labels_apart(events, -DELAY), {}),
        ("each label with its event", events, {}),
    ):
        with tempfile.TemporaryDirectory() as folder:
            file = write_events(Path(folder, "events.jsonl"), lines)
            yield from _compare_on(f"{corpus}, {title}", file, len(events), beside, rounds)


def _compare_on(
    title: str, file: Path, count: int, peers: dict[str, Callable[[], Peer]], rounds: int
) -> Iterator[str]:
    runs: list[list[Seconds]] = []
    theirs: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(rounds):
        runs.append(run_seconds([(file, python) for python in sides()]))
        for name, make in peers.items():
            theirs[name].append(peer_seconds(make(), file))
    (cpu, wall), (old_cpu, old_wall) = (zip(*side, strict=True) for side in zip(*runs, strict=True))

    def each(seconds: Sequence[float]) -> str:
        return f"{1e6 * statistics.median(seconds) / count:,.0f} µs"

    yield f"{title}: {each(cpu)} of CPU time for each event, and {each(wall)} of wall time"
    yield (
        f"  released, {each(old_cpu)}: {times_as_fast(cpu, old_cpu)} times as fast in CPU time, "
        f"{times_as_fast(wall, old_wall)} in wall time"
    )
    for name, seconds in theirs.items():
        ratio = times_as_fast(cpu, seconds, 1)
        yield f"  {name}, {each(seconds)}: {ratio} times as fast in CPU time"
