"""Accuracy when each event is scored at once, and its label comes that night.

python -m benchmarks.nightly tables claims.jsonl.xz segments.jsonl.xz
python -m benchmarks.nightly changes segments.jsonl.xz sms.jsonl.xz
python -m benchmarks.nightly orders claims.jsonl.xz sms.jsonl.xz

A day has 500 events, or a tenth of a small corpus, and the first two days are not counted.
`tables` sets streamnb beside LightGBM and river. In `changes`, a third of the classes swap their
meaning half way, at once or little by little. `orders` varies the order of each night's labels.
All programs run in this process, streamnb as its river classifier.
"""

import argparse
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import peers
from benchmarks.accuracy import Corpus, markdown, read_corpus
from benchmarks.peers import Event, Peer

Arrange = Callable[[list[Event]], list[Event]]
MOST_EVENTS, MOST_CHANGING = 15_000, 5000
_DAYS_OF_CHANGE = 20


class Figures(NamedTuple):
    errors: list[int]  # by day
    log_loss: float
    seconds: float  # of CPU time


def shuffled(day: list[Event]) -> list[Event]:
    return random.Random(1).sample(day, len(day))


def by_class(day: list[Event]) -> list[Event]:
    return sorted(day, key=lambda event: event["label"])


ORDERS: dict[str, Arrange] = {
    "Shuffled": shuffled,
    "As they came": list,
    "Sorted by class": by_class,
    "Sorted, reversed": lambda day: by_class(day)[::-1],
}


def replay(peer: Peer, events: Sequence[Event], arrange: Arrange, day: int = 0) -> Figures:
    day, started = day or min(500, len(events) // 10), time.process_time()
    errors, losses = [], []
    for start in range(0, len(events), day):
        today = [{**event, "example": peer.prepare(event)} for event in events[start : start + day]]
        told = [(peer.predict(event["example"]), event["label"]) for event in today]
        errors.append(sum(not p or max(p, key=p.__getitem__) != label for p, label in told))
        losses += [-math.log(max(p.get(label, 0), 1e-6)) for p, label in told]
        for event in arrange(today):
            peer.learn(event["example"], event["label"])
    counted = losses[2 * day :]
    return Figures(errors, sum(counted) / len(counted), time.process_time() - started)


def tables(corpus: Corpus) -> Iterator[tuple[str, str]]:
    """Errors / log loss / CPU seconds."""
    values = corpus.events[0]["features"].items()
    categories = [name for name, value in values if not isinstance(value, int | float)]
    programs: dict[str, Callable[[], Any]] = {"streamnb": peers.Streamnb}
    if find_spec("lightgbm"):
        programs["LightGBM"] = peers.Boosting
    programs["river's forest"] = lambda: peers.river_forest(categories)
    for name, program in programs.items():
        errors, loss, seconds = replay(program(), corpus.events[:MOST_EVENTS], shuffled)
        yield name, f"{sum(errors[2:]):,} / {loss:.3f} / {seconds:.1f} s"


def _changed(events: Sequence[Event], classes: list[str], is_sudden: bool) -> list[Event]:
    """A gradual change takes from 30% of the stream to 70%."""
    swapped = classes[: max(len(classes) // 6, 1) * 2]
    other, chance = {name: swapped[at ^ 1] for at, name in enumerate(swapped)}, random.Random(1)
    changed = []
    for at, event in enumerate(events):
        progress, label = at / len(events), event["label"]
        is_new = progress >= 0.5 if is_sudden else chance.random() < (progress - 0.3) / 0.4
        changed.append({**event, "label": other.get(label, label) if is_new else label})
    return changed


def changes(corpus: Corpus) -> Iterator[tuple[str, str]]:
    """Errors in percent: on the five days after the change is complete / on the last day."""
    day = min(len(corpus.events), MOST_CHANGING) // _DAYS_OF_CHANGE
    events, is_table = corpus.events[: day * _DAYS_OF_CHANGE], corpus.kind == "numbers"
    forest = peers.river_forest if is_table else peers.river_text_forest
    for pace, done in ("Sudden", 11), ("Gradual", 14):
        changed = _changed(events, corpus.classes, is_sudden=pace == "Sudden")
        for name, program in ("streamnb", peers.Streamnb), ("river's forest", forest):
            errors = replay(program(), changed, shuffled, day).errors
            after, last = 100 * sum(errors[done : done + 5]) / (5 * day), 100 * errors[-1] / day
            yield f"{pace}: {name}", f"{after:.1f} / {last:.1f}"


def orders(corpus: Corpus) -> Iterator[tuple[str, str]]:
    """Errors."""
    for name, arrange in ORDERS.items():
        errors = replay(peers.Streamnb(), corpus.events[:MOST_EVENTS], arrange).errors
        yield name, f"{sum(errors[2:]):,}"


def main() -> None:
    parts = {part.__name__: part for part in (tables, changes, orders)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("paths", nargs="+", type=Path, help="corpora, or your labelled inputs")
    arguments = parser.parse_args()
    part, rows = parts[arguments.part], list[list[str]]()
    if part is tables and not find_spec("lightgbm"):
        print('LightGBM is left out: pip install ".[benchmark]" brings it')
    peers.Streamnb().learn("so that loading the kernels is not timed", "a")
    for corpus in map(read_corpus, arguments.paths):
        cells = dict(part(corpus))
        rows = [*(rows or [["Corpus", *cells]]), [corpus.name, *cells.values()]]
    print(f"{part.__doc__}\n\n{markdown(rows)}")


if __name__ == "__main__":
    main()
