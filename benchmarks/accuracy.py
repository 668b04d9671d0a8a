"""Test-then-train accuracy of streamnb beside its peers, as the tables of docs/accuracy.md.

python -m benchmarks.accuracy corpora/
python -m benchmarks.accuracy ~/Maildir tickets.csv --only streamnb --only river
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from river.datasets import ImageSegments

from benchmarks import labelling, peers
from benchmarks.throughput import events_in, write_events
from streamnb.errors import StreamnbError
from streamnb.evaluation.figures import Grades
from streamnb.evaluation.schedule import Schedule
from streamnb.events import as_name

Figures = Mapping[str, Any]
PROGRAMS = ("streamnb", "river", "VW", "bogofilter", "river's tree", "river's forest")


class Labels(NamedTuple):
    """Which labels a program gets, and when."""

    delay: int = 0
    fraction: float = 1.0


ALL, ONE_IN_TEN = Labels(), Labels(fraction=0.1)
LATE_MAIL, LATE_NUMBERS = Labels(delay=500), Labels(delay=48)


@dataclass
class Corpus:
    name: str
    events: list[dict[str, Any]]  # each has content and a label
    results: dict[tuple[Labels, str], Figures] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        return sorted({event["label"] for event in self.events})

    @property
    def kind(self) -> str:
        if not any(event.keys() & {"text", "mail", "mail_base64"} for event in self.events):
            return "numbers"
        return "spam" if self.classes == ["ham", "spam"] else "text"


def read_corpus(path: Path) -> Corpus:
    """The labelled events of whatever `streamnb run` reads, each with an id of its own."""
    content = {"text", "mail", "mail_base64", "features"}
    events = [
        {key: event[key] for key in event.keys() & content if event[key] is not None}
        | {"id": str(at), "label": as_name(event["label"])}
        for at, event in enumerate(map(json.loads, events_in(path)))
    ]
    return Corpus(path.resolve().name.split(".")[0] or path.name, events)


def corpora(paths: Sequence[Path]) -> Iterator[Corpus]:
    """A folder of JSON Lines or CSV files is many corpora, and brings river's ImageSegments."""
    for path in paths:
        files = sorted([*path.glob("*.jsonl*"), *path.glob("*.csv*")])
        yield from map(read_corpus, files or [path])
        if files:
            yield Corpus("ImageSegments", [{"features": x, "label": y} for x, y in ImageSegments()])


def peers_for(corpus: Corpus, labels: Labels) -> dict[str, Callable[[], peers.Peer]]:
    if corpus.kind == "numbers":
        values = (value for event in corpus.events for value in event["features"].values())
        if not all(isinstance(value, int | float) for value in values):
            return {}  # river's Gaussian naive Bayes takes nothing else
        trees = {"river's tree": peers.river_tree, "river's forest": peers.river_forest}
        return {"river": peers.RiverNumbers, **trees}
    found: dict[str, Callable[[], peers.Peer]] = {"river": peers.RiverText}
    if find_spec("vowpalwabbit") and len(corpus.classes) > 1:
        found["VW"] = lambda: peers.VowpalWabbit(corpus.classes)
    if shutil.which("bogofilter") and corpus.kind == "spam" and labels == ALL:
        found["bogofilter"] = peers.Bogofilter
    return found


def evaluate_peer(peer: peers.Peer, corpus: Corpus, labels: Labels) -> Figures:
    """The same labels at the same times as in `streamnb evaluate`."""
    schedule: Schedule[tuple[Any, str]] = Schedule(*labels)
    grades = Grades()
    for event in corpus.events:
        example = peer.prepare(event)
        grades.add(event["label"], peer.predict(example))
        if schedule.passes():
            schedule.hold((example, event["label"]))
        for due in schedule.step():
            peer.learn(*due)
    return grades.figures()


def evaluate_streamnb(corpus: Corpus, labels: Labels) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        lines = (json.dumps(event).encode() for event in corpus.events)
        file = write_events(Path(folder, "events.jsonl"), lines)
        flags = [f"--label-delay={labels.delay}", f"--label-fraction={labels.fraction}", "--json"]
        command = [sys.executable, "-m", "streamnb", "evaluate", str(file), *flags]
        return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def measure(corpus: Corpus, programs: Sequence[str]) -> None:
    harder = {"spam": [ONE_IN_TEN, LATE_MAIL], "numbers": [LATE_NUMBERS], "text": []}
    for labels in [ALL, *harder[corpus.kind]]:
        available = peers_for(corpus, labels)
        for name in (name for name in programs if name == "streamnb" or name in available):
            corpus.results[labels, name] = figures = (
                evaluate_streamnb(corpus, labels)
                if name == "streamnb"
                else evaluate_peer(available[name](), corpus, labels)
            )
            print(f"{corpus.name}, {labels}, {name}: {figures['errors']} errors", file=sys.stderr)


def _number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:,.{digits}f}"


def _ranking(figures: Figures) -> str:
    return f"{_number(figures['one_minus_roca_percent'], 3)} / {figures['errors']:,}"


def _honesty(figures: Figures) -> str:
    return f"{_number(figures['log_loss'], 3)} / {_number(figures['calibration_error'], 3)}"


def _errors(figures: Figures) -> str:
    return f"{figures['errors']:,}"


def _accuracy(figures: Figures) -> str:
    return _number(100 * figures["accuracy"], 1)


TABLES = (
    ("Spam: (1 - ROC area) in percent / errors", ["spam"], ALL, _ranking),
    ("Spam: errors with one label in ten", ["spam"], ONE_IN_TEN, _errors),
    ("Spam: errors with labels 500 events late", ["spam"], LATE_MAIL, _errors),
    ("Other text: accuracy in percent", ["text"], ALL, _accuracy),
    ("Numbers: accuracy in percent", ["numbers"], ALL, _accuracy),
    ("Numbers: accuracy with labels 48 events late", ["numbers"], LATE_NUMBERS, _accuracy),
    ("Log loss / calibration error", ["spam", "text", "numbers"], ALL, _honesty),
)


def table(measured: Sequence[Corpus], labels: Labels, cell: Callable[[Figures], str]) -> str:
    names = [name for name in PROGRAMS if any((labels, name) in c.results for c in measured)]
    has_baseline = cell is _accuracy and "streamnb" in names
    rows = [["Corpus", "Events", "Classes", *names, *["Repeat the last label"] * has_baseline]]
    for corpus in measured:
        own = [corpus.results.get((labels, name)) for name in names]
        cells = [cell(figures) if figures else "" for figures in own]
        if has_baseline:
            baselines = corpus.results[labels, "streamnb"]["baselines"]
            cells.append(_number(100 * baselines["repeat_last"], 1))
        rows.append([corpus.name, f"{len(corpus.events):,}", str(len(corpus.classes)), *cells])
    return markdown(rows)


def print_labelling(measured: Sequence[Corpus], programs: Sequence[str]) -> None:
    spam = [corpus for corpus in measured if corpus.kind == "spam"]
    at_hand = ["streamnb", *peers_for(spam[0], ALL)] if spam else []
    names = [name for name in programs if name in at_hand and name != "river"]
    for title, rows_of in labelling.TABLES.items():
        columns = [dict(rows_of(name, [corpus.events for corpus in spam])) for name in names]
        if columns and columns[0]:
            rows = [[row, *(column[row] for column in columns)] for row in columns[0]]
            print(f"## {title}\n\n{markdown([['', *names], *rows])}\n", flush=True)


def markdown(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, help="a folder of corpora, or your inputs")
    parser.add_argument("--only", action="append", choices=PROGRAMS, help="leave out the others")
    parser.add_argument(
        "--part", choices=["prompt", "people"], help="only with prompt labels, or as people label"
    )
    arguments = parser.parse_args()
    if not find_spec("vowpalwabbit"):
        print('VW is left out: pip install ".[benchmark]" brings it', file=sys.stderr)
    if not shutil.which("bogofilter"):
        print("bogofilter is left out: it is not installed", file=sys.stderr)
    try:
        measured = list(corpora(arguments.paths))
    except StreamnbError as error:
        sys.exit(str(error))
    programs = arguments.only or PROGRAMS
    if arguments.part != "prompt":
        print_labelling(measured, programs)
    if arguments.part == "people":
        return
    for corpus in measured:
        measure(corpus, programs)
    for title, kinds, labels, cell in TABLES:
        if own := [corpus for corpus in measured if corpus.kind in kinds]:
            print(f"## {title}\n\n{table(own, labels, cell)}\n")


if __name__ == "__main__":
    main()
