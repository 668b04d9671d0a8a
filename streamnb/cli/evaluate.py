"""`streamnb evaluate`: how well a new model would have done on labelled inputs."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from streamnb.cli.common import ConfigFlag, InputsArgument, JsonFlag, Stop, say, show_rows
from streamnb.cli.inputs import progress, with_input_flags
from streamnb.config.settings import Settings, load_settings
from streamnb.errors import StreamnbError
from streamnb.evaluation.schedule import Schedule
from streamnb.events import Event
from streamnb.transport.files import Input, InputOptions, open_inputs

if TYPE_CHECKING:
    from streamnb.evaluation.replay import Replay
    from streamnb.evaluation.summary import Summary

_REPORT_START = b"<!doctype html>"


@with_input_flags
def evaluate(
    options: InputOptions,
    inputs: InputsArgument = None,
    label_delay: Annotated[
        int, typer.Option(min=0, metavar="N", help="Give each label only after N further events.")
    ] = 0,
    label_batch: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Give the labels together after every N events."),
    ] = 1,
    label_fraction: Annotated[
        float, typer.Option(metavar="SHARE", help="Give only this share of the labels.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides which labels those are.")] = 0,
    corrections_only: Annotated[
        bool,
        typer.Option("--corrections-only", help="Give only the labels that correct a verdict."),
    ] = False,
    review: Annotated[
        bool | None,
        typer.Option(
            "--review/--no-review",
            help="Give only the labels of verdicts that are not ok, and of audits. "
            "The default where model.precision is set.",
            show_default=False,
        ),
    ] = None,
    first_labels: Annotated[
        int, typer.Option(min=0, metavar="N", help="But give all of the first N labels.")
    ] = 0,
    list_errors: Annotated[
        bool, typer.Option("--list-errors", help="Also list the wrong events, surest first.")
    ] = False,
    as_json: JsonFlag = False,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write a report with plots."),
    ] = None,
    config: ConfigFlag = None,
) -> None:
    """Report how well labelled events would be predicted. Keeps no state."""
    stop = Stop.on_signals()
    if not 0 < label_fraction <= 1:
        raise StreamnbError("--label-fraction must be above 0 and at most 1; 0.1 is one in ten")
    settings = load_settings(config)
    opened = open_inputs(inputs or [], options, settings)
    if html is not None:
        _check_report(html)
    if review is None:
        tables = settings.model, *settings.models.values()
        review = not corrections_only and any(table.precision for table in tables)
    schedule = Schedule[Event](
        label_delay, label_fraction, seed, first_labels, corrections_only, label_batch, review
    )
    replay = _replay(opened, settings, schedule, list_errors, stop)
    if not replay.grades:
        raise StreamnbError(
            "no event has a label, so there is nothing to grade. Name a table's --label-column, "
            "or give mail in a folder for each class"
        )
    summary = replay.summary()
    if html is not None:  # first, since `| head` ends us while we print
        from streamnb.evaluation.page import page

        text = page(replay, summary, [input.origin for input in opened])
        html.write_text(text, encoding="utf-8", errors="replace")
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)
    raise typer.Exit(1 if summary["not_graded"]["rejected"] else 0)


def _check_report(path: Path) -> None:
    """Before the work, and not after it."""
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise StreamnbError(f"cannot write {path}: its folder is missing, or it is read-only")
    if path.is_file():  # `--html *.mbox` takes the first mailbox for the report's name
        with path.open("rb") as file:
            if file.read(len(_REPORT_START)) not in (b"", _REPORT_START):
                raise StreamnbError(f"--html would overwrite {path}, which is not a report")


def _replay(
    inputs: Sequence[Input],
    settings: Settings,
    schedule: Schedule[Event],
    list_errors: bool,
    stop: Stop,
) -> "Replay":
    from streamnb.cli.wiring import embedded_worker
    from streamnb.evaluation.replay import Replay
    from streamnb.monitoring.inputs import Inputs
    from streamnb.monitoring.lookalikes import Lookalikes

    # An event must still be pending when its label comes, with as many labels in between.
    pending = settings.limits.pending_events + 2 * min(schedule.longest_wait, 2**40)
    limits = settings.limits.model_copy(update={"pending_events": pending})
    with TemporaryDirectory(prefix="streamnb-") as directory:
        settings = settings.model_copy(update={"state": Path(directory), "limits": limits})
        with embedded_worker(settings) as (_, worker, between_batches):
            fields = Inputs(worker.fold, settings)
            worker.observers += [Lookalikes(worker.fold).observe, fields.observe]
            replay = Replay(worker, schedule, list_errors)
            for number, input in enumerate(inputs):
                with progress(input) as advance:
                    for offsets, payloads in input.chunks(settings.worker.batch_size):
                        for letter in replay.feed(f"input{number}", offsets, payloads, input.where):
                            say(f"{input.where(letter.offset)}: rejected: {letter.reason}")
                        advance(len(offsets))
                        between_batches()
                        if stop:
                            raise typer.Exit(128 + stop.signal)
            for remark in fields.summary(len(worker.replica.intake.pending)):
                say(remark)
    return replay


def _show(summary: "Summary") -> None:
    from streamnb.evaluation import wording

    print(wording.conditions(summary), end="\n\n")
    for name, value, remark in wording.headline(summary):
        print(f"{name:<18}{value:>8}  {remark}")
    parts = wording.comparison, wording.statuses, wording.classes, wording.confusion
    for part in (*parts, wording.thresholds, wording.errors):
        if (table := part(summary)).rows:
            print()
            show_rows([table.titles, *table.rows], table.words)
