"""streamnb's speed, latency and memory beside the release and its peers (docs/performance.md).

python -m benchmarks.speed spamassassin.jsonl.xz sms.jsonl.xz elec2.csv.xz
python -m benchmarks.speed ~/Maildir --only files --only listeners

An input is anything with labels that `streamnb run` reads. `listeners` uses the first that
holds mail; `growth`, `upkeep`, `soak` and `worst` make up their own, and `files` adds one.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from benchmarks import (
    crowding,
    footprint,
    kafka,
    kafka_workers,
    listeners,
    peers,
    throughput,
    upkeep,
)
from benchmarks.worst_inputs import worst_inputs
from streamnb.errors import StreamnbError

PARTS = ("files", "kafka", "listeners", "workers", "growth", "upkeep", "soak", "worst")


def _peers_for(event: peers.Event) -> dict[str, Callable[[list[str]], peers.Peer]]:
    if peers.raw_mail(event) is not None and find_spec("vowpalwabbit"):
        return {"river": lambda _: peers.RiverText(), "VW": peers.VowpalWabbit}
    return {"river": lambda _: peers.RiverText() if peers.text_of(event) else peers.RiverNumbers()}


def rows(paths: Sequence[Path], parts: Sequence[str], rounds: int, soak: int) -> Iterator[str]:
    inputs = {path: throughput.events_in(path) for path in paths}
    mail = next((own for own in inputs.values() if peers.raw_mail(json.loads(own[0]))), None)
    if "files" in parts:
        named = {path.name: events for path, events in inputs.items()}
        for name, events in (named | {"eight numbers": throughput.eight_numbers()}).items():
            yield from throughput.compare(name, events, _peers_for(json.loads(events[0])), rounds)
    for path, events in inputs.items() if "kafka" in parts else ():
        if peers.text_of(json.loads(events[0])):
            yield from kafka.measure(path.name, events, rounds)
    for path, events in inputs.items() if "workers" in parts else ():
        if peers.text_of(json.loads(events[0])):
            yield from kafka_workers.measure(path.name, events, rounds)
    if "listeners" in parts:
        yield from listeners.measure(mail, rounds) if mail else ["listeners: no input holds mail"]
    if "growth" in parts:
        yield from footprint.growth(rounds)
        yield from crowding.measure(rounds)
    if "upkeep" in parts:
        yield from upkeep.measure()
    if "soak" in parts:
        yield from footprint.soak(soak)
    if "worst" in parts:
        yield from worst_inputs()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("inputs", nargs="*", type=Path)
    parser.add_argument("--only", action="append", choices=PARTS, help="leave out the others")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--soak", type=int, default=1_000_000, metavar="MESSAGES")
    given = parser.parse_args()
    print(f"Medians, and the range of {given.rounds} rounds.")
    try:
        for row in rows(given.inputs, given.only or PARTS, given.rounds, given.soak):
            print(row, flush=True)
    except StreamnbError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
