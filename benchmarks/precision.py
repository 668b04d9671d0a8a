"""Whether `model.precision` is kept, as the tables of docs/precision.md.

python -m benchmarks.precision corpora/banking77.jsonl.xz corpora/sms.jsonl.xz

People label, 50 events late, every verdict that is not ok and the 5% of the others that are marked
for audit. In a second run, a third of the classes swap their meaning in the middle of the stream.
With --runs, the figures are pooled over runs that differ in which verdicts are audited, which
classes swap, and when.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy import read_corpus
from benchmarks.process import encoded
from streamnb.cli.wiring import embedded_worker
from streamnb.config.model import ModelSettings
from streamnb.config.settings import Settings
from streamnb.runtime.ports import Batch

DELAY, RECOVERY = 50, 1000  # events
SWAP_AT = 0.5, 0.4, 0.3  # of the stream, in turn
Events = Sequence[dict[str, Any]]


class Outcome(NamedTuple):
    status: str
    is_audit: bool
    is_right: bool
    probability: float


def replay(events: Events, model: ModelSettings) -> list[Outcome]:
    outcomes: list[Outcome] = []
    with (
        tempfile.TemporaryDirectory() as state,
        embedded_worker(Settings(state=Path(state), model=model)) as (_, worker, between_batches),
    ):
        for start in range(0, len(events), DELAY):
            inputs = []
            for number, event in enumerate(events[start : start + DELAY], start):
                inputs.append(encoded(**event | {"label": None}))
                if (due := number - DELAY) >= 0 and _is_labelled(outcomes[due]):
                    inputs.append(encoded(id=events[due]["id"], label=events[due]["label"]))
            offsets = range(2 * start, 2 * start + len(inputs))
            for answer in worker.process([Batch("events", "events", offsets, inputs)]):
                if isinstance(answer, dict):
                    is_right = answer["label"] == events[len(outcomes)]["label"]
                    probability = max(answer["probabilities"].values(), default=0)
                    outcomes.append(
                        Outcome(answer["status"], "audit" in answer, is_right, probability)
                    )
            between_batches()
    return outcomes


def _is_labelled(outcome: Outcome) -> bool:
    return outcome.status != "ok" or outcome.is_audit


def swapped(events: Events, start: int, seed: int) -> Events:
    """From `start` on, each of a third of the classes has the name of the next of them."""
    classes = sorted({event["label"] for event in events})
    chosen = random.Random(seed).sample(classes, max(len(classes) // 3, 2))
    names = dict(zip(chosen, chosen[1:] + chosen[:1], strict=True))
    later = (e | {"label": names.get(e["label"], e["label"])} for e in events[start:])
    return [*events[:start], *later]


def pooled(events: Events, model: ModelSettings, runs: int) -> tuple[list[Outcome], list[Outcome]]:
    """The outcomes of the streams as they are, and those that come long enough after a swap."""
    steady, recovered = [], []
    for run in range(runs):
        renamed = [event | {"id": f"{event['id']}/{run}"} for event in events] if run else events
        start = int(len(events) * SWAP_AT[run % len(SWAP_AT)])
        steady += replay(renamed, model)
        recovered += replay(swapped(renamed, start, run + 1), model)[start + RECOVERY :]
    return steady, recovered


def precision_and_share(outcomes: Sequence[Outcome]) -> tuple[str, str]:
    right = [outcome.is_right for outcome in outcomes if outcome.status == "ok"]
    if not right:
        return "-", "0%" if outcomes else "-"
    return f"{sum(right) / len(right):.3f}", f"{len(right) / len(outcomes):.0%}"


def share_in_hindsight(outcomes: Sequence[Outcome], target: float) -> str:
    """At the lowest fixed threshold that would have kept the target."""
    ranked = sorted(outcomes, key=lambda outcome: -outcome.probability)
    right = [outcome.is_right for outcome in ranked if outcome.status != "warming_up"]
    kept = np.flatnonzero(np.cumsum(right) >= target * np.arange(1, len(right) + 1))
    return f"{(kept[-1] + 1) / len(outcomes):.0%}" if len(kept) else "none"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--target", action="append", type=float, help="Default: 0.98 and 0.95.")
    parser.add_argument("--audit", type=float, default=0.05)
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    print(
        "| Corpus | Target | Precision of `ok` | Its share | Share in hindsight "
        "| After the swap: precision | Share |\n" + "| --- " * 7 + "|"
    )
    for corpus in map(read_corpus, arguments.corpora):
        for target in arguments.target or (0.98, 0.95):
            model = ModelSettings(precision=target, audit=arguments.audit)
            steady, recovered = pooled(corpus.events, model, arguments.runs)
            cells = *precision_and_share(steady), share_in_hindsight(steady, target)
            row = corpus.name, f"{target:g}", *cells, *precision_and_share(recovered)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
