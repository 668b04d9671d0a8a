"""How time and memory grow: with the stream's length, the classes, the models and the messages.

The mail here is made up. A fifth of its words are new, and one label in ten is wrong, so that the
model never stops finding something to learn.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.file_runs import run_seconds
from benchmarks.process import OURS, cpu_seconds, encoded, running
from benchmarks.throughput import spread, write_events

LABEL_DELAY = 500
_WORDS = 200  # of a usual message
_STRETCHES = 10
_TURNS = 10
_USERS = 10_000
_PERSONAL = {"spamd__personal_models": True, "limits__models": _USERS + 1}


class Writer:
    def __init__(self, classes: int = 2) -> None:
        self._random, self._classes = random.Random(1), classes
        self._sentences = [[self._sentence(topic) for _ in range(200)] for topic in range(classes)]

    def _sentence(self, topic: int) -> str:
        ranks = [int(self._random.paretovariate(0.25)) % 30_000 for _ in range(8)]
        return " ".join(f"t{topic}w{rank}" if rank % 8 == 7 else f"w{rank}" for rank in ranks)

    def message(self, words: int = _WORDS) -> tuple[str, str]:
        """A message and its label."""
        chance, topic = self._random, self._random.randrange(self._classes)
        subject, *sentences = chance.choices(self._sentences[topic], k=words // 10)
        fresh = chance.randbytes(words * 4 // 5).hex(" ", 4)
        head = (
            f"From: s{chance.randrange(5000)}@example.org\nTo: all@example.org\nSubject: {subject}"
        )
        label = topic if chance.random() < 0.9 else chance.randrange(self._classes)
        return f"{head}\n\n{fresh}\n{'. '.join(sentences)}\n", f"class {label}"

    def lessons(self, count: int, words: int = _WORDS, sources: int = 1) -> Iterator[bytes]:
        for n in range(count):
            mail, label = self.message(words)
            yield encoded(id=n, mail=mail, label=label, source=f"source {n % sources}")

    def personal_lessons(self, users: int, each: int, words: int = _WORDS) -> Iterator[bytes]:
        for n in range(users * each):
            (mail, label), user = self.message(words), f"u{n % users}"
            yield encoded(mail=mail, label=label, source=user, model=f"user:{user}")

    def with_late_labels(self, ids: range) -> Iterator[bytes]:
        labels = []
        for id in ids:
            mail, label = self.message()
            labels.append(encoded(id=id, label=label))
            yield encoded(id=id, mail=mail)
            if len(labels) > LABEL_DELAY:
                yield labels.pop(0)
        yield from labels


def start_seconds(state: Path) -> float:
    started = time.monotonic()
    with running(state):
        return time.monotonic() - started


def soak(messages: int) -> list[str]:
    """A new worker takes the first stretch in turns with the last, to meet the same machine."""
    writer, size, resident = Writer(), messages // _STRETCHES, []
    with tempfile.TemporaryDirectory() as folder:
        with running(state := Path(folder, "grown")) as worker:
            for first in range(0, size * (_STRETCHES - 1), size):
                worker.send(writer.with_late_labels(range(first, first + size)))
                resident.append(worker.megabytes())
            with running(Path(folder, "new")) as new_worker:
                workers, step = (new_worker, worker), size // _TURNS
                before = [cpu_seconds(each.process.pid) for each in workers]
                for first in range(messages - size, messages, step):
                    for each in workers:
                        each.send(writer.with_late_labels(range(first, first + step)))
                first_rate, last_rate = (
                    size / (cpu_seconds(each.process.pid) - seconds)
                    for each, seconds in zip(workers, before, strict=True)
                )
            resident.append(worker.megabytes())
            peak = worker.megabytes("VmHWM")
            worker.process.kill()
        disk = sum(file.stat().st_size for file in state.glob("*.db")) / messages
        restart = start_seconds(state)
    return [
        f"soak of {messages:,} messages: {peak:.0f} MB resident at most",
        f"soak: MB resident {' '.join(f'{mb:.0f}' for mb in resident)}",
        f"soak: {first_rate:,.0f} messages a CPU second in the first tenth, and {last_rate:,.0f} "
        f"in the last, which is {last_rate / first_rate:.0%}",
        f"soak: {disk:,.0f} bytes on disk a lesson; restart after kill -9 in {restart:.1f} s",
    ]


def growth(rounds: int, count: int = 5000) -> list[str]:
    writer = Writer()
    streams = {
        "usual": Writer().lessons(count),
        "100 classes, beside 2": Writer(100).lessons(count),
        "ten times the message size": Writer().lessons(count, 10 * _WORDS),
    }
    with tempfile.TemporaryDirectory() as folder:
        files = {name: write_events(Path(folder, name), own) for name, own in streams.items()}
        runs = [(file, OURS) for file in files.values()]
        usual, *others = zip(
            *([seconds.cpu for seconds in run_seconds(runs)] for _ in range(rounds)), strict=True
        )
        with running(Path(folder, "models"), _PERSONAL) as worker:
            worker.send(writer.lessons(count))
            worker.send(writer.personal_lessons(_USERS, 20))
            peak = worker.megabytes("VmHWM")
        starts = [start_seconds(Path(folder, "empty")) for _ in range(rounds)]
    return [
        *(
            f"{name}: {spread([s / statistics.median(usual) for s in own])} times the cost"
            for name, own in zip(list(files)[1:], others, strict=True)
        ),
        f"{_USERS:,} personal models of 20 lessons each: {peak:.0f} MB resident at most",
        f"`streamnb run` answers its first event after {spread(starts, 2)} s",
    ]
