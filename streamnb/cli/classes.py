"""The commands that change a class: rename and retire."""

from pathlib import Path
from typing import Annotated

import typer

from streamnb.cli.asking import DryRunFlag, ask
from streamnb.cli.common import ConfigFlag, StateFlag, printable, say
from streamnb.config.settings import load_settings
from streamnb.evaluation.tables import count

ModelFlag = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="Only this model and its layers, not all."),
]


def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The class.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    model: ModelFlag = None,
    dry_run: DryRunFlag = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Give a class's lessons another name. If that class exists, the two are merged."""
    done = ask(state, config, "rename", old=old, new=new, model=model, dry_run=dry_run)
    for name, counts in done.items():
        lessons = f"{count(counts['lessons'], 'lesson')} of {old!r}"
        if counts["merged"]:
            what = f"{'would merge' if dry_run else 'merged'} {lessons} into {new!r}"
        else:
            what = f"{'would rename' if dry_run else 'renamed'} {lessons} to {new!r}"
        print(printable(f"{name}: {what}"))
    _say_what_still_names(old, list(done), state, config)


def retire(
    label: Annotated[str, typer.Argument(metavar="CLASS", help="The class.")],
    model: ModelFlag = None,
    dry_run: DryRunFlag = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Take a class's lessons out, so that it is no longer predicted."""
    done = ask(state, config, "retire", label=label, model=model, dry_run=dry_run)
    for name, counts in done.items():
        lessons = count(counts["lessons"], "lesson")
        print(
            printable(f"{name}: {'would take' if dry_run else 'took'} out {lessons} of {label!r}")
        )
    _say_what_still_names(label, list(done), state, config)


def _say_what_still_names(
    label: str, models: list[str], state: Path | None, config: Path | None
) -> None:
    settings, keys = load_settings(config, state=state), set[str]()
    for table in map(settings.of_model, models):
        keys.update(key for key in ("costs", "class_confidence") if label in getattr(table, key))
        if table.silence_means == label:
            keys.add("silence_means")
    if keys:
        say(f"The settings still name {label!r}, in {' and '.join(sorted(keys))}: change them too.")
    say(f"A label {label!r} that comes later starts that class anew.")
