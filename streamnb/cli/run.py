"""`streamnb run`: files or standard input in, predictions out."""

import os
import signal
import sys
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import json

from streamnb.cli.common import ConfigFlag, InputsArgument, StateFlag, Stop, say
from streamnb.cli.inputs import progress, with_input_flags
from streamnb.config.settings import Settings, load_settings
from streamnb.errors import StreamnbError, nearest
from streamnb.events import Answer, DeadLetter
from streamnb.transport.files import Input, InputOptions, open_inputs

if TYPE_CHECKING:
    from streamnb.cli.connection import Connection
    from streamnb.runtime.ports import Batch
    from streamnb.runtime.worker import Worker

_encode_lines = json.Encoder().encode_lines
_OUTCOMES = {
    "conflict": "ids reused with other content",
    "unmatched": "labels unmatched",
    "waiting": "labels that had to wait for their event",
}


@with_input_flags
def run(
    options: InputOptions,
    inputs: InputsArgument = None,
    again: Annotated[
        bool, typer.Option("--again", help="Apply the labels of files that were read before.")
    ] = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Read events, learn from their labels, and print predictions."""
    stop = Stop.on_signals()
    from streamnb.cli.connection import connect
    from streamnb.cli.streams import batches

    personal = {"personal_models": True} if options.per_user else None
    settings = load_settings(config, state=state, spamd=personal)
    opened, tally = open_inputs(inputs or [], options, settings), Counter[str]()
    with connect(settings, as_worker=True) as connection:
        worker = connection.worker
        remarks = _watch(worker, tally) if worker else list
        if worker is None:
            say(
                f"a worker is running on {settings.state}: it takes the events, by its own settings"
            )
        if options.model is not None:
            _hint(options.model, connection.operate("models"), settings)
        started = time.monotonic()
        for input in opened:
            known = 0
            with progress(input, bar=not sys.stdout.isatty()) as advance:  # it would garble lines
                for batch in batches(connection, input, settings.worker.batch_size, again):
                    _process(connection, batch, input, tally)
                    advance(len(batch.offsets))
                    known += bisect_right(batch.offsets, batch.done)
                    if stop:
                        break
            if known:
                say(
                    f"{input.origin}: an earlier run has read {known:,} of these events, so their "
                    "labels and forgets were not applied. --again applies them."
                )
            if stop:
                say(f"stopped by a signal in {input.origin}; the rest was not read")
                break
        if not stop:
            connection.operate("finish", with_jobs=worker is not None)
        for remark in remarks():
            say(remark)
    if settings.inputs and not options.mappings and tally["rejected"] == tally["events"] > 0:
        say(f"a mapping is used only if it is named: --input {next(iter(settings.inputs))}")
    _summarise(tally, time.monotonic() - started)
    raise typer.Exit(130 if stop.signal == signal.SIGINT else 1 if tally["rejected"] else 0)


def _watch(worker: "Worker", tally: Counter[str]) -> Callable[[], list[str]]:
    """What a service would show on its page. Returns what gives the remarks at the end."""
    from streamnb.monitoring.drift import Drift
    from streamnb.monitoring.inputs import Inputs
    from streamnb.monitoring.lookalikes import Lookalikes
    from streamnb.monitoring.trust import TrustLog

    fold, unmatched, too_late = worker.fold, worker.fold.unmatched, worker.too_late.count
    inputs = Inputs(fold, worker.settings)
    worker.observers += [Drift(fold).observe, Lookalikes(fold).observe, inputs.observe]
    worker.observers.append(TrustLog(worker).observe)

    def remarks() -> list[str]:
        del tally[_OUTCOMES["waiting"]]  # of these, what is left at the end matters
        tally[_OUTCOMES["unmatched"]] = fold.unmatched - unmatched
        tally["labels waiting for their event"] = len(fold.waiting)
        tally["labels too late for limits.pending_events"] = worker.too_late.count - too_late
        return inputs.summary(len(worker.replica.intake.pending))

    return remarks


def _hint(model: str, models: list[str], settings: Settings) -> None:
    if models and model not in models and not settings.of_model(model).parent:
        say(
            f"there is no model {model!r} yet, and its first lesson will make one; did you mean "
            f"{nearest(model, models)!r}?"
        )


def _process(connection: "Connection", batch: "Batch", input: Input, tally: Counter[str]) -> None:
    """The answers go before the next batch comes, which then finds their memory in the cache."""
    answers, outcomes = connection.process(batch)
    _write(answers, input, tally)
    tally.update({_OUTCOMES.get(name, name): n for name, n in outcomes.items()})


def _write(answers: list[Answer], input: Input, tally: Counter[str]) -> None:
    if not answers:
        return
    lines = [answer for answer in answers if type(answer) is dict]
    tally.update(events=len(answers), predictions=len(lines))
    unwritten = memoryview(_encode_lines(lines))
    try:
        while unwritten:  # a signal can cut a write to a pipe short
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
    except OSError as error:
        raise StreamnbError(
            f"cannot write the predictions: {error.strerror}. The rest of {input.origin} was not "
            "read; what was learned is kept."
        ) from None
    if DeadLetter not in map(type, answers):
        return
    for answer in answers:
        if isinstance(answer, DeadLetter):
            tally["rejected"] += 1
            say(f"{input.where(answer.offset)}: rejected: {answer.reason}")


def _summarise(tally: Counter[str], seconds: float) -> None:
    events, always = tally.pop("events", 0), ("predictions", "learned", "rejected")
    kinds = [*always, *(kind for kind in tally if tally[kind] and kind not in always)]
    counts = ", ".join(f"{kind} {tally[kind]:,}" for kind in kinds)
    say(f"events {events:,}, {counts}; {seconds:.1f} s, {events / seconds:,.0f} events a second")
