"""Short texts in many classes, with and without a sentence encoder, as in docs/accuracy.md.

python -m benchmarks.short_texts corpora/banking77.jsonl.xz corpora/hwu64.jsonl.xz

Each event is scored and then learned. With the encoder, the model starts from one lesson for each
class, which is its name. It is then asked questions of the other corpora, which fit no class.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.accuracy import Corpus, markdown, read_corpus
from benchmarks.process import encoded
from streamnb.cli.wiring import embedded_worker
from streamnb.config.model import ModelSettings
from streamnb.config.settings import Settings
from streamnb.runtime.ports import Batch

ENCODER = "Xenova/all-MiniLM-L6-v2"
FIRST, QUESTIONS, _BATCH = 200, 1000, 500  # events
Events = Sequence[dict[str, Any]]


def predictions(events: Events, encoder: str | None) -> list[Any]:
    answers: list[Any] = []
    with tempfile.TemporaryDirectory() as state:
        settings = Settings(state=Path(state), model=ModelSettings(encoder=encoder))
        with embedded_worker(settings) as (_, worker, between_batches):
            for start in range(0, len(events), _BATCH):
                inputs = [encoded(**event) for event in events[start : start + _BATCH]]
                offsets = range(start, start + len(inputs))
                answers += worker.process([Batch("events", "events", offsets, inputs)])
                between_batches()
    return answers


def _share(flags: Sequence[bool]) -> str:
    return f"{100 * sum(flags) / len(flags):.1f}" if flags else "-"


def _accuracies(right: list[bool]) -> str:
    return ", ".join(_share(right[:count]) for count in (FIRST, QUESTIONS, len(right)))


def _right(answers: Sequence[Any], events: Events) -> list[bool]:
    return [told["label"] == event["label"] for told, event in zip(answers, events, strict=True)]


def figures(corpus: Corpus, others: Events, encoder: str) -> Iterator[tuple[str, str]]:
    events = corpus.events
    yield "Words alone", _accuracies(_right(predictions(events, None), events))
    names = [{"text": name.replace("_", " "), "label": name} for name in corpus.classes]
    off_topic = [{"text": event["text"]} for event in others]
    answers = predictions([*names, *events, *off_topic], encoder)[len(names) :]
    right, is_ok = _right(answers[: len(events)], events), [a["status"] == "ok" for a in answers]
    yield "With the encoder and the names", _accuracies(right)
    for name, rows in {
        f"its first {FIRST}": range(len(events))[:FIRST],
        f"its last {QUESTIONS:,}": range(len(events))[-QUESTIONS:],
    }.items():
        sure = _share([right[row] for row in rows if is_ok[row]])
        yield f"Of {name}: `ok`, and right of those", f"{_share([is_ok[r] for r in rows])}, {sure}"
    yield "Of the other corpus's questions: `ok`", _share(is_ok[len(events) :])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--encoder", default=ENCODER, help="its name on the hub, or its folder")
    arguments = parser.parse_args()
    corpora, columns = list(map(read_corpus, arguments.corpora)), []
    for corpus in corpora:
        others = [e for other in corpora if other is not corpus for e in other.events[:QUESTIONS]]
        columns.append(dict(figures(corpus, others, arguments.encoder)))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(markdown([["In percent", *(corpus.name for corpus in corpora)], *rows]))


if __name__ == "__main__":
    main()
