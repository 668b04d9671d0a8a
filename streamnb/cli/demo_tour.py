"""What `streamnb demo` does and prints. Every figure comes from a real worker."""

import csv
import io
import zipfile
from collections.abc import Sequence
from importlib.resources import files
from itertools import islice
from typing import Any

from rich.console import Console

from streamnb.cli.demo_mail import made_up_mail, message
from streamnb.cli.verdicts import show_why
from streamnb.cli.wiring import embedded_worker
from streamnb.config.settings import Settings
from streamnb.events import Event
from streamnb.runtime.operations import Operation, carry_out
from streamnb.runtime.ports import Batch
from streamnb.runtime.worker import Worker

_MESSAGES = 300
_LESSONS = 4  # that are shown behind a verdict
_SENDER, _SUBJECT = "alerts@example.net", "Reminder: your invoice expires today"
_PHISH = message(_SENDER, _SUBJECT, "Please verify your password to avoid suspension.")

_print = Console(highlight=False, soft_wrap=True).print


def tour(settings: Settings) -> None:
    with embedded_worker(settings) as (_, worker, _):
        mail = [
            Event(id=f"m{number}", mail=text, label=label)
            for number, (text, label) in enumerate(islice(made_up_mail(), _MESSAGES))
        ]
        _print("[bold]Mail[/] (made up): each message is scored, and then learned")
        _print(f"  {len(mail)} messages, {_test_then_train(worker, mail)}\n")
        _explain(worker)
        _take_back(worker, ["new", *(event.id for event in mail if event.label == "spam")])
        segments = _image_segments()
        _print("[bold]Numbers[/] (real): UCI's Image Segmentation data, as shipped with river")
        _print(f"  {len(segments):,} rows, {_test_then_train(worker, segments)}")


def _send(worker: Worker, events: Sequence[Event]) -> list[Any]:
    return worker.process([Batch("demo", "demo", range(len(events)), events)])


def _test_then_train(worker: Worker, events: list[Event]) -> str:
    predictions = _send(worker, events)
    right = sum(p["label"] == event.label for p, event in zip(predictions, events, strict=True))
    classes = len({event.label for event in events})
    return f"{classes} classes, [bold]{right / len(events):.1%} right[/], starting from nothing"


def _verdict(prediction: Any) -> str:
    label = prediction["label"]
    colour = "red" if label == "spam" else "green"
    unsure = "" if prediction["status"] == "ok" else " (unsure)"
    return f"[bold {colour}]{label} {prediction['probabilities'][label]:.1%}[/]{unsure}"


def _explain(worker: Worker) -> None:
    [prediction] = _send(worker, [Event(id="new", mail=_PHISH, explain=True)])
    why = prediction["explanation"]
    _print(f'[bold]A new message[/] from {_SENDER}: "{_SUBJECT}"')
    _print(f"  {_verdict(prediction)}, and not {why['against']}, on this evidence:")
    fields = {field["field"]: field for field in why["fields"]}
    for name in "body", "sender", "subject":  # each with its word pairs and letter groups
        score = sum(own["score"] for full, own in fields.items() if full.split()[0] == name)
        strong = [term for term in fields[name]["terms"] if abs(term["score"]) > 0.1]
        terms = [term["term"] for term in strong if term["score"] * score > 0]
        _print(f"    {score:+.1f}  {name:<8} [cyan]{', '.join(terms[:3])}[/]")


def _take_back(worker: Worker, spam: list[Any]) -> None:
    def show(step: str) -> None:
        [prediction] = _send(worker, [Event(id="copy", mail=_PHISH)])
        _print(f"  {step:<53} {_verdict(prediction)}")

    _print(f"\n[bold]{'Any label can be taken back':<55}[/] [dim]the next copy is[/]")
    _send(worker, [Event(id="new", label="receipts")])
    show("someone files it under receipts by mistake")
    _send(worker, [Event(id="new", label="spam")])
    show("a correction moves that lesson to spam")
    _send(worker, [Event(id=id, label="inbox", source="intruder") for id in spam])
    show(f"an intruder relabels {len(spam)} spam messages as inbox")
    _trace(worker, "copy")
    undone = carry_out(worker, Operation("undo", {"source": "intruder"}))["default"]
    show(f"undo --source intruder restores {undone['restored']} labels")
    _print()


def _trace(worker: Worker, id: str) -> None:
    """Shortened, to fit a small terminal."""
    why = carry_out(worker, Operation("why", {"id": id}))
    for field in why["explanation"]["fields"]:
        del field["terms"][1:]
    del why["lessons"][_LESSONS:]
    for lesson in why["lessons"]:
        del lesson["words"][1:], lesson["history"][:-1]
    _print(f"\n[bold]Who taught it that?[/] [dim]streamnb why {id}[/]")
    show_why(why)
    _print()


def _image_segments() -> list[Event]:
    """Read from river's file, because importing `river.datasets` takes longer than the demo."""
    with zipfile.ZipFile(str(files("river") / "datasets" / "segment.csv.zip")) as archive:
        rows = csv.DictReader(io.StringIO(archive.read(archive.namelist()[0]).decode()))
    return [
        Event(
            id=number,
            model="segments",
            label=row.pop("category"),
            features={name: float(value) for name, value in row.items()},
        )
        for number, row in enumerate(rows)
    ]
