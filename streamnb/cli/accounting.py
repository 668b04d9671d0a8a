"""Who taught what, and what came of it: `streamnb lessons` and `streamnb why`."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic_core import to_json

from streamnb.cli.asking import AnyModelFlag, connected, progress_bar
from streamnb.cli.common import ConfigFlag, JsonFlag, StateFlag, say
from streamnb.cli.verdicts import lessons_table, show_why
from streamnb.dates import unix_time
from streamnb.errors import StreamnbError

_PAGE, _ON_A_TERMINAL = 5000, 50


def lessons(
    source: Annotated[
        str | None, typer.Option(metavar="S", help="Those that it labelled, even if overridden.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Those with this label now.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Those labelled since then, as 2026-03-31.")
    ] = None,
    suspect: Annotated[
        bool, typer.Option("--suspect", help="Those whose label is probably wrong.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="At most so many. Default: all, or 50 on a terminal."
        ),
    ] = None,
    after: Annotated[
        str, typer.Option(metavar="PLACE", show_default=False, help="Go on where a page ended.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    model: AnyModelFlag = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """List lessons, oldest first, with who labelled them and when."""
    wanted = {"model": model, "source": source, "label": label, "suspect": suspect}
    start, shown = unix_time(since) if since else 0, 0
    limit = limit or (_ON_A_TERMINAL if sys.stdout.isatty() and not as_json else sys.maxsize)
    with connected(state, config) as worker:
        while shown < limit and (after or not shown):
            size = min(limit - shown, _PAGE)
            page = worker.operate("lessons", since=start, after=after, limit=size, **wanted)
            if not page["lessons"]:
                break
            if as_json:
                sys.stdout.buffer.writelines(to_json(each) + b"\n" for each in page["lessons"])
            else:
                lessons_table(page["lessons"])
            shown, after = shown + len(page["lessons"]), page["next"]
        if suspect and not shown:
            _say_if_labels_are_not_judged(worker.operate("inspect", model=model)["models"])
    if not shown:
        say("No lesson matches. `streamnb inspect` lists the models, classes and sources.")
    elif after:
        say(f"There are more: --after {after!r} goes on.")


def _say_if_labels_are_not_judged(models: dict[str, Any]) -> None:
    """Once for each reason, since there may be thousands of layers."""
    from streamnb.log.spec import ModelSpec

    names_by_reason = defaultdict(list)
    for name, described in models.items():
        if reason := ModelSpec(**described["settings"]).why_no_suspects():
            names_by_reason[reason].append(name)
    for reason, (first, *others) in names_by_reason.items():
        more = f" and {len(others):,} more" if others else ""
        say(f"Model {first!r}{more}: {reason}")


def why(
    subject: Annotated[
        str, typer.Argument(metavar="ID|FILE", help="An event's id, or a file with one message.")
    ],
    as_json: JsonFlag = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the one that knows the id.")
    ] = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Trace a verdict to the words and lessons behind it."""
    asked: dict[str, Any] = {"event": _event_in(subject)} if _is_file(subject) else {"id": subject}
    with connected(state, config) as worker, progress_bar("why") as move:
        answer = worker.operate("why", move, model=model, **asked)
    if as_json:
        sys.stdout.buffer.write(to_json(answer, indent=2) + b"\n")
    else:
        show_why(answer)


def _is_file(subject: str) -> bool:
    return subject == "-" or (os.path.exists(subject) and not os.path.isdir(subject))


def _event_in(name: str) -> bytes:
    """A message, or one event as JSON."""
    from streamnb.config.worker import Limits
    from streamnb.decoding import input_of
    from streamnb.events import Event

    most = Limits().event_bytes // 2
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        data = file.read(most)
    if not data.strip():
        raise StreamnbError(f"{name} is empty")
    text = data.removeprefix(b"\xef\xbb\xbf").strip()
    return text if text.startswith(b"{") else input_of(Event(mail_base64=data))
