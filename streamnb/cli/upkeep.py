"""The commands that take lessons back: undo, erase, rebuild and remove."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streamnb.cli import accounting, challenge, classes, transfer
from streamnb.cli.asking import AnyModelFlag, DryRunFlag, ask
from streamnb.cli.common import ConfigFlag, StateFlag, printable
from streamnb.config.settings import load_settings
from streamnb.dates import unix_time
from streamnb.evaluation.tables import count
from streamnb.store.notes import notes_path

_OUT_OF_REACH = """\
Out of this command's reach: backups, exports and checkpoints; Kafka's topics; lessons that silence
confirmed; and replicas that are stopped, until they start again."""
_ON_NOTES = (
    "They hold its messages' ids, folders and labels, and perhaps senders and subjects. Take the "
    "account out of the settings, restart `streamnb imap`, and remove them."
)


def undo(
    source: Annotated[str, typer.Option(metavar="S", help="Whose labels to take back.")],
    since: Annotated[
        str,
        typer.Option(
            metavar="VERSION|DATE",
            show_default=False,
            help="Keep what it taught up to this version of the model, or before this date.",
        ),
    ] = "0",
    model: AnyModelFlag = None,
    dry_run: DryRunFlag = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Take back all that one source taught, and relearn. The labels that it overrode return."""
    start = {"since": int(since[:18])} if since.isdecimal() else {"after": unix_time(since)}
    done = ask(state, config, "preview" if dry_run else "undo", source=source, model=model, **start)
    _show_undone(done, source, dry_run)


def erase(
    source: Annotated[str, typer.Option(metavar="S", help="Whose labels and mail to erase.")],
    model: AnyModelFlag = None,
    dry_run: DryRunFlag = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Undo a source, and leave nothing of it in the state."""
    if dry_run:
        _show_undone(ask(state, config, "preview", source=source, model=model), source, dry_run)
        print(
            f"Would erase every lesson that then has no label, the events that are pending for "
            f"{source!r} and its dead letters, and rebuild those models."
        )
    else:
        done = ask(state, config, "undo", source=source, model=model, erase=True)
        _show_undone(done, source, dry_run)
        erased = sum(counts.get("erased", 0) for counts in done.values())
        print(
            f"Erased {count(erased, 'lesson')}, the events that were pending for {source!r} and "
            "its dead letters."
        )
    if left := ask(state, config, "unsourced", model=model):
        print(
            f"Not erased: {count(left, 'pending event')} that the first release stored without a "
            "source. Each goes when it leaves the window (limits.pending_events), or with its "
            "model (`streamnb remove`)."
        )
    if notes := _imap_notes_of(source, state, config):
        print(printable(f"Not erased: the notes on its mail account, in {notes}. {_ON_NOTES}"))
    print(_OUT_OF_REACH)


def rebuild(model: AnyModelFlag = None, state: StateFlag = None, config: ConfigFlag = None) -> None:
    """Learn the surviving lessons afresh, and erase the others."""
    for name, counts in ask(state, config, "rebuild", model=model).items():
        print(
            f"{printable(name)}: rebuilt from {count(counts.get('lessons', 0), 'lesson')}; "
            f"{count(counts.get('erased', 0), 'other')} erased"
        )


def remove(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Names, or patterns such as 'user:*'.")
    ],
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Remove models, with their lessons, pending events and labels."""
    for name, counts in ask(state, config, "remove", names=models).items():
        print(f"{printable(name)}: removed, with {count(counts['lessons'], 'lesson')}")


def _imap_notes_of(source: str, state: Path | None, config: Path | None) -> Path | None:
    """If they were removed here, a sorter that goes on would learn the whole account again."""
    settings = load_settings(config, state=state)
    accounts = [account for account in settings.imap.each() if account.source == source]
    if len(accounts) == 1:
        folder = notes_path(settings.state, accounts[0]).parent
    else:  # without its settings, an account's folder cannot be told from the others
        folder = settings.state / "imap"
    return folder if source.startswith("imap:") and folder.exists() else None


def _show_undone(done: dict[str, dict[str, Any]], source: str, dry_run: bool) -> None:
    for name, counts in done.items():
        if counts["labels"]:
            print(
                f"{printable(name)}: {'would take' if dry_run else 'took'} back "
                f"{count(counts['labels'], 'label')}: {count(counts['removed'], 'lesson')} "
                f"removed, {count(counts['restored'], 'earlier label')} restored"
            )
        if counts["frozen"]:
            print(
                f"{printable(name)}: {count(counts['frozen'], 'frozen lesson')} cannot be taken "
                "back (limits.ledger_lessons)"
            )
    if not any(counts["labels"] for counts in done.values()):
        print(f"Nothing to take back from {source!r}. `streamnb inspect` lists the sources.")


COMMANDS = (
    *(accounting.lessons, accounting.why, undo, erase, rebuild, remove),
    *(classes.rename, classes.retire),
    *(challenge.challenge, challenge.promote),
    *(transfer.export, transfer.import_, transfer.backup, transfer.restore),
)
