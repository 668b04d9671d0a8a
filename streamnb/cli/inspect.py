"""`streamnb inspect`: what the models hold."""

import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from streamnb.cli.asking import AnyModelFlag, ask
from streamnb.cli.challenge import differences
from streamnb.cli.common import ConfigFlag, JsonFlag, StateFlag, printable, say, show_rows
from streamnb.config.kinds import KINDS
from streamnb.config.settings import load_settings
from streamnb.errors import StreamnbError, model_flag
from streamnb.evaluation.tables import count


def inspect(
    as_json: JsonFlag = False,
    dead_letters: Annotated[
        bool, typer.Option("--dead-letters", help="Print the kept dead letters, as JSON Lines.")
    ] = False,
    clear: Annotated[
        bool, typer.Option("--clear", help="With --dead-letters: delete those that it printed.")
    ] = False,
    model: AnyModelFlag = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Show what each model holds. Also its sources and its challenger."""
    if clear and not dead_letters:
        raise StreamnbError("--clear goes with --dead-letters")
    if dead_letters:
        from streamnb.store.state import read_dead_letters

        last = 0
        for last, letter in read_dead_letters(load_settings(config, state=state).state):  # noqa: B007
            sys.stdout.buffer.write(letter + b"\n")
        if clear:
            sys.stdout.buffer.flush()
            cleared = ask(state, config, "clear_dead_letters", last=last)
            say(f"Cleared {count(cleared, 'dead letter')}")
    elif as_json:
        print(json.dumps(ask(state, config, "inspect", model=model), indent=2))
    else:
        _show(ask(state, config, "inspect", model=model))


def _show(state: dict[str, Any]) -> None:
    for name, model in state["models"].items():
        print(f"Model {printable(name)}: {model['settings']['kind']}, version {model['version']}")
        print(f"  digest {model['digest']}")
        print(f"  {_counts(model, 'tokens', 'bytes', 'frozen_lessons')}")
        print(f"  {_counts(model, 'pending_events', 'waiting_labels')}")
        if parent := model["settings"].get("parent"):
            print(f"  a layer on {printable(parent)}")
        if model["upgrade"]:
            _show_upgrade(name, model)
        if precision := model.get("precision"):  # a worker of an older release has none
            _show_precision(precision)
        if model["challenger"]:
            _show_challenger(model["settings"], model["challenger"])
        classes = model["classes"].items()
        _table(("Class", "Lessons", "Prior"), ((c, n, model["priors"][c]) for c, n in classes))
        taught, overridden = model["sources"], model["overridden_labels"]
        sources = ((s, taught.get(s, 0), overridden.get(s, 0)) for s in sorted(taught | overridden))
        _table(("Source", "Lessons", "Labels not in force"), sources)
        numbers = (
            (field, label, *moments.values())
            for field, by_class in model["numbers"].items()
            for label, moments in by_class.items()
        )
        _table(("Number", "Class", "Values", "Mean", "Variance"), numbers)
        _table(("Evidence", "Combiner's weight"), model["weights"].items())
        print()
    for job in state["jobs"]:
        print(f"Under way: {job['command']}, {job['done']:.0%} done")
    totals = ("pending_events", "waiting_labels", "unmatched_labels", "dead_letters")
    print(f"In all: {count(len(state['models']), 'model')}, {_counts(state, *totals)}")
    if late := state.get("late_labels"):
        print(f"{count(late, 'label')} came too late for the event: raise limits.pending_events.")


def _show_upgrade(name: str, model: dict[str, Any]) -> None:
    newest, kind, challenger = model["upgrade"], model["settings"]["kind"], model["challenger"]
    flag = model_flag(name)
    if challenger and challenger["settings"]["version"] == newest:
        how = f"Its challenger has that version, and `streamnb promote{flag}` switches."
    else:
        how = (
            f"`streamnb challenge{flag}` builds the new version beside it, and "
            f"`streamnb promote{flag}` switches."
        )
    why = KINDS[kind].why_upgrade
    print(printable(f"  It should have version {newest} of the arithmetic. {why} {how}"))


def _show_precision(precision: dict[str, Any]) -> None:
    audited, target = precision["audited"], precision["target"]
    print(f"\n  {100 * precision['audit']:g}% of the ok verdicts are marked for audit.", end=" ")
    if audited["labels"]:
        print(
            f"Of the last {audited['labels']:,} that were labelled, {audited['precision']:.1%} "
            f"were right (95% interval: {audited['low']:.1%} to {audited['high']:.1%})."
        )
    else:
        print("None has been labelled yet.")
    if not precision["kept"]:
        print(f"  The precision of {target:g} cannot be kept, so all verdicts are unsure.")
        print(f"  {precision['reason']}")
    elif target is not None:
        lowest = f"from a probability of {precision['threshold']:.6g}"
        where = lowest if precision["threshold"] else "at any probability"
        print(f"  To keep a precision of {target:g}, a verdict is now ok {where}.")


def _counts(facts: dict[str, Any], *names: str) -> str:
    return ", ".join(count(facts[name], name.replace("_", " ").removesuffix("s")) for name in names)


def _show_challenger(own: dict[str, Any], challenger: dict[str, Any]) -> None:
    print(f"\n  Challenger, with {differences(own, challenger['settings'])}")
    print(f"  digest {challenger['digest']}")
    both = challenger["comparison"]
    if left := challenger["lessons_to_learn"]:
        print(f"  It is being built, and has {count(left, 'lesson')} to go.")
    elif not both["labels"]:
        print("  No label has come since it was built, so there is nothing to compare yet.")
    else:
        verdict = "more than chance" if both["significant"] else "which may be chance"
        print(
            f"  On the same {count(both['labels'], 'label')} it made "
            f"{count(both['challenger_errors'], 'error')} and the model {both['model_errors']:,}: "
            f"{100 * both['difference']:+.2f} points of accuracy, {verdict} "
            f"(p = {both['p_value']:.2g})."
        )


def _table(titles: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> None:
    if rows := list(rows):
        words = [at for at, value in enumerate(rows[0]) if isinstance(value, str)]
        print()
        show_rows([titles, *([_cell(value) for value in row] for row in rows)], words, "  ")


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
